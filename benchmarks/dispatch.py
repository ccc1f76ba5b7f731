"""What schedules and bids would have earned in 2024, on simulated outlooks, and how long they take.

`python -m benchmarks.dispatch [earnings] [exchanges] [parks] [risk] [speed] [settle] [rival]`. For `rival`,
set RIVAL_PYTHON to the Python of an environment that has pypsa and highspy. If EPF_BACKTESTS names a folder,
the forecasts are kept there.
"""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit

from benchmarks.support import (
    EUROPE_DAYS,
    europe_store,
    print_table,
    reference,
    run_parts,
    scratch_store,
    timed_command,
)
from epf_cli.cache.prepared import load
from epf_cli.cache.settings import Exchange
from epf_cli.cache.store import Store
from epf_cli.cli.demo import sample_folder
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.book import Book
from epf_cli.dispatch.planning import plan
from epf_cli.dispatch.plant import read_plant
from epf_cli.dispatch.replay import PERFECT, WITH_BIDS, replay
from epf_cli.dispatch.schedule import Horizon
from epf_cli.evaluation.backtest import backtest, rolling_origins
from epf_cli.forecasting.bands import QUANTILES
from epf_cli.forecasting.from_cache import forecast
from epf_cli.market import clock
from epf_cli.market.zones import ZONES
from epf_cli.models.table import ModelChoice

FILES = {"CCGT": "unit.toml", "battery": "battery.toml", "CHP": "chp.toml"}
PEAKER = {
    **{"capacity_mw": 50, "min_load_mw": 20, "efficiency": 0.33, "start_cost": 1500},
    **{"min_up_hours": 1, "min_down_hours": 1, "ramp_mw_per_hour": None},
}
PARK_BATTERY = {"power_mw": 10, "energy_mwh": 20, "round_trip_efficiency": 0.88, "wear_cost": 2}
PARKS = {
    "solar": {},
    "solar with a battery": {"battery": PARK_BATTERY},
    "solar with a battery that may not buy": {"battery": PARK_BATTERY, "import_mw": 0},
    "solar with a battery and a subsidy": {"battery": PARK_BATTERY, "marginal_cost": -60},
    "the same on 15 MW": {"battery": PARK_BATTERY, "marginal_cost": -60, "grid_mw": 15},
    "wind with a battery": {"battery": PARK_BATTERY, "production": "wind.parquet"},
}


@cache
def forecasts(zone: str) -> pd.DataFrame:
    """The Europe track has no fuel prices, so the models do not see the assets'."""
    kept = Path(os.environ["EPF_BACKTESTS"], f"{zone}.parquet") if "EPF_BACKTESTS" in os.environ else None
    if kept and kept.exists():
        return pd.read_parquet(kept)
    with europe_store(zone) as store:
        data = load(store)
        table = backtest(
            data, rolling_origins(data, *EUROPE_DAYS), [ModelChoice("auto"), ModelChoice("naive")]
        ).table
    if kept:
        table.to_parquet(kept)
    return table


def prices_and_fuels(zone: str) -> MarketData:
    with scratch_store(zone, f"europe/{zone}.parquet", "de/fuels.csv") as store:
        return load(store)


def assets(zone: str) -> dict[str, Asset]:
    read = {name: read_plant(sample_folder() / file, ZONES[zone]) for name, file in FILES.items()}
    peaker = replace(read["CCGT"], description=read["CCGT"].description.model_copy(update=PEAKER))
    return {"CCGT": read.pop("CCGT"), "peaker": peaker} | read


def earnings() -> None:
    rows = []
    for zone in ("DE", "RO"):
        data, table = prices_and_fuels(zone), forecasts(zone)
        medians = table[table["model"] == "auto"].drop(columns=["mean", *QUANTILES]).assign(model="median")
        for name, asset in assets(zone).items():
            result = replay([asset], pd.concat([table, medians]), data, EUROPE_DAYS, 60, bidder="auto")
            earned = result.earnings().set_index("model")
            forgone = earned["forgone"]
            rows.append(
                {
                    "zone": zone,
                    "asset": name,
                    "perfect foresight, million EUR": earned["margin"][PERFECT] / 1e6,
                }
                | {
                    model: f"{earned['share'][model]:.1%}"
                    for model in ("naive", "median", "auto", "auto with bids")
                }
                | {"recovered": f"{1 - forgone['auto' + WITH_BIDS] / forgone['auto']:.0%}"}
            )
    print_table("Shares of perfect foresight (the Europe track, 2024, simulated outlooks)", rows)


