"""Dates and times as people and spreadsheets spell them. Nothing here guesses."""

import re
from enum import StrEnum
from functools import cache
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from epf_cli.market.choices import DateOrder
from epf_cli.market.clock import FIRST_YEAR, LAST_YEAR
from epf_cli.market.zones import CENTRAL_EUROPE
from epf_cli.sources.sheet import Sheet

MOST_YEARS = 40
CLOCKS = {"cet": CENTRAL_EUROPE, "mez": CENTRAL_EUROPE, "eet": "Europe/Helsinki", "wet": "Europe/Lisbon"}
"""The names of winter times, each with a zone that keeps it and has the European summer time."""
RANGE_END = "\\s+[-\u2013]\\s+\\S.*"
# Nord Pool sets its dash between no-break spaces, which a Mac's spreadsheet saves as the byte of Ê.
DASH = "[\\s\u00a0Ê]*[-\u2013][\\s\u00a0Ê]*"
CLOCK_ONLY = rf"\d\d?[ABab]?([:h]\d\d.*|{DASH}\d\d?[ABab]?)"
"""A time of day without its date, or a range such as `13 - 14`."""

_MONTHS = "jan|jän feb mar|mär|mrz apr may|mai jun jul aug sep oct|okt nov dec|dez"
_MONTH_NUMBERS = {name: n for n, names in enumerate(_MONTHS.split(), 1) for name in names.split("|")}
_ZONE_HOURS = {
    name: hours
    for hours, names in enumerate(("z utc gmt wet", "cet mez west", "cest mesz eet", "eest"))
    for name in names.split()
}
_SPELLING = (
    r"^(?:(?:mo|tu|di|we|mi|th|do|fr|sa|su|so)\pL*\.?,?\s+)?"
    r"(?P<first>\d{1,4}|\pL+)(?P<mark>[-./\s])\s*(?P<second>\d{1,2}|\pL+)(?:st|nd|rd|th)?[-./,\s]+(?P<third>\d{1,4})"
    r"(?:[t,\s]+(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?)?\s*(?P<half>[ap]m)?(?:uhr)?)?"
    rf"\s*\(?(?P<zone>{'|'.join(_ZONE_HOURS)})?\)?(?:(?P<sign>[+-])(?P<east>\d\d?):?(?P<east_minutes>\d\d)?)?$"
)
_LETTERED = r"^([^:]*\d)([ABab]):"
_COMPACT = r"^(\d{4})(\d\d)(\d\d)(?:[t ]?(\d\d):?(\d\d)?:?(\d\d)?)?(?:\.0)?(z|[+-][\d:]+)?$"
# The commonest spellings, which Arrow reads several times faster than `_SPELLING` does.
_ISO = r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d:00(z|[+-]\d\d:00)"
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")


class TimePart(StrEnum):
    WALL = "wall"
    """The time as written, without a zone."""
    OFFSET = "offset"
    """How far that is ahead of UTC, where the cell says so."""
    LETTER = "letter"
    """The a or b of an hour that autumn repeats, as in `2B:15`. Only a table that has any gets this part."""


def parse_wall_times(sheet: Sheet, column: pd.Series, order: DateOrder | None = None) -> pd.DataFrame:
    """The cells as `TimePart`s. Of `start - end`, the start is read. 24:00 is the next day's 00:00."""
    if column.isna().any():
        raise sheet.error(f"the row has values but no {column.name}.", column.isna().idxmax())
    letters = {}
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        wall = column.dt.tz_localize(None)
        offset = wall - column.dt.tz_convert(None)
    elif column.dtype.kind == "M":
        wall, offset = column, _no_offsets(column)
    else:
        text = as_text(column)
        if text.str.contains(r"\d[ABab]:").any():
            letters[TimePart.LETTER] = text.str.extract(_LETTERED)[1].str.lower()
            text = text.str.replace(_LETTERED, r"\1:", regex=True)
        places = pd.factorize(text)[0]
        wall, offset = (
            part.iloc[places].set_axis(column.index)
            for part in _from_text(sheet, text.drop_duplicates(), order)
        )
    if (outside := ~wall.dt.year.between(FIRST_YEAR, LAST_YEAR)).any():
        line = outside.idxmax()
        raise sheet.error(f"{column[line]} is outside the years {FIRST_YEAR} to {LAST_YEAR}.", line)
    if wall.max().year - wall.min().year > MOST_YEARS:
        line = (wall - wall.median()).abs().idxmax()
        raise sheet.error(f"{column[line]} makes the table span over {MOST_YEARS} years, the limit.", line)
    # A spreadsheet keeps times as fractions of a day, so that 05:00 may come back as 04:59:59.999.
    return pd.DataFrame(
        {TimePart.WALL: wall.dt.round("s").dt.as_unit("us"), TimePart.OFFSET: offset} | letters
    )


