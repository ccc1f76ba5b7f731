"""The ways into the book: bids, the exchange's own result, and the tables that a day was settled on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pandas as pd

from epf_cli.cache.store import Store
from epf_cli.data.view import View
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.book import Book, BookedOrder, Entry
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import State
from epf_cli.dispatch.orders import group_count
from epf_cli.dispatch.planning import AssetPlan
from epf_cli.dispatch.state import Ledger, SettledDay, Start, file_state, state_in_file
from epf_cli.errors import BadInputError, EpfError
from epf_cli.market import clock
from epf_cli.market.auction import gate_closure, is_open
from epf_cli.market.zones import Market


class AuctionClosedError(EpfError):
    exit_code = 3


def closed_line(market: Market, day: date) -> str:
    return f"Bidding for {day} closed at {clock.describe(gate_closure(market, day), market.timezone)}"


def require_own_name(book: Book, asset: Asset) -> None:
    if other := book.namesake(asset):
        raise BadInputError(
            f"The book has {other} under the name {asset.name}, and {asset.file} would take its state. Give "
            f'each file its own name key. The first keeps its record with name = "{asset.name}".'
        )


def groups_taken(book: Book, day: date, assets: Sequence[Asset], by_run: bool = False) -> int:
    """The exclusive groups that other assets have booked. A run replaces all that an earlier run booked."""
    names = {asset.name for asset in assets}
    others = [one for one in book.on(day) if one.asset not in names and not (by_run and one.by_run)]
    return sum(group_count(one.bids or []) for one in others)


@contextmanager
def booking_bids(
    store: Store,
    plans: Sequence[AssetPlan],
    known: View | None,
    issued: datetime | None,
    by_run: bool = False,
) -> Iterator[list[str]]:
    """Books the plans' orders, and yields a sentence for each booking that they replace.

    The caller writes its files of bids inside the block. No other process can then come between, and if the
    files fail, the booking is taken back. `issued` is the moment of a rehearsal.
    """
    day, market = plans[0].prices.day, store.market
    with store.cache.writing():
        book, moment = Book(store), issued or clock.now()
        if not is_open(market, day, moment):
            raise AuctionClosedError(f"{closed_line(market, day)}, so no bids were written.")
        earlier, entries, replaced = {entry.asset: entry for entry in book.on(day)}, [], []
        for plan in plans:
            asset, old = plan.asset, book.entry(plan.asset.name, day)
            if plan.orders is None:
                # A day that is booked as unknown keeps the next morning from taking the asset for a new one.
                if by_run and not (old or plan.start.is_known):
                    entries.append(_entry(book, asset, day, plan.start, plan.cost, plan.prices.minutes))
                continue
            require_own_name(book, asset)
            if issued and old and old.live and (old.has_traded or old.withdrawn):
                raise BadInputError(
                    f"{day} was booked live for {asset.name}, and --issued cannot replace that. "
                    "Rehearse in a trial cache."
                )
            ledger = Ledger(asset, book, known, day)
            if ledger.start(day).state != plan.start.state:
                raise EpfError(f"The book of {asset.name} has changed meanwhile. Run the command again.")
            bids = {
                "orders": [BookedOrder.of(one) for one in plan.orders],
                "price_limits": (plan.prices.auction.floor, plan.prices.auction.cap),
                "traded_mw": old and old.traded_mw,
                "booked_at": moment,
                "live": not issued,
                "by_run": by_run,
            }
            entry = _entry(book, asset, day, plan.start, plan.cost, plan.prices.minutes)
            entries += [*ledger.corrected_entries(), entry.model_copy(update=bids)]
            earlier.pop(asset.name, None)
            if old and old.orders is not None:
                when = f" at {clock.describe(old.booked_at, market.timezone)}" if old.booked_at else ""
                replaced.append(f"The bids of {asset.name} for {day} replace those that were booked{when}.")
        entries += _withdrawn(list(earlier.values())) if by_run else []
        with book.adding(entries):
            yield replaced


def withdraw_bids(store: Store, day: date) -> None:
    """For a run that has no bids at all, after an earlier one that had."""
    if _withdrawn(Book(store).on(day)):
        with store.cache.writing(), (book := Book(store)).adding(_withdrawn(book.on(day))):
            pass


def _withdrawn(entries: Sequence[Entry]) -> list[Entry]:
    return [
        one.model_copy(update={"withdrawn": True}) for one in entries if one.by_run and one.bids is not None
    ]


def book_trades(
    store: Store,
    trades: Sequence[tuple[Asset, Mapping[date, pd.Series]]],
    cost_on: Callable[[Asset, date], Cost],
    known: View | None,
) -> None:
    """Books the exchange's results, by the quarter hour: all or none. `cost_on` is for days without bids."""
    with store.cache.writing():
        book, entries = Book(store), []
        for asset, days in trades:
            for day, traded_mw in days.items():
                if (entry := book.entry(asset.name, day)) is None:
                    start = Ledger(asset, book, known, day).start(day)
                    if (
                        start.source != "dated"
                        and day - clock.DAY in days
                        and asset.description.state.carry_over
                    ):
                        # It will follow from the day before, once that is in the book too.
                        start = replace(start, source="unknown")
                    switch = asset.market.quarter_hours_from
                    entry = _entry(
                        book, asset, day, start, cost_on(asset, day), 15 if switch and day >= switch else 60
                    )
                update: dict[str, object] = {"traded_mw": np.round(traded_mw, 6).tolist()}
                if (in_file := state_in_file(asset, day)).source == "dated":
                    update |= {"state": _plain(in_file), "source": "dated", "file_state": file_state(asset)}
                entries.append(entry.model_copy(update=update))
        with book.adding(entries):
            pass


def book_revisions(store: Store, days: Sequence[SettledDay]) -> None:
    """Keeps a newer production or heat demand, since the next day's table will take its place."""
    if not (changed := [one for one in days if one.revised != one.entry.revised]):
        return
    # A full or read-only cache must not cost the nomination.
    with suppress(OSError), store.cache.writing():
        book = Book(store)
        entries = [
            entry.model_copy(update={"revised": one.revised})
            for one in changed
            if (entry := book.entry(one.entry.asset, one.entry.day))
        ]
        with book.adding(entries):
            pass


def _plain(start: Start) -> State:
    return start.state.model_copy(update={"time": None})


def _entry(book: Book, asset: Asset, day: date, start: Start, cost: Cost, minutes: int) -> Entry:
    conditions = asset.conditions(clock.intervals(day, day, asset.market.timezone, 15))
    return Entry.model_validate(
        {
            "asset": asset.name,
            "day": day,
            "file": book.place_of(asset),
            "state": _plain(start),
            "source": start.source,
            "file_state": file_state(asset),
            "minutes": minutes,
            "cost": (cost.per_mwh, cost.per_mwh_heat),
            "conditions": {name: values.tolist() for name, values in conditions.items()},
        }
    )
