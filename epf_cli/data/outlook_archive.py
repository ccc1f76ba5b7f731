"""All the outlooks of a market.

A *run* is one outlook as it was issued. Years of runs would fill gigabytes, so they stay packed in parts,
which in the cache are months. A part is unpacked and validated only when one of its runs is read.
"""

import hashlib
from bisect import bisect_right
from collections.abc import Collection, Sequence
from copy import copy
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
from epf_cli.market import clock
from epf_cli.market.clock import Hours

KEYS = ["issued", "time"]
# The cache's parts are months, and a model goes through them in order.
_PARTS_UNPACKED = 5
# A part's first runs are validated against this many of the part before.
_RUNS_CARRIED_OVER = 4


@dataclass(frozen=True)
class _RunVerdict:
    """What validation found in one run. It is kept when the part is dropped, so that it is done once."""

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
        self._last_runs: dict[int, list[tuple[datetime, Hours, Floats]]] = {}
        self._copied: tuple[OutlookArchive, datetime] | None = None
        self._forget_verdicts()

    def _forget_verdicts(self) -> None:
        self._unpacked: LRUCache[int, list[Run]] = LRUCache(_PARTS_UNPACKED)
        self._verdicts: dict[int, list[_RunVerdict]] = {}
        # By part, what its validation asked `_observed` for.
        self._asked: dict[int, list[tuple[str, datetime]]] = {}
        self._fingerprints: dict[int, str] = {0: ""}
        self._stitched: dict[int, tuple[int, NDArray[np.float64]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Workers are sent the packed parts."""
        return self.__dict__ | {"_unpacked": LRUCache(_PARTS_UNPACKED)}

    def judged_by(self, observed: Observed, until: datetime) -> "OutlookArchive":
        """The same runs, validated against other versions of what was observed. Read none after `until`."""
        other = copy(self)
        other._observed, other._copied = observed, (self, until)
        other._forget_verdicts()
        return other

    def issued_by(self, instant: datetime) -> int:
        return bisect_right(self.issued, instant)

    def run(self, number: int) -> Run:
        part = self._part_of(number)
        return self._runs(part)[number - self._starts[part]]

    def newest_issue(self, runs: range, columns: set[str]) -> datetime | None:
        """When the newest of these runs came that has any of these columns."""
        for number in reversed(runs) if columns else ():
            if (part := self._part_of(number)) not in self._verdicts:
                self._runs(part)
            if not columns.isdisjoint(self._verdicts[part][number - self._starts[part]].columns):
                return self.issued[number]
        return None

    def newest_values(self, runs: range, columns: Sequence[str], hours: Hours) -> Outlook:
        """Each cell from the newest of these runs that has it. A column that none has is left out."""
        if not (runs and columns and hours.size):
            return Outlook({}, {})
        places, first, end = list(map(self.columns.index, columns)), hours.min(), hours.max() + 1
        values, issued = np.full((2, len(columns), end - first), np.nan)
        wanted = np.arange(first, end)
        for run in map(self.run, reversed(runs)):
            # Older runs are asked only for the hours that still have a gap, and seldom reach any.
            low, high = wanted.searchsorted((run.hours[0], run.hours[-1] + 1))
            if low == high:
                continue
            start, stop = run.hours.searchsorted((first, end))
            theirs = np.full(values.shape, np.nan)
            theirs[:, run.hours[start:stop] - first] = run.values[start:stop].take(places, axis=1).T
            gaps = np.isnan(values)
            np.copyto(values, theirs, where=gaps)
            np.copyto(issued, clock.hour_number(run.issued), where=gaps)
            if not len(wanted := first + np.flatnonzero(np.isnan(values.sum(axis=0)))):
                break
        values, issued = values.take(hours - first, axis=1), issued.take(hours - first, axis=1)
        leads = np.where(np.isnan(values), np.nan, hours - issued)
        filled = np.flatnonzero(~np.isnan(values).reshape(len(columns), -1).all(axis=1)).tolist()
        return Outlook({columns[i]: values[i] for i in filled}, {columns[i]: leads[i] for i in filled})

    def last_expected(self, columns: Sequence[str], hours: Hours) -> NDArray[np.float64]:
        """[column, hour]: the value in the last outlook that was issued before the hour."""
        values = np.full((len(columns), len(hours)), np.nan)
        places = list(map(self.columns.index, columns))
        count, ordered = self.issued_by(clock.hour_start(int(hours.max()))), np.sort(hours)
        for part in range(self._part_of(count - 1), -1, -1):
            if self._last_hours[part] < ordered[0]:
                continue
            covered = (clock.hour_number(self.issued[self._starts[part]]), self._last_hours[part] + 1)
            if np.ptp(ordered.searchsorted(covered)):
                first_hour, stitched = self._stitch(part)
                expected = stitched.take(hours - first_hour, axis=0, mode="clip").T[places]
                values = np.where(np.isnan(values), expected, values)
        return values

    def fingerprint(self, count: int) -> str:
        """A hash that changes whenever one of the first `count` runs does.

        The files of a finished month stand for its runs, which spares unpacking them. The last month grows
        every day, so it is hashed run by run.
        """
        if count not in self._fingerprints:
            part = self._part_of(count - 1)
            digest = hashlib.sha256(
                repr((self.columns, self._vouched.outlooks, self._vouched.everything)).encode()
            )
            digest.update(b"".join(self._digests[: part + 1]))
            for number in range(self._starts[part], self._starts[part + 1]):
                digest.update(str(self.issued[number]).encode())
                if part == len(self._digests):
                    run = self.run(number)
                    digest.update(run.hours.tobytes() + run.values.tobytes())
                self._fingerprints[number + 1] = digest.hexdigest()
        return self._fingerprints[count]

    @cached_property
    def _digests(self) -> list[bytes]:
        return self._copied[0]._digests if self._copied else [part.digest() for part in self._parts[:-1]]

    def _part_of(self, number: int) -> int:
        return bisect_right(self._starts, number) - 1

    def _runs(self, part: int) -> list[Run]:
        if part not in self._unpacked and (original := self._original_that_agrees(part)):
            self._unpacked[part], self._verdicts[part] = original._runs(part), original._verdicts[part]
        if part not in self._unpacked:
            runs = self._as_stored(part)
            if part not in self._verdicts:
                self._verdicts[part] = self._judged(part, runs)
            self._unpacked[part] = []
            for (issued, hours, values), verdict in zip(runs, self._verdicts[part], strict=True):
                values[verdict.doubted] = np.nan
                self._unpacked[part].append(Run(issued, hours, values, verdict.doubts))
        return self._unpacked[part]

    def _original_that_agrees(self, part: int) -> "OutlookArchive | None":
        """A backtest may make a copy for each forecast, and most parts need not be validated again for it."""
        if self._copied is None:
            return None
        original, until = self._copied
        if part not in original._verdicts:
            original._runs(part)
        agrees = all(
            np.array_equal(self._observed(name, issued), original._observed(name, issued), equal_nan=True)
            for name, issued in original._asked[part]
            if issued <= until
        )
        return original if agrees else None

    def _judged(self, part: int, runs: list[tuple[datetime, Hours, Floats]]) -> list[_RunVerdict]:
        asked = self._asked[part] = []

        def observed(name: str, issued: datetime) -> Floats:
            asked.append((name, issued))
            return self._observed(name, issued)

        judge, verdicts = OutlookJudge(self.columns, observed, self._vouched), []
        # The first runs are judged against the last ones of the part before.
        if part and part - 1 not in self._last_runs:
            self._as_stored(part - 1)
        for run in self._last_runs[part - 1] if part else ():
            judge.verdict(*run)
        for issued, hours, stored in runs:
            values, doubts = judge.verdict(issued, hours, stored)
            gaps = np.isnan(values)
            doubted = np.nonzero(gaps & ~np.isnan(stored) if doubts else gaps[:0])
            verdicts.append(_RunVerdict(doubted, doubts, tuple(compress(self.columns, (~gaps).sum(axis=0)))))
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
        """A first hour, and [hour, column]: for each hour, the last of a part's runs issued before it."""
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
