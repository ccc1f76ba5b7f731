"""Results that need not be computed twice. Losing them costs time and changes no number."""

import hashlib
import json
import sqlite3
import sys
import zlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from cachetools import FIFOCache, LRUCache

import epf_cli
from epf_cli.cache.store import Store
from epf_cli.market import clock
from epf_cli.models.base import Arrays

T = TypeVar("T")

_MOST_BYTES_IN_MEMORY, _MOST_BYTES_ON_DISK = 2**27, 2**28
_OVERHEAD_OF_AN_ARRAY = 200
# A forest takes tens of megabytes, so only the last few fits are held.
_MOST_FITS, _MOST_TIMELINES = 8, 64
_OTHER_VERSIONS_KEPT_DAYS = 14
_WAIT_SECONDS, _PAGE_BYTES = 5, 2**14


class Memo:
    """Results in memory. A key must name all that its result depends on."""

    def __init__(self) -> None:
        self._arrays: FIFOCache[str, Arrays] = FIFOCache(_MOST_BYTES_IN_MEMORY, _size_of)
        self.fits: LRUCache[str, Any] = LRUCache(_MOST_FITS)
        self.fingerprints: LRUCache[Hashable, dict[Any, str]] = LRUCache(_MOST_TIMELINES)
        self._private: dict[type, Memo] = {}

    def for_code(self, outside_code: type | None) -> "Memo":
        """Code from outside this package may read any module or file, and nothing tells when those change.

        Its results are therefore never saved, and are kept apart from those of every other class.
        """
        return self if outside_code is None else self._private.setdefault(outside_code, Memo())

    def recall(self, key: str, compute: Callable[[], T]) -> T:
        """The result from memory, from disk, or else computed. It is kept if it is a dict of arrays."""
        result: Any = self._arrays.get(key)
        if result is None:
            with self._open():
                if (content := self.saved(key)) is not None:
                    result = _unpacked(content)
                elif type(result := compute()) is dict:
                    self.save(key, _packed(result))
            if type(result) is dict:
                with suppress(ValueError):  # It is too large to hold.
                    self._arrays[key] = result
        return result

    def saved(self, key: str) -> bytes | None:
        """What an earlier run has saved under a key."""
        return None

    def save(self, key: str, content: bytes) -> None:
        """A memo without a file does nothing."""

    @contextmanager
    def _open(self) -> Iterator[None]:
        yield


class SavedMemo(Memo):
    """A memo that outlives the process, so that tomorrow's forecast starts where today's ended.

    Its file is an SQLite table of plain bytes with a checksum, never of pickles. If the file is damaged,
    busy or not writable, that costs only time.
    """

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._path = store.path / "memo" / f"{code_version()[:16]}.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._is_open = self._is_tidy = False
        self._unsaved: list[tuple[bytes, int, bytes]] = []

    def saved(self, key: str) -> bytes | None:
        with self._open(), self._tolerant():
            if self._connection:
                digest = _digest(key)
                query = self._connection.execute("SELECT checksum, content FROM memo WHERE key = ?", [digest])
                for checksum, content in query:
                    if isinstance(content, bytes) and zlib.crc32(content, zlib.crc32(digest)) == checksum:
                        return content
        return None

    def save(self, key: str, content: bytes) -> None:
        with self._open():
            digest = _digest(key)
            self._unsaved.append((digest, zlib.crc32(content, zlib.crc32(digest)), content))

    @contextmanager
    def _open(self) -> Iterator[None]:
        """One result rests on thousands of others. They share a connection, and are written together."""
        if self._is_open:
            yield
            return
        self._is_open = True
        with self._tolerant():
            self._connection = sqlite3.connect(self._path, _WAIT_SECONDS) if self._path.exists() else None
        try:
            yield
        finally:
            if self._connection:
                self._connection.close()
            rows, self._unsaved, self._connection, self._is_open = self._unsaved, [], None, False
            if rows:
                with self._tolerant():
                    self._write(rows)

    def _write(self, rows: list[tuple[bytes, int, bytes]]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not self._is_tidy:
            self._is_tidy = True
            self._remove_other_versions()
        with closing(sqlite3.connect(self._path, _WAIT_SECONDS)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
            connection.execute(
                "CREATE TABLE IF NOT EXISTS memo (key BLOB PRIMARY KEY, checksum INT, content BLOB)"
            )
            pages, free, size = (
                connection.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
            if (pages - free) * size > _MOST_BYTES_ON_DISK:
                older_third = "SELECT rowid FROM memo ORDER BY rowid LIMIT (SELECT count(*) / 3 FROM memo)"
                connection.execute(f"DELETE FROM memo WHERE rowid IN ({older_third})")
            connection.executemany("INSERT OR REPLACE INTO memo VALUES (?, ?, ?)", rows)

    def _remove_other_versions(self) -> None:
        oldest = (clock.now() - _OTHER_VERSIONS_KEPT_DAYS * clock.DAY).timestamp()
        for path in self._path.parent.iterdir():
            if not path.name.startswith(self._path.name) and path.stat().st_mtime < oldest:
                path.unlink()

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError):
            pass
        except sqlite3.DatabaseError:  # The file is damaged, so the next write starts a new one.
            if self._connection:
                self._connection.close()
            self._connection = None
            with suppress(OSError):
                self._path.unlink()


@cache
def code_version() -> str:
    """A hash of what makes the numbers: the code, its fitted constants, Python and the libraries."""
    package, digest = Path(epf_cli.__file__).parent, hashlib.sha256(sys.version.encode())
    # The cache's code counts too, since packed outlooks are keyed by their bytes, and it unpacks them.
    for folder in ("market", "data", "cache", "features", "models", "papers", "forecasting", "evaluation"):
        for path in sorted((package / folder).rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                digest.update(path.read_bytes())
    # These folders have the version in their names, and listing them is far quicker than reading them.
    libraries = {path.name for folder in sys.path for path in Path(folder).glob("*.*-info")}
    digest.update(repr(sorted(libraries)).encode())
    return digest.hexdigest()


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()[:16]


def _size_of(arrays: Arrays) -> int:
    return sum(values.nbytes for values in arrays.values()) + _OVERHEAD_OF_AN_ARRAY * (len(arrays) + 1)


def _packed(arrays: Arrays) -> bytes:
    """A line of JSON with each array's name, type and shape, and then their bytes.

    NumPy's own formats are far too slow for a day's many small arrays.
    """
    header = _header(tuple((name, values.dtype, values.shape) for name, values in arrays.items()))
    return b"".join([header, *(values.tobytes() for values in arrays.values())])


@lru_cache(256)
def _header(fields: tuple[tuple[str, np.dtype, tuple[int, ...]], ...]) -> bytes:
    return json.dumps([(name, kind.str, shape) for name, kind, shape in fields]).encode() + b"\n"


def _unpacked(content: bytes) -> Arrays:
    end = content.index(b"\n")
    layout = _layout(content[:end])
    record = np.frombuffer(content, layout, 1, end + 1)
    return {name: record[name][0, ...].copy() for name in layout.names or ()}


@lru_cache(256)
def _layout(header: bytes) -> np.dtype:
    return np.dtype([(name, kind, tuple(shape)) for name, kind, shape in json.loads(header)])
