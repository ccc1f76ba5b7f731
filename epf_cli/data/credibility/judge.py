"""The one judge of credibility. It applies each quantity's rules, and hears other sources and the user."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from epf_cli.data.catalogue import FORECAST_OF, Kind, Quantity, variable
from epf_cli.data.column import Column, CredibleColumn, Doubt, Flags, Floats
from epf_cli.data.credibility import levels, prices, standstill
from epf_cli.data.credibility.case import Case, Finding, Rule, Vouched, stretches
from epf_cli.market.zones import Market

# Each rule sees the values less those that the rules before it have set aside. The catalogue's range comes
# first, unless it is named.
_RULES: dict[Quantity, tuple[Rule, ...]] = {
    Quantity.PRICE: prices.RULES,
    Quantity.LOAD: (levels.load_shift, standstill.stuck(6, 6, 0)),
    Quantity.WIND_POWER: (
        levels.far_above_record(2, 200),
        levels.wind_shift,
        standstill.stuck(6, 24, 100),
        standstill.vanished,
    ),
    Quantity.SOLAR_POWER: (
        levels.far_above_record(3, 300, days=28),
        standstill.stuck(6, 23, 200),
        standstill.vanished,
    ),
    Quantity.OTHER_POWER: (levels.far_above_record(20, 1000),),
    # In Fahrenheit only the warm hours are out of range, and the jump must be seen before they are taken out.
    Quantity.TEMPERATURE: (levels.temperature_shift, levels.out_of_range, standstill.stuck(24, 24, 0)),
    Quantity.WIND_SPEED: (
        levels.wind_speed_shift,
        levels.far_above_record(2, 5),
        standstill.stuck(24, 24, 0),
    ),
    Quantity.RADIATION: (standstill.stuck(6, 23, 150),),
    Quantity.FUEL: (levels.fuel_shift,),
    Quantity.OTHER: (),
}
# Of a user's own input nothing is known but its past.
_RULES_FOR_INPUTS = (levels.far_above_record(20, 0), levels.gross_shift)
_WITNESSES = FORECAST_OF | {"price": "price_exaa"}
_PREMATURE = {
    Kind.PRICE: "is for an auction that had not been held when it was stored",
    Kind.EXAA: "is for an auction that had not been held when it was stored",
}

SecondOpinion = Callable[[str], Column | None]


@dataclass(frozen=True)
class _Verdict:
    findings: tuple[Finding, ...]
    stand_in: Column | None = None
    """Another source's credible values."""


