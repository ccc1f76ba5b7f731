"""A forecast as a day a row and a chart."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epf_cli.anomalies.limits import Limits
from epf_cli.data.inputs import names_unused, names_used
from epf_cli.data.view import held_inputs
from epf_cli.forecasting.freshness import stale_inputs
from epf_cli.forecasting.issue import Forecast
from epf_cli.forecasting.joint_paths import Chances
from epf_cli.market import clock
from epf_cli.market.auction import in_peak_hours
from epf_cli.reports.combination import combination_lines, combination_summary
from epf_cli.reports.model_inputs import input_line, left_out_lines
from epf_cli.reports.report import Block, Chart, Report, Table, Text, percent

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_PAST_DAYS_SHOWN = 4


def daily_summary(table: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """The expected base and peak, the lowest and highest median, and the mean 80% band of a single price."""
    # Forecasts that were archived before there was a mean have only their median.
    expected = table.get("mean", table["forecast"])
    table = table.assign(base=expected, peak=expected.where(in_peak_hours(table["time"], timezone)))
    days = table.set_index("time").groupby(
        pd.Index(clock.market_days(table["time"], timezone).date, name="day")
    )
    return days.agg(
        base=("base", "mean"),
        peak=("peak", "mean"),
        low=("forecast", "min"),
        low_at=("forecast", "idxmin"),
        high=("forecast", "max"),
        high_at=("forecast", "idxmax"),
        q10=("q10", "mean"),
        q90=("q90", "mean"),
    ).reset_index()


def day_table(forecast: Forecast, spike_level: float, chances: Chances | None = None) -> pd.DataFrame:
    """`daily_summary`, with the 80% bands of base and peak, and the chances of negative prices and spikes."""
    chances, timezone = chances or Chances(forecast), forecast.known.market.timezone
    in_peak = in_peak_hours(forecast.table["time"], timezone)
    days = daily_summary(forecast.table, timezone).set_index("day")
    days = days.join([chances.band().add_prefix("base_"), chances.band(in_peak).add_prefix("peak_")])
    days = days.assign(chance_negative=chances.below(0), chance_spike=chances.above(spike_level))
    return days.rename_axis("day").reset_index()


def band_text(low: pd.Series, high: pd.Series) -> list[str]:
    lows, highs = ([f"{value:z,.0f}" for value in side] for side in (low, high))
    widths = [max(map(len, side), default=0) for side in (lows, highs)]
    return [f"{a:>{widths[0]}} to {b:>{widths[1]}}" for a, b in zip(lows, highs, strict=True)]


def forecast_report(forecast: Forecast, left_out: Sequence[str] = ()) -> Report:
    known, market, table = forecast.known, forecast.known.market, forecast.table
    spike_level, model = Limits.after(known).high, table["model"].iloc[0]
    days = day_table(forecast, spike_level)
    shown = pd.DataFrame(
        {
            **days[["day", "base"]],
            "80% band": band_text(days["base_q10"], days["base_q90"]),
            **days[["peak", "low", "low_at", "high", "high_at"]],
            "< 0": days["chance_negative"].map(percent).str.rjust(3),
            "spike": days["chance_spike"].map(percent).str.rjust(5),
        }
    ).rename(columns={"low_at": "low at", "high_at": "high at"})
    formats = {
        "day": "%a %Y-%m-%d",
        **dict.fromkeys(("base", "peak"), "z.1f"),
        **dict.fromkeys(("low", "high"), "z.0f"),
        **dict.fromkeys(("low at", "high at"), "%H:%M"),
    }
    basis = table["basis"].iloc[0]
    used, held = forecast.inputs, held_inputs(known)
    blocks: list[Block] = [
        Text(f"Issued {clock.describe(known.issued, market.timezone)} by {model}, on {basis}."),
        Table("", shown, formats),
        Chart("Forecast and bands", partial(fan_chart, forecast), table.set_index("time")["forecast"]),
        Text(
            "Base and peak (08:00 to 20:00) are expected prices, and the band is the base's own. Low and "
            f"high are medians. The chances are of any price that day below 0, or above {spike_level:z.0f}."
        ),
        *map(Text, combination_lines(forecast)),
        input_line(model, used, held),
        *left_out_lines(left_out),
    ]
    summary = {
        "market": market.name,
        "model": model,
        "issued": known.issued,
        "basis": basis,
        "inputs_used": names_used(used),
        "inputs_unused": names_unused(held, used),
        "without": left_out,
        "unit": market.price_unit,
        "resolution": forecast.minutes,
        "rows": len(table),
        "spike_level": spike_level,
        "days": days,
    }
    if len(forecast.members) > 1:
        summary["combination"] = combination_summary(forecast)
    title = f"{market.name} day-ahead prices, {market.price_unit}"
    return Report(title, blocks, summary, stale_inputs(forecast))


def joined_reports(reports: Sequence[Report]) -> Report:
    """Several markets' reports, one after the other."""
    if len(reports) == 1:
        return reports[0]
    names = [report.summary["market"] for report in reports]
    blocks = [block for report in reports for block in (Text(""), Text(report.title), *report.blocks)]
    stale = [f"{name}: {line}" for name, report in zip(names, reports, strict=True) for line in report.stale]
    summary = {"markets": [report.summary for report in reports]}
    return Report(f"Day-ahead prices of {', '.join(names)}", blocks, summary, tuple(stale))


def fan_chart(forecast: Forecast) -> "Figure":
    from epf_cli.reports import plots

    known, market = forecast.known, forecast.known.market
    hours = known.hours_with_values("price")
    hours = hours[hours >= known.start - 24 * _PAST_DAYS_SHOWN]
    past = pd.Series(known.at("price", hours), clock.times_of(hours))
    if not np.isnan(quarters := known.quarter_prices(hours)).all():
        prices = np.where(np.isnan(quarters), past.to_numpy()[:, None], quarters)
        past = pd.Series(prices.ravel(), clock.times_of(hours, 15))
    return plots.fan(forecast.table, past, market.price_unit, market.timezone)
