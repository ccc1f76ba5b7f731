"""Accidents of prices.

Real prices do nearly anything: they reach the auction's limits, stay at zero for hours, and fall to a tenth
overnight. So no price is doubted for being extreme, but only where it bears the marks of a known accident.
"""

from collections.abc import Iterator
from datetime import date

import numpy as np

from epf_cli.data.column import Flags, Floats
from epf_cli.data.credibility.case import (
    Case,
    Finding,
    constant_runs,
    figure,
    median,
    present,
    stretches,
    taken,
    times_off,
)
from epf_cli.market import auction, clock

_WEEK, _MONTH = 7 * 24, 28 * 24
# The limits widen in steps of a quarter or less, so a price beyond the known ones may be real. It gets as
# much room again as the limit is from zero, and at least this.
_LEAST_ROOM = 500
# Where the limits are not known. Texas in 2021 saw 400 times the usual price.
_TIMES_THE_RECENT_PEAK = 500
# Below this a price is next to nothing, and whatever it does is no sign of an accident.
_SUBSTANTIAL = 15
_WHOLE_DAY_HOURS = 20
_EVENING, _NIGHT_FROM, _NIGHT_UNTIL = (19, 20, 21), 22, 5
# Prices are quoted to the cent, so an hour's mean of four quarters is a multiple of this.
_CENT, _TICK = 0.01, 0.0025
_FACTORS = (10, 100, 1000)
_LONGEST_UNPROVEN_DAYS, _TARIFF_HOURS = 14, 72
_LEAP, _ROUND_BID = 6.5, 100


def beyond_limits(case: Case) -> Iterator[Finding]:
    """Such as 99,999 for a missing value."""
    # Limits only ever widen, and the newest ones serve for all days, so that no verdict hangs on the span.
    floor, ceiling = auction.price_limits(case.market, date.max)
    cells = case.values[:, None] if case.quarters is None else np.column_stack([case.values, case.quarters])
    outside = (cells < floor - max(abs(floor), _LEAST_ROOM)) | (
        cells > ceiling + max(abs(ceiling), _LEAST_ROOM)
    )
    beyond = outside.sum(axis=1) > 0
    if np.isinf(floor) or np.isinf(ceiling):
        for place in np.flatnonzero(np.abs(case.values) > _TIMES_THE_RECENT_PEAK * _SUBSTANTIAL).tolist():
            beyond[place] |= abs(case.values[place]) > _TIMES_THE_RECENT_PEAK * median(
                np.abs(case.before(place, _MONTH))
            )
    for start, end in {case.day_around(place) for place in np.flatnonzero(beyond).tolist()}:
        # Whole numbers only: the day has lost its decimal marks, and its cheap hours are wrong too.
        day = slice(max(start, 0), end)
        beyond[day] |= (
            not _off_tick(case.values[day], 0.25).any() and _off_tick(case.before(start, _WEEK), 1).any()
        )
    for start, end in stretches(beyond):
        worst = float(cells[start:end].take(np.nanargmax(np.abs(cells[start:end]))))
        yield Finding(start, end, f"is {figure(worst)}, far beyond what an auction can give", impossible=True)


