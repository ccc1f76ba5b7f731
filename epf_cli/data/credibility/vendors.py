"""Validating a vendor's price forecast. It may be as wrong as it likes: only a broken file is set aside."""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.credibility.bounds import is_code

_LEAST_QUARTERS = 4 * 23
# A revision changes the prices' shape too. The same shape at another size is a change of unit or sign.
_SAME_SHAPE, _OTHER_UNIT = 0.9, 6


def credible_forecast(prices: Floats, earlier: Floats, limits: tuple[float, float]) -> tuple[Floats, str]:
    """The prices with a gap for each that is not credible, and the reason.

    `earlier` is the vendor's last sound forecast of the same times, and `limits` are the auction's.

    >>> week = 60 + 20 * np.sin(np.arange(672) / 15)
    >>> credible_forecast(week / 10, week, (-500, 4000))[1]
    'repeats the one before in another unit'
    """
    nothing, given = np.full(prices.shape, np.nan), prices[np.isfinite(prices)]
    if len(given) >= _LEAST_QUARTERS and not np.ptp(given):
        return nothing, f"stands still at {given[0]:g}"
    shared = np.isfinite(prices + earlier)
    new, old = prices[shared], earlier[shared]
    if len(new) >= _LEAST_QUARTERS and np.ptp(new) and np.ptp(old):
        likeness, sizes = np.corrcoef(new, old)[0, 1], np.abs([new, old]).mean(axis=1)
        if likeness > _SAME_SHAPE and sizes.max() > _OTHER_UNIT * sizes.min():
            return nothing, "repeats the one before in another unit"
        if likeness < -_SAME_SHAPE and new.mean() * old.mean() < 0:
            return nothing, "repeats the one before with its signs flipped"
    impossible = (prices < limits[0]) | (prices > limits[1]) | is_code(prices)
    if impossible.any():
        return np.where(impossible, np.nan, prices), f"holds {prices[impossible][0]:g}, which is no price"
    return prices, ""
