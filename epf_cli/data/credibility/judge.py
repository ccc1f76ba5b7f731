"""Validating a zone's series: applying each quantity's rules, then asking a second source and the user."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from epf_cli.data.catalogue import FORECAST_OF, Kind, Quantity, variable
from epf_cli.data.column import Column, CredibleColumn, Doubt, Flags, Floats
from epf_cli.data.credibility import levels, prices
from epf_cli.data.credibility.bounds import FarAboveRecord, missing_value_codes, out_of_range
from epf_cli.data.credibility.case import Case, Finding, Rule, Vouched, stretches
from epf_cli.data.credibility.price_units import wrong_unit
from epf_cli.data.credibility.standstill import Dropout, Stuck
from epf_cli.market.zones import Market

# Each rule sees the values less those that the rules before it have set aside.
_RULES: dict[Quantity, tuple[Rule, ...]] = {
    Quantity.PRICE: (
        prices.beyond_limits,
        wrong_unit,
        prices.slipped_decimal,
        prices.repeated_price,
        prices.blank_quarters,
    ),
    Quantity.LOAD: (out_of_range, levels.load_shift, Stuck(hours=6)),
    Quantity.WIND_POWER: (
        out_of_range,
        FarAboveRecord(2, margin=200),
        Dropout(hours=72, least_peak=100),
        Stuck(hours=6, least_peak=100),
    ),
    Quantity.SOLAR_POWER: (
        out_of_range,
        FarAboveRecord(3, margin=300, days=28),
        Dropout(hours=24, least_peak=200),
        Stuck(hours=6, least_peak=200),
    ),
    Quantity.OTHER_POWER: (out_of_range, FarAboveRecord(20, margin=1000)),
    # In Fahrenheit only the warm hours are out of range, and the jump must be seen before they are taken out.
    Quantity.TEMPERATURE: (levels.temperature_shift, out_of_range, Stuck(hours=24)),
    Quantity.WIND_SPEED: (out_of_range, FarAboveRecord(1.5, margin=3), Dropout(hours=48), Stuck(hours=24)),
    Quantity.RADIATION: (out_of_range, Dropout(hours=24, least_peak=150), Stuck(hours=6, least_peak=150)),
    Quantity.FUEL: (out_of_range, levels.fuel_shift),
    Quantity.OTHER: (out_of_range, missing_value_codes),
}
# For each column, the one that is published earlier and should agree with it.
_EXPECTED_FROM = FORECAST_OF | {"price": "price_exaa"}
# Two sources agree if they differ by no more than rounding: a thousandth, or about half a cent.
_SAME_RELATIVE, _SAME_ABSOLUTE = 1e-3, 0.006

SecondSource = Callable[[str], Column | None]
"""Gives a column's values from the next best source, or None if it has only one source."""


@dataclass(frozen=True)
class _Verdict:
    findings: tuple[Finding, ...]
    replacement: Column | None = None
    """The column with the second source's values in place of the doubted ones."""
    replacement_findings: tuple[Finding, ...] = ()


