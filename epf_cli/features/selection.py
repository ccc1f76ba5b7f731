"""Input selection: which of a market's columns and outlooks are fresh enough for one forecast to use."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from epf_cli.data.catalogue import FUELS, Kind, kind_of, variable_of
from epf_cli.data.inputs import PRICE, Input
from epf_cli.data.outlook_archive import Outlook
from epf_cli.data.timeline import MOST_HOURS_MISSING
from epf_cli.data.view import (
    OLDEST_OUTLOOK,
    OUTLOOK_DAYS,
    View,
    hours_overdue,
    last_hour,
    last_outlook_issued,
)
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
EXAA = "price_exaa"
_IN_PARTS = {column for parts in (*PARTS.values(), [WHOLE_WIND]) for part in parts for column in part}
# The weather that each driver follows, best first.
_VARIABLES = {
    "load": ("temperature",),
    "wind": ("wind_speed_100m", "wind_speed"),
    "solar": ("radiation", "sunshine_minutes", "cloud_cover"),
}
# A column is of use if it has _LEAST_HOURS to learn from, and has had a value within _DROPPED_DAYS.
_LEAST_HOURS, _DROPPED_DAYS, _FRESH_FUEL_DAYS = 100, 30, 14
# A part that has only just appeared would put a step into the sum. It needs this share of the others' hours.
_LEAST_SHARE = 0.7
_MOST_OTHER_FORECASTS = 4


class DriverInputs(NamedTuple):
    """The columns behind load, wind, solar, the temperature, or anything else with a day-ahead forecast."""

    name: str
    parts: Parts
    zone: str = ""
    """A neighbour's name. Empty for the zone that is being forecast."""
    forecast_for_day_one: bool = False
    outlook: tuple[str, ...] = ()
    """Weather columns, or a vendor's outlook of the measured columns."""
    outlook_days: int = 0
    other_outlooks: tuple[tuple[str, ...], ...] = ()
    """Further groups of columns that forecast it, such as another service's."""

    def inputs(self, view: View) -> Iterator[Input]:
        """Its columns and outlooks, and the observed weather that its curves are fitted on."""
        held = self.zone_in(view).columns
        yield from (Input(column, self.zone) for part in self.parts for column in part if column in held)
        for group in filter(None, (self.outlook, *self.other_outlooks)):
            yield from (Input(column, self.zone) for column in group if column in held)
            if not _is_observed(group, view):
                yield from (Input(column, self.zone, is_outlook=True) for column in group)

    def zone_in(self, view: View) -> View:
        return view.neighbours[self.zone] if self.zone else view

    def needs_archive(self, view: View) -> bool:
        """Whether it has an outlook, and hindsight does not stand in for that."""
        return bool(self.outlook) and not _is_observed(self.outlook, view)


@dataclass(frozen=True)
class InputSelection:
    drivers: tuple[DriverInputs, ...] = ()
    """The zone's own."""
    temperature: DriverInputs | None = None
    """If the load follows an outlook of it."""
    neighbour_drivers: tuple[DriverInputs, ...] = ()
    neighbour_prices: tuple[str, ...] = ()
    """The neighbours whose prices are of use."""

    @classmethod
    def of(cls, view: View) -> "InputSelection":
        outlook = view.outlook(view.slots(0, OUTLOOK_DAYS))
        drivers, temperature = [], None
        for name, parts in held_parts(view).items():
            ahead = all(_covers_day_one(view, forecast) for _, forecast in parts)
            (columns, days), *others = _outlooks_for(view, outlook, name, parts) or [((), 0)]
            if columns and variable_of(columns[0]) == "temperature":
                temperature = DriverInputs("temperature", (), outlook=columns, outlook_days=days)
                columns, days = (), 0
            drivers.append(
                DriverInputs(name, parts, "", ahead, columns, days, tuple(one for one, _ in others))
            )
        forecasts = [
            DriverInputs(column, ((column, column),), forecast_for_day_one=True)
            for column in view.columns
            if kind_of(column) is Kind.DAY_AHEAD_FORECAST and column not in (*_IN_PARTS, *view.declared)
            if _covers_day_one(view, column) and _is_fresh(view, column)
        ]
        return cls(
            (*drivers, *forecasts[:_MOST_OTHER_FORECASTS]),
            temperature,
            tuple(driver for zone in view.neighbours for driver in _neighbour_drivers(view, zone)),
            tuple(zone for zone, theirs in _in_same_currency(view).items() if _is_fresh(theirs, "price")),
        )

    @property
    def own(self) -> tuple[DriverInputs, ...]:
        return (*self.drivers, self.temperature) if self.temperature else self.drivers

    @property
    def has_outlook(self) -> bool:
        """Whether the zone itself has an outlook."""
        return any(driver.outlook for driver in self.own)

    @property
    def has_neighbours(self) -> bool:
        return bool(self.neighbour_drivers or self.neighbour_prices)

    def inputs(self, view: View) -> tuple[Input, ...]:
        drivers = (one for driver in (*self.own, *self.neighbour_drivers) for one in driver.inputs(view))
        return tuple(dict.fromkeys([*drivers, *(Input("price", zone) for zone in self.neighbour_prices)]))

    def outlook_age_days(self, view: View) -> int:
        """The age of the zone's oldest outlook in use or, if it has none, of the neighbours' newest.

        Past days get outlooks as old as this. One late neighbour does not count, since it matters little and
        each age costs a training of its own.
        """

        def ages(drivers: tuple[DriverInputs, ...]) -> list[int]:
            archived = (driver for driver in drivers if driver.needs_archive(view))
            moments = (
                last_outlook_issued(one.zone_in(view), one.outlook, OLDEST_OUTLOOK) for one in archived
            )
            return [(view.issued - moment).days for moment in moments if moment]

        return max(ages(self.own), default=min(ages(self.neighbour_drivers), default=0))


