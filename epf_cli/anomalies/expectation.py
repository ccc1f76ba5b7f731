"""What the drivers make of a day's prices, by a model fitted on the weeks before it.

    price = fuel cost * steepened(supply curve at the tightness + calendar + recent level)

The forecast's Gaussian process is not used here. An explanation needs a curve that never falls, so that less
wind is never said to lower the price, and that goes on rising beyond what it has seen. A fit takes
milliseconds, so every day gets its own, and no verdict depends on the span asked for.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from epf_cli.anomalies import conditions
from epf_cli.anomalies.conditions import LEAST_HOURS, RECENT_DAYS, Condition, Power
from epf_cli.anomalies.tightness import Tightness, Values, fit_tightness
from epf_cli.data.column import Floats
from epf_cli.data.view import View, last_hour
from epf_cli.features.calendar import OFF, day_facts
from epf_cli.features.regression import or_zero, recency, ridge, solve_ridge
from epf_cli.features.scaling import PriceScale
from epf_cli.market import auction, clock
from epf_cli.market.clock import Hours

LEAST_DAYS = 14
"""How many of the last four weeks' days must have prices."""

_DAYS = 91
_HALF_LIVES = (4, 21)
_PENALTY, _LEVEL_PENALTY = 10.0, 20.0
# Where the supply curve may bend, in standard deviations of the tightness.
_KNOTS = np.array([-np.inf, -1.6, -0.9, 0.0, 0.9, 1.6, np.inf])
_FIRST_TIGHT = 3
# In spreads of the price: from where the scale turns logarithmic, and how deep a drop can teach the curve.
_BEND, _DEEPEST = 0.75, 8
# One wild hour must not set the next day's level, so an error is capped at this many mean errors.
_WIDEST_ERROR = 8
_LEVEL_HALF_LIFE, _OVERNIGHT_HOURS = 5, 4
_ANGLES = 2 * np.pi * np.arange(24) / 24
_WAVES = np.column_stack([wave(n * _ANGLES) for n in (1, 2, 3) for wave in (np.sin, np.cos)])


@dataclass(frozen=True)
class SpikeScale:
    """Linear below the usual price and logarithmic above it, as asinh is.

    A straight line on this scale steepens where the system is tight, and there all drivers weigh more.
    """

    level: float
    bend: float
    top: float
    """On this scale, the highest price seen. Beyond it, the curve steepens no further."""

    @classmethod
    def of(cls, usual: PriceScale, prices: Floats) -> "SpikeScale":
        level, bend = float(usual.level), _BEND * float(usual.spread)
        return cls(level, bend, max(float(np.arcsinh((np.nanmax(prices) - level) / bend)), 2))

    def apply(self, prices: Floats) -> Floats:
        above = (prices - self.level) / self.bend
        return self.bend * np.where(above > 0, np.arcsinh(above), np.maximum(above, -_DEEPEST / _BEND))

    def invert(self, scaled: Floats) -> Floats:
        steps = scaled / self.bend
        bent = np.clip(steps, 0, self.top)
        return self.level + self.bend * (np.sinh(bent) + (steps - bent) * np.cosh(bent))


@dataclass(frozen=True)
class SupplyCurveFit:
    """The model of one day, on some of the series, at that day's fuel cost."""

    tightness: Tightness
    scale: SpikeScale
    price_limits: tuple[float, float]
    slopes: Floats
    calendar: Floats
    """For each wall-clock hour."""
    mean_calendar: float
    level: Floats
    """For each wall-clock hour: how much of the last days' errors tends to last."""
    usual_error: float

    def curve(self, tightness: Floats) -> Floats:
        """On the spike scale, like `calendar` and `level`."""
        return _ramps(tightness) @ self.slopes

    def price(self, scaled: Floats) -> Floats:
        return np.clip(self.scale.invert(scaled), *self.price_limits)

    def predict(self, values: Values, slots: Hours) -> Floats:
        return self.price(self.curve(self.tightness.of(values)) + self.calendar[slots] + self.level[slots])


