"""The rules as the manual words them, and searches for the best schedule that use no solver."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pandas as pd

from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.schedule import Horizon
from tests.dispatch.support import BERLIN
from tests.support import prices

OFF = None
SLACK = 1e-5
DAYS = ("2024-03-31", "2024-06-12", "2024-10-27")
"""Of 23, 24 and 25 hours."""


def random_horizon(rng, whole_days, cost=Cost(0), mean=10):  # noqa: B008
    """A few intervals, or a whole day and the start of the next."""
    minutes, day = int(rng.choice([60, 15])), pd.Timestamp(rng.choice(DAYS))
    times = prices(day, day + pd.Timedelta(days=1), minutes)["time"]
    times = times[: int((times.dt.tz_convert(BERLIN).dt.day == day.day).sum()) + 3 if whole_days else 7]
    waves = 25 * np.sin(np.arange(len(times)) * rng.uniform(0.1, 1) + rng.uniform(0, 6))
    return Horizon.of(pd.Series(mean + waves + rng.normal(0, 15, len(times)), times), minutes, cost)


def random_limits(rng, horizon, most, duties=True):
    times, rows = horizon.times, len(horizon)
    high = np.where(rng.random(rows) < 0.8 / rows, rng.integers(0, most + 1, rows), most)
    low = np.where(rng.random(rows) < duties * 0.5 / rows, rng.integers(0, high + 1), 0)
    until = times + pd.Timedelta(minutes=horizon.minutes)
    return pd.DataFrame({"time": times, "until": until, "min_mw": low, "max_mw": high})


def overridden(unit, step, limits):
    """The rows whose limit a running unit cannot meet, however soon it winds down from its state."""
    rows, output, hours = set(), unit.state.output_mw, unit.state.hours
    ramp = (unit.ramp_mw_per_hour or np.inf) * step
    for row, high in enumerate(limits["max_mw"] if unit.state.running else ()):
        if hours + row * step >= unit.min_up_hours and output <= max(ramp, unit.min_load_mw):
            break
        if high < unit.min_load_mw or not high:
            return rows | {row}
        if (output := max(output - ramp, unit.min_load_mw)) > high:
            rows, output = rows | {row}, high
    return rows


def unit_allows(outputs, unit, step, trips=()):
    """An output is a number of MW, or OFF. In the rows of `trips`, it may fall at once."""
    state = unit.state
    before = state.output_mw if state.running else OFF
    ramp = (unit.ramp_mw_per_hour or np.inf) * step
    for row, (old, new) in enumerate(pairwise([before, *outputs])):
        reach = max(ramp, unit.min_load_mw) if OFF in (old, new) else ramp
        rise = (new or 0) - (old or 0)
        if (rise if row in trips else abs(rise)) > reach + SLACK:
            return False
        if new is not OFF and not unit.min_load_mw - SLACK <= new <= unit.capacity_mw + SLACK:
            return False
    running, hours = before is not OFF, state.hours
    for row, mw in enumerate(outputs):
        if running == (mw is OFF):
            if hours < (unit.min_up_hours if running else unit.min_down_hours) and not (
                running and row in trips
            ):
                return False
            running, hours = not running, 0
        hours += step
    return True


def within_limits(outputs, limits):
    outputs, limits = np.array([mw or 0 for mw in outputs]), limits[: len(outputs)]
    return ((limits["min_mw"] - SLACK <= outputs) & (outputs <= limits["max_mw"] + SLACK)).all()


def unit_moves(unit, step, state, low, high, trips=False):
    """From (output, hours on or off), each next state in whole MW, with its start cost."""
    old, hours = state
    ramp, settled = (unit.ramp_mw_per_hour or np.inf) * step, max(unit.min_up_hours, unit.min_down_hours)
    for new in [OFF] * (low == 0) + [mw for mw in range(low, high + 1) if high and mw >= unit.min_load_mw]:
        switches = (new is OFF) != (old is OFF)
        falls = trips and old is not OFF and (new or 0) <= old
        must_wait = switches and not (falls and (high < unit.min_load_mw or not high))
        if must_wait and hours < (unit.min_up_hours if new is OFF else unit.min_down_hours):
            continue
        if falls or abs((new or 0) - (old or 0)) <= (max(ramp, unit.min_load_mw) if switches else ramp):
            yield (
                (new, min(step + hours * (not switches), settled)),
                unit.start_cost * (switches and old is OFF),
            )


def best_totals(first, rows, moves):
    """The most that can be earned on the way to each last state. `moves` yields next states and gains."""
    totals = {first: 0.0}
    for row in range(rows):
        reached = defaultdict(lambda: -np.inf)
        for state, total in totals.items():
            for new, gain in moves(row, state):
                reached[new] = max(reached[new], total + gain)
        totals = reached
    return totals


def first_state(unit):
    return unit.state.output_mw if unit.state.running else OFF, unit.state.hours


def storage_allows(outputs, storage, horizon, limits):
    outputs, one_way = np.asarray(outputs), storage.round_trip_efficiency**0.5
    drawn = np.maximum(outputs, 0) * horizon.step / one_way
    stored = storage.state.stored_mwh + (np.maximum(-outputs, 0) * horizon.step * one_way - drawn).cumsum()
    by_day = pd.Series(drawn).groupby(horizon.times[: len(outputs)].tz_convert(BERLIN).date).sum()
    return (
        within_limits(np.abs(outputs), limits)
        and -(storage.charge_mw or storage.power_mw) - SLACK <= outputs.min()
        and outputs.max() <= storage.power_mw + SLACK
        and -SLACK <= stored.min() <= stored.max() <= storage.energy_mwh + SLACK
        and by_day.max() <= (storage.cycles_per_day or np.inf) * storage.energy_mwh + SLACK
    )


def heat_allows(schedule, unit, demand, trips=()):
    """Whether the flows that a CHP plant's schedule states add up, and keep within its parts' sizes."""
    step, store, rows = schedule.minutes / 60, unit.heat_store, len(schedule.times)
    chp, boiler, electric, stored = (
        schedule.details.get(name, np.zeros(rows))
        for name in ("chp_mw", "boiler_heat_mw", "electric_boiler_heat_mw", "stored_mwh")
    )
    kept = (1 - store.loss_per_hour) ** step if store else 1
    released = (kept * np.r_[unit.state.stored_mwh, stored[:-1]] - stored) / step
    bought = electric / unit.electric_boiler.efficiency if unit.electric_boiler else 0
    ranges = [
        (chp * unit.heat_per_mwh + boiler + electric + released - demand[:rows], 0, unit.cooler_mw),
        (chp - bought - schedule.output_mw, 0, 0),
        (boiler, 0, unit.boiler.heat_mw if unit.boiler else 0),
        (electric, 0, unit.electric_boiler.heat_mw if unit.electric_boiler else 0),
        (stored, 0, store.energy_mwh if store else 0),
        (np.abs(released), 0, store.power_mw if store else 0),
    ]
    outputs = [mw if on else OFF for mw, on in zip(chp, schedule.on, strict=True)]
    return unit_allows(outputs, unit, step, trips) and all(
        low - 1e-4 <= values.min() and values.max() <= high + 1e-4 for values, low, high in ranges
    )


def cleared(bids, paid):
    """The net MW that a table of one asset's bids is given at the prices of a series."""
    bids = bids.assign(surplus=bids["quantity_mw"] * (paid[bids["time"]].to_numpy() - bids["limit_price"]))
    limits, blocks = (bids[bids["type"] == kind] for kind in ("limit", "block"))
    surpluses = blocks.groupby(["group", "order"])["surplus"].sum()
    winners = [order for _, order in surpluses[surpluses >= -1e-9].groupby("group").idxmax()]
    taken = pd.concat([limits[limits["surplus"] >= 0], blocks[blocks["order"].isin(winners)]])
    return taken.groupby("time")["quantity_mw"].sum().reindex(paid.index, fill_value=0).round(6)
