"""Fetching one market's feeds from one service."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.market import auction, clock
from epf_cli.market.clock import DAY, HOUR
from epf_cli.sources.services.base import Days, Download, Feed, FetchContext, Service
from epf_cli.sources.services.jobs import Job, Task, add_new
from epf_cli.sources.services.link import OutOfTimeError, OverloadError, ServiceError, UnavailableError
from epf_cli.sources.services.plan import DaysByColumn, FetchPlan
from epf_cli.sources.services.screening import joined, screened

# A delayed auction can run until 14:20, and the services take a while to pass its results on.
_RESULTS_GRACE = 2 * HOUR


@dataclass(frozen=True)
class _FeedDays:
    feed: Feed
    days: Days


class FeedJob(Job):
    def __init__(
        self, service: Service, context: FetchContext, days: Days, doubted: Callable[[], DaysByColumn]
    ) -> None:
        """Of these `days`, it fetches those that are new, recent, incomplete or `doubted`."""
        self.outcome = service.empty_outcome(context)
        super().__init__(service.name, context.link, [self.outcome])
        self.service, self.context, self._days, self._doubted = service, context, days, doubted
        self.is_fallback = False
        """Its prices are asked for only through `price_tasks`, for the days that other sources lack."""
        self.was_asked = False
        self.traded_days_asked: set[date] = set()
        """Days whose prices the service was asked for, and should have had."""
        self.priced_days: set[date] = set()
        self._arrival = context.scope.arrival(service.name)
        self._unsaved: list[tuple[_FeedDays, Download | ServiceError]] = []
        self._has_values: dict[str, bool] = {}
        """For each feed that has answered, whether any answer had values."""
        self._slow_feeds: set[str] = set()
        self._newest_day_asked = date.min

    @cached_property
    def _plan(self) -> FetchPlan:
        return FetchPlan(self.context.store, self.source, self.context.today)

    def first_tasks(self) -> list[Task]:
        return self._tasks(
            self._days, self._doubted(), lambda feed: not (self.is_fallback and feed.has_prices)
        )

    def price_tasks(self, days: Days) -> list[Task]:
        return self._tasks(days, {}, lambda feed: feed.has_prices)

    def _tasks(self, days: Days, doubted: DaysByColumn, is_wanted: Callable[[Feed], bool]) -> list[Task]:
        context, tasks = self.context, []
        # The user has accepted the terms for their own zone's prices, but not for the neighbours'.
        skips_prices = context.is_neighbour and self.service.restriction(context.market)
        with self.outcome.naming_damage():
            for rank, feed in enumerate(self.service.feeds(context)):
                if is_wanted(feed) and not (feed.has_prices and skips_prices):
                    parts = self._plan.requests(feed, days, doubted, context.scope.refetch)
                    tasks += [self._task(feed, part, rank) for part in parts]
        self.was_asked |= bool(tasks)
        return tasks

    def _task(self, feed: Feed, days: Days, rank: int) -> Task:
        """The newest days go first: whatever goes wrong later, the next forecast has what it needs most."""
        is_old = not self._plan.is_recent(days[-1])
        priority = (
            is_old,
            # Old days that have failed before go last, so that each rerun of a backfill gets further.
            self._plan.failures(feed, days) if is_old else 0,
            max((self.context.today - days[-1]).days, 1),
            # Where a rate limit leaves no time for all the neighbours, the one most behind goes first.
            self._plan.coverage.last_day(feed.columns).toordinal() if self.is_for_neighbour else 0,
            # By its rank among the feeds, every market's price comes before any market's generation.
            rank,
            # Where one reply serves several markets, the market that needs the most days asks for it.
            days[0].toordinal(),
        )
        return Task(priority, _FeedDays(feed, days), feed.path)

    def download(self, subject: _FeedDays) -> Download | ServiceError | None:
        feed, days, context = subject.feed, subject.days, self.context
        # After a timeout, a feed's older days wait for the next fetch, and do not hold up the other feeds.
        if feed.name in self._slow_feeds and not self._plan.is_recent(days[-1]):
            return None
        answer = self.attempt(
            lambda: screened(feed.read(days), *context.span(days), context.market, context.now)
        )
        if isinstance(answer, OverloadError):
            self._slow_feeds.add(feed.name)
        if isinstance(answer, ServiceError):
            self.count_failure(answer)
        elif answer and answer.is_usable:
            self.count_success()
        return answer

    def receive(self, subject: _FeedDays, answer: Download | ServiceError | None) -> list[Task]:
        outcome, feed, days = self.outcome, subject.feed, subject.days
        self._newest_day_asked = max(self._newest_day_asked, days[-1])
        if isinstance(answer, OutOfTimeError):
            outcome.unfinished = True
            if self._plan.is_recent(days[-1]) and not outcome.is_neighbour:
                add_new(outcome.faults, str(answer))
        elif isinstance(answer, ServiceError):
            self._unsaved.append((subject, answer))
            where = "" if isinstance(answer, UnavailableError) else f"{feed.name} from {days[0]}: "
            add_new(outcome.faults, f"{where}{answer}")
        elif answer:
            self._unsaved.append((subject, answer))
            self._record(feed, days, answer)
        return []

    def _record(self, feed: Feed, days: Days, download: Download) -> None:
        outcome, market = self.outcome, self.context.market
        outcome.delivered |= download.is_usable
        self._has_values[feed.name] = self._has_values.get(feed.name, False) or download.is_usable
        outcome.days.update(days if download.batches else ())
        add_new(outcome.faults, *download.faults)
        add_new(outcome.notes, *download.notes)
        if download.licence:
            add_new(outcome.licences, download.licence)
        if feed.has_prices:
            first_not_overdue = auction.first_unpriced_day(market, self.context.now - _RESULTS_GRACE)
            self.traded_days_asked.update(day for day in days if day < first_not_overdue)
            for batch in download.batches:
                times = batch.values["price"].dropna().index
                self.priced_days.update(clock.market_days(times, market.timezone).unique().date)

    def save(self) -> None:
        outcome = self.outcome
        outcome.requests = self.link.requests
        # A service that has sent nothing at all may be down, or at a wrong address. That proves no gap.
        if not (self._unsaved and (outcome.delivered or self._slow_feeds)):
            return
        answers, self._unsaved = self._unsaved, []
        batches = joined(batch for _, one in answers if isinstance(one, Download) for batch in one.batches)
        with outcome.naming_damage():
            outcome.change += self.context.save(batches, self._arrival)
            outcome.newest = max(filter(None, [outcome.newest, *map(self._end, batches)]), default=None)
            for subject, answer in answers:
                if isinstance(answer, ServiceError):
                    self._plan.note_failure(subject.feed, subject.days)
                elif outcome.delivered:
                    self._plan.note_answer(subject.feed, subject.days)
            self._plan.save()

    def _end(self, batch: Batch) -> datetime:
        last: pd.Timestamp = batch.values.index.get_level_values(-1).max()
        is_daily = batch.resolution is Resolution.DAY
        return clock.day_start(last.date(), self.context.market.timezone) if is_daily else last

    @property
    def is_complete(self) -> bool:
        """Whether all was asked for and came, as far as the service has it."""
        return not (self.open_tasks or self.outcome.faults or self.outcome.unfinished or self._lacks_prices)

    @property
    def _lacks_prices(self) -> bool:
        """No price came at all. An old gap within the source's history does not count: most never close."""
        if self.priced_days or not self.traded_days_asked:
            return False
        first, last = self._plan.coverage.spans.get("price", (date.max, date.min))
        return any(self._plan.is_recent(day) or not first < day < last for day in self.traded_days_asked)

    def finish(self) -> None:
        """A feed without values is only noted, since not every zone has offshore wind, say.

        A whole service without values is a fault, and so is one without prices, unless it is the fallback.
        """
        outcome = self.outcome
        if self.was_asked and self._arrival.number is None:
            with outcome.naming_damage():
                self.context.save([], self._arrival)
        expected = self._has_values.keys() - {"price"} if self.is_fallback else self._has_values.keys()
        if outcome.delivered:
            if empty := sorted(name for name, has_values in self._has_values.items() if not has_values):
                outcome.notes.append(f"No values came for {', '.join(empty)}.")
            if self._lacks_prices and not self.is_fallback:
                outcome.faults.append("It has no price for any of these days, although they were traded.")
        elif expected and not (outcome.faults or outcome.unfinished):
            only_old_gaps = self._plan.coverage.spans and self._newest_day_asked < self.context.today - DAY
            is_fault = self._lacks_prices or not only_old_gaps
            (outcome.faults if is_fault else outcome.notes).append("It has no data for these days.")
        if outcome.unfinished:
            outcome.notes.append("The time for fetching ran out. The next fetch goes on from here.")
