"""Validating outlooks, one after another in the order of their issue.

An outlook is checked as the continuation of the series that it forecasts, with the rules for series. One
more rule, `wrong_level`, holds it against the earlier outlooks and the season.

An archive has thousands of outlooks with dozens of columns, and nearly all are sound. So each rule has a
quick screen over all columns, and is applied only to those that the screen picks.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from epf_cli.data.catalogue import Quantity, variable, variable_of
from epf_cli.data.column import Doubt, Flags, Floats
from epf_cli.data.credibility.bounds import FarAboveRecord, missing_value_codes, out_of_range
from epf_cli.data.credibility.case import DAY, WEEK, Case, Finding, Rule, Vouched, checksum, without_gaps
from epf_cli.data.credibility.standstill import DROPOUT_HOURS, SUNLIT, Dropout, Stuck
from epf_cli.data.credibility.wording import figure, times_off
from epf_cli.market.clock import Hours

Observed = Callable[[str, datetime], Floats]
"""Gives a column's credible values of the weeks before a moment, by the hour."""


class Tolerance(NamedTuple):
    """How far a quantity's outlook may go. The first three are factors."""

    revision: float = np.inf
    """Its level, against that of the earlier outlooks."""
    season: float = np.inf
    """Its level, against the mean of the last weeks."""
    step: float = np.inf
    """One hour against the next. A larger step may be the edge of a wrong stretch."""
    negligible: float = 0
    """Below this level the wind or the sun is too weak for ratios to say anything."""
    offset: float = 0
    """Is added to each value so that ratios make sense. It turns degrees Celsius into kelvins."""
    series_rules: tuple[Rule, ...] = (missing_value_codes,)


# A forecast is smoother than a measurement, and a fleet's may stay at zero or at its limit for days.
_WEATHER, _FLEET = (Stuck(30),), (Stuck(90, 200), Dropout(90, 200), FarAboveRecord(3, margin=300))
TOLERANCES = {
    Quantity.WIND_SPEED: Tolerance(2.3, 2.4, step=2.6, negligible=2, series_rules=(*_WEATHER, Dropout(30))),
    Quantity.RADIATION: Tolerance(
        3, 12, negligible=10, series_rules=(*_WEATHER, Dropout(30, least_peak=150))
    ),
    Quantity.TEMPERATURE: Tolerance(1.06, 1.1, step=1.05, offset=273.15, series_rules=_WEATHER),
    Quantity.WIND_POWER: Tolerance(7, 12, negligible=50, series_rules=_FLEET),
    Quantity.SOLAR_POWER: Tolerance(7, 20, negligible=50, series_rules=_FLEET),
    Quantity.LOAD: Tolerance(1.25, 1.7, step=1.35, series_rules=(*_WEATHER, FarAboveRecord(2, margin=0))),
}
# People hold these quantities at a multiple of this number to ask "what if?".
_ROUND_SCENARIO = {Quantity.WIND_SPEED: 1, Quantity.TEMPERATURE: 1, Quantity.WIND_POWER: 100}
_LEAST_SHARED_HOURS, _SHORTEST_STRETCH_HOURS, _HOURS_REMEMBERED = 3 * DAY, 12, 16 * DAY
_TINY = 1e-9


