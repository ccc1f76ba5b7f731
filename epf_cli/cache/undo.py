"""Taking back an import, or the user's word for some values."""

from pathlib import Path

import pandas as pd

from epf_cli.cache.batch import as_rows
from epf_cli.cache.files import write_together
from epf_cli.cache.folder import Cache
from epf_cli.cache.history import LOST, CacheHistory, Import, Vouching
from epf_cli.cache.parquet import read_stored, read_values
from epf_cli.cache.replaced import WAS_EMPTY, WAS_THE_SAME, as_record, read_record, replaced_path
from epf_cli.cache.store import Store
from epf_cli.cache.vouching import vouched_path
from epf_cli.errors import BadInputError
from epf_cli.market import clock

Files = dict[Path, pd.DataFrame | None]
"""What to write. None removes a file."""


def undo(cache: Cache, number: int | None = None, market: str | None = None) -> pd.Series:
    """Takes back an entry of the history, by default the last import, whole or not at all. Returns it."""
    with cache.reading():
        _chosen(CacheHistory(cache), number, market)  # A refusal must not create a cache.
    with cache.writing():
        history = CacheHistory(cache)
        entry = _chosen(history, number, market)
        store, entries = Store(cache, entry["market"]), history.entries
        later = history.standing(entry["market"]).query(f"number > {entry['number']}")
        files = _restored(store, entry["number"], later) if entry["kind"] == Import.kind else {}
        for path in (vouched_path(store), *store.version_paths()):
            if path.exists() and (read_stored(path, ["entry"])["entry"] == entry["number"]).any():
                files[path] = _or_none(read_stored(path).query(f"entry != {entry['number']}"))
        entries.loc[entries["number"] == entry["number"], "undone"] = clock.now()
        write_together(cache.path, files | history.files(entries))
    return entry


def _chosen(history: CacheHistory, number: int | None, market: str | None) -> pd.Series:
    entries = history.entries if market is None else history.entries[history.entries["market"] == market]
    within = f" of {market}" if market else ""
    if number is None:
        entries = entries[(entries["kind"] == Import.kind) & entries["undone"].isna()]
        if entries.empty:
            raise BadInputError(f"The history{within} has no import to take back. See: epf history")
        return entries.iloc[-1]
    if not (entries["number"] == number).any():
        raise BadInputError(f"The history{within} has no entry {number}. See: epf history")
    entry = entries[entries["number"] == number].iloc[0]
    if pd.notna(entry["undone"]):
        raise BadInputError(f"Entry {number} has been taken back already.")
    if entry["kind"] not in (Import.kind, Vouching.kind):
        what = "lost" if entry["kind"] == LOST else "a fetch"
        raise BadInputError(f"Entry {number} is {what}, and only imports can be taken back.")
    return entry


def _restored(store: Store, number: int, later: pd.DataFrame) -> Files:
    """The files as they would be without import `number`. `later` are the market's entries after it.

    A cell that a later import has written again keeps that import's value. The value from before both moves
    into the later import's record, so that undoing that one too brings it back.
    """
    if (later["kind"] == LOST).any():
        raise _unknown_changes(number, "the history has lost entries that came after it")
    records: dict[int, dict[str, pd.DataFrame]] = {}
    for one in (number, *later["number"][later["kind"] == Import.kind]):
        if not (path := replaced_path(store.cache, one)).exists():
            raise _unknown_changes(number, f"{path} is missing")
        records[one] = read_record(path)
    fetched_since = set(later["origin"][later["kind"] != Import.kind])
    # An import with `available_at` makes a version of the value that it found, which would stay.
    rows = (read_stored(path, ["entry", "corrects"]) for path in store.version_paths())
    with_versions = {one for table in rows for one in table["entry"][~table["corrects"]].unique()}

    files: Files = {replaced_path(store.cache, number): None}
    changed_records = set()
    for name, before in records.pop(number).items():
        if (source := name.split("/")[1]) in fetched_since:
            raise BadInputError(
                f"Entry {number} went into the source {source}, which has been fetched since."
            )
        before = before.mask(before == WAS_THE_SAME)
        for later_number, record in records.items():
            if name not in record:
                continue
            written_again = record[name].reindex_like(before).notna() & before.notna()
            if not written_again.any(axis=None):
                continue
            if later_number in with_versions:
                raise BadInputError(
                    f"Entry {later_number} added versions to these values. First: epf undo {later_number}"
                )
            record[name].update(before.where(written_again))
            before = before.mask(written_again)
            changed_records.add(later_number)
        if before.notna().any(axis=None) and (path := store.path / name).exists():
            values = before.combine_first(held := read_values(path)).reindex_like(held)
            values = values.mask(values == WAS_EMPTY).dropna(how="all").dropna(how="all", axis="columns")
            files[path] = _or_none(as_rows(values))
    return files | {replaced_path(store.cache, one): as_record(records[one]) for one in changed_records}


def _unknown_changes(number: int, cause: str) -> BadInputError:
    return BadInputError(
        f"Entry {number} cannot be taken back safely, since {cause}. "
        "Import the right values with --replace instead."
    )


def _or_none(table: pd.DataFrame) -> pd.DataFrame | None:
    return table if len(table) else None
