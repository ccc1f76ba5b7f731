"""How a forecast's errors depend on each other, over time and between markets: a Gaussian copula.

A forecast's quantiles give the distribution F(t) of each interval's price on its own. To draw a whole week,
we draw standard normal *scores* z(t) that are correlated as real errors are, and turn each into a price:

    price(t) = F(t)^-1(Phi(z(t)))

This module draws the scores, and `paths.py` turns them into prices. The method is that of Pinson, Madsen,
Nielsen, Papaefthymiou and Kloeckl (2009), "From probabilistic forecasts to statistical scenarios of
short-term wind power production", Wind Energy 12(1).
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.errors import TooLittleHistoryError
from epf_cli.forecasting.constants import fitted
from epf_cli.market import clock
from epf_cli.market.clock import Hours

# Markets' correlation is estimated for each of these groups of lead days. Day 1 has inputs that the others
# lack, and beyond a week no market has an outlook.
_LEAD_GROUPS = (slice(0, 1), slice(1, 7), slice(7, None))
_LEAST_DAYS_OF_ERRORS = 5
_TINY = 1e-6
_HOURLY_DRAWS, _INTERVAL_DRAWS = 0, 1


@dataclass(frozen=True)
class JointErrors:
    """Several markets' past errors on the same days, from which their correlation is estimated."""

    errors: Floats
    """[market, past forecast, lead day, 24 hours], NaN where the price is not yet known."""
    timezone: str
    """The zone whose midnight starts a lead day."""
    pull: float
    """How far a positive correlation is raised: see `correlation_factor`."""


def normal_scores(
    markets: Sequence[str], hours: Sequence[Hours], count: int, joint: JointErrors | None = None
) -> list[Floats]:
    """For each market, `count` draws of standard normal scores, as [row, path].

    `hours` has, for each market, the hour number of each of its rows. Without `joint` the markets are
    independent. The draws are seeded by the market's name and the first hour, so they can be repeated.

    Neighbouring hours are strongly correlated, and hours that lie days apart only weakly:

    >>> (scores,) = normal_scores(["DE"], [np.arange(168)], 4000)
    >>> correlation = np.corrcoef(scores)
    >>> print(round(scores.std(), 1), correlation[100, 101] > 0.8, correlation[10, 160] < 0.3)
    1.0 True True
    """
    first, last = min(each.min() for each in hours), max(each.max() for each in hours)
    over_time = _cholesky(int(last - first) + 1)
    hourly = np.stack(
        [
            _mirrored(over_time @ _draws(market, first, _HOURLY_DRAWS, len(over_time), count), count)
            for market in markets
        ]
    )
    if joint:
        days = clock.market_days(clock.times_of(np.arange(first, last + 1)), joint.timezone)
        _correlate_markets(hourly, (days - days[0]).days.to_numpy(), joint)
    scores = []
    for market, rows, shared in zip(markets, hours, hourly, strict=True):
        own = _mirrored(_draws(market, rows[0], _INTERVAL_DRAWS, len(rows), count), count)
        scores.append(shared[rows - first] + fitted("copula")["own"] ** 0.5 * own)
    return scores


def shared_covariance(hours: int, constants: Mapping[str, float]) -> Floats:
    """[hour, hour]: the covariance of one market's scores, without the noise that each interval has alone.

    An error is a sum of four parts. Each fades as exp(-hours apart / its own time scale):

    - `lasting` stays for days, like a wrong level of prices. Its share grows with the lead.
    - `same_hour` returns at the same time of day, like a wrong evening peak.
    - `passing` is gone within a day, and `brief` within hours.

    `constants` has their shares and time scales, which `scripts/fit_bands.py` fits.
    """
    lead = np.arange(hours)
    apart = np.abs(lead[:, None] - lead)
    grown = 1 - np.exp(-lead / constants["growth_hours"])
    lasting = constants["lasting_first"] + (constants["lasting_last"] - constants["lasting_first"]) * grown

    def fading(part: str) -> Floats:
        return np.exp(-apart / constants[f"{part}_hours"])

    same_hour = np.exp(-4 * np.sin(np.pi * apart / 24) ** 2) * fading("same_hour")
    within_days = constants["brief"] * fading("brief") + (1 - constants["brief"]) * fading("passing")
    rest = constants["same_hour"] * same_hour + (1 - constants["same_hour"]) * within_days
    covariance = np.sqrt(np.outer(lasting, lasting)) * fading("lasting")
    return (1 - constants["own"]) * (covariance + np.sqrt(np.outer(1 - lasting, 1 - lasting)) * rest)


