"""Bands by conformal prediction: the quantiles of a model's own recent errors, each over its usual size."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from epf_cli.data.dataset import Floats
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

_SPREAD_FACTOR = 2
_LEAST_SIZE = 1e-9
# Factors fit the errors they came from better than the next ones, the more so the fewer of them there are.
_ALLOWANCE_FORECASTS = 4
_CHEAPEST_SHARE, _LEAST_SHARE_ABOVE_FLOOR = 0.05, 0.25
_RANKS, _RANK_STEP = np.linspace(0, 1, 101), 0.15
_HIGHS_DAYS = 14
# Beside tiny errors every distance would look vast, so they count as at least this share of the spread.
_LEAST_SIZE_IN_SIGNS = 0.15
_CHANCE_SKEW = 0.5
# Only so much of the difference between the two sides' sizes holds on the next days.
_LOPSIDED_SHARE = 0.7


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
    """Errors above and below the forecast each have their own usual size, so a band can be lopsided."""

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
        scaled, drift = scale.apply(self._forecasts), (spreads / spreads[-1]) ** (1 - SPREAD_EXPONENT)
        absolute = np.abs(scale.apply(self._forecasts + errors) - scaled) * drift
        sizes = usual_sizes(absolute, known, scaled, past.first_days, past.after_day_off)
        self._ratios = absolute / sizes
        # Quantiles are taken in money. Through sinh, those of a high forecast would grow without bound.
        centre = scale.invert(scaled)
        self._up = np.maximum(scale.invert(scaled + sizes / drift) - centre, _LEAST_SIZE)
        self._down = np.maximum(centre - scale.invert(scaled - sizes / drift), _LEAST_SIZE)
        self._up *= side_factor(np.maximum(errors, 0) / self._up, known, scaled)
        self._down *= side_factor(np.maximum(-errors, 0) / self._down, known, scaled)
        self.scores = np.where(known, errors / np.where(errors > 0, self._up, self._down), np.nan)
        """[forecast, lead day, 24]: each error over its usual size."""

    def offsets(self) -> Floats:
        """How far each quantile lies from the forecast: [lead day, 24, quantile]."""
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
        shape = _quantiles(self.scores[POOLED][self._known[POOLED]], LEVELS)
        # A few months' skew is mostly chance, unless it is large.
        width, skew = (shape - shape[::-1]) / 2, (shape + shape[::-1]) / 2
        shape = width + skew * signal_share(skew[-2:].sum() / (width[-2:].sum() or 1), _CHANCE_SKEW)
        shape = np.select([BELOW, ABOVE], [np.minimum(shape, 0), np.maximum(shape, 0)])
        factor = recent_factor(self._ratios, self._known) * (1 + _ALLOWANCE_FORECASTS / len(self._known))
        up, down = self._up[-1, ..., None], self._down[-1, ..., None]
        return (
            factor * shape * np.sqrt(up * down) * (up / down) ** (np.sign(LEVELS - 0.5) * _LOPSIDED_SHARE / 2)
        )

    @cached_property
    def signs_of_risk(self) -> dict[str, Floats]:
        """By name, [lead day, 24]. They use prices and forecasts alone, so that every model has them.

        The distribution of recent prices stands in for the supply curve: where it is steep above the
        forecast, the system is tight, and a little more demand costs much more.
        """
        known, all_forecasts = self._known, self._forecasts
        paid = np.where(known[:, 0], self._past.prices[:, 0], all_forecasts[:, 0])
        curve = _quantiles(paid[:-1], _RANKS)
        before = np.concatenate([paid[:1].repeat(_HIGHS_DAYS, axis=0), paid[:-1]])
        highs = sliding_window_view(before, _HIGHS_DAYS, axis=0).max(axis=-1)[:, None]
        # Each sign counts as far as it differs from its mean over the past. Every third one gives that.
        some = slice((len(known) - 1) % 3, None, 3)
        forecasts, least = (
            all_forecasts[some],
            _LEAST_SIZE_IN_SIGNS * np.asarray(self._past.scales.spread)[some],
        )
        sizes = np.maximum((self._up[some] + self._down[some]) / 2, least)

        def along_curve(step: float) -> Floats:
            return np.interp(forecasts, curve, np.interp(_RANKS + step, _RANKS, curve))

        distances = {
            "steep_above": np.maximum(along_curve(_RANK_STEP) - forecasts, 0),
            "steep_below": np.maximum(forecasts - along_curve(-_RANK_STEP), 0),
            "recent_highs": highs[some] - forecasts,
        }
        signs = {name: np.arcsinh(distance / sizes) for name, distance in distances.items()}
        signs = {name: sign[-1] - sign[POOLED].mean() for name, sign in signs.items()}
        tops = _quantiles(all_forecasts[:-1][POOLED], np.array([0.9, 0.98]))
        for name, top in zip(("top_tenth", "top_fiftieth"), tops, strict=True):
            signs[name] = np.arcsinh(np.maximum(forecasts[-1] - top, 0) / sizes[-1])
        return signs

    def _held_by_floor(self, offsets: Floats) -> Floats:
        """A dearer forecast gets no lower quantiles than the cheapest had, which finds a market's floor."""
        known = self._known[POOLED]
        forecasts, prices = self._forecasts[POOLED][known], self._past.prices[POOLED][known]
        cheapest = forecasts <= _quantiles(forecasts, _CHEAPEST_SHARE)
        now = np.maximum(self._forecasts[-1], _quantiles(forecasts[cheapest], 0.5))
        floor = _quantiles(prices[cheapest], LEVELS) - now[..., None]
        return np.where(BELOW, np.clip(floor, offsets, _LEAST_SHARE_ABOVE_FLOOR * offsets), offsets)


def widened(offsets: Floats, misses: Floats) -> Floats:
    """Offsets [..., quantile] with an independent error added, of which `misses` are samples."""
    misses = misses[np.isfinite(misses)]
    spread = MAD_TO_SD * np.median(np.abs(misses)) if len(misses) else 0
    return np.sign(NORMAL_SCORES) * np.hypot(offsets, spread * NORMAL_SCORES)


def _quantiles(values: Floats, levels: Floats | float) -> Floats:
    """As `np.quantile`, which takes several times as long as a sort."""
    ordered = np.sort(values, axis=None)
    below, share = np.divmod(np.asarray(levels) * (len(ordered) - 1), 1)
    low, high = (ordered.take(below.astype(int) + step, mode="clip") for step in (0, 1))
    return low + share * (high - low)
