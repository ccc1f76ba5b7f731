"""Importing files into the cache."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from epf_cli.cache.store import Batch, Change, Store
from epf_cli.sources.batches import table_batches
from epf_cli.sources.tables import Spelling, read_table

IMPORT_SOURCE = "import"


def import_files(
    store: Store, paths: Sequence[Path], spelling: Spelling | None = None, source: str = IMPORT_SOURCE
) -> tuple[pd.DataFrame, Change]:
    """Stores all the files or none; where they overlap, the later one wins.

    Returns what was understood, a row for each file, resolution and column, and what that changed.
    """
    batches, understood = [], []
    for path in paths:
        sheet, table = read_table(path, spelling or Spelling())
        for batch in table_batches(sheet, table, source, store.market.timezone):
            batches.append(batch)
            understood += _described(path, batch, store.market.timezone)
    return pd.DataFrame(understood), store.add(batches)


def _described(path: Path, batch: Batch, timezone: str) -> list[dict[str, object]]:
    times = batch.values.index.get_level_values(-1)
    times = (
        times.tz_localize(timezone, nonexistent="shift_forward") if times.tz is None else times
    ).tz_convert("UTC")
    return [
        {
            "file": path.name,
            "column": name,
            "kind": "outlook" if batch.is_outlook else "values",
            "resolution": str(batch.resolution),
            "first": times[present].min(),
            "last": times[present].max(),
            "values": int(present.sum()),
        }
        for name, column in batch.values.items()
        if (present := column.notna().to_numpy()).any()
    ]
