"""Which bidding zone a file means by a code or a name."""

import re
import unicodedata
from collections.abc import Iterable

from epf_cli.errors import BadInputError
from epf_cli.market.zones import ZONES, Market, built_in
from epf_cli.sources.sheet import Sheet

# Countries of several zones, and Luxembourg, which is part of one, have a code that is no zone's.
_NAMES = {
    "AT": "Austria, Österreich",
    "BE": "Belgium, Belgien",
    "BG": "Bulgaria, Bulgarien",
    "CH": "Switzerland, Schweiz",
    "CZ": "Czech Republic, Czechia, Tschechien",
    "DE": "Germany, Deutschland, GER, DEU, Allemagne, Germany/Luxembourg, Deutschland/Luxemburg",
    "DE-AT-LU": "DE/AT/LU, Germany/Austria/Luxembourg, Deutschland/Österreich/Luxemburg",
    "a German control area": (
        "50Hertz, Amprion, TransnetBW, TenneT DE, DE_50HzT, DE_Amprion, DE_TenneT_GER, DE_TransnetBW"
    ),
    "DK": "Denmark, Dänemark",
    "DK1": "Denmark 1, Dänemark 1",
    "DK2": "Denmark 2, Dänemark 2",
    "EE": "Estonia, Estland",
    "ES": "Spain, Spanien, España, español",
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
    "NO1": "Oslo",
    "NO2": "Norway 2, Norwegen 2, Kr.sand",
    "NO3": "Molde, Tr.heim",
    "NO4": "Tromsø",
    "NO5": "Bergen",
    "PL": "Poland, Polen",
    "PT": "Portugal, portugués",
    "RO": "Romania, Rumänien, România, TEL",
    "RS": "Serbia, Serbien",
    "SE": "Sweden, Schweden",
    "SE4": "Sweden 4, Schweden 4",
    "SI": "Slovenia, Slowenien",
    "SK": "Slovakia, Slowakei",
}
_BY_NAME = {name.lower(): code for code, names in _NAMES.items() for name in names.split(", ")}
AREA_CODE = r"\b(?:BZN|CTA|CTY|MBA)\|(.+)"
"""How ENTSO-E writes a bidding zone, a control area, a country or a balance area."""
_NAME_IN_TEXT = re.compile(
    rf"(?i)(?<![^\W_])({'|'.join(map(re.escape, sorted(_BY_NAME, key=len, reverse=True)))})(?![^\W_])"
)
_CODE_IN_TEXT = re.compile(
    r"(?<![^\W_])(?i:DE[-_/]AT[-_/]LU|DE[-_/]LU|IT[-_][a-z]{3,4}|[a-z]{2}\d?)(?![^\W_])"
)
# In lower case these are words, and some are units or abbreviations even in capitals.
_WORDS = {"at", "be", "de", "es", "al", "ba", "ge", "ie", "md", "me", "mt", "tr", "si", "lu", "hr", "ua"}
_NEVER_AREAS = {"tel", "eu", "europe", "europa", "european union", "hr", "mt"}
_LOCAL_ZONES = {
    "BG": "Europe/Sofia",
    "DE": "Europe/Berlin",
    "EE": "Europe/Tallinn",
    "FI": "Europe/Helsinki",
    "FR": "Europe/Paris",
    "GB": "Europe/London",
    "GR": "Europe/Athens",
    "IE": "Europe/Dublin",
    "LT": "Europe/Vilnius",
    "LV": "Europe/Riga",
    "PT": "Europe/Lisbon",
    "RO": "Europe/Bucharest",
}


def area_of(label: str, own: Market | None = None) -> str | None:
    """The zone, or other area, that `France`, `BZN|DE-LU` or `Germany (DE)` means. None if it is no area."""
    if own and label.lower() == own.name.lower():
        return own.name
    label = unicodedata.normalize("NFKC", label).rstrip(".")
    coded = re.search(AREA_CODE, label, re.IGNORECASE)
    label = (coded[1] if coded else label).strip().removesuffix(" BZN")
    if re.fullmatch(r"\d\dY[\w-]{13}", label):
        return _area_of_eic(label)
    if label.lower() in _BY_NAME:
        return _BY_NAME[label.lower()]
    country = re.fullmatch(r"[\w .]+ \((\w\w)\)", label)
    label = country[1] if country else label
    if zone := built_in(label):
        return zone.name
    return label if coded or country else None


def _area_of_eic(code: str) -> str:
    from entsoe.mappings import Area

    names = [name for name, area in Area.__members__.items() if area.code == code]
    return next((zone.name for name in names if (zone := built_in(name))), code)


def areas_in(text: str) -> list[str]:
    """The areas that a header or title mentions, as `SE3 Price`, `price_fr` and `Prices - france` do."""
    names = [name.lower() for name in _NAME_IN_TEXT.findall(text)]
    areas = [_BY_NAME[name] for name in names if name not in _NEVER_AREAS]
    is_identifier = not re.search(r"\s", text)
    is_shouted = text.isupper() and len(re.findall(r"\s[A-Z]{2}", text)) > 1
    for found in _CODE_IN_TEXT.finditer(text):
        code = found[0]
        ends_it = is_identifier and found.end() == len(text) and code.lower() != "at"
        stands_out = code.isupper() and not (is_shouted and code.lower() in _WORDS)
        is_code = stands_out or ends_it or (is_identifier and code.lower() not in _WORDS)
        if is_code and code.lower() not in _NEVER_AREAS and (zone := built_in(code.replace("/", "-"))):
            areas.append(zone.name)
    return areas


def is_among(market: Market, areas: Iterable[str]) -> bool:
    """A country of several zones may stand for any of them, and a former zone for its parts."""
    names = set(areas)
    names |= {"DE", "AT"} if "DE-AT-LU" in names else {"DE-AT-LU"} if "DE" in names else set()
    return market.name in names or (market.name[:2] in names and market.name[:2] not in ZONES)


def local_zone(market: Market) -> str:
    """The clock on the walls of a market, which is not everywhere that of its auction."""
    return (
        _LOCAL_ZONES.get(market.name, market.timezone) if market == built_in(market.name) else market.timezone
    )


def wrong_market(sheet: Sheet, areas: Iterable[str], market: Market, what: str = "it") -> BadInputError:
    names = list(dict.fromkeys(areas))
    zones = [name for name in names if built_in(name)]
    advice = f"Import it with --market {zones[0]}." if zones else "Download it for one bidding zone."
    return sheet.error(f"{what} holds values of {', '.join(names)}, and not of {market.name}. {advice}")
