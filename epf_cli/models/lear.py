"""LEAR, the lasso-estimated autoregression of Lago, Marcjasz, De Schutter and Weron (2021)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.data.column import Floats
from epf_cli.data.inputs import Input
from epf_cli.data.view import OUTLOOK_DAYS, View, horizon_slots
from epf_cli.errors import TooLittleHistoryError
from epf_cli.features.regression import forward_filled, or_zero
from epf_cli.features.scaling import MAD_TO_SD, PriceScale
from epf_cli.features.selection import day_ahead_word
from epf_cli.market.clock import Hours
from epf_cli.models.base import Fit, Model, Parameters, Plan
from epf_cli.models.lasso import lasso

_PRICE_LAGS, _INPUT_LAGS = (1, 2, 3, 7), (0, 1, 7)
# A declared input may come out only after its day.
_DECLARED_LAGS = (0, 1, 3, 7)
_LEAST_T_STATISTIC = 3
_WEEK = 7
_INPUT_KINDS = (Kind.EXAA, Kind.LOAD_FORECAST, Kind.DAY_AHEAD_FORECAST)
_MOST_INPUTS = 8
_LEAST_HOURS_A_DAY = 20
_LEAST_SHARE_OF_WINDOW = 0.8
# How far a scaled forecast may lie outside the prices it was trained on: sinh makes any slip enormous.
_MARGIN = 1.0

Lags = dict[str, tuple[int, ...]]
"""For each input, the days before lead day 1 on which it is view."""


class LearParameters(Parameters):
    windows: tuple[Annotated[int, Field(ge=14)], ...] = Field((56, 84, 1092, 1456), min_length=1)
    """Days to train on. The forecast is the mean of one model for each."""
    penalty: float = Field(0.2, gt=0, allow_inf_nan=False)
    """The lasso's penalty is this over the square root of the number of training days."""
    grid: ClassVar = {"penalty": [0.1, 0.2, 0.4, 0.8]}


@dataclass(frozen=True, kw_only=True)
class LearPlan(Plan):
    lags: Lags


