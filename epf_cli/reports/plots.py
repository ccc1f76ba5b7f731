"""The look that all plots share. Import this late: Plotly is slow to load."""

from html import escape

import pandas as pd
import plotly.graph_objects as go

from epf_cli.market.clock import DAY, HOUR

BLUE, INK = "#1f6feb", "#1c2530"
_SHADE, _DIVIDER = "rgba(82,96,109,0.06)", {"color": "#7b8794", "width": 1, "dash": "dash"}
_COLOURS = [BLUE, "#d9822b", "#2f9e6e", "#c2417b", "#7b61c9", "#17a2b8", "#8a6d3b", "#7b8794", "#b5b523"]
_BANDS = (("q05", "q95", "90% band", 0.10), ("q10", "q90", "80% band", 0.14), ("q25", "q75", "50% band", 0.2))


def figure(y_title: str, x_title: str = "", height: int = 360) -> go.Figure:
    return go.Figure().update_layout(
        template="plotly_white",
        colorway=_COLOURS,
        height=height,
        font={"family": 'system-ui, "Segoe UI", "Liberation Sans", sans-serif', "color": "#3e4c59"},
        margin={"l": 60, "r": 10, "t": 30, "b": 45},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        hovermode="x unified",
        xaxis_title=escape(x_title),
        yaxis_title=escape(y_title),
    )


def wall_clock(times: pd.Series | pd.Index, timezone: str) -> pd.DatetimeIndex:
    """Plotly knows no zones, so it is given what the market's clock shows."""
    return pd.DatetimeIndex(times).tz_convert(timezone).tz_localize(None)


def lines(table: pd.DataFrame, y_title: str, x_title: str = "") -> go.Figure:
    """A line for each column, along the index."""
    plot = figure(y_title, x_title)
    for name, column in table.items():
        mode = "lines+markers" if len(table) < 30 else "lines"
        plot.add_scatter(x=table.index, y=column, name=escape(str(name)), mode=mode, line_width=1.5)
    return plot.update_layout(showlegend=True)


def along_days(plot: go.Figure, first: pd.Timestamp, last: pd.Timestamp) -> go.Figure:
    """Gives a plot over wall-clock times an axis of whole days, with the weekends shaded."""
    days = pd.date_range(first.normalize(), last.normalize())
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line_width": 0}
    return plot.update_layout(
        shapes=[
            shade | {"x0": day, "x1": day + DAY, "fillcolor": _SHADE} for day in days[days.day_of_week >= 5]
        ],
    ).update_xaxes(
        range=[days[0], days[-1] + DAY],
        dtick=86_400_000,
        ticklabelmode="period",
        tickformat="%a<br>%-d %b",
        hoverformat="%a %-d %b %H:%M",
    )


def fan(forecast: pd.DataFrame, prices: pd.Series, unit: str, timezone: str) -> go.Figure:
    """A forecast with its bands, beside real prices."""
    plot, bands = figure(unit, height=380), _as_steps(forecast.set_index("time"), timezone)
    paid = _as_steps(prices.to_frame("price"), timezone)
    for low, high, name, opacity in _BANDS:
        edge = {"x": bands.index, "mode": "lines", "line": {"width": 0, "shape": "hv"}, "hoverinfo": "skip"}
        plot.add_scatter(y=bands[low], showlegend=False, **edge)
        plot.add_scatter(
            y=bands[high], name=name, fill="tonexty", fillcolor=f"rgba(31,111,235,{opacity})", **edge
        )
    line = {"mode": "lines", "line_width": 1.6, "line_shape": "hv", "yhoverformat": ".1f"}
    plot.add_scatter(x=paid.index, y=paid["price"], name="price", line_color=INK, legendrank=1, **line)
    plot.add_scatter(
        x=bands.index,
        y=bands["forecast"],
        name="forecast",
        line_color=BLUE,
        legendrank=2,
        customdata=bands[["q10", "q90"]],
        hovertemplate="%{y} (80%: %{customdata[0]:.0f} to %{customdata[1]:.0f})",
        **line,
    )
    along_days(plot, min(paid.index[0], bands.index[0]), bands.index[-2])
    return plot.add_shape(
        type="line", x0=bands.index[0], x1=bands.index[0], yref="paper", y0=0, y1=1, line=_DIVIDER
    )


def _as_steps(table: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """By wall-clock time, with the last row repeated at its end, where a stepped line would stop short."""
    step = table.index.diff().min() if len(table) > 1 else HOUR
    table = pd.concat([table, table.iloc[-1:].set_axis(table.index[-1:] + step)])
    return table.set_axis(wall_clock(table.index, timezone))
