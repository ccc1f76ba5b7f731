"""Lead day 1 once EXAA has cleared.

EXAA's price is far closer to the main auction's than any forecast, and a fixed blend is worse than EXAA
alone. So only the spread between the two auctions is modelled, with a Huber regression on a few inputs.
"""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features.exaa import bump
from epf_cli.features.regression import huber_ridge, or_zero
from epf_cli.models.auto.table import EARLY_AUCTION, FeatureTable, TrainingSet
from epf_cli.models.base import Arrays

_HALF_LIFE_DAYS, _PENALTY = 500, 3.0
_FLATNESS_AT_ZERO, _FLAT_WIDTH = 0.7, 0.25
_HOURS = np.arange(24)


def fit(training: TrainingSet, forecasts: Floats) -> Arrays:
    """From the training set's scaled `forecasts` of lead day 1 without EXAA: [forecast, 24]."""
    table = training.table
    spreads = (table["base"] + training.targets - table[f"{EARLY_AUCTION}price"])[:, 0]
    weights = training.weights(_HALF_LIFE_DAYS)[:, 0] * np.isfinite(spreads)
    inputs = _inputs(table, forecasts).reshape(spreads.size, -1)
    return {"exaa spread": huber_ridge(inputs, or_zero(spreads).ravel(), weights.ravel(), _PENALTY, rounds=4)}


def with_spread(fitted: Arrays, table: FeatureTable, forecasts: Floats) -> Floats:
    """The scaled forecast of lead day 1, given the one without EXAA, which stays where EXAA has no price."""
    price = table[f"{EARLY_AUCTION}price"][:, 0]
    if fitted:
        price = price + _inputs(table, forecasts) @ fitted["exaa spread"]
    return np.where(np.isnan(price), forecasts, price)


def _inputs(table: FeatureTable, forecasts: Floats) -> Floats:
    def early(name: str) -> Floats:
        return table[f"{EARLY_AUCTION}{name}"][:, 0].astype(float)

    def feature(name: str) -> Floats:
        return table[name][:, 0] if name in table.names else np.zeros(forecasts.shape)

    price = early("price")
    disagreement = or_zero(forecasts - price)
    inputs = [
        disagreement,
        np.broadcast_to(disagreement.mean(axis=1, keepdims=True), disagreement.shape),
        np.pad(disagreement, ((0, 0), (3, 3)), mode="edge")[:, _HOURS[:, None] + np.arange(7)].mean(axis=-1),
        disagreement * np.exp(-_HOURS / 3),
        # The night follows on from prices that are known, so there the forecast knows what EXAA may not have.
        disagreement[:, :4].mean(axis=1, keepdims=True) * np.exp(-_HOURS / 12),
        early("implied") - price,
        price,
        np.maximum(price - 1, 0),
        bump(price),
        bump(forecasts),
        bump(feature("base")),
        early("usual_spread"),
        early("spread_yesterday"),
        early("spread_last_evening") * np.exp(-_HOURS / 6),
        (feature("price.last") - price[:, :1]) * np.exp(-_HOURS / 2),
        feature("wind.this_morning"),
    ]
    # Around zero the supply curve is flat, and the same imbalance moves the price far less.
    steepness = 1 - _FLATNESS_AT_ZERO * np.exp(-(((price - feature("zero")) / _FLAT_WIDTH) ** 2))
    fresh = or_zero(np.stack(inputs, axis=-1) * steepness[..., None])
    return np.concatenate([fresh, fresh * early("stale_days")[..., None] / 2], axis=-1)
