"""Any table with epf's own column names, read into proper types and, if its rows are frequent, averaged."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from epf_cli.data.catalogue import Kind, kind_of, variable_of
from epf_cli.sources.cells import FORMULA_START
from epf_cli.sources.keys import KEYS, VERSION_KEYS, key_headers, key_name, offset_column
from epf_cli.sources.numbers import parse_numbers, parse_truth
from epf_cli.sources.options import ReadOptions, column_options
from epf_cli.sources.sheet import Sheet, tidy_name
from epf_cli.sources.stamps import ends_to_starts, marks_ends
from epf_cli.sources.times import (
    CLOCK_ONLY,
    DASH,
    RANGE_END,
    TimePart,
    as_text,
    offset_named_in,
    parse_wall_times,
    spans_hours,
    zone_named_in,
)
from epf_cli.sources.units import needs_no_conversion, without_unit
from epf_cli.sources.wall_clock import clock_shown_by, to_utc

TOTAL = (
    r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean|mittelwert|durchschnitt|min(imum)?|max(imum)?"
    r"|(base|(off.?)?peak)( ?load)?)\W*"
)
"""What stands in place of a time in a row that sums up the others."""
SERIES_LABELS = ("issued", "available_at", "model", "method", "driver", "path")

_LIKE_A_TIME = r"(?i)\W*(\pL{2,3}\W+){0,2}\d+([-./:\s]+(\d|\pL{3,9}\W+\d)|\d{4})"
_WITH_OFFSET = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[+-]\d\d:\d\d))?"
_MINUTE = pd.Timedelta(minutes=1)
_ENOUGH_STEPS = 5
# Only measurements are averaged. A price belongs to its auction's own intervals.
_MEASURED = (Kind.ACTUAL, Kind.WEATHER, Kind.OTHER, Kind.LOAD_FORECAST, Kind.DAY_AHEAD_FORECAST)


def column_name(header: str) -> str:
    return key_name(header) or tidy_name(without_unit(header) if needs_no_conversion(header) else header)


def value_headers(sheet: Sheet, keys: Collection[str]) -> list[str]:
    """The headers of all the other columns, less the row numbers that pandas and R write by default."""
    headers = []
    for header in sheet.cells:
        if header in keys or key_name(header):
            continue
        if header not in ("", "Unnamed: 0"):
            headers.append(header)
        elif not as_text(sheet.column(header).dropna()).str.isdigit().all():
            line = sheet.column(header).first_valid_index()
            raise sheet.error("a column has values but no name in the header.", line)
    return headers


def typed(
    sheet: Sheet,
    options: ReadOptions,
    text_columns: Collection[str] = (),
    names: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A sheet's rows by line number, without those that have no value.

    `issued`, `available_at` and `time` are in UTC; a table of whole days has `date`, without a zone, in
    place of `time`. `text_columns` are text. Other columns are floats, unless they hold truth values, or
    times as epf writes them. `names` picks the columns and names them, by header.
    """
    if names is None:
        names = key_headers(sheet)
        names |= {header: column_name(header) for header in value_headers(sheet, names)}
    cells = _named(sheet, names)
    keys = [key for key in KEYS if key in cells]
    for key in keys:
        if cells[key].dtype.kind == "O":
            cells = cells[~cells[key].astype("str").str.fullmatch(TOTAL)]
    cells = _without_footnotes(cells, keys)
    table = _values(sheet, cells.drop(columns=keys), options, text_columns)
    filled = table.notna().any(axis="columns")
    if not filled.any():
        raise sheet.error("there are no values under the header.")
    # A remark is dropped. An empty row with a time stays for now: it may be one of autumn's two.
    kept = filled.copy()
    if not filled.all():
        empty = cells.loc[~filled, keys]
        kept[~filled] = empty.notna().all(axis="columns") & _is_like_a_time(empty)
    headers = {name: header for header, name in names.items() if name in keys}
    when = _when(sheet, cells[kept], options, headers, filled[kept]).dropna()
    for warning in sheet.warnings:
        options.warn(warning)
    return when.join(table[filled], how="inner")


