"""`lear` against the published LEAR ensemble, on the 728 test days of the open benchmark."""

import time

import numpy as np
import pandas as pd

from benchmarks.support import OPEN_MARKETS, open_market, print_table, reference
from epf_cli.cache.prepared import load
from epf_cli.evaluation.backtest import rolling_origins
from epf_cli.forecasting.history import History
from epf_cli.market.choices import Inputs
from epf_cli.models.table import ModelChoice


def main() -> None:
    rows: list[dict[str, object]] = []
    for name in OPEN_MARKETS:
        published = pd.read_parquet(reference(f"lago/{name}_published.parquet")).set_index("time")
        with open_market(name) as store:
            data = load(store)
        first, last = published.index[[0, -1]].date
        views = [origin.known for origin in rolling_origins(data, first, last, inputs=Inputs.TSO_FORECASTS)]
        started = time.perf_counter()
        ours = np.concatenate(
            [History(view, ModelChoice("lear"), 1).median(view.first_day) for view in views]
        )
        seconds = time.perf_counter() - started
        actual, theirs = data.prices_at(published.index, 60), published["lear_ensemble"].to_numpy()
        rows.append(
            {
                "market": name,
                "lear": np.abs(ours - actual).mean(),
                "published ensemble": np.abs(theirs - actual).mean(),
                "mean distance between the two": np.abs(ours - theirs).mean(),
                "seconds a day": seconds / len(views),
            }
        )
    print_table("MAE of lear, day ahead, with hindsight on the operators' forecasts", rows, digits=3)


if __name__ == "__main__":
    main()
