"""Several outlooks of the same hours are weighed by their record."""

import numpy as np
import pandas as pd
import pytest

import epf_cli
from epf_cli.features.outlook_power import PowerOutlook
from epf_cli.features.selection import PAST_DAYS
from epf_cli.features.shrinkage import USUAL_SHRINKAGE, fit_shrinkage, outlook_anomaly
from tests.support import SAMPLE

SHAPE = (9, 24)
SKILL = np.broadcast_to(np.linspace(1, 0.3, 7)[np.arange(-2, 7) % 7, None], SHAPE)
DAYS = {"start": "2025-09-08", "end": "2025-09-21", "days": 1}


TRUTHS, *NOISES = np.random.default_rng(0).normal(size=(3, 100, *SHAPE))


def shrinkage(*archives):
    """Of some archives of outlooks of the TRUTHS, each given as its anomalies from a normal of 50."""
    normal, records = np.full((PAST_DAYS + 7, 24), 50.0), []
    for truth, *anomalies in zip(TRUTHS, *archives, strict=True):
        outlook = PowerOutlook(50 + np.array(anomalies), np.array([SKILL] * len(archives)))
        records.append(outlook_anomaly("solar", outlook, normal[:PAST_DAYS], normal).record(50 + truth[2:]))
    return fit_shrinkage(records)


def weights(own_noise, other_noise):
    """The other outlook's weight at near and at far leads, from an archive with these errors."""
    return shrinkage(TRUTHS + own_noise * NOISES[0], TRUTHS + other_noise * NOISES[1])[3:]


@pytest.mark.parametrize(("drawn_in", "low", "high"), [(False, 0, 0.2), (True, 0.8, 1.2)])
def test_the_archive_tells_a_raw_outlook_from_one_that_is_drawn_towards_normal(drawn_in, low, high):
    raw = SKILL * TRUTHS + np.sqrt(1 - SKILL**2) * NOISES[0]
    assert low <= shrinkage(raw * (SKILL if drawn_in else 1))[1] < high
    assert list(fit_shrinkage([])) == list(USUAL_SHRINKAGE)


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
