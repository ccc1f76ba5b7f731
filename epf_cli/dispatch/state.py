"""The state from which a schedule starts: as the asset's file dates it, or as yesterday's bids left it."""

from dataclasses import dataclass
from datetime import date, datetime
from hashlib import sha256
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, TypeAdapter, ValidationError

from epf_cli.cache.files import write_text
from epf_cli.cache.store import Store
from epf_cli.data.view import Known
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import State
from epf_cli.dispatch.orders import Order, accepted
from epf_cli.dispatch.prices import Prices, order_limits
from epf_cli.dispatch.schedule import Horizon
from epf_cli.errors import BadInputError
from epf_cli.market import clock
from epf_cli.market.auction import gate_closure

_DAYS_KEPT = 3


@dataclass(frozen=True)
class Start:
    state: State
    source: Literal["undated", "dated", "carried over"]
    time: datetime | None = None
    """When the state holds."""
    stale: tuple[str, ...] = ()


class _KeptOrder(BaseModel):
    quantity_mw: list[float]
    limit_price: float
    group: int | None


class _KeptDay(BaseModel):
    minutes: Literal[15, 60]
    before: State
    orders: list[_KeptOrder]


_KEPT = TypeAdapter(dict[date, _KeptDay])


def starting_state(
    asset: Asset, prices: Prices, cost: Cost, known: Known | None, store: Store | None
) -> Start:
    """A state that the file dates to the schedule's start comes before one that is carried over."""
    state, timezone = asset.description.state, asset.market.timezone
    start = clock.day_start(prices.day, timezone)
    dated = _moment(state.time, asset.description.timezone or timezone) if state.time else None
    if dated == start:
        return Start(state, "dated", start)
    cause = f"it is that of {clock.describe(dated, timezone)}" if dated else "it has no date"
    if state.carry_over:
        try:
            return Start(_carried(asset, prices, cost, known, store), "carried over", start)
        except BadInputError as error:
            cause += f", and cannot be carried over. {str(error).rstrip('.')}"
    elif dated is None:
        return Start(state, "undated")
    stale = (
        f"The state of {asset.name} is stale: {cause}. In its file, give [state] as it will be at "
        f"{clock.describe(start, timezone)}, with time = {prices.day}."
    )
    return Start(state, "dated" if dated else "undated", dated, (stale,))


def keep_bids(store: Store, asset: Asset, prices: Prices, start: Start, orders: list[Order]) -> None:
    """Keeps what carrying over will need. Bids from after gate closure cannot be the ones that were placed.

    Nor are bids kept that rest on a stale state, which would come back the next day as a sound one.
    """
    if not asset.description.state.carry_over or start.stale:
        return
    if clock.now() > gate_closure(asset.market, prices.day):
        return
    before = start.state.model_copy(update={"time": None})
    kept = [
        _KeptOrder(quantity_mw=one.quantity_mw.tolist(), limit_price=one.limit_price, group=one.group)
        for one in orders
    ]
    with store.cache.writing():
        try:
            days = _kept_days(store, asset)
        except BadInputError:
            days = {}
        days[prices.day] = _KeptDay.model_construct(minutes=prices.minutes, before=before, orders=kept)
        newest = {day: days[day] for day in sorted(days)[-_DAYS_KEPT:]}
        write_text(_KEPT.dump_json(newest, exclude_unset=True).decode(), _path(store, asset))


def _moment(time: datetime | date, timezone: str) -> datetime:
    if not isinstance(time, datetime):
        return clock.day_start(time, timezone)
    return time if time.tzinfo else clock.moment(time.date(), time.time(), timezone)


def _path(store: Store, asset: Asset) -> Path:
    """An asset's name may hold anything, so it is no file name."""
    return store.path / "bids" / f"{sha256(asset.name.encode()).hexdigest()[:16]}.json"


def _kept_days(store: Store, asset: Asset) -> dict[date, _KeptDay]:
    path = _path(store, asset)
    try:
        return _KEPT.validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError:
        raise BadInputError(f"{path} is damaged.") from None


def _carried(asset: Asset, prices: Prices, cost: Cost, known: Known | None, store: Store | None) -> State:
    day = prices.day - clock.DAY
    if store is None or (kept := _kept_days(store, asset).get(day)) is None:
        raise BadInputError(
            f"No bids for {day} were written in time. Those from after its gate closure, as with --issued, "
            "or from a stale state do not count."
        )
    times = clock.intervals(day, day, asset.market.timezone, kept.minutes)
    paid = _paid(known, times, kept.minutes)
    if np.isnan(paid).any():
        raise BadInputError(f"The prices of {day} are missing.")
    orders = [Order(np.array(one.quantity_mw), one.limit_price, one.group) for one in kept.orders]
    position = accepted(orders, np.clip(paid, *order_limits(asset.market, day)))
    later = prices.expected.resample(f"{kept.minutes}min").mean().ffill()
    horizon = Horizon.of(pd.concat([pd.Series(paid, times), later]), kept.minutes, cost)
    return asset.state_after(asset.deliver(position, horizon, kept.before), kept.before)


def _paid(known: Known | None, times: pd.DatetimeIndex, minutes: int) -> np.ndarray:
    if known is None:
        return np.full(len(times), np.nan)
    hours = np.unique(clock.hour_numbers(times))
    hourly = known.at("price", hours)
    if minutes == 60:
        return hourly
    quarters = known.quarter_prices(hours)
    return np.where(np.isnan(quarters), hourly[:, None], quarters).ravel()