class DayModel:
    """Learns from `history` alone, which ends where the day starts."""

    def __init__(self, history: View) -> None:
        self.history = history
        self.hours = np.arange(history.start, history.slots(1, 1)[0, 0])
        self.slots = clock.slot_of_hours(history.slots(0, 1), self.hours)
        self.fuel_closes = conditions.fuel_closes(history, _DAYS)
        self.fuel_cost = conditions.fuel_cost(self.fuel_closes, _DAYS)
        self._past_hours = history.slots(-_DAYS, _DAYS)
        self._prices = history.at("price", self._past_hours) / self.fuel_cost[:-1, None]

    @property
    def has_history(self) -> bool:
        return bool(np.isfinite(self._prices[-RECENT_DAYS:]).sum() >= 24 * LEAST_DAYS)

    @cached_property
    def past(self) -> dict[Condition, Floats]:
        """The series that have stood beside enough of the recent prices, over the days learnt from."""
        held = {
            each: each.values(self.history, self._past_hours) for each in conditions.held_series(self.history)
        }
        return {series: values for series, values in held.items() if _enough(self._prices + values)}

    def fits(self, present: View) -> Iterator[tuple[np.ndarray, dict[Condition, Floats], SupplyCurveFit]]:
        """The day's hours, grouped by the series that they have: which hours, their values, and the fit.

        An hour whose wind is not yet known is held to the wider errors of a model without wind.
        """
        own = {series: self._values(present, series) for series in self.past}
        held = [tuple(each for each in own if not np.isnan(own[each][at])) for at in range(len(self.hours))]
        for group in dict.fromkeys(held):
            chosen = np.array([each == group for each in held])
            past = {series: self.past[series] for series in group}
            if not _enough(self._learnt_prices(past)):
                past = {series: values for series, values in past.items() if not isinstance(series, Power)}
            yield chosen, {series: own[series][chosen] for series in past}, self._fit(past)

    def _values(self, present: View, series: Condition) -> Floats:
        """In the day's hours. The outlook stands in for the power that is still to be measured."""
        values = series.values(present, self.hours)
        if isinstance(series, Power):
            measured = min(last_hour(present, column) or self.hours[-1] for column, _ in series.parts)
            awaited = np.isnan(values) & (self.hours > measured)
            if awaited.any() and series.name in self._outlook:
                values[awaited] = self._outlook[series.name][self.slots[awaited]]
        return values

    @cached_property
    def _outlook(self) -> dict[str, Floats]:
        return conditions.outlook_megawatts(self.history)

    def _learnt_prices(self, past: Values) -> Floats:
        """Without the hours that lack some of the zone's own residual load."""
        return self._prices + 0 * sum(values for series, values in past.items() if isinstance(series, Power))

    def _fit(self, past: Values) -> SupplyCurveFit:
        prices, market, day = self._learnt_prices(past), self.history.market, self.history.first_day
        usable, scale = np.isfinite(prices), SpikeScale.of(PriceScale.as_of(self.history), prices)
        scaled = scale.apply(prices)
        calendar = _calendar(day_facts(market.holidays, day - _DAYS * clock.DAY, _DAYS + 1)[:, OFF])
        tightness, past_tightness = fit_tightness(scaled, past, calendar[:-1])
        ramps = _ramps(past_tightness)
        # The ramps' sum is one straight line. Weighted up, it is what the penalty draws the curve towards.
        terms = np.concatenate([calendar[:-1], ramps, 3 * ramps.sum(axis=-1, keepdims=True)], axis=-1)
        terms, count, targets = terms.reshape(usable.size, -1), calendar.shape[-1], or_zero(scaled).ravel()
        coefficients = np.mean(
            [
                ridge(terms, targets, (recency(_DAYS, days)[:, None] * usable).ravel(), _PENALTY)
                for days in _HALF_LIVES
            ],
            axis=0,
        )
        # A supply curve never falls, and it never flattens towards its tight end.
        slopes = np.maximum(coefficients[count:-1] + 3 * coefficients[-1], 0)
        slopes[_FIRST_TIGHT:] = np.maximum.accumulate(slopes[_FIRST_TIGHT:])
        by_calendar = calendar @ coefficients[:count]
        fitted = by_calendar[:-1] + ramps @ slopes
        level = _lasting(or_zero(scaled - fitted), usable)
        widest = _DEEPEST * scale.bend / _BEND
        errors = np.minimum(np.abs(prices - scale.invert(fitted + level[:-1])), widest)[-RECENT_DAYS:]
        floor, ceiling = auction.price_limits(market, day)
        return SupplyCurveFit(
            tightness,
            scale,
            (float(np.nanmin(prices, initial=floor)), float(np.nanmax(prices, initial=ceiling))),
            slopes,
            by_calendar[-1],
            by_calendar[-RECENT_DAYS - 1 : -1].mean(),
            level[-1],
            float(np.nanmean(errors)),
        )


def _enough(days: Floats) -> bool:
    return bool(np.isfinite(days[-RECENT_DAYS:]).sum() >= LEAST_HOURS)


def _ramps(tightness: Floats) -> Floats:
    """On a new last axis, how much of each stretch between the knots lies between zero and `tightness`."""
    lows, highs = _KNOTS[:-1], _KNOTS[1:]
    return np.minimum(np.maximum(tightness[..., None], lows), highs) - np.clip(0, lows, highs)


def _calendar(off: Floats) -> Floats:
    """[days, 24, terms]: a daily shape, and how days off differ from it. The first term is the constant."""
    shape = np.column_stack([np.ones(24), _WAVES])
    return np.concatenate(
        [np.broadcast_to(shape, (len(off), *shape.shape)), off[:, None, None] * shape[:, :5]], -1
    )


def _lasting(errors: Floats, usable: np.ndarray) -> Floats:
    """An autoregression of the errors: for each day and one more, what the days before it predict."""
    size = np.abs(errors[-RECENT_DAYS:][usable[-RECENT_DAYS:]]).mean() or 1.0
    tamed = np.clip(errors / size, -_WIDEST_ERROR, _WIDEST_ERROR)
    yesterday, lately = np.vstack([np.zeros(24), tamed]), _fading_weights() @ tamed
    evening = yesterday[:, -3:].mean(axis=1, keepdims=True)
    terms = [yesterday, lately, evening, evening * np.exp(-np.arange(24) / _OVERNIGHT_HOURS)]
    terms += [each.mean(axis=1, keepdims=True) for each in (yesterday, lately)]
    stacked = np.stack(np.broadcast_arrays(*terms), axis=-1)
    learnt = stacked[:-1][usable]
    return stacked @ solve_ridge(learnt.T @ learnt, learnt.T @ errors[usable], _LEVEL_PENALTY)


@cache
def _fading_weights() -> Floats:
    """[day, earlier day]: an exponential moving average."""
    ago = np.arange(_DAYS + 1)[:, None] - np.arange(_DAYS) - 1
    kept = 0.5 ** (1 / _LEVEL_HALF_LIFE)
    return np.where(ago >= 0, (1 - kept) * kept**ago, 0)
