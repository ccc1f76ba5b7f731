"""Input selection: which of a market's columns and outlooks are fresh enough for one forecast to use."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from epf_cli.data.catalogue import FUELS, Kind, kind_of, variable_of
from epf_cli.data.outlook_archive import Outlook
from epf_cli.data.view import OUTLOOK_DAYS, Known
from epf_cli.features.power import LEAST_DAYS
from epf_cli.market.choices import Inputs

PAST_DAYS = 91
"""How far back features look."""

Parts = tuple[tuple[str, str], ...]
"""Each part of a driver: its measured column, and its day-ahead forecast."""
PARTS = {
    "load": [("load", "load_forecast")],
    "wind": [("gen_wind_onshore", "wind_onshore_forecast"), ("gen_wind_offshore", "wind_offshore_forecast")],
    "solar": [("gen_solar", "solar_forecast")],
}
PHYSICAL = tuple(PARTS)
WHOLE_WIND = ("gen_wind", "wind_forecast")
_IN_PARTS = {column for parts in (*PARTS.values(), [WHOLE_WIND]) for part in parts for column in part}
# The weather that each driver follows, best first.
_VARIABLES = {
    "load": ("temperature",),
    "wind": ("wind_speed_100m", "wind_speed"),
    "solar": ("radiation", "sunshine_minutes", "cloud_cover"),
}
_DROPPED_DAYS, _FRESH_FUEL_DAYS, _LEAST_HOURS = 30, 14, 100
_LEAST_SHARE = 0.7
_MOST_OTHER_FORECASTS = 4
_MOST_HOURS_MISSING = 4


@dataclass(frozen=True)
class DriverInputs:
    """The columns behind load, wind, solar, or some other quantity that has a day-ahead forecast."""

    name: str
    parts: Parts
    forecast_for_day_one: bool
    outlook: tuple[str, ...] = ()
    """Weather columns, or a vendor's outlook of the measured columns."""
    outlook_days: int = 0
    other_outlooks: tuple[tuple[str, ...], ...] = ()
    """Further groups of columns that forecast it, such as another service's."""


@dataclass(frozen=True)
class ZoneInputs:
    """A zone's load, wind and solar, and whether its prices are of use."""

    name: str
    drivers: tuple[DriverInputs, ...]
    has_prices: bool = False


