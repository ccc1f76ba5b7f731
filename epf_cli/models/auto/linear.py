"""The linear part: for each lead day, one ridge for all hours, and two recursive ridges on its remainder.

One of those is fitted hour by hour, on the same features. The other sees whole days, and has 24 outputs.
Both are kept as X'X and X'y, so that each new day is added at next to no cost.
"""

from functools import cache

import numpy as np

from epf_cli.market.data import Floats
from epf_cli.models.auto.example import Example
from epf_cli.models.auto.lessons import Lessons, robust_ridge, robust_weights, typical_size
from epf_cli.models.memo import Arrays

# Penalties for lead day 1. They grow with the lead, as the noise does.
_POOLED_PENALTY, _HOURLY_PENALTY, _DAILY_PENALTY = 17.0, 4.0, 40.0
# A feature that is the same all day has been seen less often than its 24 rows suggest.
_SAME_ALL_DAY_FACTOR = 4.0
# The robust weights average about this, which the daily ridge's clipped targets make up for.
_MEAN_ROBUST_WEIGHT = 0.7
_NOT_LINEAR = ("hour", "lead", "zero")
_WHOLE_DAYS = ("base", "price.yesterday", "price.last_week", "merit.miss_yesterday", "merit.miss_recent")
_WHOLE_DAYS_FOR_DAY_ONE = ("price.two_days_ago", "price.profile", "merit.since_yesterday")

Coefficients = list[tuple[Floats, Floats]]


class Layout:
    """Which features go where."""

    def __init__(self, names: tuple[str, ...], hourly_count: int) -> None:
        self.linear = [place for place, name in enumerate(names) if name not in _NOT_LINEAR]
        self.same_all_day = [place for place in self.linear if place >= hourly_count]
        rarely_seen = [p >= hourly_count and not names[p].startswith("calendar.") for p in self.linear]
        self.penalty_factors = np.where(rarely_seen, _SAME_ALL_DAY_FACTOR, 1)
        whole = [p for p, name in enumerate(names) if name in _WHOLE_DAYS or name.endswith(".expected")]
        more = [
            place
            for place, name in enumerate(names[:hourly_count])
            if place not in whole and (name in _WHOLE_DAYS_FOR_DAY_ONE or name.endswith(".yesterday"))
        ]
        self._whole_days = (whole + more, whole)

    def whole_days(self, features: Floats, lead: int) -> Floats:
        """[example, input] from [example, 24, name]."""
        places = self._whole_days[lead > 0]
        by_hour = features[:, :, places].reshape(len(features), 24 * len(places))
        return np.hstack([by_hour, features[:, 0, self.same_all_day]])


_layout = cache(Layout)


def layout_of(example: Example) -> Layout:
    return _layout(example.names, example.hourly_count)


def fit_pooled(lessons: Lessons, strictness: float) -> Arrays:
    """`pooled` is [lead day, name]; `typical` is the size of each lead day's remainder."""
    layout, (_, days, _, width) = layout_of(lessons.examples[0]), lessons.features.shape
    pooled, typical = np.zeros((days, width), np.float32), np.ones(days)
    for lead in range(days):
        inputs = lessons.features[:, lead].reshape(-1, width)[:, layout.linear]
        targets, weights = lessons.targets[:, lead].ravel(), lessons.weights[:, lead].ravel()
        penalties = strictness * _POOLED_PENALTY * (lead + 1) * layout.penalty_factors
        pooled[lead, layout.linear] = robust_ridge(inputs, targets, weights, penalties, rounds=2)
        typical[lead] = typical_size((targets - inputs @ pooled[lead, layout.linear])[weights > 0])
    return {"pooled": pooled, "typical": typical}


def pooled_prediction(fitted: Arrays, features: Floats) -> Floats:
    """[..., lead day, 24] from [..., lead day, 24, name]."""
    return (features @ fitted["pooled"][:, :, None])[..., 0]


def sums_of(fitted: Arrays, lessons: Lessons, counted: np.ndarray) -> Arrays:
    """X'X and X'y of both recursive ridges, over the `counted` [example, lead day]."""
    layout, sums = layout_of(lessons.examples[0]), {}
    remainders = lessons.targets - pooled_prediction(fitted, lessons.features)
    for lead, typical in enumerate(fitted["typical"]):
        rows = counted[:, lead]
        features, remainder = lessons.features[rows, lead], remainders[rows, lead]
        by_age = lessons.weights[rows, lead]
        weights = robust_weights(remainder, by_age, typical).astype(np.float32)
        inputs = features[:, :, layout.linear].transpose(1, 0, 2)
        weighted = inputs.transpose(0, 2, 1) * weights.T[:, None]
        sums[f"hourly_xx{lead}"] = weighted @ inputs
        sums[f"hourly_xy{lead}"] = weighted @ remainder.T[..., None].astype(np.float32)
        inputs = layout.whole_days(features, lead)
        sums[f"daily_xx{lead}"] = (inputs.T * by_age.max(axis=1).astype(np.float32)) @ inputs
        sums[f"daily_xy{lead}"] = inputs.T @ (weights * remainder / _MEAN_ROBUST_WEIGHT).astype(np.float32)
    return sums


def solved(sums: Arrays, example: Example, strictness: float) -> Coefficients:
    """For each lead day, the hourly and the daily ridge's coefficients."""
    factors = layout_of(example).penalty_factors

    def solve(name: str, lead: int, penalties: Floats | float) -> Floats:
        gram = sums[f"{name}_xx{lead}"].astype(float)
        diagonal = np.arange(gram.shape[-1])
        gram[..., diagonal, diagonal] += strictness * (lead + 1) * penalties
        return np.linalg.solve(gram, sums[f"{name}_xy{lead}"])

    return [
        (solve("hourly", lead, _HOURLY_PENALTY * factors)[..., 0], solve("daily", lead, _DAILY_PENALTY))
        for lead in range(len(example.base))
    ]


def recursive_prediction(coefficients: Coefficients, example: Example) -> Floats:
    """The mean of the two recursive ridges: [lead day, 24]."""
    layout = layout_of(example)
    both = [
        (features[:, layout.linear] * hourly).sum(axis=1) + layout.whole_days(features[None], lead)[0] @ daily
        for lead, (features, (hourly, daily)) in enumerate(zip(example.features, coefficients, strict=True))
    ]
    return np.array(both) / 2
