"""The look that all plots share. Import this late: Plotly is slow to load."""

from html import escape

import pandas as pd
import plotly.graph_objects as go

BLUE, INK = "#1f6feb", "#1c2530"
_COLOURS = [BLUE, "#d9822b", "#2f9e6e", "#c2417b", "#7b61c9", "#17a2b8", "#8a6d3b", "#7b8794", "#b5b523"]
_BANDS = (("q05", "q95", "90% band", 0.10), ("q10", "q90", "80% band", 0.14), ("q25", "q75", "50% band", 0.2))


def figure(y_title: str, x_title: str = "", height: int = 360) -> go.Figure:
    return go.Figure().update_layout(
        template="plotly_white",
        colorway=_COLOURS,
        height=height,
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


def fan(forecast: pd.DataFrame, prices: pd.Series, unit: str, timezone: str) -> go.Figure:
    """A forecast with its bands, beside real prices."""
    plot, times = figure(unit, height=400), wall_clock(forecast["time"], timezone)
    for low, high, name, opacity in _BANDS:
        edge = {"x": times, "mode": "lines", "line": {"width": 0, "shape": "hv"}, "hoverinfo": "skip"}
        plot.add_scatter(y=forecast[low], showlegend=False, **edge)
        plot.add_scatter(
            y=forecast[high], name=name, fill="tonexty", fillcolor=f"rgba(31,111,235,{opacity})", **edge
        )
    for x, y, name, colour in (
        (wall_clock(prices.index, timezone), prices, "price", INK),
        (times, forecast["forecast"], "forecast", BLUE),
    ):
        plot.add_scatter(
            x=x, y=y, name=name, mode="lines", line={"color": colour, "width": 1.6, "shape": "hv"}
        )
    return plot.update_xaxes(tickformat="%a %d %b", hoverformat="%a %d %b %H:%M", dtick=86_400_000)
