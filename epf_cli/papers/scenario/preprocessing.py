"""The scenario paper's preprocessing, fitted on the year before a forecast and on nothing else.

Series are indexed by *slot number*: 24 times a day's ordinal, plus the hour on the wall clock. So every day
has 24 rows, and a daily cycle stays in place across a clock change.
"""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime.transformations.adapt import TabularToSeriesAdaptor
from sktime.transformations.compose import TransformerPipeline
from sktime.transformations.detrend import Deseasonalizer, Detrender

from epf_cli.data.catalogue import FUELS, Kind, kind_of
from epf_cli.data.column import Floats
from epf_cli.data.view import View, last_hour
from epf_cli.errors import TooLittleHistoryError
from epf_cli.features.calendar import OFF, SEASON_COS, SEASON_SIN, WEEKDAY, day_facts
from epf_cli.market import clock
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import Hours

Variant = Literal["raw", "stationary"]
VARIANTS: list[Variant] = ["raw", "stationary"]

WEEK = 168
TRAINING_HOURS = 8760
LEAST_TRAINING_DAYS = 27
_VARIANCE_KEPT = 0.9
# Searching all 8,760 hours for neighbours costs more than fitting most models. Five visits every hour of day.
_DONOR_STRIDE = 5
_MOST_WEATHER_LAG_DAYS = 3
# Within one year the season names the day, and at full weight invites learning its price by heart.
_SEASON_WEIGHT = 0.1


@dataclass(frozen=True)
class Columns:
    """What one forecast uses besides prices and the calendar."""

    weather: tuple[str, ...] = ()
    fuels: tuple[str, ...] = ()
    weather_lag_days: int = 0
    """For how many days before the horizon the weather is not published yet."""
    weather_ahead: bool = False
    """Whether hindsight shows the weather over the horizon."""

    @classmethod
    def of(cls, view: View) -> Self:
        """The columns that have a value in the last week."""
        last_week = view.start - np.arange(1, WEEK + 1)
        fresh = [name for name in view.columns if np.isfinite(view.at(name, last_week)).any()]
        weather = tuple(name for name in fresh if kind_of(name) is Kind.WEATHER)
        lag = min((view.start - 1 - (last_hour(view, name) or 0) for name in weather), default=0)
        return cls(
            weather,
            tuple(name for name in FUELS if name in fresh),
            min(max(round(lag / 24), 0), _MOST_WEATHER_LAG_DAYS),
            bool(weather) and view.inputs is Inputs.OBSERVED_WEATHER,
        )

    def describe(self) -> str:
        """For the `basis` column."""
        words = ["prices"]
        if self.weather:
            words.append("observed-weather" if self.weather_ahead else "past-weather")
        return "+".join([*words, "fuels"] if self.fuels else words)


@dataclass(frozen=True)
class Features:
    """Each is [slots, columns]."""

    calendar: Floats
    """Sine and cosine of the hour, of the weekday and of the day of the year, and how far it is a day off."""
    fuels: Floats
    weather: Floats


