"""Meeting a heat demand from a unit, boilers and a store, as a mixed-integer program."""

from dataclasses import dataclass, replace

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.dispatch.commitment import Rules, commit
from epf_cli.dispatch.descriptions import ChpUnit
from epf_cli.dispatch.orders import Lots
from epf_cli.dispatch.program import Program, Solution, Terms, Variables
from epf_cli.dispatch.schedule import Flags, Horizon

# Per MWh. Both are beyond any price, and heat comes before the store.
_DRAINING, _IMBALANCE = 1e5, 1e7
_TIE_BREAK = 1e-4
_UNDELIVERED = 1e5
"""Per MW that was traded and is not delivered. The heat comes first."""


@dataclass(frozen=True)
class Operation:
    """What each part of the plant does, in MW."""

    chp: Floats
    on: Flags
    boiler: Floats
    electric_boiler: Floats
    """The power that it takes."""
    stored_mwh: Floats
    unmet: Floats
    """The heat that is lacking, or negative where it is left over."""
    gain: float
    bound: float

    @property
    def net(self) -> Floats:
        return (self.chp - self.electric_boiler).round(6)


class HeatProgram:
    """The store ends with `end_mwh` or more, if the heat allows. `whole_rows` is as in `commit`."""

    def __init__(
        self,
        unit: ChpUnit,
        rules: Rules,
        horizon: Horizon,
        demand: Floats,
        end_mwh: float,
        whole_rows: int | None = None,
        elastic: bool = False,
    ) -> None:
        """If `elastic`, heat may be lacking or left over: as little, and as late, as can be."""
        self._program = program = Program()
        rows, step, store, electric = len(horizon), horizon.step, unit.heat_store, unit.electric_boiler
        size, swing = (store.energy_mwh, min(store.power_mw, store.energy_mwh / step)) if store else (0, 0)
        if not elastic:
            high = rules.high.copy()
            high[:rows] = np.minimum(
                high[:rows], (demand + swing + unit.cooler_mw) / unit.heat_per_mwh + 1e-9
            )
            rules = replace(rules, high=high)
        self._unit = commit(program, rules, horizon, whole_rows)
        boiler_mw = unit.boiler.heat_mw if unit.boiler else 0
        self._boiler = program.variables(rows, 0, boiler_mw, -horizon.heat_cost * step)
        boilers: Terms = [(1, self._boiler)]
        self._electric = None
        if electric:
            cost = (horizon.price + electric.variable_cost) * step
            self._electric = program.variables(rows, 0, electric.heat_mw / electric.efficiency, -cost)
            boilers.append((electric.efficiency, self._electric))
        self._stored = program.variables(rows, 0, size)
        if end_mwh:
            program.require([(1, self._stored[-1:]), (1, program.variables(1, 0, size, -_DRAINING))], end_mwh)
        kept = (1 - store.loss_per_hour) ** step if store else 1
        was_stored = program.previous(self._stored, rules.before.stored_mwh)
        self._release = release = program.variables(rows, -swing, swing)
        program.require([(1, self._stored), (-kept, was_stored), (step, release)], 0, 0)
        heat = [*self._unit.output(unit.heat_per_mwh), *boilers, (1, release)]
        self._unmet: list[tuple[int, Variables]] = []
        if not elastic:
            # Implied for whole commitments: what the store cannot give while the unit is off, boilers must.
            short = np.maximum(demand - swing, 0)
            if short.any():
                program.require([*boilers, (short, self._unit.on)], low=short)
        else:
            cost = _IMBALANCE * np.linspace(1.01, 1, rows)
            self._unmet = [(side, program.variables(rows, 0, np.inf, -cost)) for side in (1, -1)]
            heat += self._unmet
        program.require(heat, demand, demand + unit.cooler_mw)

    def _net(self, rows: int) -> Terms:
        return self._unit.output(1, rows) + ([] if self._electric is None else [(-1, self._electric[:rows])])

    def delivering(self, position_mw: Floats) -> "HeatProgram":
        self._program.require(self._net(len(position_mw)), position_mw, position_mw)
        # Implied for a whole commitment, but it mostly spares the search for one.
        self._program.require([(1, self._unit.on[: len(position_mw)])], low=position_mw > 0)
        return self

    def near(self, position_mw: Floats) -> "HeatProgram":
        """As close to this net output as can be. The earlier intervals come first, as they do in life."""
        weights = _UNDELIVERED * np.linspace(2, 1, len(position_mw))
        short, over = (self._program.variables(len(weights), 0, np.inf, -w) for w in (weights, 3 * weights))
        self._program.require([*self._net(len(weights)), (1, short), (-1, over)], position_mw, position_mw)
        return self

    def keeping_heat(self) -> "HeatProgram":
        """Of equally cheap operations, the one that leaves most in the store."""
        left = self._program.variables(1, 0, np.inf, _TIE_BREAK)
        self._program.require([(1, left), (-1, self._stored[-1:])], high=0)
        return self

    def sparing_the_store(self) -> "HeatProgram":
        """Of equally cheap operations, the one that draws least on the store."""
        drawn = self._program.variables(len(self._release), 0, np.inf, -_TIE_BREAK)
        self._program.require([(1, drawn), (-1, self._release)], 0)
        return self

    def in_lots(self, lots: Lots, near_mw: Floats, reach_mw: float) -> "HeatProgram":
        """The first intervals' net output is whole lots, no further than this from the given ones."""
        least, most = (np.round((near_mw + side * reach_mw) / lots.mw) for side in (-1, 1))
        count = self._program.variables(len(near_mw), least, most, whole=True)
        self._program.require([*self._net(len(near_mw)), (-lots.mw, count)], 0, 0)
        return self

    def solve(self, gap: float, nodes: int) -> Operation | None:
        solution = self._program.solve(gap, nodes)
        return None if solution is None else self._read(solution)

    def _read(self, solution: Solution) -> Operation:
        boiler, stored = (solution[series].round(6) + 0.0 for series in (self._boiler, self._stored))
        electric = (
            np.zeros(len(boiler)) if self._electric is None else solution[self._electric].round(6) + 0.0
        )
        unmet = sum((side * solution[series] for side, series in self._unmet), np.zeros(len(boiler))).round(6)
        output, on = self._unit.read(solution)
        return Operation(output, on, boiler, electric, stored, unmet, solution.gain, solution.bound)
