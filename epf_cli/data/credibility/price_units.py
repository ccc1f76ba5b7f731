"""The rule against prices in another unit or currency, or with their signs flipped.

Such an accident multiplies a whole day by one factor. Real prices fall to a tenth overnight too, so the
level alone proves nothing. The proof is either in the decimals, or in a step at midnight after which the
day, once divided by the factor, looks like a usual one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from epf_cli.data.column import Flags, Floats
from epf_cli.data.credibility.case import DAY, MONTH, WEEK, Case, Finding, median, values_at, without_gaps
from epf_cli.data.credibility.wording import times_off

# Below this a price is next to nothing, and whatever it does is no sign of an accident.
SUBSTANTIAL_PRICE = 15
WHOLE_DAY_HOURS = 20
# Prices are quoted to the cent, so an hour's mean of four quarters is a multiple of a quarter of a cent.
CENT, TICK = 0.01, 0.0025
POWERS_OF_TEN = (10, 100, 1000)
# The strongest currencies that are confused with the euro are the zloty and the leu, at 4 to 5.
LEAST_EXCHANGE_RATE = 3.2
# Without proof from the decimals, a new level is accepted after this many days.
_MOST_DAYS_UNPROVEN = 14
# Levels that differ by less than the first factor count as alike, and by more than the second as a leap.
_ALIKE, _LEAP = 3.5, 7
_ROUNDING_ERROR, _LEAST_DISTINCT_PRICES = 0.02, 12
# A day must lie this far beyond all of the last four weeks: with a step at midnight, and without one.
_BEYOND_RECENT, _FAR_BEYOND_RECENT = 1.6, 4.5
# Corrected, it may differ from the most similar recent day by these shares of its level. A fall must match
# more closely than a rise, since falls are common in real prices.
_MISMATCH_OF_A_FALL, _MISMATCH_OF_A_RISE, _MISMATCH_WITHOUT_A_STEP = 0.3, 0.4, 0.2
_SMOOTH_MIDNIGHT = 0.35


class _Scaled(NamedTuple):
    """The prices from `start` up to `end` are `factor` times what they should be."""

    start: int
    end: int
    factor: float


def wrong_unit(case: Case) -> Iterator[Finding]:
    """Whole days that are off by one factor, and hours whose decimals show that they are.

    >>> prices = np.round(90 + 30 * np.sin(np.arange(15 * 24) * 2 * np.pi / 24), 2)
    >>> prices[-24:] *= 7.46  # Danish kroner
    >>> list(wrong_unit(Case("price", prices)))
    [Finding(start=336, end=360, reason='is about 8.2 times too high, as if in another unit or currency')]
    """
    credible, starts = case.values.copy(), case.day_starts.clip(0, len(case.values))
    factor, days_unproven = None, 0
    for day, is_suspect in enumerate(_suspect_days(credible, starts).tolist()):
        start, end = int(starts[day]), int(starts[day + 1])
        if not (factor or is_suspect) or not np.nansum(np.abs(credible[start:end])):
            continue
        if found := _by_decimals(credible, start, end):
            days_unproven = 0
        elif not factor:
            found, days_unproven = _by_shape(case, credible, start, end), 1
        elif days_unproven < _MOST_DAYS_UNPROVEN and _is_still_off(case, credible, start, end, factor):
            found, days_unproven = _Scaled(start, end, factor), days_unproven + 1
        factor = found.factor if found and found.end == end else None
        if found:
            credible[found.start : found.end] = np.nan
            yield Finding(found.start, found.end, _reason(found.factor))


def off_tick(prices: Floats, tick: float = TICK) -> Flags:
    """Which prices are no multiple of `tick`."""
    ticks = prices / tick
    return np.asarray(np.abs(ticks - np.round(ticks)) > _ROUNDING_ERROR)


def _reason(factor: float) -> str:
    if factor < 0:
        return "is the mirror image of a usual day, as if its signs were flipped"
    return f"is {times_off(factor)}, as if in another unit or currency"


def _suspect_days(prices: Floats, starts: np.ndarray) -> Flags:
    """A quick screen for the days that break with the day before. Only those are looked at closely."""

    def daily_sums(values: np.ndarray) -> Floats:
        return np.add.reduceat(np.append(np.nan_to_num(values), 0), starts)[:-1]

    levels = daily_sums(np.abs(prices)) / np.maximum(daily_sums(~np.isnan(prices)), 1)
    levels_before, odd_decimals = np.append(0, levels[:-1]), daily_sums(off_tick(prices))
    first, last = np.abs(values_at(prices, starts[:-1])), np.abs(values_at(prices, starts[:-1] - 1))
    falls = (levels < levels_before / 2) & (first < last / _ALIKE) & (last >= SUBSTANTIAL_PRICE)
    rises = (levels > levels_before) & (first > LEAST_EXCHANGE_RATE * last) & (last >= SUBSTANTIAL_PRICE)
    leaps = (levels < levels_before / _LEAP) | (levels > _LEAP * np.maximum(levels_before, SUBSTANTIAL_PRICE))
    is_negative = daily_sums(prices) < -SUBSTANTIAL_PRICE * DAY / 2
    new_decimals = odd_decimals > _ALIKE * np.append(0, odd_decimals[:-1])
    return np.asarray(falls | rises | leaps | new_decimals | is_negative | (levels_before == 0))


def _last_credible_week(prices: Floats, start: int) -> Floats:
    """The last week's worth of credible prices, even if a long accident lies between."""
    return without_gaps(prices[max(start - 5 * MONTH, 0) : start])[-WEEK:]


