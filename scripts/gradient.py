"""The gradient of the merit order's absolute error in its hyperparameters.

The forecast is K* a, with a = (K + N)^-1 t. If g is the error's gradient in the forecast and
b = (K + N)^-1 K*' g, a change of the covariance changes the error by g' dK* a - b' (dK + dN) a. So one more
solve gives the gradient in all hyperparameters at once.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_solve

from epf_cli.data.column import Floats
from epf_cli.features.merit_order import (
    GaussianProcess,
    Observations,
    Traits,
    Weights,
    softened,
    weighted_traits,
)
from epf_cli.features.regression import or_zero
from epf_cli.features.scaling import StickyScale

_STEP = 1e-4
# Lead day 1 is the one that is bid on, and the one whose error is least the weather's.
_DAY_ONE_WEIGHT = 3


@dataclass(frozen=True)
class Sample:
    """A past forecast's observations, and the prices that followed: [lead day, 24]."""

    seen: Observations
    scale: StickyScale
    prices: Floats

    def errors(self, scaled: Floats) -> Floats:
        """Each hour's part of the loss, which is a weighted mean absolute error in units of the spread."""
        weights = np.where(np.arange(len(self.prices)), 1, _DAY_ONE_WEIGHT)[:, None]
        errors = np.abs(self.scale.invert(scaled.reshape(-1, 24)) - self.prices) / self.scale.spread
        return (or_zero(errors) * weights / (24 * weights.sum())).ravel()


def gradient(process: GaussianProcess, sample: Sample) -> dict[str, Any]:
    """The loss's derivative in each hyperparameter, nested as they are."""
    seen, held = sample.seen, process.hyperparameters
    read, softness, traits = seen.grid.read, held["softness"], process.effective_traits(seen)
    kernels = [kernel.copy() for kernel in process.kernels(seen, traits)]
    slopes = weighted_traits(held["slopes"], traits, 1).astype(np.float32)
    covariance = sum(kernels, slopes.T @ slopes[:, :read])
    factor, prices = process.factor(seen, covariance), or_zero(seen.prices)

    def solve(values: Floats) -> Floats:
        return cho_solve(factor, values.astype(np.float32), check_finite=False)

    def errors(expected: Floats, softness: float) -> Floats:
        return sample.errors(softened(expected, 1 / softness, softness))

    a = solve(softened(prices, softness))
    expected = (covariance[read:] @ a).astype(float)
    g = (errors(expected + _STEP, softness) - errors(expected - _STEP, softness)) / (2 * _STEP)
    b = solve(g.astype(np.float32) @ covariance[read:])
    u, padded_a = np.concatenate([-b, g]).astype(np.float32), np.pad(a, (0, len(g)))

    found: dict[str, Any] = {"kernels": {}, "slopes": dict.fromkeys(held["slopes"], 0.0)}
    by_residual_load = np.zeros(len(u))
    for name, values in traits:
        if size := held["slopes"].get(name):
            found["slopes"][name] += 2 * size * (u @ values) * (padded_a @ values)
            if name == "residual load":
                by_residual_load += size**2 * (u * (padded_a @ values) + padded_a * (u @ values))
    outer = np.outer(u, a)
    for (name, kernel), values in zip(held["kernels"].items(), kernels, strict=True):
        terms = np.multiply(values, outer, out=values)
        by_size = _both_sides(terms)
        by_distance, more = _by_distance(kernel["distance"], traits, terms)
        by_residual_load += more
        found["kernels"][name] = {
            "size": by_size.sum() / kernel["size"],
            "growth": {sign: by_size @ seen.volatility[sign] for sign in kernel["growth"]},
            "decay": {unit: -np.vdot(terms, seen.grid.time_apart[unit]) for unit in kernel["decay"]},
            "distance": by_distance,
        }
    plain = dict(seen.traits)
    found["effective residual load"] = {
        name: by_residual_load @ plain[name] if name in plain else 0.0
        for name in held["effective residual load"]
    }
    by_variance = -b * a * np.isfinite(seen.prices)
    by_noise = 2 * by_variance * process.noise(seen) ** 2
    found["noise"] = {
        "size": by_noise.sum() / held["noise"]["size"],
        "least": 2 * held["noise"]["least"] * by_variance.sum(),
        "growth": {sign: by_noise @ seen.volatility[sign][:read] for sign in held["noise"]["growth"]},
    }
    more, less = (
        b @ softened(prices, other) + errors(expected, other).sum()
        for other in (softness + _STEP, softness - _STEP)
    )
    return found | {"softness": (more - less) / (2 * _STEP)}


def _by_distance(weights: Weights, traits: Traits, terms: Floats) -> tuple[dict[str, float], Floats]:
    """The derivatives in a kernel's distance weights, and in each hour's effective residual load."""
    names = [name for name, _ in traits if name in weights]
    values = weighted_traits(weights, traits, 0).astype(np.float32)
    places, read = (
        values * np.sqrt([weights[name] for name in names], dtype=np.float32)[:, None],
        terms.shape[1],
    )
    own = 0.5 + (places**2).sum(axis=0)
    divisors = (-2 * places.T) @ places[:, :read]
    divisors += own[:, None]
    divisors += own[:read]
    terms = np.divide(terms, divisors, out=divisors)
    # For each trait and hour, the sum over its pairs of the term times the difference in that trait.
    pulls = _both_sides(terms) * values - values[:, :read] @ terms.T
    pulls[:, :read] -= values @ terms
    found = dict.fromkeys(weights, 0.0)
    for name, trait, pull in zip(names, values, pulls, strict=True):
        found[name] -= float(trait @ pull)
    return found, -2 * weights["residual load"] * pulls[names.index("residual load")]


def _both_sides(terms: Floats) -> Floats:
    """For each hour, the sum of [hour, hour read] over all the pairs that it is part of."""
    totals = terms @ np.ones(terms.shape[1], np.float32)
    totals[: terms.shape[1]] += np.ones(len(terms), np.float32) @ terms
    return totals
