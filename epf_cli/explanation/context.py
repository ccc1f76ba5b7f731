"""What surrounds an event: how rare it was, who shared its price, days like it, and what we had forecast."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, partial

import numpy as np
import pandas as pd

from epf_cli.anomalies import conditions
from epf_cli.anomalies.conditions import RECENT_DAYS, YEAR_DAYS
from epf_cli.anomalies.limits import Limits, daily_limits
from epf_cli.cache.store import Store
from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, arrived
from epf_cli.features.calendar import HOLIDAY, day_facts
from epf_cli.features.selection import PARTS, WHOLE_WIND
from epf_cli.forecasting.archive import archive_index, archived_forecast
from epf_cli.market import clock
from epf_cli.market.choices import MOST_DAYS
from epf_cli.market.clock import DAY, Hours
from epf_cli.models.table import DEFAULT_MODEL

_SIMILAR_DAYS = 3
# This season and last year's are searched. The days just before are mostly the same spell of weather.
_SEASON_DAYS, _SKIPPED_DAYS = 63, 2
_SEARCHED_DAYS = YEAR_DAYS + _SEASON_DAYS
# The same weather cost far more in the gas crisis, so only days at about the same price level are compared.
_SAME_LEVEL = 0.3
# Flow-based coupling leaves small differences between zones that are hardly congested.
_SAME_PRICE, _SAME_PRICE_SHARE = 0.5, 0.01
_NOT_GENERATION = {measured for parts in PARTS.values() for measured, _ in [*parts, WHOLE_WIND]}


@dataclass(frozen=True)
class Rarity:
    """Among the hours of the year before the event's worst day."""

    dear: bool
    """Whether it is the hours as dear that are counted, or those as cheap."""
    count: int
    hours: int
    last: date | None


@dataclass(frozen=True)
class SimilarDay:
    day: date
    price: float
    """In the same hours."""


@dataclass(frozen=True)
class Generation:
    """Of one kind of plant, in MW."""

    column: str
    value: float
    normal: float


@dataclass(frozen=True)
class NeighbourPrice:
    """In the event's worst hour."""

    zone: str
    price: float
    shared: bool


@dataclass(frozen=True)
class OwnForecast:
    """For the event's worst hour."""

    model: str
    issued: datetime
    forecast: float
    q05: float
    q95: float


@dataclass(frozen=True)
class Context:
    holiday: bool
    limits: Limits | None
    """Beyond these, a price was extreme on the worst hour's day."""
    rarity: Rarity | None
    similar_days: list[SimilarDay]
    similar_in: list[str]
    plants: list[Generation]
    """The other generation, from the furthest from normal."""
    neighbour_prices: list[NeighbourPrice]
    """From the nearest to the zone's own."""
    quarter_range: tuple[float, float] | None
    own_forecast: OwnForecast | None


