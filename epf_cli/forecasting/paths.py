"""The distribution behind a forecast's quantiles: its mean, and whole price paths drawn from it."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from math import inf

import numpy as np
import pandas as pd

from epf_cli.data.dataset import Floats
from epf_cli.forecasting.bands import LEVELS, NORMAL_SCORES, QUANTILES
from epf_cli.forecasting.constants import fitted
from epf_cli.forecasting.copula import hourly_scores, row_scores
from epf_cli.forecasting.zero_plateau import ZeroPlateau
from epf_cli.market import clock
from epf_cli.market.auction import price_limits
from epf_cli.market.zones import ZONES, Market, built_in

_NO_LIMITS = np.array([[-inf, inf]])
_GRID = np.linspace(-5, 5, 101, dtype=np.float32)


def row_limits(times: pd.Series, timezone: str, of_day: Callable[[date], tuple[float, float]]) -> Floats:
    """[row, 2]: the auction's floor and ceiling at each time."""
    days, rows = np.unique(clock.market_days(times, timezone).to_numpy("datetime64[D]"), return_inverse=True)
    return np.array([of_day(day) for day in days.tolist()], float)[rows]


def prices_at(
    bands: Floats, scores: Floats, limits: Floats = _NO_LIMITS, tails: Mapping[str, float] | None = None
) -> Floats:
    """[row, path]: the prices that have these normal scores. `bands` is [row, quantile].

    Between two quantiles the price is linear in the score, but for the plateau at zero. Beyond the outer
    ones a square is added, which makes the tails as heavy as real ones.
    """
    median, plateau = bands[:, LEVELS == 0.5], ZeroPlateau.of(bands)
    tails, outer = tails or fitted("tails"), float(NORMAL_SCORES[-1])
    above, below = np.maximum(scores - outer, 0), np.maximum(-scores - outer, 0)
    scores = scores + tails["above"] * above**2 - tails["below"] * below**2
    slopes = (np.diff(plateau.stretched(bands - median)) / np.diff(NORMAL_SCORES)).astype(scores.dtype)
    # Paths come in single precision, which is quicker. It holds only the distance from the median.
    offsets = np.zeros(np.broadcast_shapes(scores.shape, (len(bands), 1)), scores.dtype)
    edges = [-inf, *NORMAL_SCORES[1:-1].tolist(), inf]
    for low, high, slope in zip(edges, edges[1:], slopes.T, strict=False):
        offsets += slope[:, None] * (np.clip(scores, low, high) - min(max(0, low), high))
    return np.clip(median + plateau.in_money(offsets), limits[:, :1], limits[:, 1:])


def mean_of(bands: Floats, limits: Floats = _NO_LIMITS) -> Floats:
    """The mean of the distribution that paths draw from."""
    mean = np.average(prices_at(bands, _GRID[None], limits), axis=1, weights=np.exp(-(_GRID**2) / 2))
    return np.clip(mean, *limits.T)


def price_paths(table: pd.DataFrame, count: int, market: Market | None = None) -> Floats:
    """[path, row] for one forecast with bands, whoever made it. Seeded by market and first hour.

    The paths keep within the auction's limits of `market`, by default of the zone that the table names.
    """
    name = market.name if market else str(table["market"].iloc[0]) if "market" in table else ""
    hours = clock.hour_numbers(table["time"])
    scores = row_scores(
        name, hours, hourly_scores(name, hours.min(), hours.max(), count)[hours - hours.min()]
    )
    return prices_at(table[list(QUANTILES)].to_numpy(float), scores, _limits_of(table, market)).T


def paths_table(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """`market, issued, time, path, price` for one forecast with bands."""
    return as_paths_table(table, price_paths(table, count))


def as_paths_table(table: pd.DataFrame, paths: Floats) -> pd.DataFrame:
    count = len(paths)
    rows = table.filter(["market", "issued", "time"]).iloc[np.tile(np.arange(len(table)), count)]
    numbers = np.repeat(np.arange(1, count + 1), len(table))
    return rows.reset_index(drop=True).assign(path=numbers, price=paths.ravel())


def _limits_of(table: pd.DataFrame, market: Market | None) -> Floats:
    named = market or (built_in(str(table["market"].iloc[0])) if "market" in table else ZONES["DE"])
    if named is None:
        return _NO_LIMITS
    limits = row_limits(table["time"], named.timezone, partial(price_limits, named))
    # A table that names no market is taken for the coupled auction's, unless its prices cannot be in euros.
    foreign = market is None and "market" not in table and (table["q50"] > limits[:, 1]).any()
    return _NO_LIMITS if foreign else limits
