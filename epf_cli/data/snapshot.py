"""A zone's values as they stood at one moment: the versions then in force, less what was not credible."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property

from epf_cli.data.availability import Arrival, Policy
from epf_cli.data.catalogue import Kind
from epf_cli.data.column import CredibleColumn
from epf_cli.data.dataset import MarketData
from epf_cli.data.stored import NO_END


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Its columns may reach past its moment. It is the view that cuts them off."""

    data: MarketData
    issued: datetime
    first_day: date
    policy: Policy
    _columns: dict[str, CredibleColumn] = field(default_factory=dict, init=False, repr=False)
    _as_recorded: set[str] = field(default_factory=set, init=False, repr=False)

    @cached_property
    def neighbours(self) -> Mapping[str, "Snapshot"]:
        return {
            zone: Snapshot(data, self.issued, self.first_day, self.policy)
            for zone, data in self.data.neighbours.items()
        }

    def column(self, name: str) -> CredibleColumn:
        if name not in self._columns:
            self._work_out(prices=self._is_price(name))
        return self._columns[name]

    def is_as_recorded(self, name: str) -> bool:
        """Whether a column holds exactly what the record says had come, which is not what was scheduled."""
        self.column(name)
        return name in self._as_recorded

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
        columns, as_recorded = data.credible_columns(
            None if arrival is Arrival.SCHEDULED else self.issued, ends
        )
        self._columns.update(columns)
        self._as_recorded.update(as_recorded)
