"""What each variable is: its kind, its unit, the values that it can take, and when it is published."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import time
from enum import Enum
from functools import cache
from math import inf

from epf_cli.data.publication import Daily, Rolling, Schedule
from epf_cli.market.clock import HOUR
from epf_cli.market.zones import COUPLED, Market

FUELS = ("gas_price", "coal_price", "co2_price")


class Kind(Enum):
    """Columns of one kind are published at the same time."""

    PRICE = "price"
    EXAA = "EXAA"
    LOAD_FORECAST = "load forecast"
    DAY_AHEAD_FORECAST = "day-ahead forecasts"
    INTRADAY_FORECAST = "intraday forecasts"
    ACTUAL = "load and generation"
    WEATHER = "weather"
    FUEL = "fuels"
    OTHER = "other"


class Quantity(Enum):
    """Columns of one quantity behave alike, whether they are measured or forecast."""

    PRICE = "price"
    LOAD = "load"
    WIND_POWER = "wind power"
    SOLAR_POWER = "solar power"
    OTHER_POWER = "other power"
    TEMPERATURE = "temperature"
    WIND_SPEED = "wind speed"
    RADIATION = "radiation"
    FUEL = "fuel"
    OTHER = "other"


@dataclass(frozen=True)
class Variable:
    kind: Kind
    quantity: Quantity
    unit: str = ""
    lowest: float = -inf
    highest: float = inf
    """A price has no fixed range: its limits belong to the market's auction."""


# A plant that stands still draws a little power, which some operators report as negative generation.
_LEAST_GENERATION_MW = -100
_MOST_POWER_MW = 1_000_000
_NAMED = {
    "price": Variable(Kind.PRICE, Quantity.PRICE),
    "price_exaa": Variable(Kind.EXAA, Quantity.PRICE),
    "load_forecast": Variable(Kind.LOAD_FORECAST, Quantity.LOAD, "MW", 1, _MOST_POWER_MW),
    "load": Variable(Kind.ACTUAL, Quantity.LOAD, "MW", 1, _MOST_POWER_MW),
    **dict.fromkeys(FUELS, Variable(Kind.FUEL, Quantity.FUEL, "as quoted", 0, inf)),
}
_WEATHER = {
    "temperature": Variable(Kind.WEATHER, Quantity.TEMPERATURE, "°C", -60, 55),
    "dew_point": Variable(Kind.WEATHER, Quantity.OTHER, "°C", -70, 40),
    "pressure": Variable(Kind.WEATHER, Quantity.OTHER, "hPa", 600, 1100),
    "wind_speed": Variable(Kind.WEATHER, Quantity.WIND_SPEED, "m/s", 0, 75),
    "wind_speed_100m": Variable(Kind.WEATHER, Quantity.WIND_SPEED, "m/s", 0, 90),
    "wind_direction": Variable(Kind.WEATHER, Quantity.OTHER, "°", 0, 360),
    "radiation": Variable(Kind.WEATHER, Quantity.RADIATION, "W/m²", -5, 1400),
}
_DAILY = {
    Kind.EXAA: Daily(1, time(11, 15)),
    Kind.LOAD_FORECAST: Daily(1, time(10)),
    Kind.DAY_AHEAD_FORECAST: Daily(1, time(18)),
    Kind.WEATHER: Daily(-1, time(10)),
    Kind.FUEL: Daily(-1, time(0)),
    Kind.OTHER: Daily(-1, time(10)),
}
# Energinet passes a gas day's price on later than the hub publishes it.
_BY_SOURCE = {("energinet", "gas_price"): Daily(-2, time(0))}
# An hour's forecast is the mean of its quarters, and so is not known before the last quarter starts.
_ROLLING = {Kind.INTRADAY_FORECAST: Rolling(-HOUR / 4), Kind.ACTUAL: Rolling(2 * HOUR)}
# EXAA and the fuel markets trade a long weekend ahead. An hour can be measured once it has begun.
_EARLIEST: dict[Kind, Schedule] = {
    **dict.fromkeys((Kind.EXAA, Kind.FUEL), Daily(6, time(0))),
    **dict.fromkeys((Kind.ACTUAL, Kind.WEATHER), Rolling(-HOUR)),
}
# Each measured column, and its day-ahead forecast.
FORECAST_OF = {
    "load": "load_forecast",
    "gen_wind": "wind_forecast",
    "gen_wind_onshore": "wind_onshore_forecast",
    "gen_wind_offshore": "wind_offshore_forecast",
    "gen_solar": "solar_forecast",
}


