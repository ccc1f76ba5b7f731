"""Good schedules of a CHP plant on many price paths at once, by dynamic programming.

The worth of the store's content is worked out at a few levels, and interpolated between them. A schedule is
then stepped through with its true content, so it is feasible and in whole lots, if not quite the best.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.dispatch.commitment import Rules
from epf_cli.dispatch.descriptions import ChpUnit
from epf_cli.dispatch.orders import Lots
from epf_cli.dispatch.schedule import Horizon
from epf_cli.dispatch.unit_states import UnitStates, resting_levels

_STORE_LEVELS, _OUTPUT_LEVELS = 25, 3
# Heat that is lacking or left over counts so many times what any heat could be worth. Interpolation spreads
# that cost to the levels nearby, so a larger one would keep the plant from using its whole store.
_IMBALANCE_FACTOR = 2
_FORBIDDEN = 1e15
"""Stands for infinity, which cannot be interpolated."""
_SLACK = 1e-7


@dataclass(frozen=True)
class _Flows:
    """Each is [..., way of using the boilers, choice of the unit]."""

    net_mw: Floats
    cost: Floats
    stored_mwh: Floats
    imbalance_mwh: Floats


class HeatStates:
    def __init__(
        self, unit: ChpUnit, rules: Rules, horizon: Horizon, demand: Floats, lots: Lots, bought_mw: Floats
    ) -> None:
        """`rules` are in whole lots. In the first intervals, the plant buys just `bought_mw` of power."""
        self._unit, self._horizon, self._demand, self._lots = unit, horizon, demand, lots
        self._first_mwh = rules.before.stored_mwh
        self._bought = np.concatenate([bought_mw, np.full(len(horizon) - len(bought_mw), np.nan)])
        least, most = rules.unit.min_load_mw, rules.unit.capacity_mw
        steady = np.union1d(resting_levels(rules), lots.down(np.linspace(least, most, _OUTPUT_LEVELS)))
        following = lots.down(np.resize(demand, len(rules.low)) / unit.heat_per_mwh).clip(least, most)
        self._states = UnitStates(
            rules, horizon, np.column_stack([np.tile(steady, (len(following), 1)), following])
        )
        store = unit.heat_store
        self._grid = np.linspace(0, store.energy_mwh, _STORE_LEVELS) if store else np.zeros(2)
        # A boiler makes only what the store cannot give, or fills the store. An electric one may also rest.
        filling = (
            [0, 1] if unit.boiler and (unit.boiler.heat_mw < demand.max() or unit.state.stored_mwh) else [0]
        )
        ways = product(filling, [-1, 0, 1] if unit.electric_boiler else [-1])
        self._filling, self._electric = np.array(list(ways)).T[:, :, None]
        dearest = np.abs(horizon.price).max() + np.abs(horizon.power_cost).max()
        self._imbalance_cost = _IMBALANCE_FACTOR * max(
            dearest / min(unit.heat_per_mwh, 1), horizon.heat_cost.max()
        )

    def work(self, rows: int) -> int:
        """The sums that one path of so many intervals takes."""
        return self._states.next.size * len(self._grid) * rows

    def schedules(self, paths: Floats) -> tuple[Floats, Floats]:
        """Net outputs as [path, interval], and what each earns apart from their power.

        The horizon's own prices follow where the paths end. The worth is minus infinity for a schedule that
        fails the heat, or does so within as many intervals again.
        """
        horizon, states, (count, rows) = self._horizon, self._states, paths.shape
        values, each = self._values(paths, kept=2 * rows), np.arange(count)
        state, stored = np.full(count, states.first), np.full(count, float(self._first_mwh))
        outputs, worth = np.empty(paths.shape), np.zeros(count)
        for row, later in enumerate(values):
            price = paths[:, row, None, None] if row < rows else horizon.price[row]
            flows, following = self._flows(row, stored[:, None, None]), states.next[state][:, None]
            below, share = self._places(flows.stored_mwh)
            column = each[:, None, None] % later.shape[2]
            ahead = (
                later[following, below, column] * (1 - share) + later[following, below + 1, column] * share
            )
            gain = np.where(
                flows.imbalance_mwh > _SLACK, -np.inf, states.moves(row)[state][:, None] - flows.cost
            )
            totals = (gain + ahead + horizon.step * flows.net_mw * price).reshape(count, -1)
            best = (each, *np.unravel_index(totals.argmax(axis=1), gain.shape[1:]))
            worth[totals.max(axis=1) < -_FORBIDDEN / 2] = -np.inf
            if row < rows:
                outputs[:, row] = flows.net_mw[best]
                worth += gain[best] + ahead[best] * (row == rows - 1)
            state, stored = states.next[state, best[2]], flows.stored_mwh[best]
        return outputs, worth

    def _values(self, paths: Floats, kept: int) -> list[Floats]:
        """After each of the first `kept` intervals, the most still to be earned, as [state, level, path]."""
        horizon, states = self._horizon, self._states
        rows = np.arange(len(horizon))[:, None, None, None]
        flows = self._flows(rows, self._grid[:, None, None])
        below, share = self._places(flows.stored_mwh)
        cost = flows.cost + self._imbalance_cost * flows.imbalance_mwh
        # As [interval, way, choice, level, 1], ready to be spread over states and paths.
        energy, cost, share, below = (
            np.moveaxis(part, 1, -1)[..., None] for part in (horizon.step * flows.net_mw, cost, share, below)
        )
        lacking = np.maximum(self._unit.state.stored_mwh - self._grid, 0)
        values = (states.last_values()[:, None] - self._imbalance_cost * lacking)[..., None]
        state, choice, found = np.arange(len(states.choice))[:, None], states.choice, []
        for row in reversed(range(len(horizon))):
            values = np.maximum(values, -_FORBIDDEN)
            found += [values] * (row < kept)
            price = paths[:, row] if row < paths.shape[1] else horizon.price[row : row + 1]
            place = below[row, ..., 0][:, choice]
            low, high = values[state, place], values[state, place + 1]
            entered = (
                low + (high - low) * share[row][:, choice] + (energy[row] * price - cost[row])[:, choice]
            )
            values = (entered.max(axis=0)[states.next] + states.moves(row)[..., None, None]).max(axis=1)
        return found[::-1]

    def _places(self, stored: Floats) -> tuple[np.ndarray, Floats]:
        """The level below each content, and how far it is on the way to the next."""
        place = stored / (self._grid[1] or 1)
        below = np.clip(place.astype(int), 0, len(self._grid) - 2)
        return below, place - below

    def _flows(self, row: int | np.ndarray, stored: Floats) -> _Flows:
        unit, horizon, step, store = self._unit, self._horizon, self._horizon.step, self._unit.heat_store
        output = self._states.outputs[row, np.arange(self._states.outputs.shape[1])]
        stored = stored * (1 - store.loss_per_hour) ** step if store else stored
        swing = store.power_mw if store else 0
        at_hand, room = np.minimum(stored / step, swing), np.minimum((self._grid[-1] - stored) / step, swing)
        surplus, cost, net = (
            output * unit.heat_per_mwh - self._demand[row],
            output * horizon.power_cost[row],
            output,
        )
        if electric := unit.electric_boiler:
            needed = self._lots.up((-surplus - at_hand) / electric.efficiency)
            fitting = self._lots.down((room + unit.cooler_mw - surplus) / electric.efficiency)
            bought = np.where(
                self._electric > 0, fitting, np.minimum(needed, fitting) * (self._electric == 0)
            )
            bought = bought.clip(0, self._lots.down(electric.heat_mw / electric.efficiency))
            # Where its purchases are fixed, the boiler takes those, or else only the unit's own power.
            fixed = self._bought[row]
            bought = np.where(fixed > 0, fixed, np.where(fixed == 0, np.minimum(bought, output), bought))
            surplus, net = surplus + bought * electric.efficiency, net - bought
            cost = cost + bought * electric.variable_cost
        boiler = (np.where(self._filling, room, -at_hand) - surplus).clip(
            0, unit.boiler.heat_mw if unit.boiler else 0
        )
        surplus = surplus + boiler
        moved = np.minimum(np.maximum(surplus, -at_hand), room)
        imbalance = np.maximum(np.maximum(moved - surplus, surplus - moved - unit.cooler_mw), 0)
        cost = cost + boiler * horizon.heat_cost[row]
        return _Flows(net + 0 * moved, step * cost, stored + step * moved, step * imbalance)
