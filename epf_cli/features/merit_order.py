"""Reading the supply curve off the recent past."""

import numpy as np

from epf_cli.features.regression import DAILY_WAVES, hinges, or_zero, recency, ridge
from epf_cli.market.data import Floats

HALF_LIVES = (3, 10, 35)
_KNOTS = np.array([-1.6, -0.9, 0.0, 0.9, 1.6])


def merit_order(past_prices: Floats, drivers: dict[str, Floats], off: Floats) -> tuple[Floats, Floats]:
    """The scarcity of every hour, [days, 24], and the price that goes with it, [half-life, days, 24].

    `past_prices` are scaled, and NaN in hours not to learn from. `drivers`, which are centred and in one
    unit, and `off` go on into the days to come. Scarcity is residual load where there is a load, and else
    the mix of drivers that tracks the price best.
    """
    days, usable = len(past_prices), ~np.isnan(past_prices)
    each = np.stack(list(drivers.values()), axis=-1)
    ones = np.ones((*each.shape[:2], 1))

    def fitted(inputs: Floats, half_life: float) -> Floats:
        weights = (recency(days, half_life)[:, None] * usable).ravel()
        flat = inputs.reshape(-1, inputs.shape[-1])
        coefficients = ridge(flat[: days * 24], or_zero(past_prices).ravel(), weights, penalty=3)
        return (flat @ coefficients).reshape(-1, 24)

    if "load" in drivers:
        scarcity = drivers["load"] - drivers.get("wind", 0) - drivers.get("solar", 0)
    else:
        scarcity = fitted(np.concatenate([ones, each], axis=-1), HALF_LIVES[-1])
    recent = scarcity[days - 28 : days]
    scarcity = (scarcity - recent.mean()) / (scarcity[:days].std() or 1)
    parts = [
        ones,
        scarcity[..., None],
        hinges(scarcity, _KNOTS),
        each,
        ones * DAILY_WAVES,
        ones * off[:, None, None],
    ]
    inputs = np.concatenate(parts, axis=-1)
    return scarcity, np.stack([fitted(inputs, half_life) for half_life in HALF_LIVES])