def exchanges() -> None:
    """What an exchange's narrower rules cost. The four assets bid as one portfolio."""
    rules = {
        "default": Exchange(),
        "`unbroken_blocks`": Exchange(unbroken_blocks=True),
        "`groups = 3`": Exchange(groups=3),
    }
    rows = []
    for zone in ("DE", "RO"):
        data, table = prices_and_fuels(zone), forecasts(zone).query("model == 'auto'")
        portfolio = [replace(asset, name=name) for name, asset in assets(zone).items()]
        shares: dict[str, dict[str, str]] = {}
        for rule, exchange in rules.items():
            result = replay(portfolio, table, data, EUROPE_DAYS, 60, bidder="auto", exchange=exchange)
            for name in [*(asset.name for asset in portfolio), None]:
                share = result.earnings(name).set_index("model")["share"]["auto" + WITH_BIDS]
                shares.setdefault(name or "together", {})[rule] = f"{share:.1%}"
        rows += [{"zone": zone, "asset": name} | own for name, own in shares.items()]
    print_table("Shares of perfect foresight with bids (the Europe track, 2024, simulated outlooks)", rows)


def park_files(folder: Path, market_file: str) -> dict[str, Path]:
    """Parks of 30 MW on a connection of 25, whose production has the shape of all Germany's."""
    market = pd.read_parquet(reference(market_file))
    for source, column in {"solar": "gen_solar", "wind": "gen_wind_onshore"}.items():
        output = (30 * market[column] / market[column].max()).interpolate()
        market[["time"]].assign(output_mw=output).to_parquet(folder / f"{source}.parquet")
    usual = {"kind": "renewable", "capacity_mw": 30, "grid_mw": 25, "production": "solar.parquet"}
    for name, keys in PARKS.items():
        (folder / f"{name}.toml").write_text(tomlkit.dumps(usual | keys), "utf-8")
    return {name: folder / f"{name}.toml" for name in PARKS}


def parks() -> None:
    """A year's replay with bids, and a week at 15 minutes, as whole commands on saved forecasts."""
    rows: dict[str, dict[str, object]] = {name: {"park": name} for name in PARKS}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        saved, bids, result = (folder / f"{name}.parquet" for name in ("forecast", "bids", "result"))

        def cpu_seconds(store: Store, file: Path, *options: object) -> float:
            before = sum(os.times()[2:4])
            timed_command(
                store, "dispatch", file, "--forecast", saved, "--bids", bids, "-o", result, *options
            )
            return sum(os.times()[2:4]) - before

        with scratch_store("DE", "europe/DE.parquet") as store:
            forecasts("DE").query("model == 'auto'").to_parquet(saved)
            for park, file in park_files(folder, "europe/DE.parquet").items():
                seconds = cpu_seconds(store, file, "--from", EUROPE_DAYS[0], "--to", EUROPE_DAYS[1])
                margins = pd.read_parquet(result).groupby("model")["margin"].sum()
                rows[park] |= {
                    "perfect foresight, million EUR": margins[PERFECT] / 1e6,
                    "schedule": f"{margins['auto'] / margins[PERFECT]:.2%}",
                    "bids": f"{margins['auto' + WITH_BIDS] / margins[PERFECT]:.2%}",
                    "the year, CPU s": seconds,
                }
        with scratch_store("DE", "de/market_15min.parquet") as store:
            forecast(store, datetime(2026, 1, 15, 10, tzinfo=UTC), ModelChoice("naive")).table.to_parquet(
                saved
            )
            for park, file in park_files(folder, "de/market_15min.parquet").items():
                rows[park]["a week at 15 minutes, CPU s"] = cpu_seconds(store, file, "--issued", "latest")
    print_table("Parks' shares of perfect foresight (DE, 2024, simulated outlooks)", list(rows.values()))


def settle() -> None:
    """Whole commands, with three years of the three examples in the book. All days have one day's bids."""
    files, last = [sample_folder() / file for file in FILES.values()], date(2026, 1, 15)
    with scratch_store("DE", "de/market.parquet", "de/market_15min.parquet") as store:
        bids, fuels = store.cache.path / "bids.csv", ("--gas", 35, "--co2", 70)
        line = ("dispatch", *files, *fuels, "--model", "naive", "--bids", bids, "--book", "--issued")
        timed_command(store, *line, "2025-12-31T11:30")
        with store.cache.writing():
            book, first = Book(store), date(2026, 1, 1)
            days = pd.date_range(end=first - clock.DAY, periods=3 * 365).date
            usual = [day for day in days if len(clock.intervals(day, day, store.market.timezone)) == 24]
            with book.adding(
                entry.model_copy(update={"day": day}) for day in usual for entry in book.on(first)
            ):
                pass
        for day in pd.date_range(first, last - clock.DAY).date:
            timed_command(store, *line, f"{day}T11:30")
        megabytes = sum(path.stat().st_size for path in store.path.glob("book/*")) / 1e6
        rows = []
        for name, arguments in {"settle": ("settle", *files), "status": ("status",)}.items():
            before = os.times()
            seconds = timed_command(store, *arguments)[0]
            cpu = sum(os.times()[2:4]) - sum(before[2:4])
            rows.append({"command": name, "seconds": seconds, "CPU seconds": cpu, "the book, MB": megabytes})
    print_table("With three years in the book", rows)