@dataclass(frozen=True)
class FurtherInputs:
    """The inputs that play no part in the merit order, and only correct its forecast."""

    exaa: bool
    exaa_zones: tuple[str, ...]
    """The neighbours whose EXAA prices are out, if this zone has none."""
    fuels: tuple[str, ...]
    declared: tuple[Input, ...]
    """The user's own inputs, here or in a neighbour."""

    @classmethod
    def of(cls, view: View) -> "FurtherInputs":
        exaa, abroad = _covers_day_one(view, EXAA), _in_same_currency(view)
        exaa_zones = () if exaa else tuple(zone for zone in abroad if _covers_day_one(abroad[zone], EXAA))
        declared = (
            Input(column, zone)
            for zone, theirs in {"": view, **view.neighbours}.items()
            for column in theirs.declared
            if column not in (*_IN_PARTS, *FUELS, EXAA)
            if _is_fresh(theirs, column) or _has_outlook(theirs, column)
        )
        return cls(exaa, exaa_zones, fresh_fuels(view), tuple(declared))

    def __bool__(self) -> bool:
        return bool(self.exaa or self.exaa_zones or self.fuels or self.declared)

    def inputs(self, view: View) -> tuple[Input, ...]:
        found = [Input(EXAA)] if self.exaa else []
        found += map(Input, self.fuels)
        for one in self.declared:
            zone = view.neighbours[one.zone] if one.zone else view
            if one.column in zone.columns:
                found.append(one)
            if _has_outlook(zone, one.column):
                found.append(one._replace(is_outlook=True))
        for name in self.exaa_zones:
            found += [Input(EXAA, name), PRICE._replace(zone=name)]
        return tuple(found)


def basis_of(selection: InputSelection, further: FurtherInputs, inputs: Inputs) -> str:
    """For the `basis` column, such as `history+outlook+exaa`."""
    words = ["history" if selection.drivers else "prices"]
    if any(driver.forecast_for_day_one and driver.name != "load" for driver in selection.drivers):
        words.append(day_ahead_word(inputs))
    if selection.has_outlook:
        reaches = {driver.outlook_days for driver in selection.drivers if driver.name in ("wind", "solar")}
        as_issued = "outlook" if reaches == {OUTLOOK_DAYS} else "partial-outlook"
        words.append("observed-weather" if inputs is Inputs.OBSERVED_WEATHER else as_issued)
    more = {
        "exaa": further.exaa or further.exaa_zones,
        "fuels": further.fuels,
        "neighbours": selection.has_neighbours or any(one.zone for one in further.declared),
    }
    return "+".join(words + [word for word, is_used in more.items() if is_used])


def day_ahead_word(inputs: Inputs) -> str:
    """For `basis`. Without hindsight, lead day 1 has day-ahead forecasts only if its prices are late."""
    return "tso-forecasts" if inputs is Inputs.TSO_FORECASTS else "day-ahead-forecasts"


def driver_of(column: str) -> str | None:
    """The driver that an outlook of this column is for."""
    for name, parts in PARTS.items():
        if variable_of(column) in _VARIABLES[name] or column in dict(parts):
            return name
    return "wind" if column == WHOLE_WIND[0] else None


