"""Why `auto` says what it says: each driver is set to normal in turn, and the forecast made again."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.features import normals
from epf_cli.features.drivers import long_history
from epf_cli.features.megawatts import FREEZING
from epf_cli.features.selection import PAST_DAYS, PHYSICAL, FurtherInputs
from epf_cli.features.shapley import shapley_values
from epf_cli.market.clock import Hours
from epf_cli.models.auto.features import further_features, main_features
from epf_cli.models.auto.situation import Situation
from epf_cli.models.auto.table import FeatureTable
from epf_cli.models.base import Drivers

_NAMES = {"load": "demand"}


def attribute(
    view: View,
    situation: Situation,
    further: FurtherInputs,
    predict: Callable[[FeatureTable], Floats],
    slots: Hours,
) -> Drivers:
    """`predict` turns features into prices [lead day, 24], and `slots` picks the horizon from those."""
    situation = _with_shared_normals(situation)

    @cache
    def prices(as_normal: frozenset[str]) -> Floats:
        features = main_features(situation, as_normal)
        return predict(FeatureTable.of([features | further_features(view, further, features, as_normal)]))

    as_normal: frozenset[str] = frozenset()
    contributions: dict[str, Floats] = {}
    for driver, inputs in _minor_drivers(situation, further).items():
        contributions[driver] = prices(as_normal) - prices(as_normal.union(inputs))
        as_normal = as_normal.union(inputs)
    # These act through one curve, so the order matters, and each gets its mean over all orders.
    physical = [name for name in situation.drivers if name in PHYSICAL]
    if situation.selection.has_neighbours:
        physical.append("neighbours")
    shares = shapley_values(physical, lambda some: prices(as_normal.union(physical) - some))
    contributions |= {_NAMES.get(name, name): share for name, share in shares.items()}
    normal, level = prices(as_normal.union(physical)), situation.now.scale.level
    contributions |= {
        "calendar": normal - normal[:7].mean(),
        "recent level": np.full(normal.shape, normal[:7].mean() - level),
        "baseline": np.full(normal.shape, level),
    }
    levels = {name: one[:, PAST_DAYS:].reshape(2, -1)[:, slots] for name, one in _levels(situation).items()}
    return Drivers(
        {name: values.ravel()[slots] for name, values in contributions.items()},
        {name: expected for name, (expected, _) in levels.items()},
        {name: usual for name, (_, usual) in levels.items()},
    )


def _minor_drivers(situation: Situation, further: FurtherInputs) -> dict[str, list[str]]:
    """In the order in which they are taken out, each with the names that set it to normal."""
    found = {"exaa": ["exaa"]} if further.exaa or further.exaa_zones else {}
    found |= {str(one): [str(one)] for one in further.declared}
    if further.fuels:
        found["fuel"] = ["fuel"]
    if others := [name for name in situation.drivers if name not in PHYSICAL]:
        found["other forecasts"] = others
    if situation.temperature is not None:
        found["temperature"] = ["temperature"]
    return found


def _with_shared_normals(situation: Situation) -> Situation:
    """All explanations compare with one normal. The forecast itself gets by with a cheaper one."""
    view, drivers = situation.now.view, dict(situation.drivers)
    days = len(situation.now.off) - PAST_DAYS
    for driver in situation.selection.drivers:
        if driver.name in PHYSICAL:
            series = drivers[driver.name]
            usual = normals.normal(driver.name, long_history(view, driver), view.first_day, days, view.market)
            normal = np.concatenate([series.normal[:PAST_DAYS], usual])
            drivers[driver.name] = replace(series, normal=np.where(np.isnan(normal), series.normal, normal))
    return replace(situation, drivers=drivers)


def _levels(situation: Situation) -> dict[str, Floats]:
    """[expected or normal, all days, 24], in MW or degrees Celsius."""
    own = {name: series for name, series in situation.drivers.items() if name in PHYSICAL}
    levels = {_NAMES.get(name, name): np.array([one.values, one.normal]) for name, one in own.items()}
    if situation.temperature is not None:
        levels["temperature"] = (
            np.array([situation.temperature.values, situation.temperature.normal]) - FREEZING
        )
    if situation.neighbours:
        # The residual load abroad, in megawatts that count as much as the zone's own.
        signed = [
            np.array([one.values, one.normal]) * (1 if name == "load" else -1)
            for name, one in situation.neighbours.items()
        ]
        levels["neighbours"] = np.sum(signed, axis=0) / (max(situation.own_weights.values(), default=1) or 1)
    return levels
