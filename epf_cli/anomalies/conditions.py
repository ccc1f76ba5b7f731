"""The series that move the price from outside, and their normals.

They are demand, wind and solar at home and abroad, the temperature, the user's own inputs and fuels.
Dispatchable generation and the neighbours' prices are not among them: they clear in the same auction, so they
follow the price and are no cause of it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from epf_cli.anomalies.names import DEMAND, NEIGHBOURS, RESERVED, TEMPERATURE
from epf_cli.data.catalogue import Kind, kind_of, variable_of
from epf_cli.data.column import Floats
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, cut_at
from epf_cli.features import normals
from epf_cli.features.megawatts import FREEZING, kelvins, megawatts
from epf_cli.features.selection import (
    PARTS,
    PAST_DAYS,
    WHOLE_WIND,
    InputSelection,
    Parts,
    fresh_fuels,
    held_parts,
)
from epf_cli.forecasting.history import MainFeatureHistory
from epf_cli.forecasting.memo import Memo
from epf_cli.market import clock
from epf_cli.market.clock import Hours
from epf_cli.market.neighbours import bordering

RECENT_DAYS, YEAR_DAYS = 28, 364
LEAST_HOURS = 7 * 24
"""How many of the recent hours an input must have to be used."""

# By how many percent power follows a rise of one percent. Ratios work in whatever unit a fuel is quoted.
_FUEL_ELASTICITIES = {"gas_price": 0.5, "coal_price": 0.1, "co2_price": 0.2}
# The auction for a day is held on the day before, when the last close is that of the day before that.
_CLOSE_DAYS_BACK = 2
_POWER_FORECASTS = {forecast for parts in PARTS.values() for _, forecast in [*parts, WHOLE_WIND]}


class Condition(ABC):
    """An hourly series that bears on the price. Several may count towards one driver."""

    @property
    @abstractmethod
    def driver(self) -> str:
        """The row of a drivers table that it counts towards."""

    @abstractmethod
    def values(self, known: View, hours: Hours) -> Floats: ...

    def normal(self, history: View, days: int) -> Floats:
        """[days, 24] from the day that follows `history`."""
        return normal_after(history, self.driver, self.values(history, normal_hours(history)), days)


@dataclass(frozen=True)
class Power(Condition):
    """The zone's load, wind or solar, in MW."""

    name: str
    parts: Parts

    @property
    def driver(self) -> str:
        return DEMAND if self.name == "load" else self.name

    @property
    def sign(self) -> int:
        """In the residual load."""
        return 1 if self.name == "load" else -1

    def values(self, known: View, hours: Hours) -> Floats:
        return megawatts(known, self.parts, hours)


@dataclass(frozen=True)
class Neighbour(Condition):
    """Another zone's residual load, in MW."""

    zone: str
    powers: tuple[Power, ...]
    borders: bool
    """Whether it trades with the zone directly."""
    driver = NEIGHBOURS

    def values(self, known: View, hours: Hours) -> Floats:
        theirs = known.neighbours[self.zone]
        return np.sum([power.sign * power.values(theirs, hours) for power in self.powers], axis=0)

    def normal(self, history: View, days: int) -> Floats:
        theirs = history.neighbours[self.zone]
        return np.sum([power.sign * power.normal(theirs, days) for power in self.powers], axis=0)


@dataclass(frozen=True)
class Temperature(Condition):
    """The mean over the zone's places, in °C. The outlook stands in until it has been observed."""

    columns: tuple[str, ...]
    driver = TEMPERATURE

    def values(self, known: View, hours: Hours) -> Floats:
        celsius = known.past_weather(self.columns, hours)
        if (awaited := np.isnan(celsius).all(axis=0) & (hours >= clock.hour_number(known.issued))).any():
            outlook = known.outlook(hours).values
            for place, column in enumerate(self.columns):
                if column in outlook:
                    celsius[place][awaited] = outlook[column][awaited]
        return kelvins(np.moveaxis(celsius, 0, -1)) - FREEZING

    def normal(self, history: View, days: int) -> Floats:
        past = self.values(history, normal_hours(history)) + FREEZING
        return normal_after(history, TEMPERATURE, past, days) - FREEZING


