"""Validating outlooks, one after another in the order of their issue.

An outlook is checked as the continuation of the series that it forecasts, with the rules for series. One
more rule, `wrong_level`, holds it against the earlier outlooks and the season.

An archive has thousands of outlooks with dozens of columns, and nearly all are sound. So a quick screen
looks at all columns at once, and the rules are applied only to those that it picks.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from epf_cli.data.catalogue import Quantity, variable, variable_of
from epf_cli.data.column import Doubt, Flags, Floats
from epf_cli.data.credibility.bounds import FarAboveRecord, is_code, missing_value_codes, out_of_range
from epf_cli.data.credibility.case import (
    DAY,
    WEEK,
    Case,
    Finding,
    Rule,
    Vouched,
    checksum,
    constant_runs,
    without_gaps,
)
from epf_cli.data.credibility.standstill import DROPOUT_HOURS, NEXT_TO_NOTHING, SUNLIT, Dropout, Stuck
from epf_cli.data.credibility.wording import figure, times_off
from epf_cli.market.clock import Hours

Observed = Callable[[str, datetime], Floats]
"""Gives a column's credible values of the weeks before a moment, by the hour."""
_Levels = tuple[float, float]
"""The mean of some wrong values, and what it should have been."""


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


TOLERANCES = {
    Quantity.WIND_SPEED: Tolerance(revision=2.3, season=2.4, step=2.6, negligible=2),
    Quantity.RADIATION: Tolerance(revision=3, season=12, negligible=10),
    Quantity.TEMPERATURE: Tolerance(revision=1.06, season=1.1, step=1.05, offset=273.15),
    Quantity.WIND_POWER: Tolerance(revision=7, season=12, negligible=50),
    Quantity.SOLAR_POWER: Tolerance(revision=7, season=20, negligible=50),
    Quantity.LOAD: Tolerance(revision=1.25, season=1.7, step=1.35),
}
# A forecast is smoother than a measurement, and a fleet's may stay at zero or at its limit for days.
_STILL_HOURS, _LEAST_RECORD_FACTOR = 30, 2
_FLEET = (Stuck(hours=90, least_peak=200), Dropout(hours=90, least_peak=200), FarAboveRecord(3, margin=300))
_SERIES_RULES: dict[Quantity, tuple[Rule, ...]] = {
    Quantity.WIND_SPEED: (Stuck(_STILL_HOURS), Dropout(_STILL_HOURS)),
    Quantity.RADIATION: (Stuck(_STILL_HOURS), Dropout(_STILL_HOURS, least_peak=150)),
    Quantity.TEMPERATURE: (Stuck(_STILL_HOURS),),
    Quantity.WIND_POWER: _FLEET,
    Quantity.SOLAR_POWER: _FLEET,
    Quantity.LOAD: (Stuck(_STILL_HOURS), FarAboveRecord(_LEAST_RECORD_FACTOR, margin=0)),
}
# People hold these quantities at a multiple of this number to ask "what if?".
_ROUND_SCENARIO = {Quantity.WIND_SPEED: 1, Quantity.TEMPERATURE: 1, Quantity.WIND_POWER: 100}
_LEAST_SHARED_HOURS, _SHORTEST_STRETCH_HOURS, _HOURS_REMEMBERED = 3 * DAY, 12, 16 * DAY


def wrong_level(values: Floats, earlier: Floats, observed: Floats, tolerance: Tolerance) -> Iterator[Finding]:
    """An outlook, or a stretch of it between sudden steps, at a level that no revision explains.

    `earlier` is what the outlooks before it expected of the same hours. Where they do not reach, the mean of
    what was lately `observed` stands in. Forecasts do change a lot, so only gross faults are caught.

    >>> wind = 6 + np.sin(np.arange(168))
    >>> list(wrong_level(3.6 * wind, wind, wind, TOLERANCES[Quantity.WIND_SPEED]))
    [Finding(start=0, end=168, reason='is about 3.6 times too high')]
    """
    values, earlier, observed = (one + tolerance.offset for one in (values, earlier, observed))
    season = observed.mean() if len(observed) >= WEEK else np.nan
    if np.isfinite(values + earlier).sum() >= _LEAST_SHARED_HOURS:
        levels = _revised_too_far(values, earlier, season, tolerance)
    else:
        levels = _out_of_season(without_gaps(values), observed, season, tolerance)
    if levels:
        yield Finding(0, len(values), _reason(*levels, tolerance))
        return
    edges = np.flatnonzero(_sudden_steps(values, tolerance.step, tolerance.negligible)) + 1
    for start, end in pairwise([0, *edges.tolist(), len(values)]) if len(edges) else ():
        if levels := _revised_too_far(values[start:end], earlier[start:end], season, tolerance):
            yield Finding(start, end, _reason(*levels, tolerance))


def _revised_too_far(new: Floats, old: Floats, season: float, tolerance: Tolerance) -> _Levels | None:
    shared, allowed = np.isfinite(new + old), tolerance.revision
    if shared.sum() < _SHORTEST_STRETCH_HOURS:
        return None
    new, old = new[shared], old[shared]
    if max(new.mean(), old.mean()) < tolerance.negligible or not _beyond(new.mean(), old.mean(), allowed):
        return None
    # If most hours, nights aside, are much as they were, the fault lies in a stretch and the rest is kept.
    changed = _beyond(new, old, np.sqrt(allowed))[old >= old.mean() / 10]
    # If it is the old outlook that does not fit the season, the new one puts it right.
    corrects = _beyond(old.mean(), season, allowed) and not _beyond(new.mean(), season, np.sqrt(allowed))
    return None if corrects or 2 * changed.sum() < len(changed) else (new.mean(), old.mean())