def wanted_columns(view: View) -> tuple[str, ...]:
    """For each part of each driver, its freshest column."""
    parts = [part for parts in PARTS.values() for part in parts] + [WHOLE_WIND]
    held = ([column for column in part if column in view.columns] for part in parts)
    return tuple(min(part, key=lambda column: hours_overdue(view, column) or 0) for part in held if part)


def held_parts(view: View) -> dict[str, Parts]:
    """The parts of load, wind and solar that are fresh enough to use. Drivers without any are left out."""
    found = {}
    for name, choices in PARTS.items():
        parts = [part for part in choices if _is_fresh(view, *part)]
        held = [_hours_held(view, part) for part in parts]
        parts = [part for part, hours in zip(parts, held, strict=True) if hours >= _LEAST_SHARE * max(held)]
        if name == "wind" and not parts and _is_fresh(view, *WHOLE_WIND):
            parts = [WHOLE_WIND]
        if parts:
            found[name] = tuple(parts)
    return found


def fresh_fuels(view: View) -> tuple[str, ...]:
    """The fuels that have a close in the last two weeks."""
    hours = view.slots(-_FRESH_FUEL_DAYS, _FRESH_FUEL_DAYS)
    return tuple(fuel for fuel in FUELS if (view.at(fuel, hours) > 0).any())


def _neighbour_drivers(view: View, zone: str) -> Iterator[DriverInputs]:
    """Only what seldom changes is recorded, since each change of the selection costs a new fit."""
    theirs = view.neighbours[zone]
    outlook = theirs.outlook(theirs.slots(0, OUTLOOK_DAYS))
    for name, parts in held_parts(theirs).items():
        if name != "load" and (choices := _outlooks_for(theirs, outlook, name, parts)):
            yield DriverInputs(name, parts, zone, outlook=choices[0][0], outlook_days=OUTLOOK_DAYS)
        else:
            yield DriverInputs(name, parts, zone)


def _in_same_currency(view: View) -> dict[str, View]:
    return {zone: one for zone, one in view.neighbours.items() if one.market.currency == view.market.currency}


def _is_observed(columns: tuple[str, ...], view: View) -> bool:
    return view.inputs is Inputs.OBSERVED_WEATHER and kind_of(columns[0]) is Kind.WEATHER


def _has_outlook(view: View, column: str) -> bool:
    return column in view.outlook(view.slots(0, OUTLOOK_DAYS)).values


def _is_fresh(view: View, *columns: str) -> bool:
    """Whether these columns have a few days of values to learn from, and have not been dropped since.

    Where the gaps lie does not matter: a series that is late, or has just come back, is still of use.
    """
    newest = max(last_hour(view, column) or 0 for column in columns)
    return newest >= view.start - 24 * _DROPPED_DAYS and _hours_held(view, columns) >= _LEAST_HOURS


def _hours_held(view: View, columns: tuple[str, ...]) -> int:
    """How many of the past days' hours the fullest of these columns has."""
    span = (view.start - 24 * PAST_DAYS, view.start)
    ends = (view.hours_with_values(column).searchsorted(span) for column in columns)
    return max(int(last - first) for first, last in ends)


def _covers_day_one(view: View, column: str) -> bool:
    return bool(np.isnan(view.at(column, view.slots(0, 1))).sum() <= MOST_HOURS_MISSING)


def _outlooks_for(view: View, outlook: Outlook, name: str, parts: Parts) -> list[tuple[tuple[str, ...], int]]:
    """Each group of outlook columns for a driver, and how many lead days it reaches.

    The longest comes first, and of equally long ones a vendor's figures.
    """
    measured = [column for column, _ in parts]
    choices = [measured] if all(column in outlook.values for column in measured) else []
    if name == "wind" and WHOLE_WIND[0] in outlook.values:
        choices.append([WHOLE_WIND[0]])
    for variable in _VARIABLES[name]:
        if places := [column for column in outlook.values if variable_of(column) == variable]:
            past = view.past_weather(places, view.slots(-PAST_DAYS, PAST_DAYS))
            choices.append(list(compress(places, np.isfinite(past).sum(axis=(1, 2)) >= LEAST_DAYS * 24)))
    reaching = []
    for columns in filter(None, choices):
        # A day counts if most of its hours have a value at some place.
        covered = np.isfinite([outlook.values[column] for column in columns]).any(axis=0).mean(axis=1) > 0.5
        reaching.append((tuple(sorted(columns)), int(np.flatnonzero(covered).max(initial=-1)) + 1))
    best_first = sorted((choice for choice in reaching if choice[1]), key=lambda choice: -choice[1])
    # The temperature only corrects the calendar's load, and so cannot be set against an outlook of load.
    return best_first[:1] if name == "load" else best_first
