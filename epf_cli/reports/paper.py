"""The results that the anomaly paper reports, for any market and span."""

import calendar
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epf_cli.market.zones import Market
from epf_cli.papers.anomaly import PaperModels
from epf_cli.reports.report import Block, Chart, Table, Text, counted

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_R2_NOTE = (
    "The paper shuffles the hours, so the forest is tested on neighbours of hours that it has seen. "
    "The split by time tests it on the last fifth of the span."
)


def gap_notes(paper: PaperModels) -> list[Block]:
    """What was done about missing values, if any were missing."""
    gaps = paper.gaps[["price", *paper.features]]
    notes = []
    if hours := int(gaps.any(axis="columns").sum()):
        counts = ", ".join(f"{column} {count:,}" for column, count in gaps.sum().items() if count)
        which = f"{counted(hours, 'hour')} with a gap ({counts})"
        if paper.gaps_filled:
            notes.append(f"Filled as in the paper, where missing load and generation count as 0: {which}.")
        else:
            notes.append(f"Left out: {which}. --fill-gaps fills them as the paper does.")
    if columns := _columns_left_out(paper):
        notes.append(f"Left out, since much of the span lacks them: {', '.join(columns)}.")
    return [Text(note) for note in notes]


def _columns_left_out(paper: PaperModels) -> list[str]:
    return list(paper.gaps.columns.drop(["price", *paper.features]))


def paper_results(
    paper: PaperModels, drivers: pd.DataFrame | None, market: Market, with_r2: bool = True
) -> tuple[list[Block], dict[str, Any]]:
    """Blocks, and entries for a summary. The SHAP results are those of the anomalies among `drivers`."""
    kinds = paper.verdicts.set_index("time")["kind"]
    means = paper.features.assign(price=paper.prices).groupby(kinds).mean()
    means = means.reindex([kind for kind in ("normal", "other", "drop", "spike") if kind in means.index]).T
    means = means.loc[["price", *paper.features]].rename_axis(index="column", columns=None).reset_index()
    wall = kinds.index[kinds != "normal"].tz_convert(market.timezone)
    by_hour = pd.DataFrame({"hour": range(24), "anomalies": np.bincount(wall.hour, minlength=24)})
    by_weekday = pd.DataFrame(
        {"weekday": list(calendar.day_abbr), "anomalies": np.bincount(wall.day_of_week, minlength=7)}
    )
    importances = paper.importances.rename_axis("column").reset_index(name="importance")
    prices = paper.prices.agg(["mean", "std", "min", "max"])
    summary = {
        "price": prices.to_dict(),
        "hours_with_gaps": int(paper.gaps[["price", *paper.features]].any(axis="columns").sum()),
        "gaps_filled": paper.gaps_filled,
        "columns_left_out": _columns_left_out(paper),
        "r2": paper.r2 if with_r2 else None,
        "importances": importances,
        "means_by_kind": means,
        "by_hour": by_hour,
        "by_weekday": by_weekday,
    }
    blocks: list[Block] = [
        Table(f"Prices, {market.price_unit}", prices.to_frame().T),
        Chart("Price distribution", partial(_distribution, paper.prices, kinds, market)),
    ]
    if with_r2:
        blocks += [Table("R² of the random forest", paper.r2), Text(_R2_NOTE)]
    else:
        blocks.append(Text("--report and --json add R², which takes a second forest."))
    blocks += [
        Table("Importance in the random forest", importances, {"importance": ".3f"}),
        Chart("Importance", partial(_bars, importances)),
    ]
    if drivers is not None:
        drivers = drivers[drivers["driver"].isin(paper.features.columns) & drivers["time"].isin(wall)]
        summary["shap"] = shap = _shap_statistics(drivers)
        shown = shap.set_axis(["driver", "mean |SHAP|", "lowest", "highest", "negative"], axis="columns")
        blocks += [
            Table(f"SHAP values, {market.price_unit}", shown, {"negative": ".1%"}),
            Chart("SHAP summary plot", partial(_swarm, drivers, list(shap["driver"]), market)),
        ]
    blocks += [
        Table("Mean values by kind (the paper's Table 1)", means),
        Chart("Anomalies by hour", partial(_bars, by_hour)),
        Chart("Anomalies by weekday", partial(_bars, by_weekday)),
    ]
    return blocks, summary


def _shap_statistics(drivers: pd.DataFrame) -> pd.DataFrame:
    statistics = drivers.groupby("driver")["contribution"].agg(
        mean_absolute=lambda values: values.abs().mean(),
        lowest="min",
        highest="max",
        share_negative=lambda values: (values < 0).mean(),
    )
    return statistics.sort_values("mean_absolute", ascending=False).reset_index()


def _distribution(prices: pd.Series, kinds: pd.Series, market: Market) -> "Figure":
    from epf_cli.reports import plots

    plot = plots.figure("hours", market.price_unit)
    for name, values in (("all hours", prices), ("anomalies", prices[kinds != "normal"])):
        plot.add_histogram(x=values, name=name, bingroup="price", nbinsx=100)
    return plot.update_layout(barmode="overlay")


def _bars(table: pd.DataFrame) -> "Figure":
    from epf_cli.reports import plots

    label, height = table.columns
    plot = plots.figure(height, height=300).add_bar(x=table[label].astype("str").map(escape), y=table[height])
    return plot.update_xaxes(type="category")


def _swarm(drivers: pd.DataFrame, order: list[str], market: Market) -> "Figure":
    """A dot for each hour and column, coloured by how high the column's value was among those hours."""
    from epf_cli.reports import plots

    plot = plots.figure("", f"SHAP value, {market.price_unit}", height=140 + 36 * len(order))
    scatter = np.random.default_rng(0).uniform(-0.3, 0.3, len(drivers))
    plot.add_scatter(
        x=drivers["contribution"],
        y=drivers["driver"].map(order.index) + scatter,
        mode="markers",
        hoverinfo="x",
        marker={
            "size": 5,
            "color": drivers.groupby("driver")["value"].rank(pct=True),
            "colorscale": "Bluered",
            "cmin": 0,
            "cmax": 1,
            "colorbar": {"title": "value", "tickvals": [0, 1], "ticktext": ["low", "high"], "thickness": 10},
        },
    )
    names = [escape(name) for name in order]
    plot.update_yaxes(tickvals=list(range(len(order))), ticktext=names, autorange="reversed", zeroline=False)
    return plot.update_layout(hovermode="closest")
