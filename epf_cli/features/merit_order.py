"""Reading the supply curve off the last seven weeks, with a Gaussian process.

A price is taken as the sum of parts that each last their own time and carry over to their own kind of hour.
Unlike a regression, this does not mistake a dear week for a steep curve, and it weighs an hour by how much
it resembles the one to forecast.

The constants minimise the absolute error on DE and RO before 2024 and on the first four years of the open
benchmark, all at once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from epf_cli.features.regression import or_zero
from epf_cli.features.scarcity import Surroundings
from epf_cli.market.data import Floats

Weights = Mapping[str, float]


@dataclass(frozen=True)
class _Part:
    """In two hours it has the covariance size * size' * exp(-distance)."""

    size: float
    growth: Weights
    """What the logarithm of the size gains with each sign of unrest."""
    apart: Weights
    """The distance, for each unit of time between the hours."""
    unlike: Weights
    """The distance, for each squared difference in a trait."""


_PARTS = (
    # The supply curve.
    _Part(
        1.24, {"tight": 0.42}, {"days": 0.004, "other hour": 0.004}, {"scarcity": 0.12, "morning after": 0.01}
    ),
    # What an hour of the day adds to it, on a kind of day.
    _Part(
        0.45,
        {"tight": 0.37, "restless hour": 1.16},
        {"around the clock": 3.9},
        {"off": 0.31, "prominence": 0.13, "ramp": 0.11, "load": 0.08, "peak": 0.06, "solar": 0.03},
    ),
    # What hours have in common that are alike in every way.
    _Part(
        0.25,
        {"extreme": -0.11, "restless hour": 0.1, "outlier": -0.46, "bump": 0.31},
        {"days": 0.008, "clock hours": 0.065},
        {
            "peak": 0.66,
            "scarcity": 0.59,
            "wind": 0.41,
            "load": 0.24,
            "prominence": 0.23,
            "day": 0.18,
            "other": 0.09,
        },
    ),
    # A state that passes within a day, such as the wind abroad.
    _Part(
        0.15,
        {"extreme": 0.24, "restless hour": 0.33, "bump": 0.52},
        {"hours": 0.072},
        {"solar": 0.28, "day": 0.16, "scarcity": 0.1, "prominence": 0.09},
    ),
    # The steps in the curve, which move from day to day with the plants on offer.
    _Part(
        0.11,
        {"tight": -0.75, "extreme": 0.35, "restless hour": 0.26, "outlier": -0.1, "bump": -0.84},
        {"days": 0.64, "clock hours": 0.048},
        {"scarcity": 4.4, "solar": 1.8, "before": 0.32},
    ),
)
# The usual size of each straight-line effect. These carry on where the parts have seen nothing.
_SLOPES = {"scarcity": 1.2, "other": 0.16, "ramp": 0.06, "before": 0.06}
_NOISE, _LEAST_NOISE = 0.168, 0.045
_NOISE_GROWTH = {"restless hour": 0.29, "outlier": 0.5, "bump": 0.68, "thinned": -0.17, "old": 0.3}
# Plants start for a stretch, so the hours around count towards scarcity. So does frost, which is abroad too.
_FELT_SCARCITY = {"scarcity": 1, "frost": 0.04, "morning after": -0.16, "off": -0.04} | {
    "prominence": 0.115,
    "before": 0.046,
    "after": 0.118,
}
# Going back from yesterday: for so many days, one hour in so many. Neighbouring hours tell much the same.
_THINNING = ((2, 1), (5, 2), (14, 3), (28, 6))
DAYS_READ = sum(days for days, _ in _THINNING)
# The curve is read on a scale that squeezes spikes less than the learners' does.
_SOFTER = 1.8
# A farther distance makes no difference, except that its exponential is slow to work with.
_FARTHEST = 25
_HOURS = np.arange(24)


def merit_order(
    past_prices: Floats,
    scarcity: Floats,
    drivers: Mapping[str, Floats],
    off: Floats,
    frost: Floats,
    days: int,
) -> Floats:
    """The scaled prices of so many days to come: [days, 24].

    `past_prices` are scaled, and NaN in hours not to learn from. The rest goes on into the days to come:
    `off` and `frost`, which is in degrees, by the day, and the others by the hour.
    """
    first = len(past_prices) - DAYS_READ
    grid = _grid(days)
    prices, read = past_prices[first:].ravel()[grid.hours[: grid.read]], grid.read
    traits = [
        (name, values[first:].ravel()[grid.hours]) for name, values in _traits(scarcity, drivers, off, frost)
    ]
    unrest = _unrest(past_prices[first:], scarcity[first:], grid)
    covariance = _covariance(traits, unrest, grid)
    noise = (_NOISE * np.exp(_weighed(_NOISE_GROWTH, unrest)[:read])) ** 2 + _LEAST_NOISE**2
    among_read = covariance[:read]
    among_read[np.diag_indices(read)] += np.where(np.isnan(prices), 1e12, noise)
    targets = _SOFTER * np.arcsinh(np.sinh(or_zero(prices)) / _SOFTER)
    factor = cho_factor(among_read.T, lower=True, overwrite_a=True, check_finite=False)
    weights = cho_solve(factor, targets.astype(np.float32), check_finite=False)
    return np.arcsinh(_SOFTER * np.sinh((covariance[read:] @ weights).astype(float) / _SOFTER)).reshape(
        -1, 24
    )


