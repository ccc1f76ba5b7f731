"""The three jobs of `epf dispatch`: a schedule with its bids, the windows for maintenance, and a replay."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

import pandas as pd

from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.data.view import View, published_at
from epf_cli.dispatch.asset import Asset, MissingTableError
from epf_cli.dispatch.bidding import Bids
from epf_cli.dispatch.book import Book
from epf_cli.dispatch.booking import AuctionClosedError, booking_bids, closed_line, groups_taken
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.forecasts import newest_forecast, require_possible_prices, stale_forecast, vendor_rows
from epf_cli.dispatch.maintenance import cheapest_windows
from epf_cli.dispatch.planning import AssetPlan, bids_of, by_position, plan_on, sharing_groups
from epf_cli.dispatch.prices import Prices
from epf_cli.dispatch.replay import PERFECT, check_replay, replay
from epf_cli.dispatch.schedule import Horizon
from epf_cli.dispatch.state import Ledger
from epf_cli.errors import BadInputError
from epf_cli.evaluation.backtest import absent_vendors, backtest, rolling_origins
from epf_cli.evaluation.vendors import read_vendors
from epf_cli.forecasting.freshness import stale_inputs
from epf_cli.forecasting.from_cache import Issued, forecast
from epf_cli.forecasting.issue import traded_minutes
from epf_cli.forecasting.memo import SavedMemo
from epf_cli.market import clock
from epf_cli.market.auction import is_open
from epf_cli.models.table import ModelChoice
from epf_cli.progress import Progress
from epf_cli.reports.dispatch import maintenance_report, plans_report
from epf_cli.reports.dispatch_replay import replay_report
from epf_cli.reports.evaluation import hindsight_warnings
from epf_cli.reports.report import Report, Text
from epf_cli.sources.options import ReadOptions


@dataclass(frozen=True)
class DispatchRequest:
    """The assets, and the forecasts to schedule them on: our own models', or those in files."""

    store: Store
    assets: list[Asset]
    own_models: list[ModelChoice]
    files: list[Path]
    models_in_files: list[str]
    reading: ReadOptions
    days: int
    minutes: int | None
    progress: Progress


@dataclass(frozen=True)
class _Basis:
    """The one forecast that a schedule rests on."""

    prices: Prices
    known: View | None
    as_of: datetime
    stale: tuple[str, ...]


def schedule(
    request: DispatchRequest,
    issued: Issued,
    by_day: bool,
    write_bids: Callable[[Bids], None] | None,
    book: bool,
) -> tuple[pd.DataFrame, Report]:
    """There are bids if there is a way to `write_bids`. They go into the book only if `book` says so."""
    store, market = request.store, request.store.market
    basis = _basis(request, issued, bidding=write_bids is not None)
    plans, stale = _plans(request, basis)
    replaced: list[str] = []
    day, as_of = basis.prices.day, basis.as_of if issued else clock.now()
    if write_bids and not is_open(market, day, as_of):
        stale.append(f"{closed_line(market, day)}, so no bids were written.")
    elif write_bids:
        bidding = [plan.with_bids() if plan.start.is_known else plan for plan in plans]
        taken = groups_taken(Book(store), day, [plan.asset for plan in plans]) if book else 0
        bidding = sharing_groups(bidding, taken)
        rehearsed = as_of if issued else None
        booking: AbstractContextManager[list[str]] = (
            booking_bids(store, bidding, basis.known, rehearsed) if book else nullcontext([])
        )
        try:
            with booking as replaced:
                write_bids(bids_of(bidding))
            plans = bidding
        except AuctionClosedError as error:
            stale.append(str(error))
    table = pd.concat([plan.table for plan in plans], ignore_index=True)
    if by_day:
        table = by_position(table[["time", "output_mw", "asset"]], basis.prices.minutes, market.timezone)
    report = plans_report(plans, stale)
    if any(plan.orders is not None for plan in plans):
        fate = "are in the book." if book else "are a what-if. If you submit them, run this with --book."
        blocks = [*report.blocks, Text(" ".join([f"The bids for {day} {fate}", *replaced]))]
        report = replace(
            report, blocks=blocks, summary=report.summary | {"booked": book, "replaced": replaced}
        )
    return table, report


def maintenance(request: DispatchRequest, issued: Issued, hours: int) -> tuple[pd.DataFrame, Report]:
    basis = _basis(request, issued, bidding=False)
    plans, stale = _plans(request, basis)
    windows = pd.concat(
        [cheapest_windows(plan, hours, request.progress) for plan in plans], ignore_index=True
    )
    return windows, maintenance_report(plans, windows, hours, stale)


