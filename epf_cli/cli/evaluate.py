from dataclasses import replace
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
    from epf_cli.cache.store import Store
    from epf_cli.evaluation.workers import Workers

_EXAA = "exaa"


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
    live: Annotated[
        bool, typer.Option("--live", help="Score the archived forecasts, as they were issued, instead.")
    ] = False,
    products: Annotated[
        bool,
        typer.Option(
            "--products", help="Score the products instead and, with --market DE,FR, their spreads."
        ),
    ] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    *,
    reading: ReadOptions,
) -> None:
    """Backtest models on past days, and score them.

    --from and --to bound each forecast's first day. The default is the last four weeks that can be scored or,
    with --compare or --live, all the days of the vendor or the archive.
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
    if products:
        if live or compare or scenario is not None or exaa_asked or days != 7:
            raise BadInputError(
                "--products backtests our models up to next week's end. "
                "Leave out --live, --compare, --scenario, --days and exaa."
            )
        # Several markets are worth the start of more processes.
        pool = workers(jobs if scheduler or len(stores) > 1 else jobs or 1, scheduler)
        _score_products(
            common, stores, names, (first_day, last_day), every, issued_at, inputs, minutes, left_out, pool
        )
        return
    if len(stores) > 1:
        raise BadInputError("Markets are scored one at a time. To score their spreads, add --products.")
    if live:
        _score_live(common, names, first_day, last_day, days, minutes)
        return

    import pandas as pd

    from epf_cli.cache.prepared import load
    from epf_cli.evaluation.assessment import assess, with_yardsticks
    from epf_cli.evaluation.backtest import backtest, rolling_origins, scenario_origins, span_to_score
    from epf_cli.evaluation.exaa import beside_exaa, exaa_rows
    from epf_cli.evaluation.vendors import beside, read_vendors
    from epf_cli.forecasting.freshness import price_days
    from epf_cli.forecasting.issue import traded_minutes
    from epf_cli.forecasting.saved_state import SavedMemo
    from epf_cli.models.inputs import held_inputs
    from epf_cli.papers.scenario.weeks import scenario_number
    from epf_cli.reports.evaluation import (
        HINDSIGHT,
        comparison_warnings,
        doubt_warnings,
        evaluation_report,
        hindsight_warnings,
        with_exaa,
        with_inputs,
    )
    from epf_cli.reports.tuned import with_saved_settings

    market, vendors = common.store.market, None
    choices = [chosen_model(common.store, name) for name in names]
    pool = workers(jobs if scheduler else jobs or 1, scheduler)
    if compare:
        vendors = read_vendors(compare, market, reading, [*names, _EXAA], progress)
    data = load(common.store).without(left_out)
    if scenario is not None:
        numbers = [scenario_number(name) for name in comma_list(scenario) or [""]]
        origins = scenario_origins(data, numbers, inputs)
    elif vendors:
        span = vendors.span(first_day, last_day, price_days(data))
        origins = vendors.matching(rolling_origins(data, *span, every, issued_at, inputs))
        minutes = minutes or (60 if vendors.minutes == 60 else None)
    else:
        span = span_to_score(data, first_day, last_day, days)
        origins = rolling_origins(data, *span, every, issued_at, inputs)
    minutes = minutes or traded_minutes(origins[0].known)
    exaa = exaa_rows(origins if scenario is None else [], data, minutes)
    if exaa_asked and exaa.empty:
        raise BadInputError(
            "exaa has no price for these forecasts. It needs price_exaa, and an issue time from 11:15."
        )
    result = backtest(data, origins, choices, days, minutes, SavedMemo(common.store), progress, pool)
    comparison = beside(result, vendors, data) if vendors else None
    table = comparison.table if comparison else result.table
    if exaa_asked:
        table = pd.concat([table, exaa], ignore_index=True)
    if comparison or exaa_asked:
        table = with_yardsticks(table, data, result.minutes)
    assessment = assess(table, data, result.minutes)
    warnings = comparison_warnings(assessment, comparison, market.timezone) if comparison else []
    warnings += hindsight_warnings(vendors) + doubt_warnings(data, table["time"])
    if common.table_to_stdout and inputs in HINDSIGHT:
        warn(HINDSIGHT[inputs])
    for warning in warnings:
        warn(warning)
    report = evaluation_report(assessment, market, inputs, result.skipped, warnings)
    report = report if exaa_asked else with_exaa(report, beside_exaa(assessment, exaa, data))
    report = with_inputs(report, result, held_inputs(origins[-1].known), left_out)
    common.deliver("backtest", table, with_saved_settings(report, choices, [one.known for one in origins]))


def _score_products(
    common: Common,
    stores: list["Store"],
    models: list[str],
    span: tuple[date | None, date | None],
    every: int,
    issued_at: time | None,
    inputs: Inputs,
    minutes: int | None,
    left_out: list[str],
    pool: "Workers",
) -> None:
    from epf_cli.evaluation.backtest import rolling_origins, span_to_score
    from epf_cli.evaluation.products import MarketRuns, backtest_products
    from epf_cli.forecasting.markets import load_without
    from epf_cli.forecasting.products import market_names
    from epf_cli.forecasting.saved_state import SavedMemo
    from epf_cli.market.auction import usual_issue_time
    from epf_cli.reports.evaluation import HINDSIGHT
    from epf_cli.reports.products import product_scores_report

    market_names([store.market for store in stores])
    datasets = load_without(stores, left_out)
    first, last = min(span_to_score(data, *span, MOST_DAYS) for data in datasets)
    issued_at = min(usual_issue_time(store.market) for store in stores) if issued_at is None else issued_at
    markets = [
        MarketRuns(
            data,
            rolling_origins(data, first, last, every, issued_at, inputs),
            [chosen_model(store, name) for name in models],
            SavedMemo(store),
        )
        for store, data in zip(stores, datasets, strict=True)
    ]
    result = backtest_products(markets, minutes, progress, pool)
    notes = [HINDSIGHT[inputs]] if inputs in HINDSIGHT else []
    if common.table_to_stdout and notes:
        warn(*notes)
    report = product_scores_report(result, common.store.market, notes, left_out)
    common.deliver("product-backtest", result.table, report)


def _score_live(
    common: Common, models: list[str], first: date | None, last: date | None, days: int, minutes: int | None
) -> None:
    from epf_cli.cache.prepared import load
    from epf_cli.evaluation.assessment import assess
    from epf_cli.evaluation.live import live_forecasts
    from epf_cli.forecasting.freshness import price_days
    from epf_cli.reports.evaluation import evaluation_report

    store = common.store
    data = load(store, neighbours=False)
    price_days(data)  # Refuses a market without any.
    table, minutes = live_forecasts(store, data, models, first, last, days, minutes)
    report = evaluation_report(assess(table, data, minutes), store.market)
    title = f"{report.title}, of forecasts as they were issued"
    common.deliver(
        "live-record", table, replace(report, title=title, summary=report.summary | {"live": True})
    )


EXAMPLE = "epf evaluate --model auto,naive --from 2024-01-01 --to 2024-12-25 -o backtest.parquet"
