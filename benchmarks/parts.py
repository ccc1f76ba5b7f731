"""What each part of `auto` is worth: its MAE with that part taken out, before the test periods.

No archive of outlooks exists for those years, so these are `auto`'s own synthetic ones.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.support import print_table, scratch_store, with_synthetic_outlook
from epf_cli.cache.prepared import load
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.forecasting.history import History
from epf_cli.market.auction import issue_moment
from epf_cli.models.table import ModelChoice

_LAST_VIEW = date(2023, 12, 31)
_DAYS = [_LAST_VIEW - timedelta(days=back) for back in range(726, 8, -3)]
_COLUMNS = ("2022, day 1", "2022, all days", "2023, day 1", "2023, all days")
_FILES = ("de/market.parquet", "de/weather.parquet", "de/fuels.csv")
_ONLY_RIDGES = {"trees": 0, "analogues": False}
_NO_WHOLE_DAYS = {"epf_cli.models.auto.ridges.whole_day_correction": lambda *_: 0}
_NO_POOLED = {"epf_cli.models.auto.ridges.pooled_correction": lambda _, table: 0 * table["base"]}
_NO_MERIT_ORDER = {
    "epf_cli.models.auto.features.merit_order": lambda seen: np.zeros(
        len(seen.grid.hours) - seen.grid.read
    ).reshape(-1, 24)
}


@dataclass(frozen=True)
class Variant:
    data: MarketData
    settings: dict[str, object] = field(default_factory=dict)
    replaced: dict[str, object] = field(default_factory=dict)
    """Functions that stand in for those of these names."""

    def mae(self) -> np.ndarray:
        """On lead day 1 and on all seven, in 2022 and then in 2023."""
        view = published_at(self.data, issue_moment(self.data.market, _LAST_VIEW))
        history = History(view, ModelChoice("auto", self.settings), 7)
        with ExitStack() as stack:
            for name, function in self.replaced.items():
                stack.enter_context(patch(name, function))
            made = [history.forecast(day) for day in _DAYS]
        errors = [
            one["hourly"][one["hours"] - one["hours"][0, 0]] - view.at("price", one["hours"]) for one in made
        ]
        years = np.array_split(np.abs(errors), 2)
        return np.array([part.mean() for year in years for part in (year[:, 0], year)])


def _variants(data: MarketData) -> Iterator[tuple[str, Variant]]:
    full = with_synthetic_outlook(data, "^germany__", _LAST_VIEW)

    def without(pattern: str) -> Variant:
        return Variant(replace(full, hourly=full.hourly.drop(columns=full.hourly.filter(regex=pattern))))

    yield "Nothing (MAE)", Variant(full)
    yield "All but prices", Variant(replace(data, hourly=data.hourly[["price"]]))
    yield "The outlook", Variant(data)
    yield "The merit order", Variant(full, {}, _NO_MERIT_ORDER)
    yield "All learners", Variant(full, _ONLY_RIDGES, _NO_WHOLE_DAYS | _NO_POOLED)
    yield "All learners but the pooled ridge", Variant(full, _ONLY_RIDGES, _NO_WHOLE_DAYS)
    yield "The operators' day-ahead forecasts", without("_forecast$")
    yield "Fuels", without("_price$")
    yield "Holidays", Variant(replace(full, market=replace(full.market, holidays=None)))


def main() -> None:
    with scratch_store("DE", *_FILES) as store:
        data = load(store)
    table = pd.DataFrame({name: variant.mae() for name, variant in _variants(data)}, index=_COLUMNS).T
    cells = (table / table.iloc[0] - 1).map("{:+.1%}".format)
    cells.iloc[0] = table.iloc[0].map("{:.2f}".format)
    print_table("DE, simulated weather forecasts", cells.reset_index(names="Taken out"))


if __name__ == "__main__":
    main()
