"""Dates and times as people and spreadsheets spell them. Nothing here guesses."""

import re
from enum import StrEnum

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from epf_cli.market.choices import DateOrder
from epf_cli.market.clock import FIRST_YEAR, LAST_YEAR
from epf_cli.sources.cells import Sheet

_MONTHS = "jan feb mar|mär|mrz apr may|mai jun jul aug sep oct|okt nov dec|dez"
_MONTH_NUMBERS = {name: n for n, names in enumerate(_MONTHS.split(), 1) for name in names.split("|")}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3}
_SPELLING = (
    r"^(?:(?:mo|tu|di|we|mi|th|do|fr|sa|su|so)\pL*\.?,?\s+)?"
    r"(?P<first>\d{1,4}|\pL+)(?P<mark>[-./\s])\s*(?P<second>\d{1,2}|\pL+)(?:st|nd|rd|th)?[-./,\s]+(?P<third>\d{1,4})"
    r"(?:[t,\s]+(?P<hour>\d{1,2})(?::(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?)?\s*(?P<half>[ap]m)?(?:uhr)?)?"
    rf"\s*\(?(?P<zone>{'|'.join(_ZONE_HOURS)})?\)?(?:(?P<sign>[+-])(?P<east>\d\d?):?(?P<east_minutes>\d\d)?)?$"
)
_COMPACT = r"^(\d{4})(\d\d)(\d\d)(?:[t ]?(\d\d):?(\d\d):?(\d\d)?)?(z|[+-][\d:]+)?$"
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")


class Part(StrEnum):
    WALL = "wall"
    """The time as written, without a zone."""
    OFFSET = "offset"
    """How far that is ahead of UTC, where the cell says so."""


def parse_wall_times(sheet: Sheet, column: pd.Series, order: DateOrder | None = None) -> pd.DataFrame:
    """A column's cells as the two `Part`s."""
    if column.isna().any():
        raise sheet.error(f"the row has values but no {column.name}.", column.isna().idxmax())
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        wall = column.dt.tz_localize(None)
        offset = wall - column.dt.tz_convert(None)
    elif column.dtype.kind == "M":
        # A spreadsheet keeps times as fractions of a day, so that 05:00 may come back as 04:59:59.999.
        wall, offset = column.dt.round("s"), pd.Series(pd.NaT, column.index, "timedelta64[us]")
    else:
        wall, offset = _from_text(sheet, column, order)
    outside = ~wall.dt.year.between(FIRST_YEAR, LAST_YEAR)
    if outside.any():
        line = outside.idxmax()
        raise sheet.error(f"{column[line]} is outside the years {FIRST_YEAR} to {LAST_YEAR}.", line)
    return pd.DataFrame({Part.WALL: wall.dt.as_unit("us"), Part.OFFSET: offset})


def to_utc(
    sheet: Sheet, times: pd.DataFrame, timezone: str | None, series: pd.Series | None = None
) -> pd.Series:
    """Places `parse_wall_times`' result in UTC. Cells without an offset of their own are in `timezone`.

    The hour that autumn repeats is told apart by the order of the rows, within each value of `series`.
    """
    wall = times[Part.WALL]
    utc = (wall - times[Part.OFFSET]).dt.tz_localize("UTC").dt.as_unit("us")
    open_rows = utc.isna()
    if not open_rows.any():
        return utc
    if timezone is None:
        line = open_rows.idxmax()
        raise sheet.error(
            f"the time {wall[line]:%Y-%m-%d %H:%M} has no zone. "
            "Say which clock it is on, for example with --timezone Europe/Berlin or --timezone UTC.",
            line,
        )
    summer, winter = (
        wall.dt.tz_localize(timezone, ambiguous=np.full(len(wall), is_summer), nonexistent="NaT")
        for is_summer in (True, False)
    )
    if (skipped := open_rows & summer.isna()).any():
        line = skipped.idxmax()
        raise sheet.error(
            f"{wall[line]:%Y-%m-%d %H:%M} does not exist in {timezone}. Is that the zone?", line
        )
    repeated = open_rows & (summer != winter)
    twins = wall[repeated].groupby([wall[repeated], *([] if series is None else [series[repeated]])])
    if (unpaired := twins.transform("size") != 2).any():
        line = unpaired.idxmax()
        raise sheet.error(
            f"the clocks in {timezone} show {wall[line]:%Y-%m-%d %H:%M} twice, and the file does not, so the "
            "hour is ambiguous. Check the zone, or add the UTC offset to this time.",
            line,
        )
    newest_first = wall.diff().median() < pd.Timedelta(0)
    in_winter = (twins.cumcount() == (0 if newest_first else 1)).reindex(wall.index, fill_value=False)
    return utc.fillna(summer.mask(in_winter, winter).dt.tz_convert("UTC"))


