"""Writing files so that a reader, or the next run after a crash, finds the old or the new, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

_STAGING, _COMMITTED = ".staging", ".committed"
_REMOVED = ".removed"


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a scratch path, which becomes `path` once the block has written it without an error.

    Unless `durable`, a power cut may leave it damaged.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.part")
    try:
        yield scratch
        if durable:
            _flush(scratch)
        scratch.replace(path)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error  # Not the scratch's name.
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(text: str, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8")


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as scratch:
        table.to_parquet(scratch, index=False, write_page_checksum=True)


def write_together(folder: Path, tables: Mapping[Path, pd.DataFrame | None]) -> None:
    """Writes all the tables, at paths within `folder`, or none. The caller holds the lock.

    None in place of a table removes the file.

    The files are first written to a staging folder. Renaming that folder is the commit: from then on
    `finish_commit` can move them into place, however often it is interrupted.
    """
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        for path, table in tables.items():
            staged = staging / path.relative_to(folder)
            if table is None:
                write_text("", staged.with_suffix(_REMOVED))
            else:
                write_parquet(table, staged)
        staging.replace(folder / _COMMITTED)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    finish_commit(folder)


def is_half_written(folder: Path) -> bool:
    return any(path.is_file() for path in (folder / _COMMITTED).rglob("*"))


def finish_commit(folder: Path) -> None:
    committed = folder / _COMMITTED
    if not committed.exists():
        return
    for staged in sorted(committed.rglob("*.parquet")):
        target = folder / staged.relative_to(committed)
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(target)
    for mark in committed.rglob(f"*{_REMOVED}"):
        (folder / mark.relative_to(committed)).with_suffix(".parquet").unlink(missing_ok=True)
    shutil.rmtree(committed)


def _flush(path: Path) -> None:
    # Windows syncs only a file that is open for writing.
    with path.open("r+b") as file:
        os.fsync(file.fileno())