def risk() -> None:
    """Each run is held as it was scheduled, whatever later mornings would have made of it."""
    rows, data, unit = [], prices_and_fuels("DE"), assets("DE")["CCGT"]
    for issued, table in forecasts("DE").query("model == 'auto'").groupby("issued"):
        result = plan(unit, table, 60, published_at(data, issued))
        earned = pd.Series(result.margins(table["actual"].to_numpy()), result.schedule.times)
        rows += [
            {
                "expected margin, thousand EUR": run.expected_margin / 1e3,
                "real margin, thousand EUR": (margin := earned[run.start : run.end - clock.HOUR].sum()) / 1e3,
                "below the 10th percentile, %": 100 * (margin < run.margin_q10),
                "stated chance of a loss, %": 100 * run.loss_chance,
                "losses, %": 100 * (margin < 0),
            }
            for run in result.runs.itertuples()
        ]
    title = f"Means over {len(rows):,} runs of the CCGT (DE, 2024, simulated outlooks)"
    print_table(title, pd.DataFrame(rows).mean().to_frame().T, 1)


def speed() -> None:
    """Whole commands, on forecasts in files."""
    rows, fuels = [], ("--gas", 35, "--co2", 70)
    with (
        tempfile.TemporaryDirectory() as folder,
        scratch_store("DE", "de/market_15min.parquet") as quarters,
        scratch_store("DE", "europe/DE.parquet") as hours,
    ):
        week, year, bids = (Path(folder, f"{name}.parquet") for name in ("week", "year", "bids"))
        forecast(quarters, "latest").table.to_parquet(week)
        forecasts("DE").query("model == 'auto'").to_parquet(year)
        for name, file in FILES.items():
            line = ("dispatch", sample_folder() / file, *(fuels if name != "battery" else ()), "--bids", bids)
            span = ("--from", EUROPE_DAYS[0], "--to", EUROPE_DAYS[1])
            rows.append(
                {
                    "asset": name,
                    "a week at 15 minutes, s": timed_command(
                        quarters, *line, "--forecast", week, "--issued", "latest"
                    )[0],
                    "a year's replay, s": timed_command(hours, *line, "--forecast", year, *span)[0],
                }
            )
    print_table("With bids, beyond the forecast", rows, 1)


def rival() -> None:
    """Each day of 2024 in DE on its own, from an empty battery, at its real prices."""
    if "RIVAL_PYTHON" not in os.environ:
        print("Set RIVAL_PYTHON to compare with PyPSA.")
        return
    data, battery = prices_and_fuels("DE"), assets("DE")["battery"]
    battery = replace(battery, description=battery.description.model_copy(update={"cycles_per_day": None}))
    grids = [
        clock.intervals(day, day, data.market.timezone)
        for day in pd.date_range("2024-01-01", "2024-12-30").date
    ]
    days = [pd.Series(data.prices_at(grid, 60), grid) for grid in grids]
    started, margin = time.process_time(), 0.0
    for prices in days:
        horizon = Horizon.of(prices, 60, battery.cost(None))
        margin += np.sum(battery.schedule(horizon, battery.description.state).margins(horizon.price))
    ours = {"solver": "epf", "margin": margin, "seconds": time.process_time() - started}
    case = {"battery": battery.description.model_dump(mode="json"), "days": [list(day) for day in days]}
    line = [os.environ["RIVAL_PYTHON"], Path(__file__).parent / "rivals/pypsa_battery.py"]
    done = subprocess.run(line, input=json.dumps(case), stdout=subprocess.PIPE, text=True, check=True)
    theirs = json.loads(done.stdout.splitlines()[-1])
    print_table(
        f"{len(days)} daily schedules, in CPU time",
        [ours, {"solver": f"PyPSA {theirs.pop('version')}"} | theirs],
    )


if __name__ == "__main__":
    run_parts(earnings, exchanges, parks, risk, speed, settle, rival)
