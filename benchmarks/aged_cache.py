"""Whether a year of daily fetches and revisions makes a cache slow."""

import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import time_machine

from benchmarks.support import print_table, reference, timed_command
from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.folder import Cache
from epf_cli.cache.history import Fetch
from epf_cli.cache.store import Store
from epf_cli.data.catalogue import Kind, kind_of, schedule_of
from epf_cli.market import clock

_MORNINGS = pd.date_range("2024-01-01 11:15", "2024-12-30 11:15", tz="Europe/Berlin")
# How often each runs, and its line. The quickest run counts.
_COMMANDS = {
    "evaluate, four weeks, the first time": (1, "evaluate"),
    "the same, repeated": (3, "evaluate"),
    "evaluate --model naive": (3, "evaluate", "--model", "naive"),
    "forecast --issued, repeated": (3, "forecast", "--issued", "2024-12-30T11:30"),
    "status": (3, "status"),
    "prepare": (3, "prepare"),
}


def age(store: Store) -> None:
    """Each morning brings the last week again, with the measured values of its last two days revised."""
    table, random = (
        pd.read_parquet(reference("de/market.parquet")).set_index("time"),
        np.random.default_rng(0),
    )
    measured = [name for name in table if kind_of(name) is Kind.ACTUAL]
    for number, now in enumerate(_MORNINGS):
        recent = table[now - timedelta(days=7 if number else 3 * 365) : now + timedelta(days=2)].copy()
        for name in recent:
            end = schedule_of(name, store.market, {}).end(now, store.market.timezone)
            recent.loc[clock.hour_start(end) :, name] = np.nan
        young = recent.loc[now - timedelta(days=2) :, measured]
        recent.loc[young.index, measured] = (young * random.normal(1, 0.01, young.shape)).round()
        with time_machine.travel(now.timestamp(), tick=False):
            store.add([Batch("smard", Resolution.HOUR, recent)], Fetch("smard"))


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="epf-benchmark-") as folder:
        aged, fresh = (Store(Cache(Path(folder) / name), "DE") for name in ("aged", "fresh"))
        age(aged)
        fresh.add(aged.values())
        files = [sum(path.is_file() for path in store.cache.path.rglob("*")) for store in (aged, fresh)]
        rows = []
        for label, (runs, *line) in _COMMANDS.items():
            old, new = (min(timed_command(store, *line)[0] for _ in range(runs)) for store in (aged, fresh))
            rows.append({"command": label, "aged (s)": old, "fresh (s)": new, "ratio": old / new})
    print_table(
        f"A year of daily fetches ({files[0]} files) against the same values at once ({files[1]})", rows
    )


if __name__ == "__main__":
    main()