def zone_named_in(header: str) -> str | None:
    """The zone that a header such as `time_utc`, `HourUTC` or `MTU (CET/CEST)` decides.

    CET alone decides nothing: some mean the clock on the wall by it, and some UTC+1 all year.
    """
    if both := re.search(r"(?i)\b(cet|mez|eet|wet) ?/ ?(cest|mesz|eest|west)\b", header):
        return CLOCKS[both[1].lower()]
    if (place := re.search(r"\b[A-Z][a-z]+/[A-Z][\w+-]+", header)) and place[0] in _iana_zones():
        return place[0]
    if re.search(
        r"(?i)(?<![a-z])(utc|gmt)(?![\s_]*[+-] ?(?!0+\b(?!:[1-9]))|[a-z])|(hour|time|minutes5)utc\b", header
    ):
        return "UTC"
    return None


def offset_named_in(text: str) -> str | None:
    """The zone of a fixed offset such as `UTC+1`. People also write that for a clock that has summer time."""
    found = re.findall(r"(?i)(?<![a-z])utc ?([+-]) ?(0?\d|1[0-2])(?::?00)?(?![\d:])", text)
    return fixed_zone(int("".join(found[0]))) if len(found) == 1 else None


def fixed_zone(hours_east: int) -> str:
    return f"Etc/GMT{-hours_east:+d}" if hours_east else "UTC"  # These names count westwards.


_iana_zones = cache(available_timezones)


def spans_hours(clocks: pd.Series) -> pd.Series:
    """Which times of day are ranges of more than an hour, such as `06 - 21`. Spring's `01 - 03` is not."""
    text = clocks.astype("str")
    found = text.drop_duplicates().str.extract(rf"^(\d+)[\d:]*{DASH}(\d+)").astype(float)
    hours = (found[1] - found[0]).mask(found[1] < found[0], found[1] - found[0] + 24)
    return text.isin(text[found.index[hours > np.where(found[0] <= 2, 2, 1)]])


def as_text(column: pd.Series) -> pd.Series:
    """A workbook's 1 stays "1" although it comes as a float."""
    return (column.convert_dtypes() if column.dtype.kind == "f" else column).astype("str")


def _no_offsets(column: pd.Series) -> pd.Series:
    return pd.Series(pd.NaT, column.index, "timedelta64[us]")


def _from_text(sheet: Sheet, column: pd.Series, order: DateOrder | None) -> tuple[pd.Series, pd.Series]:
    text = column.str.lower()
    if text.str.fullmatch(_ISO).all():
        wall = pd.to_datetime(text.str[:16].str.upper(), format="ISO8601", errors="coerce")
        hours = _numbers(text.str[19:22].str.replace("z", ""))
        if wall.notna().all() and hours.abs().max() <= 14:
            return wall, pd.to_timedelta(hours, unit="h")
    if (counted := _from_counts(text)) is not None:
        return counted
    text = text.str.replace("[\u00a0\u202f]", " ", regex=True).str.replace(RANGE_END, "", regex=True)
    text = text.str.strip("[]")  # As Montel writes them.
    text = text.str.replace(r"^(\d\d?)([a-z]{3})(\d{4})", r"\1 \2 \3", regex=True)  # As Stata does.
    if text.str.match(_COMPACT).any():
        text = text.str.replace(_COMPACT, r"\1-\2-\3 \4:\5\7", regex=True)
        text = text.str.replace(r" ?:(\D|$)", r"\1", regex=True)
    found = pc.extract_regex(pa.array(text), _SPELLING)
    parts = pa.Table.from_struct_array(found).to_pandas().set_axis(column.index).fillna("")
    hour, minute, seconds = (_numbers(parts[name]) for name in ("hour", "minute", "seconds"))
    last_hour = np.where(parts["half"] != "", 12, np.where(minute + seconds > 0, 23, 24))
    unread = (hour > last_hour) | (minute > 59)
    hour = hour.mask(parts["half"] != "", hour % 12 + 12 * (parts["half"] == "pm"))
    wall = _days(sheet, column, parts, order) + pd.to_timedelta(hour * 3600 + minute * 60 + seconds, unit="s")
    offset = _offsets(parts, wall)
    if (unread := unread | wall.isna() | (offset.abs() > pd.Timedelta(hours=14))).any():
        line = unread.idxmax()
        fault = f"{column[line]!r} in {column.name} is not a date or time."
        raise sheet.error(f"{fault} Write it like 2024-10-22 13:00.", line)
    return wall, offset


def _numbers(part: pd.Series) -> pd.Series:
    """Digits, or a month's name. Anything else is 0."""
    places, spellings = pd.factorize(part)
    numbers = [_MONTH_NUMBERS.get(text[:3], 0) if text.isalpha() else float(text or 0) for text in spellings]
    return pd.Series(np.array(numbers, float)[places], part.index)


