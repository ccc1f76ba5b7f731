"""Doubts in words: the figures in a reason, the sentences of a warning, and the table of `epf vouch`."""

from collections.abc import Iterable, Sequence

import pandas as pd

from epf_cli.data.column import Doubt
from epf_cli.market import clock
from epf_cli.market.zones import Market

_MOST_SENTENCES, _MOST_COLUMNS = 6, 3
_LARGEST_FACTOR_AS_PERCENT = 2.5


def figure(value: float) -> str:
    # Adding zero turns -0.0 into 0.0.
    return f"{value + 0:,.0f}" if abs(value) >= 100 else f"{value + 0:.3g}"


def times_off(factor: float) -> str:
    """A ratio in words.

    >>> times_off(0.66), times_off(1004)
    ('about 34% too low', 'about 1,000 times too high')
    """
    side, size = ("high", factor) if factor > 1 else ("low", 1 / factor)
    if size < _LARGEST_FACTOR_AS_PERCENT:
        return f"about {abs(factor - 1):.0%} too {side}"
    return f"about {figure(float(f'{size:.2g}'))} times too {side}"


def doubts_table(doubts: Iterable[Doubt]) -> pd.DataFrame:
    """`column, issued, start, end, hours, reason`, oldest first. Only outlooks have `issued`."""
    rows = [
        (
            one.column,
            one.issued,
            *map(clock.hour_start, (one.start, one.end)),
            one.end - one.start,
            one.reason,
        )
        for one in sorted(doubts, key=lambda one: (one.start, one.column))
    ]
    table = pd.DataFrame(rows, columns=["column", "issued", "start", "end", "hours", "reason"])
    return table.astype(dict.fromkeys(("issued", "start", "end"), "datetime64[us, UTC]"))


def doubt_sentences(doubts: Iterable[Doubt], market: Market) -> list[str]:
    """A sentence for each column and each outlook, newest first, with the command that overrules it."""
    groups: dict[object, list[Doubt]] = {}
    for doubt in sorted(doubts, key=lambda one: (one.issued is not None, one.start), reverse=True):
        groups.setdefault(doubt.issued or doubt.column, []).append(doubt)
    sentences = [_sentence(group, market) for group in groups.values()]
    if len(sentences) > _MOST_SENTENCES + 1:
        more = len(sentences) - _MOST_SENTENCES
        sentences[_MOST_SENTENCES:] = [
            f"{more} more were set aside. List them: epf vouch --market {market.name}"
        ]
    return sentences


def _sentence(doubts: Sequence[Doubt], market: Market) -> str:
    newest, timezone = doubts[0], market.timezone
    columns = list(dict.fromkeys(doubt.column for doubt in doubts))
    if newest.issued:
        names = ", ".join(columns[:_MOST_COLUMNS])
        if len(columns) > _MOST_COLUMNS:
            names += f" and {len(columns) - _MOST_COLUMNS} more"
        what = f"outlook of {names}, issued {clock.describe(newest.issued, timezone)}. It {newest.reason}"
        first = last = clock.market_day(newest.issued, timezone)
    else:
        # The command must accept only what the sentence describes.
        chain = [newest]
        for earlier in doubts[1:]:
            if earlier.end >= chain[-1].start and earlier.reason == newest.reason:
                chain.append(earlier)
        start, end = clock.hour_start(chain[-1].start), clock.hour_start(newest.end)
        hours, others = newest.end - chain[-1].start, len(doubts) - len(chain)
        span = f"from {clock.describe(start, timezone)} to {clock.describe(end, timezone)}"
        what = f"{newest.column}, {hours:,} {'hours' if hours > 1 else 'hour'} {span}. It {newest.reason}"
        if others:
            what += f" (epf vouch lists {others} earlier {'stretches' if others > 1 else 'stretch'} too)"
        first, last = clock.market_day(start, timezone), clock.market_day(end - clock.HOUR, timezone)
    days = f"--from {first} --to {last}" if last > first else f"--from {first}"
    name = "outlook" if newest.issued else newest.column
    command = f"epf vouch {name} --market {market.name} {days}"
    return f"Not credible, and set aside: {market.name}'s {what}. If it is right: {command}"
