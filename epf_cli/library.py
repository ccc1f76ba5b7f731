"""Forecasts, backtests and scores on pandas tables. They give the commands' numbers, and touch no cache."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from typing import TypeAlias

import pandas as pd

from epf_cli.cache.prepared import dataset_of
from epf_cli.data.credibility.wording import doubt_sentences
from epf_cli.data.dataset import MarketData
from epf_cli.data.publication import declared_inputs
from epf_cli.errors import BadInputError, DataWarning, unknown_name
from epf_cli.evaluation import backtest as backtesting
from epf_cli.evaluation.assessment import shared_losses
from epf_cli.evaluation.metrics import scores
from epf_cli.forecasting.freshness import stale_inputs
from epf_cli.forecasting.from_cache import Issued, forecast_of
from epf_cli.market import clock
from epf_cli.market.choices import MOST_DAYS, Inputs
from epf_cli.market.neighbours import neighbours_of
from epf_cli.market.zones import Market, find_market
from epf_cli.models.table import DEFAULT_MODEL, ModelChoice
from epf_cli.sources.reading import read_frame

Tables: TypeAlias = pd.DataFrame | Sequence[pd.DataFrame]
Frames: TypeAlias = Tables | Mapping[str, Tables]
"""A table, several that complete one another, or either by market."""
Model = str | type | ModelChoice


def forecast(
    frame: Frames,
    market: str | Market = "DE",
    issued: str | datetime | None = None,
    outlooks: Frames | None = None,
    *,
    model: Model = DEFAULT_MODEL,
    days: int = 7,
    resolution: int | None = None,
    known: Mapping[str, str] | None = None,
    without: str | Iterable[str] = (),
    timezone: str | None = None,
) -> pd.DataFrame:
    """The forecast table of `epf forecast`.

    `frame` has a `time` column or index, and the columns that `epf import` reads. A dict of tables, by
    market, brings neighbours. `issued` is a moment, in market time unless it has a zone, or "latest"; by
    default it is now. Nothing that was published later is seen. `known` declares inputs of your own, like
    `{"nuclear_availability": "D-1 10:00"}`. `timezone` is that of times in the tables that have none.

    Stale or doubted inputs, for which the command exits with 3, give a `DataWarning`.
    """
    _check_horizon(days, resolution)
    choice, data = _choice(model), _dataset(frame, market, outlooks, known, without, timezone)
    result = forecast_of(data, _moment(issued, data.market), choice, days, resolution)
    _warn(stale_inputs(result))
    return result.table


def backtest(
    frame: Frames,
    market: str | Market = "DE",
    start: str | date | None = None,
    end: str | date | None = None,
    model: Model | Sequence[Model] = DEFAULT_MODEL,
    outlooks: Frames | None = None,
    *,
    days: int = 7,
    every: int = 1,
    issue_time: str | time | None = None,
    resolution: int | None = None,
    inputs: str = Inputs.AS_ISSUED,
    known: Mapping[str, str] | None = None,
    without: str | Iterable[str] = (),
    timezone: str | None = None,
) -> pd.DataFrame:
    """The table of `epf evaluate`: a forecast for each first day from `start` to `end`, with `actual`.

    By default these are the last four weeks that can be scored. `model` may be a list. The rest is as for
    `forecast`, and as the command's options of the same names.
    """
    _check_horizon(days, resolution)
    if not (isinstance(every, int) and every >= 1):
        raise BadInputError(f"every must be a whole number of days, at least 1, and is {every!r}.")
    if inputs not in list(Inputs):
        raise unknown_name("inputs", str(inputs), Inputs)
    models = _listed(model) if isinstance(model, str) else model if isinstance(model, Sequence) else [model]
    choices, data = list(map(_choice, models)), _dataset(frame, market, outlooks, known, without, timezone)
    first, last = backtesting.span_to_score(data, _day(start, "start"), _day(end, "end"), days)
    if isinstance(issue_time, str):
        issue_time = clock.parse_time(issue_time, "issue_time")
    origins = backtesting.rolling_origins(data, first, last, every, issue_time, Inputs(inputs))
    result = backtesting.backtest(data, origins, choices, days, resolution)
    hours = clock.hour_numbers(result.table["time"])
    doubts = [one for one in data.doubts("price") if one.end > hours.min() and one.start <= hours.max()]
    skipped = [f"{name} has no forecast for {day}. {why}" for name, day, why in result.skipped.to_numpy()]
    _warn([*doubt_sentences(doubts, data.market), *skipped])
    return result.table


def score(rows: pd.DataFrame, by: str | Iterable[str] = ()) -> pd.DataFrame:
    """MAE, RMSE, rMAE, bias, pinball loss and the bands' coverage, for each model and each value of `by`.

    `rows` is a table as `backtest` returns it. Only the rows that all its models have are scored.
    """
    if not isinstance(rows, pd.DataFrame):
        raise BadInputError(f"rows must be a pandas DataFrame, and is a {type(rows).__name__}.")
    keys = _listed(by)
    if missing := [
        n for n in ("model", "issued", "time", "lead_day", "forecast", "actual", *keys) if n not in rows
    ]:
        raise BadInputError(f"rows lacks {', '.join(missing)}. Give it a table as backtest returns it.")
    return scores(shared_losses(rows.reset_index(drop=True)), keys).reset_index(drop=True)


def _dataset(
    frame: Frames,
    market: str | Market,
    outlooks: Frames | None,
    known: Mapping[str, str] | None,
    without: str | Iterable[str],
    timezone: str | None,
) -> MarketData:
    home = market if isinstance(market, Market) else find_market(market)
    try:
        declared = declared_inputs(known or {})
    except ValueError as error:
        raise BadInputError(f"known: {error}.") from None
    tables = _by_market(frame, home, "frame")
    if home not in tables:
        raise BadInputError(
            f"frame has no table for {home.name}, only for {', '.join(m.name for m in tables)}."
        )
    for zone, more in _by_market({} if outlooks is None else outlooks, home, "outlooks").items():
        tables.setdefault(zone, {}).update(more)
    zones = {}
    for zone, labelled in tables.items():
        if zone == home or zone.name in neighbours_of(home.name):
            batches = {
                label: read_frame(table, zone, label, timezone, declared) for label, table in labelled.items()
            }
            for label in (label for label in batches if label.startswith("outlooks")):
                if not all(batch.is_outlook or batch.has_versions for batch in batches[label]):
                    raise BadInputError(f"{label} has no column issued, which says when each became known.")
            zones[zone.name] = dataset_of(
                zone, [batch for some in batches.values() for batch in some], declared
            )
    data = zones.pop(home.name)
    data.neighbours = {
        name: zones[name] for name in neighbours_of(home.name) if name in zones and len(zones[name].hourly)
    }
    return data.without(_listed(without))


def _by_market(frames: Frames, home: Market, name: str) -> dict[Market, dict[str, pd.DataFrame]]:
    """Each table, under the words by which a message names it."""
    named = (
        {f"{name}[{key!r}]": (key, value) for key, value in frames.items()}
        if isinstance(frames, Mapping)
        else {name: (home.name, frames)}
    )
    found: dict[Market, dict[str, pd.DataFrame]] = {}
    for label, (key, value) in named.items():
        tables = (
            {f"{label}[{n}]": one for n, one in enumerate(value)}
            if isinstance(value, list | tuple)
            else {label: value}
        )
        found.setdefault(find_market(str(key), {home.name: home}), {}).update(tables)
    return found


def _choice(model: Model) -> ModelChoice:
    if isinstance(model, ModelChoice):
        return model
    return ModelChoice.typed(model) if isinstance(model, str) else ModelChoice(model)


def _moment(issued: str | datetime | None, market: Market) -> Issued:
    if issued is None:
        return None
    text = issued.isoformat() if isinstance(issued, date) else str(issued)
    return (
        "latest" if text.strip().lower() == "latest" else clock.parse_moment(text, market.timezone, "issued")
    )


def _day(day: str | date | None, name: str) -> date | None:
    if isinstance(day, datetime) and day.time() == time(0):
        day = day.date()
    return None if day is None else clock.parse_day(str(day), name)


def _listed(names: str | Iterable[str]) -> list[str]:
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names) if name.strip()]


def _check_horizon(days: int, resolution: int | None) -> None:
    if days not in range(1, MOST_DAYS + 1) or isinstance(days, float):
        raise BadInputError(f"days must be a whole number from 1 to {MOST_DAYS}, and is {days!r}.")
    if resolution not in (None, 60, 15):
        raise BadInputError(f"resolution must be 60 or 15 minutes, and is {resolution!r}.")


def _warn(lines: Iterable[str]) -> None:
    for line in lines:
        warnings.warn(line, DataWarning, stacklevel=3)