def zone_named_in(header: str) -> str | None:
    """The zone that a header such as `time (UTC)` or `time_utc` decides."""
    return "UTC" if re.search(r"(?i)(?<![a-z])(utc|gmt)(?!\s*[+-]|[a-z])", header) else None


def _from_text(sheet: Sheet, column: pd.Series, order: DateOrder | None) -> tuple[pd.Series, pd.Series]:
    text = column.astype("str").str.lower().str.replace("[\u00a0\u202f]", " ", regex=True)
    if (counted := _from_counts(text)) is not None:
        return counted
    if text.str.match(_COMPACT).any():
        text = text.str.replace(_COMPACT, r"\1-\2-\3 \4:\5\7", regex=True).str.replace(" :", "")
    found = pc.extract_regex(pa.array(text), _SPELLING)
    parts = pa.Table.from_struct_array(found).to_pandas().set_axis(column.index).fillna("")

    def number(part: pd.Series) -> pd.Series:
        named = part.str.match(r"\pL")
        digits = part.mask(named | (part == ""), "0").astype("double[pyarrow]").astype(float)
        return digits.mask(named, part[named].str[:3].map(_MONTH_NUMBERS).fillna(0)).astype(float)

    first, second, third = number(parts["first"]), number(parts["second"]), number(parts["third"])
    year_first = parts["first"].str.fullmatch(r"\d{4}")
    month_first = parts["first"].str.match(r"\pL")
    undecided = ~year_first & parts["first"].str.isdigit() & parts["second"].str.isdigit()
    if undecided.any():
        order = order or _order_of(
            sheet, column, first[undecided], second[undecided], parts["mark"][undecided]
        )
        month_first |= undecided & (order is DateOrder.MONTH_FIRST)
    year = first.where(year_first, third.mask(parts["third"].str.len() == 2, third + 2000))
    day = third.where(year_first, second.where(month_first, first))
    month = first.where(month_first, second)
    hour, minute, seconds = number(parts["hour"]), number(parts["minute"]), number(parts["seconds"])
    hour = hour.mask(parts["half"] != "", hour % 12 + 12 * (parts["half"] == "pm"))
    midnight = pd.to_datetime({"year": year, "month": month, "day": day}, errors="coerce")
    wall = midnight + pd.to_timedelta((hour * 3600 + minute * 60 + seconds).round(), unit="s")
    if (unread := wall.isna() | (hour > 23) | (minute > 59)).any():
        line = unread.idxmax()
        hint = (
            "A time is the start of its interval." if hour[line] == 24 else "Write it like 2024-10-22 13:00."
        )
        raise sheet.error(f"{column[line]!r} in {column.name} is not a date or time. {hint}", line)
    east = (number(parts["east"]) + number(parts["east_minutes"]) / 60) * np.where(
        parts["sign"] == "-", -1, 1
    )
    hours_east = east.where(parts["sign"] != "", parts["zone"].map(_ZONE_HOURS).astype(float))
    return wall, pd.to_timedelta(hours_east, unit="h")


def _from_counts(text: pd.Series) -> tuple[pd.Series, pd.Series] | None:
    """Times that are plain numbers: a spreadsheet's days, or Unix seconds or milliseconds."""
    if text.str.fullmatch(r"\d{5}([.,]\d+)?").all():
        days = pd.to_timedelta(text.str.replace(",", ".").astype(float), unit="D")
        return (_SPREADSHEET_EPOCH + days).dt.round("min"), pd.Series(pd.NaT, text.index, "timedelta64[us]")
    for digits, unit in ((9, "s"), (12, "ms")):
        if text.str.fullmatch(rf"1\d{{{digits}}}").all():
            return pd.to_datetime(text.astype("int64"), unit=unit), pd.Series(pd.Timedelta(0), text.index)
    return None


def _order_of(
    sheet: Sheet, column: pd.Series, first: pd.Series, second: pd.Series, mark: pd.Series
) -> DateOrder:
    if (second > 12).any() and not (first > 12).any():
        return DateOrder.MONTH_FIRST
    # With dots, the day comes first wherever dates are written that way.
    if (first > 12).any() or (mark == ".").all() or (first == second).all():
        return DateOrder.DAY_FIRST
    line = (first != second).idxmax()
    raise sheet.error(
        f"{column[line]!r} is ambiguous: the day or the month may come first. "
        "Say which, with --date-order dmy or --date-order mdy.",
        line,
    )
