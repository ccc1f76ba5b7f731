"""From when a stored value counts as known."""

import numpy as np
import pandas as pd
import pytest

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.folder import Cache
from epf_cli.cache.history import Backfill, Fetch
from epf_cli.cache.prepared import load, prepared_table
from epf_cli.cache.store import Store
from epf_cli.data.view import arrived, published_at
from epf_cli.market import clock
from tests.data.support import all_shown, days_earlier
from tests.sources.services.support import berlin
from tests.support import prices

NOON = "2026-10-28 12:00"


@pytest.fixture
def store(epf, move_to):
    """SMARD has brought prices and a load forecast up to 27 October, on that day at 11:30."""
    store = Store(Cache(epf.cache))
    table = prices("2026-10-01", "2026-10-27").set_index("time").eval("load_forecast = 50000 + 10 * price")
    store.add([Batch("smard", Resolution.HOUR, table)], Fetch("smard"))
    return store


def one(column, value, time=NOON, source="smard"):
    index = pd.DatetimeIndex([berlin(time)], name="time").tz_convert("UTC")
    return [Batch(source, Resolution.HOUR, pd.DataFrame({column: value}, index))]


def seen(store, moments, column="load_forecast", time=NOON):
    """The value as a forecast issued at each moment sees it; 0 if it does not."""
    data, hour = load(store), np.array([clock.hour_number(berlin(time))])
    return [np.nan_to_num(published_at(data, berlin(moment)).at(column, hour))[0] for moment in moments]


def test_a_value_that_comes_early_is_known_from_then(store, move_to):
    store.add(one("solar_forecast", 7.0), Fetch("smard"))
    assert seen(store, ["2026-10-27 11:29", "2026-10-27 11:30"], "solar_forecast") == [0, 7]


def test_a_value_that_nobody_had_asked_for_is_known_from_its_usual_time(store, move_to):
    move_to("2026-10-29 08:00")
    store.add(one("price", 80.0), Fetch("smard"))
    assert seen(store, ["2026-10-27 12:59", "2026-10-27 13:00"], "price") == [0, 80]


def test_a_value_that_was_asked_for_in_vain_is_known_from_when_it_came(store, move_to):
    move_to("2026-10-27 15:00")
    store.add(one("load_forecast", 51_000.0), Fetch("smard"))
    assert seen(store, ["2026-10-27 14:59", "2026-10-27 15:00"]) == [0, 51_000]


def test_a_revision_is_known_from_when_it_came_and_a_correction_always(store, move_to):
    time = "2026-10-26 12:00"
    moments = ["2026-10-25 09:59", "2026-10-25 10:00", "2026-10-28 07:59", "2026-10-28 08:00"]
    first = prepared_table(store)["load_forecast"][berlin(time)]
    move_to("2026-10-28 08:00")
    store.add(one("load_forecast", 52_000.0, time), Fetch("smard"))
    assert seen(store, moments, time=time) == [0, first, first, 52_000]
    assert prepared_table(store)["load_forecast"][berlin(time)] == 52_000
    move_to("2026-11-20 08:00")
    store.add(one("load_forecast", 53_000.0, time), Backfill("smard"))
    assert seen(store, moments, time=time) == [0, 53_000, 53_000, 53_000]


def test_a_past_moment_shows_what_the_live_run_saw(store, move_to):
    random, live = np.random.default_rng(0), {}
    for day in pd.date_range("2026-10-28", periods=5):
        move_to(f"{day:%F} 10:45")
        recent = prices(day - pd.Timedelta(days=3), day + pd.Timedelta(days=1), seed=day.day).set_index(
            "time"
        )
        recent = recent.eval("load_forecast = 50000 + 10 * price").assign(price_exaa=recent["price"] + 1)
        recent.loc[berlin(f"{day + pd.Timedelta(days=1):%F}") :, "price"] = np.nan
        store.add(
            [Batch("smard", Resolution.HOUR, recent.mask(random.random(recent.shape) < 0.1))], Fetch("smard")
        )
        known = arrived(load(store), clock.now())
        live[known.issued] = all_shown(known), all_shown(days_earlier(known, 3))
    data = load(store)
    assert len({np.nansum(today[""]["values"]["price"]) for today, _ in live.values()}) == 5
    for issued, shown in live.items():
        known = published_at(data, issued)
        np.testing.assert_equal((all_shown(known), all_shown(days_earlier(known, 3))), shown)


def test_imported_versions_are_known_from_when_they_say(epf, store):
    moments = ["2026-10-27 08:00", "2026-10-27 11:00", "2026-10-28 06:00"]
    stated = list(map(berlin, moments))
    epf.add(
        pd.DataFrame(
            {"available_at": stated, "time": berlin(NOON), "load_forecast": [50_100.0, 50_200, 50_300]}
        )
    )
    assert seen(store, ["2026-10-27 07:59", *moments]) == [0, 50_100, 50_200, 50_300]
    # The clock stands at 11:30 on the 27th, and a live run does not see what is stated for later.
    hour = np.array([clock.hour_number(berlin(NOON))])
    assert arrived(load(store), clock.now()).at("load_forecast", hour)[0] == 50_200
    epf("undo")
    assert seen(store, ["2026-10-28 06:00"]) == [0]


def test_an_hourly_correction_wins_over_a_services_quarters_but_their_mean_does_not(epf):
    quarters = prices("2025-11-01", "2025-11-02", 15)
    epf.add(quarters, "--source", "smard")
    hours = quarters.set_index("time").resample("h").mean().round(2)
    hours.iloc[5] = 123.0
    epf.add(hours.reset_index())
    expected = quarters["price"].mask(quarters.index // 4 == 5, 123.0)
    assert list(epf.table("prepare", "--resolution", 15)["price"]) == list(expected)
    assert epf.table("prepare")["price"][5] == 123


def test_true_quarters_win_over_a_service_that_repeats_the_hour(epf):
    quarters = prices("2025-11-01", "2025-11-02", 15)
    epf.add(quarters, "--source", "energy-charts")
    epf.add(quarters.assign(price=quarters["price"].to_numpy()[::4].repeat(4)), "--source", "entsoe")
    assert list(epf.table("prepare", "--resolution", 15)["price"]) == list(quarters["price"])


def test_a_correction_that_does_not_take_effect_is_not_silent(epf):
    epf.add(prices("2025-11-01", "2025-11-02", 15))
    prices("2025-11-01", "2025-11-01").head(2).assign(price=[1.0, 2.0]).to_csv("fix.csv", index=False)
    assert "other values in 2 of these hours" in epf("import", "fix.csv").stderr