@dataclass(frozen=True)
class InputSelection:
    drivers: tuple[DriverInputs, ...] = ()
    exaa: bool = False
    fuels: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()
    """The user's own inputs."""
    neighbours: tuple[ZoneInputs, ...] = ()
    exaa_zones: tuple[str, ...] = ()
    """The neighbours whose EXAA prices are out, if this zone has none."""

    @classmethod
    def of(cls, known: Known) -> "InputSelection":
        outlook = known.outlook(known.slots(0, OUTLOOK_DAYS))
        drivers = []
        for name, parts in held_parts(known).items():
            ahead = all(_covers_day_one(known, forecast) for _, forecast in parts)
            (columns, days), *others = _outlooks_for(known, outlook, name, parts) or [((), 0)]
            drivers.append(DriverInputs(name, parts, ahead, columns, days, tuple(one for one, _ in others)))
        declared = tuple(
            column
            for column in known.declared
            if column not in (*_IN_PARTS, *FUELS, "price_exaa")
            if column in outlook.values or _is_fresh(known, column)
        )
        forecasts = [
            DriverInputs(column, ((column, column),), True)
            for column in known.columns
            if kind_of(column) is Kind.DAY_AHEAD_FORECAST and column not in (*_IN_PARTS, *declared)
            if _covers_day_one(known, column) and _is_fresh(known, column)
        ]
        zones = [_neighbour_inputs(known, name) for name in known.neighbours]
        exaa = _covers_day_one(known, "price_exaa")
        exaa_zones = [
            name
            for name in known.neighbours
            if not exaa and _shares_currency(known, name)
            if _covers_day_one(known.neighbour(name), "price_exaa")
        ]
        return cls(
            (*drivers, *forecasts[:_MOST_OTHER_FORECASTS]),
            exaa,
            fresh_fuels(known),
            declared,
            tuple(zone for zone in zones if zone.drivers or zone.has_prices),
            tuple(exaa_zones),
        )

    @cached_property
    def key(self) -> str:
        """A short name for this selection, the same in every process."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:24]

    @property
    def has_outlook(self) -> bool:
        """Whether the zone itself has an outlook of load, wind or solar."""
        return any(driver.outlook for driver in self.drivers)

    @property
    def outlook_groups(self) -> tuple[tuple[str, ...], ...]:
        own = (driver.outlook for driver in self.drivers)
        theirs = (
            tuple(f"{zone.name}:{column}" for column in driver.outlook)
            for zone in self.neighbours
            for driver in zone.drivers
        )
        return tuple(filter(None, (*own, *theirs)))

    def describe(self, inputs: Inputs) -> str:
        """For the `basis` column, such as `history+outlook+exaa`."""
        words = ["history" if self.drivers else "prices"]
        if any(driver.forecast_for_day_one and driver.name != "load" for driver in self.drivers):
            words.append(day_ahead_word(inputs))
        if self.has_outlook:
            weathered = [driver for driver in self.drivers if driver.name in ("wind", "solar")]
            whole = {driver.outlook_days for driver in weathered} == {OUTLOOK_DAYS}
            observed = inputs is Inputs.OBSERVED_WEATHER
            words.append("observed-weather" if observed else "outlook" if whole else "partial-outlook")
        more = {"exaa": self.exaa or self.exaa_zones, "fuels": self.fuels, "neighbours": self.neighbours}
        return "+".join(words + [word for word, used in more.items() if used])

    def columns_used(self, known: Known) -> tuple[str, ...]:
        """As `Model.inputs_used` has them."""
        used = [*_columns_of(known, self.drivers), *["price_exaa"] * self.exaa, *self.fuels]
        outlook = known.outlook(known.slots(0, OUTLOOK_DAYS)).values if self.declared else {}
        used += [column for column in self.declared if column in known.columns]
        used += [f"outlook:{column}" for column in self.declared if column in outlook]
        for zone in self.neighbours:
            theirs = [*["price"] * zone.has_prices, *_columns_of(known.neighbour(zone.name), zone.drivers)]
            used += [f"{zone.name}:{column}" for column in theirs]
        return tuple(dict.fromkeys(used + [f"{zone}:price_exaa" for zone in self.exaa_zones]))


def day_ahead_word(inputs: Inputs) -> str:
    """For `basis`. Without hindsight, lead day 1 has day-ahead forecasts only if its prices are late."""
    return "tso-forecasts" if inputs is Inputs.TSO_FORECASTS else "day-ahead-forecasts"


def driver_of(column: str) -> str | None:
    """The driver that an outlook of this column is for."""
    for name, parts in PARTS.items():
        if variable_of(column) in _VARIABLES[name] or column in dict(parts):
            return name
    return "wind" if column == WHOLE_WIND[0] else None


def wanted_columns(known: Known) -> tuple[str, ...]:
    """For each part of each driver, its freshest column."""
    parts = [part for parts in PARTS.values() for part in parts] + [WHOLE_WIND]
    held = ([column for column in part if column in known.columns] for part in parts)
    return tuple(min(part, key=lambda column: known.hours_overdue(column) or 0) for part in held if part)


def held_parts(known: Known) -> dict[str, Parts]:
    """The parts of load, wind and solar that are fresh enough to use. Drivers without any are left out."""
    found = {}
    for name, choices in PARTS.items():
        parts = [part for part in choices if _is_fresh(known, *part)]
        # A part that has only just appeared would put a step into the sum.
        held = [_hours_held(known, part) for part in parts]
        parts = [part for part, hours in zip(parts, held, strict=True) if hours >= _LEAST_SHARE * max(held)]
        if name == "wind" and not parts and _is_fresh(known, *WHOLE_WIND):
            parts = [WHOLE_WIND]
        if parts:
            found[name] = tuple(parts)
    return found


def fresh_fuels(known: Known) -> tuple[str, ...]:
    """The fuels that have a close in the last two weeks."""
    hours = known.slots(-_FRESH_FUEL_DAYS, _FRESH_FUEL_DAYS)
    return tuple(fuel for fuel in FUELS if (known.at(fuel, hours) > 0).any())


def _neighbour_inputs(known: Known, name: str) -> ZoneInputs:
    """Only what seldom changes is recorded, since each change of the selection costs a new fit."""
    view = known.neighbour(name)
    outlook, drivers = view.outlook(view.slots(0, OUTLOOK_DAYS)), []
    for driver, parts in held_parts(view).items():
        choices = [] if driver == "load" else _outlooks_for(view, outlook, driver, parts)
        columns = choices[0][0] if choices else ()
        drivers.append(DriverInputs(driver, parts, False, columns, OUTLOOK_DAYS if columns else 0))
    return ZoneInputs(name, tuple(drivers), _shares_currency(known, name) and _is_fresh(view, "price"))


def _shares_currency(known: Known, neighbour: str) -> bool:
    return known.neighbour(neighbour).market.currency == known.market.currency


def _columns_of(known: Known, drivers: tuple[DriverInputs, ...]) -> list[str]:
    """The drivers' columns and outlooks, and the observed weather that their curves are fitted on."""
    used = []
    for driver in drivers:
        used += [column for part in driver.parts for column in part if column in known.columns]
        for group in (driver.outlook, *driver.other_outlooks):
            used += [column for column in group if column in known.columns]
            if known.inputs is not Inputs.OBSERVED_WEATHER or not all(map(variable_of, group)):
                used += [f"outlook:{column}" for column in group]
    return used


