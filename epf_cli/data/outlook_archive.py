"""All the outlooks of a market. Years of them would fill gigabytes, so a part is unpacked only when read."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import compress
from typing import Any, Protocol

import numpy as np
import pandas as pd
from cachetools import LRUCache
from numpy.typing import NDArray

from epf_cli.data.catalogue import in_table_order
from epf_cli.data.column import Doubt, Floats
from epf_cli.data.credibility.case import Vouched
from epf_cli.data.credibility.outlooks import Observed, OutlookJudge
from epf_cli.data.hashing import Hashes, row_hashes, running_sum
from epf_cli.market import clock
from epf_cli.market.clock import Hours

KEYS = ["issued", "time"]
# The cache's parts are months, and a model judges the outlooks of a year at a time.
_PARTS_UNPACKED = 15
_RUNS_CARRIED_OVER = 4

_Verdict = tuple[tuple[np.ndarray, ...], tuple[Doubt, ...]]
"""A run's doubted cells, and why. It outlasts the unpacked part, which may have to be unpacked again."""


class Part(Protocol):
    """Whole outlooks, all issued later than those of the part before."""

    def keys(self) -> pd.DataFrame:
        """At least `issued` and `time`, in any order. Quick."""

    def columns(self) -> Sequence[str]: ...

    def table(self) -> pd.DataFrame:
        """Hourly rows, sorted by `issued` and `time`."""

    def digest(self) -> bytes:
        """Equal only for equal values. Quick."""


@dataclass(frozen=True)
class TablePart:
    """Outlooks that are in memory already."""

    rows: pd.DataFrame

    def keys(self) -> pd.DataFrame:
        return self.rows

    def columns(self) -> Sequence[str]:
        return list(self.rows.columns)

    def table(self) -> pd.DataFrame:
        return self.rows

    def digest(self) -> bytes:
        return pd.util.hash_pandas_object(self.rows).to_numpy().tobytes() + repr(self.columns()).encode()


@dataclass(frozen=True)
class Run:
    """One outlook."""

    issued: datetime
    hours: Hours
    values: Floats
    """[hours, the archive's columns]"""
    columns: tuple[str, ...]
    """Those that it has credible values of."""
    doubts: tuple[Doubt, ...]

    def at(self, hours: Hours) -> Floats:
        """[hour, column], NaN in the hours that it does not reach."""
        rows = np.minimum(self.hours.searchsorted(hours), len(self.hours) - 1)
        return np.where((self.hours[rows] == hours)[:, None], self.values[rows], np.nan)


@dataclass(frozen=True)
class Outlook:
    """One forecast for each cell."""

    values: dict[str, Floats]
    lead_hours: dict[str, Floats]
    """How long before the cell's hour its value was issued."""


