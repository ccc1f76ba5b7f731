"""Products, quotes and costs, and the scores of past products."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from epf_cli.evaluation.products import ProductBacktest, product_scores
from epf_cli.forecasting.freshness import stale_inputs
from epf_cli.forecasting.products import Curves
from epf_cli.market import clock
from epf_cli.market.choices import Inputs
from epf_cli.market.zones import Market
from epf_cli.reports.evaluation import HINDSIGHT, skipped_lines
from epf_cli.reports.forecast import band_text
from epf_cli.reports.model_inputs import left_out_lines
from epf_cli.reports.report import Block, Chart, Report, Table, Text, counted, percent, short_day

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def products_report(
    curves: Curves, table: pd.DataFrame, costs: pd.DataFrame, left_out: Sequence[str] = ()
) -> Report:
    known = curves.forecasts[0].known
    market, model = known.market, curves.forecasts[0].table["model"].iloc[0]
    bases = {one.known.market.name: one.model.plan.basis for one in curves.forecasts}
    rests_on = ", ".join(f"{basis} for {name}" for name, basis in bases.items())
    blocks: list[Block] = [
        Text(f"Issued {clock.describe(known.issued, market.timezone)} by {model}, on {rests_on}."),
        *_spread_lines(table["market"]),
    ]
    is_day = table["product"].str.startswith("day-")
    blocks.append(
        _rows("", table[~is_day | table.get("quote", pd.Series(index=table.index)).notna()], market)
    )
    for name, days in table[is_day].groupby("market", sort=False):
        blocks.append(_days(_spelled(name), days, market))
        blocks.append(
            Chart(f"{_spelled(name)}: each day's base and its 80% band", partial(_base_chart, days, market))
        )
    if len(costs):
        blocks.append(_costs(costs, market))
    blocks += [
        Text(""),
        Text("Each figure is an expected price, with the 80% band of that product."),
        *left_out_lines(left_out),
    ]
    summary = {
        "markets": list(bases),
        "model": model,
        "issued": known.issued,
        "basis": bases,
        "without": left_out,
        "unit": market.price_unit,
        "products": table,
        "costs": costs,
    }
    stale = [line for one in curves.forecasts for line in stale_inputs(one)]
    stale += [
        f"{row.market} {row.product} has no figure: a price of its first days, which are out, is missing."
        for row in table[table["mean"].isna()].itertuples()
    ]
    stale += [
        f"{item} has no figure: a price of its first days, which are out, is missing."
        for item in costs["item"][costs["mean"].isna()]
    ]
    title = f"{', '.join(bases)} products, {market.price_unit}"
    return Report(title, blocks, summary, tuple(dict.fromkeys(stale)))


def product_scores_report(
    result: ProductBacktest, market: Market, inputs: Inputs, left_out: Sequence[str]
) -> Report:
    scores, issued = product_scores(result.table), result.table["issued"]
    first, last = (clock.market_day(moment, market.timezone) for moment in (issued.min(), issued.max()))
    headings = {"mae": "MAE", "rmse": "RMSE", "coverage_80": "in 80%"}
    blocks: list[Block] = [
        Text(f"{counted(issued.nunique(), 'forecast')}, issued from {first} to {last}."),
        *([Text(HINDSIGHT[inputs])] if inputs in HINDSIGHT else []),
        *_spread_lines(scores["market"]),
        *left_out_lines(left_out),
        Table("", scores.rename(columns=headings), {"bias": "+z.2f", "in 80%": ".1%"}),
        Text("MAE, RMSE and bias are those of the mean. A product counts once for each forecast of it."),
    ]
    summary = {
        "forecasts": issued.nunique(),
        "skipped": result.skipped,
        "products": scores,
        "hindsight": inputs in HINDSIGHT,
        "without": left_out,
    }
    return Report(f"Scores of products, {market.price_unit}", blocks, summary, skipped_lines(result.skipped))


def _spelled(name: str) -> str:
    return f"The spread {name} ({name.replace('/', ' less ')})" if "/" in name else name


def _spread_lines(markets: pd.Series) -> list[Text]:
    """Explains the first spread among these names, if there is one."""
    spreads = [name.split("/") for name in markets if "/" in name]
    return [
        Text(f"{first}/{second} is a spread: the price of {first} less that of {second}.")
        for first, second in spreads[:1]
    ]


def _delivery(rows: pd.DataFrame, timezone: str) -> list[str]:
    firsts, lasts = (
        clock.market_days(times, timezone) for times in (rows["start"], rows["end"] - clock.HOUR / 4)
    )
    return [" to ".join(dict.fromkeys(map(short_day, days))) for days in zip(firsts, lasts, strict=True)]


def _rows(title: str, rows: pd.DataFrame, market: Market) -> Table:
    shown = rows[["market", "product"]].assign(
        delivery=_delivery(rows, market.timezone),
        mean=rows["mean"],
        **{"80% band": band_text(rows["q10"], rows["q90"])},
    )
    if "quote" in rows:
        shown = shown.assign(quote=rows["quote"], above=rows["chance_above"].map(percent, na_action="ignore"))
    return Table(title, shown, {"mean": "z.1f"})


def _days(name: str, days: pd.DataFrame, market: Market) -> Table:
    base, peak = (days[days["product"] == product] for product in ("day-base", "day-peak"))
    shown = {"day": _delivery(base, market.timezone)}
    for block, rows in (("base", base), ("peak", peak)):
        shown |= {block: rows["mean"].to_numpy(), f"{block}'s band": band_text(rows["q10"], rows["q90"])}
    return Table(f"{name}, by day", pd.DataFrame(shown), dict.fromkeys(("base", "peak"), "z.1f"))


def _costs(costs: pd.DataFrame, market: Market) -> Table:
    """The figures of a sale are turned round, and called revenue."""
    is_sale = costs["energy_mwh"].where(costs["energy_mwh"] != 0, costs["mean"]) < 0
    low, high = costs["q10"].mask(is_sale, -costs["q90"]), costs["q90"].mask(is_sale, -costs["q10"])
    shown = costs[["item", "market"]].assign(
        delivery=_delivery(costs, market.timezone),
        MWh=costs["energy_mwh"].abs(),
        cost=costs["mean"].mask(is_sale),
        revenue=-costs["mean"].where(is_sale),
        **{"80% band": band_text(low, high)},
    )
    money = [name for name, rows in (("cost", ~is_sale), ("revenue", is_sale)) if rows.any()]
    shown = shown[["item", "market", "delivery", "MWh", *money, "80% band"]]
    title = f"Expected {' and '.join(money)} in the auction, {market.currency}"
    return Table(title, shown, dict.fromkeys(("MWh", *money), "z,.0f"))


def _base_chart(days: pd.DataFrame, market: Market) -> "Figure":
    from epf_cli.reports import plots

    base = days[days["product"] == "day-base"]
    figures = base[["q10", "q90", "mean"]].set_axis(clock.market_days(base["start"], market.timezone))
    plot, edge = (
        plots.lines(figures, market.price_unit),
        {"mode": "lines", "line_width": 0, "showlegend": False},
    )
    plot.update_traces(edge, selector={"name": "q10"})
    plot.update_traces(edge, selector={"name": "q90"}, fill="tonexty", fillcolor="rgba(31,111,235,0.14)")
    return plot.update_traces(line_color=plots.BLUE).update_layout(showlegend=False)
