"""Every downloaded step, for the places of all zones: a file a month, outside any market's folder."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pandas as pd

from epf_cli.cache.files import write_parquet
from epf_cli.cache.folder import Cache
from epf_cli.cache.parquet import read_stored, stored_columns
from epf_cli.sources.services.places import Place

KEYS = ["run", "step", "issued"]
COARSE_HOURS = 6
"""Every run has steps this far apart. Values are interpolated over no longer a gap."""
VARIABLES = {"temperature": "temperature", "wind_speed_100m": "wind at 100 m", "radiation_sum": "radiation"}
"""What is kept of a step, and what messages call it. The units are °C, m/s, and Wh/m² since the run began."""


def archive_columns(places: Sequence[Place]) -> list[str]:
    return [f"{place.name}__{variable}" for variable in VARIABLES for place in places]


@dataclass(frozen=True)
class HeldRun:
    steps: frozenset[int] = frozenset()
    issued: datetime | None = None
    """None if only its first hours were taken, to stand in for past weather."""

    def reaches(self, hours: int) -> bool:
        return self.steps.issuperset(range(0, hours + 1, COARSE_HOURS))


class Archive:
    def __init__(self, cache: Cache) -> None:
        self._cache, self._folder = cache, cache.path / "weather" / "ecmwf"
        self._late_path = self._folder / "late.parquet"

    def runs(self) -> dict[datetime, HeldRun]:
        """By the hour that each is named for, oldest first."""
        found = {}
        with self._cache.reading():
            tables = [read_stored(path, KEYS) for path in sorted(self._folder.glob("????-??.parquet"))]
        for table in tables:
            steps, issued = table["step"].to_numpy(), table.groupby("run")["issued"].min()
            for run, rows in table.groupby("run").indices.items():
                moment = None if pd.isna(issued[run]) else issued[run].to_pydatetime()
                found[run.to_pydatetime()] = HeldRun(frozenset(steps[rows].tolist()), moment)
        return found

    def add(self, steps: pd.DataFrame) -> None:
        """Rows with the `KEYS` and the server's columns."""
        with self._cache.writing():
            for path, rows in steps.groupby(steps["run"].map(self._path)):
                if path.exists():
                    rows = pd.concat([read_stored(path), rows]).drop_duplicates(["run", "step"], keep="last")
                write_parquet(rows.sort_values(["run", "step"]), path)

    def steps(self, runs: Collection[datetime], columns: Sequence[str]) -> dict[datetime, pd.DataFrame]:
        """For each run, these columns by step. A place that is newer than the run has no values."""
        found = {}
        for path in sorted(set(map(self._path, runs))):
            with self._cache.reading():
                held = set(stored_columns(path))
                table = read_stored(path, ["run", "step", *filter(held.__contains__, columns)])
            for run, rows in table[table["run"].isin(runs)].groupby("run"):
                found[run.to_pydatetime()] = rows.set_index("step").reindex(columns=columns).astype(float)
        return found

    def incomplete_steps(self, run: datetime, place: Place) -> set[int]:
        """The stored steps of a run at which a place lacks a variable, because its field was missing."""
        table = self.steps([run], archive_columns([place]))[run]
        return set(table.index[table.isna().any(axis="columns")])

    def late_runs(self) -> set[datetime]:
        """Those that a fetch asked for in vain after their usual time."""
        if not self._late_path.exists():
            return set()
        return set(read_stored(self._late_path, ["run"])["run"].dt.to_pydatetime())

    def note_late(self, runs: Iterable[datetime]) -> None:
        with self._cache.writing():
            write_parquet(pd.DataFrame({"run": sorted({*self.late_runs(), *runs})}), self._late_path)

    def _path(self, run: datetime) -> Path:
        return self._folder / f"{run:%Y-%m}.parquet"
