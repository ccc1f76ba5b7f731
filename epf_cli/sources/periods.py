"""Placing a day's numbered periods in time: 1 to 24, 1 to 96, `Hour 3B` or `H7Q2`."""

import re

import numpy as np
import pandas as pd

from epf_cli.market.choices import DateOrder
from epf_cli.sources.keys import plain_words
from epf_cli.sources.numbers import holds_numbers, is_missing
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.times import TimePart, as_text, parse_wall_times
from epf_cli.sources.wall_clock import both_readings, to_utc

PERIOD = re.compile(
    r"(?i)(?:h|he|hr|hour|hora|heure|ora|std|stunde|period|qh)?[\s_.]*(?P<number>\d{1,3})(?:\.0)?"
    r"[\s_]*(?P<fold>[ab])?(?:[\s_]*q(?P<quarter>[1-4]))?"
)
_DAY_MINUTES = 24 * 60
_LENGTHS = (60, 30, 15)
_LENGTH = re.compile(r"(?i)^(?:PT)?(15|30|60) ?(?:M|min)?$")
_LENGTH_HEADER = re.compile(r"(resolution|rezolutie|auflosung)( code)?|period[ae]? (min|minutes|length)")
_QUARTER_HEADERS = ("quarter", "q", "qh", "quarter hour", "viertelstunde")


def _parsed(labels: pd.Series) -> pd.DataFrame:
    """`number`, `fold` (a or b, in the repeated hour) and `quarter` of each label, or else NaN."""
    places, spellings = pd.factorize(as_text(labels), use_na_sentinel=False)
    found = [PERIOD.fullmatch(str(text)) for text in spellings]
    parts = pd.DataFrame([one.groupdict() if one else {} for one in found], columns=list(PERIOD.groupindex))
    parts = parts.astype({"number": float, "quarter": float, "fold": "str"})
    return parts.assign(fold=parts["fold"].str.lower(), minutes=np.nan).iloc[places].set_axis(labels.index)


def period_rows(
    sheet: Sheet, day: str, within: str, others: pd.DataFrame, order: DateOrder | None
) -> tuple[pd.DataFrame, list[str]]:
    """What `period_starts` needs of each row that is a period, and the headers that this has used up.

    `day` and `within` head the days and the periods' labels, and `others` are the remaining columns.
    """
    labels, rows = as_text(sheet.column(within)), _parsed(sheet.column(within))
    details = _details(others, rows)
    rows = rows.assign(**dict(details.values()))
    # A day may be written only in its first row.
    days = sheet.column(day).fillna(sheet.column(day).ffill().where(rows["number"].diff() >= 0))
    figures = others.loc[
        :, [name not in details and holds_numbers(column) for name, column in others.items()]
    ]
    given = figures.notna() & ~figures.apply(is_missing)
    zeros = figures.astype("str").apply(lambda column: column.str.fullmatch(r"0([.,]0*)?"))
    rows = rows.assign(filled=given.any(axis="columns"), zero=(zeros | ~given).all(axis="columns"))
    # Rows such as `Base` and `Total` sum the others up.
    dated = as_text(days).str.contains(r"\d") | (days.isna() & rows["filled"] & rows["number"].notna())
    is_period = dated & labels.fillna("0").str.match(r"\d|(?i:h(our)?\W*\d)")
    for line in rows.index[is_period & rows["number"].isna() & rows["filled"]][:1]:
        raise sheet.error(f"{labels.fillna('')[line]!r} in {within} is not the number of a period.", line)
    rows = rows[dated & rows["number"].notna()]
    if not rows["filled"].any():
        raise sheet.error("there are no values under the header.")
    starts = parse_wall_times(sheet, days[rows.index].rename(day), order)[TimePart.WALL]
    return rows.assign(day=starts.dt.normalize()), [day, within, *details]


def _details(others: pd.DataFrame, rows: pd.DataFrame) -> dict[str, tuple[str, pd.Series]]:
    """By header, the columns that give a period's `minutes`, or the `quarter` of an hour."""
    details = {}
    for header, column in others.items():
        label = plain_words(header)
        if _LENGTH_HEADER.fullmatch(label):
            details[header] = ("minutes", as_text(column).str.extract(_LENGTH)[0].astype(float))
        elif label in ("minute", *_QUARTER_HEADERS) and rows["number"].max() <= 25:
            numbers = pd.to_numeric(as_text(column).str.lstrip("Qq"), errors="coerce")
            quarters = numbers / 15 + 1 if label == "minute" else numbers
            if quarters[rows["number"].notna()].isin([1, 2, 3, 4]).all() and _vary(quarters, rows["number"]):
                details[header] = ("quarter", quarters)
    return details


def _vary(quarters: pd.Series, hours: pd.Series) -> bool:
    """A quarter of the year is the same all day."""
    return bool((quarters.diff().ne(0) & hours.diff().eq(0)).any())


