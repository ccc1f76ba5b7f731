"""Which prices are extreme for the recent market. A day's limits come from earlier days only."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from epf_cli.anomalies.conditions import RECENT_DAYS, YEAR_DAYS
from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.market import clock
from epf_cli.market.clock import DAY

_SPREAD_DAYS, _LEAST_DAYS = 60, 14
_QUARTILES_TO_SD = 1.35
_LEAST_SPREAD, _LEAST_RELATIVE_SPREAD = 0.01, 0.02
# A reach is the way from the last four weeks' median to their 95th percentile. The high limit lies as many
# reaches above the median as all but this share of the last year's prices did, within these bounds.
_HIGH_SHARE, _FEWEST_REACHES, _MOST_REACHES = 0.025, 1.2, 2.0
_YEAR_LOW, _YEAR_HIGH = 0.01, 0.995
# Where prices merely scatter, the top of the scatter is no spike. One must lie this many usual hourly
# steps above it.
_STEPS = 3


@dataclass(frozen=True)
class Limits:
    median: float
    spread: float
    low: float
    high: float

    @classmethod
    def after(cls, history: View) -> "Limits":
        """Those of the first day without a price."""
        return daily_limits(history, history.first_day, history.first_day)[history.first_day]

    def score(self, prices: Floats) -> Floats:
        """0 at the median, 1 at the high limit and -1 at the low one."""
        reach = np.where(prices > self.median, self.high - self.median, self.median - self.low)
        return (prices - self.median) / reach


def daily_limits(known: View, first: date, last: date) -> dict[date, Limits]:
    """For each day of the span that has any price in the four weeks before it.

    A price is extreme if it is far outside the last weeks' range, or rare for the year. What counts as far
    adapts: it is less in a steady market, and more in one that keeps setting records.
    """
    before = YEAR_DAYS + RECENT_DAYS
    prices = known.at(
        "price", clock.slots(first - before * DAY, before + (last - first).days + 1, known.market.timezone)
    )
    medians, highs = np.full((2, len(prices)), np.nan)
    for day in range(RECENT_DAYS, len(prices)):
        medians[day], highs[day] = _quantiles(prices[day - RECENT_DAYS : day], 0.5, 0.95)
    held = np.convolve(np.isfinite(prices).sum(axis=1), np.append(0, np.ones(RECENT_DAYS)))[: len(prices)]
    reaches = np.where((highs > medians) & (held >= 24 * _LEAST_DAYS), highs - medians, np.nan)
    in_reaches = (prices - medians[:, None]) / reaches[:, None]
    return {
        first + (day - before) * DAY: _limits(
            prices[day - YEAR_DAYS : day], medians[day], highs[day], in_reaches[day - YEAR_DAYS : day]
        )
        for day in range(before, len(prices))
        if held[day]
    }


def _limits(year: Floats, recent_median: float, recent_high: float, in_reaches: Floats) -> Limits:
    year_low, year_high = _quantiles(year, _YEAR_LOW, _YEAR_HIGH)
    lowest, lower, median, upper = _quantiles(year[-_SPREAD_DAYS:], 0.01, 0.25, 0.5, 0.75)
    least_spread = max(_LEAST_RELATIVE_SPREAD * abs(median), _LEAST_SPREAD)
    spread = max((upper - lower) / _QUARTILES_TO_SD, least_spread)

    reaches = np.fmin(np.fmax(_quantiles(in_reaches, 1 - _HIGH_SHARE)[0], _FEWEST_REACHES), _MOST_REACHES)
    step = _quantiles(np.abs(np.diff(year[-RECENT_DAYS:].ravel())), 0.5)[0]
    far = max(
        recent_median + reaches * (recent_high - recent_median),
        recent_high + _STEPS * np.fmax(step, least_spread / _STEPS),
    )
    nearest = recent_median + _FEWEST_REACHES * (recent_high - recent_median)
    rare = max(year_high, median + 2.25 * spread, nearest)
    # After a collapse, the last four weeks' top can lie below the two months' median.
    high = max(min(far, rare), median + least_spread)

    rarely_low = max(year_low, median - 1.1 * (median - lowest))
    # Prices stick at zero, so one below it is well away even where the spread is wide.
    well_below = median - 2.5 * spread
    if median > spread:
        well_below = max(well_below, 0)
    return Limits(median, spread, min(rarely_low, well_below), high)


def _quantiles(values: Floats, *levels: float) -> Floats:
    """Leaving out gaps, and several times as fast as `np.nanquantile`. NaN if there is nothing else."""
    ordered = np.sort(values, axis=None)
    return ordered[(np.array(levels) * max(np.count_nonzero(~np.isnan(ordered)) - 1, 0)).astype(int)]
