"""The morning run of several markets: one fetch for all, and then each market on whichever core is free."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.data.dataset import MarketData
from epf_cli.errors import EpfError
from epf_cli.evaluation.workers import Workers
from epf_cli.forecasting.memo import Memo
from epf_cli.market.zones import Market
from epf_cli.operations.intake import Delivery, Intake
from epf_cli.operations.run import RunOptions, run_morning
from epf_cli.progress import Progress
from epf_cli.reports.morning import morning_report
from epf_cli.reports.overview import Headline
from epf_cli.reports.report import Report
from epf_cli.reports.terminal import json_text

_Task = tuple[str, RunOptions, Delivery | Exception]


@dataclass(frozen=True)
class _Shared:
    """Each process keeps its own copy for all the markets that it runs."""

    cache: Path
    neighbours: dict[str, MarketData] = field(default_factory=dict)


@dataclass(frozen=True)
class Finished:
    """What is left of a market's run once its page is written. It can pass between processes."""

    headline: Headline
    table: pd.DataFrame
    report: Report
    """For the terminal. Its summary is plain JSON."""


@dataclass(frozen=True)
class Failed:
    message: str
    exit_code: int


def run_markets(
    cache: Cache, options: Mapping[Market, RunOptions], workers: Workers, neighbours: bool, progress: Progress
) -> Iterator[tuple[Market, Finished | Failed]]:
    """In the order given. One market's failure does not keep the others from running."""
    stores = {Store(cache, market.name): own for market, own in options.items()}
    intake = Intake({store: own.sources for store, own in stores.items()}, progress, neighbours)
    tasks = [(store.market.name, own, _delivery(intake, store, own)) for store, own in stores.items()]
    markets, done, told = list(options), dict[int, Finished | Failed](), 0
    for number, result in workers.run(_run_market, _Shared(cache.path.absolute()), Memo(), tasks):
        done[number] = result
        while told in done:
            yield markets[told], done.pop(told)
            told += 1


def _delivery(intake: Intake, store: Store, options: RunOptions) -> Delivery | Exception:
    """A fetch that fails is the market's to report."""
    try:
        return Delivery(()) if options.sources is None else intake.delivery(store)
    except (EpfError, OSError) as error:
        return EpfError(str(error))
    except Exception as error:
        return error


def _run_market(shared: _Shared, _: Memo, task: _Task) -> Finished | Failed:
    market, options, delivery = task
    try:
        morning = run_morning(Store(Cache(shared.cache), market), options, delivery, shared.neighbours)
    except (EpfError, OSError) as error:
        return Failed(str(error), getattr(error, "exit_code", 1))
    summary: dict[str, Any] = json.loads(json_text(morning.summary))
    report = replace(morning_report(morning).without_figures(), summary=summary)
    return Finished(Headline.of(morning), morning.forecast.table, report)
