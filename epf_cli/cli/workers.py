"""The options that spread trials and backtests over cores or a cluster, and the progress of a search."""

import re
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from epf_cli.cli.shared import progress
from epf_cli.errors import BadInputError

if TYPE_CHECKING:
    from epf_cli.evaluation.workers import Workers

T = TypeVar("T")

_PANEL = "Where to compute"
_MOST_JOBS, _MOST_JOBS_A_CORE = 256, 2
SECONDS_BETWEEN_LINES = 20.0
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})")

Jobs = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=_MOST_JOBS,
        metavar="N",
        help="Processes on this machine; at most two a core.",
        rich_help_panel=_PANEL,
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="tcp://HOST:PORT", help="A Dask cluster instead.", rich_help_panel=_PANEL),
]


def workers(jobs: int | None, scheduler: str | None) -> "Workers":
    """Without either option, a process for each core."""
    from joblib import cpu_count

    from epf_cli.evaluation.workers import Workers

    if scheduler is None:
        # Each process holds the data and its libraries, and more of them would only run out of memory.
        return Workers(min(jobs or cpu_count(), _MOST_JOBS_A_CORE * cpu_count()))
    if jobs:
        raise BadInputError("Give either --jobs or --scheduler: a cluster has its own number of workers.")
    address = _ADDRESS.fullmatch(scheduler)
    if not address or int(address[1]) >= 2**16:
        raise BadInputError(f"--scheduler {scheduler!r} is not an address. Type it like tcp://HOST:8786.")
    return Workers(scheduler=scheduler)


def logged_progress(steps: Sequence[T], description: str) -> Iterator[T]:
    """A bar on a terminal. Elsewhere, such as in a log, a line at the start and then a few a minute."""
    if sys.stderr.isatty() or not steps:
        yield from progress(steps, description)
        return
    done, finished = 0, threading.Event()

    def say() -> None:
        typer.echo(f"{description}: {done:,} of {len(steps):,} done.", err=True)

    def keep_saying() -> None:
        while not finished.wait(SECONDS_BETWEEN_LINES):
            say()

    say()
    # One step may take minutes, so the lines cannot wait for it.
    threading.Thread(target=keep_saying, daemon=True).start()
    try:
        for step in steps:
            yield step
            done += 1
    finally:
        finished.set()
