"""The book: for each asset and delivery day, the state at its start, the orders, and what was traded.

It is a Parquet file for each month, with a row for each asset and day that holds an `Entry` as JSON.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import AwareDatetime, BaseModel, ConfigDict, TypeAdapter, ValidationError

from epf_cli.cache.files import write_together
from epf_cli.cache.parquet import DamagedFileError, read_stored
from epf_cli.cache.store import Store
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.descriptions import State
from epf_cli.dispatch.orders import Order
from epf_cli.errors import EpfError

Source = Literal["dated", "carried over", "undated", "unknown"]
"""Where a state comes from: the file's dated [state], the day before, the file without a date, or nowhere."""

_COLUMNS = ["asset", "day", "entry"]


class BookedOrder(BaseModel):
    quantity_mw: list[float]
    limit_price: float
    group: int | None

    @classmethod
    def of(cls, order: Order) -> "BookedOrder":
        return cls(quantity_mw=order.quantity_mw.tolist(), limit_price=order.limit_price, group=order.group)


class Entry(BaseModel):
    """One asset's delivery day."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    asset: str
    day: date
    file: str | None = None
    """The asset's file, from the cache's folder."""
    booked_at: AwareDatetime | None = None
    live: bool = True
    """False for a rehearsal with --issued."""
    by_run: bool = False

    state: State
    source: Source
    file_state: str | None = None
    """The file's [state] as it then stood, so that an edit is noticed."""

    minutes: Literal[15, 60]
    orders: list[BookedOrder] | None = None
    """None if no bids could be written. The list is empty if there was nothing to bid."""
    withdrawn: bool = False
    """A later run had no bids for the asset, so nobody knows whether these were submitted."""
    price_limits: tuple[float, float] | None = None
    cost: tuple[float, float] | None = None
    """Of a MWh of power, and of a MWh of a boiler's heat."""

    traded_mw: list[float] | None = None
    """The exchange's own result, by the quarter hour."""
    conditions: dict[str, list[float]] = {}
    """By the quarter hour: the limits and the trades on which the next day's state rests."""
    revised: dict[str, list[float]] = {}
    """A newer production or heat demand, on which the day was settled. It is kept apart from `conditions`
    until the next booking has corrected the states that follow."""

    @property
    def has_traded(self) -> bool:
        """Whether it has bids that count, or the exchange's result."""
        return self.traded_mw is not None or (self.orders is not None and not self.withdrawn)

    @property
    def bids(self) -> list[Order] | None:
        """The orders that count as submitted."""
        if self.orders is None or self.withdrawn:
            return None
        return [Order(np.array(one.quantity_mw), one.limit_price, one.group) for one in self.orders]


class _KeptDay(BaseModel):
    """A day's bids as epf 0.2 kept them."""

    minutes: Literal[15, 60]
    before: State
    orders: list[BookedOrder]


