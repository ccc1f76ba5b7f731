"""The look that all plots share. Import this late: Plotly is slow to load.

A plot over delivery intervals counts hours since 1970 in UTC along its axis, so that a clock change neither
folds nor tears it. templates/page.js labels that axis in market time, and rescales the plot on a zoom.
"""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from epf_cli.market import clock
from epf_cli.market.clock import DAY, HOUR

BLUE, INK, GREEN, GREY = "#1f6feb", "#1c2530", "#2f9e6e", "#9aa5b1"
_SHADE, _DIVIDER = "rgba(82,96,109,0.06)", {"color": "#7b8794", "width": 1, "dash": "dash"}
_COLOURS = [BLUE, "#d9822b", GREEN, "#c2417b", "#7b61c9", "#17a2b8", "#8a6d3b", "#7b8794", "#b5b523"]
_BANDS = (("q05", "q95", "90% band", 0.10), ("q10", "q90", "80% band", 0.14), ("q25", "q75", "50% band", 0.2))
_GRID = "#e6ebf1"
_MOST_DAYS_SHADED = 62


def figure(y_title: str, x_title: str = "", height: int = 360) -> go.Figure:
    def axis(title: str) -> dict[str, Any]:
        grid = {"gridcolor": _GRID, "zerolinecolor": _GRID, "zerolinewidth": 2}
        return {"title": {"text": escape(title), "standoff": 6}, "automargin": True, **grid}

    # Without one of Plotly's templates, a plot is made in a fraction of the time.
    return go.Figure(
        layout={
            "template": {"layout": {"hoverlabel": {"align": "left"}}},
            "colorway": _COLOURS,
            "height": height,
            "font": {"family": 'system-ui, "Segoe UI", "Liberation Sans", sans-serif', "color": "#3e4c59"},
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
            "hovermode": "x unified",
            "xaxis": axis(x_title),
            "yaxis": axis(y_title),
        }
    )


def wall_clock(times: pd.Series | pd.Index, timezone: str) -> pd.DatetimeIndex:
    """What the market's clock shows, for plots by day or month. Plotly knows no zones."""
    return pd.DatetimeIndex(times).tz_convert(timezone).tz_localize(None)


def lines(table: pd.DataFrame, y_title: str, x_title: str = "") -> go.Figure:
    """A line for each column, along the index. Delivery intervals belong in a `timeline`."""
    plot = figure(y_title, x_title)
    for name, column in table.items():
        mode = "lines+markers" if len(table) < 30 else "lines"
        plot.add_scatter(
            x=table.index, y=column, name=escape(str(name)), mode=mode, line_width=1.5, yhoverformat=",.1f"
        )
    return plot.update_layout(showlegend=True)


def timeline(table: pd.DataFrame, unit: str, timezone: str) -> go.Figure:
    """A stepped line for each column of a table by UTC time. One named price goes behind, in grey."""
    plot, colours = figure(unit), cycle(_COLOURS)
    table = table[sorted(table, key=lambda name: name != "price")]
    for name, values in table.items():
        line = {"color": GREY, "width": 1} if name == "price" else {"color": next(colours), "width": 1.4}
        plot.add_scatter(name=escape(str(name)), line=line, **steps(values))
    labels = [labelled(values, str(name)) for name, values in table.items()]
    return along_time(plot, labels, timezone).update_layout(showlegend=True)


