"""A user's own input, in `auto` and in `lear`."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest

from epf_cli.data.dataset import MarketData
from epf_cli.data.publication import declared_inputs
from epf_cli.data.view import published_at
from epf_cli.forecasting.history import History
from epf_cli.market.auction import issue_moment
from epf_cli.market.zones import ZONES
from epf_cli.models.table import ModelChoice
from tests.models.support import inputs_of, past_error
from tests.support import SAMPLE

LAST_DAY = date(2025, 9, 10)
MARKET = pd.read_parquet(SAMPLE / "market.parquet").set_index("time")["2025-05-01":"2025-09-25"]
NOISE = pd.Series(np.random.default_rng(0).normal(0, 3, len(MARKET)), MARKET.index)
INPUTS = {"none": None, "telling": 40 - 0.1 * (MARKET["price"] + NOISE), "noise": 500 + NOISE}
pytestmark = pytest.mark.parametrize("name", ["auto", "lear"])


def set_up(name, hint, known_at="D-1 10:00", outlooks=(), days=1):
    hourly = MARKET if hint is None else MARKET.assign(hint=hint)
    data = MarketData(ZONES["DE"], hourly, outlooks=outlooks, declared=declared_inputs({"hint": known_at}))
    return History(published_at(data, issue_moment(data.market, LAST_DAY)), ModelChoice(name), days)


@cache
def day_one_error(name, kind, known_at="D-1 10:00"):
    history = set_up(name, INPUTS[kind], known_at)
    assert ("hint" in inputs_of(history)) == (kind != "none")
    return past_error(history, range(1, 29))


def test_an_input_that_is_the_price_plus_noise_more_than_halves_the_error(name):
    assert day_one_error(name, "telling") < 0.5 * day_one_error(name, "none")


def test_an_input_of_pure_noise_costs_under_one_percent(name):
    assert day_one_error(name, "noise") < 1.01 * day_one_error(name, "none")


def test_the_same_input_tells_nothing_if_it_is_published_after_the_forecast(name):
    assert day_one_error(name, "telling", "D-1 12:00") > 0.9 * day_one_error(name, "none")


def test_its_first_outlook_informs_the_later_days(name):
    issued = pd.Timestamp(LAST_DAY - timedelta(days=1), tz="UTC")
    outlook = INPUTS["telling"][issued:].rename("hint").reset_index().assign(issued=issued)
    truth, errors = MARKET["price"][pd.Timestamp(LAST_DAY, tz="CET") :][:168], []
    for outlooks in ((), outlook):
        history = set_up(name, INPUTS["telling"], outlooks=outlooks, days=7)
        errors.append(np.abs(history.median(LAST_DAY) - truth)[24:].mean())
    assert "outlook:hint" in inputs_of(history)
    assert errors[1] < 0.5 * errors[0]


def test_an_input_that_has_not_come_leaves_the_bands_wide_and_is_named(name, epf):
    epf.cache.mkdir(exist_ok=True)
    (epf.cache / "epf.toml").write_text('[inputs.hint]\nknown = "D-1 10:00"\n', "utf-8")
    epf.add(MARKET["2025-07-01":].reset_index())
    until_today = INPUTS["telling"][: pd.Timestamp("2025-09-09 21:00Z")].rename("hint")
    until_today.to_csv(path := epf.cache.parent / "hint.csv")
    assert "Warning" not in epf("import", path).stderr
    line = ("forecast", "--model", name, "--days", 1, "--issued", "2025-09-09T11:30")

    def width(*more, exit_code=0):
        return epf.table(*line, *more, exit_code=exit_code).eval("q90 - q10").mean()

    without = width("--without", "hint")
    assert width(exit_code=3) == pytest.approx(without, rel=0.15)
    assert "hint is stale" in epf(*line, exit_code=3).stderr
    epf.add(INPUTS["telling"].drop(until_today.index).rename("hint").reset_index())
    assert width() < 0.6 * without