@cache
def variable(column: str) -> Variable:
    """The catalogue's entry for a column. docs/tables.md has the same as a table."""
    if column in _NAMED:
        return _NAMED[column]
    if "__" in column:
        return _WEATHER.get(variable_of(column), Variable(Kind.WEATHER, Quantity.OTHER))
    if column.endswith("_forecast"):
        kind = Kind.DAY_AHEAD_FORECAST
    elif column.endswith(("_forecast_intraday", "_forecast_current")):
        kind = Kind.INTRADAY_FORECAST
    elif column.startswith("gen_"):
        kind = Kind.ACTUAL
    else:
        return Variable(Kind.OTHER, Quantity.OTHER)
    what = column.removeprefix("gen_").partition("_forecast")[0]
    if what == "load" and kind is not Kind.ACTUAL:
        return Variable(kind, Quantity.LOAD, "MW", 1, _MOST_POWER_MW)
    if what in ("solar", "wind", "wind_onshore", "wind_offshore"):
        quantity = Quantity.SOLAR_POWER if what.startswith("solar") else Quantity.WIND_POWER
        return Variable(kind, quantity, "MW", _LEAST_GENERATION_MW, _MOST_POWER_MW)
    # Storage, exchanges and residual load can be far below zero.
    only_feeds_in = kind is Kind.ACTUAL and not any(word in what for word in ("storage", "pump", "batter"))
    lowest = _LEAST_GENERATION_MW if only_feeds_in else -_MOST_POWER_MW
    return Variable(kind, Quantity.OTHER_POWER, "MW", lowest, _MOST_POWER_MW)


@cache
def kind_of(column: str) -> Kind:
    return variable(column).kind


def variable_of(column: str) -> str:
    """The part of `<place>__<variable>` after the place; empty if the column is not weather."""
    return column.partition("__")[2]


def in_table_order(columns: list[str]) -> list[str]:
    kinds = list(Kind)
    return sorted(columns, key=lambda name: (kinds.index(kind_of(name)), name != "load", name))


def daily_schedule(kind: Kind) -> Daily:
    """Of a kind that is published day by day. When prices come belongs to the market."""
    return _DAILY[kind]


def schedule_of(column: str, market: Market, declared: Mapping[str, Daily], source: str = "") -> Schedule:
    """When a column is usually published: as the user has declared it, or as its source or its kind is."""
    kind = kind_of(column)
    if kind is Kind.PRICE:
        return Daily(1, market.results)
    return declared.get(column) or _BY_SOURCE.get((source, column)) or _DAILY.get(kind) or _ROLLING[kind]


def earliest_schedule_of(column: str, market: Market, declared: Mapping[str, Daily]) -> Schedule | None:
    """Before this a value cannot exist. None for forecasts, which can be made at any time."""
    if kind_of(column) is Kind.PRICE:
        # Outside the coupled auction, the time of day is not known well enough.
        return Daily(1, market.gate_closure if market.name in COUPLED else time(0))
    return None if column in declared else _EARLIEST.get(kind_of(column))


def unit_and_range(column: str, currency: str) -> tuple[str, float, float]:
    """A column's unit, and its lowest and highest possible value."""
    entry = variable(column)
    return f"{currency}/MWh" if entry.quantity is Quantity.PRICE else entry.unit, entry.lowest, entry.highest
