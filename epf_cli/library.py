"""Forecasts, paths, backtests and scores on pandas tables: the commands' numbers, with no cache."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from functools import partial
from numbers import Integral
from typing import Literal, TypeAlias

import pandas as pd

from epf_cli.cache.prepared import dataset_of
from epf_cli.data.dataset import MarketData
from epf_cli.data.inputs import Input, names_unused, names_used
from epf_cli.data.publication import Daily, declared_inputs
from epf_cli.data.vendors import VendorArchive
from epf_cli.data.view import View, held_inputs
from epf_cli.errors import BadInputError, DataWarning, unknown_name
from epf_cli.evaluation import backtest as backtesting
from epf_cli.evaluation.scoring import score_rows
from epf_cli.forecasting.freshness import stale_inputs
from epf_cli.forecasting.from_cache import Issued, all_without, forecast_of, shared_minutes, shared_moment
from epf_cli.forecasting.issue import Forecast
from epf_cli.forecasting.joint_paths import joint_paths
from epf_cli.forecasting.paths import as_paths_table, note_limits
from epf_cli.market import clock
from epf_cli.market.choices import MOST_DAYS, Inputs
from epf_cli.market.neighbours import neighbours_of
from epf_cli.market.zones import Market, find_market
from epf_cli.models.table import DEFAULT_MODEL, ModelChoice, vendor_name
from epf_cli.reports.evaluation import doubt_warnings
from epf_cli.sources.reading import read_frame
from epf_cli.sources.sheet import tidy_name

Tables: TypeAlias = pd.DataFrame | Sequence[pd.DataFrame]
Frames: TypeAlias = Tables | Mapping[str, Tables]
"""A table, several that complete one another, or either by market."""
Markets = str | Market | Sequence[str | Market]
Stamps = Literal["start", "end"] | None
Model = str | type | ModelChoice

_MOST_PATHS = 10_000


def forecast(
    frame: Frames,
    market: Markets = "DE",
    issued: str | datetime | None = None,
    outlooks: Frames | None = None,
    *,
    model: Model = DEFAULT_MODEL,
    days: int = 7,
    resolution: int | None = None,
    known: Mapping[str, str] | None = None,
    vendors: Mapping[str, Frames] | None = None,
    without: str | Iterable[str] = (),
    timezone: str | None = None,
    stamps: Stamps = None,
) -> pd.DataFrame:
    """The forecast table of `epf forecast`.

    `frame` has a `time` column or index, and the columns that `epf import` reads. A dict of tables, by
    market, brings neighbours, and lets `market` be a list. `issued` is a moment, in market time unless it has
    a zone, or "latest"; by default it is now. Nothing that was published later is seen. `known` declares
    inputs of your own, like `{"nuclear_availability": "D-1 10:00"}`. `timezone` is that of times in the
    tables that have none, and `stamps` says whether a time marks its interval's "start" or "end".
    `vendors={"acme": table}` brings price forecasts, as `issued, time, forecast`, for `model="auto+acme"`.

    The result's `attrs` has `inputs_used` and `inputs_unused`, by market and then by model. Stale or doubted
    inputs, for which the command exits with 3, give a `DataWarning`.
    """
    _check_horizon(days, resolution)
    datasets = _datasets(frame, market, outlooks, known, vendors, without, timezone, stamps)
    results = _forecasts(datasets, issued, _choice(model), days, resolution)
    _warn(line for one in results for line in stale_inputs(one))
    return _joined([one.table for one in results], results)


def paths(
    frame: Frames,
    market: Markets = "DE",
    issued: str | datetime | None = None,
    outlooks: Frames | None = None,
    *,
    count: int = 500,
    model: Model = DEFAULT_MODEL,
    days: int = 7,
    resolution: int | None = None,
    known: Mapping[str, str] | None = None,
    vendors: Mapping[str, Frames] | None = None,
    without: str | Iterable[str] = (),
    timezone: str | None = None,
    stamps: Stamps = None,
) -> pd.DataFrame:
    """`count` possible courses of the price, as `epf forecast --paths` writes them.

    The columns are `market, issued, time, path, price`. With several markets, a path's number means the same
    possible week in each. The other arguments are those of `forecast`.
    """
    _check_horizon(days, resolution)
    if not (isinstance(count, Integral) and 1 <= count <= _MOST_PATHS):
        raise BadInputError(f"count must be a whole number from 1 to {_MOST_PATHS:,}, and is {count!r}.")
    datasets = _datasets(frame, market, outlooks, known, vendors, without, timezone, stamps)
    results = _forecasts(datasets, issued, _choice(model), days, resolution)
    _warn(line for one in results for line in stale_inputs(one))
    drawn = map(as_paths_table, [one.table for one in results], joint_paths(results, count))
    return _joined(drawn, results)


def backtest(
    frame: Frames,
    market: Markets = "DE",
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
    vendors: Mapping[str, Frames] | None = None,
    without: str | Iterable[str] = (),
    timezone: str | None = None,
    stamps: Stamps = None,
) -> pd.DataFrame:
    """The table of `epf evaluate`: a forecast for each first day from `start` to `end`, with `actual`.

    By default these are the last four weeks that can be scored. `market` and `model` may be lists. The rest
    is as for `forecast`, and as the command's options of the same names.
    """
    _check_horizon(days, resolution)
    if not (isinstance(every, int) and every >= 1):
        raise BadInputError(f"every must be a whole number of days, at least 1, and is {every!r}.")
    if inputs not in list(Inputs):
        raise unknown_name("inputs", str(inputs), Inputs)
    if isinstance(issue_time, str):
        issue_time = clock.parse_time(issue_time, "issue_time")
    models = _listed(model) if isinstance(model, str) else model if isinstance(model, Sequence) else [model]
    choices = list(map(_choice, models))
    datasets = _datasets(frame, market, outlooks, known, vendors, without, timezone, stamps)
    asked = _day(start, "start"), _day(end, "end")
    first, last = min(backtesting.span_to_score(data, *asked, days) for data in datasets)
    origins = [
        backtesting.rolling_origins(data, first, last, every, issue_time, Inputs(inputs)) for data in datasets
    ]
    minutes = resolution or shared_minutes([each[0].known for each in origins])
    results = []
    for data, each in zip(datasets, origins, strict=True):
        results.append(result := backtesting.backtest(data, each, choices, days, minutes))
        _warn(doubt_warnings(data, result.table["time"]))
        _warn(
            f"{name} has no forecast of {data.market.name} for {day}. {why}"
            for name, day, why in result.skipped.to_numpy()
        )
    table = pd.concat([result.table for result in results], ignore_index=True)
    for each, result in zip(origins, results, strict=True):
        _annotate(table, each[-1].known, result.inputs_used)
    return table


def score(rows: pd.DataFrame, by: str | Iterable[str] = (), against: str | None = None) -> pd.DataFrame:
    """MAE, RMSE, rMAE, bias, pinball loss and the bands' coverage, for each model and each value of `by`.

    `rows` is a table as `backtest` returns it. Several markets are scored one by one and then, unless `by`
    has `market`, all together under the name "pooled". `against` names a model, and adds the `p_value` of
    the Diebold-Mariano test of each other model against it.

    Only the rows that have a price and that all models have are scored. A `DataWarning` counts the others.
    """
    table, left_out = score_rows(rows, _listed(by), against)
    _warn(left_out)
    return table


def _forecasts(
    datasets: Sequence[MarketData],
    issued: str | datetime | None,
    choice: ModelChoice,
    days: int,
    resolution: int | None,
) -> list[Forecast]:
    moment = shared_moment(datasets, _moment(issued, datasets[0].market))
    return [forecast_of(data, moment, choice, days, resolution) for data in datasets]


def _joined(tables: Iterable[pd.DataFrame], results: Sequence[Forecast]) -> pd.DataFrame:
    """The markets' tables as one, with the inputs of their forecasts in `attrs`."""
    table = pd.concat(tables, ignore_index=True)
    for one in results:
        _annotate(table, one.known, {one.table["model"].iloc[0]: one.inputs})
    return table