def period_starts(
    sheet: Sheet, rows: pd.DataFrame, timezone: str, header: str, series: pd.Series | None
) -> pd.Series:
    """The start in UTC of each row, or NaT where it has none and no values either.

    On the day of a clock change most publishers count on, to 23 or 25. Others keep each hour's usual number,
    so that 3 is skipped or comes twice. A day's highest number tells the two apart.
    """
    start, end = (_midnights(rows["day"] + pd.Timedelta(days=days), timezone) for days in (0, 1))
    day_minutes = (end - start) / pd.Timedelta(minutes=1)
    rows = _without_letters(rows, day_minutes > _DAY_MINUTES)
    rows = rows.assign(slot=_slots(sheet, rows, header, day_minutes))
    rows["minutes"] = _lengths(sheet, rows, header)
    since_midnight = pd.to_timedelta(rows["slot"] * rows["minutes"], unit="min")
    on_the_wall = _keeps_usual_numbers(rows, day_minutes)
    counted = start + since_midnight
    beyond = (counted >= end).mask(on_the_wall, since_midnight >= pd.Timedelta(days=1))
    wall = (rows["day"] + since_midnight).where(on_the_wall, counted.dt.tz_localize(None))
    offset = pd.Series(pd.Timedelta(0), rows.index).mask(on_the_wall)
    if (lettered := _on_lettered_days(rows)).any():
        first, second = both_readings(wall, timezone)
        repeated = first.notna() & (first != second)
        by_letter = wall - first.mask(rows["fold"] == "b", second).dt.tz_convert(None)
        offset = offset.mask(lettered, by_letter.where(repeated))
        beyond |= (rows["fold"] == "b") & ~repeated
    for line in rows.index[beyond & rows["filled"] & ~rows["zero"]][:1]:
        label, day = sheet.column(header)[line], rows["day"][line]
        raise sheet.error(f"{day:%Y-%m-%d} has no period {label} on the clocks of {timezone}.", line)
    times = pd.DataFrame({TimePart.WALL: wall, TimePart.OFFSET: offset})[~beyond]
    series = None if series is None else series[~beyond]
    return to_utc(sheet, times, timezone, series, rows["filled"][~beyond], True).reindex(rows.index)


def _without_letters(rows: pd.DataFrame, on_long_days: pd.Series) -> pd.DataFrame:
    """A long day that has all its 25 hours is counted through, be they 2, 2A, 3 or 2, 3A, 3B."""
    order = rows["number"] + rows["fold"].map({"a": 0.3, "b": 0.6}).astype(float).fillna(0)
    by_day = order[on_long_days & _on_lettered_days(rows)].groupby(rows["day"])
    numbers = by_day.rank("dense") - 1 + np.floor(by_day.transform("min"))
    numbers = numbers[by_day.transform("nunique") == 25].reindex(rows.index)
    return rows.assign(number=numbers.fillna(rows["number"]), fold=rows["fold"].where(numbers.isna()))


def _on_lettered_days(rows: pd.DataFrame) -> pd.Series:
    return rows["fold"].notna().groupby(rows["day"]).transform("any")


def _slots(sheet: Sheet, rows: pd.DataFrame, header: str, day_minutes: pd.Series) -> pd.Series:
    """Each period's place in its day, from 0."""
    numbers = rows["number"]
    ends_a_day = numbers.groupby(rows["day"]).max().isin([24, 25, 46, 48, 50, 92, 96, 100]).any()
    short_days = numbers[day_minutes < _DAY_MINUTES]
    ends_a_day |= set(short_days) == set(range(1, 24))
    if numbers.min() > 0 and not (ends_a_day or rows["minutes"].notna().all()):
        raise sheet.error(
            f"{header} may count from 0 or from 1, and no day is whole. Give each interval's start instead, "
            "like 13:00, in a column named time."
        )
    slots = numbers - min(numbers.min(), 1)
    return slots.where(rows["quarter"].isna(), slots * 4 + rows["quarter"] - 1)


def _lengths(sheet: Sheet, rows: pd.DataFrame, header: str) -> pd.Series:
    """By how many periods a day has. Markets only ever move to shorter ones, which settles partial days."""
    stated = rows["minutes"].mask(rows["quarter"].notna(), 15)
    if stated.notna().all():
        return stated
    counts = rows["slot"][rows["filled"]].groupby(rows["day"]).max().reindex(np.unique(rows["day"])) + 1
    whole = [counts.between(23 * 60 / length, 25 * 60 / length) for length in _LENGTHS]
    lengths = pd.Series(np.select(whole, _LENGTHS, np.nan), counts.index).mask(counts > 50, 15)
    lengths = lengths.cummin().ffill().bfill()
    if lengths.isna().any():
        raise sheet.error(
            f"no day is whole, so that {header} may count hours or quarter hours. Give each interval's start "
            "instead, like 13:00, in a column named time."
        )
    return stated.fillna(rows["day"].map(lengths))


def _keeps_usual_numbers(rows: pd.DataFrame, day_minutes: pd.Series) -> pd.Series:
    hours = np.ceil((rows["slot"] + 1) * rows["minutes"] / 60)
    reached = hours.where(rows["filled"]).groupby(rows["day"]).transform("max") * 60
    # A long day that has a row for its 25th hour counts on, even if that row is empty.
    has_rows_beyond = hours.groupby(rows["day"]).transform("max") > 24
    counts_on = (day_minutes > _DAY_MINUTES) & has_rows_beyond
    return ((day_minutes != _DAY_MINUTES) & (reached == _DAY_MINUTES) & ~counts_on) | _on_lettered_days(rows)


def _midnights(days: pd.Series, timezone: str) -> pd.Series:
    summer = np.ones(len(days), bool)
    return days.dt.tz_localize(timezone, ambiguous=summer, nonexistent="shift_forward").dt.tz_convert("UTC")
