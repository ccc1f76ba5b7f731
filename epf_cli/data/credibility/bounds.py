"""Rules against values that are too large or too small. They serve series and outlooks alike."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from epf_cli.data.catalogue import variable
from epf_cli.data.column import Flags, Floats
from epf_cli.data.credibility.case import DAY, Case, Finding, first_true, stretches, without_gaps
from epf_cli.data.credibility.wording import figure

# Values in another unit must not be mixed with the older ones. So a level that far off is accepted only
# after this time, when the models no longer look back to the old level.
HOURS_TO_ACCEPT_A_NEW_UNIT = 120 * DAY
_LEAST_DAYS_FOR_A_RECORD = 14
# Programs mark a missing value with a row of nines, the limit of an integer type, or a huge number.
_NINES = [10**digits - last for digits in range(3, 11) for last in (1, 0.1, 0.01)]
_CODES = [*_NINES, 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1]
_HUGE = 1e15
_CLEARLY_OUTSIDE = 0.1
_RARELY_WHOLE = 0.02


def accepted_from(values: Floats, start: int, hours: int) -> int:
    """The position from which a new level that began at `start` counts as the real one.

    That is after `hours`, or once it has lasted longer than the old level, which may have been the wrong one.
    """
    return start + min(len(without_gaps(values[:start])), hours)


def out_of_range(case: Case) -> Iterator[Finding]:
    """Values outside the physical range that the catalogue gives for the column."""
    entry = variable(case.name)
    for start, end in stretches((case.values < entry.lowest) | (case.values > entry.highest)):
        value = f"{figure(case.values[start])} {entry.unit}".removesuffix(" as quoted")
        yield Finding(start, end, f"is {value}, which cannot be", impossible=True)


def is_code(values: Floats) -> Flags:
    codes = np.abs(values) >= min(_CODES)
    sizes = np.abs(values[codes])
    codes[codes] = np.isin(sizes, _CODES) | (sizes > _HUGE)
    return np.asarray(codes)


def missing_value_codes(case: Case) -> Iterator[Finding]:
    """Codes such as -999 or 99999. This is the only rule for a user's own input, which may do anything else.

    A series can pass through 999 by chance. So the code must lie clearly outside the range of the earlier
    values. A negative one also counts in a series that always has decimals.

    >>> outage = Case("nuclear_outage", np.array([50, 50, 1400, 999, -999, 0.0]))
    >>> list(missing_value_codes(outage))
    [Finding(start=4, end=5, reason='is -999, a placeholder for a missing value')]
    """
    values, codes = case.values, is_code(case.values)
    if not codes.any():
        return
    others, margin = np.where(codes, np.nan, values), _CLEARLY_OUTSIDE * np.abs(values)
    inside = (values + margin > np.fmin.accumulate(others)) & (values - margin < np.fmax.accumulate(others))
    whole_numbers = np.cumsum((others == np.round(others)) & (others != 0))
    rarely_whole = whole_numbers + 1 < _RARELY_WHOLE * np.cumsum(~np.isnan(others))
    for start, end in stretches(codes & (~inside | (rarely_whole & (values < 0)))):
        yield Finding(start, end, f"is {figure(values[start])}, a placeholder for a missing value")


@dataclass(frozen=True)
class FarAboveRecord:
    """Values above `factor` times the record of the last `days`, plus `margin`, such as kW given for MW.

    The margin leaves room for a small fleet to grow. A value passes if its day-ahead forecast was near it.
    """

    factor: float
    margin: float
    days: int = 365

    def __call__(self, case: Case) -> Iterator[Finding]:
        sizes, position = np.abs(case.values), 0
        as_expected = False if case.expected is None else sizes < 2 * case.expected
        while True:
            records = case.earlier_peaks(sizes, self.days, _LEAST_DAYS_FOR_A_RECORD)
            limits = np.where((records > 0) & ~np.asarray(as_expected), self.factor * records, np.inf)
            start = position + first_true((sizes > limits + self.margin)[position:])
            if start == len(sizes):
                return
            # The record stays what it was until a whole day has passed without such a value.
            high = start + np.flatnonzero(sizes[start:] > limits[start] + self.margin)
            position = int(high[first_true(np.diff(high) > DAY)]) + 1
            flags = np.zeros(len(sizes), bool)
            flags[high[high < min(position, accepted_from(sizes, start, HOURS_TO_ACCEPT_A_NEW_UNIT))]] = True
            reason = f"is {figure(case.values[start])}, and had not been above {figure(records[start])}"
            yield from (Finding(first, end, reason) for first, end in stretches(flags))
            sizes[flags] = np.nan
