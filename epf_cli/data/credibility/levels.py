"""Values at the wrong level, in series that move smoothly or within known bounds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from epf_cli.data.catalogue import Kind
from epf_cli.data.column import Flags, Floats
from epf_cli.data.credibility.case import (
    Case,
    Finding,
    Rule,
    earlier_peaks,
    figure,
    median,
    present,
    stretches,
    taken,
    times_off,
)

_WEEK = 7 * 24
# A new level that lasts is real after all: a zone has been redrawn, or a file was wrong from its start. One
# in another unit must not be mixed with the old, so it waits until the models no longer look back that far.
_LASTING_HOURS, _LASTING_HOURS_IF_GROSS = 14 * 24, 120 * 24
_LEAST_MW = 100


class _Smoothness(NamedTuple):
    step: float
    """By how much a step must exceed all those at its time of day in the last four weeks."""
    gross: float
    """After a gap there is no step to see. There a value must lie this far beyond those weeks' range."""
    period: int
    """After how many hours the series repeats itself."""


_LOAD = _Smoothness(step=0.17, gross=float(np.log(1.7)), period=_WEEK)  # In logarithms.
_TEMPERATURE = _Smoothness(step=14, gross=30, period=24)


def out_of_range(case: Case) -> Iterator[Finding]:
    entry = case.variable
    for start, end in stretches((case.values < entry.lowest) | (case.values > entry.highest)):
        value = f"{figure(case.values[start])} {entry.unit}".removesuffix(" as quoted")
        yield Finding(start, end, f"is {value}, which cannot be", impossible=True)


def _accepted_from(values: Floats, start: int, gross: bool) -> int:
    """The place from which a new level counts as the real one."""
    history = len(present(values[:start]))
    return start + min(history, _LASTING_HOURS_IF_GROSS if gross else _LASTING_HOURS)


def far_above_record(factor: float, margin: float, days: int = 365) -> Rule:
    """A rule against values beyond `factor` times the largest of the last `days`, and `margin` more."""

    def rule(case: Case) -> Iterator[Finding]:
        sizes, place = np.abs(case.values), 0
        while True:
            peaks = earlier_peaks(sizes, case.first_hour, days, 14)
            above = (sizes > factor * peaks + margin) & (peaks > 0)
            if case.witness is not None:
                above &= ~(sizes < 2 * case.witness)
            if not above[place:].any():
                return
            start = place + int(above[place:].argmax())
            # The record stays what it was until a whole day has passed without such a value.
            high = np.flatnonzero(sizes[start:] > factor * peaks[start] + margin)
            place = start + int(high[np.append(np.diff(high) > 24, True).argmax()]) + 1
            accepted = _accepted_from(sizes, start, gross=True)
            flags = np.zeros(len(sizes), bool)
            flags[start + high[start + high < min(place, accepted)]] = True
            if case.variable.kind is Kind.DAY_AHEAD_FORECAST:
                _take_in_whole_days(case, flags)
            reason = f"is {figure(case.values[start])}, and had not been above {figure(peaks[start])}"
            yield from (Finding(first, end, reason) for first, end in stretches(flags))
            sizes[flags] = np.nan

    return rule


def _take_in_whole_days(case: Case, flags: Flags) -> None:
    """A day's forecast comes in one piece. If several of its hours are in another unit, so are the rest."""
    for start, end in {case.day_around(place) for place in np.flatnonzero(flags).tolist()}:
        day = slice(max(start, 0), end)
        flags[day] |= len(np.unique(case.values[day][flags[day]])) >= 2


def load_shift(case: Case) -> Iterator[Finding]:
    """Load follows its week closely. Christmas lowers it by a third too, but not within an hour."""
    logs, witness = np.log(case.values), None if case.witness is None else np.log(case.witness)
    for start, end, shift in _shifts(logs, witness, _LOAD):
        # Two separate series that show one moderate step show a real one. A copy is no second witness.
        foreseen = (
            case.witness_as_stored is not None
            and 0 < abs(case.witness_as_stored[start] / case.values[start] - 1) < 0.03
        )
        if not (foreseen and abs(shift) < _LOAD.gross):
            yield Finding(start, end, f"is {times_off(np.exp(shift))}")


