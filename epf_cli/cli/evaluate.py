from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.file_options import with_file_options
from epf_cli.cli.model_options import OWN_MODEL, Without, chosen_model, market_stores, typed_list
from epf_cli.cli.shared import Common, clock_time, comma_list, completing, progress, warn, with_common_options
from epf_cli.cli.workers import Jobs, Scheduler, workers
from epf_cli.errors import BadInputError
from epf_cli.market.choices import MOST_DAYS, Inputs
from epf_cli.models.table import MODELS, model_name
from epf_cli.sources.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from epf_cli.cache.store import Store
    from epf_cli.data.dataset import MarketData
    from epf_cli.evaluation.backtest import Origin
    from epf_cli.evaluation.vendors import Vendors
    from epf_cli.evaluation.workers import Workers
    from epf_cli.reports.evaluation import ScoredMarket
    from epf_cli.reports.report import Report

_EXAA = "exaa"


@dataclass(frozen=True)
class _Request:
    """Which forecasts are to be scored, in every market."""

    models: list[str]
    exaa: bool
    first: date | None
    last: date | None
    every: int
    issue_time: time | None
    days: int
    minutes: int | None
    inputs: Inputs
    left_out: list[str]
    workers: "Workers"

    def origins(self, data: "MarketData", span: tuple[date, date]) -> list["Origin"]:
        from epf_cli.evaluation.backtest import rolling_origins

        return rolling_origins(data, *span, self.every, self.issue_time, self.inputs)


@with_common_options
@with_file_options
def command(
    common: Common,
    model: Annotated[
        str,
        typer.Option(
            help=f"Any of {', '.join(MODELS)}, with commas. {_EXAA} is EXAA's price, for day 1. {OWN_MODEL}",
            autocompletion=completing([*MODELS, _EXAA]),
        ),
    ] = "auto,naive",
    first: options.FirstDay = None,
    last: options.LastDay = None,
    every: Annotated[int, typer.Option(min=1, help="Days between forecasts, counted from --from.")] = 1,
    issue_time: Annotated[
        str | None,
        typer.Option(
            metavar="HH:MM",
            help="When each is issued, in market time. By default 30 minutes before gate closure.",
        ),
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="1,2,3", help="The scenario paper's weeks instead.")
    ] = None,
    days: options.Days = 7,
    minutes: options.Minutes = None,
    inputs: options.InputsOption = Inputs.AS_ISSUED,
    without: Without = "",
    compare: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE|DIR", help="A vendor's forecasts, to score beside ours. May be repeated."),
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Score your archived forecasts instead.")] = False,
    products: Annotated[
        bool,
        typer.Option("--products", help="Score the products and spreads instead."),
    ] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    *,
    reading: ReadOptions,
) -> None:
    """Backtest models on past days, and score them.

    --from and --to bound each forecast's first day. The default is the last four weeks that can be scored.
    With --compare or --live, it is all the days that those forecasts cover.
    """
    typed, left_out = typed_list(model) or [model], typed_list(without)
    names = list(dict.fromkeys(model_name(name) for name in typed if name.lower() != _EXAA))
    exaa_asked = _EXAA in map(str.lower, typed)
    if exaa_asked and (not names or live or scenario is not None):
        raise BadInputError(
            "exaa is a yardstick for backtests of other models. Type it like --model auto,exaa."
        )
    if scenario is not None and (first or last or compare):
        raise BadInputError("--scenario has its own weeks. Leave out --from, --to and --compare.")
    if live and (scenario is not None or compare or left_out or every != 1 or inputs is not Inputs.AS_ISSUED):
        raise BadInputError(
            "--live scores what was issued. Leave out --scenario, --compare, --every, --without and --inputs."
        )
    issued_at = None if issue_time is None else clock_time(issue_time, "--issue-time")
    first_day, last_day = options.day(first, "--from"), options.day(last, "--to")
    stores = market_stores(common)
    if products and (live or compare or scenario is not None or exaa_asked or days != 7):
        raise BadInputError(
            "--products backtests our models up to next week's end. "
            "Leave out --live, --compare, --scenario, --days and exaa."
        )
    if compare and len(stores) > 1:
        raise BadInputError("A vendor's forecasts are compared one market at a time. Give --market one zone.")
    # Several markets are worth the start of more processes.
    pool = workers(jobs if scheduler or len(stores) > 1 else jobs or 1, scheduler)
    request = _Request(
        names, exaa_asked, first_day, last_day, every, issued_at, days, minutes, inputs, left_out, pool
    )
    if common.table_to_stdout and inputs is not Inputs.AS_ISSUED:
        from epf_cli.reports.evaluation import HINDSIGHT

        warn(HINDSIGHT[inputs])
    if products:
        common.deliver("product-backtest", *_score_products(stores, request))
        return

    import pandas as pd

    from epf_cli.evaluation.vendors import read_vendors
    from epf_cli.reports.evaluation import markets_report

    if live:
        scored = [_score_live(store, request) for store in stores]
    else:
        vendors = compare and read_vendors(compare, common.store.market, reading, [*names, _EXAA], progress)
        scored = list(_backtests(stores, request, scenario, vendors or None))
    table = pd.concat([one.table for one in scored], ignore_index=True)
    common.deliver("live-record" if live else "backtest", table, markets_report(scored))


