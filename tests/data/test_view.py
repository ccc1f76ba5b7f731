"""No forecast may see the future."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.prepared import dataset_of
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import arrived, cut_at, last_hour, published_at
from epf_cli.forecasting.issue import issue
from epf_cli.forecasting.memo import Memo
from epf_cli.market import auction, clock
from epf_cli.market.choices import Inputs
from epf_cli.market.zones import ZONES
from epf_cli.models import table
from epf_cli.models.base import Model
from epf_cli.models.table import MODELS, ModelChoice
from tests.data.support import all_shown, assert_show_the_same, days_earlier
from tests.models import chronos_stand_in
from tests.papers.support import TINY
from tests.support import QUANTILES, SAMPLE, prices

ZONE = "Europe/Berlin"


def published(column, times):
    """When each hour's value comes out, worked out here on its own from the table in docs/tables.md."""
    day = times.tz_convert(ZONE).tz_localize(None).normalize()

    def at(days, clock_time):
        return (day + pd.Timedelta(days=days) + pd.Timedelta(clock_time + ":00")).tz_localize(ZONE)

    if "__" in column:
        return at(1, "10:00")
    if column.endswith("_price"):
        return at(1, "00:00")
    if column.endswith("_intraday"):
        return times
    if column.endswith("_forecast"):
        return at(-1, "10:00" if column == "load_forecast" else "18:00")
    if column.startswith("price"):
        return at(-1, "13:00" if column == "price" else "11:15")
    return times + pd.Timedelta(hours=3)


@pytest.fixture(scope="module")
def data():
    """The sample's last months, with a column of every kind."""
    market = pd.read_parquet(SAMPLE / "market.parquet").set_index("time")
    hourly = market.resample("h").mean().join(pd.read_parquet(SAMPLE / "weather.parquet").set_index("time"))
    noise = np.random.default_rng(0).normal(size=len(hourly))
    day_number = pd.factorize(hourly.index.tz_convert(ZONE).date)[0]
    hourly = hourly.assign(
        price_exaa=hourly["price"] + 3 * noise,
        solar_forecast_intraday=hourly["gen_solar"] + noise,
        gas_price=35 + np.sin(day_number / 9),
    )
    outlooks = pd.read_parquet(SAMPLE / "outlooks.parquet").query("issued > '2025-10-12T00:00Z'")
    return MarketData(ZONES["DE"], hourly["2025-08-12":], market["price"]["2025-09-30 22:00":], outlooks)


def with_another_future(data, issued, seed, comes_out=published):
    """The same data, but for all that came out after `issued`: that is changed, or in places missing."""
    rng = np.random.default_rng(seed)

    def changed(values, later):
        other = np.where(rng.random(len(values)) < 0.1, np.nan, values * rng.uniform(2, 9, len(values)) + 50)
        return values.mask(np.asarray(later), other)

    hourly = data.hourly.apply(lambda column: changed(column, comes_out(column.name, column.index) > issued))
    hourly["gen_new"] = np.where(comes_out("gen_new", hourly.index) > issued, 1.0, np.nan)
    quarters = changed(data.quarter_prices, comes_out("price", data.quarter_prices.index) > issued).dropna()
    outlooks = data.outlooks.copy()
    for name in data.outlook_columns:
        outlooks[name] = changed(outlooks[name], outlooks["issued"] > issued)
    return MarketData(data.market, hourly, quarters, outlooks)


def largest_change(data, choice, issued, seed):
    tables = [
        issue(published_at(version, issued), choice).table[["forecast", *QUANTILES]]
        for version in (data, with_another_future(data, issued, seed))
    ]
    return np.abs(tables[0].to_numpy() - tables[1].to_numpy()).max()


# Around the autumn clock change, and often within a minute of a publication.
moments = st.builds(
    lambda day, minutes, shift: (
        (pd.Timestamp(day) + pd.Timedelta(minutes=minutes + shift))
        .tz_localize(ZONE, ambiguous=True)
        .tz_convert(UTC)
        .to_pydatetime()
    ),
    st.dates(date(2025, 10, 20), date(2025, 10, 30)),
    st.sampled_from([690, 0, 600, 675, 780, 1080]) | st.integers(0, 1439),
    st.sampled_from([0, -1]),
)


@given(issued=moments)
def test_a_view_shows_exactly_what_was_published(data, issued):
    # The sample has a faulty load, which is not the matter here.
    view, hours = published_at(data.unvalidated(), issued), clock.hour_numbers(data.hourly.index)
    for name in data.hourly:
        # An hour of intraday forecasts is the mean of four, the last of which comes at :45.
        wait = pd.Timedelta(minutes=45 * name.endswith("_intraday"))
        expected = data.hourly[name].where(published(name, data.hourly.index) + wait <= issued)
        np.testing.assert_array_equal(view.at(name, hours), expected, name)


