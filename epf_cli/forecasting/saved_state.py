"""A memo that outlives the process, so that tomorrow's forecast starts where today's ended."""

import hashlib
import io
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

import epf_cli
from epf_cli.cache.files import replacing
from epf_cli.cache.store import Store
from epf_cli.market import clock
from epf_cli.models.memo import Arrays, Memo

_KEPT_DAYS = 14
_MOST_BYTES = 2**30
_CHECKSUM_BYTES = 32


class SavedMemo(Memo):
    """A checksum and plain arrays, never pickles. A damaged or unwritable file costs only time."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._folder = store.path / "memo"
        self._pruned = False

    def saved(self, key: str) -> Arrays | None:
        path = self._path(key)
        with suppress(OSError):
            content = path.read_bytes()
            if hashlib.sha256(content[_CHECKSUM_BYTES:]).digest() == content[:_CHECKSUM_BYTES]:
                with suppress(OSError):
                    path.touch()
                return dict(np.load(io.BytesIO(content[_CHECKSUM_BYTES:]), allow_pickle=False))
        return None

    def save(self, key: str, arrays: Arrays) -> None:
        with suppress(OSError):
            self._prune()
            packed = io.BytesIO()
            np.savez(packed, allow_pickle=False, **arrays)
            with replacing(self._path(key), durable=False) as scratch:
                scratch.write_bytes(hashlib.sha256(packed.getvalue()).digest() + packed.getvalue())

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(f'{_version()} {key}'.encode()).hexdigest()[:32]}.bin"

    def _prune(self) -> None:
        if self._pruned:
            return
        self._pruned = True
        files = sorted(((path.stat(), path) for path in self._folder.glob("*")), key=lambda f: -f[0].st_mtime)
        total = 0
        for status, path in files:
            total += status.st_size
            if total > _MOST_BYTES or clock.now().timestamp() - status.st_mtime > _KEPT_DAYS * 86_400:
                path.unlink()


@cache
def _version() -> str:
    """A hash of what makes the numbers: the code, its fitted constants, Python and the libraries."""
    package, digest = Path(epf_cli.__file__).parent, hashlib.sha256(sys.version.encode())
    for folder in ("market", "data", "features", "models", "papers", "forecasting", "evaluation"):
        for path in sorted((package / folder).rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                digest.update(path.read_bytes())
    # These folders have the version in their names, and listing them is far quicker than reading them.
    libraries = {path.name for folder in sys.path for path in Path(folder).glob("*.*-info")}
    digest.update(repr(sorted(libraries)).encode())
    return digest.hexdigest()
