from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.fetch import Neighbours, Sources
from epf_cli.cli.model_options import OWN_MODEL
from epf_cli.cli.shared import (
    STALE_EXIT_CODE,
    Common,
    clock_time,
    comma_list,
    complain,
    completing,
    optional_write,
    progress,
    warn,
    with_common_options,
)
from epf_cli.cli.workers import Jobs, Scheduler, workers
from epf_cli.errors import BadInputError
from epf_cli.market.zones import ZONES
from epf_cli.models.table import MODELS, ModelChoice

if TYPE_CHECKING:
    from epf_cli.market.zones import Market
    from epf_cli.operations.markets import Failed, Finished

_USUAL_DEADLINE = "11:40"
# For fewer markets, starting further processes takes about as long as it saves.
_LEAST_MARKETS_FOR_CORES = 4


class Awaited(StrEnum):
    EXAA = "exaa"


@with_common_options
def command(
    common: Common,
    market: Annotated[
        list[str] | None,
        typer.Option(
            envvar="EPF_MARKET",
            metavar="ZONE,...",
            help="One bidding zone or several; DE by default.",
            autocompletion=completing(ZONES),
        ),
    ] = None,
    sources: Sources = None,
    neighbours: Neighbours = None,
    no_fetch: Annotated[bool, typer.Option("--no-fetch", help="Use what the cache holds.")] = False,
    wait_for: Annotated[
        Awaited | None, typer.Option(case_sensitive=False, help="Wait for the 10:15 auction's prices.")
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(
            metavar="HH:MM", help=f"When to stop waiting, in market time; {_USUAL_DEADLINE} by default."
        ),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where pages and tables go; reports/ in the cache by default."),
    ] = None,
    on_alert: Annotated[
        str | None,
        typer.Option(envvar="EPF_ON_ALERT", metavar="COMMAND", help="Run this when an alert fires."),
    ] = None,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print nothing unless there is trouble.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(
            help=f"One of {', '.join(MODELS)}. {OWN_MODEL} By default the one in epf.toml, or auto.",
            autocompletion=completing(MODELS),
        ),
    ] = None,
    issued: options.IssuedOption = None,
    days: options.Days = 7,
    minutes: options.Minutes = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """The daily job: fetch, forecast, check for anomalies, and write one page for each market."""
    from epf_cli.cache.folder import Cache
    from epf_cli.cache.store import Store
    from epf_cli.cache.tuned import saved_choice
    from epf_cli.cache.vendors import vendor_paths
    from epf_cli.operations.intake import sources_for
    from epf_cli.operations.markets import run_markets
    from epf_cli.operations.report_paths import ReportPaths
    from epf_cli.operations.run import RunOptions
    from epf_cli.progress import no_progress

    cache = Cache(common.cache)
    settings = cache.settings
    names = comma_list(",".join(market or settings.run.markets)) or [settings.market]
    markets = list(dict.fromkeys(map(settings.find_market, names)))
    reports = (folder.expanduser() if folder else cache.path / settings.run.folder.expanduser()).absolute()
    # This comes before all that can fail or hang. Each market's own run names any file that would not go.
    for each in markets:
        ReportPaths(reports / each.name, each.timezone).remove_past_auctions(live=issued is None)
    if until and not wait_for:
        raise BadInputError("--until ends a wait. Add --wait-for exaa.")
    if wait_for and issued:
        raise BadInputError(
            "--issued replays the past, where there is nothing to wait for. Leave out --wait-for."
        )
    deadline = clock_time(until or _USUAL_DEADLINE, "--until") if wait_for else None
    choice = ModelChoice.typed(model) if model else ModelChoice.named(settings.run.model)
    if len(markets) == 1:
        # A mistyped name is refused before the fetch.
        saved_choice(Store(cache, markets[0].name), choice)
    vendors = {each: vendor_paths(Store(cache, each.name)).keys() for each in markets}
    named_sources = comma_list(sources or ",".join(settings.run.sources))
    shared = RunOptions(
        reports,
        choice.name,
        exaa_until=deadline,
        days=days,
        minutes=minutes,
        csv_style=common.csv_style or settings.csv_style,
        alert_command=on_alert,
    )
    if len(markets) > 1:
        shared = replace(shared, overview=shared.folder / ("replay.html" if issued else "index.html"))
    elif common.output and common.output.suffix.lower() == ".xlsx":
        shared, common.output = replace(shared, workbook_copy=common.output), None
    pool = workers(jobs or (None if scheduler or len(markets) >= _LEAST_MARKETS_FOR_CORES else 1), scheduler)
    by_market = {}
    for each in markets:
        page = common.report
        # A vendor that serves only some of the markets must not cost the others their forecast.
        lacking = set().union(*vendors.values()) - vendors[each]
        by_market[each] = replace(
            shared,
            model="+".join(name for name in choice.name.split("+") if name not in lacking) or choice.name,
            sources=None if no_fetch else sources_for(each, named_sources),
            issued=options.issued(issued, each.timezone),
            page_copy=page.with_stem(f"{page.stem}-{each.name}") if page and len(markets) > 1 else page,
        )
    common.store = Store(cache, markets[0].name)
    results = run_markets(cache, by_market, pool, neighbours is not False, no_progress if quiet else progress)
    if exit_code := _tell(common, results, shared.overview, quiet):
        raise typer.Exit(exit_code)


def _tell(
    common: Common,
    results: Iterable[tuple["Market", "Finished | Failed"]],
    overview: Path | None,
    quiet: bool,
) -> int:
    """Prints each market's result as it comes, writes what covers them all, and returns the exit code."""
    import pandas as pd

    from epf_cli.operations.markets import Failed
    from epf_cli.reports.overview import write_overview
    from epf_cli.reports.terminal import json_text

    finished, failures, talks = [], {}, not (quiet or common.json or common.table_to_stdout)
    for market, result in results:
        if isinstance(result, Failed):
            complain(f"{market.name}: {result.message}")
            failures[market.name] = result
            continue
        finished.append(result)
        if talks:
            common.print(result.report, market.timezone)
        for problem in result.headline.problems:
            warn(f"{market.name}: {problem}")
    errors = {name: failure.message for name, failure in failures.items()}
    if overview:
        with optional_write("The overview was not written"):
            write_overview([one.headline for one in finished], errors, overview)
            if talks:
                typer.echo(f"The overview is {overview}")
    if common.json:
        summaries = [one.report.summary for one in finished]
        summaries += [{"market": name, "error": error} for name, error in errors.items()]
        typer.echo(json_text({"markets": summaries} if overview else summaries[0]))
    troubled = any(one.headline.problems for one in finished)
    if common.output and finished:
        try:
            common.write(pd.concat([one.table for one in finished]), common.output)
        except PermissionError as error:
            warn(f"{common.output} was not written. Is it open in Excel? {error}")
            troubled = True
    if failures:
        return 1 if finished else min(failure.exit_code for failure in failures.values())
    return STALE_EXIT_CODE if troubled else 0


EXAMPLE = "epf run --market FR,DE --wait-for exaa --until 11:40 --quiet"