@pytest.mark.parametrize("name", MODELS)
def test_no_model_is_moved_by_what_was_not_yet_known(data, name, monkeypatch):
    chronos_stand_in.install(monkeypatch)

    @settings(max_examples=4 if name in ("auto", "naive") else 2)
    @given(issued=moments, seed=st.integers(0, 99))
    def unmoved(issued, seed):
        assert largest_change(data, ModelChoice(name, TINY.get(name, {})), issued, seed) == 0

    unmoved()


def test_auto_with_its_trees_and_analogues_is_not_moved_either():
    """They need more than a year of prices."""
    hourly, issued = (
        prices("2024-05-01", "2025-11-30").set_index("time"),
        datetime(2025, 11, 18, 10, 30, tzinfo=UTC),
    )
    other = hourly.assign(
        price=hourly["price"].mask(published("price", hourly.index) > issued, hourly["price"] + 70)
    )
    memo, short = Memo(), {"training_days": 370}
    with_them, without, with_another = (
        issue(
            published_at(MarketData(ZONES["DE"], table), issued), ModelChoice("auto", settings), 7, 60, memo
        ).table
        for table, settings, memo in (
            (hourly, short, memo),
            (hourly, short | {"trees": 0, "analogues": False}, memo),
            (other, short, Memo()),
        )
    )
    pd.testing.assert_frame_equal(with_another, with_them, check_exact=True)
    changes = (with_them["forecast"] - without["forecast"]).abs().groupby(with_them["lead_day"]).mean()
    assert changes[1] > 0.05
    assert changes.loc[3:].max() == 0


class ReadsTomorrowsWind(Model):
    """The literature's usual slip: the operators' wind forecast comes out after the auction."""

    def predict(self, fit, view, days):
        hours = view.horizon(days)
        wind = view._snapshot.data.hourly["wind_onshore_forecast"].reindex(clock.times_of(hours[:24])).mean()
        return np.full(len(hours), 120 - wind / 500)


def test_that_check_catches_a_model_that_cheats(data, monkeypatch):
    monkeypatch.setitem(table.MODELS, "cheat", f"{__name__}:ReadsTomorrowsWind")
    assert largest_change(data, ModelChoice("cheat"), datetime(2025, 10, 22, 9, 30, tzinfo=UTC), seed=0) > 10


@settings(max_examples=15)
@given(issued=moments, days_back=st.integers(1, 20), seed=st.integers(0, 99))
def test_an_earlier_view_knows_nothing_that_todays_does_not(data, issued, days_back, seed):
    ours, theirs = (published_at(one, issued) for one in (data, with_another_future(data, issued, seed)))
    assert_show_the_same(ours, theirs)
    assert_show_the_same(days_earlier(ours, days_back), days_earlier(theirs, days_back))


def test_nothing_later_is_seen_through_synthetic_outlooks(data):
    """The days before the first outlook get one that is made of the weather that came."""
    issued = datetime(2025, 10, 22, 9, 30, tzinfo=UTC)
    new = replace(data, outlooks=data.outlooks[data.outlooks["issued"] > issued - timedelta(days=1)])
    assert largest_change(new, ModelChoice("auto"), issued, seed=2) == 0


def held_at(data, issued, early=()):
    """What a cache would hold at a moment. The `early` columns have come eight hours before their time."""

    def comes_out(name, times):
        return published(name, times) - pd.Timedelta(
            hours=8 * (name in early), minutes=-45 * name.endswith("_intraday")
        )

    hourly = data.hourly.apply(lambda column: column.where(comes_out(column.name, column.index) <= issued))
    quarters = data.quarter_prices[published("price", data.quarter_prices.index) <= issued]
    return MarketData(data.market, hourly, quarters, data.outlooks[data.outlooks["issued"] <= issued])


@settings(max_examples=15)
@given(issued=moments, days_back=st.integers(1, 12))
def test_a_live_run_and_its_earlier_views_see_what_a_backtest_sees(data, issued, days_back):
    live, past = arrived(held_at(data, issued), issued), published_at(data, issued)
    assert_show_the_same(live, past)
    assert_show_the_same(days_earlier(live, days_back), days_earlier(past, days_back))


@pytest.mark.parametrize("column", ["price_exaa", "wind_onshore_forecast"])
def test_an_input_that_came_early_does_so_on_earlier_days_and_nothing_else_does(data, column):
    issued = pd.Timestamp("2025-10-22 10:45", tz=ZONE)
    usual, early = (
        days_earlier(arrived(held_at(data, issued, names), issued), 5) for names in ((), [column])
    )
    gained = {name: last_hour(early, name) - last_hour(usual, name) for name in usual.columns}
    assert gained == dict.fromkeys(usual.columns, 0) | {column: 24}
    assert last_hour(early, "price") < early.start


def test_with_exaa_held_early_the_band_is_as_narrow_as_at_its_usual_time(data):
    def width(clock_time, early):
        issued = pd.Timestamp(f"2025-10-22 {clock_time}", tz=ZONE)
        table = issue(arrived(held_at(data, issued, early), issued), days=1, minutes=60).table
        return (table["q90"] - table["q10"]).mean()

    assert width("10:45", ["price_exaa"]) == pytest.approx(width("11:30", ()), rel=0.05)
    assert width("10:45", ["price_exaa"]) < 0.7 * width("10:45", ())


