"""Seconds and memory of every command, as a whole process, at three sizes. Takes about five minutes.

The largest is simulated, by stretching the real data: twelve years by the quarter hour, 90 weather columns,
and three years of four ten-day outlooks a day. Name sizes to run only those: `... benchmarks.scale tenfold`.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.support import TRACKS, print_table, reference, timed_command
from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.cli.demo import sample_folder

_WEATHER_COLUMNS, _OUTLOOK_HOURS, _OUTLOOK_YEARS = 90, 240, 3
# A whole number of weeks, about as long as the real data.
_SHIFT = pd.Timedelta(weeks=313)


def _sample(store: Store) -> list[Path]:
    names = ("market.parquet", "weather.parquet", "outlooks.parquet", "fuels.csv")
    return [sample_folder() / name for name in names]


def _real(store: Store) -> list[Path]:
    return [reference(name) for name in TRACKS["outlook"]]


def _tenfold(store: Store) -> list[Path]:
    """Stores all the outlooks but the last month's, which is left to be imported with the rest."""
    market, weather = (pd.read_parquet(path).set_index("time") for path in _real(store)[:2])
    random = np.random.default_rng(0)
    names = [weather.columns[n % weather.shape[1]] for n in range(_WEATHER_COLUMNS)]
    weather = weather[names].set_axis([f"p{n}{name}" for n, name in enumerate(names)], axis="columns")
    tables = {"market": _doubled(market).resample("15min").ffill(), "weather": _doubled(weather)}
    months = _outlooks(weather, random)
    tables["outlooks"] = next(months)
    for month in months:
        store.add([Batch("import", Resolution.HOUR, month)])
    for name, table in tables.items():
        table.reset_index().to_parquet(store.cache.path / f"{name}.parquet")
    return [store.cache.path / f"{name}.parquet" for name in tables]


def _doubled(table: pd.DataFrame) -> pd.DataFrame:
    earlier = table.shift(freq=-_SHIFT)
    return pd.concat([earlier[earlier.index < table.index[0]], table])


def _outlooks(weather: pd.DataFrame, random: np.random.Generator) -> Iterator[pd.DataFrame]:
    """A month at a time, newest first: the weather that came, with noise."""
    issues = pd.date_range(end=weather.index[-1], periods=_OUTLOOK_YEARS * 365 * 4, freq="6h")
    leads = pd.timedelta_range("1h", periods=_OUTLOOK_HOURS, freq="h")
    for _, month in sorted(issues.groupby(issues.strftime("%Y-%m")).items(), reverse=True):
        issued = month.repeat(len(leads))
        times = issued + np.tile(leads, len(month))
        values = weather.reindex(times, method="ffill")
        values = values * (1 + 0.05 * random.standard_normal(values.shape, np.float32))
        yield values.round(1).set_axis(pd.MultiIndex.from_arrays([issued, times], names=["issued", "time"]))


# The market, how its files are made, and a day whose following week has prices.
_SIZES = {
    "sample": ("SAMPLE", _sample, "2025-10-22"),
    "real": ("DE", _real, "2024-12-18"),
    "tenfold": ("DE", _tenfold, "2024-12-18"),
}


def _commands(files: list[Path], day: str) -> dict[str, list[object]]:
    issued = ["--issued", f"{day}T11:30"]
    week_before = f"{pd.Timestamp(day) - pd.Timedelta(days=6):%Y-%m-%d}"
    return {
        "import": ["import", *files],
        "status": ["status"],
        "prepare": ["prepare"],
        "forecast, the first": ["forecast", *issued],
        "forecast, again": ["forecast", *issued, "-o", "week.parquet"],
        "explain a forecast": ["explain", "week.parquet"],
        "dispatch": ["dispatch", sample_folder() / "unit.toml", *issued, "--gas", 35, "--co2", 70],
        "run, without fetching": ["run", "--no-fetch", *issued],
        "evaluate a week": ["evaluate", "--from", week_before, "--to", day],
        "detect-anomalies, a year": ["detect-anomalies", "--from", f"{day[:4]}-01-01", "-o", "odd.parquet"],
        "explain anomalies": ["explain", "odd.parquet", "--top", 5],
        "tune knn, 2 trials": ["tune", "--model", "knn", "--trials", 2, "--jobs", 1],
    }


def _measured(size: str) -> dict[str, str]:
    market, make, day = _SIZES[size]
    with tempfile.TemporaryDirectory(prefix="epf-benchmark-") as folder:
        (cache := Path(folder) / "cache").mkdir()
        shutil.copy(sample_folder() / "epf.toml", cache)
        for asset in ("unit.toml", "battery.toml"):
            shutil.copy(sample_folder() / asset, folder)
        store, cells = Store(Cache(cache), market), {}
        for name, arguments in _commands(make(store), day).items():
            cells[name] = "{:.1f} s, {:.0f} MB".format(*timed_command(store, *arguments))
            print(size, name, cells[name], file=sys.stderr)
        return cells


def main() -> None:
    table = pd.DataFrame({size: _measured(size) for size in sys.argv[1:] or _SIZES})
    print_table("Time and peak memory of a whole process", table.reset_index(names="command"))


if __name__ == "__main__":
    main()
