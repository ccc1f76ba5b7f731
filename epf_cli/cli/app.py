"""The `epf` command."""

import gc
import io
import os
import sys
import threading
from importlib import import_module
from typing import Annotated

import typer

from epf_cli import __version__
from epf_cli.cli.shared import reporting_errors

_INTERRUPTED = 130
# Each module has a `command` function and an `EXAMPLE` for the end of its help.
COMMANDS = {
    "demo": "demo",
    "run": "run",
    "status": "status",
    "fetch": "fetch",
    "import": "import_",
    "history": "history",
    "undo": "undo",
    "vouch": "vouch",
    "prepare": "prepare",
    "tune": "tune",
    "forecast": "forecast",
    "products": "products",
    "prices": "prices",
    "evaluate": "evaluate",
    "detect-anomalies": "detect_anomalies",
    "explain": "explain",
    "dispatch": "dispatch",
    "settle": "settle",
}

app = typer.Typer(
    name="epf",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Example: epf demo",
)
for name, module_name in COMMANDS.items():
    module = import_module(f"epf_cli.cli.{module_name}")
    app.command(name, epilog=f"Example: {module.EXAMPLE}")(reporting_errors(module.command))


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"epf {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Day-ahead electricity prices for the next seven days."""


def main() -> None:
    # Loading the libraries makes objects by the hundred thousand, and none of them is garbage.
    gc.set_threshold(100_000)
    # Arrow's own allocator holds on to memory that it has freed, a third of a large cache's size.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    for stream in (sys.stdout, sys.stderr):
        # A console that is not UTF-8 should lose a character, not the result.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app()
    except SystemExit as ending:
        # Python would wait for each request that is under way to time out. What had come is saved by now.
        asking = any(thread.name.startswith("ThreadPoolExecutor") for thread in threading.enumerate())
        if ending.code == _INTERRUPTED and asking:
            os._exit(_INTERRUPTED)
        gc.freeze()  # Python would search all objects for garbage once more as it ends.
        raise
