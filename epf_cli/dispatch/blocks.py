"""An exclusive group of blocks, from the schedules that an asset could keep tomorrow.

The auction accepts the block with the greatest surplus. If each block is priced at what it costs, that is the
schedule which the asset would have chosen among them, had it known the prices.
"""

import numpy as np
from numpy.typing import NDArray

from epf_cli.data.column import Floats
from epf_cli.dispatch.orders import DIGITS, Auction, Order, at_any_price, order

_A_CENT = 0.01
RUINOUS_PRICE = -1e6
"""At this price, a unit makes as little as it can."""


def best_cover(earnings: Floats, count: int, kept: int) -> list[int]:
    """`count` rows of [candidate, path], chosen greedily for the mean of their best on each path.

    The first `kept` are always among them.
    """
    chosen = list(range(min(max(kept, 1), count, len(earnings))))
    best = earnings[chosen].max(axis=0)
    while len(chosen) < min(count, len(earnings)):
        totals = np.maximum(earnings, best).sum(axis=1)
        totals[chosen] = -np.inf
        chosen.append(int(totals.argmax()))
        best = np.maximum(best, earnings[chosen[-1]])
    return chosen


def distinct(profiles: Floats) -> list[int]:
    """The first of each set of equal rows."""
    first: dict[bytes, int] = {}
    for place, profile in enumerate(profiles.round(DIGITS) + 0.0):
        first.setdefault(profile.tobytes(), place)
    return list(first.values())


def is_unbroken(blocks: Floats) -> NDArray[np.bool_]:
    """For each of [block, interval], whether it has no gap between its first quantity and its last."""
    return np.diff(blocks != 0, prepend=False, append=False).sum(axis=1) <= 2


def mending_prices(profiles: Floats, prices: Floats, low: float, tolerable: float) -> Floats:
    """Price paths on which a unit would run without the gaps that it has in `profiles`, on `prices`.

    Each schedule with a gap gives three: with a `low` price before its widest gap ends, with one after that
    gap starts, and with a `tolerable` one throughout the gap, at which stopping does not pay.
    """
    paths, blocks = [], (profiles - profiles.min(axis=0)).round(DIGITS)
    for place in distinct(blocks):
        edges = np.flatnonzero(np.diff(blocks[place] != 0, prepend=False, append=False))
        if len(gaps := edges[1:-1].reshape(-1, 2)):
            start, end = gaps[np.diff(gaps).argmax()]
            late, early, through = np.tile(prices[place], (3, 1))
            late[:end], early[start:] = low, low
            through[edges[0] : edges[-1]] = np.maximum(through[edges[0] : edges[-1]], tolerable)
            paths += [late, early, through]
    return np.array(paths).reshape(-1, prices.shape[1])


def exclusive_group(profiles: Floats, worth: Floats, kept: int, step: float, auction: Auction) -> list[Order]:
    """Orders whose outcome is always one of `profiles`, which are [candidate, interval] in MW.

    `worth` is what each earns apart from the day's power: the rest of the horizon, less the day's costs. The
    first `kept` are offered whatever the paths say.
    """
    places, most = distinct(profiles), auction.exchange.blocks_per_group
    least, earnings = profiles.min(axis=0), worth[:, None] + step * profiles @ auction.paths.T
    if unbroken := auction.exchange.unbroken_blocks:
        places = [place for place in places if is_unbroken((profiles[[place]] - least).round(DIGITS))]
        # On a day with two runs, the best schedule at any price may beat every choice among single runs.
        means = earnings.mean(axis=1)
        if not places or earnings[places].max(axis=0).mean() < means.max() - _A_CENT:
            return at_any_price(profiles[means.argmax()], auction)
    profiles, worth, earnings = profiles[places], worth[places], earnings[places]
    kept = sum(place < kept for place in places)
    chosen = best_cover(earnings, most + 1, kept)

    def shared(rows: list[int]) -> Floats:
        return least if unbroken else profiles[rows].min(axis=0)

    # One schedule needs no block if it is what all of them have in common.
    if not (profiles[chosen] == shared(chosen)).all(axis=1).any():
        chosen = chosen[:most]
    common = shared(chosen)
    blocks, worth = (profiles[chosen] - common).round(DIGITS), worth[chosen]
    energy = step * blocks.sum(axis=1)
    # This is the worth of the schedule that needs no block. Where there is none, it puts one block at the
    # auction's floor, so that some block is always accepted.
    fallback = (worth + auction.floor * energy).max()
    orders = at_any_price(common, auction)
    for block, limit in zip(blocks, (fallback - worth) / np.where(energy > 0, energy, 1), strict=True):
        orders += order(block, limit, auction, group=1)
    return orders
