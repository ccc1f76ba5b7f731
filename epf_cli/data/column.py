"""One variable of one zone, as dense arrays: first as it is stored, then as it is believed."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epf_cli.data.hashing import Hashes, row_hashes, running_sum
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

    @cached_property
    def hashes(self) -> Hashes:
        """For each n, a hash of the first n hours. A gap adds nothing to it."""
        rows = _hour_hashes(self._first_hour, len(self._values))
        cells = {self._name: self._values}
        if self._quarters is not None:
            cells |= {f"quarter {n}": self._quarters[:, n] for n in range(4)}
        return running_sum(row_hashes(rows, list(cells), list(cells.values())))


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
def _hour_hashes(first_hour: int, count: int) -> Hashes:
    return pd.util.hash_array(first_hour + np.arange(count))
