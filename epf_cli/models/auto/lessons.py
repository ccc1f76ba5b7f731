"""Past examples beside the prices that followed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epf_cli.features.scaling import PriceScale, trusted_prices
from epf_cli.market.data import Floats
from epf_cli.market.known import Known
from epf_cli.models.auto.example import Example


@dataclass(frozen=True)
class Lessons:
    days_back: np.ndarray
    features: np.ndarray
    """[example, lead day, 24, name]"""
    targets: Floats
    """[example, lead day, 24]: the scaled price less the first guess. NaN where the price is not known."""


def lessons_of(known: Known, days_back: Sequence[int], examples: Sequence[Example]) -> Lessons:
    """`examples` were made so many days before `known`, which supplies the prices."""
    back, days = np.array(days_back), len(examples[0].base)
    prices = np.full((back.max() + days, 24), np.nan)
    prices[: back.max()] = trusted_prices(known, -int(back.max()), int(back.max()))
    outcomes = prices[back.max() - back[:, None] + np.arange(days)]
    levels, spreads = np.array([(e.scale.level, e.scale.spread) for e in examples]).T[:, :, None, None]
    targets = PriceScale(levels, spreads).apply(outcomes) - np.stack([e.base for e in examples])
    return Lessons(back, np.stack([e.features for e in examples]), targets)
