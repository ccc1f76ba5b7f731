"""`auto` with inputs that are there, partial, late or odd."""

import numpy as np
import pandas as pd
import pytest
import time_machine

from epf_cli.cache.folder import Cache
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.forecasting.drivers import drivers_table
from epf_cli.forecasting.from_cache import forecast
from epf_cli.forecasting.history import History
from epf_cli.forecasting.issue import issue
from epf_cli.market.choices import Inputs
from epf_cli.market.zones import ZONES
from epf_cli.models.table import ModelChoice
from tests.forecasting.test_forecast import assert_sound
from tests.models.support import inputs_of
from tests.support import SAMPLE, Epf, prices

ISSUED = pd.Timestamp("2025-09-10 11:30", tz="Europe/Berlin")
FORECAST = ("forecast", "--issued", ISSUED.isoformat())
TOMORROW = ISSUED.normalize() + pd.Timedelta(days=1)


def sample(name):
    table = pd.read_parquet(SAMPLE / f"{name}.parquet")
    return table[table["time"].between("2025-06-20", "2025-09-25")]


def one_outlook(hours_old=4.5):
    table = sample("outlooks")
    return table[table["issued"] == ISSUED - pd.Timedelta(hours=hours_old)]


def blowing(outlook, factor):
    """The outlook with a wind that stays near so many times each place's usual speed."""
    wind = outlook.filter(like="wind")
    return outlook.assign(**(factor * sample("weather")[wind.columns].mean() + 0.3 * (wind - wind.mean())))


@pytest.fixture
def history(epf):
    epf.add(sample("market").merge(sample("weather")))
    return epf


def width(week):
    return (week["q90"] - week["q10"]).groupby(week["lead_day"]).mean()


def test_the_first_outlook_of_an_installation_moves_the_price(history):
    outlook, means = one_outlook(), []
    history.add(outlook)
    for factor in (0.5, 1.6):
        history.add(blowing(outlook, factor)[outlook["time"] >= TOMORROW], "--replace")
        week = history.table(*FORECAST)
        means.append(week.groupby("lead_day")["forecast"].mean())
    assert week["basis"][0] == "history+outlook"
    assert (means[0] - means[1]).min() > 40


def test_without_an_archive_the_bands_still_widen_with_the_lead(history):
    without = width(history.table(*FORECAST))
    history.add(one_outlook())
    with_outlook = width(history.table(*FORECAST))
    assert with_outlook[1] < 0.7 * with_outlook[7]
    assert with_outlook[2] < without[2]


def test_outlooks_make_the_backtest_better(history):
    arguments = ("evaluate", "--model", "auto", "--from", "2025-08-25", "--to", "2025-09-15", "--days", 3)
    without = history.summary(*arguments)["overall"][0]["mae"]
    history.add(sample("outlooks"))
    assert history.summary(*arguments)["overall"][0]["mae"] < 0.8 * without


def test_archived_outlooks_stand_in_for_weather_that_was_never_observed(epf):
    epf.add(sample("market"))
    epf.add(sample("outlooks"))
    assert epf.summary(*FORECAST)["basis"] == "history+outlook"


def test_a_vendors_wind_solar_and_load_are_an_outlook_too(epf):
    market = sample("market")
    epf.add(market)
    truth = market[market["time"] > ISSUED].head(200)

    def error():
        week = epf.table(*FORECAST).merge(truth, on="time")
        return (week["forecast"] - week["price"]).abs().mean(), week["basis"][0]

    without, _ = error()
    epf.add(truth[["time", "load", "gen_wind_onshore", "gen_solar"]].assign(issued=ISSUED.floor("h")))
    assert error()[0] < 0.7 * without
    assert error()[1] == "history+outlook"


def test_a_short_outlook_is_called_partial(history):
    history.add(one_outlook().head(70))
    assert history.summary(*FORECAST)["basis"] == "history+partial-outlook"


def test_a_late_outlook_is_used_and_named(history):
    history.add(one_outlook(hours_old=72 + 4.5))
    summary = history.summary(*FORECAST, exit_code=3)
    assert summary["basis"] == "history+partial-outlook"
    assert "outlook is stale" in summary["stale"][0]


@pytest.mark.parametrize(
    ("days_late", "basis", "exit_code"), [(1, "history", 0), (5, "history", 3), (40, "prices", 0)]
)
def test_columns_that_stop_are_named_while_late_and_then_dropped(epf, days_late, basis, exit_code):
    market = sample("market")
    epf.add(market[["time", "price"]])
    epf.add(market[market["time"] < ISSUED - pd.Timedelta(days=days_late)])
    week = epf.table(*FORECAST, exit_code=exit_code)
    assert week["basis"][0] == basis
    assert_sound(week)


