"""Noting since when a value has been known, wherever that is not its usual time of publication.

A cell is one column at one time. The files under `values/` hold each cell's latest value. A cell that came
early or late, or was revised, also has a row for each of its versions (its vintages) under `versions/`, in a
file for each month of delivery. A cell without such rows counts as known from its usual time.

For example, the load of Monday 10:00 is fetched as 60,000 MW, and on Wednesday as 60,500. The second fetch
adds two rows: 60,000, known from the usual time on Monday, and 60,500, known from Wednesday. A backtest that
is issued on Tuesday then sees 60,000. Had the 60,500 been imported, it would be a correction, not a revision:
it would hold for Tuesday too.
"""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.cache.batch import AVAILABLE_AT, Resolution
from epf_cli.cache.history import Backfill, CacheHistory, Fetch, HistoryEntry, Import
from epf_cli.cache.parquet import read_stored
from epf_cli.data.catalogue import schedule_of
from epf_cli.data.publication import Daily
from epf_cli.data.stored import VersionSummary, are_premature
from epf_cli.market import clock
from epf_cli.market.zones import Market

VERSION_COLUMNS = ["column", "time", "known_from", "value", "entry", "corrects"]
"""`entry` is the number in the history that wrote the row. If `corrects` is true, the row is a correction:
the cell's rows from earlier entries no longer count. They are kept in case the correction is undone."""

_CELL = ["column", "time"]
# A backfill reaches into the days that services still revise. What it finds there is a revision too.
_RECENT = timedelta(days=7)
# Every fetch asks for a missing value until it is overdue by this long.
_AWAITED = np.timedelta64(21, "D")


