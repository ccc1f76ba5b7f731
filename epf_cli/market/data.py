"""Everything held about one market, future included. Models get it only through `known.Known`."""

from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epf_cli.market import clock
from epf_cli.market.clock import Hours
from epf_cli.market.columns import Kind, kind_of
from epf_cli.market.zones import Market

Floats = NDArray[np.floating[Any]]
Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Run:
    """One outlook."""

    issued: datetime
    hours: Hours
    values: Floats
    """[hours, the outlook columns of the market data]"""


@dataclass(eq=False)
class MarketData:
    market: Market
    hourly: pd.DataFrame
    """A row for every hour of a span, indexed by UTC time."""
    quarter_prices: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    """The prices that were published by the quarter or half hour, a row a quarter, indexed by UTC time."""
    outlooks: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["issued", "time"]))
    """Hourly rows, sorted by `issued` and `time`."""
    views: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """Replays are asked for again and again, so `Known` keeps them here."""

    @cached_property
    def first_hour(self) -> int:
        return clock.hour_number(self.hourly.index[0]) if len(self.hourly) else 0

    @cached_property
    def padded(self) -> dict[str, Floats]:
        """Each column with a NaN before and after, which stand for all the hours outside the span."""
        return {
            name: np.concatenate([[np.nan], column.to_numpy(float), [np.nan]])
            for name, column in self.hourly.items()
        }

    @cached_property
    def hours_with_values(self) -> dict[str, Hours]:
        return {
            name: np.flatnonzero(~np.isnan(values)) + self.first_hour - 1
            for name, values in self.padded.items()
        }

    @cached_property
    def price_days(self) -> tuple[date, date] | None:
        """The first and the last market day that has a price."""
        hours = self.hours_with_values.get("price", np.empty(0))
        if not len(hours):
            return None
        first, last = (clock.market_day(clock.hour_start(h), self.market.timezone) for h in hours[[0, -1]])
        return first, last

    def prices_at(self, times: pd.DatetimeIndex, minutes: int) -> Floats:
        """What was paid in each interval. An hourly price holds for all of its quarters."""
        hourly = self.hourly["price"].reindex(times.floor("h")).to_numpy()
        if minutes == 60 or self.quarter_prices.empty:
            return hourly
        quarters = self.quarter_prices.reindex(times).to_numpy()
        return np.where(np.isnan(quarters), hourly, quarters)

    @cached_property
    def outlook_columns(self) -> tuple[str, ...]:
        return tuple(self.outlooks.columns.drop(["issued", "time"]))

    @cached_property
    def runs(self) -> list[Run]:
        if self.outlooks.empty:
            return []
        issued = pd.DatetimeIndex(self.outlooks["issued"])
        hours = clock.hour_numbers(self.outlooks["time"])
        values = self.outlooks[list(self.outlook_columns)].to_numpy(float)
        edges = [0, *(np.flatnonzero(np.diff(issued.asi8)) + 1), len(issued)]
        return [
            Run(issued[start].to_pydatetime(), hours[start:end], values[start:end])
            for start, end in pairwise(edges)
        ]

    def runs_issued_by(self, instant: datetime) -> int:
        return bisect_right(self.runs, instant, key=lambda run: run.issued)

    def last_expected(self, column: str, hours: Hours) -> Floats:
        """For each hour, the value in the last outlook that was issued before it."""
        first_hour, values = self._stitched_outlooks
        return values[:, self.outlook_columns.index(column)].take(hours - first_hour, mode="clip")

    @cached_property
    def _stitched_outlooks(self) -> tuple[int, Floats]:
        first_hour = min(run.hours[0] for run in self.runs) - 1
        last_hour = max(run.hours[-1] for run in self.runs) + 1
        values = np.full((last_hour - first_hour + 1, len(self.outlook_columns)), np.nan, order="F")
        for run in self.runs:
            ahead = run.hours > clock.hour_number(run.issued)
            rows = run.hours[ahead] - first_hour
            values[rows] = np.where(np.isnan(run.values[ahead]), values[rows], run.values[ahead])
        return first_hour, values

    def fingerprint(self, ends: dict[Kind, int], runs: int) -> int:
        """A hash of each kind's values before its end hour, and of the first so many outlooks.

        It is a sum over cells, so that every cut costs one look-up, and an empty cell counts for nothing.
        """
        total = int(self._running_run_hashes[runs])
        for kind, hashes in self._running_hashes.items():
            total += int(hashes[min(max(ends[kind] - self.first_hour, 0), len(hashes) - 1)])
        return total % 2**64

    @cached_property
    def _running_hashes(self) -> dict[Kind, Hashes]:
        rows = pd.util.hash_array(self.first_hour + np.arange(len(self.hourly)))
        by_kind: dict[Kind, Hashes] = {}
        for name, values in self.padded.items():
            kind = kind_of(name)
            by_kind[kind] = by_kind.get(kind, np.uint64(0)) + _cell_hashes(name, rows, values[1:-1])
        if not self.quarter_prices.empty:
            times = self.quarter_prices.index
            cells = _cell_hashes("quarters", pd.util.hash_array(times.asi8), self.quarter_prices.to_numpy())
            np.add.at(by_kind[Kind.PRICE], clock.hour_numbers(times) - self.first_hour, cells)
        return {kind: _running_sum(hashes) for kind, hashes in by_kind.items()}

    @cached_property
    def _running_run_hashes(self) -> Hashes:
        rows = pd.util.hash_pandas_object(self.outlooks[["issued", "time"]], index=False).to_numpy()
        cells = np.zeros(len(rows), np.uint64)
        for name in self.outlook_columns:
            cells += _cell_hashes(name, rows, self.outlooks[name].to_numpy(float))
        return _running_sum(cells)[np.cumsum([0, *(len(run.hours) for run in self.runs)])]


def _cell_hashes(column: str, rows: Hashes, values: Floats) -> Hashes:
    name = pd.util.hash_array(np.array([column], dtype=object))
    hashes = pd.util.hash_array(pd.util.hash_array(values) ^ (rows + name))
    return np.where(np.isnan(values), np.uint64(0), hashes)


def _running_sum(hashes: Hashes) -> Hashes:
    return np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes)])
