"""From the shapes in which tables come to the one long table, whose rows each say when they start."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from epf_cli.market.zones import Market
from epf_cli.sources import across, plain, selection
from epf_cli.sources.areas import local_zone
from epf_cli.sources.cells import read_sheet
from epf_cli.sources.guesses import says_auction_prices, surroundings
from epf_cli.sources.headers import Row
from epf_cli.sources.keys import (
    KEYS,
    VERSION_KEYS,
    has_clocks,
    has_days,
    has_time_column,
    has_whole_days,
    key_headers,
    label_of,
    marks_a_start,
    marks_an_end,
    mostly,
    named_keys,
    offset_column,
    plain_words,
)
from epf_cli.sources.options import ReadOptions, Stamps, quoted
from epf_cli.sources.periods import PERIOD, period_rows, period_starts
from epf_cli.sources.sheet import Sheet, tidy_name
from epf_cli.sources.tables import SERIES_LABELS, series_of
from epf_cli.sources.times import as_text, fixed_zone, offset_named_in, spans_hours, zone_named_in

TIME_NAMES = (*KEYS, "period")
"""What `--column` may call a column that says when."""

_WITHIN_A_DAY = re.compile(
    r"((delivery|settlement|trading) )?(hours?|period|interval|quarter( hour)?)"
    r"( (number|no|nr|ending|start))?|he|hr|h|qh|mtu|position|slot|time|from|von|uhrzeit( von)?|stunden?"
    r"|viertelstunde|heures?|horas?|ora|uur|hodina|godzina|timme|period[aeo]|cislo periody|intervall?o?"
)
_ROWS_OF_A_DAY = 12
"""With so many rows a day on average, a table is not one of daily values."""
_ZONE_HEADER = re.compile(r"zeitzone( von)?|time ?zone|tz")
_DAY_IN_A_TITLE = r"(?<![\d./-])(?:\d{4}-\d\d-\d\d|\d\d?([./-])\d\d?\1\d{4})(?!\d|\W{0,3}T?\d\d?:\d\d)"
_OF_THE_EXPORT = re.compile(r"(?i)updat|export|creat|generat|download|publi|emisi|erstellt|stand\b|abgerufen")
# OMIE's files have their kind in place of a header.
_OMIE = re.compile(r"MARGINALPDBC(PT)?")
_OMIE_PRICES = [f"Precio marginal en el sistema {name} (EUR/MWh)" for name in ("portugués", "español")]


@dataclass(frozen=True)
class Timed:
    """A long table, and how to read its times."""

    sheet: Sheet
    keys: dict[str, str]
    """epf's names for the columns that say when, by header."""
    options: ReadOptions
    market: Market

    @property
    def time_header(self) -> str:
        headers = {key: header for header, key in self.keys.items()}
        return headers["time" if "time" in headers else "date"]


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    named = [header for header, name in options.columns.items() if tidy_name(name) in ("time", "date")]

    def is_header(row: Row) -> bool:
        has_named = len(row) > 1 and any(
            selection.is_called(cell, header) for cell in row for header in named
        )
        return has_named or has_time_column(row)

    wanted = "a column named time (or date) and at least one more. If it has another name, give "
    sheet = read_sheet(path, is_header, f"{wanted}--time-column HEADER", _undated_header, options)
    return selection.selected(sheet, options)


def _undated_header(row: Row) -> Row | None:
    if _OMIE.fullmatch(row[0]) and len(row) > 1:
        return ["year", "month", "day", "period", *_OMIE_PRICES]
    has_periods = sum(map(bool, row)) > 1 and any(_WITHIN_A_DAY.fullmatch(label_of(cell)) for cell in row)
    return row if has_periods or across.period_places(row) or across.day_places(row) else None


