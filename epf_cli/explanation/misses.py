"""What happened after a forecast, and how much of its miss came from the outlook."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import pandas as pd

from epf_cli.anomalies import conditions
from epf_cli.anomalies.conditions import Power
from epf_cli.anomalies.expectation import DayModel
from epf_cli.anomalies.names import DEMAND, NEIGHBOURS, UNEXPLAINED
from epf_cli.data.column import Floats
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, arrived, published_at
from epf_cli.explanation.contributions import mean_slopes
from epf_cli.features.coupling import fit_coupling
from epf_cli.features.selection import PHYSICAL, InputSelection
from epf_cli.market import clock

_Weights = dict[tuple[str, Power], float]


def with_misses(drivers: pd.DataFrame, issued: datetime, data: MarketData) -> pd.DataFrame:
    """A forecast's drivers table, with `actual` and `miss` in the intervals whose price is out, if any is.

    An interval's misses add up to its price less its forecast. A driver's is what the error in expecting
    it was worth on the day's supply curve. The rest is the model's own, and stands in the row `unexplained`,
    whose `actual` is the price.
    """
    forecast = drivers.groupby("time")["contribution"].sum()
    times = pd.DatetimeIndex(forecast.index)
    prices = pd.Series(data.prices_at(times, 15 if times.minute.any() else 60), times).dropna()
    if prices.empty:
        return drivers
    table = drivers.assign(hour=clock.hour_numbers(drivers["time"]))
    foreseen = table.dropna(subset="value").groupby(["driver", "hour"])[["value", "normal"]].mean()
    weights = _weights_abroad(published_at(data, issued)) if NEIGHBOURS in foreseen.index else {}
    present = arrived(data, clock.now())
    days = clock.market_days(prices.index, data.market.timezone).unique().date
    models = (DayModel(conditions.before(data, day)) for day in days)
    rows = [
        row for model in models if model.has_history for row in _misses(model, present, foreseen, weights)
    ]
    types = {"hour": int, "driver": str, "actual": float, "miss": float}
    found = pd.DataFrame(rows, columns=list(types)).astype(types)
    table = table.merge(found, "left", on=["hour", "driver"]).drop(columns="hour")
    table.loc[~table["time"].isin(prices.index), ["actual", "miss"]] = np.nan
    rest, own = prices - forecast - table.groupby("time")["miss"].sum(), table["driver"] == UNEXPLAINED
    table.loc[own, "actual"] = prices.reindex(table.loc[own, "time"]).to_numpy()
    table.loc[own, "miss"] = rest.reindex(table.loc[own, "time"]).to_numpy()
    return table


def _weights_abroad(known: View) -> _Weights:
    """A forecast's `neighbours` are in megawatts that count as the zone's own. These weights make them so."""
    selection = InputSelection.of(known)
    home, abroad = [one for one in selection.drivers if one.name in PHYSICAL], selection.neighbour_drivers
    if not abroad:
        return {}
    weights = fit_coupling(known, [*home, *abroad])
    weights = weights[len(home) :] / (weights[: len(home)].max(initial=0) or 1)
    return {
        (one.zone, Power(one.name, one.parts)): weight for one, weight in zip(abroad, weights, strict=True)
    }


def _misses(
    model: DayModel, present: View, foreseen: pd.DataFrame, weights: _Weights
) -> Iterator[tuple[int, str, float, float]]:
    """The hour, the driver, its actual value and what its error was worth.

    `foreseen` has what the forecast expected, by driver and hour.
    """
    abroad = _departure_abroad(model, present, weights)
    for chosen, realised, fit in model.fits(present):
        hours, slots = model.hours[chosen], model.slots[chosen]
        actual, moves = {}, {}
        for series, values in realised.items():
            if (name := series.driver) != NEIGHBOURS and name in foreseen.index:
                # A forecast expects the measured load, where the curve has the operator's forecast of it.
                measured = present.at("load", hours) if name == DEMAND else values
                actual[name] = np.where(np.isnan(measured), values, measured)
                error = np.nan_to_num(actual[name] - foreseen.loc[name, "value"].reindex(hours).to_numpy())
                moves[name] = fit.tightness.move(series, values - error, values)
        if NEIGHBOURS in foreseen.index:
            expected, normal = foreseen.loc[NEIGHBOURS].reindex(hours).to_numpy().T
            actual[NEIGHBOURS] = normal + abroad[chosen]
            moves[NEIGHBOURS] = fit.tightness.per_megawatt * np.nan_to_num(actual[NEIGHBOURS] - expected)
        end = fit.tightness.of(realised)
        slope, _ = mean_slopes(fit, end - sum(moves.values()), end, fit.calendar[slots] + fit.level[slots])
        for name, move in moves.items():
            yield from zip(hours, [name] * len(hours), actual[name], slope * move, strict=True)


def _departure_abroad(model: DayModel, present: View, weights: _Weights) -> Floats:
    """From normal, which unlike the level hardly moves with the weights. NaN where a zone has no figure."""
    total = np.zeros(len(model.hours)) if weights else np.full(len(model.hours), np.nan)
    for (zone, power), weight in weights.items():
        if weight:
            normal = power.normal(model.history.neighbours[zone], 1)[0, model.slots]
            total += weight * power.sign * (power.values(present.neighbours[zone], model.hours) - normal)
    return total
