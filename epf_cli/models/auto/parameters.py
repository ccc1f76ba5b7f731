from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pydantic import Field

from epf_cli.models.base import Parameters


class AutoParameters(Parameters):
    training_days: int = Field(1092, ge=28, le=3650)
    half_life_days: float = Field(1000, gt=0)
    strictness: float = Field(1.0, gt=0)
    """Multiplies the ridges' penalties."""
    trees: int = Field(80, ge=0, le=2000)
    analogues: bool = True

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "half_life_days": (300, 1000),
        "strictness": (0.3, 1.0, 3.0),
    }
