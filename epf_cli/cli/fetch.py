from functools import partial
from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.shared import Common, comma_list, completing, progress, with_common_options
from epf_cli.errors import EpfError
from epf_cli.sources.services.table import SERVICES, no_price_source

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
Neighbours = Annotated[
    bool | None,
    typer.Option(
        "--neighbours/--no-neighbours",
        envvar="EPF_NEIGHBOURS",
        help="Fetch the neighbouring zones too, as by default.",
        show_default=False,
    ),
]


@with_common_options
def command(
    common: Common,
    first: options.FirstDay = None,
    last: options.LastDay = None,
    sources: Sources = None,
    neighbours: Neighbours = None,
    refetch: Annotated[bool, typer.Option("--refetch", help="Ask again for days that are complete.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Print each request.")] = False,
) -> None:
    """Fetch prices, load, generation and weather: the history at first, and then what is new."""
    from epf_cli.reports.fetch import fault_lines, fetch_report, fetch_table
    from epf_cli.sources.services.base import Scope
    from epf_cli.sources.services.fetching import all_failed, fetch_markets, own
    from epf_cli.sources.services.missing import doubts_within, has_no_way_to_prices

    store, names, say = common.store, comma_list(sources or ""), partial(typer.echo, err=True)
    scope = Scope(options.day(first, "--from"), options.day(last, "--to"), refetch, neighbours is not False)
    outcomes = fetch_markets(
        {store: names}, scope, progress=progress, tell=say if verbose else None, announce=say
    )
    problems = [no_price_source(store.market)] if not names and has_no_way_to_prices(store) else []
    if all_failed(own(outcomes)):
        raise EpfError("\n".join(["Nothing could be fetched.", *fault_lines(outcomes), *problems]))
    doubts = doubts_within(store, {day for one in own(outcomes) for day in one.days})
    common.deliver(
        "fetch", fetch_table(own(outcomes)), fetch_report(outcomes, store.market, doubts, problems)
    )


EXAMPLE = "epf fetch --market RO --source energy-charts,ecmwf --no-neighbours"
