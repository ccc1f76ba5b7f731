"""The cache's outlooks, a month of issue at a time, as `data.outlook_archive` reads them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.parquet import outlook_batch, read_rows, read_stored, stored_columns
from epf_cli.data.merging import precedence
from epf_cli.data.outlook_archive import KEYS


@dataclass(frozen=True)
class OutlookMonth:
    """A month's outlooks. It keeps the files' bytes, since a fetch may replace the files at any time."""

    files: dict[Path, bytes]

    def keys(self) -> pd.DataFrame:
        tables = [read_stored(path, KEYS, content) for path, content in self.files.items()]
        return tables[0] if len(tables) == 1 else pd.concat(tables)

    def columns(self) -> list[str]:
        return [name for file in self.files.items() for name in stored_columns(*file)]

    def table(self) -> pd.DataFrame:
        (path, content), *others = self.files.items()
        if not others and path.parent.name == Resolution.HOUR:
            return read_rows(path, content)[0]  # There is nothing to merge, and the store writes in order.
        return hourly_outlooks([outlook_batch(*file) for file in self.files.items()])

    def digest(self) -> bytes:
        return b"".join(
            "/".join(path.parts[-3:]).encode() + hashlib.sha256(content).digest()
            for path, content in self.files.items()
        )


def hourly_outlooks(batches: Sequence[Batch]) -> pd.DataFrame:
    """Hourly rows, sorted by `issued` and `time`. A finer resolution wins, and then the better source."""
    ranked = sorted(batches, key=lambda batch: precedence(batch.source))
    tables = [
        _by_hour(reduce(pd.DataFrame.combine_first, same), resolution.minutes)
        for resolution in Resolution
        if (same := [batch.values for batch in ranked if batch.resolution is resolution])
    ]
    return reduce(pd.DataFrame.combine_first, tables).sort_index().reset_index()


def _by_hour(table: pd.DataFrame, minutes: int) -> pd.DataFrame:
    """An hour is the mean of its parts, if all are there."""
    if minutes == 60:
        return table
    issued, times = map(table.index.get_level_values, KEYS)
    return table.groupby([issued, times.floor("h")]).sum(min_count=60 // minutes) / (60 // minutes)
