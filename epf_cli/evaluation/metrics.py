"""Scoring any forecast table."""

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.dataset import MarketData
from epf_cli.errors import BadInputError
from epf_cli.forecasting.bands import LEVELS, QUANTILES
from epf_cli.market import clock
from epf_cli.market.auction import in_peak_hours

_WEEK = pd.Timedelta(hours=168)
_BANDS = {"coverage_50": ("q25", "q75"), "coverage_80": ("q10", "q90"), "coverage_90": ("q05", "q95")}


def first_days(table: pd.DataFrame, timezone: str) -> pd.Series:
    """The first delivery day of each row's forecast, as a midnight without a zone."""
    if "scenario" in table:
        return pd.Series(clock.market_days(table["issued"], timezone), table.index)
    return clock.market_days(table["time"], timezone) - pd.to_timedelta(table["lead_day"] - 1, unit="D")


def last_week(table: pd.DataFrame, data: MarketData, minutes: int) -> Floats:
    """The naive forecast behind rMAE: the price a week earlier, or two weeks for lead days 8 to 14."""
    if "market" in table and table["market"].nunique() > 1:
        raise BadInputError(
            f"The table has several markets, and the data is only that of {data.market.name}. "
            "Give one market's rows, or score them all with epf.score."
        )
    timezone, days = data.market.timezone, first_days(table, data.market.timezone)
    starts = {day: clock.day_start(day.date(), timezone) for day in days.unique()}
    weeks_back = (table["time"] - (table["issued"] if "scenario" in table else days.map(starts))) // _WEEK + 1
    return data.prices_at(pd.DatetimeIndex(table["time"] - weeks_back * _WEEK), minutes)


def losses(table: pd.DataFrame, data: MarketData, minutes: int) -> pd.DataFrame:
    """The rows that have a price, each with its losses."""
    days = first_days(table, data.market.timezone)
    return with_losses(table.assign(first_day=days, last_week=last_week(table, data, minutes)))


def block_losses(loss: pd.DataFrame, timezone: str, minutes: int) -> pd.DataFrame:
    """The losses of each whole day's expected mean price (`base`), and of that in the peak hours (`peak`)."""
    loss = loss.assign(forecast=loss["mean"], day=clock.market_days(loss["time"], timezone))
    grid = clock.intervals(loss["day"].min().date(), loss["day"].max().date(), timezone, minutes)
    keys = [key for key in ("model", "scenario", "issued", "day") if key in loss]
    blocks = []
    for name, rows, times in (
        ("base", loss, grid),
        ("peak", loss[in_peak_hours(loss["time"], timezone)], grid[in_peak_hours(grid, timezone)]),
    ):
        days = rows.groupby(keys, sort=False)
        means = days[["forecast", "actual", "last_week"]].mean(skipna=False).reset_index()
        whole = days.size().to_numpy() == means["day"].map(clock.market_days(times, timezone).value_counts())
        blocks.append(means[whole].assign(block=name))
    return with_losses(pd.concat(blocks, ignore_index=True))


def with_losses(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a forecast and a price, with a column for each loss.

    The pinball loss of the quantile q at level p is max(p * (price - q), (p - 1) * (price - q)), here
    averaged over the levels. A loss is NaN if the table lacks the quantiles or `last_week` that it needs.
    Where there is no `mean`, `forecast` stands in.
    """
    table = table.reindex(columns=table.columns.union(["mean", "last_week", *QUANTILES], sort=False))
    table["mean"] = table["mean"].fillna(table["forecast"])
    actual, error = table["actual"], table["forecast"] - table["actual"]
    above = actual.to_numpy()[:, None] - table[list(QUANTILES)].to_numpy(float)
    naive = (table["last_week"] - actual).abs()
    table = table.assign(
        error=error,
        absolute=error.abs(),
        squared=error**2,
        naive=naive,
        mean_error=table["mean"] - actual,
        mean_squared=(table["mean"] - actual) ** 2,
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
        each = scores(loss, [*keys[1:], "scenario"]).drop(columns="scenario")
        groups = each.groupby(keys, sort=False, dropna=False)
        return groups.mean().assign(count=groups["count"].sum()).reset_index()
    groups = loss.groupby(keys, sort=False, dropna=False)
    of_median = ["absolute", "squared", "beside_naive", "naive", "error"]
    means = groups[[*of_median, "mean_error", "mean_squared", "pinball", *_BANDS]].mean()
    table = pd.DataFrame(
        {
            "mae": means["absolute"],
            "rmse": np.sqrt(means["squared"]),
            "rmae": means["beside_naive"] / means["naive"],
            "bias": means["error"],
            **means[["pinball", *_BANDS]],
            "mean_rmse": np.sqrt(means["mean_squared"]),
            "mean_bias": means["mean_error"],
            "count": groups.size(),
        }
    ).reset_index()
    order = {name: place for place, name in enumerate(loss["model"].unique())}
    return table.sort_values(keys, key=lambda column: column.map(order) if column.name == "model" else column)
