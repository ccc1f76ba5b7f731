from pathlib import Path
from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.model_options import Model, Without, chosen_model, market_stores, typed_list
from epf_cli.cli.shared import Common, check_table_path, optional_write, with_common_options
from epf_cli.errors import BadInputError
from epf_cli.models.table import DEFAULT_MODEL


@with_common_options
def command(
    common: Common,
    model: Model = DEFAULT_MODEL,
    issued: options.IssuedOption = None,
    days: options.Days = 7,
    minutes: options.Minutes = None,
    without: Without = "",
    paths: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="Also draw so many whole price paths.")
    ] = None,
    paths_output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where the paths go. By default beside -o, as NAME-paths."),
    ] = None,
) -> None:
    """Forecast the day-ahead prices of the next seven days, with bands.

    --market DE,FR gives one table, and paths that are drawn together.
    """
    if paths_output:
        if not paths:
            raise BadInputError("--paths-output needs --paths, such as --paths 200.")
        check_table_path(paths_output, "--paths-output")
    elif paths and common.output and not common.table_to_stdout:
        paths_output = common.output.with_stem(f"{common.output.stem}-paths")

    import pandas as pd

    from epf_cli.forecasting.archive import archive
    from epf_cli.forecasting.from_cache import forecast, load_without, shared_moment
    from epf_cli.forecasting.joint_paths import joint_paths
    from epf_cli.forecasting.paths import as_paths_table
    from epf_cli.reports.forecast import forecast_report, joined_reports
    from epf_cli.reports.report import Text
    from epf_cli.reports.tuned import with_saved_settings

    stores, left_out = market_stores(common), typed_list(without)
    choices = [chosen_model(store, model) for store in stores]
    moment = options.issued(issued, common.store.market.timezone)
    datasets = load_without(stores, left_out)
    moment = shared_moment(datasets, moment)
    results = [
        forecast(store, moment, choice, days, minutes, data)
        for store, choice, data in zip(stores, choices, datasets, strict=True)
    ]
    drawn = (
        list(map(as_paths_table, [one.table for one in results], joint_paths(results, paths)))
        if paths
        else []
    )
    reports = []
    for store, choice, result in zip(stores, choices, results, strict=True):
        # The archive is the model's record, which a trial without some inputs would spoil.
        if moment is None and not left_out:
            with optional_write("The forecast was not archived"):
                archive(store, result)
        with optional_write("The forecast table was not left in the cache"):
            store.keep_result("forecast", result.table)
        reports.append(with_saved_settings(forecast_report(result, left_out), choice.members, [result.known]))
    report = joined_reports(reports)
    if paths:
        all_paths, where = pd.concat(drawn, ignore_index=True), paths_output
        if paths_output:
            common.write(all_paths, paths_output)
        with optional_write("The paths were not left in the cache"):
            common.store.keep_result("paths", all_paths)
            where = paths_output or common.store.result_path("paths")
        written = f"{paths} price paths are in {where}."
        report.blocks.append(
            Text(written if where else "The paths were not written. Give --paths-output FILE.")
        )
        report.summary["paths"] = where
    common.present(pd.concat([one.table for one in results], ignore_index=True), report)


EXAMPLE = "epf forecast --market DE --issued 2024-10-22T11:30 -o week.parquet"
