"""ARIMA, with autoregressive terms at whole days and weeks for the two cycles."""

from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.signal import lfilter
from statsmodels.tsa.arima.estimators.hannan_rissanen import hannan_rissanen
from statsmodels.tsa.arima_process import ArmaProcess

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.papers.scenario.base import PaperModel, PaperParameters
from epf_cli.papers.scenario.preprocessing import VARIANTS, WEEK, Preprocessing

# Each week of lags costs a week of training, and needs a few more to be estimated from.
_WEEKS_OF_PRICES_A_WEEK = 6
_MOST_WEEKS = 4


class ArimaParameters(PaperParameters):
    p: int = Field(2, ge=0, le=23)
    d: int = Field(0, ge=0, le=1)
    q: int = Field(1, ge=0, le=23)
    weeks: int = Field(3, ge=1, le=_MOST_WEEKS)
    grid: ClassVar = {"variant": VARIANTS, "d": [0, 1], "weeks": [1, 3]}


class Arima(PaperModel[ArimaParameters]):
    """Fitted by Hannan and Rissanen's regressions: a Kalman filter would need a state for each lag."""

    parameter_type = ArimaParameters
    lookback_hours = (_MOST_WEEKS + 1) * WEEK
    reads_only_prices = True

    def train(self, steps: Preprocessing, prices: Floats, hours: int) -> tuple[Floats, Floats]:
        """The autoregressive and the moving-average polynomial."""
        chosen = self.parameters
        series = np.diff(prices, chosen.d)
        weeks = min(chosen.weeks, len(prices) // (_WEEKS_OF_PRICES_A_WEEK * WEEK))
        cycles = [*range(24, WEEK + 1, 24), *range(2 * WEEK, weeks * WEEK + 1, WEEK)]
        # The lag after each cycle's is what a multiplicative seasonal model has too.
        lags = sorted({*range(1, chosen.p + 1), *cycles, *(lag + 1 for lag in cycles)})
        found, _ = hannan_rissanen(
            series,
            lags,
            chosen.q,
            demean=False,
            initial_ar_order=lags[-1] + 24 if chosen.q else None,
            unbiased=False,
        )
        moving_average, _ = ArmaProcess(ma=found.ma_poly.coef).invertroots()
        differences = [1, -1] if chosen.d else [1]
        return np.convolve(found.ar_poly.coef, differences), np.real(moving_average)

    def extend(
        self, fitted: tuple[Floats, Floats], steps: Preprocessing, view: View, prices: Floats, hours: int
    ) -> Floats:
        autoregressive, moving_average = fitted
        shocks = lfilter(autoregressive, moving_average, prices)
        return lfilter(moving_average, autoregressive, np.append(shocks, np.zeros(hours)))[-hours:]
