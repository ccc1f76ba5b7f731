"""A unit's best schedules on many price paths at once, by dynamic programming.

A state is an output level, or off, with the intervals for which the unit must still stay on, or off. The
levels are those at which a best schedule rests: the bounds, and whole ramps away from them. Every schedule is
feasible, and it is the best one unless a ramp starts from a limit or from the first state, or is slow.
"""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.dispatch.commitment import TIE_BREAK, Rules
from epf_cli.dispatch.schedule import Horizon

MOST_RAMPS = 100
"""A unit that takes more intervals from minimum to full load has too many levels to search."""
_MOST_LEVELS = 24
_SLACK = 1e-6


class UnitStates:
    """In each interval the unit makes a choice: one of the levels, or off, which is the last."""

    def __init__(self, rules: Rules, horizon: Horizon, levels: Floats) -> None:
        """`levels` may differ by interval, as [interval, level]."""
        self.horizon = horizon
        within = np.minimum(np.maximum(levels, rules.low[:, None]), rules.high[:, None])
        self.outputs = np.column_stack([within, np.zeros(len(within))])
        """[interval, choice]"""
        off = within.shape[1]
        on = np.arange(off + 1) < off
        self._barred = _barred(rules, self.outputs)

        waits = np.where(on, rules.up, rules.down)
        firsts = np.cumsum(waits + 1) - (waits + 1)
        self.choice = np.repeat(np.arange(off + 1), waits + 1)
        """[state]: the choice that leads to it."""
        wait = (np.arange(len(self.choice)) - firsts[self.choice])[:, None]
        switches = on[self.choice, None] != on
        self.next = firsts + np.where(switches, waits - 1, np.maximum(wait - 1, 0))
        """[state, choice]"""
        self.first = firsts[0 if rules.before.running else off] + rules.held
        self._run_out = rules.loss_after(wait[:, 0] * on[self.choice])
        self._too_soon = np.where(switches & (wait > 0), -np.inf, 0)
        self._moves = self._too_soon - rules.unit.start_cost * (switches & on) - TIE_BREAK * on

    def moves(self, row: int) -> Floats:
        """[state, choice]: less the start cost, and minus infinity for what is forbidden."""
        return self._moves + self._barred[row, self.choice]

    def last_values(self) -> Floats:
        """[state]: minus what the rest of a minimum run loses; infinite if a later limit cannot be met."""
        values = np.zeros(len(self.choice))
        for row in reversed(range(len(self.horizon), len(self.outputs))):
            values = (values[self.next] + self._too_soon + self._barred[row, self.choice]).max(axis=1)
        return values - self._run_out

    def margins(self, paths: Floats) -> Floats:
        """For each of [path, interval]. The horizon's own prices follow where the paths end."""
        return self._values(paths, None)[self.first]

    def schedules(self, paths: Floats) -> tuple[Floats, Floats]:
        """The outputs as [path, interval], and `margins`."""
        choices: list[np.ndarray] = []
        margins = self._values(paths, choices)[self.first]
        each, outputs = np.arange(len(paths)), np.empty(paths.shape)
        state = np.full(len(paths), self.first)
        for row, best in enumerate(reversed(choices)):
            choice = best[state, each]
            outputs[:, row], state = self.outputs[row, choice], self.next[state, choice]
        return outputs, margins

    def _values(self, paths: Floats, choices: list[np.ndarray] | None) -> Floats:
        """[state, path]: the most that can be earned from the first interval on."""
        horizon, values = self.horizon, self.last_values()[:, None]
        for row in reversed(range(len(horizon))):
            price = paths[:, row] if row < paths.shape[1] else horizon.price[row : row + 1]
            earned = (horizon.step * self.outputs[row, :, None]) * (price - horizon.power_cost[row])
            options = values[self.next] + self.moves(row)[..., None] + earned
            values = options.max(axis=1)
            if choices is not None and row < paths.shape[1]:
                choices.append(options.argmax(axis=1).astype(np.int16))
        return values


def is_too_slow(rules: Rules) -> bool:
    return (rules.unit.capacity_mw - rules.unit.min_load_mw) / rules.ramp > MOST_RAMPS


def resting_levels(rules: Rules) -> Floats:
    least, most = rules.unit.min_load_mw, rules.unit.capacity_mw
    levels = [least, most]
    if rules.ramp < most:
        ramps = np.arange(0, most - least, rules.ramp)
        levels += [rules.edge, *(least + ramps)]
        if 3 * len(ramps) <= _MOST_LEVELS:
            levels += [*(most - ramps), *np.minimum(rules.edge + ramps, most)]
    return np.unique(np.round(levels, 6))


def _barred(rules: Rules, outputs: Floats) -> Floats:
    """[interval, previous choice, choice]: minus infinity where a ramp or a limit forbids the step."""
    previous = np.vstack([np.full(outputs.shape[1], rules.before.output_mw), outputs[:-1]])
    allowed = np.abs(outputs[:, None, :] - previous[:, :, None]) <= rules.ramp + _SLACK
    allowed[:, -1, :] = outputs <= rules.edge + _SLACK
    allowed[:, :-1, -1] = previous[:, :-1] <= rules.edge + _SLACK
    for row in rules.sudden:
        allowed[row] |= outputs[row] <= previous[row, :, None]
    allowed[:, :, :-1] &= rules.available[:, None, None]
    allowed[:, :, -1] &= (rules.low == 0)[:, None]
    return np.where(allowed, 0, -np.inf).astype(np.float32)
