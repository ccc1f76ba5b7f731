"""Cutting a series into windows: a week that is known, and the days that follow it."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from sktime.split import SlidingWindowSplitter

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.errors import TooLittleHistoryError
from epf_cli.papers.scenario.base import PaperModel, PaperParameters
from epf_cli.papers.scenario.preprocessing import WEEK, Features, Preprocessing, slots_around

_LEAST_REAL_PRICES = 0.8
_LEAST_WINDOWS = 6
# As a share of the year's standard deviation. It keeps a flat week from blowing up what follows it.
_LEAST_SPREAD = 0.2
# Past fuels and weather say little about next week. Trees ignore a weight; the other models gain from it.
_PAST_INPUT_WEIGHT = 0.3


class WindowParameters(PaperParameters):
    stride: int = Field(24, ge=1, le=WEEK)
    """Hours between training windows. At 24 they all start at the hour of day that the forecast does."""
    relative: bool = True
    """Whether to learn the departure from the known week's mean day, in units of that week's spread."""
    seed: int = Field(0, ge=0, lt=2**31)


@dataclass(frozen=True)
class Windows:
    prices: Floats
    """[window, 168]"""
    inputs: Floats
    """[window, 168 + hours ahead, calendar + fuels + weather]. Nothing in them was unknown at hour 168."""
    base: Floats
    """[window, hours ahead]"""
    spread: Floats
    """[window, 1]. A transformed price is `base + spread * target`."""
    places: NDArray[np.int64]
    """[window, hours ahead]: where each target lies in the series."""


P = TypeVar("P", bound=WindowParameters)


class WindowModel(PaperModel[P]):
    """Learns all hours ahead at once, from strided windows."""

    @abstractmethod
    def learn(self, windows: Windows, targets: Floats) -> Any:
        """`targets` is [window, hours ahead]. The oldest window comes first."""

    @abstractmethod
    def apply(self, fitted: Any, windows: Windows) -> Floats:
        """The targets that are expected."""

    def train(self, steps: Preprocessing, prices: Floats, hours: int) -> Any:
        splitter = SlidingWindowSplitter(fh=hours, window_length=WEEK, step_length=self.parameters.stride)
        cutoffs = splitter.get_cutoffs(pd.RangeIndex(len(prices)))
        # Moved so that the last window ends with the newest price.
        rows = cutoffs[:, None] + (len(prices) - 1 - hours - cutoffs[-1]) + np.arange(1 - WEEK, hours + 1)
        rows = rows[steps.price_is_real[rows].mean(axis=1) >= _LEAST_REAL_PRICES]
        if len(rows) < _LEAST_WINDOWS:
            raise TooLittleHistoryError(
                f"Too little history: the prices have only {len(rows)} stretches of "
                f"{(WEEK + hours) // 24} days without long gaps to train on. Add more with: epf import FILE"
            )
        windows = self._windows(prices[rows[:, :WEEK]], steps.training_features, rows)
        return self.learn(windows, (prices[rows[:, WEEK:]] - windows.base) / windows.spread)

    def extend(self, fitted: Any, steps: Preprocessing, view: View, prices: Floats, hours: int) -> Floats:
        features = steps.features(view, slots_around(view, WEEK, hours))
        windows = self._windows(prices[None], features, np.arange(WEEK + hours)[None])
        return (windows.base + windows.spread * self.apply(fitted, windows))[0]

    def _windows(self, prices: Floats, features: Features, rows: NDArray[np.int64]) -> Windows:
        calendar, fuels, weather = (
            part.astype(np.float32)[rows] for part in (features.calendar, features.fuels, features.weather)
        )
        # Training must go without what the forecast will have to go without.
        fuels[:, WEEK:] = fuels[:, WEEK - 1 : WEEK]
        fuels *= _PAST_INPUT_WEIGHT
        if not self.plan.columns.weather_ahead:
            weather[:, WEEK - 24 * self.plan.columns.weather_lag_days :] = 0
            weather *= _PAST_INPUT_WEIGHT
        base, spread = np.zeros((len(rows), rows.shape[1] - WEEK)), np.ones((len(rows), 1))
        if self.parameters.relative:
            base = np.tile(prices.reshape(len(rows), 7, 24).mean(axis=1), base.shape[1] // 24)
            spread = np.hypot(prices.std(axis=1, keepdims=True), _LEAST_SPREAD)
            prices = (prices - prices.mean(axis=1, keepdims=True)) / spread
            fuels -= fuels[:, -1:]
            if self.plan.columns.weather_ahead:
                weather -= weather[:, :WEEK].mean(axis=1, keepdims=True)
        return Windows(
            prices, np.concatenate([calendar, fuels, weather], axis=2), base, spread, rows[:, WEEK:]
        )


def pooled(values: Floats, hours: int) -> Floats:
    """Means over `hours` hours, along the second axis."""
    return values.reshape(len(values), -1, hours, *values.shape[2:]).mean(axis=2)
