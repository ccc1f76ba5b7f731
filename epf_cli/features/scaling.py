"""The variance-stabilising transform of prices: recent median and MAD, and then asinh.

Taking the level out is what carries a model through a year like 2022.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import View

_LEVEL_HOURS, _SPREAD_DAYS = 7 * 24, 28
MAD_TO_SD = 1.4826
# Keeps the spread above zero where prices have hardly moved.
_LEAST_SPREAD, _LEAST_RELATIVE_SPREAD = 0.01, 0.02
# Beyond this, asinh would turn a model's slip into an astronomical price.
_WIDEST_SCALED = 8.0
# Prices stick at zero and just below, where wind and solar plants switch off: it takes a lot more surplus to
# push them through. So that stretch, given in spreads, is made longer by _STRETCH.
_FLAT_FROM, _FLAT_TO, _STRETCH = -0.4, 0.05, 2.0


@dataclass(frozen=True)
class PriceScale:
    """asinh((price - level) / spread): linear for usual prices, logarithmic for spikes.

    The level is the median of the last week. The spread is the median absolute deviation (MAD) of the last
    four, as a standard deviation. See Uniejewski, Weron and Ziel, Variance Stabilizing Transformations for
    Electricity Spot Price Forecasting, 2018.

    >>> PriceScale(level=80, spread=20).apply(np.array([60, 80, 100, 1000])).round(2)
    array([-0.88,  0.  ,  0.88,  4.52])
    """

    level: float | Floats
    spread: float | Floats

    @classmethod
    def as_of(cls, view: View) -> Self:
        hours = view.hours_with_values("price")
        recent = view.at("price", hours[: hours.searchsorted(view.start)][-24 * _SPREAD_DAYS :])
        level = float(np.median(recent[-_LEVEL_HOURS:]))
        spread = MAD_TO_SD * float(np.median(np.abs(recent - np.median(recent))))
        return cls(level, max(spread, _LEAST_RELATIVE_SPREAD * abs(level), _LEAST_SPREAD))

    def apply(self, prices: Floats) -> Floats:
        return np.arcsinh((prices - self.level) / self.spread)

    def invert(self, scaled: Floats) -> Floats:
        return self.level + self.spread * _sinh(scaled)


class StickyScale(PriceScale):
    """The same transform, with the stretch of prices around zero lengthened, since they stick there."""

    def apply(self, prices: Floats) -> Floats:
        return np.arcsinh(_stretched(prices / self.spread) - _stretched(self.level / self.spread))

    def invert(self, scaled: Floats) -> Floats:
        moved = _stretched(self.level / self.spread) + _sinh(scaled)
        passed = (moved - _FLAT_FROM) / (_FLAT_TO - _FLAT_FROM + _STRETCH)
        return self.spread * (moved - _STRETCH * np.minimum(np.maximum(passed, 0), 1))


def _sinh(scaled: Floats) -> Floats:
    return np.sinh(np.clip(scaled, -_WIDEST_SCALED, _WIDEST_SCALED))


def _stretched(spreads: Floats | float) -> Floats:
    passed = (spreads - _FLAT_FROM) / (_FLAT_TO - _FLAT_FROM)
    return np.asarray(spreads + _STRETCH * np.minimum(np.maximum(passed, 0), 1))
