"""The interface of a model.

One forecast takes three steps, and `forecasting/history.py` takes a model through them:

    plan = model.select(view)                   # which inputs it will use, today and on all past days
    fitted = model.fit(training)                # on the day that `refit_day` names
    prices = model.predict(fit, view, days)     # for today, and for past days, whose errors give the bands

A model keeps nothing between calls. Its results may depend only on its parameters, its plan and the
arguments, since they are stored and reused under exactly those.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from epf_cli.data.column import Floats
from epf_cli.data.inputs import Input
from epf_cli.data.view import View
from epf_cli.market.clock import DAY

Arrays = dict[str, np.ndarray]


class Parameters(BaseModel):
    """A model's settings. Each model derives its own, with defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True)


@dataclass(frozen=True)
class Plan:
    """What a model has settled on for one forecast. A model may derive its own, with more fields."""

    basis: str = "prices"
    """What the forecast rests on, in a few words."""
    inputs: tuple[Input, ...] = ()
    """All that the model reads besides the zone's prices. It is shown nothing else."""
    outlook_age_days: int = 0
    """Past days get outlooks as old as this."""


class Fit(NamedTuple):
    view: View | None
    """The view of the refit day."""
    result: Any
    """What `Model.fit` returned. If that is a dict of arrays, it is kept between runs."""


@dataclass(frozen=True)
class Drivers:
    """By driver, a number for each hour of the horizon."""

    contributions: dict[str, Floats]
    """In price units. With the one named `baseline`, they add up to the prediction."""
    values: dict[str, Floats]
    """What was expected of a driver, in its own unit, where it has one."""
    normals: dict[str, Floats]


class Model(ABC):
    parameter_type: ClassVar[type[Parameters]] = Parameters
    least_history_days: ClassVar[int] = 14
    """How many days of prices `predict` needs."""
    calibration_days: ClassVar[int] = 182
    """How many past days' forecasts give the bands."""
    quantile_levels: ClassVar[tuple[float, ...]] = ()
    """A model with bands of its own predicts these quantiles, 0.5 among them, and needs no past forecasts."""
    reads_only_prices: ClassVar[bool] = False
    """Such a model misses no other input, so its forecast warns of none."""
    has_feature_table: ClassVar[bool] = False
    """`auto` has. It is fitted on the features of past days, and predicts from features instead of a view."""

    inputs_wanted: tuple[str, ...] = ()
    """Columns, prices aside, that the model would use if they were fresh."""
    outlooks_wanted: tuple[str, ...] = ()
    """The same for outlooks: any of load, wind and solar."""

    def __init__(self, view: View, parameters: Parameters) -> None:
        self.parameters = parameters
        self.plan = self.select(view)

    @classmethod
    def files_version(cls, parameters: Parameters) -> str:
        """Text that changes with the files that the model reads, such as its weights."""
        return ""

    def select(self, view: View) -> Plan:
        return Plan()

    def refit_day(self, view: View) -> date | None:
        """The day on which the fit for this view is made. None if the model learns nothing beforehand."""
        return None

    def fitted_days(self, view: View, days: int) -> int:
        """How many days a fit must reach for a forecast of `days`. Short horizons may share one fit."""
        return days

    def fit(self, training: Any, days: int) -> Any:
        """Learns to forecast `days` days. `training` is the refit day's view, or None without such a day."""
        return None

    @abstractmethod
    def predict(self, fit: Fit, view: Any, days: int) -> Floats:
        """A price for each hour of `view.horizon(days)`, or with `quantile_levels` [hour, level].

        NaN means "no forecast". Today that is an error, unless another member of a combination stands in.
        """

    def quarter_shape(self, view: View, days: int, hourly: Floats) -> Floats:
        """How far each quarter lies from its hour's forecast: [hours, 4]. An hourly model is flat."""
        return np.zeros((len(hourly), 4))

    def input_warnings(self, view: View) -> list[str]:
        """A sentence for each fault in inputs that only this model reads."""
        return []


def last_scheduled(day: date, every: int) -> date:
    """The last day before this one in a fixed calendar that has one day in `every`.

    Since the calendar is fixed, a live run and a backtest refit on the same days.

    >>> last_scheduled(date(2025, 3, 5), every=7)
    datetime.date(2025, 3, 2)
    """
    return day - DAY * ((day.toordinal() - 1) % every + 1)
