"""Units that a file states, in a header or elsewhere, and the way from them to epf's."""

import re
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from epf_cli.data.catalogue import Kind, kind_of, unit_and_range
from epf_cli.sources.sheet import Sheet, tidy_name

_CODES = (
    *("EUR", "USD", "GBP", "CHF", "RON", "PLN", "CZK", "HUF", "BGN", "HRK", "RSD"),
    *("DKK", "NOK", "SEK", "UAH", "TRY", "GEL", "MDL", "AUD", "CAD", "JPY"),
)
_CURRENCIES = {code: code for code in _CODES} | {
    **dict.fromkeys(["€", "EURO", "EUROS"], "EUR"),
    **{"£": "GBP", "$": "USD", "LEI": "RON", "ZŁ": "PLN", "KČ": "CZK", "KR": "kroner"},
}
_HUNDREDTHS = {
    **dict.fromkeys(["C", "CT", "CTS", "CENT", "CENTS", "SNT", "EUROCENT", "EURCT", "C€", "€CT"], "EUR"),
    **{"P": "GBP", "RP": "CHF", "ÖRE": "SEK", "ØRE": "kroner", "ORE": "kroner"},
}
# These mean money only before a slash.
_WORDS_TOO = {"C", "P", "RP", "KR", "ORE"}
_PREFIXES = {"": 1e-6, "K": 1e-3, "M": 1.0, "G": 1e3, "T": 1e6}
# epf's unit, a factor, and what to add after it.
_MEASURES = {
    "°C": ("°C", 1, 0),
    "K": ("°C", 1, -273.15),
    "°F": ("°C", 5 / 9, -160 / 9),
    "HPA": ("hPa", 1, 0),
    "MBAR": ("hPa", 1, 0),
    "KPA": ("hPa", 10, 0),
    "PA": ("hPa", 0.01, 0),
    "M/S": ("m/s", 1, 0),
    **dict.fromkeys(["KM/H", "KMH", "KPH"], ("m/s", 1 / 3.6, 0)),
    **dict.fromkeys(["MPH", "MP/H"], ("m/s", 0.44704, 0)),
    **dict.fromkeys(["KN", "KT", "KNOTS"], ("m/s", 1852 / 3600, 0)),
    **dict.fromkeys(["W/M²", "W/M2"], ("W/m²", 1, 0)),
    **dict.fromkeys(["KW/M²", "KW/M2"], ("W/m²", 1000, 0)),
    **dict.fromkeys(["J/CM²", "J/CM2", "J/M²", "J/M2", "MJ/M²"], ("energy per area", 1, 0)),
    "°": ("°", 1, 0),
    "%": ("%", 1, 0),
}
# These are units only in brackets.
_LETTERS_TOO = {"K", "PA", "KN", "KT", "W", "WH", "°", "%"}


