"""What the booked days have earned, beside what perfect foresight would have."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import groupby

import numpy as np
import pandas as pd

from epf_cli.data.view import View
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.book import Book
from epf_cli.dispatch.schedule import Horizon
from epf_cli.dispatch.state import Ledger, SettledDay
from epf_cli.errors import BadInputError
from epf_cli.market import clock

EARNINGS_DAYS = 30


@dataclass(frozen=True)
class Earnings:
    first: date
    last: date
    assets: pd.DataFrame
    """`asset`, the `days` that count, `margin`, `perfect_foresight` and `share`."""


def recent_earnings(assets: Sequence[Asset], book: Book, known: View) -> Earnings | None:
    """Of the 30 days up to the last booked one with prices, as far as their states and trades are known."""
    assets = [asset for asset in assets if not book.namesake(asset)]
    newest = [day for asset in assets if (day := next(book.newest_first(asset.name, known.first_day), None))]
    if not newest:
        return None
    span = [max(newest) - back * clock.DAY for back in reversed(range(EARNINGS_DAYS))]
    rows, counted = [], set[date]()
    for asset in assets:
        ledger, days = Ledger(asset, book, known, span[-1]), list[SettledDay]()
        for day in span:
            with suppress(BadInputError):
                if (one := ledger.settled(day)).start.is_known and not np.isnan(one.horizon.price).any():
                    days.append(one)
        if days:
            # Days on either side of a gap are taken apart, since nobody knows what the asset did in it.
            stretches = groupby(enumerate(days), lambda pair: pair[1].entry.day.toordinal() - pair[0])
            perfect = sum(_perfect_margin(asset, [one for _, one in stretch]) for _, stretch in stretches)
            rows.append((asset.name, len(days), sum(one.margins.sum() for one in days), perfect))
            counted |= {one.entry.day for one in days}
    if not rows:
        return None
    table = pd.DataFrame(rows, columns=["asset", "days", "margin", "perfect_foresight"])
    table["share"] = table["margin"] / table["perfect_foresight"].where(table["perfect_foresight"] > 0)
    return Earnings(min(counted), max(counted), table)


def _perfect_margin(asset: Asset, days: list[SettledDay]) -> float:
    """From the same state, and with the same outages. NaN if no schedule could have kept to them."""
    first, last, timezone = days[0].entry.day, days[-1].entry.day, asset.market.timezone
    minutes = min(one.horizon.minutes for one in days)
    price, power_cost, heat_cost = (
        np.concatenate([getattr(one.horizon, name).repeat(one.horizon.minutes // minutes) for one in days])
        for name in ("price", "power_cost", "heat_cost")
    )
    horizon = Horizon(clock.intervals(first, last, timezone, minutes), minutes, price, power_cost, heat_cost)
    by_day = [
        one.asset.conditions(clock.intervals(one.entry.day, one.entry.day, timezone, 15)) for one in days
    ]
    conditions = {name: np.concatenate([own[name] for own in by_day]) for name in by_day[0]}
    asset = asset.recalling(clock.intervals(first, last, timezone, 15), conditions, is_over=True)
    try:
        return (
            asset.perfect_margin(horizon, days[0].start.state)
            - asset.alternative(horizon).margins(price).sum()
        )
    except BadInputError:
        return np.nan
