"""Combined heat and power: a unit that makes heat in step with power, with a heat store and boilers."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.dispatch.asset import Conditions
from epf_cli.dispatch.blocks import distinct, exclusive_group, mending_prices
from epf_cli.dispatch.commitment import Rules, free_range, idling
from epf_cli.dispatch.descriptions import ChpUnit, State
from epf_cli.dispatch.heat import HeatProgram, Operation
from epf_cli.dispatch.heat_states import HeatStates
from epf_cli.dispatch.orders import Auction, Lots, Order, between, order
from epf_cli.dispatch.schedule import Horizon, Schedule
from epf_cli.dispatch.thermal import Thermal
from epf_cli.dispatch.unit_states import is_too_slow
from epf_cli.errors import BadInputError, EpfError
from epf_cli.market import clock

# A store makes the search grow quickly with the intervals. Beyond an hourly week they are solved a stretch at
# a time, of which the end is solved again with the next.
_MOST_ROWS_AT_ONCE, _STRETCH_ROWS, _KEPT_ROWS = 200, 48, 36
_MOST_NODES, _MOST_NODES_IF_EXACT = 100, 1000
_HOURS_AHEAD = 48
"""For how long a plant with small boilers keeps heat in store, when it delivers what was traded."""
_NEAR, _ROUGH = 1e-3, 1e-2
_LOW_PRICE = -1e4
"""At this price, the unit makes as little as the heat allows."""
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

    @property
    def can_buy(self) -> bool:
        return self.description.electric_boiler is not None

    def schedule(self, horizon: Horizon, before: State) -> Schedule:
        if len(horizon) > _MOST_ROWS_AT_ONCE and (schedule := self._by_stretches(horizon, before)):
            bound = self._solved(horizon, before, 0).bound
            short = bound - schedule.margins(horizon.price).sum()
        else:
            best = self._solved(horizon, before, None, gap=0)
            schedule, short = self._as_schedule(best, horizon, before), best.bound - best.gain
        notes = [
            *self._override_notes(horizon, self._rules(horizon, before).sudden),
            *self._search_notes(short),
        ]
        if (left := schedule.last_stored_mwh) < self.description.state.stored_mwh - 1e-3:
            notes.append(f"The heat store cannot be filled again, and ends with {left:.1f} MWh.")
        return replace(schedule, notes=tuple(notes))

    def first_rows(self, horizon: Horizon, before: State, rows: int) -> Schedule:
        best = self._solved(horizon, before, self._whole_rows(horizon, rows))
        return self._as_schedule(best, horizon, before).head(rows)

    def alternative(self, horizon: Horizon) -> Schedule:
        """The boilers and the store alone. One that is too small is taken to be large enough.

        The store starts and ends with its file's content, so that the margins of single days add up.
        """
        unit, zeros = self.description, np.zeros(len(horizon))
        if not (key := "boiler" if unit.boiler else "electric_boiler" if unit.electric_boiler else ""):
            note = "It has no other way to make the heat, so the margin bears the heat's whole cost."
            return replace(Schedule.idle(horizon), notes=(note,))
        before, demand = State(stored_mwh=unit.state.stored_mwh), self._demand(horizon)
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
        """Boilers make only the heat that is needed, on this day or, if they are small, on the next ones."""
        unit, rows = self.description, len(position_mw)
        if len(horizon) == rows:
            ahead = horizon.continued(round(_HOURS_AHEAD / horizon.step))
            known = int(np.isfinite(self._known_demand(ahead)).cumprod().sum())
            if known > rows and not self._boilers_suffice(ahead[:known]):
                horizon = ahead[:known]
        rules, demand = self._rules_as_delivered(horizon, before), self._demand(horizon)
        end_mwh = unit.state.stored_mwh if len(horizon) > rows else 0

        def program(elastic: bool) -> HeatProgram:
            return HeatProgram(unit, rules, horizon, demand, end_mwh, rows, elastic).keeping_heat()

        best = program(elastic=False).delivering(position_mw).solve(_NEAR, _MOST_NODES)
        if (best := best or program(elastic=True).near(position_mw).solve(0, _MOST_NODES_IF_EXACT)) is None:
            when = clock.describe(horizon.times[0], self.market.timezone)
            raise BadInputError(f"{self.name} cannot keep to its limits from {when}, given its state.")
        notes = self._trip_notes(rules, best.chp[:rows], best.on[:rows], horizon)
        problems = self._heat_problems(best.unmet[:rows], horizon)
        return replace(self._as_schedule(best, horizon, before).head(rows), notes=notes, problems=problems)

    def conditions(self, quarters: pd.DatetimeIndex) -> Conditions:
        demand = pd.Series(self.heat_demand, quarters, float)
        return super().conditions(quarters) | {"heat_mw": demand.to_numpy()}

    def recalling(self, quarters: pd.DatetimeIndex, booked: Conditions, is_over: bool) -> Self:
        """A table's heat demand counts where it has one. A single figure may be meant for later days."""
        plant = super().recalling(quarters, booked, is_over)
        if "heat_mw" not in booked:
            return plant
        demand = pd.Series(booked["heat_mw"], quarters)
        if isinstance(self.heat_demand, pd.Series):
            demand = self.heat_demand.combine_first(demand)
        elif (demand != self.heat_demand).any():
            later = pd.date_range(quarters[-1], periods=4 * _HOURS_AHEAD + 1, freq="15min")
            demand = demand.combine_first(pd.Series(float(self.heat_demand), later))
        else:
            return plant
        return replace(plant, heat_demand=demand)

    def state_after(self, schedule: Schedule, before: State) -> State:
        state = super().state_after(replace(schedule, output_mw=schedule.details["chp_mw"]), before)
        return state.model_copy(update={"stored_mwh": schedule.last_stored_mwh})

    def best_margins(self, paths: Floats, horizon: Horizon, before: State) -> Floats:
        margins = np.full(len(paths), np.nan)
        for number, path in enumerate(paths):
            if (best := self._program(horizon.starting_with(path), before, 0).solve(0, _MOST_NODES)) is None:
                break
            margins[number] = best.gain
        return margins

    def perfect_margin(self, horizon: Horizon, before: State) -> float:
        """That of a unit which may be partly on. It is a little high, and takes a fraction of the time."""
        return self._solved(horizon, before, 0).gain

    def limit_orders(self, auction: Auction, horizon: Horizon, before: State) -> list[Order]:
        """Where the price is beyond what makes their heat equally dear, the unit and the boiler swap."""
        unit, rows, lots = self.description, auction.rows, auction.lots
        best, rules = self._best_in_lots(horizon, before, rows, lots), self._rules(horizon, before)
        low, high = free_range(rules, best.chp, idling(rules, best.on), rows)
        chp, boiler, spare = best.chp[:rows], best.boiler[:rows], unit.boiler.heat_mw if unit.boiler else 0
        down = lots.down(np.minimum(chp - low, (spare - boiler) / unit.heat_per_mwh))
        up = lots.down(np.minimum(high - chp, boiler / unit.heat_per_mwh))
        return between(best.net[:rows] - down, best.net[:rows] + up, self._net_cost(horizon)[0], auction)

    def block_orders(self, auction: Auction, horizon: Horizon, before: State, groups: int) -> list[Order]:
        """The blocks only sell. An electric boiler has its own intervals, in which the unit is off.

        Its power is bid for up to the price at which the fuel boiler's heat is as cheap. So the plant never
        trades with itself, and if all blocks are rejected, the heat costs no more than that boiler's.
        """
        unit, rows, lots = self.description, auction.rows, auction.lots
        rules, demand = self._rules_in_lots(horizon, before, lots), self._demand(horizon)
        electric, has_reserve = unit.electric_boiler, unit.boiler and unit.boiler.heat_mw >= demand.max()
        if is_too_slow(rules) or (electric and not has_reserve):
            return self.limit_orders(auction, horizon, before)
        bought: Floats = np.zeros(rows)
        purchases = []
        if electric:
            best = self._solved(horizon, before, rows)
            bought = lots.down(best.electric_boiler[:rows]) * ~best.on[:rows]
            high = np.concatenate([rules.high[:rows] * (bought == 0), rules.high[rows:]])
            rules = replace(rules, high=high)
            limit = horizon.heat_cost[0] * electric.efficiency - electric.variable_cost
            purchases = order(-bought, limit, auction)
        states = HeatStates(unit, rules, horizon, demand, lots, bought)
        count = min(_MOST_SUMS // states.work(rows), _CANDIDATE_PATHS)
        kept = horizon.price[:rows] + np.array([0, -1, 1])[:, None] * 3 * np.ptp(auction.paths.mean(axis=1))
        if has_reserve:
            # The plant can leave the heat to its boiler, so no sale need be made at any price.
            kept = np.vstack([np.full(rows, _LOW_PRICE), kept[[0, 2]]])
        prices = np.vstack([kept, auction.paths[:count]])
        outputs, worth = states.schedules(prices)
        if auction.exchange.unbroken_blocks:
            mending = mending_prices(outputs, prices, _LOW_PRICE, self._net_cost(horizon)[0] - 0.01)
            outputs, worth = states.schedules(np.vstack([prices, mending[: 2 * count]]))
        sound = [place for place in distinct(outputs) if np.isfinite(worth[place])]
        outputs, worth = outputs[sound], worth[sound]
        if electric:
            if not sound:
                return self.limit_orders(auction, horizon, before)
            return exclusive_group(outputs + bought, worth, len(kept), horizon.step, auction) + purchases
        if not (sound and self._boilers_suffice(horizon)):
            # The store's limits are then hard ones, near which interpolated worths are rough.
            delivered = (
                self._delivering(output, horizon, before, whole=False) for output in outputs[:_MOST_CHECKED]
            )
            checked = [self._best_in_lots(horizon, before, rows, lots), *filter(None, delivered)]
            outputs = lots.nearest([one.net[:rows] for one in checked])
            worth = [one.gain for one in checked] - horizon.step * outputs @ horizon.price[:rows]
        return exclusive_group(outputs, worth, len(kept), horizon.step, auction)

    def _net_cost(self, horizon: Horizon) -> Floats:
        """Less the boiler's cost of the heat that comes with it."""
        return horizon.power_cost - self.description.heat_per_mwh * horizon.heat_cost

    def _known_demand(self, horizon: Horizon) -> Floats:
        """NaN where its table has none."""
        if not isinstance(self.heat_demand, pd.Series):
            return np.full(len(horizon), float(self.heat_demand))
        return horizon.means_of(self.heat_demand)

    def _demand(self, horizon: Horizon) -> Floats:
        if (missing := np.isnan(demand := self._known_demand(horizon))).any():
            when = clock.describe(horizon.times[missing.argmax()], self.market.timezone)
            raise BadInputError(
                f"The heat demand of {self.name} has no value for {when}. Add it, or schedule fewer --days."
            )
        return demand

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
        nearest = self._program(horizon, before, whole_rows, elastic=True).solve(1e-6, _MOST_NODES)
        if nearest and (problems := self._heat_problems(nearest.unmet, horizon)):
            raise BadInputError(" ".join(problems))
        raise EpfError(f"The solver found no schedule of {self.name}.")

    def _heat_problems(self, unmet_mw: Floats, horizon: Horizon) -> tuple[str, ...]:
        """A sentence for heat that is lacking, and one for heat that is left over."""
        sentences = {
            1: "cannot meet its heat demand. It is short by {}.",
            -1: "must make more heat than it can use or store, by {}. "
            "If heat may be thrown away, say how much with cooler_mw.",
        }
        problems = []
        for side, sentence in sentences.items():
            if len(rows := np.flatnonzero(side * unmet_mw > 1e-6)):
                when, mw = clock.describe(horizon.times[rows[0]], self.market.timezone), side * unmet_mw[rows]
                in_all = f"{mw.sum() * horizon.step:,.6g} MWh over {len(rows) * horizon.step:g} h in all"
                problems.append(f"{self.name} {sentence.format(f'{mw[0]:g} MW at {when}, and {in_all}')}")
        return tuple(problems)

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
        self, position_mw: Floats, horizon: Horizon, before: State, lots: Lots, reach_mw: float
    ) -> Operation | None:
        """Delivers these lots or, if rounding has upset the heat, others within reach."""
        if best := self._delivering(position_mw, horizon, before):
            return best
        program = self._program(horizon, before, self._whole_rows(horizon, len(position_mw)))
        return program.in_lots(lots, position_mw, reach_mw).solve(_ROUGH, _MOST_NODES)

    def _best_in_lots(self, horizon: Horizon, before: State, rows: int, lots: Lots) -> Operation:
        best = self._solved(horizon, before, self._whole_rows(horizon, rows))
        if np.allclose(best.net[:rows], lots.nearest(best.net[:rows]), rtol=0, atol=1e-7):
            return best
        # This makes a little less heat, which a boiler can add.
        rounded = lots.nearest(lots.down(best.chp[:rows]) - lots.down(best.electric_boiler[:rows]))
        for reach in (3 * lots.mw, self.most_mw):
            if near := self._near(rounded, horizon, before, lots, reach):
                return near
        raise BadInputError(
            f"Orders go in steps of {lots.mw:g} MW, and {self.name} cannot meet its heat demand in such "
            "steps. It needs a heat store, a boiler or cooler_mw."
        )

    def _as_schedule(self, best: Operation, horizon: Horizon, before: State) -> Schedule:
        unit, running = self.description, self._running(best.chp, best.on, horizon, before)
        # Heat that is not delivered costs what it does in `alternative`, or an outage would seem to pay.
        unmet = np.maximum(best.unmet, 0)
        costs = running.costs + (best.boiler + unmet * bool(unit.boiler)) * horizon.step * horizon.heat_cost
        details = {"stored_mwh": best.stored_mwh} if unit.heat_store else {}
        details |= {"chp_mw": best.chp, "heat_demand_mw": self._demand(horizon)}
        if unit.boiler:
            details["boiler_heat_mw"] = best.boiler
        if electric := unit.electric_boiler:
            costs += best.electric_boiler * horizon.step * electric.variable_cost
            if not unit.boiler:
                costs += unmet / electric.efficiency * horizon.step * (horizon.price + electric.variable_cost)
            details["electric_boiler_heat_mw"] = best.electric_boiler * electric.efficiency
        return replace(running, output_mw=best.net, costs=costs, details=details)
