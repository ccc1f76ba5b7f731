"""The one interface of an asset."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import Description, State
from epf_cli.dispatch.limits import bounds
from epf_cli.dispatch.orders import Auction, Order
from epf_cli.dispatch.schedule import Horizon, Schedule
from epf_cli.errors import BadInputError
from epf_cli.market import clock
from epf_cli.market.zones import Market

Conditions = dict[str, Floats]
"""What holds for an asset in each quarter hour of a day, such as `max_mw` or its heat demand."""

_NO_LIMIT_MW = 1e6


class MissingTableError(BadInputError):
    """A table that is renewed each day is late or wrong. That must not hold up the other assets."""


@dataclass(frozen=True)
class Asset(ABC):
    """Takes prices as given. Each method starts from the state `before` the first interval of `horizon`.

    Where the asset's limits cannot be met, `BadInputError` says why.
    """

    maintenance_paths: ClassVar[int]
    """As many as `best_margins` can afford for each window."""
    most_groups: ClassVar[int] = 1
    """The exclusive groups that it can make use of."""

    name: str
    description: Description
    limits: pd.DataFrame
    market: Market
    file: Path | None = field(default=None, kw_only=True)
    table_fault: str = field(default="", kw_only=True)
    """Why its table of production could not be used. The book may still have what a past day needs."""

    @property
    def has_state(self) -> bool:
        """Whether what it can do on a day depends on what it did the day before."""
        return True

    @property
    def can_buy(self) -> bool:
        return False

    @property
    @abstractmethod
    def most_mw(self) -> float:
        """The widest that its output can swing in one order."""

    @property
    def needs_quotes(self) -> bool:
        """Whether `cost` needs the market data."""
        return False

    @abstractmethod
    def cost(self, known: View | None) -> Cost: ...

    def reach(self, horizon: Horizon, needed_rows: int) -> Horizon:
        """As much of the horizon as it can be scheduled for. That must be `needed_rows` or more."""
        return horizon

    @abstractmethod
    def schedule(self, horizon: Horizon, before: State) -> Schedule:
        """The schedule that earns most."""

    def first_rows(self, horizon: Horizon, before: State, rows: int) -> Schedule:
        """The start of such a schedule, which may be had more quickly than all of it."""
        return self.schedule(horizon, before).head(rows)

    def alternative(self, horizon: Horizon) -> Schedule:
        """What margins are counted against."""
        return Schedule.idle(horizon)

    @abstractmethod
    def deliver(self, position_mw: Floats, horizon: Horizon, before: State) -> Schedule:
        """The first day, as near to the net quantities that were traded as its limits allow."""

    def costs_of(self, positions_mw: Floats, day: Horizon, before: State) -> Floats:
        """What it costs to deliver each of [outcome, interval], all of which its bids allow."""
        distinct, places = np.unique(positions_mw, axis=0, return_inverse=True)
        return np.array([self.deliver(one, day, before).costs.sum() for one in distinct])[places]

    def state_after(self, schedule: Schedule, before: State) -> State:
        return State(stored_mwh=schedule.last_stored_mwh)

    @abstractmethod
    def best_margins(self, paths: Floats, horizon: Horizon, before: State) -> Floats:
        """What it could earn on each of [path, interval], knowing it. NaN if its limits cannot be met."""

    def perfect_margin(self, horizon: Horizon, before: State) -> float:
        """What it could earn at the horizon's prices, knowing them."""
        return float(self.schedule(horizon, before).margins(horizon.price).sum())

    def limit_orders(self, auction: Auction, horizon: Horizon, before: State) -> list[Order]:
        """Orders that follow the best schedule, and depend on the price only where that breaks nothing."""
        return self.block_orders(auction, horizon, before, groups=0)

    @abstractmethod
    def block_orders(self, auction: Auction, horizon: Horizon, before: State, groups: int) -> list[Order]:
        """Orders that leave the choice between schedules to the auction, in at most this many `groups`."""

    def orders(
        self, auction: Auction, horizon: Horizon, before: State, groups: int | None = None
    ) -> list[Order]:
        """Whatever prices the auction gives, the asset can deliver what is accepted of these."""
        if self.most_mw < auction.lots.mw:
            raise BadInputError(
                f"Orders go in steps of {auction.lots.mw:g} MW, and {self.name} has {self.most_mw:g} MW. "
                "If your exchange takes less, set lot_mw under [exchange] in epf.toml."
            )
        groups = self.most_groups if groups is None else groups
        if groups and self.description.orders == "block" and self.most_mw <= auction.exchange.block_mw:
            return self.block_orders(auction, horizon, before, groups)
        return self.limit_orders(auction, horizon, before)

    def conditions(self, quarters: pd.DatetimeIndex) -> Conditions:
        """The book keeps these, since a user's files often hold only the days to come."""
        low, high = bounds(self.limits, quarters, 15, _NO_LIMIT_MW)
        return {"min_mw": low, "max_mw": high}

    def recalling(self, quarters: pd.DatetimeIndex, booked: Conditions, is_over: bool) -> Self:
        """With what its files no longer say of a day, from the book.

        A limit that has left the files was withdrawn, unless the day `is_over` and they have no other limit
        for it: then it was only tidied away.
        """
        if not (is_over and "max_mw" in booked):
            return self
        low, high = booked["min_mw"], booked["max_mw"]
        least, most = bounds(self.limits, quarters, 15, _NO_LIMIT_MW)
        days = clock.market_days(quarters, self.market.timezone)
        still_listed = days.isin(days[(least > 0) | (most < _NO_LIMIT_MW)])
        if not len(rows := np.flatnonzero(((low > 0) | (high < _NO_LIMIT_MW)) & ~still_listed)):
            return self
        until = quarters[rows] + pd.Timedelta(minutes=15)
        return self._with_limits(
            {"time": quarters[rows], "until": until, "min_mw": low[rows], "max_mw": high[rows]}
        )

    def with_outage(self, start: datetime, end: datetime) -> Self:
        return self._with_limits({"time": [start], "until": [end], "min_mw": 0.0, "max_mw": 0.0})

    def _search_notes(self, short: float) -> tuple[str, ...]:
        """`short` is how far a schedule's margin lies below what the solver could not rule out."""
        if short < 1:
            return ()
        return (
            f"The search was cut short, and another schedule may earn up to {short:,.0f} "
            f"{self.market.currency} more over all its days.",
        )

    def _with_limits(self, columns: dict[str, object]) -> Self:
        added = pd.DataFrame(columns)
        return replace(self, limits=pd.concat([self.limits, added]) if len(self.limits) else added)