def wrong_level(values: Floats, earlier: Floats, observed: Floats, tolerance: Tolerance) -> Iterator[Finding]:
    """An outlook, or a stretch of it between sudden steps, at a level that no revision explains.

    `earlier` is what the outlooks before it expected of the same hours. Where they do not reach, the mean of
    what was lately `observed` stands in. Forecasts do change a lot, so only gross faults are caught.

    >>> wind = 6 + np.sin(np.arange(168))
    >>> list(wrong_level(3.6 * wind, wind, wind, TOLERANCES[Quantity.WIND_SPEED]))
    [Finding(start=0, end=168, reason='is about 3.6 times too high')]
    """
    values, earlier, observed = (
        part + tolerance.offset for part in (values, earlier, without_gaps(observed))
    )
    season = observed.mean() if len(observed) >= WEEK else np.nan

    def finding(start: int, end: int, least_shared: int) -> Finding | None:
        new, old, allowed = values[start:end], earlier[start:end], tolerance.revision
        shared = ~np.isnan(new + old)
        if shared.sum() >= least_shared:
            level, reference = new[shared].mean(), old[shared].mean()
            # If most hours are much as they were, the fault lies in a stretch, and the rest can be kept.
            unchanged = ~_beyond(new[shared], old[shared], np.sqrt(allowed))[old[shared] > reference / 10]
            # If it is the old outlook that does not fit the season, the new one puts it right.
            mends = _beyond(reference, season, allowed) and not _beyond(level, season, np.sqrt(allowed))
            if mends or 2 * unchanged.sum() > len(unchanged):
                return None
        elif end - start == len(values) and len(without_gaps(new)) >= DAY:
            level, reference, allowed = without_gaps(new).mean(), season, tolerance.season
        else:
            return None
        if max(level, reference) < tolerance.negligible or not _beyond(level, reference, allowed):
            return None
        if tolerance.offset:
            return Finding(start, end, f"is off by about {figure(level - reference)} degrees")
        return Finding(
            start, end, f"is {times_off(level / max(reference, _TINY))}" if level > 0 else "is all zero"
        )

    if whole := finding(0, len(values), _LEAST_SHARED_HOURS):
        yield whole
    elif edges := (np.flatnonzero(_sudden_steps(values, tolerance.step, tolerance.negligible)) + 1).tolist():
        pieces = pairwise([0, *edges, len(values)])
        yield from filter(None, (finding(start, end, _SHORTEST_STRETCH_HOURS) for start, end in pieces))


