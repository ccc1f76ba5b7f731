"""Merging one column's sources and resolutions. docs/tables.md states the rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epf_cli.data.column import Flags, Floats

IMPORT_SOURCE = "import"
"""Where a plain table goes, unless the user names its source."""
SERVICE_ORDER = ("entsoe", "smard", "energy-charts", "energinet", "dwd", "mosmix", "ecmwf", "open-meteo")
_DOWNLOAD_ORDER = (
    "exchange-file",
    "entsoe-file",
    "smard-file",
    "energy-charts-file",
    "operator-file",
    "dwd-file",
)
_OWN, _DOWNLOAD, _SERVICE = range(3)
# An hour's mean is published to the cent, or to the whole megawatt.
_ROUNDING, _RELATIVE_ROUNDING = 0.011, 5e-4


def precedence(source: str) -> tuple[int, int, str]:
    """A key that sorts the most trusted source first. Its first part is the source's tier.

    The user's own tables come first, in alphabetical order, then downloads, then services.

    >>> sorted(["smard", "entsoe-file", "import", "entsoe"], key=precedence)
    ['import', 'entsoe-file', 'entsoe', 'smard']
    """
    for tier, order in ((_DOWNLOAD, _DOWNLOAD_ORDER), (_SERVICE, SERVICE_ORDER)):
        if source in order:
            return tier, order.index(source), source
    return _OWN, 0, source


@dataclass(frozen=True, eq=False)
class Layer:
    """What one source has of a column, at one resolution."""

    source: str
    minutes: int
    values: Floats
    """[hour] for hours and days, and [hour, 4] for what is finer."""
    premature: Flags | None = None
    """[hour]: whether the value was stored before it could exist."""


@dataclass(frozen=True, eq=False)
class Merged:
    hourly: Floats
    quarters: Floats | None
    """[hour, 4]. NaN where nothing finer than the hour counts."""
    winner: np.ndarray
    """For each hour, the index of the layer that its value comes from, or -1 if it has none."""

    def by_quarter(self) -> Floats:
        """An hourly value holds for each of its quarters."""
        flat = np.repeat(self.hourly, 4)
        return (
            flat
            if self.quarters is None
            else np.where(np.isnan(self.quarters.ravel()), flat, self.quarters.ravel())
        )


def merged(layers: Sequence[Layer], hours: int, is_price: bool) -> Merged:
    """Writes the layers over one another, the least trusted first, so that the others fill a layer's gaps.

    A better tier wins over a finer resolution, and a finer resolution over a better source of the same tier.
    """
    hourly, winner, tiers = np.full(hours, np.nan), np.full(hours, -1, np.int16), np.full(hours, _SERVICE + 1)
    quarters: Floats | None = None
    ranks = [precedence(layer.source) for layer in layers]
    for place in sorted(
        range(len(layers)), key=lambda n: (ranks[n][0], layers[n].minutes, ranks[n]), reverse=True
    ):
        values, tier = layers[place].values, ranks[place][0]
        if values.ndim == 1:
            given = ~np.isnan(values)
            if quarters is not None:
                # The quarters stay if this hourly value is only their mean. Otherwise it overrules them.
                quarters[given & ~_agree(_means(quarters), values)] = np.nan
            hourly[given] = values[given]
        else:
            cells = ~np.isnan(values)
            if quarters is None:
                quarters = values.copy()
            else:
                if is_price:
                    # Some services repeat the hourly price four times. That must not hide true quarters.
                    repeats = (np.ptp(values, axis=1) == 0) & (np.ptp(quarters, axis=1) > 0)
                    both_are_services = (tiers == tier) & (tier == _SERVICE)
                    is_their_mean = _agree(_means(quarters), values[:, 0])
                    cells[repeats & (both_are_services | is_their_mean)] = False
                quarters[cells] = values[cells]
            given = cells[:, 0] | cells[:, 1] | cells[:, 2] | cells[:, 3]
            # If only some quarters of an hour are given, a lower tier's hourly value fills the others.
            corrected = np.flatnonzero(given & (tiers > tier) & ~np.isnan(hourly))
            quarters[corrected] = np.where(
                np.isnan(quarters[corrected]), hourly[corrected, None], quarters[corrected]
            )
            means = _means(quarters)
            hourly = np.where(given & ~np.isnan(means), means, hourly)
        winner[given], tiers[given] = place, tier
    return Merged(hourly, quarters, winner)


def _means(quarters: Floats) -> Floats:
    return ((quarters[:, 0] + quarters[:, 1]) + (quarters[:, 2] + quarters[:, 3])) / 4


def _agree(means: Floats, values: Floats) -> Flags:
    return np.asarray(np.abs(means - values) <= _ROUNDING + _RELATIVE_ROUNDING * np.abs(values))
