"""Several outlooks of the same hours are weighed by their record."""

import numpy as np
import pandas as pd
import pytest

import epf_cli
from epf_cli.features.outlooks import OutlookAnomaly, fit_shrinkage
from tests.support import SAMPLE

SHAPE = (9, 24)
SKILL = np.broadcast_to(np.linspace(1, 0.3, 7)[np.arange(-2, 7) % 7, None], SHAPE)
DAYS = {"start": "2025-09-08", "end": "2025-09-21", "days": 1}


def weights(own_noise, other_noise):
    """The other outlook's weight at near and at far leads, from an archive with these errors."""
    rng, normal = np.random.default_rng(0), np.full(SHAPE, 50.0)
    truths = rng.normal(size=(100, *SHAPE))

    def said(truth, noise):
        return OutlookAnomaly(1, normal, truth + noise * rng.normal(size=SHAPE), SKILL)

    anomalies = [said(truth, own_noise).beside([said(truth, other_noise)]) for truth in truths]
    return fit_shrinkage(anomalies, list(50 + truths[:, 2:]))[3:]


def test_two_outlooks_are_weighed_by_the_inverse_of_their_error_variance():
    assert weights(0.3, 0.3)[0] == pytest.approx(0.5, abs=0.1)
    assert weights(0.4, 0.2)[0] == pytest.approx(0.8, abs=0.15)
    assert weights(0.1, 1.0).max() < 0.05


def test_an_outlook_that_is_better_only_far_ahead_counts_only_there():
    near, far = weights(1 - SKILL, 0.3)
    assert near < 0.3 < 0.6 < far


@pytest.fixture(scope="module")
def history():
    market, weather = (pd.read_parquet(SAMPLE / f"{name}.parquet") for name in ("market", "weather"))
    table = market.merge(weather)
    return table[table["time"].between("2025-06-01", "2025-09-25")]


def runs(history, columns, hour, noise):
    """A run a day of what then came, times a factor that drifts from day to day."""
    rng, came, tables = np.random.default_rng(hour), history.set_index("time")[columns], []
    for issued in pd.date_range(f"2025-06-10 {hour}:00", "2025-09-20 12:00", tz="UTC"):
        values = came[issued : issued + pd.Timedelta(hours=191)]
        drift = np.interp(np.arange(len(values)), 24 * np.arange(9), rng.normal(0, noise, 9))
        tables.append(values.mul(np.exp(drift), axis="index").reset_index().assign(issued=issued))
    return pd.concat(tables)


def error(history, *outlooks):
    rows = epf_cli.backtest(history, market="DE", outlooks=pd.concat(outlooks), **DAYS)
    return (rows["forecast"] - rows["actual"]).abs().mean()


def test_a_poor_vendor_gives_way_to_a_good_weather_forecast(history):
    vendor = runs(history, list(history.filter(like="gen_wind")), hour=6, noise=0.45)
    weather = runs(history, list(history.filter(like="wind_speed")), hour=5, noise=0.03)
    assert error(history, vendor, weather) < 0.9 * error(history, vendor)


def test_a_poor_newest_run_gives_way_to_the_runs_of_the_same_day(history):
    columns = list(history.filter(like="gen_wind"))
    newest, earlier = runs(history, columns, hour=6, noise=0.45), runs(history, columns, hour=2, noise=0.05)
    assert error(history, newest, earlier) < 0.9 * error(history, newest)
