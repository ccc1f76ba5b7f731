"""The parts of `auto`, each on data whose truth is known."""

from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.features import calendar
from epf_cli.features.exaa import recent_spreads
from epf_cli.features.megawatts import FREEZING
from epf_cli.features.merit_order import merit_order, observations
from epf_cli.features.residual_load import WindowMeans, residual_load_of
from epf_cli.features.selection import PAST_DAYS, InputSelection
from epf_cli.forecasting.history import MainFeatureHistory
from epf_cli.forecasting.memo import Memo
from epf_cli.market.zones import ZONES
from epf_cli.models.auto import trees
from epf_cli.models.auto.table import FeatureTable
from tests.models.test_auto import ISSUED, one_outlook, sample
from tests.support import SAMPLE

DAYS = PAST_DAYS + 9
PAST, WEEK = slice(PAST_DAYS), slice(PAST_DAYS, PAST_DAYS + 7)


def wandering(seed):
    """A residual_load that swings by the day and drifts like the weather."""
    weather = pd.Series(np.random.default_rng(seed).normal(size=DAYS * 24)).ewm(halflife=20).mean()
    return 0.8 * (weather / weather.std()).to_numpy().reshape(DAYS, 24) + 0.6 * np.sin(np.arange(24) / 3.82)


def base_forecast(prices, residual_load):
    return merit_order(observations(prices[PAST], residual_load, {}, np.zeros(DAYS), np.zeros(DAYS), days=7))


@pytest.mark.parametrize("seed", range(3))
def test_a_bent_supply_curve_is_read_through_gaps_and_spikes(seed):
    residual_load, rng = wandering(seed), np.random.default_rng(seed)
    truth = 0.2 * residual_load + np.maximum(residual_load, 0)
    seen = truth + rng.normal(0, 0.1, truth.shape) + 4 * (rng.random(truth.shape) < 0.01)
    seen[rng.random(truth.shape) < 0.1] = np.nan
    line = np.polyval(np.polyfit(residual_load.ravel(), truth.ravel(), 1), residual_load)
    assert (
        np.abs(base_forecast(seen, residual_load) - truth[WEEK]).mean()
        < 0.7 * np.abs(line - truth)[WEEK].mean()
    )


def test_a_dear_stretch_is_not_taken_for_a_steep_curve():
    recent = (np.arange(DAYS) >= PAST_DAYS - 14)[:, None]
    residual_load = 0.6 * wandering(0) + recent
    prices = 0.3 * residual_load + recent - 1
    regression = np.polyfit(residual_load[PAST][-28:].ravel(), prices[PAST][-28:].ravel(), 1)[0]
    ours = np.polyfit(residual_load[WEEK].ravel(), base_forecast(prices, residual_load).ravel(), 1)[0]
    assert regression > 0.6
    assert ours == pytest.approx(0.3, abs=0.08)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999), size=st.sampled_from([0, 1e-6, 1, 1e6]), missing=st.sampled_from([0, 0.5, 1])
)
def test_the_base_forecast_is_finite_whatever_it_is_given(seed, size, missing):
    rng = np.random.default_rng(seed)
    prices = np.arcsinh(size * rng.standard_cauchy((PAST_DAYS, 24))) * (rng.random(24) < 0.5)
    prices[rng.random(prices.shape) < missing] = np.nan
    names = rng.choice(["load", "wind", "solar", "first_forecast", "second_forecast"], 3, replace=False)
    drivers = {name: size * rng.standard_cauchy((DAYS, 1)) * np.ones(24) for name in names}
    residual_load = residual_load_of(prices, drivers, DAYS)
    assert np.isfinite(
        merit_order(observations(prices, residual_load, drivers, rng.random(DAYS), 30 * rng.random(DAYS), 7))
    ).all()


@given(first=st.integers(-36, 36), width=st.integers(0, 30))
def test_surroundings_are_plain_means(first, width):
    values, last = wandering(0)[:4], min(first + width, 36)
    hours = np.arange(96)[:, None] + np.arange(first, last + 1)
    expected = values.ravel().take(hours, mode="clip").mean(axis=1)
    np.testing.assert_allclose(WindowMeans(values, np.arange(96)).mean(first, last), expected, atol=1e-9)


