"""The files of grid operators, and of Germany's weather service: their clocks and their names."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from epf_cli.market.choices import DateOrder
from epf_cli.sources.downloads.layout import Extract, Publisher, labels, of_areas
from epf_cli.sources.keys import label_of, plain_words
from epf_cli.sources.numbers import is_empty
from epf_cli.sources.shapes import Timed
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.times import as_text
from epf_cli.sources.units import without_any_unit

SOURCE = "operator-file"

# Of two headers for one name, the first that has values is read.
_RTE = {
    "consommation": "load",
    "prevision j 1": "load_forecast",
    "prevision j1": "load_forecast",
    "prevision j": "load_forecast_intraday",
    "eolien terrestre": "gen_wind_onshore",
    "eolien": "gen_wind_onshore",
    "eolien offshore": "gen_wind_offshore",
    "solaire": "gen_solar",
    "nucleaire": "gen_nuclear",
    "gaz": "gen_gas",
    "charbon": "gen_hard_coal",
    "fioul": "gen_oil",
    "hydraulique": "gen_hydro",
    "bioenergies": "gen_biomass",
}
_TRANSELECTRICA = {
    "consum": "load",
    "eolian": "gen_wind_onshore",
    "foto": "gen_solar",
    "nuclear": "gen_nuclear",
    "hidrocarburi": "gen_gas",
    "carbune": "gen_coal",
    "ape": "gen_hydro",
    "biomasa": "gen_biomass",
}
_DWD = {
    "TT_TU": "temperature",
    "TT_10": "temperature",
    "TT": "temperature",
    "TD": "dew_point",
    "TD_10": "dew_point",
    "P": "pressure",
    "F": "wind_speed",
    "FF_10": "wind_speed",
    "D": "wind_direction",
    "DD_10": "wind_direction",
}


def _named(area: str, names: Mapping[str, str]) -> Callable[[Sheet, Timed], list[Extract] | None]:
    def layout(sheet: Sheet, table: Timed) -> list[Extract] | None:
        headers = {label_of(without_any_unit(header)): header for header in sheet.cells}
        filled = [label for label in names if label in headers and not is_empty(sheet.column(headers[label]))]
        return of_areas(sheet, table, {headers[label]: (names[label], area) for label in filled})

    return layout


def _rte_habits(sheet: Sheet) -> dict[str, Any]:
    """A region's file is refused here, since that must hold also where the user names the columns."""
    rows = sheet.cells.dropna(thresh=2)  # RTE's disclaimer stands alone in the first column.
    for header in (header for header in rows if label_of(header) in ("perimetre", "region")):
        for region in set(rows[header].dropna().astype("str")) - {"France"}:
            raise sheet.error(f"it holds values of {region}. Download them for the whole of France.")
    return {"timezone": "Europe/Paris", "allow_24_hour_days": True}


def _netztransparenz_habits(sheet: Sheet) -> dict[str, Any]:
    """Its three decimals would read as thousands. A spreadsheet may have turned its commas into points."""
    prices = [header for header in sheet.cells if "ct/kwh" in header.lower()]
    has_commas = any(sheet.column(header).astype("str").str.contains(",").any() for header in prices)
    return {"decimal": "," if has_commas else "."} if prices else {}


def _is_energinet(sheet: Sheet) -> bool:
    names = {label.replace(" ", "") for label in labels(sheet)}
    return "pricearea" in names and not names.isdisjoint({"hourdk", "timedk", "hourutc", "timeutc"})


def _energinet(sheet: Sheet, table: Timed) -> list[Extract] | None:
    """Its rows are of several areas, among which the market's have been picked."""
    prices = [header for header in sheet.cells if re.match(r"(spot|day ?ahead) ?price", plain_words(header))]
    ours = [header for header in prices if header.upper().endswith(table.market.currency)] or prices
    return [Extract(sheet, {ours[0]: "price"}, table.options)] if ours else None


def _dwd(sheet: Sheet, table: Timed) -> list[Extract] | None:
    stations = as_text(sheet.column("STATIONS_ID")).dropna()
    known = {header: variable for header, variable in _DWD.items() if header in sheet.cells}
    series = [
        Extract(
            replace(sheet, cells=rows),
            {header: f"dwd_{station}__{variable}" for header, variable in known.items()},
            table.options,
        )
        for station, rows in sheet.cells.groupby(stations[stations.str.isdigit()])
    ]
    return series if known else None


OPERATORS = (
    Publisher(
        "Netztransparenz",
        SOURCE,
        lambda sheet: {"datum", "von", "zeitzone von"} <= labels(sheet),
        _named("DE", {"spotmarktpreis": "price"}),
        _netztransparenz_habits,
    ),
    Publisher(
        "Energinet",
        SOURCE,
        _is_energinet,
        _energinet,
        lambda _: {"timezone": "Europe/Copenhagen"},
    ),
    Publisher(
        "RTE",
        SOURCE,
        lambda sheet: "consommation" in labels(sheet) and bool(labels(sheet) & {"perimetre", "nature"}),
        _named("FR", _RTE),
        _rte_habits,
    ),
    Publisher(
        "Transelectrica",
        SOURCE,
        lambda sheet: {"data", "consum", "sold"} <= labels(sheet),
        _named("RO", _TRANSELECTRICA),
        lambda _: {
            "timezone": "Europe/Bucharest",
            "date_order": DateOrder.DAY_FIRST,
            "allow_24_hour_days": True,
        },
    ),
    Publisher(
        "DWD",
        "dwd-file",
        lambda sheet: {"STATIONS_ID", "MESS_DATUM"} <= set(sheet.cells),
        _dwd,
        lambda _: {"timezone": "UTC"},
    ),
)
