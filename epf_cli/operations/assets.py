"""The morning run's trading day, for the assets that `epf.toml` names: schedules, bids and the nomination."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from epf_cli.cache.store import Store
from epf_cli.data.view import View
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.bidding import Bids
from epf_cli.dispatch.book import Book
from epf_cli.dispatch.booking import (
    AuctionClosedError,
    book_revisions,
    booking_bids,
    closed_line,
    groups_taken,
    require_own_name,
    withdraw_bids,
)
from epf_cli.dispatch.earnings import Earnings, recent_earnings
from epf_cli.dispatch.planning import AssetPlan, bids_of, plan_on, sharing_groups
from epf_cli.dispatch.plant import read_plant, require_distinct_names
from epf_cli.dispatch.prices import Prices, UnknownLimitsError, order_limits
from epf_cli.dispatch.state import Ledger, SettledDay, Start, state_in_file
from epf_cli.errors import BadInputError, EpfError
from epf_cli.market import clock
from epf_cli.market.auction import is_open
from epf_cli.market.choices import CsvStyle
from epf_cli.market.zones import ZONES
from epf_cli.operations.report_paths import ReportPaths
from epf_cli.operations.settling import nomination
from epf_cli.reports.dispatch import plans_report
from epf_cli.reports.export import write_table, write_workbook
from epf_cli.reports.morning import Morning
from epf_cli.reports.settlement import settlement_report
from epf_cli.sources.options import ReadOptions


class TradingDay:
    """Fills in the assets' part of a morning. An asset that fails is named there, and the others go on."""

    def __init__(self, store: Store, morning: Morning, reports: ReportPaths, csv_style: CsvStyle) -> None:
        self.store, self.morning, self.reports, self.csv_style = store, morning, reports, csv_style
        self.market, self.known, self.live = store.market, morning.forecast.known, morning.live
        self.exchange = store.cache.settings.exchange_of(self.market)
        self.tomorrow = clock.market_day(self.known.issued, self.market.timezone) + clock.DAY
        self.assets: list[Asset] = []
        self.bids: pd.DataFrame | None = None

    def schedule_and_bid(self) -> None:
        """Bids are written only on the auction's own day, before its gate closes."""
        forecast, problems = self.morning.forecast, self.morning.problems
        prices = Prices.to_come(
            forecast.table, forecast.minutes, self.market, self.known.issued, self.exchange
        )
        moment = clock.now() if self.live else self.known.issued
        in_time = prices.day == self.tomorrow and is_open(self.market, self.tomorrow, moment)
        # Whatever goes wrong below, an earlier run's files must not pass for this one's.
        replaced = ["schedule", "bids", "hand-in"] if in_time else ["schedule"]
        problems += self.reports.remove(replaced, self.live)
        plans = self._plans(prices)
        if self._takes_bids():
            plans = self._bid(plans) if in_time else self._recall_bids(plans)
        if not plans:
            return
        self._write_table("schedule", pd.concat([plan.table for plan in plans], ignore_index=True))
        self.morning.plans = plans
        report = self.morning.schedule = plans_report(plans)
        report.summary["bids_file"] = self.morning.files.get("bids")
        self.morning.unknown_states = [plan.start.problem for plan in plans if not plan.start.is_known]
        # After gate closure, an unknown state costs no bids yet.
        problems[:0] = self.morning.unknown_states if in_time else []
        problems += [line for line in report.stale if line not in self.morning.unknown_states]

    def settle(self) -> None:
        """Tomorrow, once its results are out. Until then the page shows today, and there is no file."""
        day = min(self.tomorrow, self.known.first_day - clock.DAY)
        book, settled = Book(self.store), list[SettledDay]()
        if day == self.tomorrow:
            self.morning.problems += self.reports.remove(["nomination"], self.live)
        for asset in self.assets:
            if (entry := book.entry(asset.name, day)) and entry.has_traded and not book.namesake(asset):
                try:
                    settled.append(Ledger(asset, book, self.known, day).settled(day))
                except BadInputError as error:
                    if day == self.tomorrow:
                        self.morning.problems.append(f"{asset.name} has no nomination. {error}")
        if settled:
            self.morning.settled = settled
            self.morning.settlement = settlement_report(settled)
            if day == self.tomorrow:
                self.morning.problems += self.morning.settlement.stale
                self._write_table("nomination", nomination(settled))
        if self.live:
            book_revisions(self.store, settled)

    def earnings(self) -> Earnings | None:
        return recent_earnings(self.assets, Book(self.store), self.known)

    def _plans(self, prices: Prices) -> list[AssetPlan]:
        plans, remarks = [], list[str]()
        reading = ReadOptions(warn=remarks.append)
        for file in self.store.cache.settings.asset_files(self.market, self.store.cache.path):
            try:
                require_distinct_names([*self.assets, asset := read_plant(file, self.market, reading)])
                self.assets.append(asset)
            except EpfError as error:
                self.morning.problems.append(f"{file.name} has no schedule. {error}")
        self.morning.notes += dict.fromkeys(remarks)
        book = Book(self.store)
        for asset in self.assets:
            try:
                plans.append(plan_on(asset, prices, self.known, self._start(asset, book, prices)))
            except EpfError as error:
                self.morning.problems.append(f"{_file_name(asset)} has no schedule. {error}")
        return plans

    def _start(self, asset: Asset, book: Book, prices: Prices) -> Start:
        """A new asset may be one that has gone, under another name."""
        start = Ledger(asset, book, self.known, prices.day).start(prices.day)
        is_new = next(book.newest_first(asset.name, before=prices.day), None) is None
        last_day = next(book.newest_first(before=prices.day), None)
        if not (last_day and is_new and start.source == "undated" and asset.description.state.carry_over):
            return start
        booked = {entry.asset for entry in book.on(last_day) if entry.by_run}
        if gone := booked - {one.name for one in self.assets}:
            cause = f"It is new, and {min(gone)} has gone, so it may be that asset under another name."
            return state_in_file(asset, prices.day, cause)
        return start

    def _bid(self, plans: list[AssetPlan]) -> list[AssetPlan]:
        book, problems = Book(self.store), self.morning.problems
        bidding = [self._with_bids(plan, book) for plan in plans]
        bidding = sharing_groups(bidding, groups_taken(book, self.tomorrow, self.assets, by_run=True))
        if not self.live:
            self._write_new_bids(bidding)
            return bidding
        placed = [plan.asset.name for plan in bidding if plan.orders is not None]
        problems += [
            f"The bids that an earlier run wrote for {entry.asset} are not in this run's files. If you have "
            "submitted them, give the exchange's result with epf settle --traded."
            for entry in book.on(self.tomorrow)
            if entry.by_run and entry.bids is not None and entry.asset not in placed
        ]
        if not bidding:
            withdraw_bids(self.store, self.tomorrow)
            return []
        try:
            with booking_bids(self.store, bidding, self.known, None, by_run=True) as replaced:
                self._write_new_bids(bidding)
            self.morning.notes += replaced
        except AuctionClosedError:
            return self._recall_bids(plans)
        except OSError as error:
            # A full or read-only cache must not cost the day's trading.
            problems.append(
                f"The bids are not in the book, so give the next morning's [state] by hand. {error}"
            )
            self._write_new_bids(bidding)
        return bidding

    def _with_bids(self, plan: AssetPlan, book: Book) -> AssetPlan:
        try:
            require_own_name(book, plan.asset)
            return plan.with_bids() if plan.start.is_known else plan
        except EpfError as error:
            self.morning.problems.append(f"{_file_name(plan.asset)} has no bids. {error}")
            return plan

    def _takes_bids(self) -> bool:
        """A market of the user's own may be one in which nobody means to bid."""
        try:
            order_limits(self.market, self.tomorrow, self.exchange)
        except UnknownLimitsError as error:
            lines = self.morning.problems if self.market.name in ZONES else self.morning.notes
            lines.append(f"There are no bids. {error}")
            return False
        return True

    def _recall_bids(self, plans: list[AssetPlan]) -> list[AssetPlan]:
        """After gate closure, the bids are those in the book. Their files are rewritten only if gone."""
        book, day, closed = Book(self.store), self.tomorrow, closed_line(self.market, self.tomorrow)
        entries = {
            one.name: entry
            for one in self.assets
            if (entry := book.entry(one.name, day)) and entry.has_traded
        }
        if lacking := [asset.name for asset in self.assets if asset.name not in entries]:
            self.morning.problems.append(
                f"{closed}, and the book has no bids of {', '.join(lacking)} for that day."
            )
        booked = {name: bids for name, entry in entries.items() if (bids := entry.bids) is not None}
        if not booked:
            return plans
        self.morning.notes.append(f"{closed}. The bids are those that were booked.")
        minutes = {entries[name].minutes for name in booked}
        if len(minutes) == 1:
            limits = order_limits(self.market, day, self.exchange)
            self._write_bids(
                Bids(booked, day, self.market.timezone, min(minutes), limits, self.exchange.price_tick)
            )
        return [
            replace(plan, orders=booked.get(plan.asset.name))
            if plan.prices.day == day and plan.start.is_known and minutes == {plan.prices.minutes}
            else plan
            for plan in plans
        ]

    def _write_new_bids(self, plans: list[AssetPlan]) -> None:
        if any(plan.orders is not None for plan in plans):
            self._write_bids(bids_of(plans))

    def _write_bids(self, bids: Bids) -> None:
        self.bids = bids.table
        self._write_table("bids", self.bids)
        try:
            self._write(
                "hand-in", "xlsx", partial(write_workbook, bids.sheets, timezone=self.market.timezone)
            )
        except BadInputError as error:
            self.morning.problems.append(f"There is no workbook to hand in. {error}")

    def _write_table(self, name: str, table: pd.DataFrame) -> None:
        for suffix in self.store.cache.settings.run.tables:
            self._write(
                name, suffix, partial(write_table, table, timezone=self.market.timezone, style=self.csv_style)
            )

    def _write(self, name: str, suffix: str, write: Callable[[Path], None]) -> None:
        """A file that is there already stays as it is: it is either right, or could not be removed."""
        path = self.reports.current(f"{name}.{suffix}", self.live)
        archived = self.reports.dated(f"{name}.{suffix}", self.known.issued)
        is_there = path.exists()
        if self.live and not (is_there and self.reports.has_archived(name, self.known.issued)):
            write(archived)
        if not is_there:
            write(path)
        self.morning.files.setdefault(name, path)


def _file_name(asset: Asset) -> str:
    return asset.file.name if asset.file else asset.name


def booked_earnings(store: Store, known: View) -> Earnings | None:
    """Of `[run] units`, and of other assets on the book's newest day, if their files can be read."""
    book = Book(store)
    newest = next(book.newest_first(), None)
    files = [book.file_of(entry) for entry in book.on(newest)] if newest else []
    assets: dict[str, Asset] = {}
    for file in filter(None, [*store.cache.settings.asset_files(store.market, store.cache.path), *files]):
        with suppress(EpfError):
            asset = read_plant(file, store.market)
            assets.setdefault(asset.name, asset)
    return recent_earnings(list(assets.values()), book, known)