class Judge:
    def __init__(
        self,
        market: Market,
        first_hour: int,
        columns: Mapping[str, Column],
        vouched: Vouched,
        second_opinion: SecondOpinion,
        declared: Collection[str] = (),
    ) -> None:
        self._declared = declared
        self._market, self._first_hour, self.columns = market, first_hour, columns
        self._vouched, self._second_opinion = vouched, second_opinion
        self._verdicts: dict[str, _Verdict] = {}
        self._credible: dict[str, dict[tuple[Finding, ...], CredibleColumn]] = {name: {} for name in columns}
        self._unchanged: dict[str, Judge] = {}

    def with_columns(self, changed: Mapping[str, Column], second_opinion: SecondOpinion) -> "Judge":
        """A judge of other versions of some columns, who leaves the rest to this one."""
        columns = {**self.columns, **changed}
        judge = Judge(self._market, self._first_hour, columns, self._vouched, second_opinion, self._declared)
        judge._unchanged = {
            name: self for name in self.columns if name not in changed and _WITNESSES.get(name) not in changed
        }
        return judge

    def credible(self, name: str, end: int) -> CredibleColumn:
        """A column as it appears to whoever knows its values before the hour `end`."""
        if name in self._unchanged:
            return self._unchanged[name].credible(name, end)
        verdict, known = self._verdict(name), end - self._first_hour
        not_yet = tuple(one for one in verdict.findings if one.start < known <= one.evident_at)
        if not_yet not in self._credible[name]:
            findings = [one for one in verdict.findings if one not in not_yet]
            column = _mended(self.columns[name], _flags(findings, self.columns[name]), verdict.stand_in)
            doubts = tuple(self._doubts(name, findings))
            self._credible[name][not_yet] = CredibleColumn(name, self._first_hour, column, doubts)
        return self._credible[name][not_yet]

    def _doubts(self, name: str, findings: list[Finding]) -> Iterator[Doubt]:
        for one in findings:
            yield Doubt(name, self._first_hour + one.start, self._first_hour + one.end, one.reason)

    def _verdict(self, name: str) -> _Verdict:
        if name in self._unchanged:
            return self._unchanged[name]._verdict(name)
        if name not in self._verdicts:
            self._verdicts[name] = self._heard(name)
        return self._verdicts[name]

    def _heard(self, name: str) -> _Verdict:
        column = self.columns[name]
        findings = [] if self._vouched.everything else self._findings(name, column)
        if not findings:
            return _Verdict(())
        vouched = np.zeros(len(column.values), bool)
        if (values := self._vouched.values.get(name)) is not None:
            hours = self._first_hour + np.arange(len(column.values))
            vouched = np.isclose(values.reindex(hours).to_numpy(), column.values, rtol=1e-9, atol=0)
        other = self._second_opinion(name)
        upheld = tuple(
            replace(one, start=one.start + start, end=one.start + end)
            for one in findings
            for start, end in stretches(~(vouched[one.start : one.end] | _confirmed(one, column, other)))
        )
        if other is None or not upheld:
            return _Verdict(upheld)
        # The other source's values are judged in their turn, in the place of the doubted ones.
        mended = _mended(column, _flags(upheld, column), other)
        return _Verdict(upheld, _mended(mended, _flags(self._findings(name, mended), column), None))

    def _findings(self, name: str, column: Column) -> list[Finding]:
        entry, findings = variable(name), []
        if column.premature is not None:
            reason = _PREMATURE.get(entry.kind, "lay in the future when it was stored")
            findings += [Finding(*span, reason, impossible=True) for span in stretches(column.premature)]
        rules = _RULES[entry.quantity]
        is_own = name in self._declared or entry.kind in (Kind.OTHER, Kind.DAY_AHEAD_FORECAST)
        if is_own and entry.quantity.name.startswith("OTHER"):
            rules = _RULES_FOR_INPUTS
        case = Case(
            name,
            self._market,
            self._first_hour,
            _without(column.values, findings),
            column.quarters,
            *self._witness(name),
        )
        for rule in rules if levels.out_of_range in rules else (levels.out_of_range, *rules):
            if found := list(rule(case)):
                findings += found
                case = replace(case, values=_without(case.values, found))
        return sorted(findings, key=lambda one: one.start)

    def _witness(self, name: str) -> tuple[Floats | None, Floats | None]:
        witness = _WITNESSES.get(name, "")
        if witness not in self.columns:
            return None, None
        stored = self.columns[witness].values
        return _without(stored, self._verdict(witness).findings), stored


def _confirmed(finding: Finding, column: Column, other: Column | None) -> Flags:
    """Where another source says the same. A possible copy can bear out no more than a flat day."""
    span = slice(finding.start, finding.end)
    values = column.values[span]
    if other is None or finding.impossible:
        return np.zeros(len(values), bool)
    agrees = np.isclose(other.values[span], values, rtol=1e-3, atol=0.006)
    is_flat = np.ptp(values) == 0 and values[0] != 0
    return np.asarray(
        agrees if is_flat or other.may_be_a_copy is None else agrees & ~other.may_be_a_copy[span]
    )


def _without(values: Floats, findings: Sequence[Finding]) -> Floats:
    """With a gap for each value that was seen to be wrong when it came, so that no rule looks ahead."""
    values = values.copy() if findings else values
    for one in findings:
        values[max(one.start, one.evident_at) : one.end] = np.nan
    return values


def _flags(findings: Sequence[Finding], column: Column) -> Flags:
    flags = np.zeros(len(column.values), bool)
    for one in findings:
        flags[one.start : one.end] = True
    return flags


def _mended(column: Column, doubted: Flags, other: Column | None) -> Column:
    """The doubted values give way to another source's, or to a gap."""
    if not doubted.any():
        return column
    other = other or Column(np.array(np.nan))
    quarters = column.quarters
    if quarters is not None:
        quarters = np.where(doubted[:, None], np.nan if other.quarters is None else other.quarters, quarters)
    premature = None if other.premature is None else other.premature & doubted
    return Column(np.where(doubted, other.values, column.values), quarters, premature)
