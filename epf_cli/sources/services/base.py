"""What a service's module provides, and what it is given."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

from epf_cli.cache.batch import Batch, Change
from epf_cli.cache.history import Backfill, Fetch, HistoryEntry
from epf_cli.cache.store import Store
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.sources.services.jobs import Job, Outcome
from epf_cli.sources.services.link import Access, Link

Days = Sequence[date]
"""Market days in order, not always adjacent."""

# Europe's transparency rules, on which all the market services draw, took effect in 2015.
FIRST_DAY = date(2015, 1, 1)


@dataclass(frozen=True)
class Download:
    """What a service sent for some days of one feed."""

    batches: Sequence[Batch] = ()
    up_to_date: bool = False
    """There are no batches because the cache already has all that the service offers."""
    faults: Sequence[str] = ()
    notes: Sequence[str] = ()
    licence: str = ""
    """The terms of use that the reply states, if any."""

    @property
    def is_usable(self) -> bool:
        return bool(self.batches) or self.up_to_date


@dataclass(frozen=True)
class Feed:
    """Something that a service publishes day after day, such as a zone's prices."""

    name: str
    read: Callable[[Days], Download]
    """Downloads these days. Any values outside their span are dropped afterwards."""
    until: date
    """The last market day that could have been published by now."""
    since: date = FIRST_DAY
    columns: Collection[str] = ()
    """The values that it may bring. A day on which one of them has a gap is asked for again."""
    most_days: int | None = None
    """The longest span that one request may cover, for a service that is asked for spans of days."""
    split: Callable[[Days], list[Days]] = lambda days: [days]
    """Groups days by the file that holds them, for a service that has fixed files."""
    done: Collection[date] = ()
    """Days that are never asked for."""
    final_before: date = date.min
    """Gaps before this day will never be filled, so it is enough to ask once."""
    path: str = ""
    """The path of its requests, if the service has a rate limit for each path."""

    @property
    def has_prices(self) -> bool:
        return "price" in self.columns


@dataclass(frozen=True)
class Scope:
    """What the user asked for, beyond what is new."""

    first: date | None = None
    last: date | None = None
    refetch: bool = False
    neighbours: bool = True
    is_poll: bool = False
    """The days are named because their values are awaited, not to fill in the past."""

    def arrival(self, source: str) -> HistoryEntry:
        """The entry for the cache's history. Its kind decides since when the values count as known."""
        is_backfill = (self.first or self.last or self.refetch) and not self.is_poll
        return Backfill(source) if is_backfill else Fetch(source)


@dataclass(frozen=True)
class FetchContext:
    """What a service's module needs to fetch for one market."""

    store: Store
    link: Link
    now: datetime
    scope: Scope = field(default_factory=Scope)
    is_neighbour: bool = False
    """The market is fetched only for the sake of another, whose forecast needs less of it."""
    is_named: bool = False
    """The user has asked for this service by name."""

    @property
    def market(self) -> Market:
        return self.store.market

    @property
    def today(self) -> date:
        return clock.market_day(self.now, self.market.timezone)

    def save(self, batches: Sequence[Batch], arrival: HistoryEntry) -> Change:
        """Without batches it notes that the service was asked in vain, unless the market has nothing yet."""
        return self.store.add(batches, arrival) if batches or self.store.path.exists() else Change()

    def span(self, days: Days) -> tuple[datetime, datetime]:
        """The first instant of these days, and the first after them."""
        timezone = self.market.timezone
        return clock.day_start(days[0], timezone), clock.day_start(days[-1] + clock.DAY, timezone)


@dataclass(frozen=True)
class Service:
    name: str
    access: Access
    licence: str
    """The terms, and whom to credit."""
    serves: Callable[[Market], bool]
    probe: Callable[[FetchContext], object]
    """Sends one small request and reads the reply."""
    feeds: Callable[[FetchContext], list[Feed]] = lambda context: []
    """Lists the feeds, the most urgent first. Sends no request."""
    shared_job: Callable[[Sequence[FetchContext], Sequence[Outcome], Callable[[str], None]], Job] | None = (
        None
    )
    """In place of feeds, where one download serves all markets. Its last argument prints a line."""
    serves_neighbours: bool = True
    has_prices: bool = False
    has_volumes: Callable[[Market], bool] = lambda market: False
    """Whether it has a market's load and generation."""
    is_fallback: bool = False
    """Beside another default source of prices, it is asked only for the prices that are still missing."""
    restriction: Callable[[Market], str] = lambda market: ""
    """What the terms forbid for this market's prices, and what to do about it."""

    def terms(self, market: Market) -> str:
        return f"{self.licence} {self.restriction(market)}".strip()

    def empty_outcome(self, context: FetchContext) -> Outcome:
        terms = self.licence if context.is_neighbour else self.terms(context.market)
        return Outcome(self.name, context.market.name, self.access.host(), [terms], context.is_neighbour)
