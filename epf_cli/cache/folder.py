"""The cache folder: its format version, its lock and its settings. docs/cache.md describes the layout."""

import errno
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from epf_cli.cache.files import finish_commit, is_half_written, write_text
from epf_cli.cache.location import cache_path
from epf_cli.cache.settings import Settings, read_toml
from epf_cli.errors import BadInputError, EpfError

FORMAT = 2
_FORMAT_TEXT = json.dumps({"format": FORMAT})
LOCK_WAIT_SECONDS = 300
CANNOT_WRITE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.EDQUOT)


class Cache:
    """Opening a cache creates nothing; the first write does."""

    def __init__(self, path: Path | str | None = None) -> None:
        self.path = cache_path(path)
        self._format_file = self.path / "format.json"
        if self.path.exists() and not self.path.is_dir():
            raise BadInputError(f"The cache {self.path} is a file. Give --cache a folder.")
        self._check_format()

    @property
    def settings_file(self) -> Path:
        return self.path / "epf.toml"

    @cached_property
    def settings(self) -> Settings:
        return read_toml(self.settings_file, Settings) if self.settings_file.exists() else Settings()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the lock, with any interrupted write completed. May be nested."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._locked():
            # Format 2 only adds files, which an older epf would not keep in step with the values.
            if self._check_format() < FORMAT:
                write_text(_FORMAT_TEXT + "\n", self._format_file)
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keeps writers out, so that several files are read as of one moment."""
        with ExitStack() as stack:
            if self._format_file.exists():
                try:
                    stack.enter_context(self._locked())
                except OSError as error:
                    # Whoever cannot take the lock cannot write either, and may still read.
                    if error.errno not in CANNOT_WRITE:
                        raise
                    if is_half_written(self.path):
                        raise EpfError(
                            f"A write to {self.path} was interrupted, and cannot be completed: {error}. "
                            "Nothing is lost. Any epf command that may write there will complete it."
                        ) from None
            yield

    @cached_property
    def _lock(self) -> FileLock:
        return FileLock(self.path / ".lock", timeout=LOCK_WAIT_SECONDS)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._lock.acquire()
        except Timeout:
            raise EpfError(f"Another epf is still writing to {self.path}. Try again when it ends.") from None
        try:
            self._check_format()  # A newer epf may have held the lock.
            finish_commit(self.path)
            yield
        finally:
            self._lock.release()

    def _check_format(self) -> int:
        """The cache's format, or 0 if nothing has been written yet."""
        try:
            found = int(json.loads(self._format_file.read_bytes())["format"])
        except FileNotFoundError:
            return 0
        except (ValueError, KeyError, TypeError):
            raise EpfError(
                f"{self._format_file} is damaged. Restore it from a backup or, if no newer epf has used this "
                f"cache, write {_FORMAT_TEXT} into it."
            ) from None
        if found > FORMAT:
            raise BadInputError(
                f"The cache {self.path} has format {found}, and this epf reads up to {FORMAT}. Upgrade epf."
            )
        return found
