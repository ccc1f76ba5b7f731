"""A wind or solar park, which may have a battery behind the same connection."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.dispatch.asset import Asset, Conditions, MissingTableError
from epf_cli.dispatch.blocks import is_unbroken
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import Renewable, State
from epf_cli.dispatch.energy_store import EnergyStore, Flows
from epf_cli.dispatch.limits import bounds
from epf_cli.dispatch.orders import DIGITS, Auction, Lots, Order, accepted, between, order
from epf_cli.dispatch.program import Program, Solution
from epf_cli.dispatch.schedule import Flags, Horizon, Schedule
from epf_cli.dispatch.storage_blocks import MOST_GROUPS, TimedWindow, best_windows, timed_windows
from epf_cli.errors import EpfError
from epf_cli.market import clock

_SLACK_MW = 1e-5
_MOST_NODES = 1000
_MOST_ROWS_IF_EXACT, _NEAR = 200, 1e-3
"""With a subsidy, many schedules earn almost the same. Only that of up to an hourly week is searched to the
end. For bids and longer schedules, one within 0.1% will do."""
_WORTH_OF_DELIVERING = 1e4
"""Per MWh, beyond its costs: more than anything that could be saved by leaving a trade open."""
_WORTH_OF_STORING = 0.01
"""Per MWh, beyond its cost: just enough that production is stored rather than curtailed."""


@dataclass(frozen=True)
class _Connection:
    """In each interval, the MW that the park could produce, and the most that it may sell and buy."""

    production: Floats
    selling: Floats
    buying: Floats

    def output_range(self, flow_mw: Floats) -> tuple[Floats, Floats]:
        """The least and the most output at the grid, while the battery gives `flow_mw`."""
        return np.maximum(flow_mw, -self.buying), np.minimum(flow_mw + self.production, self.selling)

    def in_lots(self, lots: Lots) -> "_Connection":
        return _Connection(lots.down(self.production), lots.down(self.selling), lots.down(self.buying))


@dataclass(frozen=True)
class Park(Asset):
    maintenance_paths: ClassVar[int] = 48
    most_groups: ClassVar[int] = MOST_GROUPS

    description: Renewable
    production: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    """In MW, by the quarter hour."""

    @property
    def has_state(self) -> bool:
        return self.description.battery is not None

    @property
    def can_buy(self) -> bool:
        return self._most_bought_mw > 0

    @property
    def most_mw(self) -> float:
        return max(self._most_sold_mw, self._most_bought_mw)

    def cost(self, known: View | None) -> Cost:
        return Cost(self.description.marginal_cost)

    def reach(self, horizon: Horizon, needed_rows: int) -> Horizon:
        missing = np.isnan(horizon.means_of(self.production))
        if missing[:needed_rows].any():
            when = clock.describe(horizon.times[missing.argmax()], self.market.timezone)
            raise MissingTableError(
                self.table_fault
                or f"{self.description.production.file} has no production of {self.name} for {when}. "
                "Give every interval of that day, with 0 where it produces nothing."
            )
        return horizon[: missing.argmax()] if missing.any() else horizon

    def schedule(self, horizon: Horizon, before: State) -> Schedule:
        return self._best(horizon, before, len(horizon))

    def first_rows(self, horizon: Horizon, before: State, rows: int) -> Schedule:
        return self._best(horizon, before, rows).head(rows)

    def best_margins(self, paths: Floats, horizon: Horizon, before: State) -> Floats:
        return np.array(
            [self._best(horizon.starting_with(path), before, 0).margins(path).sum() for path in paths]
        )

    def deliver(self, position_mw: Floats, horizon: Horizon, before: State) -> Schedule:
        """What it produces and has not sold goes into the battery, as far as that has room."""
        day = horizon[: len(position_mw)]
        connection = self._connection(day)
        # It never trades more than its position, or the other way.
        connection = replace(
            connection,
            selling=np.clip(position_mw, 0, connection.selling),
            buying=np.clip(-position_mw, 0, connection.buying),
        )
        store = self._store(day, before, connection)
        flow = self._delivering_flow(store, connection, np.sign(position_mw)) if store else np.zeros(len(day))
        output = np.clip(position_mw, *connection.output_range(flow))
        output = np.where(np.abs(output - position_mw) < _SLACK_MW, position_mw, output)
        return self._as_schedule(output, flow, day, store)

    def costs_of(self, positions_mw: Floats, day: Horizon, before: State) -> Floats:
        """Its bids all put the same energy through the battery, so they differ only in what is produced."""
        further_mwh = (positions_mw - positions_mw[0]) * day.step
        return self.deliver(positions_mw[0], day, before).costs.sum() + further_mwh @ day.power_cost

    def conditions(self, quarters: pd.DatetimeIndex) -> Conditions:
        return super().conditions(quarters) | {"production_mw": self.production.reindex(quarters).to_numpy()}

    def recalling(self, quarters: pd.DatetimeIndex, booked: Conditions, is_over: bool) -> Self:
        """The table counts where it has a value, since it may be newer than the bids."""
        production = self.production.reindex(quarters)
        production = production.fillna(pd.Series(booked.get("production_mw", np.nan), quarters))
        return replace(super().recalling(quarters, booked, is_over), production=production)

    def block_orders(self, auction: Auction, horizon: Horizon, before: State, groups: int) -> list[Order]:
        """Production is offered at its cost. Blocks let the auction time the battery, where that pays."""
        rows, lots, cost = auction.rows, auction.lots, self.description.marginal_cost
        whole, exact = self._connection(horizon), self._connection(horizon[:rows])
        connection = exact.in_lots(lots)
        if (ahead := self._store(horizon, before, whole)) is None:
            return _orders(np.zeros(rows), [], connection, cost, auction)
        room = (connection.production + connection.buying, connection.selling)
        store = EnergyStore.within(ahead.keys, horizon[:rows], ahead.timezone, ahead.start_mwh, room)
        flow = store.in_lots(self._best_flow(ahead, whole, rows)[0][:rows], lots)

        def earned(chosen: list[TimedWindow]) -> float:
            sold = accepted(_orders(flow, chosen, connection, cost, auction), auction.paths)
            return float((sold * (auction.paths - cost)).sum(axis=1).mean())

        windows = timed_windows(flow, *_room(flow, store, connection, lots), auction) if groups else []
        # A block cannot be curtailed interval by interval, which may cost more than its timing gains.
        untimed = earned([])
        windows = best_windows([replace(one, gain=earned([one]) - untimed) for one in windows], groups)
        evened = _evened(exact, flow, windows, store, lots)
        return _orders(flow, windows, replace(connection, production=evened), cost, auction)

    @property
    def _most_sold_mw(self) -> float:
        park = self.description
        return min(park.grid_mw or np.inf, park.capacity_mw + (park.battery.power_mw if park.battery else 0))

    @property
    def _most_bought_mw(self) -> float:
        park, battery = self.description, self.description.battery
        limits = (park.grid_mw, park.import_mw, (battery.charge_mw or battery.power_mw) if battery else 0)
        return min(limit for limit in limits if limit is not None)

    def _connection(self, horizon: Horizon) -> _Connection:
        production = self.reach(horizon, len(horizon)).means_of(self.production)
        _, limit = bounds(self.limits, horizon.times, horizon.minutes, self.most_mw)
        selling, buying = np.minimum(limit, self._most_sold_mw), np.minimum(limit, self._most_bought_mw)
        # An outage may be of the whole site, so the battery does not count on charging during one.
        return _Connection(production * (limit > 0), selling, buying)

    def _store(self, horizon: Horizon, before: State, connection: _Connection) -> EnergyStore | None:
        if (keys := self.description.battery) is None:
            return None
        room = (connection.production + connection.buying, connection.selling)
        return EnergyStore.within(keys, horizon, self.market.timezone, before.stored_mwh, room)

    def _best(self, horizon: Horizon, before: State, whole_rows: int) -> Schedule:
        connection = self._connection(horizon)
        store = self._store(horizon, before, connection)
        flow, short = self._best_flow(store, connection, whole_rows) if store else (np.zeros(len(horizon)), 0)
        least, most = connection.output_range(flow)
        output = np.where(horizon.price >= horizon.power_cost, most, least)
        schedule = self._as_schedule(output, flow, horizon, store)
        return replace(schedule, notes=self._search_notes(short))

    def _best_flow(
        self, store: EnergyStore, connection: _Connection, whole_rows: int
    ) -> tuple[Floats, float]:
        """The battery's flow, and how much more another might earn."""
        horizon, price, end_mwh = store.horizon, store.horizon.price, self.description.state.stored_mwh
        # Wasting energy can also earn a subsidy, on production that a full connection would curtail. Ruling
        # that out is slow, so it is done where the park alone fills it, and elsewhere only if it is tried.
        tempted = store.wasting_pays(horizon.power_cost)
        one_way = store.wasting_pays(price) | (tempted & (connection.production > connection.selling))
        is_exact = not tempted.any() or whole_rows == len(horizon) <= _MOST_ROWS_IF_EXACT
        gap = 0 if is_exact else _NEAR
        while True:
            program = Program()
            flows = store.add_to(program, 0, end_mwh, one_way, whole_rows)
            solution = self._solved(program, flows, horizon, connection, price, gap)
            if not (wasting := flows.both_ways(solution) & tempted & ~one_way).any():
                return store.flow(solution, flows), solution.bound - solution.gain
            one_way = one_way | wasting

    def _delivering_flow(self, store: EnergyStore, connection: _Connection, sides: Floats) -> Floats:
        # A subsidy is left out, or the battery would be cycled for nothing but its losses.
        keys, cost = store.keys, max(self.description.marginal_cost, 0)
        day = replace(store.horizon, power_cost=np.full(len(sides), cost))
        worth = _WORTH_OF_DELIVERING + 2 * (cost + keys.wear_cost) / keys.round_trip_efficiency
        # If some trades must stay open, the later ones do, since there is more time to cover them.
        price = sides * (worth + np.linspace(1, 0, len(day)))
        stored_worth = cost * day.step / store.gained + _WORTH_OF_STORING
        for one_way in (False, True):  # The first, quicker program nearly always does.
            program = Program()
            flows = store.add_to(program, 0, 0, np.full(len(day), one_way), len(day))
            left = program.variables(1, 0, keys.energy_mwh, stored_worth)
            program.require([(1, left), (-1, flows.stored[-1:])], high=0)
            solution = self._solved(program, flows, day, connection, price)
            if not flows.both_ways(solution).any():
                break
        return store.flow(solution, flows)

    def _solved(
        self,
        program: Program,
        flows: Flows,
        horizon: Horizon,
        connection: _Connection,
        price: Floats,
        gap: float = 0,
    ) -> Solution:
        """Adds the park and its connection to a program that has the battery."""
        rows, step = len(horizon), horizon.step
        produced = program.variables(rows, 0, connection.production, -horizon.power_cost * step)
        output = program.variables(rows, -connection.buying, connection.selling, price * step)
        program.require([(1, produced), (1, flows.discharge), (-1, flows.charge), (-1, output)], 0, 0)
        if (solution := program.solve(gap, _MOST_NODES)) is None:
            raise EpfError(f"The solver found no schedule of {self.name}.")
        return solution

    def _as_schedule(
        self, output_mw: Floats, flow_mw: Floats, horizon: Horizon, store: EnergyStore | None
    ) -> Schedule:
        produced, wear = output_mw - flow_mw, store.keys.wear_cost if store else 0
        costs = (produced * horizon.power_cost + np.maximum(flow_mw, 0) * wear) * horizon.step
        details = {"curtailed_mw": np.maximum(horizon.means_of(self.production) - produced, 0).round(DIGITS)}
        if store:
            details["stored_mwh"] = store.levels(flow_mw)
        return Schedule.of_trades(horizon, output_mw.round(9) + 0.0, costs, details)


