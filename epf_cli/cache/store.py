"""One market's values and outlooks, kept by source and resolution."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from epf_cli.cache.files import write_parquet, write_together
from epf_cli.cache.folder import Cache
from epf_cli.cache.settings import FOLDER_NAME
from epf_cli.errors import BadInputError, EpfError
from epf_cli.market.columns import in_table_order

KEY_COLUMNS = ("issued", "time", "date")


class Resolution(StrEnum):
    """Finest first. The values name files and folders."""

    QUARTER = "15min"
    HALF = "30min"
    HOUR = "60min"
    DAY = "daily"

    @property
    def minutes(self) -> int:
        return 24 * 60 if self is Resolution.DAY else int(self.removesuffix("min"))


@dataclass(frozen=True)
class Batch:
    """Values from one source at one resolution."""

    source: str
    resolution: Resolution
    values: pd.DataFrame
    """Floats under a unique index: `time` in UTC, (`issued`, `time`) for outlooks, or a naive `date`."""

    @property
    def is_outlook(self) -> bool:
        return "issued" in self.values.index.names


@dataclass(frozen=True)
class Change:
    """How many values a write added, replaced, and found already there."""

    new: int = 0
    replaced: int = 0
    unchanged: int = 0

    def __add__(self, other: "Change") -> "Change":
        return Change(self.new + other.new, self.replaced + other.replaced, self.unchanged + other.unchanged)


class Store:
    def __init__(self, cache: Cache, market: str | None = None) -> None:
        self.cache = cache
        self.market = cache.settings.find_market(market)
        self.path = cache.path / "markets" / self.market.name

    def add(self, batches: Iterable[Batch]) -> Change:
        """Stores all the batches or none. A value replaces its source's older one; NaN does not."""
        arriving: dict[Path, pd.DataFrame] = {}
        for batch in batches:
            for path, values in self._files_of(batch):
                arriving[path] = values.combine_first(arriving[path]) if path in arriving else values
        total, changed = Change(), {}
        if not arriving:
            return total
        with self.cache.writing():
            for path, values in arriving.items():
                merged, change = _merge(_read_values(path) if path.exists() else values.iloc[:0], values)
                total += change
                if change.new or change.replaced:
                    changed[path] = merged.reset_index()
            if changed:
                write_together(self.cache.path, changed)
        return total

    def values(self, source: str = "*") -> list[Batch]:
        """What is held of one source or of all, outlooks aside."""
        with self.cache.reading():
            return [
                Batch(path.parent.name, resolution, _read_values(path))
                for resolution in Resolution
                for path in sorted(self.path.glob(f"values/{source}/{resolution}.parquet"))
            ]

    def outlooks(self, source: str = "*") -> list[Batch]:
        batches = []
        with self.cache.reading():
            for resolution in Resolution:
                for folder in sorted(self.path.glob(f"outlooks/{source}/{resolution}")):
                    if months := [_read_values(path) for path in sorted(folder.glob("????-??.parquet"))]:
                        batches.append(Batch(folder.parent.name, resolution, pd.concat(months)))
        return batches

    def keep_result(self, name: str, table: pd.DataFrame) -> Path:
        """Leaves a command's table in the cache, in place of its previous one."""
        path = self.path / "results" / f"{name}.parquet"
        with self.cache.writing():
            write_parquet(table, path)
        return path

    def _files_of(self, batch: Batch) -> Iterator[tuple[Path, pd.DataFrame]]:
        if not FOLDER_NAME.fullmatch(batch.source):
            raise BadInputError(f"The source name {batch.source!r} may hold only letters, digits, - and _.")
        # Lower case, because Windows and macOS would take two spellings for one folder.
        source = batch.source.lower()
        values = batch.values.dropna(how="all").dropna(how="all", axis="columns").astype(float)
        if values.empty:
            return
        keys = list(values.index.names)
        zone = "" if batch.resolution is Resolution.DAY else ", UTC"
        values = values.reset_index().astype(dict.fromkeys(keys, f"datetime64[us{zone}]")).set_index(keys)
        if not batch.is_outlook:
            yield self.path / "values" / source / f"{batch.resolution}.parquet", values
            return
        issued = values.index.get_level_values("issued")
        for (year, month), runs in values.groupby([issued.year, issued.month]):
            yield self.path / "outlooks" / source / batch.resolution / f"{year}-{month:02}.parquet", runs


def read_stored(path: Path) -> pd.DataFrame:
    """A table in the cache. A damaged one stops the command, so that nothing is written over it."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read().to_pandas()
    except PermissionError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise EpfError(
            f"{path} is damaged ({error}). It was left as it is. Restore it from a backup, or move it out "
            "of the cache and fetch or import that data again."
        ) from None


def _read_values(path: Path) -> pd.DataFrame:
    table = read_stored(path)
    return table.set_index([key for key in KEY_COLUMNS if key in table])


def _merge(held: pd.DataFrame, arriving: pd.DataFrame) -> tuple[pd.DataFrame, Change]:
    before = held.reindex_like(arriving)
    given = arriving.notna()
    new, unchanged = int((given & before.isna()).sum().sum()), int((arriving == before).sum().sum())
    merged = arriving.combine_first(held) if len(held) else arriving
    change = Change(new, int(given.sum().sum()) - new - unchanged, unchanged)
    return merged[in_table_order(list(merged.columns))].sort_index(), change