def wrong_unit(case: Case) -> Iterator[Finding]:
    """Whole days in another unit, such as ct/kWh, and hours whose decimals show that they are."""
    values, starts = case.values.copy(), case.day_starts.clip(0, len(case.values))
    levels = _day_levels(values, starts)
    off_tick = np.add.reduceat(np.append(_off_tick(values), False), starts)[:-1]
    before, firsts, lasts = (
        np.append(np.nan, levels[:-1]),
        taken(values, starts[:-1]),
        taken(values, starts[:-1] - 1),
    )
    # Only a day that breaks with the one before is looked at closely.
    suspect = (levels < before / 2) & (np.abs(firsts) < np.abs(lasts) / 5) & (np.abs(lasts) >= _SUBSTANTIAL)
    suspect |= (levels > 3 * before) & (np.abs(firsts) > 5 * np.abs(lasts)) & (levels > 8 * _SUBSTANTIAL)
    suspect |= (levels < before / 7) | (levels > 7 * np.maximum(before, _SUBSTANTIAL)) | np.isnan(before)
    suspect |= (off_tick > 0) & (np.append(0, off_tick[:-1]) < off_tick / 4)
    factor, days_unproven = None, 0
    for day in np.flatnonzero(~np.isnan(levels)).tolist():
        if not (factor or suspect[day]):
            continue
        start, end = int(starts[day]), int(starts[day + 1])
        found = _by_decimals(values, start, end)
        days_unproven = 0 if found else days_unproven + 1
        if not found and factor and days_unproven <= _LONGEST_UNPROVEN_DAYS:
            found = _still_off(case, values, start, end, factor)
        if not found and not factor:
            found, days_unproven = _by_shape(case, values, start, end), 1
        factor = found[2] if found and found[1] == end else None
        if found:
            values[found[0] : found[1]] = np.nan
            yield Finding(found[0], found[1], f"is {times_off(found[2])}, as if in another unit")


def _day_levels(values: Floats, starts: np.ndarray) -> Floats:
    sizes = np.append(np.abs(values), np.nan)
    totals, counts = (np.add.reduceat(part, starts)[:-1] for part in (np.nan_to_num(sizes), ~np.isnan(sizes)))
    return np.where((counts > 0) & (totals > 0), totals / np.maximum(counts, 1), np.nan)


def _off_tick(values: Floats, tick: float = _TICK) -> Flags:
    ticks = values / tick
    return np.asarray(np.abs(ticks - np.round(ticks)) > 0.02)


def _credible_past(values: Floats, start: int, hours: int) -> Floats:
    """The last so many credible prices, however long ago they were."""
    return present(values[max(start - 5 * _MONTH, 0) : start])[-hours:]


def _by_decimals(values: Floats, start: int, end: int) -> tuple[int, int, float] | None:
    """Dividing by ten gives a price one decimal more than any before it. Multiplying takes one away."""
    day, past = values[start:end], _credible_past(values, start, _WEEK)
    if len(past) < 48 or _off_tick(past).mean() > 0.02:
        return None
    usual, odd = float(np.abs(past).mean()), np.flatnonzero(_off_tick(day))
    if not len(odd):
        level, distinct = np.abs(present(day)).mean(), np.unique(present(day))
        coarse = [factor for factor in _FACTORS if not _off_tick(distinct, factor / 100).any()]
        if coarse and len(distinct) >= 12 and level > 3 * usual and _off_tick(past, 0.1).mean() > 0.5:
            return start, end, min(coarse, key=lambda factor: abs(np.log(level / factor / usual)))
        return None
    factor = next((factor for factor in _FACTORS if not _off_tick(day * factor).any()), None)
    if factor is None:
        return None
    # One value in five keeps to the tick by chance, so the stretch takes in its like on either side.
    first, last = odd[0], odd[-1]
    while first > 0 and abs(day[first - 1]) <= 3 * abs(day[first]) + usual / factor / 3:
        first -= 1
    while last < len(day) - 1 and abs(day[last + 1]) <= 3 * abs(day[last]) + usual / factor / 3:
        last += 1
    if np.abs(present(day[first : last + 1])).mean() > 0.45 * usual:
        return None
    return start + int(first), start + int(last) + 1, 1 / factor


