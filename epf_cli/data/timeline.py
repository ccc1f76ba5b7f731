"""A forecast's view, and the same view on earlier days.

Training and bands both need to know what a forecast would have seen on past days. Each of those is an
ordinary view, cut from today's snapshot at an earlier hour. So it has the revisions that are known today, and
knows nothing that today's view does not.
"""

import hashlib
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from datetime import date
from functools import cached_property

from epf_cli.data.availability import Arrival, IssueTime
from epf_cli.data.inputs import Input
from epf_cli.data.publication import Daily
from epf_cli.data.view import View, last_hour, narrowed
from epf_cli.market import clock
from epf_cli.market.clock import DAY

MOST_HOURS_MISSING = 4
"""A day-ahead input counts as published for a day if it lacks no more of its hours than this."""


class Timeline:
    """Its views show only the `inputs`, so nothing can depend on a value that `fingerprint` leaves out.

    On every day an input is as early or as late as it is today, and outlooks are `outlook_age_days` old.
    """

    def __init__(
        self,
        view: View,
        inputs: Collection[Input],
        outlook_age_days: int = 0,
        issue_time: IssueTime | None = None,
    ) -> None:
        self.today = narrowed(view, inputs)
        self.issue_time = issue_time or standard_issue_time(view)
        early = tuple(
            (zone.market.name, column, days)
            for zone in _zones(self.today)
            for column, days in days_early(zone, self.issue_time).items()
            # Today's first day may have most of its prices, but a past day must not see what it forecasts.
            if zone is not self.today or column != "price"
        )
        self._policy = replace(
            view._policy, arrival=Arrival.SCHEDULED, days_early=early, outlook_age_days=outlook_age_days
        )

    def view_on(self, day: date) -> View:
        """The view of the forecast whose first day is `day`."""
        today = self.today
        if day > today.first_day:
            raise ValueError(f"{day} is still to come")
        if day == today.first_day:
            return today
        return View(self.issue_time.moment(day), day, today._snapshot, self._policy, today._visible)

    @cached_property
    def first_day_with_outlook(self) -> date:
        """No view before this day has any outlook of the zone's own."""
        issued = self.today._snapshot.data.archive.issued
        return issued[0].date() if issued else date.max

    def fingerprint(self, day: date) -> str:
        """A hash that is the same for two days only if their views, and all earlier ones, show the same."""
        view = self.view_on(day)
        parts = [f"{self._rules} {view.start}"]
        for zone in _zones(view):
            snapshot, runs = zone._snapshot, zone._runs
            values = sum(snapshot.column(name).hash_before(zone._end(name)) for name in zone._held)
            outlooks = snapshot.archive.fingerprint(runs.stop) if runs.stop else ""
            parts.append(f"{values} {len(runs)} {outlooks}")
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()

    @cached_property
    def identity(self) -> Hashable:
        """Equal for two timelines in one process only if they have the same views of each past day."""
        zones = list(_zones(self.today))
        columns = tuple(zone._snapshot.column(name) for zone in zones for name in zone._held)
        return self._rules, columns, tuple(zone._snapshot.data.archive for zone in zones)

    @cached_property
    def _rules(self) -> str:
        """A hash of all that decides what the views show, apart from the values."""
        rules: list[object] = [self._policy, self.issue_time]
        for zone in _zones(self.today):
            data = zone._snapshot.data
            columns = [(name, data.publications[name], name in data.declared) for name in zone._held]
            rules += [zone.market, columns, zone._outlook_columns]
        return hashlib.sha256(repr(rules).encode()).hexdigest()


def standard_issue_time(view: View) -> IssueTime:
    return view._policy.standard_issue_time(view.market, view.issued, view.first_day)


def days_early(view: View, issue_time: IssueTime) -> dict[str, int]:
    """By how many days each day-ahead input reaches further than it would at `issue_time`, up to lead day 1.

    A user's own input may also fall short of the days ahead, which counts below zero. Past days must then do
    without it too, or the bands would be as narrow as if it had come.
    """
    data, timezone, early = view._snapshot.data, view.market.timezone, {}
    moment = issue_time.moment(view.first_day)
    for name in view._held:
        publication = data.publications[name]
        if isinstance(publication.schedule, Daily) and publication.schedule.days_before > 0:
            due = view._policy.end(publication, view.market, moment, view.first_day)
            held = (last_hour(view, name) or 0) + 1
            reach = held + MOST_HOURS_MISSING
            due_day, reached_day = (clock.market_day(clock.hour_start(end), timezone) for end in (due, reach))
            ahead = (min(reached_day, view.first_day + DAY) - due_day).days
            behind = (due_day - max(reached_day, view.first_day)).days
            # A scenario's cut may lie just before midnight, and then nothing has come early.
            if ahead > 0 and held > due:
                early[name] = ahead
            elif behind > 0 and name in data.declared:
                early[name] = -behind
    return early


def _zones(view: View) -> Iterator[View]:
    yield view
    yield from view.neighbours.values()
