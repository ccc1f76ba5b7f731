"""What the benchmarks share: the real data, scratch caches, timing and Markdown tables."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd

from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.cli.shared import STALE_EXIT_CODE
from epf_cli.data.dataset import MarketData
from epf_cli.market.neighbours import neighbours_of
from epf_cli.sources.importing import import_files

TRACKS = {
    "history": ("de/market.parquet",),
    "outlook": ("de/market.parquet", "de/weather.parquet", "de/outlook_simulated.parquet"),
    "exaa": ("de/market.parquet", "de/weather.parquet", "de/outlook_simulated.parquet", "de/exaa.parquet"),
}
"""What is imported for each track. The outlooks are simulated."""
TRACK_DAYS = (date(2024, 1, 1), date(2024, 12, 25))
EUROPE_SCORED = ("DE", "FR", "NL", "AT", "PL", "RO")
EUROPE_DAYS = (date(2024, 1, 1), date(2024, 12, 24))
OPEN_MARKETS = ("NP", "PJM", "BE", "FR", "DE")
OPEN_TEST_DAYS = 728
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


def open_market(name: str) -> AbstractContextManager[Store]:
    """A market of the open benchmark. Its days all have 24 hours, so its clock counts as UTC."""
    settings = '[markets.OPEN]\ntimezone = "UTC"\n'
    return scratch_store("OPEN", f"lago/{name}.parquet", settings=settings)


def europe_zones() -> list[str]:
    return sorted(path.stem for path in reference("europe").glob("*.parquet") if "outlook" not in path.stem)


@contextmanager
def europe_store(zone: str) -> Iterator[Store]:
    """A zone of the Europe track, in a cache that holds its neighbours too. The outlooks are simulated."""
    with scratch_store(zone, f"europe/{zone}.parquet", f"europe/{zone}_outlook_simulated.parquet") as store:
        add_neighbours(store, outlooks=True)
        yield store


def add_neighbours(store: Store, outlooks: bool, zones: Iterable[str] = ()) -> None:
    for zone in set(zones or neighbours_of(store.market.name)).intersection(europe_zones()):
        names = [zone, *[f"{zone}_outlook_simulated"] * outlooks]
        import_files(Store(store.cache, zone), [reference(f"europe/{name}.parquet") for name in names])


def with_synthetic_outlook(data: MarketData, pattern: str, first_day: date) -> MarketData:
    """With one outlook of the columns that match, for the forecast from `first_day`.

    It only says which columns that forecast's past days get a synthetic outlook of, in years that have no
    archive. Its values are those of two weeks before.
    """
    issued, week = pd.Timestamp(first_day, tz="UTC") - pd.Timedelta(hours=19), pd.Timedelta(days=7)
    values = data.hourly.filter(regex=pattern)[issued - 2 * week : issued]
    outlook = values.set_axis(values.index + 2 * week).head(200).reset_index().assign(issued=issued)
    return replace(data, outlooks=outlook)


def timed_command(store: Store, *arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one `epf` command, as a whole process. Needs Linux.

    `EPF_PYTHON` may name the Python of another installation, to time that one.
    """
    line = [os.environ.get("EPF_PYTHON", sys.executable), "-m", "epf_cli", *map(str, arguments)]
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
