"""What a column of market data is: its unit, the values that it can take, and when it is published.

All of that follows from the column's name, as docs/tables.md lists:

    >>> variable("gen_solar").unit, kind_of("berlin__temperature"), kind_of("nuclear_outage")
    ('MW', <Kind.WEATHER: 'weather'>, <Kind.OTHER: 'other'>)
"""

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
FORECAST_OF = {
    "load": "load_forecast",
    "gen_wind": "wind_forecast",
    "gen_wind_onshore": "wind_onshore_forecast",
    "gen_wind_offshore": "wind_offshore_forecast",
    "gen_solar": "solar_forecast",
}
"""For each measured column, the column that holds the grid operator's day-ahead forecast of it."""


class Kind(Enum):
    """Groups the columns by when they are published. The load and its forecast are of two kinds."""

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
    """Groups the columns by what they measure. The load and its forecast are of one quantity."""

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
    """The catalogue's entry for a column.

    A value outside `lowest` and `highest` is physically impossible. Prices have no such range here, because
    each market's auction sets its own limits.
    """

    kind: Kind
    quantity: Quantity
    unit: str = ""
    lowest: float = -inf
    highest: float = inf


# A plant that stands still draws a little power, which some operators report as negative generation.
_LEAST_GENERATION_MW = -100
_LEAST_LOAD_MW = 1
_MOST_POWER_MW = 1_000_000
_STORES = ("storage", "pump", "batter")
"""Words in the names of plants that also take power, so that their generation can be far below zero."""
_WEATHER_DRIVEN = {
    "solar": Quantity.SOLAR_POWER,
    **dict.fromkeys(["wind", "wind_onshore", "wind_offshore"], Quantity.WIND_POWER),
}
_BY_NAME = {
    "price": Variable(Kind.PRICE, Quantity.PRICE),
    "price_exaa": Variable(Kind.EXAA, Quantity.PRICE),
    "load_forecast": Variable(Kind.LOAD_FORECAST, Quantity.LOAD, "MW", _LEAST_LOAD_MW, _MOST_POWER_MW),
    "load": Variable(Kind.ACTUAL, Quantity.LOAD, "MW", _LEAST_LOAD_MW, _MOST_POWER_MW),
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

# When values are usually published. Daily(1, time(10)) is 10:00 on the day before delivery, and
# Daily(-1, time(10)) is 10:00 on the day after.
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
# These kinds come hour by hour, a fixed time after each hour has ended. An hour's intraday forecast is the
# mean of its quarters, and so is known only when the last quarter starts.
_ROLLING = {Kind.INTRADAY_FORECAST: Rolling(-HOUR / 4), Kind.ACTUAL: Rolling(2 * HOUR)}
# The first moment at which a value can exist at all. EXAA and the fuel markets trade up to a long weekend
# ahead, and an hour can be measured once it has begun.
_EARLIEST: dict[Kind, Schedule] = {
    **dict.fromkeys((Kind.EXAA, Kind.FUEL), Daily(6, time(0))),
    **dict.fromkeys((Kind.ACTUAL, Kind.WEATHER), Rolling(-HOUR)),
}


@cache
def variable(column: str) -> Variable:
    """The catalogue's entry for a column. A name that fits no pattern is the user's own, and has no range."""
    if column in _BY_NAME:
        return _BY_NAME[column]
    if "__" in column:
        return _WEATHER.get(variable_of(column), Variable(Kind.WEATHER, Quantity.OTHER))
    if column.endswith("_forecast"):
        return _power(column, Kind.DAY_AHEAD_FORECAST)
    if column.endswith(("_forecast_intraday", "_forecast_current")):
        return _power(column, Kind.INTRADAY_FORECAST)
    if column.startswith("gen_"):
        return _power(column, Kind.ACTUAL)
    return Variable(Kind.OTHER, Quantity.OTHER)


def _power(column: str, kind: Kind) -> Variable:
    """The entry for `gen_<subject>` or `<subject>_forecast`.

    Only a whole subject counts: `load_shedding_forecast` is no load, and may well be zero.
    """
    subject = column.removeprefix("gen_").partition("_forecast")[0]
    if subject == "load" and kind is not Kind.ACTUAL:
        return Variable(kind, Quantity.LOAD, "MW", _LEAST_LOAD_MW, _MOST_POWER_MW)
    if subject in _WEATHER_DRIVEN:
        return Variable(kind, _WEATHER_DRIVEN[subject], "MW", _LEAST_GENERATION_MW, _MOST_POWER_MW)
    # Any other forecast may be of exports or of the residual load, which are often negative.
    only_feeds_in = kind is Kind.ACTUAL and not any(word in subject for word in _STORES)
    lowest = _LEAST_GENERATION_MW if only_feeds_in else -_MOST_POWER_MW
    return Variable(kind, Quantity.OTHER_POWER, "MW", lowest, _MOST_POWER_MW)


@cache
def kind_of(column: str) -> Kind:
    return variable(column).kind


def variable_of(column: str) -> str:
    """`temperature` for `berlin__temperature`. It is empty if the column is not weather."""
    return column.partition("__")[2]


def in_table_order(columns: list[str]) -> list[str]:
    """Sorted by kind and then by name, but with the load before the generation."""
    kinds = list(Kind)
    return sorted(columns, key=lambda name: (kinds.index(kind_of(name)), name != "load", name))


def daily_schedule(kind: Kind) -> Daily:
    """When a kind that comes day by day is published. For the price, ask the market instead."""
    return _DAILY[kind]


def schedule_of(column: str, market: Market, declared: Mapping[str, Daily], source: str = "") -> Schedule:
    """When a column is usually published. What the user has `declared` goes before what we know."""
    kind = kind_of(column)
    if kind is Kind.PRICE:
        return Daily(1, market.results)
    return declared.get(column) or _BY_SOURCE.get((source, column)) or _DAILY.get(kind) or _ROLLING[kind]


def earliest_schedule_of(column: str, market: Market, declared: Mapping[str, Daily]) -> Schedule | None:
    """The first moment at which a column's values can exist, so that one stored before it must be wrong.

    It is None for forecasts and for the user's own inputs, which can be made at any time.
    """
    if kind_of(column) is Kind.PRICE:
        # We do not know the hours of the uncoupled auctions well enough, so any time on their day will do.
        return Daily(1, market.gate_closure if market.name in COUPLED else time(0))
    return None if column in declared else _EARLIEST.get(kind_of(column))


def unit_and_range(column: str, currency: str) -> tuple[str, float, float]:
    """A column's unit, and its lowest and highest possible value."""
    entry = variable(column)
    return f"{currency}/MWh" if entry.quantity is Quantity.PRICE else entry.unit, entry.lowest, entry.highest
