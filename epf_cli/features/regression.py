"""The small weighted regressions that features are made of. They run thousands of times a forecast."""

from functools import cache

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features import calendar

_HOUR_ANGLE = 2 * np.pi * np.arange(24) / 24
DAILY_WAVES = np.column_stack([wave(n * _HOUR_ANGLE) for n in (1, 2) for wave in (np.sin, np.cos)])
"""[24, 4]: a smooth function of the hour is a sum of these."""


def or_zero(values: Floats) -> Floats:
    """NaN as zero, at a tenth of the cost of `np.nan_to_num`."""
    return np.where(np.isnan(values), 0.0, values)


@cache
def recency(days: int, half_life: float) -> Floats:
    """Exponential weights for the last `days` days, oldest first. The newest is 1."""
    return 0.5 ** (np.arange(days - 1, -1, -1) / half_life)


def solve_ridge(gram: Floats, moments: Floats, penalties: Floats | float) -> Floats:
    """Solves (`gram` + diag(`penalties`)) b = `moments`.

    With X'X and X'y, b is a ridge regression's coefficients. With a kernel matrix and the targets, it is the
    dual coefficients of a kernel ridge regression.
    """
    penalised = np.array(gram, float)
    penalised.flat[:: len(gram) + 1] += penalties
    return np.linalg.solve(penalised, moments)


def ridge(inputs: Floats, targets: Floats, weights: Floats, penalty: float) -> Floats:
    """A weighted ridge regression's coefficients. The first input is the intercept, which is not shrunk."""
    weighted = inputs.T * weights
    penalties = np.full(inputs.shape[1], penalty, float)
    penalties[0] = 1e-9
    return solve_ridge(weighted @ inputs, weighted @ targets, penalties)


def nonnegative_ridge(gram: Floats, moments: Floats, penalties: Floats, prior: Floats) -> Floats:
    """Ridge coefficients from X'X and X'y that are shrunk towards a `prior`, and none of which is below zero.

    >>> nonnegative_ridge(np.eye(2), np.array([3.0, -3.0]), np.ones(2), prior=np.ones(2))
    array([2., 0.])
    """
    from scipy.optimize import nnls

    # With the Cholesky factor L of the penalised X'X, the loss is |L'b - L^-1 X'y|^2 and a constant.
    factor = np.linalg.cholesky(gram + np.diag(penalties))
    return nnls(factor.T, np.linalg.solve(factor, moments + penalties * prior))[0]


def huber_ridge(
    inputs: Floats, targets: Floats, weights: Floats, penalties: Floats | float, rounds: int
) -> Floats:
    """Huber regression with a ridge penalty, by `rounds` rounds of iteratively reweighted least squares.

    `inputs` are [row, feature]. The loss turns from squared to absolute at the median absolute residual.
    """
    current = weights
    for _ in range(rounds):
        weighted = inputs.T * current.astype(inputs.dtype)
        coefficients = solve_ridge(weighted @ inputs, weighted @ targets.astype(inputs.dtype), penalties)
        residuals = targets - inputs @ coefficients.astype(inputs.dtype)
        current = huber_weights(residuals, weights, median_size(residuals[weights > 0]))
    return coefficients


def huber_weights(residuals: Floats, weights: Floats, threshold: float) -> Floats:
    """Weights under which least squares counts residuals beyond `threshold` by their size, not its square."""
    return weights * np.minimum(1, threshold / (np.abs(residuals) + 1e-12))


def median_size(residuals: Floats) -> float:
    """The median absolute value, kept above zero so that it can divide."""
    return max(float(np.median(np.abs(residuals))), 1e-3) if len(residuals) else 1.0


def weighted_mean(days: Floats, weights: Floats) -> Floats:
    """The mean of [..., days, hours] over the days, leaving out gaps. NaN where there is nothing else."""
    present = ~np.isnan(days)
    total = weights @ present
    return weights @ np.where(present, days, 0) / np.where(total > 0, total, np.nan)


def forward_filled(days: Floats) -> Floats:
    """[days, 24], in which a gap takes the value of its hour on the last day that has one."""
    latest = np.maximum.accumulate(np.arange(len(days))[:, None] * np.isfinite(days), axis=0)
    return np.take_along_axis(days, latest, axis=0)


def day_type_profile(past: Floats, facts: Floats, half_life: float, extra: Floats | None = None) -> Floats:
    """Each day's hourly profile, from a regression of recent days on the type of day: [all days, 24].

    `past` is [days, 24]. `facts`, and the `extra` input if there is one, go on into the days to come.
    """
    off = facts[:, calendar.OFF]
    saturday = facts[:, calendar.WEEKDAY] == calendar.SATURDAY
    eve = saturday | (facts[:, calendar.WEEKDAY] == calendar.SATURDAY - 1)
    columns = [np.ones(len(off)), off, np.append(off[0], off[:-1]), saturday, eve]
    inputs = np.column_stack(columns if extra is None else [*columns, extra])
    weights = recency(len(past), half_life) * ~np.isnan(past).any(axis=1)
    if not weights.any():
        return np.full((len(facts), 24), np.nan)
    return inputs @ ridge(inputs[: len(past)], or_zero(past), weights / weights.max(), penalty=0.1)
