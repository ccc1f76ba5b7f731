"""The supply curve of the last seven weeks, by Gaussian process regression of price on residual load.

The forecast is the posterior mean K*(K + N)^-1 p of the prices p that are read, where K is the covariance
among their hours, K* that with the hours to come, and N the noise (Rasmussen and Williams, Gaussian Processes
for Machine Learning, 2006, equation 2.23). Two hours' covariance is a linear kernel plus five of the form

    size * size' * exp(-decay . time apart) / (1 + distance . squared differences in the traits)

An hour's traits are its residual load, the ramp around it, and the like. So hours count as alike if they
were near in time and the system was in a like state. Unlike a regression, this does not mistake a dear week
for a steep curve. Sizes and noise vary from hour to hour: their logarithms are linear in a few signs of
volatility, with the coefficients `growth`.

The hyperparameters are in merit_order.json, which `python -m scripts.fit_merit_order` writes.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from epf_cli.data.column import Floats
from epf_cli.features.regression import or_zero
from epf_cli.features.residual_load import WindowMeans
from epf_cli.features.selection import PHYSICAL

HYPERPARAMETERS_FILE = Path(__file__).with_suffix(".json")
HOME = "home"
"""The name of the driver that says how much tighter the zone itself is than its region."""

Weights = Mapping[str, float]
Traits = list[tuple[str, Floats]]
"""Pairs of a name and a value for each hour of the grid. All drivers of the user's are named `other`."""

# Going back from yesterday: a number of days, and every how many hours of them one is read.
# Adjacent hours tell much the same.
_THINNING = ((2, 1), (5, 2), (14, 3), (28, 6))
DAYS_READ = sum(days for days, _ in _THINNING)
_NOISE_OF_A_GAP = 1e6
# Hours that are farther apart have nothing in common anyway, and the tiniest floats are slow to work with.
_FARTHEST = 25
_WIDEST_DRIVER = 6
_SPIKE_DAYS, _LEAST_DAILY_SPIKE = 15, 0.5
_HOURS = np.arange(24)


@dataclass(frozen=True, eq=False)
class Grid:
    """The hours that are read, and then those to forecast."""

    hours: np.ndarray
    """Counted from the first day read."""
    day: np.ndarray
    hour_of_day: np.ndarray
    read: int
    thinning: Floats
    time_apart: Mapping[str, Floats]
    """Each is [hour, hour read]."""


@dataclass(frozen=True)
class Observations:
    """One forecast's data. None of it depends on the hyperparameters."""

    grid: Grid
    prices: Floats
    """Scaled, for the hours read. NaN in those not to learn from."""
    traits: Traits
    volatility: Mapping[str, Floats]
    daily_spikes: Floats
    """[24]: what has been taken out of the prices, and is to be put back into the forecast."""


def observations(
    past_prices: Floats,
    residual_load: Floats,
    drivers: Mapping[str, Floats],
    off: Floats,
    frost: Floats,
    days: int,
) -> Observations:
    """For a forecast of `days` days. `past_prices` are scaled, and NaN in hours not to learn from.

    The rest goes on into the days to come: `off` and `frost`, which is in degrees, by the day, and the others
    by the hour.
    """
    recent, grid = slice(len(past_prices) - DAYS_READ, None), _grid(days)
    traits = _traits(residual_load[recent], off[recent], frost[recent], grid)
    spikes = _daily_spikes(past_prices[-_SPIKE_DAYS:])
    prices = past_prices[recent] - spikes
    volatility = _volatility(prices, residual_load[recent], grid)
    seen = Observations(grid, prices.take(grid.hours[: grid.read]), traits, volatility, spikes)
    return with_drivers(seen, on_grid(drivers, len(past_prices), days))


def on_grid(drivers: Mapping[str, Floats], past_days: int, days: int) -> dict[str, Floats]:
    """Each driver's values in the hours that a forecast of `days` days reads or forecasts."""
    hours = 24 * (past_days - DAYS_READ) + _grid(days).hours
    return {
        name: values.take(hours).clip(-_WIDEST_DRIVER, _WIDEST_DRIVER) for name, values in drivers.items()
    }


def with_drivers(seen: Observations, drivers: Mapping[str, Floats]) -> Observations:
    """With further traits, as `on_grid` gives them."""
    traits = [(name if name in (*PHYSICAL, HOME) else "other", values) for name, values in drivers.items()]
    return replace(seen, traits=seen.traits + traits)


