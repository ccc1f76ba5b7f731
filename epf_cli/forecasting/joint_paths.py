"""The paths of one market or several, drawn so that a path's number means the same possible week in each."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from epf_cli.data.dataset import Floats
from epf_cli.errors import TooLittleHistoryError
from epf_cli.forecasting.bands import QUANTILES
from epf_cli.forecasting.constants import fitted
from epf_cli.forecasting.copula import hourly_scores, row_scores
from epf_cli.forecasting.issue import Forecast, PastErrors, issue
from epf_cli.forecasting.paths import prices_at
from epf_cli.market import clock
from epf_cli.models.table import ModelChoice

PATHS = 2000
"""For chances and for the bands of products."""

# Lead day 1 has inputs that the others lack, and beyond a week no market has an outlook.
_LEAD_GROUPS = (slice(0, 1), slice(1, 7), slice(7, None))
_LEAST_DAYS = 5
_TINY = 1e-6


def joint_paths(forecasts: Sequence[Forecast], count: int, pull: float | None = None) -> list[Floats]:
    """For each forecast, [path, row]. Each market's paths follow its own bands.

    `pull` is for the script that fits it. `_mixer` says what it does.
    """
    names = [one.known.market.name for one in forecasts]
    hours = [clock.hour_numbers(one.table["time"]) for one in forecasts]
    first, last = min(each[0] for each in hours), max(each[-1] for each in hours)
    scores = np.stack([hourly_scores(name, first, last, count) for name in names])
    if len(forecasts) > 1:
        days = clock.market_days(
            clock.times_of(np.arange(first, last + 1)), forecasts[0].known.market.timezone
        )
        pull = fitted("markets")["pull"] if pull is None else pull
        _correlate(scores, (days - days[0]).days.to_numpy(), _shared_errors(forecasts), pull)
    return [
        prices_at(
            one.table[list(QUANTILES)].to_numpy(), row_scores(name, rows, own[rows - first]), one.limits
        ).T
        for one, name, rows, own in zip(forecasts, names, hours, scores, strict=True)
    ]


def _correlate(scores: Floats, lead_of_hour: np.ndarray, errors: Floats, pull: float) -> None:
    """Mixes independent `scores` [market, hour, path] until they are correlated as `errors` were.

    Markets share a day's level more closely than its shape, so the two are mixed apart.
    """
    mixers = None
    for leads in _LEAD_GROUPS:
        days = errors[:, :, leads].reshape(len(errors), -1, 24)
        days = days[:, np.isfinite(days).all(axis=(0, 2))]
        if days.shape[1] >= _LEAST_DAYS:
            normal = _normal_scores(days)
            levels = normal.mean(axis=2, keepdims=True)
            mixers = _mixer(levels, pull), _mixer(normal - levels, pull)
        if mixers is None:
            raise TooLittleHistoryError(
                "These markets have too few recent days of prices in common to tell how their errors hang "
                "together. Add prices with epf fetch, or forecast each market alone."
            )
        for lead in np.unique(lead_of_hour)[leads]:
            day = scores[:, lead_of_hour == lead]
            level = day.mean(axis=1, keepdims=True)
            scores[:, lead_of_hour == lead] = np.tensordot(mixers[0], level, 1) + np.tensordot(
                mixers[1], day - level, 1
            )


def _shared_errors(forecasts: Sequence[Forecast]) -> Floats:
    """[market, replay, lead day, 24], for the days on which all of them were replayed."""
    errors = [one.past_errors or _naive_errors(one) for one in forecasts]
    days = reduce(np.intersect1d, [one.first_days for one in errors])
    leads = min(one.scores.shape[1] for one in errors)
    return np.stack([one.scores[np.isin(one.first_days, days), :leads] for one in errors])


def _naive_errors(forecast: Forecast) -> PastErrors:
    """For a model that is not replayed."""
    errors = issue(forecast.known, ModelChoice("naive"), minutes=60).past_errors
    assert errors
    return errors


def _normal_scores(errors: Floats) -> Floats:
    """Ranks keep a single spike from deciding a correlation."""
    from scipy.special import ndtri

    ranks = errors.reshape(len(errors), -1).argsort(kind="stable").argsort()
    scores = ndtri((ranks + 0.5) / ranks.shape[1]).reshape(errors.shape)
    return scores * (np.ptp(errors, axis=(1, 2), keepdims=True) > 0)


def _mixer(samples: Floats, pull: float) -> Floats:
    """The Cholesky factor of the markets' correlation, by Gnanadesikan and Kettenring's robust estimate.

    Coupled markets move as one on most days and part on a few. Pearson's correlation is ruled by those few,
    and would make the band of a spread too wide for the rest.

    Two markets' bands differ by chance as well, which parts their paths a second time. So a positive
    correlation r is raised by `pull` * r * (1 - r). Markets that have nothing in common stay independent.
    """

    def deviation(values: Floats) -> Floats:
        return np.median(np.abs(values), axis=-1) + _TINY

    samples = samples.reshape(len(samples), -1)
    samples = samples - np.median(samples, axis=1, keepdims=True)
    samples /= deviation(samples)[:, None]
    sums, differences = (deviation(samples[:, None] + sign * samples) ** 2 for sign in (1, -1))
    correlation = (sums - differences) / (sums + differences)
    correlation += pull * np.maximum(correlation, 0) * (1 - correlation)
    # Estimates made pair by pair may contradict each other, which shows as an eigenvalue below zero.
    values, vectors = np.linalg.eigh(correlation)
    factor = np.linalg.cholesky(vectors * np.maximum(values, _TINY) @ vectors.T)
    return (factor / np.linalg.norm(factor, axis=1, keepdims=True)).astype(np.float32)
