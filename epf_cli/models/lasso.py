"""Many lassos on the same inputs, solved at once."""

import numpy as np

from epf_cli.data.column import Floats

_LEAST_SPREAD = 1e-6
_STEPS = 60
_OVER_RELAXATION = 1.7
# ADMM converges fastest when its step grows with the penalty.
_STEP_PER_PENALTY = 12.0


def lasso(inputs: Floats, targets: Floats, penalty: float, steps: int = _STEPS) -> tuple[Floats, Floats]:
    """Coefficients [input, target] and intercepts that minimise half the mean squared error + penalty * L1.

    The penalty applies as if each target had a standard deviation of one. Inputs keep their scale: one that
    hardly varied, such as solar power at dawn in winter, would otherwise get an enormous coefficient.
    The method is ADMM, in which all targets share one inverse, so that a step is one matrix product.
    """
    x_mean, y_mean, y_spread = inputs.mean(axis=0), targets.mean(axis=0), targets.std(axis=0) + _LEAST_SPREAD
    x, y = inputs - x_mean, (targets - y_mean) / y_spread
    step = _STEP_PER_PENALTY * penalty
    inverse = np.linalg.inv(x.T @ x / len(x) + step * np.eye(x.shape[1], dtype=x.dtype))
    ridge = _OVER_RELAXATION * inverse @ (x.T @ y / len(x))
    pull = _OVER_RELAXATION * step * inverse
    threshold = penalty / step
    sparse, dual = np.zeros_like(ridge), np.zeros_like(ridge)
    for _ in range(steps):
        dense = ridge + pull @ (sparse - dual) + (1 - _OVER_RELAXATION) * sparse + dual
        dual = dense.clip(-threshold, threshold)
        sparse = dense - dual
    coefficients = sparse * y_spread
    return coefficients, y_mean - x_mean @ coefficients
