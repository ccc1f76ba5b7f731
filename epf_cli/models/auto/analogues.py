"""Kernel ridge regression for lead day 1, with a Gaussian kernel over the features of whole days.

It is a smooth analogue method: it predicts the base forecast's error from its errors on similar days.

    correction(x) = sum over past days i of alpha_i * exp(-decay * |x - x_i|^2)
"""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features.regression import median_size, solve_ridge
from epf_cli.models.auto.ridges import whole_days
from epf_cli.models.auto.table import FeatureTable, TrainingSet
from epf_cli.models.base import Arrays

_PENALTY, _LEAST_SPREAD = 0.15, 0.2
# The median heuristic sets the bandwidth: at the median distance, the kernel's exponent is this.
_TYPICAL_DISTANCE = 0.5
# Targets are winsorised at this many median sizes, and inputs at this many standard deviations.
_WIDEST_TARGET, _WIDEST_INPUT = 3.0, 5.0


def fit(training: TrainingSet, weights: Floats) -> Arrays:
    weights = weights[:, 0].max(axis=1)
    seen = weights > 0
    days = whole_days(training.table, 0)[seen]
    fitted = {"analogue centre": days.mean(axis=0), "analogue spread": days.std(axis=0) + _LEAST_SPREAD}
    days = _standard(fitted, days)
    distances = _distances(days, days)
    decay, targets = _TYPICAL_DISTANCE / median_size(distances.ravel()), training.targets[seen, 0]
    limit = _WIDEST_TARGET * median_size(targets.ravel())
    alphas = solve_ridge(
        np.exp(-decay * distances), np.clip(targets, -limit, limit), _PENALTY / weights[seen]
    )
    return fitted | {"analogue days": days, "analogue decay": np.array(decay), "analogue alphas": alphas}


def correction(fitted: Arrays, table: FeatureTable) -> Floats | None:
    """[forecast, 24], or None if no analogues were fitted."""
    if "analogue days" not in fitted:
        return None
    distances = _distances(_standard(fitted, whole_days(table, 0)), fitted["analogue days"])
    return np.exp(-fitted["analogue decay"] * distances) @ fitted["analogue alphas"]


def _standard(fitted: Arrays, days: Floats) -> Floats:
    standard = (days - fitted["analogue centre"]) / fitted["analogue spread"]
    return np.clip(standard, -_WIDEST_INPUT, _WIDEST_INPUT)


def _distances(some: Floats, others: Floats) -> Floats:
    return np.vecdot(some, some)[:, None] + np.vecdot(others, others) - 2 * some @ others.T
