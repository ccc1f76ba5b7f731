"""What was known at a moment. Live runs, backtests and training all see market data through this module."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property, lru_cache

import numpy as np

from epf_cli.data.availability import Arrived, Cut, Published
from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.data.column import Doubt
from epf_cli.data.dataset import Floats, MarketData
from epf_cli.data.known_values import KnownValues, Replay
from epf_cli.data.outlook_archive import Outlook
from epf_cli.market import auction, clock
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import DAY, Hours

OUTLOOK_DAYS = 7
"""How many lead days outlooks are used for."""

_OLDEST_OUTLOOK = timedelta(days=7)
_HAS_OUTCOME = (Kind.ACTUAL, Kind.WEATHER, Kind.DAY_AHEAD_FORECAST)

Columns = tuple[str, ...]


def as_of(data: MarketData, issued: datetime, policy: Published) -> Known:
    """The view of a forecast issued at this moment. Its first day is the first that lacks a price."""
    first_day = auction.first_unpriced_day(data.market, issued)
    last = Known(data.prices_only, issued, first_day, policy).last_hour("price")
    if last is not None:
        first_day = clock.market_day(clock.hour_start(last + 1), data.market.timezone)
    return Known(data, issued, first_day, policy)


def published_at(data: MarketData, issued: datetime, inputs: Inputs = Inputs.AS_ISSUED) -> Known:
    """The view of a past moment."""
    return as_of(data, issued, Published(inputs))


def arrived(data: MarketData, now: datetime) -> Known:
    """The view of a live run."""
    return as_of(data, now, Arrived())


def cut_at(data: MarketData, instant: datetime, inputs: Inputs = Inputs.AS_ISSUED) -> Known:
    """All that lies before a whole hour, and nothing from it on.

    A day's prices were published at once, so they are judged as a whole even if the cut goes through them.
    """
    return Known(data, instant, clock.market_day(instant, data.market.timezone), Cut(inputs))


@lru_cache(256)
def _checksum(*parts: Hashable) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Known(KnownValues):
    """A view of market data in which all that was not yet known, or is not credible, reads as missing."""

    _outlook_groups: tuple[Columns, ...] = ()

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        """The stretches of known values, and the outlooks in use, that were set aside as not credible."""
        found = []
        for name, column in self._snapshot.credible.items():
            end = self._end(name)
            found += [replace(doubt, end=min(doubt.end, end)) for doubt in column.doubts if doubt.start < end]
        return (*found, *(doubt for run in map(self._data.archive.run, self._runs) for doubt in run.doubts))

    def credulous(self) -> Known:
        """This view as it would be if nothing were doubted. Never forecast from it."""
        return replace(self, _data=self._data.credulous())

    def prices_only(self) -> Known:
        """This view without neighbours, outlooks, or any column that says nothing about the price itself."""
        return Known(self._data.prices_only, self.issued, self.first_day, self._policy)

    # Other zones.

    @property
    def unreadable(self) -> tuple[str, ...]:
        """A sentence for each neighbour that could not be read."""
        return self._data.unreadable

    @property
    def neighbours(self) -> tuple[str, ...]:
        """The held zones that matter to this one."""
        return tuple(self._data.neighbours)

    def neighbour(self, zone: str) -> Known:
        """Another zone at the same moment, with the same first day. `fingerprint` covers it."""
        return self._neighbours[zone]

    @cached_property
    def _neighbours(self) -> Mapping[str, Known]:
        if self._replay:
            return self._replay.neighbours
        return {
            zone: Known(
                data, self.issued, self.first_day, self._policy, None, self.market, self._groups_in(zone)
            )
            for zone, data in self._data.neighbours.items()
        }

    def _groups_in(self, zone: str) -> tuple[Columns, ...]:
        theirs = (group for group in self._outlook_groups if group[0].startswith(f"{zone}:"))
        return tuple(tuple(name.removeprefix(f"{zone}:") for name in group) for group in theirs)

    # Outlooks.

    def outlook(self, hours: Hours) -> Outlook:
        """The outlooks for these hours. With hindsight, the observed weather stands in, at a lead of zero."""
        outlook = self._data.archive.newest_values(self._runs, hours)
        if self.inputs is Inputs.OBSERVED_WEATHER:
            for name in self.columns:
                if kind_of(name) is Kind.WEATHER:
                    outlook.values[name] = self.at(name, hours)
                    outlook.lead_hours[name] = np.zeros(hours.shape)
        return outlook

    def lagged_outlook(self, hours: Hours, within: timedelta, columns: Sequence[str]) -> Outlook:
        """The mean of the newest outlook and those issued `within` this time before it. Empty without any."""
        archive, runs = self._data.archive, self._runs
        if runs:
            runs = range(max(archive.issued_by(archive.issued[runs[-1]] - within), runs.start), runs.stop)
        return archive.mean_values(runs, hours, columns) if len(runs) > 1 else Outlook({}, {})

    def past_weather(self, columns: Sequence[str], hours: Hours) -> Floats:
        """Observed weather or, where none has come, what the last outlook before each hour expected.

        The columns are on a new first axis.
        """
        values = np.array([self.at(column, hours) for column in columns]).reshape(-1, *hours.shape)
        archive = self._data.archive
        archived = set(columns).intersection(archive.columns)
        if archived and (newest := archive.newest_issue(range(self._run_count), archived.__contains__)):
            wanted = np.isnan(values).any(axis=0) & (hours <= clock.hour_number(newest))
            if wanted.any():
                seen, said = values[:, wanted], archive.last_expected(columns, hours[wanted])
                values[:, wanted] = np.where(np.isnan(seen), said, seen)
        return values

    def last_outlook_issued(self, wanted: Callable[[str], bool], within: timedelta) -> datetime | None:
        """When the newest outlook came that has a `wanted` column, if one came within this time."""
        archive = self._data.archive
        return archive.newest_issue(range(archive.issued_by(self.issued - within), self._run_count), wanted)

    def resting_on(self, groups: Iterable[Columns]) -> Known:
        """This view for a forecast that uses outlooks of these columns, a group for each quantity.

        A neighbour's columns are written `ZONE:COLUMN`. Replays get outlooks as old as the oldest of these,
        and need a synthetic one where the archive has none.
        """
        observed = self.inputs is Inputs.OBSERVED_WEATHER
        archived = tuple(g for g in groups if not (observed and kind_of(g[0]) is Kind.WEATHER))
        return self if archived == self._outlook_groups else replace(self, _outlook_groups=archived)

    @cached_property
    def outlook_age_days(self) -> int | None:
        """The age of the oldest outlook that this forecast, or the one it is a replay for, rests on."""
        if self._replay and self._replay.outlook_age_days is not None:
            return self._replay.outlook_age_days
        newest = self._data.archive.newest_issue
        issued = [
            newest(self._runs, group.__contains__) for group in self._outlook_groups if ":" not in group[0]
        ]
        return max(((self.issued - moment).days for moment in issued if moment), default=None)

    def imitates(self, group: Columns) -> bool:
        """Whether this is a replay for which the archive has no outlook of the group that is new enough."""
        age = self._replay.outlook_age_days if self._replay else None
        if age is None or group not in self._outlook_groups or ":" in group[0]:
            return False
        return self.last_outlook_issued(group.__contains__, min(DAY * (age + 2), _OLDEST_OUTLOOK)) is None

    @cached_property
    def _run_count(self) -> int:
        age = (self._replay and self._replay.outlook_age_days) or 0
        return self._data.archive.issued_by(self.issued - DAY * age)

    @cached_property
    def _runs(self) -> range:
        """The outlooks in use, oldest first."""
        return range(self._data.archive.issued_by(self.issued - _OLDEST_OUTLOOK), self._run_count)

    # Replays.

    def replay(self, days_back: int) -> Known:
        """The same forecast so many days earlier, for training and calibration.

        A replay knows nothing that this view does not, and an input is as early or late there as it is here.
        Where it needs a synthetic outlook it offers the `outcome`, from which one can be made that is as
        wrong as a real one.
        """
        if days_back < 1:
            raise ValueError("a replay lies at least one day back")
        made, day = self._replays_made, self.first_day.toordinal() - days_back
        view = made.get(day)
        if view is None:
            view = made[day] = self._replayed(date.fromordinal(day))
        return view if days_back >= self._settled_days else view._with_outcome_known_to(self)

    def replay_every(self, days: int) -> Known:
        """The latest replay on a day that the calendar fixes, one in so many: the view to refit on."""
        # The outcome grows from day to day, and would make each day's fit count as a new one.
        return self.replay((self.first_day.toordinal() - 1) % days + 1)._with_outcome_known_to(None)

    def outcome(self, column: str, hours: Hours) -> Floats:
        """In a replay without an archived outlook: weather, load or generation as it turned out."""
        ends, group = self._replay and self._replay.outcome_ends, self._data.group_numbers.get(column)
        if not ends or group is None or kind_of(column) not in _HAS_OUTCOME:
            return np.full(hours.shape, np.nan)
        return self._before(ends[group], column, hours)

    @property
    def nominal_issue_hour(self) -> int:
        """The hour at which this view's replays are issued, moved to this view's day."""
        return clock.hour_number(self._stage_moment(self.first_day))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two views only if they show the same, in all zones. Saved state is keyed by it."""
        snapshot, ends = self._snapshot, self._replay and self._replay.outcome_ends
        seen = (
            snapshot.fingerprint(self._ends, self._further),
            self._data.archive.fingerprint(self._run_count),
        )
        outcome = ends and snapshot.fingerprint(ends, {})
        own = f"{self.start} {self._replay_kind} {len(self._runs)} {seen} {outcome}"
        return " ".join([own, *(view.fingerprint for view in self._neighbours.values())])

    def _replayed(self, day: date) -> Known:
        neighbours = {zone: view._replayed(day) for zone, view in self._neighbours.items()}
        replay = Replay(self._snapshot, self._stage, self._days_early, self.outlook_age_days, neighbours)
        policy, groups = self._policy.of_replays(), self._outlook_groups
        view = Known(self._data, self._stage_moment(day), day, policy, replay, self._home, groups)
        if not any(map(view.imitates, groups)):
            return view
        end = clock.first_hour(day + OUTLOOK_DAYS * DAY, self.market.timezone)
        kinds = (kind for kind, _ in self._data.groups)
        ends = tuple(
            end if kind in _HAS_OUTCOME else due for kind, due in zip(kinds, view._ends, strict=True)
        )
        return replace(view, _replay=replace(replay, outcome_ends=ends))

    def _with_outcome_known_to(self, later: Known | None) -> Known:
        """This replay with only as much of its outcome as a later view knows, or with none."""
        assert self._replay
        ends = self._replay.outcome_ends
        ends = tuple(map(min, ends, later._ends)) if ends and later else None
        neighbours = {
            zone: view._with_outcome_known_to(later and later.neighbour(zone))
            for zone, view in self._neighbours.items()
        }
        if ends == self._replay.outcome_ends and neighbours == self._neighbours:
            return self
        return replace(self, _replay=replace(self._replay, outcome_ends=ends, neighbours=neighbours))

    @cached_property
    def _settled_days(self) -> int:
        """From so many days back, this view knows a replay's whole outcome."""
        views = (self, *self._neighbours.values())
        earliest = min((end for view in views for end in view._ends), default=self.start)
        return OUTLOOK_DAYS + 1 + (self.start - earliest) // 24 + 1

    @property
    def _replays_made(self) -> dict[int, Known]:
        """By day. All views of one kind, on the same snapshots, share them."""
        views = (self, *self._neighbours.values())
        key: Hashable = (self._replay_kinds, *(view._snapshot for view in views))
        return self._data.replays.setdefault(key, {})

    @cached_property
    def _replay_kinds(self) -> str:
        return " ".join(view._replay_kind for view in (self, *self._neighbours.values()))

    @cached_property
    def _replay_kind(self) -> str:
        """All that decides what this view's replays show, but for the data."""
        policy, early = self._policy.of_replays(), tuple(self._days_early.items())
        return _checksum(
            self._data.setup, self._outlook_groups, policy, early, self._stage, self.outlook_age_days
        )
