"""From what the cache holds to one aligned table, or to the dataset that models work on."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Batch, Resolution, combined
from epf_cli.cache.history import CacheHistory, Import
from epf_cli.cache.outlook_months import OutlookMonth, hourly_outlooks
from epf_cli.cache.parquet import DamagedFileError
from epf_cli.cache.store import Store
from epf_cli.cache.vendors import stored_vendors
from epf_cli.cache.versions import VersionWriter, unpacked_versions
from epf_cli.cache.vouching import vouched
from epf_cli.data.dataset import MarketData
from epf_cli.data.publication import Daily
from epf_cli.data.stored import SourceTable, StoredValues, VersionSummary
from epf_cli.errors import BadInputError
from epf_cli.market import clock
from epf_cli.market.neighbours import neighbours_of
from epf_cli.market.zones import Market


def prepared_table(store: Store, minutes: int = 60) -> pd.DataFrame:
    """The latest values, doubted ones too: a row for every interval from the first to the last, by `time`."""
    stored = _stored(store.market, store.values(), {}, {}, VersionSummary())
    if not stored.columns:
        raise _no_data(store)
    columns = {name: stored.latest(name) for name in stored.columns}
    table = pd.DataFrame(
        {name: column.hourly if minutes == 60 else column.by_quarter() for name, column in columns.items()},
        clock.times_of(stored.first_hour + np.arange(stored.hours), minutes),
    )
    return table.loc[table.first_valid_index() : table.last_valid_index()].asfreq(f"{minutes}min")


def load(store: Store, neighbours: bool = True, kept: dict[str, MarketData] | None = None) -> MarketData:
    """All that models and backtests need, merged afresh from what the cache holds now.

    Neighbours are taken from `kept`, and added to it, so that a run of many zones reads and checks each once.
    """
    data = zone_data(store)
    if data.hourly.empty:
        raise _no_data(store)
    for zone in neighbours_of(store.market.name) if neighbours else ():
        _add_neighbour(data, Store(store.cache, zone), {} if kept is None else kept)
    return data


def _add_neighbour(data: MarketData, store: Store, kept: dict[str, MarketData]) -> None:
    """A neighbour's damaged file must not cost the forecast."""
    try:
        if store.path.exists() and not (neighbour := neighbour_data(store, kept)).hourly.empty:
            neighbour.open_archive()
            data.neighbours = {**data.neighbours, store.market.name: neighbour}
    except DamagedFileError as error:
        data.unreadable += (f"{store.market.name} was left out. {error}",)


def neighbour_data(store: Store, kept: dict[str, MarketData]) -> MarketData:
    if store.market.name not in kept:
        kept[store.market.name] = zone_data(store)
    return kept[store.market.name]


def zone_data(store: Store, batches: Sequence[Batch] | None = None) -> MarketData:
    """One zone's dataset, which may be empty: of the stored values, or of these in their place."""
    with store.cache.reading():
        batches = store.values() if batches is None else batches
        versions = {path: path.read_bytes() for path in store.version_paths()}
        summary = (
            CacheHistory(store.cache).version_summary(store.market.name) if versions else VersionSummary()
        )
        by_month = groupby(store.outlook_paths(), lambda path: path.name)
        months = [OutlookMonth({path: path.read_bytes() for path in paths}) for _, paths in by_month]
        accepted, vendors = vouched(store), stored_vendors(store)
    declared = store.cache.settings.declared
    stored = _stored(store.market, batches, declared, versions, summary)
    data = MarketData.merged_from(store.market, stored, declared)
    data.outlooks, data.vouched, data.vendors = months, accepted, vendors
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
    stored = _stored(market, held_batches, declared, writer.tables(), writer.summary)
    data = MarketData.merged_from(market, stored, declared)
    if outlooks := [batch for batch in batches if batch.is_outlook]:
        data.outlooks = hourly_outlooks(outlooks)
    return data


def _stored(
    market: Market,
    batches: Sequence[Batch],
    declared: Mapping[str, Daily],
    version_files: Mapping[Path, bytes | pd.DataFrame],
    summary: VersionSummary,
) -> StoredValues:
    sources = []
    for batch in (batch for batch in batches if len(batch.values)):
        folder = batch.source, batch.resolution
        own = {path: content for path, content in version_files.items() if path.parts[-3:-1] == folder}
        unpack = partial(unpacked_versions, own)
        sources.append(
            SourceTable(batch.source, batch.resolution.minutes, batch.values, market.timezone, unpack)
        )
    return StoredValues(market, sources, declared, summary)


def _no_data(store: Store) -> BadInputError:
    name = store.market.name
    return BadInputError(
        f"The cache {store.cache.path} has no market data for {name}. "
        f"Get some with epf fetch --market {name} or epf import --market {name} FILE. "
        "To look around first: epf demo"
    )
