"""The distribution behind a forecast's quantiles: its mean, and whole price paths drawn from it.

A path is one possible course of the price over the whole forecast. `draw_paths` draws all the paths in epf.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from math import inf, isfinite

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.errors import BadInputError
from epf_cli.forecasting.bands import LEVELS, NORMAL_SCORES, QUANTILES
from epf_cli.forecasting.constants import fitted
from epf_cli.forecasting.copula import JointErrors, normal_scores
from epf_cli.forecasting.zero_plateau import ZeroPlateau
from epf_cli.market import clock
from epf_cli.market.auction import price_limits
from epf_cli.market.zones import ZONES, Market, PriceLimits, built_in

_NO_LIMITS = np.array([[-inf, inf]])
# The normal scores over which the mean is integrated.
_GRID = np.linspace(-5, 5, 101, dtype=np.float32)


def row_limits(times: pd.Series, timezone: str, of_day: Callable[[date], tuple[float, float]]) -> Floats:
    """[row, 2]: the auction's floor and ceiling at each time."""
    days, rows = np.unique(clock.market_days(times, timezone).to_numpy("datetime64[D]"), return_inverse=True)
    return np.array([of_day(day) for day in days.tolist()], float)[rows]


def prices_at(
    bands: Floats, scores: Floats, limits: Floats = _NO_LIMITS, tails: Mapping[str, float] | None = None
) -> Floats:
    """[row, path]: the prices that have these standard normal scores. `bands` is [row, quantile].

    This is each row's quantile function. A score of 0 gives q50, and one of 1.28 gives q90. Between two
    quantiles the price is linear in the score, except that it lingers at zero (`zero_plateau.py`). A score
    that lies d beyond the outermost quantile is moved out by a further `tails` * d^2, since real prices have
    heavier tails than a normal distribution.

    >>> bands = np.array([[70, 80, 90, 100, 110, 120, 130.0]])
    >>> prices_at(bands, np.array([[0, 1.2816, 4]]), limits=np.array([[0, 180]])).round(1).tolist()
    [[100.0, 120.0, 180.0]]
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


def draw_paths(
    markets: Sequence[str],
    tables: Sequence[pd.DataFrame],
    limits: Sequence[Floats],
    count: int,
    joint: JointErrors | None = None,
) -> list[Floats]:
    """For each market, [path, row]: prices that follow its table's bands and keep within its limits.

    With `joint`, the paths of one number are the same possible week in all the markets.
    """
    scores = normal_scores(markets, [clock.hour_numbers(table["time"]) for table in tables], count, joint)
    return [
        prices_at(table[list(QUANTILES)].to_numpy(float), own_scores, own_limits).T
        for table, own_scores, own_limits in zip(tables, scores, limits, strict=True)
    ]


def price_paths(table: pd.DataFrame, count: int, market: Market | None = None) -> Floats:
    """[path, row] for one forecast with bands, whoever made it.

    The paths keep within the price limits of `market`, by default those of the table's own market.
    """
    limits = _limits_of(table, market)
    name = market.name if market else _market_name(table)
    return draw_paths([name], [table], [_NO_LIMITS if limits is None else limits], count)[0]


def paths_table(table: pd.DataFrame, count: int, market: Market | None = None) -> pd.DataFrame:
    """`market, issued, time, path, price` for one forecast with bands."""
    if table["time"].duplicated().any():
        raise BadInputError(
            "The table holds several forecasts. Give one, or draw several markets together with epf.paths."
        )
    if _limits_of(table, market) is None:
        raise BadInputError(
            f"The table does not say what the price limits of {_market_name(table)} are. "
            "Give its epf.Market as market."
        )
    return as_paths_table(table, price_paths(table, count, market))


def as_paths_table(table: pd.DataFrame, paths: Floats) -> pd.DataFrame:
    """The long form of a forecast's paths, which are [path, row]."""
    count = len(paths)
    rows = table.filter(["market", "issued", "time"]).iloc[np.tile(np.arange(len(table)), count)]
    numbers = np.repeat(np.arange(1, count + 1), len(table))
    return rows.reset_index(drop=True).assign(path=numbers, price=paths.ravel())


def note_limits(table: pd.DataFrame, market: Market) -> None:
    """Notes an own market's price limits in a forecast table, so that `paths_table` needs nothing else.

    They go into `attrs`, in plain values that Parquet can keep. A built-in zone is known by its name.
    """
    if market != built_in(market.name):
        table.attrs.setdefault("own_markets", {})[market.name] = {
            "timezone": market.timezone,
            "currency": market.currency,
            "price_limits": [
                [since.isoformat(), *(float(price) if isfinite(price) else None for price in prices)]
                for since, *prices in market.price_limits
            ],
        }


def _market_name(table: pd.DataFrame) -> str:
    return str(table["market"].iloc[0]) if "market" in table else ""


def noted_market(table: pd.DataFrame, name: str) -> Market | None:
    """The market of this name, as `note_limits` has left it in the table, or else the built-in zone."""
    if (noted := table.attrs.get("own_markets", {}).get(name)) is None:
        return built_in(name)
    limits = tuple(
        PriceLimits(date.fromisoformat(since), -inf if floor is None else floor, inf if top is None else top)
        for since, floor, top in noted["price_limits"]
    )
    return Market(name, noted["timezone"], currency=noted["currency"], price_limits=limits)


def _limits_of(table: pd.DataFrame, market: Market | None) -> Floats | None:
    """[row, 2]: the floor and the ceiling. None if the table names a market that we do not know."""
    if market is None and "market" not in table:
        # Such a table is taken for the coupled auction's, unless its prices are too high to be in euros.
        coupled = row_limits(table["time"], ZONES["DE"].timezone, partial(price_limits, ZONES["DE"]))
        return _NO_LIMITS if (table["q50"] > coupled[:, 1]).any() else coupled
    market = market or noted_market(table, _market_name(table))
    return row_limits(table["time"], market.timezone, partial(price_limits, market)) if market else None
