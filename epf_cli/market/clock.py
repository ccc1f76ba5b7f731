"""Market days, with their 23, 24 or 25 hours. Everything else works in UTC.

Models count in *hour numbers*, whole hours since 1970-01-01 00:00 UTC, and see a day as 24 *slots*, one for
each hour on the wall clock. `slots` and `slot_of_hours` translate between the two.
"""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epf_cli.errors import BadInputError

Hours = NDArray[np.int64]

DAY = timedelta(days=1)
HOUR = timedelta(hours=1)
FIRST_YEAR, LAST_YEAR = 1990, 2099
# Models look years back from the first day that data may have, and two weeks past the last.
_CALENDAR_START, _CALENDAR_END = date(FIRST_YEAR - 10, 1, 1), date(LAST_YEAR + 2, 1, 1)


def now() -> datetime:
    """The present minute. The only place that reads the computer's clock."""
    return datetime.now(UTC).replace(second=0, microsecond=0)


def find_timezone(name: str) -> str:
    """An IANA zone's proper name, given in any letter case."""
    found = {zone.lower(): zone for zone in available_timezones()}.get(name.strip().lower())
    if found is None:
        raise BadInputError(f"Unknown time zone {name!r}. Give an IANA name, such as Europe/Berlin or UTC.")
    return found


def moment(day: date, clock: time, timezone: str) -> datetime:
    """The instant, in UTC, at which the wall clock shows this on this day."""
    return datetime.combine(day, clock, ZoneInfo(timezone)).astimezone(UTC)


def day_start(day: date, timezone: str) -> datetime:
    return moment(day, time(0), timezone)


def local(instant: datetime, timezone: str) -> datetime:
    return instant.astimezone(ZoneInfo(timezone))


def interval_starts(index: pd.Index, timezone: str) -> pd.DatetimeIndex:
    """The instant at which each row of a table begins. A date begins with its market day."""
    times = pd.DatetimeIndex(index.get_level_values(-1))
    if times.tz is None:
        times = pd.DatetimeIndex([day_start(day, timezone) for day in times.date], tz="UTC")
    return times.as_unit("us").rename("time")


def market_day(instant: datetime, timezone: str) -> date:
    return local(instant, timezone).date()


def market_days(times: pd.DatetimeIndex | pd.Series, timezone: str) -> pd.DatetimeIndex:
    """The market day of each time, as a midnight without a zone."""
    return pd.DatetimeIndex(times).tz_convert(timezone).tz_localize(None).normalize()


def intervals(first: date, last: date, timezone: str, minutes: int = 60) -> pd.DatetimeIndex:
    """The start of every delivery interval from the first market day to the last, both included."""
    start, end = day_start(first, timezone), day_start(last + DAY, timezone)
    return pd.date_range(start, end, freq=f"{minutes}min", inclusive="left", unit="us", name="time")


def hour_number(instant: datetime) -> int:
    """The number of the hour that holds this instant."""
    return int(instant.timestamp() // 3600)


def hour_numbers(times: pd.DatetimeIndex | pd.Series) -> Hours:
    return pd.DatetimeIndex(times).as_unit("s").asi8 // 3600


def hour_start(number: int) -> datetime:
    return datetime.fromtimestamp(number * 3600, UTC)


def times_of(hours: Hours, minutes: int = 60) -> pd.DatetimeIndex:
    """The start of each interval of so many minutes within these hours."""
    seconds = (hours[:, None] * 3600 + np.arange(0, 3600, minutes * 60)).ravel()
    return pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC", name="time").as_unit("us")


def first_hour(day: date, timezone: str) -> int:
    return hour_number(day_start(day, timezone))


@cache
def _slot_table(timezone: str) -> Hours:
    def localised(wall: pd.DatetimeIndex) -> Hours:
        earlier = np.ones(len(wall), dtype=bool)
        return hour_numbers(wall.tz_localize(timezone, ambiguous=earlier, nonexistent="shift_forward"))

    midnights = pd.date_range(_CALENDAR_START, _CALENDAR_END, unit="s")
    starts = localised(midnights)
    table = starts[:-1, None] + np.arange(24)
    changes = np.flatnonzero(np.diff(starts) != 24)
    wall = midnights.to_numpy()[changes, None] + np.arange(24).astype("timedelta64[h]")
    table[changes] = localised(pd.DatetimeIndex(wall.ravel())).reshape(-1, 24)
    # Where the last hour of a day is the one skipped, its stand-in must not come from the next day.
    table = np.minimum(table, starts[1:, None] - 1)
    table.flags.writeable = False
    return table


def slots(first: date, days: int, timezone: str) -> Hours:
    """The hour number in each wall-clock slot of so many days: [days, 24].

    The slot that spring skips takes the next hour; the slot that autumn repeats takes the first of the two.
    """
    row = (first - _CALENDAR_START).days
    return _slot_table(timezone)[row : row + days]


def slot_of_hours(day_slots: Hours, hours: Hours) -> Hours:
    """For each hour, its place in the flattened `day_slots`. Both of autumn's repeated hours share one."""
    return np.searchsorted(day_slots.ravel(), hours, side="right") - 1


def describe(instant: datetime, timezone: str) -> str:
    """An instant as people read it: 2024-10-22 11:30 CEST."""
    return f"{local(instant, timezone):%Y-%m-%d %H:%M %Z}"


def parse_day(text: str, option: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise BadInputError(f"{option} {text!r} is not a day. Type it like {option} 2024-10-22.") from None
    _check_year(day, option)
    return day


def parse_time(text: str, option: str) -> time:
    try:
        return datetime.strptime(text.strip(), "%H:%M").time()
    except ValueError:
        raise BadInputError(f"{option} {text!r} is not a time of day. Type it like {option} 08:00.") from None


def check_order(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise BadInputError(f"--from {first} lies after --to {last}. Swap them.")


def parse_moment(text: str, timezone: str, option: str) -> datetime:
    """A typed moment, in market time unless it carries an offset."""
    example = f"Type it like {option} 2024-10-22T11:30."
    try:
        typed = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise BadInputError(f"{option} {text!r} is not a day and time. {example}") from None
    if len(text.strip()) <= len("2024-10-22"):
        raise BadInputError(f"{option} {text!r} has no time of day, which decides what was known. {example}")
    _check_year(typed, option)
    if typed.tzinfo is None:
        typed = typed.replace(tzinfo=ZoneInfo(timezone))
        if typed.utcoffset() != typed.replace(fold=1).utcoffset():
            raise BadInputError(
                f"{option} {text!r} is skipped or repeated by a clock change. "
                f"Add the UTC offset, like {typed.isoformat(timespec='minutes')}."
            )
    return typed.astimezone(UTC)


def _check_year(day: date, option: str) -> None:
    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        raise BadInputError(f"{option} must lie in the years {FIRST_YEAR} to {LAST_YEAR}, not in {day.year}.")
