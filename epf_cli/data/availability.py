"""Policies of availability: how far each column counts as known when a forecast is issued."""

from dataclasses import dataclass
from datetime import date, datetime, time
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from epf_cli.data.catalogue import Kind
from epf_cli.data.publication import Schedule
from epf_cli.market import clock
from epf_cli.market.choices import MOST_DAYS, Inputs
from epf_cli.market.clock import DAY, Hours
from epf_cli.market.zones import Market

# What each kind of hindsight reveals, and for how many lead days.
_HINDSIGHT: dict[Inputs, dict[Kind, int]] = {
    Inputs.TSO_FORECASTS: {Kind.LOAD_FORECAST: 1, Kind.DAY_AHEAD_FORECAST: 1},
    Inputs.OBSERVED_WEATHER: {Kind.WEATHER: MOST_DAYS},
}
# Days before delivery, and market time. Little is published between one of these moments and the next.
_STANDARD_ISSUE_TIMES = ((2, time(18)), (1, time(6)), (1, time(10)), (1, time(11, 15)))


class Publication(NamedTuple):
    """What kind of value a column holds, and when it usually comes out."""

    kind: Kind
    schedule: Schedule


class IssueTime(NamedTuple):
    """A time of day at which a forecast is issued, such as 11:15 on the day before its first day."""

    days_before: int
    at: time
    timezone: str

    def moment(self, first_day: date) -> datetime:
        return clock.moment(first_day - self.days_before * DAY, self.at, self.timezone)


class Arrival(Enum):
    """What says that a value has come."""

    RECORDED = auto()
    """A past moment: the record of when each version was stored or, without one, the usual schedule."""
    HELD = auto()
    """A live run: whatever the cache holds has come, also if that was early."""
    SCHEDULED = auto()
    """The usual schedule alone."""


@dataclass(frozen=True)
class Policy:
    """The rules that decide what a view shows."""

    inputs: Inputs = Inputs.AS_ISSUED
    arrival: Arrival = Arrival.RECORDED
    days_early: tuple[tuple[str, str, int], ...] = ()
    """A market, a column, and by how many days it is ahead of its schedule. Below zero, it is late."""
    outlook_age_days: int = 0
    """Outlooks that are newer than this are hidden."""

    def end(self, publication: Publication, market: Market, issued: datetime, first_day: date) -> int:
        """A column's first hour that is not due, hindsight included."""
        end = self.due_end(publication, market, issued, first_day)
        days = self.inputs is not Inputs.AS_ISSUED and _HINDSIGHT[self.inputs].get(publication.kind)
        return max(end, self.day_start(market, issued, first_day, days)) if days else end

    def due_end(self, publication: Publication, market: Market, issued: datetime, first_day: date) -> int:
        return publication.schedule.end(issued, market.timezone)

    def day_start(self, market: Market, issued: datetime, first_day: date, days: int) -> int:
        """The first hour after `days` lead days."""
        return clock.first_hour(first_day + days * DAY, market.timezone)

    def lead_slots(self, market: Market, issued: datetime, first_day: date, days: int) -> Hours:
        return clock.slots(first_day, days, market.timezone)

    def standard_issue_time(self, market: Market, issued: datetime, first_day: date) -> IssueTime:
        """The last standard time before `issued`.

        Runs at 11:31 and at 11:47 both get 11:15, and so can share all their work on past days.
        """
        wall, found = clock.local(issued, market.timezone), (2, market.results)
        for days_before, at in _STANDARD_ISSUE_TIMES:
            # A forecast starts on its first day only between the results of that auction and the one before.
            between_auctions = at > market.results if days_before == 2 else at < market.results
            if between_auctions and (first_day - days_before * DAY, at) <= (wall.date(), wall.time()):
                found = (days_before, at)
        return IssueTime(*found, market.timezone)


@dataclass(frozen=True)
class ScenarioPolicy(Policy):
    """The scenario paper's rule: the latest values before a whole hour, and days of 24 hours from it on."""

    arrival: Arrival = Arrival.SCHEDULED

    def due_end(self, publication: Publication, market: Market, issued: datetime, first_day: date) -> int:
        # A daily close stands on every hour of its day, the ones before the cut too.
        if publication.kind in (Kind.FUEL, Kind.OTHER):
            return clock.first_hour(first_day, market.timezone)
        return clock.hour_number(issued)

    def day_start(self, market: Market, issued: datetime, first_day: date, days: int) -> int:
        return clock.hour_number(issued) + 24 * days

    def lead_slots(self, market: Market, issued: datetime, first_day: date, days: int) -> Hours:
        return clock.hour_number(issued) + np.arange(24 * days).reshape(days, 24)

    def standard_issue_time(self, market: Market, issued: datetime, first_day: date) -> IssueTime:
        return IssueTime(0, clock.local(issued, market.timezone).time(), market.timezone)