def _annotate(table: pd.DataFrame, view: View, used: Mapping[str, Sequence[Input]]) -> None:
    """Notes one market's inputs and price limits in `attrs`, since the columns stay those of the commands."""
    name, held = view.market.name, held_inputs(view)
    table.attrs.setdefault("inputs_used", {})[name] = {model: names_used(used[model]) for model in used}
    table.attrs.setdefault("inputs_unused", {})[name] = {
        model: names_unused(held, used[model]) for model in used
    }
    note_limits(table, view.market)


def _datasets(
    frame: Frames,
    market: Markets,
    outlooks: Frames | None,
    known: Mapping[str, str] | None,
    vendors: Mapping[str, Frames] | None,
    without: str | Iterable[str],
    timezone: str | None,
    stamps: Stamps,
) -> list[MarketData]:
    """The data of each market that is asked for, with those of its neighbours that have a table."""
    markets = _markets(market)
    try:
        declared = declared_inputs(known or {})
    except ValueError as error:
        raise BadInputError(f"known: {error}.") from None
    tables = _by_market(frame, markets, "frame")
    if missing := [one.name for one in markets if one.name not in tables]:
        raise BadInputError(f"frame has no table for {', '.join(missing)}, only for {', '.join(tables)}.")
    for name, more in _by_market({} if outlooks is None else outlooks, markets, "outlooks").items():
        tables.setdefault(name, {}).update(more)
    asked = {one.name: one for one in markets}
    needed = {*asked, *(neighbour for name in asked for neighbour in neighbours_of(name))}
    zones = {
        name: _zone_data(find_market(name, asked), labelled, declared, timezone, stamps)
        for name, labelled in tables.items()
        if name in needed
    }
    _require_columns(declared, zones.values(), [one for some in tables.values() for one in some.values()])
    for vendor, frames in (vendors or {}).items():
        for name, labelled in _by_market(frames, markets, f"vendors[{vendor!r}]").items():
            if name in asked:
                archive = _vendor_archive(asked[name], labelled, timezone, stamps)
                zones[name].vendors = {**zones[name].vendors, vendor_name(vendor): archive}
    held = {name: data for name, data in zones.items() if len(data.hourly)}
    datasets = [
        replace(zones[name], neighbours={zone: held[zone] for zone in neighbours_of(name) if zone in held})
        for name in asked
    ]
    return all_without(datasets, _listed(without))