def output_under_price(
    prices: Mapping[str, pd.Series], outputs: Sequence[pd.Series], unit: str, timezone: str
) -> go.Figure:
    """Two panels on one axis of time. All series are by UTC time, and the outputs follow one another."""
    plot = figure("MW", height=300)
    for (name, values), colour in zip(prices.items(), cycle([BLUE, INK]), strict=False):
        plot.add_scatter(name=escape(name), line={"color": colour, "width": 1.6}, yaxis="y2", **steps(values))
    for number, values in enumerate(outputs):
        filled = {"fill": "tozeroy", "fillcolor": "#a5d8bf", "line": {"color": GREEN, "width": 1}}
        plot.add_scatter(name="output", showlegend=not number, **filled, **steps(values))
    labels = [labelled(values, name) for name, values in prices.items()]
    along_time(plot, [*labels, *(labelled(values, "output", "MW") for values in outputs)], timezone)
    return plot.update_layout(
        showlegend=True,
        xaxis_minor_showgrid=False,
        yaxis_domain=[0, 0.4],
        yaxis2=figure(unit).layout.yaxis.update(domain=[0.47, 1], fixedrange=True),
        # The tooltips' unseen axis covers both panels, so its background must not hide them.
        yaxis3_overlaying=None,
        plot_bgcolor="rgba(0,0,0,0)",
    )


def fan(forecast: pd.DataFrame, prices: pd.Series, unit: str, timezone: str) -> go.Figure:
    """A forecast with its bands, beside real prices."""
    plot, table = figure(unit, height=380), forecast.set_index("time")
    for low, high, name, opacity in _BANDS:
        edge = {"line_width": 0, "meta": "band", "legendgroup": name}
        plot.add_scatter(showlegend=False, **steps(table[low]), **edge)
        plot.add_scatter(
            name=name, fill="tonexty", fillcolor=f"rgba(31,111,235,{opacity})", **steps(table[high]), **edge
        )
    plot.add_scatter(name="price", line={"color": INK, "width": 1.6}, legendrank=1, **steps(prices))
    plot.add_scatter(
        name="forecast", line={"color": BLUE, "width": 1.6}, legendrank=2, **steps(table["forecast"])
    )
    labels = [
        labelled(prices, "price"),
        *(labelled(table[name], name) for name in ("forecast", "mean") if name in table),
        labelled(table["q10"], "80% band") + table["q90"].map(" to {:z.1f}".format),
    ]
    start = position(table.index[:1])[0]
    along_time(plot, labels, timezone)
    return plot.add_shape(type="line", x0=start, x1=start, yref="paper", y0=0, y1=1, line=_DIVIDER)


def position(times: Iterable[Any]) -> np.ndarray:
    """Where these instants lie on the axis of `along_time`."""
    return np.asarray(pd.DatetimeIndex(list(times)).as_unit("s").asi8 / 3600)


def steps(values: pd.Series) -> dict[str, Any]:
    """A trace's settings for a series by UTC time: each value holds for its interval, and gaps stay open."""
    step = _step(values.index)
    heights = values.asfreq(step).to_numpy(float)
    # A stepped line ends at its last point, so each stretch is given one more at the end of its interval.
    ends = np.append(heights, np.nan)
    ends[1:] = np.where(np.isnan(ends[1:]), heights, ends[1:])
    start = float(position(values.index[:1]).sum())
    places = start + np.arange(len(ends)) * (step / HOUR)
    # After a gap of one interval that point would bridge it, so a break follows every such point.
    breaks = np.flatnonzero(np.isnan(heights) & ~np.isnan(ends[:-1])) + 1
    where = (
        {"x": np.insert(places, breaks, places[breaks - 1])}
        if len(breaks)
        else {"x0": start, "dx": step / HOUR}
    )
    return {
        "y": np.insert(ends, breaks, np.nan).astype(np.float32),
        "mode": "lines",
        "line_shape": "hv",
        "hoverinfo": "skip",
        **where,
    }


def labelled(values: pd.Series, name: str, unit: str = "") -> pd.Series:
    """A tooltip's line for each interval. Where there is no value, there is no line."""
    before, after = f"{escape(name)} ", f" {escape(unit)}" if unit else ""
    return values.map(lambda value: f"{before}{value:z.1f}{after}", na_action="ignore").astype("str")