class Book:
    """One market's book. A file is read when it is first needed, and only once."""

    def __init__(self, store: Store) -> None:
        self.store, self._folder = store, store.path / "book"
        self._months: dict[Path, dict[tuple[str, date], str]] = {}
        self._entries: dict[tuple[str, date], Entry | None] = {}

    @property
    def exists(self) -> bool:
        return bool(self._paths) or (self.store.path / "bids").exists()

    def entry(self, asset: str, day: date) -> Entry | None:
        if (asset, day) not in self._entries:
            text = self._month(path := self._path(day)).get((asset, day))
            try:
                self._entries[asset, day] = (
                    Entry.model_validate_json(text) if text else self._kept(asset).get(day)
                )
            except ValidationError:
                raise _damaged(path, f"the entry of {asset} for {day} cannot be read") from None
        return self._entries[asset, day]

    def on(self, day: date) -> list[Entry]:
        """The entries of all assets, in the order in which they were booked."""
        names = [asset for asset, other in self._month(self._path(day)) if other == day]
        return [entry for name in names if (entry := self.entry(name, day))]

    def newest_first(self, asset: str | None = None, before: date = date.max) -> Iterator[date]:
        """The booked days of one asset, or of all. Older files are read only if the caller goes on."""
        kept = {day for day in self._kept(asset) if day < before} if asset else set()
        for path in sorted({*self._paths, *map(self._path, kept)}, reverse=True):
            if path <= self._path(before):
                days = {day for name, day in self._month(path) if asset in (None, name) and day < before}
                yield from sorted(days | {day for day in kept if self._path(day) == path}, reverse=True)

    def file_of(self, entry: Entry) -> Path | None:
        return (self.store.cache.path / entry.file).resolve() if entry.file else None

    def place_of(self, asset: Asset) -> str | None:
        """The asset's file as an entry holds it: relative, so that it can move along with the cache."""
        if asset.file is None:
            return None
        file, cache = asset.file.resolve(), self.store.cache.path.resolve()
        return os.path.relpath(file, cache) if file.anchor == cache.anchor else str(file)

    def namesake(self, asset: Asset) -> Path | None:
        """The other file that has booked under this asset's name, if the asset has only its file's name."""
        if asset.description.name or asset.file is None:
            return None
        entry = next((self.entry(asset.name, day) for day in self.newest_first(asset.name)), None)
        other = self.file_of(entry) if entry else None
        return other if other and other.is_file() and not other.samefile(asset.file) else None

    @contextmanager
    def adding(self, entries: Iterable[Entry]) -> Iterator[None]:
        """Writes all the entries or none, and takes them back if the block fails.

        The caller has held the cache's lock since before it opened this book.
        """
        entries, cache = list(entries), self.store.cache
        names = list(dict.fromkeys(entry.asset for entry in entries))
        moved = [self.entry(name, day) for name in names for day in self._kept(name)]
        months: dict[Path, dict[tuple[str, date], str]] = {}
        for entry in filter(None, [*moved, *entries]):
            path = self._path(entry.day)
            months.setdefault(path, dict(self._month(path)))[entry.asset, entry.day] = entry.model_dump_json()
        if months:
            write_together(cache.path, {path: _as_table(rows) for path, rows in months.items()})
        try:
            yield
        except BaseException:
            if months:
                write_together(cache.path, {path: _as_table(self._month(path)) for path in months})
            raise
        for name in names:
            self._kept_path(name).unlink(missing_ok=True)

    @cached_property
    def _paths(self) -> list[Path]:
        with self.store.cache.reading():
            return list(self._folder.glob("????-??.parquet"))

    def _path(self, day: date) -> Path:
        return self._folder / f"{day:%Y-%m}.parquet"

    def _month(self, path: Path) -> dict[tuple[str, date], str]:
        if path not in self._months:
            try:
                rows = read_stored(path, _COLUMNS).to_numpy() if path in self._paths else []
            except DamagedFileError as error:
                raise _damaged(path, error.args[1]) from None
            self._months[path] = {(asset, day): entry for asset, day, entry in rows}
        return self._months[path]

    def _kept_path(self, asset: str) -> Path:
        return self.store.path / "bids" / f"{sha256(asset.encode()).hexdigest()[:16]}.json"

    def _kept(self, asset: str) -> dict[date, Entry]:
        """What epf 0.2 kept. A file is named by a hash, and moves in with its asset's next booking."""
        if not (path := self._kept_path(asset)).exists():
            return {}
        try:
            days = TypeAdapter(dict[date, _KeptDay]).validate_json(path.read_bytes())
        except ValidationError:
            raise _damaged(path, "it is not a list of bids") from None
        return {
            day: Entry(
                asset=asset,
                day=day,
                state=kept.before,
                source="dated",
                minutes=kept.minutes,
                orders=kept.orders,
            )
            for day, kept in days.items()
        }


def _as_table(rows: dict[tuple[str, date], str]) -> pd.DataFrame | None:
    return pd.DataFrame([(*key, entry) for key, entry in rows.items()], columns=_COLUMNS) if rows else None


def _damaged(path: Path, cause: object) -> EpfError:
    return EpfError(
        f"{path} is damaged ({cause}). It was left as it is. Restore it from a backup, or move it out of the "
        "cache and give each asset's [state] with its time."
    )
