from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.file_options import with_file_options
from epf_cli.cli.model_options import OWN_MODEL, chosen_model, typed_list
from epf_cli.cli.outputs import check_nothing_is_overwritten, check_suffix
from epf_cli.cli.shared import (
    Common,
    check_table_path,
    completing,
    progress,
    with_common_options,
)
from epf_cli.errors import BadInputError
from epf_cli.market.choices import MOST_DAYS
from epf_cli.models.table import DEFAULT_MODEL, MODELS
from epf_cli.sources.options import ReadOptions

if TYPE_CHECKING:
    from epf_cli.dispatch.asset import Asset
    from epf_cli.dispatch.bidding import Bids


class TableLayout(StrEnum):
    TIME = "time"
    DAY = "day"


class Orders(StrEnum):
    BLOCK = "block"
    LIMIT = "limit"


Gas = Annotated[float | None, typer.Option(metavar="PRICE", help="The price of a MWh of fuel.")]
Carbon = Annotated[float | None, typer.Option(metavar="PRICE", help="The price of a tonne of CO2.")]


@with_common_options
@with_file_options
def command(
    common: Common,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="ASSET.toml...", help="A file for each unit, battery, CHP plant or park."),
    ],
    bids: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the orders for the next auction.")
    ] = None,
    hand_in: Annotated[
        Path | None,
        typer.Option(metavar="FILE.xlsx", help="Write them for an exchange's entry forms."),
    ] = None,
    book: Annotated[
        bool,
        typer.Option("--book", help="Record them as submitted, so that the state carries over."),
    ] = False,
    orders: Annotated[
        Orders | None, typer.Option(help="Overrides the kind of order in each asset's file.")
    ] = None,
    maintenance: Annotated[
        int | None,
        typer.Option(metavar="HOURS", min=1, help="Find the cheapest times for an outage of this length."),
    ] = None,
    forecast: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE|DIR", help="Use these forecasts in place of new ones. May be repeated."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help=f"One of {', '.join(MODELS)}, or of --forecast. {OWN_MODEL} "
            "A replay takes several, with commas.",
            autocompletion=completing(MODELS),
        ),
    ] = None,
    issued: Annotated[
        str | None, typer.Option(metavar="TIME|latest", help="Schedule as of a past moment, in market time.")
    ] = None,
    gas: Gas = None,
    co2: Carbon = None,
    layout: Annotated[
        TableLayout, typer.Option(help="day writes the delivery day and the quarter hour's position.")
    ] = TableLayout.TIME,
    first: options.FirstDay = None,
    last: options.LastDay = None,
    compare: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE|DIR", help="A vendor's forecasts, to replay beside ours. May be repeated."
        ),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=MOST_DAYS, help="Market days to schedule at a time.")] = 7,
    minutes: options.Minutes = None,
    *,
    reading: ReadOptions,
) -> None:
    """Schedule assets on the forecast, with their margin and risk, and write their bids.

    With --from and --to, replay those days, and show what each model would have earned.
    """
    first_day, last_day = options.day(first, "--from"), options.day(last, "--to")
    models, replaying = typed_list(model or ""), bool(first_day or last_day)
    bidding = bool(bids or hand_in)
    if forecast and compare and models:
        raise BadInputError("--model picks from all files. Give each as --forecast, and name it in --model.")
    if replaying and not (first_day and last_day):
        raise BadInputError("A replay needs both --from and --to.")
    if replaying and (issued or hand_in or book or layout is TableLayout.DAY):
        raise BadInputError(
            "--issued, --hand-in, --book and --layout day are for one schedule. Leave them out of a replay."
        )
    if not replaying and (compare or len(models) > 1):
        raise BadInputError("Forecasts are compared in a replay. Add --from and --to.")
    if maintenance and (replaying or bidding or layout is TableLayout.DAY):
        raise BadInputError(
            "--maintenance values outages in one forecast. Leave out a replay, --bids and --layout."
        )
    if (orders or book) and not bidding:
        raise BadInputError(
            f"{'--book records' if book else '--orders says'} what goes into --bids FILE. Add that."
        )
    if bids:
        check_table_path(bids, "--bids")
    if hand_in:
        check_suffix(hand_in, "--hand-in", (".xlsx",))

    from epf_cli.dispatch.plant import named_files
    from epf_cli.operations import dispatching

    vendors = [*(forecast or []), *(compare or [])]
    shared = reading.beside_other_tables()
    assets = given_assets(
        common, files, shared if vendors else reading, gas, co2, orders, bids=bids, hand_in=hand_in
    )
    usual = [DEFAULT_MODEL, "naive"] if replaying else [DEFAULT_MODEL]
    chosen = [] if forecast else [chosen_model(common.store, name) for name in models or usual]
    request = dispatching.DispatchRequest(
        store=common.store,
        assets=assets,
        own_models=list({choice.name: choice for choice in chosen}.values()),
        files=vendors,
        models_in_files=[name.lower() for name in models if forecast],
        reading=shared if any(map(named_files, assets)) else reading,
        days=days,
        minutes=minutes,
        progress=progress,
    )
    when = options.issued(issued, common.store.market.timezone)
    if first_day and last_day:
        table, report, placed = dispatching.replay_days(request, (first_day, last_day), bidding)
        if bids and placed is not None:
            common.write(placed, bids)
        if common.table_to_stdout:
            report = replace(report, warnings=(*report.summary["warnings"], *report.warnings))
        common.deliver("replay", table, report)
    elif maintenance:
        common.deliver("maintenance", *dispatching.maintenance(request, when, maintenance))
    else:
        write = partial(_write_bids, common, bids, hand_in) if bidding else None
        common.deliver(
            "schedule", *dispatching.schedule(request, when, layout is TableLayout.DAY, write, book)
        )


def given_assets(
    common: Common,
    files: Sequence[Path],
    reading: ReadOptions,
    gas: float | None,
    co2: float | None,
    orders: Orders | None = None,
    **outputs: Path | None,
) -> list["Asset"]:
    """Refuses `outputs`, or the common ones, that would overwrite a table which the assets name."""
    from epf_cli.dispatch.plant import named_files, read_assets

    assets = read_assets(files, common.store.market, reading, gas, co2, orders.value if orders else None)
    tables = [path for asset in assets for path in named_files(asset)]
    check_nothing_is_overwritten(
        {"output": common.output, "tables": tables, **outputs}, common.store.cache.path
    )
    return assets


def _write_bids(common: Common, table: Path | None, workbook: Path | None, bids: "Bids") -> None:
    from epf_cli.reports.export import write_workbook

    if workbook:
        write_workbook(bids.sheets, workbook, bids.timezone)
    if table:
        common.write(bids.table, table)


EXAMPLE = "epf dispatch unit.toml battery.toml -o schedule.csv --bids bids.csv"
