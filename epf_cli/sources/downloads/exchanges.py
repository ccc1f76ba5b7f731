"""The exchanges' own files of day-ahead prices. Their shapes are solved elsewhere; these are their names."""

import re
from dataclasses import replace
from typing import Any

from epf_cli.market import clock
from epf_cli.market.choices import DateOrder
from epf_cli.market.zones import CENTRAL_EUROPE
from epf_cli.sources import across, plain
from epf_cli.sources.areas import area_of, areas_in
from epf_cli.sources.downloads.layout import Extract, Publisher, labels, of_areas
from epf_cli.sources.guesses import (
    is_of_another_auction,
    mentions,
    says_auction_prices,
    says_other_figures,
    surroundings,
)
from epf_cli.sources.keys import label_of
from epf_cli.sources.options import Contents
from epf_cli.sources.shapes import Timed
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.units import units_in, without_any_unit

SOURCE = "exchange-file"
_DAY_FIRST = {"timezone": CENTRAL_EUROPE, "date_order": DateOrder.DAY_FIRST}


def _prices(sheet: Sheet, table: Timed, areas: dict[str, str]) -> list[Extract] | None:
    """The price among columns of these areas, in the market's currency where there is a choice."""
    if not areas or is_of_another_auction(sheet):
        return None
    unit = table.market.price_unit
    headers = sorted(areas, key=lambda header: not any(one.base == unit for one in units_in(header)))
    return of_areas(sheet, table, {header: ("price", areas[header]) for header in headers})


def _is_epex(sheet: Sheet) -> bool:
    """EPEX's and EEX's tables have a row a day, and say only in a title or in their sums what they hold."""
    header = list(sheet.cells.columns)
    if not (across.period_places(header) or across.day_places(header)) or _is_omie(sheet):
        return False
    if any(map(says_auction_prices, [*sheet.title_lines, sheet.path.stem])):
        return not any(mentions(line, r"volum\w*|\w*forecast\w*") for line in sheet.title_lines)
    has_its_sums = any(
        re.fullmatch(r"(phelix )?(day )?(base|peak) ?(load)?", label) for label in labels(sheet)
    )
    return has_its_sums and not says_other_figures(surroundings(sheet))


def _epex_habits(sheet: Sheet) -> dict[str, Any]:
    # A spreadsheet that has turned the dates round writes them without their leading zeros.
    days = sheet.cells.iloc[:, 0].astype("str")
    is_theirs = (
        sheet.cells.columns[0] == "Delivery day" and days.str.fullmatch(r"\d\d/(0\d|1[0-2])/\d{4}").all()
    )
    return {"date_order": DateOrder.DAY_FIRST} if is_theirs else {}


def _epex(sheet: Sheet, table: Timed) -> list[Extract] | None:
    if across.VALUE not in sheet.cells or is_of_another_auction(sheet):
        return None
    market = table.market
    is_exaa = table.options.holds is Contents.EXAA or mentions(surroundings(sheet), "exaa")
    columns = {across.VALUE: "price_exaa" if is_exaa else "price"}
    titled = replace(sheet, titles=[*sheet.titles, [sheet.path.stem]])
    plain.check_areas(titled, columns, market)
    times, switch = sheet.column(table.time_header), market.quarter_hours_from
    if times.dtype.kind == "M" and switch and not is_exaa:
        before = times[
            (times < clock.day_start(switch, market.timezone)) & sheet.column(across.VALUE).notna()
        ]
        if before.dt.minute.any():
            raise sheet.error(
                f"it has quarter hours before {switch}, when the day-ahead auction had none, so it is of "
                'another auction. To keep it as an input of your own, give --column "value=price_intraday"'
            )
    return [Extract(sheet, columns, table.options)]


def _is_nord_pool(sheet: Sheet) -> bool:
    names = labels(sheet)
    is_old = "hours" in names and ("sys" in names or any(mentions(t, "elspot") for t in sheet.title_lines))
    return is_old or ({"delivery start", "delivery end"} <= names and any(map(_zone_of, sheet.cells)))


def _zone_of(header: str) -> str | None:
    """The zone that starts a header such as `SE3 Price (EUR)`."""
    return area_of(re.split(r"[\s(\[]", header)[0]) if header else None