class OutlookArchive:
    """Runs are numbered in the order of their issue."""

    def __init__(
        self,
        parts: Sequence[Part],
        observed: Observed,
        vouched: Vouched,
        left_out: Collection[str],
    ) -> None:
        self._parts, self._observed, self._vouched = parts, observed, vouched
        held = {name for part in parts for name in part.columns()}
        self.columns = tuple(in_table_order(list(held - {*KEYS, *left_out})))
        self.issued: list[datetime] = []
        self._starts, self._last_hours = [0], []
        for part in parts:
            keys = part.keys()
            self.issued += sorted(keys["issued"].unique().to_pydatetime())
            self._starts.append(len(self.issued))
            self._last_hours.append(clock.hour_number(keys["time"].max()))
        self._unpacked: LRUCache[int, list[Run]] = LRUCache(_PARTS_UNPACKED)
        self._verdicts: dict[int, list[_Verdict]] = {}
        self._last_runs: dict[int, list[tuple[datetime, Hours, Floats]]] = {}
        self._hashes: dict[int, Hashes] = {}
        self._stitched: dict[int, tuple[int, NDArray[np.float64]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Workers are sent the packed parts."""
        return self.__dict__ | {"_unpacked": LRUCache(_PARTS_UNPACKED)}

    def issued_by(self, instant: datetime) -> int:
        return bisect_right(self.issued, instant)

    def run(self, number: int) -> Run:
        part = self._part_of(number)
        return self._runs(part)[number - self._starts[part]]

    def newest_issue(self, runs: range, wanted: Callable[[str], bool]) -> datetime | None:
        """When the newest of these runs came that has a `wanted` column."""
        if not any(map(wanted, self.columns)):
            return None
        return next(
            (run.issued for run in map(self.run, reversed(runs)) if any(map(wanted, run.columns))), None
        )

    def newest_values(self, runs: range, hours: Hours) -> Outlook:
        """Each cell from the newest of these runs that has it."""
        flat = hours.ravel()
        values = np.full((len(flat), len(self.columns)), np.nan)
        leads = values.copy()
        for run in map(self.run, reversed(runs)):
            said = run.at(flat)
            fill = np.isnan(values) & ~np.isnan(said)
            values = np.where(fill, said, values)
            leads = np.where(fill, (flat - clock.hour_number(run.issued))[:, None], leads)
            if not np.isnan(values).any():
                break
        return self._outlook(values, leads, hours)

    def mean_values(self, runs: range, hours: Hours) -> Outlook:
        """Each cell's mean over those of these runs that have it, with their mean lead."""
        flat = hours.ravel()
        totals, leads, counts = np.zeros((3, len(flat), len(self.columns)))
        for run in map(self.run, runs):
            values = run.at(flat)
            present = ~np.isnan(values)
            totals += np.where(present, values, 0)
            leads += present * (flat - clock.hour_number(run.issued))[:, None]
            counts += present
        counts[counts == 0] = np.nan
        return self._outlook(totals / counts, leads / counts, hours)

    def _outlook(self, values: Floats, leads: Floats, hours: Hours) -> Outlook:
        filled = np.flatnonzero(~np.isnan(values).all(axis=0))
        return Outlook(
            {self.columns[i]: values[:, i].reshape(hours.shape) for i in filled},
            {self.columns[i]: leads[:, i].reshape(hours.shape) for i in filled},
        )

    def last_expected(self, columns: Sequence[str], hours: Hours) -> NDArray[np.float64]:
        """[column, hour]: the value in the last outlook that was issued before the hour."""
        values = np.full((len(columns), len(hours)), np.nan)
        held = [row for row, column in enumerate(columns) if column in self.columns]
        places = [self.columns.index(columns[row]) for row in held]
        earliest, count = hours.min(), self.issued_by(clock.hour_start(int(hours.max())))
        for part in range(self._part_of(count - 1), -1, -1):
            if self._last_hours[part] >= earliest:
                first_hour, stitched = self._stitch(part)
                said = stitched.T[places].take(hours - first_hour, axis=1, mode="clip")
                values[held] = np.where(np.isnan(values[held]), said, values[held])
        return values

    def fingerprint(self, count: int) -> int:
        """A hash of the first so many runs, which no later run changes. Unpacks only the last one's part."""
        if not count:
            return 0
        part = self._part_of(count - 1)
        if part not in self._hashes:
            runs = self._runs(part)
            sizes = [len(run.hours) for run in runs]
            issued = pd.DatetimeIndex([run.issued for run in runs]).as_unit("us").asi8.repeat(sizes)
            hours = np.concatenate([run.hours for run in runs])
            keys = pd.util.hash_array(pd.util.hash_array(issued) + hours.view(np.uint64))
            columns = [np.concatenate([run.values[:, n] for run in runs]) for n in range(len(self.columns))]
            self._hashes[part] = running_sum(row_hashes(keys, self.columns, columns))[np.cumsum([0, *sizes])]
        return int(self._part_hashes[part]) + int(self._hashes[part][count - self._starts[part]])

    @cached_property
    def _part_hashes(self) -> Hashes:
        digests = np.array([part.digest().hex() for part in self._parts[:-1]], dtype=object)
        return running_sum(pd.util.hash_array(digests))

    def _part_of(self, number: int) -> int:
        return bisect_right(self._starts, number) - 1

    def _runs(self, part: int) -> list[Run]:
        if part not in self._unpacked:
            runs = self._as_stored(part)
            if part not in self._verdicts:
                self._verdicts[part] = self._judged(part, runs)
            self._unpacked[part] = []
            for (issued, hours, values), (gaps, doubts) in zip(runs, self._verdicts[part], strict=True):
                values[gaps] = np.nan
                columns = tuple(compress(self.columns, np.isfinite(values).sum(axis=0)))
                self._unpacked[part].append(Run(issued, hours, values, columns, doubts))
        return self._unpacked[part]

    def _judged(self, part: int, runs: list[tuple[datetime, Hours, Floats]]) -> list[_Verdict]:
        judge, verdicts = OutlookJudge(self.columns, self._observed, self._vouched), []
        # The first runs are judged against the last ones of the part before.
        if part and part - 1 not in self._last_runs:
            self._as_stored(part - 1)
        for run in self._last_runs[part - 1] if part else ():
            judge.verdict(*run)
        for issued, hours, stored in runs:
            values, doubts = judge.verdict(issued, hours, stored)
            verdicts.append((np.nonzero(np.isnan(values) & ~np.isnan(stored)), doubts))
        return verdicts

    def _as_stored(self, part: int) -> list[tuple[datetime, Hours, Floats]]:
        table = self._parts[part].table()
        hours, cells = clock.hour_numbers(table["time"]), np.array(table.reindex(columns=self.columns), float)
        edges = np.flatnonzero(np.diff(pd.DatetimeIndex(table["issued"]).asi8)) + 1
        issued = self.issued[self._starts[part] : self._starts[part + 1]]
        runs = list(zip(issued, np.split(hours, edges), np.split(cells, edges), strict=True))
        self._last_runs[part] = [(at, h.copy(), v.copy()) for at, h, v in runs[-_RUNS_CARRIED_OVER:]]
        return runs

    def _stitch(self, part: int) -> tuple[int, NDArray[np.float64]]:
        """What a part last expected of each hour, with an empty hour before and after."""
        if part not in self._stitched:
            runs = self._runs(part)
            first_hour = min(run.hours[0] for run in runs) - 1
            values = np.full((self._last_hours[part] - first_hour + 2, len(self.columns)), np.nan, order="F")
            for run in runs:
                ahead = run.hours > clock.hour_number(run.issued)
                rows = run.hours[ahead] - first_hour
                values[rows] = np.where(np.isnan(run.values[ahead]), values[rows], run.values[ahead])
            self._stitched[part] = first_hour, values
        return self._stitched[part]
