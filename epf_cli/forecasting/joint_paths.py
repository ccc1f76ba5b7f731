"""The price paths of forecasts that epf has issued, drawn together where there are several markets."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from epf_cli.data.dataset import Floats
from epf_cli.forecasting.constants import fitted
from epf_cli.forecasting.copula import JointErrors
from epf_cli.forecasting.issue import Forecast, PastErrors, issue
from epf_cli.forecasting.paths import draw_paths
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
