"""What was known at a moment. Live runs, backtests and training all see market data through a view."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property

import numpy as np

from epf_cli.data.availability import Arrival, Policy, ScenarioPolicy
from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.data.column import Doubt, Floats
from epf_cli.data.dataset import MarketData
from epf_cli.data.inputs import PRICE, Input
from epf_cli.data.outlook_archive import Outlook
from epf_cli.data.snapshot import Snapshot
from epf_cli.data.stored import NO_END
from epf_cli.data.vendors import VendorRun
from epf_cli.market import auction, clock
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import DAY, Hours
from epf_cli.market.zones import Market

OUTLOOK_DAYS = 7
"""How many lead days outlooks are used for."""
OLDEST_OUTLOOK = timedelta(days=7)


def as_of(data: MarketData, issued: datetime, policy: Policy) -> View:
    """The view of a forecast issued at this moment. Its first day is the first that lacks a price.

    >>> import pandas as pd
    >>> from epf_cli.market.zones import ZONES
    >>> times = pd.date_range("2025-03-01", periods=96, freq="h", tz="CET")
    >>> data = MarketData(ZONES["DE"], pd.DataFrame({"price": 50 + np.arange(96)}, times))
    >>> view = as_of(data, times[36], Policy())  # At noon on 2 March, before the auction's results.
    >>> view.first_day
    datetime.date(2025, 3, 3)
    >>> view.at("price", view.start + np.array([-1, 0]))  # The data has both prices, and the view only one.
    array([97., nan])
    """
    view = _view(data, issued, auction.first_unpriced_day(data.market, issued), policy)
    if (last := last_hour(view, "price")) is None:
        return view
    first_day = clock.market_day(clock.hour_start(last + 1), data.market.timezone)
    return view if first_day == view.first_day else _view(data, issued, first_day, policy)


def published_at(data: MarketData, issued: datetime, inputs: Inputs = Inputs.AS_ISSUED) -> View:
    """The view of a past moment."""
    return as_of(data, issued, Policy(inputs))


def arrived(data: MarketData, now: datetime) -> View:
    """The view of a live run."""
    return as_of(data, now, Policy(arrival=Arrival.HELD))


def cut_at(data: MarketData, instant: datetime, inputs: Inputs = Inputs.AS_ISSUED) -> View:
    """All that lies before a whole hour, and nothing from it on.

    A day's prices were published at once, so they are validated as a whole even if the cut goes through them.
    """
    return _view(data, instant, clock.market_day(instant, data.market.timezone), ScenarioPolicy(inputs))


def _view(data: MarketData, issued: datetime, first_day: date, policy: Policy) -> View:
    return View(issued, first_day, Snapshot(data, issued, first_day, policy), policy)


@dataclass(frozen=True)
class Visible:
    """The columns and outlooks that a view is narrowed to, in its own zone and in its neighbours."""

    columns: frozenset[str]
    outlooks: frozenset[str]
    neighbours: tuple[tuple[str, Visible], ...] = ()

    @classmethod
    def of(cls, inputs: Collection[Input], zone: str = "") -> Visible:
        """An outlook brings the observed values of its column with it."""
        own = [one for one in inputs if one.zone == zone]
        others = () if zone else dict.fromkeys(one.zone for one in inputs if one.zone)
        return cls(
            frozenset(one.column for one in own),
            frozenset(one.column for one in own if one.is_outlook),
            tuple((name, cls.of(inputs, name)) for name in others),
        )


@dataclass(frozen=True)
class View:
    """Market data in which all that was not yet known, or is not credible, reads as missing.

    Every value passes through `_end`, every outlook through `_runs`, and every vendor's forecast through
    `vendor_runs`. Only this module and `timeline.py` touch the members whose names start with an underscore,
    since those reach into the future.
    """

    issued: datetime
    first_day: date
    """Lead day 1: the first market day whose price was unknown."""
    _snapshot: Snapshot
    _policy: Policy
    _visible: Visible | None = None
    """None shows all the data."""

    @property
    def market(self) -> Market:
        return self._snapshot.data.market

    @property
    def inputs(self) -> Inputs:
        """Whether hindsight was asked for, and which."""
        return self._policy.inputs

    @cached_property
    def start(self) -> int:
        """The first hour to forecast."""
        return self._policy.day_start(self.market, self.issued, self.first_day, 0)

    def horizon(self, days: int) -> Hours:
        """The hours to forecast: whole market days or, in a scenario, blocks of 24 hours."""
        return np.arange(self.start, self._policy.day_start(self.market, self.issued, self.first_day, days))

    def slots(self, first: int, days: int) -> Hours:
        """The hours of `days` market days, [days, 24]. Day 0 is `first_day`; earlier ones are negative."""
        return clock.slots(self.first_day + first * DAY, days, self.market.timezone)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that had any value."""
        return tuple(name for name in self._held if len(self.hours_with_values(name)))

    @property
    def declared(self) -> tuple[str, ...]:
        """The user's own inputs, as far as there are values or outlooks of them."""
        held = (*self.columns, *self._outlook_columns)
        return tuple(name for name in self._snapshot.data.declared if name in held)

    def at(self, column: str, hours: Hours) -> Floats:
        """A column's values at these hours, NaN where missing, not credible or not yet known."""
        if column not in self._held:
            return np.full(hours.shape, np.nan)
        return self._snapshot.column(column).at(hours, self._end(column))

    def quarter_prices(self, hours: Hours) -> Floats:
        """The four prices within each hour, on a new last axis. NaN where a price was hourly."""
        if "price" not in self._held:
            return np.full((*hours.shape, 4), np.nan)
        return self._snapshot.column("price").quarters_at(hours, self._end("price"))

    def hours_with_values(self, column: str) -> Hours:
        if column not in self._held:
            return np.empty(0, np.int64)
        hours = self._snapshot.column(column).hours
        return hours[: hours.searchsorted(self._end(column))]

    def outlook(self, hours: Hours) -> Outlook:
        """For each hour, the newest outlook. With hindsight, the observed weather stands in."""
        outlook = self._snapshot.archive.newest_values(self._runs, self._outlook_columns, hours)
        if self.inputs is Inputs.OBSERVED_WEATHER:
            for name in self.columns:
                if kind_of(name) is Kind.WEATHER:
                    outlook.values[name] = self.at(name, hours)
                    outlook.lead_hours[name] = np.zeros(hours.shape)
        return outlook

    def past_weather(self, columns: Sequence[str], hours: Hours) -> Floats:
        """Observed values or, where none have come, what the last outlook before each hour expected.

        The columns are on a new first axis.
        """
        values = np.array([self.at(column, hours) for column in columns]).reshape(-1, *hours.shape)
        archive, archived = self._snapshot.archive, set(columns).intersection(self._outlook_columns)
        if newest := archive.newest_issue(range(self._runs.stop), archived):
            rows = [row for row, column in enumerate(columns) if column in archived]
            gaps = np.isnan(values[rows]).any(axis=0) & (hours <= clock.hour_number(newest))
            if gaps.any():
                expected = np.full((len(columns), gaps.sum()), np.nan)
                expected[rows] = archive.last_expected([columns[row] for row in rows], hours[gaps])
                values[:, gaps] = np.where(np.isnan(values[:, gaps]), expected, values[:, gaps])
        return values

    @cached_property
    def neighbours(self) -> Mapping[str, View]:
        """The held zones that matter to this one, at the same moment and with the same first day."""
        snapshots = self._snapshot.neighbours
        visible = dict(self._visible.neighbours) if self._visible else dict.fromkeys(snapshots)
        return {
            zone: View(self.issued, self.first_day, snapshots[zone], self._policy, theirs)
            for zone, theirs in visible.items()
        }

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        """The stretches of known values, and the outlooks in use, that were set aside as not credible."""
        found = []
        for name in self._held:
            end, doubts = self._end(name), self._snapshot.column(name).doubts
            found += [replace(doubt, end=min(doubt.end, end)) for doubt in doubts if doubt.start < end]
        for number in self._runs:
            doubts = self._snapshot.archive.run(number).doubts
            found += [doubt for doubt in doubts if doubt.column in self._outlook_columns]
        return tuple(found)

    @cached_property
    def _held(self) -> dict[str, int | None]:
        """The visible columns, each with its end once `_end` has worked that out."""
        names = self._snapshot.data.publications
        return dict.fromkeys(filter(self._visible.columns.__contains__, names) if self._visible else names)

    def _end(self, column: str) -> int:
        """The first hour of a column that is hidden."""
        if (end := self._held[column]) is None:
            end = self._held[column] = self._first_hidden_hour(column)
        return end

    def _first_hidden_hour(self, column: str) -> int:
        policy, market = self._policy, self._snapshot.data.market
        if policy.arrival is Arrival.HELD:
            return NO_END
        if policy.arrival is Arrival.RECORDED and self._snapshot.is_as_recorded(column):
            return NO_END
        end = policy.end(self._snapshot.data.publications[column], market, self.issued, self.first_day)
        for zone, name, days in policy.days_early:
            if (zone, name) == (market.name, column):
                due_day = clock.market_day(clock.hour_start(end), market.timezone)
                return clock.first_hour(due_day + days * DAY, market.timezone)
        return end

    @property
    def _outlook_columns(self) -> Sequence[str]:
        columns = self._snapshot.data.archive.columns
        return [name for name in columns if name in self._visible.outlooks] if self._visible else columns

    @cached_property
    def _runs(self) -> range:
        """The outlooks in use, oldest first."""
        if self._visible and not self._visible.outlooks:
            return range(0)
        issued_by = self._snapshot.data.archive.issued_by
        newest = self.issued - DAY * self._policy.outlook_age_days
        return range(issued_by(self.issued - OLDEST_OUTLOOK), issued_by(newest))


