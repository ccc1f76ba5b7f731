"""Rules against a sudden change of level, in series that move smoothly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.credibility.bounds import HOURS_TO_ACCEPT_A_NEW_UNIT, accepted_from
from epf_cli.data.credibility.case import (
    DAY,
    MONTH,
    WEEK,
    Case,
    Finding,
    first_true,
    median,
    values_at,
    without_gaps,
)
from epf_cli.data.credibility.wording import figure, times_off


class _Smoothness(NamedTuple):
    step: float
    """By how much a step must exceed all those at its time of day in the last four weeks."""
    gross: float
    """A step this large is a fault at once, at any time of day."""
    period: int
    """After how many hours the series repeats itself."""


_LOG_LOAD = _Smoothness(step=0.17, gross=float(np.log(2.5)), period=WEEK)
_TEMPERATURE = _Smoothness(step=14, gross=30, period=DAY)
# An accident strikes whole days. A shorter shift may be real: rooftop solar, or electric boilers.
_LEAST_SHIFT_HOURS = 20
# A new level that lasts is real after all: a zone has been redrawn, or a large consumer has closed.
_HOURS_TO_ACCEPT_A_NEW_LEVEL = 14 * DAY
# Shares of a shift. It has ended when little of it is left, or when one step has undone most of it.
_LEFT_AT_THE_END, _UNDONE_IN_A_STEP, _STILL_OFF = 0.25, 0.55, 0.75
_OFF_BEFORE = 0.5
_FUEL_FACTOR = 5


def load_shift(case: Case) -> Iterator[Finding]:
    """Load that steps to another level and stays there. Christmas lowers it by a third too, but gradually.

    >>> load = 50_000 + 9_000 * np.sin(np.arange(30 * 24) * 2 * np.pi / 24)
    >>> load[600:624] *= 0.6
    >>> list(load_shift(Case("load", load)))
    [Finding(start=600, end=624, reason='is about 40% too low')]
    """
    expected = None if case.expected is None else np.log(case.expected)
    for start, end, evident_at, shift in _shifts(case, np.log(case.values), expected, _LOG_LOAD):
        yield Finding(start, end, f"is {times_off(np.exp(shift))}", evident_at)


def temperature_shift(case: Case) -> Iterator[Finding]:
    """A jump such as that to Fahrenheit. The sharpest cold fronts bring ten degrees in an hour."""
    for start, end, evident_at, shift in _shifts(case, case.values, None, _TEMPERATURE):
        yield Finding(start, end, f"jumps by {figure(shift)} degrees", evident_at)


def _shifts(
    case: Case, values: Floats, expected: Floats | None, smooth: _Smoothness
) -> Iterator[tuple[int, int, int, float]]:
    """For each stretch that steps away from the usual level: its start, end, `evident_at` and shift."""
    positions = np.flatnonzero(~np.isnan(values))
    steps = np.diff(values[positions], prepend=np.nan)
    large = np.flatnonzero(np.abs(steps) > smooth.step)
    # Most large steps are the morning's rise, and were there a week ago too.
    week_ago = values_at(values, positions[large] - WEEK) - values_at(values, positions[large] - WEEK - 1)
    repeated = (np.abs(steps[large] - week_ago) < smooth.step) & (np.abs(week_ago) < 1.5 * smooth.step)
    credible, end = values.copy(), 0
    for number in large[~repeated].tolist():
        start = int(positions[number])
        month = credible[max(start - MONTH, 0) : start]
        if start < end or len(without_gaps(month)) < WEEK:
            continue
        if abs(steps[number]) < smooth.gross and not _excess_of_step(month, values[start]) > smooth.step:
            continue
        usual = _usual_course(credible, start, smooth)
        shift, previous = values[start] - usual[0], positions[number - 1]
        # An accident starts from the usual level. Any other step ends one, or is part of a steep slope.
        if abs(values[previous] - usual[(previous - start) % smooth.period]) >= _OFF_BEFORE * abs(shift):
            continue
        later = slice(number + 1, number + HOURS_TO_ACCEPT_A_NEW_UNIT)
        off = values[positions[later]] - usual[(positions[later] - start) % smooth.period]
        back = (off / shift < _LEFT_AT_THE_END) | (steps[later] / shift < -_UNDONE_IN_A_STEP)
        if start in case.day_starts:
            # Files start at midnight, and then the whole day is wrong, though a holiday may hide it at noon.
            back &= positions[later] >= case.day_around(start)[1]
        back |= (np.diff(off, prepend=shift) / shift < -_UNDONE_IN_A_STEP) & (off / shift < _STILL_OFF)
        last = int(positions[number + first_true(back & (np.abs(off) < smooth.gross))])
        first_steps = np.diff(values[start : start + _LEAST_SHIFT_HOURS - 1], prepend=values[previous])
        evident_at = start + first_true(np.abs(first_steps) > smooth.gross)
        if evident_at > last:
            continue
        # A shift that the day-ahead forecast has too is real.
        surprise = np.nan if expected is None else values[evident_at] - expected[evident_at]
        if abs(surprise / shift) < _LEFT_AT_THE_END:
            continue
        hours = HOURS_TO_ACCEPT_A_NEW_UNIT if abs(shift) > smooth.gross else _HOURS_TO_ACCEPT_A_NEW_LEVEL
        end = min(last + 1, accepted_from(credible, start, hours))
        credible[start:end] = np.nan
        yield start, end, evident_at, shift


def _excess_of_step(month: Floats, value: float) -> float:
    """By how much the step from the month's last hour to `value` exceeds its steps at that time of day."""
    step, steps_ago = value - month[-1], np.diff(month)[::-1]
    # The hours on either side count too, since a clock change moves the day's course.
    alike = without_gaps(values_at(steps_ago, np.arange(DAY - 1, MONTH, DAY)[:, None] + [-1, 0, 1]))
    # The second largest is taken, so that one earlier outlier does not make another one usual.
    ordered = np.sort(np.append(alike, [0, 0]))
    return float(max(step - ordered[-2], ordered[1] - step))


