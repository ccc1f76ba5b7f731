"""The default model: a Gaussian process on residual load, whose error ridges and boosted trees correct.

It learns at three paces, each on days that the calendar fixes. All learners are refitted every sixteen weeks;
the recursive ridges take in the new days every week, and those of lead day 1 every day.
"""

from collections.abc import Callable

import numpy as np
from threadpoolctl import ThreadpoolController

from epf_cli.data.dataset import Floats
from epf_cli.data.view import OUTLOOK_DAYS, Known
from epf_cli.features.outlooks import SYNTHETIC_AFTER_DAYS
from epf_cli.features.selection import InputSelection, wanted_columns
from epf_cli.models.auto import exaa_spread, linear
from epf_cli.models.auto.attribution import attribute
from epf_cli.models.auto.blend import fit, scaled_prices, solved, sums_of
from epf_cli.models.auto.context import FeatureContext
from epf_cli.models.auto.feature_set import FeatureSet, build_features
from epf_cli.models.auto.parameters import AutoParameters
from epf_cli.models.auto.quarters import quarter_shape
from epf_cli.models.auto.training_set import TrainingSet, training_set
from epf_cli.models.base import Drivers, Model, Parameters
from epf_cli.models.memo import Arrays, Memo

# With about a year or less to learn from there are only the ridges, and they are refitted sooner.
_LEAST_DAYS_FOR_NONLINEAR = 365
_REFIT_DAYS, _EARLY_REFIT_DAYS, _EARLY_UNTIL_DAYS = 112, 14, 420
_LEAST_EXAMPLE_DAYS = 7
# With neighbours or the weather of many places a past forecast costs twice as much, so of the older ones only
# two in four are trained on.
_UNTHINNED_DAYS, _MANY_COLUMNS = 380, 40
# The matrices are too small to gain from threads, and their last digits would depend on the count of cores.
_on_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


class Auto(Model):
    parameter_type = AutoParameters
    parameters: AutoParameters
    least_history_days = 21
    calibration_days = _REFIT_DAYS

    def __init__(self, known: Known, parameters: Parameters, memo: Memo) -> None:
        super().__init__(known, parameters, memo)
        self._selection = InputSelection.of(known)
        self.setup = self._selection.key
        self.basis = self._selection.describe(known.inputs)
        self.inputs_wanted = wanted_columns(known)
        self.outlooks_wanted = tuple(driver.name for driver in self._selection.drivers)
        self.outlook_groups = self._selection.outlook_groups
        self.inputs_used = self._selection.columns_used(known)
        self._least_days_back = SYNTHETIC_AFTER_DAYS if self.outlook_groups else 1

    @_on_one_thread
    def predict(self, known: Known, days: int) -> Floats:
        known = known.resting_on(self.outlook_groups)
        span = _span(known, days)
        example = self._example(known, span)
        return self._forecaster(known, span)(example).ravel()[known.horizon_slots(days)]

    def quarter_shape(self, known: Known, days: int, hourly: Floats) -> Floats:
        return quarter_shape(known, hourly, known.horizon_slots(days) % 24)

    @_on_one_thread
    def drivers(self, known: Known, days: int) -> Drivers:
        known = known.resting_on(self.outlook_groups)
        now = FeatureContext(known, self._selection, _span(known, days), self.memo)
        forecast = self._forecaster(known, now.days)
        return attribute(now, lambda muted: forecast(build_features(now, muted)), known.horizon_slots(days))

    def _example(self, known: Known, span: int) -> FeatureSet:
        key = f"auto example {self.setup} {span} {known.fingerprint}"
        return self.memo.recall(
            key, lambda: build_features(FeatureContext(known, self._selection, span, self.memo))
        )

    def _forecaster(self, known: Known, span: int) -> Callable[[FeatureSet], Floats]:
        """All the learners as of `known`, as one function from an example to prices [lead day, 24]."""
        early = known.days_of_prices < _EARLY_UNTIL_DAYS
        refit = known.replay_every(_EARLY_REFIT_DAYS if early else _REFIT_DAYS)
        key = f"auto fit {self.parameters!r} {self.setup} {span} {refit.fingerprint}"
        fitted = self.memo.recall_saved(key, lambda: self._fit(refit, span))
        if not fitted:
            return _base_forecast
        week = known.replay_every(7)

        def weekly() -> Arrays:
            sums = self._advanced(fitted, fitted, refit, week, range(span), span)
            return linear.sums_for(sums, 0) | solved(fitted, sums, range(1, span))

        ridges = self.memo.recall_saved(f"{key} {week.fingerprint}", weekly)
        daily = self._advanced(fitted, ridges, week, known, range(1), span)
        ridges = ridges | solved(fitted, daily, range(1))
        return lambda example: example.scale.invert(scaled_prices(fitted, ridges, example))

    def _fit(self, known: Known, span: int) -> Arrays:
        training = self._training_set(known, span, self.parameters.training_days)
        if training is None:
            return {}
        few = len(training.examples) < _LEAST_DAYS_FOR_NONLINEAR
        parameters = self.parameters.model_copy(update={"trees": 0, "analogues": False} if few else {})
        return fit(training, self._settled(training, span, 0), parameters, seed=known.first_day.toordinal())

    def _advanced(
        self, fitted: Arrays, sums: Arrays, then: Known, now: Known, leads: range, span: int
    ) -> Arrays:
        """The recursive ridges' `sums` as of `then`, with the days up to `now` added."""
        age = (now.first_day - then.first_day).days
        training = self._training_set(now, span, age + max(leads.stop, self._least_days_back))
        if training is None:
            return sums
        new = self._settled(training, span, 0) & ~self._settled(training, span, age)
        decay = np.float32(0.5 ** (age / self.parameters.half_life_days))
        return {
            name: decay * sums[name] + more for name, more in sums_of(fitted, training, new, leads).items()
        }

    def _settled(self, training: TrainingSet, span: int, days_ago: int) -> np.ndarray:
        """[example, lead day]: whether it could be learnt from so many days ago."""
        return training.days_back[:, None] - days_ago >= np.maximum(
            np.arange(1, span + 1), self._least_days_back
        )

    def _training_set(self, known: Known, span: int, days: int) -> TrainingSet | None:
        backs, today = range(self._least_days_back, days + 1), known.first_day.toordinal()
        thinned = self._selection.neighbours or sum(map(len, self.outlook_groups)) > _MANY_COLUMNS
        views = {
            back: known.replay(back)
            for back in backs
            if not thinned or back <= _UNTHINNED_DAYS or (today - back) % 4 < 2
        }
        views = {back: view for back, view in views.items() if view.days_of_prices >= _LEAST_EXAMPLE_DAYS}
        # Oldest first, since each builds on the outlooks before it and the archive is read in order.
        examples = [self._example(view, span) for view in reversed(views.values())][::-1]
        return training_set(known, list(views), examples, self.parameters.half_life_days) if views else None


def _base_forecast(example: FeatureSet) -> Floats:
    """For the first days of a market, when there is nothing to learn from yet."""
    scaled = example.base.copy()
    if example.exaa is not None:
        scaled[0] = exaa_spread.with_spread(None, example, scaled[0])
    return example.scale.invert(scaled)


def _span(known: Known, days: int) -> int:
    """Market days to work out: one, or at least seven, so that horizons up to a week share their fits."""
    needed = int(known.horizon_slots(days)[-1]) // 24 + 1
    return 1 if needed == 1 else max(needed, OUTLOOK_DAYS)
