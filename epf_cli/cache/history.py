"""The numbered list of all that has come into the cache: imports, fetches, and values that were vouched for.

Other files refer to an entry by its number, and `epf undo` removes whatever carries that number. So a number
must never be used twice, even if `history.parquet` is lost or replaced by an older copy. The last number is
therefore also kept in a file of its own.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import pandas as pd

from epf_cli.cache.batch import Change
from epf_cli.cache.folder import Cache
from epf_cli.cache.parquet import DamagedFileError, read_stored
from epf_cli.data.stored import VersionSummary
from epf_cli.market import clock

LOST = "lost"
"""The kind of the entry that stands in for those that a lost history had. It belongs to every market."""

_TIME = "datetime64[us, UTC]"
_COLUMNS = {
    "number": "int64",
    "time": _TIME,
    "market": "str",
    "kind": "str",
    "origin": "str",
    "new": "int64",
    "replaced": "int64",
    "unchanged": "int64",
    "undone": _TIME,
    "latest_version": _TIME,
    "premature": "int64",
}


@dataclass(eq=False)
class HistoryEntry:
    """One entry of the history. It may be stored in several steps, as a long fetch is."""

    origin: str
    """The files or the service."""
    number: int | None = field(default=None, init=False)
    """Given when its first step is stored."""
    kind: ClassVar[str]


class Import(HistoryEntry):
    kind = "import"


class Vouching(HistoryEntry):
    kind = "vouch"


class Fetch(HistoryEntry):
    """A plain fetch. It is entered even if nothing came, since that proves a later value to be late."""

    kind = "fetch"


class Backfill(HistoryEntry):
    """A fetch of days that the user has named."""

    kind = "backfill"


class CacheHistory:
    """The entries of all markets. The caller holds the cache's lock."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.path = cache.path / "history.parquet"
        self._last_number_path = cache.path / "last_entry.parquet"

    @cached_property
    def entries(self) -> pd.DataFrame:
        """Oldest first. A `LOST` entry is added if the cache refers to entries that the file lacks."""
        listed = _last_number(self._stored)
        if self._noted_last_number is not None and self._noted_last_number <= listed:
            return self._stored
        last, latest_version = self._search_files()
        if (last := max(last, self._noted_last_number or 0)) <= listed:
            return self._stored
        # Some of the lost entries' versions may be premature. Only reading them can tell.
        summary = VersionSummary(latest_version, premature=1)
        lost = _entry(last, clock.now(), "", LOST, f"entries {listed + 1} to {last}", Change(), summary)
        return pd.concat([self._stored, lost], ignore_index=True)

    def standing(self, market: str) -> pd.DataFrame:
        """A market's entries that have not been undone."""
        return _standing(self.entries, market)

    def version_summary(self, market: str) -> VersionSummary:
        """For a market that has versions. If the history does not know of them, they must all be read."""
        entries = _standing(self._stored, market)
        is_outdated = (self._noted_last_number or 0) > _last_number(self._stored)
        if pd.isna(latest := entries["latest_version"].max()) or is_outdated:
            return VersionSummary(datetime.max.replace(tzinfo=UTC), premature=1)
        return VersionSummary(latest, int(entries["premature"].sum()))

    def number_of(self, arrival: HistoryEntry) -> int:
        if arrival.number is None:
            arrival.number = _last_number(self.entries) + 1
        return arrival.number

    def with_entry(
        self, arrival: HistoryEntry, market: str, change: Change, versions: VersionSummary
    ) -> pd.DataFrame:
        """The entries, with this step of an arrival added to its earlier steps."""
        number, time = self.number_of(arrival), clock.now()
        earlier = self.entries[self.entries["number"] == number]
        for step in earlier.itertuples():
            time = step.time
            change += Change(step.new, step.replaced, step.unchanged)
            latest = max(filter(pd.notna, [versions.latest, step.latest_version]), default=None)
            versions = VersionSummary(latest, versions.premature + step.premature)
        entry = _entry(number, time, market, arrival.kind, arrival.origin, change, versions)
        return pd.concat([self.entries.drop(earlier.index), entry]).sort_values("number", ignore_index=True)

    def files(self, entries: pd.DataFrame) -> dict[Path, pd.DataFrame]:
        """What to write to store these entries, together with the changes that they describe."""
        return {self.path: entries, self._last_number_path: pd.DataFrame({"number": [_last_number(entries)]})}

    @cached_property
    def _stored(self) -> pd.DataFrame:
        if not self.path.exists():
            return pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)
        return read_stored(self.path, list(_COLUMNS)).astype(_COLUMNS)

    @cached_property
    def _noted_last_number(self) -> int | None:
        """None if its file is missing, as in a cache from epf 0.2.0, or damaged. The next write mends it."""
        with suppress(FileNotFoundError, DamagedFileError):
            return _last_number(read_stored(self._last_number_path, ["number"]))
        return None

    def _search_files(self) -> tuple[int, datetime | None]:
        """The highest number that any file refers to, and when the newest version became known."""
        folder = self._cache.path
        numbers = [int(path.stem) for path in folder.glob("replaced/*.parquet") if path.stem.isdecimal()]
        moments = []
        for path in folder.glob("markets/*/vouched.parquet"):
            with suppress(DamagedFileError):
                numbers += read_stored(path, ["entry"])["entry"].unique().tolist()
        for path in folder.glob("markets/*/versions/*/*/????-??.parquet"):
            with suppress(DamagedFileError):
                rows = read_stored(path, ["entry", "known_from"])
                numbers += rows["entry"].unique().tolist()
                moments += rows["known_from"].nlargest(1).tolist()
        return max(numbers, default=0), max(moments, default=None)


def _entry(
    number: int, time: datetime, market: str, kind: str, origin: str, change: Change, versions: VersionSummary
) -> pd.DataFrame:
    cells = {"number": number, "time": time, "market": market, "kind": kind, "origin": origin, **vars(change)}
    cells |= {"undone": None, "latest_version": versions.latest, "premature": versions.premature}
    return pd.DataFrame({name: pd.Series([cells[name]], dtype=dtype) for name, dtype in _COLUMNS.items()})


def _last_number(entries: pd.DataFrame) -> int:
    return int(entries["number"].to_numpy().max(initial=0))


def _standing(entries: pd.DataFrame, market: str) -> pd.DataFrame:
    belongs = (entries["market"] == market) | (entries["kind"] == LOST)
    return entries[belongs & entries["undone"].isna()]
