"""An import's record of what it overwrote, so that it can be undone.

The record has the shape of the imported table. Each cell holds the value that was there before, or one of the
two marks below, or NaN if the import did not write to it.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from epf_cli.cache.batch import KEY_COLUMNS, as_rows
from epf_cli.cache.folder import Cache
from epf_cli.cache.parquet import read_stored

# The marks cannot be mistaken for values, which are never infinite, and they compress to almost nothing.
WAS_EMPTY, WAS_THE_SAME = np.inf, -np.inf
# The column that says which file a row belongs to. No column of values has a space in its name.
_FILE = "stored in"


def replaced_path(cache: Cache, number: int) -> Path:
    return cache.path / "replaced" / f"{number}.parquet"


def replaced_cells(before: pd.DataFrame | None, after: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """For each cell that was `given`, its value before."""
    if before is None:
        return given.mask(given.notna(), WAS_EMPTY)
    old = before.reindex_like(given)
    return old.mask(old == after.reindex_like(given), WAS_THE_SAME).fillna(WAS_EMPTY).where(given.notna())


def as_record(cells: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table of the cells of several files, each named by its path within the market's folder."""
    tables = [
        pa.Table.from_pandas(as_rows(table).assign(**{_FILE: name}), preserve_index=False)
        for name, table in cells.items()
    ]
    # Files have few columns in common, and only in Arrow do the empty cells take no memory.
    whole = pa.concat_tables(tables, promote_options="default")
    return whole.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def read_record(path: Path) -> dict[str, pd.DataFrame]:
    """The reverse of `as_record`."""
    cells = {}
    for name, rows in read_stored(path).groupby(_FILE):
        rows = rows.drop(columns=_FILE).dropna(how="all", axis="columns")
        cells[name] = rows.set_index([key for key in KEY_COLUMNS if key in rows])
    return cells
