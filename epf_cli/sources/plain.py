"""Which rows and columns of a file to import, where no publisher's format says so."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from epf_cli.data.catalogue import FORECAST_OF, Kind, kind_of
from epf_cli.market.zones import Market, built_in
from epf_cli.sources.areas import area_of, areas_in, is_among, wrong_market
from epf_cli.sources.guesses import fuel_in, guess, says_auction_prices
from epf_cli.sources.keys import KEYS, label_of, offset_column
from epf_cli.sources.numbers import holds_numbers
from epf_cli.sources.options import column_options, quoted
from epf_cli.sources.sheet import Sheet, tidy_name
from epf_cli.sources.tables import value_headers
from epf_cli.sources.units import units_in, without_any_unit, without_unit

OFFSET_COLUMNS = tuple(map(offset_column, KEYS))

_AREA_HEADER = re.compile(
    r"((price|bidding|delivery|market|trading) ?)?(area|zone)( (name|code))?|market|country( code)?"
    r"|map ?code|bzn|zona de tranzactionare|perimetre|gebotszone|marktgebiet"
)
_AREA_TITLE = re.compile(r"(?i)\b(area|zone|country|market|region|land|gebiet)\s*[:=]|^(area|zone|country) ")
# How epftoolbox, entsoe-py and ENTSO-E head what epf calls otherwise.
_OTHER_NAMES = {
    "prices": "price",
    "actual_load": "load",
    "actual_total_load": "load",
    "forecasted_load": "load_forecast",
    "day_ahead_total_load_forecast": "load_forecast",
}
_OF_THE_MARKET = {"price", "price_exaa", *FORECAST_OF, *FORECAST_OF.values()}
"""A name such as `fr_load_forecast` is a driver of the user's, which may well be another area's."""


def own_names(sheet: Sheet) -> set[str]:
    """The names that epf knows among the headers or, failing that, the fuels that they mention."""
    names = {tidy_name(without_any_unit(header)) for header in sheet.cells}
    known = {name for name in names if kind_of(name) is not Kind.OTHER}
    return known or set(filter(None, map(fuel_in, sheet.cells)))


def plain_columns(sheet: Sheet, keys: Collection[str], market: Market) -> dict[str, str]:
    """Every column under its own name, except those that epf does not know and that hold no numbers."""
    names = {header: tidy_name(without_unit(header)) for header in value_headers(sheet, keys)}
    if "forecast" in names.values():
        raise sheet.error(
            "this is a table of price forecasts, and no market data. "
            f"To keep it as a vendor's, give --vendor NAME. To score it: epf evaluate --compare {sheet.path}"
        )
    taken = set(names.values())
    for header in names:
        short = tidy_name(without_any_unit(header))
        short = _OTHER_NAMES.get(short, short)
        if short not in taken and kind_of(short) is not Kind.OTHER and _may_be_in(header, short, market):
            names[header] = short
            taken.add(short)
    for header, name in names.items():
        bare = re.split(r"_?[(\[]", name)[0]
        if bare not in taken and kind_of(bare) is not Kind.OTHER:
            raise sheet.error(
                f"{header!r} has brackets that hold no unit that epf knows, so it may not be {bare}. "
                f"If it is, in the usual unit, give --column {quoted(f'{header}={bare}')}, "
                "and so for the others."
            )
    columns = {
        header: name
        for header, name in names.items()
        if name not in OFFSET_COLUMNS
        and (
            kind_of(name) is not Kind.OTHER
            or any(holds_numbers(one) for _, one in sheet.cells[[header]].items())
        )
    }
    _refuse_rivals(sheet, columns, market)
    return columns


def _refuse_rivals(sheet: Sheet, columns: Mapping[str, str], market: Market) -> None:
    """Of two headers for one name, that in the market's currency is proposed, or else the first."""
    for name in (name for name, count in Counter(columns.values()).items() if count > 1):
        rivals = [header for header in columns if columns[header] == name]
        best = max(rivals, key=lambda header: _may_be_in(header, name, market))
        if len(set(map(tidy_name, rivals))) == 1:
            best = f"@{sheet.places.index(best) + 1}" if best in sheet.places else best
        proposal = {header: other for header, other in columns.items() if other != name} | {best: name}
        raise sheet.needs(
            f"the header has {name} twice, as {rivals[0]!r} and {rivals[1]!r}. "
            f"Name the columns to read, such as {column_options(proposal)}",
            columns=proposal,
        )


def _may_be_in(header: str, name: str, market: Market) -> bool:
    """`price_dkk` beside `price_eur` is a column of the user's own, and not the market's price."""
    return not name.startswith("price") or all(unit.base == market.price_unit for unit in units_in(header))


def hint(sheet: Sheet, columns: Mapping[str, str], market: Market, declared: Collection[str]) -> str | None:
    """What to tell a user whose table has columns that models will not know, if there is anything."""
    known = {h: name for h, name in columns.items() if kind_of(name) is not Kind.OTHER or name in declared}
    guesses = {h: guess(sheet, h, market, len(columns) == 1) for h in columns if h not in known}
    counts = Counter([*known.values(), *guesses.values()])
    proposed = {header: name for header, name in guesses.items() if name and counts[name] == 1}
    if known and "price" not in proposed.values():
        return None
    cause = "no column has a name that the models know, such as price or load."
    if known:
        cause = "no column is named price."
    if proposed:
        return f"{cause} If the headers mean what they seem to, give {column_options(known | proposed)}"
    # The user's own inputs have no name of epf's, so no name is proposed for want of a better one.
    return f'{cause} If one is such a column, say so in the form --column "HEADER=NAME".'


def rows_of(market: Market, sheet: Sheet, names: Collection[str] = ()) -> Sheet:
    """The sheet without the rows that are labelled with another area. `names` are the columns to be read."""
    # Carbon has one price in all countries. In a list of its auctions, a country is the seller.
    if set(names) == {"co2_price"}:
        return sheet
    for header in sheet.cells:
        if _AREA_HEADER.fullmatch(label_of(header)) and not holds_numbers(sheet.column(header)):
            labels = sheet.column(header).astype("str")
            areas = {label: area_of(label, market) for label in labels.dropna().unique()}
            areas = {label: area for label, area in areas.items() if area}
            others = labels.notna() & (labels.map(areas) != market.name)
            if not areas:
                for label in labels.dropna().head(1) if label_of(header) != "market" else ():
                    sheet.warn(
                        f"{label!r} in {header} is no area that epf knows, and was taken as {market.name}."
                    )
                continue
            if market.name not in areas.values():
                raise wrong_market(sheet, map(str, areas.values()), market)
            # A row with nothing but its label is a footnote.
            if count := (sheet.cells[others].notna().sum(axis="columns") > 1).sum():
                sheet.warn(f"{count:,} rows of other areas than {market.name} were left out.")
            sheet = replace(sheet, cells=sheet.cells[~others])
    return sheet


def check_areas(sheet: Sheet, columns: Mapping[str, str], market: Market) -> None:
    """Refuses values of the market whose header, or else a title, says that they are another area's."""
    if not built_in(market.name):
        return
    titles = [line for line in sheet.title_lines if says_auction_prices(line) or _AREA_TITLE.search(line)]
    labelled = any(_AREA_HEADER.fullmatch(label_of(header)) for header in sheet.cells)
    in_titles = [] if labelled else areas_in(" ; ".join(titles))
    for header, name in columns.items():
        areas = areas_in(header) or in_titles
        if name in _OF_THE_MARKET and areas and not is_among(market, areas):
            raise wrong_market(sheet, areas, market, repr(header) if areas_in(header) else "by its title, it")
