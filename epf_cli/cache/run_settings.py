"""The tables of `epf.toml` that the morning run reads.

None of them names a command, since opening somebody else's cache must not run code.
"""

# ruff: noqa: RUF012 (pydantic copies a field's default)

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from epf_cli.cache.section import Section
from epf_cli.market.choices import MOST_DAYS


class RunSettings(Section):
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


class AlertRule(Section):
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
