"""Bringing markets' caches up to date from their services."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from math import inf

from epf_cli.cache.parquet import DamagedFileError
from epf_cli.cache.store import Store
from epf_cli.errors import BadInputError
from epf_cli.market import clock
from epf_cli.market.clock import DAY
from epf_cli.market.neighbours import neighbours_of
from epf_cli.progress import Progress, no_progress
from epf_cli.sources.services.base import FetchContext, Scope, Service
from epf_cli.sources.services.feed_job import FeedJob
from epf_cli.sources.services.jobs import Job, Outcome, Scheduler
from epf_cli.sources.services.link import Channel, Link
from epf_cli.sources.services.missing import days_to_fill, days_without_prices, doubted_days
from epf_cli.sources.services.plan import days_between
from epf_cli.sources.services.table import chosen_services, neighbours_services, service

HISTORY_DAYS = 3 * 365 + 1
SAVE_EVERY_SECONDS = 20.0
# Within a budget, one reply may take a third of it, or this long, so that other requests get their turn.
_LEAST_PATIENCE_SECONDS = 120.0
NEIGHBOURS_SECONDS = 300.0
"""Neighbours get this long from the start of a fetch, and at most half of its budget."""
# How often the main thread looks at the clock while no answer comes.
_POLL_SECONDS = 0.25

Say = Callable[[str], None]


def fetch(
    store: Store,
    sources: Sequence[str] | None = None,
    first: date | None = None,
    last: date | None = None,
    *,
    refetch: bool = False,
    neighbours: bool = True,
    progress: Progress = no_progress,
    tell: Say | None = None,
) -> list[Outcome]:
    """Stores what is new, recent or missing between two market days: by default, the last three years.

    A service's failure is reported in its outcome, not raised. `tell` is given a line for each request.
    """
    scope = Scope(first, last, refetch, neighbours)
    return own(fetch_markets({store: sources or ()}, scope, progress=progress, tell=tell))


def fetch_markets(
    sources: Mapping[Store, Sequence[str]],
    scope: Scope,
    *,
    seconds: float = inf,
    progress: Progress = no_progress,
    tell: Say | None = None,
    announce: Say = lambda line: None,
) -> list[Outcome]:
    """`fetch` for several markets side by side, each from the named sources or else its default ones.

    After `seconds` nothing more is waited for, and what has come is stored. `announce` is told of a
    large download before it starts. The neighbours' outcomes come last.
    """
    with ExitStack() as ending:
        fetching = _Fetch(scope, seconds, tell, ending)
        for store, names in sources.items():
            fetching.include(store, chosen_services(store.market, names), is_named=bool(names))
        for store, names in sources.items() if scope.neighbours else ():
            for zone in neighbours_of(store.market.name):
                neighbour = Store(store.cache, zone)
                services = neighbours_services(neighbour.market, names)
                fetching.include(neighbour, services, is_named=bool(names), is_neighbour=True)
        return fetching.run(progress, announce)


def own(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes of the markets that were asked for, without their neighbours'."""
    return [outcome for outcome in outcomes if not outcome.is_neighbour]


def all_failed(outcomes: Sequence[Outcome]) -> bool:
    return any(outcome.faults for outcome in outcomes) and not any(outcome.delivered for outcome in outcomes)


@dataclass
class _MarketJobs:
    store: Store
    is_neighbour: bool
    days: list[date]
    jobs: list[FeedJob]
    fallback: FeedJob | None
    """The job that is still to be asked for the prices that the others do not bring."""
    fallback_due: float
    """When it is asked at the latest, by the monotonic clock."""

    @property
    def price_jobs(self) -> list[FeedJob]:
        return [job for job in self.jobs if job.service.has_prices and not job.is_fallback]

    @property
    def first_jobs(self) -> list[FeedJob]:
        """The fallback is among them only if no other source has the market's load and generation."""
        has_volumes = any(job.service.has_volumes(self.store.market) for job in self.price_jobs)
        return [job for job in self.jobs if not (job.is_fallback and has_volumes)]

    def finish(self) -> list[Outcome]:
        jobs = [job for job in self.jobs if job.was_asked or not job.is_fallback]
        for job in jobs:
            job.finish()
        # A recent day that has been traded, and whose prices no source has, is the first source's fault.
        priced = {day for job in jobs for day in job.priced_days}
        for job in self.price_jobs[:1]:
            if job.priced_days and not job.outcome.faults:
                lacking = sorted(day for day in job.traded_days_asked - priced if day > min(priced))
                if days := days_without_prices(self.store, lacking, job.context.today):
                    listed = ", ".join(map(str, days))
                    job.outcome.faults.append(f"It has no prices for {listed}, although the auction is over.")
        return [job.outcome for job in jobs]


