"""Getting between a command and its files."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pandas as pd

from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from tests.support import ROOT, prices

_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
_watchers = []


@cache
def _install_hook():
    def hook(event, arguments):
        if _watchers and (
            event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        ):
            watcher = _watchers.pop()  # What it does itself is not watched.
            try:
                watcher(event, arguments)
            finally:
                _watchers.append(watcher)

    sys.addaudithook(hook)


@contextmanager
def before_each_change(folder, act):
    """Calls `act(event, path, empties)` just before this process changes anything within a folder."""

    def watcher(event, arguments):
        # `rmtree` names what it removes from within the folder that holds it.
        name = str(arguments[0])
        if name.startswith(str(folder)) or (
            event in ("os.remove", "os.rmdir") and not Path(name).is_absolute()
        ):
            act(event, Path(name), event == "open" and bool(arguments[2] & os.O_TRUNC))

    _install_hook()
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.clear()


def remains_of_kills(folder, command):
    """Runs a command, and returns a copy of each state in which a kill could have left the folder."""
    states = {}

    def keep(event, path, empties):
        files = {one.relative_to(folder): one.read_bytes() for one in folder.rglob("*") if one.is_file()}
        if empties:
            files[path.relative_to(folder)] = b""
        lasting = frozenset(
            (name, data) for name, data in files.items() if name.suffix not in (".part", ".lock", "")
        )
        states.setdefault(lasting, files)

    with before_each_change(folder, keep):
        command()
    copies = [folder.with_name(f"killed-{number}") for number in range(len(states))]
    for copy, files in zip(copies, states.values(), strict=True):
        for name, data in files.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(data)
    return copies


def held(folder, market=None):
    """All the values and outlooks that the next command finds, in a form that can be compared."""
    store = Store(Cache(folder), market)
    batches = [*store.values(), *store.outlooks("*")]
    return [(batch.source, batch.resolution, batch.values.to_csv()) for batch in batches]


def three_tables(folder, seed=0):
    """Files that go to three places in the cache."""
    hours, quarters = (
        prices("2024-01-30", "2024-01-31", seed=seed),
        prices("2024-02-01", "2024-02-01", 15, seed=seed),
    )
    outlook = hours.rename(columns={"price": "north__wind_speed"}).assign(
        issued=pd.Timestamp("2024-01-29T06:00Z")
    )
    paths = [folder / f"{name}-{seed}.parquet" for name in ("hours", "quarters", "outlook")]
    for table, path in zip((hours, quarters, outlook), paths, strict=True):
        table.to_parquet(path)
    return paths


def started(epf, *arguments, env=(), prefix=(), **options):
    """The command as a process of its own."""
    line = [*prefix, sys.executable, "-m", "epf_cli", *map(str, arguments)]
    line += ["--cache", str(epf.cache), "--market", epf.market]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen(line, env=os.environ | {"PYTHONPATH": str(ROOT)} | dict(env), **options)


def ended(process):
    """Its exit code, output and messages."""
    output, messages = process.communicate(timeout=120)
    assert b"Traceback" not in messages, messages.decode(errors="replace")
    return process.returncode, output, messages.decode(errors="replace")


def restore(copy, folder):
    shutil.rmtree(folder)
    shutil.copytree(copy, folder)
