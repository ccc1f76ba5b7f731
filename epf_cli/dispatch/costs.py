"""Marginal costs, on the fuel prices that were known."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from epf_cli.data.view import View, last_hour
from epf_cli.dispatch.descriptions import ChpUnit, Unit
from epf_cli.errors import BadInputError
from epf_cli.market import clock

NET_PER_GROSS = 0.9
"""Natural gas's net calorific value over its gross one, by which hubs quote it."""
# Tonnes of CO2 per net MWh of natural gas. By the gross value it has about 0.182, and no other fuel is near.
_NET_GAS_FACTORS = (0.195, 0.21)
# Exchanges close for up to four days over Easter.
_OLDEST_FRESH_CLOSE = timedelta(days=7)
_SOURCES = {"fuel_price": ("gas_price", "--gas"), "co2_price": ("co2_price", "--co2")}


@dataclass(frozen=True)
class Quote:
    name: str
    price: float
    close_of: date | None = None
    """None for a price that the user gave."""
    stale: bool = False
    factor: float = 1
    """Takes the price to the calorific value of the asset's efficiency."""


@dataclass(frozen=True)
class Cost:
    per_mwh: float
    quotes: tuple[Quote, ...] = ()
    per_mwh_heat: float = 0
    """From a boiler that burns fuel."""


def quoted_keys(unit: Unit) -> list[str]:
    """The prices that the unit needs and leaves to the market data."""
    needed = {"fuel_price": unit.burns_fuel, "co2_price": unit.emission_factor}
    return [key for key, used in needed.items() if used and getattr(unit, key) is None]


def by_net_value(unit: Unit) -> bool:
    """Whether the efficiency is by the net calorific value, as stated or as the emission factor shows."""
    if unit.calorific_value:
        return unit.calorific_value == "net"
    return _NET_GAS_FACTORS[0] <= (unit.emission_factor or 0) <= _NET_GAS_FACTORS[1]


def marginal_cost(unit: Unit, known: View | None) -> Cost:
    """`known` is needed only if there are `quoted_keys`."""
    fuel, co2 = (
        _last_close(known, key) if key in quoted_keys(unit) else Quote(key, getattr(unit, key) or 0)
        for key in _SOURCES
    )
    if fuel.close_of and by_net_value(unit):
        fuel = replace(fuel, factor=1 / NET_PER_GROSS)
    burnt = fuel.price * fuel.factor + co2.price * (unit.emission_factor or 0)
    power = burnt / unit.efficiency + unit.variable_cost if unit.efficiency else unit.marginal_cost
    boiler = unit.boiler if isinstance(unit, ChpUnit) else None
    heat = boiler and (burnt / boiler.efficiency if boiler.efficiency else boiler.marginal_cost)
    quotes = (fuel, co2) if unit.emission_factor else (fuel,)
    return Cost(power or 0, quotes if unit.burns_fuel else (), heat or 0)


def _last_close(known: View | None, key: str) -> Quote:
    column, option = _SOURCES[key]
    if known is None or last_hour(known, column) is None:
        when = f" by {clock.describe(known.issued, known.market.timezone)}" if known else ""
        raise BadInputError(
            f"No {column} is known{when}. Give {option} PRICE, put {key} into the asset's file, or import a "
            f"table with the columns date and {column}."
        )
    hours, timezone = known.hours_with_values(column)[-1:], known.market.timezone
    day = clock.market_day(clock.hour_start(int(hours[0])), timezone)
    age = clock.market_day(known.issued, timezone) - day
    return Quote(column, float(known.at(column, hours)[0]), day, age > _OLDEST_FRESH_CLOSE)
