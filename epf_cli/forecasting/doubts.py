"""Which of the values that were set aside bear on a forecast.

A model copes well with a gap in an older day, and a warning that comes every other morning is not read. So a
forecast warns only of values that it leans on. `epf status` lists the other recent ones.
"""

from datetime import timedelta

import numpy as np

from epf_cli.data.catalogue import FORECAST_OF, Kind, kind_of
from epf_cli.data.column import Doubt
from epf_cli.data.credibility.wording import doubt_sentences
from epf_cli.data.inputs import PRICE, Input
from epf_cli.data.view import View, last_outlook_issued, narrowed, unreadable_neighbours
from epf_cli.features.selection import driver_of
from epf_cli.models.base import Model

# All spans are in hours, and count back from the forecast's first midnight.
_WEEK, _RECENT = 7 * 24, 14 * 24
# Load, generation and weather lag, so at the issue their newest values are those of the last two days.
_NEWEST = 2 * 24
# A gap in older values matters only if it takes this many of the recent hours.
_LONG_GAP_IN_PRICES, _LONG_GAP = 23, 3 * 24
_SUPERSEDED_AFTER = timedelta(hours=12)


def recent_doubts(known: View) -> list[Doubt]:
    """The doubts about the last two weeks, and about outlooks that no later one has superseded."""
    return [
        doubt
        for doubt in known.doubts
        if (not _is_superseded(doubt, known) if doubt.issued else doubt.end > known.start - _RECENT)
    ]


def doubts_leant_on(known: View) -> list[Doubt]:
    """The recent doubts that bear on a forecast whose model reads their columns."""
    recent = [doubt for doubt in recent_doubts(known) if not _is_only_a_stand_in(doubt, known)]

    def is_missed(column: str) -> bool:
        gaps = [doubt for doubt in recent if doubt.column == column and not doubt.issued]
        # Models read each of last week's prices, and nothing else can stand in for a user's own input.
        newest = _WEEK if column == "price" or column in known.declared else _NEWEST
        hours = sum(gap.end - max(gap.start, known.start - _RECENT) for gap in gaps)
        is_long = hours >= (_LONG_GAP_IN_PRICES if column == "price" else _LONG_GAP)
        return is_long or any(gap.end > known.start - newest for gap in gaps)

    return [doubt for doubt in recent if doubt.issued or is_missed(doubt.column)]


def doubts_abroad(neighbour: View) -> list[Doubt]:
    """A neighbour counts for less: only its newest prices matter, and an outlook that is lost for days."""
    return [
        doubt
        for doubt in recent_doubts(neighbour)
        if (doubt.issued and doubt.end - doubt.start >= _LONG_GAP)
        or (kind_of(doubt.column) in (Kind.PRICE, Kind.EXAA) and doubt.end > neighbour.start - _NEWEST)
    ]


def doubt_warnings(known: View, model: Model) -> list[str]:
    """A sentence for each of the zone's own inputs that lacked values on which this model leans."""
    if model.reads_only_prices:
        known = narrowed(known, [PRICE])
    doubts = (one for one in doubts_leant_on(known) if _reads(model, one, known))
    return doubt_sentences(doubts, known.market) + model.input_warnings(known)


def neighbour_warnings(known: View, model: Model) -> list[str]:
    """The same for the neighbours' inputs, and a sentence for each neighbour whose files are damaged."""
    sentences = list(unreadable_neighbours(known))
    for zone, neighbour in () if model.reads_only_prices else known.neighbours.items():
        doubts = (one for one in doubts_abroad(neighbour) if _reads(model, one, neighbour, zone))
        sentences += doubt_sentences(doubts, neighbour.market)
    return sentences


def _reads(model: Model, doubt: Doubt, known: View, zone: str = "") -> bool:
    """Whether the model reads the doubted column, or would have read it."""
    if Input(doubt.column, zone, is_outlook=bool(doubt.issued)) in (PRICE, *model.plan.inputs):
        return True
    if model.reads_only_prices:
        return False
    # A model does not select an input that has lost too much, so that one is not among those used.
    kind = kind_of(doubt.column)
    if kind is Kind.EXAA:
        return doubt.end > known.start
    if zone:
        return False
    if doubt.column in known.declared or kind is Kind.FUEL:
        return True
    if doubt.issued:
        return driver_of(doubt.column) in model.outlooks_wanted
    return doubt.column in model.inputs_wanted or (
        kind is Kind.DAY_AHEAD_FORECAST and doubt.end > known.start
    )


def _is_only_a_stand_in(doubt: Doubt, known: View) -> bool:
    """Whether this is a day-ahead forecast of past hours, which have been measured since."""
    measured = next((name for name, forecast in FORECAST_OF.items() if forecast == doubt.column), None)
    if doubt.issued or measured is None or measured not in known.columns:
        return False
    return not np.isnan(known.at(measured, np.arange(doubt.start, doubt.end))).any()


def _is_superseded(doubt: Doubt, known: View) -> bool:
    assert doubt.issued
    newer = last_outlook_issued(known, [doubt.column], known.issued - doubt.issued + _SUPERSEDED_AFTER)
    return newer is not None and newer >= doubt.issued + _SUPERSEDED_AFTER