def _is_fresh(known: Known, *columns: str) -> bool:
    """Whether these columns have a few days of values to learn from, and have not been dropped since.

    Where the gaps lie does not matter: a series that is late, or has just come back, is still of use.
    """
    newest = max(known.last_hour(column) or 0 for column in columns)
    return newest >= known.start - 24 * _DROPPED_DAYS and _hours_held(known, columns) >= _LEAST_HOURS


def _hours_held(known: Known, columns: tuple[str, ...]) -> int:
    """How many of the past days' hours the fullest of these columns has."""
    span = (known.start - 24 * PAST_DAYS, known.start)
    ends = (known.hours_with_values(column).searchsorted(span) for column in columns)
    return max(int(last - first) for first, last in ends)


def _covers_day_one(known: Known, column: str) -> bool:
    return bool(np.isnan(known.at(column, known.slots(0, 1))).sum() <= _MOST_HOURS_MISSING)


def _outlooks_for(
    known: Known, outlook: Outlook, name: str, parts: Parts
) -> list[tuple[tuple[str, ...], int]]:
    """Each group of outlook columns for a driver, and how many lead days it reaches.

    The longest comes first, and of equally long ones a vendor's figures.
    """
    measured = [column for column, _ in parts]
    choices = [measured] if all(column in outlook.values for column in measured) else []
    if name == "wind" and WHOLE_WIND[0] in outlook.values:
        choices.append([WHOLE_WIND[0]])
    past = known.slots(-PAST_DAYS, PAST_DAYS)
    for variable in _VARIABLES[name]:
        places = [column for column in outlook.values if variable_of(column) == variable]
        hours_held = np.isfinite(known.past_weather(places, past)).sum(axis=(1, 2))
        choices.append(list(compress(places, hours_held >= LEAST_DAYS * 24)))
    reaching = []
    for columns in filter(None, choices):
        covered = np.isfinite([outlook.values[column] for column in columns]).any(axis=0).mean(axis=1) > 0.5
        reaching.append((tuple(sorted(columns)), int(np.flatnonzero(covered).max(initial=-1)) + 1))
    best_first = sorted((choice for choice in reaching if choice[1]), key=lambda choice: -choice[1])
    # The temperature only corrects the calendar's load, and so cannot be set against an outlook of load.
    return best_first[:1] if name == "load" else best_first
