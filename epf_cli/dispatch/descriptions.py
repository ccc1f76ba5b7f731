"""Assets as their TOML files describe them."""

from datetime import date, datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from epf_cli.cache.settings import SettingsTable
from epf_cli.market.choices import MOST_DAYS
from epf_cli.market.clock import find_timezone
from epf_cli.sources.named_table import NamedTable, NumberOrTable

_MOST_HOURS, _MOST_MW, _MOST_MWH, _MOST_MONEY = 24 * MOST_DAYS, 100_000, 1e8, 1e9
_PRICE_KEYS = {"emission_factor", "fuel_price", "co2_price", "calorific_value"}

Power = Annotated[float, Field(gt=0, le=_MOST_MW)]
Energy = Annotated[float, Field(gt=0, le=_MOST_MWH)]
Money = Annotated[float, Field(ge=-_MOST_MONEY, le=_MOST_MONEY)]
OrderTypes = Literal["block", "limit"]


class _Numbers(SettingsTable):
    # Strict, or "50.000" in quotes would pass as fifty, and true as one.
    model_config = ConfigDict(allow_inf_nan=False, strict=True)


class State(_Numbers):
    """An asset in the interval before a schedule starts."""

    output_mw: float = Field(default=0, ge=0)
    hours: float = Field(default=_MOST_HOURS, ge=0)
    """How long it has been on, or off. By default long enough to switch."""
    on: bool = False
    """Any output implies it. Only a unit without a minimum load can be on without output."""
    stored_mwh: float = Field(default=0, ge=0)
    time: datetime | date | None = None
    """When the state holds. A day stands for its start."""
    carry_over: bool = True
    """Whether the state follows from the day before in the book."""

    @property
    def running(self) -> bool:
        return self.on or self.output_mw > 0

    def as_dict(self, keys: tuple[str, ...]) -> dict[str, object]:
        return {key: self.running if key == "on" else getattr(self, key) for key in keys}


class Limit(_Numbers):
    time: datetime | date | str
    until: datetime | date | str | None = None
    min_mw: float | None = None
    max_mw: float | None = None


