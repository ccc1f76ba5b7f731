from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.shared import Common, completing, optional_write, with_common_options
from epf_cli.models.table import DEFAULT_MODEL, MODELS, ModelChoice


@with_common_options
def command(
    common: Common,
    model: Annotated[
        str, typer.Option(help=f"One of {', '.join(MODELS)}.", autocompletion=completing(MODELS))
    ] = DEFAULT_MODEL,
    issued: Annotated[
        str | None,
        typer.Option(
            metavar="TIME|latest",
            help="Forecast as of a past moment, in market time. latest is 11:30 on the last day with prices.",
        ),
    ] = None,
    days: options.Days = 7,
    minutes: options.Minutes = None,
) -> None:
    """Forecast the day-ahead prices of the next seven days, with bands."""
    choice = ModelChoice(model.strip().lower())

    from epf_cli.forecasting.archive import archive
    from epf_cli.forecasting.from_cache import Issued, forecast
    from epf_cli.market.clock import parse_moment
    from epf_cli.reports.forecast import forecast_report

    store = common.store
    moment: Issued = None
    if issued is not None:
        moment = (
            "latest"
            if issued.lower() == "latest"
            else parse_moment(issued, store.market.timezone, "--issued")
        )
    result = forecast(store, moment, choice, days, minutes)
    if moment is None:
        with optional_write("The forecast was not archived"):
            archive(store, result)
    common.deliver("forecast", result.table, forecast_report(result))


EXAMPLE = "epf forecast --market DE --issued 2024-10-22T11:30 -o week.parquet"
