"""What follows from the book: each day's trades, what the asset delivered of them, and its next state."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache, cached_property

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.dispatch.asset import Asset, Conditions
from epf_cli.dispatch.book import Book, Entry, Source
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import State
from epf_cli.dispatch.orders import accepted
from epf_cli.dispatch.prices import order_limits
from epf_cli.dispatch.schedule import Horizon, Schedule
from epf_cli.errors import BadInputError
from epf_cli.market import clock

REVIEWED_DAYS = 14
"""An outage, a price or an exchange's result that comes this many days late still corrects the state."""


@dataclass(frozen=True)
class Start:
    """An asset at the midnight before a day."""

    state: State
    """If the source is unknown, the file's, for want of a better one."""
    source: Source
    time: datetime | None = None
    problem: str = ""
    """Why the state is unknown, and how to give it."""

    @property
    def is_known(self) -> bool:
        return self.source != "unknown"


@dataclass(frozen=True)
class SettledDay:
    asset: Asset
    """With that day's limits."""
    entry: Entry
    start: Start
    horizon: Horizon
    """With the auction's prices, which are NaN if only the exchange's result has come."""
    traded_mw: Floats
    delivered: Schedule

    @property
    def open_mw(self) -> Floats:
        return (self.traded_mw - self.delivered.output_mw).round(6) + 0.0

    @cached_property
    def margins(self) -> Floats:
        """What is open is bought back at the auction's price, so only what is delivered earns anything."""
        price = self.horizon.price
        alternative = self.asset.alternative(replace(self.horizon, price=np.nan_to_num(price)))
        return self.delivered.margins(price) - alternative.margins(price)

    @property
    def table(self) -> pd.DataFrame:
        columns = {
            "asset": self.asset.name,
            "time": self.horizon.times,
            "price": self.horizon.price,
            "traded_mw": self.traded_mw,
            "output_mw": self.delivered.output_mw,
            "open_mw": self.open_mw,
            "margin": self.margins.round(6) + 0.0,
        }
        return pd.DataFrame(columns | self.delivered.details)

    @property
    def revised(self) -> dict[str, list[float]]:
        """What the asset's tables say of the day, where that is not what was booked."""
        day, booked = self.entry.day, self.entry.conditions
        now = self.asset.conditions(clock.intervals(day, day, self.asset.market.timezone, 15))
        # Limits are left out, since one that leaves the files again was withdrawn.
        tables = {name: now[name].tolist() for name in booked.keys() & now.keys() - {"min_mw", "max_mw"}}
        return {name: values for name, values in tables.items() if values != booked[name]}

    @property
    def state_after(self) -> State:
        return self.asset.state_after(self.delivered, self.start.state)


class UnsettledError(BadInputError):
    """What an asset traded on a day is not known."""


def file_state(asset: Asset) -> str:
    return asset.description.state.model_dump_json(exclude={"carry_over"})


def state_in_file(asset: Asset, day: date, cause: str = "") -> Start:
    """The file's state if it is dated for `day`, or if it has no date and there is no `cause` to doubt it."""
    state, timezone = asset.description.state, asset.market.timezone
    midnight = clock.day_start(day, timezone)
    dated = _moment(state.time, asset.description.timezone or timezone) if state.time else None
    if dated == midnight:
        return Start(state, "dated", midnight)
    if not asset.has_state or not (dated or cause):
        return Start(state, "undated")
    if dated and not cause:
        cause = f"Its [state] is that of {clock.describe(dated, timezone)}."
    keys = " and ".join(key for key in asset.description.state_keys if key != "on")
    problem = (
        f"The state of {asset.name} is unknown. In its file, give [state] with time = {day}, and with {keys} "
        f"as at {clock.describe(midnight, timezone)}. {cause}"
    )
    return Start(state, "unknown", None, problem)