def _daily_spikes(prices: Floats) -> Floats:
    """How far each hour stands out from both hours beside it, where it does so by much and on most days.

    The process takes a lone spike for noise, and would smooth away one that comes every day too.
    """
    flat = np.pad(prices.ravel(), 1, mode="edge")
    beside = np.clip(flat[1:-1], np.minimum(flat[:-2], flat[2:]), np.maximum(flat[:-2], flat[2:]))
    usual = np.sort(or_zero(flat[1:-1] - beside).reshape(prices.shape), axis=0)[len(prices) // 2]
    return np.where(np.abs(usual) > _LEAST_DAILY_SPIKE, usual, 0)


def merit_order(seen: Observations) -> Floats:
    """The posterior mean of the scaled prices to come: [days, 24].

    >>> residual_load = np.sin(np.arange(52 * 24) / 17).reshape(52, 24)
    >>> prices, zeros = 0.5 * residual_load, np.zeros(52)
    >>> expected = merit_order(observations(prices[:49], residual_load, {}, zeros, zeros, days=1))
    >>> bool(np.abs(expected - prices[49]).max() < 0.05)
    True
    """
    return _fitted_process().predict(seen) + seen.daily_spikes


class GaussianProcess:
    def __init__(self, hyperparameters: Mapping[str, Any]) -> None:
        self.hyperparameters = hyperparameters
        self._time_kernels: dict[Grid, Floats] = {}

    def predict(self, seen: Observations) -> Floats:
        traits, softness = self.effective_traits(seen), self.hyperparameters["softness"]
        slopes = weighted_traits(self.hyperparameters["slopes"], traits, 1).astype(np.float32)
        covariance = slopes.T @ slopes[:, : seen.grid.read]
        for kernel in self.kernels(seen, traits):
            covariance += kernel
        targets = softened(or_zero(seen.prices), softness).astype(np.float32)
        expected = covariance[seen.grid.read :] @ cho_solve(
            self.factor(seen, covariance), targets, check_finite=False
        )
        return softened(expected.astype(float), 1 / softness, softness).reshape(-1, 24)

    def effective_traits(self, seen: Observations) -> Traits:
        """Plants start for a stretch, so the hours around add to an hour's residual load. So does frost."""
        more = weighted_sum(self.hyperparameters["effective residual load"], dict(seen.traits))
        return [(name, values + more if name == "residual load" else values) for name, values in seen.traits]

    def kernels(self, seen: Observations, traits: Traits) -> Iterator[Floats]:
        """Each kernel as [hour, hour read], in one array that the next overwrites."""
        grid, kernels = seen.grid, self.hyperparameters["kernels"].values()
        names, values = zip(*traits, strict=True)
        roots = np.sqrt([[kernel["distance"].get(name, 0) for name in names] for kernel in kernels])
        growths = np.array(
            [[kernel["growth"].get(name, 0) for name in seen.volatility] for kernel in kernels]
        )
        sizes = np.exp(growths @ np.array(list(seen.volatility.values())))
        sizes *= np.array([[kernel["size"]] for kernel in kernels])
        # 1 + |a - b|^2 = (1/2 + |a|^2) + (1/2 + |b|^2) - 2ab, so one product of matrices gives all pairs.
        places = roots[:, :, None].astype(np.float32) * np.array(values, np.float32)
        own, inverse = 0.5 + (places**2).sum(axis=1, keepdims=True), 1 / sizes[:, None].astype(np.float32)
        left = np.concatenate([-2 * places, own, np.ones_like(own)], axis=1) * inverse
        right = (np.concatenate([places, np.ones_like(own), own], axis=1) * inverse)[..., : grid.read]
        divisors = np.empty((len(grid.hours), grid.read), np.float32)
        for number, in_time in enumerate(self._in_time(grid)):
            np.matmul(left[number].T, right[number], out=divisors)
            yield np.divide(in_time, divisors, out=divisors)

    def noise(self, seen: Observations) -> Floats:
        """The part of each read hour's noise that grows with volatility."""
        noise = self.hyperparameters["noise"]
        return noise["size"] * np.exp(weighted_sum(noise["growth"], seen.volatility)[: seen.grid.read])

    def factor(self, seen: Observations, covariance: Floats) -> tuple[Floats, bool]:
        """The Cholesky factor of the covariance among the hours read, noise included. It overwrites them."""
        among_read = covariance[: seen.grid.read]
        noise = np.hypot(self.noise(seen), self.hyperparameters["noise"]["least"])
        among_read.flat[:: len(noise) + 1] += np.where(np.isnan(seen.prices), _NOISE_OF_A_GAP, noise) ** 2
        return cho_factor(among_read.T, lower=True, overwrite_a=True, check_finite=False)

    def _in_time(self, grid: Grid) -> Floats:
        if grid not in self._time_kernels:
            kernels = self.hyperparameters["kernels"].values()
            apart = np.array([weighted_sum(kernel["decay"], grid.time_apart) for kernel in kernels])
            self._time_kernels[grid] = np.exp(-np.minimum(apart, _FARTHEST))
        return self._time_kernels[grid]


def softened(scaled: Floats, softness: float, present: float = 1) -> Floats:
    """Converts scaled prices to a scale that squeezes spikes less, on which the curve is read.

    With x a price's distance from the level in spreads, a scale of softness s is s * asinh(x / s). It is
    linear up to about s. The learners' scale has s = 1. This multiplies the `present` softness by `softness`.

    >>> softened(np.arcsinh(np.array([0.5, 10.0])), 2).round(2)
    array([0.49, 4.62])
    """
    return present * softness * np.arcsinh(np.sinh(scaled / present) / softness)


def weighted_traits(weights: Weights, traits: Traits, power: float) -> Floats:
    """[trait, hour]: those that have a weight, times that weight to some power."""
    return np.array([weights[name] ** power * values for name, values in traits if name in weights])


def weighted_sum(weights: Weights, values: Mapping[str, Floats]) -> Floats:
    return np.asarray(sum(weight * values[name] for name, weight in weights.items() if name in values))


@cache
def _fitted_process() -> GaussianProcess:
    return GaussianProcess(json.loads(HYPERPARAMETERS_FILE.read_text("utf-8")))


@cache
def _grid(days_ahead: int) -> Grid:
    steps = np.concatenate([np.full(days, step) for days, step in (*_THINNING[::-1], (days_ahead, 1))])
    # Each day starts an hour earlier than the one before, so that all hours of the day get their turn.
    day, hour = np.nonzero((np.arange(len(steps))[:, None] + _HOURS) % steps[:, None] == 0)
    hours, read = 24 * day + hour, int((day < DAYS_READ).sum())
    days, clock, elapsed = (np.abs(part[:, None] - part[:read]) for part in (day, hour, hours))
    apart = {
        "days": days,
        "hours": elapsed,
        "clock hours": np.minimum(clock, 24 - clock),
        "around the clock": np.sin(np.pi * clock / 24) ** 2,
        "other hour": clock > 0,
    }
    time_apart = {name: values.astype(np.float32) for name, values in apart.items()}
    return Grid(hours, day, hour, read, np.log(steps[day]), time_apart)


def _traits(residual_load: Floats, off: Floats, frost: Floats, grid: Grid) -> Traits:
    """What makes the grid's hours alike."""
    around, own = WindowMeans(residual_load, grid.hours), residual_load.take(grid.hours)
    return [
        ("residual load", own),
        ("ramp", around.mean(1, 1) - around.mean(-1, -1)),
        ("prominence", own - around.mean(-6, 6)),
        ("before", around.mean(-24, -1) - own),
        ("after", around.mean(1, 12) - own),
        ("day", residual_load.mean(axis=1)[grid.day]),
        ("peak", np.exp(2 * (own - residual_load.max(axis=1)[grid.day]))),
        ("off", off[grid.day]),
        ("morning after", off[np.maximum(grid.day - 1, 0)] * np.exp(-grid.hour_of_day / 8)),
        ("frost", frost[grid.day]),
    ]


def _volatility(prices: Floats, residual_load: Floats, grid: Grid) -> dict[str, Floats]:
    """Signs of how far each of the grid's hours may stray. Those made of prices are zero in the future."""
    own = residual_load.take(grid.hours)
    changes = or_zero(np.abs(np.diff(prices[-28:], axis=0))).mean(axis=0) + 1e-3
    hourly = np.append(prices, np.nan)
    price, earlier, later = (hourly.take(grid.hours + shift, mode="clip") for shift in (0, -1, 1))
    # The bounds and offsets only keep each sign near zero and of about one size. `growth` weighs them.
    return {
        "tightness": np.tanh(own / 2),
        "extremeness": np.minimum(np.abs(own), 3) - 0.8,
        "hourly volatility": np.log(changes / changes.mean()).clip(-1.5, 1.5)[grid.hour_of_day],
        "outlier": np.fmax(np.abs(price) - 1, 0),
        "spikiness": np.minimum(np.abs(or_zero(price - earlier) + or_zero(price - later)) / 2, 1),
        "thinning": grid.thinning,
        "age": np.log(np.maximum(DAYS_READ - grid.day, 1)) - 2,
    }