def test_a_neighbours_future_is_hidden_too(data):
    issued = datetime(2025, 10, 22, 9, 30, tzinfo=UTC)

    def view(french):
        french = replace(french, market=ZONES["FR"])
        return published_at(replace(data, neighbours={"FR": french}), issued)

    ours, theirs = view(data), view(with_another_future(data, issued, seed=0))
    assert_show_the_same(ours, theirs)
    assert_show_the_same(days_earlier(ours, 2), days_earlier(theirs, 2))
    assert np.isfinite(all_shown(days_earlier(ours, 2))["FR"]["values"]["load"]).any()
    with pytest.raises(AssertionError):
        assert_show_the_same(ours, view(replace(data, hourly=data.hourly + 1)))


def test_switzerlands_auction_has_its_own_times(data):
    swiss, issued = replace(data, market=ZONES["CH"]), pd.Timestamp("2025-10-22 11:30", tz=ZONE)
    assert (published_at(data, issued).first_day, published_at(swiss, issued).first_day) == (
        date(2025, 10, 23),
        date(2025, 10, 24),
    )
    morning = published_at(swiss, auction.issue_moment(swiss.market, date(2025, 10, 23)))
    assert (morning.issued, morning.first_day) == (issued - timedelta(hours=1), date(2025, 10, 23))
    for known in (morning, published_at(swiss, issued)):
        earlier = days_earlier(known, 3)
        assert last_hour(earlier, "price") == earlier.start - 1


def test_a_scenario_sees_nothing_from_its_first_instant_on(data):
    instant = datetime(2025, 10, 24, tzinfo=UTC)
    known = cut_at(data, instant)
    last = {name: clock.hour_start(last_hour(known, name)) for name in known.columns}
    assert last.pop("gas_price") == instant - timedelta(hours=3)  # That day's close is still to come.
    assert set(last.values()) == {instant - timedelta(hours=1)}
    assert list(clock.times_of(known.horizon(7))) == list(pd.date_range(instant, periods=168, freq="h"))


@pytest.mark.parametrize(
    ("inputs", "column", "last"),
    [
        (Inputs.TSO_FORECASTS, "solar_forecast", "2025-10-23 23:00"),
        (Inputs.TSO_FORECASTS, "coast__radiation", "2025-10-21 23:00"),
        (Inputs.OBSERVED_WEATHER, "coast__radiation", "2025-11-05 23:00"),
        (Inputs.OBSERVED_WEATHER, "solar_forecast", "2025-10-22 23:00"),
        (Inputs.OBSERVED_WEATHER, "price", "2025-10-22 23:00"),
    ],
)
def test_hindsight_widens_only_what_it_names(data, inputs, column, last):
    known = published_at(data, datetime(2025, 10, 22, 9, 30, tzinfo=UTC), inputs)
    assert clock.hour_start(last_hour(known, column)) == pd.Timestamp(last, tz=ZONE)


def test_no_earlier_view_has_the_prices_of_its_own_first_day(data):
    """A day that lacks only its last hours is still to be forecast, and must not count as come early."""
    issued = pd.Timestamp("2025-09-19 15:00", tz=ZONE)
    hourly = data.hourly[: pd.Timestamp("2025-09-20 21:00", tz=ZONE).tz_convert("UTC")]
    known = published_at(MarketData(data.market, hourly), issued)
    assert known.first_day == date(2025, 9, 20)
    earlier = days_earlier(known, 3)
    assert last_hour(earlier, "price") < earlier.start


def test_the_earlier_views_of_a_cut_in_the_evening_end_at_their_own_cut(data):
    earlier = days_earlier(cut_at(data, pd.Timestamp("2025-09-20 21:00", tz=ZONE)), 3)
    assert max(last_hour(earlier, name) for name in earlier.columns) == earlier.start - 1


def test_a_second_source_stands_in_until_its_own_fault_is_evident():
    """Its feed freezes while the first source is out. Three equal hours do not yet show that."""
    times = pd.date_range("2025-03-01", periods=24 * 20, freq="h", tz="UTC", unit="us", name="time")
    load = pd.DataFrame({"load": np.random.default_rng(0).uniform(50_000, 60_000, len(times))}, times)
    first, gap = load.copy(), slice(400, 412)
    first.iloc[gap] = -5

    def shown(frozen_hours):
        second = load.copy()
        second.iloc[gap.start : gap.start + frozen_hours] = 55_555
        batches = [Batch("entsoe", Resolution.HOUR, first), Batch("smard", Resolution.HOUR, second)]
        data = dataset_of(ZONES["DE"], batches)
        return [cut_at(data, times[end]).at("load", clock.hour_numbers(times[400:403])) for end in (403, 420)]

    np.testing.assert_equal(shown(3), [[55_555] * 3, [55_555] * 3])
    np.testing.assert_equal(shown(12), [[55_555] * 3, [np.nan] * 3])