def _by_shape(case: Case, values: Floats, start: int, end: int) -> tuple[int, int, float] | None:
    """Scaled back, the day follows on from the last price and resembles a recent day. As it is, neither."""
    day = values[start:end]
    recent = taken(values, start + np.arange(len(day)) - 24 * np.arange(1, 29)[:, None])
    recent = recent[np.isfinite(recent + day).sum(axis=1) >= _WHOLE_DAY_HOURS]
    if len(recent) < 7 or np.ptp(present(day)) == 0:
        return None
    sizes = np.nanmean(np.abs(recent), axis=1)
    expected = None if case.witness is None else case.witness[start:end]
    size = np.abs(present(day)).mean()
    for factor in (*(1 / np.array(_FACTORS)), *_FACTORS):
        mended, level = day / factor, size / factor
        if level < _SUBSTANTIAL:
            continue
        if expected is not None and np.isfinite(expected + day).sum() >= _WHOLE_DAY_HOURS:
            if np.nanmean(np.abs(mended - expected)) < min(np.nanmean(np.abs(day - expected)) / 3, level / 3):
                return start, end, factor
            continue
        unseen = sizes.min() / size if factor < 1 else size / sizes.max()
        if unseen <= 1.6:
            continue
        unlikeness = np.min(np.nanmean(np.abs(mended - recent), axis=1) / np.fmax(sizes, level))
        last = float(taken(values, start - 1))
        step = abs(mended[0] - last) / max(abs(mended[0]), abs(last), _SUBSTANTIAL)
        joins = step < 0.35 and abs(last) >= _SUBSTANTIAL
        if (joins and unlikeness < 0.3) or (unlikeness < 0.2 and unseen > 4.5 and len(recent) == 28):
            return start, end, factor
    return None


def _still_off(
    case: Case, values: Floats, start: int, end: int, factor: float
) -> tuple[int, int, float] | None:
    """The day after one in another unit is in it too, unless the price has jumped back."""
    first, last = abs(case.at(start)), abs(case.at(start - 1))
    usual = np.abs(_credible_past(values, start, _WEEK)).mean()
    level = np.abs(present(values[start:end])).mean()
    if factor < 1:
        off = level < 3.5 * factor * usual and not first > 4 * last + factor * usual
    else:
        off = level > factor * usual / 3.5 and not last > 4 * first + usual
    return (start, end, factor) if off else None


def slipped_decimal(case: Case) -> Iterator[Finding]:
    """A few prices ten or a hundred times as high as those around them. A real spike has shoulders."""
    found = list(_slips(case, case.values, 1))
    if case.quarters is not None:
        starts = {one.start for one in found}
        found += [one for one in _slips(case, _by_quarter(case), 4) if one.start not in starts]
    yield from found


def _by_quarter(case: Case) -> Floats:
    """NaN where a price was hourly, or has been set aside."""
    assert case.quarters is not None
    return np.where(np.isnan(case.values)[:, None], np.nan, case.quarters).ravel()


