"""Reading the cache's Parquet files, and noticing when one is damaged."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.errors import EpfError

_LARGE_BYTES = 10_000_000


class DamagedFileError(EpfError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(path, cause)

    def __str__(self) -> str:
        path, cause = self.args
        return (
            f"{path} is damaged ({cause}). It was left as it is. Restore it from a backup, or move it out "
            "of the cache and fetch or import that data again."
        )


def read_stored(path: Path, columns: list[str] | None = None, content: bytes | None = None) -> pd.DataFrame:
    """A table in the cache, from its `content` if that has been read already."""
    with _opened(path, content) as file:
        table = file.read(columns, use_threads=False)
        if table.num_rows != file.metadata.num_rows or {*(columns or ())} - {*table.column_names}:
            raise ValueError("part of it is missing")
        rows, is_large = table.to_pandas(ignore_metadata=True, use_threads=False), table.nbytes > _LARGE_BYTES
    del table
    if is_large:
        # Otherwise the allocator keeps what was freed, and years of outlooks add up to hundreds of megabytes.
        pa.default_memory_pool().release_unused()
    return _with_load_forecast_renamed(rows)


def _with_load_forecast_renamed(table: pd.DataFrame) -> pd.DataFrame:
    """Up to 0.2.0, the load forecast of a download from ENTSO-E's new site was stored under its header."""
    wrong, right = "day_ahead_total_load_forecast", "load_forecast"
    if wrong in table:
        values = table.pop(wrong)
        table[right] = table[right].fillna(values) if right in table else values
    elif "column" in table:  # Versions and vouched values name their column in each row.
        table["column"] = table["column"].replace(wrong, right)
    return table


def stored_columns(path: Path, content: bytes | None = None) -> list[str]:
    with _opened(path, content) as file:
        return list(file.schema_arrow.names)


def outlook_batch(path: Path, content: bytes | None = None) -> Batch:
    return Batch(path.parent.parent.name, Resolution(path.parent.name), read_values(path, content))


@contextmanager
def _opened(path: Path, content: bytes | None) -> Iterator[pq.ParquetFile]:
    """A damaged file stops the command, so that nothing is written over it."""
    source = path if content is None else pa.BufferReader(content)
    try:
        with pq.ParquetFile(source, page_checksum_verification=True) as file:
            # The footer has no checksum, but pandas leaves a second list of the columns in it.
            listed = (file.schema_arrow.pandas_metadata or {}).get("columns")
            if listed and {column["field_name"] for column in listed} != {*file.schema_arrow.names}:
                raise ValueError("its columns are not those that it lists")
            yield file
    except (PermissionError, FileNotFoundError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise DamagedFileError(path, error) from None


def read_values(path: Path, content: bytes | None = None) -> pd.DataFrame:
    """A file of values or outlooks, indexed by its keys."""
    table, keys = read_rows(path, content)
    return table.set_index(keys)


def read_rows(path: Path, content: bytes | None = None) -> tuple[pd.DataFrame, list[str]]:
    """A file of values or outlooks with its keys still as columns, and the names of those keys."""
    table = read_stored(path, content=content)
    keys = ["date"] if path.stem == Resolution.DAY else ["time"]
    keys = ["issued", *keys] if path.parent.parent.parent.name in ("outlooks", "vendors") else keys
    others = {name for name, dtype in table.dtypes.items() if dtype.kind not in "iuf"}
    if others != set(keys) or any(table[key].hasnans for key in keys):
        raise DamagedFileError(path, f"it must hold {' and '.join(keys)}, and otherwise numbers")
    return table, keys