def in_force(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that no later correction overrules, in the order in which they became known."""
    if rows["corrects"].any():
        corrections = rows["entry"].where(rows["corrects"], 0)
        rows = rows[rows["entry"] >= corrections.groupby([rows[key] for key in _CELL]).transform("max")]
    return rows.sort_values("known_from", kind="stable")


def unpacked_versions(files: Mapping[Path, bytes | pd.DataFrame]) -> pd.DataFrame:
    """The rows in force, of files whose bytes were read together with the values."""
    tables = [
        content if isinstance(content, pd.DataFrame) else read_stored(path, VERSION_COLUMNS, content)
        for path, content in sorted(files.items())
    ]
    return in_force(pd.concat(tables, ignore_index=True) if tables else _no_versions())


class VersionWriter:
    """Works out the versions that one arrival brings to a market."""

    def __init__(
        self,
        market: Market,
        declared: Mapping[str, Daily],
        arrival: HistoryEntry,
        folder: Path | None = None,
        history: CacheHistory | None = None,
    ) -> None:
        """Without the market's `folder` and a `history`, it works as if the cache were empty."""
        self._folder, self._market, self._declared, self._arrival = folder, market, declared, arrival
        self._now = pd.Timestamp(clock.now()).as_unit("us")
        self._number, self._earlier_fetches, self._any_premature = 1, np.empty(0, "datetime64[us]"), False
        if history:
            self._number = history.number_of(arrival)
            earlier = history.standing(market.name).query(f"number != {self._number}")
            asked = earlier[(earlier["kind"] == Fetch.kind) & (earlier["origin"] == arrival.origin)]
            self._earlier_fetches = np.sort(asked["time"].dt.tz_localize(None).to_numpy())
            self._any_premature = bool(earlier["premature"].any())
        self._files: dict[Path, pd.DataFrame] = {}
        self._changed: set[Path] = set()
        self.summary = VersionSummary()

    def tables(self) -> dict[Path, pd.DataFrame]:
        return {path: self._files[path] for path in self._changed}

    def note(
        self, source: str, resolution: Resolution, held: pd.DataFrame | None, values: pd.DataFrame
    ) -> pd.DataFrame:
        """Notes the versions that arriving `values` add to those `held`, and returns the latest values."""
        folder = (self._folder or Path()) / "versions" / source / resolution
        if AVAILABLE_AT in values.index.names:
            return self._note_stated(folder, held, values)
        before = (values.iloc[:0] if held is None else held).reindex_like(values)
        times, rows = clock.interval_starts(values.index, self._market.timezone), []
        for name in values:
            start = held[name].first_valid_index() if held is not None and name in held else None
            after_start = np.asarray(values.index > start) if start else np.zeros(len(values), bool)
            old, new = before[name].to_numpy(), values[name].to_numpy()
            rows += self._rows(folder, name, times, old, new, after_start)
        self._append(folder, rows)
        return values

    def _rows(
        self,
        folder: Path,
        name: str,
        times: pd.DatetimeIndex,
        old: np.ndarray,
        new: np.ndarray,
        after_start: np.ndarray,
    ) -> list[pd.DataFrame | None]:
        """The rows for one column, whose values at these `times` go from `old` to `new`.

        `after_start` marks the times after the column's first stored value. Only those can have come late:
        earlier ones are history that was not asked for before.
        """
        fetched, changed = not isinstance(self._arrival, Import), ~np.isnan(new) & (new != old)
        if self._any_premature:
            changed |= ~np.isnan(new) & self._held_too_early(folder, name, times)
        if not fetched:
            # Nearly all of an import is new and long past, and needs no row.
            recent = np.asarray(times > self._now - _RECENT)
            changed &= ~np.isnan(old) | recent
            # Each import notes its own premature values, since an earlier one may be undone.
            changed[recent] |= ~np.isnan(new[recent]) & are_premature(
                name, times[recent], self._now, self._market, self._declared
            )
        times, old, new, after_start = times[changed], old[changed], new[changed], after_start[changed]
        if not len(times):
            return []
        usual, is_new = self._usual(folder, name, times), np.isnan(old)
        has_rows = np.zeros(len(times), bool)
        has_rows[~is_new] = times[~is_new].isin(self._held(folder, name, times[~is_new])["time"])
        known_now = are_premature(name, times, self._now, self._market, self._declared)
        if fetched:
            revisable = usual > self._now - _RECENT if isinstance(self._arrival, Backfill) else True
            late = after_start & self._asked_in_vain(usual)
            known_now |= revisable & (~is_new | (usual > self._now) | late)
        now = pd.DatetimeIndex([self._now]).repeat(len(times))
        first = known_now & ~is_new & ~has_rows & fetched
        corrected = has_rows & ~known_now
        return [
            # At a cell's first revision, its old value gets a row too.
            self._table(name, times[first], usual.where(usual < now, now)[first], old[first], corrects=False),
            # Values that came early or late, and revisions, are known from now on.
            self._table(name, times[known_now], now[known_now], new[known_now], corrects=not fetched),
            # A correction needs a row only where the cell has versions that it must overrule.
            self._table(name, times[corrected], usual[corrected], new[corrected], corrects=True),
        ]

    def _note_stated(self, folder: Path, held: pd.DataFrame | None, values: pd.DataFrame) -> pd.DataFrame:
        """`note` for a table with `available_at`, whose rows state when they became known."""
        latest = {}
        for name, column in values.items():
            column = column.dropna()
            keys, times = (
                column.index.get_level_values(-1),
                clock.interval_starts(column.index, self._market.timezone),
            )
            old = (
                held[name].reindex(keys).to_numpy()
                if held is not None and name in held
                else np.full(len(keys), np.nan)
            )
            first = (
                ~np.isnan(old) & ~times.isin(self._held(folder, name, times)["time"]) & ~times.duplicated()
            )
            stated = column.index.get_level_values(AVAILABLE_AT)
            self._append(
                folder,
                [
                    self._table(
                        name, times[first], self._usual(folder, name, times[first]), old[first], False
                    ),
                    self._table(name, times, stated, column.to_numpy(), False),
                ],
            )
            last = in_force(self._held(folder, name, times)).groupby("time")["value"].last()
            latest[name] = pd.Series(last[times].to_numpy(), keys).groupby(level=0).last()
        return pd.DataFrame(latest)

    def _usual(self, folder: Path, name: str, times: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """When the values for these times are usually published."""
        schedule = schedule_of(name, self._market, self._declared, source=folder.parent.name)
        return schedule.moments(times, self._market.timezone)

    def _asked_in_vain(self, usual: pd.DatetimeIndex) -> np.ndarray:
        """Whether an earlier fetch asked for each value after its `usual` time, and so found it missing."""
        due = usual.tz_localize(None).to_numpy()
        return np.asarray(
            self._earlier_fetches.searchsorted(due) < self._earlier_fetches.searchsorted(due + _AWAITED)
        )

    def _held_too_early(self, folder: Path, name: str, times: pd.DatetimeIndex) -> np.ndarray:
        """The cells whose last version was premature, but could exist by now. Even an equal value is new."""
        last = in_force(self._held(folder, name, times)).drop_duplicates("time", keep="last")
        cells, seen = pd.DatetimeIndex(last["time"]), pd.DatetimeIndex(last["known_from"])
        early = are_premature(name, cells, seen, self._market, self._declared)
        return np.asarray(
            times.isin(cells[early & ~are_premature(name, cells, self._now, self._market, self._declared)])
        )

    def _table(
        self,
        name: str,
        times: pd.DatetimeIndex,
        known_from: pd.DatetimeIndex,
        values: np.ndarray,
        corrects: bool,
    ) -> pd.DataFrame | None:
        if not len(times):
            return None
        self.summary.premature += int(
            are_premature(name, times, known_from, self._market, self._declared).sum()
        )
        self.summary.latest = max(known_from.max(), self.summary.latest or known_from.max())
        cells = (name, times, known_from, values, self._number, corrects)
        return pd.DataFrame(dict(zip(VERSION_COLUMNS, cells, strict=True)))

    def _held(self, folder: Path, name: str, times: pd.DatetimeIndex) -> pd.DataFrame:
        """A column's rows in the months of these times."""
        tables = [self._file(folder / f"{month}.parquet") for month in np.unique(_months(times))]
        tables = [table[table["column"] == name] for table in tables if table is not None]
        return pd.concat(tables, ignore_index=True) if tables else _no_versions()

    def _append(self, folder: Path, rows: list[pd.DataFrame | None]) -> None:
        if not (rows := [table for table in rows if table is not None]):
            return
        table = pd.concat(rows, ignore_index=True)
        for month, part in table.groupby(_months(pd.DatetimeIndex(table["time"])).astype(str)):
            path = folder / f"{month}.parquet"
            self._files[path] = pd.concat([self._file(path), part], ignore_index=True)
            self._changed.add(path)

    def _file(self, path: Path) -> pd.DataFrame | None:
        if path not in self._files and self._folder and path.exists():
            self._files[path] = read_stored(path, VERSION_COLUMNS)
        return self._files.get(path)


def _no_versions() -> pd.DataFrame:
    kinds = ("str", "datetime64[us, UTC]", "datetime64[us, UTC]", float, int, bool)
    return pd.DataFrame(
        {name: pd.Series(dtype=kind) for name, kind in zip(VERSION_COLUMNS, kinds, strict=True)}
    )


def _months(times: pd.DatetimeIndex) -> np.ndarray:
    return times.tz_localize(None).to_numpy().astype("datetime64[M]")
