from pathlib import Path
from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.dispatch import Carbon, Gas, TableLayout, given_assets
from epf_cli.cli.file_options import with_file_options
from epf_cli.cli.shared import Common, with_common_options
from epf_cli.errors import BadInputError
from epf_cli.sources.options import ReadOptions


@with_common_options
@with_file_options
def command(
    common: Common,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[ASSET.toml]...", help="By default, the units that epf run schedules."),
    ] = None,
    day: Annotated[
        str | None,
        typer.Option(
            "--day", metavar="DAY", help="The delivery day; by default the newest booked one with prices."
        ),
    ] = None,
    traded: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Book the exchange's own result: time, traded_mw and asset."),
    ] = None,
    layout: Annotated[
        TableLayout, typer.Option(help="day writes the quarter hour's position, and the portfolio's total.")
    ] = TableLayout.TIME,
    gas: Gas = None,
    co2: Carbon = None,
    *,
    reading: ReadOptions,
) -> None:
    """After the auction: what was accepted, what to nominate, what is left open, and what was earned."""
    from epf_cli.dispatch.plant import named_files
    from epf_cli.operations.settling import settle

    store, delivery_day = common.store, options.day(day, "--day")
    if not (files := files or store.cache.settings.asset_files(store.market, store.cache.path)):
        raise BadInputError("Name the assets' files, here or as units under [run] in epf.toml.")
    assets = given_assets(common, files, reading.beside_other_tables() if traded else reading, gas, co2)
    if any(map(named_files, assets)):
        reading = reading.beside_other_tables()
    own_costs = gas is not None or co2 is not None
    table, report = settle(store, assets, delivery_day, traded, reading, layout is TableLayout.DAY, own_costs)
    common.deliver("nomination", table, report)


EXAMPLE = "epf settle unit.toml battery.toml -o nomination.csv"
