"""The configurations that a search tries."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import RootModel

from epf_cli.cache.settings import read_toml
from epf_cli.errors import BadInputError, unknown_name
from epf_cli.models.table import ModelChoice

Grid = Mapping[str, Sequence[Any]]
MOST_CONFIGURATIONS = 10_000


def read_grids(path: Path, models: Sequence[str]) -> dict[str, Grid]:
    """A TOML table for each model. For one model alone, the settings may stand without a table."""
    tables = read_toml(path, RootModel[dict[str, Any]]).root
    if not all(isinstance(table, dict) for table in tables.values()):
        if len(models) > 1:
            raise BadInputError(f"{path}: put each model's settings under its name, like [{models[0]}].")
        tables = {models[0]: tables}
    grids: dict[str, Grid] = {
        ModelChoice(name.lower()).name: {
            setting: values if isinstance(values, list) else [values] for setting, values in table.items()
        }
        for name, table in tables.items()
    }
    if grids.keys().isdisjoint(models):
        raise BadInputError(f"{path} has no grid for {' or '.join(models)}. Add one under [{models[0]}].")
    return grids


def configurations(model: str, grid: Grid | None = None, most: int | None = None) -> dict[int, ModelChoice]:
    """By trial number. `most` takes a random subset: always the same, and part of any larger one."""
    parameter_type = ModelChoice(model).model_type.parameter_type
    grid = getattr(parameter_type, "grid", {}) if grid is None else grid
    for setting, values in grid.items():
        if setting not in parameter_type.model_fields:
            raise unknown_name(f"setting of {model}", setting, parameter_type.model_fields)
        if not values:
            raise BadInputError(f"The grid of {model} has no value for {setting}. Give it one, or remove it.")
    size = prod(map(len, grid.values()))
    if size > MOST_CONFIGURATIONS:
        raise BadInputError(
            f"The grid of {model} has {size:,} configurations, and the limit is {MOST_CONFIGURATIONS:,}."
        )
    choices = (ModelChoice(model, dict(zip(grid, values, strict=True))) for values in product(*grid.values()))
    distinct = list({repr(choice.parameters): choice for choice in choices}.values())
    places = np.random.default_rng(0).permutation(len(distinct))[:most]
    return {int(place) + 1: distinct[place] for place in sorted(places)}