def _slips(case: Case, values: Floats, per_hour: int) -> Iterator[Finding]:
    leaps = (values[1:] > _LEAP * values[:-1]) & (values[:-1] >= _SUBSTANTIAL)
    for start in (np.flatnonzero(leaps) + 1).tolist():
        hour, end = start // per_hour, start + 1
        day_start, day_end = case.day_around(hour)
        last = min(day_end * per_hour, len(values))
        while end < last and values[end] > values[end - 1] / 4:
            end += 1
        first, before = values[start], values[start - 1]
        month = present(values[max(start - per_hour * _MONTH, 0) : start])
        has_shoulder = end < last and values[end - 1] < _LEAP * abs(values[end])
        # A short or decoupled market does leap to a round bid, or to the limit, within an hour.
        is_round = abs(first - _ROUND_BID * round(first / _ROUND_BID)) <= 1
        if has_shoulder or (is_round and first <= _limits(case, hour)[1]):
            continue
        factor = next((factor for factor in _FACTORS if 0.7 < first / factor / before < 1.35), None)
        tick = _TICK if _off_tick(month, _CENT).any() else _CENT
        shifted = factor and not _off_tick(values[start:end] / factor, tick).any()
        at_night = not _NIGHT_UNTIL <= hour - day_start < _NIGHT_FROM
        if (shifted and first > 1.5 * np.quantile(np.abs(month), 0.9)) or (
            at_night and first > max(20 * before, 2 * month.max())
        ):
            reason = f"leaps from {figure(before)} to {figure(first)}, as if a decimal mark had slipped"
            yield Finding(hour, -(-end // per_hour), reason)


def blank_quarters(case: Case) -> Iterator[Finding]:
    """Zeros that an hour's mean hides: in the last quarters of a day, or in all but each hour's first."""
    if case.quarters is None:
        return
    values = _by_quarter(case)
    by_hour = values.reshape(-1, 4)
    for start, end in stretches(((by_hour[:, 1:] == 0).sum(axis=1) == 3) & (by_hour[:, 0] != 0)):
        for day_start, day_end in sorted({case.day_around(hour) for hour in range(start, end)}):
            first, last = max(start, day_start), min(end, day_end)
            if (np.abs(by_hour[first:last, 0]) >= _SUBSTANTIAL).sum() >= 3:
                yield Finding(first, last, "is 0 in all but each hour's first quarter")
    for start, end in stretches((values == 0) & (np.arange(len(values)) > 0)):
        day_end = case.day_around(start // 4)[1]
        ends_the_day = end >= 4 * day_end or np.isnan(taken(values, end))
        cliff = max(_SUBSTANTIAL, 0.3 * median(np.abs(case.before(start // 4, _WEEK))))
        if min(end, 4 * day_end) - start >= 3 and ends_the_day and values[start - 1] > cliff:
            yield Finding(start // 4, min(-(-end // 4), day_end), "falls to 0 and stays there, as blanks do")


def _limits(case: Case, place: int) -> tuple[float, float]:
    day = clock.market_day(clock.hour_start(case.first_hour + place), case.market.timezone)
    return auction.price_limits(case.market, day)


def placeholders(case: Case) -> Iterator[Finding]:
    """One price over and over: zeros for blanks, or a value filled forward."""
    for start, end in constant_runs(case.values, 2):
        value = float(case.values[start])
        if end - start < (10 if value else 6) and (value or not abs(case.at(start - 1)) > _SUBSTANTIAL):
            continue
        # Days are published one by one, so the run is judged as it stood at the end of each.
        day_start, day_end = case.day_around(start)
        while day_start < end and not _is_placeholder(case, start, min(end, day_end), day_start, day_end):
            day_start, day_end = case.day_around(day_end) if day_end < end else (end, end)
        if day_start >= end:
            continue
        reason = f"stands still at {figure(value)}, as a placeholder does"
        if len(case.before(start, start)) or end <= start + _TARIFF_HOURS:
            yield Finding(start, end, reason, day_start)
            continue
        # A price that has never moved is taken for a tariff after three days, until it does move.
        yield Finding(start, start + _TARIFF_HOURS, reason, day_start)
        moves = np.flatnonzero(np.abs(case.values[end:] - value) > 0)
        if len(moves):
            yield Finding(start + _TARIFF_HOURS, end, reason, end + int(moves[0]))


def _is_placeholder(case: Case, start: int, end: int, day_start: int, day_end: int) -> bool:
    """Whether a run of one price is one, as far as it goes on this day."""
    value, length = float(case.values[start]), end - start
    hours_of_the_day = len(present(case.values[max(day_start, 0) : day_end]))
    if end - max(start, day_start) >= hours_of_the_day >= _WHOLE_DAY_HOURS:
        return True
    places = np.arange(max(start, end - 24), end)
    week_before = case.at(start + (places - start) % 24 - 24 * np.arange(1, 8)[:, None])
    usual = np.median(np.nan_to_num(np.abs(week_before)), axis=0).max()
    if usual < _SUBSTANTIAL:
        return False
    through_evening = np.isin(places - day_start, _EVENING).sum() >= 2
    if value:
        filled_forward = length >= 11 and through_evening and _SUBSTANTIAL <= value < _limits(case, start)[1]
        return bool(length >= _WHOLE_DAY_HOURS or filled_forward)
    # A real price drifts down to zero and hovers there, at night or around noon.
    cliff = max(_SUBSTANTIAL, 0.3 * usual)
    after = float(case.at(end)) if end < day_end else np.nan
    falls, rises = abs(case.at(start - 1)) > cliff, abs(after) > cliff
    return bool(
        length >= 23
        or (through_evening and length >= 6 and usual >= 2 * _SUBSTANTIAL)
        or (falls and np.isnan(after) and length >= 2)
        or (falls and rises and length >= 4)
        or ((falls or rises) and length >= 12)
    )


RULES = (beyond_limits, wrong_unit, slipped_decimal, placeholders, blank_quarters)
