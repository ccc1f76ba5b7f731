import copy
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from epf_cli.cli.app import app
from epf_cli.sources.cells import read_sheet
from epf_cli.sources.keys import has_time_column
from epf_cli.sources.tables import typed

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "sample_data"
SAMPLE_FILES = [
    SAMPLE / name for name in ("market.parquet", "weather.parquet", "outlooks.parquet", "fuels.csv")
]
QUANTILES = ["q05", "q10", "q25", "q50", "q75", "q90", "q95"]


def _app_with_only(command):
    """Typer builds every command's options at each call, which took a tenth of a small test's time."""
    narrowed = copy.copy(app)
    narrowed.registered_commands = [one for one in app.registered_commands if one.name == command]
    return narrowed if narrowed.registered_commands else app


@dataclass
class Epf:
    """Runs a command in this process, and checks its exit code unless that is None."""

    cache: Path
    market: str = "DE"

    def __call__(self, command, *arguments, exit_code=0):
        line = [command, "--cache", str(self.cache), "--market", self.market, *map(str, arguments)]
        result = CliRunner().invoke(_app_with_only(command), line, catch_exceptions=False)
        assert exit_code in (None, result.exit_code), result.output
        return result

    def table(self, *arguments, exit_code=0):
        path = self.cache.parent / "table.parquet"
        self(*arguments, "-o", path, exit_code=exit_code)
        return pd.read_parquet(path)

    def summary(self, *arguments, exit_code=0):
        return json.loads(self(*arguments, "--json", exit_code=exit_code).stdout)

    def refusal(self, *arguments):
        """The message of a command that must be refused, and must leave the cache as it was."""
        before = self.files()
        result = self(*arguments, exit_code=2)
        assert self.files() == before
        return result.stderr

    def add(self, table, *arguments):
        path = self.cache.parent / "added.parquet"
        table.to_parquet(path, index=False)
        return self.summary("import", path, *arguments)

    def files(self, pattern="**/*"):
        kept = (path for path in self.cache.glob(pattern) if path.is_file() and path.name != ".lock")
        return {path: path.read_bytes() for path in kept if "memo" not in path.parts}


def prices(first, last, minutes=60, timezone="Europe/Berlin", seed=0):
    """Made-up prices with a daily and a weekly cycle, for whole market days."""
    end = pd.Timestamp(last) + pd.Timedelta(days=1)
    times = pd.date_range(first, end, freq=f"{minutes}min", tz=timezone, inclusive="left", unit="us")
    cycle = 80 + 25 * np.sin((times.hour - 9) * np.pi / 12) - 20 * (times.day_of_week >= 5)
    noise = np.random.default_rng(seed).normal(0, 6, len(times))
    return pd.DataFrame({"time": times.tz_convert("UTC"), "price": (cycle + noise).to_numpy().round(2)})


def read_table(path, spelling, text_columns=()):
    sheet = read_sheet(path, has_time_column, "a time column")
    return sheet, typed(sheet, spelling, text_columns)
