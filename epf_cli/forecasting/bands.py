"""Bands by conformal prediction with normalised errors (Lei and others, 2018, "Distribution-free predictive
inference for regression", section 5.2).

Each of a model's recent errors is divided by the size that was usual for it, which gives a score. Then

    quantile = forecast + usual size today * quantile of the scores * factor for today's signs of risk

`error_sizes.py` finds the usual sizes. Prices are no independent draws, so the coverage is measured
(benchmarks/bands.py) and not guaranteed.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from epf_cli.data.column import Floats
from epf_cli.features.regression import or_zero
from epf_cli.features.scaling import MAD_TO_SD, PriceScale, StickyScale
from epf_cli.forecasting.constants import fitted
from epf_cli.forecasting.error_sizes import (
    POOLED,
    SPREAD_EXPONENT,
    recent_factor,
    side_factor,
    signal_share,
    usual_sizes,
)
from epf_cli.forecasting.zero_plateau import ZeroPlateau

QUANTILES = {"q05": 0.05, "q10": 0.10, "q25": 0.25, "q50": 0.50, "q75": 0.75, "q90": 0.90, "q95": 0.95}
LEVELS = np.array(list(QUANTILES.values()))
NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
BELOW, ABOVE = LEVELS < 0.5, LEVELS > 0.5

# The asinh scale for errors is linear over this many spreads of the recent prices.
_SPREAD_FACTOR = 2
_LEAST_SIZE = 1e-9
# Sizes fit the errors that they came from better than the next ones. So the bands of a model that has n past
# forecasts are widened by 1 + _ALLOWANCE_FORECASTS / n.
_ALLOWANCE_FORECASTS = 4
# A few months of scores can show this much skew by chance.
_CHANCE_SKEW = 0.5
# Only so much of the difference between the two sides' sizes holds on the next days.
_LOPSIDED_SHARE = 0.7

# The prices that followed this share of the cheapest forecasts show the market's floor. It may cut a lower
# quantile's distance from the forecast down to the second share.
_CHEAPEST_SHARE, _LEAST_SHARE_ABOVE_FLOOR = 0.05, 0.25

# The curve of recent prices is kept as percentiles, and its slope is taken over this step in rank.
_RANKS, _RANK_STEP = np.linspace(0, 1, 101), 0.15
_HIGHS_DAYS = 14
_TOP_RANKS = {"top_tenth": 0.9, "top_fiftieth": 0.98}
# One past forecast in so many is enough for a sign's usual level.
_SAMPLE_STEP = 3
# Beside tiny errors every distance would look vast, so they count as at least this share of the spread.
_LEAST_SIZE_IN_SIGNS = 0.15


@dataclass(frozen=True)
class PastForecasts:
    """A model's forecasts of the last days, oldest first. The last is the forecast itself."""

    forecasts: Floats
    """[forecast, lead day, 24]"""
    prices: Floats
    """What came, in the same shape; NaN where it is not yet known."""
    scales: PriceScale
    """Each one's level and spread, as [forecast, 1, 1]."""
    first_days: np.ndarray
    """Each one's lead day 1, as an ordinal."""
    after_day_off: np.ndarray
    """Whether the day before that was on a weekend or a holiday."""


