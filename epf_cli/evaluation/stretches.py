"""Sharing a backtest's days out among workers, so that it can resume wherever it runs."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from math import ceil
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from epf_cli.data.inputs import Input
from epf_cli.errors import TooLittleHistoryError
from epf_cli.evaluation.workers import Workers
from epf_cli.forecasting.memo import Memo
from epf_cli.progress import Progress

Job = TypeVar("Job")

# A cluster's results reach our disk only when a stretch ends, so this many days are the most that is lost.
_LONGEST_ON_A_CLUSTER = 28


class DayResult(NamedTuple):
    table: pd.DataFrame
    inputs: Sequence[Input] = ()
    """Those that the day's forecast used."""


class Skipped(NamedTuple):
    model: str
    first_day: date
    reason: str


def results_by_day(
    model: str,
    first_days: Sequence[date],
    function: Callable[[Job, Memo, int], DayResult],
    job: Job,
    key_of: Callable[[int], str],
    memo: Memo,
    workers: Workers,
    progress: Progress,
) -> tuple[dict[int, DayResult], list[Skipped]]:
    """One model's results, by their place among `first_days`, and the days that had too little history.

    `key_of` a place names all that its result depends on.
    """
    finishing = _as_they_finish(workers, function, job, memo, len(first_days), key_of)
    outcomes = sorted(
        (one for _, one in zip(progress(first_days, model), finishing, strict=True)), key=lambda one: one[0]
    )
    skipped = [Skipped(model, first_days[place], one) for place, one in outcomes if isinstance(one, str)]
    if len(skipped) == len(first_days):
        raise TooLittleHistoryError(skipped[-1].reason)
    return {place: one for place, one in outcomes if not isinstance(one, str)}, skipped


def _as_they_finish(
    workers: Workers,
    function: Callable[[Job, Memo, int], DayResult],
    job: Job,
    memo: Memo,
    days: int,
    key_of: Callable[[int], str],
) -> Iterator[tuple[int, DayResult | str]]:
    """Workers on this machine save their own work in the memo. A cluster's finished days are saved here."""
    keys = {place: key_of(place) for place in range(days)} if workers.scheduler else {}
    places = []
    for place in range(days):
        if keys and (saved := memo.saved(keys[place])):
            inputs, _, table = saved.partition(b"\n")
            yield (
                place,
                DayResult(pd.read_parquet(io.BytesIO(table)), [Input(*one) for one in json.loads(inputs)]),
            )
        else:
            places.append(place)
    for _, outcomes in workers.run(_each_day, (function, job), memo, _stretches(workers, places)):
        for place, one in outcomes.items():
            if keys and not isinstance(one, str):
                memo.save(keys[place], json.dumps(one.inputs).encode() + b"\n" + one.table.to_parquet())
        yield from outcomes.items()


def _stretches(workers: Workers, places: Sequence[int]) -> list[list[int]]:
    """Neighbouring forecasts share their fits and past forecasts, so a worker takes unbroken stretches."""
    if not places:
        return []
    count = workers.count()
    if workers.scheduler:
        count = max(count, ceil(len(places) / _LONGEST_ON_A_CLUSTER))
    elif count == 1:
        count = len(places)
    return [part.tolist() for part in np.array_split(places, min(count, len(places)))]


def _each_day(
    shared: tuple[Callable[[Job, Memo, int], DayResult], Job], memo: Memo, places: list[int]
) -> dict[int, DayResult | str]:
    """Each day's result, or why there is none."""
    function, job = shared
    outcomes: dict[int, DayResult | str] = {}
    for place in places:
        try:
            outcomes[place] = function(job, memo, place)
        except TooLittleHistoryError as error:
            outcomes[place] = str(error)
    return outcomes
