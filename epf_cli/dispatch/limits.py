"""Outages and duties: bounds on an asset's output that hold for a time."""

import re
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.dispatch.descriptions import Description
from epf_cli.errors import unknown_name
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.sources.keys import has_clocks, has_days, key_headers, plain_words
from epf_cli.sources.long_table import missing_column, open_table
from epf_cli.sources.options import ReadOptions, Stamps, column_options, where_options, with_all_proposals
from epf_cli.sources.selection import VOID, is_tested, listed, rows_left_out, spelling
from epf_cli.sources.sheet import Sheet, tidy_name
from epf_cli.sources.tables import column_name, typed
from epf_cli.sources.times import TimePart, as_text, parse_wall_times, zone_named_in
from epf_cli.sources.wall_clock import to_utc

_BOUNDS = ["min_mw", "max_mw"]
_VALUES = ["until", *_BOUNDS]
_END_HEADER = re.compile(
    r"(until|till|to|bis|ende?|finish|stop|datum_bis)(_?(date_?time|time|date))?(_(utc|local))?(_?[(\[].*)?"
)
_HOURS_HEADER = re.compile(r"((duration|dauer)_?)?[(\[]?(hours|h|stunden)[)\]]?")
_LIKE_A_VALUE = re.compile(r"p?_?(min|max)|(.*_)?(until|end|ende|to|bis)(\b|_)")
_ASSET_HEADER = re.compile(r"(asset|plant|unit|block|anlage|kraftwerk)(_?(name|id))?")
_LIKE_AN_ASSET = re.compile(r".*\b(asset|plant|unit|block|anlage|kraftwerk|resource|generator)( name| id)?")
_STATUS_HEADER = re.compile(r"status|\bstate\b|zustand|statut")
_REMARK_HEADER = re.compile(r"remark|reason|comment|note|description|grund|bemerkung|kommentar")
_VOID_CODES = ("a09", "a13")
"""ENTSO-E's for a document that is cancelled or withdrawn."""
_YES, _NO = ("yes", "y", "true", "1", "x", "ja", "wahr"), ("no", "n", "false", "0", "nein", "falsch")
_BARE_DAY = r"\d+[-./]\d+[-./]\d+"
_CLOCK = r"\d\d?:\d\d(:00)?"
_RANGE = "\\s+(?:-|to|until|bis)\\s+|\\s*[\u2013\u2014]\\s*"
# As in 06:00-12:00. West of Greenwich, and anywhere after seconds, the second part is a UTC offset.
_TIGHT_RANGE = r"(?<=:\d\d)(?<!:\d\d:\d\d)-(?=\d\d?:\d\d$)"
_MOST_HOURS = 100_000


class _Entries(Sheet):
    """The `[[limits]]` of an asset's file."""

    def _placed(self, message: str, line: int | None) -> str:
        return f"{self.path}, [[limits]]{'' if line is None else f' number {line}'}: {message}"


def read_limits(
    name: str, asset: Description, capacity_mw: float, path: Path, market: Market, reading: ReadOptions
) -> pd.DataFrame:
    """`time`, `until`, `min_mw` and `max_mw`, from the asset's file at `path` and the table that it names."""
    tables, timezone = [], market.timezone
    if asset.limits:
        cells = pd.DataFrame(map(dict, asset.limits), range(1, len(asset.limits) + 1), dtype=object)
        cells = cells.astype({"time": "str", "until": "str"} | dict.fromkeys(_BOUNDS, float))
        entries = _Entries(path, cells, has_starts=True)
        tables.append(_spans(entries, capacity_mw, timezone, ReadOptions(asset.timezone or timezone)))

    def read(file: Path, options: ReadOptions) -> list[pd.DataFrame]:
        sheet = open_table(file, market, options, ["max_mw", "min_mw", "until", "asset"])
        sheet = _own_rows(sheet, name, path.stem, options)
        _refuse_void_rows(sheet, options)
        return [_spans(sheet, capacity_mw, timezone, options)] if len(sheet.cells) else []

    if asset.limits_file:
        tables += asset.limits_file.read(
            "limits_file",
            path,
            reading,
            asset.timezone,
            lambda file, options: with_all_proposals(partial(read, file), options),
        )
    if not tables:
        return pd.DataFrame(columns=["time", *_VALUES])
    return pd.concat(tables).sort_values("time", ignore_index=True)


