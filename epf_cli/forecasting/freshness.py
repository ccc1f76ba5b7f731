"""Whether a forecast's inputs were as fresh as they should have been."""

from datetime import date, datetime, timedelta

import numpy as np

from epf_cli.data.credibility.wording import doubt_sentences
from epf_cli.data.dataset import MarketData
from epf_cli.data.inputs import Input
from epf_cli.data.timeline import days_early, standard_issue_time
from epf_cli.data.view import (
    View,
    hours_overdue,
    last_hour,
    last_outlook_issued,
    outlook_columns,
)
from epf_cli.errors import BadInputError, StalePricesError
from epf_cli.features.selection import driver_of
from epf_cli.forecasting.combination import late_lead_days
from epf_cli.forecasting.doubts import doubt_warnings, neighbour_warnings, recent_doubts
from epf_cli.forecasting.issue import Forecast, member_record
from epf_cli.market import auction, clock
from epf_cli.models.base import Model

MOST_DAYS_OVERDUE = 7
# Lesser delays are everyday, and an input that has been away for longer is one that the user has dropped.
LATE, DROPPED = timedelta(days=2), timedelta(days=30)


def days_overdue(known: View) -> int:
    """How many days of prices should have been out and are not."""
    return max((auction.first_unpriced_day(known.market, known.issued) - known.first_day).days, 0)


def days_to_next_auction(known: View, days: int) -> int:
    """`days`, or as many as it takes to reach the day that is still to be bid for."""
    return max(days, days_overdue(known) + 1)


def require_recent_prices(known: View) -> None:
    if days_overdue(known) > MOST_DAYS_OVERDUE:
        doubts = [doubt for doubt in recent_doubts(known) if doubt.column == "price"]
        raise StalePricesError(
            f"{_price_lag(known)} That is too old to forecast from. Get newer prices with epf fetch, "
            "or add --issued latest to forecast from where these end."
            + "".join(f"\n{line}" for line in doubt_sentences(doubts, known.market))
        )


def no_prices(market_name: str) -> BadInputError:
    return BadInputError(
        f"The cache has no prices for {market_name}. "
        f"Get some with epf fetch --market {market_name}, or add a table with the columns time and price: "
        f"epf import --market {market_name} FILE"
    )


def price_days(data: MarketData) -> tuple[date, date]:
    """The first and the last market day that has a price."""
    if data.price_days is None:
        raise no_prices(data.market.name)
    return data.price_days


def stale_inputs(forecast: Forecast) -> tuple[str, ...]:
    """A sentence for each input that is late or not credible. One that the user never had is no fault."""
    known, timezone = forecast.known, forecast.known.market.timezone
    last_day = clock.market_day(forecast.table["time"].iloc[-1], timezone)
    span = (
        f"The forecast starts on {known.first_day} and ends on {last_day}; "
        "epf forecast --days takes it further."
    )
    models = [member.history.model for member in forecast.members]
    lines = [line for model in models for line in doubt_warnings(known, model)]
    lines += [f"{_price_lag(known)} {span}"] if days_overdue(known) else []
    lines += _late_members(forecast)
    lines += [line for model in models for line in _late_inputs(known, model)]
    lines += [line for model in models for line in neighbour_warnings(known, model)]
    return tuple(dict.fromkeys(lines))


def _late_members(forecast: Forecast) -> list[str]:
    lines, today = [], forecast.known.first_day
    for member in forecast.members:
        if np.isfinite(member.history.median(today)).all():
            continue
        if late := late_lead_days(member_record(member.history), today):
            first, last = (today + (lead - 1) * clock.DAY for lead in (late[0], late[-1]))
            days = f"{first} to {last}" if last > first else str(first)
            others = " and ".join(one.name for one in forecast.members if one is not member)
            lines.append(
                f"{member.name} is late: it has no current forecast of {days}."
                + (f" What it lacks rests on {others} alone." if others else "")
            )
    return lines


def _late_inputs(known: View, model: Model) -> list[str]:
    lines, timezone = [], known.market.timezone
    # A user's own input is late as soon as it is due, unless an outlook stands in for it.
    used, early = model.plan.inputs, days_early(known, standard_issue_time(known))
    awaited = [
        column
        for column, days in early.items()
        if days < 0 and Input(column) in used and Input(column, is_outlook=True) not in used
    ]
    for column in dict.fromkeys([*model.inputs_wanted, *awaited]):
        last, allowed = last_hour(known, column), timedelta(0) if column in awaited else LATE
        if last is not None and allowed < (hours_overdue(known, column) or 0) * clock.HOUR < DROPPED:
            lines.append(f"{column} is stale: it ends at {clock.describe(clock.hour_start(last), timezone)}.")
    late: dict[datetime, list[str]] = {}
    for name in model.outlooks_wanted:
        columns = [column for column in outlook_columns(known) if driver_of(column) == name]
        issued = last_outlook_issued(known, columns, DROPPED)
        if issued and known.issued - issued > LATE:
            late.setdefault(issued, []).append(name)
    lines += [
        f"The outlook is stale: the last one for {', '.join(names)} was issued "
        f"{clock.describe(issued, timezone)}."
        for issued, names in late.items()
    ]
    return lines


def _price_lag(known: View) -> str:
    days = days_overdue(known)
    return (
        f"The prices of {known.market.name} are stale: they are complete to {known.first_day - clock.DAY}, "
        f"and {days} day{'s are' if days > 1 else ' is'} overdue."
    )
