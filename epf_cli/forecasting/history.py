"""What a model would have seen, learnt and forecast on past days.

This module alone runs a model on past days, and stores and reuses what was worked out for them. Each result
is stored under the fingerprint of the views that it was made from, and those views show only the inputs that
it needs. So a day's work on one input is reused whatever other inputs there are. From the bottom up:

    one driver, one day      its outlook in megawatts, and how that turned out
    one driver, seldom       its seasonal cycle, and how far to trust its outlooks
    all drivers, seldom      how much each zone counts
    all drivers, one day     the main features
    all inputs, one day      the further features
    a refit day              the fit, on the features of the three years before
    one day                  the forecast
"""

import hashlib
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from functools import cache, cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from epf_cli.data.availability import IssueTime
from epf_cli.data.column import Floats
from epf_cli.data.inputs import PRICE
from epf_cli.data.timeline import Timeline, standard_issue_time
from epf_cli.data.view import (
    OLDEST_OUTLOOK,
    View,
    days_of_prices,
    horizon_slots,
    last_outlook_issued,
    lead_slots,
)
from epf_cli.errors import BadInputError
from epf_cli.features import normals
from epf_cli.features.coupling import fit_coupling
from epf_cli.features.drivers import Expectations, outlook_record, seasonal_cycle_of
from epf_cli.features.outlook_power import OUTCOME_DAYS, PowerOutlook, archived_outlook, synthetic_outlook
from epf_cli.features.scaling import PriceScale
from epf_cli.features.selection import PHYSICAL, DriverInputs, InputSelection
from epf_cli.features.shrinkage import fit_shrinkage
from epf_cli.forecasting.memo import Memo
from epf_cli.market.clock import DAY
from epf_cli.models.base import Arrays, Drivers, Fit, last_scheduled
from epf_cli.models.table import ModelChoice

if TYPE_CHECKING:
    from epf_cli.forecasting.issue import Forecast
    from epf_cli.models.auto import Auto
    from epf_cli.models.auto.situation import Situation
    from epf_cli.models.auto.table import TrainingSet

# Seasonal cycles, shrinkage and the zones' weights change slowly, and are fitted again after this many days.
_SLOW_REFIT_DAYS = 28
# The errors of successive outlooks are correlated, so their shrinkage is fitted on one day in two of the last
# ten weeks, and on one in eight of the year before.
_SHRINKAGE_DAYS, _RECENT_DAYS, _RECENT_STEP, _EARLIER_STEP = 365, 70, 2, 8
# A past day's outlook may be this many days older than today's before a synthetic one takes its place.
_SLACK_DAYS = 2
_LEAST_DAYS_FOR_FEATURES = 7


class _Days:
    """A timeline, and the keys under which work on its days is stored."""

    def __init__(self, timeline: Timeline, work: object, memo: Memo) -> None:
        self.timeline, self.view_on = timeline, timeline.view_on
        self.today = timeline.today.first_day
        self._work = hashlib.sha256(repr(work).encode()).hexdigest()
        # Each forecast of a backtest asks about the same past days, so they share these.
        self._fingerprints = memo.fingerprints.setdefault(timeline.identity, {})

    def key(self, what: str, *days: date) -> str:
        return " ".join([what, self._work, *map(self._fingerprint, days)])

    def outcome_day(self, day: date) -> date:
        """The first day that has seen how an outlook turned out, or today if that is still to come."""
        return min(day + OUTCOME_DAYS * DAY, self.today)

    def _fingerprint(self, day: date) -> str:
        if day == self.today:
            return self._fingerprint_today
        if day not in self._fingerprints:
            self._fingerprints[day] = self.timeline.fingerprint(day)
        return self._fingerprints[day]

    @cached_property
    def _fingerprint_today(self) -> str:
        return self.timeline.fingerprint(self.today)