@dataclass(frozen=True)
class InputColumn(Condition):
    """A column that the user has declared, or some other quantity's day-ahead forecast."""

    column: str

    @property
    def driver(self) -> str:
        return f"{self.column} (input)" if self.column in RESERVED else self.column

    def values(self, known: View, hours: Hours) -> Floats:
        return known.at(self.column, hours)


def before(data: MarketData, day: date) -> View:
    """All that precedes a market day. The day's model learns from this view."""
    return cut_at(data, clock.day_start(day, data.market.timezone))


def normal_hours(history: View) -> Hours:
    """The past days that normals are learnt from, [days, 24]."""
    return history.slots(-normals.HISTORY_DAYS, normals.HISTORY_DAYS)


def normal_after(history: View, name: str, past: Floats, days: int = 1) -> Floats:
    """The normal of the days after `history`, from a quantity's values in its `normal_hours`."""
    return normals.normal(name, past, history.first_day, days, history.market)


def is_current(history: View, column: str) -> bool:
    """Whether the last four weeks have enough of the column to use it."""
    recent = history.at(column, np.arange(history.start - 24 * RECENT_DAYS, history.start))
    return bool(np.isfinite(recent).sum() >= LEAST_HOURS)


def held_series(history: View) -> list[Condition]:
    """Those that the market has had lately."""
    found: list[Condition] = [*held_powers(history)]
    places = tuple(name for name in history.columns if variable_of(name) == "temperature")
    if places:
        found.append(Temperature(places))
    for zone in history.neighbours:
        if powers := held_powers(history.neighbours[zone]):
            found.append(Neighbour(zone, powers, zone in bordering(history.market.name)))
    forecasts = (name for name in history.columns if kind_of(name) is Kind.DAY_AHEAD_FORECAST)
    own = dict.fromkeys([*history.declared, *(name for name in forecasts if name not in _POWER_FORECASTS)])
    return found + [InputColumn(column) for column in own if is_current(history, column)]


def held_powers(history: View) -> tuple[Power, ...]:
    return tuple(Power(*held) for held in held_parts(history).items())


def outlook_megawatts(history: View) -> dict[str, Floats]:
    """What the outlooks make of load, wind and solar in the 24 wall-clock hours after `history`."""
    selection = replace(InputSelection.of(history), neighbour_drivers=(), neighbour_prices=())
    if not selection.has_outlook:
        return {}
    expected = MainFeatureHistory(history, selection, Memo()).situation(history.first_day, 1).drivers
    return {
        driver.name: expected[driver.name].values[PAST_DAYS]
        for driver in selection.drivers
        if driver.outlook or (driver.name == "load" and selection.temperature)
    }


def fuel_closes(history: View, days: int) -> dict[str, Floats]:
    """Each fuel's last close before the auction, for the past `days` and the day after them."""
    if not (fuels := fresh_fuels(history)):
        return {}
    evenings = history.slots(-days - _CLOSE_DAYS_BACK, days + 1)[:, -1]
    closes = np.column_stack([history.at(fuel, evenings) for fuel in fuels])
    filled = pd.DataFrame(np.where(closes > 0, closes, np.nan)).ffill().bfill().to_numpy()
    return {fuel: values for fuel, values in zip(fuels, filled.T, strict=True) if not np.isnan(values[0])}


def fuel_cost(closes: dict[str, Floats], days: int) -> Floats:
    """What fuels made of the price on each day of `fuel_closes`, as a share of the last day's."""
    cost = np.ones(days + 1)
    for fuel, values in closes.items():
        cost *= (values / values[-1]) ** _FUEL_ELASTICITIES[fuel]
    return cost