def narrowed(view: View, inputs: Collection[Input]) -> View:
    """This view with nothing but these inputs."""
    return replace(view, _visible=Visible.of(inputs))


def held_inputs(view: View) -> tuple[Input, ...]:
    """All that a view offers besides its own prices, the neighbours last."""
    held = []
    for zone, one in {"": view, **view.neighbours}.items():
        held += [Input(name, zone) for name in one.columns]
        held += [
            Input(name, zone, is_outlook=True) for name in one.outlook(view.horizon(OUTLOOK_DAYS)).values
        ]
    return tuple(one for one in held if one != PRICE)


def last_hour(view: View, column: str) -> int | None:
    hours = view.hours_with_values(column)
    return int(hours[-1]) if len(hours) else None


def days_of_prices(view: View, before: int | None = None) -> int:
    """How many days' worth of prices precede the horizon, or an earlier hour.

    None count if the day just before has none.
    """
    hours, end, longest_day = view.hours_with_values("price"), before or view.start, 25
    count = int(hours.searchsorted(end))
    return (count + 1) // 24 if count and hours[count - 1] >= end - longest_day else 0


def lead_slots(view: View, days: int) -> Hours:
    """The horizon as [lead day, 24]."""
    return view._policy.lead_slots(view.market, view.issued, view.first_day, days)


