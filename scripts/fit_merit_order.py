"""Refits the merit order's hyperparameters, and writes them to epf_cli/features/merit_order.json.

    EPF_REFERENCE_DATA=... python -m scripts.fit_merit_order

Adam minimises the base forecast's absolute error over past forecasts of many markets at once, from neutral
starting values and with a fixed seed. It sees neither 2024 nor the open benchmark's test years.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from epf_cli.features.merit_order import HYPERPARAMETERS_FILE, GaussianProcess
from scripts.gradient import Sample, gradient
from scripts.samples import sample_groups

_STEPS, _LEARNING_RATE, _MOMENTUM, _MEMORY = 5000, 0.08, 0.9, 0.99
# Coefficients that can be negative are not fitted as logarithms, and need shorter steps.
_STEP_FACTORS = {"growth": 0.3, "effective residual load": 0.05}
# One spike's gradient can be a hundred times the usual. Each sample's is cut to so many median lengths.
_LONGEST_GRADIENT = 3
_DIGITS = 3

_TRAITS = (
    *("residual load", "load", "wind", "solar", "home", "other", "off", "morning after", "frost"),
    *("ramp", "prominence", "before", "after", "day", "peak"),
)
_SIGNS = ("tightness", "extremeness", "hourly volatility", "outlier", "spikiness")
# What sets the kernels apart at the start: a size, a decay in time, and how near a trait must be.
_KERNELS = {
    "supply curve": (1.0, {"days": 0.003, "other hour": 0.003}, 0.01),
    "hour of the day": (0.5, {"days": 0.001, "around the clock": 3.0}, 0.03),
    "similar hours": (0.3, {"days": 0.01, "clock hours": 0.03, "other hour": 0.03}, 0.1),
    "passing state": (0.2, {"hours": 0.1}, 0.03),
    "steps in the curve": (0.1, {"days": 0.3, "clock hours": 0.1}, 0.3),
}

Path = tuple[str, ...]


def starting_values() -> dict[str, Any]:
    kernels = {
        name: {
            "size": size,
            "growth": dict.fromkeys(_SIGNS, 0.0),
            "decay": decay,
            "distance": dict.fromkeys(_TRAITS, distance) | {"residual load": 10 * distance, "frost": 0.001},
        }
        for name, (size, decay, distance) in _KERNELS.items()
    }
    return {
        "kernels": kernels,
        "slopes": dict.fromkeys(("home", "other", "wind", "solar", "ramp", "before"), 0.1)
        | {"residual load": 1.0},
        "effective residual load": dict.fromkeys(
            ("before", "after", "prominence", "frost", "off", "morning after"), 0.0
        ),
        "noise": {"size": 0.1, "least": 0.05, "growth": dict.fromkeys((*_SIGNS, "thinning", "age"), 0.0)},
        "softness": 2.0,
    }


def fit(groups: Sequence[tuple[Sequence[Sample], int]], steps: int = _STEPS) -> dict[str, Any]:
    """Each group comes with the number of its samples in a batch."""
    start, random = leaves(starting_values()), np.random.default_rng(0)
    factors = np.array([min(_STEP_FACTORS.get(key, 1) for key in path) for path in start])
    positive, values = factors == 1, np.array(list(start.values()))
    mean, square = np.zeros((2, len(values)))
    for step in range(1, steps + 1):
        process = GaussianProcess(nested(dict(zip(start, values.tolist(), strict=True))))
        batch = [group[place] for group, count in groups for place in random.integers(len(group), size=count)]
        each = [leaves(gradient(process, sample)) for sample in batch]
        slopes = np.array([[one[path] for path in start] for one in each]) * np.where(
            positive, values, factors
        )
        lengths = np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-12
        slope = (slopes * np.minimum(1, _LONGEST_GRADIENT * np.median(lengths) / lengths)).mean(axis=0)
        mean += (1 - _MOMENTUM) * (slope - mean)
        square += (1 - _MEMORY) * (slope**2 - square)
        rate = _LEARNING_RATE * (1 + math.cos(math.pi * step / steps)) / 2
        move = rate * mean / (1 - _MOMENTUM**step) / (np.sqrt(square / (1 - _MEMORY**step)) + 1e-9)
        values = np.where(positive, values * np.exp(-move), values - factors * move)
    return nested({path: float(f"{value:.{_DIGITS}g}") for path, value in zip(start, values, strict=True)})


def loss(hyperparameters: Mapping[str, Any], samples: Sequence[Sample]) -> float:
    process = GaussianProcess(hyperparameters)
    return float(np.mean([sample.errors(process.predict(sample.seen)).sum() for sample in samples]))


def leaves(tree: Mapping[str, Any], above: Path = ()) -> dict[Path, float]:
    found: dict[Path, float] = {}
    for key, value in tree.items():
        found |= leaves(value, (*above, key)) if isinstance(value, dict) else {(*above, key): value}
    return found


def nested(values: Mapping[Path, float]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for (*branches, key), value in values.items():
        branch = tree
        for name in branches:
            branch = branch.setdefault(name, {})
        branch[key] = value
    return tree


def main() -> None:
    groups = sample_groups()
    before, fitted = json.loads(HYPERPARAMETERS_FILE.read_text("utf-8")), fit(list(groups.values()))
    HYPERPARAMETERS_FILE.write_text(json.dumps(fitted, indent=2) + "\n", "utf-8")
    for name, (samples, _) in groups.items():
        print(f"{name}: {len(samples)} samples, {loss(before, samples):.4f} -> {loss(fitted, samples):.4f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
