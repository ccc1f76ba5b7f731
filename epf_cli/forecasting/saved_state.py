"""A memo that outlives the process, so that tomorrow's forecast starts where today's ended."""

import hashlib
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

import epf_cli
from epf_cli.cache.files import replacing
from epf_cli.cache.store import Store
from epf_cli.models.memo import Arrays, Memo

_KEPT_DAYS = 14
_MOST_BYTES = 2**30


class SavedMemo(Memo):
    """Plain arrays, never pickles. A file that cannot be read or written only means computing again."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._folder = store.path / "memo"
        self._pruned = False

    def recall_saved(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        return self.recall(key, lambda: self._read_or_compute(key, compute))

    def _read_or_compute(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        path = self._folder / f"{hashlib.sha256(f'{_version()} {key}'.encode()).hexdigest()[:32]}.npz"
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
            with suppress(OSError):
                path.touch()
            return arrays
        arrays = compute()
        with suppress(OSError):
            self._prune()
            with replacing(path, durable=False) as scratch, scratch.open("wb") as sink:
                np.savez(sink, allow_pickle=False, **arrays)
        return arrays

    def _prune(self) -> None:
        if self._pruned:
            return
        self._pruned = True
        files = sorted(((path.stat(), path) for path in self._folder.glob("*")), key=lambda f: -f[0].st_mtime)
        total = 0
        for status, path in files:
            total += status.st_size
            if total > _MOST_BYTES or time.time() - status.st_mtime > _KEPT_DAYS * 86_400:
                path.unlink()


@cache
def _version() -> str:
    """A hash of the code behind the numbers, which unlike a version number cannot be left unchanged."""
    package, digest = Path(epf_cli.__file__).parent, hashlib.sha256()
    for folder in ("market", "features", "models", "forecasting"):
        for path in sorted((package / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
