"""The way in for tables that are not market data: vendors' forecasts, limits, heat demand, profiles."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from epf_cli.market.zones import ZONES, Market
from epf_cli.sources import across, plain, selection
from epf_cli.sources.areas import area_of
from epf_cli.sources.batches import in_quarters, table_batches
from epf_cli.sources.keys import KEYS, key_headers, key_name, offset_column
from epf_cli.sources.numbers import holds_numbers, is_empty, parse_numbers
from epf_cli.sources.options import PLACE, ReadOptions, column_options, with_all_proposals
from epf_cli.sources.shapes import TIME_NAMES, Timed, open_sheet, timed
from epf_cli.sources.sheet import Sheet, tidy_name
from epf_cli.sources.tables import averaged, column_name, reading_minutes, typed
from epf_cli.sources.times import as_text, offset_named_in, zone_named_in
from epf_cli.sources.units import in_unit, is_energy, without_any_unit, without_missing_marks


def open_table(path: Path, market: Market | None, options: ReadOptions, names: Collection[str]) -> Sheet:
    """This market's rows of a table of any shape, ready for `typed`.

    The columns that the user has named, and those that say when, are headed with epf's names. Those of
    `names` that end in `_mw` are in MW. Without a market, all rows are kept.
    """
    sheet, headers = open_named(path, market, options, names)
    for name in (name for name in headers if name.endswith("_mw")):
        if is_energy(sheet, headers[name]):
            raise sheet.error(f"{headers[name]!r} is energy, and {name} is power. Give it in MW.")
        factor = in_unit(sheet, pd.Series([1.0], name=name), headers[name], "MW", 60).iloc[0]
        if factor != 1 and not is_empty(column := sheet.column(headers[name])):
            values = parse_numbers(sheet, column.to_frame(), options.decimal)[headers[name]]
            sheet = replace(sheet, cells=sheet.cells.assign(**{headers[name]: (values * factor).round(9)}))
    return replace(
        sheet, cells=sheet.cells.rename(columns={header: name for name, header in headers.items()})
    )


def open_named(
    path: Path, market: Market | None, options: ReadOptions, names: Collection[str]
) -> tuple[Sheet, dict[str, str]]:
    """As `open_table`, but the columns of `names` keep their headers and units. Those come back by name.

    One command reads several kinds of table, so only the user's choices of a time or of one of `names` apply,
    and only to a table that has such a header or lacks the name.
    """
    wanted = (*TIME_NAMES, *names)
    choices = {typed: tidy_name(name) for typed, name in options.columns.items() if tidy_name(name) in wanted}
    # Any table has a first column, so a time by its place goes with the values that are named beside it.
    is_another_tables = len(choices) < len(options.columns) and set(choices.values()) <= set(TIME_NAMES)
    sheet = across.lengthwise(open_sheet(path, replace(options, columns=choices)))
    own: dict[str, str] = {}
    for header in sheet.cells:
        spellings = (key_name(header), column_name(header), tidy_name(without_any_unit(header)))
        as_power = f"{spellings[-1]}_mw" if spellings[-1] != tidy_name(header) else None
        if name := next((name for name in (*spellings, as_power) if name in wanted), None):
            if name in own and name in names and name not in choices.values():
                if header == own[name]:
                    raise sheet.twice(header, name)
                first = {own[name]: name}
                advice = f"Say which, such as {column_options(first)}"
                raise sheet.needs(f"both {own[name]!r} and {header!r} may be {name}. {advice}", columns=first)
            own[name] = header
    present = [
        typed
        for typed in choices
        if selection.headers_called(sheet, typed) and not (is_another_tables and PLACE.fullmatch(typed))
    ]
    satisfied = {*own, *(choices[typed] for typed in present), *(["time"] if "date" in own else [])}
    choices = {typed: name for typed, name in choices.items() if typed in present or name not in satisfied}
    chosen = selection.chosen_columns(sheet, choices)
    if set(chosen.values()) <= set(TIME_NAMES):
        selection.require_a_header(sheet, chosen, next(iter(names)))
    headers = {name: h for name, h in own.items() if h not in chosen} | {n: h for h, n in chosen.items()}
    headers = {name: header for name, header in headers.items() if name not in TIME_NAMES}
    if market and "market" in headers:
        _check_market(sheet, headers["market"], market)
    sheet = plain.rows_of(market, sheet) if market else sheet
    sheet = _with_own_keys(timed(sheet, market or ZONES["DE"], options, chosen), options)
    for warning in sheet.warnings:
        options.warn(warning)
    overruled = [header for name, header in own.items() if name in headers and header not in headers.values()]
    return replace(sheet, cells=sheet.cells.drop(columns=overruled, errors="ignore")), headers


def _check_market(sheet: Sheet, header: str, market: Market) -> None:
    """Unlike an area's label, this column may name a market of the user's own."""
    named = sheet.column(header).dropna().astype("str").unique()
    if len(named) and not any(area_of(name, market) == market.name for name in named):
        raise sheet.error(
            f"the rows are for {named[0]}, not {market.name}. Change --market, or the market column."
        )


def _with_own_keys(table: Timed, given: ReadOptions) -> Sheet:
    """Heads the columns that say when with their names, and with any clock that the file states for them."""
    stated = table.options.timezone if table.options.timezone != given.timezone else None
    renamed = {}
    for header, name in table.keys.items():
        zone = zone_named_in(header) or offset_named_in(header) or stated
        renamed[header] = f"{name} ({zone})" if zone and name in KEYS else name
    cells = table.sheet.cells
    rivals = [h for h in cells if h not in renamed and (key_name(h) or tidy_name(h) == offset_column("time"))]
    return replace(table.sheet, cells=cells.drop(columns=rivals).rename(columns=renamed))


def read_power(path: Path, market: Market, options: ReadOptions, name: str) -> pd.Series:
    """The column `name` of a table, such as heat_mw, in MW by the quarter hour in UTC. Gaps are left out."""

    def read(options: ReadOptions) -> pd.Series:
        return _power(*open_named(path, market, options, [name]), market, options, name)

    return with_all_proposals(read, options)


def read_power_by_asset(
    path: Path, market: Market, options: ReadOptions, name: str, assets: Sequence[str]
) -> dict[str, pd.Series]:
    """As `read_power`, for each of the `assets` that has rows. A table for several has a column `asset`."""

    def read(options: ReadOptions) -> dict[str, pd.Series]:
        sheet, headers = open_named(path, market, options, [name, "asset"])
        if "asset" not in headers:
            if len(assets) > 1:
                raise sheet.error(f"there is no column named asset, to tell {' from '.join(assets[:2])}.")
            return {assets[0]: _power(sheet, headers, market, options, name)}
        labels = as_text(sheet.column(headers["asset"])).dropna()
        owners = labels.map(selection.spelling).map({selection.spelling(asset): asset for asset in assets})
        if owners.isna().all():
            raise sheet.error(f"no row names {' or '.join(assets)}, only {selection.listed(labels)}.")
        if len(others := labels[owners.isna()]):
            options.warn(f"{path}: the rows of {selection.listed(others)} were left out.")
        if (
            name in headers
            and (nameless := sheet.column(headers[name]).dropna().index.difference(labels.index)).size
        ):
            options.warn(f"{path}, line {sheet.line(nameless[0])}: rows that name no asset were left out.")
        parts = {asset: replace(sheet, cells=rows) for asset, rows in sheet.cells.groupby(owners)}
        return {asset: _power(part, headers, market, options, name) for asset, part in parts.items()}

    return with_all_proposals(read, options)


def _power(
    sheet: Sheet, headers: dict[str, str], market: Market, options: ReadOptions, name: str
) -> pd.Series:
    header = headers.get(name, across.VALUE if sheet.lines is not None else None)
    if header is None or header not in sheet.cells:
        raise missing_column(sheet, name)
    keys = key_headers(sheet) | {h: h for h in sheet.cells if h in plain.OFFSET_COLUMNS}
    table = typed(sheet, options, names=keys | {header: name})
    if list(table.columns) != ["time", name]:
        raise sheet.error(f"{name} needs one value for each hour or quarter hour.")
    table[name] = without_missing_marks(sheet, table[name], -float("inf"))
    for warning in sheet.warnings:
        options.warn(warning)
    if minutes := reading_minutes(table):
        table = averaged(table.assign(**{name: in_unit(sheet, table[name], header, "MW", minutes)}), minutes)
    parts = []
    for batch in table_batches(sheet, table, name, market, {name: header}):
        values = batch.values[name]
        values = values if minutes else in_unit(sheet, values, header, "MW", batch.resolution.minutes)
        parts.append(in_quarters(values.reset_index(), batch.resolution.minutes))
    if not parts:
        raise sheet.error("there are no values under the header.")
    return pd.concat(parts).set_index("time")[name].dropna().sort_index()


def missing_column(sheet: Sheet, name: str, *others: str) -> Exception:
    """The error for a table that lacks a column. It proposes the one that is left, if only one is."""
    cause = f"there is no column named {' or '.join([*others, name])}, only {', '.join(sheet.cells)}."
    left = [h for h, column in sheet.cells.items() if h and not key_name(h) and holds_numbers(column)]
    if len(set(left)) == 1 < len(left):
        return sheet.twice(left[0], name)
    if len(left) == 1:
        proposal = {left[0]: name}
        return sheet.needs(f"{cause} If that is the one, give {column_options(proposal)}", columns=proposal)
    return sheet.error(f'{cause} Say which it is, in the form --column "HEADER={name}".')
