"""What a forecast's paths say of each day: the chance of prices beyond a level, and the band of its mean."""

from functools import cached_property

import numpy as np
import pandas as pd

from epf_cli.data.dataset import Floats
from epf_cli.forecasting.issue import Forecast
from epf_cli.forecasting.joint_paths import PATHS, joint_paths
from epf_cli.market import clock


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
