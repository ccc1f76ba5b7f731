from pathlib import Path
from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.shared import Common, with_common_options


@with_common_options
def command(
    common: Common,
    files: Annotated[list[Path], typer.Argument(help="CSV, Parquet or xlsx tables.", show_default=False)],
    source: Annotated[str, typer.Option(help="The name under which the values are kept.")] = "import",
    timezone: options.Timezone = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrderOption = None,
) -> None:
    """Add tables of prices, load, generation, weather, fuels or outlooks to the cache."""
    from epf_cli.reports.data import import_report
    from epf_cli.sources.importing import import_files

    spelling = options.spelling(timezone, decimal, date_order)
    understood, change = import_files(common.store, files, spelling, source)
    common.deliver("import", understood, import_report(understood, change, common.store.market))


EXAMPLE = "epf import --market DE prices.csv --timezone Europe/Berlin"