class Judge:
    """Validates the columns of one zone, each when it is first asked for.

    A column is validated once, over its whole span. Each finding records when it became evident, so the
    result for any earlier moment follows without validating again.
    """

    def __init__(
        self,
        market: Market,
        first_hour: int,
        columns: Mapping[str, Column],
        vouched: Vouched,
        second_source: SecondSource,
        declared: Collection[str] = (),
    ) -> None:
        self._market, self._first_hour, self.columns = market, first_hour, columns
        self._vouched, self._second_source, self._declared = vouched, second_source, declared
        self._verdicts: dict[str, _Verdict] = {}
        self._credible: dict[str, dict[Hashable, CredibleColumn]] = {name: {} for name in columns}
        self._unchanged: dict[str, Judge] = {}

    def with_columns(self, changed: Mapping[str, Column], second_source: SecondSource) -> "Judge":
        """A judge for other vintages of some columns. It reuses this one's results for the rest."""
        columns = {**self.columns, **changed}
        judge = Judge(self._market, self._first_hour, columns, self._vouched, second_source, self._declared)
        judge._unchanged = {
            name: self for name in self.columns if changed.keys().isdisjoint({name, _EXPECTED_FROM.get(name)})
        }
        return judge

    def credible(self, name: str, end: int) -> CredibleColumn:
        """A column less the faults that its values before the hour number `end` make evident."""
        if name in self._unchanged:
            return self._unchanged[name].credible(name, end)
        verdict, first = self._verdict(name), self._first_hour
        not_yet_evident = pending, replacement_pending = tuple(
            tuple(one for one in found if one.start < end - first <= one.evident_at)
            for found in (verdict.findings, verdict.replacement_findings)
        )
        if not_yet_evident not in self._credible[name]:
            findings = [one for one in verdict.findings if one not in pending]
            faults = [one for one in verdict.replacement_findings if one not in replacement_pending]
            replacement = verdict.replacement and _replaced(verdict.replacement, faults, None)
            column = _replaced(self.columns[name], findings, replacement)
            doubts = tuple(Doubt(name, first + one.start, first + one.end, one.reason) for one in findings)
            self._credible[name][not_yet_evident] = CredibleColumn(name, first, column, doubts)
        return self._credible[name][not_yet_evident]

    def _verdict(self, name: str) -> _Verdict:
        if name in self._unchanged:
            return self._unchanged[name]._verdict(name)
        if name not in self._verdicts:
            self._verdicts[name] = self._validate(name)
        return self._verdicts[name]

    def _validate(self, name: str) -> _Verdict:
        """The rules' findings, less the values that the user has vouched for or a second source confirms."""
        column = self.columns[name]
        findings = [] if self._vouched.everything else self._apply_rules(name, column)
        if not findings:
            return _Verdict(())
        vouched = np.zeros(len(column.values), bool)
        if (values := self._vouched.values.get(name)) is not None:
            hours = self._first_hour + np.arange(len(column.values))
            vouched = np.isclose(values.reindex(hours).to_numpy(), column.values, rtol=1e-9, atol=0)
        second = self._second_source(name)
        upheld = tuple(
            replace(one, start=one.start + start, end=one.start + end)
            for one in findings
            for start, end in stretches(~(vouched[one.start : one.end] | _confirmed(one, column, second)))
        )
        if second is None or not upheld:
            return _Verdict(upheld)
        # The second source's values take the place of the doubted ones, and must pass the rules there too.
        patched = _replaced(column, upheld, second)
        return _Verdict(upheld, patched, tuple(self._apply_rules(name, patched)))

    def _apply_rules(self, name: str, column: Column) -> list[Finding]:
        entry, findings = variable(name), []
        if column.premature is not None:
            reason = "lay in the future when it was stored"
            if entry.quantity is Quantity.PRICE:
                reason = "is for an auction that had not been held when it was stored"
            findings += [Finding(*span, reason, impossible=True) for span in stretches(column.premature)]
        rules = _RULES[entry.quantity]
        # Only a measured `gen_*` column is known to be a fleet. A user's outage or cable may do anything.
        if entry.quantity is Quantity.OTHER_POWER and (
            name in self._declared or entry.kind is not Kind.ACTUAL
        ):
            rules = (missing_value_codes,)
        expected = None
        if (earlier := _EXPECTED_FROM.get(name, "")) in self.columns:
            expected = _without(self.columns[earlier].values, self._verdict(earlier).findings)
        values = _without(column.values, findings)
        case = Case(name, values, self._market, self._first_hour, column.quarters, expected)
        for rule in rules:
            if found := list(rule(case)):
                findings += found
                case = replace(case, values=_without(case.values, found))
        return sorted(findings, key=lambda one: one.start)


def _confirmed(finding: Finding, column: Column, second: Column | None) -> Flags:
    """For each hour of a finding, whether a second source has the same value.

    A table without a stated source may be an export of the first, and so is no independent evidence. It can
    only confirm a flat price other than zero, which real markets do have.
    """
    span = slice(finding.start, finding.end)
    values = column.values[span]
    if second is None or finding.impossible:
        return np.zeros(len(values), bool)
    agrees = np.isclose(second.values[span], values, rtol=_SAME_RELATIVE, atol=_SAME_ABSOLUTE)
    is_flat = np.ptp(values) == 0 and values[0] != 0
    if second.may_be_a_copy is not None and not is_flat:
        agrees &= ~second.may_be_a_copy[span]
    return np.asarray(agrees)


def _without(values: Floats, findings: Sequence[Finding]) -> Floats:
    """The values with gaps for the findings, but only from where each is evident, so no rule looks ahead."""
    values = values.copy() if findings else values
    for one in findings:
        values[max(one.start, one.evident_at) : one.end] = np.nan
    return values


def _replaced(column: Column, findings: Sequence[Finding], replacement: Column | None) -> Column:
    """The column with the replacement's values, or with gaps, in the hours of the findings."""
    if not findings:
        return column
    doubted = np.zeros(len(column.values), bool)
    for one in findings:
        doubted[one.start : one.end] = True
    other = replacement or Column(np.array(np.nan))
    quarters = column.quarters
    if quarters is not None:
        quarters = np.where(doubted[:, None], np.nan if other.quarters is None else other.quarters, quarters)
    premature = None if other.premature is None else other.premature & doubted
    return Column(np.where(doubted, other.values, column.values), quarters, premature)
