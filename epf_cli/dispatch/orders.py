"""Orders for the day-ahead auction, and which of them it accepts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from epf_cli.cache.settings import Exchange
from epf_cli.data.column import Floats

COLUMNS = ["asset", "order", "type", "group", "time", "limit_price", "quantity_mw"]
DIGITS = 6
"""Quantities and prices are rounded to these decimals, which only removes the noise of arithmetic."""
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Lots:
    """Rounds quantities to whole lots of `mw`."""

    mw: float

    def down(self, quantity_mw: ArrayLike) -> Floats:
        return (np.floor(np.asarray(quantity_mw) / self.mw + _ROUNDING) * self.mw).round(DIGITS)

    def up(self, quantity_mw: ArrayLike) -> Floats:
        return 0 - self.down(-np.asarray(quantity_mw))

    def nearest(self, quantity_mw: ArrayLike) -> Floats:
        return self.down(np.asarray(quantity_mw) + self.mw / 2)


@dataclass(frozen=True)
class Auction:
    """The auction of the first day of a horizon."""

    floor: float
    cap: float
    paths: Floats
    """Prices that it may give, as [path, interval]."""
    exchange: Exchange = field(default_factory=Exchange)

    @property
    def rows(self) -> int:
        return self.paths.shape[1]

    @property
    def lots(self) -> Lots:
        return Lots(self.exchange.lot_mw)

    def on_tick(self, price: float) -> float:
        return round(round(price / self.exchange.price_tick) * self.exchange.price_tick, DIGITS)


@dataclass(frozen=True)
class Order:
    quantity_mw: Floats
    """For each interval of the day, selling positive. An order either sells or buys."""
    limit_price: float
    group: int | None = None
    """The exclusive group of a block. An order without one is a limit order for each interval."""

    @property
    def sells(self) -> bool:
        return bool(self.quantity_mw.sum() > 0)

    def takes_any_price(self, floor: float, cap: float) -> bool:
        return self.limit_price <= floor if self.sells else self.limit_price >= cap


def order(quantity_mw: Floats, limit_price: float, auction: Auction, group: int | None = None) -> list[Order]:
    """The order on the exchange's ticks, or none if it is empty or no price of the auction would meet it."""
    quantity, limit = auction.lots.nearest(quantity_mw), auction.on_tick(limit_price)
    if limit_price in (auction.floor, auction.cap):
        limit = limit_price
    if not quantity.any() or (limit > auction.cap if quantity.sum() > 0 else limit < auction.floor):
        return []
    return [Order(quantity, min(max(limit, auction.floor), auction.cap), group)]


def at_any_price(position_mw: Floats, auction: Auction) -> list[Order]:
    return [
        *order(np.maximum(position_mw, 0), auction.floor, auction),
        *order(np.minimum(position_mw, 0), auction.cap, auction),
    ]


def between(low_mw: Floats, high_mw: Floats, limit_price: float, auction: Auction) -> list[Order]:
    """Limit orders for the net quantity `high_mw` from `limit_price` up, and for `low_mw` below it.

    At no price do they both buy and sell in one interval.
    """
    certain = np.clip(0, low_mw, high_mw)
    just_below = auction.on_tick(limit_price) - auction.exchange.price_tick
    return [
        *at_any_price(certain, auction),
        *order(high_mw - certain, limit_price, auction),
        *order(low_mw - certain, just_below, auction),
    ]


def group_count(orders: Sequence[Order]) -> int:
    return len({one.group for one in orders} - {None})


def accepted(orders: Sequence[Order], prices: Floats) -> Floats:
    """The net quantity of each interval, if no block is rejected paradoxically.

    `prices` are [interval] or [path, interval], and so is the result.
    """
    position = np.zeros(prices.shape)
    for one in orders:
        if one.group is None:
            position += one.quantity_mw * (one.quantity_mw * (prices - one.limit_price) >= -_ROUNDING)
    for group in {one.group for one in orders} - {None}:
        blocks = [one for one in orders if one.group == group]
        quantities = np.array([one.quantity_mw for one in blocks])
        surplus = prices @ quantities.T - quantities.sum(axis=1) * [one.limit_price for one in blocks]
        in_the_money = surplus.max(axis=-1, keepdims=True) >= -_ROUNDING
        position += quantities[surplus.argmax(axis=-1)] * in_the_money
    return position.round(DIGITS) + 0.0


def order_names(asset: str, day: date, orders: Sequence[Order]) -> list[tuple[str, str | None]]:
    """The name of each order, and of its group. Both are unique across assets and days."""
    counts: Counter[int | None] = Counter()
    names: list[tuple[str, str | None]] = []
    for one in orders:
        counts[one.group] += 1
        if one.group is None:
            names.append((f"{asset} {day} L{counts[None]}", None))
        else:
            group = f"{asset} {day} G{one.group}"
            names.append((f"{group} B{counts[one.group]:02}", group))
    return names


def orders_table(asset: str, day: date, times: pd.DatetimeIndex, orders: Sequence[Order]) -> pd.DataFrame:
    """A row for each order and interval with a quantity."""
    labels = [(name, "block" if group else "limit", group) for name, group in order_names(asset, day, orders)]
    quantities = np.array([one.quantity_mw for one in orders]).reshape(-1, len(times))
    number, row = np.nonzero(quantities)
    texts = np.array(labels, object).reshape(-1, 3)[number].T
    values = (
        pd.array([asset] * len(row), "str"),
        *(pd.array(text, "str") for text in texts),
        times[row],
        np.array([one.limit_price for one in orders], float)[number],
        quantities[number, row],
    )
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