class ConformalBands:
    """Errors above and below the forecast each have their own usual size, so a band can be lopsided.

    Normal errors with a standard deviation of 10 have their 90% quantile at 12.8. The bands, which must
    estimate that and so allow a little more, come close:

    >>> forecasts = np.full((150, 1, 24), 80.0)
    >>> prices = forecasts + np.random.default_rng(0).normal(0, 10, forecasts.shape)
    >>> prices[-1] = np.nan  # The last forecast is today's.
    >>> scales = PriceScale(np.full((150, 1, 1), 80.0), np.full((150, 1, 1), 30.0))
    >>> past = PastForecasts(forecasts, prices, scales, np.arange(150), np.zeros(150, bool))
    >>> offsets = ConformalBands(past).offsets().mean(axis=(0, 1))
    >>> round(offsets[list(QUANTILES).index("q90")])
    14
    """

    def __init__(self, past: PastForecasts) -> None:
        self._past = past
        # Single precision is twice as quick, and ample for the size of an error.
        level, spread = np.array([past.scales.level, past.scales.spread], np.float32)
        self._forecasts = np.where(np.isfinite(past.forecasts), past.forecasts.astype(np.float32), level)
        errors: Floats = past.prices - past.forecasts
        self._known = known = np.isfinite(errors)
        errors = or_zero(errors).astype(np.float32)

        # Sizes are found on the asinh scale, where one spike does not outweigh a month.
        spreads = spread * _SPREAD_FACTOR
        scale = StickyScale(level, spreads)
        scaled = scale.apply(self._forecasts)
        # The scale divides by the spread, but errors grow more slowly than that. This gives the rest back.
        spread_factor = (spreads / spreads[-1]) ** (1 - SPREAD_EXPONENT)
        absolute = np.abs(scale.apply(self._forecasts + errors) - scaled) * spread_factor
        sizes = usual_sizes(absolute, known, scaled, past.first_days, past.after_day_off)
        self._ratios = absolute / sizes
        # Quantiles are taken in money. Through sinh, those of a high forecast would grow without bound.
        centre, step = scale.invert(scaled), sizes / spread_factor
        self._up = np.maximum(scale.invert(scaled + step) - centre, _LEAST_SIZE)
        self._down = np.maximum(centre - scale.invert(scaled - step), _LEAST_SIZE)
        self._up *= side_factor(np.maximum(errors, 0) / self._up, known, scaled)
        self._down *= side_factor(np.maximum(-errors, 0) / self._down, known, scaled)
        self.scores = np.where(known, errors / np.where(errors > 0, self._up, self._down), np.nan)
        """[forecast, lead day, 24]: each error over its usual size."""

    def offsets(self) -> Floats:
        """How far each quantile lies from the forecast: [lead day, 24, quantile].

        On each side, the usual offsets are multiplied by exp(sum of fitted weight * sign of risk).
        """
        below, above = (
            np.exp(sum(weight * self.signs_of_risk[name] for name, weight in fitted(side).items()))
            for side in ("below", "above")
        )
        offsets = self.usual_offsets * np.where(ABOVE, above[..., None], below[..., None])
        plateau = ZeroPlateau.of(self._forecasts[-1, ..., None] + offsets)
        # The floor comes from real prices, which have stuck at zero already. So only the higher one counts.
        return np.maximum(self._held_by_floor(offsets), plateau.in_money(offsets))

    @cached_property
    def usual_offsets(self) -> Floats:
        """`offsets` on a day that shows no more signs of risk than the past days did."""
        quantiles = _quantiles(self.scores[POOLED][self._known[POOLED]], LEVELS)
        # Each pair of quantiles, such as 10% and 90%, is split into a half width and a shift to one side.
        width, skew = (quantiles - quantiles[::-1]) / 2, (quantiles + quantiles[::-1]) / 2
        skew_of_tails = skew[-2:].sum() / (width[-2:].sum() or 1)
        shape = width + skew * signal_share(skew_of_tails, _CHANCE_SKEW)
        # The forecast is the median, so no quantile may cross it.
        shape = np.select([BELOW, ABOVE], [np.minimum(shape, 0), np.maximum(shape, 0)])
        factor = recent_factor(self._ratios, self._known) * (1 + _ALLOWANCE_FORECASTS / len(self._known))
        # Each side's size is the geometric mean of both, moved part of the way towards its own.
        up, down = self._up[-1, ..., None], self._down[-1, ..., None]
        towards_own = (up / down) ** (np.sign(LEVELS - 0.5) * _LOPSIDED_SHARE / 2)
        return factor * shape * np.sqrt(up * down) * towards_own

    @cached_property
    def signs_of_risk(self) -> dict[str, Floats]:
        """By name, [lead day, 24]. They use prices and forecasts alone, so that every model has them.

        The distribution of recent prices stands in for the supply curve: where it is steep above the
        forecast, the system is tight, and a little more demand costs much more. Each sign is
        asinh(distance / usual size of the error), where the distance is from the forecast

            steep_above, steep_below    to the price a step higher or lower on that curve
            recent_highs                to this hour's highest price of the last two weeks
            top_tenth, top_fiftieth     down to where the dearest past forecasts begin, if it is among them
        """
        known, all_forecasts = self._known, self._forecasts
        paid = np.where(known[:, 0], self._past.prices[:, 0], all_forecasts[:, 0])
        curve = _quantiles(paid[:-1], _RANKS)
        before = np.concatenate([paid[:1].repeat(_HIGHS_DAYS, axis=0), paid[:-1]])
        highs = sliding_window_view(before, _HIGHS_DAYS, axis=0).max(axis=-1)[:, None]
        sample = slice((len(known) - 1) % _SAMPLE_STEP, None, _SAMPLE_STEP)  # It ends with today's forecast.
        forecasts = all_forecasts[sample]
        least = _LEAST_SIZE_IN_SIGNS * np.asarray(self._past.scales.spread)[sample]
        sizes = np.maximum((self._up[sample] + self._down[sample]) / 2, least)

        def along_curve(step: float) -> Floats:
            return np.interp(forecasts, curve, np.interp(_RANKS + step, _RANKS, curve))

        distances = {
            "steep_above": np.maximum(along_curve(_RANK_STEP) - forecasts, 0),
            "steep_below": np.maximum(forecasts - along_curve(-_RANK_STEP), 0),
            "recent_highs": highs[sample] - forecasts,
        }
        signs = {name: np.arcsinh(distance / sizes) for name, distance in distances.items()}
        # The scores hold the usual risk already, so a sign counts as far as it differs from its mean.
        signs = {name: sign[-1] - sign[POOLED].mean() for name, sign in signs.items()}
        tops = _quantiles(all_forecasts[:-1][POOLED], np.array(list(_TOP_RANKS.values())))
        for name, top in zip(_TOP_RANKS, tops, strict=True):
            signs[name] = np.arcsinh(np.maximum(forecasts[-1] - top, 0) / sizes[-1])
        return signs

    def _held_by_floor(self, offsets: Floats) -> Floats:
        """Raises the lower quantiles to those of the prices that followed the cheapest past forecasts.

        A dearer forecast should not fall further than those did. That finds a floor that no rule states.
        """
        known = self._known[POOLED]
        forecasts, prices = self._forecasts[POOLED][known], self._past.prices[POOLED][known]
        cheapest = forecasts <= _quantiles(forecasts, _CHEAPEST_SHARE)
        now = np.maximum(self._forecasts[-1], _quantiles(forecasts[cheapest], 0.5))
        floor = _quantiles(prices[cheapest], LEVELS) - now[..., None]
        return np.where(BELOW, np.clip(floor, offsets, _LEAST_SHARE_ABOVE_FLOOR * offsets), offsets)


def widened(offsets: Floats, misses: Floats) -> Floats:
    """Offsets [..., quantile] with an independent error added, of which `misses` are samples.

    Variances add, so each offset becomes sqrt(offset² + (normal quantile * spread of the misses)²).
    """
    misses = misses[np.isfinite(misses)]
    spread = MAD_TO_SD * np.median(np.abs(misses)) if len(misses) else 0
    return np.sign(NORMAL_SCORES) * np.hypot(offsets, spread * NORMAL_SCORES)


def _quantiles(values: Floats, levels: Floats | float) -> Floats:
    """As `np.quantile`, which takes several times as long as a sort."""
    ordered = np.sort(values, axis=None)
    below, share = np.divmod(np.asarray(levels) * (len(ordered) - 1), 1)
    low, high = (ordered.take(below.astype(int) + step, mode="clip") for step in (0, 1))
    return low + share * (high - low)