def limits_during(limits: pd.DataFrame, start: datetime, end: datetime) -> pd.DataFrame:
    """The limits that touch a period. Equal ones that follow each other are joined."""
    rows = limits[(limits["time"] < end) & (limits["until"] > start)].sort_values([*_BOUNDS, "time"])
    before = rows.shift()
    goes_on = (rows["time"] == before["until"]) & (rows[_BOUNDS] == before[_BOUNDS]).all(axis="columns")
    joined = rows.groupby((~goes_on).cumsum()).agg(dict.fromkeys(rows, "first") | {"until": "last"})
    return joined.sort_values("time", ignore_index=True)


def bounds(
    limits: pd.DataFrame, times: pd.DatetimeIndex, minutes: int, capacity_mw: float
) -> tuple[Floats, Floats]:
    """The least and the most output in each interval. Of all limits that touch it, the tightest holds."""
    low, high = np.zeros(len(times)), np.full(len(times), capacity_mw, float)
    if len(limits):
        firsts = (times + pd.Timedelta(minutes=minutes)).searchsorted(limits["time"], side="right")
        spans = np.column_stack([firsts, times.searchsorted(limits["until"])])
        touching = spans[:, 0] < spans[:, 1]
        for span, (least, most) in zip(spans[touching], limits[_BOUNDS].to_numpy()[touching], strict=True):
            rows = slice(*span)
            low[rows], high[rows] = np.maximum(low[rows], least), np.minimum(high[rows], most)
    return low, high


def _own_rows(sheet: Sheet, name: str, file_name: str, options: ReadOptions) -> Sheet:
    """A site keeps one list for all its assets. A row that names none holds for all."""
    spellings = [spelling(name), spelling(file_name)]
    # A column headed Unit may as well give the unit of the figures.
    texts = {header: cells[cells.str.lower() != "mw"] for header, cells in _texts(sheet, options).items()}
    own = {header: cells.map(spelling).isin(spellings) for header, cells in texts.items()}
    known = [header for header in texts if _ASSET_HEADER.fullmatch(tidy_name(header)) and len(texts[header])]
    known += [header for header in texts if tidy_name(header) == "name" and own[header].any()]
    if known:
        header = "asset" if "asset" in known else max(known, key=lambda header: own[header].any())
        unpicked = pd.unique(sheet.unpicked.to_numpy().ravel())
        if not own[header].any() and not any(spelling(str(cell)) in spellings for cell in unpicked):
            # Leaving them all out would turn a misspelt name into an outage that is not kept.
            raise sheet.error(
                f"{header} names {listed(texts[header])}, and no row names {name!r}. Use that name, leave "
                "the cell empty for all assets, or add a row for it in which max_mw is its capacity."
            )
        if len(others := texts[header][~own[header]]):
            options.warn(f"{sheet.path}: for {name}, {rows_left_out(len(others))}, of {listed(others)}.")
        sheet = replace(sheet, cells=sheet.cells.drop(others.index))
    for header in texts:
        if header in known or _REMARK_HEADER.search(plain_words(header)):
            continue
        rest = own[header][own[header].index.isin(sheet.cells.index)]
        may_name_assets = rest.any() or (not known and _LIKE_AN_ASSET.fullmatch(plain_words(header)))
        if may_name_assets and not rest.all():
            proposal = {header: "asset"}
            raise sheet.needs(
                f"{header} has {listed(texts[header][rest.index])}, so not all rows may be for {name}. "
                f"If it names no assets, head it remark. Or else give {column_options(proposal)}",
                columns=proposal,
            )
    return sheet


def _refuse_void_rows(sheet: Sheet, options: ReadOptions) -> None:
    """A cancelled outage must not stop the asset, and only the user can say which rows are in force."""
    for header, cells in _texts(sheet, options).items():
        words, label = cells.map(plain_words).astype("str"), plain_words(header)
        if _STATUS_HEADER.search(label):
            void = words.map(VOID.search).notna() | words.isin(_VOID_CODES)
        elif VOID.fullmatch(label) or label in ("active", "aktiv"):
            void = words.isin(_YES if VOID.fullmatch(label) else _NO)
        else:
            void = words.map(
                VOID.fullmatch
            ).notna()  # A remark may well mention something that was cancelled.
        if void.any():
            line = void.idxmax()
            others = cells.reindex(sheet.cells.index).fillna("").drop(void.index[void])
            values = list(others.unique()) or ["Active"]
            raise sheet.needs(
                f"{header} is {cells[line]!r}, so the row may not be in force. "
                f"Say which rows count, with {where_options(header, values)}",
                line,
                where={header: values},
            )


