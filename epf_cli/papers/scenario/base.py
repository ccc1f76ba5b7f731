"""What the paper's trained models share: when they are refitted, and the way through the preprocessing."""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.inputs import Input
from epf_cli.data.view import View
from epf_cli.market import clock
from epf_cli.models.base import Fit, Model, Parameters, Plan, last_scheduled
from epf_cli.papers.scenario.preprocessing import (
    LEAST_TRAINING_DAYS,
    WEEK,
    Columns,
    Preprocessing,
    Variant,
    filled_prices,
    slot_numbers,
    slots_around,
)

REFIT_DAYS = 28
_LEAST_SPAN_DAYS = 7
# All models and settings that are tried on a week share its preprocessing.
_preprocessing = lru_cache(8)(Preprocessing)


class PaperParameters(Parameters):
    variant: Variant = "raw"


@dataclass(frozen=True, kw_only=True)
class PaperPlan(Plan):
    columns: Columns
    scenario_day: date | None


P = TypeVar("P", bound=PaperParameters)


class PaperModel(Model, Generic[P]):
    """Refitted every four weeks, and calibrated on four weeks, so that a forecast costs two fits."""

    least_history_days = REFIT_DAYS + LEAST_TRAINING_DAYS + 1
    calibration_days = REFIT_DAYS
    lookback_hours: ClassVar[int] = WEEK
    parameters: P
    plan: PaperPlan

    @abstractmethod
    def train(self, steps: Preprocessing, prices: Floats, hours: int) -> Any:
        """Learns to forecast `hours` hours from a year's transformed prices."""

    @abstractmethod
    def extend(self, fitted: Any, steps: Preprocessing, view: View, prices: Floats, hours: int) -> Floats:
        """The next `hours` transformed prices, to follow the `lookback_hours` that are given."""

    def select(self, view: View) -> PaperPlan:
        columns = Columns() if self.reads_only_prices else Columns.of(view)
        inputs = tuple(map(Input, (*columns.weather, *columns.fuels)))
        # A scenario is issued at its first instant, and is trained on all that lies before it.
        scenario_day = view.first_day if view.issued == clock.hour_start(view.start) else None
        return PaperPlan(columns.describe(), inputs, columns=columns, scenario_day=scenario_day)

    def refit_day(self, view: View) -> date:
        if self.plan.scenario_day is None:
            return last_scheduled(view.first_day, REFIT_DAYS)
        return view.first_day - clock.DAY * ((view.first_day - self.plan.scenario_day).days % REFIT_DAYS)

    def fit(self, training: View, days: int) -> Any:
        steps = _preprocessing(training, self.plan.columns)
        if steps.price_is_constant:
            return None
        prices = steps.variants[self.parameters.variant].transform(steps.prices).to_numpy()
        return self.train(steps, prices, 24 * days)

    def fitted_days(self, view: View, days: int) -> int:
        return max(days, _LEAST_SPAN_DAYS)

    def predict(self, fit: Fit, view: View, days: int) -> Floats:
        hours, steps = 24 * self.fitted_days(view, days), _preprocessing(fit.view, self.plan.columns)
        if steps.price_is_constant:
            return np.full(len(view.horizon(days)), steps.prices.iloc[-1])
        transform = steps.variants[self.parameters.variant]
        recent = transform.transform(filled_prices(view, slots_around(view, self.lookback_hours, 0)))
        ahead = slots_around(view, 0, hours)
        scaled = self.extend(fit.result, steps, view, recent.to_numpy(), hours)
        prices = transform.inverse_transform(pd.Series(scaled, ahead, float)).to_numpy()
        # Across spring's clock change a scenario reaches one slot further, which repeats the day before.
        places = slot_numbers(view, view.horizon(days)) - ahead[0]
        return prices[np.where(places < hours, places, places - 24)]
