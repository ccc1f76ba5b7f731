"""A zone's values as they stood at one moment: the versions then in force, less what was not credible."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property

from epf_cli.data.availability import Arrival, Policy
from epf_cli.data.catalogue import FORECAST_OF, Kind
from epf_cli.data.column import CredibleColumn, Floats
from epf_cli.data.credibility.judge import Judge
from epf_cli.data.dataset import MarketData
from epf_cli.data.outlook_archive import OutlookArchive
from epf_cli.data.stored import NO_END


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Its columns may reach past its moment. It is the view that cuts them off."""

    data: MarketData
    issued: datetime
    first_day: date
    policy: Policy
    _columns: dict[str, CredibleColumn] = field(default_factory=dict, init=False, repr=False)
    _judges: dict[str, Judge] = field(default_factory=dict, init=False, repr=False)
    _as_recorded: set[str] = field(default_factory=set, init=False, repr=False)

    @cached_property
    def neighbours(self) -> Mapping[str, "Snapshot"]:
        return {
            zone: Snapshot(data, self.issued, self.first_day, self.policy)
            for zone, data in self.data.neighbours.items()
        }

    @cached_property
    def archive(self) -> OutlookArchive:
        """Outlooks are validated against what was observed, and a later revision of that must not count."""
        archive = self.data.archive
        evidence = {*archive.columns, *map(FORECAST_OF.get, archive.columns)}
        if any(self.is_as_recorded(name) for name in self.data.publications if name in evidence):
            return archive.judged_by(self._recently_observed, self.issued)
        return archive

    def column(self, name: str) -> CredibleColumn:
        if name not in self._columns:
            self._work_out(prices=self._is_price(name))
        return self._columns[name]

    def is_as_recorded(self, name: str) -> bool:
        """Whether a column holds exactly what the record says had come, which is not what was scheduled."""
        self.column(name)
        return name in self._as_recorded

    def _recently_observed(self, name: str, moment: datetime) -> Floats:
        if name in self.data.publications:
            self.column(name)
        return self.data.recently_observed(name, moment, self._judges.get(name))

    def _is_price(self, name: str) -> bool:
        return self.data.publications[name].kind in (Kind.PRICE, Kind.EXAA)

    def _work_out(self, prices: bool) -> None:
        """Going through versions is slow, and much needs only the prices. So they are done apart."""
        data, arrival = self.data, self.policy.arrival
        ends = {
            name: NO_END
            if arrival is Arrival.HELD
            else self.policy.end(publication, data.market, self.issued, self.first_day)
            for name, publication in data.publications.items()
            if self._is_price(name) == prices
        }
        judge, as_recorded = data.judge_as_of(None if arrival is Arrival.SCHEDULED else self.issued, ends)
        for name, end in ends.items():
            self._columns[name] = judge.credible(name, NO_END if name in as_recorded else end)
            self._judges[name] = judge
        self._as_recorded.update(as_recorded)