class _Fetch:
    """One fetch for several markets, which share each service's rate limit and one budget of time."""

    def __init__(self, scope: Scope, seconds: float, tell: Say | None, ending: ExitStack) -> None:
        self._scope, self._seconds, self._tell, self._ending = scope, seconds, tell, ending
        self._now, self._started = clock.now(), time.monotonic()
        self._saved = self._started
        self._channels: dict[str, Channel] = {}
        self._markets: dict[str, _MarketJobs] = {}
        self._jobs: list[Job] = []
        self._shared_contexts: dict[str, list[FetchContext]] = {}
        self._scheduler = Scheduler()

    def include(
        self, store: Store, services: Sequence[Service], is_named: bool, is_neighbour: bool = False
    ) -> None:
        """Sends no request yet. A market that is included already stays as it is."""
        if store.market.name in self._markets:
            return
        days = _days(self._scope, clock.market_day(self._now, store.market.timezone))
        seconds = min(self._seconds / 2, NEIGHBOURS_SECONDS) if is_neighbour else self._seconds
        # The credibility checks take a while, and a neighbour's last days are asked for again in any case.
        doubted = cache(lambda: {} if is_neighbour else doubted_days(store))
        jobs = []
        for one in services:
            context = FetchContext(
                store, self._link(one, seconds), self._now, self._scope, is_neighbour, is_named
            )
            if one.shared_job:
                self._shared_contexts.setdefault(one.name, []).append(context)
            else:
                jobs.append(FeedJob(one, context, days, doubted))
        fallback = None
        if not is_named and any(one.has_prices and not one.is_fallback for one in services):
            fallback = next((job for job in jobs if job.service.is_fallback), None)
        if fallback:
            fallback.is_fallback = True
        due = self._started + seconds / 2
        self._markets[store.market.name] = _MarketJobs(store, is_neighbour, days, jobs, fallback, due)
        self._jobs += jobs

    def _link(self, service: Service, seconds: float) -> Link:
        if service.name not in self._channels:
            self._channels[service.name] = self._ending.enter_context(closing(Channel(service.access)))
        left, patience = self._started + seconds - time.monotonic(), max(seconds / 3, _LEAST_PATIENCE_SECONDS)
        return Link(self._channels[service.name], self._tell, left, patience)

    def run(self, progress: Progress, announce: Say) -> list[Outcome]:
        shared_jobs = []
        for name, contexts in self._shared_contexts.items():
            found = service(name)
            assert found.shared_job
            shared_jobs.append(found.shared_job(contexts, list(map(found.empty_outcome, contexts)), announce))
        self._jobs += shared_jobs
        self._download(shared_jobs, progress)
        outcomes = []
        for job in shared_jobs:
            job.finish()
        for name, market in self._markets.items():
            outcomes += market.finish()
            outcomes += [one for job in shared_jobs for one in job.outcomes if one.market == name]
        return outcomes

    def _download(self, shared_jobs: Sequence[Job], progress: Progress) -> None:
        """Saves as it goes and at the end, so that an interrupted fetch is not lost."""
        scheduler, markets = self._scheduler, self._markets.values()
        own_jobs = [job for market in markets if not market.is_neighbour for job in market.first_jobs]
        neighbours_jobs = [job for market in markets if market.is_neighbour for job in market.first_jobs]
        with ExitStack() as ending:
            # These run in reverse: first the requests stop, and then what has come is saved.
            for job in self._jobs:
                ending.callback(job.save)
            ending.callback(scheduler.close)
            for job in self._jobs:
                ending.callback(job.link.stop)
            for jobs in (shared_jobs, own_jobs, neighbours_jobs):
                scheduler.add({job: job.first_tasks() for job in jobs})
            self._call_fallbacks()
            while scheduler.open_tasks:
                for _ in progress(range(scheduler.open_tasks), "Fetching"):
                    self._await_one_task()

    def _await_one_task(self) -> None:
        job = None
        while not job:
            job = self._scheduler.hand_over_answer(_POLL_SECONDS)
            if job and job.link.stopped and not job.is_for_neighbour:
                self._stop_neighbours(job.source)
            self._call_fallbacks()
            if time.monotonic() - self._saved > SAVE_EVERY_SECONDS:
                for each in self._jobs:
                    each.save()
                self._saved = time.monotonic()

    def _stop_neighbours(self, source: str) -> None:
        """A service that has been given up for the user's own market is not asked for the others."""
        for job in self._jobs:
            if job.source == source and job.is_for_neighbour and not job.link.stopped:
                job.link.stop()
                job.outcomes[0].unfinished = bool(job.open_tasks)

    def _call_fallbacks(self) -> None:
        """Each is called once the other sources of prices have ended, or have used half of the budget."""
        markets = self._markets.values()
        for market in markets:
            # The neighbours must not use up the rate limit that the user's own prices may yet need.
            if market.is_neighbour and any(one.fallback for one in markets if not one.is_neighbour):
                return
            fallback, others = market.fallback, market.price_jobs
            is_early = time.monotonic() < market.fallback_due and any(job.open_tasks for job in others)
            if not fallback or is_early:
                continue
            market.fallback = None
            for job in others:
                job.save()
            # A damaged file is reported by the job of the source that it belongs to.
            with suppress(DamagedFileError):
                are_complete = all(job.is_complete for job in others)
                if days := days_to_fill(market.store, fallback.source, market.days, self._now, are_complete):
                    self._scheduler.add({fallback: fallback.price_tasks(days)})


def _days(scope: Scope, today: date) -> list[date]:
    clock.check_order(scope.first, scope.last)
    if scope.first and scope.first > today + DAY:
        raise BadInputError(f"Nothing is published for --from {scope.first} yet. Today is {today}.")
    last = min(scope.last or date.max, today + DAY)
    return days_between(scope.first or min(last, today) - HISTORY_DAYS * DAY, last)