class ContextFinder:
    """For one market's events among these `times`."""

    def __init__(self, store: Store, data: MarketData, times: pd.DatetimeIndex) -> None:
        self._data, self._present = data, arrived(data, clock.now())
        self._limits = daily_limits(
            self._present, *clock.market_days(times[[0, -1]], data.market.timezone).date
        )
        self._archive = archive_index(store)
        self._archived = cache(partial(archived_forecast, store))

    def of(self, hours: Hours, worst: datetime, price: float) -> Context:
        """For an event's hours, whose worst had this price. Days are compared on that hour's day."""
        day = clock.market_day(worst, self._data.market.timezone)
        history = conditions.before(self._data, day)
        own = hours[(hours >= history.start) & (hours < history.slots(1, 1)[0, 0])]
        slots, quarters = clock.slot_of_hours(history.slots(0, 1), own), self._present.quarter_prices(hours)
        return Context(
            bool(day_facts(history.market.holidays, day, 1)[0, HOLIDAY] == 1),
            self._limits.get(day),
            _rarity(history, price),
            *self._similar_days(history, own, slots),
            self._plants(history, own, slots),
            self._neighbour_prices(worst, price),
            None if np.isnan(quarters).all() else (float(np.nanmin(quarters)), float(np.nanmax(quarters))),
            self._own_forecast(worst),
        )

    def _similar_days(self, history: View, own: Hours, slots: Hours) -> tuple[list[SimilarDay], list[str]]:
        """The nearest in wind, solar and demand or, where there are none, in price."""
        days = history.slots(-_SEARCHED_DAYS, _SEARCHED_DAYS)
        past, all_prices = days[:, slots], history.at("price", days)
        prices = all_prices[:, slots]
        gaps = {
            series.driver: series.values(history, past) - values
            for series in conditions.held_powers(history)
            if not np.isnan(values := series.values(self._present, own)).any()
        } or {"price": prices - self._present.at("price", own)}
        distances = np.mean(np.square([*gaps.values(), 0 * prices]), axis=(0, 2))
        levels = (
            pd.DataFrame(all_prices)
            .mean(axis="columns")
            .rolling(RECENT_DAYS, min_periods=1)
            .median()
            .to_numpy()
        )
        distances = np.where(np.abs(levels - levels[-1]) <= _SAME_LEVEL * abs(levels[-1]), distances, np.nan)
        distances[2 * _SEASON_DAYS : -_SEASON_DAYS] = np.nan
        nearest = np.argsort(distances[:-_SKIPPED_DAYS])[:_SIMILAR_DAYS]
        similar = [
            SimilarDay(history.first_day - int(len(past) - row) * DAY, prices[row].mean())
            for row in nearest
            if not np.isnan(distances[row])
        ]
        return similar, list(gaps)

    def _plants(self, history: View, own: Hours, slots: Hours) -> list[Generation]:
        plants = []
        for column in history.columns:
            if (
                kind_of(column) is Kind.ACTUAL
                and column not in _NOT_GENERATION
                and conditions.is_current(history, column)
            ):
                past = history.at(column, conditions.normal_hours(history))
                normal = conditions.normal_after(history, column, past)[0, slots].mean()
                value = self._present.at(column, own).mean()
                if not np.isnan(value + normal):
                    plants.append(Generation(column, value, float(max(normal, np.nanmin(past)))))
        return sorted(plants, key=lambda plant: -abs(plant.value - plant.normal))

    def _neighbour_prices(self, worst: datetime, price: float) -> list[NeighbourPrice]:
        hour, found = np.array([clock.hour_number(worst)]), []
        for zone in self._present.neighbours:
            theirs = self._present.neighbours[zone]
            (paid,) = theirs.at("price", hour)
            if theirs.market.currency == self._data.market.currency and not np.isnan(paid):
                shared = abs(paid - price) <= max(_SAME_PRICE, _SAME_PRICE_SHARE * abs(price))
                found.append(NeighbourPrice(zone, float(paid), bool(shared)))
        return sorted(found, key=lambda each: abs(each.price - price))

    def _own_forecast(self, hour: datetime) -> OwnForecast | None:
        """The last live forecast that covered the hour; the default model's, if there is one."""
        recent = [entry for entry in self._archive if hour - DAY * (MOST_DAYS + 2) < entry[0] < hour]
        for issued, model in sorted(
            recent, key=lambda entry: (entry[1] == DEFAULT_MODEL, entry), reverse=True
        ):
            table = self._archived(issued, model)
            rows = table[table["time"].dt.floor("h") == pd.Timestamp(hour)]
            if len(rows):
                return OwnForecast(model, issued, *rows[["forecast", "q05", "q95"]].mean())
        return None


def _rarity(history: View, price: float) -> Rarity | None:
    hours = np.arange(history.start - 24 * YEAR_DAYS, history.start)
    prices = history.at("price", hours)
    hours, prices = hours[np.isfinite(prices)], prices[np.isfinite(prices)]
    if not len(hours):
        return None
    dear = bool((prices >= price).sum() <= (prices <= price).sum())
    matching = hours[prices >= price if dear else prices <= price]
    last = (
        clock.market_day(clock.hour_start(matching[-1]), history.market.timezone) if len(matching) else None
    )
    return Rarity(dear, len(matching), len(hours), last)