class Lear(Model):
    parameter_type = LearParameters
    parameters: LearParameters
    plan: LearPlan
    least_history_days = 21
    calibration_days = 56

    def select(self, view: View) -> LearPlan:
        columns = sorted(
            (name for name in view.columns if kind_of(name) in _INPUT_KINDS and name not in view.declared),
            key=lambda name: (_INPUT_KINDS.index(kind_of(name)), name),
        )
        lags = dict(list(_known_lags(view, dict.fromkeys(columns, _INPUT_LAGS)).items())[:_MOST_INPUTS])
        lags |= _known_lags(view, dict.fromkeys(view.declared, _DECLARED_LAGS))
        ahead = {kind_of(name) for name in lags if 0 in lags[name]}
        words = ["history" if lags else "prices"]
        if Kind.DAY_AHEAD_FORECAST in ahead:
            words.append(day_ahead_word(view.inputs))
        if Kind.EXAA in ahead:
            words.append("exaa")
        outlook = view.outlook(view.slots(0, OUTLOOK_DAYS)).values if view.declared else {}
        inputs = [Input(name) for name in lags if name in view.columns]
        inputs += [Input(name, is_outlook=True) for name in lags if name in view.declared and name in outlook]
        return LearPlan("+".join(words), tuple(inputs), lags=lags)

    def predict(self, fit: Fit, view: View, days: int) -> Floats:
        """It is refitted for every forecast, as in the paper."""
        slots = horizon_slots(view, days)
        past = _Past.of(view, _known_lags(view, self.plan.lags), slots[-1] // 24 + 1)
        lengths = [min(window, len(past.whole_days)) for window in self.parameters.windows]
        by_length = {length: past.forecast(length, self.parameters.penalty) for length in set(lengths)}
        return np.mean([by_length[length] for length in lengths], axis=0).ravel()[slots]


def _values(view: View, name: str, hours: Hours) -> Floats:
    """A declared input's outlooks stand in where it has no value."""
    if name not in view.declared:
        return view.at(name, hours)
    values = view.past_weather([name], hours)[0]
    recent = hours >= view.start - 24 * _WEEK
    ahead = view.outlook(hours[recent]).values.get(name, np.nan)
    values[recent] = np.where(np.isnan(values[recent]), ahead, values[recent])
    return values


def _known_lags(view: View, wanted: Lags) -> Lags:
    found = {
        name: tuple(lag for lag in lags if _is_whole(_values(view, name, view.slots(-lag, 1)))[0])
        for name, lags in wanted.items()
    }
    return {name: lags for name, lags in found.items() if lags}


def _is_whole(days: Floats) -> np.ndarray:
    return np.isfinite(days).sum(axis=1) >= _LEAST_HOURS_A_DAY


@dataclass(frozen=True)
class _Past:
    """Series as [day, 24], up to the last day to forecast."""

    prices: Floats
    today: int
    """The row of lead day 1."""
    inputs: dict[str, tuple[Floats, tuple[int, ...]]]
    declared: tuple[str, ...]
    whole_days: np.ndarray
    """The rows that can be trained on."""

    @classmethod
    def of(cls, view: View, lags: Lags, days_ahead: int) -> "_Past":
        days = int(view.start - view.hours_with_values("price")[0]) // 24 + 1
        hours = view.slots(-days, days + days_ahead)
        prices = view.at("price", hours)
        whole_days = np.flatnonzero(_is_whole(prices[:days]))[_WEEK:]
        if not len(whole_days):
            raise TooLittleHistoryError("lear needs whole days of prices, and nearly all days have gaps.")
        inputs = {name: (_values(view, name, hours), lags[name]) for name in lags}
        return cls(forward_filled(prices), days, inputs, view.declared, whole_days)

    def forecast(self, window: int, penalty: float) -> Floats:
        """[days, 24]. Later days are forecast recursively, from prices and declared inputs."""
        start = self.whole_days[-window] - _WEEK
        rows, today = self.whole_days[-window:] - start, self.today - start
        prices, scale = _scaled(self.prices[start:], rows)
        weekdays = np.eye(_WEEK, dtype=prices.dtype)[np.arange(len(prices)) % _WEEK]
        inputs, reach = {}, {}
        for name, (values, lags) in self.inputs.items():
            whole = _is_whole(values[start:])
            if whole[rows].mean() < _LEAST_SHARE_OF_WINDOW:
                continue
            scaled = _scaled(forward_filled(values[start:]), rows)[0]
            if name not in self.declared:
                inputs[name], reach[name] = (scaled, lags), today
            elif _moves_with(prices, scaled, rows):
                inputs[name], reach[name] = (scaled, lags), today + whole[today + 1 :].cumprod().sum()
        lowest, highest = prices[rows].min() - _MARGIN, prices[rows].max() + _MARGIN
        fitted_with = None
        for day in range(today, len(prices)):
            names = [name for name in inputs if day <= reach[name]]
            series = [(prices, _PRICE_LAGS), (weekdays, (0,)), *map(inputs.__getitem__, names)]
            if names != fitted_with:
                weights, intercepts = lasso(_lagged(series, rows), prices[rows], penalty / window**0.5)
                fitted_with = names
            prices[day] = (_lagged(series, day) @ weights + intercepts).clip(lowest, highest)
        return scale.invert(prices[today:].astype(float))


def _moves_with(prices: Floats, values: Floats, rows: np.ndarray) -> bool:
    """Correlation screening of weekly changes: on a short window, useless inputs hurt even a lasso."""
    ours, theirs = (series[rows] - series[rows - _WEEK] for series in (prices, values))
    # A day's hours are not independent, so the standard error is that of the days' sums.
    by_day = (ours * theirs).sum(axis=1)
    return bool(abs(by_day.sum()) > _LEAST_T_STATISTIC * np.linalg.norm(by_day - by_day.mean()))


def _lagged(series: list[tuple[Floats, tuple[int, ...]]], rows: np.ndarray | int) -> Floats:
    return np.concatenate([values[rows - lag] for values, lags in series for lag in lags], axis=-1)


def _scaled(days: Floats, rows: np.ndarray) -> tuple[Floats, PriceScale]:
    """By the median and the MAD of the training rows, and then asinh. Single precision is faster."""
    seen = days[rows].ravel()
    seen = seen[np.isfinite(seen)]
    level = np.median(seen)
    # Solar power is zero more than half the time, and so is its MAD.
    spread = max(MAD_TO_SD * np.median(np.abs(seen - level)), 0.1 * seen.std()) or 1.0
    scale = PriceScale(level, spread)
    return or_zero(scale.apply(days)).astype(np.float32), scale
