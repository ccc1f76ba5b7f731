"""Vendors' price forecasts in the cache: `vendors/NAME/RESOLUTION/MONTH.parquet` in a market's folder."""

from functools import partial
from pathlib import Path

import pandas as pd

from epf_cli.cache.batch import Resolution
from epf_cli.cache.parquet import read_rows
from epf_cli.cache.store import Store
from epf_cli.data.vendors import VendorArchive


def vendor_paths(store: Store) -> dict[str, list[Path]]:
    """By vendor."""
    found: dict[str, list[Path]] = {}
    for resolution in Resolution:
        for path in sorted(store.path.glob(f"vendors/*/{resolution}/????-??.parquet")):
            found.setdefault(path.parent.parent.name, []).append(path)
    return found


def stored_vendors(store: Store) -> dict[str, VendorArchive]:
    """Each keeps its files' bytes, since an import may replace the files at any time."""
    return {
        name: VendorArchive(store.market, partial(_tables, {path: path.read_bytes() for path in paths}))
        for name, paths in vendor_paths(store).items()
    }


def _tables(files: dict[Path, bytes]) -> list[tuple[int, pd.DataFrame]]:
    return [(Resolution(path.parent.name).minutes, read_rows(path, files[path])[0]) for path in files]