def horizon_slots(view: View, days: int) -> Hours:
    """Each hour's place among the market days' slots. A scenario's week touches eight of those days."""
    return clock.slot_of_hours(view.slots(0, days + 1), view.horizon(days))


def due_end(view: View, column: str) -> int:
    """The first hour whose value is not yet due."""
    publication = view._snapshot.data.publications[column]
    return view._policy.due_end(publication, view.market, view.issued, view.first_day)


def hours_overdue(view: View, column: str) -> int | None:
    """How far the newest value lags behind what should have been published. None if there is none."""
    last = last_hour(view, column)
    return None if last is None else max(due_end(view, column) - last - 1, 0)


def last_outlook_issued(view: View, columns: Collection[str], within: timedelta) -> datetime | None:
    """When the newest outlook of any of these columns came, if one came within this time."""
    archive = view._snapshot.archive
    wanted = set(columns).intersection(view._outlook_columns)
    return archive.newest_issue(range(archive.issued_by(view.issued - within), view._runs.stop), wanted)


def outlook_columns(view: View) -> Sequence[str]:
    """Those that the archive has any outlook of."""
    return view._outlook_columns


def vendor_names(view: View) -> Collection[str]:
    return view._snapshot.data.vendors.keys()


def vendor_runs(view: View, name: str) -> Sequence[VendorRun]:
    """The price forecasts that a vendor had issued, oldest first. They are no input of any other model."""
    return view._snapshot.data.vendors[name].issued_by(view.issued)


def unreadable_neighbours(view: View) -> tuple[str, ...]:
    """A sentence for each neighbour that was left out because a file is damaged."""
    return view._snapshot.data.unreadable