def _by_decimals(prices: Floats, start: int, end: int) -> _Scaled | None:
    """Dividing by ten gives a price one decimal more than any before it. Multiplying takes one away."""
    day, past = prices[start:end], _last_credible_week(prices, start)
    if len(past) < 2 * DAY or off_tick(past).mean() > _ROUNDING_ERROR:
        return None
    usual, odd = float(np.abs(past).mean()), np.flatnonzero(off_tick(day))
    if not len(odd):
        level, distinct = _mean_size(day), np.unique(without_gaps(day))
        factors = [factor for factor in POWERS_OF_TEN if not off_tick(distinct, factor * CENT).any()]
        had_cents = off_tick(past, 10 * CENT).mean() > 1 / 2
        if factors and had_cents and len(distinct) >= _LEAST_DISTINCT_PRICES and level > 3 * usual:
            return _Scaled(start, end, min(factors, key=lambda factor: abs(np.log(level / factor / usual))))
        return None
    divisor = next((power for power in POWERS_OF_TEN if not off_tick(day * power).any()), None)
    if divisor is None:
        return None
    # One value in five keeps to the tick by chance, so the stretch takes in the like on either side.
    sizes, first, last = np.abs(day) + usual / divisor / 9, odd[0], odd[-1]
    while first > 0 and abs(day[first - 1]) <= 3 * sizes[first]:
        first -= 1
    while last < len(day) - 1 and abs(day[last + 1]) <= 3 * sizes[last]:
        last += 1
    is_low = _mean_size(day[first : last + 1]) < usual / 2
    return _Scaled(start + int(first), start + int(last) + 1, 1 / divisor) if is_low else None


