"""The interface of a model."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from epf_cli.data.dataset import Floats
from epf_cli.data.view import Known
from epf_cli.models.memo import Memo


class Parameters(BaseModel):
    """A model's settings. Each model derives its own, with defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True)


@dataclass(frozen=True)
class Drivers:
    """By driver, a number for each hour of the horizon."""

    contributions: dict[str, Floats]
    """In price units. With the one named `baseline`, they add up to the prediction."""
    values: dict[str, Floats]
    """What was expected of a driver, in its own unit, where it has one."""
    normals: dict[str, Floats]


class Model(ABC):
    """A model as set up for one forecast.

    It is built from what that forecast knows, and settles there which inputs it will use. `predict` is then
    called for the forecast itself and for its replays, whose errors give the bands. A prediction may depend
    only on the view passed in, on `parameters` and on `setup`: it is memoised under exactly those.
    """

    parameter_type: ClassVar[type[Parameters]] = Parameters
    least_history_days: ClassVar[int] = 14
    """How many days of prices `predict` needs."""
    calibration_days: ClassVar[int] = 182
    """How many daily replays give the bands."""
    reads_only_prices: ClassVar[bool] = False
    """Such a model is shown nothing else, which spares going through the other columns' versions."""

    setup: Hashable = None
    """The choices made for this forecast, in a value whose `repr` is the same in every process."""
    basis: str = "prices"
    """What the forecast rests on, in a few words."""
    inputs_used: tuple[str, ...] = ()
    """The columns that it rests on, prices aside: `load`, `outlook:gen_solar`, or a neighbour's `FR:load`."""
    inputs_wanted: tuple[str, ...] = ()
    """Columns, prices aside, that the model would use if they were fresh."""
    outlooks_wanted: tuple[str, ...] = ()
    """The same for outlooks: any of load, wind and solar."""
    outlook_groups: tuple[tuple[str, ...], ...] = ()
    """The outlook columns that it uses, as `Known.resting_on` takes them."""

    def __init__(self, known: Known, parameters: Parameters, memo: Memo) -> None:
        self.parameters = parameters
        self.memo = memo

    @classmethod
    def files_version(cls, parameters: Parameters) -> str:
        """Text that changes with the files that the model reads, such as its weights."""
        return ""

    @abstractmethod
    def predict(self, known: Known, days: int) -> Floats:
        """A price for each hour of `known.horizon(days)`. Only a replay may have NaN, for "no forecast"."""

    def quantiles(self, known: Known, days: int, levels: Floats) -> Floats | None:
        """[hours, levels] from a model that has bands of its own. It is then not replayed."""
        return None

    def quarter_shape(self, known: Known, days: int, hourly: Floats) -> Floats:
        """How far each quarter lies from its hour's forecast: [hours, 4]. An hourly model is flat."""
        return np.zeros((len(hourly), 4))

    def drivers(self, known: Known, days: int) -> Drivers | None:
        """Why `predict` says what it says, if the model can tell."""
        return None
