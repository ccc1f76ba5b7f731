"""Many lassos on the same inputs, solved at once."""

import numpy as np

from epf_cli.market.data import Floats

_STEPS = 60
_OVER_RELAXATION = 1.7
# ADMM converges fastest when its step grows with the penalty.
_STEP_PER_PENALTY = 12.0


def lasso(inputs: Floats, targets: Floats, penalty: float, steps: int = _STEPS) -> tuple[Floats, Floats]:
    """Coefficients [input, target] and intercepts that minimise half the mean squared error + penalty * L1.

    The penalty applies as if each input and target had a standard deviation of one. The method is ADMM, for
    which all targets share one inverse of the Gram matrix, so that a step is one matrix product.
    """
    (x, x_mean, x_spread), (y, y_mean, y_spread) = _standardised(inputs), _standardised(targets)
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
    coefficients = sparse * y_spread / x_spread[:, None]
    return coefficients, y_mean - x_mean @ coefficients


def _standardised(values: Floats) -> tuple[Floats, Floats, Floats]:
    """In single precision, which halves the time. A constant column becomes zeros."""
    mean = values.mean(axis=0, dtype=float)
    centred = np.subtract(values, mean, dtype=np.float32)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    spread[spread < 1e-6] = 1
    return centred / spread, mean, spread
