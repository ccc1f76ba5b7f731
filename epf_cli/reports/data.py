"""Reports on what was imported and prepared."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from epf_cli.cache.store import Store
from epf_cli.data.catalogue import FORECAST_OF, Kind, kind_of
from epf_cli.data.credibility.wording import doubt_sentences, doubts_table
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.reports.report import Block, Chart, Report, Table, Text

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from epf_cli.sources.importing import Imported

_DAYS_ONLY = {"first": "%Y-%m-%d", "last": "%Y-%m-%d"}


def import_report(imported: "Imported", understood: pd.DataFrame, store: Store) -> Report:
    files, change, market = imported.files, imported.change, store.market
    counts = f"{change.new:,} new values, {change.replaced:,} replaced, {change.unchanged:,} already there."
    if imported.number is None:
        counts += " This was a dry run, and nothing was changed."
    elif change.replaced:
        counts += f" To take that back: epf undo {imported.number}"
    blocks: list[Block] = [Text(counts)]
    for file in files:
        rows = file.columns
        what = f"{file.format} of outlooks" if (rows["kind"] == "outlook").any() else file.format
        same_names = (rows["column"] == rows["header"]).all()
        shown = rows.drop(columns=["kind", "header"] if same_names else "kind")
        blocks.append(Table(f"{file.path.name} ({what}, kept as {file.source})", shown))
        if file.timezone:
            blocks.append(Text(f"Times that name no zone themselves were read in {file.timezone}."))
        if file.left_out:
            blocks.append(
                Text(f"Left out: {'; '.join(header.partition(' [')[0] for header in file.left_out)}.")
            )
    about = [
        {"file": f.path.name, "format": f.format, "left_out": f.left_out, "warnings": f.warnings}
        for f in files
    ]
    if own := _own_inputs(understood["column"][understood["kind"] != "vendor"], store):
        blocks.append(Text(own))
    if (understood["kind"] == "vendor").any():
        blocks.append(Text(f"To combine them with ours: epf forecast --model auto+{files[0].source}"))
    summary = {"market": market.name, **asdict(change), "files": about, "columns": understood}
    summary |= {"number": imported.number, "doubts": doubts_table(imported.doubts)}
    warnings = [line for file in files for line in file.warnings]
    warnings += imported.warnings + doubt_sentences(imported.doubts, market)
    title = f"{'Would be imported' if imported.number is None else 'Imported'} into {market.name}"
    return Report(title, blocks, summary, warnings=tuple(warnings))


def _own_inputs(columns: pd.Series, store: Store) -> str:
    """What becomes of the columns that epf does not know by name."""
    declared, usual = store.cache.settings.declared, FORECAST_OF.values()
    kinds = {name: kind_of(name) for name in columns if name not in usual}
    drivers = [name for name, kind in kinds.items() if kind is Kind.DAY_AHEAD_FORECAST or name in declared]
    unused = [name for name, kind in kinds.items() if kind is Kind.OTHER and name not in declared]
    lines = [f"Models will use these as inputs: {', '.join(drivers)}."] * bool(drivers)
    if unused:
        lines.append(
            f"auto and lear do not use {', '.join(unused)}. To have them use one, say in the settings, "
            f"{store.cache.settings_file}, when it is published: "
            f'[inputs.{unused[0]}] and, below it, known = "D-1 10:00".'
        )
    return "\n".join(lines)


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
