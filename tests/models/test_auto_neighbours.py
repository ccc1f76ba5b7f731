"""`auto` in a made-up region, in which the price follows the wind at home and over one neighbour."""

from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest

from epf_cli.data.dataset import MarketData
from epf_cli.data.publication import declared_inputs
from epf_cli.data.view import published_at
from epf_cli.features.coupling import fit_coupling
from epf_cli.features.selection import InputSelection
from epf_cli.forecasting.history import History
from epf_cli.market.auction import issue_moment
from epf_cli.market.zones import ZONES
from epf_cli.models.table import ModelChoice
from tests.models.support import inputs_of, past_error

TIMES = pd.date_range("2025-01-01", "2025-04-20", freq="h", tz="CET", inclusive="left").tz_convert("UTC")
FIRST_DAY = date(2025, 4, 8)
ISSUED = pd.Timestamp(issue_moment(ZONES["RO"], FIRST_DAY))
RUN = ISSUED - pd.Timedelta(hours=4.5)
START = pd.Timestamp(FIRST_DAY, tz="CET")


def drift(seed, half_life=20):
    noise = (
        pd.Series(np.random.default_rng(seed).normal(size=len(TIMES)), TIMES).ewm(halflife=half_life).mean()
    )
    return (noise / noise[100:].std()).clip(-3, 3)


def zone_table(speed):
    wind = 3000 / (1 + np.exp((8 - speed) / 1.5))
    load = 6000 + 800 * np.sin((TIMES.hour - 8) * np.pi / 12) - 700 * (TIMES.day_of_week >= 5)
    return pd.DataFrame({"load_forecast": load + 30 * drift(9), "wind_onshore_forecast": wind}, TIMES)


SPEEDS = {name: 7.5 + 2.3 * drift(seed) for seed, name in enumerate(("RO", "HU", "BG"))}
TABLES = {name: zone_table(speed) for name, speed in SPEEDS.items()}


def price_of(*tables):
    residual_load = sum(table["load_forecast"] - table["wind_onshore_forecast"] for table in tables)
    return 0.02 * residual_load - 70 + 2 * drift(5, half_life=2)


PRICES = price_of(TABLES["RO"], TABLES["HU"])


def outlook(values, column, issued=RUN):
    ahead = values[issued : issued + pd.Timedelta(days=8)]
    return pd.DataFrame({"issued": issued, "time": ahead.index, column: ahead.to_numpy()})


def zone(name, table=None, outlooks=None, **more):
    table = TABLES[name] if table is None else table
    if outlooks is None:
        outlooks = outlook(table["wind_onshore_forecast"], "gen_wind_onshore")
    return MarketData(ZONES[name], table, outlooks=outlooks, **more)


def home(prices=PRICES, **neighbours):
    return zone("RO", TABLES["RO"].assign(price=prices), neighbours=neighbours)


def history_of(data, days=7):
    return History(published_at(data, ISSUED.to_pydatetime()), ModelChoice(), days)


def week_of(data):
    return history_of(data).median(FIRST_DAY)


def error(week, prices=PRICES, hours=96):
    return np.abs(week - prices[START:].to_numpy()[:168])[:hours].mean()


@pytest.fixture(scope="module")
def alone():
    return week_of(home())


def test_the_weights_find_the_neighbour_that_sets_the_price():
    known = published_at(home(HU=zone("HU"), BG=zone("BG")), ISSUED.to_pydatetime())
    selection = InputSelection.of(known)
    drivers = [*selection.drivers, *selection.neighbour_drivers]
    weights = zip(drivers, fit_coupling(known, drivers), strict=True)
    wind = {driver.zone: weight for driver, weight in weights if driver.name == "wind"}
    own, coupled, idle = wind[""], wind["HU"], wind["BG"]
    assert coupled / own > 0.6
    assert idle / own < 0.2


def test_a_neighbours_outlook_is_used_named_and_explained(alone):
    history = history_of(home(HU=zone("HU"), BG=zone("BG")))
    week, drivers = history.median(FIRST_DAY), history.drivers()
    assert error(week) < 0.6 * error(alone)
    assert history.model.plan.basis.endswith("+neighbours")
    assert {"HU:load_forecast", "HU:outlook:gen_wind_onshore", "outlook:gen_wind_onshore"} < inputs_of(
        history
    )
    np.testing.assert_allclose(sum(drivers.contributions.values()), week, atol=1e-3)
    calm_abroad = -TABLES["HU"]["wind_onshore_forecast"][START:][:96]
    assert np.corrcoef(drivers.contributions["neighbours"][:96], calm_abroad)[0, 1] > 0.8


