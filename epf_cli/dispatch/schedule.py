"""What goes into a schedule, and what comes out, for any kind of asset."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epf_cli.data.column import Floats
from epf_cli.dispatch.costs import Cost

Flags = NDArray[np.bool_]
_SERIES = ("output_mw", "costs", "on", "starts")


@dataclass(frozen=True)
class Horizon:
    """Consecutive intervals from the start of a market day, with their prices and costs per MWh."""

    times: pd.DatetimeIndex
    minutes: int
    price: Floats
    power_cost: Floats
    heat_cost: Floats
    """Of a boiler's heat."""
    goes_on: bool = False
    """Whether the time after it counts too, as it does after a forecast but not after a replay."""

    @classmethod
    def of(cls, prices: pd.Series, minutes: int, cost: Cost, goes_on: bool = False) -> "Horizon":
        power, heat = (np.full(len(prices), one) for one in (cost.per_mwh, cost.per_mwh_heat))
        times = pd.DatetimeIndex(prices.index, name="time")
        return cls(times, minutes, prices.to_numpy(float), power, heat, goes_on)

    def __len__(self) -> int:
        return len(self.price)

    def __getitem__(self, rows: slice) -> "Horizon":
        series = (self.price[rows], self.power_cost[rows], self.heat_cost[rows])
        return Horizon(self.times[rows], self.minutes, *series, self.goes_on)

    @property
    def step(self) -> float:
        """An interval's hours."""
        return self.minutes / 60

    @property
    def end(self) -> pd.Timestamp:
        return self.times[-1] + pd.Timedelta(minutes=self.minutes)

    def means_of(self, quarters: pd.Series) -> Floats:
        """A series by the quarter hour, as the mean of each interval. NaN where a quarter is missing."""
        values = quarters.reindex(pd.date_range(self.times[0], self.end, freq="15min")[:-1])
        return values.to_numpy(float).reshape(len(self), -1).mean(axis=1)

    def continued(self, rows: int) -> "Horizon":
        """With `rows` more intervals, in which the prices and costs of its last 24 hours repeat."""
        day = round(24 / self.step)
        price, power, heat = (
            np.concatenate([values, np.resize(values[-day:], rows)])
            for values in (self.price, self.power_cost, self.heat_cost)
        )
        times = pd.date_range(self.times[0], periods=len(price), freq=f"{self.minutes}min", name="time")
        return Horizon(times, self.minutes, price, power, heat, self.goes_on)

    def starting_with(self, prices: Floats) -> "Horizon":
        return replace(self, price=np.concatenate([prices, self.price[len(prices) :]]))


@dataclass(frozen=True)
class Schedule:
    times: pd.DatetimeIndex
    minutes: int
    output_mw: Floats
    """At the grid; negative while buying."""
    costs: Floats
    """What each interval costs in fuel, wear and starts."""
    on: Flags
    starts: Flags
    details: dict[str, Floats] = field(default_factory=dict)
    """Further columns, such as `stored_mwh` at the end of each interval."""
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    """What somebody must act on, such as heat that is not delivered."""

    @classmethod
    def idle(cls, horizon: Horizon) -> "Schedule":
        zeros = np.zeros(len(horizon))
        return cls(horizon.times, horizon.minutes, zeros, zeros, zeros > 0, zeros > 0)

    @classmethod
    def of_trades(
        cls, horizon: Horizon, output_mw: Floats, costs: Floats, details: dict[str, Floats]
    ) -> "Schedule":
        """For an asset that needs no starting. Each spell of buying or of selling counts as a run."""
        side = np.sign(output_mw)
        starts = (side != 0) & (np.diff(side, prepend=0) != 0)
        return cls(horizon.times, horizon.minutes, output_mw, costs, side != 0, starts, details)

    @classmethod
    def joined(cls, parts: list["Schedule"]) -> "Schedule":
        first = parts[0]
        series: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _SERIES
        }
        return replace(
            first,
            times=first.times.append([part.times for part in parts[1:]]),
            details={key: np.concatenate([part.details[key] for part in parts]) for key in first.details},
            **series,
        )

    @property
    def energy_mwh(self) -> Floats:
        return self.output_mw * self.minutes / 60

    @property
    def last_stored_mwh(self) -> float:
        return float(self.details.get("stored_mwh", [0])[-1])

    def margins(self, prices: Floats) -> Floats:
        """What each interval earns, from prices on the last axis."""
        return prices * self.energy_mwh - self.costs

    def head(self, rows: int) -> "Schedule":
        details = {name: values[:rows] for name, values in self.details.items()}
        return replace(
            self, details=details, **{name: getattr(self, name)[:rows] for name in ("times", *_SERIES)}
        )