class Preprocessing:
    """Imputation, PCA and scaling of the inputs, and both variants of the price."""

    def __init__(self, view: View, columns: Columns) -> None:
        self._view = view
        year = slots_around(view, TRAINING_HOURS, 0)
        present = np.isfinite(view.at("price", _hours_of(view, year)))
        if present.sum() < 24 * LEAST_TRAINING_DAYS:
            raise TooLittleHistoryError(
                f"Too little history: the year before {view.first_day} has {present.sum() // 24} days of "
                f"prices to train on, and {LEAST_TRAINING_DAYS} are needed. Add earlier prices with: "
                f"epf import --market {view.market.name} FILE"
            )
        self.slots = year[present.argmax() :]
        self.price_is_real = present[present.argmax() :]
        self.prices = filled_prices(view, self.slots)
        self.price_is_constant = not _varies(self.prices.to_numpy())
        self.variants = {variant: _price_steps(variant).fit(self.prices) for variant in VARIANTS}

        hours = _hours_of(view, self.slots)
        self.fuels = [name for name in columns.fuels if _varies(view.at(name, hours))]
        if self.fuels:
            self._fuel_scaler = StandardScaler().fit(self._carried_fuels(view, hours))
        self.weather = [name for name in columns.weather if _varies(view.at(name, hours[::_DONOR_STRIDE]))]
        if self.weather:
            weather = self._weather_at(view, hours)
            self._imputer = make_pipeline(StandardScaler(), KNNImputer()).fit(weather[::_DONOR_STRIDE])
            self._training_weather = self._imputer.transform(weather)
            self.pca = PCA(_VARIANCE_KEPT, svd_solver="full").fit(self._training_weather)

    @cached_property
    def training_features(self) -> Features:
        return self.features(self._view, self.slots)

    def features(self, view: View, slots: pd.RangeIndex) -> Features:
        """The inputs as `view` shows them. What it does not show takes its training mean."""
        hours = _hours_of(view, slots)
        fuels = weather = np.empty((len(slots), 0))
        if self.fuels:
            fuels = np.nan_to_num(self._fuel_scaler.transform(self._carried_fuels(view, hours)))
        if self.weather:
            imputed = (
                self._training_weather
                if slots is self.slots
                else self._imputer.transform(self._weather_at(view, hours))
            )
            # One scale for all components, so that the minor ones stay minor.
            weather = self.pca.transform(imputed) / np.sqrt(self.pca.explained_variance_[0])
        return Features(_calendar(view, slots), fuels, weather)

    def _weather_at(self, view: View, hours: Hours) -> Floats:
        return np.column_stack([view.at(name, hours) for name in self.weather])

    def _carried_fuels(self, view: View, hours: Hours) -> Floats:
        closes = []
        for name in self.fuels:
            quoted = np.append(-1, view.hours_with_values(name))
            closes.append(view.at(name, quoted[quoted.searchsorted(hours, side="right") - 1]))
        return np.column_stack(closes)


def slots_around(view: View, before: int, after: int) -> pd.RangeIndex:
    """The numbers of `before` slots up to the first hour to forecast, and of `after` slots from it on."""
    start = int(slot_numbers(view, np.array([view.start]))[0])
    return pd.RangeIndex(start - before, start + after)


def slot_numbers(view: View, hours: Hours) -> Hours:
    """For hours of the horizon."""
    days = int(hours[-1] - view.start) // 24 + 3
    return 24 * view.first_day.toordinal() + clock.slot_of_hours(view.slots(0, days), hours)


def filled_prices(view: View, slots: pd.RangeIndex) -> pd.Series:
    """A gap takes the same hour of the day before or, failing that, of a day after or the nearest hour."""
    prices = pd.Series(view.at("price", _hours_of(view, slots)), slots)
    if prices.hasnans:
        hour = slots.to_numpy() % 24
        prices = prices.groupby(hour).ffill().groupby(hour).bfill().ffill().bfill()
    return prices


def _price_steps(variant: Variant) -> TransformerPipeline:
    stationary = [Detrender(), Deseasonalizer(sp=24), Deseasonalizer(sp=WEEK)]
    return TransformerPipeline(
        [*(stationary if variant == "stationary" else []), TabularToSeriesAdaptor(StandardScaler())]
    )


def _varies(values: Floats) -> bool:
    return len(np.unique(values[np.isfinite(values)])) > 1


def _days_of(slots: pd.RangeIndex) -> tuple[date, int, Hours]:
    """The first day, the number of days, and each slot's place within them."""
    first = slots[0] // 24
    return date.fromordinal(first), slots[-1] // 24 - first + 1, slots.to_numpy() - 24 * first


def _hours_of(view: View, slots: pd.RangeIndex) -> Hours:
    first, days, places = _days_of(slots)
    return clock.slots(first, days, view.market.timezone).ravel()[places]


def _calendar(view: View, slots: pd.RangeIndex) -> Floats:
    first, days, places = _days_of(slots)
    facts = day_facts(view.market.holidays, first, days)[places // 24]
    hour, weekday = 2 * np.pi * (places % 24) / 24, 2 * np.pi * facts[:, WEEKDAY] / 7
    cycles = [np.sin(hour), np.cos(hour), np.sin(weekday), np.cos(weekday)]
    season = _SEASON_WEIGHT * facts[:, [SEASON_SIN, SEASON_COS]]
    return np.column_stack([*cycles, season, 2 * facts[:, OFF]])
