from typing import Annotated

import typer

from epf_cli.anomalies.methods import Method
from epf_cli.cli import options
from epf_cli.cli.shared import Common, with_common_options


@with_common_options
def command(
    common: Common,
    method: Annotated[
        Method,
        typer.Option(case_sensitive=False, help="paper is the anomaly paper's, which ignores the price."),
    ] = Method.COMBINED,
    first: options.FirstDay = None,
    last: options.LastDay = None,
    all_hours: Annotated[bool, typer.Option("--all-hours", help="Write the normal hours too.")] = False,
) -> None:
    """Find the hours whose price or grid was out of the ordinary, and rank them as events.

    The default is all days that have prices.
    """
    from epf_cli.anomalies.detection import detect
    from epf_cli.cache.prepared import load
    from epf_cli.reports.anomalies import detection_report

    first_day = options.day(first, "--from")
    last_day = options.day(last, "--to")
    detection = detect(load(common.store), method, first_day, last_day)
    report = detection_report(detection, common.store.market, with_shap=common.report is not None)
    common.deliver("anomalies", detection.hours if all_hours else detection.anomalies, report)


EXAMPLE = "epf detect-anomalies --market DE --from 2024-01-01 --to 2024-12-31 -o anomalies.parquet"