class Description(_Numbers):
    """The keys that every kind of asset has."""

    state_keys: ClassVar[tuple[str, ...]]

    kind: str = "thermal"
    name: str | None = None
    orders: OrderTypes = "block"
    state: State = State()
    limits: list[Limit] = Field(default_factory=list)
    limits_file: NamedTable | None = None
    timezone: str | None = None
    """The clock of the times that name none."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        return find_timezone(name)

    @model_validator(mode="after")
    def _state_of_this_kind(self) -> Self:
        if other := sorted(self.state.model_fields_set - {"time", "carry_over", *self.state_keys}):
            raise ValueError(f"state.{other[0]}: a {self.kind} asset has only {', '.join(self.state_keys)}")
        return self


class BatteryKeys(_Numbers):
    power_mw: Power
    charge_mw: Power | None = None
    """Where pumps are not the size of the turbines."""
    energy_mwh: Energy
    round_trip_efficiency: float = Field(ge=0.01, le=1)
    wear_cost: float = Field(0, ge=0, le=_MOST_MONEY)
    cycles_per_day: float | None = Field(None, gt=0)


class Storage(BatteryKeys, Description):
    state_keys = ("stored_mwh",)

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        if self.state.stored_mwh > self.energy_mwh:
            raise ValueError("state.stored_mwh is above energy_mwh")
        return self


class Renewable(Description):
    state_keys = ("stored_mwh",)

    capacity_mw: Power
    production: NamedTable
    marginal_cost: Money = 0
    grid_mw: Power | None = None
    import_mw: float | None = Field(None, ge=0, le=_MOST_MW)
    battery: BatteryKeys | None = None

    @model_validator(mode="before")
    @classmethod
    def _state_may_be_the_batterys(cls, given: Any) -> Any:
        battery = given.get("battery")
        if "state" in given or not (isinstance(battery, dict) and "state" in battery):
            return given
        keys = {key: value for key, value in battery.items() if key != "state"}
        return given | {"state": battery["state"], "battery": keys}

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        if (self.import_mw or 0) > (self.grid_mw or _MOST_MW):
            raise ValueError("import_mw is above grid_mw, which holds both ways")
        if self.state.stored_mwh > (self.battery.energy_mwh if self.battery else 0):
            raise ValueError("state.stored_mwh is above battery.energy_mwh")
        return self


class Unit(Description):
    state_keys: ClassVar[tuple[str, ...]] = ("on", "output_mw", "hours")

    capacity_mw: Power
    min_load_mw: float = Field(ge=0)
    start_cost: float = Field(ge=0, le=_MOST_MONEY)
    min_up_hours: float = Field(ge=0, le=_MOST_HOURS)
    min_down_hours: float = Field(ge=0, le=_MOST_HOURS)
    ramp_mw_per_hour: float | None = Field(None, gt=0)

    marginal_cost: Money | None = None
    efficiency: float | None = Field(None, ge=0.01, le=1)
    emission_factor: float | None = Field(None, ge=0, le=2)
    """Tonnes of CO2 per MWh of fuel."""
    fuel_price: Money | None = None
    co2_price: float | None = Field(None, ge=0, le=_MOST_MONEY)
    variable_cost: Money = 0
    calorific_value: Literal["gross", "net"] | None = None
    """That of `efficiency` and `emission_factor`."""

    @property
    def burns_fuel(self) -> bool:
        """Whether any cost follows the price of fuel."""
        return self.efficiency is not None

    @model_validator(mode="after")
    def _one_kind_of_cost(self) -> Self:
        if (self.marginal_cost is None) == (self.efficiency is None):
            raise ValueError("give either marginal_cost or efficiency")
        idle = {"variable_cost"} | (set() if self.burns_fuel else _PRICE_KEYS)
        if self.efficiency is None and (unused := sorted(idle & self.model_fields_set)):
            raise ValueError(f"marginal_cost is the whole cost, so leave out {', '.join(unused)}")
        if self.efficiency is not None and self.emission_factor is None:
            raise ValueError(
                "efficiency needs emission_factor, in tonnes of CO2 per MWh of fuel. Natural gas has 0.182 "
                "by its gross calorific value, on which hubs quote it, and 0.202 by its net value"
            )
        return self

    @model_validator(mode="after")
    def _outputs_in_range(self) -> Self:
        if self.min_load_mw > self.capacity_mw:
            raise ValueError("min_load_mw is above capacity_mw")
        if self.state.running and not self.min_load_mw <= self.state.output_mw <= self.capacity_mw:
            raise ValueError("state.output_mw of a running unit must lie from min_load_mw to capacity_mw")
        return self


class HeatStore(_Numbers):
    energy_mwh: Energy
    power_mw: Power = _MOST_MW
    loss_per_hour: float = Field(0, ge=0, lt=1)


class Boiler(_Numbers):
    heat_mw: Power
    marginal_cost: Money | None = None
    # By the net calorific value, a condensing boiler is above 1.
    efficiency: float | None = Field(None, ge=0.01, le=1.11)

    @model_validator(mode="after")
    def _one_kind_of_cost(self) -> Self:
        if (self.marginal_cost is None) == (self.efficiency is None):
            raise ValueError("give either marginal_cost or efficiency")
        return self


class ElectricBoiler(_Numbers):
    heat_mw: Power
    efficiency: float = Field(1, ge=0.01, le=10)
    """A heat pump's is its coefficient of performance."""
    variable_cost: Money = 0
    """Per MWh of power that is bought, such as grid fees."""


class ChpUnit(Unit):
    state_keys = (*Unit.state_keys, "stored_mwh")

    heat_per_mwh: float = Field(gt=0, le=100)
    heat_demand: NumberOrTable
    cooler_mw: float = Field(0, ge=0, le=_MOST_MW)
    """How much heat may be thrown away."""
    heat_store: HeatStore | None = None
    boiler: Boiler | None = None
    electric_boiler: ElectricBoiler | None = None

    @property
    def burns_fuel(self) -> bool:
        return super().burns_fuel or bool(self.boiler and self.boiler.efficiency)

    @model_validator(mode="after")
    def _heat_in_range(self) -> Self:
        if not isinstance(self.heat_demand, NamedTable) and not 0 <= self.heat_demand <= _MOST_MW:
            raise ValueError(f"heat_demand must lie from 0 to {_MOST_MW:,} MW")
        if self.state.stored_mwh > (self.heat_store.energy_mwh if self.heat_store else 0):
            raise ValueError("state.stored_mwh is above heat_store.energy_mwh")
        return self
