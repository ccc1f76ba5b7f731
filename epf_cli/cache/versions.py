"""Noting since when a value has been known, wherever that is not its usual time of publication.

The files under `values/` hold each cell's latest value. A cell that came early or late, or was revised, also
has a row for each of its versions under `versions/`, in a file for each month of delivery.
"""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.cache.batch import AVAILABLE_AT, Resolution, interval_starts
from epf_cli.cache.history import Arrival, Backfill, Fetch, History, Import, VersionSummary
from epf_cli.cache.parquet import read_stored
from epf_cli.data.catalogue import earliest_schedule_of, schedule_of
from epf_cli.data.publication import Daily
from epf_cli.market import clock
from epf_cli.market.zones import Market

VERSION_COLUMNS = ["column", "time", "known_from", "value", "entry", "corrects"]
"""A row that `corrects` makes void its cell's rows from earlier entries of the history."""

_CELL = ["column", "time"]
# A backfill reaches into the days that services still revise. What it finds there is a revision too.
_RECENT = timedelta(days=7)
# For so long after a value is due, every fetch asks for it.
_AWAITED = np.timedelta64(21, "D")


def in_force(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that no correction has made void, each cell's in the order in which they became known."""
    if rows["corrects"].any():
        corrections = rows["entry"].where(rows["corrects"], 0)
        rows = rows[rows["entry"] >= corrections.groupby([rows[key] for key in _CELL]).transform("max")]
    return rows.sort_values("known_from", kind="stable")


def are_premature(
    name: str, times: pd.DatetimeIndex, seen: object, market: Market, declared: Mapping[str, Daily]
) -> np.ndarray:
    """Whether values that were seen at this moment, or at these, cannot yet have existed."""
    earliest = earliest_schedule_of(name, market, declared)
    if earliest is None or not len(times):
        return np.zeros(len(times), bool)
    return np.asarray(earliest.moments(times, market.timezone) > seen)


class VersionWriter:
    """Works out the versions that one arrival brings to a market."""

    def __init__(
        self,
        market: Market,
        declared: Mapping[str, Daily],
        arrival: Arrival,
        folder: Path | None = None,
        history: History | None = None,
    ) -> None:
        """Without the market's `folder` and a history, nothing is held yet."""
        self._folder, self._market, self._declared, self._arrival = folder, market, declared, arrival
        self._now = pd.Timestamp(clock.now()).as_unit("us")
        self._number, self._asked, self._any_premature = 1, np.empty(0, "datetime64[us]"), False
        if history:
            self._number = history.number_of(arrival)
            earlier = history.standing(market.name).query(f"number != {self._number}")
            asked = earlier[(earlier["kind"] == Fetch.kind) & (earlier["origin"] == arrival.origin)]
            self._asked = np.sort(asked["time"].dt.tz_localize(None).to_numpy())
            self._any_premature = bool(earlier["premature"].any())
        self._files: dict[Path, pd.DataFrame] = {}
        self._changed: set[Path] = set()
        self.summary = VersionSummary()

    def tables(self) -> dict[Path, pd.DataFrame]:
        return {path: self._files[path] for path in self._changed}

    def note(
        self, source: str, resolution: Resolution, held: pd.DataFrame | None, values: pd.DataFrame
    ) -> pd.DataFrame:
        """Takes in a table for one file, and returns the latest values of its cells."""
        folder = (self._folder or Path()) / "versions" / source / resolution
        if AVAILABLE_AT in values.index.names:
            return self._note_stated(folder, held, values)
        before = (values.iloc[:0] if held is None else held).reindex_like(values)
        times, rows = interval_starts(values.index, self._market.timezone), []
        for name in values:
            established = held is not None and name in held and held[name].first_valid_index()
            since = np.asarray(values.index > established) if established else np.zeros(len(values), bool)
            rows += self._rows(folder, name, times, before[name].to_numpy(), values[name].to_numpy(), since)
        self._append(folder, rows)
        return values

    def _rows(
        self,
        folder: Path,
        name: str,
        times: pd.DatetimeIndex,
        old: np.ndarray,
        new: np.ndarray,
        established: np.ndarray,
    ) -> list[pd.DataFrame | None]:
        """`established` marks the times after the column's first value: what comes before is a backfill."""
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
        times, old, new, established = times[changed], old[changed], new[changed], established[changed]
        if not len(times):
            return []
        usual, is_new = self._usual(folder, name, times), np.isnan(old)
        has_rows = np.zeros(len(times), bool)
        has_rows[~is_new] = times[~is_new].isin(self._held(folder, name, times[~is_new])["time"])
        seen = are_premature(name, times, self._now, self._market, self._declared)
        if fetched:
            revisable = usual > self._now - _RECENT if isinstance(self._arrival, Backfill) else True
            late = established & self._asked_in_vain(usual)
            seen |= revisable & (~is_new | (usual > self._now) | late)
        now = pd.DatetimeIndex([self._now]).repeat(len(times))
        first = seen & ~is_new & ~has_rows & fetched
        return [
            self._table(name, times[first], usual.where(usual < now, now)[first], old[first], False),
            self._table(name, times[seen], now[seen], new[seen], not fetched),
            self._table(name, times[has_rows & ~seen], usual[has_rows & ~seen], new[has_rows & ~seen], True),
        ]

    def _note_stated(self, folder: Path, held: pd.DataFrame | None, values: pd.DataFrame) -> pd.DataFrame:
        """Versions that say themselves when they became known."""
        latest = {}
        for name, column in values.items():
            column = column.dropna()
            keys, times = (
                column.index.get_level_values(-1),
                interval_starts(column.index, self._market.timezone),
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
        schedule = schedule_of(name, self._market, self._declared, source=folder.parent.name)
        return schedule.moments(times, self._market.timezone)

    def _asked_in_vain(self, usual: pd.DatetimeIndex) -> np.ndarray:
        due = usual.tz_localize(None).to_numpy()
        return np.asarray(self._asked.searchsorted(due) < self._asked.searchsorted(due + _AWAITED))

    def _held_too_early(self, folder: Path, name: str, times: pd.DatetimeIndex) -> np.ndarray:
        """The same value is news if it comes again once it can exist."""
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
        return pd.concat(tables, ignore_index=True) if tables else no_versions()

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


def no_versions() -> pd.DataFrame:
    kinds = ("str", "datetime64[us, UTC]", "datetime64[us, UTC]", float, int, bool)
    return pd.DataFrame(
        {name: pd.Series(dtype=kind) for name, kind in zip(VERSION_COLUMNS, kinds, strict=True)}
    )


def _months(times: pd.DatetimeIndex) -> np.ndarray:
    return times.tz_localize(None).to_numpy().astype("datetime64[M]")
