"""When a unit is on, and at what output, as part of a mixed-integer program.

Minimum up and down times are Rajan and Takriti's turn-on and turn-off inequalities. Without a ramp limit
they leave no fractional optimum, and with one there seldom is, so the solver rarely has to branch.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.dispatch.descriptions import State, Unit
from epf_cli.dispatch.program import ABSENT, Program, Solution, Terms, Variables, shifted
from epf_cli.dispatch.schedule import Flags, Horizon

TIE_BREAK = 1e-5
"""Charged for each interval on, so that a unit with nothing to gain stays off."""
SLACK = 1e-5


@dataclass(frozen=True)
class Rules:
    """A unit's constraints, in intervals."""

    unit: Unit
    before: State
    step: float
    low: Floats
    high: Floats
    """The bounds on output. They reach past the horizon if a limit there binds."""
    sudden: tuple[int, ...] = ()
    """The intervals in which an outage or a derating overrides the ramp down and the minimum run."""
    run_out: Floats | None = None
    """[intervals]: what the unit loses if a minimum run binds it for that long past the horizon."""

    @property
    def up(self) -> int:
        return max(ceil(self.unit.min_up_hours / self.step), 1)

    @property
    def down(self) -> int:
        return max(ceil(self.unit.min_down_hours / self.step), 1)

    @property
    def held(self) -> int:
        """For how many intervals the unit must stay as it is."""
        least = self.unit.min_up_hours if self.before.running else self.unit.min_down_hours
        held = max(ceil((least - self.before.hours) / self.step), 0)
        outages = [row for row in self.sudden if self.before.running and not self.available[row]]
        return min([held, *outages])

    def loss_after(self, intervals: Variables) -> Floats:
        """`run_out` for each of these."""
        if self.run_out is None:
            return np.zeros(intervals.shape)
        return self.run_out[np.clip(intervals, 0, len(self.run_out) - 1)]

    @property
    def ramp(self) -> float:
        return (self.unit.ramp_mw_per_hour or np.inf) * self.step

    @property
    def edge(self) -> float:
        """The most output in the first and the last interval of a run."""
        return max(self.ramp, self.unit.min_load_mw)

    @property
    def available(self) -> Flags:
        return (self.high >= self.unit.min_load_mw) & (self.high > 0)


def overrides(rules: Rules) -> tuple[int, ...]:
    """The intervals whose limit a running unit cannot meet in good order, however soon it winds down."""
    found, output = list[int](), rules.before.output_mw
    for row in range(len(rules.high) if rules.before.running else 0):
        may_stop = row >= rules.held and output <= rules.edge + SLACK
        if may_stop:
            break
        output = max(output - rules.ramp, rules.unit.min_load_mw)
        if not rules.available[row]:
            return (*found, row)
        if output > rules.high[row] + SLACK:
            found.append(row)
            output = rules.high[row]
    return tuple(found)


def followed(rules: Rules, wanted: Floats) -> tuple[Floats, Flags]:
    """The output and the commitment of a unit that follows `wanted` as best it can, without foresight."""
    unit, available = rules.unit, rules.available
    outputs, on = np.zeros(len(wanted)), np.zeros(len(wanted), bool)
    # Bids round a minimum load up to whole lots, and so may start and stop a little above it.
    edge = max(rules.edge, ceil(unit.min_load_mw))
    output, running, wait = rules.before.output_mw, rules.before.running, rules.held
    needed = (wanted >= max(unit.min_load_mw, SLACK) - SLACK / 2) | (rules.low > 0)
    for row, high in enumerate(rules.high):
        falls_freely = high < output - rules.ramp - SLACK
        if running:
            may_stop = wait <= 0 and (falls_freely or output <= edge + SLACK)
            # Without a minimum load, idling is free and saves the next start, unless an outage comes first.
            until_outage = available[row:].cumprod() > 0
            idles = not unit.min_load_mw and (until_outage.all() or needed[row:][until_outage].any())
            stays = available[row] and (needed[row] or not may_stop or idles)
            least, most = 0 if falls_freely else output - rules.ramp, output + rules.ramp
        else:
            # A start is made only if what is left to deliver fills a minimum run.
            fills_a_run = needed[row : row + rules.up].all() or rules.low[row] or not unit.min_load_mw
            stays = available[row] and needed[row] and wait <= 0 and fills_a_run
            least, most = 0, edge
        wait = wait - 1 if stays == running else (rules.up if stays else rules.down) - 1
        possible = min(max(wanted[row], least, rules.low[row], unit.min_load_mw), most, high)
        running = bool(stays)
        output = running * (wanted[row] if abs(possible - wanted[row]) < SLACK else possible)
        outputs[row], on[row] = output, running
    return outputs + 0.0, on


