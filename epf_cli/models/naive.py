"""The same hour last week: the yardstick for every other model."""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import View, last_hour
from epf_cli.market.clock import Hours
from epf_cli.models.base import Fit, Model

WEEK_HOURS = 168
_WEEKS_SEARCHED = 8


class Naive(Model):
    least_history_days = 7
    reads_only_prices = True

    def predict(self, fit: Fit, view: View, days: int) -> Floats:
        return view.at("price", _copied_hours(view, days))

    def quarter_shape(self, view: View, days: int, hourly: Floats) -> Floats:
        return np.nan_to_num(view.quarter_prices(_copied_hours(view, days)) - hourly[:, None])


def _copied_hours(view: View, days: int) -> Hours:
    """168 elapsed hours back, or as many weeks more as it takes; failing that, the newest price."""
    weeks_back = view.horizon(days) - WEEK_HOURS * np.arange(1, _WEEKS_SEARCHED + 1)[:, None]
    newest = np.full((1, weeks_back.shape[1]), last_hour(view, "price"))
    candidates = np.concatenate([weeks_back, newest])
    first_known = np.isfinite(view.at("price", candidates)).argmax(axis=0)
    return np.take_along_axis(candidates, first_known[None], axis=0)[0]
