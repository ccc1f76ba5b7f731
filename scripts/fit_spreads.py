"""Refits how far coupled markets' paths are pulled together, on 2023, and writes that into the package.

    EPF_REFERENCE_DATA=FOLDER python -m scripts.fit_spreads

`auto` forecasts every third day in pairs of bordering zones. The pull is the one at which the 80% bands of
their spreads held 80%, on average over pairs and products. Run it after `fit_bands`.
"""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd

from benchmarks.support import europe_store, print_table
from epf_cli.cache.prepared import load
from epf_cli.data.column import Floats
from epf_cli.evaluation.backtest import rolling_origins
from epf_cli.forecasting.issue import Forecast
from epf_cli.forecasting.joint_paths import joint_paths
from epf_cli.forecasting.memo import Memo
from epf_cli.forecasting.products import forecast_for_products, products_of
from epf_cli.models.table import ModelChoice
from scripts.fit_bands import write

PAIRS = ("DE/FR", "DE/NL", "FR/BE", "CZ/SK", "HU/RO", "BG/GR", "DK1/DK2", "SE3/SE4", "EE/LT")
# The last forecast's products end with the year.
DAYS, EVERY_DAYS = (date(2023, 1, 1), date(2023, 12, 18)), 3
PULLS, PATHS = (0.0, 0.2, 0.4, 0.6, 0.8), 500

Issued = tuple[Forecast, Floats]
"""A forecast, and the prices that came."""


def issued(zone: str) -> Iterator[Issued]:
    with europe_store(zone) as store:
        data, memo = load(store), Memo()
    for origin in rolling_origins(data, *DAYS, EVERY_DAYS):
        forecast = forecast_for_products(origin.known, ModelChoice(), memo, minutes=60)
        yield forecast, data.prices_at(pd.DatetimeIndex(forecast.table["time"]), 60)


def trials(first: Issued, second: Issued) -> Iterator[dict[str, object]]:
    """For each pull and product, whether the band of the spread held."""
    forecasts, came = zip(first, second, strict=True)
    products = products_of([one.known for one in forecasts])
    for pull in PULLS:
        paths = np.subtract(*joint_paths(forecasts, PATHS, pull))
        for product in products:
            rows = forecasts[0].table["time"].isin(product.hours).to_numpy()
            if rows.any() and np.isfinite(settled := np.subtract(*came)[rows].mean()):
                low, high = np.quantile(paths[:, rows].mean(axis=1), [0.1, 0.9])
                yield {"pull": pull, "product": product.name, "held": low <= settled <= high}


def main() -> None:
    found = pd.DataFrame(
        trial
        for pair in PAIRS
        for both in zip(*map(issued, pair.split("/")), strict=True)
        for trial in trials(*both)
    )
    held = found.pivot_table("held", "pull", "product", sort=False)
    print_table("Spreads within their 80% band", held.reset_index(), digits=3)
    write({"markets": {"pull": float(np.interp(-0.8, -held.mean(axis="columns"), held.index))}})


if __name__ == "__main__":
    main()
