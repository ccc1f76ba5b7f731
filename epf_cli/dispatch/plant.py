"""From an asset's file to the asset, with its limits, in its market."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import inf, isfinite
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from pydantic import BaseModel, BeforeValidator

from epf_cli.cache.settings import read_toml
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.battery import Battery
from epf_cli.dispatch.chp import Chp
from epf_cli.dispatch.costs import NET_PER_GROSS
from epf_cli.dispatch.descriptions import ChpUnit, Description, OrderTypes, Renewable, Storage, Unit
from epf_cli.dispatch.limits import read_limits
from epf_cli.dispatch.park import Park
from epf_cli.dispatch.thermal import Thermal
from epf_cli.errors import BadInputError
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.sources.long_table import read_power
from epf_cli.sources.named_table import NamedTable
from epf_cli.sources.options import ReadOptions

_KINDS: dict[str, tuple[type[Description], type[Asset]]] = {
    "thermal": (Unit, Thermal),
    "battery": (Storage, Battery),
    "chp": (ChpUnit, Chp),
    "renewable": (Renewable, Park),
}
_ROUNDING_MW = 1e-6


class _Kind(BaseModel):
    kind: Annotated[
        Literal["thermal", "battery", "chp", "renewable"], BeforeValidator(lambda kind: str(kind).lower())
    ] = "thermal"


def read_plant(path: Path, market: Market, reading: ReadOptions | None = None) -> Asset:
    """`reading` is for the tables that the file names."""
    shape, kind = _KINDS[read_toml(path, _Kind).kind]
    description, reading = read_toml(path, shape), reading or ReadOptions()
    asset = kind(description.name or path.stem, description, pd.DataFrame(), market, file=path)
    capacity = description.capacity_mw if isinstance(description, Unit) else asset.most_mw
    asset = replace(asset, limits=read_limits(asset.name, description, capacity, path, market, reading))
    if isinstance(asset, Battery | Park) and (asset.limits["min_mw"] > 0).any():
        raise BadInputError(f"{path}: its limits can have only max_mw, which holds both ways.")
    if isinstance(asset, Chp):
        if isinstance(demand := asset.description.heat_demand, NamedTable):
            return replace(asset, heat_demand=_power(asset, "heat_demand", "heat_mw", path, reading))
        return replace(asset, heat_demand=demand)
    if isinstance(asset, Park):
        try:
            most_mw = asset.description.capacity_mw
            return replace(asset, production=_power(asset, "production", "output_mw", path, reading, most_mw))
        except BadInputError as error:
            return replace(asset, table_fault=str(error))
    return asset


def read_assets(
    paths: Sequence[Path],
    market: Market,
    reading: ReadOptions | None = None,
    gas: float | None = None,
    co2: float | None = None,
    orders: OrderTypes | None = None,
) -> list[Asset]:
    """The last three take the place of what the files, or the market data, say."""
    if not all(price is None or (isfinite(price) and price >= 0) for price in (gas, co2)):
        raise BadInputError("--gas and --co2 take a price of zero or more, like --gas 35.5.")
    assets, priced = [], False
    for path in paths:
        asset = read_plant(path, market, reading)
        unit = asset.description
        given: dict[str, object] = {"orders": orders}
        if isinstance(unit, Unit) and unit.burns_fuel:
            quoted = NET_PER_GROSS if unit.calorific_value == "net" else 1
            given |= {"fuel_price": gas and gas / quoted, "co2_price": co2}
            priced = True
        given = {key: value for key, value in given.items() if value is not None}
        assets.append(replace(asset, description=unit.model_copy(update=given)))
    if not priced and (gas is not None or co2 is not None):
        raise BadInputError(
            f"{paths[0]} has a fixed marginal_cost or burns no fuel, so --gas and --co2 change nothing. "
            "Leave them out, or give a unit an efficiency."
        )
    require_distinct_names(assets)
    return assets


def named_files(asset: Asset) -> list[Path]:
    """The tables that the asset's file names."""
    tables = [value for _, value in asset.description if isinstance(value, NamedTable)]
    return [table.path(asset.file) for table in tables if asset.file]


def require_distinct_names(assets: Sequence[Asset]) -> None:
    if twice := [name for name, count in Counter(asset.name for asset in assets).items() if count > 1]:
        raise BadInputError(f"Two assets are called {twice[0]}. Give each file its own name key.")


def _power(
    asset: Asset, key: str, column: str, path: Path, reading: ReadOptions, most_mw: float = inf
) -> pd.Series:
    """By the quarter hour, the `column` of the table that the asset's file at `path` names under `key`."""
    table: NamedTable = getattr(asset.description, key)
    power = table.read(
        key,
        path,
        reading,
        asset.description.timezone,
        lambda file, options: read_power(file, asset.market, options, column),
    )
    faults = {"negative": power < 0, f"above capacity_mw = {most_mw:g}": power > most_mw + _ROUNDING_MW}
    for fault, rows in faults.items():
        if rows.any():
            when = clock.describe(rows.idxmax(), asset.market.timezone)
            raise BadInputError(
                f"{table.path(path)}: {column} is {fault} at {when}, with {power[rows].iloc[0]:g} MW."
            )
    return power