def _days(sheet: Sheet, column: pd.Series, parts: pd.DataFrame, order: DateOrder | None) -> pd.Series:
    first, second, third = (_numbers(parts[name]) for name in ("first", "second", "third"))
    year_first, month_first = parts["first"].str.len() == 4, parts["first"].str.isalpha()
    year_first &= ~month_first
    short_year = ~year_first & (parts["third"].str.len() == 2)
    open_order = ~year_first & parts["first"].str.isdigit() & parts["second"].str.isdigit()
    if open_order.any():
        if year_first.any() and third[year_first].max() <= 12 < np.maximum(first, second)[open_order].min():
            raise sheet.error(
                f"a spreadsheet made dates of days up to the 12th and left {column[open_order].iloc[0]!r} "
                "as text, and may have swapped day and month. Import the file as it was before that.",
                open_order.idxmax(),
            )
        if order is None:
            _refuse_short_years(sheet, column, parts[open_order & short_year])
            with_dots = (parts["mark"][open_order] == ".").all()
            order = _order_of(sheet, column, first[open_order], second[open_order], with_dots)
        month_first |= open_order & (order is DateOrder.MONTH_FIRST)
    year = first.where(year_first, third.mask(short_year, (third - FIRST_YEAR) % 100 + FIRST_YEAR))
    month = first.where(month_first, second)
    day = third.where(year_first, second.where(month_first, first))
    months = ((year - 1970) * 12 + month - 1).to_numpy(int).astype("datetime64[M]")
    days = pd.Series(months.astype("datetime64[s]"), column.index) + pd.to_timedelta(day - 1, unit="D")
    return days.where((days.dt.month == month) & (days.dt.day == day))


def _refuse_short_years(sheet: Sheet, column: pd.Series, parts: pd.DataFrame) -> None:
    if (parts["mark"] == "-").any() or parts["first"].nunique() < parts["third"].nunique() > 2:
        raise sheet.error(
            f"{column[parts.index[0]]!r} is ambiguous: the year may come first or last. "
            "Write it with four digits or, if it comes last, give --date-order dmy or --date-order mdy.",
            parts.index[0],
        )


def _order_of(
    sheet: Sheet, column: pd.Series, first: pd.Series, second: pd.Series, with_dots: bool
) -> DateOrder:
    if (second > 12).any() and not (first > 12).any():
        return DateOrder.MONTH_FIRST
    # With dots, the day comes first wherever dates are written that way.
    if (first > 12).any() or with_dots or (first == second).all():
        return DateOrder.DAY_FIRST
    line = (first != second).idxmax()
    # Days follow one another, so the part that takes more values is more likely the day.
    # Where that says nothing, 2/10/2026 without its zeros is how American spreadsheets write.
    is_american = second.nunique() == first.nunique() and re.match(r"\d/|\d\d/\d/", column[line]) is not None
    likelier, other = sorted(DateOrder, reverse=second.nunique() > first.nunique() or is_american)
    raise sheet.needs(
        f"{column[line]!r} is ambiguous: the day or the month may come first. "
        f"Say which, with --date-order {likelier} or --date-order {other}",
        line,
        date_order=likelier,
    )


def _offsets(parts: pd.DataFrame, wall: pd.Series) -> pd.Series:
    minutes = _numbers(parts["east"]) * 60 + _numbers(parts["east_minutes"])
    west = parts["sign"] == "-"
    # In 13:00-14:00, what looks like an offset is the interval's end.
    length = (minutes - wall.dt.hour * 60 - wall.dt.minute) % (24 * 60)
    if (west & length.isin([15, 30, 60]) & (parts["seconds"] == "")).mean() > 0.5:
        return _no_offsets(wall)
    named = parts["zone"].map(_ZONE_HOURS).astype(float) * 60
    offset = pd.to_timedelta(minutes.mask(west, -minutes).where(parts["sign"] != "", named), unit="min")
    for name, timezone in CLOCKS.items():
        if (labelled := (parts["zone"] == name) & wall.dt.year.between(FIRST_YEAR, LAST_YEAR)).any():
            times = wall[labelled]
            local = times.dt.tz_localize(timezone, ambiguous=np.zeros(len(times), bool), nonexistent="NaT")
            # CET on a summer day is as open as CET in a header.
            if (local.dt.tz_convert(None) != times - offset[labelled]).any():
                offset = offset.mask(labelled)
    return offset


def _from_counts(text: pd.Series) -> tuple[pd.Series, pd.Series] | None:
    """Times that are plain numbers: a spreadsheet's days, or Unix seconds or milliseconds."""
    if text.str.fullmatch(r"\d{5}([.,]\d+)?").all():
        days = pd.to_timedelta(text.str.replace(",", ".").astype(float), unit="D")
        return (_SPREADSHEET_EPOCH + days).dt.round("min"), _no_offsets(text)
    for digits, unit in ((9, "s"), (12, "ms")):
        if text.str.fullmatch(rf"1\d{{{digits}}}(\.0+)?").all():
            instants = pd.to_datetime(text.astype(float).astype("int64"), unit=unit)
            return instants, pd.Series(pd.Timedelta(0), text.index)
    return None
