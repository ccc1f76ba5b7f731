"""Issuing past forecasts, and setting each beside what came."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import partial

import numpy as np
import pandas as pd

from epf_cli.data.dataset import MarketData
from epf_cli.data.inputs import Input
from epf_cli.data.vendors import current_runs
from epf_cli.data.view import View, cut_at, published_at
from epf_cli.errors import BadInputError, TooLittleHistoryError
from epf_cli.evaluation.assessment import with_yardsticks
from epf_cli.evaluation.stretches import DayResult, Skipped, results_by_day
from epf_cli.evaluation.workers import IN_THIS_PROCESS, Workers
from epf_cli.forecasting.freshness import price_days
from epf_cli.forecasting.history import History
from epf_cli.forecasting.issue import issue, traded_minutes
from epf_cli.forecasting.memo import Memo
from epf_cli.market import clock
from epf_cli.market.auction import issue_moment
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import DAY
from epf_cli.models.table import ModelChoice
from epf_cli.papers.scenario.weeks import SCENARIOS
from epf_cli.progress import Progress, no_progress

_FARTHEST_OUTSIDE, _USUAL_SPAN = 731 * DAY, 27 * DAY


@dataclass(frozen=True)
class Origin:
    """One forecast to be made."""

    first_day: date
    data: MarketData
    issued: datetime
    inputs: Inputs
    scenario: int | None = None

    @property
    def known(self) -> View:
        """It is made anew each time, since a year of views with their revisions would not fit into memory."""
        return (published_at if self.scenario is None else cut_at)(self.data, self.issued, self.inputs)

    def key(self, choice: ModelChoice, days: int) -> str:
        """All that this model's forecast depends on, besides the code."""
        view = self.known
        keys = [History(view, member, days).key for member in choice.as_of(view).members]
        return f"{self.first_day} {self.issued} {choice.name} {' '.join(keys)}"


_Job = tuple[Sequence[Origin], ModelChoice, int, int]
"""The origins, the model, and its forecasts' days and minutes."""


@dataclass(frozen=True)
class Backtest:
    table: pd.DataFrame
    """A forecast table with `actual` and `last_week`."""
    skipped: pd.DataFrame
    """`model`, `first_day` and `reason` of each forecast that could not be made."""
    minutes: int
    inputs: Inputs
    inputs_used: dict[str, tuple[Input, ...]]
    """By model, the inputs that any of its forecasts used."""


def rolling_origins(
    data: MarketData,
    first: date,
    last: date,
    every: int = 1,
    issue_time: time | None = None,
    inputs: Inputs = Inputs.AS_ISSUED,
) -> list[Origin]:
    """`first` and `last` bound each forecast's first delivery day. The usual issue time is the market's."""
    clock.check_order(first, last)
    _require_prices(data, first, last)
    held_from, held_to = price_days(data)
    if first < held_from - _FARTHEST_OUTSIDE or last > held_to + _FARTHEST_OUTSIDE:
        raise BadInputError(
            f"The prices of {data.market.name} run from {held_from} to {held_to}, and {first} to {last} "
            "reaches years beyond them. Check --from and --to."
        )
    days = [first + DAY * step for step in range(0, (last - first).days + 1, every)]
    return [Origin(day, data, issue_moment(data.market, day, issue_time), inputs) for day in days]


def span_to_score(data: MarketData, first: date | None, last: date | None, days: int) -> tuple[date, date]:
    """The first days of a backtest. What is not given follows from the last four weeks that can be scored."""
    latest = price_days(data)[1] - DAY * (days - 1)
    first = first or (last or latest) - _USUAL_SPAN
    return first, last or max(latest, first)


def scenario_origins(
    data: MarketData, numbers: Sequence[int], inputs: Inputs = Inputs.AS_ISSUED
) -> list[Origin]:
    origins = []
    for number in numbers:
        day = clock.market_day(SCENARIOS[number], data.market.timezone)
        _require_prices(data, day, day)
        origins.append(Origin(day, data, SCENARIOS[number], inputs, number))
    return origins


