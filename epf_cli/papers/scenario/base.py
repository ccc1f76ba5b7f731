"""What the paper's trained models share: when they are refitted, and the way through the preprocessing."""

from abc import abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache

from epf_cli.data.dataset import Floats
from epf_cli.data.view import Known
from epf_cli.market import clock
from epf_cli.models.base import Model, Parameters
from epf_cli.models.memo import Memo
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
# A forest takes tens of megabytes, so only the last few fits are held.
_MOST_HELD = 8


class PaperParameters(Parameters):
    variant: Variant = "raw"


P = TypeVar("P", bound=PaperParameters)


class PaperModel(Model, Generic[P]):
    """Refitted every four weeks, and calibrated on four weeks, so that a forecast costs two fits."""

    least_history_days = REFIT_DAYS + LEAST_TRAINING_DAYS + 1
    calibration_days = REFIT_DAYS
    lookback_hours: ClassVar[int] = WEEK
    parameters: P

    def __init__(self, known: Known, parameters: P, memo: Memo) -> None:
        super().__init__(known, parameters, memo)
        self.columns = Columns() if self.reads_only_prices else Columns.of(known)
        self.basis = self.columns.describe()
        self.inputs_used = (*self.columns.weather, *self.columns.fuels)
        # A scenario is issued at its first instant, and is trained on all that lies before it.
        is_scenario = known.issued == clock.hour_start(known.start)
        self._scenario_day = known.first_day.toordinal() if is_scenario else None
        self.setup = (self.columns, self._scenario_day)
        self._held: LRUCache[str, Any] = memo.recall("paper's fits", lambda: LRUCache(_MOST_HELD))

    @abstractmethod
    def fit(self, steps: Preprocessing, prices: Floats, hours: int, key: str) -> Any:
        """Learns to forecast so many hours from a year's transformed prices. `key` names this very fit."""

    @abstractmethod
    def extend(self, fitted: Any, steps: Preprocessing, known: Known, prices: Floats, hours: int) -> Floats:
        """So many transformed prices, to follow the `lookback_hours` that are given."""

    def predict(self, known: Known, days: int) -> Floats:
        hours, then = 24 * max(days, _LEAST_SPAN_DAYS), self._last_refit(known)
        seen = f"{self.columns} {then.fingerprint}"
        key = f"{type(self).__name__} {self.parameters!r} {hours} {seen}"
        steps = self._held[seen] = self._held.get(seen) or Preprocessing(then, self.columns)
        if steps.price_is_constant:
            return np.full(len(known.horizon(days)), steps.prices.iloc[-1])
        transform = steps.variants[self.parameters.variant]
        if key not in self._held:
            self._held[key] = self.fit(steps, transform.transform(steps.prices).to_numpy(), hours, key)

        recent = transform.transform(filled_prices(known, slots_around(known, self.lookback_hours, 0)))
        ahead = slots_around(known, 0, hours)
        scaled = self.extend(self._held[key], steps, known, recent.to_numpy(), hours)
        prices = transform.inverse_transform(pd.Series(scaled, ahead, float)).to_numpy()
        # Across spring's clock change a scenario reaches one slot further, which repeats the day before.
        places = slot_numbers(known, known.horizon(days)) - ahead[0]
        return prices[np.where(places < hours, places, places - 24)]

    def _last_refit(self, known: Known) -> Known:
        day = known.first_day.toordinal()
        if self._scenario_day is None:
            return known.replay_every(REFIT_DAYS)
        days_back = (day - self._scenario_day) % REFIT_DAYS
        return known.replay(days_back) if days_back else known
