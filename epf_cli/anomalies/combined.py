"""The default method: an extreme price, a price far from what the drivers predict, or an unusual grid."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from epf_cli.anomalies import conditions
from epf_cli.anomalies.expectation import DayModel
from epf_cli.anomalies.grid_state import grid_scores
from epf_cli.anomalies.limits import Limits, daily_limits
from epf_cli.anomalies.names import EXTREME, EXTREME_QUARTER, FAULT, UNEXPECTED, UNUSUAL_GRID
from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.data.column import Doubt
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, arrived, last_hour
from epf_cli.market import clock
from epf_cli.market.clock import Hours

# A price is far from expected once it misses by this many of the model's usual errors, and also by this many
# standard deviations of the recent prices.
_USUAL_ERRORS, _SPREADS = 8, 1.5
# Quarters scatter around their hour, so one must go this much further.
_QUARTER_MARGIN = 1.25
# A spike may fall short of the expected price by at most this share of its own rise. So may a drop.
_MOST_SHORTFALL = 0.75
# An actual that lags the prices by more than this has been discontinued, and is not waited for.
_AWAITED_HOURS = 14 * 24
_FLAGGED = (Kind.PRICE, Kind.ACTUAL, Kind.LOAD_FORECAST, Kind.DAY_AHEAD_FORECAST)
# The usual accidents get words without figures, so that a table can be filtered by them.
_PLAIN_WORDS = {
    "cannot be": "is outside its possible range",
    "far beyond": "is outside its possible range",
    "is stuck": "has stopped moving",
    "stands still": "has stopped moving",
    "is about": "is far from what was to be expected",
}
_SHORTEST_DAY = 23


def verdicts(data: MarketData, days: Sequence[date]) -> pd.DataFrame:
    """A row for each hour that has a price and enough history: from `time` to `provisional`."""
    present = arrived(data, clock.now())
    limits = daily_limits(present, days[0], days[-1])
    models = ((day, DayModel(conditions.before(data, day))) for day in limits)
    judged = {day: _judge(model, limits[day], present, data) for day, model in models if model.has_history}
    if not judged:
        return pd.DataFrame()
    own = {
        name: np.concatenate([day[name] for day in judged.values()]) for name in next(iter(judged.values()))
    }
    hours, price = own["hour"], own["price"]
    grid = grid_scores(data, present, {day: values["hour"] for day, values in judged.items()})
    faults = _suspected_faults(present, hours)
    reasons = {
        EXTREME: np.abs(own[EXTREME]) > 1,
        EXTREME_QUARTER: (np.abs(own[EXTREME_QUARTER]) > 1) & (np.abs(own[EXTREME]) <= 1),
        UNEXPECTED: np.abs(own[UNEXPECTED]) > 1,
        UNUSUAL_GRID: grid > 1,
        **{f"{FAULT}: {what}": found for what, found in faults.items()},
    }
    applies, names = np.column_stack(list(reasons.values())), np.array(list(reasons))
    reason = np.full(len(hours), None)
    for row in np.flatnonzero(applies.any(axis=1)):
        reason[row] = "; ".join(names[applies[row]])
    direction = _directions(own, reasons)
    # A price that is itself in doubt is neither a spike nor a drop, and must not lead the ranking.
    doubted = np.any([found for what, found in faults.items() if what.startswith("price ")], axis=0)
    # That a spike should have been higher still does not make it worse.
    unexpected = np.where(direction * own[UNEXPECTED] < 0, 0, own[UNEXPECTED])
    by_price = np.abs([own[EXTREME], own[EXTREME_QUARTER], unexpected])
    score = np.max([*by_price, grid, applies.any(axis=1)], axis=0)
    kind = np.select(
        [doubted, direction > 0, direction < 0, applies.any(axis=1)],
        ["other", "spike", "drop", "other"],
        "normal",
    )
    table = pd.DataFrame(
        {
            "time": clock.times_of(hours),
            "price": price,
            "expected": own["expected"],
            "score": np.where(doubted, 1.0, score),
            "kind": kind,
            "reason": pd.array(reason, "str"),
            "provisional": awaits_actuals(data, hours),
        }
    )
    return table[~np.isnan(price)]


def awaits_actuals(data: MarketData, hours: Hours) -> np.ndarray:
    """Whether each hour's load and generation are still to come or, in a market without any, its end."""
    now = clock.now()
    present = arrived(data, now)
    lasts = [last_hour(present, name) or 0 for name in present.columns if kind_of(name) is Kind.ACTUAL]
    awaited = [last for last in lasts if last >= present.start - _AWAITED_HOURS]
    return hours > min(awaited) if awaited else hours >= clock.hour_number(now)


def _judge(model: DayModel, limits: Limits, present: View, data: MarketData) -> dict[str, np.ndarray]:
    """Each test's score is signed, and passes 1 or -1 where the test fires."""
    # The prices that were set aside are scored too, since a fault in the data is an anomaly.
    price = data.hourly["price"].reindex(clock.times_of(model.hours)).to_numpy(float)
    expected, allowed = np.empty((2, len(price)))
    for chosen, values, fit in model.fits(present):
        expected[chosen] = fit.predict(values, model.slots[chosen])
        allowed[chosen] = max(_USUAL_ERRORS * fit.usual_error, _SPREADS * limits.spread)
    quarters = present.quarter_prices(model.hours)
    quarter_scores = np.nan_to_num(limits.score(quarters)) / _QUARTER_MARGIN
    furthest = np.arange(len(price)), np.abs(quarter_scores).argmax(axis=1)
    return {
        "hour": model.hours,
        "price": price,
        "furthest quarter": quarters[furthest],
        "median": np.full(len(price), limits.median),
        "expected": expected,
        EXTREME: limits.score(price),
        EXTREME_QUARTER: quarter_scores[furthest],
        UNEXPECTED: (price - expected) / allowed,
    }


def _directions(own: dict[str, np.ndarray], reasons: dict[str, np.ndarray]) -> np.ndarray:
    """1 for a spike, -1 for a drop, and 0 for neither.

    Where prices are usually 90 and the drivers call for 340, a price of 180 is extreme. But what stands out
    is how little was paid, so it is no spike. Nor is it a drop.
    """
    price = np.where(reasons[EXTREME_QUARTER], own["furthest quarter"], own["price"])
    side = np.sign(price - own["median"])
    stands_out = reasons[EXTREME] | reasons[EXTREME_QUARTER] | (side * own[UNEXPECTED] > 1)
    shortfall = side * (own["expected"] - price)
    falls_short = shortfall > _MOST_SHORTFALL * np.abs(price - own["median"])
    return np.where(stands_out & ~falls_short, side, 0)


def _suspected_faults(known: View, hours: Hours) -> dict[str, np.ndarray]:
    """For each fault, in words that start with its column, which of these hours have it."""
    faults: dict[str, np.ndarray] = {}
    for doubt in known.doubts:
        found = (hours >= doubt.start) & (hours < doubt.end)
        if doubt.issued is None and kind_of(doubt.column) in _FLAGGED and found.any():
            what = f"{doubt.column} {_in_words(doubt)}"
            faults[what] = faults.get(what, False) | found
    return faults


def _in_words(doubt: Doubt) -> str:
    if (
        doubt.column == "price"
        and "stands still" in doubt.reason
        and doubt.end - doubt.start >= _SHORTEST_DAY
    ):
        return "is the same all day"
    return next((words for sign, words in _PLAIN_WORDS.items() if sign in doubt.reason), doubt.reason)
