"""A backtest's scores."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from epf_cli.evaluation.backtest import Backtest
from epf_cli.evaluation.metrics import losses, scores
from epf_cli.market import clock
from epf_cli.market.choices import Inputs
from epf_cli.market.data import MarketData
from epf_cli.market.zones import Market
from epf_cli.reports.report import Block, Chart, Report, Table, Text

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

HINDSIGHT = {
    Inputs.TSO_FORECASTS: "Hindsight: the models saw day-ahead forecasts that come after the auction.",
    Inputs.OBSERVED_WEATHER: "Hindsight: the models saw the weather that was later observed.",
}
_HEADINGS = {
    "lead_day": "lead day",
    "mae": "MAE",
    "rmse": "RMSE",
    "rmae": "rMAE",
    "coverage_50": "in 50%",
    "coverage_80": "in 80%",
    "coverage_90": "in 90%",
}
_FORMATS = {"rMAE": ".3f", "bias": "+.2f"} | dict.fromkeys(("in 50%", "in 80%", "in 90%"), ".1%")


def score_table(title: str, table: pd.DataFrame, page_only: bool = False) -> Table:
    return Table(title, table.drop(columns="count").rename(columns=_HEADINGS), _FORMATS, page_only)


def evaluation_report(result: Backtest, data: MarketData) -> Report:
    market, loss = data.market, losses(result.table, data, result.minutes)
    days = clock.market_days(loss.groupby("issued")["time"].min(), market.timezone)
    overall, by_lead = scores(loss), scores(loss, ["lead_day"])
    unscored = len(result.table) - len(loss)
    blocks: list[Block] = [
        Text(f"{len(days)} forecasts, with first days from {days.min().date()} to {days.max().date()}."),
        *([Text(HINDSIGHT[result.inputs])] if result.inputs in HINDSIGHT else []),
        *([Text(f"{unscored:,} rows have no price to be scored against.")] if unscored else []),
        score_table("Mean of the scenarios" if "scenario" in loss else "Overall", overall),
    ]
    summary: dict[str, Any] = {
        "market": market.name,
        "inputs": result.inputs,
        "hindsight": result.inputs in HINDSIGHT,
        "resolution": result.minutes,
        "forecasts": len(days),
        "skipped": result.skipped,
        "unscored_rows": unscored,
        "overall": overall,
        "by_lead_day": by_lead,
    }
    if "scenario" in loss:
        summary["by_scenario"] = scores(loss, ["scenario"])
        blocks.append(score_table("By scenario", summary["by_scenario"]))
    blocks += [
        score_table("By lead day", by_lead),
        Chart("MAE by lead day", partial(_mae_chart, by_lead, "lead_day", market)),
        Chart("Lead day 1 against the price", partial(_day_one_chart, loss, market)),
    ]
    stale = tuple(
        f"{len(rows)} forecasts of {model} were skipped, the first for {rows['first_day'].iloc[0]}. "
        f"{rows['reason'].iloc[0]}"
        for model, rows in result.skipped.groupby("model")
    )
    return Report(f"Backtest of {market.name}, {market.price_unit}", blocks, summary, stale)


def _mae_chart(table: pd.DataFrame, by: str, market: Market) -> "Figure":
    from epf_cli.reports import plots

    return plots.lines(
        table.pivot(index=by, columns="model", values="mae"), market.price_unit, _HEADINGS.get(by, by)
    )


def _day_one_chart(loss: pd.DataFrame, market: Market) -> "Figure":
    from epf_cli.reports import plots

    day_one = loss[loss["lead_day"] == 1]
    table = day_one.pivot_table(index="time", columns="model", values="forecast", sort=False)
    table["price"] = day_one.groupby("time")["actual"].first()
    table = table.sort_index().asfreq(table.index.sort_values().diff().min())
    return plots.lines(table.set_axis(plots.wall_clock(table.index, market.timezone)), market.price_unit)
