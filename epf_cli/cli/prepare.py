from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.shared import Common, with_common_options


@with_common_options
def command(
    common: Common,
    minutes: options.Minutes = 60,
    diagnose: Annotated[
        bool,
        typer.Option("--diagnose", help="Also test the last year for stationarity, and reduce its weather."),
    ] = False,
) -> None:
    """Merge all sources into one aligned table, and report on its quality."""
    from epf_cli.cache.coverage import quality
    from epf_cli.cache.prepared import load, prepared_table
    from epf_cli.reports.data import prepare_report

    assert minutes is not None
    market = common.store.market
    table = prepared_table(common.store, minutes)
    data = load(common.store, neighbours=False)
    report = prepare_report(table, quality(table, data), market, minutes)
    if diagnose:
        from epf_cli.evaluation.diagnosis import diagnosis_of
        from epf_cli.reports.diagnosis import with_diagnosis

        report = with_diagnosis(report, diagnosis_of(data), market.timezone)
    common.deliver("prepared", table.reset_index(), report)


EXAMPLE = "epf prepare --resolution 15 -o prepared.parquet"
