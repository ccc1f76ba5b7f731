"""The options that spread trials and backtests over cores or a cluster."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from epf_cli.errors import BadInputError

if TYPE_CHECKING:
    from epf_cli.evaluation.workers import Workers

_PANEL = "Where to compute"
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})")

Jobs = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Processes on this machine.", rich_help_panel=_PANEL)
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
        return Workers(jobs or cpu_count())
    if jobs:
        raise BadInputError("Give either --jobs or --scheduler: a cluster has its own number of workers.")
    address = _ADDRESS.fullmatch(scheduler)
    if not address or int(address[1]) >= 2**16:
        raise BadInputError(f"--scheduler {scheduler!r} is not an address. Type it like tcp://HOST:8786.")
    return Workers(scheduler=scheduler)
