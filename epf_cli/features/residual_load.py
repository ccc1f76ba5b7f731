"""Residual load: load less wind and solar."""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features.regression import or_zero, recency, ridge

_HALF_LIFE, _PENALTY = 35, 30
# Quasi-differencing by this much keeps a common drift of prices and drivers from passing for an effect.
_PERSISTENCE = 0.7
# Standardised values count from the mean of this many days, and are cut at this many standard deviations.
_LEVEL_DAYS, _WIDEST = 28, 6


def residual_load_of(past_prices: Floats, drivers: dict[str, Floats], days: int) -> Floats:
    """[all days, 24], in standard deviations from the last four weeks. Zero without drivers.

    `past_prices` are scaled, and NaN in hours not to learn from. `drivers`, which are centred and in one
    unit, go on into the days to come. Without a load, the linear combination of the drivers
    that tracks the price best stands in.
    """
    past = len(past_prices)
    if not drivers:
        return np.zeros((days, 24))
    if "load" in drivers:
        residual_load = drivers["load"] - drivers.get("wind", 0) - drivers.get("solar", 0)
    else:
        each = np.stack([np.ones((days, 24)), *drivers.values()], axis=-1)
        inputs, targets = (part[1:past] - _PERSISTENCE * part[: past - 1] for part in (each, past_prices))
        weights = recency(past - 1, _HALF_LIFE)[:, None] * ~np.isnan(targets)
        residual_load = each @ ridge(
            inputs.reshape(targets.size, -1), or_zero(targets).ravel(), weights.ravel(), _PENALTY
        )
    return standardised(residual_load, past)


def standardised(values: Floats, past_days: int) -> Floats:
    """[days, 24] less the mean of the last four past weeks, over the standard deviation of all past days."""
    standard = (values - values[past_days - _LEVEL_DAYS : past_days].mean()) / (values[:past_days].std() or 1)
    return np.clip(standard, -_WIDEST, _WIDEST)


class WindowMeans:
    """A quantity's means around some of its hours. Beyond its ends it is taken to stay as it is."""

    _REACH = 36

    def __init__(self, values: Floats, hours: np.ndarray) -> None:
        """`hours` count through the [days, 24] of `values`."""
        self._totals = values.take(
            np.arange(-self._REACH - 1, values.size + self._REACH), mode="clip"
        ).cumsum()
        self._places = hours + self._REACH

    def mean(self, first: int, last: int) -> Floats:
        """The mean from `first` hours later to `last` hours later, both included."""
        return (self._totals[self._places + last + 1] - self._totals[self._places + first]) / (
            last - first + 1
        )
