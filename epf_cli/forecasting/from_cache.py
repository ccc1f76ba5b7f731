"""A forecast from what a cache holds: live, or as of a past moment."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.cache.tuned import saved_choice
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, arrived, published_at
from epf_cli.errors import BadInputError
from epf_cli.forecasting.freshness import days_to_next_auction, price_days, require_recent_prices
from epf_cli.forecasting.issue import Forecast, issue, traded_minutes
from epf_cli.forecasting.memo import Memo, SavedMemo
from epf_cli.market import auction, clock
from epf_cli.models.table import DEFAULT_MODEL, ModelChoice

Issued = datetime | Literal["latest"] | None
"""None stands for now, with whatever has arrived."""


def forecast(
    store: Store,
    issued: Issued = None,
    choice: ModelChoice | None = None,
    days: int = 7,
    minutes: int | None = None,
    data: MarketData | None = None,
) -> Forecast:
    """`data` saves loading it again."""
    choice = choice or saved_choice(store, DEFAULT_MODEL)
    return forecast_of(data or load(store), issued, choice, days, minutes, SavedMemo(store))


def forecast_of(
    data: MarketData,
    issued: Issued,
    choice: ModelChoice,
    days: int,
    minutes: int | None,
    memo: Memo | None = None,
) -> Forecast:
    """It reaches the day that is still to be bid for, even if prices are overdue."""
    known = known_at(data, issued)
    require_recent_prices(known)
    return issue(known, choice, days_to_next_auction(known, days), minutes, memo, may_end_early=True)


def known_at(data: MarketData, issued: Issued) -> View:
    data.open_archive()
    now, last_day = clock.now(), price_days(data)[1]
    if issued is None:
        return arrived(data, now)
    if isinstance(issued, str):
        return published_at(
            data,
            min(clock.moment(last_day, auction.usual_issue_time(data.market), data.market.timezone), now),
        )
    if issued.tzinfo is None:
        raise BadInputError(f"The issue time {issued} has no zone.")
    return published_at(data, issued)


def load_without(stores: Sequence[Store], left_out: Sequence[str]) -> list[MarketData]:
    """Each market's data from the cache, less the inputs that are left out."""
    return all_without([load(store) for store in stores], left_out)


def all_without(datasets: Sequence[MarketData], left_out: Sequence[str]) -> list[MarketData]:
    """Leaves inputs out of each market that has them. A name that none of them has is refused."""
    datasets = list(datasets)
    for name in left_out:
        refusals = []
        for place, data in enumerate(datasets):
            try:
                datasets[place] = data.without([name])
            except BadInputError as refusal:
                refusals.append(refusal)
        if len(refusals) == len(datasets):
            raise refusals[0]
    return datasets


def shared_minutes(views: Sequence[View]) -> int:
    """Quarter hours only if all the markets traded them, so that each weighs the same in a pooled score."""
    return max(map(traded_minutes, views))


def shared_moment(datasets: Sequence[MarketData], issued: Issued) -> Issued:
    """With several markets, `latest` is the latest moment of the market whose prices end first."""
    if issued == "latest" and len(datasets) > 1:
        return min(known_at(data, issued).issued for data in datasets)
    return issued
