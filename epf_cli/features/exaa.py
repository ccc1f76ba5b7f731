"""What EXAA, the early auction at 10:15, says about tomorrow's price in the main one."""

from collections.abc import Mapping

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features import calendar
from epf_cli.features.merit_order import merit_order, observations, with_drivers
from epf_cli.features.regression import forward_filled, or_zero, recency, weighted_mean
from epf_cli.features.residual_load import standardised

_SPREAD_HALF_LIFE, _STALENESS_HALF_LIFE = 14, 21
_LONGEST_BREAK_DAYS, _EVENING_HOURS = 3, 4
# A spread is cut at this many times the usual one: for its sign and size, and for the days after a break.
_WIDEST_SPREAD, _WIDEST_AFTER_A_BREAK = 2, 4
# From 2019 to 2023, spreads after a break were nearly always larger by at least this share.
_TELLING_EXCESS = 0.3


def implied_prices(own: Floats, other: Floats, off: Floats, drivers: Mapping[str, Floats]) -> Floats:
    """Lead day 1 by the merit order's Gaussian process, with another price in the place of residual load.

    `own` has the scaled prices of the past days, and `other` those of lead day 1 too. `drivers` are the
    zone's, as `merit_order.on_grid` gives them for one day.
    """
    past = len(own)
    own = np.where(np.isnan(other[:past]), np.nan, own)
    other = or_zero(forward_filled(other))[np.minimum(np.arange(len(off)), past)]
    seen = observations(own, standardised(other, past), {}, off, np.zeros(len(off)), days=1)
    return merit_order(with_drivers(seen, drivers))[0]


def recent_spreads(spreads: Floats, facts: Floats) -> dict[str, Floats]:
    """Each hour's usual spread between the auctions, yesterday's, last evening's, and how stale EXAA is.

    `spreads` are [days, 24] up to yesterday, and the calendar's `facts` start on the same day.
    """
    known, weights = or_zero(spreads), recency(len(spreads), _SPREAD_HALF_LIFE)
    usual = weighted_mean(np.abs(known), weights).mean()
    known = np.clip(known, -_WIDEST_SPREAD * usual, _WIDEST_SPREAD * usual)
    return {
        "usual_spread": weighted_mean(known, weights),
        "spread_yesterday": known[-1].mean(),
        "spread_last_evening": known[-1, -_EVENING_HOURS:].mean(),
        "stale_days": np.array(_staleness(np.minimum(np.abs(spreads), _WIDEST_AFTER_A_BREAK * usual), facts)),
    }


def bump(days: Floats) -> Floats:
    """How far each hour lies above the two beside it. In EXAA that is partly a thin market's noise."""
    padded = np.hstack([days[:, :1], days, days[:, -1:]])
    return days - (padded[:, :-2] + padded[:, 2:]) / 2


def _staleness(sizes: Floats, facts: Floats) -> float:
    """By how many days EXAA's auction precedes the main one.

    Its prices for Sunday, Monday and the day after a holiday miss by far more than others, as if they were
    set on the last working day before. That counts only while the spreads show it: a timetable can change.
    """
    closed = (facts[:, calendar.WEEKDAY] >= calendar.SATURDAY) | (facts[:, calendar.HOLIDAY] > 0.5)
    days = len(sizes)
    weights, after_break = recency(days - 1, _STALENESS_HALF_LIFE), closed[: days - 1]
    stale, fresh = (weighted_mean(sizes[1:], weights * some).mean() for some in (after_break, ~after_break))
    shown = np.clip((stale / fresh - 1) / _TELLING_EXCESS, 0, 1) if fresh > 0 and stale > 0 else 0
    return float(shown * closed[days - _LONGEST_BREAK_DAYS : days][::-1].cumprod().sum())
