"""A small network for lead day 1, on what the pooled ridge leaves. On later days it adds nothing."""

from collections.abc import Callable

import numpy as np

from epf_cli.market.data import Floats
from epf_cli.models.auto.lessons import typical_size
from epf_cli.models.memo import Arrays

_LAYERS, _PENALTY = (64, 32), 0.4
_RATES_AND_PASSES = ((0.004, 2), (0.001, 1), (0.0002, 1))
# In typical sizes. Cutting spikes off makes the squared loss robust.
_WIDEST_TARGET, _WIDEST_INPUT = 3.0, 5.0
# These change so slowly that they name the month an example is from, which a network then recites.
_SLOW = ("season.sin", "season.cos", "price.month_mean", "price.quarter_mean", "price.week_spread", "zero")


def fit_network(names: tuple[str, ...], features: Floats, targets: Floats, seed: int) -> Arrays:
    from sklearn.neural_network import MLPRegressor

    size = typical_size(targets)
    saved = {"centre": features.mean(axis=0), "spread": features.std(axis=0) + 0.05, "size": np.array(size)}
    inputs = _inputs(names, features, saved)
    targets = np.clip(targets / size, -_WIDEST_TARGET, _WIDEST_TARGET).astype(np.float32)
    network = MLPRegressor(hidden_layer_sizes=_LAYERS, alpha=_PENALTY, batch_size=256, random_state=seed)
    for rate, passes in _RATES_AND_PASSES:
        network.set_params(learning_rate_init=rate, max_iter=passes, warm_start=True).fit(inputs, targets)
    for layer, (weights, bias) in enumerate(zip(network.coefs_, network.intercepts_, strict=True)):
        saved |= {f"weights{layer}": weights, f"bias{layer}": bias}
    return saved


def network_from(names: tuple[str, ...], saved: Arrays) -> Callable[[Floats], Floats]:
    """scikit-learn can load a network only from a pickle, so the weights are applied here."""

    def predict(features: Floats) -> Floats:
        values = _inputs(names, features, saved)
        for layer in range(len(_LAYERS) + 1):
            values = (np.maximum(values, 0) if layer else values) @ saved[f"weights{layer}"] + saved[
                f"bias{layer}"
            ]
        return values[:, 0] * saved["size"]

    return predict


def _inputs(names: tuple[str, ...], features: Floats, saved: Arrays) -> Floats:
    hours = 2 * np.eye(24, dtype=np.float32)[features[:, names.index("hour")].astype(int)]
    standard = np.clip((features - saved["centre"]) / saved["spread"], -_WIDEST_INPUT, _WIDEST_INPUT)
    return np.hstack([hours, standard[:, [name not in (*_SLOW, "hour") for name in names]]])
