"""Three ridge regressions of the base forecast's error, each fitted for every lead day.

    pooled       one regression for all hours, on each hour's own features
    whole day    24 outputs from whole days of a few features, fitted on what the pooled ridge leaves
    signals      on a user's inputs and another zone's EXAA price, fitted on that too

All minimise Huber's loss, which is squared for small errors and absolute for large ones, so that spikes do
not set the coefficients. See Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, 3.4 and
10.6.
"""

from functools import cache

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features.regression import huber_ridge, huber_weights, median_size, solve_ridge
from epf_cli.models.auto.table import GATE, SIGNAL, FeatureTable, TrainingSet
from epf_cli.models.base import Arrays

_POOLED_PENALTY, _WHOLE_DAY_PENALTY, _WHOLE_DAY_SHARE = 30.0, 70.0, 0.9
_SIGNAL_PENALTY, _LATER_SIGNAL_PENALTY = 10.0, 30.0
# Penalties grow with the lead day, as the noise does. Day 1 has far less than its number says.
_NOISE_OF_DAY_ONE = 0.3
# A feature that is the same all day has been seen less often than its 24 rows suggest.
_SAME_ALL_DAY_FACTOR = 4.0
# With fewer past days than this, penalties rise: a few weeks share their weather, and so their accidents.
_FEW_DAYS = 500
_NOT_LINEAR = ("hour", "zero")
_WHOLE_DAYS = ("base", "price.yesterday", "price.last_week")
_WHOLE_DAYS_FOR_DAY_ONE = ("price.two_days_ago", "price.profile", "residual_load.since_yesterday")


def fit(training: TrainingSet, weights: Floats, strictness: float) -> Arrays:
    """The coefficients of the pooled ridges, [lead day, name], and of each lead day's whole-day ridge."""
    table = training.table
    count, days, _, width = table.values.shape
    linear, factors = _linear_features(table.names, table.hourly_count)
    fitted = {"pooled": np.zeros((days, width), np.float32)}
    for lead in range(days):
        penalty = strictness * max(1, _FEW_DAYS / count) * (lead + 1 if lead else _NOISE_OF_DAY_ONE)
        inputs = table.values[:, lead].reshape(-1, width)[:, linear]
        targets, by_age = training.targets[:, lead], weights[:, lead]
        penalties = penalty * _POOLED_PENALTY * factors
        fitted["pooled"][lead, linear] = huber_ridge(
            inputs, targets.ravel(), by_age.ravel(), penalties, rounds=2
        )

        rest = targets - (inputs @ fitted["pooled"][lead, linear]).reshape(targets.shape)
        robust = huber_weights(rest, by_age, median_size(rest[by_age > 0]))
        inputs = whole_days(table, lead)
        gram = (inputs.T * by_age.max(axis=1).astype(np.float32)) @ inputs
        coefficients = solve_ridge(gram, inputs.T @ (robust * rest), penalty * _WHOLE_DAY_PENALTY)
        fitted[f"whole day {lead}"] = coefficients.astype(np.float32)
    return fitted


def pooled_correction(fitted: Arrays, table: FeatureTable) -> Floats:
    """[forecast, lead day, 24], like the other corrections."""
    return (table.values @ fitted["pooled"][:, :, None])[..., 0]


def whole_day_correction(fitted: Arrays, table: FeatureTable) -> Floats:
    each = [whole_days(table, lead) @ fitted[f"whole day {lead}"] for lead in range(table.values.shape[1])]
    return _WHOLE_DAY_SHARE * np.stack(each, axis=1)


def whole_days(table: FeatureTable, lead: int) -> Floats:
    """[forecast, input]: all 24 hours of a few features, and those that are the same all day."""
    by_hour, by_day = _whole_day_features(table.names, table.hourly_count, lead == 0)
    values = table.values[:, lead]
    return np.hstack([values[:, :, by_hour].reshape(len(values), -1), values[:, 0, by_day]])


def fit_signals(training: TrainingSet, weights: Floats, pooled: Floats) -> Arrays:
    """The `pooled` correction stands in for that of all the learners.

    Later days are shrunk towards lead day 1, so that an outlook counts before there is an archive of them.
    """
    all_inputs, each = _signal_inputs(training.table, pooled), list[Floats]()
    for lead in range(pooled.shape[1]):
        inputs = all_inputs[:, lead].reshape(-1, all_inputs.shape[-1]).astype(float)
        prior = each[0] if lead else np.zeros(inputs.shape[1])
        rest = (training.targets[:, lead] - pooled[:, lead]).ravel() - inputs @ prior
        penalty = _LATER_SIGNAL_PENALTY if lead else _SIGNAL_PENALTY
        each.append(prior + huber_ridge(inputs, rest, weights[:, lead].ravel(), penalty, rounds=4))
    return {"signals": np.array(each, np.float32)}


def signal_correction(fitted: Arrays, table: FeatureTable, correction: Floats) -> Floats:
    """To be added to a forecast that lies `correction` above the base forecast."""
    return (_signal_inputs(table, correction) @ fitted["signals"][:, :, None])[..., 0]


def _signal_inputs(table: FeatureTable, correction: Floats) -> Floats:
    """A gate multiplies the other learners' correction, so that a strong signal can overrule it."""
    return np.concatenate([table.group(SIGNAL), table.group(GATE) * correction[..., None]], axis=-1)


@cache
def _linear_features(names: tuple[str, ...], hourly_count: int) -> tuple[list[int], Floats]:
    """Their places, and the factors on their penalties."""
    places = [place for place, name in enumerate(names) if name not in _NOT_LINEAR]
    rarely_seen = [place >= hourly_count and not names[place].startswith("calendar.") for place in places]
    return places, np.where(rarely_seen, _SAME_ALL_DAY_FACTOR, 1)


@cache
def _whole_day_features(
    names: tuple[str, ...], hourly_count: int, is_day_one: bool
) -> tuple[list[int], list[int]]:
    def is_read(name: str) -> bool:
        if name in _WHOLE_DAYS or name.endswith(".expected"):
            return True
        return is_day_one and (name in _WHOLE_DAYS_FOR_DAY_ONE or name.endswith(".yesterday"))

    by_hour = [place for place in range(hourly_count) if is_read(names[place])]
    return by_hour, [place for place in range(hourly_count, len(names)) if names[place] not in _NOT_LINEAR]
