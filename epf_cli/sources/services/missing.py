"""Which days a market lacks prices for, or has doubted values on, whichever source they come from."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.parquet import DamagedFileError
from epf_cli.cache.prepared import zone_data
from epf_cli.cache.store import Store
from epf_cli.data.column import Doubt
from epf_cli.market import auction, clock
from epf_cli.market.clock import DAY
from epf_cli.sources.services.base import Days
from epf_cli.sources.services.plan import CORRECTION_DAYS, Coverage, days_between
from epf_cli.sources.services.table import SERVICES, default_services


def doubted_days(store: Store, columns: Collection[str] | None = None) -> dict[str, set[date]]:
    """By column, the days on which a value fails the credibility checks. A fetch asks for them again."""
    found: dict[str, set[date]] = {}
    for doubt, days in _doubts(store, columns):
        found.setdefault(doubt.column, set()).update(days)
    return found


def doubts_within(store: Store, days: set[date]) -> list[Doubt]:
    return [doubt for doubt, its_days in _doubts(store) if days.intersection(its_days)] if days else []


def _doubts(store: Store, columns: Collection[str] | None = None) -> list[tuple[Doubt, Days]]:
    """The doubts about these columns, or about all, each with the market days that it touches."""

    def day_of(hour: int) -> date:
        return clock.market_day(clock.hour_start(hour), store.market.timezone)

    # A damaged file is reported by the job of the source that it belongs to.
    with suppress(DamagedFileError):
        if batches := store.values():
            data = zone_data(store, batches)
            names = [name for name in data.hourly if columns is None or name in columns]
            doubts = [doubt for name in names for doubt in data.doubts(name)]
            return [(doubt, days_between(day_of(doubt.start), day_of(doubt.end - 1))) for doubt in doubts]
    return []


def days_to_fill(
    store: Store, fallback: str, days: Days, now: datetime, others_are_complete: bool
) -> list[date]:
    """The traded days to ask the `fallback` service for: other sources lack their prices, or are doubted."""
    market, prices = store.market, []
    others = [batch for batch in _prices(store) if batch.source != fallback and len(batch.values)]
    for batch in others:
        if batch.source in SERVICES and batch.resolution is Resolution.HOUR and market.quarter_hours_from:
            # Where quarters are traded, another service may have them.
            switch = clock.day_start(market.quarter_hours_from, market.timezone)
            batch = replace(batch, values=batch.values[batch.values.index < switch])
        prices += [batch] if len(batch.values) else []
    coverage, start = Coverage(prices, market.timezone), date.min
    if others and others_are_complete:
        # If the other services sent all that they have, there are no prices from before their first.
        start = clock.market_day(min(batch.values.index[0] for batch in others), market.timezone)
    end = auction.first_unpriced_day(market, now)
    traded = [day for day in days if start <= day < end]
    doubted = doubted_days(store, ["price"]).get("price", set()) & set(traded)
    return sorted(doubted.union(coverage.gaps(["price"], traded)))


def days_without_prices(store: Store, days: Days, today: date) -> list[date]:
    """Those of these days that are recent, and of which the cache has no price at all."""
    missing = {day for day in days if day >= today - CORRECTION_DAYS * DAY}
    with suppress(DamagedFileError):
        for batch in _prices(store) if missing else ():
            missing -= set(clock.market_days(batch.values.index, store.market.timezone).date)
    return sorted(missing)


def has_no_way_to_prices(store: Store) -> bool:
    """Whether the market has neither prices nor a default service that could bring them."""
    return not any(found.has_prices for found in default_services(store.market)) and not _prices(store)


def _prices(store: Store) -> list[Batch]:
    held = [batch for batch in store.values() if "price" in batch.values]
    return [replace(batch, values=batch.values[["price"]].dropna()) for batch in held]
