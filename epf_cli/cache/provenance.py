"""A market's stored values, with each source and each version kept apart.

A dataset holds only the merged, latest values. It asks here for what that leaves out: what a column was at an
earlier moment, which values were stored before they could exist, and what a second source says.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Batch, Resolution, interval_starts
from epf_cli.cache.history import VersionSummary
from epf_cli.cache.merging import IMPORT_SOURCE, SERVICE_ORDER, Layer, Merged, merged
from epf_cli.cache.parquet import read_stored
from epf_cli.cache.versions import VERSION_COLUMNS, are_premature, in_force
from epf_cli.data.catalogue import Kind, earliest_schedule_of, in_table_order, kind_of
from epf_cli.data.column import Column, Flags, Floats
from epf_cli.data.dataset import NO_END
from epf_cli.data.publication import Daily
from epf_cli.market import clock
from epf_cli.market.zones import Market

VersionFiles = Mapping[Path, bytes | pd.DataFrame]
"""Files under `versions/`, as they were when the values were read."""

_HOUR_US = 3_600_000_000


@dataclass(frozen=True)
class _Versions:
    """The versions of one source's column, in the order in which they became known."""

    rows: np.ndarray
    """For each version, the row of the source's batch that it is a version of."""
    known_from: np.ndarray
    values: Floats
    premature: Flags


class _Source:
    """One batch, laid out on the hours of the market's span."""

    def __init__(self, batch: Batch, timezone: str) -> None:
        self.batch, self.starts = batch, interval_starts(batch.values.index, timezone)
        self.hours = self.starts.asi8 // _HOUR_US
        self.ends = self.hours + 1
        if batch.resolution is Resolution.DAY:
            self.ends = clock.hour_numbers(interval_starts(batch.values.index + clock.DAY, timezone))

    def dense(self, values: Floats, first_hour: int, hours: int) -> Floats:
        """Places a value for each row on an unbroken axis of hours: [hour], or [hour, 4] if it is finer."""
        minutes = self.batch.resolution.minutes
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


class StoredValues:
    def __init__(
        self,
        market: Market,
        batches: Sequence[Batch],
        declared: Mapping[str, Daily],
        versions: VersionFiles,
        summary: VersionSummary,
    ) -> None:
        self._market, self._declared, self._files, self._summary = market, declared, versions, summary
        self._now = clock.now()
        self._sources = [_Source(batch, market.timezone) for batch in batches if len(batch.values)]
        self.first_hour = min((int(source.hours.min()) for source in self._sources), default=0)
        self.hours = max((int(source.ends.max()) for source in self._sources), default=0) - self.first_hour
        self.columns = in_table_order(
            list({name for source in self._sources for name in source.batch.values})
        )

    def latest(self, name: str) -> Merged:
        return self._merged(name, self._layers(name, None, NO_END, marks_premature=False))

    def hours_by_source(self, name: str) -> dict[str, np.ndarray]:
        """The hours for which each source has anything of a column."""
        found: dict[str, np.ndarray] = {}
        for layer in self._layers(name, None, NO_END, marks_premature=False):
            present = ~np.isnan(layer.values if layer.values.ndim == 1 else layer.values.sum(axis=1))
            found[layer.source] = found.get(layer.source, False) | present
        return {source: self.first_hour + np.flatnonzero(present) for source, present in found.items()}

    # What `data.dataset.Provenance` asks for.

    def only_source(self, name: str) -> str:
        """The source of a column, or "" if it has several."""
        sources = {source.batch.source for source in self._having(name)}
        return sources.pop() if len(sources) == 1 else ""

    def as_of(self, name: str, moment: datetime, end: int) -> Column | None:
        """A column as known at `moment`, or None if that is just its latest values before the hour `end`."""
        latest = self._summary.latest
        if latest is None or (end == NO_END and moment >= latest):
            return None
        at = pd.Timestamp(moment).as_unit("us").asm8.view("i8")
        for source in self._having(name):
            versions = self._versions.get((source, name))
            # It differs if something came early, or if something due was still to come or to change.
            if versions and ((source.hours[versions.rows] >= end) == (versions.known_from <= at)).any():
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
        if len({source.batch.source for source in self._having(name)}) < 2:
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

    def _having(self, name: str) -> list[_Source]:
        having = [source for source in self._sources if name in source.batch.values]
        # A fuel may be quoted in any unit, so a service's must not fill the weekends of the user's own.
        own = [source for source in having if source.batch.source not in SERVICE_ORDER]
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
            values = np.where(source.hours < end, source.batch.values[name].to_numpy(float), np.nan)
            premature = (source.hours >= self._possible_end(name)) & marks_premature
            needed = moment or (marks_premature and self._summary.premature)
            if needed and (versions := self._versions.get((source, name))) is not None:
                count = len(versions.rows)
                if moment:
                    count = versions.known_from.searchsorted(
                        pd.Timestamp(moment).as_unit("us").asm8.view("i8"), "right"
                    )
                # Where a row comes more than once, the last assignment stays.
                values[versions.rows] = np.nan
                values[versions.rows[:count]] = versions.values[:count]
                premature[versions.rows[:count]] = versions.premature[:count]
            flags = None
            if (premature := premature & ~np.isnan(values)).any():
                marks = source.dense(np.where(premature, 1.0, np.nan), self.first_hour, self.hours)
                flags = np.isfinite(marks.reshape(self.hours, -1)).sum(axis=1) > 0
            dense = source.dense(values, self.first_hour, self.hours)
            layers.append(Layer(source.batch.source, source.batch.resolution.minutes, dense, flags))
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

    @cached_property
    def _versions(self) -> dict[tuple[_Source, str], _Versions]:
        found = {}
        for source in self._sources:
            folder = source.batch.source, source.batch.resolution
            tables = [
                content if isinstance(content, pd.DataFrame) else read_stored(path, VERSION_COLUMNS, content)
                for path, content in sorted(self._files.items())
                if path.parts[-3:-1] == folder
            ]
            for name, rows in pd.concat(tables, ignore_index=True).groupby("column") if tables else ():
                rows = in_force(rows)
                rows = rows[rows["time"].isin(source.starts)]
                times, known_from = pd.DatetimeIndex(rows["time"]), pd.DatetimeIndex(rows["known_from"])
                early = are_premature(name, times, known_from, self._market, self._declared)
                places = source.starts.get_indexer(times)
                found[source, name] = _Versions(places, known_from.asi8, rows["value"].to_numpy(), early)
        return found
