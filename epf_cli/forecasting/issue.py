"""Issuing one forecast. Live runs, forecasts as of a past moment and backtests all come through here."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.inputs import Input
from epf_cli.data.view import View, days_of_prices, lead_slots
from epf_cli.errors import EpfError, TooLittleHistoryError
from epf_cli.features import calendar
from epf_cli.features.scaling import PriceScale
from epf_cli.forecasting.bands import LEVELS, QUANTILES, ConformalBands, PastForecasts, widened
from epf_cli.forecasting.combination import Mix, bounded_distances, mix
from epf_cli.forecasting.history import History
from epf_cli.forecasting.memo import Memo
from epf_cli.forecasting.paths import mean_of, note_limits, row_limits
from epf_cli.market import auction, clock
from epf_cli.market.clock import DAY, Hours
from epf_cli.models.base import Arrays, Model
from epf_cli.models.table import ModelChoice

# Bands need the errors of this many past forecasts. With fewer than enough, earlier ones are looked for.
_LEAST_PAST_FORECASTS, _ENOUGH_PAST_FORECASTS, _LONGEST_REACH_DAYS = 7, 14, 730
# A model with bands of its own makes past forecasts only for a combination, and each takes seconds.
_RECORD_DAYS_OF_A_SLOW_MODEL = 56
_DAYS_FOR_QUARTERS = 14
_HOURS_THAT_SHOW_LIMITS = 24 * 365


@dataclass(frozen=True)
class PastErrors:
    """The errors of a model's past forecasts, from which its dependence on another market is learnt."""

    first_days: np.ndarray
    scores: Floats
    """[forecast, lead day, 24], each over its usual size; NaN where it is not yet known."""


@dataclass(frozen=True)
class Member:
    """One model's part in a forecast."""

    name: str
    history: History
    weights: Floats
    """Its weight in each hour."""
    pulls: Floats
    """What it adds to the first member's forecast of each hour."""


@dataclass(frozen=True)
class Forecast:
    table: pd.DataFrame
    """The forecast table of docs/tables.md."""
    known: View
    members: tuple[Member, ...]
    """One, unless the model is a combination."""
    minutes: int
    limits: Floats
    """[row, 2]: the auction's floor and ceiling."""
    past_errors: PastErrors | None
    """None if the model brings its own bands."""
    mix: Mix | None
    """The record of the members that forecast the first hour, if those are several."""

    @property
    def history(self) -> History:
        return self.members[0].history

    @property
    def model(self) -> Model:
        return self.history.model

    @property
    def inputs(self) -> tuple[Input, ...]:
        """All that any member read, besides the zone's prices."""
        return tuple(
            dict.fromkeys(one for member in self.members for one in member.history.model.plan.inputs)
        )


@dataclass(frozen=True)
class _Estimate:
    """What one model, or several together, expect of each interval."""

    values: Floats
    offsets: Floats
    """[interval, quantile]: how far each quantile lies from the value."""
    errors: PastErrors | None
    mix: Mix | None
    weights: Floats
    """[member, hour], as are the `pulls`. `Member` says what they are."""
    pulls: Floats