def backtest(
    data: MarketData,
    origins: Sequence[Origin],
    choices: Sequence[ModelChoice],
    days: int = 7,
    minutes: int | None = None,
    memo: Memo | None = None,
    progress: Progress = no_progress,
    workers: Workers = IN_THIS_PROCESS,
) -> Backtest:
    """With a saved `memo`, a backtest that was interrupted goes on where it stopped."""
    memo = memo or Memo()
    minutes = minutes or traded_minutes(origins[0].known)
    if len({choice.name for choice in choices}) < len(choices):
        raise BadInputError(
            "Two of the models have the same name, so their forecasts could not be told apart."
        )
    tables, skipped, used = [], list[Skipped](), {}
    first_days = [origin.first_day for origin in origins]
    for choice in choices:
        job, own_memo = (origins, choice, days, minutes), memo.for_code(choice.outside_code)
        results, missed = results_by_day(
            choice.name, first_days, _issue, job, partial(_key, job), own_memo, workers, progress
        )
        skipped += missed
        used[choice.name] = tuple(dict.fromkeys(name for one in results.values() for name in one.inputs))
        for place, (table, _) in results.items():
            scenario = origins[place].scenario
            tables.append(table if scenario is None else table.assign(scenario=scenario))
    table = with_yardsticks(pd.concat(tables, ignore_index=True), data, minutes)
    if table["actual"].isna().all():
        raise BadInputError("No prices are there yet to score these forecasts against. Choose earlier days.")
    return Backtest(table, pd.DataFrame(skipped, columns=Skipped._fields), minutes, origins[0].inputs, used)


def absent_vendors(origins: Sequence[Origin], choices: Sequence[ModelChoice]) -> list[str]:
    """A sentence for each vendor that combinations had to do without, or it would seem to add nothing."""
    lines, data = [], origins[0].data
    for name in dict.fromkeys(one.name for choice in choices for one in choice.combines if one.is_vendor):
        absent = []
        for origin in origins:
            runs = data.vendors[name].issued_by(origin.issued)
            current = current_runs(runs, origin.issued, data.market.timezone)
            hours = clock.hour_numbers(
                clock.intervals(origin.first_day, origin.first_day, data.market.timezone)
            )
            if not any(np.isfinite(run.at(hours)).any() for run in current):
                absent.append(origin)
        if absent:
            lines.append(
                f"At {len(absent)} of the {len(origins)} issue times, the first "
                f"{clock.describe(absent[0].issued, data.market.timezone)}, {name} had no credible forecast "
                "of the next day from the 24 hours before. The other members stood in."
            )
    return lines


def _issue(job: _Job, memo: Memo, place: int) -> DayResult:
    origins, choice, days, minutes = job
    forecast = issue(require_first_day(origins[place]), choice, days, minutes, memo, may_end_early=True)
    return DayResult(forecast.table, forecast.inputs)


def _key(job: _Job, place: int) -> str:
    origins, choice, days, minutes = job
    return f"backtest {minutes} {origins[place].key(choice, days)}"


def require_first_day(origin: Origin) -> View:
    """The origin's view, unless a gap in the prices makes it start on another day."""
    view = origin.known
    if view.first_day != origin.first_day:
        raise TooLittleHistoryError(f"The prices of {origin.first_day - DAY} are missing.")
    return view


def end_of_prices(data: MarketData) -> datetime:
    """When the last hour that has a price ends."""
    price_days(data)  # Refuses a market without any.
    return clock.hour_start(int(data.hours_with_values["price"][-1]) + 1)


def _require_prices(data: MarketData, first: date, last: date) -> None:
    held_from, held_to = price_days(data)
    if first > held_to or last < held_from:
        asked = first if first == last else f"{first} to {last}"
        raise BadInputError(
            f"The prices of {data.market.name} run from {held_from} to {held_to}, "
            f"so {asked} cannot be scored. "
            f"Choose days within them, or add prices with: epf import --market {data.market.name} FILE"
        )
