"""Issuing past forecasts, and setting each beside what came."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, time

import pandas as pd

from epf_cli.errors import BadInputError, TooLittleHistoryError
from epf_cli.evaluation.scenarios import SCENARIOS
from epf_cli.forecasting.freshness import no_prices
from epf_cli.forecasting.issue import issue, traded_minutes
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import DAY
from epf_cli.market.data import MarketData
from epf_cli.market.known import ISSUE_TIME, Known, cut_at, issue_moment, published_at
from epf_cli.models.memo import Memo
from epf_cli.models.table import ModelChoice


@dataclass(frozen=True)
class Origin:
    """One forecast to be made."""

    first_day: date
    known: Known
    scenario: int | None = None


@dataclass(frozen=True)
class Backtest:
    table: pd.DataFrame
    """A forecast table with `actual`."""
    skipped: pd.DataFrame
    """`model`, `first_day` and `reason` of each forecast that could not be made."""
    minutes: int
    inputs: Inputs


Progress = Callable[[Sequence[Origin], str], Iterable[Origin]]


def rolling_origins(
    data: MarketData,
    first: date,
    last: date,
    every: int = 1,
    issue_time: time = ISSUE_TIME,
    inputs: Inputs = Inputs.AS_ISSUED,
) -> list[Origin]:
    """`first` and `last` bound each forecast's first delivery day."""
    if first > last:
        raise BadInputError(f"--from {first} lies after --to {last}.")
    _require_prices(data, first, last)
    days = [first + DAY * step for step in range(0, (last - first).days + 1, every)]
    timezone = data.market.timezone
    return [Origin(day, published_at(data, issue_moment(day, issue_time, timezone), inputs)) for day in days]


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
    progress: Progress = lambda origins, _: origins,
) -> Backtest:
    """With a saved `memo`, a backtest that was interrupted goes on where it stopped."""
    memo = memo or Memo()
    minutes = minutes or traded_minutes(origins[0].known)
    tables, skipped = [], []
    for choice in choices:
        for origin in progress(origins, choice.name):
            try:
                if origin.known.first_day != origin.first_day:
                    raise TooLittleHistoryError(f"The prices of {origin.first_day - DAY} are missing.")
                table = issue(origin.known, choice, days, minutes, memo).table
            except TooLittleHistoryError as error:
                skipped.append((choice.name, origin.first_day, str(error)))
            else:
                tables.append(table if origin.scenario is None else table.assign(scenario=origin.scenario))
        if sum(name == choice.name for name, _, _ in skipped) == len(origins):
            raise TooLittleHistoryError(skipped[-1][2])
    table = pd.concat(tables, ignore_index=True)
    table.insert(
        table.columns.get_loc("basis") + 1, "actual", data.prices_at(pd.DatetimeIndex(table["time"]), minutes)
    )
    if table["actual"].isna().all():
        raise BadInputError("No prices are there yet to score these forecasts against. Choose earlier days.")
    return Backtest(
        table,
        pd.DataFrame(skipped, columns=["model", "first_day", "reason"]),
        minutes,
        origins[0].known.inputs,
    )


def price_days(data: MarketData) -> tuple[date, date]:
    if data.price_days is None:
        raise no_prices(data.market.name)
    return data.price_days


def _require_prices(data: MarketData, first: date, last: date) -> None:
    held_from, held_to = price_days(data)
    if first > held_to or last < held_from:
        asked = first if first == last else f"{first} to {last}"
        raise BadInputError(
            f"The prices of {data.market.name} run from {held_from} to {held_to}, "
            f"so {asked} cannot be scored. "
            f"Choose days within them, or add prices with: epf import --market {data.market.name} FILE"
        )