def timed(sheet: Sheet, market: Market, options: ReadOptions, chosen: Mapping[str, str]) -> Timed:
    """Finds when each row of a `lengthwise` sheet starts. The user may have `chosen` columns for that."""
    zone_header = next((header for header in sheet.cells if _ZONE_HEADER.fullmatch(label_of(header))), None)
    zones = [] if zone_header is None else sheet.column(zone_header).dropna().astype("str").unique()
    one_zone = zone_named_in(zones[0]) if len(zones) == 1 else None
    timezone = one_zone or _stated_zone(sheet) or options.timezone
    sheet, options = replace(sheet, market=market), replace(options, timezone=timezone)
    keys = named_keys(sheet, {header: name for header, name in chosen.items() if name in KEYS})
    sheet, day, within = _day_and_period(sheet, keys, chosen)
    if day is not None:
        versions = {header: key for header, key in keys.items() if key in VERSION_KEYS}
        keys = versions | {day: "date"} | ({} if within is None else {within: "time"})
        if within is not None and not has_clocks(sheet.column(within)):
            return _numbered(Timed(sheet, keys, options, market), day, within)
    keys = key_headers(sheet, keys) if day is None else keys
    headers = {key: header for header, key in keys.items()}
    for header in (headers[key] for key in ("date", "time") if key in headers):
        if marks_an_end(header) or marks_a_start(header):
            sheet = replace(sheet, stamps=Stamps.END if marks_an_end(header) else Stamps.START)
    keys |= {header: tidy_name(header) for header in sheet.cells if tidy_name(header) in plain.OFFSET_COLUMNS}
    # A column may name each row's clock, as Netztransparenz's does with CET and CEST.
    if zone_header and len(zones) and not one_zone and offset_column("time") not in keys.values():
        keys[zone_header] = offset_column("time")
    return Timed(sheet, keys, options, market)


def _day_and_period(
    sheet: Sheet, keys: Mapping[str, str], chosen: Mapping[str, str]
) -> tuple[Sheet, str | None, str | None]:
    """The headers of each row's day and of its place in that day, unless one column says both."""
    headers = {key: header for header, key in [*keys.items(), *chosen.items()]}
    day, time, within = (headers.get(key) for key in ("date", "time", "period"))
    if time is not None:
        column = sheet.column(time)
        if has_clocks(column) or mostly(column, PERIOD):
            within = time
        elif has_days(column) and has_whole_days(column) and (day is None or time in chosen):
            day = time
        else:
            return sheet, None, None
    is_named = day is not None
    if day is None:
        sheet, day = _with_day(sheet)
    if day is None and within is not None:
        raise sheet.error(f"{within} has no day beside it. Add a column named date.")
    if day is not None and within is None and has_whole_days(sheet.column(day)):
        within = _within_the_day(sheet, day, [*keys, *chosen])
    return (sheet, None, None) if is_named and within is None else (sheet, day, within)


def _with_day(sheet: Sheet) -> tuple[Sheet, str | None]:
    """Adds `date` from columns of year, month and day, or else from the titles."""
    labels = {header: label_of(header) for header in sheet.cells}
    parts = [next((h for h in labels if re.fullmatch(n, labels[h])), None) for n in across.DAY_PARTS.values()]
    if all(parts):
        year, month, day = (as_text(sheet.column(str(header))) for header in parts)
        cells = sheet.cells.drop(columns=parts).assign(date=year + "-" + month + "-" + day)
        return replace(sheet, cells=cells), "date"
    if (stated := _stated_day(sheet)) and any(map(_WITHIN_A_DAY.fullmatch, labels.values())):
        if not any(has_days(column) for _, column in sheet.cells.items()):
            return replace(sheet, cells=sheet.cells.assign(date=stated)), "date"
    elif "period" in sheet.cells and sheet.lines is not None:
        raise sheet.error("neither a column nor a title gives the day. Add a column named date.")
    return sheet, None


def _within_the_day(sheet: Sheet, day: str, taken: list[str]) -> str | None:
    """The column that numbers a day's periods or gives their time of day, if the days have several rows."""
    days = sheet.column(day)
    has_one_row_a_day = days.notna().all() and days.is_unique
    finest = {}
    for header in sheet.cells:
        if header not in taken and (_WITHIN_A_DAY.fullmatch(label_of(header)) or not header):
            if header and list(sheet.cells).count(header) > 1:
                raise sheet.twice(header, "time")
            column = sheet.column(header)
            numbered = bool(header) and mostly(column, PERIOD) and not has_one_row_a_day
            starts = has_clocks(column) and not spans_hours(column).any()
            if numbered or starts:
                # Numbers need no zone, so they go first where a table has both.
                finest[header] = (column.nunique(), numbered, not marks_an_end(header))
    if not finest and days.count() >= _ROWS_OF_A_DAY * days.nunique():
        _propose_a_time_of_day(sheet, days, [header for header in sheet.cells if header not in taken])
    return max(finest, key=finest.__getitem__, default=None)


def _propose_a_time_of_day(sheet: Sheet, days: pd.Series, headers: list[str]) -> None:
    """Refuses a table of which a column that epf does not know by name places the rows within their days."""
    for header in sorted(filter(None, headers), key=marks_an_end):
        column = sheet.cells.iloc[:, list(sheet.cells).index(header)]
        counts_up = mostly(column, PERIOD) and list(as_text(column.head(3))) in (list("012"), list("123"))
        if counts_up or has_clocks(column):
            raise sheet.needs(
                f"{days.name!r} has only days, each in several rows. If this column has the time of day, or "
                f"numbers the day's periods, give --time-column {quoted(header)}",
                columns={header: "time"},
            )


