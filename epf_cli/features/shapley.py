"""Sharing a joint effect out among its causes."""

from collections.abc import Callable, Collection
from itertools import combinations
from math import comb

import numpy as np

from epf_cli.data.column import Floats


def shapley_values(
    names: Collection[str], price_with: Callable[[frozenset[str]], Floats]
) -> dict[str, Floats]:
    """The Shapley value of each driver: what it adds on leaving normal, averaged over all orders.

    `price_with` gives the price if only some have left normal. On a curve that bends, a calm costs more at
    high demand: this shares such joint effects out evenly.

    >>> both_matter = lambda some: np.array(10.0 * len(some) ** 2)
    >>> {name: float(share) for name, share in shapley_values(["wind", "load"], both_matter).items()}
    {'wind': 20.0, 'load': 20.0}
    """
    count = len(names)
    subsets = (frozenset(some) for size in range(count + 1) for some in combinations(names, size))
    prices = {some: price_with(some) for some in subsets}
    return {
        name: np.sum(
            [
                (prices[others | {name}] - price) / (count * comb(count - 1, len(others)))
                for others, price in prices.items()
                if name not in others
            ],
            axis=0,
        )
        for name in names
    }
