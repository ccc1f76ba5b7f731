"""Issuing one forecast. Live runs, forecasts as of a past moment and backtests all come through here."""

from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.view import View, days_of_prices, lead_slots
from epf_cli.errors import EpfError, TooLittleHistoryError
from epf_cli.features import calendar
from epf_cli.features.scaling import PriceScale
from epf_cli.forecasting.bands import LEVELS, QUANTILES, ConformalBands, PastForecasts, widened
from epf_cli.forecasting.history import History
from epf_cli.forecasting.memo import Memo
from epf_cli.forecasting.paths import mean_of, note_limits, row_limits
from epf_cli.market import auction, clock
from epf_cli.market.clock import DAY
from epf_cli.models.base import Model
from epf_cli.models.table import ModelChoice

# Bands need the errors of this many past forecasts. With fewer than enough, earlier ones are looked for.
_LEAST_PAST_FORECASTS, _ENOUGH_PAST_FORECASTS, _LONGEST_REACH_DAYS = 7, 14, 730
_DAYS_FOR_QUARTERS = 14
_HOURS_THAT_SHOW_LIMITS = 24 * 365


@dataclass(frozen=True)
class PastErrors:
    """The errors of a model's past forecasts, from which its dependence on another market is learnt."""

    first_days: np.ndarray
    scores: Floats
    """[forecast, lead day, 24], each over its usual size; NaN where it is not yet known."""


@dataclass(frozen=True)
class Forecast:
    table: pd.DataFrame
    """The forecast table of docs/tables.md."""
    known: View
    history: History
    minutes: int
    limits: Floats
    """[row, 2]: the auction's floor and ceiling."""
    past_errors: PastErrors | None
    """None if the model brings its own bands."""

    @property
    def model(self) -> Model:
        return self.history.model