class History:
    """A model as it is set up for one forecast of `days` days, on that day and on all earlier ones."""

    def __init__(self, view: View, choice: ModelChoice, days: int, memo: Memo | None = None) -> None:
        self.model = model = choice.model_type(view, choice.parameters)
        self.today, self.days = view.first_day, days
        self._memo, self._choice = (memo or Memo()).for_code(choice.outside_code), choice.key
        timeline = Timeline(view, (PRICE, *model.plan.inputs), model.plan.outlook_age_days)
        self._days = _Days(timeline, model.plan, self._memo)
        self.view_on = timeline.view_on
        self._main: MainFeatureHistory | None = None
        if model.has_feature_table:
            self._main = MainFeatureHistory(view, self._auto.plan.selection, self._memo)

    @property
    def key(self) -> str:
        """Names all that today's forecast and its bands depend on."""
        return self._days.key(f"{self._choice} {self.days}", self.today)

    def forecast(self, day: date) -> Arrays:
        """Empty if the day had too few prices. Otherwise:

        hourly    what `Model.predict` gave
        hours     the horizon as [lead day, 24]
        scale     the level and spread of the recent prices
        """

        def predict() -> Arrays:
            view = self.view_on(day)
            if day < self.today and days_of_prices(view) < self.model.least_history_days:
                return {}
            with self._threads():
                hourly = self._predict(view)
            scale = PriceScale.as_of(view)
            return {
                "hourly": hourly,
                "hours": lead_slots(view, self.days),
                "scale": np.array([scale.level, scale.spread]),
            }

        return self._memo.recall(self._key(f"forecast {self._choice} {self.days}", day), predict)

    def median(self, day: date) -> Floats:
        """The day's forecast for each hour, also of a model that gives quantiles."""
        hourly, levels = self.forecast(day)["hourly"], self.model.quantile_levels
        return hourly[:, levels.index(0.5)] if levels else hourly

    def past_forecasts(self, days_back: int, most: int | None = None) -> dict[date, Arrays]:
        """Of the last `days_back` days, those that the model could forecast, or the `most` newest."""
        days = self.priced_days(days_back)[-most:] if most else _days_before(self.today, days_back)
        made = {day: self.forecast(day) for day in days}
        return {day: one for day, one in made.items() if one and np.isfinite(one["hourly"]).any()}

    def priced_days(self, days_back: int) -> list[date]:
        """Of the last `days_back` days, those that had enough prices before them for the model."""
        days = _days_before(self.today, days_back)
        return [day for day in days if days_of_prices(self.view_on(day)) >= self.model.least_history_days]

    def quarter_shape(self, day: date) -> Floats:
        def shape() -> Arrays:
            return {"shape": self.model.quarter_shape(self.view_on(day), self.days, self.median(day))}

        return self._memo.recall(self._key(f"quarters {self._choice} {self.days}", day), shape)["shape"]

    def drivers(self) -> Drivers | None:
        """Why today's forecast is what it is, if the model can tell."""
        if self._main is None:
            return None
        from epf_cli.models.auto.attribution import attribute

        view, model = self.view_on(self.today), self._auto
        with self._threads():
            fit, situation = (
                self._fit(view),
                self._main.situation(self.today, model.fitted_days(view, self.days)),
            )
            slots = horizon_slots(view, self.days)
            return attribute(
                view, situation, model.plan.further, lambda one: model.predict(fit, one, self.days), slots
            )

    def training_set(self, view: View, days: int) -> "TrainingSet | None":
        """The features of `days` lead days of each forecast that a fit on this view learns from."""
        from epf_cli.models.auto.table import FeatureTable, TrainingSet

        first_days = [
            day
            for day in self._auto.training_days(view)
            if days_of_prices(self.view_on(day)) >= _LEAST_DAYS_FOR_FEATURES
        ]
        rows = [self._features(day, days) for day in first_days]
        return TrainingSet(view, first_days, FeatureTable.of(rows)) if rows else None

    def _predict(self, view: View) -> Floats:
        fit = self._fit(view)
        if self._main is None:
            return self.model.predict(fit, view, self.days)
        from epf_cli.models.auto.table import FeatureTable

        features = FeatureTable.of([self._features(view.first_day, self.model.fitted_days(view, self.days))])
        return self.model.predict(fit, features, self.days).ravel()[horizon_slots(view, self.days)]

    def _fit(self, view: View) -> Fit:
        day, days = self.model.refit_day(view), self.model.fitted_days(view, self.days)
        key = self._days.key(f"fit {self._choice} {days}", *filter(None, [day]))
        if key not in self._memo.fits:
            then = None if day is None else self.view_on(day)

            def fit() -> object:
                return self.model.fit(self.training_set(then, days) if then and self._main else then, days)

            self._memo.fits[key] = Fit(then, self._memo.recall(key, fit))
        found: Fit = self._memo.fits[key]
        return found

    def _features(self, day: date, days: int) -> Arrays:
        from epf_cli.models.auto.features import further_features

        assert self._main
        main, further = self._main.features(day, days), self._auto.plan.further
        if not further:
            return main
        key = self._key(f"further features {days}", day)
        return main | self._memo.recall(key, lambda: further_features(self.view_on(day), further, main))

    def _key(self, what: str, day: date) -> str:
        return self._days.key(what, *self._main.days_seen(day)) if self._main else self._days.key(what, day)

    @property
    def _auto(self) -> "Auto":
        return cast("Auto", self.model)

    def _threads(self) -> AbstractContextManager[object]:
        """`auto`'s matrices are too small to gain from threads, which would also change their last digits."""
        return _thread_pools().limit(limits=1, user_api="blas") if self._main else nullcontext()