def _nord_pool_habits(sheet: Sheet) -> dict[str, Any]:
    start = next((header for header in sheet.cells if label_of(header) == "delivery start"), "(CET)")
    # The old site had Central European time for all zones. The new one names the clock, with summer time.
    return _DAY_FIRST if "(CET)" in start.upper() else {}


def _nord_pool(sheet: Sheet, table: Timed) -> list[Extract] | None:
    titled = any(map(says_auction_prices, [*sheet.title_lines, sheet.path.stem]))
    # A title that has a unit says what the figures are, whatever the file is called.
    titled &= all(says_auction_prices(line) for line in sheet.title_lines if units_in(line))
    areas = {}
    for header in sheet.cells:
        rest = re.findall(r"\w+", without_any_unit(header).partition(" ")[2].lower())
        rest = [word for word in rest if not units_in(word) and word != "mwh"]
        if (zone := _zone_of(header)) and (rest == ["price"] or (titled and not rest)):
            areas[header] = zone
    return _prices(sheet, table, areas)


def _is_omie(sheet: Sheet) -> bool:
    names = [*sheet.cells.columns, *sheet.cells.iloc[:3, :1].to_numpy().ravel()]
    return any(label_of(str(name)).startswith("precio marginal") for name in names)


def _omie_habits(sheet: Sheet) -> dict[str, Any]:
    # Its old prices in cents have three decimals, which would read as thousands.
    is_spanish = sheet.separator == ";" and any(mentions(line, "omie|omel") for line in sheet.title_lines)
    has_commas = any(re.search(r"\d,\d", str(cell)) for cell in sheet.cells.head().to_numpy().ravel())
    return _DAY_FIRST | ({"decimal": ","} if is_spanish and has_commas else {})


def _omie(sheet: Sheet, table: Timed) -> list[Extract] | None:
    # Until July 2007 the market was Spain's alone.
    prices = [header for header in sheet.cells if label_of(header).startswith("precio marginal")]
    areas = {header: "PT" if mentions(header, r"portug\w*") else "ES" for header in prices}
    return _prices(sheet, table, areas)


def _opcom_habits(sheet: Sheet) -> dict[str, Any]:
    if "zona de tranzactionare" in labels(sheet):
        return _DAY_FIRST
    # The English site wrote 2/27/2024 until it added a column for the resolution.
    is_old = "resolution" not in labels(sheet) and not re.search(
        r"\b0\d/|\b(1[3-9]|[23]\d)/\d+/", str(sheet.titles)
    )
    return {"timezone": CENTRAL_EUROPE} | ({"date_order": DateOrder.MONTH_FIRST} if is_old else {})


def _opcom(sheet: Sheet, table: Timed) -> list[Extract] | None:
    prices = [header for header in sheet.cells if says_auction_prices(header)][:1]
    if table.market.currency == "EUR" and prices and all("lei" in header.lower() for header in prices):
        raise sheet.error(
            "its prices are in lei, and the market trades in EUR. OPCOM's English page has euros."
        )
    return _prices(sheet, table, dict.fromkeys(prices, "RO"))


def _okte(sheet: Sheet, table: Timed) -> list[Extract] | None:
    prices = [header for header in sheet.cells if re.fullmatch(r"(price|cena) \w\w", label_of(header))]
    return _prices(sheet, table, {header: area for header in prices for area in areas_in(header)})


EXCHANGES = (
    Publisher("OMIE", SOURCE, _is_omie, _omie, _omie_habits),
    Publisher("EPEX or EEX", SOURCE, _is_epex, _epex, _epex_habits),
    Publisher("Nord Pool", SOURCE, _is_nord_pool, _nord_pool, _nord_pool_habits),
    Publisher(
        "OPCOM",
        SOURCE,
        lambda sheet: (
            "interval" in labels(sheet) and bool(labels(sheet) & {"trading zone", "zona de tranzactionare"})
        ),
        _opcom,
        _opcom_habits,
    ),
    Publisher(
        "OKTE",
        SOURCE,
        lambda sheet: bool(labels(sheet) & {"price sk", "cena sk"} and labels(sheet) & {"period", "perioda"}),
        _okte,
        lambda _: {"timezone": CENTRAL_EUROPE},
    ),
)
