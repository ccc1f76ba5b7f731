from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from epf_cli.dispatch.chp import Chp
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import ChpUnit
from epf_cli.dispatch.plant import read_plant
from epf_cli.dispatch.schedule import Horizon
from epf_cli.errors import BadInputError
from epf_cli.market.zones import ZONES
from tests.dispatch.oracles import (
    OFF,
    best_totals,
    first_state,
    heat_allows,
    overridden,
    random_horizon,
    random_limits,
    unit_allows,
    unit_moves,
    within_limits,
)
from tests.dispatch.support import BERLIN, chp, issued_for, one_day, random_unit, saved
from tests.support import prices

COST = Cost(30, (), 25)


def plant(rng, horizon, **keys):
    """A small plant in whole MW, and its heat demand."""
    size = int(rng.integers(0, 4))
    parts = {
        "heat_store": size and {"energy_mwh": size * horizon.step, "power_mw": int(rng.integers(1, 4))},
        "boiler": rng.random() < 0.8 and {"heat_mw": int(rng.integers(1, 5)), "marginal_cost": 25},
        "electric_boiler": rng.random() < 0.4 and {"heat_mw": 2, "efficiency": 0.8, "variable_cost": 3},
        "cooler_mw": int(rng.choice([0, 0, 4])),
    }
    usual = random_unit(rng, horizon.step) | {"ramp_mw_per_hour": None, "heat_per_mwh": 1, "heat_demand": 0}
    unit = ChpUnit(kind="chp", **usual | {key: part for key, part in parts.items() if part} | keys)
    demand = np.resize(rng.integers(1, 4, 3).repeat(3), len(horizon))
    quarters = pd.date_range(horizon.times[0], horizon.end, freq="15min", inclusive="left")
    series = pd.Series(demand.repeat(horizon.minutes // 15), quarters)
    limits = random_limits(rng, horizon, int(unit.capacity_mw))
    return Chp("test", unit, limits, ZONES["DE"], series), demand


def best_margin(asset, horizon, demand):
    """Heat moves by whole MW. Without a ramp, any commitment leaves a flow problem, with whole optima."""
    unit, step, limits = (
        asset.description,
        horizon.step,
        asset.limits[["min_mw", "max_mw"]].to_numpy().tolist(),
    )
    size, swing = (
        (round(unit.heat_store.energy_mwh / step), unit.heat_store.power_mw) if unit.heat_store else (0, 0)
    )
    boilers = [range(int(part.heat_mw) + 1 if part else 1) for part in (unit.boiler, unit.electric_boiler)]
    cheapest = [{} for _ in demand]
    for row, gas, electric, cooled in product(range(len(demand)), *boilers, range(int(unit.cooler_mw) + 1)):
        cost, heat = 25 * gas + electric / 0.8 * (horizon.price[row] + 3), gas + electric - cooled
        cheapest[row][heat] = min(cost, cheapest[row].get(heat, np.inf))
    trips = overridden(unit, step, asset.limits)

    def moves(row, state):
        for new, start_cost in unit_moves(unit, step, state[0], *limits[row], row in trips):
            for level in range(size + 1):
                rest = demand[row] + level - state[1] - (new[0] or 0)
                if abs(level - state[1]) <= swing and rest in cheapest[row]:
                    gain = (new[0] or 0) * (horizon.price[row] - 30) - cheapest[row][rest]
                    yield (new, level), gain * step - start_cost

    return max(best_totals((first_state(unit), 0), len(horizon), moves).values(), default=None)


def test_schedules_match_a_search_of_every_level():
    solved = []
    for seed in range(260):
        rng = np.random.default_rng(seed)
        horizon = random_horizon(rng, seed % 10 == 0, COST)
        asset, demand = plant(rng, horizon)
        unit, best = asset.description, best_margin(asset, horizon, demand)
        if best is None:
            with pytest.raises(BadInputError, match=r"limits|short by|more heat than"):
                asset.schedule(horizon, unit.state)
            continue
        schedule = asset.schedule(horizon, unit.state)
        assert heat_allows(schedule, unit, demand, overridden(unit, horizon.step, asset.limits)), seed
        assert within_limits(schedule.details["chp_mw"], asset.limits), seed
        assert schedule.margins(horizon.price).sum() == pytest.approx(best, abs=1e-2), seed
        solved.append(len(horizon))
    assert len(solved) > 150
    assert {26, 28, 95, 103} <= set(solved)


def test_a_ramp_and_a_leaking_store_match_a_linear_program_for_each_commitment():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        horizon = random_horizon(rng, False, COST, mean=25)[:4]
        step, ones = horizon.step, np.eye(4)
        asset, demand = plant(
            rng,
            horizon,
            **{"capacity_mw": 5, "min_load_mw": 1.5, "ramp_mw_per_hour": 1.2 / step, "heat_per_mwh": 1.3},
            heat_store={"energy_mwh": 4 * step, "power_mw": 2.5, "loss_per_hour": 0.1},
            boiler={"heat_mw": 4, "marginal_cost": 25},
            **{"electric_boiler": None, "cooler_mw": 0, "state": {"stored_mwh": step}},
        )
        asset, unit = (
            Chp("test", asset.description, pd.DataFrame(), ZONES["DE"], asset.heat_demand),
            asset.description,
        )
        # The variables are the output and the boiler's heat. The store's level follows from them.
        decay = np.tril(0.9 ** (step * np.subtract.outer(range(4), range(4))))
        heat, change = np.hstack([1.3 * ones, ones]), np.hstack([ones - np.eye(4, k=-1), 0 * ones])
        level = step * (0.9 ** (step * np.arange(1, 5)) - decay @ demand)
        margins = []
        for on in map(np.array, product([False, True], repeat=4)):
            if not unit_allows([1.5 if running else OFF for running in on], unit, step):
                continue
            was_on = np.r_[False, on[:-1]]
            reach = np.where(on == was_on, 1.2, 1.5)
            result = linprog(
                step * np.r_[30 - horizon.price, [25] * 4],
                np.vstack([step * decay @ heat, -step * decay @ heat, heat, -heat, change, -change]),
                np.r_[4 * step - level, level - [0, 0, 0, step], demand + 2.5, 2.5 - demand, reach, reach],
                bounds=[(1.5 * running, 5 * running) for running in on] + [(0, 4)] * 4,
            )
            margins += [-result.fun - unit.start_cost * (on & ~was_on).sum()] if result.success else []
        schedule = asset.schedule(horizon, unit.state)
        assert heat_allows(schedule, unit, demand), seed
        assert schedule.margins(horizon.price).sum() == pytest.approx(max(margins), abs=1e-2), seed


def test_a_long_horizon_is_solved_in_stretches_that_fit_together(epf):
    table = prices("2024-06-12", "2024-06-14", 15).rename(columns={"price": "forecast"})
    file = chp(heat_store={"energy_mwh": 40}, marginal_cost=100, start_cost=100, min_up_hours=3)
    line = ("dispatch", file, *saved(table.assign(issued=issued_for("2024-06-12"))))
    schedule = epf.table(*line)
    made = (schedule["chp_mw"] + schedule["boiler_heat_mw"] - 10).cumsum() / 4
    assert list(schedule["stored_mwh"]) == pytest.approx(list(made), abs=1e-3)
    runs = epf.summary(*line)["runs"]
    assert len(runs) == 3
    assert min(run["hours"] for run in runs) >= 3


def test_the_margin_is_against_the_boiler(epf):
    summary = epf.summary("dispatch", chp(), *saved(one_day({8: 70})), "--report", "page.html")
    assert summary["hours"] == 1
    assert summary["expected_margin"] == pytest.approx(10 * (70 - 80 + 20))


def test_a_full_store_that_is_of_no_use_moves_no_margin_between_days(epf):
    file = chp(kind="CHP", marginal_cost=500, heat_store={"energy_mwh": 120}, state={"stored_mwh": 60})
    days = prices("2024-06-12", "2024-06-14")[["time"]].assign(issued=issued_for("2024-06-12"), forecast=50.0)
    plant = read_plant(Path(file), ZONES["DE"])
    horizon = Horizon.of(days.set_index("time")["forecast"], 60, COST)
    assert list(plant.alternative(horizon).details["boiler_heat_mw"]) == [10] * 72


def test_a_must_run_plant_is_set_against_a_boiler_that_is_large_enough(epf):
    line = ("dispatch", chp(boiler={"heat_mw": 4, "marginal_cost": 20}), *saved(one_day(50)))
    assert epf.summary(*line)["expected_margin"] == pytest.approx(24 * 6 * (50 - 80 + 20))
    assert "taken as large enough" in epf(*line).stdout


def test_boilers_burn_gas_or_buy_power(epf):
    file = chp(boiler={"heat_mw": 30, "efficiency": 0.8}, electric_boiler={"heat_mw": 6}, marginal_cost=500)
    table = epf.table("dispatch", file, *saved(one_day({3: 44, 4: 46})), "--gas", 36)
    assert list(table["output_mw"]) == [0] * 3 + [-6] + [0] * 20
    assert list(table["boiler_heat_mw"]) == [10] * 3 + [4] + [10] * 20


def demand_file(values, hours=24):
    times = one_day(0)["time"].dt.tz_convert(BERLIN).dt.strftime("%Y-%m-%d %H:%M")
    table = pd.DataFrame({"time": times, "heat_mw": pd.Series(values, times.index).fillna(10)})
    table[:hours].to_csv("heat.csv", index=False)
    return {"heat_demand": "heat.csv", "timezone": BERLIN}


@pytest.mark.parametrize(
    ("demand", "changes", "message"),
    [
        ({7: 57, 8: 53}, {}, "short by 7 MW at 2024-06-12 07:00 CEST, and 10 MWh over 2 h"),
        ({7: 57, 8: 53}, {"heat_store": {"energy_mwh": 8}}, "short by 2 MW at 2024-06-12 08:00"),
        (
            {5: 2},
            {"limits": [{"time": "2024-06-12 05:00", "min_mw": 6}]},
            "store, by 4 MW at 2024-06-12 05:00",
        ),
        ({5: -2}, {}, "negative at 2024-06-12 05:00"),
        ({}, {"state": {"stored_mwh": 1}}, "above heat_store.energy_mwh"),
        ({}, {"boiler": {"heat_mw": 5}}, "either marginal_cost or efficiency"),
    ],
)
def test_heat_that_cannot_be_met_is_refused_with_when_and_how_much(epf, demand, changes, message):
    assert message in epf.refusal("dispatch", chp(**demand_file(demand), **changes), *saved(one_day(50)))


def test_a_heat_demand_that_ends_early_is_refused_and_never_overwritten(epf):
    line = ("dispatch", chp(**demand_file({}, hours=20)), *saved(one_day(50)))
    assert "no value for 2024-06-12 20:00" in epf.refusal(*line)
    assert "would overwrite" in epf.refusal(*line, "--bids", "heat.csv")
    assert Path("heat.csv").read_text("utf-8").startswith("time,heat_mw")


def test_heat_comes_before_refilling_the_store(epf):
    file = chp(**demand_file({23: 55}), heat_store={"energy_mwh": 8}, state={"stored_mwh": 8})
    assert "ends with 3.0 MWh" in epf("dispatch", file, *saved(one_day(50))).stdout