def _room(flow: Floats, store: EnergyStore, connection: _Connection, lots: Lots) -> tuple[Floats, Floats]:
    """The most that blocks may charge and discharge in each interval, without displacing production.

    A block either sells or buys. So a spell of charging is moved among the intervals in which the park's own
    production feeds it or, if most of its power is bought, among those in which the park produces nothing.
    """
    production, charge = connection.production, np.maximum(-flow, 0)
    is_fed: Flags = (charge <= production) & (production <= connection.selling)
    is_idle = production == 0
    spell = (flow > 0).cumsum()
    mostly_fed = np.bincount(spell, charge * is_fed) >= np.bincount(spell, charge * is_idle)
    charging = np.where(mostly_fed[spell], production * is_fed, connection.buying * is_idle)
    discharging = np.clip(connection.selling - production, np.maximum(flow, 0), store.most_out_mw)
    return lots.down(np.minimum(charging, store.most_in_mw)), lots.down(discharging)


def _evened(
    connection: _Connection, flow: Floats, windows: list[TimedWindow], store: EnergyStore, lots: Lots
) -> Floats:
    """The production in whole lots. Rounding it all down would cost a park of 30 MW nearly 1%.

    So the battery takes the remainders of some intervals, and fills others up to the next lot. It does that
    only with the room, the power and the cycles that `flow` and any block of the `windows` leave it.
    """
    keys, day, offered = store.keys, store.horizon, lots.down(connection.production)
    levels, flows = np.tile(store.levels(flow), (2, 1)), np.tile(flow, (2, 1))
    for window in windows:
        shifts = window.blocks - window.scheduled
        changes = -shifts.cumsum(axis=1) * (store.drawn if window.scheduled.sum() > 0 else store.gained)
        levels += [changes.min(axis=0), changes.max(axis=0)]
        flows += [shifts.min(axis=0), shifts.max(axis=0)]
    remainder = np.maximum(connection.production - offered, 0)
    filling = lots.mw - remainder
    taken_mwh = np.clip((keys.charge_mw or keys.power_mw) + flows[0], 0, remainder) * store.gained
    may_fill = (
        (offered > 0)
        & (remainder > _SLACK_MW)
        & (flows[1] + filling <= store.most_out_mw)
        & (flows[1] + offered + lots.mw <= connection.selling + _SLACK_MW)
        & ((day.price - keys.wear_cost) * keys.round_trip_efficiency > day.power_cost)
    )
    # It may lend energy that later remainders will bring back before it is needed, and by the end of the day.
    lendable, most = np.zeros(len(day)), 0.0
    for row in reversed(range(len(day))):
        lendable[row] = most = min(most, max(levels[0, row], 0))
        most += taken_mwh[row]
    extra_mwh, allowance = 0.0, store.daily_mwh - np.maximum(flow, 0).sum() * store.drawn
    for row in range(len(day)):
        if may_fill[row] and (given := filling[row] * store.drawn) <= min(
            extra_mwh + lendable[row], allowance
        ):
            offered[row] += lots.mw
            extra_mwh, allowance = extra_mwh - given, allowance - given
        else:
            extra_mwh += taken_mwh[row]
        extra_mwh = min(extra_mwh, max(keys.energy_mwh - levels[1, row], 0))
    return lots.nearest(offered)


def _orders(
    flow: Floats, windows: list[TimedWindow], connection: _Connection, cost: float, auction: Auction
) -> list[Order]:
    """An exclusive group for each of the `windows`, and limit orders for all else.

    Where the battery charges from the park, a block sells the production that it leaves, so that the park
    never buys from itself.
    """
    selling, buying, blocks = connection.selling, connection.buying, list[Order]()
    for group, window in enumerate(windows, 1):
        widest = np.abs(window.blocks).max(axis=0)
        if window.scheduled.sum() > 0 or not connection.production[widest > 0].any():
            blocks += window.orders(auction, group)
            flow, selling = flow - window.scheduled, selling - window.blocks.max(axis=0).clip(0)
        elif (
            not auction.exchange.unbroken_blocks or is_unbroken((widest + window.blocks).round(DIGITS)).all()
        ):
            blocks += [one for left in widest + window.blocks for one in order(left, cost, auction, group)]
            flow, buying = flow - window.scheduled - widest, buying * (widest == 0)
    return (
        between(*_Connection(connection.production, selling, buying).output_range(flow), cost, auction)
        + blocks
    )
