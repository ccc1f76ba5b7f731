"""The shape inside the hour: a ramp towards the neighbouring hours, and what that hour has lately added."""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.features.regression import or_zero, recency, ridge
from epf_cli.market.clock import Hours

_DAYS, _RAMP_HALF_LIFE, _PATTERN_HALF_LIFE = 56, 28, 10
# An hour's pattern starts from this many flat days, and a quarter counts at most this many mean sizes.
_PRIOR_FLAT_DAYS, _WIDEST_QUARTER = 1, 6


def quarter_shape(view: View, hourly: Floats, hours_of_day: Hours) -> Floats:
    """[hours, 4] for the hourly forecast that starts at `view.start`. Flat if no quarters have been seen."""
    hours = view.slots(-_DAYS, _DAYS)
    prices = view.at("price", hours)
    within, steps = (
        view.quarter_prices(hours) - prices[..., None],
        _steps(prices.ravel()).reshape(_DAYS, 24, -1),
    )
    seen = np.isfinite(within).all(axis=-1) & (np.ptp(within, axis=-1) > 0).any(axis=1, keepdims=True)
    if not seen.any():
        return np.zeros((len(hourly), 4))
    # Weighted against steep hours, so that a few spikes do not set the slope for all.
    steepness = np.abs(steps[..., 1:]).sum(axis=-1)
    weights = (recency(_DAYS, _RAMP_HALF_LIFE)[:, None] / (1 + steepness / (steepness[seen].mean() or 1)))[
        seen
    ]
    ramp = ridge(steps[seen], within[seen], weights, penalty=1)
    rest = np.where(seen[..., None], within - steps @ ramp, 0)
    limit = _WIDEST_QUARTER * np.abs(rest[seen]).mean()
    weights = recency(_DAYS, _PATTERN_HALF_LIFE)[:, None] * seen
    pattern = (weights[..., None] * np.clip(rest, -limit, limit)).sum(axis=0)
    pattern /= weights.sum(axis=0)[:, None] + _PRIOR_FLAT_DAYS
    before = view.at("price", np.array([view.start - 1]))
    shape = _steps(np.concatenate([before, hourly]))[1:] @ ramp + pattern[hours_of_day]
    return shape - shape.mean(axis=1, keepdims=True)


def _steps(prices: Floats) -> Floats:
    """A constant, and the rise into each hour and out of it."""
    rises = or_zero(np.diff(prices, prepend=np.nan, append=np.nan))
    return np.column_stack([np.ones(len(prices)), rises[:-1], rises[1:]])