def _usual_course(values: Floats, start: int, smooth: _Smoothness) -> Floats:
    """The week or day from `start`, as the median of the last three, moved to the last 24 hours' level."""
    periods_ago = smooth.period * np.arange(1, 4)[:, None]
    # Gaps are sorted to the end. This is many times quicker than np.nanmedian.
    low, middle, high = np.sort(values_at(values, start + np.arange(smooth.period) - periods_ago), axis=0)
    course = np.where(np.isnan(high), (low + np.fmax(low, middle)) / 2, middle)
    course = np.where(np.isnan(course), median(values[max(start - MONTH, 0) : start]), course)
    lately = np.nan_to_num(median(values[start - DAY : start] - course[-DAY:]))
    return np.asarray(course + np.clip(lately, -smooth.step, smooth.step))


def fuel_shift(case: Case) -> Iterator[Finding]:
    """Gas has doubled overnight, and halved. A fivefold change is a slipped decimal mark or another unit."""
    positions = np.flatnonzero(~np.isnan(case.values))
    closes = case.values[positions]
    changes = np.flatnonzero(np.diff(closes, prepend=np.nan) != 0).tolist()
    last_credible, doubted_since = np.nan, None
    for number, following in zip(changes, [*changes[1:], len(positions)], strict=False):
        close, start, end = closes[number], int(positions[number]), int(positions[following - 1]) + 1
        is_far = close > _FUEL_FACTOR * last_credible or close < last_credible / _FUEL_FACTOR
        if is_far and doubted_since is not None:
            is_far = start < accepted_from(case.values, doubted_since, HOURS_TO_ACCEPT_A_NEW_UNIT)
        if close > 0 and not is_far:
            last_credible, doubted_since = close, None
            continue
        doubted_since = start if doubted_since is None else doubted_since
        after = f", after {figure(last_credible)}" if last_credible > 0 else ""
        yield Finding(start, end, f"is {figure(close)}{after}")
