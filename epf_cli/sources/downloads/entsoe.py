"""The ENTSO-E Transparency Platform's exports. The old site's are wide; the new one's have a row a series."""

import re
from collections.abc import Callable
from dataclasses import replace

from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.market import clock
from epf_cli.market.choices import DateOrder
from epf_cli.market.zones import CENTRAL_EUROPE, QUARTER_HOUR_SWITCH, WITH_EXAA, Market
from epf_cli.sources import plain
from epf_cli.sources.areas import AREA_CODE, area_of, wrong_market
from epf_cli.sources.downloads.layout import (
    GENERATION_NAMES,
    WEATHER_DRIVEN,
    Extract,
    Publisher,
    plant_of,
    settle,
    words,
)
from epf_cli.sources.options import Contents, ReadOptions
from epf_cli.sources.shapes import Timed
from epf_cli.sources.sheet import Sheet, tidy_name
from epf_cli.sources.tables import typed
from epf_cli.sources.times import CLOCKS, RANGE_END, zone_named_in
from epf_cli.sources.units import units_in, without_unit

_NAMED = {
    "day ahead price": "price",
    "day ahead": "{}_forecast",
    "intraday": "{}_forecast_intraday",
    "current": "{}_forecast_current",
    "actual": "gen_{}",
    "actual total load": "load",
    "day ahead total load forecast": "load_forecast",
}
_OLD_FORECAST = re.compile(r"(?i)generation - (.+?) *\[MW\] *(day ahead|intraday|current)")
_OLD_GENERATION = re.compile(r"(?i)(.+?) +- actual aggregated")
_AREA_IN_HEADER = re.compile(rf"(?i){AREA_CODE}|(?<=[-/] )[\w .]+ \((?![MGK]W)[A-Z]{{2}}\)$")


def _recognises(sheet: Sheet) -> bool:
    labels = set(map(_label, sheet.cells))
    has_its_times = any(label.split()[:1] == ["mtu"] for label in labels)
    has_its_names = not labels.isdisjoint({"area", "day ahead price"})
    with_area = [header for header in sheet.cells if _AREA_IN_HEADER.search(header)]
    return any("|" in header or "[mw]" in header.lower() for header in with_area) or (
        has_its_times and has_its_names
    )


def _label(header: str) -> str:
    return words(header.partition("(")[0])


def _layout(sheet: Sheet, table: Timed) -> list[Extract]:
    market, holds = table.market, table.options.holds
    areas = {
        header: area_of(found[0]) or found[0]
        for header in sheet.cells
        if (found := _AREA_IN_HEADER.search(header))
    }
    if areas and market.name not in areas.values():
        raise wrong_market(sheet, areas.values(), market)
    headers = [header for header in sheet.cells if areas.get(header, market.name) == market.name]
    columns = {header: name for header in headers if (name := _name(sheet, header, holds))}
    by_label = {_label(header): header for header in headers}
    options = _options(sheet, table.time_header, table.options)
    if "production type" in by_label and "generation" in by_label:
        plants = _rows_by(sheet, by_label["production type"], plant_of)
        return [Extract(rows, {by_label["generation"]: f"gen_{plant}"}, options) for plant, rows in plants]
    prices = [header for header, name in columns.items() if name == "price"]
    if "sequence" in by_label:
        auctions = _rows_by(sheet, by_label["sequence"], lambda sequence: _auction(sequence, market))
        return [Extract(rows, dict.fromkeys(prices, name), options) for name, rows in auctions]
    if holds is Contents.EXAA:
        columns |= dict.fromkeys(prices, "price_exaa")
    elif prices and market.name in WITH_EXAA:
        _refuse_exaa_as_price(sheet, table.keys | columns, options)
    return [Extract(sheet, columns, options)]


def _name(sheet: Sheet, header: str, holds: Contents | None) -> str | None:
    if found := _OLD_FORECAST.match(header):
        plant = plant_of(found[1])
        return plant and _NAMED[found[2].lower()].format(plant)
    if found := _OLD_GENERATION.match(header):
        plant = plant_of(found[1])
        return plant and f"gen_{plant}"
    name = _NAMED.get(_label(header))
    if name is None and kind_of(own_name := tidy_name(without_unit(header))) is not Kind.OTHER:
        return own_name  # The user has renamed it.
    if _label(header) == "day ahead" and any(unit.is_money for unit in units_in(header)):
        return "price"
    if name and "{}" in name:
        question = "if this is solar, onshore wind or offshore wind"
        return name.format(WEATHER_DRIVEN[settle(sheet, holds, list(WEATHER_DRIVEN), question)])
    return name