@pytest.mark.parametrize("effect", [1, 0], ids=["something to learn", "nothing to learn"])
def test_the_stored_trees_say_what_lightgbm_says(monkeypatch, effect):
    boosters, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *given: boosters.append(train(*given)) or boosters[0])
    names, features = ("base", "zero", "hour"), np.random.default_rng(0).normal(size=(90, 1, 24, 3))
    training = SimpleNamespace(
        view=SimpleNamespace(first_day=ISSUED.date()),
        days_back=np.arange(90),
        table=FeatureTable(names, 3, features, {}),
        targets=effect * (np.sin(3 * features[..., 0]) * features[..., 2] + 1),
    )
    fitted, rows = trees.fit(training, np.ones((90, 1, 24)), 30), features.reshape(-1, 3)
    theirs = boosters[0].predict(np.column_stack([rows, rows[:, 0] - rows[:, 1]]))
    np.testing.assert_allclose(trees.correction(fitted, training.table).ravel(), theirs, atol=1e-9)
    assert (theirs.std() > 0.01) == bool(effect)


@pytest.mark.parametrize(
    ("tomorrow", "days"),
    {
        "2025-04-12": 0,
        "2025-04-13": 1,
        "2025-04-14": 2,
        "2025-04-15": 0,
        "2025-04-22": 3,
        "2025-05-02": 1,
    }.items(),
)
def test_exaa_is_stale_after_weekends_and_holidays_while_its_gaps_show_it(tomorrow, days):
    dates = pd.date_range(end=tomorrow, periods=PAST_DAYS + 1)
    facts = calendar.day_facts("DE", dates[0].date(), len(dates))
    even = np.ones((PAST_DAYS, 1)) * (-1) ** np.arange(24)
    after_weekends = even * (1 + dates[:-1].day_name().isin(["Sunday", "Monday"]))[:, None]
    assert recent_spreads(after_weekends, facts)["stale_days"] == days
    assert recent_spreads(even, facts)["stale_days"] == pytest.approx(0)


def test_an_imitated_temperature_is_as_wrong_as_a_forecast():
    """Else the learners would read the wind to come from it, which a real outlook does not let them."""
    hourly = pd.read_parquet(SAMPLE / "market.parquet").merge(pd.read_parquet(SAMPLE / "weather.parquet"))
    hourly = hourly.set_index("time")
    outlook = one_outlook()
    known = published_at(MarketData(ZONES["DE"], hourly, outlooks=outlook), ISSUED.to_pydatetime())
    history = MainFeatureHistory(known, InputSelection.of(known), Memo())
    daily = hourly.filter(like="temperature").mean(axis=1).tz_convert("CET").resample("D").mean()
    said, came = [], []
    for day in (known.first_day - pd.Timedelta(days=back) for back in range(10, 180)):
        series = history.situation(day, 7).temperature
        normal = series.normal[WEEK].mean(axis=1)
        said.append(series.values[WEEK].mean(axis=1) - normal)
        came.append(daily[str(day) :].to_numpy()[:7] + FREEZING - normal)
    skill = pd.DataFrame(said).corrwith(pd.DataFrame(came))
    assert skill[0] > 0.9
    assert 0.3 < skill[6] < 0.8


def temperature_course(fault):
    """The temperature that `auto` works with, given one outlook and observations with a fault."""
    hourly = sample("market").merge(sample("weather")).set_index("time")
    hourly["peak__temperature"] = hourly["coast__temperature"] - 15
    outlook = one_outlook().assign(peak__temperature=lambda table: table["coast__temperature"] - 15)
    observed = hourly.filter(like="temperature")
    hourly[observed.columns] = observed.mask(fault(observed) | np.zeros(observed.shape, bool))
    known = published_at(MarketData(ZONES["DE"], hourly, outlooks=outlook), ISSUED.to_pydatetime())
    series = (
        MainFeatureHistory(known, InputSelection.of(known), Memo()).situation(known.first_day, 7).temperature
    )
    return series and series.values[PAST_DAYS - 21 : WEEK.stop].mean(axis=1)


def last_month(observed):
    return (observed.index > ISSUED - pd.Timedelta(days=30))[:, None]


@pytest.mark.parametrize(
    "fault",
    [
        lambda observed: (observed.index.hour == 3)[:, None],
        lambda observed: last_month(observed) & (observed.columns == "peak__temperature"),
    ],
    ids=["an hour is never observed", "a cold place stops"],
)
def test_gaps_in_the_observations_make_no_change_of_temperature(fault):
    np.testing.assert_allclose(temperature_course(fault), temperature_course(lambda _: False), atol=1)


def test_a_temperature_that_was_not_observed_of_late_is_not_used():
    assert temperature_course(last_month) is None
