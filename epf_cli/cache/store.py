"""One market's values and outlooks, kept by source and resolution."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from epf_cli.cache.batch import Batch, Change, Resolution, as_rows, combined
from epf_cli.cache.files import write_parquet, write_together
from epf_cli.cache.folder import Cache
from epf_cli.cache.history import CacheHistory, HistoryEntry, Import
from epf_cli.cache.parquet import outlook_batch, read_stored, read_values
from epf_cli.cache.replaced import as_record, replaced_cells, replaced_path
from epf_cli.cache.settings import FOLDER_NAME
from epf_cli.cache.versions import VersionWriter
from epf_cli.data.catalogue import in_table_order
from epf_cli.errors import BadInputError

_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


class Store:
    def __init__(self, cache: Cache, market: str | None = None) -> None:
        self.cache = cache
        self.market = cache.settings.find_market(market)
        self.path = cache.path / "markets" / _folder_name("market", self.market.name)

    def add(self, batches: Iterable[Batch], arrival: HistoryEntry | None = None) -> Change:
        """Stores all the batches or none. A value replaces its source's older one; NaN does not.

        With an `arrival`, the history gets an entry, and replaced values are kept: a fetch's as earlier
        versions, and an import's in the record that `undo` reads.
        """
        arriving = _checked(batches)
        if not (arriving or arrival):
            return Change()
        with self.cache.writing():
            change, tables = self._files_after(arriving, arrival)
            if tables:
                write_together(self.cache.path, tables)
        return change

    def preview(self, batches: Iterable[Batch]) -> tuple[Change, list[Batch]]:
        """What `add` would change, and what `values` would then give. Writes nothing."""
        with self.cache.reading():
            change, tables = self._files_after(_checked(batches), Import(""))
            held = {self._values_path(batch.source, batch.resolution): batch for batch in self.values()}
        for path, table in tables.items():
            if path.parent.parent == self.path / "values":
                held[path] = Batch(path.parent.name, Resolution(path.stem), table.set_index(table.columns[0]))
        return change, list(held.values())

    def values(self, source: str = "*") -> list[Batch]:
        """The latest values of one source, or of all. Outlooks are not among them."""
        with self.cache.reading():
            return [
                Batch(path.parent.name, resolution, read_values(path))
                for resolution in Resolution
                for path in sorted(self.path.glob(f"values/{source}/{resolution}.parquet"))
            ]

    def outlook_paths(self, source: str = "*") -> list[Path]:
        """A file for each month of issue, source and resolution, oldest first."""
        patterns = (f"outlooks/{source}/{resolution}/????-??.parquet" for resolution in Resolution)
        return sorted((path for one in patterns for path in self.path.glob(one)), key=lambda p: (p.name, p))

    def version_paths(self) -> list[Path]:
        return sorted(self.path.glob("versions/*/*/????-??.parquet"))

    def outlooks(self, source: str, months: int = 0) -> list[Batch]:
        """A batch for each file of outlooks. `months` limits them to the newest months that have any."""
        with self.cache.reading():
            paths = self.outlook_paths(source)
            newest = sorted({path.name for path in paths})[-months:]
            return [outlook_batch(path) for path in paths if path.name in newest]

    def outlook_issues(self, source: str) -> pd.DatetimeIndex:
        """When each of a source's outlooks was issued, oldest first."""
        with self.cache.reading():
            tables = [read_stored(path, ["issued"]) for path in self.outlook_paths(source)]
        return pd.DatetimeIndex(sorted({at for table in tables for at in table["issued"].unique()}), tz="UTC")

    def result_path(self, name: str) -> Path:
        return self.path / "results" / f"{name}.parquet"

    def keep_result(self, name: str, table: pd.DataFrame) -> None:
        """Leaves a command's table in the cache, in place of its previous one."""
        with self.cache.writing():
            write_parquet(table, self.result_path(name))

    def _files_after(
        self, batches: list[Batch], arrival: HistoryEntry | None
    ) -> tuple[Change, dict[Path, pd.DataFrame]]:
        """What adding these batches would change, and the tables to write for it. Writes nothing."""
        history, declared = CacheHistory(self.cache), self.cache.settings.declared
        versions = VersionWriter(self.market, declared, arrival, self.path, history) if arrival else None
        total, changed = Change(), set()
        before: dict[Path, pd.DataFrame | None] = {}
        after: dict[Path, pd.DataFrame] = {}
        given: dict[Path, pd.DataFrame] = {}
        for batch in batches:
            for path, values in self._files_of(batch):
                if path not in before:
                    before[path] = read_values(path) if path.exists() else None
                held = after.get(path, before[path])
                if versions and not batch.is_outlook:
                    values = versions.note(batch.source, batch.resolution, held, values)
                after[path], change = _merge(held, values)
                given[path] = values.combine_first(given[path]) if path in given else values
                total += change
                if change.new or change.replaced:
                    changed.add(path)
        tables = {path: as_rows(after[path]) for path in changed}
        if arrival and versions:
            tables |= versions.tables()
            tables |= history.files(history.with_entry(arrival, self.market.name, total, versions.summary))
        if isinstance(arrival, Import) and given:
            cells = {
                path.relative_to(self.path).as_posix(): replaced_cells(before[path], after[path], values)
                for path, values in given.items()
            }
            tables[replaced_path(self.cache, history.number_of(arrival))] = as_record(cells)
        return total, tables

    def _values_path(self, source: str, resolution: Resolution) -> Path:
        return self.path / "values" / source / f"{resolution}.parquet"

    def _files_of(self, batch: Batch) -> Iterator[tuple[Path, pd.DataFrame]]:
        source, values = batch.source, batch.values
        if not batch.is_outlook:
            yield self._values_path(source, batch.resolution), values
            return
        issued = values.index.get_level_values("issued")
        folder = "vendors" if "price" in values else "outlooks"  # No outlook holds a price.
        for (year, month), runs in values.groupby([issued.year, issued.month]):
            path = self.path / folder / source / batch.resolution / f"{year}-{month:02}.parquet"
            yield path, runs.dropna(how="all", axis="columns")


def _checked(batches: Iterable[Batch]) -> list[Batch]:
    return combined(replace(batch, source=_folder_name("source", batch.source)) for batch in batches)


def _folder_name(kind: str, name: str) -> str:
    if not FOLDER_NAME.fullmatch(name):
        raise BadInputError(f"The {kind} name {name!r} may hold only letters, digits, - and _.")
    if _WINDOWS_DEVICE.fullmatch(name):
        raise BadInputError(f"The {kind} name {name!r} cannot be a folder's on Windows. Choose another.")
    return name


def _merge(held: pd.DataFrame | None, arriving: pd.DataFrame) -> tuple[pd.DataFrame, Change]:
    held = arriving.iloc[:0] if held is None else held
    before = held.reindex_like(arriving)
    given = arriving.notna()
    new, unchanged = int((given & before.isna()).sum().sum()), int((arriving == before).sum().sum())
    merged = arriving.combine_first(held) if len(held) else arriving
    change = Change(new, int(given.sum().sum()) - new - unchanged, unchanged)
    return merged[in_table_order(list(merged.columns))].sort_index(), change
