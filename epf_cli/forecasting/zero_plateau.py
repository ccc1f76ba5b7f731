"""Prices stick at zero, where wind and solar plants switch off: it takes far more surplus to go below it.

So the lower half of a forecast's distribution is laid out on a scale on which the prices around zero take up
more room. Without that, a negative price would be called twice as likely as it is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.forecasting.constants import fitted

# The plateau's ends, as shares of the median. A median at or below zero has it in its own errors already.
_TOP, _BOTTOM = 0.05, -0.1
_TINY = 1e-9


@dataclass(frozen=True)
class ZeroPlateau:
    """Each field is [..., 1]. Distances count from the median, and above the plateau the scales agree."""

    top: Floats
    width: Floats
    added: Floats
    """How much wider it is on the stretched scale."""

    @classmethod
    def of(cls, bands: Floats, stickiness: float | None = None) -> Self:
        """From the upper half of the bands [..., quantile], which it leaves as it is."""
        stickiness = fitted("zero")["stickiness"] if stickiness is None else stickiness
        median = bands[..., bands.shape[-1] // 2, None]
        height = np.maximum(median, _TINY)
        added = stickiness * np.clip(bands[..., -1:] - median, 0, np.maximum(median, 0))
        return cls((_TOP - 1) * height, (_TOP - _BOTTOM) * height, added)

    def stretched(self, distances: Floats) -> Floats:
        return distances - self.added * np.clip((self.top - distances) / self.width, 0, 1)

    def in_money(self, stretched: Floats) -> Floats:
        top, width, added = (
            part.astype(stretched.dtype) for part in (self.top, self.width + self.added, self.added)
        )
        return stretched + added * np.clip((top - stretched) / width, 0, 1)