def idling(rules: Rules, on: Flags) -> Flags:
    """`on`, and for a unit without a minimum load also the intervals in which it can idle at no cost."""
    if rules.unit.min_load_mw:
        return on
    on, available = on.copy(), rules.available
    running, wait = rules.before.running, rules.held
    for row in range(len(on)):
        starts_freely = not rules.unit.start_cost and wait <= 0
        # Near an outage, idling would put off the next start.
        on[row] |= available[row : row + rules.up + rules.down].all() and (running or starts_freely)
        wait = rules.down - 1 if running and not on[row] else wait - 1
        running = on[row]
    return on


@dataclass(frozen=True)
class Commitment:
    on: Variables
    above_least: Variables
    least: float

    def output(self, factor: float = 1, rows: int | None = None) -> Terms:
        return [(factor, self.above_least[:rows]), (factor * self.least, self.on[:rows])]

    def read(self, solution: Solution) -> tuple[Floats, Flags]:
        on = solution[self.on] > 0.5
        return np.where(on, (self.least + solution[self.above_least]).round(6), 0), on


def commit(program: Program, rules: Rules, horizon: Horizon, whole_rows: int | None = None) -> Commitment:
    """Adds the unit and its margin. Past `whole_rows` it may be partly on, which is quick and optimistic."""
    unit, before, low, high = rules.unit, rules.before, rules.low, rules.high
    rows, priced, least = len(low), len(horizon), unit.min_load_mw
    span, place = unit.capacity_mw - least, np.arange(rows)
    spread = np.zeros(rows)
    spread[:priced] = (horizon.price - horizon.power_cost) * horizon.step
    held = place < rules.held
    must_run, may_run = (low > 0) | (held & before.running), rules.available & (before.running | ~held)
    whole = True if whole_rows is None else place < whole_rows
    on = program.variables(rows, must_run, may_run, least * spread - TIE_BREAK, whole)
    above = program.variables(rows, np.maximum(low - least, 0), span, spread)
    start_cost = unit.start_cost + rules.loss_after(place + rules.up - priced)
    start = program.variables(rows, 0, 1, -start_cost * (place < priced))
    stop = program.variables(rows, 0, 1)
    was_on = program.previous(on, before.running)
    program.require([(1, start), (-1, stop), (-1, on), (1, was_on)], 0, 0)
    sudden = np.isin(place, rules.sudden)
    # A start binds the unit only until the next sudden outage.
    outages, recent = np.cumsum(sudden & ~rules.available), shifted(place, place[: rules.up])
    binding = np.where((recent != ABSENT) & (outages[recent] == outages), start[recent], ABSENT)
    program.require([(1, binding), (-1, on)], high=0)
    program.require([(1, shifted(stop, place[: rules.down])), (1, on)], high=1)
    program.require([(1, above), (-np.maximum(high - least, 0), on)], high=0)
    if span and (ramp := rules.ramp) < unit.capacity_mw:
        edge, was_above = rules.edge - least, program.previous(above, max(before.output_mw - least, 0))
        program.require([(1, above), (-1, was_above), (-ramp, on), (ramp - edge, start)], high=0)
        fall: Terms = [(-1, above), (1, was_above), (-ramp, was_on), (ramp - edge, stop)]
        program.require(fall, high=np.where(sudden, np.inf, 0))
        # Implied for whole commitments, but they cut off fractional ones: the output that is out of reach
        # so many intervals after a start, or before a stop.
        short = np.arange(span - edge, 0, -ramp)[: rules.up]
        lags = np.arange(len(short))
        rising, falling = (short[:, None], shifted(start, lags)), (short[:, None], shifted(stop, -1 - lags))
        cuts = [[rising, falling]] if 2 * len(short) <= rules.up else [[rising], [falling]]
        for lost in [] if rules.sudden else cuts:
            program.require([(1, above), (-span, on), *lost], high=0)
    return Commitment(on[:priced], above[:priced], least)


def free_range(rules: Rules, output: Floats, on: Flags, rows: int) -> tuple[Floats, Floats]:
    """Bounds around the first `rows` of a schedule, within which each interval may go its own way."""
    before, known = rules.before, len(output)
    # Where the schedule ends, the unit must still be able to go on as if it had been kept.
    outputs = np.concatenate([[before.output_mw], output, output[-1:]])
    running = np.concatenate([[before.running], on, on[-1:]])
    low, high = outputs.copy(), outputs.copy()
    for row in np.flatnonzero(on[:rows]) + 1:
        least, most = max(rules.low[row - 1], rules.unit.min_load_mw), rules.high[row - 1]
        if row == known < len(rules.low) and rules.ramp < rules.unit.capacity_mw:
            continue
        for other in (row - 1, row + 1):
            if not running[other]:
                most = min(most, rules.edge)
            elif other <= known:
                least, most = max(least, high[other] - rules.ramp), min(most, low[other] + rules.ramp)
        low[row], high[row] = min(least, outputs[row]), max(most, outputs[row])
    return low[1 : rows + 1], high[1 : rows + 1]
