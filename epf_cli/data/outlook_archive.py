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
# The cache's parts are months, and a model goes through them in order.
_PARTS_UNPACKED = 5
_RUNS_CARRIED_OVER = 4


@dataclass(frozen=True)
class _Verdict:
    """On one run. It outlasts the unpacked part, which may have to be unpacked again."""

    doubted: tuple[np.ndarray, ...]
    doubts: tuple[Doubt, ...]
    columns: tuple[str, ...]
    """Those that it has credible values of."""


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
    doubts: tuple[Doubt, ...]

    def rows_of(self, hours: Hours) -> tuple[np.ndarray, np.ndarray]:
        """The places of those of these hours that it reaches, and its rows for them."""
        rows = np.minimum(self.hours.searchsorted(hours), len(self.hours) - 1)
        reached = np.flatnonzero(self.hours[rows] == hours)
        return reached, rows[reached]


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
        for number in reversed(runs):
            if (part := self._part_of(number)) not in self._verdicts:
                self._runs(part)
            if any(map(wanted, self._verdicts[part][number - self._starts[part]].columns)):
                return self.issued[number]
        return None

    def newest_values(self, runs: range, hours: Hours) -> Outlook:
        """Each cell from the newest of these runs that has it."""
        flat = hours.ravel()
        values, issued = np.full((2, len(flat), len(self.columns)), np.nan)
        rows = np.arange(len(flat))
        for run in map(self.run, reversed(runs)):
            reached, found = run.rows_of(flat[rows])
            held, said = values[rows[reached]], run.values[found]
            fill = np.isnan(held) & ~np.isnan(said)
            values[rows[reached]] = np.where(fill, said, held)
            issued[rows[reached]] = np.where(fill, clock.hour_number(run.issued), issued[rows[reached]])
            # Older runs are asked only for the hours that still have a gap.
            if len(found) and not len(rows := rows[np.isnan(values[rows]).any(axis=1)]):
                break
        return _outlook(self.columns, values, issued, hours)

    def mean_values(self, runs: range, hours: Hours, columns: Sequence[str]) -> Outlook:
        """Each cell's mean over those of these runs that have it, with their mean lead."""
        columns = [name for name in columns if name in self.columns]
        places = [self.columns.index(name) for name in columns]
        totals, issued, counts = np.zeros((3, hours.size, len(columns)))
        for run in map(self.run, runs):
            reached, found = run.rows_of(hours.ravel())
            said = run.values[:, places][found]
            present = ~np.isnan(said)
            totals[reached] += np.where(present, said, 0)
            issued[reached] += present * clock.hour_number(run.issued)
            counts[reached] += present
        counts[counts == 0] = np.nan
        return _outlook(columns, totals / counts, issued / counts, hours)

    def last_expected(self, columns: Sequence[str], hours: Hours) -> NDArray[np.float64]:
        """[column, hour]: the value in the last outlook that was issued before the hour."""
        values = np.full((len(columns), len(hours)), np.nan)
        held = [row for row, column in enumerate(columns) if column in self.columns]
        places = [self.columns.index(columns[row]) for row in held]
        count, ordered = self.issued_by(clock.hour_start(int(hours.max()))), np.sort(hours)
        for part in range(self._part_of(count - 1), -1, -1):
            if self._last_hours[part] < ordered[0]:
                continue
            covered = (clock.hour_number(self.issued[self._starts[part]]), self._last_hours[part] + 1)
            if np.ptp(ordered.searchsorted(covered)):
                first_hour, stitched = self._stitch(part)
                said = stitched.take(hours - first_hour, axis=0, mode="clip").T[places]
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
            for (issued, hours, values), verdict in zip(runs, self._verdicts[part], strict=True):
                values[verdict.doubted] = np.nan
                self._unpacked[part].append(Run(issued, hours, values, verdict.doubts))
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
            gaps = np.isnan(values)
            doubted = np.nonzero(gaps & ~np.isnan(stored) if doubts else gaps[:0])
            verdicts.append(_Verdict(doubted, doubts, tuple(compress(self.columns, (~gaps).sum(axis=0)))))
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
            values = np.full((self._last_hours[part] - first_hour + 2, len(self.columns)), np.nan)
            for run in runs:
                ahead = run.hours > clock.hour_number(run.issued)
                rows = run.hours[ahead] - first_hour
                values[rows] = np.where(np.isnan(run.values[ahead]), values[rows], run.values[ahead])
            self._stitched[part] = first_hour, values
        return self._stitched[part]


def _outlook(columns: Sequence[str], values: Floats, issued: Floats, hours: Hours) -> Outlook:
    """From values and the hours of their issue, each [hour, column]."""
    filled = np.flatnonzero(~np.isnan(values).all(axis=0)).tolist()
    cells, leads = (part.T.reshape(-1, *hours.shape) for part in (values, hours.reshape(-1, 1) - issued))
    return Outlook({columns[i]: cells[i] for i in filled}, {columns[i]: leads[i] for i in filled})
