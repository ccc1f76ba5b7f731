from datetime import datetime
from enum import StrEnum
from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.model_options import Model, chosen_model
from epf_cli.cli.shared import Common, with_common_options
from epf_cli.errors import BadInputError
from epf_cli.models.table import DEFAULT_MODEL


class EnergyUnit(StrEnum):
    MWH = "MWh"
    KWH = "kWh"


@with_common_options
def command(
    common: Common,
    unit: Annotated[
        EnergyUnit, typer.Option(case_sensitive=False, help="The energy that a price is for.")
    ] = EnergyUnit.MWH,
    cheapest: Annotated[
        float | None, typer.Option(metavar="HOURS", help="Find the cheapest unbroken window of this length.")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="When that window must be over: the next 07:00, or a day and time."
        ),
    ] = None,
    model: Model = DEFAULT_MODEL,
    issued: options.IssuedOption = None,
) -> None:
    """List the prices from now on: the auction's as far as they are out, and then the forecast."""
    if by is not None and cheapest is None:
        raise BadInputError("--by ends the search for the cheapest window. Add --cheapest HOURS.")
    if cheapest is not None and not (cheapest > 0 and (4 * cheapest).is_integer()):
        raise BadInputError(f"--cheapest {cheapest:g}: give hours in whole quarters, like 3 or 1.75.")

    from epf_cli.forecasting.from_cache import forecast
    from epf_cli.forecasting.price_series import cheapest_window, price_series
    from epf_cli.reports.prices import prices_report

    store, window = common.store, None
    timezone = store.market.timezone
    result = forecast(store, options.issued(issued, timezone), chosen_model(store, model))
    series = price_series(result, per_kwh=unit is EnergyUnit.KWH)
    if cheapest is not None:
        deadline = None if by is None else _deadline(by, result.known.issued, timezone)
        window = cheapest_window(series, cheapest, deadline)
    common.present(series, prices_report(result, series, unit, window))


def _deadline(text: str, now: datetime, timezone: str) -> datetime:
    """A day and time, or a time of day alone, which means the next time that the clock shows it."""
    from epf_cli.market import clock

    if len(text.strip()) > len("07:00"):
        return clock.parse_moment(text, timezone, "--by")
    at, today = clock.parse_time(text, "--by"), clock.market_day(now, timezone)
    moment = clock.moment(today, at, timezone)
    return moment if moment > now else clock.moment(today + clock.DAY, at, timezone)


EXAMPLE = "epf prices --unit kWh --cheapest 3 --by 07:00 -o prices.json"