def replay_days(
    request: DispatchRequest, span: tuple[date, date], bidding: bool
) -> tuple[pd.DataFrame, Report, pd.DataFrame | None]:
    """The table, the report and any bids. The first model is the one that bids."""
    store, choices, progress = request.store, request.own_models, request.progress
    assets, left_out = _with_tables(request.assets, *span)
    data, exchange = load(store, neighbours=bool(choices)), store.cache.settings.exchange_of(store.market)
    origins = rolling_origins(data, *span)
    minutes, tables, vendors = request.minutes or traded_minutes(origins[0].known), [], None
    names = [choice.name for choice in choices]
    if request.files:
        vendors = read_vendors(request.files, data.market, request.reading, [PERFECT, *names], progress)
        minutes = request.minutes or max(minutes, vendors.minutes)
        tables.append(rows := vendor_rows(vendors, minutes, request.models_in_files))
        used = clock.intervals(*span, data.market.timezone, minutes)
        require_possible_prices(rows[rows["time"].between(used[0], used[-1])], data.market, exchange)
        in_files = {name.lower(): name for name in rows["model"].unique()}
        names += [in_files[name] for name in request.models_in_files or in_files]
    check_replay(assets, origins[0].known, minutes, exchange if bidding else None)
    if choices:
        tables.append(
            backtest(data, origins, choices, request.days, minutes, SavedMemo(store), progress).table
        )
    forecasts, bidder = pd.concat(tables, ignore_index=True), names[0] if bidding else None
    result = replay(assets, forecasts, data, span, minutes, request.days, bidder, progress, exchange)
    report = replay_report(result, hindsight_warnings(vendors) + absent_vendors(origins, choices))
    return result.table, replace(report, stale=(*left_out, *report.stale)), result.bids


def _with_tables(assets: Sequence[Asset], first: date, last: date) -> tuple[list[Asset], list[str]]:
    """The assets whose daily tables cover these days, and a line about each of the others."""
    hours = clock.intervals(first, last, assets[0].market.timezone)
    covered, problems = [], []
    for asset in assets:
        try:
            asset.reach(Horizon.of(pd.Series(0.0, hours), 60, Cost(0)), len(hours))
            covered.append(asset)
        except MissingTableError as error:
            problems.append(f"{asset.name} has no schedule. {error}")
    if not covered:
        raise BadInputError("\n".join(problems))
    return covered, problems


def _plans(request: DispatchRequest, basis: _Basis) -> tuple[list[AssetPlan], list[str]]:
    """The plans, and what is stale or missing."""
    book, prices, day = Book(request.store), basis.prices, basis.prices.day
    assets, left_out = _with_tables(request.assets, day, day)
    plans = [
        plan_on(one, prices, basis.known, Ledger(one, book, basis.known, day).start(day)) for one in assets
    ]
    return plans, [*left_out, *basis.stale]


def _basis(request: DispatchRequest, issued: Issued, bidding: bool) -> _Basis:
    store, market = request.store, request.store.market
    exchange = store.cache.settings.exchange_of(market)
    if not request.files:
        made = forecast(store, issued, request.own_models[0], request.days, request.minutes)
        prices = Prices.to_come(made.table, made.minutes, market, made.known.issued, exchange)
        return _Basis(prices, made.known, made.known.issued, stale_inputs(made))
    vendors = read_vendors(request.files, market, request.reading, progress=request.progress)
    for line in hindsight_warnings(vendors):
        request.reading.warn(line)
    moment, known = None if isinstance(issued, str) else issued, None

    def newest(minutes: int) -> pd.DataFrame:
        rows = vendor_rows(vendors, minutes, request.models_in_files)
        return newest_forecast(rows, moment, request.days, market.timezone)

    table = newest(minutes := request.minutes or vendors.minutes)
    as_of = clock.now() if issued is None else moment
    prices, switch = Prices.to_come(table, minutes, market, as_of, exchange), market.quarter_hours_from
    if bidding and minutes == 60 and not request.minutes and switch and switch <= prices.day:
        prices = Prices.to_come(newest(15), 15, market, as_of, exchange)
    require_possible_prices(prices.table, market, exchange)
    made_at = table["issued"].iloc[0].to_pydatetime()
    if (Book(store).exists or any(asset.needs_quotes for asset in request.assets)) and store.values():
        known = published_at(load(store, neighbours=False), as_of or made_at)
    return _Basis(prices, known, as_of or made_at, stale_forecast(table, as_of, market.timezone))
