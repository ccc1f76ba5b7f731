from pathlib import Path
from typing import Annotated

import typer

from epf_cli.cli.file_options import with_file_options
from epf_cli.cli.shared import Common, with_common_options
from epf_cli.errors import BadInputError
from epf_cli.sources.options import ReadOptions


@with_common_options
@with_file_options
def command(
    common: Common,
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Tables in CSV, Parquet, xlsx or JSON, and downloads from exchanges and grid operators.",
            show_default=False,
        ),
    ],
    source: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Keep the values under this name, not under import or smard-file."),
    ] = None,
    vendor: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="These are a vendor's price forecasts, for --model auto+NAME."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Store values even if they grossly contradict those held.")
    ] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Add prices, load, generation, weather, fuels, outlooks or a vendor's forecasts to the cache."""
    from epf_cli.reports.data import import_report
    from epf_cli.sources.importing import import_files, understood

    if vendor is None:
        imported = import_files(common.store, files, reading, source, replace=replace, dry_run=dry_run)
    elif source:
        raise BadInputError("A vendor's forecasts are kept under the vendor's name. Leave out --source.")
    else:
        from epf_cli.evaluation.vendor_import import import_vendor

        imported = import_vendor(common.store, files, reading, vendor, replace=replace, dry_run=dry_run)
    table = understood(imported.files)
    report = import_report(imported, table, common.store)
    if dry_run:
        common.present(table, report)
    else:
        common.deliver("import", table, report)


EXAMPLE = 'epf import gas.csv --time-column "Trading day" --column "Settlement=gas_price"'
