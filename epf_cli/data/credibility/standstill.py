"""Rules against series that have stopped moving, or have dropped out. They serve outlooks too."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from epf_cli.data.catalogue import Quantity, variable
from epf_cli.data.credibility.bounds import HOURS_TO_ACCEPT_A_NEW_UNIT
from epf_cli.data.credibility.case import DAY, Case, Finding, constant_runs, first_true, stretches
from epf_cli.data.credibility.wording import figure

SUNLIT = (Quantity.SOLAR_POWER, Quantity.RADIATION)
_PEAK_DAYS, _LEAST_PEAK_DAYS = 14, 3
# Shares of the recent peak. Gigawatts that are read as megawatts are a thousandth of it at most.
NEXT_TO_NOTHING, _NEAR_ZERO = 0.002, 0.05
# Curtailment can stop a fleet at once, but only for some hours. A calm can last for days.
DROPOUT_HOURS, _LONGEST_CALM_HOURS = 12, 3 * DAY
_LONGEST_EVENING_HOURS = 9
# Rounded values repeat by chance, so a series in which this share of the hours does gets more time.
_REPEATS_IF_ROUNDED, _TIMES_LONGER_IF_ROUNDED = 0.01, 3
_OFTEN_STILL = 1 / 3


@dataclass(frozen=True)
class Stuck:
    """One value for `hours` on end, in a series that usually moves: a frozen feed.

    A series whose recent peak is under `least_peak` is too small to tell.
    """

    hours: int
    least_peak: float = 0

    def __call__(self, case: Case) -> Iterator[Finding]:
        # Zeros are nights and calms, or else a matter for `Dropout`. Only a temperature passes through zero.
        is_temperature = variable(case.name).quantity is Quantity.TEMPERATURE
        values = case.values if is_temperature else np.where(case.values == 0, np.nan, case.values)
        for start, end in constant_runs(values, self.hours):
            past, needed = case.before(start, _PEAK_DAYS * DAY), self.hours
            if len(past) < _LEAST_PEAK_DAYS * DAY or np.abs(past).max() < self.least_peak:
                continue
            if abs(values[start]) <= _NEAR_ZERO * past.max() and not is_temperature:
                needed = max(needed, _LONGEST_CALM_HOURS)
            elif ((np.diff(past) == 0) & (past[1:] != 0)).mean() > _REPEATS_IF_ROUNDED:
                needed *= _TIMES_LONGER_IF_ROUNDED
            hours_still = sum(last - first for first, last in constant_runs(past, self.hours) if past[first])
            if end - start >= needed and hours_still <= _OFTEN_STILL * len(past):
                yield Finding(start, end, f"is stuck at {figure(values[start])}", start + needed - 1)


@dataclass(frozen=True)
class Dropout:
    """Wind or sun that all but vanishes: zeros for blanks, or gigawatts for megawatts.

    Wind really does fade to nothing, and the sun sets, so that is allowed for less than `hours`. Wind that
    vanishes from one hour to the next gets only half a day. `least_peak` is as in `Stuck`.

    >>> rule, wind = Dropout(hours=72), 900 + 500 * np.sin(np.arange(100))
    >>> list(rule(Case("gen_wind", np.r_[wind, np.zeros(30)])))
    [Finding(start=100, end=130, reason='is stuck at 0')]
    >>> list(rule(Case("gen_wind", np.r_[wind, 90, 20, 2, 1, np.zeros(30)])))
    []
    """

    hours: int
    least_peak: float = 0

    def __call__(self, case: Case) -> Iterator[Finding]:
        sizes, peaks = np.abs(case.values), case.earlier_peaks(case.values, _PEAK_DAYS, _LEAST_PEAK_DAYS)
        is_sun, end = variable(case.name).quantity in SUNLIT, 0
        for start, stop in stretches((sizes < NEXT_TO_NOTHING * peaks) & (peaks >= self.least_peak)):
            is_sudden = not is_sun and sizes[start - 1] > _NEAR_ZERO * peaks[start]
            needed = DROPOUT_HOURS if is_sudden else self.hours
            if start < end or stop - start < needed:
                continue
            # The peak that counts is the one before the stretch, however long that lasts.
            limit, evident_at = NEXT_TO_NOTHING * peaks[start], start + needed - 1
            later = sizes[start : start + HOURS_TO_ACCEPT_A_NEW_UNIT]
            end = start + int(np.flatnonzero(later[: first_true(later >= limit)] < limit)[-1]) + 1
            reason = "is stuck at 0"
            if len(np.unique(sizes[start : evident_at + 1])) > DROPOUT_HOURS / 2:
                reason = f"stays under {figure(limit)}, as if it were in a larger unit"
            # The sun's zeros of the evening before are right.
            midnight = case.day_around(start)[1]
            after_sunset = is_sun and midnight - start <= _LONGEST_EVENING_HOURS
            yield Finding(midnight if after_sunset else start, end, reason, evident_at)
