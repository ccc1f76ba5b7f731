"""The report on a fetch."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from epf_cli.data.column import Doubt
from epf_cli.data.credibility.wording import doubt_sentences
from epf_cli.market.zones import Market
from epf_cli.reports.report import Block, Report, Table, Text
from epf_cli.sources.services.jobs import Outcome

_MOST_FAULTS, _MOST_NOTES = 2, 5
_SHOWN = ["source", "status", "requests", "new", "replaced", "newest"]


def fetch_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row a source."""
    table = pd.DataFrame(
        {
            "source": outcome.source,
            "status": outcome.status,
            "requests": outcome.requests,
            **asdict(outcome.change),
            "newest": outcome.newest,
            "host": outcome.host,
            "licence": "\n".join(outcome.licences),
            "faults": "\n".join(outcome.faults),
            "notes": "\n".join(outcome.notes),
            "market": outcome.market,
        }
        for outcome in outcomes
    )
    return table.astype({"newest": "datetime64[us, UTC]"})


def fault_lines(outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    """A line for each source that failed, in whole or in part. A neighbour's failure is no fault."""
    lines = []
    for outcome in outcomes:
        if outcome.faults and not outcome.is_neighbour:
            failed = "failed in part" if outcome.delivered else "failed"
            lines.append(f"{outcome.source} {failed}. {_first(outcome.faults, _MOST_FAULTS)}")
    return tuple(lines)


def fetch_report(
    outcomes: Sequence[Outcome], market: Market, doubts: Sequence[Doubt], problems: Sequence[str]
) -> Report:
    asked = [one for one in outcomes if not one.is_neighbour]
    neighbours = [one for one in outcomes if one.is_neighbour]
    table = fetch_table(asked)
    blocks: list[Block] = [Table("", table[_SHOWN]), Text("")]
    blocks += [Text(f"{one.source}: {_first(one.notes, _MOST_NOTES)}") for one in asked if one.notes]
    blocks += map(Text, neighbour_lines(neighbours))
    blocks += [Text(f"Licence of {source}: {terms}") for source, terms in credits(outcomes).items()]
    summary = {
        "market": market.name,
        "sources": table,
        "neighbours": fetch_table(neighbours) if neighbours else [],
    }
    stale, warnings = (*fault_lines(outcomes), *problems), tuple(doubt_sentences(doubts, market))
    return Report(f"Fetched for {market.name}", blocks, summary, stale, warnings=warnings)


def credits(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """The terms of each source that delivered, as they hold for the first market that it served."""
    found: dict[str, str] = {}
    for one in outcomes:
        if one.delivered:
            found.setdefault(one.source, " Its reply states: ".join(one.licences))
    return found


def neighbour_lines(neighbours: Sequence[Outcome]) -> list[str]:
    """Which neighbours came, and what is still to come of them."""
    came = dict.fromkeys(one.market for one in neighbours if one.delivered)
    lines = [f"Neighbours fetched: {', '.join(came)}."] if came else []
    for source in dict.fromkeys(one.source for one in neighbours):
        if behind := [one for one in neighbours if one.source == source and one.status != "ok"]:
            cause = next((one.faults[0] for one in behind if one.faults), "The time for them ran out.")
            zones = ", ".join(one.market for one in behind)
            lines.append(f"Still to come from {source} for {zones}, which is no fault. {cause}")
    return lines


def _first(lines: Sequence[str], count: int) -> str:
    return " ".join(lines[:count]) + (f" And {len(lines) - count} more." if len(lines) > count else "")
