"""A forecast from what a cache holds: live, or as of a past moment."""

from datetime import datetime
from typing import Literal

from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.cache.tuned import saved_choice
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import Known, arrived, published_at
from epf_cli.errors import BadInputError
from epf_cli.forecasting.freshness import days_to_next_auction, price_days, require_recent_prices
from epf_cli.forecasting.issue import Forecast, issue
from epf_cli.forecasting.saved_state import SavedMemo
from epf_cli.market import auction, clock
from epf_cli.models.memo import Memo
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
    return issue(known, choice, days_to_next_auction(known, days), minutes, memo)


def known_at(data: MarketData, issued: Issued) -> Known:
    data.archive  # noqa: B018 (a damaged file is to stop the command now, before anything is written)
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