def test_exaa_is_used_once_it_is_out_and_narrows_day_one(history):
    market = sample("market")
    early = market["price"] + np.random.default_rng(0).normal(0, 2, len(market))
    history.add(market[["time"]].assign(price_exaa=early + 30 * (market["time"] >= TOMORROW)))
    before = history.table("forecast", "--issued", "2025-09-10T11:14")
    after = history.table(*FORECAST).merge(market, on="time")
    assert (before["basis"][0], after["basis"][0]) == ("history", "history+exaa")
    assert (after["forecast"] - after["price"])[:24].mean() == pytest.approx(30, abs=4)
    assert width(after)[1] < 0.4 * width(before)[1]


def test_the_drivers_add_up_and_point_the_right_way(history):
    outlook = one_outlook()
    history.add(blowing(outlook, 1.6))
    history("import", SAMPLE / "fuels.csv")
    made = forecast(Store(Cache(history.cache)), ISSUED.to_pydatetime())
    drivers = drivers_table(made)
    np.testing.assert_allclose(
        drivers.groupby("time")["contribution"].sum(), made.table["forecast"], atol=1e-3
    )
    means = drivers.groupby("driver")[["contribution", "value", "normal"]].mean()
    assert set(means.index) == {
        "baseline",
        "recent level",
        "calendar",
        "fuel",
        "temperature",
        "demand",
        "wind",
        "solar",
    }
    assert means["contribution"].idxmin() == "wind"
    assert means.loc["wind", "value"] > 1.5 * means.loc["wind", "normal"]


def test_a_day_of_placeholder_prices_is_not_learnt_from(epf, tmp_path):
    table, gap = prices("2025-06-20", "2025-09-10"), Epf(tmp_path / "gap")
    yesterday = table["time"].between(TOMORROW - pd.Timedelta(days=2), TOMORROW - pd.Timedelta(hours=25))
    gap.add(table[~yesterday])
    epf.add(table.assign(price=table["price"].mask(yesterday, 0)))
    doubted = epf.table(*FORECAST, exit_code=3)
    assert (doubted["forecast"] - gap.table(*FORECAST)["forecast"]).abs().max() < 0.01


