from datetime import date
from typing import Annotated

import typer

from epf_cli.anomalies.names import Method
from epf_cli.cli import options
from epf_cli.cli.model_options import Without, typed_list
from epf_cli.cli.shared import Common, with_common_options
from epf_cli.errors import BadInputError


@with_common_options
def command(
    common: Common,
    method: Annotated[
        Method,
        typer.Option(case_sensitive=False, help="paper is the anomaly paper's, which ignores the price."),
    ] = Method.COMBINED,
    first: Annotated[
        str | None, typer.Option("--from", metavar="DAY|TIME", help="The first market day, or hour.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="DAY|TIME", help="The last market day or hour, included.")
    ] = None,
    without: Without = "",
    all_hours: Annotated[bool, typer.Option("--all-hours", help="Write the normal hours too.")] = False,
    fill_gaps: Annotated[
        bool,
        typer.Option(
            "--fill-gaps", help="With --method paper: fill gaps as the paper does, and do not leave them out."
        ),
    ] = False,
) -> None:
    """Find the hours whose price or grid was out of the ordinary, and rank them as events.

    The default is all days that have prices.
    """
    from epf_cli.anomalies.detection import WITHOUT, detect, load_region
    from epf_cli.reports.anomalies import detection_report

    if fill_gaps and method is not Method.PAPER:
        raise BadInputError("--fill-gaps belongs to the paper's method. Add --method paper.")
    timezone, left_out = common.store.market.timezone, typed_list(without)
    span = _day_or_time(first, timezone, "--from"), _day_or_time(last, timezone, "--to")
    data = load_region(common.store).without(left_out)
    detection = detect(data, method, *span, fill_gaps)
    table = detection.hours if all_hours else detection.anomalies
    with_r2 = common.json or common.report is not None
    if left_out:
        table = table.assign(**{WITHOUT: "; ".join(left_out)})
    common.deliver(
        "anomalies",
        table,
        detection_report(detection, data, common.store if common.report else None, with_r2),
    )


def _day_or_time(text: str | None, timezone: str, option: str) -> date | None:
    from epf_cli.market.clock import parse_moment

    return parse_moment(text, timezone, option) if text and ":" in text else options.day(text, option)


EXAMPLE = "epf detect-anomalies --market DE --from 2024-01-01 --to 2024-12-31 -o anomalies.parquet"
