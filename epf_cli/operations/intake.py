"""The fetching that a morning run does, its time budget, and its wait for EXAA's auction."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from time import sleep

from epf_cli.cache.parquet import DamagedFileError
from epf_cli.cache.store import Store
from epf_cli.data.catalogue import Kind, daily_schedule
from epf_cli.data.view import View, last_hour
from epf_cli.market import clock
from epf_cli.market.neighbours import neighbours_of
from epf_cli.market.zones import WITH_EXAA, Market
from epf_cli.progress import Progress, no_progress
from epf_cli.reports.fetch import credits, fault_lines, neighbour_lines
from epf_cli.sources.services import entsoe
from epf_cli.sources.services.base import Scope
from epf_cli.sources.services.fetching import fetch_markets
from epf_cli.sources.services.jobs import Outcome
from epf_cli.sources.services.plan import Coverage
from epf_cli.sources.services.table import chosen_services, default_services, service

RUN_SECONDS = 600.0
"""For a whole run, of all its markets, apart from a wait for EXAA."""
# The shares of that time that are kept for starting and saving, and for each market's forecast and page.
_KEPT_SHARE, _MARKET_SHARE = 0.2, 0.1
_LEAST_FETCHING_SHARE = 0.2
_POLL_SECONDS = 60
_EXAA, _GERMANY = "price_exaa", "DE"


def fetching_seconds(markets: int) -> float:
    """Seven minutes for one market, and a minute less for each further one, down to two."""
    return RUN_SECONDS * max(1 - _KEPT_SHARE - _MARKET_SHARE * markets, _LEAST_FETCHING_SHARE)


@dataclass(frozen=True)
class Delivery:
    """What the morning's fetch did for one market."""

    outcomes: Sequence[Outcome]
    neighbours: Sequence[Outcome] = ()

    @property
    def problems(self) -> tuple[str, ...]:
        return fault_lines(self.outcomes)

    @property
    def notes(self) -> list[str]:
        """For the page, beside the problems."""
        behind = [one.source for one in self.outcomes if one.unfinished and not one.faults]
        history = f"Older days from {', '.join(behind)} are still to come. The next run goes on with them."
        return [history] if behind else []

    @property
    def credits(self) -> dict[str, str]:
        """Of the sources that delivered, for the market or for its neighbours."""
        return credits([*self.outcomes, *self.neighbours])

    @property
    def log_lines(self) -> list[str]:
        return [
            f"{one.source}: {one.status}, {one.requests} requests, {one.change.new} new."
            for one in self.outcomes
        ] + neighbour_lines(self.neighbours)


class Intake:
    """One fetch for all the markets of a run, so that they share the budget and the services' limits."""

    def __init__(
        self,
        sources: Mapping[Store, Sequence[str] | None],
        progress: Progress = no_progress,
        neighbours: bool = True,
    ) -> None:
        """`sources` are as `sources_for` gives them."""
        self._scope = Scope(neighbours=neighbours)
        self._sources = {store: names for store, names in sources.items() if names is not None}
        self._seconds, self._progress = fetching_seconds(len(sources)), progress
        self._result: list[Outcome] | Exception | None = None

    def delivery(self, store: Store) -> Delivery:
        """The first call fetches. If that fails, every call raises its error."""
        if self._result is None:
            try:
                self._result = fetch_markets(
                    self._sources, self._scope, seconds=self._seconds, progress=self._progress
                )
            except Exception as error:
                self._result = error
        if isinstance(self._result, Exception):
            raise self._result
        name = store.market.name
        return Delivery(
            [one for one in self._result if one.market == name],
            [one for one in self._result if one.market in neighbours_of(name)],
        )


def sources_for(market: Market, names: Sequence[str]) -> list[str] | None:
    """Those of these sources that serve a market. An empty list stands for its default ones.

    None if no service can be used for the market, which then lives on imports.
    """
    serving = [name for name in names if service(name).serves(market)]
    # Sources that are named for other markets do not concern one whose prices are imported.
    if not serving and not any(found.has_prices or not names for found in default_services(market)):
        return None
    chosen_services(market, serving or names)
    return serving


def wait_for_exaa(store: Store, deadline: datetime) -> None:
    """Asks each minute until tomorrow's EXAA prices, or the real ones, have come. Only where they can."""
    if not has_exaa_key():
        return
    if store.market.name in WITH_EXAA:
        _poll_for_exaa(store, deadline)
        return
    # Germany's prices help its neighbours too, if they come before the neighbour's gate closes.
    germany, in_time = Store(store.cache, _GERMANY), store.market.gate_closure > daily_schedule(Kind.EXAA).at
    if in_time and _GERMANY in neighbours_of(store.market.name) and germany.path.exists():
        with suppress(DamagedFileError):
            _poll_for_exaa(germany, deadline)


def _poll_for_exaa(store: Store, deadline: datetime) -> None:
    timezone = store.market.timezone
    tomorrow = clock.market_day(deadline, timezone) + clock.DAY
    while clock.now() < deadline:
        coverage = Coverage(store.values(), timezone)
        if any(not coverage.gaps([column], [tomorrow]) for column in (_EXAA, "price")):
            return
        sleep(_POLL_SECONDS)
        seconds = max((deadline - clock.now()).total_seconds(), _POLL_SECONDS)
        fetch_markets(
            {store: [entsoe.NAME]}, Scope(tomorrow, tomorrow, neighbours=False, is_poll=True), seconds=seconds
        )


def lacks_exaa(known: View, awaited: bool) -> bool:
    """Whether EXAA's prices for the first day are missing, although they are due or were waited for."""
    timezone = known.market.timezone
    due = daily_schedule(Kind.EXAA).first_unpublished_day(known.issued, timezone) > known.first_day
    in_reach = known.first_day <= clock.market_day(known.issued, timezone) + clock.DAY
    held = (last_hour(known, _EXAA) or 0) >= known.start
    return known.market.name in WITH_EXAA and not held and (due or (awaited and in_reach))


def has_exaa_key() -> bool:
    return bool(entsoe.SERVICE.access.key)
