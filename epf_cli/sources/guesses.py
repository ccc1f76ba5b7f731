"""What a column that epf does not know may be. A guess is only ever proposed, and never acted on."""

import re

from epf_cli.market.zones import Market
from epf_cli.sources.areas import areas_in, is_among
from epf_cli.sources.keys import plain_words
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.units import units_in, without_any_unit

_PRICE = r"\w*(prices?|preise?)|prix|precios?|preco|prezzo|pret|cena|prijs|pris|hinta|spot|elspot|mcp|lmp"
_FORECAST = r"\w*forecast\w*|\w*prognos\w*|prevision|prevista|predict\w*|vorhersage|day ahead|j 1"
_FUELS = {
    "gas_price": r"gas|gaspreis|erdgas|ttf|nbp|cegh|peg",
    "co2_price": r"t?co2|carbon|eua|ets|emissions?",
    "coal_price": r"coal|kohle|api ?2",
}
_OTHER_AUCTIONS = (
    r"\w*intra ?(day|diario)\w*|ida ?\d?|id\d|id aep|15 call|imbalance|balanc\w*|ausgleich\w*|rebap|regul\w*"
    r"|[am]?frr|fcr"
)
_OTHER_PRICES = (
    r"capacity|retail|tariff?|futures?|forward|oil|brent|fuel|heat|\w*forecast\w*|\w*prognos\w*|predict\w*"
)
# A title may well say these of a table of prices, but a price's own header does not.
_OTHER_COLUMNS = (
    r"up|down|reserve|volum\w*|menge|change|diff\w*|spread|lag\w*|mean|average|avg|min|max|base|peak|sys|system"
    r"|fees?|tax|vat|brutto|bid|ask|id"
)
_LOAD = r"load|last|netzlast|demanda?|bedarf|\w*verbrauch|consum|consumption|consumo|consommation|forbrug"
_NOT_THE_LOAD = (
    r"residual\w*|net|base|peak|factor|heat|gas|pump\w*|storage|actual consumption|medie|bombeos|successful"
)
_GENERATION = {
    "wind_offshore": r"offshore",
    "wind_onshore": r"onshore",
    "solar": r"solar|pv|photovolta\w+|solaire",
    "wind": r"wind|eolien|eolica",
}
_WEATHER = {
    "dew_point": r"dew ?point|taupunkt",
    "temperature": r"temp|(luft)?temperatur[ae]?|t2m",
    "wind_speed_100m": r"wind ?speed 100 ?m",
    "wind_speed": r"wind ?speed|windgeschwindigkeit",
    "wind_direction": r"wind ?direction|windrichtung",
    "radiation": r"(shortwave|global|solar) radiation|radiation$|globalstrahlung|irradiance|ghi",
    "pressure": r"pressure|luftdruck",
}
_NOT_THE_WEATHER = r"apparent|soil|water|min|max|direct|diffuse"
_NOT_GENERATION = r"capacity|installed|share|factor|availab\w*|curtail\w*|gusts?|value|marktwert"
_SAYS_NOTHING = re.compile(r"\d*|value|values|wert|valor|y|close|last|settle(ment)?( price)?|(close )?price")


def mentions(text: str, pattern: str) -> bool:
    return re.search(rf"\b({pattern})\b", plain_words(text)) is not None


def says_auction_prices(text: str) -> bool:
    """Whether a title or header is of day-ahead prices of power, and of no other prices."""
    return mentions(text, _PRICE) and not says_other_figures(text)


def says_other_figures(text: str) -> bool:
    return mentions(text, "|".join([_OTHER_AUCTIONS, _OTHER_PRICES, *_FUELS.values()]))


def surroundings(sheet: Sheet) -> str:
    """The titles and the file's name."""
    return " ".join([*sheet.title_lines, sheet.path.stem])


def is_of_another_auction(sheet: Sheet) -> bool:
    """Exchanges give their intraday and balancing prices the same headers as the day-ahead auction's."""
    return mentions(surroundings(sheet), _OTHER_AUCTIONS)


def fuel_in(text: str) -> str | None:
    return next((name for name, pattern in _FUELS.items() if mentions(text, pattern)), None)


def guess(sheet: Sheet, header: str, market: Market, is_alone: bool) -> str | None:
    """epf's name for a column, by its header or, if that says nothing, by the titles and file name."""
    name, areas = without_any_unit(header), areas_in(header)
    is_ours = is_among(market, areas)
    only_an_area = bool(areas) and len(name.split()) == 1 and not mentions(name, _PRICE)
    around = surroundings(sheet)
    is_vague = only_an_area or (is_alone and _SAYS_NOTHING.fullmatch(plain_words(name)))
    text = f"{header} {around}" if is_vague else header
    units = [unit.base for unit in units_in(header)]
    is_money = mentions(text, _PRICE) or any(unit.is_money for unit in units_in(header))
    if (fuel := fuel_in(text)) and (is_money or is_vague or mentions(name, "ttf|eua|api ?2")):
        return fuel
    if areas and not is_ours:
        return None
    if is_money:
        in_our_money = set(units) <= {market.price_unit}
        if not in_our_money or says_other_figures(text) or mentions(header, _OTHER_COLUMNS):
            return None
        if is_of_another_auction(sheet) or (is_vague and mentions(around, r"volum\w*")):
            return None
        return "price_exaa" if mentions(text, "exaa") else "price"
    if variable := next((name for name, pattern in _WEATHER.items() if mentions(text, pattern)), None):
        return (
            None
            if mentions(text, _NOT_THE_WEATHER)
            else f"{market.name.lower().replace('-', '_')}__{variable}"
        )
    # A column for each zone, and nothing else to go by, is how prices are listed.
    if only_an_area and not units and not mentions(text, "|".join([_LOAD, *_GENERATION.values()])):
        return "price"
    return _power(text, around) if set(units) <= {"MW"} else None


def _power(text: str, around: str) -> str | None:
    is_forecast = mentions(text, _FORECAST)
    if mentions(text, _LOAD) and not mentions(text, _NOT_THE_LOAD):
        return "load_forecast" if is_forecast else "load"
    plants = [plant for plant, pattern in _GENERATION.items() if mentions(text, pattern)]
    if not plants or mentions(text, _NOT_GENERATION) or ("solar" in plants and len(plants) > 1):
        return None
    return f"{plants[0]}_forecast" if is_forecast or mentions(around, _FORECAST) else f"gen_{plants[0]}"
