"""The job of `epf settle`: what the auction accepted of the booked bids, and what that leaves to nominate."""

from collections.abc import Sequence
from datetime import date
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.cache.prepared import zone_data
from epf_cli.cache.store import Store
from epf_cli.data.column import Floats
from epf_cli.data.view import View, arrived, published_at
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.book import Book, Entry
from epf_cli.dispatch.booking import book_revisions, book_trades, require_own_name
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.planning import by_position
from epf_cli.dispatch.state import Ledger, SettledDay
from epf_cli.errors import BadInputError, EpfError
from epf_cli.market import clock
from epf_cli.market.auction import first_unpriced_day, is_open, issue_moment
from epf_cli.reports.report import Report
from epf_cli.reports.settlement import settlement_report
from epf_cli.sources.long_table import read_power_by_asset
from epf_cli.sources.options import ReadOptions

TOTAL = "total"
_DAYS_SEARCHED = 31
_QUANTITIES = ["traded_mw", "output_mw", "open_mw"]
_MOST_TIMES_ITS_SIZE = 2
"""A trade that is this many times an asset's size is a mistake, such as kW for MW."""


def settle(
    store: Store,
    assets: Sequence[Asset],
    day: date | None,
    traded: Path | None,
    reading: ReadOptions,
    by_day: bool = False,
    own_costs: bool = False,
) -> tuple[pd.DataFrame, Report]:
    """Costs are those that the bids rested on, unless the assets have been given their `own_costs`."""
    market, data, book = store.market, zone_data(store), Book(store)
    known, stale = None if data.hourly.empty else arrived(data, clock.now()), list[str]()
    for asset in assets:
        require_own_name(book, asset)
        if by_day and asset.name == TOTAL:
            raise BadInputError(f"--layout day calls the portfolio {TOTAL}. Give the asset another name.")

    def cost_on(asset: Asset, day: date) -> Cost:
        quoted = known is not None and asset.needs_quotes
        return asset.cost(published_at(data, issue_moment(market, day)) if quoted else None)

    if traded:
        trades = _read_trades(traded, assets, day, reading)
        for asset in assets:
            for one, traded_mw in trades.get(asset.name, {}).items():
                _refuse_reversed_signs(traded, book.entry(asset.name, one), traded_mw.to_numpy())
        book_trades(
            store, [(asset, trades[asset.name]) for asset in assets if asset.name in trades], cost_on, known
        )
        book, day = Book(store), max(max(days) for days in trades.values())
        stale = [
            f"{traded} has no rows of {entry.asset}, so our own clearing of its bids stands. If it traded "
            "nothing, give it rows of 0."
            for entry in filter(None, (book.entry(asset.name, day) for asset in assets))
            if entry.bids and entry.traded_mw is None
        ]
    elif day is None:
        day, stale = _newest_with_prices(book, assets, known)
    settled, missing = [], []
    for asset in assets:
        entry = book.entry(asset.name, day)
        cost = cost_on(asset, day) if entry and (own_costs or not entry.cost) else None
        try:
            settled.append(Ledger(asset, book, known, day, cost).settled(day))
        except BadInputError as error:
            missing.append(str(error))
    if not (settled or traded):
        raise BadInputError("\n".join(missing))
    if not settled:
        raise EpfError("\n".join(["The exchange's result is in the book.", *missing]))
    if traded:
        book_revisions(store, settled)
    table = _by_position(settled) if by_day else nomination(settled)
    return table, settlement_report(settled, [*stale, *missing])


def nomination(days: Sequence[SettledDay]) -> pd.DataFrame:
    return pd.concat([one.table for one in days], ignore_index=True)


def _by_position(days: Sequence[SettledDay]) -> pd.DataFrame:
    """By the quarter hour's place in the day, with the portfolio's total as a further asset."""
    timezone, tables = days[0].asset.market.timezone, []
    for one in days:
        table = one.table[["time", *_QUANTITIES, "asset", "price", "margin"]]
        table = table.assign(margin=table["margin"] * 15 / one.horizon.minutes)
        tables.append(by_position(table, one.horizon.minutes, timezone))
    sums = {
        name: np.sum([table[name] for table in tables], axis=0).round(6) for name in [*_QUANTITIES, "margin"]
    }
    return pd.concat([*tables, tables[0].assign(asset=TOTAL, **sums)], ignore_index=True)


def _newest_with_prices(book: Book, assets: Sequence[Asset], known: View | None) -> tuple[date, list[str]]:
    """That day, and a warning if the prices of a later one should have come."""
    market, names, stale = book.store.market, [asset.name for asset in assets], list[str]()
    for day in sorted(
        {day for name in names for day in islice(book.newest_first(name), _DAYS_SEARCHED)}, reverse=True
    ):
        hours = clock.hour_numbers(clock.intervals(day, day, market.timezone))
        if known and not np.isnan(known.at("price", hours)).any():
            return day, stale
        is_live = any(entry.live for name in names if (entry := book.entry(name, day)))
        if is_live and day < first_unpriced_day(market, clock.now()):
            stale.append(f"The prices of {day} are missing or doubted, so an earlier day was settled.")
    raise BadInputError(
        f"The book has no day of {' or '.join(names)} in {market.name} that has prices. Bids are booked "
        "by epf run and by epf dispatch --book, and prices come with epf fetch. Or give the exchange's "
        "result with --traded."
    )


def _read_trades(
    path: Path, assets: Sequence[Asset], day: date | None, reading: ReadOptions
) -> dict[str, dict[date, pd.Series]]:
    """By asset and day, the MW of each quarter hour. With a `day`, the file's other days are left out."""
    market, trades = assets[0].market, dict[str, dict[date, pd.Series]]()
    read = read_power_by_asset(path, market, reading, "traded_mw", [asset.name for asset in assets])
    for asset in assets:
        if (traded := read.get(asset.name)) is None:
            continue
        days = [day] if day else sorted(set(clock.market_days(traded.index, market.timezone).date))
        trades[asset.name] = {one: _whole_day(path, asset, traded, one) for one in days}
    return trades


def _refuse_reversed_signs(path: Path, entry: Entry | None, traded_mw: Floats) -> None:
    """Exchanges often count buying as positive. For a store, only its bids can show that."""
    if not (entry and entry.bids):
        return
    offered = np.array([one.quantity_mw for one in entry.bids]).repeat(entry.minutes // 15, axis=1)

    def has_unbid(mw: Floats) -> bool:
        return bool(((mw != 0) & ~(offered * mw > 0).any(axis=0)).any())

    if has_unbid(traded_mw) and not has_unbid(-traded_mw):
        raise BadInputError(
            f"{path}: on {entry.day}, {entry.asset} buys where it bid to sell, or sells where it bid to buy. "
            "The signs look reversed: in traded_mw, selling is positive."
        )


def _whole_day(path: Path, asset: Asset, traded: pd.Series, day: date) -> pd.Series:
    timezone = asset.market.timezone
    traded = traded.reindex(clock.intervals(day, day, timezone, 15))
    if is_open(asset.market, day, clock.now()):
        raise BadInputError(f"{path} has trades for {day}, whose auction has not been held yet.")
    faults = {
        "has no traded_mw. Give every interval of the day, with 0 where nothing was traded": traded.isna(),
        "buys, which it cannot. Selling is positive": (traded < 0) & (not asset.can_buy),
        f"trades far more than its {asset.most_mw:g} MW. Give MW": traded.abs()
        > _MOST_TIMES_ITS_SIZE * asset.most_mw,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise BadInputError(
                f"{path}: at {clock.describe(rows.idxmax(), timezone)}, {asset.name} {fault}."
            )
    return traded
