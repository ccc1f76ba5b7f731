"""Issuing past forecasts, and setting each beside what came."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import partial

import pandas as pd

from epf_cli.data.dataset import MarketData
from epf_cli.data.view import Known, cut_at, published_at
from epf_cli.errors import BadInputError, TooLittleHistoryError
from epf_cli.evaluation.assessment import with_yardsticks
from epf_cli.evaluation.stretches import Outcome, outcomes_by_day
from epf_cli.evaluation.workers import IN_THIS_PROCESS, Workers
from epf_cli.forecasting.freshness import price_days
from epf_cli.forecasting.issue import issue, traded_minutes
from epf_cli.market import clock
from epf_cli.market.auction import issue_moment
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import DAY
from epf_cli.models.memo import Memo
from epf_cli.models.table import ModelChoice
from epf_cli.papers.scenario.weeks import SCENARIOS
from epf_cli.progress import Progress, no_progress

_FARTHEST_OUTSIDE, _USUAL_SPAN = 731 * DAY, 27 * DAY


@dataclass(frozen=True)
class Origin:
    """One forecast to be made."""

    first_day: date
    known: Known
    scenario: int | None = None

    def key(self, choice: ModelChoice) -> str:
        """All that this model's forecast depends on, besides its length and the code."""
        known = self.known
        return f"{self.first_day} {known.issued} {choice.as_of(known).memo_key} {known.fingerprint}"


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
    inputs_used: dict[str, tuple[str, ...]]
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
    return [
        Origin(day, published_at(data, issue_moment(data.market, day, issue_time), inputs)) for day in days
    ]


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
        known = cut_at(data, SCENARIOS[number], inputs)
        _require_prices(data, known.first_day, known.first_day)
        origins.append(Origin(known.first_day, known, number))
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
    tables, skipped, used = [], [], {choice.name: dict[str, None]() for choice in choices}
    for choice in choices:
        job = (origins, choice, days, minutes)
        each = outcomes_by_day(
            workers, _issue, job, choice.memo_within(memo), len(origins), partial(_key, job)
        )
        outcomes = dict(pair for _, pair in zip(progress(origins, choice.name), each, strict=True))
        for place, origin in enumerate(origins):
            if isinstance(outcome := outcomes[place], str):
                skipped.append((choice.name, origin.first_day, outcome))
            else:
                used[choice.name] |= dict.fromkeys(outcome.attrs.pop("inputs"))
                tables.append(
                    outcome if origin.scenario is None else outcome.assign(scenario=origin.scenario)
                )
        if sum(name == choice.name for name, _, _ in skipped) == len(origins):
            raise TooLittleHistoryError(skipped[-1][2])
    table = with_yardsticks(pd.concat(tables, ignore_index=True), data, minutes)
    if table["actual"].isna().all():
        raise BadInputError("No prices are there yet to score these forecasts against. Choose earlier days.")
    return Backtest(
        table,
        pd.DataFrame(skipped, columns=["model", "first_day", "reason"]),
        minutes,
        origins[0].known.inputs,
        {name: tuple(inputs) for name, inputs in used.items()},
    )


def _issue(job: _Job, memo: Memo, place: int) -> Outcome:
    """An origin's forecast, whose `attrs` name the inputs used, or why there is none."""
    origins, choice, days, minutes = job
    try:
        forecast = issue(require_first_day(origins[place]), choice, days, minutes, memo)
    except TooLittleHistoryError as error:
        return str(error)
    forecast.table.attrs["inputs"] = list(forecast.model.inputs_used)
    return forecast.table


def _key(job: _Job, place: int) -> str:
    origins, choice, days, minutes = job
    return f"backtest {days} {minutes} {origins[place].key(choice)}"


def require_first_day(origin: Origin) -> Known:
    """The origin's view, unless a gap in the prices makes it start on another day."""
    if origin.known.first_day != origin.first_day:
        raise TooLittleHistoryError(f"The prices of {origin.first_day - DAY} are missing.")
    return origin.known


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
