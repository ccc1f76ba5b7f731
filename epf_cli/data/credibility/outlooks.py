"""Judging outlooks. Nearly all are sound, so a quick look at all columns picks those for the rules."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from epf_cli.data.catalogue import Quantity, variable, variable_of
from epf_cli.data.column import Doubt, Flags, Floats
from epf_cli.data.credibility import outlook_rules as rules
from epf_cli.data.credibility.case import Finding, Vouched, checksum, figure, present
from epf_cli.data.credibility.outlook_rules import TOLERANCES, OutlookCase, Tolerance
from epf_cli.market.clock import Hours

Observed = Callable[[str, datetime], Floats]
"""A column's credible values of the weeks before a moment, by the hour."""

# Sixteen days are remembered, between two empty rows that stand for all other hours.
_ROWS = np.arange(16 * 24 + 2)


class OutlookJudge:
    """Is shown outlooks in the order of their issue, and remembers what the credible ones expected."""

    def __init__(self, columns: Sequence[str], observed: Observed, vouched: Vouched) -> None:
        self._columns, self._observed, self._vouched = columns, observed, vouched
        entries = [variable(name) for name in columns]
        self._quantities = [entry.quantity for entry in entries]
        self._lowest = np.array([entry.lowest for entry in entries])
        self._highest = np.array([entry.highest for entry in entries])
        self._offsets = np.array([rules.offset_of(quantity) for quantity in self._quantities])
        self._has_rules = np.array([quantity in TOLERANCES for quantity in self._quantities], bool)
        self._is_solar = np.array([quantity is Quantity.SOLAR_POWER for quantity in self._quantities], bool)
        tolerances = [TOLERANCES.get(quantity, Tolerance(np.inf, np.inf)) for quantity in self._quantities]
        self._closeness = np.array([min(one.revision**0.7, rules.WELL_ABOVE) for one in tolerances])
        self._steps = np.array([one.step for one in tolerances])
        self._least_steps = np.array([one.least_step for one in tolerances])
        self._negligible = np.array([one.negligible for one in tolerances])
        self._first_hour = 0
        self._expected: Floats = np.full((1, len(columns)), np.nan)

    def verdict(self, issued: datetime, hours: Hours, stored: Floats) -> tuple[Floats, tuple[Doubt, ...]]:
        """The values [hour, column] with a gap for each that is not credible, and why."""
        if self._vouched.everything:
            return stored, ()
        doubted, reasons = (stored < self._lowest) | (stored > self._highest), {}
        for place in _places(doubted.any(axis=0)):
            reasons[place] = f"has the value {figure(stored[doubted[:, place], place][0])}, which cannot be"
        # Sums over the hours are several times quicker where each column lies in one piece.
        earlier, left = np.asfortranarray(self._recall(hours)), np.asfortranarray(stored + self._offsets)
        for place, finding in self._findings(issued, left, earlier):
            doubted[finding.start : finding.end, place], reasons[place] = True, finding.reason
        doubts = []
        for place, reason in sorted(reasons.items()):
            if (self._columns[place], issued, checksum(stored[:, place])) in self._vouched.outlooks:
                doubted[:, place], left[:, place] = False, stored[:, place] + self._offsets[place]
            else:
                first, last = hours[doubted[:, place]][[0, -1]]
                doubts.append(Doubt(self._columns[place], int(first), int(last) + 1, reason, issued))
        self._remember(hours, np.where(doubted | np.isnan(left), earlier, left))
        return np.where(doubted, np.nan, stored) if doubts else stored, tuple(doubts)

    def _findings(self, issued: datetime, left: Floats, earlier: Floats) -> Iterator[tuple[int, Finding]]:
        """Takes each wrong stretch, and each of a scenario, out of the values that are `left` to judge."""

        def case(place: int) -> OutlookCase:
            observe = partial(self._observed, self._columns[place], issued)
            return OutlookCase(self._quantities[place], left[:, place].copy(), earlier[:, place], observe)

        def taken_out(
            rule: Callable[[OutlookCase], Iterator[Finding]], suspects: Flags
        ) -> Iterator[tuple[int, Finding]]:
            for place in _places(suspects & self._has_rules):
                for finding in rule(case(place)):
                    if not (rule is rules.stuck and self._is_scenario(place, rows[finding.start])):
                        yield place, finding
                    left[finding.start : finding.end, place] = np.nan

        rows = left - self._offsets
        tripled = np.fmax.reduce(left) > 3 * np.fmax.reduce(earlier, initial=100)
        yield from taken_out(rules.far_above_record, tripled & self._is_solar)
        yield from taken_out(rules.stuck, _has_long_run(left))
        shared = ~np.isnan(left + earlier)
        counts = shared.sum(axis=0)
        new, old = (np.where(shared, part, 0).sum(axis=0) / np.maximum(counts, 1) for part in (left, earlier))
        yield from taken_out(
            rules.out_of_season, (counts < rules.LEAST_SHARED_HOURS) & (np.isfinite(left).sum(axis=0) > 0)
        )
        compared = (
            (counts >= rules.LEAST_SHARED_HOURS) & (np.maximum(new, old) > self._negligible) & self._has_rules
        )
        for place in _places(
            compared & rules.beyond(np.maximum(new, 0) / np.maximum(old, 1e-9), self._closeness)
        ):
            alike = compared & np.array(
                [quantity is self._quantities[place] for quantity in self._quantities]
            )
            together = max(new[alike].sum(), 0) / max(old[alike].sum(), 1e-9)
            for finding in rules.revised_too_far(case(place), new[place], old[place], together):
                yield place, finding
                left[:, place] = np.nan
        yield from taken_out(
            rules.wrong_stretches, rules.sudden_steps(left, self._steps, self._least_steps).sum(axis=0) > 0
        )

    def _is_scenario(self, place: int, row: Floats) -> bool:
        """A frozen feed stops at another odd value in each place. A person types a round one for all."""
        value, step = round(float(row[place]), 6), TOLERANCES[self._quantities[place]].round_value
        if not value or step is None:
            return False
        name = variable_of(self._columns[place])
        alike = present(row[[bool(name) and variable_of(column) == name for column in self._columns]])
        return bool(np.ptp(alike) == 0 if len(alike) > 1 else value % step == 0)

    def _recall(self, hours: Hours) -> Floats:
        return self._expected.take(hours - self._first_hour + 1, axis=0, mode="clip")

    def _remember(self, hours: Hours, values: Floats) -> None:
        first_hour = int(hours[0])
        expected = self._recall(first_hour - 1 + _ROWS)
        expected[np.minimum(hours - first_hour + 1, _ROWS[-1])] = values
        expected[0] = expected[-1] = np.nan
        self._first_hour, self._expected = first_hour, expected


def _places(flags: Any) -> list[int]:
    return list(flags.nonzero()[0].tolist())


def _has_long_run(values: Floats) -> Flags:
    """For each column, whether it may be stuck."""
    same, steps = np.cumsum(values[1:] == values[:-1], axis=0), rules.STUCK_HOURS - 2
    return np.asarray((same[steps:] - same[:-steps] == steps).any(axis=0))
