"""Hashes that add up cell by cell, so that every cut of a table costs one look-up."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def row_hashes(keys: Hashes, columns: Sequence[str], values: Sequence[NDArray[np.floating[Any]]]) -> Hashes:
    """For each row, the sum over its cells. An empty cell counts for nothing. The keys are hashes already."""
    total = np.zeros(len(keys), np.uint64)
    for name, column in zip(pd.util.hash_array(np.array(columns, dtype=object)), values, strict=True):
        bits = np.add(column, 0.0, dtype=float).view(np.uint64)  # Adding zero drops the sign of a zero.
        cells = pd.util.hash_array(bits ^ (keys + name))
        np.add(total, cells, out=total, where=~np.isnan(column))
    return total


def running_sum(hashes: Hashes) -> Hashes:
    return np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes)])