def _moment(time: datetime | date, timezone: str) -> datetime:
    if not isinstance(time, datetime):
        return clock.day_start(time, timezone)
    return time if time.tzinfo else clock.moment(time.date(), time.time(), timezone)


class Ledger:
    """One asset's days in the book, up to `last_day`, with its limits as they now stand.

    Each day's entry holds the state that it started from. That is worked out again only if something has
    changed on one of the days before it, such as an outage that was entered afterwards.
    """

    def __init__(
        self, asset: Asset, book: Book, known: View | None, last_day: date, cost: Cost | None = None
    ) -> None:
        """`known` has the auction's prices. A `cost` takes the place of the booked ones."""
        self.asset, self.book, self.known, self.last_day, self._cost = asset, book, known, last_day, cost
        self.settled, self._has_changed = cache(self._settled), cache(self._changed)

    def start(self, day: date) -> Start:
        """The state for a new schedule or booking, by the rules in docs/dispatch.md."""
        asset, in_file = self.asset, state_in_file(self.asset, day)
        follows_book = asset.has_state and asset.description.state.carry_over
        if in_file.source == "dated" or not follows_book or self.book.namesake(asset):
            return in_file
        if next(self.book.newest_first(asset.name, before=day), None) is None:
            return in_file
        yesterday = self.book.entry(asset.name, day - clock.DAY)
        if yesterday and yesterday.file_state not in (None, file_state(asset)):
            return state_in_file(asset, day, f"Its [state] has been edited since {yesterday.day} was booked.")
        return self._carried_into(day)

    def corrected_entries(self) -> list[Entry]:
        """The entries before `last_day` that lack a change, brought up to date for the book."""
        entries = []
        for day in (self.last_day - back * clock.DAY for back in range(REVIEWED_DAYS, 0, -1)):
            if (entry := self.book.entry(self.asset.name, day)) and self._has_changed(day):
                start = self._booked_start(entry)
                conditions = {name: values.tolist() for name, values in self._conditions(entry).items()}
                update = {
                    "state": start.state,
                    "source": start.source,
                    "conditions": conditions,
                    "revised": {},
                }
                entries.append(entry.model_copy(update=update))
        return entries

    def _carried_into(self, day: date) -> Start:
        try:
            before = self.settled(day - clock.DAY)
        except BadInputError as error:
            return state_in_file(self.asset, day, str(error))
        if not before.start.is_known:
            return state_in_file(self.asset, day, f"It was not known on {before.entry.day} either.")
        return Start(before.state_after, "carried over", clock.day_start(day, self.asset.market.timezone))

    def _settled(self, day: date) -> SettledDay:
        if (entry := self.book.entry(self.asset.name, day)) is None:
            raise self._no_bids(day)
        traded, minutes = self._traded(entry)
        asset, start = self._as_on(entry), self._booked_start(entry)
        booked = Cost(entry.cost[0], (), entry.cost[1]) if entry.cost else None
        cost = self._cost or booked or asset.cost(self.known)
        horizon = Horizon.of(self._prices(day, minutes), minutes, cost)
        delivered = asset.deliver(traded, replace(horizon, price=np.nan_to_num(horizon.price)), start.state)
        if any(np.isnan(values).any() for values in self.asset.conditions(self._times(day, 15)).values()):
            note = "Its table no longer covers this day, so the figures in the book stand in."
            delivered = replace(delivered, notes=(*delivered.notes, note))
        return SettledDay(asset, entry, start, horizon, traded, delivered)

    def _booked_start(self, entry: Entry) -> Start:
        day, in_file = entry.day, state_in_file(self.asset, entry.day)
        if in_file.source == "dated" or not self.asset.has_state:
            return in_file
        if self._follows(entry) and (entry.source == "unknown" or self._has_changed(day - clock.DAY)):
            return self._carried_into(day)
        if entry.source == "unknown":
            return state_in_file(self.asset, day, "It was not known when that day was booked.")
        return Start(entry.state, entry.source, clock.day_start(day, self.asset.market.timezone))

    def _follows(self, entry: Entry) -> bool:
        """Whether its state is to come from the day before."""
        before = self.book.entry(entry.asset, entry.day - clock.DAY)
        if before is None or (self.last_day - before.day).days > REVIEWED_DAYS:
            return False
        return entry.source in ("carried over", "unknown") and before.file_state in (None, entry.file_state)

    def _changed(self, day: date) -> bool:
        """Whether the day ends otherwise than the book has it, for a change on that day or an earlier one."""
        if (entry := self.book.entry(self.asset.name, day)) is None:
            return False
        try:
            now = self._conditions(entry)
        except UnsettledError:
            return False
        same = (np.array_equal(now[name], entry.conditions.get(name, []), equal_nan=True) for name in now)
        if entry.revised or not all(same):
            return True
        return self._follows(entry) and self._has_changed(day - clock.DAY)

    def _conditions(self, entry: Entry) -> Conditions:
        traded, minutes = self._traded(entry)
        quarters = self._times(entry.day, 15)
        return self._as_on(entry).conditions(quarters) | {"traded_mw": traded.repeat(minutes // 15)}

    @cached_property
    def _newest_day(self) -> date:
        """The day that is being bid for. The day before it is under way, and all earlier ones are over."""
        return max(self.last_day, next(self.book.newest_first(self.asset.name), date.min))

    def _as_on(self, entry: Entry) -> Asset:
        booked = {name: np.array(values) for name, values in (entry.conditions | entry.revised).items()}
        is_over = entry.day < self._newest_day - clock.DAY
        return self.asset.recalling(self._times(entry.day, 15), booked, is_over)

    def _traded(self, entry: Entry) -> tuple[Floats, int]:
        """The net quantities, and the minutes of their intervals."""
        if entry.traded_mw is not None:
            hours = np.array(entry.traded_mw).reshape(-1, 4)
            by_hour = entry.minutes == 60 and not np.ptp(hours, axis=1).any()
            return (hours[:, 0], 60) if by_hour else (hours.ravel(), 15)
        if (bids := entry.bids) is None:
            raise self._no_bids(entry.day, entry.withdrawn)
        prices = self._prices(entry.day, entry.minutes).to_numpy()
        if bids and np.isnan(prices).any():
            raise UnsettledError(
                f"The prices of {entry.day} are missing or doubted, so what {entry.asset} traded is not "
                "known. Add them, or give the exchange's result with epf settle --traded."
            )
        # A price beyond the limits shows that they have moved, and orders at any price with them.
        return accepted(
            bids, np.clip(prices, *(entry.price_limits or self._limits(entry.day)))
        ), entry.minutes

    def _limits(self, day: date) -> tuple[float, float]:
        return order_limits(
            self.asset.market, day, self.book.store.cache.settings.exchange_of(self.asset.market)
        )

    def _no_bids(self, day: date, withdrawn: bool = False) -> UnsettledError:
        cause = "The last run before the auction had no bids" if withdrawn else "The book has no bids"
        return UnsettledError(
            f"{cause} of {self.asset.name} for {day}. Give what it traded with epf settle --traded."
        )

    def _times(self, day: date, minutes: int) -> pd.DatetimeIndex:
        return clock.intervals(day, day, self.asset.market.timezone, minutes)

    def _prices(self, day: date, minutes: int) -> pd.Series:
        """NaN where they are missing or doubted. An hourly price holds for its quarters."""
        times = self._times(day, minutes)
        if self.known is None:
            return pd.Series(np.nan, times)
        hours = np.unique(clock.hour_numbers(times))
        hourly = self.known.at("price", hours)
        if minutes == 60:
            return pd.Series(hourly, times)
        quarters = self.known.quarter_prices(hours)
        return pd.Series(np.where(np.isnan(quarters), hourly[:, None], quarters).ravel(), times)