class MainFeatureHistory:
    """The features that are made of prices and of the selected drivers, for today and each earlier day."""

    def __init__(self, view: View, selection: InputSelection, memo: Memo) -> None:
        self._view, self._selection, self._memo = view, selection, memo
        self._age_days, self._issue_time = selection.outlook_age_days(view), standard_issue_time(view)
        self._days = _Days(Timeline(view, (PRICE, *selection.inputs(view)), self._age_days), selection, memo)
        self._drivers: dict[DriverInputs, _DriverHistory] = {}
        self._couplings: dict[date, dict[DriverInputs, float]] = {}
        self._uses_archive = any(
            one.needs_archive(view) for one in (*selection.own, *selection.neighbour_drivers)
        )

    def features(self, day: date, days: int) -> Arrays:
        from epf_cli.models.auto.features import main_features

        key = self._days.key(f"main features {days}", *self.days_seen(day))
        return self._memo.recall(key, lambda: main_features(self.situation(day, days)))

    def situation(self, day: date, days: int) -> "Situation":
        from epf_cli.models.auto.situation import Situation

        return Situation.of(self._days.view_on(day), self._selection, self.expectations(day), days)

    def days_seen(self, day: date) -> tuple[date, ...]:
        """The days whose views a day's features are made of. A synthetic outlook needs a later one too."""
        if day == self._days.today or not self._uses_archive:
            return (day,)

        def lacks_an_outlook() -> Arrays:
            return {
                "lacks": np.array(any(self._driver(one).lacks_outlook(day) for one in self._counted(day)))
            }

        lacks = self._memo.recall(self._days.key("lacks an outlook", day), lacks_an_outlook)["lacks"]
        return (day, self._days.outcome_day(day)) if lacks else (day,)

    def expectations(self, day: date) -> Expectations:
        counted = {driver: self._driver(driver) for driver in self._counted(day)}
        outlooks = {driver: history.outlook(day) for driver, history in counted.items() if driver.outlook}
        cycles = {
            driver: cycle for driver, history in counted.items() if (cycle := history.cycle(day)) is not None
        }
        archived = {driver.name for driver, outlook in outlooks.items() if not outlook.is_synthetic}
        shrinkages = {
            driver.name: counted[driver].shrinkage(day)
            for driver in self._selection.own
            if driver.outlook and driver.name in archived.intersection(normals.FOLLOWS_SEASONS)
        }
        return Expectations(outlooks, cycles, shrinkages, self._coupling(day))

    def _counted(self, day: date) -> list[DriverInputs]:
        return [*self._selection.own, *(driver for driver in self._coupling(day) if driver.zone)]

    def _coupling(self, day: date) -> dict[DriverInputs, float]:
        then = last_scheduled(day, _SLOW_REFIT_DAYS)
        if self._selection.neighbour_drivers and then not in self._couplings:
            own = (driver for driver in self._selection.drivers if driver.name in PHYSICAL)
            drivers, key = (*own, *self._selection.neighbour_drivers), self._days.key("coupling", then)
            fitted = self._memo.recall(
                key, lambda: {"weights": fit_coupling(self._days.view_on(then), drivers)}
            )
            weights = zip(drivers, fitted["weights"].tolist(), strict=True)
            self._couplings[then] = {
                driver: weight for driver, weight in weights if weight or not driver.zone
            }
        return self._couplings.get(then, {})

    def _driver(self, driver: DriverInputs) -> "_DriverHistory":
        if driver not in self._drivers:
            self._drivers[driver] = _DriverHistory(
                self._view, driver, self._age_days, self._issue_time, self._memo
            )
        return self._drivers[driver]


