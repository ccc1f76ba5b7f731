"""What a battery's cells can do over a horizon, whether it stands alone or behind a park's connection."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.dispatch.descriptions import BatteryKeys
from epf_cli.dispatch.orders import Lots
from epf_cli.dispatch.program import ABSENT, Program, Solution, Variables
from epf_cli.dispatch.schedule import Flags, Horizon
from epf_cli.market import clock

# Charged for each MWh, so that a battery with nothing to gain rests.
_TIE_BREAK = 1e-6
_NOISE_MW = 1e-6


@dataclass(frozen=True)
class Flows:
    """A store's variables in a program."""

    charge: Variables
    discharge: Variables
    stored: Variables

    def both_ways(self, solution: Solution) -> Flags:
        return np.minimum(solution[self.charge], solution[self.discharge]) > _NOISE_MW


@dataclass(frozen=True)
class EnergyStore:
    """A flow is in MW at the battery's terminals, and is positive while it discharges."""

    keys: BatteryKeys
    horizon: Horizon
    timezone: str
    start_mwh: float
    most_in_mw: Floats
    most_out_mw: Floats

    @classmethod
    def within(
        cls, keys: BatteryKeys, horizon: Horizon, timezone: str, start_mwh: float, room: tuple[Floats, Floats]
    ) -> "EnergyStore":
        """`room` is the most MW that can reach it, and leave it, in each interval."""
        most_in = np.minimum(room[0], keys.charge_mw or keys.power_mw)
        most_out = np.minimum(room[1], keys.power_mw)
        return cls(keys, horizon, timezone, min(start_mwh, keys.energy_mwh), most_in, most_out)

    @property
    def gained(self) -> float:
        """The MWh that an interval of charging at 1 MW puts into the cells."""
        return self.horizon.step * sqrt(self.keys.round_trip_efficiency)

    @property
    def drawn(self) -> float:
        """The MWh that an interval of discharging at 1 MW takes from them."""
        return self.horizon.step / sqrt(self.keys.round_trip_efficiency)

    @property
    def daily_mwh(self) -> float:
        """The most that may leave the cells in a day."""
        return (self.keys.cycles_per_day or np.inf) * self.keys.energy_mwh

    def levels(self, flow_mw: Floats) -> Floats:
        """The content at the end of each interval."""
        taken = flow_mw * np.where(flow_mw > 0, self.drawn, self.gained)
        return np.clip(self.start_mwh - taken.cumsum(), 0, self.keys.energy_mwh).round(9)

    def wasting_pays(self, price: Floats) -> Flags:
        """Charging and discharging at once wastes energy, which pays only if the price is negative enough."""
        kept = self.keys.round_trip_efficiency
        return price * (kept - 1) > self.keys.wear_cost * kept

    def add_to(
        self, program: Program, price: Floats | float, end_mwh: float, one_way: Flags, whole_rows: int
    ) -> Flows:
        """The store, trading at `price`, and ending with `end_mwh` or more if it can.

        In the intervals of `one_way` it must either charge or discharge. Past `whole_rows`, it may split such
        an interval between the two.
        """
        keys, horizon, rows, step = self.keys, self.horizon, len(self.horizon), self.horizon.step
        most_in, most_out, gained, drawn = self.most_in_mw, self.most_out_mw, self.gained, self.drawn
        least = np.zeros(rows)
        least[-1] = min(end_mwh, self.start_mwh + most_in.sum() * gained)
        charge = program.variables(rows, 0, most_in, -(price + _TIE_BREAK) * step)
        discharge = program.variables(rows, 0, most_out, (price - keys.wear_cost) * step)
        stored = program.variables(rows, least, keys.energy_mwh)
        was_stored = program.previous(stored, self.start_mwh)
        program.require([(1, stored), (-1, was_stored), (-gained, charge), (drawn, discharge)], 0, 0)
        if keys.cycles_per_day:
            days = clock.market_days(horizon.times, self.timezone)
            by_day = np.full((25 * 60 // horizon.minutes, days.nunique()), ABSENT)
            by_day[np.arange(rows) - days.searchsorted(days), days.factorize()[0]] = discharge
            program.require([(drawn, by_day)], high=self.daily_mwh)
        if len(choosing := np.flatnonzero(one_way)):
            charging = program.variables(len(choosing), 0, 1, whole=choosing < whole_rows)
            program.require([(1, charge[choosing]), (-most_in[choosing], charging)], high=0)
            most = most_out[choosing]
            program.require([(1, discharge[choosing]), (most, charging)], high=most)
            # Implied once the choice is whole, but they cut off fractional ones.
            program.require([(1, was_stored[choosing]), (gained, charge[choosing])], high=keys.energy_mwh)
            program.require([(1, was_stored[choosing]), (-drawn, discharge[choosing])], low=0)
        return Flows(charge, discharge, stored)

    def flow(self, solution: Solution, flows: Flows) -> Floats:
        """The one flow in each interval that takes the cells through the solution's levels."""
        into_cells = np.diff(solution[flows.stored], prepend=self.start_mwh)
        return (-into_cells / np.where(into_cells > 0, self.gained, self.drawn)).round(9) + 0.0

    def in_lots(self, flow_mw: Floats, lots: Lots) -> Floats:
        """One day's flow, rounded so that the store holds no less, wherever it can."""
        levels, gained, drawn = self.levels(flow_mw), self.gained, self.drawn
        rounded, stored, allowance = np.zeros(len(flow_mw)), self.start_mwh, self.daily_mwh
        for row in np.flatnonzero(flow_mw):
            lacking = levels[row] - stored
            if flow_mw[row] < 0:
                room = min(self.most_in_mw[row], (self.keys.energy_mwh - stored) / gained)
                rounded[row] = -np.clip(lots.up(lacking / gained), 0, lots.down(room))
                stored -= rounded[row] * gained
            else:
                rounded[row] = lots.down(np.clip(min(-lacking, allowance) / drawn, 0, self.most_out_mw[row]))
                stored, allowance = stored - rounded[row] * drawn, allowance - rounded[row] * drawn
        return rounded
