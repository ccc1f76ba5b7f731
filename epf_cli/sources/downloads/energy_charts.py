"""Energy-Charts' exports, in German or English, with their row of units."""

import re
import unicodedata
from dataclasses import replace

import pandas as pd

from epf_cli.sources.areas import area_of, wrong_market
from epf_cli.sources.downloads.layout import Extract, Publisher, named_contents, plant_of, words
from epf_cli.sources.options import Contents
from epf_cli.sources.shapes import Timed
from epf_cli.sources.sheet import Sheet

_NEIGHBOURS = 25
_TIME_HEADER = re.compile(r"(?i)(date|datum) \(")
_UNIT_ROW = re.compile(r"(?i)\[(power|leistung|price|preis|energy|energie) \(")
_AUCTION = re.compile(r"(?i)day[ -]ahead au[ck]tion( exaa)?\s*(?:\((.+?)\))?\s*(?:\[|$)")


def _recognises(sheet: Sheet) -> bool:
    has_its_times = any(map(_TIME_HEADER.match, sheet.cells))
    return any(map(_AUCTION.match, sheet.cells)) or (
        has_its_times and any(map(_UNIT_ROW.search, sheet.cells))
    )


def _layout(sheet: Sheet, table: Timed) -> list[Extract]:
    market, holds = table.market, table.options.holds
    auctions = {header: found for header in sheet.cells if (found := _AUCTION.match(header))}
    zones = {header: area_of(found[2]) or found[2] for header, found in auctions.items() if found[2]}
    # A chart's load and generation are of the country in its title, which becomes the file's name.
    country = _country(sheet) or next(iter(zones.values()), market.name)
    names = {header: "price_exaa" if found[1] else "price" for header, found in auctions.items()}
    if holds is Contents.ACTUAL or not named_contents(sheet, [Contents.FORECAST, Contents.INTRADAY]):
        names |= {header: f"gen_{plant}" for header in sheet.cells if (plant := plant_of(header))}
        names |= {header: "load" for header in sheet.cells if words(header) in ("load", "last")}
    areas = {header: zones.get(header, country) for header in names}
    if areas and market.name not in areas.values():
        raise wrong_market(sheet, areas.values(), market)
    columns = {header: name for header, name in names.items() if areas[header] == market.name}
    return [Extract(_without_stray_offsets(sheet, table.time_header), columns, table.options)]


def _without_stray_offsets(sheet: Sheet, header: str) -> Sheet:
    """Now and then the site gives a row or two a wrong UTC offset, which moves them onto other hours.

    Such a row gets the offset of those around it. If it claims an hour that another row holds, the file
    contradicts itself there, and the row is dropped.
    """
    cells = sheet.column(header).dropna().astype("str")
    cells = cells[cells.str.fullmatch(r"[\d-]{10}T[\d:]+[+-]\d\d:00")]
    hours = cells.str[-6:-3].astype(int)
    usual = hours.rolling(_NEIGHBOURS, center=True).median()
    strays = cells.index[usual.notna() & (hours != usual)]
    if strays.empty:
        return sheet
    instants = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce")
    mended = sheet.cells.copy()
    for line in strays:
        fault = f"{cells[line]} has another UTC offset than the rows around it"
        if (instants.drop(strays) == instants[line]).any():
            sheet.warn(f"{fault}, and falls on one of them. It was dropped.", line)
            mended = mended.drop(line)
        else:
            sheet.warn(f"{fault}. Theirs was taken.", line)
            mended.loc[line, header] = f"{cells[line][:-6]}{usual[line]:+03.0f}:00"
    return replace(sheet, cells=mended)


def _country(sheet: Sheet) -> str | None:
    title = words(unicodedata.normalize("NFC", sheet.path.stem))
    phrases = re.findall(r"\bin (?:the |der |den )?(?=(\w+)( \w+)?)", title)
    return next(filter(None, (area_of(first + second) or area_of(first) for first, second in phrases)), None)


ENERGY_CHARTS = Publisher("Energy-Charts", "energy-charts-file", _recognises, _layout)
