"""The series of known and forecast prices, and its cheapest window."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from epf_cli.forecasting.freshness import stale_inputs
from epf_cli.forecasting.issue import Forecast
from epf_cli.forecasting.price_series import missing_prices
from epf_cli.market import clock
from epf_cli.reports.report import Block, Chart, Report, Text

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def prices_report(
    forecast: Forecast, series: pd.DataFrame, energy_unit: str, cheapest: dict[str, Any] | None
) -> Report:
    market, now = forecast.known.market, series.iloc[0]
    unit, digits = f"{market.currency}/{energy_unit}", 4 if energy_unit == "kWh" else 2
    when = partial(clock.describe, timezone=market.timezone)
    known_ends = series["end"][series["known"]]
    lines = [
        f"From {when(now['start'])} the price is {now['value']:z.{digits}f}"
        + ("." if now["known"] else ", by the forecast."),
        f"The auction's prices run to {when(known_ends.max())}." if len(known_ends) else "",
        f"The forecast runs to {when(series['end'].iloc[-1])}.",
    ]
    if cheapest:
        lines.append(
            f"The cheapest window is {when(cheapest['start'])} to {when(cheapest['end'])}, "
            f"at a mean of {cheapest['value']:z.{digits}f}."
        )
    blocks: list[Block] = [Text(line) for line in lines if line]
    blocks.append(Chart("Prices", partial(_chart, series, energy_unit, forecast)))
    summary = {
        "market": market.name,
        "issued": forecast.known.issued,
        "unit": unit,
        "value": now["value"],
        "cheapest": cheapest,
        "prices": series,
    }
    stale = (*stale_inputs(forecast), *missing_prices(series, forecast))
    return Report(f"{market.name} prices, {unit}", blocks, summary, stale)


def _chart(series: pd.DataFrame, energy_unit: str, forecast: Forecast) -> "Figure":
    """Always by the MWh, since a plot's labels have one decimal."""
    from epf_cli.reports import plots

    quarters = pd.date_range(series["start"].iloc[0], series["end"].iloc[-1], freq="15min", inclusive="left")
    rows = series.set_index("start").reindex(quarters, method="ffill")
    values = rows["value"] * (1000 if energy_unit == "kWh" else 1)
    table = pd.DataFrame({"price": values.where(rows["known"]), "forecast": values.mask(rows["known"])})
    plot = plots.timeline(table, forecast.known.market.price_unit, forecast.known.market.timezone)
    return plot.update_traces(selector={"name": "price"}, line={"color": plots.INK, "width": 2})
