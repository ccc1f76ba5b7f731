"""Rules for prices.

Real prices do nearly anything: they reach the auction's limits, stay at zero for hours, and fall to a tenth
overnight. So no price is doubted for being extreme, but only where it bears the marks of a known accident.
"""

from collections.abc import Iterator
from datetime import date

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.credibility.case import (
    DAY,
    MONTH,
    WEEK,
    Case,
    Finding,
    constant_runs,
    median,
    stretches,
    values_at,
    without_gaps,
)
from epf_cli.data.credibility.price_units import (
    CENT,
    POWERS_OF_TEN,
    SUBSTANTIAL_PRICE,
    TICK,
    WHOLE_DAY_HOURS,
    off_tick,
)
from epf_cli.data.credibility.wording import figure
from epf_cli.market import auction, clock

# The limits widen in steps of a quarter or less, so a price beyond the known ones may be real. It gets as
# much room again as the limit is from zero, and at least this.
_LEAST_ROOM = 500
# Where the limits are not known. Texas in 2021 saw 400 times the usual price.
_TIMES_THE_USUAL_PRICE = 500
# A tenfold price is at least the first factor above the one before. Corrected, it is within the other two.
_LEAP, _LOWEST_RATIO, _HIGHEST_RATIO = 6.5, 0.7, 1.35
_ROUND_BID = 100
# Hours of the market day.
_SUNRISE, _AFTERNOON, _SUNSET = 6, 16, 21
_EVENING_PEAK = (19, 20, 21)
# A price that falls to zero from this share of its usual level has not drifted there.
_CLIFF = 0.3
_HALF_A_DAY, _TARIFF_HOURS = 12, 3 * DAY
_FILLED_FORWARD_HOURS, _ZEROS_BETWEEN_CLIFFS, _ZEROS_INTO_THE_EVENING, _ZERO_QUARTERS = 11, 4, 6, 3


def beyond_limits(case: Case) -> Iterator[Finding]:
    """Prices that no auction can give, such as 99,999 for a missing value."""
    # Limits only ever widen, and the newest ones serve for all days, so that no finding depends on the span.
    floor, ceiling = auction.price_limits(case.market, date.max)
    lowest, highest = floor - max(abs(floor), _LEAST_ROOM), ceiling + max(abs(ceiling), _LEAST_ROOM)
    cells = case.values[:, None] if case.quarters is None else np.column_stack([case.values, case.quarters])
    beyond = ((cells < lowest) | (cells > highest)).sum(axis=1) > 0
    if np.isinf(floor) or np.isinf(ceiling):
        sizes = np.abs(case.values)
        for hour in np.flatnonzero(sizes > _TIMES_THE_USUAL_PRICE * SUBSTANTIAL_PRICE).tolist():
            beyond[hour] |= sizes[hour] > _TIMES_THE_USUAL_PRICE * median(np.abs(case.before(hour, MONTH)))
    for start, end in {case.day_around(hour) for hour in np.flatnonzero(beyond).tolist()}:
        # A day of whole numbers has lost its decimal marks, so its cheap hours are wrong too.
        day = slice(max(start, 0), end)
        if not off_tick(case.values[day], TICK / CENT).any() and off_tick(case.before(start, WEEK), 1).any():
            beyond[day] = True
    for start, end in stretches(beyond):
        worst = float(cells[start:end].take(np.nanargmax(np.abs(cells[start:end]))))
        yield Finding(start, end, f"is {figure(worst)}, far beyond what an auction can give", impossible=True)


def slipped_decimal(case: Case) -> Iterator[Finding]:
    """A few prices ten or a hundred times as high as those around them. A real spike builds up and ebbs."""
    found = {one.start: one for one in _slips(case, _quarter_prices(case), per_hour=4)}
    found |= {one.start: one for one in _slips(case, case.values, per_hour=1)}
    yield from found.values()


