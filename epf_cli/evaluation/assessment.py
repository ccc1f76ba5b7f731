"""All the scores and tests of a forecast table, whoever made its forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from epf_cli.data.dataset import MarketData
from epf_cli.errors import BadInputError
from epf_cli.evaluation import significance
from epf_cli.evaluation.metrics import block_losses, first_days, last_week, scores, with_losses
from epf_cli.features import calendar
from epf_cli.market import clock
from epf_cli.market.zones import Market

SIGNIFICANCE_LEVEL = 0.05
EXTREME_SHARE = 0.05
POOLED = "pooled"
"""Stands in place of a market's name, on scores over the rows of all markets."""

_SAME_ROW = ["time", "lead_day"]


@dataclass(frozen=True)
class Assessment:
    loss: pd.DataFrame
    """The rows that all models have and that have a price, with their losses."""
    minutes: int
    unscored_rows: int
    """Rows without a price."""
    unshared_rows: int
    """Rows that another model lacks, or that a later forecast of the same lead replaced."""
    scores: dict[str, pd.DataFrame]
    """`overall`, `by_lead_day`, `by_hour`, perhaps `by_scenario` and, for one market, `by_block` and
    `by_situation`."""
    tests: pd.DataFrame
    """A row for each pair of models, in the order of their MAE."""
    tests_by_lead_day: pd.DataFrame


def assess(table: pd.DataFrame, data: MarketData, minutes: int) -> Assessment:
    """The table needs `model`, `issued`, `time`, `lead_day` and `forecast`, in rows of `minutes`."""
    market = data.market
    table = with_yardsticks(table, data, minutes)
    priced = int((table["forecast"] - table["actual"]).notna().sum())
    loss = _shared_losses(table.assign(first_day=first_days(table, market.timezone)))
    loss = loss.assign(hour=loss["time"].dt.tz_convert(market.timezone).dt.hour)
    result = _assessment(loss, minutes, len(table) - priced, priced - len(loss))
    result.scores["by_block"] = scores(block_losses(loss, market.timezone, minutes), ["block"])
    result.scores["by_situation"] = scores(_situations(loss, market), ["situation"])
    return result


def pooled(markets: Sequence[Assessment]) -> Assessment:
    """The scores and tests over all the rows of several markets, which must share a currency."""
    loss = pd.concat([one.loss for one in markets], ignore_index=True)
    unscored = sum(one.unscored_rows for one in markets)
    return _assessment(loss, markets[0].minutes, unscored, sum(one.unshared_rows for one in markets))


def _assessment(loss: pd.DataFrame, minutes: int, unscored_rows: int, unshared_rows: int) -> Assessment:
    tables = {"overall": scores(loss)}
    tables |= {f"by_{key}": scores(loss, [key]) for key in ("scenario", "lead_day", "hour") if key in loss}
    ranked = list(tables["overall"].sort_values("mae", kind="stable")["model"])
    by_lead = pd.concat(
        [pair_tests(rows, ranked).assign(lead_day=lead) for lead, rows in loss.groupby("lead_day")],
        ignore_index=True,
    )
    return Assessment(loss, minutes, unscored_rows, unshared_rows, tables, pair_tests(loss, ranked), by_lead)


def _shared_losses(table: pd.DataFrame) -> pd.DataFrame:
    """The losses of the priced rows that all models have. Of two forecasts at one lead, the later counts."""
    priced = with_losses(table)
    newest = priced.sort_values("issued").drop_duplicates(["model", *_SAME_ROW], keep="last").sort_index()
    loss = newest[newest.groupby(_SAME_ROW)["model"].transform("size") == table["model"].nunique()]
    if loss.empty:
        raise BadInputError(
            f"There is no hour that has a price and a forecast at the same lead from each of "
            f"{', '.join(table['model'].unique())}. Choose other days, or more of them with --days."
        )
    return loss


def with_yardsticks(table: pd.DataFrame, data: MarketData, minutes: int) -> pd.DataFrame:
    """With `actual` and `last_week`, a table can be scored without the data."""
    table = with_actual(table, data, minutes)
    return table.assign(last_week=last_week(table, data, minutes))


def with_actual(table: pd.DataFrame, data: MarketData, minutes: int) -> pd.DataFrame:
    return table.assign(actual=data.prices_at(pd.DatetimeIndex(table["time"]), minutes)).reset_index(
        drop=True
    )


def _situations(loss: pd.DataFrame, market: Market) -> pd.DataFrame:
    """The rows of national holidays, and those with the highest and the lowest prices of the period."""
    days = clock.market_days(loss["time"], market.timezone)
    offsets = (days - days.min()).days
    facts = calendar.day_facts(market.holidays, days.min().date(), offsets.max() + 1)
    low, high = loss.drop_duplicates("time")["actual"].quantile([EXTREME_SHARE, 1 - EXTREME_SHARE])
    chosen = {
        "holidays": facts[offsets, calendar.HOLIDAY] == 1,
        "spikes": loss["actual"] >= high,
        "troughs": loss["actual"] <= low,
    }
    return pd.concat([loss[rows].assign(situation=name) for name, rows in chosen.items()])


def pair_tests(loss: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    """For each pair of models, whether the difference in their MAE is more than luck.

    All the forecasts that start on one day make one observation, in however many markets. Neighbouring
    markets have the same good and bad days, so counting each as evidence would find winners that are not
    there. Averaging over the markets first is valid whatever their correlation (Driscoll and Kraay 1998,
    Review of Economics and Statistics 80(4)).
    """
    mae = loss.groupby(["first_day", "model"])["absolute"].mean().unstack()[models].dropna()
    days, horizon = mae.index.to_numpy("datetime64[D]").astype("int64"), int(loss["lead_day"].max())
    needed, rows = significance.forecasts_needed(days, horizon), []
    for model, rival in combinations(models, 2):
        gaps = (mae[model] - mae[rival]).to_numpy()
        dm = significance.diebold_mariano(gaps, days, horizon)
        gw = significance.giacomini_white(gaps, days, horizon)
        rows.append(
            {
                "model": model,
                "rival": rival,
                "mae_gap": gaps.mean(),
                "dm_statistic": dm.statistic,
                "dm_p_value": dm.p_value,
                "gw_statistic": gw.statistic,
                "gw_p_value": gw.p_value,
                "lags": dm.lags,
                "forecasts": len(days),
                "forecasts_needed": needed,
                "winner": (model if gaps.mean() < 0 else rival) if dm.p_value < SIGNIFICANCE_LEVEL else None,
            }
        )
    return pd.DataFrame(rows)
