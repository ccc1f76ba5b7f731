from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.shared import Common, comma_list, completing, progress, with_common_options
from epf_cli.errors import EpfError
from epf_cli.sources.services.table import SERVICES

Sources = Annotated[
    str | None,
    typer.Option(
        "--source",
        envvar="EPF_SOURCES",
        metavar="NAME,...",
        help=f"In place of the market's default ones: {', '.join(SERVICES)}.",
        autocompletion=completing(SERVICES),
    ),
]


@with_common_options
def command(
    common: Common,
    first: options.FirstDay = None,
    last: options.LastDay = None,
    sources: Sources = None,
    refetch: Annotated[bool, typer.Option("--refetch", help="Ask again for days that are complete.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Print each request.")] = False,
) -> None:
    """Fetch prices, load, generation and weather: three years at first, and then what is new."""
    from epf_cli.reports.fetch import fault_lines, fetch_report, fetch_table
    from epf_cli.sources.services.fetching import fetch, nothing_came

    outcomes = fetch(
        common.store,
        comma_list(sources or ""),
        options.day(first, "--from"),
        options.day(last, "--to"),
        refetch=refetch,
        progress=progress,
        tell=(lambda line: typer.echo(line, err=True)) if verbose else None,
    )
    if nothing_came(outcomes):
        raise EpfError("\n".join(["Nothing could be fetched.", *fault_lines(outcomes)]))
    common.deliver("fetch", fetch_table(outcomes), fetch_report(outcomes, common.store.market))


EXAMPLE = "epf fetch --market RO --source energy-charts,open-meteo --from 2022-01-01"
