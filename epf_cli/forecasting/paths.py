"""Whole price paths that agree with a forecast's bands."""

import numpy as np
import pandas as pd

from epf_cli.forecasting.bands import LEVELS, QUANTILES
from epf_cli.market import clock
from epf_cli.market.data import Floats

MOST_PATHS = 10_000
# How an error is shared out: over the whole week, over hours on end, and to a single hour. The middle part
# halves in about ten hours.
_WEEK_SHARE, _HOUR_SHARE, _FADE_HOURS = 0.2, 0.05, 14.0


def price_paths(table: pd.DataFrame, count: int) -> Floats:
    """[path, row] for one forecast with bands, whoever made it. The draws are seeded by its first day."""
    from scipy.special import ndtri

    hours = (table["time"] - table["time"].iloc[0]).to_numpy() / np.timedelta64(1, "h")
    apart = np.abs(hours[:, None] - hours)
    correlation = _WEEK_SHARE + (1 - _WEEK_SHARE - _HOUR_SHARE) * np.exp(-apart / _FADE_HOURS)
    np.fill_diagonal(correlation, 1)
    rng = np.random.default_rng(clock.hour_number(table["time"].iloc[0]))
    draws = rng.standard_normal((count, len(hours))) @ np.linalg.cholesky(correlation).T
    knots, bands = ndtri(LEVELS), table[list(QUANTILES)].to_numpy()
    below = np.clip(np.searchsorted(knots, draws) - 1, 0, len(knots) - 2)
    rows = np.arange(len(hours))
    share = (draws - knots[below]) / np.diff(knots)[below]
    return bands[rows, below] + share * np.diff(bands)[rows, below]


def paths_table(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """`issued, time, path, price`."""
    rows = table[["issued", "time"]].iloc[np.tile(np.arange(len(table)), count)].reset_index(drop=True)
    return rows.assign(
        path=np.repeat(np.arange(1, count + 1), len(table)), price=price_paths(table, count).ravel()
    )