def _markets(market: Markets) -> list[Market]:
    given = (
        _listed(market) if isinstance(market, str) else market if isinstance(market, Iterable) else [market]
    )
    markets = [one if isinstance(one, Market) else find_market(str(one)) for one in given]
    if not markets:
        raise BadInputError('market names no market. Give one, like "DE", or a list.')
    return list({one.name: one for one in markets}.values())


def _zone_data(
    market: Market,
    tables: Mapping[str, pd.DataFrame],
    declared: Mapping[str, Daily],
    timezone: str | None,
    stamps: Stamps,
) -> MarketData:
    batches = []
    for label, table in tables.items():
        read = read_frame(table, market, label, timezone, declared, stamps)
        if label.startswith("outlooks") and not all(one.is_outlook or one.has_versions for one in read):
            raise BadInputError(f"{label} has no column issued, which says when each became known.")
        batches += read
    return dataset_of(market, batches, declared)


def _vendor_archive(
    market: Market, tables: Mapping[str, pd.DataFrame], timezone: str | None, stamps: Stamps
) -> VendorArchive:
    read = []
    for label, table in tables.items():
        if not {"issued", "time", "forecast"} <= {*getattr(table, "columns", ())}:
            raise BadInputError(f"{label} must be a DataFrame with the columns issued, time and forecast.")
        # Declared as an input of the user's own, the forecasts are read like any outlook.
        table = table[["issued", "time", "forecast"]].rename(columns={"forecast": "expected"})
        for batch in read_frame(table, market, label, timezone, ["expected"], stamps):
            read.append((batch.resolution.minutes, batch.values["expected"].rename("price").reset_index()))
    return VendorArchive(market, partial(list, read))


def _require_columns(
    declared: Iterable[str], zones: Iterable[MarketData], tables: list[pd.DataFrame]
) -> None:
    """Refuses a name in `known` that no table has, since the input that was meant would go unused."""
    # The tables' own headers count too: a column may be empty, or belong to a zone that is not needed.
    columns = {tidy_name(str(header)) for table in tables for header in getattr(table, "columns", ())}
    columns |= {name for data in zones for name in (*data.hourly, *data.outlook_columns)}
    for name in declared:
        if name not in columns:
            raise unknown_name("input in known", name, sorted(columns - {"time", "issued", "price"}))


def _by_market(frames: Frames, markets: Sequence[Market], name: str) -> dict[str, dict[str, pd.DataFrame]]:
    """Each market's tables, under the words by which a message names them, such as frame['FR'][0]."""
    if isinstance(frames, Mapping):
        named = {f"{name}[{key!r}]": (key, value) for key, value in frames.items()}
    elif len(markets) == 1:
        named = {name: (markets[0].name, frames)}
    else:
        example = ", ".join(f'"{one.name}": ...' for one in markets)
        raise BadInputError(f"For several markets, {name} must be a dict of tables, like {{{example}}}.")
    found: dict[str, dict[str, pd.DataFrame]] = {}
    for label, (key, value) in named.items():
        tables = (
            {f"{label}[{n}]": one for n, one in enumerate(value)}
            if isinstance(value, list | tuple)
            else {label: value}
        )
        market = key if isinstance(key, Market) else find_market(str(key), {one.name: one for one in markets})
        found.setdefault(market.name, {}).update(tables)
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
