"""Boosted trees over all hours. They learn from the first guess on, so that they err unlike the ridges."""

from collections.abc import Callable

import numpy as np

from epf_cli.market.data import Floats
from epf_cli.models.auto.lessons import typical_size
from epf_cli.models.memo import Arrays

_SETTINGS = {
    "objective": "huber",
    "learning_rate": 0.25,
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


def fit_trees(names: tuple[str, ...], features: Floats, targets: Floats, count: int, seed: int) -> Arrays:
    """In LightGBM's text format."""
    import lightgbm

    settings = _SETTINGS | {"seed": seed, "alpha": typical_size(targets)}
    booster = lightgbm.train(settings, lightgbm.Dataset(_inputs(names, features), targets), count)
    return {"text": np.frombuffer(booster.model_to_string().encode(), np.uint8)}


def trees_from(names: tuple[str, ...], saved: Arrays) -> Callable[[Floats], Floats]:
    import lightgbm

    booster = lightgbm.Booster(model_str=saved["text"].tobytes().decode())
    return lambda features: np.asarray(booster.predict(_inputs(names, features), num_threads=1))


def _inputs(names: tuple[str, ...], features: Floats) -> Floats:
    above_zero = features[:, names.index("base")] - features[:, names.index("zero")]
    return np.column_stack([features, above_zero])
