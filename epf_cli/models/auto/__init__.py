"""The default model."""

import numpy as np

from epf_cli.features.inventory import Inventory, wanted_columns
from epf_cli.market import clock
from epf_cli.market.data import Floats
from epf_cli.market.known import OUTLOOK_DAYS, Known
from epf_cli.models.auto.example import Example, example_of
from epf_cli.models.auto.lessons import Lessons, lessons_of
from epf_cli.models.base import Model, Parameters
from epf_cli.models.memo import Arrays, Memo

_REFIT_DAYS = 28
_TRAINING_DAYS = 1092
_PENALTY = 200.0


class Auto(Model):
    least_history_days = 21
    wants_outlook = True

    def __init__(self, known: Known, parameters: Parameters, memo: Memo) -> None:
        super().__init__(known, parameters, memo)
        self.setup = self.inventory = Inventory.of(known)
        self.basis = self.inventory.describe(known.inputs)
        self.inputs_wanted = wanted_columns(known)
        self._key = repr(self.inventory)

    def predict(self, known: Known, days: int) -> Floats:
        span = max(days, OUTLOOK_DAYS)
        example = self._example(known, span)
        then = known.replay((known.first_day.toordinal() - 1) % _REFIT_DAYS + 1)
        fitted = self.memo.recall_saved(
            f"ridge {self._key} {span} {then.fingerprint}", lambda: self._fit(then, span)
        )
        scaled = (
            example.base + np.einsum("lhf,lf->lh", example.features, fitted["coefficients"])
            if fitted
            else example.base
        )
        slots = clock.slot_of_hours(known.slots(0, span + 1), known.horizon(days))
        return example.scale.invert(scaled).ravel()[np.where(slots < scaled.size, slots, slots - 24)]

    def _example(self, known: Known, span: int) -> Example:
        return self.memo.recall(
            f"example {self._key} {span} {known.fingerprint}", lambda: example_of(known, self.inventory, span)
        )

    def _lessons(self, known: Known, span: int) -> Lessons | None:
        settled = OUTLOOK_DAYS + 2 if self.inventory.has_outlook else 1
        days_back = [
            back for back in range(settled, _TRAINING_DAYS) if known.replay(back).days_of_prices >= 7
        ]
        examples = [self._example(known.replay(back), span) for back in days_back]
        return lessons_of(known, days_back, examples) if days_back else None

    def _fit(self, known: Known, span: int) -> Arrays:
        lessons = self._lessons(known, span)
        if lessons is None:
            return {}
        coefficients = []
        for lead in range(span):
            usable = np.isfinite(lessons.targets[:, lead])
            inputs, targets = (
                lessons.features[:, lead][usable].astype(float),
                lessons.targets[:, lead][usable],
            )
            coefficients.append(
                np.linalg.solve(inputs.T @ inputs + _PENALTY * np.eye(inputs.shape[1]), inputs.T @ targets)
            )
        return {"coefficients": np.array(coefficients)}
