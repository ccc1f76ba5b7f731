"""What a trader brings to the products: quotes to check, and positions and load profiles to value."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce
from math import isfinite
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.data.view import View
from epf_cli.errors import BadInputError, unknown_name
from epf_cli.forecasting.products import BAND, Curves, Product, next_week, priced_days, product_row
from epf_cli.market import clock
from epf_cli.sources.long_table import read_power
from epf_cli.sources.options import ReadOptions

_TERM = re.compile(r"(?:(?P<market>[^:]+):)?(?P<product>[^:@=]+)(?:@(?P<day>[^=]+))?=(?P<number>[^=]+)")
_LARGEST_NUMBER = 1e9


@dataclass(frozen=True)
class Term:
    """`[MARKET:]PRODUCT[@DAY]=NUMBER`: a quote's price, or a position's megawatts."""

    market: str | None
    product: str
    day: date | None
    number: float

    def covers(self, market: str, product: Product) -> bool:
        """A term that names no market applies to each market, but to no spread."""
        ours = market == self.market if self.market else "/" not in market
        return ours and product.name == self.product and self.day in (None, product.first_day)


def parse_term(
    text: str,
    option: str,
    markets: Sequence[str],
    products: Sequence[Product],
    proper_name: Callable[[str], str],
) -> Term:
    """`proper_name` gives a market's name from any spelling of it."""
    found = _TERM.fullmatch(text.strip())
    try:
        number = float(found["number"]) if found else np.nan
    except ValueError:
        number = np.nan
    if not found or not isfinite(number) or abs(number) > _LARGEST_NUMBER:
        raise BadInputError(
            f"{option} {text!r}: give a product and a number, like week-base=85.5, DE/FR:week-peak=12 "
            "or day-base@2024-10-24=90."
        )
    name = found["product"].strip().lower()
    starts = [product.first_day for product in products if product.name == name]
    if not starts:
        raise unknown_name("product", name, dict.fromkeys(product.name for product in products))
    market = found["market"] and "/".join(proper_name(part.strip()) for part in found["market"].split("/"))
    if market and market not in markets:
        raise BadInputError(f"{option} {text!r}: the markets are {', '.join(markets)}. Change --market.")
    day = clock.parse_day(found["day"], option) if found["day"] else None
    if day and day not in starts:
        span = f"on {starts[0]}" if len(starts) == 1 else f"from {starts[0]} to {starts[-1]}"
        raise BadInputError(f"{option} {text!r}: {name} starts {span}.")
    return Term(market, name, day, number)


def check_position(position: Term, markets: Sequence[str], products: Sequence[Product]) -> None:
    """Refuses a position that could mean several markets or days."""
    if sum(position.covers(market, product) for market in markets for product in products) > 1:
        day = f"@{products[0].first_day}" if position.product.startswith("day-") else ""
        example = f"{position.market or markets[0]}:{position.product}{day}={position.number:g}"
        raise BadInputError(f"A position is in one product of one market. Type it like --position {example}.")


def read_profile(path: Path, known: View, options: ReadOptions) -> tuple[pd.Series, list[str]]:
    """A load in MW by the quarter hour, and a warning if only a part of the file is taken.

    A table that reaches beyond the days with a price or a forecast, such as a year's, is cut to next week.
    """
    timezone, load = known.market.timezone, read_power(path, known.market, options, "load")
    first, last = priced_days(known)
    start, end = (clock.market_day(moment, timezone) for moment in load.index[[0, -1]])
    quarters, warnings = pd.date_range(*load.index[[0, -1]], freq="15min"), []
    if start < first or end > last:
        beyond = f"{path} runs from {start} to {end}, and prices and forecast only from {first} to {last}."
        monday, sunday = next_week(known)
        if start > monday or end < sunday:
            raise BadInputError(f"{beyond} Cut it to those days.")
        quarters = clock.intervals(monday, sunday, timezone, 15)
        warnings.append(f"{beyond} Only next week is valued, {monday} to {sunday}.")
    # A gap would pass for no load.
    if len(gaps := quarters.difference(load.index)):
        raise BadInputError(
            f"{path} has no load for {clock.describe(gaps[0], timezone)}. Write 0 where there is none."
        )
    return load[quarters], warnings


def products_table(curves: Curves, quotes: Sequence[Term] = ()) -> pd.DataFrame:
    """The table of docs/products.md. Of two quotes for one product, the more specific one counts."""
    quotes = sorted(quotes, key=lambda quote: (quote.day is not None, quote.market is not None))
    rows = []
    for market, product, price in curves.prices():
        rows.append(product_row(market, product, price))
        for quote in (quote for quote in quotes if quote.covers(market, product)):
            rows[-1] |= {"quote": quote.number, "chance_above": (price.paths > quote.number).mean()}
    return pd.DataFrame(rows)


def costs_table(curves: Curves, positions: Sequence[Term], profiles: Mapping[str, pd.Series]) -> pd.DataFrame:
    """`item, market, start, end, energy_mwh, mean, q10, q50, q90`: each one's cost, and that of all together.

    A sale has a negative energy, and its revenue is a negative cost. The profiles are in the first market.
    """
    home, rows, costs = curves.names[0], [], []
    for name, load in profiles.items():
        rows.append((name, home, load.index[0], load.index[-1] + clock.HOUR / 4, load.sum() / 4))
        costs.append(curves.cost(home, load))
    for position in positions:
        market, product = next((m, p) for m in curves.names for p in curves.products if position.covers(m, p))
        energy = position.number * len(product.hours)
        name = f"{position.number:g} MW {product.name} from {product.first_day}"
        rows.append((name, market, product.hours[0], product.hours[-1] + clock.HOUR, energy))
        costs.append(curves.price(market, product) * energy)
    if len(rows) > 1:
        _, markets, starts, ends, energies = zip(*rows, strict=True)
        # A spread buys in one market what it sells in the other.
        energy = sum(energy for market, energy in zip(markets, energies, strict=True) if "/" not in market)
        rows.append(("total", "", min(starts), max(ends), energy))
        costs.append(reduce(add, costs))
    items = pd.DataFrame(rows, columns=["item", "market", "start", "end", "energy_mwh"])
    return items.join(pd.DataFrame([cost.figures for cost in costs], columns=["mean", *BAND]))