def _any_of(names: list[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


_PER = r"[kmg]whe?|mw|t(?:onne)?(?: ?co2e?)?|therm|mmbtu|bbl"
_UNIT = re.compile(
    rf"(?i)(?<![^\W_])(?:(?P<money>{_any_of([*_CURRENCIES, *_HUNDREDTHS])})"
    rf"(?:(?: ?/ ?|[ _]pe?ro?[ _]|[ _]?(?=[kmg]wh))(?P<per>{_PER}))?"
    rf"|(?P<measure>{_any_of(list(_MEASURES))})|(?P<prefix>[kmgt]?)w(?P<energy>h(?!/h))?(?:h/h)?)(?![^\W_])"
)
_LAST_BRACKET = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
_UNIT_COLUMNS = ("unit", "units", "einheit", "unité", "unidad", "enhed", "måleenhed", "currency", "währung")
_MISSING_MARKS = [-999, -999.9, -999.99, -9999, -9999.9, -99999]
_LOWEST_EURO_PRICE = -900
"""Well below any floor that the day-ahead auction has had."""


@dataclass(frozen=True)
class StatedUnit:
    text: str
    """As the file spells it."""
    base: str
    """epf's unit for such values, such as MW or EUR/MWh."""
    factor: float = 1
    shift: float = 0
    is_energy: bool = False
    in_brackets: bool = False
    start: int = 0

    @property
    def is_money(self) -> bool:
        return "/" in self.base and self.base not in ("m/s", "W/m²")

    def is_like(self, wanted: str) -> bool:
        """Whether it measures the same kind of thing."""
        return self.is_money if wanted.endswith("/MWh") else self.base == wanted


@lru_cache(maxsize=4096)
def units_in(text: str) -> tuple[StatedUnit, ...]:
    """The units in a header or title: `Load [GW]`, `Price in ct/kWh`, `price_eur_mwh` or `SpotPriceDKK`."""
    # A capital that starts a unit in the middle of a word loses the letter before it, so that places hold.
    spaced = re.sub(rf"[a-z\d](?=(?:{'|'.join(_CODES)}|[MG]Wh?)(?![a-z]))", " ", text)
    units = []
    for found in _UNIT.finditer(spaced):
        before, after = text[: found.start()].rstrip(), text[found.end() :].lstrip()
        in_brackets = before.endswith(("(", "[")) and after.startswith((")", "]", ","))
        spelt = found[0].upper()
        is_amount = re.search(r"(?<![^\s(])\d[\d.,]*$", before)
        # In German, KW is also a calendar week and a power station.
        is_word = spelt in _LETTERS_TOO or (found[0] == "KW" and bool(after))
        if spelt not in _WORDS_TOO and (in_brackets or not (is_word or is_amount)):
            units.append(StatedUnit(found[0], *_meaning(found), in_brackets, found.start()))
    return tuple(units)


def _meaning(found: re.Match[str]) -> tuple[str, float, float, bool]:
    if found["measure"]:
        return *_MEASURES[found["measure"].upper()], False
    if not found["money"]:
        return "MW", _PREFIXES[found["prefix"].upper()], 0, bool(found["energy"])
    money = found["money"].upper()
    share, usual = (0.01, "KWH") if money in _HUNDREDTHS else (1, "MWH")
    per = (found["per"] or usual).upper()
    if per[1:3] == "WH":
        return f"{currency_of(money)}/MWh", share / _PREFIXES[per[0]], 0, False
    return f"{currency_of(money)}/{found['per']}", 1, 0, False


def currency_of(text: str) -> str:
    return (_CURRENCIES | _HUNDREDTHS).get(text.upper(), text.upper())


def without_unit(header: str) -> str:
    """A header less the unit in its last brackets. Other brackets stay: `load (forecast)` is not `load`."""
    name = _LAST_BRACKET.sub("", header)
    if name == header:
        return header
    # Fuels are kept as quoted, so their unit may be any.
    is_fuel = kind_of(re.sub(r"\W+", "_", name.lower())) is Kind.FUEL
    inside = re.sub(r"(?i)^in ", "", header[len(name) :].strip()[1:-1].strip())
    return name if is_fuel or any(unit.text == inside for unit in units_in(f"[{inside}]")) else header


def without_any_unit(header: str) -> str:
    """Also less a unit that ends it outside brackets, as in `Price in ct/kWh` or `load_mw`."""
    header = without_unit(header)
    for unit in units_in(header):
        if unit.start and header.endswith(unit.text):
            return re.sub(r"(?i)([\s_,]+(in|en))?[\s_,:/-]*$", "", header[: unit.start])
    return header


def needs_no_conversion(header: str) -> bool:
    return any(unit.factor == 1 and (unit.is_money or unit.text.upper() == "MW") for unit in units_in(header))


def converted(sheet: Sheet, column: pd.Series, header: str, minutes: float, currency: str) -> pd.Series:
    """A column of market data, in intervals of so many minutes, in epf's unit."""
    name = str(column.name)
    wanted, lowest, _ = unit_and_range(name, currency)
    column = without_missing_marks(sheet, column, _LOWEST_EURO_PRICE if wanted == "EUR/MWh" else lowest)
    if kind_of(name) is Kind.FUEL:
        return _fuel(sheet, column, header, currency)
    # What looks like a unit inside a name of epf's, such as `gen_kw_nord`, is part of that name.
    if tidy_name(header) == name and units_in(header):
        return column
    return in_unit(sheet, column, header, wanted, minutes) if wanted else column


def without_missing_marks(sheet: Sheet, column: pd.Series, lowest: float) -> pd.Series:
    """Makes gaps of marks such as DWD's -999, unless the column's `lowest` or its other values come near."""
    if not column.min() <= max(_MISSING_MARKS):
        return column
    marked = column.isin(_MISSING_MARKS)
    if not marked.any() or (lowest < column[marked].max() > 10 * column[~marked].min()):
        return column
    count, mark = marked.sum(), column[marked].iloc[0]
    sheet.warn(f"{column.name} is {mark:g} in {count:,} of its rows, which was taken as the mark of a gap.")
    return column.mask(marked)


def in_unit(sheet: Sheet, column: pd.Series, header: str, wanted: str, minutes: float) -> pd.Series:
    """A column in the `wanted` unit, from whichever the file states for it."""
    if (found := _stated(sheet, header, wanted)) is None:
        return column
    unit, place = found
    if unit.base != wanted and not (unit.base == "kroner/MWh" and wanted[:3] in ("DKK", "NOK", "SEK")):
        raise sheet.error(
            f"{place} is in {unit.text}, and this market's {column.name} is in {wanted}. "
            f"Check --market, or convert the values and head them {wanted}."
        )
    factor = unit.factor * (60 / minutes if unit.is_energy else 1)
    return column if (factor, unit.shift) == (1, 0) else (column * factor + unit.shift).round(9)


def price_factor(sheet: Sheet, header: str, wanted: str) -> float | None:
    """What brings a column of prices to the `wanted` unit. None if the file states no unit for it."""
    if _stated(sheet, header, wanted) is None:
        return None
    return in_unit(sheet, pd.Series([1.0], name="price"), header, wanted, 60).iloc[0]


def is_energy(sheet: Sheet, header: str) -> bool:
    found = _stated(sheet, header, "MW")
    return found is not None and found[0].is_energy


def _fuel(sheet: Sheet, column: pd.Series, header: str, currency: str) -> pd.Series:
    """Fuels stay as quoted, but a price per kWh becomes one per MWh."""
    unit, _ = _stated(sheet, header, f"{currency}/MWh") or (None, None)
    if unit is None or not unit.is_money:
        return column
    usual = f"{currency}/MWh" if column.name == "gas_price" else f"{currency}/"
    if column.name != "coal_price" and not unit.base.startswith(usual):
        sheet.warn(f"{column.name} is in {unit.text} and was kept so. A unit's costs need it in {currency}.")
    return column if unit.factor == 1 else (column * unit.factor).round(9)


def _stated(sheet: Sheet, header: str, wanted: str) -> tuple[StatedUnit, str] | None:
    """The unit of a column and where it stands: in its header, its cells, a column of units or a title."""
    units = units_in(header)
    fitting = [unit for unit in units if unit.is_like(wanted)]
    # In `price per MWh`, the unit is not the price's own.
    others = [unit for unit in units if unit.in_brackets or not (unit.is_energy and unit.factor == 1)]
    own = [(unit, repr(header)) for unit in sorted(fitting or others, key=lambda unit: not unit.in_brackets)]
    beside = _beside(sheet, header, wanted)
    # `Price (EUR)` and a sign in a cell leave it to a title whether that is per MWh or per kWh.
    if own and not (own[0][0].is_money and own[0][0].text.upper() in _CURRENCIES):
        return _of_one_currency(own[0], beside)
    stated = [*own[:1], *beside]
    telling = [one for one in stated if one[0].text.upper() not in _CURRENCIES]
    if len({(unit.base, unit.factor, unit.is_energy) for unit, _ in telling}) > 1 and not own:
        first, second = telling[0][0].text, telling[-1][0].text
        raise sheet.error(f"{header!r} may be in {first} or in {second}. Put its unit into its header.")
    if own:
        return _of_one_currency(
            next((one for one in telling if one[0].base == own[0][0].base), own[0]), beside
        )
    return _of_one_currency((telling or stated)[0], beside) if stated else None


def _of_one_currency(
    stated: tuple[StatedUnit, str], beside: list[tuple[StatedUnit, str]]
) -> tuple[StatedUnit, str]:
    """Rows in another currency than the header's overrule it, and so get the file refused."""
    in_rows = (one for one in beside if one[1] != "the title" and one[0].is_money)
    return next((one for one in in_rows if one[0].base != stated[0].base), stated)


def _beside(sheet: Sheet, header: str, wanted: str) -> list[tuple[StatedUnit, str]]:
    texts, stated = [], []
    if wanted.endswith("/MWh") and header in sheet.cells and sheet.column(header).dtype.kind == "O":
        signs = re.findall("[€$£]", sheet.column(header).astype("str").str.cat())
        texts += [(sign, repr(header)) for sign in dict.fromkeys(signs)]
    for name in sheet.cells.columns[[tidy_name(name) in _UNIT_COLUMNS for name in sheet.cells]]:
        labels = sheet.column(name).dropna().astype("str").drop_duplicates()
        texts += [(f"[{label}]", f"line {sheet.line(row)}") for row, label in labels.items()]
        if tidy_name(name) == "currency" and wanted.endswith("/MWh"):
            codes = labels[labels.str.fullmatch("[A-Za-z]{3}") & ~labels.str.upper().isin(list(_CURRENCIES))]
            stated += [
                (StatedUnit(code, f"{code.upper()}/MWh"), f"line {sheet.line(row)}")
                for row, code in codes.items()
            ]
    texts += [(line, "the title") for line in sheet.title_lines]
    stated += [(unit, place) for text, place in texts for unit in units_in(text) if unit.is_like(wanted)]
    # In a sentence, `try` and `cent` are words.
    return [one for one in stated if one[1] != "the title" or not re.fullmatch("[A-Z]?[a-z]+", one[0].text)]
