"""Scoring any forecast table."""

import numpy as np
import pandas as pd

from epf_cli.forecasting.bands import LEVELS, QUANTILES
from epf_cli.market.data import MarketData

_WEEK = pd.Timedelta(hours=168)
_BANDS = {"coverage_50": ("q25", "q75"), "coverage_80": ("q10", "q90"), "coverage_90": ("q05", "q95")}


def losses(table: pd.DataFrame, data: MarketData, minutes: int) -> pd.DataFrame:
    """The rows that have a price, each with its losses. Those of the bands are NaN where there are none."""
    table = table.reindex(columns=table.columns.union(QUANTILES, sort=False))
    start = table.groupby(["model", "issued"])["time"].transform("min")
    weeks_back = (table["time"] - start) // _WEEK + 1
    last_week = data.prices_at(pd.DatetimeIndex(table["time"] - weeks_back * _WEEK), minutes)
    actual, error = table["actual"], table["forecast"] - table["actual"]
    above = actual.to_numpy()[:, None] - table[list(QUANTILES)].to_numpy(float)
    naive = (last_week - actual).abs()
    table = table.assign(
        error=error,
        absolute=error.abs(),
        squared=error**2,
        naive=naive,
        beside_naive=error.abs().where(naive.notna()),
        pinball=np.maximum(LEVELS * above, (LEVELS - 1) * above).mean(axis=1),
        **{
            name: actual.between(table[low], table[high])
            .astype(float)
            .where(table[low].notna() & table[high].notna())
            for name, (low, high) in _BANDS.items()
        },
    )
    return table[error.notna()]


def scores(loss: pd.DataFrame, by: list[str] | None = None) -> pd.DataFrame:
    """A row for each model and each value of `by`. Scenarios are scored one by one and then averaged."""
    keys = ["model", *(by or [])]
    if "scenario" in loss and "scenario" not in keys:
        each = scores(loss, [*keys[1:], "scenario"]).drop(columns="scenario").groupby(keys, sort=False)
        return each.mean().assign(count=each["count"].sum()).reset_index()
    groups = loss.groupby(keys, sort=False)
    means = groups[["absolute", "squared", "beside_naive", "naive", "error", "pinball", *_BANDS]].mean()
    table = pd.DataFrame(
        {
            "mae": means["absolute"],
            "rmse": np.sqrt(means["squared"]),
            "rmae": means["beside_naive"] / means["naive"],
            "bias": means["error"],
            **means[["pinball", *_BANDS]],
            "count": groups.size(),
        }
    ).reset_index()
    order = {name: place for place, name in enumerate(loss["model"].unique())}
    return table.sort_values(keys, key=lambda column: column.map(order) if column.name == "model" else column)
