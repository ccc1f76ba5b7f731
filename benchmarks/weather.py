"""What a year of ECMWF's runs takes in the cache, for Germany and its neighbours. The weather is made up."""

import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.support import print_table
from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.market.clock import DAY, HOUR
from epf_cli.market.neighbours import neighbours_of
from epf_cli.sources.services.base import FetchContext
from epf_cli.sources.services.ecmwf import plan, zones
from epf_cli.sources.services.ecmwf.archive import Archive
from epf_cli.sources.services.ecmwf.server import ACCESS, COLUMNS
from epf_cli.sources.services.link import Channel, Link

_STEPS = sorted(plan.run_steps(1))
_LAST_RUN = datetime(2025, 12, 31, tzinfo=UTC)


def made_up_run(run: datetime, random: np.random.Generator) -> pd.DataFrame:
    """Noise, which packs no better than weather does."""
    shape = len(_STEPS), len(COLUMNS) // 3
    energy = (random.uniform(0, 250, shape) * np.diff(_STEPS, prepend=0)[:, None]).cumsum(axis=0).round()
    values = np.hstack([random.normal(10, 7, shape).round(1), random.gamma(4, 2, shape).round(1), energy])
    keys = pd.DataFrame({"run": run, "step": _STEPS, "issued": run + plan.USUALLY_OUT_AFTER})
    return keys.join(pd.DataFrame(values.astype(np.float32), columns=COLUMNS))


def store_runs(cache: Cache, runs: list[datetime]) -> None:
    """What a fetch does once it has downloaded these runs. Nothing is sent."""
    archive, link, random = Archive(cache), Link(Channel(ACCESS)), np.random.default_rng(len(runs))
    archive.add(pd.concat([made_up_run(run, random) for run in runs], ignore_index=True))
    held = archive.runs()
    contexts = [
        FetchContext(Store(cache, zone), link, runs[-1] + 10 * HOUR) for zone in ("DE", *neighbours_of("DE"))
    ]
    updates = [zones.ZoneUpdate.of(context, held, runs) for context in contexts]
    tables = zones.hourly_runs(archive, updates)
    for update in updates:
        update.context.save(update.batches(tables), update.context.scope.arrival("ecmwf"))


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="epf-benchmark-") as folder:
        cache = Cache(folder)
        store_runs(cache, [_LAST_RUN - back * DAY for back in range(364, 0, -1)])
        started = time.process_time()
        store_runs(cache, [_LAST_RUN])
        seconds, rows = time.process_time() - started, []
        for part, name in (("weather", "all zones' runs"), ("markets/DE", "DE"), ("", "the whole cache")):
            sizes = [path.stat().st_size for path in Path(folder, part).rglob("*.parquet")]
            rows.append({"part": name, "files": len(sizes), "MB": sum(sizes) / 1e6})
    print_table(f"A year of runs. Storing the last one took {seconds:.1f} s of CPU time.", rows, digits=0)


if __name__ == "__main__":
    main()
