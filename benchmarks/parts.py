"""What each part of `auto` is worth: its MAE in DE in 2022 and 2023, with that part taken out.

No archive of outlooks exists for those years, so these are `auto`'s own imitations of them.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from datetime import date
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.support import print_table, scratch_store
from epf_cli.cache.prepared import load
from epf_cli.market.data import MarketData
from epf_cli.market.known import ISSUE_TIME, issue_moment, published_at
from epf_cli.models.memo import Memo
from epf_cli.models.table import ModelChoice

_LAST_VIEW = date(2023, 12, 31)
_DAYS_BACK = range(9, 729, 3)
_COLUMNS = ("2022, day 1", "2022, all days", "2023, day 1", "2023, all days")
_PATCHES = {
    "the recursive ridges": ("epf_cli.models.auto.linear.recursive_prediction", lambda *_: 0),
    "all learners": ("epf_cli.models.auto.scaled_prices", lambda _, __, example: example.base),
    "the merit order": ("epf_cli.models.auto.example.merit_order", lambda *given: np.zeros((given[-1], 24))),
    "the stickiness at zero": ("epf_cli.features.scaling._STRETCH", 0),
    "the seasonal cycle of wind and solar": ("epf_cli.features.climate._LEAST_DAYS", np.inf),
}


def _mae(data: MarketData, **settings: object) -> np.ndarray:
    """On lead day 1 and on all seven, in 2022 and then in 2023."""
    known = published_at(data, issue_moment(_LAST_VIEW, ISSUE_TIME, data.market.timezone))
    choice = ModelChoice("auto", settings)
    model, errors = choice.model_type(known, choice.parameters, Memo()), []
    for view in map(known.resting_on(model.outlook_groups).replay, _DAYS_BACK):
        hours = view.lead_slots(7)
        errors.append(np.abs(model.predict(view, 7)[hours - view.start] - known.at("price", hours)))
    years = np.array_split(np.array(errors)[::-1], 2)
    return np.array([part.mean() for year in years for part in (year[:, 0], year)])


def _with_outlook(data: MarketData, pattern: str) -> MarketData:
    """One outlook, which only says which columns to imitate: no forecast that is scored uses it."""
    issued = pd.Timestamp("2023-12-30 05:00", tz="UTC")
    outlook = data.hourly.filter(regex=pattern)[issued:].head(200).reset_index().assign(issued=issued)
    return replace(data, outlooks=outlook)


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
    yield "the trees", full, {"trees": 0}
    yield "the analogues", full, {"analogues": False}
    for name in _PATCHES:
        yield name, full, {}
    yield "holidays", replace(full, market=replace(full.market, holidays=None)), {}
    yield "the operators' day-ahead forecasts", without("_forecast$"), {}
    yield "fuels", without("_price$"), {}


def main() -> None:
    files = ("de/market.parquet", "de/weather.parquet", "de/weather_stations.parquet", "de/fuels.csv")
    with scratch_store("DE", *files) as store:
        data = load(store)
    rows, whole = [], None
    for name, variant, settings in _variants(data):
        with patch(*_PATCHES[name]) if name in _PATCHES else nullcontext():
            mae = _mae(variant, **settings)
        whole = mae if whole is None else whole
        cells = (f"{v:.2f}" if mae is whole else f"{v / w - 1:+.1%}" for v, w in zip(mae, whole, strict=True))
        rows.append({"taken out": name} | dict(zip(_COLUMNS, cells, strict=True)))
    print_table("What each part of auto is worth", rows)


if __name__ == "__main__":
    main()
