"""The features of some forecasts as one array, and the prices that followed them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.features.regression import or_zero
from epf_cli.features.scaling import StickyScale
from epf_cli.models.base import Arrays

SCALE, EARLY_AUCTION, SIGNAL, GATE = _SET_APART = ("scale.", "early_auction.", "signal.", "gate.")
"""The names of the features that the main learners do not get start with one of these."""
CONTEXT = "context."
"""This starts the names of arrays that further features are made of, and that are no features themselves."""


@dataclass(frozen=True)
class FeatureTable:
    """Indexed by a feature's name, it gives [forecast, lead day, 24]. Prices in it are scaled."""

    names: tuple[str, ...]
    """The main learners' features. Those that are the same in all hours of a day come last."""
    hourly_count: int
    values: Floats
    """[forecast, lead day, 24, name], and zero where an input was missing."""
    set_apart: dict[str, Floats]

    @classmethod
    def of(cls, forecasts: Sequence[Arrays]) -> Self:
        """From each forecast's features, in any of the shapes that `features.py` allows."""
        first = forecasts[0]
        shape = (len(forecasts), *first["base"].shape)

        def stacked(name: str) -> Floats:
            values = np.array([forecast[name] for forecast in forecasts])
            return values.reshape(shape[0], -1, 24 if first[name].shape[-1:] == (24,) else 1)

        main = [name for name in first if not name.startswith((*_SET_APART, CONTEXT))]
        hourly = [name for name in main if first[name].shape[-1:] == (24,)]
        names = (*hourly, *(name for name in main if first[name].shape[-1:] != (24,)))
        values = np.empty((*shape, len(names)), np.float32)
        for place, name in enumerate(names):
            values[..., place] = stacked(name)
        values[np.isnan(values)] = 0
        others = {
            name: np.broadcast_to(stacked(name), shape) for name in first if name.startswith(_SET_APART)
        }
        return cls(names, len(hourly), values, others)

    def __getitem__(self, name: str) -> Floats:
        return self.set_apart[name] if name in self.set_apart else self.values[..., self.names.index(name)]

    @property
    def scale(self) -> StickyScale:
        return StickyScale(*(self[f"{SCALE}{part}"][:, :1, :1].astype(float) for part in ("level", "spread")))

    @property
    def has_signals(self) -> bool:
        return any(name.startswith(SIGNAL) for name in self.set_apart)

    def without(self, prefixes: tuple[str, ...]) -> Self:
        """With zero for the main features whose names start so."""
        is_kept = np.array([not name.startswith(prefixes) for name in self.names], np.float32)
        return replace(self, values=self.values * is_kept)

    def group(self, prefix: str) -> Floats:
        """The features that are set apart under a prefix, on a new last axis."""
        return np.stack([one for name, one in self.set_apart.items() if name.startswith(prefix)], axis=-1)


@dataclass(frozen=True)
class TrainingSet:
    """Past forecasts, as far as a refit day's view knows how they turned out."""

    view: View
    first_days: Sequence[date]
    table: FeatureTable

    @cached_property
    def days_back(self) -> np.ndarray:
        return np.array([(self.view.first_day - day).days for day in self.first_days])

    @cached_property
    def prices(self) -> Floats:
        """[forecast, lead day, 24], NaN where the price is not known."""
        oldest, lead_days = int(self.days_back.max()), self.table.values.shape[1]
        past = self.view.at("price", self.view.slots(-oldest, oldest))
        prices = np.concatenate([past, np.full((lead_days, 24), np.nan)])
        return prices[oldest - self.days_back[:, None] + np.arange(lead_days)]

    @cached_property
    def targets(self) -> Floats:
        """What the learners predict: the scaled price less the base forecast. Zero where it is not known."""
        return or_zero(self.table.scale.apply(self.prices) - self.table["base"])

    def weights(self, half_life_days: float) -> Floats:
        """Like `targets`: by age, and zero where the price is not known."""
        return 0.5 ** (self.days_back / half_life_days)[:, None, None] * np.isfinite(self.prices)

    def as_frame(self) -> pd.DataFrame:
        """A row for each past forecast, lead day and hour on the wall clock."""
        table, lead_days = self.table, range(1, self.table.values.shape[1] + 1)
        index = pd.MultiIndex.from_product(
            [pd.to_datetime(self.first_days), lead_days, range(24)], names=["first_day", "lead_day", "hour"]
        )
        columns = {"price": self.prices, "target": np.where(np.isnan(self.prices), np.nan, self.targets)}
        columns |= {name: table[name] for name in (*table.names, *table.set_apart) if name != "hour"}
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()
