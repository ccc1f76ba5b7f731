"""Reports on what was imported and prepared."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from epf_cli.cache.store import Change
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.reports.report import Block, Chart, Report, Table, Text

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_DAYS_ONLY = {"first": "%Y-%m-%d", "last": "%Y-%m-%d"}


def import_report(understood: pd.DataFrame, change: Change, market: Market) -> Report:
    blocks: list[Block] = [
        Table(f"{file}{' (outlooks)' * (kind == 'outlook')}", rows.drop(columns=["file", "kind"]))
        for (file, kind), rows in understood.groupby(["file", "kind"], sort=False)
    ]
    counts = f"{change.new:,} new values, {change.replaced:,} replaced, {change.unchanged:,} already there."
    summary = {"market": market.name, **asdict(change), "columns": understood}
    return Report(f"Imported into {market.name}", [Text(counts), *blocks], summary)


def prepare_report(table: pd.DataFrame, quality: pd.DataFrame, market: Market, minutes: int) -> Report:
    first, last = (clock.describe(time, market.timezone) for time in table.index[[0, -1]])
    shown = quality.drop(columns=["unit", "values"])
    shown = shown.rename(columns={"longest_gap_hours": "longest (h)", "constant_days": "constant days"})
    blocks: list[Block] = [
        Text(f"{len(table):,} rows of {minutes} minutes, from {first} to {last}."),
        Table("Quality by column", shown, _DAYS_ONLY | {"longest (h)": "g"}),
        Chart("Share of each month that has values", partial(_coverage, table, market.timezone)),
    ]
    summary = {"market": market.name, "resolution": minutes, "rows": len(table), "columns": quality}
    return Report(f"Prepared table of {market.name}", blocks, summary)


def _coverage(table: pd.DataFrame, timezone: str) -> "Figure":
    from html import escape

    from epf_cli.reports import plots

    shares = table.notna().set_axis(plots.wall_clock(table.index, timezone)).resample("MS").mean()
    plot = plots.figure("", height=120 + 18 * shares.shape[1])
    plot.add_heatmap(
        x=shares.index, y=shares.columns.map(escape), z=shares.T, zmin=0, zmax=1, colorscale="Blues"
    )
    return plot.update_layout(hovermode="closest", yaxis_autorange="reversed")
