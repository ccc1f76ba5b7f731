from pathlib import Path
from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.shared import Common, warn, with_common_options
from epf_cli.errors import BadInputError
from epf_cli.sources.downloads.contents import Contents


@with_common_options
def command(
    common: Common,
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Tables in CSV, Parquet, xlsx or JSON, and downloads from SMARD, ENTSO-E or Energy-Charts.",
            show_default=False,
        ),
    ],
    source: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Keep the values under this name, not under import or smard-file."),
    ] = None,
    time_column: Annotated[
        str | None,
        typer.Option(
            metavar="HEADER", help="The column with each interval's start.", rich_help_panel=options.FILES
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HEADER=NAME",
            help="Read this column as price, load, gas_price... Repeat it for each column to read.",
            rich_help_panel=options.FILES,
        ),
    ] = None,
    holds: Annotated[
        Contents | None,
        typer.Option(
            case_sensitive=False,
            help="What a download holds, if neither its header nor its name says.",
            rich_help_panel=options.FILES,
        ),
    ] = None,
    timezone: options.Timezone = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrderOption = None,
) -> None:
    """Add prices, load, generation, weather, fuels or outlooks to the cache, from tables or downloads."""
    from epf_cli.reports.data import import_report
    from epf_cli.sources.importing import Meaning, import_files, understood

    columns = dict(map(_header_and_name, column or [])) | ({time_column: "time"} if time_column else {})
    spelling = options.spelling(timezone, decimal, date_order)
    imported, change = import_files(common.store, files, spelling, source, Meaning(columns, holds))
    for file in imported:
        for line in file.warnings:
            warn(line)
    table = understood(imported)
    common.deliver("import", table, import_report(imported, table, change, common.store.market))


def _header_and_name(text: str) -> tuple[str, str]:
    header, _, name = (part.strip() for part in text.rpartition("="))
    if not header or not name:
        raise BadInputError(f'--column {text!r}: give the header and what it is, like --column "Spot=price".')
    return header, name


EXAMPLE = 'epf import gas.csv --time-column "Trading day" --column "Settlement=gas_price"'
