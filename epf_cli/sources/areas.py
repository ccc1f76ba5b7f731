"""Which bidding zone a file means by a code or a name."""

import re
from collections.abc import Iterable

from epf_cli.errors import BadInputError
from epf_cli.market.zones import Market, built_in
from epf_cli.sources.cells import Sheet

# Countries of several zones, and Luxembourg, which is part of one, have a code that is no zone's.
_NAMES = {
    "AT": "Austria, Österreich",
    "BE": "Belgium, Belgien",
    "BG": "Bulgaria, Bulgarien",
    "CH": "Switzerland, Schweiz",
    "CZ": "Czech Republic, Czechia, Tschechien",
    "DE": "Germany, Deutschland, Germany/Luxembourg, Deutschland/Luxemburg",
    "DE-AT-LU": "DE/AT/LU, Germany/Austria/Luxembourg, Deutschland/Österreich/Luxemburg",
    "DK": "Denmark, Dänemark",
    "DK1": "Denmark 1, Dänemark 1",
    "DK2": "Denmark 2, Dänemark 2",
    "EE": "Estonia, Estland",
    "ES": "Spain, Spanien",
    "Europe": "Europe, Europa, European Union, Europäischen Union, EU",
    "FI": "Finland, Finnland",
    "FR": "France, Frankreich",
    "GB": "United Kingdom, Great Britain, Großbritannien",
    "GR": "Greece, Griechenland",
    "HR": "Croatia, Kroatien",
    "HU": "Hungary, Ungarn",
    "IE": "Ireland, Irland, IE(SEM)",
    "IT": "Italy, Italien",
    "IT-NORD": "Northern Italy, Italien (Nord)",
    "LT": "Lithuania, Litauen",
    "Luxembourg alone": "Luxembourg, Luxemburg, Luxembourg (LU)",
    "LV": "Latvia, Lettland",
    "ME": "Montenegro",
    "MK": "North Macedonia, Nordmazedonien",
    "NL": "Netherlands, Niederlande, Niederlanden",
    "NO": "Norway, Norwegen",
    "NO2": "Norway 2, Norwegen 2",
    "PL": "Poland, Polen",
    "PT": "Portugal",
    "RO": "Romania, Rumänien",
    "RS": "Serbia, Serbien",
    "SE": "Sweden, Schweden",
    "SE4": "Sweden 4, Schweden 4",
    "SI": "Slovenia, Slowenien",
    "SK": "Slovakia, Slowakei",
}
_BY_NAME = {name.lower(): code for code, names in _NAMES.items() for name in names.split(", ")}
AREA_CODE = r"\b(?:BZN|CTA|CTY|MBA)\|(.+)"
"""How ENTSO-E writes a bidding zone, a control area, a country or a balance area."""


def area_of(label: str) -> str | None:
    """The zone, or other area, that `France`, `BZN|DE-LU` or `Germany (DE)` means. None if it is no area."""
    coded = re.search(AREA_CODE, label, re.IGNORECASE)
    label = (coded[1] if coded else label).strip()
    if label.lower() in _BY_NAME:
        return _BY_NAME[label.lower()]
    country = re.fullmatch(r"[\w .]+ \((\w\w)\)", label)
    label = country[1] if country else label
    if zone := built_in(label):
        return zone.name
    return label if coded or country else None


def wrong_market(sheet: Sheet, areas: Iterable[str], market: Market) -> BadInputError:
    names = list(dict.fromkeys(areas))
    zones = [name for name in names if built_in(name)]
    advice = f"Import it with --market {zones[0]}." if zones else "Download it for one bidding zone."
    return sheet.error(f"it holds values of {', '.join(names)}, and not of {market.name}. {advice}")
