"""Boosted trees and a small network, on what the pooled ridge leaves. Lead day 1 has its own of each."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile

import numpy as np

from epf_cli.market.data import Floats
from epf_cli.market.known import OUTLOOK_DAYS
from epf_cli.models.auto.example import Example
from epf_cli.models.auto.lessons import Lessons
from epf_cli.models.auto.linear import pooled_prediction
from epf_cli.models.memo import Arrays

_GROUPS = {"first": slice(0, 1), "later": slice(1, None)}
_ROWS = 36_000
# These change so slowly that they name the month an example is from, which a flexible learner then recites.
_SLOW = ("season.sin", "season.cos", "price.month_mean", "price.quarter_mean", "price.week_spread", "zero")
_TREES = {
    "objective": "huber",
    "alpha": 1.0,
    "learning_rate": 0.12,
    "num_leaves": 31,
    "min_data_in_leaf": 150,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "max_bin": 63,
    "bin_construct_sample_cnt": 5000,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}
_NETWORK_STEPS = ((0.004, 2), (0.001, 1), (0.0002, 1))
"""Learning rates, and the passes at each."""
_NETWORK_LAYERS, _NETWORK_PENALTY = (64, 32), 0.4
_WIDEST_TARGET, _WIDEST_INPUT = 3.0, 5.0


def fit_nonlinear(fitted: Arrays, lessons: Lessons, trees: int, network: bool, seed: int) -> Arrays:
    """Trees in LightGBM's text format, and networks as their weights."""
    linear = pooled_prediction(fitted, lessons.features)
    targets = (lessons.targets - linear) / fitted["typical"][:, None]
    guesses, jobs = lessons.bases + linear, []
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(2) as pool:
        for group, leads in _groups(len(fitted["typical"])).items():
            weights = lessons.weights[:, :OUTLOOK_DAYS][:, leads]
            if not weights.any():
                continue
            drawn = np.random.default_rng(seed).choice(weights.size, _ROWS, p=weights.ravel() / weights.sum())
            example, lead, hour = np.unravel_index(drawn, weights.shape)
            rows = (example, lead + leads.start, hour)
            inputs = _inputs(lessons.examples[0].names, lessons.features[rows], guesses[rows])
            if trees:
                jobs.append((group, pool.submit(_fit_trees, inputs, targets[rows], trees, seed)))
            if network:
                jobs.append((group, pool.submit(_fit_network, inputs, targets[rows], seed)))
        return {f"{group}.{key}": value for group, job in jobs for key, value in job.result().items()}


class Nonlinear:
    """What `fit_nonlinear` made, ready to predict."""

    def __init__(self, fitted: Arrays) -> None:
        self._fitted = fitted
        self._learners: dict[str, list[Callable[[Floats], Floats]]] = {group: [] for group in _GROUPS}
        for group, learners in self._learners.items():
            own = {key.partition(".")[2]: v for key, v in fitted.items() if key.startswith(f"{group}.")}
            if "trees" in own:
                learners.append(_trees_from(own))
            if "centre" in own:
                learners.append(_network_from(own))

    def predictions(self, example: Example, linear: Floats) -> list[Floats]:
        """Each learner's estimate of what `linear` leaves: [lead day, 24]."""
        inputs = _inputs(example.names, example.features, example.base + linear)
        results = np.zeros((max(map(len, self._learners.values())), *linear.shape))
        for group, leads in _groups(len(linear)).items():
            for result, learner in zip(results, self._learners[group], strict=False):
                result[leads] = learner(inputs[leads].reshape(-1, inputs.shape[-1])).reshape(-1, 24)
        return list(results * self._fitted["typical"][:, None])


def _groups(days: int) -> dict[str, slice]:
    return {group: leads for group, leads in _GROUPS.items() if leads.start < days}


def _inputs(names: tuple[str, ...], features: Floats, guess: Floats) -> Floats:
    """The hour comes first."""
    hour, zero = names.index("hour"), features[..., names.index("zero")]
    kept = [hour, *(place for place, name in enumerate(names) if name not in _SLOW and place != hour)]
    return np.concatenate(
        [features[..., kept], np.stack([guess, guess - zero], axis=-1)], axis=-1, dtype=np.float32
    )


def _fit_trees(inputs: Floats, targets: Floats, trees: int, seed: int) -> Arrays:
    import lightgbm

    booster = lightgbm.train(_TREES | {"seed": seed}, lightgbm.Dataset(inputs, targets), trees)
    return {"trees": np.frombuffer(booster.model_to_string().encode(), np.uint8)}


def _trees_from(saved: Arrays) -> Callable[[Floats], Floats]:
    import lightgbm

    booster = lightgbm.Booster(model_str=saved["trees"].tobytes().decode())
    return lambda inputs: np.asarray(booster.predict(inputs, num_threads=1))


def _standardised(inputs: Floats, centre: Floats, spread: Floats) -> Floats:
    hours = 2 * np.eye(24, dtype=np.float32)[inputs[:, 0].astype(int)]
    return np.hstack([hours, np.clip((inputs - centre) / spread, -_WIDEST_INPUT, _WIDEST_INPUT)[:, 1:]])


def _fit_network(inputs: Floats, targets: Floats, seed: int) -> Arrays:
    from sklearn.neural_network import MLPRegressor

    centre, spread = inputs.mean(axis=0), inputs.std(axis=0) + np.float32(0.05)
    inputs = _standardised(inputs, centre, spread)
    targets = np.clip(targets, -_WIDEST_TARGET, _WIDEST_TARGET).astype(np.float32)
    network = MLPRegressor(
        hidden_layer_sizes=_NETWORK_LAYERS,
        alpha=_NETWORK_PENALTY,
        batch_size=256,
        random_state=seed,
        warm_start=True,
    )
    for rate, passes in _NETWORK_STEPS:
        network.set_params(learning_rate_init=rate, max_iter=passes).fit(inputs, targets)
    layers = {f"weights{n}": weights for n, weights in enumerate(network.coefs_)}
    return (
        layers
        | {f"bias{n}": bias for n, bias in enumerate(network.intercepts_)}
        | {"centre": centre, "spread": spread}
    )


def _network_from(saved: Arrays) -> Callable[[Floats], Floats]:
    layers = list(takewhile(lambda n: f"weights{n}" in saved, count()))

    def predict(inputs: Floats) -> Floats:
        values = _standardised(inputs, saved["centre"], saved["spread"])
        for n in layers:
            values = (np.maximum(values, 0) if n else values) @ saved[f"weights{n}"] + saved[f"bias{n}"]
        return values[:, 0]

    return predict