def test_a_neighbour_with_two_weeks_of_weather_outlooks_and_no_prices_counts(alone):
    runs = pd.date_range(end=RUN, periods=14, freq="D")
    outlooks = pd.concat([outlook(SPEEDS["HU"], "gyor__wind_speed_100m", issued) for issued in runs])
    assert error(week_of(home(HU=zone("HU", outlooks=outlooks)))) < 0.6 * error(alone)


@cache
def error_with(kind):
    """Over a month of past days, with a neighbour that has no outlook. One week's error is mostly luck."""
    table, days = TABLES["HU"], (TIMES - TIMES[0]).days
    tables = {
        "often late": table[days % 20 < 11],
        "new": table[START - pd.Timedelta(days=25) :],
        "full of gaps": table.mask(np.random.default_rng(0).random(table.shape) < 0.5),
    }
    data = home(HU=zone("HU", tables[kind], outlooks=())) if kind else home()
    return past_error(history_of(data, days=1), range(9, 40))


@pytest.mark.parametrize("kind", ["often late", "new", "full of gaps"])
def test_a_neighbour_with_poor_data_costs_nothing(kind):
    assert error_with(kind) < 1.03 * error_with(None)


def test_a_neighbour_without_an_outlook_follows_the_wind_at_home():
    """Both zones have one wind, so the price moves by twice what the home zone's own power explains."""
    prices = price_of(TABLES["RO"], TABLES["RO"])
    week = week_of(home(prices, HU=zone("HU", TABLES["RO"], outlooks=())))
    assert error(week, prices) < 1.15 * error(week_of(home(prices)), prices)


def test_what_a_neighbour_published_later_changes_nothing():
    table = TABLES["HU"].assign(price=PRICES + 3 * drift(7), price_exaa=PRICES + 3 * drift(8))
    outlooks = outlook(table["wind_onshore_forecast"], "gen_wind_onshore")

    def week(changed_from):
        changed = table.copy()
        changed.loc[changed_from:, ["price", "wind_onshore_forecast"]] *= 1.2
        changed.loc[changed_from + pd.Timedelta(days=1) :, ["price_exaa", "load_forecast"]] *= 1.05
        return week_of(home(HU=zone("HU", changed, outlooks)))

    untouched = week(TIMES[-1])
    np.testing.assert_array_equal(week(START), untouched)
    assert np.abs(week(START - pd.Timedelta(days=1)) - untouched).max() > 0.5


@pytest.mark.parametrize(("coupled", "most"), [(True, 0.5), (False, 1.05)])
def test_another_zones_exaa_counts_as_far_as_the_zones_are_coupled(coupled, most):
    theirs = PRICES if coupled else price_of(TABLES["BG"], TABLES["BG"])
    germany = MarketData(ZONES["DE"], pd.DataFrame({"price": theirs, "price_exaa": theirs + drift(6, 1)}))
    data, errors = replace(home(DE=germany), outlooks=()), []
    for variant in (data, data.without(["exaa"])):
        history = history_of(variant, days=1)
        errors.append(past_error(history, range(1, 29)))
        is_named = "exaa" in history.model.plan.basis
        assert ("DE:price_exaa" in inputs_of(history)) == is_named == (variant is data)
    assert errors[0] < most * errors[1]


def test_a_users_input_in_a_neighbour_counts():
    outage = 500 * (drift(11, half_life=30) > 0.3)
    prices, declared = PRICES + 0.08 * outage, declared_inputs({"outage": "D-1 10:00"})
    hungary = zone("HU", TABLES["HU"].assign(outage=outage), declared=declared)
    data = home(prices, HU=hungary)
    with_it, without = history_of(data, days=1), history_of(data.without(["outage"]), days=1)
    assert past_error(with_it, range(9, 30)) < 0.85 * past_error(without, range(9, 30))
    assert "HU:outage" in inputs_of(with_it) & with_it.drivers().contributions.keys()
