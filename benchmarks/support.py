"""What the benchmarks share: the real data, scratch caches, timing and Markdown tables."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from pathlib import Path

import pandas as pd

from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.cli.shared import STALE_EXIT_CODE
from epf_cli.sources.importing import import_files

TRACKS = {
    "history": ("de/market.parquet",),
    "outlook": ("de/market.parquet", "de/weather.parquet", "de/outlook_simulated.parquet"),
    "exaa": ("de/market.parquet", "de/weather.parquet", "de/outlook_simulated.parquet", "de/exaa.parquet"),
}
"""What is imported for each track. The outlooks are simulated."""
TRACK_DAYS = (date(2024, 1, 1), date(2024, 12, 25))
OPEN_MARKETS = ("NP", "PJM", "BE", "FR", "DE")
# A child starts with its parent's peak memory, so commands are started from this small process.
_STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
exit_code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(exit_code, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def reference(name: str) -> Path:
    """A file of the real data, such as de/market.parquet."""
    if not os.environ.get("EPF_REFERENCE_DATA"):
        sys.exit("Set EPF_REFERENCE_DATA to the folder of real data; docs/accuracy.md says what it holds.")
    return Path(os.environ["EPF_REFERENCE_DATA"]) / "data" / name


@contextmanager
def scratch_store(market: str, *names: str, settings: str = "") -> Iterator[Store]:
    """A cache that holds these files of the real data, and is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="epf-benchmark-") as folder:
        (Path(folder) / "epf.toml").write_text(settings, "utf-8")
        store = Store(Cache(folder), market)
        import_files(store, [reference(name) for name in names])
        yield store


def open_market(name: str, holidays: str | None = None) -> AbstractContextManager[Store]:
    """A market of the open benchmark. Its days all have 24 hours, so its clock counts as UTC."""
    settings = '[markets.OPEN]\ntimezone = "UTC"\n' + (f'holidays = "{holidays}"' if holidays else "")
    return scratch_store("OPEN", f"lago/{name}.parquet", settings=settings)


def timed_command(store: Store, *arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one `epf` command, as a whole process. Needs Linux."""
    line = [sys.executable, "-m", "epf_cli", *map(str, arguments)]
    line += ["--cache", str(store.cache.path), "--market", store.market.name]
    # Run from elsewhere, so that it is the installed copy, with its bytecode, that is timed.
    done = subprocess.run(
        [sys.executable, "-c", _STOPWATCH, *line], stdout=subprocess.PIPE, cwd=store.cache.path
    )
    exit_code, seconds, kilobytes = map(float, done.stdout.split())
    if exit_code not in (0, STALE_EXIT_CODE):
        sys.exit(f"Failed: {' '.join(line)}")
    return seconds, kilobytes / 1024


def run_parts(*parts: Callable[[], None]) -> None:
    """Those that the command line names, or all."""
    names = sys.argv[1:]
    for part in parts:
        if not names or part.__name__ in names:
            part()


def print_table(title: str, rows: pd.DataFrame | list[dict[str, object]], digits: int = 2) -> None:
    table = pd.DataFrame(rows)
    cells = table.map(lambda v: "" if pd.isna(v) else f"{v:.{digits}f}" if isinstance(v, float) else str(v))
    lines = [list(map(str, table.columns)), ["---"] * table.shape[1], *cells.to_numpy().tolist()]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