def _without_footnotes(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A footnote may stand in any column. Its row has no time, and no figure unless it is called a total."""
    undated = cells[cells[keys].isna().all(axis="columns")]
    figures = [
        any(re.match(r"[-+(\u2212€$£\s]*[.,]?\d", str(cell)) for cell in row.dropna())
        and not any(re.fullmatch(TOTAL, str(cell)) for cell in row.dropna())
        for _, row in undated.head(50).iterrows()
    ]
    return cells.drop(undated.index[: len(figures)][~np.array(figures, bool)]) if figures else cells


def _is_like_a_time(cells: pd.DataFrame) -> pd.Series:
    return cells.astype("str").apply(lambda column: column.str.match(_LIKE_A_TIME)).any(axis="columns")


def _named(sheet: Sheet, names: Mapping[str, str]) -> pd.DataFrame:
    """The cells under their names, with each UTC offset that stands in a column of its own put back."""
    columns: dict[str, pd.Series] = {}
    for header, name in names.items():
        if name in columns:
            first = {next(other for other in names if names[other] == name): name}
            message = f"the header has {name} twice. Name only one, such as {column_options(first)}"
            raise sheet.error(message)
        columns[name] = sheet.column(header)
    for name in list(columns):
        offset = offset_column(name)
        if offset in columns and name in columns:
            offsets = columns.pop(offset).astype("str").fillna("").str.removeprefix("'")
            columns[name] = _with_offsets(columns[name], offsets)
    return pd.DataFrame(columns)


def _with_offsets(times: pd.Series, offsets: pd.Series) -> pd.Series:
    if times.dtype.kind == "M" and times.dt.tz is None:
        text = pd.Series(np.datetime_as_string(times.dt.round("s").to_numpy(), "s"), times.index, "str")
        return text.where(times.notna()) + offsets
    # Of a range, only the start is read, and a clock's name stands apart from it.
    text = times.map(str, na_action="ignore").astype("str").str.replace(RANGE_END, "", regex=True)
    return text + offsets.mask(offsets.str.match("[A-Za-z]{2}"), " " + offsets)


def _values(
    sheet: Sheet, cells: pd.DataFrame, options: ReadOptions, text_columns: Collection[str]
) -> pd.DataFrame:
    others = {}
    for name, column in cells.items():
        if name in text_columns:
            others[name] = _text(sheet, column)
        elif column.dtype.kind in "iuf":
            continue
        elif (truth := parse_truth(column)) is not None:
            others[name] = truth
        elif kind_of(name) is Kind.OTHER and _holds_times(column.dropna()):
            times = parse_wall_times(sheet, column.dropna())
            zoned = times[TimePart.OFFSET].notna().any()
            others[name] = to_utc(sheet, times, options.timezone) if zoned else times[TimePart.WALL]
        elif kind_of(name) is Kind.OTHER and column.dtype == "str" and _are_shares(column):
            cells = cells.assign(**{name: column.str.rstrip("% \u00a0")})
    numbers = parse_numbers(sheet, cells.drop(columns=list(others)), options.decimal, options.two_decimals)
    return numbers.join(pd.DataFrame(others, cells.index))[cells.columns]


def _text(sheet: Sheet, column: pd.Series) -> pd.Series:
    text = as_text(column)
    return text.str.replace(f"^'({FORMULA_START})", r"\1", regex=True) if sheet.separator else text


def _are_shares(column: pd.Series) -> bool:
    return any(str(cell).endswith("%") for cell in column.array[:50])


def _holds_times(cells: pd.Series) -> bool:
    return cells.dtype.kind == "M" or (
        len(cells) > 0 and bool(re.fullmatch(_WITH_OFFSET, str(cells.iloc[0])))
    )


def series_of(cells: pd.DataFrame, names: Collection[str]) -> pd.Series | None:
    """A number for each run, model, driver or path of a long table. Each passes the repeated hour itself."""
    labels = cells.loc[:, cells.columns.isin(names) & ~cells.columns.duplicated()]
    # Where each row has a moment of its own, the rows are one series.
    if "available_at" in labels and 2 * labels["available_at"].nunique() > len(labels):
        labels = labels.drop(columns="available_at")
    return labels.groupby(list(labels), dropna=False, sort=False).ngroup() if labels.shape[1] else None


def _when(
    sheet: Sheet, cells: pd.DataFrame, options: ReadOptions, headers: Mapping[str, str], filled: pd.Series
) -> pd.DataFrame:
    """The columns `issued` or `available_at`, if there is one, and `time` or `date`."""
    when = {}
    for key in (key for key in VERSION_KEYS if key in cells):
        times = parse_wall_times(sheet, cells[key], options.date_order)
        if _are_days(cells[key], times) and not _has_clock(cells[key]):
            raise sheet.error(
                f"{key} has no time of day, which decides what was known. Write it like 2024-10-22 11:30."
            )
        timezone = _zone(sheet, [headers[key]], times, options)
        when[key] = to_utc(sheet, times, timezone, filled=filled)
    column = _time_column(sheet, cells, options)
    times = parse_wall_times(sheet, column, options.date_order)
    if _are_days(column, times):
        return pd.DataFrame(when | {"date": times[TimePart.WALL]})
    timezone = _zone(sheet, [headers[key] for key in ("time", "date") if key in headers], times, options)
    series = series_of(cells, SERIES_LABELS)

    def in_utc(times: pd.DataFrame) -> pd.Series:
        return to_utc(sheet, times, timezone, series, filled, options.allow_24_hour_days)

    if marks_ends(sheet, cells.get("time", column), times, timezone, series, options):
        return pd.DataFrame(when | {"time": ends_to_starts(times, timezone, series, in_utc)})
    return pd.DataFrame(when | {"time": in_utc(times)})


def _zone(sheet: Sheet, headers: list[str], times: pd.DataFrame, options: ReadOptions) -> str | None:
    if named := next(filter(None, map(zone_named_in, headers)), None):
        return named
    fixed = next(filter(None, map(offset_named_in, headers)), None)
    if fixed is None or times[TimePart.OFFSET].notna().all() or clock_shown_by(times[TimePart.WALL]):
        return options.timezone
    if options.timezone not in (None, fixed):
        sheet.warn(f"the header states a fixed offset, which was taken in place of {options.timezone}.")
    return fixed


def _has_clock(column: pd.Series) -> bool:
    return column.dtype.kind in "Mif" or bool(column.astype("str").str.contains(r":|\d{10}").any())


def _are_days(column: pd.Series, times: pd.DataFrame) -> bool:
    wall = times[TimePart.WALL]
    if (wall != wall.dt.normalize()).any():
        return False
    if column.name == "date" or not _has_clock(column):
        return True
    return times[TimePart.OFFSET].isna().all() and wall.nunique() > 1


def _time_column(sheet: Sheet, cells: pd.DataFrame, options: ReadOptions) -> pd.Series:
    """`time` or `date`, or the two joined where one holds the day and the other the clock."""
    if "time" not in cells or "date" not in cells:
        return cells["time" if "time" in cells else "date"]
    clock = cells["time"].astype("str")
    if not clock.dropna().str.fullmatch(CLOCK_ONLY).any():
        return cells["time"]
    for line in clock.index[spans_hours(clock)][:1]:
        raise sheet.error(f"{clock[line]!r} is longer than an hour. Give each interval a row.", line)
    clock = clock.str.replace(rf"^(\d+[ABab]?){DASH}\d+[ABab]?$", r"\1:00", regex=True)
    days = parse_wall_times(sheet, cells["date"], options.date_order)[TimePart.WALL]
    return (days.astype("str").str[:10] + " " + clock).rename("time")


def reading_minutes(table: pd.DataFrame) -> float | None:
    """The usual minutes between a `typed` table's rows, if that is less than a quarter of an hour."""
    names = table.columns.drop("time", errors="ignore")
    if "time" not in table or any(kind_of(name) not in _MEASURED for name in names):
        return None
    has_issue_times = len(table.select_dtypes("datetimetz").columns) > 1
    if has_issue_times or (table["time"] == table["time"].dt.floor("15min")).all():
        return None
    steps = table["time"].drop_duplicates().sort_values().diff().dropna() / _MINUTE
    return steps.median() if len(steps) >= _ENOUGH_STEPS and steps.median() < 14 else None


def averaged(table: pd.DataFrame, minutes: float) -> pd.DataFrame:
    """The mean of each quarter hour, or of each hour if the readings do not divide a quarter evenly.

    An interval with fewer than half of its readings is a gap.
    """
    length = 15 if 15 % minutes == 0 or minutes < 3 else 60
    starts = table["time"].dt.floor(f"{length}min")
    values = table.drop(columns="time").astype(float)
    means = values.groupby(starts).mean()
    for name in (name for name in values if variable_of(name) == "wind_direction"):
        angle = np.radians(values[name])
        east, north = (part.groupby(starts).mean() for part in (np.sin(angle), np.cos(angle)))
        means[name] = np.degrees(np.arctan2(east, north)).round(9) % 360
    means = means.where(values.groupby(starts).count() >= round(length / minutes) / 2)
    # Each mean keeps the line of its first reading, for messages.
    return means.reset_index().set_axis(table.index.to_series().groupby(starts).first().to_numpy())
