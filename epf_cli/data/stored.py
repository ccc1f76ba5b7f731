"""A market's stored values, with each source and each version kept apart.

A dataset's table holds only the merged, latest values. What that leaves out is worked out here: what a column
was at an earlier moment, which values were stored before they could exist, and what a second source says.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from epf_cli.data.catalogue import Kind, earliest_schedule_of, in_table_order, kind_of
from epf_cli.data.column import Column, Flags, Floats
from epf_cli.data.merging import IMPORT_SOURCE, SERVICE_ORDER, Layer, Merged, merged
from epf_cli.data.publication import Daily
from epf_cli.market import clock
from epf_cli.market.zones import Market

NO_END = 2**40
"""An hour number beyond all data."""

_HOUR_US = 3_600_000_000


@dataclass
class VersionSummary:
    """Two facts about a market's versions, from which a live forecast can tell that it need not read them."""

    latest: datetime | None = None
    """When the newest version became known. From then on, the latest values are the known ones."""
    premature: int = 0
    """How many versions were stored before their values could exist, such as prices before the auction."""


@dataclass(eq=False)
class SourceTable:
    """What one source has at one resolution."""

    source: str
    minutes: int
    values: pd.DataFrame
    """The latest values, by `time` in UTC or by a naive `date`."""
    timezone: str
    unpack_versions: Callable[[], pd.DataFrame]
    """Gives `column`, `time`, `known_from` and `value`, oldest first. It is slow, and so is put off."""

    def __post_init__(self) -> None:
        self.locate_rows()

    def locate_rows(self) -> None:
        self.starts = clock.interval_starts(self.values.index, self.timezone)
        self.hours = self.starts.asi8 // _HOUR_US
        self.ends = self.hours + 1
        if self.minutes > 60:
            self.ends = clock.hour_numbers(
                clock.interval_starts(self.values.index + clock.DAY, self.timezone)
            )

    @cached_property
    def versions(self) -> dict[str, "_Versions"]:
        """By column."""
        table, found = self.unpack_versions(), {}
        for name, rows in table[table["time"].isin(self.starts)].groupby("column"):
            places, known_from = self.starts.get_indexer(rows["time"]), pd.DatetimeIndex(rows["known_from"])
            found[name] = _Versions(places, known_from, rows["value"].to_numpy())
        return found

    def dense(self, values: Floats, first_hour: int, hours: int) -> Floats:
        """Places a value for each row on an unbroken axis of hours: [hour], or [hour, 4] if it is finer."""
        minutes = self.minutes
        if minutes == 60:
            dense = np.full(hours, np.nan)
            dense[self.hours - first_hour] = values
            return dense
        if minutes > 60:
            lengths, dense = self.ends - self.hours, np.full(hours, np.nan)
            places = np.repeat(self.ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
            dense[places - first_hour] = np.repeat(values, lengths)
            return dense
        dense = np.full(hours * 60 // minutes, np.nan)
        dense[(self.starts.asi8 - first_hour * _HOUR_US) // (minutes * 60_000_000)] = values
        return np.repeat(dense, minutes // 15).reshape(hours, 4)


@dataclass(frozen=True)
class _Versions:
    """The versions of one source's column, in the order in which they became known."""

    rows: np.ndarray
    """For each version, the row of the source's table that it is a version of."""
    known_from: pd.DatetimeIndex
    values: Floats

    def known_by(self, moment: datetime) -> Flags:
        return np.asarray(self.known_from.asi8 <= pd.Timestamp(moment).as_unit("us").asm8.view("i8"))


class StoredValues:
    """The tables of all of a market's sources, on one axis of hours."""

    def __init__(
        self,
        market: Market,
        sources: Sequence[SourceTable],
        declared: Mapping[str, Daily],
        summary: VersionSummary,
    ) -> None:
        self._market, self._sources, self._declared, self._summary = market, sources, declared, summary
        self._now = clock.now()
        self._premature_versions: dict[tuple[SourceTable, str], Flags] = {}
        self.first_hour = min((int(source.hours.min()) for source in sources), default=0)
        self.hours = max((int(source.ends.max()) for source in sources), default=0) - self.first_hour
        self.columns = in_table_order(list({name for source in sources for name in source.values}))

    def latest(self, name: str) -> Merged:
        return self._merged(name, self._layers(name, None, NO_END, marks_premature=False))

    def share_memory_with(self, hourly: pd.DataFrame) -> None:
        """Frees each hourly source whose values all stand unchanged in the merged table, as weather does."""
        for source in self._sources:
            if source.minutes == 60 and all(self._having(name) == [source] for name in source.values):
                source.values = pd.DataFrame({name: hourly[name] for name in source.values}, copy=False)
                source.locate_rows()

    def hours_by_source(self, name: str) -> dict[str, np.ndarray]:
        """The hours for which each source has anything of a column."""
        found: dict[str, np.ndarray] = {}
        for layer in self._layers(name, None, NO_END, marks_premature=False):
            present = ~np.isnan(layer.values if layer.values.ndim == 1 else layer.values.sum(axis=1))
            found[layer.source] = found.get(layer.source, False) | present
        return {source: self.first_hour + np.flatnonzero(present) for source, present in found.items()}

    def only_source(self, name: str) -> str:
        """The source of a column, or "" if it has several."""
        sources = {source.source for source in self._having(name)}
        return sources.pop() if len(sources) == 1 else ""

    def as_of(self, name: str, moment: datetime, end: int) -> Column | None:
        """A column as known at `moment`, or None if that is just its latest values before the hour `end`."""
        latest = self._summary.latest
        if latest is None or (end == NO_END and moment >= latest):
            return None
        for source in self._having(name):
            versions = source.versions.get(name)
            # It differs if something came early, or if something due was still to come or to change.
            if versions and ((source.hours[versions.rows] >= end) == versions.known_by(moment)).any():
                return self._column(name, self._layers(name, moment, end))
        return None

    def premature(self, name: str) -> Flags | None:
        """The hours whose value was stored before it could exist, or None if there are none."""
        if not self._summary.premature and self._possible_end(name) >= self.first_hour + self.hours:
            return None
        return self._column(name, self._layers(name, None, NO_END)).premature

    def second_opinion(self, name: str, moment: datetime | None, end: int) -> Column | None:
        """For each hour, the value that a column would have without the source that supplies it.

        An unnamed import may be a copy of the other source, so hours that involve one are marked.
        """
        if len({source.source for source in self._having(name)}) < 2:
            return None
        layers = self._layers(name, moment, end if moment else NO_END)
        winner = self._merged(name, layers).winner
        values, premature = np.full(self.hours, np.nan), np.zeros(self.hours, bool)
        quarters, copied = np.full((self.hours, 4), np.nan), np.zeros(self.hours, bool)
        for place in np.unique(winner[winner >= 0]):
            others = [layer for layer in layers if layer.source != layers[place].source]
            other, runner_up = self._column(name, others), self._merged(name, others).winner
            unnamed = [
                n for n, layer in enumerate(others) if IMPORT_SOURCE in (layer.source, layers[place].source)
            ]
            copied |= (winner == place) & np.isin(runner_up, unnamed)
            won = winner == place
            values[won], premature[won] = (
                other.values[won],
                other.premature is not None and other.premature[won],
            )
            if other.quarters is not None:
                quarters[won] = other.quarters[won]
        return Column(values, quarters, premature, copied)

    def _having(self, name: str) -> list[SourceTable]:
        having = [source for source in self._sources if name in source.values]
        # A fuel may be quoted in any unit, so a service's must not fill the weekends of the user's own.
        own = [source for source in having if source.source not in SERVICE_ORDER]
        return own if own and kind_of(name) is Kind.FUEL else having

    def _possible_end(self, name: str) -> int:
        """The first hour that cannot have a value by now."""
        earliest = earliest_schedule_of(name, self._market, self._declared)
        return earliest.end(self._now, self._market.timezone) if earliest else NO_END

    def _layers(
        self, name: str, moment: datetime | None, end: int, marks_premature: bool = True
    ) -> list[Layer]:
        """A layer for each source of a column, as known at `moment`, or the latest values if that is None.

        A cell with versions shows the last one known by then. Any other shows if it lies before the hour
        `end`, up to which values are usually published by that moment.
        """
        layers = []
        for source in self._having(name):
            values = np.where(source.hours < end, source.values[name].to_numpy(float), np.nan)
            premature = (source.hours >= self._possible_end(name)) & marks_premature
            needed = moment or (marks_premature and self._summary.premature)
            if needed and (versions := source.versions.get(name)) is not None:
                count = versions.known_by(moment).sum() if moment else len(versions.rows)
                # Where a row comes more than once, the last assignment stays.
                values[versions.rows] = np.nan
                values[versions.rows[:count]] = versions.values[:count]
                premature[versions.rows[:count]] = self._are_premature(source, name)[:count]
            flags = None
            if (premature := premature & ~np.isnan(values)).any():
                marks = source.dense(np.where(premature, 1.0, np.nan), self.first_hour, self.hours)
                flags = np.isfinite(marks.reshape(self.hours, -1)).sum(axis=1) > 0
            dense = source.dense(values, self.first_hour, self.hours)
            layers.append(Layer(source.source, source.minutes, dense, flags))
        return layers

    def _merged(self, name: str, layers: Sequence[Layer]) -> Merged:
        return merged(layers, self.hours, kind_of(name) in (Kind.PRICE, Kind.EXAA))

    def _column(self, name: str, layers: Sequence[Layer]) -> Column:
        found = self._merged(name, layers)
        flags = [
            one.premature & (found.winner == n) for n, one in enumerate(layers) if one.premature is not None
        ]
        quarters = found.quarters if name == "price" else None
        return Column(found.hourly, quarters, np.any(flags, axis=0) if flags else None)

    def _are_premature(self, source: SourceTable, name: str) -> Flags:
        """For each of a column's versions. A backtest asks at every origin, so the answer is kept."""
        if (source, name) not in self._premature_versions:
            versions = source.versions[name]
            self._premature_versions[source, name] = are_premature(
                name, source.starts[versions.rows], versions.known_from, self._market, self._declared
            )
        return self._premature_versions[source, name]


def are_premature(
    name: str, times: pd.DatetimeIndex, seen: object, market: Market, declared: Mapping[str, Daily]
) -> np.ndarray:
    """Whether each value was `seen` before it could exist, such as a price before its auction.

    `seen` is one moment for all the `times`, or a moment for each.
    """
    earliest = earliest_schedule_of(name, market, declared)
    if earliest is None or not len(times):
        return np.zeros(len(times), bool)
    return np.asarray(earliest.moments(times, market.timezone) > seen)
