"""A zone's own values, as far as each was known at a moment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epf_cli.data.availability import Stage
from epf_cli.data.column import rows_at
from epf_cli.data.dataset import NO_END, Floats
from epf_cli.data.horizon import Horizon
from epf_cli.data.publication import Daily
from epf_cli.data.snapshot import Snapshot
from epf_cli.market import auction, clock
from epf_cli.market.clock import DAY, Hours
from epf_cli.market.zones import Market

if TYPE_CHECKING:
    from epf_cli.data.view import Known

_MOST_HOURS_MISSING = 4


@dataclass(frozen=True)
class Replay:
    """What a replay takes over from the forecast that it is made for."""

    snapshot: Snapshot
    stage: Stage
    days_early: Mapping[str, int]
    """By how many days an input is ahead of its schedule. Below zero for one that is late."""
    outlook_age_days: int | None
    neighbours: Mapping[str, Known]
    outcome_ends: tuple[int, ...] | None = None


@dataclass(frozen=True, eq=False)
class KnownValues(Horizon):
    """The part of a view that needs neither outlooks nor other zones."""

    _replay: Replay | None = None
    _home: Market | None = field(default=None, repr=False)
    """In a neighbour's view, the market that is being forecast."""

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that had any value."""
        return tuple(name for name in self._data.group_numbers if self.last_hour(name) is not None)

    @property
    def declared(self) -> tuple[str, ...]:
        """The user's own inputs, as far as the data has values or outlooks of them."""
        held = (*self.columns, *self._data.outlook_columns)
        return tuple(name for name in self._data.declared if name in held)

    def at(self, column: str, hours: Hours) -> Floats:
        """A column's values at these hours, NaN where missing, not credible or not yet known."""
        return self._before(self._end(column), column, hours)

    def as_stored(self, column: str, hours: Hours) -> Floats:
        """`at`, with the values that are not credible: for whoever reports faults in the data."""
        return rows_at(self._snapshot.stored[column].values, self._data.first_hour, hours, self._end(column))

    def table(self, columns: list[str], hours: Hours) -> pd.DataFrame:
        """`at` for several columns, indexed by time."""
        return pd.DataFrame({name: self.at(name, hours) for name in columns}, index=clock.times_of(hours))

    def quarter_prices(self, hours: Hours) -> Floats:
        """The four prices within each hour, on a new last axis. NaN where a price was hourly."""
        prices = self._snapshot.credible.get("price")
        return prices.quarters_at(hours, self._end("price")) if prices else np.full((*hours.shape, 4), np.nan)

    def hours_with_values(self, column: str) -> Hours:
        values = self._snapshot.credible.get(column)
        return (
            values.hours[: values.hours.searchsorted(self._end(column))] if values else np.empty(0, np.int64)
        )

    def last_hour(self, column: str) -> int | None:
        hours = self.hours_with_values(column)
        return int(hours[-1]) if len(hours) else None

    @cached_property
    def days_of_prices(self) -> int:
        """How many days' worth of prices precede the horizon. None count if the day before it has none."""
        hours = self.hours_with_values("price")
        count = int(hours.searchsorted(self.start))
        return (count + 1) // 24 if count and hours[count - 1] >= self.start - 25 else 0

    def hours_overdue(self, column: str) -> int | None:
        """How far the newest value lags behind what should have been published. None if there is none."""
        last = self.last_hour(column)
        return None if last is None else max(self.due_end(column) - last - 1, 0)

    def price_limits(self, day: date) -> tuple[float, float]:
        """The auction's floor and ceiling on a day. A real price beyond them shows that they have moved."""
        floor, ceiling = auction.price_limits(self.market, day)
        prices = self.at("price", self.hours_with_values("price")[-24 * 365 :])
        return float(prices.min(initial=floor)), float(prices.max(initial=ceiling))

    # How far each column is known.

    @cached_property
    def _stage(self) -> Stage:
        if self._replay:
            return self._replay.stage
        return self._policy.stage(self._home or self.market, self.issued, self.first_day)

    def _stage_moment(self, first_day: date) -> datetime:
        days_before, clock_time = self._stage
        return clock.moment(first_day - days_before * DAY, clock_time, self.market.timezone)

    @property
    def late_inputs(self) -> tuple[str, ...]:
        """The user's own inputs that are due for the days ahead, and have not come."""
        return tuple(name for name, days in self._days_early.items() if days < 0)

    @cached_property
    def _days_early(self) -> Mapping[str, int]:
        """The day-ahead inputs that reach further than they would at this view's stage, up to lead day 1.

        A user's own input may also fall short of the days ahead. Its replays must then do without it, or the
        bands would be as narrow as if it had come.
        """
        if self._replay:
            return self._replay.days_early
        at_stage, timezone, early = self._stage_moment(self.first_day), self.market.timezone, {}
        for number, group in enumerate(self._data.groups):
            if not (isinstance(group[1], Daily) and group[1].days_before > 0):
                continue
            due = clock.hour_start(self._policy.end(group, self.market, at_stage, self.first_day))
            for name in (name for name, place in self._data.group_numbers.items() if place == number):
                reach = clock.hour_start((self.last_hour(name) or 0) + 1 + _MOST_HOURS_MISSING)
                reached_day, due_day = clock.market_day(reach, timezone), clock.market_day(due, timezone)
                ahead = (min(reached_day, self.first_day + DAY) - due_day).days
                behind = (due_day - max(reached_day, self.first_day)).days
                if ahead > 0:
                    early[name] = ahead
                elif behind > 0 and name in self._data.declared:
                    early[name] = -behind
        return early

    @cached_property
    def _further(self) -> dict[str, int]:
        """The first unknown hour of the columns that do not end with their group."""
        snapshot, timezone = self._snapshot, self.market.timezone
        if not self._replay:
            uncut = snapshot.credible if self._policy.shows_all_that_is_held() else snapshot.dated
            return dict.fromkeys(uncut, NO_END)
        further = {}
        for name, days in self._replay.days_early.items():
            due = clock.hour_start(self._ends[snapshot.group_numbers[name]])
            further[name] = clock.first_hour(clock.market_day(due, timezone) + days * DAY, timezone)
        return further

    def _end(self, column: str) -> int:
        if column in self._further:
            return self._further[column]
        group = self._data.group_numbers.get(column)
        return 0 if group is None else self._ends[group]

    def _before(self, end: int, column: str, hours: Hours) -> Floats:
        values = self._snapshot.credible.get(column)
        return values.at(hours, end) if values else np.full(hours.shape, np.nan)

    @property
    def _snapshot(self) -> Snapshot:
        if self._replay:
            return self._replay.snapshot
        if (shared := self.__dict__.get("_shared_snapshot")) is not None:
            return shared
        ends = (NO_END,) * len(self._ends) if self._policy.shows_all_that_is_held() else self._ends
        snapshot = self._data.snapshot(self._policy.versions_as_of(self.issued), ends)
        # A backtest holds a view for every day, and cannot hold a snapshot of its own for each.
        if not snapshot.dated:
            self.__dict__["_shared_snapshot"] = snapshot
        return snapshot
