"""How much a megawatt in each zone counts for this zone's price.

The weights are a non-negative ridge regression of the price's anomalies on those of load, wind and solar in
the zone and its neighbours, over the last year. It is hierarchical: a zone's weight is drawn towards a prior
that knows only which zones share a border, and the weights of its load, wind and solar towards the zone's.
"""

from collections.abc import Sequence

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.features.megawatts import megawatts
from epf_cli.features.regression import nonnegative_ridge, or_zero, recency
from epf_cli.features.selection import DriverInputs
from epf_cli.market.neighbours import bordering

_DAYS, _HALF_LIFE_DAYS = 365, 180
_EVERY_THIRD_HOUR = slice(1, None, 3)
_PRIOR_AT_A_BORDER, _PRIOR_FARTHER_OFF = 0.3, 0.05
# As a share of each input's own sum of squares. With _PRIOR_DAYS days of data, the penalty is doubled.
_PENALTY, _PRIOR_DAYS = 0.4, 30
_WIDEST_ANOMALY = 2.5
# A series that moves the region's residual load by less than this share is not worth reading each day.
_LEAST_SHARE = 0.005


def fit_coupling(view: View, drivers: Sequence[DriverInputs]) -> Floats:
    """A weight for each load, wind and solar of the zone and its neighbours. Only their ratios matter."""
    hours = view.slots(-_DAYS, _DAYS)[:, _EVERY_THIRD_HOUR]
    series = np.array([megawatts(driver.zone_in(view), driver.parts, hours) for driver in drivers])
    signs = np.array([1 if driver.name == "load" else -1 for driver in drivers])
    inputs = or_zero(_anomalies(series)).reshape(len(drivers), -1) * signs[:, None]
    targets = _price_anomalies(view.at("price", hours))
    weights = (recency(_DAYS, _HALF_LIFE_DAYS)[:, None] * np.isfinite(targets)).ravel()
    gram, moments = (inputs * weights) @ inputs.T, (inputs * weights) @ or_zero(targets).ravel()

    zones = list(dict.fromkeys(driver.zone for driver in drivers))
    priors = {"": 1.0} | dict.fromkeys(bordering(view.market.name), _PRIOR_AT_A_BORDER)
    prior = np.array([priors.get(zone, _PRIOR_FARTHER_OFF) for zone in zones])
    days_held = np.isfinite(series + targets).mean(axis=2).sum(axis=1)
    penalties = _PENALTY * (1 + _PRIOR_DAYS / np.maximum(days_held, 1))
    in_zone = np.array([[driver.zone == zone for zone in zones] for driver in drivers], float)
    zone_penalties = (in_zone * penalties[:, None]).max(axis=0)
    by_zone = _drawn_towards(prior, in_zone.T @ gram @ in_zone, in_zone.T @ moments, zone_penalties)
    each = _drawn_towards(in_zone @ by_zone, gram, moments, penalties)

    sizes = each * np.sqrt(np.diag(gram))
    is_abroad = np.array([bool(driver.zone) for driver in drivers])
    negligible = is_abroad & (sizes > 0) & (sizes < _LEAST_SHARE * np.sqrt(each @ gram @ each))
    return np.where(negligible, 0, each / each.max())


def _drawn_towards(prior: Floats, gram: Floats, moments: Floats, penalties: Floats) -> Floats:
    """Non-negative ridge coefficients, shrunk towards the multiple of `prior` that fits best."""
    if prior @ moments <= 0:
        return prior
    prior = prior * (prior @ moments) / (prior @ gram @ prior)
    return nonnegative_ridge(gram, moments, penalties * np.diag(gram) + 1e-9 * gram.max(), prior)


def _anomalies(values: Floats) -> Floats:
    """[..., days, hours], less the mean of the same hour over the week before."""
    return values - _trailing_mean(values, 7)


def _price_anomalies(prices: Floats) -> Floats:
    """In units of their recent size, so that a crisis does not outweigh all other months."""
    anomalies = _anomalies(prices)
    sizes = _trailing_mean(np.abs(anomalies), 28).mean(axis=1, keepdims=True)
    return np.arcsinh(anomalies / (2 * sizes + 1e-9)).clip(-_WIDEST_ANOMALY, _WIDEST_ANOMALY)


def _trailing_mean(values: Floats, days: int) -> Floats:
    """The mean over the `days` days before each, leaving out gaps."""
    ends = np.arange(values.shape[-2])
    totals, counts = (
        (before := part.cumsum(axis=-2) - part) - before[..., np.maximum(ends - days, 0), :]
        for part in (or_zero(values), np.isfinite(values).astype(float))
    )
    return totals / np.where(counts > 0, counts, np.nan)
