"""The charts of anomalies and of drivers."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from epf_cli.anomalies.events import hour_names
from epf_cli.market.zones import Market

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

KIND_COLOURS = {"spike": "#d1453b", "drop": "#1f6feb", "other": "#d9822b"}


def price_chart(series: pd.DataFrame, hours: pd.DataFrame, market: Market, height: int = 360) -> "Figure":
    """Hourly `price` and perhaps `expected`, with the anomalies among the `hours` of an anomaly table.

    Each such hour gets a dot. Where the chart is short enough to show it, each event's span is shaded too.
    """
    from epf_cli.reports import plots

    plot, series = plots.figure(market.price_unit, height=height), series.asfreq("h")
    marked = hours[hours["kind"] != "normal"]
    # Over months, a second line would only hide the first. The legend turns it on.
    crowded = len(series) > 24 * 31
    for (name, values), colour in zip(series.items(), ("#7b8794", plots.GREEN), strict=False):
        visible = "legendonly" if crowded and name != "price" else True
        line = {"color": colour, "width": 1 if crowded else 1.6}
        plot.add_scatter(name=name, line=line, visible=visible, **plots.steps(values))
    for kind, colour in KIND_COLOURS.items():
        if len(rows := marked[marked["kind"] == kind]):
            plot.add_scatter(
                x=plots.position(rows["time"]) + 0.5,
                y=rows["price"],
                name=kind,
                mode="markers",
                hoverinfo="skip",
                marker={"color": colour, "size": 6},
            )
    labels = [plots.labelled(values, str(name)) for name, values in series.items()]
    if len(marked):
        events = hour_names(marked).map(escape) + marked["event"].map(", event {:.0f}".format)
        labels.append(events.set_axis(marked["time"]))
    plots.along_time(plot, labels, market.timezone).update_layout(showlegend=True)
    for _, event in () if crowded else marked.groupby("event"):
        first, last = plots.position(event["time"].iloc[[0, -1]])
        shade = {"fillcolor": KIND_COLOURS[event["kind"].iloc[0]], "opacity": 0.14, "line_width": 0}
        plot.add_shape(type="rect", x0=first, x1=last + 1, yref="paper", y0=0, y1=1, layer="below", **shade)
    return plot


def waterfall(steps: pd.Series, total: str, unit: str) -> "Figure":
    """From the first of `steps`, by the others, to their sum. It runs downwards, to fit a phone."""
    from epf_cli.reports import plots

    reached = [0, *steps.cumsum()]
    room = 0.14 * (max(reached) - min(reached) or 1)
    plot = plots.figure("", unit, height=70 + 24 * (len(steps) + 1)).add_waterfall(
        orientation="h",
        y=[*map(escape, steps.index), total],
        x=[*steps, 0],
        measure=["absolute", *["relative"] * (len(steps) - 1), "total"],
        text=[f"{steps.iloc[0]:z.0f}", *(f"{step:+z.0f}" for step in steps.iloc[1:]), f"{steps.sum():z.0f}"],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
        increasing_marker_color=KIND_COLOURS["spike"],
        decreasing_marker_color=KIND_COLOURS["drop"],
        totals_marker_color="#52606d",
        connector_line={"color": plots.GREY, "width": 1},
    )
    return plot.update_layout(
        showlegend=False,
        xaxis={"range": [min(reached) - room, max(reached) + room], "fixedrange": True},
        yaxis={"autorange": "reversed", "type": "category", "fixedrange": True},
    )


def stacked_days(moves: pd.DataFrame, market: Market) -> "Figure":
    """`moves` are [day, driver]."""
    from epf_cli.reports import plots

    plot, days = (
        plots.figure(market.price_unit, height=400),
        [f"{day:%a}<br>{day.day} {day:%b}" for day in moves.index],
    )
    for name, values in moves.items():
        plot.add_bar(x=days, y=values.round(1), name=escape(str(name)))
    return plot.update_layout(barmode="relative", xaxis={"tickangle": 0, "nticks": 8})
