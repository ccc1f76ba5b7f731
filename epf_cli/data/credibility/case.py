"""What a rule of credibility is given, and what it answers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from epf_cli.data.catalogue import Variable, variable
from epf_cli.data.column import Flags, Floats
from epf_cli.market import clock
from epf_cli.market.zones import Market


@dataclass(frozen=True)
class Finding:
    """A stretch that is not credible. All three numbers are places in the case's values."""

    start: int
    end: int
    reason: str
    evident_at: int = 0
    """The place of the value that gives the stretch away, if that comes after its start."""
    impossible: bool = False
    """Then it does not help that another source says the same."""


@dataclass(frozen=True)
class Vouched:
    """What the user has declared to be right."""

    values: Mapping[str, pd.Series] = field(default_factory=dict)
    """By column and hour number. If the value changes, it is judged afresh."""
    outlooks: tuple[tuple[str, datetime, float], ...] = ()
    """A column, when its outlook was issued, and the `checksum` of its values."""
    everything: bool = False


@dataclass(frozen=True, eq=False)
class Case:
    """One column. A rule may judge a value only by what was published no later than it."""

    name: str
    market: Market
    first_hour: int
    values: Floats
    """By the hour, less what earlier rules have set aside."""
    quarters: Floats | None
    witness: Floats | None
    """The credible values of a column that comes out earlier and should agree, such as its forecast."""
    witness_as_stored: Floats | None

    @property
    def variable(self) -> Variable:
        return variable(self.name)

    @cached_property
    def day_starts(self) -> np.ndarray:
        """The place at which each market day starts, from the first one to the one after the last."""
        timezone = self.market.timezone
        first, last = (
            clock.market_day(clock.hour_start(self.first_hour + place), timezone)
            for place in (0, len(self.values))
        )
        return clock.slots(first, (last - first).days + 2, timezone)[:, 0] - self.first_hour

    def day_around(self, place: int) -> tuple[int, int]:
        """Where the market day of a place starts and ends, which may be outside the values."""
        day = int(self.day_starts.searchsorted(place, "right"))
        return int(self.day_starts[day - 1]), int(self.day_starts[day])

    def at(self, places: np.ndarray | int) -> Floats:
        return taken(self.values, places)

    def before(self, place: int, hours: int) -> Floats:
        """The values of so many hours before a place, without the gaps."""
        return present(self.values[max(place - hours, 0) : max(place, 0)])


Rule = Callable[[Case], Iterator[Finding]]


def checksum(values: Floats) -> float:
    return float(np.nansum(values * np.arange(1, len(values) + 1)).round(3))


def taken(values: Floats, places: np.ndarray | int) -> Floats:
    """NaN at the places that lie outside."""
    inside = (np.asarray(places) >= 0) & (np.asarray(places) < len(values))
    return np.where(inside, values.take(places, mode="clip"), np.nan)


def present(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def median(values: Floats) -> float:
    """Of those that are there. NaN if none is."""
    values = present(values.ravel())
    return float(np.median(values)) if len(values) else np.nan


def stretches(flags: Flags) -> Iterator[tuple[int, int]]:
    """The start and the end of each unbroken stretch of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def constant_runs(values: Floats, least: int) -> Iterator[tuple[int, int]]:
    """The start and the end of each run of at least so many equal values, and at least two."""
    same = np.diff(values) == 0
    edges = np.flatnonzero(np.diff(same, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2] + 1
    long = ends - starts >= least
    return zip(starts[long].tolist(), ends[long].tolist(), strict=True)


def earlier_peaks(values: Floats, first_hour: int, days: int, least_days: int) -> Floats:
    """For each hour, the highest value of so many days before its own, counted in UTC."""
    lead = first_hour % 24
    by_day = np.pad(values, (lead, -(lead + len(values)) % 24), constant_values=np.nan).reshape(-1, 24)
    highs = np.fmax.reduce(np.ascontiguousarray(by_day.T))
    windows = sliding_window_view(np.concatenate([np.full(days, np.nan), highs[:-1]]), len(highs))
    seen = np.concatenate([np.zeros(days + 1, int), np.cumsum(~np.isnan(highs[:-1]))])
    peaks = np.where(seen[days:] - seen[:-days] >= least_days, np.fmax.reduce(windows), np.nan)
    return np.repeat(peaks, 24)[lead : lead + len(values)]


def figure(value: float) -> str:
    return f"{value + 0:,.0f}" if abs(value) >= 100 else f"{value + 0:.3g}"


def times_off(factor: float) -> str:
    """A ratio in words: `34% too low`, `about 1,000 times too high`."""
    side, size = ("high", factor) if factor > 1 else ("low", 1 / factor)
    if size < 2.5:
        return f"about {abs(factor - 1):.0%} too {side}"
    return f"about {figure(float(f'{size:.2g}'))} times too {side}"