def temperature_shift(case: Case) -> Iterator[Finding]:
    """The sharpest cold fronts bring ten degrees in an hour."""
    for start, end, shift in _shifts(case.values, None, _TEMPERATURE):
        yield Finding(start, end, f"jumps by {figure(shift)} degrees")


def gross_shift(case: Case) -> Iterator[Finding]:
    """An unknown series that is steady, and well above zero, does not fall to a tenth."""
    peaks = earlier_peaks(case.values, case.first_hour, 28, 7)
    lows = -earlier_peaks(-case.values, case.first_hour, 28, 7)
    place = 0
    for start in np.flatnonzero((lows > peaks / 5) & (case.values > 0) & (case.values < lows / 7)).tolist():
        if start >= place:
            back = np.append(case.values[start:] > lows[start] / 3, True)
            place = min(start + int(back.argmax()), _accepted_from(case.values, start, gross=True))
            yield Finding(
                start, place, f"is {figure(case.values[start])}, and was never below {figure(lows[start])}"
            )


def _shifts(values: Floats, witness: Floats | None, smooth: _Smoothness) -> Iterator[tuple[int, int, float]]:
    """Stretches that start with a step away from the usual level, and by how much they are off."""
    places = np.flatnonzero(~np.isnan(values))
    steps, after_gap = np.diff(values[places], prepend=np.nan), np.diff(places, prepend=0) > 1
    # Most large steps are the morning's rise, and were there a week ago too.
    large = np.flatnonzero(np.abs(steps) > smooth.step)
    last_week = taken(values, places[large] - _WEEK) - taken(values, places[large] - _WEEK - 1)
    repeated = (np.abs(steps[large] - last_week) < smooth.step) & (np.abs(last_week) < 1.5 * smooth.step)
    credible, place = values.copy(), 0
    for number in large[after_gap[large] | ~repeated].tolist():
        start = int(places[number])
        month = credible[max(start - 4 * _WEEK, 0) : start]
        if start < place or len(present(month)) < _WEEK:
            continue
        if np.isnan(month[-1]):
            odd = not np.nanmin(month) - smooth.gross < values[start] < np.nanmax(month) + smooth.gross
        else:
            odd = _is_odd_step(month, steps[number], smooth)
            if witness is not None:
                odd |= abs(steps[number] - (witness[start] - witness[start - 1])) > 1.5 * smooth.step
        if not odd:
            continue
        profile = _profile(credible, start, smooth.period)
        shift = values[start] - profile[0]
        if not np.isnan(month[-1]):
            # A step back to the usual level ends an accident, and starts none.
            if shift / steps[number] < 0.3:
                continue
            # A cold spell had lifted the level before the step already.
            profile += np.clip(median(month[-24:] - profile[-24:]), -smooth.step, smooth.step)
            shift = steps[number] - np.clip(profile[0] - profile[-1], -smooth.step / 2, smooth.step / 2)
        if witness is not None and abs(values[start] - witness[start]) < abs(shift) / 3:
            continue
        later = slice(number + 1, number + _LASTING_HOURS_IF_GROSS)
        off = values[places[later]] - profile[(places[later] - start) % smooth.period]
        back = (off / shift < 0.25) | ((steps[later] / shift < -0.55) & (off / shift < 0.9))
        back &= np.abs(off) < smooth.gross
        end = int(places[number + np.append(back, True).argmax()]) + 1
        place = min(end, _accepted_from(credible, start, abs(shift) > smooth.gross))
        credible[start:place] = np.nan
        yield start, place, shift


def _is_odd_step(month: Floats, step: float, smooth: _Smoothness) -> bool:
    steps = np.diff(month)[::-1]
    # The hours on either side count too, since a clock change moves the day's course.
    alike = taken(steps, 23 + np.arange(-1, 2) + 24 * np.arange(28)[:, None])
    beyond = max(step - present(alike).max(initial=0), present(alike).min(initial=0) - step)
    if smooth is _LOAD and step < 0:
        # Where rooftop solar takes noon's load towards zero, a small fall is a large share of it.
        beyond *= min(np.exp(month[-1] - median(month)) * 1.4, 1)
    if beyond > smooth.step:
        bends = np.abs(present(np.diff(steps)))
        if beyond > min(1.5 * np.quantile(bends, 0.99) if len(bends) else 0, 1.6 * smooth.step):
            return True
    # A few odd steps at this hour do not make another one usual.
    return bool(beyond > smooth.step / 2 and abs(step - median(alike[:7, 1])) > 1.9 * smooth.step)