def issue(
    view: View,
    choice: ModelChoice | None = None,
    days: int = 7,
    minutes: int | None = None,
    memo: Memo | None = None,
) -> Forecast:
    """A forecast with bands. By default it has the resolution that the market then traded in."""
    choice = (choice or ModelChoice()).as_of(view)
    _require_history(view, choice)
    history = History(view, choice, days, memo)
    model, hours = history.model, view.horizon(days)
    values = history.median(view.first_day)
    if gaps := int((~np.isfinite(values)).sum()):
        advice = " If its inputs do not reach so far, give fewer --days." if gaps < len(hours) else ""
        raise EpfError(
            f"{choice.name} gave no finite forecast for {gaps} of the hours from {view.first_day}.{advice}"
        )
    slots = clock.slot_of_hours(lead_slots(view, days), hours)
    if model.quantile_levels:
        own = history.forecast(view.first_day)["hourly"]
        quantiles = np.array([np.interp(LEVELS, model.quantile_levels, hour) for hour in own])
        offsets, errors = quantiles - values[:, None], None
    else:
        past = past_forecasts(history, choice.name, model.calibration_days)
        conformal = ConformalBands(past)
        offsets = conformal.offsets().reshape(-1, len(LEVELS))[slots]
        errors = PastErrors(past.first_days, conformal.scores)
    minutes = minutes or traded_minutes(view)
    if minutes == 15:
        values = (values[:, None] + history.quarter_shape(view.first_day)).ravel()
        offsets = widened(np.repeat(offsets, 4, axis=0), _quarter_errors(history))
    times = clock.times_of(hours, minutes)
    limits = row_limits(times, view.market.timezone, partial(price_limits, view))
    values = np.clip(values, *limits.T)
    bands = np.clip(values[:, None] + offsets, limits[:, :1], limits[:, 1:])
    if not np.isfinite(bands).all():
        raise EpfError(f"{choice.name} gave no finite forecast for {view.first_day}.")
    table = pd.DataFrame(
        {
            "market": view.market.name,
            "model": choice.name,
            "issued": pd.Timestamp(view.issued).as_unit("us"),
            "time": times,
            "lead_day": np.repeat(slots // 24 + 1, 60 // minutes),
            "forecast": values,
            "mean": mean_of(bands, limits),
            **dict(zip(QUANTILES, bands.T, strict=True)),
            "basis": model.plan.basis,
        }
    )
    note_limits(table, view.market)
    return Forecast(table, view, history, minutes, limits, errors)


def past_forecasts(history: History, name: str, count: int) -> PastForecasts:
    """The model's forecasts of the last `count` days and of today, beside the prices that came."""
    view, made = history.view_on(history.today), history.past_forecasts(count)
    if len(made) < min(_ENOUGH_PAST_FORECASTS, count):
        # After a long gap, the errors from before it say more than a handful of new ones.
        made = history.past_forecasts(_LONGEST_REACH_DAYS, most=count)
    if len(made) < _LEAST_PAST_FORECASTS:
        raise TooLittleHistoryError(
            f"Too little history: the bands of {name} need its forecasts for the weeks before "
            f"{view.first_day}, and so their prices and inputs. "
            f"Add them with epf fetch --market {view.market.name} or epf import FILE"
        )
    made[history.today] = history.forecast(history.today)
    hours = np.array([one["hours"] for one in made.values()])
    forecasts = np.array([one["hourly"][one["hours"] - one["hours"][0, 0]] for one in made.values()])
    prices = np.where(hours < view.start, view.at("price", hours), np.nan)
    scales = PriceScale(*np.array([one["scale"] for one in made.values()]).T[:, :, None, None])
    first_days = np.array([day.toordinal() for day in made])
    rows = first_days - first_days[0]
    eves = calendar.day_facts(view.market.holidays, min(made) - DAY, rows[-1] + 1, regional=False)[rows]
    days_off = (eves[:, calendar.WEEKDAY] >= calendar.SATURDAY) | (eves[:, calendar.HOLIDAY] == 1)
    return PastForecasts(forecasts, prices, scales, first_days, days_off)


def traded_minutes(view: View) -> int:
    """15 once the market has switched, or if its latest prices show that it has."""
    switch = view.market.quarter_hours_from
    if switch is not None:
        return 15 if view.first_day >= switch else 60
    quarters = view.quarter_prices(view.slots(-1, 1))
    return 15 if (np.ptp(quarters, axis=-1) > 0).any() else 60


def price_limits(view: View, day: date) -> tuple[float, float]:
    """The auction's floor and ceiling on a day. A real price beyond them shows that they have moved."""
    floor, ceiling = auction.price_limits(view.market, day)
    prices = view.at("price", view.hours_with_values("price")[-_HOURS_THAT_SHOW_LIMITS:])
    return float(prices.min(initial=floor)), float(prices.max(initial=ceiling))


def _quarter_errors(history: History) -> Floats:
    """How far recent quarters lay from their hour, beyond the shape that was forecast for them."""
    view, errors = history.view_on(history.today), [np.empty((0, 4))]
    for day in history.priced_days(_DAYS_FOR_QUARTERS):
        hours = history.view_on(day).horizon(1)
        within = view.quarter_prices(hours) - view.at("price", hours)[:, None]
        if np.isfinite(within).any() and not history.model.quantile_levels:
            within -= history.quarter_shape(day)[: len(hours)]
        errors.append(within)
    return np.concatenate(errors)


def _require_history(view: View, choice: ModelChoice) -> None:
    needed, held = choice.model_type.least_history_days + _LEAST_PAST_FORECASTS, days_of_prices(view)
    if held < needed:
        name, when = view.market.name, clock.describe(view.issued, view.market.timezone)
        raise TooLittleHistoryError(
            f"Too little history: {choice.name} needs {needed} days of prices, and {name} had "
            f"{held} at {when}. Choose a later moment, or add earlier prices with "
            f"epf fetch --market {name} or epf import --market {name} FILE"
        )
