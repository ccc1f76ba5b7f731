"""Blocks for a store, which must both buy and sell, while a block can do only one.

The day is cut into windows in which the schedule only charges, or only discharges. Each window has an
exclusive group whose blocks all move the same energy, at any price, so the auction picks the cheapest or the
dearest intervals. The store is at the same level at each cut, whichever blocks are accepted.
"""

import numpy as np

from epf_cli.data.dataset import Floats
from epf_cli.dispatch.blocks import best_cover, distinct, is_unbroken
from epf_cli.dispatch.orders import Auction, Order, at_any_price, order

_LEAST_GAIN = 1e-6
_CANDIDATE_PATHS = 200


def timing_groups(
    position: Floats, buying: Floats, selling: Floats, auction: Auction, most: int
) -> list[Order]:
    """`position` is the day's schedule, and the next two are the most that each interval can take.

    The `most` windows that gain most get a group, and the others keep the schedule at any price.
    """
    active = np.flatnonzero(position)
    if not len(active):
        return []
    spells = np.split(active, np.flatnonzero(np.diff(np.sign(position[active]))) + 1)
    paths = auction.paths[:_CANDIDATE_PATHS]

    def timed(spell: np.ndarray, window: slice) -> Floats:
        """[path, interval of the window]: the spell's energy, put where that path pays best."""
        side = np.sign(position[spell[0]])
        ranks = np.argsort(-side * paths[:, window], axis=1)
        room = (selling if side > 0 else buying)[window][ranks]
        filled = np.clip(side * position[spell].sum() - (room.cumsum(axis=1) - room), 0, room)
        profiles = np.empty_like(filled)
        np.put_along_axis(profiles, ranks, side * filled, axis=1)
        return profiles

    def in_one_piece(spell: np.ndarray, window: slice) -> Floats:
        """[block, interval of the window]: the spell's energy at full power, from each possible start."""
        side, energy = np.sign(position[spell[0]]), abs(position[spell].sum())
        room = (selling if side > 0 else buying)[window]
        ahead = np.triu(np.tile(room, (len(room), 1)))
        filled = np.clip(energy - (ahead.cumsum(axis=1) - ahead), 0, ahead)
        return side * filled[np.isclose(filled.sum(axis=1), energy)]

    def earned(spell: np.ndarray, start: int, end: int) -> float:
        return float((timed(spell, slice(start, end)) * paths[:, start:end]).sum())

    cuts, latest = [0], [*(spell[0] for spell in spells[2:]), len(position)]
    for early, late, end in zip(spells, spells[1:], latest, strict=False):
        choices = range(early[-1] + 1, late[0] + 1)
        cuts.append(max(choices, key=lambda cut: earned(early, cuts[-1], cut) + earned(late, cut, end)))
    groups = []
    for spell, window in zip(spells, map(slice, cuts, [*cuts[1:], len(position)]), strict=True):
        unbroken = auction.exchange.unbroken_blocks
        profiles = np.vstack([position[window], (in_one_piece if unbroken else timed)(spell, window)])
        candidates = np.zeros((len(profiles), len(position)))
        candidates[:, window] = auction.lots.nearest(profiles)
        scheduled, candidates = candidates[0], candidates[distinct(candidates)]
        if len(candidates := candidates[is_unbroken(candidates)] if unbroken else candidates):
            earnings = candidates @ auction.paths.T
            chosen = best_cover(earnings, auction.exchange.blocks_per_group, kept=1)
            gain = (earnings[chosen].max(axis=0) - auction.paths @ scheduled).mean()
            groups += [(gain, scheduled, candidates[chosen])] if gain > _LEAST_GAIN else []
    best = np.argsort([-gain for gain, _, _ in groups], kind="stable")[:most]
    orders, rest = [], position.copy()
    for number, (_, scheduled, blocks) in enumerate((groups[place] for place in sorted(best)), 1):
        rest -= scheduled
        for block in blocks:
            orders += order(block, auction.floor if block.sum() > 0 else auction.cap, auction, number)
    return at_any_price(rest, auction) + orders
