"""A battery or a pumped storage plant."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import State, Storage
from epf_cli.dispatch.energy_store import EnergyStore
from epf_cli.dispatch.limits import bounds
from epf_cli.dispatch.orders import Auction, Order, at_any_price
from epf_cli.dispatch.program import Program
from epf_cli.dispatch.schedule import Horizon, Schedule
from epf_cli.dispatch.storage_blocks import MOST_GROUPS, best_windows, timed_windows
from epf_cli.errors import EpfError

_SLACK_MW = 1e-5


@dataclass(frozen=True)
class Battery(Asset):
    maintenance_paths: ClassVar[int] = 48
    most_groups: ClassVar[int] = MOST_GROUPS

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
        return self.first_rows(horizon, before, len(horizon))

    def first_rows(self, horizon: Horizon, before: State, rows: int) -> Schedule:
        store = self._store(horizon, before)
        return self._as_schedule(self._best(store, rows)[:rows], store)

    def deliver(self, position_mw: Floats, horizon: Horizon, before: State) -> Schedule:
        """Interval by interval, it trades what its power, its store and its daily cycles leave room for."""
        store = self._store(horizon[: len(position_mw)], before)
        output, stored, allowance = position_mw.copy(), store.start_mwh, store.daily_mwh
        for row in np.flatnonzero(position_mw):
            least = -min(store.most_in_mw[row], max(self.description.energy_mwh - stored, 0) / store.gained)
            most = min(store.most_out_mw[row], max(min(stored, allowance), 0) / store.drawn)
            if not least - _SLACK_MW <= output[row] <= most + _SLACK_MW:
                output[row] = round(least if output[row] < 0 else most, 9) + 0.0
            stored -= output[row] * (store.drawn if output[row] > 0 else store.gained)
            allowance -= max(output[row], 0) * store.drawn
        return self._as_schedule(output, store)

    def costs_of(self, positions_mw: Floats, day: Horizon, before: State) -> Floats:
        return np.maximum(positions_mw, 0) @ day.power_cost * day.step

    def best_margins(self, paths: Floats, horizon: Horizon, before: State) -> Floats:
        stores = (self._store(horizon.starting_with(path), before) for path in paths)
        return np.array(
            [self._as_schedule(self._best(one, 0), one).margins(one.horizon.price).sum() for one in stores]
        )

    def block_orders(self, auction: Auction, horizon: Horizon, before: State, groups: int) -> list[Order]:
        """Each purchase is needed for a later sale, so no quantity can depend on its own price alone."""
        store, rows, lots = self._store(horizon, before), auction.rows, auction.lots
        flow = store.in_lots(self._best(store, rows)[:rows], lots)
        buying, selling = lots.down(store.most_in_mw[:rows]), lots.down(store.most_out_mw[:rows])
        windows = best_windows(timed_windows(flow, buying, selling, auction), groups) if groups else []
        blocks = [one for group, window in enumerate(windows, 1) for one in window.orders(auction, group)]
        return at_any_price(flow - sum(window.scheduled for window in windows), auction) + blocks

    def _store(self, horizon: Horizon, before: State) -> EnergyStore:
        _, limit = bounds(self.limits, horizon.times, horizon.minutes, self.most_mw)
        timezone = self.market.timezone
        return EnergyStore.within(self.description, horizon, timezone, before.stored_mwh, (limit, limit))

    def _best(self, store: EnergyStore, whole_rows: int) -> Floats:
        program, price, end_mwh = Program(), store.horizon.price, self.description.state.stored_mwh
        flows = store.add_to(program, price, end_mwh, store.wasting_pays(price), whole_rows)
        if (solution := program.solve()) is None:
            raise EpfError(f"The solver found no schedule of {self.name}.")
        return store.flow(solution, flows)

    def _as_schedule(self, flow_mw: Floats, store: EnergyStore) -> Schedule:
        horizon = store.horizon[: len(flow_mw)]
        costs = np.maximum(flow_mw, 0) * horizon.step * horizon.power_cost
        return Schedule.of_trades(horizon, flow_mw, costs, {"stored_mwh": store.levels(flow_mw)})
