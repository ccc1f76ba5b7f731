"""Combined heat and power: a unit that makes heat in step with power, with a heat store and boilers."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from epf_cli.data.dataset import Floats
from epf_cli.dispatch.blocks import distinct, exclusive_group
from epf_cli.dispatch.commitment import Rules, free_range
from epf_cli.dispatch.descriptions import ChpUnit, State
from epf_cli.dispatch.heat import HeatProgram, Operation
from epf_cli.dispatch.heat_states import HeatStates
from epf_cli.dispatch.orders import LOT_MW, Auction, Order, at_any_price, lots_down, order
from epf_cli.dispatch.schedule import Horizon, Schedule
from epf_cli.dispatch.thermal import Thermal
from epf_cli.dispatch.unit_states import is_too_slow
from epf_cli.errors import BadInputError, EpfError
from epf_cli.market import clock

# A store makes the search grow quickly with the intervals. Beyond an hourly week they are solved a stretch at
# a time, of which the end is solved again with the next.
_MOST_ROWS_AT_ONCE, _STRETCH_ROWS, _KEPT_ROWS = 200, 48, 36
_MOST_NODES, _MOST_NODES_IF_EXACT = 100, 1000
_NEAR, _ROUGH = 1e-3, 1e-2
_CANDIDATE_PATHS, _MOST_CHECKED, _MOST_SUMS = 60, 30, 200_000_000


@dataclass(frozen=True)
class Chp(Thermal):
    maintenance_paths: ClassVar[int] = 32

    description: ChpUnit
    heat_demand: pd.Series | float = 0
    """In MW. A series has quarter hours."""

    @property
    def most_mw(self) -> float:
        electric = self.description.electric_boiler
        return self.description.capacity_mw + (electric.heat_mw / electric.efficiency if electric else 0)

    def schedule(self, horizon: Horizon, before: State) -> Schedule:
        if len(horizon) > _MOST_ROWS_AT_ONCE and (schedule := self._by_stretches(horizon, before)):
            bound = self._solved(horizon, before, 0).bound
            short = bound - schedule.margins(horizon.price).sum()
        else:
            best = self._solved(horizon, before, None, gap=0)
            schedule, short = self._as_schedule(best, horizon, before), best.bound - best.gain
        notes = []
        if short >= 1:
            notes.append(
                f"The search was cut short, and another schedule may earn up to {short:,.0f} "
                f"{self.market.currency} more."
            )
        if (left := schedule.details.get("stored_mwh", [0])[-1]) < self.description.state.stored_mwh - 1e-3:
            notes.append(f"The heat store cannot be filled again, and ends with {left:.1f} MWh.")
        return replace(schedule, notes=tuple(notes))

    def first_rows(self, horizon: Horizon, before: State, rows: int) -> Schedule:
        best = self._solved(horizon, before, self._whole_rows(horizon, rows))
        return self._as_schedule(best, horizon, before).head(rows)

    def alternative(self, horizon: Horizon, before: State) -> Schedule:
        """The boilers and the store alone. One that is too small is taken to be large enough."""
        unit, zeros = self.description, np.zeros(len(horizon))
        if not (key := "boiler" if unit.boiler else "electric_boiler" if unit.electric_boiler else ""):
            note = "It has no other way to make the heat, so the margin bears the heat's whole cost."
            return replace(Schedule.idle(horizon), notes=(note,))
        before, demand = State(stored_mwh=before.stored_mwh), self._demand(horizon)
        off, note = Rules(unit, before, horizon.step, zeros, zeros), "The margin is against boilers alone."

        def cheapest(plant: ChpUnit) -> Operation | None:
            # A store that was emptied and refilled for nothing would move margin from one day to another.
            program = HeatProgram(plant, off, horizon, demand, unit.state.stored_mwh, 0)
            return program.sparing_the_store().solve(0, _MOST_NODES)

        if (best := cheapest(unit)) is None:
            larger = unit.model_copy(
                update={key: getattr(unit, key).model_copy(update={"heat_mw": demand.max()})}
            )
            best = cheapest(larger)
            note = f"{note[:-1]}, with the {key.replace('_', ' ')} taken as large enough."
        if best is None:
            raise EpfError(f"The solver found no way to make the heat of {self.name} with boilers.")
        return replace(self._as_schedule(best, horizon, before), notes=(note,))

    def deliver(self, position_mw: Floats, horizon: Horizon, before: State) -> Schedule:
        if (best := self._delivering(position_mw, horizon, before)) is None:
            when = clock.describe(horizon.times[0], self.market.timezone)
            raise BadInputError(
                f"{self.name} cannot deliver its orders from {when} and meet its heat demand."
            )
        return self._as_schedule(best, horizon, before).head(len(position_mw))

    def state_after(self, schedule: Schedule, before: State) -> State:
        state = super().state_after(replace(schedule, output_mw=schedule.details["chp_mw"]), before)
        return state.model_copy(update={"stored_mwh": float(schedule.details.get("stored_mwh", [0])[-1])})

    def best_margins(self, paths: Floats, horizon: Horizon, before: State) -> Floats:
        margins = np.full(len(paths), np.nan)
        for number, path in enumerate(paths):
            if (best := self._program(horizon.starting_with(path), before, 0).solve(0, _MOST_NODES)) is None:
                break
            margins[number] = best.gain
        return margins

    def limit_orders(self, auction: Auction, horizon: Horizon, before: State) -> list[Order]:
        """Where the price is beyond what makes their heat equally dear, the unit and the boiler swap."""
        unit, rows = self.description, auction.rows
        best = self._best_in_lots(horizon, before, rows)
        low, high = free_range(self._rules(horizon, before), best.chp, best.on, rows)
        chp, boiler, spare = best.chp[:rows], best.boiler[:rows], unit.boiler.heat_mw if unit.boiler else 0
        down = lots_down(np.minimum(chp - low, (spare - boiler) / unit.heat_per_mwh))
        up = lots_down(np.minimum(high - chp, boiler / unit.heat_per_mwh))
        limit = horizon.power_cost[0] - unit.heat_per_mwh * horizon.heat_cost[0]
        return at_any_price(best.net[:rows] - down, auction) + order(down + up, limit, auction)

    def block_orders(self, auction: Auction, horizon: Horizon, before: State) -> list[Order]:
        rules, rows = self._rules_in_lots(horizon, before), auction.rows
        if is_too_slow(rules):
            return self.limit_orders(auction, horizon, before)
        states = HeatStates(self.description, rules, horizon, self._demand(horizon))
        count = min(_MOST_SUMS // states.work(rows), _CANDIDATE_PATHS)
        kept = horizon.price[:rows] + np.array([0, -1, 1])[:, None] * 3 * np.ptp(auction.paths.mean(axis=1))
        outputs, worth = states.schedules(np.vstack([kept, auction.paths[:count]]))
        sound = [place for place in distinct(outputs) if np.isfinite(worth[place])]
        outputs, worth = outputs[sound], worth[sound]
        if not (sound and self._boilers_suffice(horizon)):
            # The store's limits are then hard ones, near which interpolated worths are rough.
            delivered = (
                self._delivering(output, horizon, before, whole=False) for output in outputs[:_MOST_CHECKED]
            )
            checked = [self._best_in_lots(horizon, before, rows), *filter(None, delivered)]
            outputs = np.array([one.net[:rows] for one in checked]).round(1)
            worth = [one.gain for one in checked] - horizon.step * outputs @ horizon.price[:rows]
        return exclusive_group(outputs, worth, len(kept), horizon.step, auction)

    def _demand(self, horizon: Horizon) -> Floats:
        if not isinstance(self.heat_demand, pd.Series):
            return np.full(len(horizon), float(self.heat_demand))
        quarters = self.heat_demand.reindex(pd.date_range(horizon.times[0], horizon.end, freq="15min")[:-1])
        if quarters.isna().any():
            when = clock.describe(quarters.isna().idxmax(), self.market.timezone)
            raise BadInputError(
                f"The heat demand of {self.name} has no value for {when}. Add it, or schedule fewer --days."
            )
        return quarters.to_numpy().reshape(len(horizon), -1).mean(axis=1)

    def _boilers_suffice(self, horizon: Horizon) -> bool:
        unit = self.description
        boilers = sum(boiler.heat_mw for boiler in (unit.boiler, unit.electric_boiler) if boiler)
        return bool(boilers >= self._demand(horizon).max())

    def _whole_rows(self, horizon: Horizon, rows: int) -> int:
        """Where boilers cannot stand in, the unit must be left able to make the next hours' heat too."""
        return rows if self._boilers_suffice(horizon) else rows + rows // 2

    def _program(
        self, horizon: Horizon, before: State, whole_rows: int | None, elastic: bool = False
    ) -> HeatProgram:
        unit, rules = self.description, self._rules(horizon, before)
        return HeatProgram(
            unit, rules, horizon, self._demand(horizon), unit.state.stored_mwh, whole_rows, elastic
        )

    def _solved(
        self, horizon: Horizon, before: State, whole_rows: int | None, gap: float = _NEAR
    ) -> Operation:
        if best := self._program(horizon, before, whole_rows).solve(
            gap, _MOST_NODES if gap else _MOST_NODES_IF_EXACT
        ):
            return best
        self._best(self._rules(horizon, before), horizon)  # Refuses limits that fail whatever the heat.
        imbalance = self._program(horizon, before, whole_rows, elastic=True).imbalance(_MOST_NODES)
        if imbalance is None or not (wrong := np.abs(imbalance) > 1e-6).any():
            raise EpfError(f"The solver found no schedule of {self.name}.")
        first = imbalance[wrong][0]
        when = clock.describe(horizon.times[wrong.argmax()], self.market.timezone)
        alike = imbalance * np.sign(first) > 1e-6
        extent = (
            f"{abs(first):g} MW at {when}, and {abs(imbalance[alike].sum()) * horizon.step:,.6g} MWh over "
            f"{alike.sum() * horizon.step:g} h in all"
        )
        if first > 0:
            raise BadInputError(f"{self.name} cannot meet its heat demand. It is short by {extent}.")
        raise BadInputError(
            f"{self.name} must make more heat than it can use or store, by {extent}. "
            "If heat may be thrown away, say how much with cooler_mw."
        )

    def _by_stretches(self, horizon: Horizon, before: State) -> Schedule | None:
        """None if a stretch is left with no schedule. Each looks five days ahead."""
        parts, reach = [], round(5 * 24 / horizon.step)
        for start in range(0, len(horizon), _KEPT_ROWS):
            ahead = horizon[start : start + reach]
            if (best := self._program(ahead, before, _STRETCH_ROWS).solve(_NEAR, _MOST_NODES)) is None:
                return None
            parts.append(self._as_schedule(best, ahead, before).head(_KEPT_ROWS))
            before = self.state_after(parts[-1], before)
        return Schedule.joined(parts)

    def _delivering(
        self, position_mw: Floats, horizon: Horizon, before: State, whole: bool = True
    ) -> Operation | None:
        program = self._program(horizon, before, len(position_mw) * whole)
        return program.delivering(position_mw).solve(_NEAR, _MOST_NODES)

    def _near(
        self, position_mw: Floats, horizon: Horizon, before: State, reach_mw: float
    ) -> Operation | None:
        """Delivers these lots or, if rounding has upset the heat, others within reach."""
        if best := self._delivering(position_mw, horizon, before):
            return best
        program = self._program(horizon, before, self._whole_rows(horizon, len(position_mw)))
        return program.in_lots(position_mw, reach_mw).solve(_ROUGH, _MOST_NODES)

    def _best_in_lots(self, horizon: Horizon, before: State, rows: int) -> Operation:
        best = self._solved(horizon, before, self._whole_rows(horizon, rows))
        if np.allclose(best.net[:rows], best.net[:rows].round(1), rtol=0, atol=1e-7):
            return best
        for reach in (3 * LOT_MW, self.most_mw):
            if near := self._near(_rounded(best, rows), horizon, before, reach):
                return near
        raise BadInputError(
            f"Orders go in steps of {LOT_MW} MW, and {self.name} cannot meet its heat demand in such steps. "
            "It needs a heat store, a boiler or cooler_mw."
        )

    def _as_schedule(self, best: Operation, horizon: Horizon, before: State) -> Schedule:
        unit, running = self.description, self._running(best.chp, best.on, horizon, before)
        costs = running.costs + best.boiler * horizon.step * horizon.heat_cost
        details = {"stored_mwh": best.stored_mwh} if unit.heat_store else {}
        details |= {"chp_mw": best.chp, "heat_demand_mw": self._demand(horizon)}
        if unit.boiler:
            details["boiler_heat_mw"] = best.boiler
        if electric := unit.electric_boiler:
            costs += best.electric_boiler * horizon.step * electric.variable_cost
            details["electric_boiler_heat_mw"] = best.electric_boiler * electric.efficiency
        return replace(running, output_mw=best.net, costs=costs, details=details)


def _rounded(operation: Operation, rows: int) -> Floats:
    """Net output in lots. It makes a little less heat, which a boiler can add."""
    return (lots_down(operation.chp[:rows]) - lots_down(operation.electric_boiler[:rows])).round(1)
