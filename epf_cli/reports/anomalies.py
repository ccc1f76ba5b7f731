"""The anomalies of a span, as events."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from epf_cli.anomalies.detection import Detection
from epf_cli.anomalies.expectation import LEAST_DAYS
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.reports.report import Block, Chart, Report, Table, Text, counted

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

KIND_COLOURS = {"spike": "#d1453b", "drop": "#1f6feb", "other": "#d9822b"}
START_FORMAT = "%a %Y-%m-%d %H:%M"

_EVENTS_SHOWN = 15


def detection_report(detection: Detection, market: Market, with_shap: bool = False) -> Report:
    """`with_shap` adds the SHAP results of the paper's method, which take far longer than the rest."""
    hours, anomalies, events = detection.hours, detection.anomalies, detection.events
    first, last = clock.market_days(hours["time"].iloc[[0, -1]], market.timezone).date
    kinds = {kind: int((anomalies["kind"] == kind).sum()) for kind in KIND_COLOURS}
    summary: dict[str, Any] = {
        "market": market.name,
        "method": detection.method,
        "unit": market.price_unit,
        "from": first,
        "to": last,
        "hours": len(hours),
        "unjudged_hours": detection.unjudged,
        "anomalies": len(anomalies),
        "kinds": kinds,
        "provisional": int(anomalies["provisional"].sum()),
        "events": events,
    }
    found = f"No anomalies in the {counted(len(hours), 'hour')} from {first} to {last}."
    if len(anomalies):
        found = (
            f"{len(anomalies):,} of the {counted(len(hours), 'hour')} from {first} to {last} stand out "
            f"({len(anomalies) / len(hours):.1%}), in {counted(len(events), 'event')}: "
            f"{counted(kinds['spike'], 'spike')}, {counted(kinds['drop'], 'drop')} "
            f"and {kinds['other']:,} other."
        )
    blocks: list[Block] = [Text(found)]
    if detection.unjudged:
        blocks.append(
            Text(
                f"Not judged: {counted(detection.unjudged, 'hour')} with under {LEAST_DAYS} days of history."
            )
        )
    series = hours.set_index("time")[["price", "expected"]]
    blocks += [
        Chart("Prices and anomalies", partial(price_chart, series, anomalies, market)),
        *_event_tables(events),
    ]
    if detection.study:
        from epf_cli.explanation.forest_shap import column_drivers
        from epf_cli.reports.paper import paper_results

        prices = anomalies.set_index("time")["price"]
        drivers = column_drivers(detection.study, prices) if with_shap and len(prices) else None
        more, results = paper_results(detection.study, drivers, market)
        blocks, summary = blocks + more, summary | results
    return Report(f"Anomalies of {market.name}, {market.price_unit} ({detection.method})", blocks, summary)


def _event_tables(events: pd.DataFrame) -> list[Block]:
    shown = events[["event", "start", "hours", "kind", "price", "expected", "severity", "reason"]]
    shown = shown.assign(
        reason=shown["reason"].where(~events["provisional"], shown["reason"] + " (provisional)")
    )
    formats = {"event": "d", "start": START_FORMAT, "price": "z.0f", "expected": "z.0f", "severity": ".1f"}
    worst, others = shown.iloc[:_EVENTS_SHOWN], shown.iloc[_EVENTS_SHOWN:]
    title = f"The {len(worst)} worst events" if len(others) else "Events, worst first"
    tables = [Table(title, worst, formats), Table("The other events", others, formats, page_only=True)]
    return [table for table in tables if len(table.rows)]


def price_chart(series: pd.DataFrame, marked: pd.DataFrame, market: Market) -> "Figure":
    """Hourly `series`, with a mark at each `time` and `price` of `marked` in the colour of its `kind`."""
    from epf_cli.reports import plots

    plot, series = plots.figure(market.price_unit), series.asfreq("h")
    for (name, values), colour in zip(series.items(), ("#7b8794", "#2f9e6e"), strict=False):
        plot.add_scatter(
            x=plots.wall_clock(series.index, market.timezone),
            y=values.round(2),
            name=name,
            line={"color": colour, "width": 1},
            mode="lines",
            visible=True if name == "price" else "legendonly",
        )
    for kind, colour in KIND_COLOURS.items():
        rows = marked[marked["kind"] == kind]
        plot.add_scatter(
            x=plots.wall_clock(rows["time"], market.timezone),
            y=rows["price"],
            text=[f"event {number}" for number in rows["event"]],
            name=kind,
            mode="markers",
            marker={"color": colour, "size": 6},
        )
    return plot.update_layout(hovermode="closest")
