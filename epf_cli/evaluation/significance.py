"""Whether one model's lead over another is more than luck.

Both tests take a *gap* for each forecast: one model's mean loss less the other's. Forecasts of seven days
that are issued a day apart share six of them, so their gaps are far from independent, and the variance of
the mean gap must allow for that.

- Diebold and Mariano (1995), "Comparing predictive accuracy", Journal of Business & Economic Statistics 13.
- Giacomini and White (2006), "Tests of conditional predictive ability", Econometrica 74.
- Newey and West (1987), Econometrica 55, for the variance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from epf_cli.data.column import Floats

Days = NDArray[np.int64]

_LEAST_FORECASTS, _LEAST_HORIZONS = 10, 3
_ENOUGH_FORECASTS, _ENOUGH_HORIZONS = 28, 8
_BANDWIDTH_IN_HORIZONS = 3


@dataclass(frozen=True)
class Significance:
    """NaN where there is too little to test."""

    statistic: float = np.nan
    p_value: float = np.nan
    lags: int = 0


def overlap(days: Days, horizon: int) -> int:
    """The most forecasts that cover one day. `days` are the day numbers of their first days, in order."""
    return int((days.searchsorted(days + horizon) - np.arange(len(days))).max(initial=1))


def forecasts_needed(days: Days, horizon: int) -> int:
    """With fewer, only a very large gap is found, and it may belong to one spell of weather."""
    return max(_ENOUGH_FORECASTS, _ENOUGH_HORIZONS * overlap(days, horizon))


def diebold_mariano(gaps: Floats, days: Days, horizon: int) -> Significance:
    """Two-sided: is the mean gap zero? The statistic has the gap's sign."""
    wald = _means_are_zero(gaps[:, None], overlap(days, horizon))
    return Significance(float(np.sign(gaps.mean()) * np.sqrt(wald.statistic)), wald.p_value, wald.lags)


def giacomini_white(gaps: Floats, days: Days, horizon: int) -> Significance:
    """Can the gap be predicted, from a constant and the newest gap that was known at the issue time?"""
    settled = days.searchsorted(days - horizon, side="right") - 1
    gap, earlier = gaps[settled >= 0], gaps[settled[settled >= 0]]
    return _means_are_zero(np.column_stack([gap, gap * earlier]), overlap(days, horizon))


def _means_are_zero(series: Floats, overlapping: int) -> Significance:
    """A Wald test with Newey and West's covariance."""
    count, width = series.shape
    if count < max(_LEAST_FORECASTS, _LEAST_HORIZONS * overlapping):
        return Significance()
    # The kernel must reach well past the overlap, or its falling weights lose much of the covariance.
    bandwidth = max(_BANDWIDTH_IN_HORIZONS * overlapping, round(1.3 * count**0.5))
    mean = series.mean(axis=0)
    centred = series - mean
    covariance = centred.T @ centred / count
    for lag in range(1, bandwidth):
        lagged = centred[lag:].T @ centred[:-lag] / count
        covariance += (1 - lag / bandwidth) * (lagged + lagged.T)
    spread = np.sqrt(covariance.diagonal())
    if (spread <= 1e-9 * np.abs(mean)).any() or np.linalg.det(covariance / np.outer(spread, spread)) < 1e-9:
        return Significance()
    wald = float(count * mean @ np.linalg.solve(covariance, mean))
    # So wide a kernel gives an estimate that is low and noisy, and chi-squared would find winners that are
    # not there. This is Hotelling's distribution with the estimate's own mean and degrees of freedom.
    share = bandwidth / count
    shrinkage, freedom = 1 - share + share**2 / 3, 1.5 / share
    left = freedom - width + 1
    from scipy.special import fdtrc  # It is slow to load, and epf status tests nothing.

    p_value = fdtrc(width, left, wald * shrinkage * left / (freedom * width))
    return Significance(wald, float(p_value), bandwidth - 1)
