"""Bounding the influence of any one hour's price.

No check can tell every wrong price from a real one, and the last known hour weighs heavily on tomorrow. So
each price is winsorised before a feature is made of it, as in a Hampel filter. With r the price less the
usual price of its hour,

    r(t) is kept within [min(r(t-1), r(t+1)) - margin, max(r(t-1), r(t+1)) + margin].

The last hour has no later one, so it is bounded by the two hours before it. A change that lasts two hours or
more passes whole, since each of its hours has a neighbour that bears it out.
"""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features.regression import or_zero

# The days that are bounded, since older ones weigh little, and those that give the usual price and step.
_DAYS, _SHAPE_DAYS, _STEP_DAYS = 8, 14, 28
# The margins, in median steps from one hour to the next. That of the last hour is narrower, since it weighs
# most: at 3, a wrong price at 23:00 still moved the German base of the next day by up to 26 EUR/MWh in 2023.
_MARGIN, _MARGIN_AT_AN_END = 2.5, 1.0


def without_lone_prices(prices: Floats) -> Floats:
    """[days, 24] of scaled prices, in which no recent one stands out far from both hours beside it.

    >>> prices = np.zeros((30, 24))
    >>> prices[-1, 5], prices[-1, 21:] = 9, 2
    >>> without_lone_prices(prices)[-1, [5, 21, 22, 23]]
    array([0., 2., 2., 2.])
    """
    usual = or_zero(_median(prices[-_SHAPE_DAYS:]))
    recent = prices[-_STEP_DAYS:] - usual
    step_into = _median(np.abs(recent - np.append(np.nan, recent.ravel()[:-1]).reshape(recent.shape)))
    rest = recent[-_DAYS:]
    padded = np.pad(rest.ravel(), 2, constant_values=np.nan)
    two_before, before, _, after, two_after = (
        padded[at : at + rest.size].reshape(rest.shape) for at in range(5)
    )
    margins = np.where(
        np.isnan(before + after),
        _MARGIN_AT_AN_END * step_into,
        _MARGIN * np.fmax(step_into, np.roll(step_into, -1)),
    )
    # Beside a gap, as at the end, the next hour on the other side stands in.
    before, after = (
        np.where(np.isnan(before), two_after, before),
        np.where(np.isnan(after), two_before, after),
    )
    bounded = rest.clip(np.fmin(before, after) - margins, np.fmax(before, after) + margins)
    return np.concatenate([prices[:-_DAYS], np.where(np.isnan(bounded), rest, bounded) + usual])


def _median(days: Floats) -> Floats:
    """Of each hour, leaving out gaps. `np.nanmedian` takes ten times as long."""
    ordered, counts, hours = np.sort(days, axis=0), np.isfinite(days).sum(axis=0), np.arange(days.shape[1])
    return (ordered[(counts - 1) // 2, hours] + ordered[counts // 2, hours]) / 2