def _slips(case: Case, prices: Floats, per_hour: int) -> Iterator[Finding]:
    leaps = (prices[1:] > _LEAP * prices[:-1]) & (prices[:-1] >= SUBSTANTIAL_PRICE)
    for start in (np.flatnonzero(leaps) + 1).tolist():
        first, before, hour, end = prices[start], prices[start - 1], start // per_hour, start + 1
        last = min(case.day_around(hour)[1] * per_hour, len(prices))
        while end < last and prices[end] > prices[end - 1] / 4:
            end += 1
        ebbs = end < last and prices[end - 1] < _LEAP * abs(prices[end])
        # A short or decoupled market does leap to a round bid, or to the limit, within an hour.
        is_round = abs(first - _ROUND_BID * round(first / _ROUND_BID)) <= 1
        if ebbs or (is_round and first <= _ceiling(case, hour)):
            continue
        month = without_gaps(prices[max(start - per_hour * MONTH, 0) : start])
        tick = TICK if off_tick(month, CENT).any() else CENT
        is_shifted = first > 1.5 * np.quantile(np.abs(month), 0.9) and any(
            _LOWEST_RATIO < first / power / before < _HIGHEST_RATIO
            and not off_tick(prices[start:end] / power, tick).any()
            for power in POWERS_OF_TEN
        )
        if is_shifted:
            reason = f"leaps from {figure(before)} to {figure(first)}, as if a decimal mark had slipped"
            yield Finding(hour, -(-end // per_hour), reason)


def repeated_price(case: Case) -> Iterator[Finding]:
    """One price over and over: zeros for blanks, or a value that was filled forward.

    >>> prices = np.round(90 + 30 * np.sin(np.arange(9 * 24)), 2)
    >>> prices[7 * 24 + 9 : 7 * 24 + 17] = 0  # A sunny midday passes.
    >>> prices[-6:] = 0
    >>> list(repeated_price(Case("price", prices)))
    [Finding(start=210, end=216, reason='stands still at 0, as a placeholder does')]
    """
    for start, end in constant_runs(case.values, 2):
        price = float(case.values[start])
        if price and end - start < _FILLED_FORWARD_HOURS:
            continue
        # Days are published one by one, so the run is checked as it stood at the end of each.
        day_start, day_end = case.day_around(start)
        while day_start < end and not _is_placeholder(case, start, min(end, day_end), day_start, day_end):
            day_start, day_end = case.day_around(day_end) if day_end < end else (end, end)
        if day_start >= end:
            continue
        reason = f"stands still at {figure(price)}, as a placeholder does"
        if len(case.before(start, start)) or end <= start + _TARIFF_HOURS:
            yield Finding(start, end, reason, day_start)
            continue
        # A price that has never moved is taken for a tariff after three days, until it does move.
        yield Finding(start, start + _TARIFF_HOURS, reason, day_start)
        if len(moves := np.flatnonzero(np.abs(case.values[end:] - price) > 0)):
            yield Finding(start + _TARIFF_HOURS, end, reason, end + int(moves[0]))


def _is_placeholder(case: Case, start: int, end: int, day_start: int, day_end: int) -> bool:
    """Whether a run of one price is a placeholder, as far as it goes on the day from `day_start`."""
    price, hours = float(case.values[start]), end - start
    if price == 0 and _SUNRISE <= start - day_start < _AFTERNOON and end - day_start <= _SUNSET:
        return False
    if end - max(start, day_start) >= len(case.before(day_end, day_end - day_start)) >= WHOLE_DAY_HOURS:
        return True
    before = abs(case.at(start - 1))
    if hours < _ZEROS_INTO_THE_EVENING and not before > SUBSTANTIAL_PRICE:
        return False
    positions = np.arange(max(start, end - DAY), end)
    same_hours_last_week = case.at(start + (positions - start) % DAY - np.arange(DAY, WEEK + 1, DAY)[:, None])
    usual = np.median(np.nan_to_num(np.abs(same_hours_last_week)), axis=0).max()
    if usual < SUBSTANTIAL_PRICE:
        return False
    in_the_evening = np.isin(positions - day_start, _EVENING_PEAK).sum() >= 2
    if price:
        filled_forward = in_the_evening and SUBSTANTIAL_PRICE <= price < _ceiling(case, start)
        return bool(hours >= WHOLE_DAY_HOURS or (hours >= _FILLED_FORWARD_HOURS and filled_forward))
    # A real price drifts down to zero and hovers there. A blank starts with a cliff, or fills the evening.
    cliff = max(SUBSTANTIAL_PRICE, _CLIFF * usual)
    after = abs(case.at(end)) if end < day_end else np.nan
    needed = DAY - 1
    if before > cliff:
        needed = 2 if np.isnan(after) else _ZEROS_BETWEEN_CLIFFS if after > cliff else _HALF_A_DAY
    if in_the_evening and usual >= 2 * SUBSTANTIAL_PRICE:
        needed = min(needed, _HALF_A_DAY if before < 1 else _ZEROS_INTO_THE_EVENING)
    return hours >= needed


def blank_quarters(case: Case) -> Iterator[Finding]:
    """Zeros that an hour's mean hides: in the last quarters of a day, or in all but each hour's first."""
    prices = _quarter_prices(case)
    by_hour = prices.reshape(-1, 4)
    for start, end in stretches((by_hour[:, 1:] == 0).all(axis=1) & (by_hour[:, 0] != 0)):
        for day_start, day_end in sorted({case.day_around(hour) for hour in range(start, end)}):
            first, last = max(start, day_start), min(end, day_end)
            if (np.abs(by_hour[first:last, 0]) >= SUBSTANTIAL_PRICE).sum() >= _ZERO_QUARTERS:
                yield Finding(first, last, "is 0 in all but each hour's first quarter")
    for start, end in stretches(prices == 0):
        day_end = case.day_around(start // 4)[1]
        ends_the_day = end >= 4 * day_end or np.isnan(values_at(prices, end))
        if ends_the_day and min(end, 4 * day_end) - start >= _ZERO_QUARTERS:
            cliff = max(SUBSTANTIAL_PRICE, _CLIFF * median(np.abs(case.before(start // 4, WEEK))))
            if values_at(prices, start - 1) > cliff:
                yield Finding(
                    start // 4, min(-(-end // 4), day_end), "falls to 0 and stays there, as blanks do"
                )


def _quarter_prices(case: Case) -> Floats:
    """All quarters in a row, with NaN where a price was hourly or is set aside. Empty if all were hourly."""
    if case.quarters is None:
        return np.empty(0)
    return np.where(np.isnan(case.values)[:, None], np.nan, case.quarters).ravel()


def _ceiling(case: Case, position: int) -> float:
    day = clock.market_day(clock.hour_start(case.first_hour + position), case.market.timezone)
    return auction.price_limits(case.market, day)[1]