@dataclass(frozen=True)
class _Grid:
    hours: np.ndarray
    """Counted from the first day read: the hours that are read, and then those to forecast."""
    read: int
    thinned: Floats
    distances: Floats
    """[part, hour, hour read]: those that time alone makes."""


@cache
def _grid(days_ahead: int) -> _Grid:
    steps = np.concatenate([np.full(days, step) for days, step in (*_THINNING[::-1], (days_ahead, 1))])
    # Each day starts an hour earlier than the one before, so that all hours of the day get their turn.
    day, hour = np.nonzero((np.arange(len(steps))[:, None] + _HOURS) % steps[:, None] == 0)
    hours, read = 24 * day + hour, int((day < DAYS_READ).sum())
    days, clock, elapsed = (np.abs(part[:, None] - part[:read]) for part in (day, hour, hours))
    between = {
        "days": days,
        "hours": elapsed,
        "clock hours": np.minimum(clock, 24 - clock),
        "around the clock": np.sin(np.pi * clock / 24) ** 2,
        "other hour": clock > 0,
    }
    distances = np.array([_weighed(part.apart, between) for part in _PARTS], np.float32)
    return _Grid(hours, read, np.log(steps[day]), distances)


def _traits(
    scarcity: Floats, drivers: Mapping[str, Floats], off: Floats, frost: Floats
) -> list[tuple[str, Floats]]:
    """What makes hours alike, each as [days, 24]. Drivers that have no weights of their own are "other"."""
    around, all_day = Surroundings(scarcity), np.ones(24)
    traits = {
        "scarcity": scarcity,
        "ramp": around.mean(1, 1) - around.mean(-1, -1),
        "prominence": scarcity - around.mean(-6, 6),
        "before": around.mean(-24, -1) - scarcity,
        "after": around.mean(1, 12) - scarcity,
        "day": scarcity.mean(axis=1, keepdims=True) * all_day,
        "peak": np.exp(2 * (scarcity - scarcity.max(axis=1, keepdims=True))),
        "off": off[:, None] * all_day,
        "morning after": np.roll(off, 1)[:, None] * np.exp(-_HOURS / 8),
        "frost": frost[:, None] * all_day,
    }
    traits["scarcity"] = _weighed(_FELT_SCARCITY, traits)
    named = [
        (name if name in ("load", "wind", "solar") else "other", np.clip(values, -6, 6))
        for name, values in drivers.items()
    ]
    return [*traits.items(), *named]


def _unrest(prices: Floats, scarcity: Floats, grid: _Grid) -> dict[str, Floats]:
    """Signs of how far each of the grid's hours may stray. Prices tell of it only in the past."""
    day, hour = np.divmod(grid.hours, 24)
    tightness = scarcity.ravel()[grid.hours]
    changes = or_zero(np.abs(np.diff(prices[-28:], axis=0))).mean(axis=0) + 1e-3
    hourly = np.concatenate([prices.ravel(), np.full(scarcity.size - prices.size + 1, np.nan)])
    price, earlier, later = hourly[grid.hours], hourly[grid.hours - 1], hourly[grid.hours + 1]
    bump = price - (np.where(np.isnan(earlier), price, earlier) + np.where(np.isnan(later), price, later)) / 2
    return {
        "tight": np.tanh(tightness / 2),
        "extreme": np.minimum(np.abs(tightness), 3) - 0.8,
        "restless hour": np.clip(np.log(changes / changes.mean()), -1.5, 1.5)[hour],
        "outlier": or_zero(np.maximum(np.abs(price) - 1, 0)),
        "bump": or_zero(np.minimum(np.abs(bump), 1)),
        "thinned": grid.thinned,
        "old": np.log(np.maximum(DAYS_READ - day, 1)) - 2,
    }


def _covariance(traits: list[tuple[str, Floats]], unrest: Mapping[str, Floats], grid: _Grid) -> Floats:
    """[hour, hour read]"""

    def scaled(weights: Weights, power: float) -> Floats:
        return np.array([weights[name] ** power * values for name, values in traits if name in weights])

    slopes = scaled(_SLOPES, 1).astype(np.float32)
    covariance = slopes.T @ slopes[:, : grid.read]
    ones, exponent = np.ones(len(grid.hours)), np.empty_like(covariance)
    for part, distances in zip(_PARTS, grid.distances, strict=True):
        # -|a - b|^2 = 2ab - |a|^2 - |b|^2, so one product of matrices gives all pairs, with their sizes.
        places = scaled(part.unlike, 0.5)
        own = np.log(part.size) + _weighed(part.growth, unrest) - (places**2).sum(axis=0)
        left, right = (
            np.array([*(2 * places), own, ones], np.float32),
            np.array([*places, ones, own], np.float32),
        )
        np.matmul(left.T, right[:, : grid.read], out=exponent)
        exponent -= distances
        covariance += np.exp(exponent.clip(-_FARTHEST, np.inf, out=exponent), out=exponent)
    return covariance


def _weighed(weights: Weights, values: Mapping[str, Floats]) -> Floats:
    return np.asarray(sum(weight * values[name] for name, weight in weights.items()))
