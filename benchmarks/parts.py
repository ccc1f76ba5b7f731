"""What each part of `auto` is worth: its MAE with that part taken out, before the test periods.

No archive of outlooks exists for those years, so these are `auto`'s own synthetic ones.
Name some of the tables to run only those: week, exaa, learners.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import date, timedelta
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.support import (
    OPEN_MARKETS,
    open_market,
    print_table,
    run_parts,
    scratch_store,
    with_synthetic_outlook,
)
from epf_cli.cache.prepared import load
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, lead_slots, published_at
from epf_cli.forecasting.memo import Memo
from epf_cli.market.auction import issue_moment
from epf_cli.market.choices import Inputs
from epf_cli.models.table import ModelChoice

_LAST_VIEW = date(2023, 12, 31)
_DAYS_BACK = range(9, 729, 3)
_COLUMNS = ("2022, day 1", "2022, all days", "2023, day 1", "2023, all days")
_FILES = ("de/market.parquet", "de/weather.parquet", "de/weather_stations.parquet", "de/fuels.csv")
_SETTINGS: dict[str, dict[str, object]] = {"the trees": {"trees": 0}, "the analogues": {"analogues": False}}
_EXAA_PATCHES = {
    "the spread between the auctions": ("epf_cli.models.auto.exaa_spread.fit_spread", lambda *_: None),
    "EXAA's stale days": ("epf_cli.features.exaa._staleness", lambda *_: 0),
}
_PATCHES = {
    "the recursive ridges": ("epf_cli.models.auto.linear.recursive_prediction", lambda *_: 0),
    "all learners": ("epf_cli.models.auto.scaled_prices", lambda _, __, example: example.base),
    "the merit order": (
        "epf_cli.models.auto.feature_set.merit_order",
        lambda seen: np.zeros(len(seen.grid.hours) - seen.grid.read).reshape(-1, 24),
    ),
    "the stickiness at zero": ("epf_cli.features.scaling._STRETCH", 0),
    "the seasonal cycle of wind, solar and temperature": ("epf_cli.features.climate._LEAST_DAYS", np.inf),
}


def _errors(known: View, days_back: range, days: int, memo: Memo, settings: dict[str, object]) -> np.ndarray:
    """[replay, lead day, 24], oldest first."""
    choice = ModelChoice("auto", settings)
    model, errors = choice.model_type(known, choice.parameters, memo), []
    for view in map(known.resting_on(model.outlook_groups).replay, reversed(days_back)):
        hours = lead_slots(view, days)
        errors.append(np.abs(model.predict(view, days)[hours - view.start] - known.at("price", hours)))
    return np.array(errors)


def _mae(data: MarketData, **settings: object) -> np.ndarray:
    """On lead day 1 and on all seven, in 2022 and then in 2023."""
    known = published_at(data, issue_moment(data.market, _LAST_VIEW))
    years = np.array_split(_errors(known, _DAYS_BACK, 7, Memo(), settings), 2)
    return np.array([part.mean() for year in years for part in (year[:, 0], year)])


def _with_outlook(data: MarketData, pattern: str) -> MarketData:
    return with_synthetic_outlook(data, pattern, _LAST_VIEW)


def _variants(data: MarketData) -> Iterator[tuple[str, MarketData, dict[str, object]]]:
    def without(pattern: str) -> MarketData:
        return replace(full, hourly=full.hourly.drop(columns=full.hourly.filter(regex=pattern)))

    full = _with_outlook(data, "^germany__")
    yield "nothing", full, {}
    yield "the outlook", data, {}
    yield "all but prices", replace(data, hourly=data.hourly[["price"]]), {}
    yield (
        "the country's weather, for five stations' wind, cloud and warmth",
        _with_outlook(data, "(?<!germany)__(wind_speed|cloud|temp)"),
        {},
    )
    yield "the temperature", _with_outlook(data, "^germany__(wind|radiation)"), {}
    for name, settings in _SETTINGS.items():
        yield name, full, settings
    for name in _PATCHES:
        yield name, full, {}
    yield "holidays", replace(full, market=replace(full.market, holidays=None)), {}
    yield "the operators' day-ahead forecasts", without("_forecast$"), {}
    yield "fuels", without("_price$"), {}


def _without(name: str) -> AbstractContextManager[object]:
    patches = _PATCHES | _EXAA_PATCHES
    return patch(*patches[name]) if name in patches else nullcontext()


def _print_changes(title: str, errors: dict[str, np.ndarray], columns: Sequence[str]) -> None:
    """The first entry is the whole model's MAE, and the others are set against it."""
    table = pd.DataFrame(errors, index=columns).T
    cells = (table / table.iloc[0] - 1).map("{:+.1%}".format)
    cells.iloc[0] = table.iloc[0].map("{:.2f}".format)
    print_table(title, cells.reset_index(names="taken out"))


def week() -> None:
    with scratch_store("DE", *_FILES) as store:
        data = load(store)
    errors = {}
    for name, variant, settings in _variants(data):
        with _without(name):
            errors[name] = _mae(variant, **settings)
    _print_changes("DE, simulated weather forecasts", errors, _COLUMNS)


def exaa() -> None:
    with scratch_store("DE", *_FILES, "de/exaa.parquet") as store:
        data = _with_outlook(load(store), "^germany__")
    errors = {}
    for name in ("nothing", "the spread between the auctions", "EXAA's stale days"):
        with _without(name):
            errors[name] = _mae(data)[::2]
    _print_changes("DE with EXAA, simulated weather forecasts", errors, _COLUMNS[::2])


def learners() -> None:
    variants = {"nothing": {}} | _SETTINGS | {"the recursive ridges": {}, "all learners": {}}
    errors: dict[str, list[float]] = {name: [] for name in variants}
    for market in OPEN_MARKETS:
        with open_market(market) as store:
            data, memo = load(store), Memo()
        test_starts = data.price_days[1] - timedelta(days=727)
        known = published_at(data, issue_moment(data.market, test_starts), Inputs.TSO_FORECASTS)
        for name, settings in variants.items():
            with _without(name):
                errors[name].append(_errors(known, range(1, 729), 1, memo, settings).mean())
    _print_changes("The open benchmark's third and fourth year", errors, OPEN_MARKETS)


if __name__ == "__main__":
    run_parts(week, exaa, learners)
