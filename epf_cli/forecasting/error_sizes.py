"""The usual size of a model's absolute errors, as a product of factors that its past forecasts give.

    size = mean error * lead day's factor * price level's factor * hour's factor * kind of day's factor

The factors are found one after another, each from what the earlier ones leave over. For a group of errors,

    factor = (sum of error / size so far + prior) / (count + prior)

which is their mean ratio, pulled towards 1 as if `prior` more errors had been of the usual size.

Arrays are [forecast, lead day, 24]. An error is zero where `known` is false. `scaled` is the forecast on the
asinh scale, where 0 is the recent prices' level.
"""

import numpy as np

from epf_cli.data.column import Floats

POOLED = np.s_[:, :7]
"""Only the first week's errors speak for other lead days, so that a longer horizon leaves its bands alone."""
# Errors grow with the market's spread, but a little less than in proportion.
SPREAD_EXPONENT = 0.75

# Factors by price level are found at these values of `scaled`, and interpolated between them.
_PRICE_STEPS = np.array([-0.75, -0.47, -0.25, 0, 0.25, 0.47, 0.75])
_SIDE_STEPS = np.array([-1.5, -0.9, -0.5, -0.2, 0.2, 0.5, 0.9, 1.5])
# The priors, in hours. The first is for lead days and for hours of the day.
_PRIOR, _PRIOR_BY_PRICE, _PRIOR_BY_SIDE, _PRIOR_BY_DAY_OFF, _PRIOR_BY_WEEKDAY = 24, 200, 800, 48, 48
# An error counts as at most so many usual sizes, so that one spike does not set a small group's factor.
_LARGEST_RATIO_OF_A_DAY, _LARGEST_RATIO_OF_A_SIDE = 6, 12
# Chance alone can move the logarithm of a side's factor by this much.
_CHANCE_SIDE_FACTOR = 0.25
_RECENT_HALF_LIFE_DAYS, _RECENT_EXPONENT = 6, 0.4
_SIZE_OF_NO_ERROR = 1e-12


def usual_sizes(
    errors: Floats, known: np.ndarray, scaled: Floats, first_days: np.ndarray, after_day_off: np.ndarray
) -> Floats:
    """The product of the factors, for each of the absolute `errors` and for those still to come."""

    def with_neighbours(by_hour: Floats) -> Floats:
        return (np.roll(by_hour, 1) + 2 * by_hour + np.roll(by_hour, -1)) / 2

    mean_error = errors[POOLED].sum() / known[POOLED].sum() or _SIZE_OF_NO_ERROR
    sizes: Floats = np.full(errors.shape, mean_error, errors.dtype)
    sizes *= _factor((errors / sizes).sum(axis=(0, 2)), known.sum(axis=(0, 2)), _PRIOR)[:, None]
    sizes *= np.interp(
        scaled, _PRICE_STEPS, _by_price(errors / sizes, known, scaled, _PRICE_STEPS, _PRIOR_BY_PRICE)
    )
    # Lead day 1 has a course of its own: its first hours follow on from prices that are known.
    for source, target in ((POOLED, np.s_[:]), (np.s_[:, :1], np.s_[:, :1])):
        ratios, counts = (errors[source] / sizes[source]).sum(axis=(0, 1)), known[source].sum(axis=(0, 1))
        sizes[target] *= _factor(with_neighbours(ratios), with_neighbours(counts), _PRIOR)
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
    """A further factor by price level, for the errors on one side of the forecast.

    It learns, for example, that a model's high forecasts are more often too high than too low.
    """
    ratios = np.minimum(_with_mean_one(ratios[POOLED], known[POOLED]), _LARGEST_RATIO_OF_A_SIDE)
    factors = _by_price(ratios, known, scaled, _SIDE_STEPS, _PRIOR_BY_SIDE)
    return np.interp(scaled, _SIDE_STEPS, factors ** signal_share(np.log(factors), _CHANCE_SIDE_FACTOR))


def signal_share(estimate: Floats, noise: float) -> Floats:
    """How much of an estimate to believe: little of one that chance could give, and most of a larger one.

    >>> signal_share(np.array([0.5, 1, 3]), noise=1)
    array([0.2, 0.5, 0.9])
    """
    return estimate**2 / (estimate**2 + noise**2)


def recent_factor(ratios: Floats, known: np.ndarray) -> float:
    """A factor for how the last days went: (recent mean of the ratios / their overall mean) ** exponent.

    The recent mean is exponentially weighted. Short leads count for more: they show a change of regime first.
    """
    ratios, known = ratios[POOLED], known[POOLED]
    days, leads = np.ogrid[: len(ratios), : ratios.shape[1]]
    by_day = 0.5 ** ((len(ratios) - days - leads) / _RECENT_HALF_LIFE_DAYS) / (leads + 1)
    weights = by_day[..., None] * known
    overall = ratios.sum() / known.sum()
    return float((weights * ratios).sum() / weights.sum() / overall) ** _RECENT_EXPONENT if overall else 1


def _factor(sums: np.ndarray, counts: np.ndarray, prior: int) -> Floats:
    return (sums + prior) / (counts + prior)


def _by_price(ratios: Floats, known: np.ndarray, scaled: Floats, steps: Floats, prior: int) -> Floats:
    """A factor for each step, from the forecasts that are nearest to it."""
    edges = ((steps[1:] + steps[:-1]) / 2).astype(scaled.dtype)
    nearest = (scaled[POOLED].ravel() > edges[:, None]).sum(axis=0, dtype=np.uint8)
    sums, counts = (np.bincount(nearest, part[POOLED].ravel(), len(steps)) for part in (ratios, known))
    return _factor(sums, counts, prior)


def _with_mean_one(ratios: Floats, known: np.ndarray) -> Floats:
    return ratios * float(known.sum() / ratios.sum()) if ratios.any() else known.astype(float)