@pytest.mark.parametrize(
    "fault",
    {
        "an hour missing": lambda t, age: t[age != 30],
        "a day missing": lambda t, age: t[~age.between(24, 47)],
        "a month missing": lambda t, age: t[~age.between(48, 48 + 24 * 30)],
        "a constant price": lambda t, age: t.assign(price=50.0),
        "nothing but zeros": lambda t, age: t.assign(**dict.fromkeys(t.columns[1:], 0.0)),
        "at the limits": lambda t, age: t.assign(
            price=t["price"].mask(age % 97 < 3, 4000).mask(age % 89 < 3, -500)
        ),
        "a tenfold level": lambda t, age: t.assign(price=t["price"].mask(age < 24 * 3, t["price"] * 10)),
    }.items(),
    ids=lambda fault: fault[0],
)
def test_odd_data_gives_finite_forecasts_and_ordered_bands(epf, fault):
    table = sample("market").merge(sample("weather"))
    table = table[table["time"] < TOMORROW]
    table = fault[1](table, (TOMORROW - table["time"]) // pd.Timedelta(hours=1) - 1)
    epf.add(table)
    epf.add(one_outlook())
    for model in ("auto", "naive", "lear"):
        doubted = fault[0] in ("nothing but zeros", "a tenfold level")
        week = epf.table(*FORECAST, "--model", model, exit_code=None if doubted else 0)
        assert_sound(week)
        assert week["forecast"].abs().max() < 3 * table["price"].abs().max() + 1, model


@pytest.mark.parametrize(
    ("column", "value", "hours"),
    [
        ("load_forecast", 0, slice(17, 21)),
        ("price_exaa", 0, slice(0, 24)),
        ("coast__wind_speed_100m", -999, slice(9, 12)),
    ],
)
def test_an_impossible_input_counts_as_a_gap(tmp_path, column, value, hours):
    is_outlook = "__" in column
    market = sample("market")
    table = one_outlook() if is_outlook else market.assign(price_exaa=market["price"] + 1)
    odd = table["time"].isin(pd.date_range(TOMORROW, periods=24, freq="h")[hours])
    weeks = []
    for name, filling in (("wrong", value), ("gap", np.nan)):
        cache = Epf(tmp_path / name)
        cache.add(sample("weather").merge(market.drop(columns=column, errors="ignore")))
        cache.add(table.assign(**{column: table[column].mask(odd, filling)}))
        weeks.append(cache.table(*FORECAST, "--days", 1, exit_code=None))
    pd.testing.assert_frame_equal(*weeks)


@pytest.mark.parametrize("model", ["auto", "naive"])
def test_a_placeholder_for_tomorrow_does_not_count_as_published(epf, model):
    table = prices("2025-07-20", "2025-09-11")
    epf.add(table.assign(price=table["price"].mask(table["time"] >= TOMORROW, 0)))
    with time_machine.travel(ISSUED.tz_convert("UTC").to_pydatetime()):
        week = epf.table("forecast", "--model", model, exit_code=3)
    assert week["time"][0] == TOMORROW
    assert week["forecast"].min() > 10


def unrelated_outlooks():
    """An archive that says nothing of wind or sun."""
    return sample("outlooks")[["issued", "time"]].assign(gen_gas=5_000.0)


def test_an_archive_of_something_else_changes_nothing(history):
    history.add(one_outlook())
    alone = history.table(*FORECAST)
    history.add(unrelated_outlooks())
    pd.testing.assert_frame_equal(history.table(*FORECAST), alone)


def test_a_fresh_outlook_of_something_else_does_not_hide_a_stale_one(history):
    history.add(one_outlook(hours_old=72 + 4.5))
    alone = history.table(*FORECAST, exit_code=3)
    history.add(unrelated_outlooks())
    pd.testing.assert_frame_equal(history.table(*FORECAST, exit_code=3), alone)


@pytest.mark.parametrize("days_ago", [10, 70])
def test_a_first_offshore_farm_does_not_cost_the_wind_before_it(history, days_ago):
    history.add(one_outlook())
    before, market = history.table(*FORECAST), sample("market")
    since = market[market["time"] > ISSUED - pd.Timedelta(days=days_ago)]
    history.add(since[["time"]].assign(wind_offshore_forecast=since["wind_onshore_forecast"] / 1000))
    assert (history.table(*FORECAST)["forecast"] - before["forecast"]).abs().max() < 1


def test_bands_reach_back_across_a_long_gap(epf):
    epf.add(prices("2024-10-01", "2024-12-31"))
    epf.add(prices("2025-09-01", "2025-09-10"))
    week = epf.table("forecast", "--issued", "2025-09-03T11:30")
    # The made-up prices scatter with a deviation of 6, which is an 80% band of 15.
    assert width(week).between(10, 40).all()


def test_a_days_forecast_does_not_depend_on_how_many_days_are_asked_for(history):
    history.add(one_outlook())
    day, week, more = (history.table(*FORECAST, "--days", days)["forecast"] for days in (1, 7, 10))
    np.testing.assert_allclose(day, week[:24], atol=0.005)
    np.testing.assert_allclose(week, more[:168], atol=0.005)


def test_one_day_is_explained_by_the_fit_that_forecast_it(history):
    history.add(one_outlook())
    made = forecast(Store(Cache(history.cache)), ISSUED.to_pydatetime(), days=1)
    sums = drivers_table(made).groupby("time")["contribution"].sum()
    np.testing.assert_allclose(sums, made.table["forecast"], atol=1e-3)


def test_a_long_history_with_few_lessons_gets_only_the_ridges():
    hourly = pd.concat([prices("2019-01-01", "2020-06-30"), prices("2025-03-01", "2025-09-10")])
    data = MarketData(ZONES["DE"], hourly.set_index("time").asfreq("h"))
    by_default, by_ridges = (
        issue(published_at(data, ISSUED.to_pydatetime()), ModelChoice("auto", settings), days=1).table
        for settings in ({}, {"trees": 0, "analogues": False})
    )
    pd.testing.assert_frame_equal(by_default, by_ridges)


@pytest.fixture(scope="module")
def forecast_with_gap():
    """The forecast when load and generation are missing from so many days ago to so many."""

    def made(first, last):
        hourly, day = sample("market").merge(sample("weather")).set_index("time"), pd.Timedelta(days=1)
        columns = hourly.filter(regex="^(load|gen_)|_forecast$").columns
        hourly.loc[TOMORROW - first * day : TOMORROW - last * day, columns] = np.nan
        known = published_at(MarketData(ZONES["DE"], hourly, outlooks=one_outlook()), ISSUED.to_pydatetime())
        history = History(known, ModelChoice(), 7)
        return history.median(known.first_day), history.model.plan.basis

    return made, made(0, 1)[0]


@pytest.mark.parametrize(("first", "last"), [(14, 3), (35, 3), (21, -1)])
def test_a_gap_of_weeks_in_load_and_generation_keeps_the_outlook(forecast_with_gap, first, last):
    made, whole = forecast_with_gap
    week, basis = made(first, last)
    assert basis == "history+outlook"
    assert np.abs(week - whole).mean() < 0.3 * whole.std()


def test_all_that_a_forecast_rests_on_is_named(history):
    history.add(one_outlook())
    history.add(sample("market")[["time"]].assign(sales_forecast=lambda table: 50.0 + table.index % 17))
    known = published_at(load(Store(Cache(history.cache))), ISSUED.to_pydatetime(), Inputs.TSO_FORECASTS)
    used = inputs_of(History(known, ModelChoice(), 7))
    weather = {"coast__wind_speed_100m", "outlook:coast__wind_speed_100m", "outlook:coast__temperature"}
    assert {"load", "load_forecast", "gen_solar", "sales_forecast", *weather} < set(used)
    assert "gen_gas" not in used
