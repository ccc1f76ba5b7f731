from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.file_options import with_file_options
from epf_cli.cli.model_options import Without, typed_list
from epf_cli.cli.shared import Common, with_common_options
from epf_cli.errors import BadInputError
from epf_cli.sources.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

_EVENTS = "Which events"


@with_common_options
@with_file_options
def command(
    common: Common,
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(
            help="A table from detect-anomalies or from forecast. --day needs none.", show_default=False
        ),
    ] = None,
    event: Annotated[
        int | None, typer.Option(metavar="N", help="The event of this number.", rich_help_panel=_EVENTS)
    ] = None,
    day: Annotated[
        str | None,
        typer.Option(
            "--day",
            metavar="DAY",
            help="The events of this day. Without a file, the whole day's prices.",
            rich_help_panel=_EVENTS,
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The N worst events.", rich_help_panel=_EVENTS)
    ] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An earlier forecast: say why this one differs.")
    ] = None,
    without: Without = "",
    *,
    reading: ReadOptions,
) -> None:
    """Say what drove a day's prices or each anomaly, or what drives a forecast. A file names its market."""
    import pandas as pd

    from epf_cli.anomalies import names
    from epf_cli.anomalies.detection import load_region
    from epf_cli.explanation.anomalies import Selection, explain_anomalies, explain_day
    from epf_cli.explanation.files import inputs_left_out, is_forecast, read_result
    from epf_cli.explanation.forecasts import explain_forecast
    from epf_cli.explanation.misses import with_misses
    from epf_cli.reports.explanation import explanation_report, no_anomalies_report
    from epf_cli.reports.forecast_drivers import forecast_drivers_report

    selection = Selection(event, options.day(day, "--day"), top)
    if file is None:
        if selection.day is None or selection != Selection(day=selection.day) or against:
            raise BadInputError(
                "Give a file from epf detect-anomalies or epf forecast, or else --day DAY alone."
            )
        data = load_region(common.store).without(typed_list(without))
        explanation = explain_day(common.store, data, selection.day)
        common.deliver("drivers", explanation.drivers, explanation_report(explanation, data))
        return
    table = read_result(file, reading)
    earlier = read_result(against, reading) if against else None
    if earlier is not None and not (is_forecast(table) and is_forecast(earlier)):
        raise BadInputError("--against compares two forecasts. Give two files from epf forecast.")
    if table.empty:
        common.deliver("drivers", pd.DataFrame(columns=names.DRIVER_COLUMNS), no_anomalies_report())
        return
    source = context.get_parameter_source("market")
    if source is None or source.name != "COMMANDLINE":
        common.market = table["market"].iloc[0]
    store = common.store
    _check_market(common, table, file)
    if not is_forecast(table):
        data = load_region(store).without([*inputs_left_out(table), *typed_list(without)])
        explanation = explain_anomalies(store, data, table, selection)
        report = explanation_report(explanation, data, with_r2=common.json or common.report is not None)
        common.deliver("drivers", explanation.drivers, report)
        return
    if selection != Selection():
        raise BadInputError(f"--event, --day and --top choose among anomalies, and {file} is a forecast.")
    old = None
    if against and earlier is not None:
        _check_market(common, earlier, against)
        if not table["time"].dt.floor("h").isin(earlier["time"]).any():
            raise BadInputError(f"{file} and {against} have no hour in common. Give forecasts that overlap.")
        old = explain_forecast(store, earlier, typed_list(without))
    new = explain_forecast(store, table, typed_list(without))
    new = replace(new, table=with_misses(new.table, new.issued, load_region(store)))
    common.deliver("drivers", *forecast_drivers_report(new, old, store.market))


def _check_market(common: Common, table: "pd.DataFrame", path: Path) -> None:
    store, name = common.store, table["market"].iloc[0]
    if store.cache.settings.find_market(name) != store.market:
        raise BadInputError(
            f"{path} is for {name}, not for {store.market.name}. Give files of one market, and no --market."
        )


EXAMPLE = "epf explain --market DE --day 2024-12-12 --report day.html"
