"""How unusual the mix of load and generation is, by an Isolation Forest that saw only earlier hours."""

from datetime import date
from itertools import groupby

import numpy as np

from epf_cli.anomalies import conditions
from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.data.column import Floats
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View
from epf_cli.features.regression import or_zero, weighted_mean
from epf_cli.market.clock import DAY, Hours

_REFIT_DAYS = 91
_TREES = 50
_LEAST_COLUMNS, _LEAST_DAYS = 2, 56
_WEEKS_BACK = np.arange(1, 5) * 7 * 24
# An hour is unusual if, of the hours learnt from, only one in `_ONE_IN` stands as far out.
_ONE_IN = 2000
# A forest cannot tell how far a value lies beyond those it saw, so the hour must also be plainly off.
_LEAST_DEVIATIONS = 3.5


def grid_scores(data: MarketData, present: View, days: dict[date, Hours]) -> Floats:
    """For the hours of these days, a score that passes 1 where the grid's state is very unusual."""
    periods = groupby(days, lambda day: day - DAY * (day.toordinal() % _REFIT_DAYS))
    return np.concatenate(
        [
            _scores(conditions.before(data, first), present, np.concatenate([days[day] for day in within]))
            for first, within in periods
        ]
    )


def _scores(history: View, present: View, hours: Hours) -> Floats:
    columns = [c for c in history.columns if kind_of(c) is Kind.ACTUAL and conditions.is_current(history, c)]
    scores = np.zeros(len(hours))
    if len(columns) < _LEAST_COLUMNS:
        return scores
    past = _departures(history, columns, np.arange(history.start - 24 * conditions.YEAR_DAYS, history.start))
    past = or_zero(past[~np.isnan(past).all(axis=1)])
    if len(past) < 24 * _LEAST_DAYS:
        return scores
    own = or_zero(_departures(present, columns, hours))
    off = (np.abs(own) > _LEAST_DEVIATIONS * past.std(axis=0)).any(axis=1)
    if off.any():
        from sklearn.ensemble import IsolationForest

        forest = IsolationForest(n_estimators=_TREES, random_state=history.first_day.toordinal()).fit(past)
        usual, limit = np.quantile(-forest.score_samples(past), [0.5, 1 - 1 / _ONE_IN])
        scores[off] = (-forest.score_samples(own[off]) - usual) / (limit - usual or 1)
    return scores


def _departures(known: View, columns: list[str], hours: Hours) -> Floats:
    """[hours, columns]: against the same hour of the four weeks before, so that no season is unusual."""
    earlier, evenly = hours - _WEEKS_BACK[:, None], np.ones(len(_WEEKS_BACK))
    return np.column_stack(
        [known.at(name, hours) - weighted_mean(known.at(name, earlier), evenly) for name in columns]
    )
