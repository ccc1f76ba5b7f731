"""Which days to ask for: the new ones, the last ones again, and those with gaps or doubts."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from math import ceil
from pathlib import Path

import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.files import write_parquet
from epf_cli.cache.parquet import read_stored
from epf_cli.cache.store import Store
from epf_cli.market import clock
from epf_cli.market.clock import DAY
from epf_cli.sources.services.base import Days, Feed

CORRECTION_DAYS = 7
"""This many past days are always asked for again, since services still correct them."""
YOUNG_GAP_DAYS = 21
"""A gap is asked for at every fetch up to this age, and after that ever more rarely."""
# A column that ends, as nuclear power did, stops counting as a gap after the longest stretch that a
# cut-short reply could have left out.
_ENDED_AFTER = 28 * DAY
# Each time that a span of days has failed, the next fetch asks for it in parts of half the length, but the
# parts are halved no more often than this.
_MOST_HALVINGS = 3
_ASKED_COLUMNS = ["feed", "day", "times", "last"]
_FAILURE_COLUMNS = ["feed", "day", "times"]

DaysByColumn = Mapping[str, set[date]]


def days_between(first: date, last: date) -> list[date]:
    return [first + DAY * offset for offset in range((last - first).days + 1)]


def spans(days: Days, most_days: int) -> list[Days]:
    """Splits days into as few parts as it can, newest first. None spans more than `most_days`."""
    parts: list[list[date]] = []
    for day in reversed(days):
        if not parts or (parts[-1][0] - day).days >= most_days:
            parts.append([])
        parts[-1].append(day)
    return [part[::-1] for part in parts]


class Coverage:
    """The days on which columns have a value for every interval."""

    def __init__(self, batches: Iterable[Batch], timezone: str) -> None:
        self._whole: dict[str, set[date]] = {}
        self.spans: dict[str, tuple[date, date]] = {}
        """By column, the first and the last day that has any value."""
        hourly = []
        for batch in batches:
            if batch.resolution is not Resolution.DAY:
                hourly.append(_whole_hours(batch))
                continue
            for name, column in batch.values.items():
                if len(held := column.dropna().index.date):
                    self._whole[name], self.spans[name] = set(held), (held[0], held[-1])
        if not hourly:
            return
        present = pd.concat(hourly).eq(True).groupby(level="time").any()
        hours = present.groupby(clock.market_days(present.index, timezone)).sum()
        days = hours.index.date
        lengths = [clock.first_hour(day + DAY, timezone) - clock.first_hour(day, timezone) for day in days]
        for name, counts in hours.items():
            if len(held := days[counts > 0]):
                self._whole[name], self.spans[name] = set(days[counts == lengths]), (held[0], held[-1])

    def gaps(self, columns: Collection[str], days: Days) -> list[date]:
        """The days that have nothing, or lack part of a column that was being published at the time."""
        spans = [(name, *self.spans[name]) for name in columns if name in self.spans]

        def is_whole(day: date) -> bool:
            due = [name for name, first, last in spans if first <= day <= last + _ENDED_AFTER]
            return bool(due) and all(day in self._whole[name] for name in due)

        return [day for day in days if not is_whole(day)]

    def last_day(self, columns: Collection[str]) -> date:
        return max((self.spans[name][1] for name in columns if name in self.spans), default=date.min)


def _whole_hours(batch: Batch) -> pd.DataFrame:
    present = batch.values.notna()
    return present.groupby(present.index.floor("h")).sum() == 60 // batch.resolution.minutes


class FetchPlan:
    """One service's days to ask for. Most old gaps never close, so it remembers how often it has asked."""

    def __init__(self, store: Store, source: str, today: date) -> None:
        self._store, self._today = store, today
        self.coverage = Coverage(store.values(source), store.market.timezone)
        self._asked_path = store.path / "asked" / f"{source}.parquet"
        self._failures_path = store.path / "asked" / f"{source}-failures.parquet"
        # By feed and day: how often the service has answered for it, and when it last did.
        self._asked: dict[str, dict[date, tuple[int, date]]] = {}
        for feed, day, times, last in _rows(self._asked_path, _ASKED_COLUMNS):
            self._asked.setdefault(feed, {})[day] = times, last
        self._failures = Counter(
            {(feed, day): times for feed, day, times in _rows(self._failures_path, _FAILURE_COLUMNS)}
        )

    def is_recent(self, day: date) -> bool:
        return day >= self._today - CORRECTION_DAYS * DAY

    def requests(self, feed: Feed, days: Days, doubted: DaysByColumn, refetch: bool) -> list[Days]:
        """Those of these days that are due, in a group for each request. A `doubted` day counts as a gap."""
        days = [day for day in days if feed.since <= day <= feed.until and day not in feed.done]
        gaps, asked = set(self.coverage.gaps(feed.columns, days)), self._asked.setdefault(feed.name, {})
        gaps = gaps.union(*(doubted.get(name, ()) for name in feed.columns))
        for day in asked.keys() & set(days) - gaps:
            del asked[day]

        def is_due(day: date) -> bool:
            if day not in asked:
                return True
            times, last = asked[day]
            # At the next fetch, and then after 3, 15, 63 and 255 days.
            return day >= feed.final_before and (self._today - last).days >= 4 ** (times - 1) - 1

        due = [day for day in days if refetch or self.is_recent(day) or (day in gaps and is_due(day))]
        if feed.most_days is None:
            return feed.split(due) if due else []
        return [
            part
            for whole in spans(due, feed.most_days)
            for part in spans(
                whole, ceil(feed.most_days / 2 ** min(self.failures(feed, whole), _MOST_HALVINGS))
            )
        ]

    def failures(self, feed: Feed, days: Days) -> int:
        """In how many fetches in a row the worst of these days has failed."""
        return max(self._failures[feed.name, day] for day in days)

    def note_failure(self, feed: Feed, days: Days) -> None:
        self._failures.update((feed.name, day) for day in days)

    def note_answer(self, feed: Feed, days: Days) -> None:
        asked = self._asked[feed.name]
        for day in days:
            del self._failures[feed.name, day]
            if (self._today - day).days > YOUNG_GAP_DAYS:
                asked[day] = asked.get(day, (0,))[0] + 1, self._today

    def save(self) -> None:
        """Call it only once the answers are stored."""
        asked = [(feed, day, *tries) for feed, days in self._asked.items() for day, tries in days.items()]
        failures = [(*key, times) for key, times in self._failures.items()]
        self._write(pd.DataFrame(asked, columns=_ASKED_COLUMNS), self._asked_path)
        self._write(pd.DataFrame(failures, columns=_FAILURE_COLUMNS), self._failures_path)

    def _write(self, table: pd.DataFrame, path: Path) -> None:
        if len(table) or path.exists():
            with self._store.cache.writing():
                write_parquet(table, path)


def _rows(path: Path, columns: list[str]) -> Iterable[tuple]:
    return read_stored(path, columns).itertuples(index=False) if path.exists() else ()