def correlation_factor(errors: Floats, pull: float) -> Floats:
    """The Cholesky factor of the correlation between markets. `errors` has a market on each row.

    Coupled markets move as one on most days, and part on a few. Pearson's correlation is ruled by those few,
    and would make the band of a spread too wide for the rest. So we use the robust estimate of Gnanadesikan
    and Kettenring (1972, Biometrics 28), with s as the median absolute deviation:

        r = (s(x + y)^2 - s(x - y)^2) / (s(x + y)^2 + s(x - y)^2)

    Two markets' bands also differ by chance, which parts their paths a second time. To offset that, a
    positive r is raised by `pull` * r * (1 - r). Markets that have nothing in common stay independent.
    """

    def deviation(values: Floats) -> Floats:
        return np.median(np.abs(values), axis=-1) + _TINY

    errors = errors.reshape(len(errors), -1)
    errors = errors - np.median(errors, axis=1, keepdims=True)
    errors /= deviation(errors)[:, None]
    sums, differences = (deviation(errors[:, None] + sign * errors) ** 2 for sign in (1, -1))
    correlation = (sums - differences) / (sums + differences)
    correlation += pull * np.maximum(correlation, 0) * (1 - correlation)
    # Estimates made pair by pair may contradict each other, which shows as an eigenvalue below zero.
    values, vectors = np.linalg.eigh(correlation)
    factor = np.linalg.cholesky(vectors * np.maximum(values, _TINY) @ vectors.T)
    return (factor / np.linalg.norm(factor, axis=1, keepdims=True)).astype(np.float32)


def _correlate_markets(scores: Floats, lead_of_hour: np.ndarray, joint: JointErrors) -> None:
    """Mixes independent `scores` [market, hour, path], in place, until they are correlated as errors were.

    Markets share a day's level more closely than its shape, so each has a correlation of its own. A group
    of lead days with too few past errors takes the correlations of the group before.
    """
    factors = None
    for leads in _LEAD_GROUPS:
        days = joint.errors[:, :, leads].reshape(len(joint.errors), -1, 24)
        days = days[:, np.isfinite(days).all(axis=(0, 2))]
        if days.shape[1] >= _LEAST_DAYS_OF_ERRORS:
            past = _scores_by_rank(days)
            levels = past.mean(axis=2, keepdims=True)
            factors = correlation_factor(levels, joint.pull), correlation_factor(past - levels, joint.pull)
        if factors is None:
            raise TooLittleHistoryError(
                "These markets have too few recent days of prices in common to tell how their errors hang "
                "together. Add prices with epf fetch, or forecast each market alone."
            )
        of_level, of_shape = factors
        for lead in np.unique(lead_of_hour)[leads]:
            hours = lead_of_hour == lead
            level = scores[:, hours].mean(axis=1, keepdims=True)
            shape = scores[:, hours] - level
            scores[:, hours] = np.tensordot(of_level, level, 1) + np.tensordot(of_shape, shape, 1)


def _scores_by_rank(errors: Floats) -> Floats:
    """Each error as the normal score of its rank, so that a single spike cannot decide a correlation."""
    from scipy.special import ndtri

    ranks = errors.reshape(len(errors), -1).argsort(kind="stable").argsort()
    scores = ndtri((ranks + 0.5) / ranks.shape[1]).reshape(errors.shape)
    return scores * (np.ptp(errors, axis=(1, 2), keepdims=True) > 0)


def _draws(market: str, first_hour: int, stream: int, rows: int, count: int) -> Floats:
    """Independent draws for half of the paths. A longer horizon starts with the same ones."""
    generator = np.random.default_rng([int(first_hour), zlib.crc32(market.encode()), stream])
    return generator.standard_normal((rows, (count + 1) // 2), np.float32)


def _mirrored(scores: Floats, count: int) -> Floats:
    """Antithetic variates: each draw and then its opposite, which steadies the mean over the paths."""
    return np.stack([scores, -scores], axis=-1).reshape(len(scores), -1)[:, :count]


@lru_cache(8)
def _cholesky(hours: int) -> Floats:
    return np.linalg.cholesky(shared_covariance(hours, fitted("copula"))).astype(np.float32)
