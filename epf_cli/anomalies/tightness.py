"""How tight the system is: one weighted sum of the residual load at home and abroad, and of other inputs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from epf_cli.anomalies.conditions import RECENT_DAYS, Condition, InputColumn, Neighbour, Power, Temperature
from epf_cli.data.column import Floats
from epf_cli.features.regression import or_zero, recency, solve_ridge, weighted_mean

Values = Mapping[Condition, Floats]
_Term = Condition | str

_RESIDUAL_LOAD, _COLD, _HEAT = "residual load", "cold", "heat"
# Degrees below and above which the temperature counts. Their scale is fixed, since the spread of a season
# that has hardly been hot yet would make the first warm day look enormous.
_HEATING_BELOW, _COOLING_ABOVE, _DEGREES = 15, 22, 4
_HALF_LIFE, _PENALTY = 45, 100
# Quasi-differencing by this much keeps a common drift of prices and drivers from passing for an effect.
_PERSISTENCE = 0.7
# Until the prices say otherwise, a neighbour counts half as much as a zone of its size at home, and a
# zone beyond it half as much again.
_NEIGHBOUR_PRIOR = 0.5


@dataclass(frozen=True)
class Tightness:
    """In standard deviations from the mean of the last four weeks."""

    weights: dict[_Term, float]
    centre: float

    def of(self, values: Values) -> Floats:
        return np.asarray(sum(self._share(series, each) for series, each in values.items()) - self.centre)

    def move(self, series: Condition, start: Floats, end: Floats) -> Floats:
        """What one series adds on going from one value to another."""
        return self._share(series, end) - self._share(series, start)

    @property
    def per_megawatt(self) -> float:
        """Of the zone's own residual load."""
        return self.weights.get(_RESIDUAL_LOAD, 0)

    def _share(self, series: Condition, values: Floats) -> Floats:
        return np.asarray(sum(self.weights[term] * each for term, each in _terms(series, values).items()))


def fit_tightness(prices: Floats, past: Values, calendar: Floats) -> tuple[Tightness, Floats]:
    """The weights that track the prices best, and the tightness of the past days by them.

    `prices` and `past` are [days, 24], and `calendar` [days, 24, terms]. Prices are NaN in the hours not
    to learn from. A gap in a series counts as its mean for that hour of the day.
    """
    terms: dict[_Term, Floats] = {}
    for series, values in past.items():
        for term, each in _terms(series, _filled(values)).items():
            terms[term] = terms.get(term, 0) + each
    if not terms:
        return Tightness({}, 0), np.zeros(prices.shape)
    stacked = np.stack(list(terms.values()), axis=-1)
    weights = (
        np.ones(1) if list(terms) == [_RESIDUAL_LOAD] else _weights(prices, list(terms), stacked, calendar)
    )
    weights = weights / ((stacked @ weights).std() or 1)
    total = stacked @ weights
    centre = float(total[-RECENT_DAYS:].mean())
    return Tightness(dict(zip(terms, weights, strict=True)), centre), total - centre


def _terms(series: Condition, values: Floats) -> dict[_Term, Floats]:
    if isinstance(series, Power):
        return {_RESIDUAL_LOAD: series.sign * values}
    if isinstance(series, Temperature):
        return {_COLD: np.maximum(_HEATING_BELOW - values, 0), _HEAT: np.maximum(values - _COOLING_ABOVE, 0)}
    return {series: values}


def _filled(values: Floats) -> Floats:
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    by_hour = weighted_mean(values, np.ones(len(values)))
    return np.where(gaps, np.where(np.isnan(by_hour), np.nanmean(values), by_hour), values)


def _weights(prices: Floats, terms: list[_Term], stacked: Floats, calendar: Floats) -> Floats:
    """A ridge regression, shrunk towards weights that grow with the size of each zone."""
    flat = stacked.reshape(-1, len(terms))
    scales = np.where([term in (_COLD, _HEAT) for term in terms], _DEGREES, flat.std(axis=0))
    scales = np.where(scales > 1e-9 * np.abs(flat[0]), scales, np.inf)
    standard = (stacked - flat.mean(axis=0)) / scales
    prior = np.array([_prior_share(term) for term in terms]) * np.sqrt(np.where(np.isinf(scales), 0, scales))
    # The prior's own column is scaled up, so that it goes all but unpenalised.
    prior *= 3 / ((standard @ prior).std() or 1)
    inputs = np.concatenate([calendar, standard, (standard @ prior)[..., None]], axis=-1)
    inputs, targets = (part[1:] - _PERSISTENCE * part[:-1] for part in (inputs, prices))
    rows = inputs.reshape(targets.size, -1)
    weighted = rows.T * (recency(len(targets), _HALF_LIFE)[:, None] * ~np.isnan(targets)).ravel()
    count = calendar.shape[-1]
    penalties = np.concatenate([[1e-9], np.ones(count - 1), np.full(len(terms), _PENALTY), [1]])
    coefficients = solve_ridge(weighted @ rows, weighted @ or_zero(targets).ravel(), penalties)
    weights = coefficients[count:-1] + coefficients[-1] * prior
    # More load never lowers a price. Of a user's input, nothing says which way it works.
    signed = [isinstance(term, InputColumn) for term in terms]
    return np.asarray(np.where(signed, weights, np.maximum(weights, 0)) / scales)


def _prior_share(term: _Term) -> float:
    if isinstance(term, Neighbour):
        return _NEIGHBOUR_PRIOR if term.borders else _NEIGHBOUR_PRIOR**2
    return float(term == _RESIDUAL_LOAD)