def along_time(plot: go.Figure, labels: Iterable[pd.Series], timezone: str) -> go.Figure:
    """Gives a plot of `steps` its axis, and a tooltip made of `labels` for the interval under the pointer.

    Plotly shows the point nearest to the pointer. So the tooltips belong to unseen points, one in the
    middle of each interval, and the visible lines have none.
    """
    labels = [each for each in labels if len(each)]
    lengths = [_step(each.index) for each in labels]
    step, first = min(lengths), min(each.index[0] for each in labels)
    end = max(each.index[-1] + length for each, length in zip(labels, lengths, strict=True))
    starts = pd.date_range(first, end, freq=step, inclusive="left")
    text, length = pd.Series("", starts, "str"), pd.Series(HOUR, starts)
    for each, own in zip(labels, lengths, strict=True):
        line = each.reindex(starts.floor(own)).set_axis(starts)
        text += ("<br>" + line).fillna("")
        length = length.mask(line.notna() & (length > own), own)
    begins = starts.floor("h").where(length == HOUR, starts)
    text = (
        _interval_names(begins, begins + pd.TimedeltaIndex(length), timezone)
        + text.where(text != "", "<br>no value").array
    )
    left, right = position([first, end])
    plot.add_scatter(
        x0=left + step / HOUR / 2,
        dx=step / HOUR,
        y=np.full(len(starts), 1, np.int8),
        yaxis="y3",
        text=list(text),
        hovertemplate="%{text}<extra></extra>",
        mode="lines",
        line_width=0,
        showlegend=False,
    )
    return plot.update_layout(
        meta={"timezone": timezone},
        hovermode="x",
        hoverdistance=-1,
        hoverlabel={"bgcolor": "white", "bordercolor": GREY, "font_color": INK, "align": "left"},
        xaxis={
            "type": "linear",
            "range": [left, right],
            "minallowed": left,
            "maxallowed": right,
            "hoverformat": "",
            "tickangle": 0,
            "showgrid": False,
            "minor": {"showgrid": True, "gridcolor": _GRID, "tickmode": "array"},
            "showspikes": True,
            "spikemode": "across",
            "spikethickness": 1,
            "spikecolor": GREY,
            "spikedash": "solid",
        },
        yaxis3={"overlaying": "y", "range": [0, 1.15], "visible": False},
        margin_b=44,
        shapes=_weekends(first, end, timezone),
    ).update_yaxes(fixedrange=True)


def _step(times: pd.Index) -> pd.Timedelta:
    return min(pd.Timedelta(HOUR), times.diff().min()) if len(times) > 1 else pd.Timedelta(HOUR)


def _interval_names(starts: pd.DatetimeIndex, ends: pd.DatetimeIndex, timezone: str) -> pd.Index:
    """Around a clock change with the zone's name, since the clock shows an hour twice."""
    wall = wall_clock(starts, timezone)
    days = wall.normalize()
    names = days.map({day: f"<b>{day:%a} {day.day} {day:%b %Y}, " for day in days.unique()}).astype("str")
    minutes = np.array([f"{minute // 60:02}:{minute % 60:02}" for minute in range(24 * 60 + 1)])
    begin = np.asarray(wall.hour * 60 + wall.minute)
    spans = minutes[begin] + " to " + minutes[np.minimum(begin + (ends - starts).seconds // 60, 24 * 60)]
    twice = wall.tz_localize(timezone, ambiguous="NaT").isna()
    zones = np.full(len(starts), "", object)
    zones[twice] = starts[twice].tz_convert(timezone).strftime(" %Z")
    return names + spans.astype(object) + zones + "</b>"


def _weekends(first: pd.Timestamp, end: pd.Timestamp, timezone: str) -> list[dict[str, Any]]:
    days = pd.date_range(*clock.market_days(pd.DatetimeIndex([first, end]), timezone))
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line_width": 0}
    return [
        shade
        | {
            "x0": clock.first_hour(day, timezone),
            "x1": clock.first_hour(day + DAY, timezone),
            "fillcolor": _SHADE,
        }
        for day in days[days.day_of_week >= 5].date
        if len(days) <= _MOST_DAYS_SHADED
    ]
