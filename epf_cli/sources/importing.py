"""Importing files into the cache."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Batch, Change
from epf_cli.cache.contradiction import contradictions
from epf_cli.cache.history import Import
from epf_cli.cache.prepared import dataset_of, zone_data
from epf_cli.cache.store import Store
from epf_cli.data.column import Doubt
from epf_cli.data.dataset import MarketData
from epf_cli.errors import BadInputError
from epf_cli.sources.options import ReadOptions
from epf_cli.sources.reading import ImportedFile, read_files

_OUTLOOKS_JUDGED = 10


@dataclass(frozen=True)
class Imported:
    files: list[ImportedFile]
    change: Change
    number: int | None
    """In the history. None after a dry run."""
    doubts: list[Doubt]
    """Among the imported values."""
    warnings: list[str]


def import_files(
    store: Store,
    paths: Sequence[Path],
    options: ReadOptions | None = None,
    source: str | None = None,
    *,
    replace: bool = False,
    dry_run: bool = False,
) -> Imported:
    """Stores all the files or none; where files of one source overlap, the later one wins.

    Unless `source` names another, a publisher's downloads go to a source of their own. Files that grossly
    contradict what is held are refused without `replace`.
    """
    options = dataclasses.replace(options or ReadOptions(), declared=store.cache.settings.declared)
    files, batches = read_files(paths, store.market, options, source)
    arriving = dataset_of(store.market, batches)
    arrival, warnings = Import(", ".join(path.name for path in paths)), []
    with store.cache.reading():
        held = store.values()
        if not replace and (found := contradictions(zone_data(store, held), arriving)):
            refusal = (
                f"{arrival.origin} contradicts what is held for {store.market.name}: {'; '.join(found)}. "
                "If it is for another zone, give --market. To store it all the same, give --replace."
            )
            if not dry_run:
                raise BadInputError(refusal)
            warnings.append(refusal)
        change, after = store.preview(batches) if dry_run else (store.add(batches, arrival), store.values())
        data = zone_data(store, after)
    return Imported(
        files, change, arrival.number, _doubts(data, arriving, batches), warnings + _outranked(data, arriving)
    )


def _doubts(data: MarketData, arriving: MarketData, batches: Sequence[Batch]) -> list[Doubt]:
    doubts = []
    for name, column in arriving.hourly.items():
        hours = arriving.first_hour + np.flatnonzero(column.notna())
        doubts += [
            one for one in data.doubts(name) if hours.searchsorted(one.start) < hours.searchsorted(one.end)
        ]
    issued = {at for batch in batches if batch.is_outlook for at in batch.values.index.unique("issued")}
    # Only the newest outlooks can reach a forecast, and judging years of them would take long.
    newest = data.archive.issued[-_OUTLOOKS_JUDGED:] if issued else []
    runs = [data.archive.run(data.archive.issued_by(at) - 1) for at in newest if at in issued]
    return doubts + [doubt for run in runs for doubt in run.doubts]


def _outranked(data: MarketData, arriving: MarketData) -> list[str]:
    """A correction that does not take effect must not pass in silence."""
    counts, first = {}, arriving.first_hour - data.first_hour
    for name, column in arriving.hourly.items():
        rows = np.flatnonzero(column.notna())
        given, held = column.to_numpy()[rows], data.hourly[name].to_numpy()[first + rows]
        counts[name] = int((~np.isclose(given, held, rtol=1e-3, atol=0.02)).sum())
    return [
        f"{name} has other values in {count:,} of these hours, which go first: "
        "they are finer, or from a source of higher rank."
        for name, count in counts.items()
        if count
    ]


def understood(files: Sequence[ImportedFile]) -> pd.DataFrame:
    """One table with a row for each file, column and resolution."""
    tables = [file.columns.assign(file=file.path.name, source=file.source) for file in files]
    return pd.concat(tables, ignore_index=True)[["file", "source", *files[0].columns]]