def _out_of_season(values: Floats, observed: Floats, season: float, tolerance: Tolerance) -> _Levels | None:
    if len(values) < DAY or not np.maximum(values.mean(), season) > tolerance.negligible:
        return None
    # A storm may be far above the season's mean, but not above its record too. A calm can fall further.
    too_high = values.mean() / tolerance.season > season
    too_high &= values.max() / np.sqrt(tolerance.season) > observed.max()
    return (values.mean(), season) if too_high or values.mean() < season / tolerance.season**2 else None


def _reason(level: float, expected: float, tolerance: Tolerance) -> str:
    if tolerance.offset:
        return f"is off by about {figure(level - expected)} degrees"
    if min(level, expected) <= 0:
        return f"averages {figure(level)}, where {figure(expected)} was to be expected"
    return f"is {times_off(level / expected)}"


class OutlookJudge:
    """Validates outlooks in the order of their issue, and remembers what the credible ones expected."""

    def __init__(self, columns: Sequence[str], observed: Observed, vouched: Vouched) -> None:
        self._columns, self._observed, self._vouched = columns, observed, vouched
        entries = [variable(name) for name in columns]
        tolerances = [TOLERANCES.get(entry.quantity, Tolerance()) for entry in entries]
        # For the screen, each field of `Tolerance` as an array over the columns.
        fields = np.array(tolerances, float).reshape(-1, len(Tolerance._fields)).T
        self._revisions, _, self._steps, self._negligible, self._offsets = fields
        self._has_tolerance = np.isfinite(self._revisions)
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
        odd_values, odd_level = self._screen(credible, earlier)
        for column in np.flatnonzero(odd_values | odd_level).tolist():
            name = self._columns[column]
            if (name, issued, checksum(stored[:, column])) in self._vouched.outlooks:
                continue
            values, reason = self._validate(column, issued, stored, earlier[:, column], odd_values[column])
            if len(doubted := hours[np.isnan(values) & ~np.isnan(stored[:, column])]):
                doubts.append(Doubt(name, int(doubted[0]), int(doubted[-1]) + 1, reason, issued))
                credible[:, column] = values
        self._remember(hours, np.where(np.isnan(credible), earlier, credible))
        return credible if doubts else stored, tuple(doubts)

    def _screen(self, values: Floats, earlier: Floats) -> tuple[Flags, Flags]:
        """For each column, whether the rules for series may find a fault, and whether `wrong_level` may."""
        highest, lowest = np.fmax.reduce(values), np.fmin.reduce(values)
        new, old = values + self._offsets, earlier + self._offsets
        shared = np.isfinite(new + old)
        still = np.cumsum((values[1:] == values[:-1]) | (new[1:] <= NEXT_TO_NOTHING * highest), axis=0)
        odd_values = ~(highest + self._offsets <= _LEAST_RECORD_FACTOR * np.fmax.reduce(old))
        odd_values |= np.where(self._is_sunlit, _has_run(still, DAY), _has_run(still, DROPOUT_HOURS - 1))
        if not self._has_tolerance.all():
            odd_values[~self._has_tolerance] = is_code(values[:, ~self._has_tolerance]).any(axis=0)
        odd_values |= (lowest < self._lowest) | (highest > self._highest)
        odd_level = (
            (shared.sum(axis=0) < _LEAST_SHARED_HOURS)
            | _beyond(new.sum(axis=0, where=shared), old.sum(axis=0, where=shared), self._revisions)
            | _sudden_steps(new, self._steps, self._negligible).any(axis=0)
        )
        has_values = ~np.isnan(highest)
        return odd_values & has_values, odd_level & has_values & self._has_tolerance

    def _validate(
        self, column: int, issued: datetime, stored: Floats, earlier: Floats, odd_values: bool
    ) -> tuple[Floats, str]:
        """One column with a gap for each value that is not credible, and the reason for the first."""
        name, reasons = self._columns[column], []
        quantity, observed = variable(name).quantity, without_gaps(self._observed(name, issued))
        # A gap marks the joint, since some hours lie between the last observation and the outlook.
        past = np.append(observed if len(observed) >= WEEK else without_gaps(earlier), np.nan)
        series, is_scenario = np.append(past, stored[:, column]), self._is_scenario(column, stored)
        rules: list[Rule] = [out_of_range] if np.isfinite(self._lowest[column]) else []
        rules += () if is_scenario else _SERIES_RULES.get(quantity, [missing_value_codes])
        for rule in rules if odd_values else ():
            for finding in [one for one in rule(Case(name, series)) if one.end > len(past)]:
                series[max(finding.start, len(past)) : finding.end] = np.nan
                reasons.append(finding.reason)
        values = series[len(past) :]
        if quantity in TOLERANCES and not is_scenario:
            for finding in wrong_level(values, earlier, observed, TOLERANCES[quantity]):
                values[finding.start : finding.end] = np.nan
                reasons.append(finding.reason)
        return values, reasons[0] if reasons else ""

    def _is_scenario(self, column: int, stored: Floats) -> bool:
        """A frozen feed stops at an odd value, another in each place. A person types one value for all."""
        name, values = self._columns[column], stored[:, column]
        unit = _ROUND_SCENARIO.get(variable(name).quantity)
        starts = [start for start, _ in constant_runs(values, _STILL_HOURS) if values[start]]
        if unit is None or not starts:
            return False
        value, places = (
            values[starts[0]],
            [variable_of(one) == variable_of(name) != "" for one in self._columns],
        )
        return bool(value % unit == 0 or (stored[starts[0], places] == value).sum() > 1)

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
