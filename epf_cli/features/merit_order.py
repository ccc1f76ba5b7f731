"""Reading the supply curve off the recent past."""

import numpy as np

from epf_cli.features.regression import DAILY_WAVES, hinges, or_zero, recency, ridge
from epf_cli.market.data import Floats

HALF_LIVES = (3, 10, 35)
_KNOTS = np.array([-1.6, -0.9, 0.0, 0.9, 1.6])
_HALF_LIVES_FITTED = 7
_LIKE_SCARCITY_DAYS, _LIKE_SCARCITY_HALF_LIFE = 42, 12


def merit_order(past_prices: Floats, drivers: dict[str, Floats], off: Floats) -> tuple[Floats, Floats]:
    """The scarcity of every hour, [days, 24], and the price that goes with it, [half-life, days, 24].

    `past_prices` are scaled, and NaN in hours not to learn from. `drivers`, which are centred and in one
    unit, and `off` go on into the days to come. Scarcity is residual load where there is a load, and else
    the mix of drivers that tracks the price best.
    """
    days, usable, targets = len(past_prices), ~np.isnan(past_prices), or_zero(past_prices).ravel()
    each = np.stack(list(drivers.values()), axis=-1)
    ones = np.ones((*each.shape[:2], 1))

    def fitted(inputs: Floats, half_life: int) -> Floats:
        weights = (recency(days, half_life)[:, None] * usable).ravel()
        flat = inputs.reshape(-1, inputs.shape[-1])
        last = np.flatnonzero(weights)[-1] + 1
        rows = slice(max(last - _HALF_LIVES_FITTED * half_life * 24, 0), last)
        return (flat @ ridge(flat[rows], targets[rows], weights[rows], penalty=3)).reshape(-1, 24)

    if "load" in drivers:
        scarcity = drivers["load"] - drivers.get("wind", 0) - drivers.get("solar", 0)
    else:
        scarcity = fitted(np.concatenate([ones, each], axis=-1), HALF_LIVES[-1])
    scarcity = (scarcity - scarcity[days - 28 : days].mean()) / (scarcity[:days].std() or 1)
    curve = [ones, scarcity[..., None], hinges(scarcity, _KNOTS)]
    inputs = np.concatenate([*curve, each, ones * DAILY_WAVES, ones * off[:, None, None]], axis=-1)
    return scarcity, np.stack([fitted(inputs, half_life) for half_life in HALF_LIVES])


def at_like_scarcity(past_prices: Floats, scarcity: Floats) -> Floats:
    """For each hour to come, the recent prices at that hour of the day, weighted by likeness of scarcity."""
    days = len(past_prices)
    prices, past = past_prices[-_LIKE_SCARCITY_DAYS:], scarcity[days - _LIKE_SCARCITY_DAYS : days]
    distance = 0.1 + (scarcity[days:, None] - past) ** 2
    weights = recency(len(prices), _LIKE_SCARCITY_HALF_LIFE)[:, None] * ~np.isnan(prices)
    weights = weights / (distance * np.sqrt(distance))
    total = weights.sum(axis=1)
    return (weights * or_zero(prices)).sum(axis=1) / np.where(total > 0, total, np.nan)
