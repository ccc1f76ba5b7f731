"""From what the cache holds to one aligned table, or to the dataset that models work on."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Batch, Resolution, combined
from epf_cli.cache.history import History, Import, VersionSummary
from epf_cli.cache.outlook_months import OutlookMonth, hourly_outlooks
from epf_cli.cache.parquet import DamagedFileError
from epf_cli.cache.provenance import StoredValues
from epf_cli.cache.store import Store
from epf_cli.cache.versions import VersionWriter
from epf_cli.cache.vouching import vouched
from epf_cli.data.dataset import MarketData
from epf_cli.data.publication import Daily
from epf_cli.errors import BadInputError
from epf_cli.market import clock
from epf_cli.market.neighbours import neighbours_of
from epf_cli.market.zones import Market


def prepared_table(store: Store, minutes: int = 60) -> pd.DataFrame:
    """The latest values, doubted ones too: a row for every interval from the first to the last, by `time`."""
    stored = StoredValues(store.market, store.values(), {}, {}, VersionSummary())
    if not stored.columns:
        raise _no_data(store)
    columns = {name: stored.latest(name) for name in stored.columns}
    table = pd.DataFrame(
        {name: column.hourly if minutes == 60 else column.by_quarter() for name, column in columns.items()},
        clock.times_of(stored.first_hour + np.arange(stored.hours), minutes),
    )
    return table.loc[table.first_valid_index() : table.last_valid_index()].asfreq(f"{minutes}min")


def load(store: Store, neighbours: bool = True) -> MarketData:
    """All that models and backtests need, merged afresh from what the cache holds now."""
    data = zone_data(store)
    if data.hourly.empty:
        raise _no_data(store)
    for zone in neighbours_of(store.market.name) if neighbours else ():
        _add_neighbour(data, Store(store.cache, zone))
    return data


def _add_neighbour(data: MarketData, store: Store) -> None:
    """A neighbour's damaged file must not cost the forecast."""
    try:
        if store.path.exists() and not (neighbour := zone_data(store)).hourly.empty:
            neighbour.open_archive()
            data.neighbours = {**data.neighbours, store.market.name: neighbour}
    except DamagedFileError as error:
        data.unreadable += (f"{store.market.name} was left out. {error}",)


def zone_data(store: Store, batches: Sequence[Batch] | None = None) -> MarketData:
    """One zone's dataset, which may be empty: of the stored values, or of these in their place."""
    with store.cache.reading():
        batches = store.values() if batches is None else batches
        versions = {path: path.read_bytes() for path in store.version_paths()}
        summary = History(store.cache).version_summary(store.market.name) if versions else VersionSummary()
        by_month = groupby(store.outlook_paths(), lambda path: path.name)
        months = [OutlookMonth({path: path.read_bytes() for path in paths}) for _, paths in by_month]
        accepted = vouched(store)
    declared = store.cache.settings.declared
    data = _dataset(store.market, StoredValues(store.market, batches, declared, versions, summary), declared)
    data.outlooks, data.vouched = months, accepted
    return data


def dataset_of(
    market: Market, batches: Sequence[Batch], declared: Mapping[str, Daily] | None = None
) -> MarketData:
    """The dataset that importing these batches into an empty cache would give."""
    declared = declared or {}
    writer, batches = VersionWriter(market, declared, Import("")), combined(batches)
    latest: dict[tuple[str, Resolution], pd.DataFrame] = {}
    for batch in (batch for batch in batches if not batch.is_outlook):
        held = latest.get(key := (batch.source, batch.resolution))
        values = writer.note(*key, held, batch.values)
        latest[key] = values if held is None else values.combine_first(held)
    held_batches = [Batch(*key, values) for key, values in latest.items()]
    data = _dataset(
        market, StoredValues(market, held_batches, declared, writer.tables(), writer.summary), declared
    )
    if outlooks := [batch for batch in batches if batch.is_outlook]:
        data.outlooks = hourly_outlooks(outlooks)
    return data


def _dataset(market: Market, stored: StoredValues, declared: Mapping[str, Daily]) -> MarketData:
    hours = stored.first_hour + np.arange(stored.hours)
    columns = {name: stored.latest(name) for name in stored.columns}
    hourly = pd.DataFrame({name: column.hourly for name, column in columns.items()}, clock.times_of(hours))
    data = MarketData(market, hourly, declared=declared, provenance=stored)
    if "price" in columns and (quarters := columns["price"].quarters) is not None:
        data.quarter_prices = pd.Series(quarters.ravel(), clock.times_of(hours, 15), name="price").dropna()
    return data


def _no_data(store: Store) -> BadInputError:
    name = store.market.name
    return BadInputError(
        f"The cache {store.cache.path} has no market data for {name}. "
        f"Get some with epf fetch --market {name} or epf import --market {name} FILE. "
        "To look around first: epf demo"
    )
