"""A portfolio's orders as a table, and as exchanges' entry forms have them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from epf_cli.dispatch.orders import DIGITS, Order, accepted, order_names, orders_table
from epf_cli.errors import BadInputError
from epf_cli.market import clock

MOST_CURVE_PRICES = 200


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
