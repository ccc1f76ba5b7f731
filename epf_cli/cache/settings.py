"""`epf.toml`, the user's settings."""

# ruff: noqa: RUF012 (pydantic copies a field's default)

import re
import tomllib
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import AwareDatetime, BaseModel, ValidationError, field_validator, model_validator

from epf_cli.cache.run_settings import AlertRule, RunSettings
from epf_cli.cache.section import Section
from epf_cli.errors import BadInputError
from epf_cli.features.calendar import check_holidays
from epf_cli.market.choices import CsvStyle
from epf_cli.market.clock import find_timezone
from epf_cli.market.zones import Market, built_in, find_market
from epf_cli.models.table import ModelChoice

FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
"""What a name must look like to become a folder in the cache."""


class OwnMarket(Section):
    timezone: str
    holidays: str | None = None
    currency: str = "EUR"
    quarter_hours_from: date | None = None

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


class Tuned(Section):
    chosen_on_prices_before: AwareDatetime
    settings: dict[str, Any]


class Settings(Section):
    market: str = "DE"
    csv_style: CsvStyle = CsvStyle.PLAIN
    run: RunSettings = RunSettings()
    alerts: list[AlertRule] = []
    markets: dict[str, OwnMarket] = {}
    tuned: dict[str, dict[str, Tuned]] = {}
    """By market and model."""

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
        for name in (*self.run.markets, *self.run.units, *(n for rule in self.alerts for n in rule.markets)):
            self.find_market(name)
        return self

    def find_market(self, name: str | None = None) -> Market:
        own = {key.upper(): Market(key.upper(), **dict(market)) for key, market in self.markets.items()}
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
            where = ".".join(map(str, fault["loc"]))
            faults.append(f"{where}: {text}".removeprefix(": ").replace("Value error, ", ""))
        raise BadInputError(f"{path}: {'; '.join(faults)}.") from None
    except (OSError, ValueError, BadInputError) as error:
        raise BadInputError(f"{path}: {error}") from None
