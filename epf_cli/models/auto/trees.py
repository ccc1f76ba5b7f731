"""Gradient-boosted trees for lead day 1.

They fit the base forecast's error, not the ridges' residual, so that averaging them with the ridges pays.
"""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features.regression import median_size
from epf_cli.models.auto.table import FeatureTable, TrainingSet
from epf_cli.models.base import Arrays

_SETTINGS = {
    "objective": "huber",
    "learning_rate": 0.2,
    "num_leaves": 31,
    "min_data_in_leaf": 50,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "max_bin": 31,
    "bin_construct_sample_cnt": 5000,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


def fit(training: TrainingSet, weights: Floats, count: int) -> Arrays:
    """The nodes of all trees, a leaf being its own child.

    They are kept as arrays because importing LightGBM takes as long as all the rest of a daily forecast.
    """
    import lightgbm

    weights = weights[:, 0]
    # Adjacent hours are strongly correlated, so every second one is enough to train on.
    day, hour = np.nonzero(weights * ((training.days_back[:, None] + np.arange(24)) % 2))
    targets = training.targets[day, 0, hour]
    settings = _SETTINGS | {"seed": training.view.first_day.toordinal(), "alpha": median_size(targets)}
    rows = lightgbm.Dataset(_inputs(training.table)[day, hour], targets, weight=weights[day, hour])
    nodes = lightgbm.train(settings, rows, count).trees_to_dataframe().set_index("node_index")
    children = np.array([nodes.index.get_indexer(nodes[side]) for side in ("left_child", "right_child")])
    split_on = [int(name.removeprefix("Column_")) for name in nodes["split_feature"].fillna("0")]
    return {
        "tree roots": np.flatnonzero(nodes["node_depth"] == 1),
        "tree children": np.where(children < 0, np.arange(len(nodes)), children),
        "tree inputs": np.array(split_on),
        "tree thresholds": nodes["threshold"].to_numpy(float),
        "tree values": nodes["value"].to_numpy(float),
    }


def correction(fitted: Arrays, table: FeatureTable) -> Floats | None:
    """[forecast, 24], or None if no trees were fitted."""
    if "tree roots" not in fitted:
        return None
    inputs, children = np.concatenate(_inputs(table)), fitted["tree children"]
    rows, nodes = np.arange(len(inputs))[:, None], np.tile(fitted["tree roots"], (len(inputs), 1))
    while (children[0, nodes] != nodes).any():
        goes_right = inputs[rows, fitted["tree inputs"][nodes]] > fitted["tree thresholds"][nodes]
        nodes = children[goes_right.astype(int), nodes]
    return fitted["tree values"][nodes].sum(axis=1).reshape(-1, 24)


def _inputs(table: FeatureTable) -> Floats:
    """[forecast, 24, input]. Trees cannot subtract, so they are also told how far the base is above zero."""
    return np.dstack([table.values[:, 0], table["base"][:, 0] - table["zero"][:, 0]])
