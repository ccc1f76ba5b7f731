"""Bands from made-up past forecasts whose errors have a known distribution."""

import numpy as np
import pytest
from scipy.stats import norm

from epf_cli.features.scaling import PriceScale
from epf_cli.forecasting.bands import LEVELS, ConformalBands, PastForecasts
from epf_cli.forecasting.paths import mean_of

COUNT = 113
DAYS = 738_000 + np.arange(COUNT)
MONDAY = 1


def forecasts_of(rng, leads=7, level=80, swing=25):
    by_day = level + rng.normal(0, swing / 2, (COUNT + 14, 1)) + swing * np.sin(np.arange(24) * np.pi / 12)
    return by_day[np.arange(COUNT)[:, None] + np.arange(leads)]


def offsets_of(forecasts, prices, days=DAYS):
    """[lead day, 24, quantile]"""
    settled = np.arange(COUNT)[:, None] + np.arange(prices.shape[1]) < COUNT - 1
    scales = PriceScale(*(np.full((COUNT, 1, 1), x) for x in (np.median(forecasts[:, 0]), 30.0)))
    past = PastForecasts(
        forecasts, np.where(settled[..., None], prices, np.nan), scales, days, days % 7 <= MONDAY
    )
    return ConformalBands(past).offsets()


@pytest.mark.parametrize("size", [0.1, 5, 15])
def test_normal_errors_give_about_their_own_quantiles_and_no_shift_of_the_mean(size):
    rng = np.random.default_rng(0)
    forecasts = forecasts_of(rng)
    offsets = offsets_of(forecasts, forecasts + rng.normal(0, size, forecasts.shape)).reshape(-1, 7)
    assert norm.cdf(offsets, scale=size).mean(axis=0) == pytest.approx(LEVELS, abs=0.03)
    assert abs(mean_of(offsets).mean()) < 0.1 * size


def test_a_market_that_stays_above_zero_and_spikes_gets_a_floor_and_a_mean_above_the_median():
    rng = np.random.default_rng(1)
    forecasts = np.maximum(forecasts_of(rng, level=30), 1)
    prices = np.maximum(forecasts + 60 * (rng.lognormal(0, 0.6, forecasts.shape) - 1), 0)
    bands = forecasts[-1, ..., None] + offsets_of(forecasts, prices)
    assert np.mean(bands[..., 0] < -5) < 0.2 and bands[..., 0].min() > -10
    shift = mean_of(bands.reshape(-1, 7)).mean() - forecasts[-1].mean()
    assert shift == pytest.approx((prices - forecasts).mean(), rel=0.4)


@pytest.mark.parametrize(("weekday", "size"), [(MONDAY, 9), (4, 3)])
def test_lead_day_one_is_wider_on_the_weekdays_on_which_it_was_worse(weekday, size):
    rng = np.random.default_rng(2)
    forecasts, days = forecasts_of(rng, leads=1), DAYS - DAYS[-1] % 7 + weekday
    errors = rng.normal(0, 3, forecasts.shape) * np.where(days % 7 == MONDAY, 3, 1)[:, None, None]
    offsets = offsets_of(forecasts, forecasts + errors, days)
    assert 0.72 < np.diff(norm.cdf(offsets[..., [1, 5]], scale=size)).mean() < 0.88


def test_a_model_whose_high_forecasts_overshoot_gets_a_mean_below_them():
    rng = np.random.default_rng(3)
    forecasts = forecasts_of(rng)
    prices = 80 + 0.6 * (forecasts - 80) + rng.normal(0, 10, forecasts.shape)
    shifts = mean_of(offsets_of(forecasts, prices).reshape(-1, 7))
    assert shifts[forecasts[-1].ravel() > 100].max() < 0 < shifts[forecasts[-1].ravel() < 60].min()


def test_a_longer_horizon_leaves_the_first_weeks_bands_alone():
    rng = np.random.default_rng(4)
    forecasts = forecasts_of(rng, leads=14)
    prices = forecasts + rng.standard_t(3, forecasts.shape) * np.arange(5, 19)[:, None]
    np.testing.assert_allclose(offsets_of(forecasts, prices)[:7], offsets_of(forecasts[:, :7], prices[:, :7]))


def test_a_model_that_is_never_wrong_has_bands_of_no_width():
    forecasts = forecasts_of(np.random.default_rng(5))
    assert not offsets_of(forecasts, forecasts).any()
