"""What the scenario paper's preprocessing makes of a market's latest year."""

import warnings
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import InterpolationWarning
from statsmodels.tsa.stattools import adfuller, kpss

from epf_cli.data.column import Floats
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import cut_at
from epf_cli.errors import BadInputError
from epf_cli.evaluation.backtest import end_of_prices
from epf_cli.papers.scenario.preprocessing import Columns, Preprocessing

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Diagnosis:
    hours: int
    end: datetime
    stationarity: pd.DataFrame
    """A row for each variant."""
    weather_columns: list[str]
    components: pd.DataFrame
    """A row for each one kept."""


def diagnosis_of(data: MarketData) -> Diagnosis:
    known = cut_at(data, end_of_prices(data))
    steps = Preprocessing(known, Columns.of(known))
    if steps.price_is_constant:
        raise BadInputError("The price never changes, so there is nothing to test. Leave out --diagnose.")
    tests = [
        {"variant": variant, **_tests(transform.transform(steps.prices).to_numpy())}
        for variant, transform in steps.variants.items()
    ]
    shares = steps.pca.explained_variance_ratio_ if steps.weather else np.empty(0)
    heaviest = np.abs(steps.pca.components_).argmax(axis=1) if steps.weather else []
    components = pd.DataFrame(
        {
            "component": np.arange(len(shares)) + 1,
            "variance": shares,
            "cumulative": shares.cumsum(),
            "heaviest_column": [steps.weather[place] for place in heaviest],
        }
    )
    return Diagnosis(len(steps.prices), known.issued, pd.DataFrame(tests), steps.weather, components)


def _tests(prices: Floats) -> dict[str, float | str]:
    """ADF assumes a unit root and KPSS assumes none, so they agree when just one of them rejects."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InterpolationWarning)  # The report says that p is clipped.
        adf, level = adfuller(prices, result_object=True), kpss(prices, result_object=True)
    agree = (adf.pvalue < _SIGNIFICANCE) != (level.pvalue < _SIGNIFICANCE)
    verdict = "stationary" if adf.pvalue < _SIGNIFICANCE else "not stationary"
    return {
        "adf": adf.statistic,
        "adf_p": adf.pvalue,
        "kpss": level.statistic,
        "kpss_p": level.pvalue,
        "verdict": verdict if agree else "the tests disagree",
    }
