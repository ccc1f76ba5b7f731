"""The solver against searches that share none of its formulation."""

from itertools import pairwise, product

import numpy as np
import pytest

from epf_cli.dispatch.descriptions import Unit
from epf_cli.dispatch.thermal import Thermal
from epf_cli.errors import BadInputError
from epf_cli.market.zones import ZONES
from tests.dispatch.oracles import (
    OFF,
    best_totals,
    first_state,
    overridden,
    random_horizon,
    random_limits,
    unit_allows,
    unit_moves,
    within_limits,
)
from tests.dispatch.support import random_unit


def earned(outputs, unit, horizon):
    on = [unit.state.running, *(mw is not OFF for mw in outputs)]
    starts = sum(new and not old for old, new in pairwise(on))
    return np.dot([mw or 0 for mw in outputs], horizon.price) * horizon.step - starts * unit.start_cost


def case(seed, whole_days):
    """All in whole MW. The constraints on output are differences, so some best schedule is whole too."""
    rng = np.random.default_rng(seed)
    horizon = random_horizon(rng, whole_days, mean=3)
    unit = Unit(**random_unit(rng, horizon.step))
    return Thermal("test", unit, random_limits(rng, horizon, int(unit.capacity_mw)), ZONES["DE"]), horizon


def best_margin(asset, horizon):
    unit, limits = asset.description, asset.limits[["min_mw", "max_mw"]].to_numpy().tolist()
    trips = overridden(unit, horizon.step, asset.limits)

    def moves(row, state):
        for new, cost in unit_moves(unit, horizon.step, state, *limits[row], row in trips):
            yield new, (new[0] or 0) * horizon.price[row] * horizon.step - cost

    return max(best_totals(first_state(unit), len(horizon), moves).values(), default=None)


def test_the_search_matches_trying_every_schedule():
    for seed in range(40):
        asset, horizon = case(seed, whole_days=False)
        unit, horizon = asset.description, horizon[:5]
        choices = [
            [OFF] * (low == 0) + [mw for mw in range(low, high + 1) if high]
            for low, high in asset.limits[["min_mw", "max_mw"]].to_numpy().tolist()[:5]
        ]
        trips = overridden(unit, horizon.step, asset.limits)
        allowed = (each for each in product(*choices) if unit_allows(each, unit, horizon.step, trips))
        best = max((earned(each, unit, horizon) for each in allowed), default=None)
        assert best_margin(asset, horizon) == pytest.approx(best), seed


def test_schedules_match_the_search():
    outcomes = []
    for seed in range(300):
        asset, horizon = case(seed, whole_days=seed % 3 == 0)
        unit, best = asset.description, best_margin(asset, horizon)
        if best is None:
            with pytest.raises(BadInputError, match="limits"):
                asset.schedule(horizon, unit.state)
            outcomes.append("impossible")
            continue
        schedule = asset.schedule(horizon, unit.state)
        outputs = [mw if on else OFF for mw, on in zip(schedule.output_mw, schedule.on, strict=True)]
        trips = overridden(unit, horizon.step, asset.limits)
        assert unit_allows(outputs, unit, horizon.step, trips), seed
        assert bool(schedule.notes) == bool(trips), seed
        assert within_limits(outputs, asset.limits), seed
        assert earned(outputs, unit, horizon) == pytest.approx(best, abs=1e-3), seed
        assert schedule.margins(horizon.price).sum() == pytest.approx(best, abs=1e-3), seed
        on_paths = asset.best_margins(horizon.price[None], horizon, unit.state)[0]
        assert not on_paths > best + 1e-6, seed
        assert unit.ramp_mw_per_hour or on_paths == pytest.approx(best, abs=0.01), seed
        outcomes.append("overridden" if trips else "runs" if schedule.on.any() else "off")
    assert min(map(outcomes.count, ("impossible", "runs", "off"))) >= 10
    assert outcomes.count("overridden") >= 3
