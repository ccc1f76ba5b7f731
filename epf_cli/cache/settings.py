"""`epf.toml`, the user's settings. None names code to run, so that somebody else's cache is safe to open."""

import re
import tomllib
from datetime import date, datetime, time
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from epf_cli.data.publication import Daily, declared_inputs
from epf_cli.errors import BadInputError
from epf_cli.features.calendar import check_holidays
from epf_cli.market.choices import MOST_DAYS, CsvStyle
from epf_cli.market.clock import find_timezone
from epf_cli.market.zones import Market, PriceLimits, built_in, find_market
from epf_cli.models.table import ModelChoice

FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
"""What a name must look like to become a folder in the cache."""


class SettingsTable(BaseModel):
    """A TOML table in which a mistyped key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class RunSettings(SettingsTable):
    """Paths count from the cache folder, because cron starts anywhere."""

    markets: list[str] = []
    sources: list[str] = []
    model: str = "auto"
    """Built-in models and vendors, like auto+acme. A user's own class can only be typed."""
    folder: Path = Path("reports")
    tables: list[Literal["csv", "xlsx", "parquet", "json"]] = Field(default=["csv"], min_length=1)
    note: str = ""
    units: dict[str, list[Path]] = {}
    """Assets' files, by market. Those of a plain list are under "", and belong to whichever market is run."""

    @field_validator("units", mode="before")
    @classmethod
    def _as_lists(cls, units: object) -> object:
        if isinstance(units, list):
            return {"": units}
        if isinstance(units, dict):
            return {market: [files] if isinstance(files, str) else files for market, files in units.items()}
        return units

    @model_validator(mode="after")
    def _units_in_one_market(self) -> Self:
        if self.units.get("") and len(self.markets) > 1:
            raise ValueError('with several markets, give units by market, like { DE = ["unit.toml"] }')
        return self


