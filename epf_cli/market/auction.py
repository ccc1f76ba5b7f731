"""A market's day-ahead auction: when it is held, and between which prices it clears."""

from datetime import date, datetime, time, timedelta
from math import inf

import numpy as np
import pandas as pd

from epf_cli.market import clock
from epf_cli.market.clock import DAY
from epf_cli.market.zones import Market

PEAK_HOURS = (8, 20)
_TIME_TO_BID = timedelta(minutes=30)


def price_limits(market: Market, day: date) -> tuple[float, float]:
    """The lowest and the highest price that the rules allow for a delivery day; infinite if unknown."""
    in_force = [limits for limits in market.price_limits if limits.since <= day]
    return (in_force[-1].floor, in_force[-1].ceiling) if in_force else (-inf, inf)


def gate_closure(market: Market, day: date) -> datetime:
    """When bidding for a delivery day ends."""
    return clock.moment(day - DAY, market.gate_closure, market.timezone)


def is_open(market: Market, day: date, instant: datetime) -> bool:
    """Whether bids for a delivery day can still be placed."""
    return instant < gate_closure(market, day)


def usual_issue_time(market: Market) -> time:
    """Half an hour before gate closure: 11:30 in the coupled auction."""
    return (datetime.combine(date.max, market.gate_closure) - _TIME_TO_BID).time()


def issue_moment(market: Market, first_day: date, clock_time: time | None = None) -> datetime:
    """When a forecast is issued, at this time of day or the usual one, if it is to start on `first_day`."""
    clock_time = usual_issue_time(market) if clock_time is None else clock_time
    days_before = 1 if clock_time < market.results else 2
    return clock.moment(first_day - days_before * DAY, clock_time, market.timezone)


def first_unpriced_day(market: Market, instant: datetime) -> date:
    """The first delivery day whose prices are not yet due."""
    wall = clock.local(instant, market.timezone)
    return wall.date() + DAY * (1 + (wall.time() >= market.results))


def in_peak_hours(times: pd.Series | pd.DatetimeIndex, timezone: str) -> np.ndarray:
    """08:00 to 20:00 market time, on any day of the week, as in the exchanges' daily peak index."""
    hours = pd.DatetimeIndex(times).tz_convert(timezone).hour
    return np.asarray((hours >= PEAK_HOURS[0]) & (hours < PEAK_HOURS[1]))
