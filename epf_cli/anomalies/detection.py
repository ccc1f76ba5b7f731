"""Finding the anomalies of a span, by either method."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from epf_cli.anomalies import combined
from epf_cli.anomalies.events import event_numbers, hour_names, ranked_events
from epf_cli.anomalies.expectation import LEAST_DAYS
from epf_cli.anomalies.names import Method
from epf_cli.cache.prepared import load, neighbour_data
from epf_cli.cache.store import Store
from epf_cli.data.dataset import MarketData
from epf_cli.errors import BadInputError, TooLittleHistoryError
from epf_cli.forecasting.freshness import price_days
from epf_cli.market import clock
from epf_cli.market.neighbours import bordering

if TYPE_CHECKING:
    from epf_cli.papers.anomaly import PaperModels

COLUMNS = ["market", "method", "time", "price", "expected", "score", "kind", "event", "reason", "provisional"]
FITTED = "fitted"
"""The paper's method adds this column: `PaperModels.fitted`."""
WITHOUT = "without"
"""A column that names the inputs that were left out, if any were, so that `explain` leaves them out too."""


@dataclass(frozen=True)
class Detection:
    method: Method
    hours: pd.DataFrame
    """The anomaly table with a row for every hour that was judged, normal ones too."""
    unjudged: int
    """How many hours of the span have a price but no verdict, for want of history or of other data."""
    paper: "PaperModels | None" = None

    @cached_property
    def anomalies(self) -> pd.DataFrame:
        return self.hours[self.hours["kind"] != "normal"].reset_index(drop=True)

    @cached_property
    def events(self) -> pd.DataFrame:
        return ranked_events(self.anomalies)


def load_region(store: Store) -> MarketData:
    """The zones that a price is judged and explained by."""
    return with_region(store, load(store), {})


def with_region(store: Store, data: MarketData, kept: dict[str, MarketData]) -> MarketData:
    """The data with the held zones two borders away as neighbours too: a shortage passes through a zone."""
    name = data.market.name
    zones = {far for near in bordering(name) for far in bordering(near)} - {name, *data.neighbours}
    stores = (Store(store.cache, zone) for zone in sorted(zones))
    further = {one.market.name: neighbour_data(one, kept) for one in stores if (one.path / "values").exists()}
    return replace(data, neighbours={**data.neighbours, **further}) if further else data


def detect(
    data: MarketData,
    method: Method = Method.COMBINED,
    first: date | None = None,
    last: date | None = None,
    fill_gaps: bool = False,
) -> Detection:
    """Judges from `first` to `last`, each a market day or an instant; by default, all that has prices."""
    timezone, start, end, paper = data.market.timezone, first, last, None
    first, last = (
        clock.market_day(one, timezone) if isinstance(one, datetime) else one for one in (start, end)
    )
    first, last = _priced_span(data, first, last)
    times = clock.intervals(first, last, timezone)
    if isinstance(start, datetime):
        times = times[times > start - clock.HOUR]
    if isinstance(end, datetime):
        times = times[times <= end]
    if times.empty:
        raise BadInputError("--from lies after --to. Swap them.")
    if method is Method.PAPER:
        from epf_cli.papers.anomaly import PaperModels

        paper = PaperModels.of(data, times[0], times[-1], fill_gaps)
        provisional = combined.awaits_actuals(data, clock.hour_numbers(paper.prices.index))
        table = paper.verdicts.assign(provisional=provisional, **{FITTED: paper.fitted})
    else:
        table = combined.verdicts(data, pd.date_range(first, last).date)
        table = table[table["time"].isin(times)] if len(table) else table
    if table.empty:
        raise TooLittleHistoryError(
            f"No hour from {first} to {last} can be judged: it needs a price, and {LEAST_DAYS} days of "
            f"prices in the four weeks before. Add more with: epf import --market {data.market.name} FILE"
        )
    unjudged = data.hourly["price"].reindex(times.difference(table["time"])).count()
    table = table.reset_index(drop=True).assign(market=data.market.name, method=str(method))
    table["event"] = event_numbers(table["time"], hour_names(table))
    return Detection(method, table[[*COLUMNS, FITTED] if paper else COLUMNS], int(unjudged), paper)


def _priced_span(data: MarketData, first: date | None, last: date | None) -> tuple[date, date]:
    clock.check_order(first, last)
    earliest, latest = price_days(data)
    first, last = max(first or earliest, earliest), min(last or latest, latest)
    if first > last:
        raise BadInputError(
            f"{data.market.name} has no prices in that span. "
            f"Give --from and --to between {earliest} and {latest}."
        )
    return first, last