class AlertRule(SettingsTable):
    """Fires for each day on which the price is beyond a level, for long enough, with at least this chance."""

    name: str = ""
    above: FiniteFloat | None = None
    below: FiniteFloat | None = None
    chance: float = Field(0.5, gt=0, le=1)
    hours: float = Field(0, ge=0, le=24)
    days: int = Field(MOST_DAYS, ge=1, le=MOST_DAYS)
    markets: list[str] = []

    @model_validator(mode="after")
    def _one_level(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give either above or below")
        return self


class Exchange(SettingsTable):
    """`[exchange]`: what the user's exchange takes as orders.

    The default lot and tick are from article 8000099614 at support.nordpoolgroup.com, and exclusive groups
    from 8000089253. A block's 900 MW are from a third party's summary of Nord Pool's specifications of
    February 2026: flex-wiki.pages.dev/wiki/source-nord-pool-rulebook-2026.
    """

    price_tick: float = Field(default=0.01, ge=0.001, le=100)
    lot_mw: float = Field(default=0.1, ge=0.001, le=100)
    block_mw: float = Field(default=900, ge=0)
    blocks_per_group: int = Field(default=24, ge=1, le=1000)
    groups: int | None = Field(default=None, ge=0)
    """How many exclusive groups the whole portfolio may have. None sets no limit."""
    unbroken_blocks: bool = False
    """Whether a block needs a quantity in every period from its first to its last."""
    price_floor: FiniteFloat | None = None
    price_ceiling: FiniteFloat | None = None


ALL_MARKETS = ""


def by_market(table: Any) -> Any:
    """`[exchange]` holds keys for all markets, and tables such as `[exchange.RS]` that add to them."""
    if not isinstance(table, dict):
        return table
    own = {name: keys for name, keys in table.items() if isinstance(keys, dict)}
    shared = {key: value for key, value in table.items() if key not in own}
    return {ALL_MARKETS: shared} | {name: shared | keys for name, keys in own.items()}


class OwnMarket(SettingsTable):
    timezone: str
    holidays: str | None = None
    currency: str = "EUR"
    quarter_hours_from: date | None = None
    gate_closure: time = time(12)
    results: time = time(13)
    price_floor: float = -inf
    price_ceiling: float = inf

    def named(self, name: str) -> Market:
        limits = PriceLimits(date.min, self.price_floor, self.price_ceiling)
        rest = self.model_dump(exclude={"price_floor", "price_ceiling"})
        return Market(name, **rest, price_limits=(limits,))

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.gate_closure.tzinfo or self.results.tzinfo:
            raise ValueError("gate_closure and results are in market time, and take no offset")
        if not time(1) <= self.gate_closure < self.results:
            raise ValueError("gate_closure must lie between 01:00 and results")
        if not self.price_floor < self.price_ceiling:
            raise ValueError("price_floor must lie below price_ceiling")
        return self

    @field_validator("timezone")
    @classmethod
    def _whole_hours_from_utc(cls, name: str) -> str:
        zone = find_timezone(name)
        if any(datetime(2025, month, 1, tzinfo=ZoneInfo(zone)).timestamp() % 3600 for month in (1, 7)):
            raise ValueError(f"{zone} is not a whole number of hours from UTC, which market days need")
        return zone

    @field_validator("holidays")
    @classmethod
    def _known_country(cls, code: str) -> str:
        check_holidays(code.upper())
        return code.upper()


class OwnInput(SettingsTable):
    known: str

    @field_validator("known")
    @classmethod
    def _readable(cls, text: str) -> str:
        Daily.parse(text)
        return text


class Tuned(SettingsTable):
    chosen_on_prices_before: AwareDatetime
    settings: dict[str, Any]


class Settings(SettingsTable):
    market: str = "DE"
    csv_style: CsvStyle = CsvStyle.PLAIN
    run: RunSettings = RunSettings()
    alerts: list[AlertRule] = []
    exchange: Annotated[dict[str, Exchange], BeforeValidator(by_market)] = {}
    markets: dict[str, OwnMarket] = {}
    inputs: dict[str, OwnInput] = {}
    tuned: dict[str, dict[str, Tuned]] = {}
    """By market and model."""

    @property
    def declared(self) -> dict[str, Daily]:
        return declared_inputs({name: entry.known for name, entry in self.inputs.items()})

    @model_validator(mode="after")
    def _usable_inputs(self) -> Self:
        self.declared  # noqa: B018
        return self

    @model_validator(mode="after")
    def _usable_market_names(self) -> Self:
        for name in self.markets:
            if not FOLDER_NAME.fullmatch(name):
                raise ValueError(f"the market name {name!r} may hold only letters, digits, - and _")
            if built_in(name):
                raise ValueError(f"the market {name} is built in; give yours another name")
        return self

    @model_validator(mode="after")
    def _known_tuned_names(self) -> Self:
        for market, models in self.tuned.items():
            if (proper := self.find_market(market).name) != market:
                raise ValueError(f"write tuned.{proper} for tuned.{market}")
            for model in models:
                ModelChoice(model)
        return self

    @model_validator(mode="after")
    def _known_run_markets(self) -> Self:
        watched = (name for rule in self.alerts for name in rule.markets)
        for name in (*self.run.markets, *self.run.units, *self.exchange, *watched):
            self.find_market(name)
        return self

    def asset_files(self, market: Market, cache: Path) -> list[Path]:
        own = (
            files for name, files in self.run.units.items() if not name or self.find_market(name) == market
        )
        return [cache / file.expanduser() for files in own for file in files]

    def exchange_of(self, market: Market) -> Exchange:
        own = [keys for name, keys in self.exchange.items() if name and self.find_market(name) == market]
        return own[0] if own else self.exchange.get(ALL_MARKETS, Exchange())

    def find_market(self, name: str | None = None) -> Market:
        own = {key.upper(): market.named(key.upper()) for key, market in self.markets.items()}
        return find_market(name or self.market, own)


SectionT = TypeVar("SectionT", bound=BaseModel)


def read_toml(path: Path, shape: type[SectionT]) -> SectionT:
    """A TOML file, checked against `shape`."""
    try:
        return shape.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            text = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
            where = ".".join(str(part) for part in fault["loc"] if part != "")
            faults.append(f"{where}: {text}".removeprefix(": ").replace("Value error, ", ""))
        raise BadInputError(f"{path}: {'; '.join(faults)}.") from None
    except RecursionError:
        raise BadInputError(f"{path}: its tables or lists are nested too deeply to be read.") from None
    except (OSError, ValueError, BadInputError) as error:
        raise BadInputError(f"{path}: {error}") from None