def _texts(sheet: Sheet, options: ReadOptions) -> dict[str, pd.Series]:
    """The filled cells of each further column that `--where` has not tested."""
    return {
        header: as_text(column.dropna())
        for header, column in sheet.cells.items()
        if header not in _VALUES and not is_tested(sheet, header, options)
    }


def _spans(sheet: Sheet, capacity_mw: float, timezone: str, reading: ReadOptions) -> pd.DataFrame:
    """A row's end is never guessed: whatever may be one is either read or refused."""
    sheet, names = _named(sheet, timezone)
    if not {"until", "hours"}.isdisjoint(names.values()):
        sheet = replace(sheet, has_starts=True)
    table = _typed(sheet, names, reading)
    one_interval = table["until"].isna() & table["hours"].isna()
    table["time"], table["until"] = _starts_and_ends(sheet, names, table, timezone, reading)
    blank = table[_BOUNDS].isna().all(axis="columns")
    table = table.fillna({"min_mw": 0, "max_mw": capacity_mw}).sort_values("time")
    limiting = (table["min_mw"] > 0) | (table["max_mw"] < capacity_mw)
    gap_after = table["time"].shift(-1) > table["until"]
    alone = (table["time"].shift(-1) != table["until"]) & (table["until"].shift() != table["time"])
    faults = {
        "until is not after time.": table["until"] <= table["time"],
        "the row has an end, and no start.": limiting & alone & one_interval & (sheet.stamps is Stamps.END),
        "a limit is negative.": (table[_BOUNDS] < 0).any(axis="columns"),
        "min_mw is above max_mw or the capacity.": table["min_mw"] > table["max_mw"].clip(0, capacity_mw),
        "a row holds for one interval, not until the next row. Give its end in a column named until.": (
            limiting & ~limiting.shift(-1, fill_value=True) & gap_after & one_interval
        ),
        "the row has neither min_mw nor max_mw. For an outage, max_mw is 0.": blank & (alone | ~one_interval),
    }
    for message, rows in faults.items():
        if rows.any():
            raise sheet.error(message, rows.idxmax())
    _refuse_unread_figures(sheet, names, table.index[limiting & (alone | ("date" in table)) & one_interval])
    return table.loc[limiting, ["time", *_VALUES]]


def _named(sheet: Sheet, timezone: str) -> tuple[Sheet, dict[str, str]]:
    """The sheet with any range of times in two columns, and the name of each header that is read."""
    names = key_headers(sheet)
    for header in sheet.cells.columns.difference(list(names), sort=False):
        name = column_name(header)
        if _END_HEADER.fullmatch(tidy_name(header)):
            names[header] = "until"
        elif _HOURS_HEADER.fullmatch(tidy_name(header)):
            names[header] = "hours"
        elif name in (*_BOUNDS, "utc_offset", "until_utc_offset"):
            names[header] = name
        elif _LIKE_A_VALUE.match(name):
            raise sheet.error(str(unknown_name("column", name, _VALUES)))
    if set(names.values()).isdisjoint(_BOUNDS):
        raise missing_column(sheet, "max_mw", "min_mw")
    start = _header(names, "time") or _header(names, "date")
    west = pd.Timestamp("2025-01-01", tz=timezone).utcoffset() < pd.Timedelta(0)
    text = sheet.column(start).astype("str")
    parts = text.str.split(_RANGE if west else f"{_RANGE}|{_TIGHT_RANGE}", n=1, regex=True, expand=True)
    if parts.shape[1] == 1:
        return sheet, names
    ranges, end = parts[1].notna(), _header(names, "until") or "until"
    if (unclear := ranges & ~parts[1].astype("str").str.contains(":")).any():
        raise sheet.error("a range needs a time of day at its end. Give it as until.", unclear.idxmax())
    given = sheet.cells.get(end, pd.Series(index=text.index, dtype="str")).astype("str")
    if (twice := ranges & given.notna()).any():
        raise sheet.error(f"both {start} and {end} give the limit's end. Keep one.", twice.idxmax())
    cells = sheet.cells.assign(**{start: parts[0], end: given.mask(ranges, parts[1])})
    return replace(sheet, cells=cells), names | {end: "until"}