class _DriverHistory:
    """The work on one driver. Its views show that driver's columns alone, in its own zone."""

    def __init__(
        self, view: View, driver: DriverInputs, age_days: int, issue_time: IssueTime, memo: Memo
    ) -> None:
        self._driver, self._age_days, self._memo = driver, age_days, memo
        self._needs_archive = driver.needs_archive(view)
        inputs = [one._replace(zone="") for one in driver.inputs(view)]
        self._days = _Days(Timeline(driver.zone_in(view), inputs, age_days, issue_time), driver, memo)

    def outlook(self, day: date) -> PowerOutlook:
        if not self.lacks_outlook(day):
            return _as_outlook(self._archived(day))
        view, later = self._days.view_on(day), self._days.outcome_day(day)

        def synthetic() -> PowerOutlook:
            return synthetic_outlook(view, self._days.view_on(later), self._driver, self._age_days)

        if self._driver.zone:  # A neighbour's is quicker made than looked up.
            return synthetic()
        return _as_outlook(
            self._memo.recall(self._days.key("synthetic", day, later), lambda: _as_arrays(synthetic()))
        )

    def lacks_outlook(self, day: date) -> bool:
        """Whether this is a past day for which the archive has no outlook that is new enough."""
        if day == self._days.today or not self._needs_archive:
            return False
        if day < self._days.timeline.first_day_with_outlook or not (archived := self._archived(day)):
            return True
        age = self._days.timeline.issue_time.moment(day).timestamp() - float(archived["issued"])
        return age >= (self._age_days + _SLACK_DAYS) * DAY.total_seconds()

    def cycle(self, day: date) -> Floats | None:
        if self._driver.name not in normals.FOLLOWS_SEASONS:
            return None
        then = last_scheduled(day, _SLOW_REFIT_DAYS)

        def fit() -> Arrays:
            cycle = seasonal_cycle_of(self._days.view_on(then), self._driver)
            return {} if cycle is None else {"cycle": cycle}

        return self._memo.recall(self._days.key("cycle", then), fit).get("cycle")

    def shrinkage(self, day: date) -> Floats:
        then = last_scheduled(day, _SLOW_REFIT_DAYS)

        def fit() -> Arrays:
            days = []
            for back in range(_SHRINKAGE_DAYS, OUTCOME_DAYS - 1, -1):
                step, past = _RECENT_STEP if back <= _RECENT_DAYS else _EARLIER_STEP, then - back * DAY
                if past.toordinal() % step == 0 and not self.lacks_outlook(past):
                    days.append(past)
            return {"shrinkage": fit_shrinkage(list(map(self._record, days)))}

        return self._memo.recall(self._days.key("shrinkage", then), fit)["shrinkage"]

    def _record(self, day: date) -> Arrays:
        later = self._days.outcome_day(day)

        def compare() -> Arrays:
            views = self._days.view_on(day), self._days.view_on(later)
            return outlook_record(*views, self._driver, self.outlook(day), self.cycle(day))

        return self._memo.recall(self._days.key("record", day, later), compare)

    def _archived(self, day: date) -> Arrays:
        """The day's outlook, and when it was `issued`. Empty if there was none."""

        def read() -> Arrays:
            view = self._days.view_on(day)
            issued = last_outlook_issued(view, self._driver.outlook, OLDEST_OUTLOOK)
            if issued is None and self._needs_archive:
                return {}
            arrays = _as_arrays(archived_outlook(view, self._driver))
            return arrays | {"issued": np.array(issued.timestamp() if issued else np.nan)}

        return self._memo.recall(self._days.key("outlook", day), read)


def training_table(forecast: "Forecast") -> pd.DataFrame:
    """The table that `auto` was trained on for this forecast.

    It has a row for each past `first_day`, `lead_day` and `hour`, with the `price` that came, the `target` of
    the learners, and the features of `models/auto/features.py`.
    """
    history, model = forecast.history, forecast.model
    if not model.has_feature_table:
        raise BadInputError(
            f"Only auto is trained on a table of features, and this is {forecast.table['model'].iloc[0]}."
        )
    today = history.view_on(history.today)
    refit_day = cast(date, model.refit_day(today))
    training = history.training_set(history.view_on(refit_day), model.fitted_days(today, history.days))
    return training.as_frame() if training else pd.DataFrame()


def _days_before(day: date, count: int) -> list[date]:
    return [day - back * DAY for back in range(count, 0, -1)]


def _as_arrays(outlook: PowerOutlook) -> Arrays:
    return {name: np.asarray(values) for name, values in vars(outlook).items()}


def _as_outlook(arrays: Arrays) -> PowerOutlook:
    return PowerOutlook(
        arrays["values"], arrays["skill"], arrays["gaps"], arrays["estimates"], bool(arrays["is_synthetic"])
    )


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them is slow. SciPy brings one of its own, so it is loaded first."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()
