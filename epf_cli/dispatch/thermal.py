"""A generating unit with start costs, minimum up and down times and a ramp."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import ClassVar

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.blocks import RUINOUS_PRICE, exclusive_group, mending_prices
from epf_cli.dispatch.commitment import Rules, commit, followed, free_range, idling, overrides
from epf_cli.dispatch.costs import Cost, marginal_cost, quoted_keys
from epf_cli.dispatch.descriptions import State, Unit
from epf_cli.dispatch.limits import bounds
from epf_cli.dispatch.orders import Auction, Lots, Order, between
from epf_cli.dispatch.program import Program
from epf_cli.dispatch.schedule import Flags, Horizon, Schedule
from epf_cli.dispatch.unit_states import MOST_RAMPS, UnitStates, is_too_slow, resting_levels
from epf_cli.errors import BadInputError
from epf_cli.market import clock

# Candidates for blocks come from so many paths, or from fewer where a slow ramp makes each one dear.
_MOST_PATHS, _FEWEST_PATHS, _MOST_SUMS = 200, 8, 100_000_000


@dataclass(frozen=True)
class Thermal(Asset):
    maintenance_paths: ClassVar[int] = 1000

    description: Unit

    @property
    def most_mw(self) -> float:
        return self.description.capacity_mw

    @property
    def needs_quotes(self) -> bool:
        return bool(quoted_keys(self.description))

    def cost(self, known: View | None) -> Cost:
        return marginal_cost(self.description, known)

    def schedule(self, horizon: Horizon, before: State) -> Schedule:
        rules = self._rules(horizon, before)
        schedule = self._running(*self._best(rules, horizon), horizon, before)
        return replace(schedule, notes=self._override_notes(horizon, rules.sudden))

    def deliver(self, position_mw: Floats, horizon: Horizon, before: State) -> Schedule:
        horizon = horizon[: len(position_mw)]
        rules = self._rules_as_delivered(horizon, before)
        schedule = self._running(*followed(rules, position_mw), horizon, before)
        return replace(schedule, notes=self._trip_notes(rules, schedule.output_mw, schedule.on, horizon))

    def state_after(self, schedule: Schedule, before: State) -> State:
        on = bool(schedule.on[-1])
        others = np.flatnonzero(schedule.on != on)
        hours = (len(schedule.on) - (others[-1] + 1 if len(others) else 0)) * schedule.minutes / 60
        if not len(others) and on == before.running:
            hours += before.hours
        return State(output_mw=max(float(schedule.output_mw[-1]), 0), hours=float(hours), on=on)

    def best_margins(self, paths: Floats, horizon: Horizon, before: State) -> Floats:
        rules = self._rules(horizon, before)
        if is_too_slow(rules):
            raise BadInputError(f"{self.name} takes over {MOST_RAMPS} h to ramp up, which is the limit here.")
        states = UnitStates(rules, horizon, resting_levels(rules))
        margins = states.margins(paths[: max(10 * _MOST_SUMS // (states.next.size * len(horizon)), 1)])
        return np.where(np.isfinite(margins), margins, np.nan)

    def limit_orders(self, auction: Auction, horizon: Horizon, before: State) -> list[Order]:
        rules = self._rules_in_lots(horizon, before, auction.lots, may_idle=True)
        output, on = self._best(rules, horizon)
        low, high = free_range(rules, output, idling(rules, on), auction.rows)
        return between(low, high, horizon.power_cost[0], auction)

    def block_orders(self, auction: Auction, horizon: Horizon, before: State, groups: int) -> list[Order]:
        rules, rows = self._rules_in_lots(horizon, before, auction.lots), auction.rows
        if is_too_slow(rules):
            return self.limit_orders(auction, horizon, before)
        states = UnitStates(rules, horizon, resting_levels(rules))
        count = min(max(_MOST_SUMS // (states.next.size * rows), _FEWEST_PATHS), _MOST_PATHS)
        kept = [np.full(rows, RUINOUS_PRICE), horizon.price[:rows], np.full(rows, auction.cap)]
        prices = np.vstack([*kept, auction.paths[:count]])
        outputs, margins = states.schedules(prices)
        if auction.exchange.unbroken_blocks:
            mending = mending_prices(outputs, prices, RUINOUS_PRICE, horizon.power_cost[0] - 0.01)
            prices = np.vstack([prices, mending[:count]])
            outputs, margins = states.schedules(prices)
        if not np.isfinite(margins).all():
            return self.limit_orders(auction, horizon, before)
        worth = margins - horizon.step * (outputs * prices).sum(axis=1)
        return exclusive_group(outputs, worth, len(kept), horizon.step, auction)

    def _rules(self, horizon: Horizon, before: State) -> Rules:
        unit, count = self.description, len(horizon)
        # A limit just past the last price binds too: the unit must be left able to meet it.
        ramp_hours = min(unit.capacity_mw / (unit.ramp_mw_per_hour or np.inf), 24)
        reach = ceil((unit.min_up_hours + unit.min_down_hours + 2 * ramp_hours) / horizon.step)
        times = pd.date_range(horizon.times[0], periods=count + reach, freq=f"{horizon.minutes}min")
        low, high = self._bounds(times, horizon.minutes)
        rows = max(count, np.flatnonzero((low > 0) | (high < unit.capacity_mw)).max(initial=0) + 1)
        rules = Rules(unit, before, horizon.step, low[:rows], high[:rows])
        run_out = self._run_out(horizon, rules.up) if horizon.goes_on else None
        return replace(rules, sudden=overrides(rules), run_out=run_out)

    def _rules_as_delivered(self, horizon: Horizon, before: State) -> Rules:
        """Any outage may have come without warning, and those after the horizon do not matter."""
        low, high = self._bounds(horizon.times, horizon.minutes)
        rules = Rules(self.description, before, horizon.step, low, high)
        fall = -np.diff(high, prepend=max(self.description.capacity_mw, before.output_mw))
        sudden = (fall > rules.ramp) | ((fall > 0) & ~rules.available)
        return replace(rules, sudden=tuple(np.flatnonzero(sudden).tolist()))

    def _run_out(self, horizon: Horizon, rows: int) -> Floats:
        """What a unit loses in the first 0, 1, ... `rows` intervals past the horizon, if it must stay on.

        A gain there is not counted, or a unit would put off its start for the sake of it.
        """
        unit, after = self.description, horizon.continued(rows)[len(horizon) :]
        spread = after.price - self._net_cost(after)
        margins = spread * np.where(spread > 0, unit.capacity_mw, unit.min_load_mw) * horizon.step
        return np.maximum(-np.concatenate([[0], margins.cumsum()]), 0)

    def _net_cost(self, horizon: Horizon) -> Floats:
        """What a further MWh of power costs."""
        return horizon.power_cost

    def _override_notes(self, horizon: Horizon, rows: Sequence[int]) -> tuple[str, ...]:
        return tuple(
            f"At {clock.describe(horizon.times[row], self.market.timezone)} an outage overrides the minimum "
            f"run or the ramp of {self.name}."
            for row in rows[:1]
            if row < len(horizon)
        )

    def _trip_notes(self, rules: Rules, output_mw: Floats, on: Flags, horizon: Horizon) -> tuple[str, ...]:
        """Says so if an outage stopped the unit, or cut its output, sooner than its own rules allow."""
        so_far = self._running(output_mw, on, horizon[: len(on)], rules.before)
        overridden = []
        for row in (row for row in rules.sudden if row < len(on)):
            state = Thermal.state_after(self, so_far.head(row), rules.before) if row else rules.before
            at_once = Rules(
                rules.unit, state, rules.step, rules.low[row : row + 1], rules.high[row : row + 1]
            )
            overridden += [row] if overrides(at_once) else []
        return self._override_notes(horizon, overridden)

    def _bounds(self, times: pd.DatetimeIndex, minutes: int) -> tuple[Floats, Floats]:
        unit = self.description
        low, high = bounds(self.limits, times, minutes, unit.capacity_mw)
        low = np.where(low > 0, np.maximum(low, unit.min_load_mw), 0)
        if (clash := low > high).any():
            raise BadInputError(
                f"At {clock.describe(times[clash.argmax()], self.market.timezone)} the limits of {self.name} "
                f"need {low[clash][0]:g} MW and allow {high[clash][0]:g} MW. Change one of them."
            )
        return low, high

    def _rules_in_lots(self, horizon: Horizon, before: State, lots: Lots, may_idle: bool = False) -> Rules:
        """Each bound is drawn in to a whole lot. Constraints are differences, so schedules follow suit.

        Unless it `may_idle`, a unit that is on makes at least a lot, so that its output shows whether it is.
        """
        rules, unit = self._rules(horizon, before), self.description
        sizes = {
            "capacity_mw": float(lots.down(unit.capacity_mw)),
            "min_load_mw": max(float(lots.up(unit.min_load_mw)), 0 if may_idle else lots.mw),
            "ramp_mw_per_hour": unit.ramp_mw_per_hour and float(lots.down(rules.ramp)) / horizon.step,
        }
        unit, low, high = unit.model_copy(update=sizes), lots.up(rules.low), lots.down(rules.high)
        if unit.min_load_mw > unit.capacity_mw or unit.ramp_mw_per_hour == 0 or (low > high).any():
            raise BadInputError(
                f"Orders go in steps of {lots.mw:g} MW, and the range, the ramp or a limit of {self.name} "
                "leaves room for none."
            )
        if before.running:
            # Rounded up, the state keeps a fall within the ramp. A rise is bounded here.
            high[0] = min(high[0], lots.down(before.output_mw + rules.ramp))
            output = max(float(lots.up(before.output_mw)), unit.min_load_mw)
            before = before.model_copy(update={"output_mw": output})
        in_lots = Rules(unit, before, horizon.step, low, high, run_out=rules.run_out)
        return replace(in_lots, sudden=overrides(in_lots))

    def _best(self, rules: Rules, horizon: Horizon) -> tuple[Floats, Flags]:
        program = Program()
        commitment = commit(program, rules, horizon)
        if (solution := program.solve()) is None:
            before = rules.before
            raise BadInputError(
                f"No schedule of {self.name} from {clock.describe(horizon.times[0], self.market.timezone)} "
                "keeps to its limits, given its minimum up and down times, its ramp and its state "
                f"({'on' if before.running else 'off'}, at {before.output_mw:g} MW). "
                "Check the limits, and [state] in its file."
            )
        return commitment.read(solution)

    def _running(self, output_mw: Floats, on: Flags, horizon: Horizon, before: State) -> Schedule:
        starts = on & ~np.concatenate([[before.running], on[:-1]])
        costs = output_mw * horizon.step * horizon.power_cost + self.description.start_cost * starts
        return Schedule(horizon.times, horizon.minutes, output_mw, costs, on, starts)