class OutlookJudge:
    """Validates outlooks in the order of their issue, and remembers what the credible ones expected."""

    def __init__(self, columns: Sequence[str], observed: Observed, vouched: Vouched) -> None:
        self._columns, self._observed, self._vouched = columns, observed, vouched
        entries = [variable(name) for name in columns]
        self._tolerances = [TOLERANCES.get(entry.quantity, Tolerance()) for entry in entries]
        # What the screens need, as one array over the columns each.
        numbers = np.array([one[:-1] for one in self._tolerances], float).reshape(-1, len(Tolerance()) - 1)
        self._revisions, _, self._steps, self._negligible, self._offsets = numbers.T
        self._is_sunlit = np.array([entry.quantity in SUNLIT for entry in entries], bool)
        # Any other power may be a user's own input, whose range is not known.
        is_own = [entry.quantity is Quantity.OTHER_POWER for entry in entries]
        self._lowest = np.where(is_own, -np.inf, [entry.lowest for entry in entries])
        self._highest = np.where(is_own, np.inf, [entry.highest for entry in entries])
        # [hour, column], from `_first_hour` on, between two empty rows that stand for all other hours.
        self._first_hour, self._expected = 0, np.full((1, len(columns)), np.nan)

    def verdict(self, issued: datetime, hours: Hours, stored: Floats) -> tuple[Floats, tuple[Doubt, ...]]:
        """The values [hour, column] with a gap for each that is not credible, and the doubts about them."""
        if self._vouched.everything:
            return stored, ()
        # Sums over the hours are several times quicker where each column is contiguous in memory.
        earlier, credible, doubts = np.asfortranarray(self._recall(hours)), np.array(stored, order="F"), []
        for column in np.flatnonzero(self._suspects(credible, earlier)).tolist():
            name = self._columns[column]
            if (name, issued, checksum(stored[:, column])) in self._vouched.outlooks:
                continue
            values, reason = self._validate(column, issued, stored, earlier[:, column])
            if len(doubted := hours[np.isnan(values) & ~np.isnan(stored[:, column])]):
                doubts.append(Doubt(name, int(doubted[0]), int(doubted[-1]) + 1, reason, issued))
                credible[:, column] = values
        self._remember(hours, np.where(np.isnan(credible), earlier, credible))
        return credible if doubts else stored, tuple(doubts)

    def _suspects(self, values: Floats, earlier: Floats) -> Flags:
        """The screen: for each column, whether any rule might find something."""
        highest, lowest = np.fmax.reduce(values), np.fmin.reduce(values)
        shared = ~np.isnan(values + earlier)
        counts = shared.sum(axis=0)
        new, old = (
            np.where(shared, one, 0).sum(axis=0) + counts * self._offsets for one in (values, earlier)
        )
        vanished = np.abs(values) <= highest / 500
        repeated = np.cumsum((values[1:] == values[:-1]) | vanished[1:], axis=0)
        suspects = (
            (counts < _LEAST_SHARED_HOURS)
            | np.isinf(self._revisions)
            | (lowest < self._lowest)
            | (highest > np.fmin(self._highest, 2 * np.fmax.reduce(earlier) + self._offsets))
            | _beyond(new, old, self._revisions)
            | _sudden_steps(values + self._offsets, self._steps, self._negligible).any(axis=0)
            | np.where(self._is_sunlit, _has_run(repeated, DAY), _has_run(repeated, DROPOUT_HOURS - 2))
        )
        return np.asarray(suspects & ~np.isnan(highest))

    def _validate(self, column: int, issued: datetime, stored: Floats, earlier: Floats) -> tuple[Floats, str]:
        """One column with a gap for each value that is not credible, and the reason for the first."""
        name, tolerance = self._columns[column], self._tolerances[column]
        observed, reasons = without_gaps(self._observed(name, issued)), []
        # A gap marks the joint, since some hours lie between the last observation and the outlook.
        past = np.append(observed if len(observed) >= WEEK else without_gaps(earlier), np.nan)
        series = np.append(past, stored[:, column])
        values, is_scenario = series[len(past) :], self._is_scenario(column, stored)
        has_range = (out_of_range,) if np.isfinite(self._lowest[column]) else ()
        for rule in has_range if is_scenario else (*has_range, *tolerance.series_rules):
            for one in list(rule(Case(name, series))):
                series[max(one.start, len(past)) : one.end] = np.nan
                reasons += [one.reason] if one.end > len(past) else []
        for one in () if is_scenario else list(wrong_level(values, earlier, observed, tolerance)):
            values[one.start : one.end] = np.nan
            reasons.append(one.reason)
        return values, reasons[0] if reasons else ""

    def _is_scenario(self, column: int, stored: Floats) -> bool:
        """A frozen feed stops at an odd value, another in each place. A person types one value for all."""
        name, values = self._columns[column], without_gaps(stored[:, column])
        unit = _ROUND_SCENARIO.get(variable(name).quantity)
        if unit is None or np.ptp(values) or not values[0]:
            return False
        places = [variable_of(other) == variable_of(name) != "" for other in self._columns]
        return bool(values[0] % unit == 0 or (stored[:, places] == values[0]).any(axis=0).sum() > 1)

    def _recall(self, hours: Hours) -> Floats:
        return self._expected.take(hours - self._first_hour + 1, axis=0, mode="clip")

    def _remember(self, hours: Hours, values: Floats) -> None:
        first_hour = int(hours[0])
        expected = self._recall(np.arange(first_hour - 1, first_hour + _HOURS_REMEMBERED + 1))
        expected[np.minimum(hours - first_hour, _HOURS_REMEMBERED) + 1] = values
        expected[0] = expected[-1] = np.nan
        self._first_hour, self._expected = first_hour, expected


def _beyond(one: Floats | float, other: Floats | float, factor: Floats | float) -> Flags:
    """Whether either is more than `factor` times the other."""
    return np.asarray(np.maximum(one, other) / factor > np.maximum(np.minimum(one, other), 0))


def _sudden_steps(values: Floats, factor: Floats | float, least: Floats | float) -> Flags:
    """Between each hour and the next, whether there is a step that weather seldom makes."""
    return np.asarray(_beyond(values[1:], values[:-1], factor) & (np.abs(values[1:] - values[:-1]) > least))


def _has_run(running_count: np.ndarray, hours: int) -> Flags:
    """For each column of a running count of flags, whether `hours` flags in a row are true."""
    return np.asarray((running_count[hours:] - running_count[:-hours] == hours).any(axis=0))
