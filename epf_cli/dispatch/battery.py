"""A battery or a pumped storage plant."""

from dataclasses import dataclass
from math import sqrt
from typing import ClassVar

import numpy as np

from epf_cli.data.dataset import Floats
from epf_cli.data.view import View
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import State, Storage
from epf_cli.dispatch.limits import bounds
from epf_cli.dispatch.orders import Auction, Order, at_any_price
from epf_cli.dispatch.program import ABSENT, Program
from epf_cli.dispatch.schedule import Horizon, Schedule
from epf_cli.dispatch.storage_blocks import timing_groups
from epf_cli.errors import EpfError
from epf_cli.market import clock

# Charged for each MWh, so that a battery with nothing to gain rests.
_TIE_BREAK = 1e-6
_SLACK_MW = 1e-5


@dataclass(frozen=True)
class Battery(Asset):
    maintenance_paths: ClassVar[int] = 48
    most_groups: ClassVar[int] = 4  # Enough for two cycles.

    description: Storage

    @property
    def most_mw(self) -> float:
        return max(self.description.power_mw, self.description.charge_mw or 0)

    @property
    def can_buy(self) -> bool:
        return True

    def cost(self, known: View | None) -> Cost:
        return Cost(self.description.wear_cost)

    def schedule(self, horizon: Horizon, before: State) -> Schedule:
        return self._as_schedule(self._best(horizon, before, len(horizon)), horizon, before)

    def first_rows(self, horizon: Horizon, before: State, rows: int) -> Schedule:
        return self._as_schedule(self._best(horizon, before, rows)[:rows], horizon, before)

    def deliver(self, position_mw: Floats, horizon: Horizon, before: State) -> Schedule:
        """Interval by interval, it trades what its power, its store and its daily cycles leave room for."""
        storage, horizon = self.description, horizon[: len(position_mw)]
        gained, drawn = horizon.step * self._one_way, horizon.step / self._one_way
        buying, selling = self._power(horizon)
        before = State(stored_mwh=min(before.stored_mwh, storage.energy_mwh))
        output, stored = position_mw.copy(), before.stored_mwh
        allowance = (storage.cycles_per_day or np.inf) * storage.energy_mwh
        for row in np.flatnonzero(position_mw):
            least = -min(buying[row], max(storage.energy_mwh - stored, 0) / gained)
            most = min(selling[row], max(min(stored, allowance), 0) / drawn)
            if not least - _SLACK_MW <= output[row] <= most + _SLACK_MW:
                output[row] = round(least if output[row] < 0 else most, 9) + 0.0
            stored -= output[row] * (drawn if output[row] > 0 else gained)
            allowance -= max(output[row], 0) * drawn
        return self._as_schedule(output, horizon, before)

    def costs_of(self, positions_mw: Floats, day: Horizon, before: State) -> Floats:
        return np.maximum(positions_mw, 0) @ day.power_cost * day.step

    def _as_schedule(self, position_mw: Floats, horizon: Horizon, before: State) -> Schedule:
        horizon, side = horizon[: len(position_mw)], np.sign(position_mw)
        into_cells = -position_mw * horizon.step / self._one_way**side
        stored = np.clip(before.stored_mwh + into_cells.cumsum(), 0, self.description.energy_mwh)
        costs = np.maximum(position_mw, 0) * horizon.step * horizon.power_cost
        starts = (side != 0) & (np.diff(side, prepend=0) != 0)
        details = {"stored_mwh": stored.round(9)}
        return Schedule(horizon.times, horizon.minutes, position_mw, costs, side != 0, starts, details)

    def state_after(self, schedule: Schedule, before: State) -> State:
        return State(stored_mwh=float(schedule.details["stored_mwh"][-1]))

    def best_margins(self, paths: Floats, horizon: Horizon, before: State) -> Floats:
        schedules = (self._best(horizon.starting_with(path), before, 0) for path in paths)
        pairs = zip(schedules, paths, strict=True)
        return np.array(
            [self._as_schedule(best, horizon, before).margins(path).sum() for best, path in pairs]
        )

    def limit_orders(self, auction: Auction, horizon: Horizon, before: State) -> list[Order]:
        # Each purchase is needed for a later sale, so no quantity can depend on its own price alone.
        return at_any_price(self._in_lots(auction, horizon, before), auction)

    def block_orders(self, auction: Auction, horizon: Horizon, before: State, groups: int) -> list[Order]:
        buying, selling = map(auction.lots.down, self._power(horizon[: auction.rows]))
        return timing_groups(self._in_lots(auction, horizon, before), buying, selling, auction, groups)

    @property
    def _one_way(self) -> float:
        return sqrt(self.description.round_trip_efficiency)

    def _power(self, horizon: Horizon) -> tuple[Floats, Floats]:
        """The most that it can buy and sell in each interval."""
        storage, limit = (
            self.description,
            bounds(self.limits, horizon.times, horizon.minutes, self.most_mw)[1],
        )
        return np.minimum(limit, storage.charge_mw or storage.power_mw), np.minimum(limit, storage.power_mw)

    def _best(self, horizon: Horizon, before: State, whole_rows: int) -> Floats:
        """Net output. Past `whole_rows`, an interval may be split between charging and discharging."""
        storage, rows, step, one_way = self.description, len(horizon), horizon.step, self._one_way
        buying, selling = self._power(horizon)
        least = np.zeros(rows)
        least[-1] = min(storage.state.stored_mwh, before.stored_mwh + buying.sum() * step * one_way)
        program = Program()
        charge = program.variables(rows, 0, buying, -(horizon.price + _TIE_BREAK) * step)
        discharge = program.variables(rows, 0, selling, (horizon.price - horizon.power_cost) * step)
        stored = program.variables(rows, least, storage.energy_mwh)
        was_stored = program.previous(stored, before.stored_mwh)
        gained, drawn = step * one_way, step / one_way
        program.require([(1, stored), (-1, was_stored), (-gained, charge), (drawn, discharge)], 0, 0)
        if storage.cycles_per_day:
            days = clock.market_days(horizon.times, self.market.timezone)
            by_day = np.full((25 * 60 // horizon.minutes, days.nunique()), ABSENT)
            by_day[np.arange(rows) - days.searchsorted(days), days.factorize()[0]] = discharge
            program.require([(drawn, by_day)], high=storage.cycles_per_day * storage.energy_mwh)
        # Doing both at once wastes energy, which pays only where the price is negative enough.
        kept = storage.round_trip_efficiency
        if len(wasting := np.flatnonzero(horizon.price * (kept - 1) > horizon.power_cost * kept)):
            charging = program.variables(len(wasting), 0, 1, whole=wasting < whole_rows)
            program.require([(1, charge[wasting]), (-buying[wasting], charging)], high=0)
            program.require([(1, discharge[wasting]), (selling[wasting], charging)], high=selling[wasting])
            # Implied once the choice is whole, but they cut off fractional ones.
            program.require([(1, was_stored[wasting]), (gained, charge[wasting])], high=storage.energy_mwh)
            program.require([(1, was_stored[wasting]), (-drawn, discharge[wasting])], low=0)
        if (solution := program.solve()) is None:
            raise EpfError(f"The solver found no schedule of {self.name}.")
        into_cells = solution[stored] - solution[was_stored]
        return (-into_cells / np.where(into_cells > 0, gained, drawn)).round(9) + 0.0

    def _in_lots(self, auction: Auction, horizon: Horizon, before: State) -> Floats:
        """The first day of the best schedule, rounded so that the store holds no less, wherever it can."""
        rows, lots = auction.rows, auction.lots
        storage, best = self.description, self.first_rows(horizon, before, rows)
        buying, selling = self._power(horizon[:rows])
        gained, drawn = horizon.step * self._one_way, horizon.step / self._one_way
        position, stored = np.zeros(rows), before.stored_mwh
        allowance = (storage.cycles_per_day or np.inf) * storage.energy_mwh
        for row in np.flatnonzero(best.on):
            lacking = best.details["stored_mwh"][row] - stored
            if best.output_mw[row] < 0:
                room = min(buying[row], (storage.energy_mwh - stored) / gained)
                position[row] = -np.clip(lots.up(lacking / gained), 0, lots.down(room))
                stored -= position[row] * gained
            else:
                position[row] = lots.down(np.clip(min(-lacking, allowance) / drawn, 0, selling[row]))
                stored, allowance = stored - position[row] * drawn, allowance - position[row] * drawn
        return position
