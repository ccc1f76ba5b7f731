from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.shared import Common, with_common_options
from epf_cli.errors import BadInputError

if TYPE_CHECKING:
    import pandas as pd

_EVENTS = "Which events"


@with_common_options
def command(
    common: Common,
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help="A table from detect-anomalies or from forecast.", show_default=False)
    ],
    event: Annotated[
        int | None, typer.Option(metavar="N", help="The event of this number.", rich_help_panel=_EVENTS)
    ] = None,
    day: Annotated[
        str | None,
        typer.Option("--day", metavar="DAY", help="Those of a market day.", rich_help_panel=_EVENTS),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The worst so many.", rich_help_panel=_EVENTS)
    ] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An earlier forecast: say why this one differs.")
    ] = None,
    timezone: options.Timezone = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrderOption = None,
) -> None:
    """Say what drove each anomaly, or what drives a forecast. The file names its market."""
    import pandas as pd

    from epf_cli.cache.prepared import load
    from epf_cli.explanation import names
    from epf_cli.explanation.anomalies import Selection, explain_anomalies
    from epf_cli.explanation.files import is_forecast, read_result
    from epf_cli.explanation.forecasts import explain_forecast
    from epf_cli.reports.explanation import explanation_report, no_anomalies_report
    from epf_cli.reports.forecast_drivers import forecast_drivers_report

    selection = Selection(event, options.day(day, "--day"), top)
    spelling = options.spelling(timezone, decimal, date_order)
    table = read_result(file, spelling)
    earlier = read_result(against, spelling) if against else None
    if earlier is not None and not (is_forecast(table) and is_forecast(earlier)):
        raise BadInputError("--against compares two forecasts. Give two files from epf forecast.")
    if table.empty:
        common.deliver("drivers", pd.DataFrame(columns=names.COLUMNS), no_anomalies_report())
        return
    source = context.get_parameter_source("market")
    if source is None or source.name != "COMMANDLINE":
        common.market = table["market"].iloc[0]
    store = common.store
    _check_market(common, table, file)
    if not is_forecast(table):
        data = load(store)
        explanation = explain_anomalies(store, data, table, selection)
        common.deliver("drivers", explanation.drivers, explanation_report(explanation, data))
        return
    if selection != Selection():
        raise BadInputError(f"--event, --day and --top choose among anomalies, and {file} is a forecast.")
    old = None
    if against and earlier is not None:
        _check_market(common, earlier, against)
        if not table["time"].dt.floor("h").isin(earlier["time"]).any():
            raise BadInputError(f"{file} and {against} have no hour in common. Give forecasts that overlap.")
        old = explain_forecast(store, earlier)
    common.deliver("drivers", *forecast_drivers_report(explain_forecast(store, table), old, store.market))


def _check_market(common: Common, table: "pd.DataFrame", path: Path) -> None:
    store, name = common.store, table["market"].iloc[0]
    if store.cache.settings.find_market(name) != store.market:
        raise BadInputError(
            f"{path} is for {name}, not for {store.market.name}. Give files of one market, and no --market."
        )


EXAMPLE = "epf explain anomalies.parquet --top 5 --report anomalies.html"