def _backtests(
    stores: list["Store"], request: _Request, scenario: str | None, vendors: "Vendors | None"
) -> Iterator["ScoredMarket"]:
    """Each market's backtest, all on the same days and at the same resolution."""
    from epf_cli.evaluation.backtest import scenario_origins, span_to_score
    from epf_cli.forecasting.freshness import price_days
    from epf_cli.forecasting.from_cache import load_without, shared_minutes
    from epf_cli.papers.scenario.weeks import scenario_number

    datasets, minutes = load_without(stores, request.left_out), request.minutes
    if scenario is not None:
        numbers = [scenario_number(name) for name in comma_list(scenario) or [""]]
        origins = [scenario_origins(data, numbers, request.inputs) for data in datasets]
    elif vendors:
        span = vendors.span(request.first, request.last, price_days(datasets[0]))
        origins = [vendors.matching(request.origins(datasets[0], span))]
        minutes = minutes or (60 if vendors.minutes == 60 else None)
    else:
        span = min(span_to_score(data, request.first, request.last, request.days) for data in datasets)
        origins = [request.origins(data, span) for data in datasets]
    minutes = minutes or shared_minutes([each[0].known for each in origins])
    for store in stores:
        # Taken off the lists, a market's data is freed as soon as it has been scored.
        yield _backtest(store, datasets.pop(0), origins.pop(0), request, minutes, vendors)


def _backtest(
    store: "Store",
    data: "MarketData",
    origins: list["Origin"],
    request: _Request,
    minutes: int,
    vendors: "Vendors | None",
) -> "ScoredMarket":
    import pandas as pd

    from epf_cli.data.view import held_inputs
    from epf_cli.evaluation.assessment import assess, with_yardsticks
    from epf_cli.evaluation.backtest import absent_vendors, backtest
    from epf_cli.evaluation.exaa import beside_exaa, exaa_rows
    from epf_cli.evaluation.vendors import beside
    from epf_cli.forecasting.memo import SavedMemo
    from epf_cli.reports import evaluation as reports
    from epf_cli.reports.tuned import with_saved_settings

    market, choices = store.market, [chosen_model(store, name) for name in request.models]
    exaa = exaa_rows([one for one in origins if one.scenario is None], data, minutes)
    if request.exaa and exaa.empty:
        raise BadInputError(
            f"exaa has no price for these forecasts of {market.name}. "
            "It needs price_exaa, and an issue time from 11:15."
        )
    result = backtest(
        data, origins, choices, request.days, minutes, SavedMemo(store), progress, request.workers
    )
    comparison = beside(result, vendors, data) if vendors else None
    table = comparison.table if comparison else result.table
    if request.exaa:
        table = pd.concat([table, exaa], ignore_index=True)
    if comparison or request.exaa:
        table = with_yardsticks(table, data, minutes)
    assessment = assess(table, data, minutes)
    warnings = reports.comparison_warnings(assessment, comparison, market.timezone) if comparison else []
    warnings += reports.hindsight_warnings(vendors) + reports.doubt_warnings(data, table["time"])
    warnings += absent_vendors(origins, choices)
    for warning in warnings:
        warn(warning)
    report = reports.evaluation_report(assessment, market, request.inputs, result.skipped, warnings)
    if not request.exaa:
        report = reports.with_exaa(report, beside_exaa(assessment, exaa, data))
    report = reports.with_inputs(report, result, held_inputs(origins[-1].known), request.left_out)
    members = {member.name: member for choice in choices for member in choice.members}
    report = with_saved_settings(report, list(members.values()), [one.known for one in origins])
    return reports.ScoredMarket(market, table, assessment, report)


def _score_products(stores: list["Store"], request: _Request) -> tuple["pd.DataFrame", "Report"]:
    from epf_cli.evaluation.backtest import span_to_score
    from epf_cli.evaluation.products import MarketRuns, backtest_products
    from epf_cli.forecasting.from_cache import load_without
    from epf_cli.forecasting.memo import SavedMemo
    from epf_cli.forecasting.products import market_names
    from epf_cli.market.auction import usual_issue_time
    from epf_cli.reports.products import product_scores_report

    market_names([store.market for store in stores])
    datasets = load_without(stores, request.left_out)
    span = min(span_to_score(data, request.first, request.last, MOST_DAYS) for data in datasets)
    if request.issue_time is None:
        request = replace(request, issue_time=min(usual_issue_time(store.market) for store in stores))
    markets = [
        MarketRuns(
            data,
            request.origins(data, span),
            [chosen_model(store, name) for name in request.models],
            SavedMemo(store),
        )
        for store, data in zip(stores, datasets, strict=True)
    ]
    result = backtest_products(markets, request.minutes, progress, request.workers)
    return result.table, product_scores_report(result, stores[0].market, request.inputs, request.left_out)


def _score_live(store: "Store", request: _Request) -> "ScoredMarket":
    from epf_cli.cache.prepared import load
    from epf_cli.evaluation.assessment import assess
    from epf_cli.evaluation.live import live_forecasts
    from epf_cli.forecasting.freshness import price_days
    from epf_cli.reports.evaluation import ScoredMarket, evaluation_report

    data = load(store, neighbours=False)
    price_days(data)  # Refuses a market without any.
    table, minutes = live_forecasts(
        store, data, request.models, request.first, request.last, request.days, request.minutes
    )
    assessment = assess(table, data, minutes)
    report = evaluation_report(assessment, store.market)
    title = f"{report.title}, of forecasts as they were issued"
    report = replace(report, title=title, summary=report.summary | {"live": True})
    return ScoredMarket(store.market, table, assessment, report)


EXAMPLE = "epf evaluate --model auto,naive --from 2024-01-01 --to 2024-12-25 -o backtest.parquet"