def _rows_by(sheet: Sheet, header: str, name_of: Callable[[str], str | None]) -> list[tuple[str, Sheet]]:
    """The rows of each series in a long file, under the name that their label stands for."""
    labels = sheet.column(header).astype("str").fillna("")
    names = labels.map({label: name_of(label) for label in labels.unique()})
    return [(name, replace(sheet, cells=rows)) for name, rows in sheet.cells.groupby(names, sort=False)]


def _auction(sequence: str, market: Market) -> str | None:
    """Sequence 1 is the coupled auction. In Germany and Austria, 2 is EXAA's."""
    number = re.search(r"\d+", sequence)
    if number is None:
        return "price"
    return {"1": "price", "2": "price_exaa" if market.name in WITH_EXAA else None}.get(number[0])


def _refuse_exaa_as_price(sheet: Sheet, names: dict[str, str], options: ReadOptions) -> None:
    """The old site gave EXAA's quarter hours under the same header as the coupled auction's hours."""
    table = typed(sheet, options, names=names)
    if "time" not in table:
        return
    table = table[table["time"] < clock.day_start(QUARTER_HOUR_SWITCH, CENTRAL_EUROPE)]
    if (table.groupby(table["time"].dt.floor("h"))["price"].nunique() > 1).any():
        raise sheet.error(
            f"its prices change within the hour, and before {QUARTER_HOUR_SWITCH} the coupled auction's did "
            "not. If they are EXAA's, give --holds exaa."
        )


def _options(sheet: Sheet, header: str, options: ReadOptions) -> ReadOptions:
    cell = str(next(iter(sheet.column(header).dropna()), ""))
    # On this site, a header's CET is the clock on the wall.
    short = re.search(rf"\(({'|'.join(CLOCKS)})\)", header.lower())
    timezone = zone_named_in(header) or zone_named_in(cell) or (short and CLOCKS[short[1]])
    if not re.search(RANGE_END, cell):
        # The column was rebuilt, so that the site's habits say nothing about it.
        return replace(options, timezone=timezone or options.timezone)
    if not (timezone or options.timezone):
        sheet.warn(
            "the header no longer names the clock, so ENTSO-E's default was taken: CET/CEST. "
            "If the download was on another, import it again with --timezone."
        )
    return replace(
        options,
        timezone=timezone or options.timezone or CENTRAL_EUROPE,
        date_order=DateOrder.DAY_FIRST,
        allow_24_hour_days=True,
    )


ENTSOE = Publisher("ENTSO-E", "entsoe-file", _recognises, _layout)


def _library_name(header: str) -> str | None:
    """entsoe-py heads generation with its type, above `Actual Aggregated` or `Actual Consumption`."""
    if plant := plant_of(re.sub(r"^\('|', .*", "", header)):
        return "" if "consumption" in header.lower() else plant
    return None


def _is_entsoe_py(sheet: Sheet) -> bool:
    """Wind and solar alone may as well be anybody's table, unless they stand under an unnamed index."""
    plants = [_library_name(header) for header in sheet.cells]
    if any(plant and "actual aggregated" in h.lower() for h, plant in zip(sheet.cells, plants, strict=True)):
        return True
    is_spelt_so = all(header.istitle() or " " in header for header in sheet.cells.columns[1:])
    return sheet.cells.columns[0] == "" and len(plants) > 1 and None not in plants[1:] and is_spelt_so


def _entsoe_py(sheet: Sheet, table: Timed) -> list[Extract]:
    plants = {header: plant for header in sheet.cells if (plant := _library_name(header))}
    name = "gen_{}"
    if set(plants.values()) <= set(WEATHER_DRIVEN.values()) and not any("Actual" in one for one in plants):
        choices = [Contents.ACTUAL, Contents.FORECAST, Contents.INTRADAY]
        question = "if the generation is actual or which forecast it is"
        name = GENERATION_NAMES[settle(sheet, table.options.holds, choices, question)]
    # Analysts join prices and load to it.
    others = replace(
        sheet, cells=sheet.cells.loc[:, [_library_name(header) is None for header in sheet.cells]]
    )
    columns = plain.plain_columns(others, table.keys, table.market)
    columns |= {header: name.format(plant) for header, plant in plants.items()}
    return [Extract(sheet, columns, table.options)]


ENTSOE_PY = Publisher("entsoe-py", "entsoe-file", _is_entsoe_py, _entsoe_py)
