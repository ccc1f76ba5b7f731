"""A portfolio's bids: which assets get the exclusive groups, what they may earn, and how to hand them in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.descriptions import State
from epf_cli.dispatch.orders import DIGITS, Auction, Order, accepted, group_count, order_names, orders_table
from epf_cli.dispatch.schedule import Horizon
from epf_cli.errors import BadInputError
from epf_cli.market import clock

MOST_CURVE_PRICES = 200

Bidder = Callable[[int], list[Order]]
"""An asset's orders, given the most exclusive groups that it may use."""


def within_groups(
    wanted: Sequence[list[Order]], bidders: Sequence[Bidder], auction: Auction, groups: int | None
) -> list[list[Order]]:
    """Each asset's orders, with no more than `groups` exclusive groups among them all.

    `wanted` is what each would bid with no such limit. The groups go, one by one, to whichever gains most.
    """
    if groups is None or sum(map(group_count, wanted)) <= groups:
        return list(wanted)
    choices = [
        [*(_or_else(bidder, count, orders) for count in range(group_count(orders))), orders]
        for bidder, orders in zip(bidders, wanted, strict=True)
    ]
    worth = [[_worth_of_choosing(orders, auction) for orders in own] for own in choices]
    given = [group_count(own[0]) for own in choices]
    for _ in range(groups - sum(given)):
        gains = [
            own[count + 1] - own[count] if count + 1 < len(own) else 0
            for own, count in zip(worth, given, strict=True)
        ]
        if max(gains) > 0:
            given[int(np.argmax(gains))] += 1
    if sum(given) > groups:
        raise BadInputError(
            f"The assets need {sum(given)} exclusive groups, and [exchange] leaves them {groups}."
        )
    return [own[count] for own, count in zip(choices, given, strict=True)]


def _or_else(bidder: Bidder, groups: int, wanted: list[Order]) -> list[Order]:
    """A CHP plant may meet its heat in whole lots with blocks, and yet not with limit orders."""
    try:
        return bidder(groups)
    except BadInputError:
        return wanted


def _worth_of_choosing(orders: list[Order], auction: Auction) -> float:
    """What the orders gain by following each path's prices, over trading what the mean prices accept."""

    def surplus(prices: Floats) -> Floats:
        by_group: dict[int, Floats] = {}
        total = np.zeros(len(prices))
        for one in orders:
            gains = one.quantity_mw * (prices - one.limit_price)
            if one.group is None:
                total += np.maximum(gains, 0).sum(axis=1)
            else:
                by_group[one.group] = np.maximum(by_group.get(one.group, 0), gains.sum(axis=1))
        return total + sum(by_group.values())

    return float(surplus(auction.paths).mean() - surplus(auction.paths.mean(axis=0)[None])[0])


def outcomes(
    asset: Asset, orders: list[Order], auction: Auction, paths: Floats, day: Horizon, before: State
) -> tuple[Floats, Floats]:
    """On each of the price paths, the net quantities that are accepted, and the day's margin after costs."""
    limits = (auction.floor, auction.cap)
    paths, expected = np.clip(paths, *limits), np.clip(day.price, *limits)
    positions = accepted(orders, paths)
    # A limit order's price is the cost of its quantity. That leaves few schedules to be costed.
    usual, further_costs = positions.copy(), np.zeros(len(paths))
    for one in orders:
        if one.group is None and not one.takes_any_price(*limits):
            further = accepted([one], paths) - accepted([one], expected)
            usual -= further
            further_costs += one.limit_price * further.sum(axis=1) * day.step
    costs = asset.costs_of(usual.round(6), day, before) + further_costs
    income = (positions * paths).sum(axis=1) * day.step
    return positions, income - costs - asset.alternative(day).margins(paths).sum(axis=1)


@dataclass(frozen=True)
class Bids:
    """A portfolio's orders for one auction."""

    orders: Mapping[str, list[Order]]
    """By asset."""
    day: date
    timezone: str
    minutes: int
    price_limits: tuple[float, float]
    price_tick: float

    @property
    def times(self) -> pd.DatetimeIndex:
        return clock.intervals(self.day, self.day, self.timezone, self.minutes)

    @property
    def table(self) -> pd.DataFrame:
        assets = (self.orders or {"": list[Order]()}).items()
        return pd.concat(
            [orders_table(name, self.day, self.times, own) for name, own in assets], ignore_index=True
        )

    @property
    def sheets(self) -> dict[str, pd.DataFrame]:
        """`curve` and `blocks`. Here, and only here, buying is positive."""
        limit_orders = [one for own in self.orders.values() for one in own if one.group is None]
        times = self.times.tz_convert(self.timezone)
        return {
            "curve": _curve(limit_orders, times, self.price_limits, self.price_tick),
            "blocks": _blocks(self.orders, self.day, len(times)),
        }


def _curve(
    orders: list[Order], times: pd.DatetimeIndex, limits: tuple[float, float], tick: float
) -> pd.DataFrame:
    """An exchange draws straight lines between a curve's points, so each step takes two, a tick apart."""
    steps = [one.limit_price + side for one in orders for side in (0, -tick if one.sells else tick)]
    prices = np.unique(np.clip([*limits, *steps], *limits).round(DIGITS))
    if len(prices) > MOST_CURVE_PRICES:
        raise BadInputError(
            f"The curve would need {len(prices)} prices, and an exchange takes {MOST_CURVE_PRICES}. "
            "Hand in fewer assets at a time."
        )
    bought = 0 - accepted(orders, np.tile(prices[:, None], len(times)))
    curve = pd.DataFrame(bought.T, columns=prices.tolist())
    curve.insert(0, "time", [time.isoformat() for time in times])
    curve.insert(0, "period", range(1, len(times) + 1))
    return curve


def _blocks(bids: Mapping[str, list[Order]], day: date, periods: int) -> pd.DataFrame:
    rows = []
    for asset, orders in bids.items():
        for (name, group), one in zip(order_names(asset, day, orders), orders, strict=True):
            if group:
                first, last = np.flatnonzero(one.quantity_mw)[[0, -1]]
                bought = np.full(periods, np.nan)
                bought[first : last + 1] = 0 - one.quantity_mw[first : last + 1]
                rows.append([name, group, one.limit_price, first + 1, last + 1, *bought])
    return pd.DataFrame(rows, columns=["name", "group", "price", "from", "to", *range(1, periods + 1)])
