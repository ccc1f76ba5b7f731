"""A forecast as a day a row and a chart."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from epf_cli.forecasting.freshness import stale_inputs
from epf_cli.forecasting.issue import Forecast
from epf_cli.market import clock
from epf_cli.market.blocks import in_peak_hours
from epf_cli.reports.report import Block, Chart, Report, Table, Text

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_PAST_DAYS_SHOWN = 4


def daily_summary(table: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """Base, peak, the lowest and highest interval, and the day's mean 80% band."""
    table = table.assign(peak=table["forecast"].where(in_peak_hours(table["time"], timezone)))
    days = table.set_index("time").groupby(
        pd.Index(clock.market_days(table["time"], timezone).date, name="day")
    )
    return days.agg(
        base=("forecast", "mean"),
        peak=("peak", "mean"),
        low=("forecast", "min"),
        low_at=("forecast", "idxmin"),
        high=("forecast", "max"),
        high_at=("forecast", "idxmax"),
        q10=("q10", "mean"),
        q90=("q90", "mean"),
    ).reset_index()


def forecast_report(forecast: Forecast) -> Report:
    market, table = forecast.known.market, forecast.table
    days, model = daily_summary(table, market.timezone), table["model"].iloc[0]
    shown = days.drop(columns=["q10", "q90"]).rename(columns={"low_at": "low at", "high_at": "high at"})
    shown["80% band"] = [
        f"{low:4.0f} to {high:4.0f}" for low, high in zip(days["q10"], days["q90"], strict=True)
    ]
    formats = dict.fromkeys(("base", "peak", "low", "high"), ".1f") | dict.fromkeys(
        ("low at", "high at"), "%H:%M"
    )
    issued = clock.describe(forecast.known.issued, market.timezone)
    blocks: list[Block] = [
        Text(f"Issued {issued} by {model}, on {forecast.model.basis}."),
        Table("", shown, formats | {"day": "%a %Y-%m-%d"}),
        Chart("Forecast and bands", partial(fan_chart, forecast), table.set_index("time")["forecast"]),
        Text("Peak is 08:00 to 20:00. The band is for a single price, averaged over the day."),
    ]
    summary = {
        "market": market.name,
        "model": model,
        "issued": forecast.known.issued,
        "basis": forecast.model.basis,
        "unit": market.price_unit,
        "resolution": forecast.minutes,
        "rows": len(table),
        "days": days,
    }
    return Report(
        f"{market.name} day-ahead prices, {market.price_unit}", blocks, summary, stale_inputs(forecast)
    )


def fan_chart(forecast: Forecast) -> "Figure":
    from epf_cli.reports import plots

    known, market = forecast.known, forecast.known.market
    hours = known.hours_with_values("price")
    past = known.table(["price"], hours[hours >= known.start - 24 * _PAST_DAYS_SHOWN])["price"]
    return plots.fan(forecast.table, past, market.price_unit, market.timezone)