def _by_shape(case: Case, prices: Floats, start: int, end: int) -> _Scaled | None:
    """As it stands the day is unlike any of the last four weeks. Divided by some factor, it fits in."""
    day, last = prices[start:end], float(values_at(prices, start - 1))
    recent = values_at(prices, start + np.arange(len(day)) - np.arange(DAY, MONTH + 1, DAY)[:, None])
    recent = recent[np.isfinite(recent + day).sum(axis=1) >= WHOLE_DAY_HOURS]
    if len(recent) < WEEK // DAY or np.ptp(without_gaps(day)) == 0:
        return None
    factors = [*(1 / power for power in POWERS_OF_TEN), *POWERS_OF_TEN]
    if last >= SUBSTANTIAL_PRICE and day[0] / last >= LEAST_EXCHANGE_RATE:
        factors.insert(0, float(day[0] / last))
    if median(day) < -SUBSTANTIAL_PRICE:
        factors.append(-1)
    size, exaa = (
        _mean_size(day),
        np.nan if case.expected is None else case.expected[start:end],
    )
    for factor in (factor for factor in factors if size / abs(factor) >= SUBSTANTIAL_PRICE):
        if np.isfinite(exaa + day).sum() >= WHOLE_DAY_HOURS:
            # EXAA prices the same day, and so settles the matter either way.
            as_it_stands, corrected = (_mean_size(one - exaa) for one in (day, day / factor))
            is_off = bool(_ALIKE * corrected < min(as_it_stands, size / abs(factor)))
        else:
            is_off = _fits_in_once_divided(day, factor, last, recent)
        if is_off:
            return _Scaled(start, end, factor)
    return None


def _fits_in_once_divided(day: Floats, factor: float, last: float, recent: Floats) -> bool:
    """`last` is the price before midnight, and `recent` has a row for each of the days before."""
    size, recent_sizes = _mean_size(day), _mean_size(recent)

    def mismatch(prices: Floats) -> float:
        return float(np.min(_mean_size(prices - recent) / np.fmax(recent_sizes, size / abs(factor))))

    first = day[0] / factor
    follows_on = abs(last) >= SUBSTANTIAL_PRICE and abs(first - last) < _SMOOTH_MIDNIGHT * max(
        abs(first), abs(last)
    )
    if factor < 0:
        # A day that is really below zero still has its peaks where the other days have theirs.
        usual_shape = np.nansum(recent - np.nanmean(recent, axis=1, keepdims=True), axis=0)
        is_upside_down = np.nansum((day - np.nanmean(day)) * usual_shape) < 0
        return bool(is_upside_down and follows_on) or mismatch(-day) < _MISMATCH_WITHOUT_A_STEP
    beyond = recent_sizes.min() / size if factor < 1 else size / recent_sizes.max()
    if beyond <= _BEYOND_RECENT:
        return False
    if not follows_on:
        is_far = beyond > _FAR_BEYOND_RECENT and len(recent) == MONTH // DAY
        return is_far and mismatch(day / factor) < _MISMATCH_WITHOUT_A_STEP
    if factor < 1:
        return mismatch(day / factor) < _MISMATCH_OF_A_FALL
    # A shock to the cost of fuel adds the same to every hour, while a wrong unit multiplies the swings too.
    swings_grew = np.nanstd(day) > _BEYOND_RECENT * np.median(np.nanstd(recent, axis=1))
    return bool(swings_grew and mismatch(day / factor) < _MISMATCH_OF_A_RISE)


def _mean_size(prices: Floats) -> Floats:
    """The mean absolute value along the last axis, without the gaps."""
    known = ~np.isnan(prices)
    return np.asarray(np.abs(prices).sum(axis=-1, where=known) / known.sum(axis=-1))


def _is_still_off(case: Case, credible: Floats, start: int, end: int, factor: float) -> bool:
    """The day after one in another unit is in it too, unless its level or a step at midnight ends that."""
    day = without_gaps(credible[start:end])
    if factor < 0:
        return bool(day.mean() < 0 and not case.at(start) > 0 > case.at(start - 1))
    first, last = abs(case.at(start)), abs(case.at(start - 1))
    level, usual = np.abs(day).mean(), np.abs(_last_credible_week(credible, start)).mean()
    if factor < 1:
        return bool(level < _ALIKE * factor * usual and not first > _ALIKE * last + factor * usual)
    room = min(_ALIKE, np.sqrt(factor))
    return bool(level > factor * usual / room and not last > room * first + usual)
