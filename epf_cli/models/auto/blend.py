"""Fitting all the learners, and blending what they say."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from epf_cli.market.data import Floats
from epf_cli.market.known import OUTLOOK_DAYS
from epf_cli.models.auto import early_auction, linear
from epf_cli.models.auto.example import Example
from epf_cli.models.auto.lessons import Lessons
from epf_cli.models.auto.network import fit_network, network_from
from epf_cli.models.auto.parameters import AutoParameters
from epf_cli.models.auto.trees import fit_trees, trees_from
from epf_cli.models.memo import Arrays

# Lead day 1 has trees of its own, since it has inputs that later days lack. With each, their share.
_TREE_GROUPS = {"first trees": (slice(0, 1), 0.2), "later trees": (slice(1, None), 0.3)}
_NETWORK_SHARE = 0.23
_ROWS_DRAWN = 36_000


def fit(lessons: Lessons, settled: np.ndarray, parameters: AutoParameters, seed: int) -> Arrays:
    """Everything that is refitted seldom, as plain arrays. `settled` is as for `linear.sums_of`."""
    names, jobs = lessons.examples[0].names, {}
    # scikit-learn warns that the network has not converged, which is the intention.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(1) as beside:
        for group, (leads, _) in reversed(_TREE_GROUPS.items()):
            if parameters.trees and (rows := _drawn(lessons, leads, seed)):
                sample = (names, lessons.features[rows], lessons.targets[rows])
                jobs[group] = beside.submit(fit_trees, *sample, parameters.trees, seed)
        fitted = linear.fit_pooled(lessons, parameters.strictness)
        fitted |= linear.sums_of(fitted, lessons, settled, range(settled.shape[1]))
        day_one = lessons.features[:, 0] @ fitted["pooled"][0]
        parts = {}
        if parameters.network and (rows := _drawn(lessons, slice(0, 1), seed + 1)):
            remainder = lessons.targets[rows] - day_one[rows[0], rows[2]]
            parts["network"] = fit_network(names, lessons.features[rows], remainder, seed)
        if lessons.examples[0].early_auction is not None:
            fitted["gap"] = early_auction.fit_gap(lessons, lessons.bases[:, 0] + day_one)
        parts |= {group: job.result() for group, job in jobs.items()}
    return fitted | {
        f"{part}.{key}": value for part, arrays in parts.items() for key, value in arrays.items()
    }


class Blend:
    """What `fit` made, ready to predict."""

    def __init__(self, fitted: Arrays, names: tuple[str, ...]) -> None:
        def part(name: str) -> Arrays:
            return {
                key.partition(".")[2]: value for key, value in fitted.items() if key.startswith(f"{name}.")
            }

        self._fitted = fitted
        self._trees = [(trees_from(names, part(g)), *_TREE_GROUPS[g]) for g in _TREE_GROUPS if part(g)]
        self._network = network_from(names, part("network")) if part("network") else None

    def scaled_prices(self, example: Example, ridges: Arrays) -> Floats:
        """[lead day, 24]. The ridges get whatever share the others leave."""
        pooled = linear.pooled_prediction(self._fitted, example.features)
        by_ridges = pooled + linear.recursive_prediction(ridges, example)
        blend = example.base + by_ridges
        for trees, leads, share in self._trees:
            by_trees = trees(example.features[leads].reshape(-1, len(example.names))).reshape(-1, 24)
            blend[leads] += share * (by_trees - by_ridges[leads])
        if self._network:
            blend[0] += _NETWORK_SHARE * (pooled[0] + self._network(example.features[0]) - by_ridges[0])
        if example.early_auction is not None:
            blend[0] = early_auction.with_gap(self._fitted["gap"], example, blend[0])
        return blend


def _drawn(lessons: Lessons, leads: slice, seed: int) -> tuple[np.ndarray, ...]:
    """A sample of (example, lead day, hour), by weight. Empty if there is nothing to draw."""
    weights = lessons.weights[:, :OUTLOOK_DAYS][:, leads]
    if not weights.any():
        return ()
    drawn = np.random.default_rng(seed).choice(weights.size, _ROWS_DRAWN, p=weights.ravel() / weights.sum())
    example, lead, hour = np.unravel_index(drawn, weights.shape)
    return example, lead + leads.start, hour
