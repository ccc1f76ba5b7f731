"""One variable of one zone, as dense arrays: as it is stored, and without what is not credible."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epf_cli.market.clock import Hours

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Column:
    """Stored values, one for each hour of a dataset's span."""

    values: Floats
    quarters: Floats | None = None
    """[hour, 4], for prices. NaN where a price was hourly."""
    premature: Flags | None = None
    """Where a value was stored before it can have existed."""
    may_be_a_copy: Flags | None = None
    """Of a second opinion: where it or the first has no stated source, as a mended export has none."""


@dataclass(frozen=True)
class Doubt:
    """A stretch of values that are not credible."""

    column: str
    start: int
    end: int
    """Hour numbers. The end is not included."""
    reason: str
    """Follows the column's name in a sentence: "is stuck at 0"."""
    issued: datetime | None = None
    """For an outlook, which one."""


class CredibleColumn:
    """Values with a gap in place of each doubted one, ready to be read at any hour."""

    def __init__(self, name: str, first_hour: int, column: Column, doubts: tuple[Doubt, ...]) -> None:
        self._name, self._first_hour, self.doubts = name, first_hour, doubts
        self._values, self._quarters = np.ascontiguousarray(column.values), column.quarters

    def at(self, hours: Hours, end: int) -> Floats:
        """NaN from the hour `end` on."""
        return rows_at(self._values, self._first_hour, hours, end)

    def quarters_at(self, hours: Hours, end: int) -> Floats:
        """The four values within each hour, on a new last axis."""
        if self._quarters is None:
            return np.full((*hours.shape, 4), np.nan)
        return rows_at(self._quarters, self._first_hour, hours, end)

    @cached_property
    def hours(self) -> Hours:
        """The hours that have a value."""
        return _hours_of(self._first_hour, np.packbits(~np.isnan(self._values)).tobytes())

    def hash_before(self, end: int) -> int:
        """A hash of the values before the hour `end`. Gaps and later values count for nothing."""
        hashes = self._running_hashes
        return hashes.item(min(max(end - self._first_hour, 0), len(hashes) - 1))

    @cached_property
    def _running_hashes(self) -> NDArray[np.uint64]:
        """Each value has a hash, and these are summed up hour by hour, so that any cut costs one look-up."""
        cells = self._values[:, None]
        if self._quarters is not None:
            cells = np.hstack([cells, self._quarters])
        labels = np.array([f"{self._name} {place}" for place in range(cells.shape[1])], dtype=object)
        places = _hour_hashes(self._first_hour, len(cells))[:, None] + pd.util.hash_array(labels)
        bits = np.add(cells, 0.0, dtype=float).view(np.uint64)  # Adding zero drops the sign of a zero.
        hashes = pd.util.hash_array((bits ^ places).ravel()).reshape(cells.shape)
        return np.append(np.uint64(0), hashes.sum(axis=1, where=~np.isnan(cells)).cumsum())


def rows_at(table: Floats, first_hour: int, hours: Hours, end: int) -> Floats:
    """Of a table with a row for each hour from `first_hour`. NaN outside it, and from the hour `end` on."""
    count = min(end - first_hour, len(table))
    if count <= 0:
        return np.full(hours.shape + table.shape[1:], np.nan)
    places = np.subtract(hours, first_hour, dtype=np.int64)
    found = table.take(places, axis=0, mode="clip")
    # Read without their sign, the places before the first lie beyond the last.
    found[places.view(np.uint64) >= count] = np.nan
    return found


# A zone's columns have the same span, and mostly the same gaps, so they share these arrays.
@lru_cache(16)
def _hours_of(first_hour: int, present: bytes) -> Hours:
    hours = np.flatnonzero(np.unpackbits(np.frombuffer(present, np.uint8))) + first_hour
    hours.flags.writeable = False
    return hours


@lru_cache(2)
def _hour_hashes(first_hour: int, count: int) -> NDArray[np.uint64]:
    return pd.util.hash_array(first_hour + np.arange(count))
