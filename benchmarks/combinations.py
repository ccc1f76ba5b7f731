"""Combinations against `auto` alone. The form of the weights was chosen on Belgium up to 2022."""

from datetime import date

import numpy as np
import pandas as pd

from benchmarks.support import add_neighbours, print_table, reference, run_parts, scratch_store
from epf_cli.cache.prepared import load
from epf_cli.data.dataset import MarketData
from epf_cli.data.vendors import VendorArchive
from epf_cli.evaluation.backtest import backtest, rolling_origins
from epf_cli.evaluation.vendor_import import import_vendor
from epf_cli.library import score
from epf_cli.models.table import ModelChoice
from epf_cli.sources.options import ReadOptions

_USELESS = ("auto+noise", "auto+naive")


def development() -> None:
    for zone, folder, year in (("BE", "be/market", 2022), ("ES", "europe/ES", 2023)):
        outlooks = ["be/outlook.parquet"] * (zone == "BE")
        with scratch_store(zone, f"{folder}.parquet", *outlooks) as store:
            data = load(store)
        _compare(data, date(year, 1, 1), date(year, 12, 24), ["auto+lear", *_USELESS], every=3)


def finland() -> None:
    with scratch_store("FI", "fi/market.parquet", "fi/outlook.parquet") as store:
        add_neighbours(store, outlooks=False)
        rival = [reference("fi/rival.parquet")]
        import_vendor(store, rival, ReadOptions(), "rival", replace=False, dry_run=False)
        data = load(store)
    _compare(data, date(2024, 11, 1), date(2025, 8, 24), ["auto+rival", *_USELESS])


def _compare(data: MarketData, first: date, last: date, models: list[str], every: int = 1) -> None:
    data.vendors = {**data.vendors, "noise": _noise(data, first, last)}
    choices = [ModelChoice.typed(name) for name in ("auto", *models)]
    rows = backtest(data, rolling_origins(data, first, last, every), choices, minutes=60).table
    table = score(rows, against="auto").set_index("model")
    table["MAE against auto, %"] = 100 * (table["mae"] / table["mae"]["auto"] - 1)
    shown = table.filter(regex="^mae|^MAE|pinball|cover|p_value").reset_index()
    print_table(f"{data.market.name}, first days from {first} to {last}, one in {every}", shown, digits=3)


def _noise(data: MarketData, first: date, last: date) -> VendorArchive:
    """A simulated vendor that knows nothing: each morning it draws a week from the year before `first`."""
    start = pd.Timestamp(first, tz="UTC") - pd.DateOffset(years=1)
    prices = data.hourly["price"][start : start + pd.DateOffset(years=1)].dropna().to_numpy()
    mornings = pd.date_range(start + pd.Timedelta(hours=6), pd.Timestamp(last, tz="UTC"))
    ahead = pd.to_timedelta(np.arange(8 * 24), "h")
    table = pd.DataFrame({"issued": mornings.repeat(len(ahead))})
    table["time"] = table["issued"] + np.tile(ahead, len(mornings))
    table["price"] = np.random.default_rng(0).choice(prices, len(table))
    return VendorArchive(data.market, lambda: [(60, table)])


if __name__ == "__main__":
    run_parts(development, finland)
