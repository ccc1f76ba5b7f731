"""The exchanges' products on the day-ahead price, and the spreads between markets.

A product settles at the mean price over its hours. Its expected price is the mean of the forecast's `mean`
over those hours. Its band cannot be had from the hours' bands, since their errors partly cancel: we take the
product's price on each path, and then the quantiles over the paths.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.errors import BadInputError
from epf_cli.forecasting.issue import Forecast, issue
from epf_cli.forecasting.joint_paths import PATHS, joint_paths
from epf_cli.forecasting.memo import Memo
from epf_cli.market import clock
from epf_cli.market.auction import in_peak_hours
from epf_cli.market.choices import MOST_DAYS
from epf_cli.market.clock import DAY
from epf_cli.market.zones import Market
from epf_cli.models.table import ModelChoice

BAND = {"q10": 0.1, "q50": 0.5, "q90": 0.9}
_MONDAY, _SATURDAY = 0, 5


@dataclass(frozen=True)
class Product:
    """The mean price over some market days, or over their peak hours."""

    name: str
    first_day: date
    last_day: date
    timezone: str

    @cached_property
    def hours(self) -> pd.DatetimeIndex:
        hours = clock.intervals(self.first_day, self.last_day, self.timezone)
        return hours[in_peak_hours(hours, self.timezone)] if self.name.endswith("-peak") else hours


@dataclass(frozen=True)
class Value:
    """A price or a sum of money: what it is expected to be, and what it is on each path."""

    mean: float
    paths: Floats

    def __add__(self, other: "Value") -> "Value":
        return Value(self.mean + other.mean, self.paths + other.paths)

    def __mul__(self, factor: float) -> "Value":
        return Value(self.mean * factor, self.paths * factor)

    @property
    def figures(self) -> dict[str, float]:
        return {"mean": self.mean, **dict(zip(BAND, np.quantile(self.paths, [*BAND.values()]), strict=True))}


def next_week(known: View) -> tuple[date, date]:
    """Monday and Sunday of the calendar week after that of the issue day."""
    monday = _next(known, _MONDAY)
    return monday, monday + 6 * DAY


def products_of(views: Sequence[View]) -> list[Product]:
    """Each day that is still open up to next week's end, the coming weekend, and next week."""
    (monday, sunday), saturday = next_week(views[0]), _next(views[0], _SATURDAY)
    days = pd.date_range(min(view.first_day for view in views), sunday).date
    spans = [
        *((name, day, day) for name in ("day-base", "day-peak") for day in days),
        ("weekend-base", saturday, saturday + DAY),
        ("week-base", monday, sunday),
        ("week-peak", monday, monday + 4 * DAY),
    ]
    return [Product(*span, views[0].market.timezone) for span in spans]


def market_names(markets: Sequence[Market]) -> list[str]:
    """The markets' names, and then that of each pair's spread, like DE/FR."""
    for other in markets[1:]:
        if (other.timezone, other.currency) != (markets[0].timezone, markets[0].currency):
            raise BadInputError(
                f"{markets[0].name} and {other.name} differ in their currency or their delivery day, "
                "so they have no spread. Give each a command of its own."
            )
    names = [market.name for market in markets]
    return [*names, *map("/".join, combinations(names, 2))]


def priced_days(known: View) -> tuple[date, date]:
    """The first and the last day on which power can be valued: from the issue day to the forecast's end.

    The forecast always has at least its greatest usual length, whatever the weekday, so that the forecasts
    of successive days can reuse each other's fits.
    """
    today = clock.market_day(known.issued, known.market.timezone)
    return min(today, known.first_day), max(known.first_day + (MOST_DAYS - 1) * DAY, next_week(known)[1])


def forecast_for_products(
    known: View, choice: ModelChoice, memo: Memo, minutes: int | None = None
) -> Forecast:
    """A forecast that reaches the end of next week, at least."""
    return issue(known, choice, (priced_days(known)[1] - known.first_day).days + 1, minutes, memo)


class Curves:
    """Several markets' price curves, on which products and loads are valued.

    A curve is the auction's price as far as that is out, and then the forecast: its mean, and its paths.
    """

    def __init__(self, forecasts: Sequence[Forecast]) -> None:
        self.forecasts = forecasts
        self.names = market_names([one.known.market for one in forecasts])
        self.products = products_of([one.known for one in forecasts])
        first_day = min(priced_days(one.known)[0] for one in forecasts)
        self._curves = {
            one.known.market.name: _Curve(one, paths, first_day)
            for one, paths in zip(forecasts, joint_paths(forecasts, PATHS), strict=True)
        }

    def price(self, market: str, product: Product) -> Value:
        """`market` may be a spread: DE/FR is DE less FR."""
        hours = clock.hour_numbers(product.hours)
        first, *second = (self._curves[name].mean_over(hours) for name in market.split("/"))
        return first + second[0] * -1 if second else first

    def cost(self, market: str, megawatts: pd.Series) -> Value:
        """The cost of buying this power in the auction. `megawatts` has a value for each quarter hour."""
        return self._curves[market].cost(megawatts)

    def prices(self) -> Iterator[tuple[str, Product, Value]]:
        return (
            (name, product, self.price(name, product)) for name in self.names for product in self.products
        )


def product_row(market: str, product: Product, price: Value) -> dict[str, object]:
    """`start` is the first instant of delivery, and `end` the first after it."""
    hours = product.hours
    return {
        "market": market,
        "product": product.name,
        "start": hours[0],
        "end": hours[-1] + clock.HOUR,
    } | price.figures


class _Curve:
    """One market's curve, with a row for each of the forecast's intervals from the start of `first_day`."""

    def __init__(self, forecast: Forecast, paths: Floats, first_day: date) -> None:
        known, self._parts = forecast.known, 60 // forecast.minutes
        self._first_hour = min(clock.first_hour(first_day, known.market.timezone), known.start)
        hours = np.arange(self._first_hour, known.start)
        paid = known.at("price", hours)[:, None].repeat(self._parts, axis=1)
        if self._parts > 1:
            paid = np.where(np.isnan(quarters := known.quarter_prices(hours)), paid, quarters)
        self._mean = np.concatenate([paid.ravel(), forecast.table["mean"]])
        self._paths = np.concatenate([paid.reshape(-1, 1).repeat(len(paths), axis=1), paths.T])

    def mean_over(self, hours: np.ndarray) -> Value:
        rows = ((hours - self._first_hour)[:, None] * self._parts + np.arange(self._parts)).ravel()
        return Value(float(self._mean[rows].mean()), self._paths[rows].mean(axis=0))

    def cost(self, megawatts: pd.Series) -> Value:
        elapsed = megawatts.index - clock.hour_start(self._first_hour)
        rows, energy = np.asarray(elapsed // (clock.HOUR / self._parts)), megawatts.to_numpy(float) / 4
        return Value(float(energy @ self._mean[rows]), energy @ self._paths[rows])


def _next(known: View, weekday: int) -> date:
    """The first day after the issue day that falls on this weekday."""
    today = clock.market_day(known.issued, known.market.timezone)
    return today + DAY * ((weekday - today.weekday() - 1) % 7 + 1)
