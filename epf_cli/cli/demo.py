import shlex
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

import epf_cli

_MARKET = "SAMPLE"
_TOUR = (
    ("Import tables into the cache.", "import market.parquet weather.parquet outlooks.parquet"),
    ("Add gas and carbon prices.", "import fuels.csv"),
    ("List the imports.", "history"),
    ("Take the last one back.", "undo"),
    ("Import it again.", "import fuels.csv"),
    ("List the values that are set aside as not credible.", "vouch"),
    ("Align them, and check their quality.", "prepare"),
    ("Forecast the week after the last prices.", "forecast --issued latest -o week.csv --report week.html"),
    ("Price the exchange's products, beside a quote.", "products --issued latest --quote week-base=90"),
    (
        "List the prices for another program, and find the cheapest hours.",
        "prices --issued latest --cheapest 3 --by 07:00",
    ),
    ("See how good such forecasts were.", "evaluate --from 2025-10-06 --to 2025-11-02"),
    ("Search for a model's best settings.", "tune --model knn --jobs 1"),
    ("Find the hours that stood out.", "detect-anomalies --from 2025-07-01 -o anomalies.csv"),
    ("Say why.", "explain anomalies.csv --top 2 --report anomalies.html"),
    (
        "Schedule a gas unit and a battery, and book their bids as on the morning before the last prices.",
        "dispatch unit.toml battery.toml --issued 2025-11-20T11:30 -o schedule.csv --bids bids.csv --book",
    ),
    ("See what the auction accepted of them.", "settle -o nomination.csv"),
    (
        "Do a morning's work onto one page, as cron would.",
        "run --no-fetch --issued latest --report morning.html",
    ),
    ("See what the cache holds. The sample ends in 2025, so it is rightly called stale.", "status"),
)
_NEXT = """\
All of that was simulated. Real German data needs no account and no key:

  epf fetch --market DE
  epf forecast --market DE

Or bring your own table, with the columns time and price: epf import prices.csv --timezone Europe/Berlin"""


def sample_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(epf_cli.__file__).parent
    return package / "sample_data" if (package / "sample_data").is_dir() else package.parent / "sample_data"


def _show_head(path: Path, lines: int = 5) -> None:
    typer.secho(f"\n$ head -{lines} {path}", fg="cyan", bold=True)
    typer.echo("\n".join(path.read_text("utf-8").splitlines()[:lines]))


def command(
    context: typer.Context,
    keep: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the tour's cache, tables and pages in a new folder."),
    ] = None,
    market: Annotated[str | None, typer.Option(hidden=True)] = None,
    cache: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Take the whole tour on a simulated market, offline. Your own data is not touched."""
    from epf_cli.errors import BadInputError

    if keep and keep.exists():
        raise BadInputError(f"--keep {keep} exists already. Name a new folder.")
    with tempfile.TemporaryDirectory(prefix="epf-demo-") as scratch:
        folder = (keep or Path(scratch) / "tour").resolve()
        shutil.copytree(sample_folder(), folder, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
        (folder / "cache").mkdir()
        (folder / "epf.toml").replace(folder / "cache" / "epf.toml")
        typer.secho(
            f"A tour of epf on {_MARKET}, a simulated market. None of its numbers is real.", bold=True
        )
        with chdir(folder):
            for purpose, line in _TOUR:
                typer.secho(f"\n# {purpose}\n$ epf {line}", fg="cyan", bold=True)
                arguments = [*shlex.split(line), "--market", _MARKET, "--cache", "cache"]
                if exit_code := context.find_root().command.main(arguments, "epf", standalone_mode=False):
                    raise typer.Exit(exit_code)
                if "--bids" in arguments:
                    _show_head(Path(arguments[arguments.index("--bids") + 1]))
    typer.echo(
        f"\nThe tables and pages are in {folder}." if keep else "\nTo keep the pages: epf demo --keep tour"
    )
    typer.echo(_NEXT)


EXAMPLE = "epf demo --keep tour"
