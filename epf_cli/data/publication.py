"""When values are usually published. The catalogue says which column follows which schedule."""

import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from epf_cli.market import clock
from epf_cli.market.choices import MOST_DAYS

_SPELLING = re.compile(r"D\s*(?:([+-])\s*(\d{1,2}))?\s+([01]?\d|2[0-3]):([0-5]\d)", re.IGNORECASE)


class Daily(NamedTuple):
    """A whole delivery day is published at once: `days_before` days before it, `at` this market time."""

    days_before: int
    at: time

    @classmethod
    def parse(cls, text: str) -> "Daily":
        """From the field's spelling: `D-1 10:00` is ten o'clock on the day before delivery."""
        match = _SPELLING.fullmatch(text.strip())
        if not match or int(match[2] or 0) > MOST_DAYS:
            raise ValueError(
                f'{text!r} is not a time of publication. Type it like "D-1 10:00", '
                f"at most {MOST_DAYS} days from the delivery day D"
            )
        return cls(-int(f"{match[1] or ''}{match[2] or 0}"), time(int(match[3]), int(match[4])))

    def first_unpublished_day(self, instant: datetime, timezone: str) -> date:
        wall = clock.local(instant, timezone)
        return wall.date() + clock.DAY * (self.days_before + (wall.time() >= self.at))

    def end(self, instant: datetime, timezone: str) -> int:
        """The first hour whose value is not yet out."""
        return _daily_end(self, instant, timezone)

    def moments(self, times: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
        """When the value of each interval comes out."""
        places, days = pd.factorize(clock.market_days(times, timezone))
        each = [clock.moment(day - self.days_before * clock.DAY, self.at, timezone) for day in days.date]
        return pd.DatetimeIndex(each, dtype="datetime64[us, UTC]")[np.asarray(places)]


# Every zone and column asks the same, for each of a thousand past days.
@lru_cache(2**14)
def _daily_end(schedule: Daily, instant: datetime, timezone: str) -> int:
    return clock.first_hour(schedule.first_unpublished_day(instant, timezone), timezone)


class Rolling(NamedTuple):
    """Each hour is published on its own, a `delay` after it ends."""

    delay: timedelta

    def end(self, instant: datetime, timezone: str) -> int:
        return clock.hour_number(instant - self.delay)

    def moments(self, times: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
        return (times.floor("h") + clock.HOUR + self.delay).as_unit("us")


Schedule = Daily | Rolling


def declared_inputs(known: Mapping[str, str]) -> dict[str, Daily]:
    """The schedules of a user's inputs, by column, from texts such as `D-1 10:00`."""
    schedules = {name.lower(): Daily.parse(text) for name, text in known.items()}
    if "price" in schedules:
        raise ValueError("price is what is forecast, and cannot be declared as an input")
    return schedules
