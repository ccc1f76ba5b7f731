"""The usual size of a model's errors, as a product of factors that its past forecasts give.

Arrays are [forecast, lead day, 24]. An error is zero where `known` is false.
"""

import numpy as np

from epf_cli.data.dataset import Floats

POOLED = np.s_[:, :7]
"""Only the first week's errors speak for other lead days, so that a longer horizon leaves its bands alone."""
# Errors grow with the market's spread, but a little less than in proportion.
SPREAD_EXPONENT = 0.75

_PRICE_STEPS = np.array([-0.75, -0.47, -0.25, 0, 0.25, 0.47, 0.75])
_SIDE_STEPS = np.array([-1.5, -0.9, -0.5, -0.2, 0.2, 0.5, 0.9, 1.5])
# So many made-up errors of the usual size steady each factor.
_PRIOR, _PRIOR_BY_PRICE, _PRIOR_BY_SIDE, _PRIOR_BY_DAY_OFF, _PRIOR_BY_WEEKDAY = 24, 200, 800, 48, 48
_LARGEST_RATIO_OF_A_DAY, _LARGEST_RATIO_OF_A_SIDE = 6, 12
_CHANCE_SIDE_FACTOR = 0.25
_RECENT_HALF_LIFE_DAYS, _RECENT_EXPONENT = 6, 0.4


def usual_sizes(
    errors: Floats, known: np.ndarray, scaled: Floats, first_days: np.ndarray, after_day_off: np.ndarray
) -> Floats:
    """Factors for the lead day, how unusual the `scaled` forecast is, the hour, and the weekday."""

    def around(by_hour: Floats) -> Floats:
        return (np.roll(by_hour, 1) + 2 * by_hour + np.roll(by_hour, -1)) / 2

    sizes: Floats = np.full(errors.shape, errors[POOLED].sum() / known[POOLED].sum() or 1e-12, errors.dtype)
    sizes *= _factor((errors / sizes).sum(axis=(0, 2)), known.sum(axis=(0, 2)), _PRIOR)[:, None]
    sizes *= np.interp(
        scaled, _PRICE_STEPS, _by_price(errors / sizes, known, scaled, _PRICE_STEPS, _PRIOR_BY_PRICE)
    )
    # Lead day 1 has a course of its own: its first hours follow on from prices that are known.
    for source, target in ((POOLED, np.s_[:]), (np.s_[:, :1], np.s_[:, :1])):
        ratios, counts = (errors[source] / sizes[source]).sum(axis=(0, 1)), known[source].sum(axis=(0, 1))
        sizes[target] *= _factor(around(ratios), around(counts), _PRIOR)
    # Its inputs are also staler on some days than on others, as EXAA's prices are after a day off.
    for groups, prior in (
        (after_day_off.astype(int), _PRIOR_BY_DAY_OFF),
        (first_days % 7, _PRIOR_BY_WEEKDAY),
    ):
        ratios = _with_mean_one(np.minimum(errors[:, 0] / sizes[:, 0], _LARGEST_RATIO_OF_A_DAY), known[:, 0])
        sums, counts = (np.bincount(groups, part.sum(axis=1)) for part in (ratios, known[:, 0]))
        sizes[:, 0] *= _factor(sums, counts, prior)[groups, None]
    return sizes


def side_factor(ratios: Floats, known: np.ndarray, scaled: Floats) -> Floats:
    """For the errors on one side, by price. It learns, for one, that a model's high forecasts overshoot."""
    ratios = np.minimum(_with_mean_one(ratios[POOLED], known[POOLED]), _LARGEST_RATIO_OF_A_SIDE)
    factors = _by_price(ratios, known, scaled, _SIDE_STEPS, _PRIOR_BY_SIDE)
    return np.interp(scaled, _SIDE_STEPS, factors ** signal_share(np.log(factors), _CHANCE_SIDE_FACTOR))


def signal_share(estimate: Floats, noise: float) -> Floats:
    """How much of an estimate to believe: little of one that chance could give, and most of a larger one."""
    return estimate**2 / (estimate**2 + noise**2)


def recent_factor(ratios: Floats, known: np.ndarray) -> float:
    """For how the last days went. Short leads count for more: they show a change of regime first."""
    ratios, known = ratios[POOLED], known[POOLED]
    days, leads = np.ogrid[: len(ratios), : ratios.shape[1]]
    by_day = 0.5 ** ((len(ratios) - days - leads) / _RECENT_HALF_LIFE_DAYS) / (leads + 1)
    weights = by_day[..., None] * known
    overall = ratios.sum() / known.sum()
    return float((weights * ratios).sum() / weights.sum() / overall) ** _RECENT_EXPONENT if overall else 1


def _factor(sums: np.ndarray, counts: np.ndarray, prior: int) -> Floats:
    return (sums + prior) / (counts + prior)


def _by_price(ratios: Floats, known: np.ndarray, scaled: Floats, steps: Floats, prior: int) -> Floats:
    edges = ((steps[1:] + steps[:-1]) / 2).astype(scaled.dtype)
    nearest = (scaled[POOLED].ravel() > edges[:, None]).sum(axis=0, dtype=np.uint8)
    sums, counts = (np.bincount(nearest, part[POOLED].ravel(), len(steps)) for part in (ratios, known))
    return _factor(sums, counts, prior)


def _with_mean_one(ratios: Floats, known: np.ndarray) -> Floats:
    return ratios * float(known.sum() / ratios.sum()) if ratios.any() else known.astype(float)