def _profile(values: Floats, start: int, period: int) -> Floats:
    """The usual course of the week or the day that begins at `start`: the median of the last three."""
    past = np.sort(taken(values, start + np.arange(period) - period * np.arange(1, 4)[:, None]), axis=0)
    profile = np.where(np.isnan(past[2]), (past[0] + np.fmax(past[0], past[1])) / 2, past[1])
    return np.where(np.isnan(profile), median(values[max(start - 4 * _WEEK, 0) : start]), profile)


def wind_shift(case: Case) -> Iterator[Finding]:
    """A fleet's output does not change tenfold in an hour, unless it is curtailed. A forecast never does."""
    values, peaks = case.values, earlier_peaks(case.values, case.first_hour, 91, 14)
    before = np.append(np.nan, values[:-1])
    factor = np.full(len(values), 100 if case.variable.kind is Kind.ACTUAL else 25)
    if case.variable.kind is not Kind.ACTUAL:
        # An accident to a forecast strikes a whole day.
        factor[case.day_starts[(case.day_starts >= 0) & (case.day_starts < len(values))]] = 7
    falls = (values > 0) & (values < before / factor) & (before > 0.15 * peaks)
    rises = (
        (values > 7 * before) & (before > 0.02 * peaks) & (values > np.where(factor == 7, 0.3, 0.7) * peaks)
    )
    place = -1
    for start in np.flatnonzero((falls | rises) & (peaks >= _LEAST_MW)).tolist():
        ratio = values[start] / before[start]
        if start <= place or (
            case.witness is not None and 1 / 3 < values[start] / (case.witness[start] or 1) < 3
        ):
            continue
        rest, earlier = values[start + 1 : start + _LASTING_HOURS], before[start + 1 : start + _LASTING_HOURS]
        if ratio < 1:
            back = (rest > 4 * earlier + ratio * peaks[start] / 10) | (rest > 2 * ratio * peaks[start])
        else:
            back = (rest < earlier / 4) | (rest < peaks[start] / 10)
        place = start + 1 + int(np.append(back, True).argmax())
        if 1 / 30 < ratio < 30:
            place = min(place, case.day_around(start)[1])
        yield Finding(start, place, f"is {times_off(ratio)}")


def wind_speed_shift(case: Case) -> Iterator[Finding]:
    """In km/h the wind triples in an hour, and soon passes the year's storms. A squall only triples."""
    values, peaks = case.values, earlier_peaks(case.values, case.first_hour, 365, 28)
    before, place = np.append(np.nan, values[:-1]), 0
    beyond = values > 1.3 * peaks
    for start in np.flatnonzero((values > 2.5 * before) & (before >= 0.8)).tolist() if beyond.any() else ():
        if start < place or not beyond[start : start + 72].any():
            continue
        stop = start + _LASTING_HOURS
        end = start + int(np.append(before[start:stop] > 2.3 * values[start:stop], True).argmax())
        above = np.flatnonzero(values[start : min(end, start + 72)] > 1.3 * peaks[start])
        if len(above) >= 3:
            place = end
            yield Finding(start, end, "is about 3.6 times too high, as if in km/h", start + int(above[2]))


def fuel_shift(case: Case) -> Iterator[Finding]:
    """Gas has doubled overnight, and halved. A fivefold change is a slipped decimal mark or another unit."""
    places = np.flatnonzero(~np.isnan(case.values))
    closes = case.values[places]
    changes = np.flatnonzero(np.diff(closes, prepend=np.nan) != 0)
    last, since = np.nan, None
    for number, following in zip(changes.tolist(), [*changes[1:].tolist(), len(places)], strict=False):
        close, start, end = closes[number], int(places[number]), int(places[following - 1]) + 1
        if close > 0 and not (close > 5 * last or close < last / 5):
            last, since = close, None
            continue
        since = start if since is None else since
        if close > 0 and start >= _accepted_from(case.values, since, gross=True):
            last, since = close, None
        else:
            yield Finding(start, end, f"is {figure(close)}" + f", after {figure(last)}" * bool(last > 0))
