"""An hour's price as a sum of drivers, by the model that the default method judged it with."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from epf_cli.anomalies import conditions
from epf_cli.anomalies.conditions import RECENT_DAYS, Condition, Neighbour
from epf_cli.anomalies.expectation import DayModel, SupplyCurveFit
from epf_cli.anomalies.names import (
    BASELINE,
    CALENDAR,
    DRIVER_COLUMNS,
    FUEL,
    RECENT_LEVEL,
    RESERVED,
    UNEXPLAINED,
)
from epf_cli.data.column import Floats
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, arrived
from epf_cli.errors import BadInputError
from epf_cli.market import clock

ROUNDING = 0.51
"""How far a saved price may be off: a spreadsheet may have rounded it to a whole number."""

_WEEK = 7
_VALUE, _NORMAL, _CONTRIBUTION = range(3)


@dataclass(frozen=True)
class Contributions:
    drivers: pd.DataFrame
    """The drivers table."""
    by_zone: pd.DataFrame
    """[time, zone]: each neighbour's part of the driver `neighbours`."""


def contributions(data: MarketData, prices: pd.Series) -> Contributions:
    """For these hourly prices, which are indexed by time."""
    present = arrived(data, clock.now())
    tables, zones = [], []
    for day in clock.market_days(prices.index, data.market.timezone).unique().date:
        model = _model_of(data, day)
        rows, by_zone = _rows(model, present)
        times = clock.times_of(model.hours)
        table = pd.DataFrame(np.hstack(list(rows.values())).T, columns=DRIVER_COLUMNS[2:])
        tables.append(
            table.assign(
                time=times.append([times] * (len(rows) - 1)), driver=np.repeat(list(rows), len(times))
            )
        )
        zones.append(pd.DataFrame(by_zone, times))
    return Contributions(with_unexplained(pd.concat(tables), prices), pd.concat(zones))


def with_unexplained(table: pd.DataFrame, totals: pd.Series) -> pd.DataFrame:
    """The rows for the times of `totals`, and for each time one more that makes them add up to it."""
    table = table[table["time"].isin(totals.index)]
    left = totals - table.groupby("time")["contribution"].sum()
    rest = pd.DataFrame({"time": left.index, "driver": UNEXPLAINED, "contribution": left.to_numpy()})
    return pd.concat([table, rest]).sort_values("time", kind="stable", ignore_index=True)[DRIVER_COLUMNS]


def _normals_of(model: DayModel) -> dict[Condition, Floats]:
    """[7, 24] from the model's day. An hour of the day that the past never had counts as the others' mean."""
    normals = {series: series.normal(model.history, _WEEK) for series in model.past}
    for series, values in normals.items():
        values[np.isnan(values)] = np.nanmean(model.past[series])
    return normals


def mean_slopes(
    fit: SupplyCurveFit, start: Floats, end: Floats, held: Floats, level: Floats | float = 0
) -> tuple[Floats, Floats]:
    """What a unit of tightness, and one of `level`, add to the price between two degrees of tightness.

    `held` is what stays the same, on the fit's scale. On a curve that bends, a calm costs more at high
    demand. Every driver gets the mean slope over the whole way, so such joint effects are shared out in
    proportion, and no share has the wrong sign.
    """
    into_price = _mean_slope(fit.price, fit.curve(start) + held, fit.curve(end) + held + level)
    return _mean_slope(fit.curve, start, end) * into_price, into_price


def _mean_slope(function: Callable[[Floats], Floats], start: Floats, end: Floats) -> Floats:
    end = np.where(np.abs(end - start) < 1e-7, start + 1e-7, end)
    return (function(end) - function(start)) / (end - start)


def _model_of(data: MarketData, day: date) -> DayModel:
    model = DayModel(conditions.before(data, day))
    if not model.has_history:
        raise BadInputError(
            f"The cache has too few prices of {data.market.name} before {day} to explain that day. "
            "Give --cache the folder that the anomalies were found in."
        )
    return model


def _rows(model: DayModel, present: View) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """By driver, [value, normal and contribution; hours]; and by neighbour, its contribution."""
    slots, normals = model.slots, _normals_of(model)
    names = {BASELINE, RECENT_LEVEL, CALENDAR, *(series.driver for series in normals)}
    if model.fuel_closes:
        names.add(FUEL)
    # The user's own inputs stand before the fuel.
    ordered = sorted(
        names,
        key=lambda name: (RESERVED.index(name) if name in RESERVED else RESERVED.index(FUEL) - 0.5, name),
    )
    rows = {name: np.tile([[np.nan], [np.nan], [0]], len(slots)) for name in ordered}
    by_zone: dict[str, Floats] = {
        series.zone: np.zeros(len(slots)) for series in normals if isinstance(series, Neighbour)
    }
    usual_cost = model.fuel_cost[-RECENT_DAYS - 1 : -1].mean()
    for chosen, values, fit in model.fits(present):
        own = slots[chosen]
        normal = {series: normals[series][0, own] for series in values}
        week = fit.tightness.of({series: normals[series] for series in values}).mean()
        baseline = fit.price(fit.curve(week) + fit.mean_calendar)
        at_normal = fit.price(fit.curve(fit.tightness.of(normal)) + fit.calendar[own])
        ends = fit.tightness.of(normal), fit.tightness.of(values)
        slope, level_slope = mean_slopes(fit, *ends, fit.calendar[own], fit.level[own])
        for name, amount in (
            (BASELINE, baseline),
            (CALENDAR, at_normal - baseline),
            (RECENT_LEVEL, level_slope * fit.level[own]),
        ):
            rows[name][_CONTRIBUTION, chosen] = usual_cost * amount
        for series in values:
            move = slope * fit.tightness.move(series, normal[series], values[series])
            row = rows[series.driver]
            row[:, chosen] = np.nan_to_num(row[:, chosen]) + np.array(
                [values[series], normal[series], usual_cost * move]
            )
            if isinstance(series, Neighbour):
                by_zone[series.zone][chosen] = usual_cost * move
        if FUEL in rows:
            rows[FUEL][_CONTRIBUTION, chosen] = (1 - usual_cost) * fit.predict(values, own)
    if FUEL in rows:
        closes = next(iter(model.fuel_closes.values()))
        rows[FUEL][_VALUE], rows[FUEL][_NORMAL] = closes[-1], closes[-RECENT_DAYS - 1 : -1].mean()
    return rows, by_zone
