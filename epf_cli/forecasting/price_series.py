"""The auction's prices and the forecast as one series, for programs that steer a load by the price."""

from datetime import datetime

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from epf_cli.errors import BadInputError
from epf_cli.forecasting.issue import Forecast
from epf_cli.market import clock

_QUARTER = pd.Timedelta(minutes=15)
_PRICES = ["value", "q10", "q90"]
_KWH_PER_MWH = 1000
_DECIMALS = 9
"""Rounding to these removes only the noise of floating point."""


def price_series(forecast: Forecast, per_kwh: bool = False) -> pd.DataFrame:
    """`start, end, value, known, q10, q90`, without a gap from the issue time to the forecast's end.

    Where the auction's price is `known`, it is the value and both quantiles. Elsewhere the value is the
    forecast's mean. Each row is as long as its source has it, so hours and quarter hours may both occur.
    """
    view = forecast.known
    hours = np.arange(clock.hour_number(view.issued), clock.hour_number(forecast.table["time"].iloc[-1]) + 1)
    # The work is done by the quarter hour. Hours that have only one price are joined again at the end.
    starts = clock.times_of(hours, 15)
    hourly, quarters = view.at("price", hours), view.quarter_prices(hours)
    paid = np.where(np.isnan(quarters).any(axis=1, keepdims=True), hourly[:, None], quarters).ravel()
    known = np.isfinite(hourly).repeat(4)
    prices = np.where(known[:, None], paid[:, None], _expected(forecast, starts))
    if per_kwh:
        prices = (prices / _KWH_PER_MWH).round(_DECIMALS)
    table = pd.DataFrame(prices, columns=_PRICES).assign(start=starts, known=known)

    in_quarters = np.where(known, _traded_in_quarters(forecast, hours, quarters), forecast.minutes == 15)
    table["end"] = starts + pd.to_timedelta(np.where(in_quarters, 15, 60), unit="min")
    table = table[(in_quarters | (starts.minute == 0)) & (table["end"] > view.issued)]
    return table[["start", "end", "value", "known", "q10", "q90"]].reset_index(drop=True)


def missing_prices(series: pd.DataFrame, forecast: Forecast) -> list[str]:
    """A sentence if the series has intervals for which there is neither a price nor a forecast."""
    starts = series["start"][~series["known"] & (series["start"] < forecast.table["time"].iloc[0])]
    if starts.empty:
        return []
    return [
        f"The auction's price is missing or not credible in {len(starts)} of the intervals, the first at "
        f"{clock.describe(starts.iloc[0], forecast.known.market.timezone)}. The forecast for the same time "
        f"of day on {forecast.known.first_day} stands in."
    ]


def cheapest_window(series: pd.DataFrame, hours: float, by: datetime | None = None) -> dict[str, object]:
    """`start`, `end` and mean `value` of the cheapest unbroken stretch of these hours that is over `by` then.

    Of equally cheap ones it is the earliest. It may start with the interval that is under way.
    """
    first, length = series["start"].iloc[0], round(4 * hours)
    values = series["value"].to_numpy().repeat((series["end"] - series["start"]) // _QUARTER)
    if by is not None:
        values = values[: max((by - first) // _QUARTER, 0)]
    if len(values) < length:
        cut_short = by is not None and by < series["end"].iloc[-1]
        raise BadInputError(
            f"--cheapest {hours:g} does not fit into the {len(values) / 4:g} hours that are left until "
            + ("--by. Give a later time, or fewer hours." if cut_short else "the forecast ends.")
        )
    means = sliding_window_view(values, length).mean(axis=1).round(_DECIMALS)
    start = first + int(means.argmin()) * _QUARTER
    return {"start": start, "end": start + length * _QUARTER, "value": float(means.min())}


def _expected(forecast: Forecast, starts: pd.DatetimeIndex) -> np.ndarray:
    """[quarter hour, 3]: mean, q10 and q90. Before the forecast starts, those of its first day stand in."""
    table = forecast.table
    first, step = table["time"].iloc[0], pd.Timedelta(minutes=forecast.minutes)
    wall = starts.tz_convert(forecast.known.market.timezone).tz_localize(None)
    elapsed = np.where(starts < first, wall - wall.normalize(), starts - first)
    rows = np.minimum(elapsed // step.to_timedelta64(), len(table) - 1)
    return table[["mean", "q10", "q90"]].to_numpy()[rows]


def _traded_in_quarters(forecast: Forecast, hours: np.ndarray, quarters: np.ndarray) -> np.ndarray:
    """For each quarter hour, whether the auction gave it a price of its own.

    Some sources repeat an hourly price four times, so before the market's switch the prices must differ.
    """
    market = forecast.known.market
    days = clock.market_days(clock.times_of(hours), market.timezone)
    traded = days.isin(days[np.ptp(quarters, axis=1) > 0])
    if market.quarter_hours_from:
        traded |= days.date >= market.quarter_hours_from
    return (traded & np.isfinite(quarters).all(axis=1)).repeat(4)
