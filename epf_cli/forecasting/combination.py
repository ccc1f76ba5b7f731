"""Combining forecasts by regression on their past errors (Granger and Ramanathan, 1984).

The first member is the base, and each other one pulls the forecast some of the way towards its own:

    combined = base + sum of weight * (member - base),    weights >= 0, and their sum <= 1

Each past day is combined with the weights that it would have had, from the prices that were out by then. So
the errors from which the bands are made are errors that the weights had not seen.

Arrays are [forecast, lead day, 24], as in `bands.PastForecasts`, and the last forecast is today's.
benchmarks/combinations.py shows what the numbers below give on data that is no test period.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.timeline import MOST_HOURS_MISSING
from epf_cli.forecasting.bands import PastForecasts

_HALF_LIFE_DAYS = 30
# A lead day's weights also learn from the next lead day, which counts this much, and so on.
_NEIGHBOURING_LEAD = 0.2
# Chance gives even a useless member some weight. So a weight w that rests on n days counts as
# w - (1 - w) * _DOUBT_DAYS / n, which takes most from small weights and from short records.
_DOUBT_DAYS = 8
# A member's distance from the base counts up to this many spreads of the recent prices.
_FARTHEST_SPREADS = 5
_SWEEPS = 20
_TINY = 1e-9
_DAYS_THAT_SHOW_A_WEEKLY_RHYTHM = 14


@dataclass(frozen=True)
class Mix:
    base: PastForecasts
    weights: Floats
    """[other member, forecast, lead day]"""
    combined: PastForecasts
    shared: np.ndarray
    """Where another member had a forecast, and the price is out."""

    def mean_error(self, past: PastForecasts) -> float:
        """The MAE of `base` or of `combined`, where the two could differ."""
        return float(np.abs(past.prices - past.forecasts)[self.shared].mean())


def mix(base: PastForecasts, others: Floats) -> Mix:
    """`others` is [member, forecast, lead day, 24], with NaN where a member had no forecast."""
    distances = bounded_distances(others, base.forecasts, base.scales.spread)
    errors = base.prices - base.forecasts
    weights = learnt_weights(distances, errors, base.first_days)
    combined = base.forecasts + np.nansum(weights[..., None] * distances, axis=0)
    shared = np.asarray(np.isfinite(distances + errors).any(axis=0))
    return Mix(base, weights, replace(base, forecasts=combined), shared)


def bounded_distances(others: Floats, base: Floats, spread: Floats | float) -> Floats:
    """How far each member lies from the base. The bound keeps one wild value from steering the forecast."""
    return np.clip(others - base, -_FARTHEST_SPREADS * spread, _FARTHEST_SPREADS * spread)


def learnt_weights(distances: Floats, errors: Floats, first_days: np.ndarray) -> Floats:
    """[member, forecast, lead day]: the least-squares fit of the base's errors to the members' distances.

    A member that knows a part of the base's error, but doubles it, starts at 0 and nears one half:

    >>> known, unknown = np.random.default_rng(0).normal(size=(2, 200, 1, 24))
    >>> weights = learnt_weights(2 * known[None], known + unknown, np.arange(200))
    >>> weights[0, [0, -1], 0].round(1)
    array([0. , 0.4])
    """
    seen = np.isfinite(distances + errors)
    distances, errors = np.where(seen, distances, 0), np.where(seen.any(axis=0), errors, 0)
    # Each day is divided by the size of its errors, so that one wild day does not decide a month.
    sizes = np.abs(errors).mean(axis=-1) + np.abs(errors - distances).mean(axis=(0, -1)) + _TINY

    leads = np.arange(errors.shape[1])
    # [lead day, forecast, earlier forecast]: how long ago the earlier one's prices came out.
    ages = first_days[:, None] - first_days - leads[:, None, None]
    by_age = np.where(ages > 0, 0.5 ** (np.abs(ages) / _HALF_LIFE_DAYS), 0)
    by_lead = _NEIGHBOURING_LEAD ** np.abs(leads[:, None] - leads)

    def record(daily: Floats) -> Floats:
        summed: Floats = np.einsum("lts,...sl->...tl", by_age, daily) @ by_lead
        return summed

    products = record(np.einsum("itlh,jtlh->ijtl", distances, distances) / sizes)
    targets = record((distances * errors).sum(axis=-1) / sizes)
    weights = np.minimum(_non_negative_fit(products, targets), 1)
    days = record(seen.mean(axis=-1))
    weights = np.maximum(weights - (1 - weights) * _DOUBT_DAYS / (days + _TINY), 0)
    return weights / np.maximum(weights.sum(axis=0), 1)


def _non_negative_fit(products: Floats, targets: Floats) -> Floats:
    """Solves `products @ weights = targets` for weights >= 0 by coordinate descent, for all days at once."""
    weights = np.zeros(targets.shape)
    for _ in range(_SWEEPS):
        for member, row in enumerate(products):
            step = (targets[member] - (row * weights).sum(axis=0)) / (row[member] + _TINY)
            weights[member] = np.maximum(weights[member] + step, 0)
    return weights


def late_lead_days(record: Mapping[date, Floats], today: date) -> list[int]:
    """The lead days that a member lacks today, although it has them on most days on which it forecasts.

    `record` has its forecasts as [lead day, 24], today's too. A weekday on which it never works is no delay.
    """
    has = {day: np.isnan(one).sum(axis=1) <= MOST_HOURS_MISSING for day, one in record.items()}
    ages = np.array([(today - day).days for day, leads in has.items() if day < today and leads.any()])
    if not len(ages):
        return [] if has[today].any() else list(range(1, len(has[today]) + 1))
    if ages.min() < 7 and ages.max() >= _DAYS_THAT_SHOW_A_WEEKLY_RHYTHM and (ages % 7).all():
        return []
    is_usual = np.mean([leads for leads in has.values() if leads.any()], axis=0) > 0.5
    return [int(lead) + 1 for lead in np.flatnonzero(is_usual & ~has[today])]
