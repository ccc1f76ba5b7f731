"""Everything held about a zone and its neighbours, future included. Models see it only through a view."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property, partial

import numpy as np
import pandas as pd

from epf_cli.data.availability import Publication
from epf_cli.data.catalogue import FUELS, kind_of, schedule_of
from epf_cli.data.column import Column, Doubt, Floats
from epf_cli.data.credibility.case import Vouched
from epf_cli.data.credibility.judge import Judge
from epf_cli.data.outlook_archive import OutlookArchive, Part, TablePart
from epf_cli.data.publication import Daily
from epf_cli.data.stored import NO_END, StoredValues
from epf_cli.data.vendors import VendorArchive
from epf_cli.errors import BadInputError, unknown_name
from epf_cli.market import clock
from epf_cli.market.clock import Hours
from epf_cli.market.zones import Market

_INPUT_GROUPS = {"neighbours": (), "outlook": (), "exaa": ("price_exaa",), "fuels": FUELS}
_CLIMATE_DAYS = 60


@dataclass(eq=False)
class MarketData:
    market: Market
    hourly: pd.DataFrame
    """The latest values, indexed by time. Hours that have no row are gaps."""
    quarter_prices: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    """The prices that were published by the quarter or half hour, a row a quarter, indexed by UTC time."""
    outlooks: pd.DataFrame | Sequence[Part] = ()
    """Hourly rows, sorted by `issued` and `time`, or the parts of such a table."""
    neighbours: Mapping[str, "MarketData"] = field(default_factory=dict)
    declared: Mapping[str, Daily] = field(default_factory=dict)
    """When each of the user's own inputs is published."""
    stored: StoredValues | None = None
    """The sources and versions that `hourly` was merged from, if it was."""
    vouched: Vouched = field(default_factory=Vouched)
    left_out: frozenset[str] = frozenset()
    """The columns that `without` has removed. Outlooks of them are not read."""
    unreadable: tuple[str, ...] = ()
    """A sentence for each neighbour that is missing because a file is damaged."""
    vendors: Mapping[str, VendorArchive] = field(default_factory=dict)

    def __post_init__(self) -> None:
        times = self.hourly.index
        if len(times):
            if not isinstance(times, pd.DatetimeIndex) or times.tz is None:
                raise BadInputError("Hourly data must be indexed by times that have a zone.")
            if times.has_duplicates or (times.as_unit("us").asi8 % 3_600_000_000).any():
                raise BadInputError("Hourly data must have one row for each whole hour, at most.")
            # Values are found by their place, so a missing row would shift all the later ones.
            self.hourly = self.hourly.tz_convert("UTC").sort_index().asfreq("h")

    @classmethod
    def merged_from(cls, market: Market, stored: StoredValues, declared: Mapping[str, Daily]) -> "MarketData":
        hours = stored.first_hour + np.arange(stored.hours)
        # The table is built on this one array, so that no column is held a second time.
        values = np.empty((len(stored.columns), stored.hours))
        quarters = pd.Series(dtype=float)
        for place, name in enumerate(stored.columns):
            column = stored.latest(name)
            values[place] = column.hourly
            if name == "price" and column.quarters is not None:
                quarters = pd.Series(column.quarters.ravel(), clock.times_of(hours, 15), name=name).dropna()
        hourly = pd.DataFrame(values.T, clock.times_of(hours), stored.columns, copy=False)
        stored.share_memory_with(hourly)
        return cls(market, hourly, quarters, declared=declared, stored=stored)

    def without(self, names: Iterable[str]) -> "MarketData":
        """This data less `neighbours`, `outlook`, `exaa`, `fuels`, a neighbour or a column, in all zones."""
        zones = (self, *self.neighbours.values())
        held = {name for zone in zones for name in (*zone.hourly, *zone.outlook_columns)} - {"price"}
        choices = {name.lower(): name for name in (*_INPUT_GROUPS, *self.neighbours, *sorted(held))}
        unwanted: set[str] = set()
        for name in names:
            if name.lower() not in choices:
                raise unknown_name("input", name, choices.values())
            unwanted |= {choices[name.lower()], *_INPUT_GROUPS.get(name.lower(), ())}
        return self._without(unwanted) if unwanted else self

    def _without(self, names: Collection[str]) -> "MarketData":
        kept = [zone for zone in self.neighbours if zone not in names and "neighbours" not in names]
        return replace(
            self,
            hourly=self.hourly.drop(columns=list(names), errors="ignore"),
            outlooks=() if "outlook" in names else self.outlooks,
            neighbours={zone: self.neighbours[zone]._without(names) for zone in kept},
            left_out=self.left_out.union(names),
        )

    def unvalidated(self) -> "MarketData":
        """This data with every value believed."""
        neighbours = {zone: data.unvalidated() for zone, data in self.neighbours.items()}
        return replace(self, neighbours=neighbours, vouched=Vouched(everything=True))

    @cached_property
    def first_hour(self) -> int:
        return clock.hour_number(self.hourly.index[0]) if len(self.hourly) else 0

    @cached_property
    def publications(self) -> dict[str, Publication]:
        """When each column usually comes out. That can depend on its source."""
        found = {}
        for name in self.hourly:
            source = self.stored.only_source(name) if self.stored else ""
            found[name] = Publication(kind_of(name), schedule_of(name, self.market, self.declared, source))
        return found

    @cached_property
    def _judge(self) -> Judge:
        """Of the latest values."""
        columns = {}
        for name, values in self.hourly.items():
            quarters = None
            if name == "price" and not self.quarter_prices.empty:
                times = clock.times_of(self.first_hour + np.arange(len(values)), 15)
                quarters = self.quarter_prices.reindex(times).to_numpy(float).reshape(-1, 4)
            premature = self.stored.premature(name) if self.stored else None
            columns[name] = Column(values.to_numpy(float), quarters, premature)
        return Judge(
            self.market, self.first_hour, columns, self.vouched, self._second_opinion, tuple(self.declared)
        )

    def _second_opinion(self, name: str, moment: datetime | None = None, end: int = NO_END) -> Column | None:
        return self.stored.second_opinion(name, moment, end) if self.stored else None

    def _second_opinion_as_of(
        self, moment: datetime | None, ends: Mapping[str, int], name: str
    ) -> Column | None:
        return self._second_opinion(name, moment, ends[name])

    def judge_as_of(self, moment: datetime | None, ends: Mapping[str, int]) -> tuple[Judge, Collection[str]]:
        """A judge of some columns as they stood at a moment, when each was due up to its hour in `ends`.

        Versions count as far as they had come by then. Without a moment, the latest do. The second result
        names the columns that the record of versions had to put together: they hold just what had come.
        """
        judge, recorded = self._judge, {}
        if moment is not None and self.stored is not None:
            versions = {name: self.stored.as_of(name, moment, end) for name, end in ends.items()}
            recorded = {name: column for name, column in versions.items() if column is not None}
        if recorded:
            judge = judge.with_columns(recorded, partial(self._second_opinion_as_of, moment, ends))
        return judge, recorded.keys()

    def doubts(self, column: str) -> tuple[Doubt, ...]:
        """As all that is now held shows them."""
        return self._judge.credible(column, NO_END).doubts

    @cached_property
    def hours_with_values(self) -> dict[str, Hours]:
        """By column, where the latest value is credible."""
        return {name: self._judge.credible(name, NO_END).hours for name in self.hourly}

    @cached_property
    def price_days(self) -> tuple[date, date] | None:
        """The first and the last market day that has a price."""
        hours = self.hours_with_values.get("price", np.empty(0))
        if not len(hours):
            return None
        first, last = (clock.market_day(clock.hour_start(h), self.market.timezone) for h in hours[[0, -1]])
        return first, last

    def prices_at(self, times: pd.DatetimeIndex, minutes: int) -> Floats:
        """What was paid in each interval. An hourly price holds for all of its quarters."""
        prices, hours = self._judge.credible("price", NO_END), clock.hour_numbers(times)
        hourly = prices.at(hours, NO_END)
        if minutes == 60:
            return hourly
        quarter = times.tz_convert("UTC").minute.to_numpy() // 15
        quarters = prices.quarters_at(hours, NO_END)[np.arange(len(times)), quarter]
        return np.where(np.isnan(quarters + hourly), hourly, quarters)

    def open_archive(self) -> OutlookArchive:
        """Call this to find a damaged file of outlooks now, and not after something has been written."""
        return self.archive

    @cached_property
    def archive(self) -> OutlookArchive:
        parts = self.outlooks
        if isinstance(parts, pd.DataFrame):
            parts = [TablePart(parts)] if len(parts) else []
        return OutlookArchive(parts, self.recently_observed, self.vouched, self.left_out)

    @property
    def outlook_columns(self) -> tuple[str, ...]:
        return self.archive.columns

    def recently_observed(self, column: str, moment: datetime, judge: Judge | None = None) -> Floats:
        """The credible values that were due by a moment: the latest versions, or those that `judge` has."""
        if column not in self.hourly:
            return np.empty(0)
        end = self.publications[column].schedule.end(moment, self.market.timezone)
        return (judge or self._judge).credible(column, end).at(np.arange(end - 24 * _CLIMATE_DAYS, end), end)