def _numbered(table: Timed, day: str, within: str) -> Timed:
    """The table with a column `time` in place of its days and their numbered periods."""
    sheet, options, market = table.sheet, table.options, table.market
    figures = sheet.cells.drop(columns=list(table.keys))
    if sheet.lines is not None and across.VALUE in figures:
        figures = figures[[across.VALUE]]
    rows, used = period_rows(sheet, day, within, figures, options.date_order)
    sheet = replace(sheet, cells=sheet.cells.loc[rows.index])
    named = [name(header) for name in (zone_named_in, offset_named_in) for header in (within, day)]
    timezone = next(filter(None, [*named, options.timezone]), None) or _delivery_zone(sheet, market, rows)
    series = series_of(sheet.cells.rename(columns=lambda h: table.keys.get(h, tidy_name(h))), SERIES_LABELS)
    starts = period_starts(sheet, rows, timezone, within, series)
    cells = sheet.cells.drop(columns=[*used, "time"], errors="ignore").assign(time=starts)[starts.notna()]
    versions = {header: key for header, key in table.keys.items() if key in VERSION_KEYS}
    # The delivery day's zone says nothing of the clock that an issue time is on.
    options = options if versions else replace(options, timezone=timezone)
    return Timed(replace(sheet, cells=cells, has_starts=True), versions | {"time": "time"}, options, market)


def _delivery_zone(sheet: Sheet, market: Market, rows: pd.DataFrame) -> str:
    """Exchanges count from 1 at the start of the delivery day. Elsewhere, hours may be on any clock."""
    local, winter = local_zone(market), pd.Timestamp("2025-01-01")
    if rows["number"].min() == 0:
        raise sheet.needs(
            f"its hours count from 0, as on a clock, and have no zone. Local time is --timezone {local}",
            timezone=local,
        )
    if winter.tz_localize(local) == winter.tz_localize(market.timezone):
        return market.timezone
    has_prices = any(map(says_auction_prices, [*sheet.cells, surroundings(sheet)]))
    likelier, other = (market.timezone, local) if has_prices else (local, market.timezone)
    raise sheet.needs(
        f"its periods may count from local midnight or from the auction's, which is in {market.timezone}. "
        f"Say which, with --timezone {likelier} or --timezone {other}",
        timezone=likelier,
    )


def _stated_zone(sheet: Sheet) -> str | None:
    """The clock that a title names, as in `All times in UTC`, or Open-Meteo's fixed offset."""
    for names, values in zip(sheet.titles, [*sheet.titles[1:], []], strict=False):
        if "utc offset seconds" in (words := list(map(plain_words, names))):
            place = words.index("utc offset seconds")
            # The value stands under its name, or beside it in a list of pairs.
            seconds = "".join(
                names[1:2]
                if place == 0 and len(list(filter(None, names))) == 2
                else values[place : place + 1]
            )
            if not re.fullmatch(r"-?\d{1,5}(\.0)?", seconds) or float(seconds) % 3600:
                raise sheet.error(
                    f"utc_offset_seconds is {seconds!r}, and no whole hour. Download it in UTC."
                )
            return fixed_zone(int(float(seconds)) // 3600)
    # A zone beside a time of day is that time's own, such as the moment of the export.
    lines = [line for line in sheet.title_lines if not re.search(r"(?<![+\d-])\d\d?:\d\d", line)]
    zones = {zone for line in lines if (zone := zone_named_in(line) or offset_named_in(line))}
    return zones.pop() if len(zones) == 1 else None


def _stated_day(sheet: Sheet) -> str | None:
    """The one date in the titles that is not that of the export, as it is spelt."""
    cells = [cell.removesuffix(" 00:00:00") for row in sheet.titles for cell in _with_labels(row)]
    cells = [cell for cell in cells if not _OF_THE_EXPORT.search(cell)]
    days = {day[0] for cell in cells for day in re.finditer(_DAY_IN_A_TITLE, cell)}
    return days.pop() if len(days) == 1 else None


def _with_labels(row: list[str]) -> list[str]:
    """A cell without a figure may be the label of the next."""
    return [
        cell if re.search(r"\d", before) else f"{before} {cell}"
        for before, cell in zip(["", *row], row, strict=False)
    ]
