"""Blocks for a store, which must both buy and sell, while a block can do only one.

The day is cut into windows in which the schedule only charges, or only discharges. Each window has an
exclusive group whose blocks all move the same energy, at any price, so the auction picks the cheapest or the
dearest intervals. The store is at the same level at each cut, whichever blocks are accepted.
"""

from dataclasses import dataclass

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.dispatch.blocks import best_cover, distinct, is_unbroken
from epf_cli.dispatch.orders import Auction, Order, order

MOST_GROUPS = 4
"""Enough for two cycles."""
_LEAST_GAIN = 1e-6
_CANDIDATE_PATHS = 200


@dataclass(frozen=True)
class TimedWindow:
    scheduled: Floats
    """The part of the day's schedule that the blocks replace."""
    blocks: Floats
    """[block, interval]"""
    gain: float
    """What the auction's choice is expected to add."""

    def orders(self, auction: Auction, group: int) -> list[Order]:
        any_price = auction.floor if self.scheduled.sum() > 0 else auction.cap
        return [one for block in self.blocks for one in order(block, any_price, auction, group)]


def best_windows(windows: list[TimedWindow], most: int) -> list[TimedWindow]:
    """The `most` that gain most, in the order of the day."""
    best = np.argsort([-window.gain for window in windows], kind="stable")[:most]
    return [windows[place] for place in sorted(best) if windows[place].gain > _LEAST_GAIN]


def timed_windows(position: Floats, buying: Floats, selling: Floats, auction: Auction) -> list[TimedWindow]:
    """`position` is the day's schedule, and the next two are the most that each interval can take.

    Where that is nothing, the schedule stays as it is.
    """
    active = np.flatnonzero(position)
    if not len(active):
        return []
    spells = np.split(active, np.flatnonzero(np.diff(np.sign(position[active]))) + 1)
    paths, movable = (
        auction.paths[:_CANDIDATE_PATHS],
        position * (np.where(position > 0, selling, buying) > 0),
    )

    def timed(spell: np.ndarray, window: slice) -> Floats:
        """[path, interval of the window]: the spell's energy, put where that path pays best."""
        side = np.sign(position[spell[0]])
        ranks = np.argsort(-side * paths[:, window], axis=1)
        room = (selling if side > 0 else buying)[window][ranks]
        filled = np.clip(side * movable[spell].sum() - (room.cumsum(axis=1) - room), 0, room)
        profiles = np.empty_like(filled)
        np.put_along_axis(profiles, ranks, side * filled, axis=1)
        return profiles

    def in_one_piece(spell: np.ndarray, window: slice) -> Floats:
        """[block, interval of the window]: the spell's energy at full power, from each possible start."""
        side, energy = np.sign(position[spell[0]]), abs(movable[spell].sum())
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
    windows = []
    for spell, window in zip(spells, map(slice, cuts, [*cuts[1:], len(position)]), strict=True):
        unbroken = auction.exchange.unbroken_blocks
        profiles = np.vstack([movable[window], (in_one_piece if unbroken else timed)(spell, window)])
        candidates = np.zeros((len(profiles), len(position)))
        candidates[:, window] = auction.lots.nearest(profiles)
        scheduled, candidates = candidates[0], candidates[distinct(candidates)]
        if len(candidates := candidates[is_unbroken(candidates)] if unbroken else candidates):
            earnings = candidates @ auction.paths.T
            chosen = best_cover(earnings, auction.exchange.blocks_per_group, kept=1)
            gain = (earnings[chosen].max(axis=0) - auction.paths @ scheduled).mean()
            windows += [TimedWindow(scheduled, candidates[chosen], gain)] if gain > _LEAST_GAIN else []
    return windows
