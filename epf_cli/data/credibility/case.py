"""What a validation rule is given and what it returns, and the array helpers that the rules share.

Rules count in positions: position 0 is the first of a case's hourly values.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from epf_cli.data.column import Flags, Floats
from epf_cli.market import clock
from epf_cli.market.zones import Market

DAY, WEEK, MONTH = 24, 7 * 24, 28 * 24
_NO_MARKET, _ANY_MIDNIGHT = Market("", "UTC"), clock.first_hour(date(2024, 1, 1), "UTC")


@dataclass(frozen=True)
class Finding:
    """The positions from `start` up to `end` are not credible."""

    start: int
    end: int
    reason: str
    evident_at: int = field(default=0, repr=False)
    """The position of the value that proves the fault, if later than `start`. A frozen feed, for example,
    is evident only after some hours, and a backtest must not set it aside any sooner."""
    impossible: bool = field(default=False, repr=False)
    """If true, the finding stands even if a second source has the same values."""


@dataclass(frozen=True)
class Vouched:
    """The values that the user has declared to be right, with `epf vouch`."""

    values: Mapping[str, pd.Series] = field(default_factory=dict)
    """By column and hour number. If the stored value changes, it is validated again."""
    outlooks: tuple[tuple[str, datetime, float], ...] = ()
    """A column, when its outlook was issued, and the `checksum` of its values."""
    everything: bool = False
    """If true, no rule is applied."""


@dataclass(frozen=True, eq=False)
class Case:
    """One column to validate. A rule may not use values that were published later than the one in doubt."""

    name: str
    values: Floats
    """One for each hour, with NaN for gaps and for what earlier rules have set aside."""
    market: Market = _NO_MARKET
    first_hour: int = _ANY_MIDNIGHT
    quarters: Floats | None = None
    """[hour, 4], for prices that are traded by the quarter hour."""
    expected: Floats | None = None
    """A column that is published earlier and should agree: a day-ahead forecast, or EXAA for the price."""

    @cached_property
    def day_starts(self) -> np.ndarray:
        """The position at which each market day starts, from the first day to the one after the last."""
        timezone = self.market.timezone
        first, last = (
            clock.market_day(clock.hour_start(self.first_hour + position), timezone)
            for position in (0, len(self.values))
        )
        return clock.slots(first, (last - first).days + 2, timezone)[:, 0] - self.first_hour

    def day_around(self, position: int) -> tuple[int, int]:
        """Where the market day of a position starts and ends. Either may lie outside the values."""
        day = int(self.day_starts.searchsorted(position, "right"))
        return int(self.day_starts[day - 1]), int(self.day_starts[day])

    def at(self, positions: np.ndarray | int) -> Floats:
        return values_at(self.values, positions)

    def before(self, position: int, hours: int) -> Floats:
        """The values of the last `hours` before a position, without the gaps."""
        return without_gaps(self.values[max(position - hours, 0) : max(position, 0)])

    def earlier_peaks(self, values: Floats, days: int, least_days: int) -> Floats:
        """For each hour, the highest of `values` in the last `days` whole UTC days before it.

        It is NaN where fewer than `least_days` of those days have a value.
        """
        lead = self.first_hour % DAY
        by_day = np.pad(values, (lead, -(lead + len(values)) % DAY), constant_values=np.nan).reshape(-1, DAY)
        highs = np.fmax.reduce(np.ascontiguousarray(by_day.T))
        windows = sliding_window_view(np.concatenate([np.full(days, np.nan), highs[:-1]]), len(highs))
        counts = np.concatenate([np.zeros(days + 1, int), np.cumsum(~np.isnan(highs[:-1]))])
        peaks = np.where(counts[days:] - counts[:-days] >= least_days, np.fmax.reduce(windows), np.nan)
        return np.repeat(peaks, DAY)[lead : lead + len(values)]


Rule = Callable[[Case], Iterator[Finding]]


def checksum(values: Floats) -> float:
    return float(np.nansum(values * np.arange(1, len(values) + 1)).round(3))


def values_at(values: Floats, positions: np.ndarray | int) -> Floats:
    """Like `values[positions]`, but NaN for a position that lies outside."""
    inside = (np.asarray(positions) >= 0) & (np.asarray(positions) < len(values))
    return np.where(inside, values.take(positions, mode="clip"), np.nan)


def without_gaps(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def median(values: Floats) -> float:
    """Like `np.nanmedian`, but without a warning if there is no value."""
    values = without_gaps(values.ravel())
    return float(np.median(values)) if len(values) else np.nan


def first_true(flags: Flags) -> int:
    """The position of the first true flag, or the number of flags if none is true."""
    return int(np.append(flags, True).argmax())


def stretches(flags: Flags) -> Iterator[tuple[int, int]]:
    """The start and the end of each unbroken stretch of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def constant_runs(values: Floats, least: int) -> Iterator[tuple[int, int]]:
    """The start and the end of each run of at least `least` equal values. A run has two values or more."""
    edges = np.flatnonzero(np.diff(np.diff(values) == 0, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2] + 1
    long = ends - starts >= least
    return zip(starts[long].tolist(), ends[long].tolist(), strict=True)
