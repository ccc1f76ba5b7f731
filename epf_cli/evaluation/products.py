"""Issuing past products, and scoring them against what they settled at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from epf_cli.data.dataset import MarketData
from epf_cli.errors import BadInputError
from epf_cli.evaluation.backtest import Origin, require_first_day
from epf_cli.evaluation.stretches import DayResult, Skipped, results_by_day
from epf_cli.evaluation.workers import IN_THIS_PROCESS, Workers
from epf_cli.forecasting.memo import Memo
from epf_cli.forecasting.products import BAND, Curves, Product, forecast_for_products, product_row
from epf_cli.market import clock
from epf_cli.market.choices import MOST_DAYS
from epf_cli.models.table import ModelChoice
from epf_cli.progress import Progress, no_progress


@dataclass(frozen=True)
class MarketRuns:
    """What a backtest of products needs of one market. All markets have the same days and the same models."""

    data: MarketData
    origins: Sequence[Origin]
    choices: Sequence[ModelChoice]
    memo: Memo


@dataclass(frozen=True)
class ProductBacktest:
    table: pd.DataFrame
    """The products table with `model`, `issued` and `actual`."""
    skipped: pd.DataFrame
    """`model`, `first_day` and `reason` of each forecast that could not be made."""


_Job = tuple[Sequence[MarketRuns], int, int | None]
"""The markets, the model's place among their choices, and the minutes."""


def backtest_products(
    markets: Sequence[MarketRuns],
    minutes: int | None = None,
    progress: Progress = no_progress,
    workers: Workers = IN_THIS_PROCESS,
) -> ProductBacktest:
    first_days, memo = [origin.first_day for origin in markets[0].origins], markets[0].memo
    tables, skipped = [], list[Skipped]()
    if workers.scheduler:
        markets = [replace(market, memo=Memo()) for market in markets]  # A cluster's disk is not ours.
    for number, choice in enumerate(markets[0].choices):
        job, own_memo = (markets, number, minutes), memo.for_code(choice.outside_code)
        results, missed = results_by_day(
            choice.name, first_days, _issue, job, partial(_key, job), own_memo, workers, progress
        )
        tables += [one.table for one in results.values()]
        skipped += missed
    table = pd.concat(tables, ignore_index=True)
    table["actual"] = _settled(markets, table)
    if table["actual"].isna().all():
        raise BadInputError("No prices are there yet to score these products against. Choose earlier days.")
    return ProductBacktest(table, pd.DataFrame(skipped, columns=Skipped._fields))


def _issue(job: _Job, _: Memo, place: int) -> DayResult:
    """Each market has a memo of its own."""
    markets, number, minutes = job
    views = [require_first_day(market.origins[place]) for market in markets]
    forecasts = [
        forecast_for_products(view, market.choices[number], market.memo, minutes)
        for view, market in zip(views, markets, strict=True)
    ]
    made = {"model": markets[0].choices[number].name, "issued": pd.Timestamp(views[0].issued).as_unit("us")}
    return DayResult(pd.DataFrame(made | product_row(*priced) for priced in Curves(forecasts).prices()))


def _key(job: _Job, place: int) -> str:
    markets, number, minutes = job
    keys = [market.origins[place].key(market.choices[number], MOST_DAYS) for market in markets]
    return f"products {minutes} {keys}"


def product_scores(table: pd.DataFrame) -> pd.DataFrame:
    """By market, product and model, over the products that have settled and that every model forecast."""
    table = table.dropna(subset=["actual", "mean"])
    shared = table.groupby(["issued", "market", "product", "start"])["model"].transform("size")
    table = table[shared == table["model"].nunique()]
    error, levels = table["mean"] - table["actual"], np.array([*BAND.values()])
    above = table[["actual"]].to_numpy() - table[list(BAND)].to_numpy()
    losses = table[["market", "product", "model"]].assign(
        mae=error.abs(),
        rmse=error**2,
        bias=error,
        pinball=np.maximum(levels * above, (levels - 1) * above).mean(axis=1),
        coverage_80=table["actual"].between(table["q10"], table["q90"]),
    )
    losses = losses.iloc[losses.groupby(["market", "product"], sort=False).ngroup().argsort(kind="stable")]
    groups = losses.groupby(["market", "product", "model"], sort=False)
    return groups.mean().assign(rmse=lambda means: np.sqrt(means["rmse"]), count=groups.size()).reset_index()


def _settled(markets: Sequence[MarketRuns], table: pd.DataFrame) -> list[float]:
    """What each row's product came to. NaN if any of its hours has no price."""
    by_name = {market.data.market.name: market.data for market in markets}
    timezone = markets[0].data.market.timezone

    @cache
    def price(market: str, name: str, start: pd.Timestamp, end: pd.Timestamp) -> float:
        days = (clock.market_day(moment, timezone) for moment in (start, end - clock.HOUR))
        return float(
            by_name[market].prices_at(Product(name, next(days), next(days), timezone).hours, 60).mean()
        )

    settled = []
    for spread, *product in table[["market", "product", "start", "end"]].itertuples(index=False):
        first, *second = (price(market, *product) for market in spread.split("/"))
        settled.append(first - sum(second))
    return settled
