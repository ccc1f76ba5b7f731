"""Issued forecasts' paths, drawn together for several markets, and the chances that they give."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.forecasting.constants import fitted
from epf_cli.forecasting.copula import JointErrors
from epf_cli.forecasting.issue import Forecast, PastErrors, issue
from epf_cli.forecasting.paths import draw_paths
from epf_cli.market import clock
from epf_cli.models.table import ModelChoice

PATHS = 2000
"""How many paths the chances and the bands of products rest on."""


def joint_paths(forecasts: Sequence[Forecast], count: int, pull: float | None = None) -> list[Floats]:
    """For each market's forecast, [path, row]. A path's number means the same possible week in each.

    `pull` replaces the fitted constant of `copula.correlation_factor`, for the script that fits it.
    """
    markets, joint = [one.known.market for one in forecasts], None
    if len(forecasts) > 1:
        pull = fitted("markets")["pull"] if pull is None else pull
        joint = JointErrors(_errors_on_shared_days(forecasts), markets[0].timezone, pull)
    tables, limits = [one.table for one in forecasts], [one.limits for one in forecasts]
    return draw_paths([market.name for market in markets], tables, limits, count, joint)


def _errors_on_shared_days(forecasts: Sequence[Forecast]) -> Floats:
    """[market, past forecast, lead day, 24], for the days on which every market has a past forecast."""
    errors = [one.past_errors or _naive_errors(one) for one in forecasts]
    days = reduce(np.intersect1d, [one.first_days for one in errors])
    leads = min(one.scores.shape[1] for one in errors)
    return np.stack([one.scores[np.isin(one.first_days, days), :leads] for one in errors])


def _naive_errors(forecast: Forecast) -> PastErrors:
    """A model that brings its own bands makes no past forecasts, so those of `naive` stand in."""
    errors = issue(forecast.known, ModelChoice("naive"), minutes=60).past_errors
    assert errors
    return errors


class Chances:
    """The chance of an event on each market day, as the share of price paths on which it happens."""

    def __init__(self, forecast: Forecast) -> None:
        self._forecast = forecast

    def above(self, level: float, hours: float = 0) -> pd.Series:
        """The chance that the price is above `level` for at least `hours`, or by default in any interval."""
        return self._share(self._paths > level, hours)

    def below(self, level: float, hours: float = 0) -> pd.Series:
        """As `above`, for prices below `level`."""
        return self._share(self._paths < level, hours)

    def band(self, rows: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """By market day, `q10` and `q90` of the mean price over these rows of the forecast."""
        means = pd.DataFrame(self._paths.T[rows]).groupby(self._days[rows]).mean()
        return pd.DataFrame(np.quantile(means, [0.1, 0.9], axis=1).T, means.index, ["q10", "q90"])

    @cached_property
    def _paths(self) -> Floats:
        return joint_paths([self._forecast], PATHS)[0]

    @cached_property
    def _days(self) -> np.ndarray:
        return clock.market_days(self._forecast.table["time"], self._forecast.known.market.timezone).date

    def _share(self, beyond: np.ndarray, hours: float) -> pd.Series:
        minutes = pd.DataFrame(beyond.T).groupby(self._days).sum() * self._forecast.minutes
        return ((minutes > 0) & (minutes >= 60 * hours)).mean(axis="columns")
