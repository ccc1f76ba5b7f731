"""Whether a forecast's inputs were as fresh as they should have been."""

from datetime import timedelta

from epf_cli.errors import BadInputError, StalePricesError
from epf_cli.forecasting.issue import Forecast
from epf_cli.market import clock
from epf_cli.market.columns import Kind
from epf_cli.market.known import Known, first_unpublished_day

MOST_DAYS_OVERDUE = 7
# Lesser delays are everyday, and an input that has been away for longer is one that the user has dropped.
_LATE, _DROPPED = timedelta(days=2), timedelta(days=30)


def days_overdue(known: Known) -> int:
    """How many days of prices should have been out and are not."""
    return max(
        (first_unpublished_day(Kind.PRICE, known.issued, known.market.timezone) - known.first_day).days, 0
    )


def require_recent_prices(known: Known) -> None:
    if days_overdue(known) > MOST_DAYS_OVERDUE:
        raise StalePricesError(
            f"{_price_lag(known)} That is too old to forecast from. Get newer prices with epf fetch, "
            "or forecast from "
            f"where these end: epf forecast --market {known.market.name} --issued latest"
        )


def no_prices(market_name: str) -> BadInputError:
    return BadInputError(
        f"The cache has no prices for {market_name}. "
        f"Add a table with the columns time and price: epf import --market {market_name} FILE"
    )


def stale_inputs(forecast: Forecast) -> tuple[str, ...]:
    """A sentence for each input that is late. One that the user never had is no fault."""
    known, timezone = forecast.known, forecast.known.market.timezone
    lines = [f"{_price_lag(known)} The forecast starts on {known.first_day}."] if days_overdue(known) else []
    for column in forecast.model.inputs_wanted:
        last = known.last_hour(column)
        if last is not None and _LATE < (known.hours_overdue(column) or 0) * clock.HOUR < _DROPPED:
            lines.append(f"{column} is stale: it ends at {clock.describe(clock.hour_start(last), timezone)}.")
    issued = known.last_outlook_issued
    if forecast.model.wants_outlook and issued and _LATE < known.issued - issued < _DROPPED:
        lines.append(f"The outlook is stale: the last one was issued {clock.describe(issued, timezone)}.")
    return tuple(lines)


def _price_lag(known: Known) -> str:
    days = days_overdue(known)
    return (
        f"The prices of {known.market.name} are stale: they are complete to {known.first_day - clock.DAY}, "
        f"and {days} day{'s are' if days > 1 else ' is'} overdue."
    )
