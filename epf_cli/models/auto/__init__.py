"""The default model: a first forecast from the merit order, whose error several learners correct.

`situation.py` gathers what a day's forecast knows, `features.py` makes a table of that, and the learners are
fitted on three years of such tables: ridge regressions for every lead day, and boosted trees and analogues
for day 1. Their corrections are averaged with fixed weights.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar

from pydantic import Field

from epf_cli.data.column import Floats
from epf_cli.data.view import OUTLOOK_DAYS, View, days_of_prices, horizon_slots
from epf_cli.features.outlook_power import OUTCOME_DAYS
from epf_cli.features.selection import EXAA, FurtherInputs, InputSelection, basis_of, wanted_columns
from epf_cli.market.clock import DAY
from epf_cli.models.auto import analogues, exaa_spread, ridges, trees
from epf_cli.models.auto.quarters import quarter_shape
from epf_cli.models.auto.table import FeatureTable, TrainingSet
from epf_cli.models.base import Arrays, Fit, Model, Parameters, Plan, last_scheduled

# While there is little to learn from, each fortnight adds much, and so the refits come sooner.
_REFIT_DAYS, _EARLY_REFIT_DAYS = 112, 14
_EARLY_UNTIL_DAYS, _NEW_SIGNAL_DAYS = 420, 182
_LEAST_DAYS_FOR_NONLINEAR = 365
# With neighbours or the weather of many places a past day costs twice as much, so of the older days only two
# in four are trained on.
_UNTHINNED_DAYS, _MANY_COLUMNS = 380, 40
# Of lead day 1. On later days the weather's error drowns what these two could add.
_TREES_SHARE, _ANALOGUES_SHARE = 0.2, 0.3
# After lead day 1, the ridges' correction of a day's shape holds, but most of that of its level does not. The
# level errors of a week go together, so three years have few of them, and they teach those years' drift.
# Only what these features say of the level is news about the days to come, and counts as the shape does.
_LATER_SHAPE_SHARE, _LATER_LEVEL_SHARE, _NEWS = 0.9, 0.3, ("fuel.", "exaa.", "temperature.")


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


@dataclass(frozen=True, kw_only=True)
class AutoPlan(Plan):
    selection: InputSelection
    further: FurtherInputs


class Auto(Model):
    parameter_type = AutoParameters
    parameters: AutoParameters
    plan: AutoPlan
    least_history_days = 21
    calibration_days = _REFIT_DAYS
    has_feature_table = True

    def select(self, view: View) -> AutoPlan:
        selection, further = InputSelection.of(view), FurtherInputs.of(view)
        self.inputs_wanted = wanted_columns(view)
        self.outlooks_wanted = tuple(driver.name for driver in selection.drivers)
        return AutoPlan(
            basis_of(selection, further, view.inputs),
            tuple(dict.fromkeys([*selection.inputs(view), *further.inputs(view)])),
            selection.outlook_age_days(view),
            selection=selection,
            further=further,
        )

    def fitted_days(self, view: View, days: int) -> int:
        """One day, or at least seven, so that horizons up to a week share their fits."""
        needed = int(horizon_slots(view, days)[-1]) // 24 + 1
        return 1 if needed == 1 else max(needed, OUTLOOK_DAYS)

    def refit_day(self, view: View) -> date:
        further = self.plan.further
        signals = [(view.neighbours[one.zone] if one.zone else view, one.column) for one in further.declared]
        signals += [(view.neighbours[zone], EXAA) for zone in further.exaa_zones]
        is_early = days_of_prices(view) < _EARLY_UNTIL_DAYS or any(
            len(zone.hours_with_values(column)) < 24 * _NEW_SIGNAL_DAYS for zone, column in signals
        )
        return last_scheduled(view.first_day, _EARLY_REFIT_DAYS if is_early else _REFIT_DAYS)

    def training_days(self, view: View) -> list[date]:
        """The first days of the past forecasts that a fit on this view learns from, oldest first."""
        selection = self.plan.selection
        outlooks = [one for one in (*selection.own, *selection.neighbour_drivers) if one.outlook]
        thinned = selection.has_neighbours or sum(len(one.outlook) for one in outlooks) > _MANY_COLUMNS
        # A synthetic outlook is complete only once its last day has been observed.
        newest = OUTCOME_DAYS if outlooks else 1
        days = {
            back: view.first_day - back * DAY for back in range(self.parameters.training_days, newest - 1, -1)
        }
        return [
            day
            for back, day in days.items()
            if not thinned or back <= _UNTHINNED_DAYS or day.toordinal() % 4 < 2
        ]

    def fit(self, training: TrainingSet | None, days: int) -> Arrays:
        """Empty on a market's first days, when there is nothing to learn from yet."""
        if training is None:
            return {}
        chosen, table = self.parameters, training.table
        weights = training.weights(chosen.half_life_days)
        has_day_one = (weights[:, 0] > 0).all(axis=1).any()
        is_nonlinear = has_day_one and len(weights) >= _LEAST_DAYS_FOR_NONLINEAR
        with ThreadPoolExecutor(1) as beside:
            grown = (
                is_nonlinear and chosen.trees and beside.submit(trees.fit, training, weights, chosen.trees)
            )
            fitted = ridges.fit(training, weights, chosen.strictness)
            pooled = ridges.pooled_correction(fitted, table)
            if table.has_signals:
                fitted |= ridges.fit_signals(training, weights, pooled)
                pooled += ridges.signal_correction(fitted, table, pooled)
            if self.plan.further.exaa:
                fitted |= exaa_spread.fit(training, (table["base"] + pooled)[:, 0])
            if is_nonlinear and chosen.analogues:
                fitted |= analogues.fit(training, weights)
            return fitted | (grown.result() if grown else {})

    def predict(self, fit: Fit, view: FeatureTable, days: int) -> Floats:
        """[lead day, 24], from the features of one forecast."""
        fitted, table = fit.result, view
        scaled = table["base"] + (_correction(fitted, table) if fitted else 0.0)
        if self.plan.further.exaa:
            scaled[:, 0] = exaa_spread.with_spread(fitted, table, scaled[:, 0])
        return table.scale.invert(scaled.astype(float))[0]

    def quarter_shape(self, view: View, days: int, hourly: Floats) -> Floats:
        return quarter_shape(view, hourly, horizon_slots(view, days) % 24)


def _correction(fitted: Arrays, table: FeatureTable) -> Floats:
    """What the learners add to the base forecast. The ridges get whatever share the others leave."""
    by_ridges, without_news = (
        ridges.pooled_correction(fitted, one) + ridges.whole_day_correction(fitted, one)
        for one in (table, table.without(_NEWS))
    )
    correction = by_ridges.copy()
    level = without_news[:, 1:].mean(axis=2, keepdims=True)
    correction[:, 1:] = _LATER_LEVEL_SHARE * level + _LATER_SHAPE_SHARE * (by_ridges[:, 1:] - level)
    for learner, share in ((trees, _TREES_SHARE), (analogues, _ANALOGUES_SHARE)):
        if (own := learner.correction(fitted, table)) is not None:
            correction[:, 0] += share * (own - by_ridges[:, 0])
    return (
        correction + ridges.signal_correction(fitted, table, correction) if table.has_signals else correction
    )