def issue(
    view: View,
    choice: ModelChoice | None = None,
    days: int = 7,
    minutes: int | None = None,
    memo: Memo | None = None,
    *,
    may_end_early: bool = False,
) -> Forecast:
    """A forecast with bands. By default it has the resolution that the market then traded in.

    With `may_end_early`, a vendor's forecast ends with the last whole day that the vendor gave.
    """
    choice, minutes = (choice or ModelChoice()).as_of(view), minutes or traded_minutes(view)
    for one in choice.members:
        _require_history(view, one)
    # A vendor's past forecasts are quicker read than looked up, so they stay out of the memo.
    histories = {
        one.name: History(view, one, days, None if one.is_vendor else memo) for one in choice.members
    }
    has_hour = np.isfinite([history.median(view.first_day) for history in histories.values()])
    hours = _hours_covered(view, choice, days, np.asarray(has_hour.any(axis=0)), may_end_early)
    has_hour, parts = has_hour[:, : len(hours)], 60 // minutes

    # Each hour gets the forecast and the bands of the members that have it.
    values, offsets = np.empty(len(hours) * parts), np.empty((len(hours) * parts, len(LEVELS)))
    weights, pulls = np.zeros((2, *has_hour.shape))
    estimates = []
    for present in dict.fromkeys(map(tuple, has_hour.T.tolist())):
        theirs = np.flatnonzero(np.equal(has_hour.T, present).all(axis=1))
        estimates.append(found := _estimate(view, dict(compress(histories.items(), present)), minutes))
        rows = (parts * theirs[:, None] + np.arange(parts)).ravel()
        values[rows], offsets[rows] = found.values[rows], found.offsets[rows]
        cells = np.ix_(np.flatnonzero(present), theirs)
        weights[cells], pulls[cells] = found.weights[:, theirs], found.pulls[:, theirs]

    times = clock.times_of(hours, minutes)
    limits = row_limits(times, view.market.timezone, partial(price_limits, view))
    values = np.clip(values, *limits.T)
    bands = np.clip(values[:, None] + offsets, limits[:, :1], limits[:, 1:])
    if not np.isfinite(bands).all():
        raise EpfError(f"{choice.name} gave no finite forecast for {view.first_day}.")
    used = compress(histories.values(), map(any, has_hour))
    table = pd.DataFrame(
        {
            "market": view.market.name,
            "model": choice.name,
            "issued": pd.Timestamp(view.issued).as_unit("us"),
            "time": times,
            "lead_day": np.repeat(clock.slot_of_hours(lead_slots(view, days), hours) // 24 + 1, parts),
            "forecast": values,
            "mean": mean_of(bands, limits),
            **dict(zip(QUANTILES, bands.T, strict=True)),
            "basis": " with ".join(dict.fromkeys(history.model.plan.basis for history in used)),
        }
    )
    note_limits(table, view.market)
    members = tuple(map(Member, histories, histories.values(), weights, pulls))
    return Forecast(table, view, members, minutes, limits, estimates[0].errors, estimates[0].mix)


def _hours_covered(
    view: View, choice: ModelChoice, days: int, has_hour: np.ndarray, may_end_early: bool
) -> Hours:
    hours = view.horizon(days)
    if has_hour.all():
        return hours
    if choice.members[0].is_vendor:
        whole_days = sum(has_hour[: len(view.horizon(day))].all() for day in range(1, days + 1))
        if whole_days and may_end_early:
            return view.horizon(int(whole_days))
        raise TooLittleHistoryError(
            f"{choice.name} has no credible forecast of all of {view.first_day + int(whole_days) * DAY} from "
            f"the 24 hours before {clock.describe(view.issued, view.market.timezone)}. Add one with "
            f"epf import FILE --vendor NAME, or let auto stand in: --model auto+{choice.name}"
        )
    advice = " If its inputs do not reach so far, give fewer --days." if has_hour.any() else ""
    raise EpfError(
        f"{choice.name} gave no finite forecast for {(~has_hour).sum()} of the hours "
        f"from {view.first_day}.{advice}"
    )


def _estimate(view: View, histories: dict[str, History], minutes: int) -> _Estimate:
    """The first of the models is the base of a combination, and gives the shape within the hour."""
    (name, history), *others = histories.items()
    model, values, mixed = history.model, history.median(view.first_day), None
    weights, pulls = np.zeros((2, len(histories), len(values)))
    if model.quantile_levels and not others:
        own = history.forecast(view.first_day)["hourly"]
        quantiles = np.array([np.interp(LEVELS, model.quantile_levels, hour) for hour in own])
        offsets, errors = quantiles - values[:, None], None
    else:
        slots = clock.slot_of_hours(lead_slots(view, history.days), view.horizon(history.days))
        past = past_forecasts(history, name, _record_days(model))
        if others:
            mixed = mix(past, np.array([_on_days(past, member_record(other)) for _, other in others]))
            theirs = np.array([other.median(view.first_day) for _, other in others])
            weights[1:] = mixed.weights[:, -1, slots // 24]
            pulls[1:] = weights[1:] * bounded_distances(theirs, values, PriceScale.as_of(view).spread)
            past, values = mixed.combined, values + pulls.sum(axis=0)
        conformal = ConformalBands(past)
        offsets = conformal.offsets().reshape(-1, len(LEVELS))[slots]
        errors = PastErrors(past.first_days, conformal.scores)
    if minutes == 15:
        values = (values[:, None] + history.quarter_shape(view.first_day)).ravel()
        offsets = widened(np.repeat(offsets, 4, axis=0), _quarter_errors(history))
    weights[0] = 1 - weights.sum(axis=0)
    return _Estimate(values, offsets, errors, mixed, weights, pulls)


def member_record(history: History) -> dict[date, Floats]:
    """A model's forecasts of today and of the days before, each as [lead day, 24]."""
    made = history.past_forecasts(_record_days(history.model))
    made[history.today] = history.forecast(history.today)
    return {day: _by_lead_day(history.model, one) for day, one in made.items()}


def _record_days(model: Model) -> int:
    return _RECORD_DAYS_OF_A_SLOW_MODEL if model.quantile_levels else model.calibration_days


def _by_lead_day(model: Model, made: Arrays) -> Floats:
    levels = model.quantile_levels
    medians = made["hourly"][:, levels.index(0.5)] if levels else made["hourly"]
    found: Floats = medians[made["hours"] - made["hours"][0, 0]]
    return found


def _on_days(past: PastForecasts, record: dict[date, Floats]) -> Floats:
    nothing = np.full(past.forecasts.shape[1:], np.nan)
    return np.array([record.get(date.fromordinal(day), nothing) for day in past.first_days])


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
    forecasts = np.array([_by_lead_day(history.model, one) for one in made.values()])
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