def _header(names: dict[str, str], name: str) -> str:
    return next((header for header in names if names[header] == name), "")


def _typed(sheet: Sheet, names: dict[str, str], reading: ReadOptions) -> pd.DataFrame:
    """`time` or `date`, `hours`, the bounds, and `until` as text."""
    keys = [header for header, name in names.items() if name in ("time", "date")]
    # The added number keeps the rows that have only a time.
    marked = replace(sheet, cells=sheet.cells.assign(kept=pd.Series(1, sheet.cells[keys].dropna().index)))
    table = typed(marked, reading, ["until"], names | {"kept": "kept"})
    for header, name in names.items():
        if name in (*_BOUNDS, "hours"):
            cells = sheet.column(header)[table.index]
            if (unread := table[name].isna() & cells.astype("str").str.contains("[A-Za-z]")).any():
                line = unread.idxmax()
                raise sheet.error(f"{name} is {cells[line]!r}. Give a number, or leave it empty.", line)
    return table.reindex(columns=table.columns.union([*_VALUES, "hours"], sort=False))


def _starts_and_ends(
    sheet: Sheet, names: dict[str, str], table: pd.DataFrame, timezone: str, reading: ReadOptions
) -> tuple[pd.Series, pd.Series]:
    until, hours = table["until"].dropna().astype("str"), table["hours"].dropna()
    open_ended, clock_only = ~table.index.isin([*until.index, *hours.index]), until.str.fullmatch(_CLOCK)
    start = _header(names, "time") or _header(names, "date")
    zone = zone_named_in(start) or reading.timezone
    if "date" in table:
        if len(needy := hours.index.union(until.index[clock_only])):
            raise sheet.error("the limit starts on a day, at no time of day. Give that in time.", needy[0])
        starts, ends = (
            (table["date"] + days * clock.DAY).map(lambda day: clock.day_start(day.date(), zone or timezone))
            for days in (0, 1)
        )
        zone = zone or timezone
    else:
        bare = sheet.column(start)[table.index].astype("str").str.fullmatch(_BARE_DAY)
        if (bare := bare & ~table.index.isin(until.index[~clock_only])).any():
            raise sheet.error("time has only a day. Give the limit's end as until.", bare.idxmax())
        starts = table["time"]
        ends = starts + pd.Timedelta(minutes=15 if starts[open_ended].dt.minute.any() else 60)
    if len(hours):
        if (odd := ~hours.between(0, _MOST_HOURS, "right")).any():
            raise sheet.error(f"hours must be above 0 and at most {_MOST_HOURS:,}.", odd.idxmax())
        ends[hours.index] = starts[hours.index] + pd.to_timedelta(hours, unit="h").dt.round("min")
    if len(until):
        zone = zone_named_in(_header(names, "until")) or zone
        days = starts[until.index].dt.tz_convert(zone or timezone).dt.strftime("%Y-%m-%d ")
        times = parse_wall_times(sheet, until.mask(clock_only, days + until), reading.date_order)
        wall_start = starts[until.index].dt.tz_convert(zone or timezone).dt.tz_localize(None)
        times.loc[clock_only & (times[TimePart.WALL] < wall_start), TimePart.WALL] += clock.DAY
        stated = to_utc(sheet, times, zone)
        if (clash := (stated != ends[until.index]) & until.index.isin(hours.index)).any():
            raise sheet.error("until and hours give different ends. Keep one of them.", clash.idxmax())
        ends[until.index] = stated
    return starts, ends


def _refuse_unread_figures(sheet: Sheet, names: dict[str, str], lines: pd.Index) -> None:
    """Other columns may hold remarks. Beside a limit without an end, a figure may well be that end."""
    for header in sheet.cells.columns.difference([*names, "", "Unnamed: 0"], sort=False):
        cells = sheet.column(header)[lines].dropna().astype("str")
        if (figures := cells.str.contains(r"\d")).any():
            line = figures.idxmax()
            fault = (
                f"the limit has no end, so it would hold for one interval, but {header} says {cells[line]!r}."
            )
            if has_days(cells) or has_clocks(cells):
                advice = f"If that is its end, give {column_options({header: 'until'})}"
                raise sheet.needs(f"{fault} {advice}", line, columns={header: "until"})
            raise sheet.error(f"{fault} Give its end in a column named until.", line)
