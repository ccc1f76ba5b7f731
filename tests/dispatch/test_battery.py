import numpy as np
import pytest

from epf_cli.dispatch.battery import Battery
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import Storage
from epf_cli.market.zones import ZONES
from tests.dispatch.oracles import best_totals, random_horizon, random_limits, storage_allows
from tests.dispatch.support import BERLIN, battery, one_day, saved


def best_margin(storage, horizon, out, fill, draw):
    """The cells move by whole MWh. For any choice of directions this is a flow problem, with whole optima."""
    one_way, size = storage.round_trip_efficiency**0.5, int(storage.energy_mwh)
    days = horizon.times.tz_convert(BERLIN).day
    allowance = round(storage.cycles_per_day * size) if storage.cycles_per_day else None

    def moves(row, state):
        level, used = state[0], state[1] * (row and days[row] == days[row - 1])
        for change in [0] if out[row] else range(-min(draw, level), min(fill, size - level) + 1):
            if change >= 0:
                yield (level + change, used), -change / one_way * horizon.price[row]
            elif allowance is None or used - change <= allowance:
                gain = -change * one_way * (horizon.price[row] - storage.wear_cost)
                yield (level + change, 0 if allowance is None else used - change), gain

    totals = best_totals((int(storage.state.stored_mwh), 0), len(horizon), moves)
    return max(total for (level, _), total in totals.items() if level >= storage.state.stored_mwh)


def test_schedules_match_a_search_of_every_level():
    tempted = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        wear, one_way = float(rng.choice([0, 0, 3])), float(rng.choice([0.6, 0.9, 0.95, 1]))
        horizon = random_horizon(rng, seed % 4 == 0, Cost(wear), mean=rng.choice([-20, 25, 60]))
        size, fill, draw = (int(rng.integers(1, most)) for most in (6, 4, 4))
        storage = Storage(
            power_mw=draw * one_way / horizon.step,
            charge_mw=fill / one_way / horizon.step,
            energy_mwh=size,
            round_trip_efficiency=one_way**2,
            wear_cost=wear,
            cycles_per_day=int(rng.integers(0, 8)) * (seed % 2 or seed % 8 == 0) / size or None,
            state={"stored_mwh": int(rng.integers(0, size + 1))},
        )
        limits = random_limits(rng, horizon, 99, duties=False)
        limits["max_mw"] *= limits["max_mw"] == 99
        schedule = Battery("test", storage, limits, ZONES["DE"]).schedule(horizon, storage.state)
        best = best_margin(storage, horizon, (limits["max_mw"] == 0).to_list(), fill, draw)
        assert storage_allows(schedule.output_mw, storage, horizon, limits), seed
        assert schedule.details["stored_mwh"][-1] >= storage.state.stored_mwh - 1e-6, seed
        assert schedule.margins(horizon.price).sum() == pytest.approx(best, abs=1e-3), seed
        tempted += one_way < 1 and horizon.price.min() < -20
    assert tempted > 50


def test_a_cycle_that_can_be_checked_by_hand(epf):
    line = ("dispatch", battery(wear_cost=2), *saved(one_day({3: 10, 19: 200})))
    table, summary = epf.table(*line), epf.summary(*line, "--report", "page.html")
    assert dict(table["output_mw"][table["output_mw"] != 0]) == pytest.approx({3: -10, 19: 8.1})
    assert list(table["stored_mwh"]) == pytest.approx([0] * 3 + [9] * 16 + [0] * 5)
    assert summary["expected_margin"] == pytest.approx(8.1 * 198 - 100)
    assert summary["decision"] == "Wed 12 Jun: buy 03:00 to 04:00; sell 19:00 to 20:00."


def test_a_battery_without_a_spread_rests(epf):
    assert "should rest" in epf("dispatch", battery(), *saved(one_day(50))).stdout


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"round_trip_efficiency": 88}, "round_trip_efficiency"),
        ({"state": {"stored_mwh": 10}}, "above energy_mwh"),
        ({"state": {"output_mw": 5}}, "has only stored_mwh"),
        ({"capacity_mw": 5}, "capacity_mw: unknown key"),
        ({"kind": "flywheel"}, "'thermal', 'battery', 'chp' or 'renewable'"),
        ({"limits": [{"time": "2024-06-12 01:00", "min_mw": 5}]}, "only max_mw"),
    ],
)
def test_bad_input_is_refused(epf, changes, message):
    assert message in epf.refusal("dispatch", battery(**changes), *saved(one_day(100)))
