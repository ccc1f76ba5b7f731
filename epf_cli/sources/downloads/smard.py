"""SMARD's exports, in German or English, with the start in one column or in two."""

import re

from epf_cli.market.zones import CENTRAL_EUROPE
from epf_cli.sources.areas import area_of, wrong_market
from epf_cli.sources.downloads.layout import (
    GENERATION_NAMES,
    WEATHER_DRIVEN,
    Extract,
    Publisher,
    plant_of,
    settle,
    words,
)
from epf_cli.sources.numbers import is_empty
from epf_cli.sources.options import Contents
from epf_cli.sources.shapes import Timed
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.tables import typed

_MARK = re.compile(r"(?i)\]\s*(original|berechnete|calculated)|^(deutschland/lux|germany/lux).*\[")
_TIME_HEADERS = ({"datum von", "datum bis"}, {"datum", "anfang", "ende"})
_LOAD = {"gesamt netzlast", "netzlast", "total grid load", "grid load"}
_DAY_AHEAD_ONLY = {"gesamt", "total", "sonstige", "other"}
_FORECAST_ONLY = {"photovoltaik und wind", "photovoltaics and wind"}
_HABITS = {"timezone": CENTRAL_EUROPE, "two_decimals": True}
_ENOUGH_PLANTS = 8
"""So many kinds of plant make up nearly all generation."""
_LEAST_GERMAN_MW = 29_000
"""Since 2018 no day's mean load or generation has been so low, and no part of Germany reaches it for long."""


def _recognises(sheet: Sheet) -> bool:
    labels = set(map(words, sheet.cells))
    has_its_times = any(headers <= labels for headers in _TIME_HEADERS)
    return any(map(_MARK.search, sheet.cells)) or (
        any("[mwh]" in header.lower() for header in sheet.cells) and (has_its_times or bool(labels & _LOAD))
    )


def _layout(sheet: Sheet, table: Timed) -> list[Extract]:
    market, holds = table.market, table.options.holds
    volumes = [header for header in sheet.cells if "[mwh]" in header.lower()]
    areas = {header: area for header in sheet.cells if (area := area_of(header.partition("[")[0]))}
    prices = {header: area for header, area in areas.items() if "/mwh]" in header.lower()}
    columns = {header: "price" for header, area in prices.items() if area == market.name}
    # A file does not say which region its volumes are of. Germany is what the site offers first.
    if market.name in ("DE", "DE-AT-LU"):
        columns |= _load(sheet, volumes, holds) | _generation(sheet, volumes, holds)
        _refuse_a_region(sheet, table, volumes, columns)
    if not columns and (held := list(prices.values()) or ["DE"] * bool(volumes)) and market.name not in held:
        raise wrong_market(sheet, held, market)
    return [Extract(sheet, columns, table.options)]


def _refuse_a_region(sheet: Sheet, table: Timed, volumes: list[str], columns: dict[str, str]) -> None:
    """Only their size tells the volumes of a control area, or of Austria, from Germany's."""
    parts = [header for header in volumes if words(header) in _LOAD | {"gesamt", "total"}][:1]
    plants = [header for header, name in columns.items() if name.startswith("gen_")]
    parts = parts or (plants if len(plants) >= _ENOUGH_PLANTS else [])
    if all(is_empty(sheet.column(header)) for header in parts):
        return
    rows = typed(sheet, table.options, names=table.keys | {h: f"part {n}" for n, h in enumerate(parts)})
    if "time" not in rows:
        return
    hourly = rows.drop(columns="time").groupby(rows["time"].dt.floor("h")).sum().sum(axis="columns")
    if len(hourly) >= 23 and hourly.median() < _LEAST_GERMAN_MW:
        raise sheet.error(
            f"its volumes come to {hourly.median():,.0f} MW, which is too little for Germany, so they are "
            "one region's. Download them for Deutschland or DE/LU. For Austria's, give that as the market "
            "and name each column."
        )


def _load(sheet: Sheet, volumes: list[str], holds: Contents | None) -> dict[str, str]:
    headers = [header for header in volumes if words(header) in _LOAD]
    if not headers:
        return {}
    # Only the actual consumption comes with what pumped storage takes.
    if set(map(plant_of, volumes)) - {None} == {"pumped_storage"}:
        return dict.fromkeys(headers, "load")
    contents = settle(sheet, holds, [Contents.ACTUAL, Contents.FORECAST], "if the load is actual or forecast")
    return dict.fromkeys(headers, "load" if contents is Contents.ACTUAL else "load_forecast")


def _generation(sheet: Sheet, volumes: list[str], holds: Contents | None) -> dict[str, str]:
    labels = set(map(words, volumes))
    plants = {header: plant for header in volumes if (plant := plant_of(header)) and plant != "other"}
    if set(plants.values()) <= {"pumped_storage"}:
        return {}
    driven = {header: plant for header, plant in plants.items() if plant in WEATHER_DRIVEN.values()}
    is_forecast = labels & (_DAY_AHEAD_ONLY | _FORECAST_ONLY)
    if set(plants.values()) - {*driven.values(), "pumped_storage"}:
        if is_forecast:
            raise sheet.error("it mixes actual and forecast generation. Download each on its own.")
        # Beside the load, pumped storage may be what the pumps take.
        mixed = "pumped_storage" if labels & _LOAD else None
        return {header: f"gen_{plant}" for header, plant in plants.items() if plant != mixed}
    if labels & _DAY_AHEAD_ONLY:
        contents = Contents.FORECAST
    else:
        choices = [choice for choice in GENERATION_NAMES if not (is_forecast and choice is Contents.ACTUAL)]
        contents = settle(sheet, holds, choices, "if the generation is actual or which forecast it is")
    return {header: GENERATION_NAMES[contents].format(plant) for header, plant in driven.items()}


SMARD = Publisher("SMARD", "smard-file", _recognises, _layout, lambda _: _HABITS)
