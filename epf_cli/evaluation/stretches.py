"""Sharing a backtest's days out among workers, so that it can resume wherever it runs."""

import io
from collections.abc import Callable, Iterator, Sequence
from math import ceil
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd

from epf_cli.evaluation.workers import Workers
from epf_cli.models.memo import Memo

Job = TypeVar("Job")
Outcome: TypeAlias = pd.DataFrame | str
"""A day's table, or why there is none."""

# A cluster's results reach our disk only when a stretch ends, so this many days are the most that is lost.
_LONGEST_ON_A_CLUSTER = 28


def outcomes_by_day(
    workers: Workers,
    function: Callable[[Job, Memo, int], Outcome],
    job: Job,
    memo: Memo,
    days: int,
    key_of: Callable[[int], str],
) -> Iterator[tuple[int, Outcome]]:
    """Each day's place and outcome, as they finish. `key_of` a place names all that its outcome depends on.

    Workers on this machine save their own work in the memo. A cluster's finished days are saved here.
    """
    keys = {place: key_of(place) for place in range(days)} if workers.scheduler else {}
    places = []
    for place in range(days):
        if keys and (saved := memo.saved(keys[place])):
            yield place, pd.read_parquet(io.BytesIO(saved["table"].tobytes()))
        else:
            places.append(place)
    for _, outcomes in workers.run(_each_day, (function, job), memo, _stretches(workers, places)):
        for place, outcome in outcomes.items():
            if keys and not isinstance(outcome, str):
                memo.save(keys[place], {"table": np.frombuffer(outcome.to_parquet(), np.uint8)})
        yield from outcomes.items()


def _stretches(workers: Workers, places: Sequence[int]) -> list[list[int]]:
    """Neighbouring forecasts share their fits and replays, so a worker takes unbroken stretches."""
    if not places:
        return []
    count = workers.count()
    if workers.scheduler:
        count = max(count, ceil(len(places) / _LONGEST_ON_A_CLUSTER))
    elif count == 1:
        count = len(places)
    return [part.tolist() for part in np.array_split(places, min(count, len(places)))]


def _each_day(
    shared: tuple[Callable[[Job, Memo, int], Outcome], Job], memo: Memo, places: list[int]
) -> dict[int, Outcome]:
    function, job = shared
    return {place: function(job, memo, place) for place in places}
