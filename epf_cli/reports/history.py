"""Reports on what has come into the cache, what was taken back, and what is set aside."""

from collections.abc import Sequence

import pandas as pd

from epf_cli.cache.history import LOST, CacheHistory, Import
from epf_cli.data.column import Doubt
from epf_cli.data.credibility.wording import doubts_table
from epf_cli.market.zones import Market
from epf_cli.reports.report import Block, Report, Table, Text, counted

_SHOWN = ["number", "time", "market", "kind", "origin", "new", "replaced", "undone"]
_MOST_ROWS = 40


def history_table(history: CacheHistory, market: str | None) -> pd.DataFrame:
    entries = history.entries[_SHOWN]
    if market:
        entries = entries[(entries["market"] == market) | (entries["kind"] == LOST)]
    return entries.reset_index(drop=True)


def history_report(table: pd.DataFrame) -> Report:
    blocks: list[Block] = [Text("Nothing has been imported or fetched since the history began.")]
    if len(table):
        # Daily fetches would soon push the imports, which can be undone, out of sight.
        kinds = table.groupby(table["kind"] == Import.kind)
        blocks = _last_rows(table, kinds.tail(_MOST_ROWS // 2))
    return Report("History", blocks, {"entries": table})


def undo_report(entry: pd.Series) -> tuple[pd.DataFrame, Report]:
    table = pd.DataFrame([entry[_SHOWN[:-1]]])
    text = "Entry {number} was taken back from {market}: the {kind} of {origin}.".format(**entry)
    return table, Report("Undone", [Text(text)], entry[_SHOWN[:-1]].to_dict())


def doubts_report(
    doubts: Sequence[Doubt], market: Market, vouched_as: int | None
) -> tuple[pd.DataFrame, Report]:
    """`vouched_as` is the entry of the history in which these have just been accepted."""
    table = doubts_table(doubts)
    blocks: list[Block] = [Text("Nothing is set aside.")]
    if len(table):
        blocks = _last_rows(table, table.tail(_MOST_ROWS))
    title = f"Set aside in {market.name}"
    if vouched_as:
        title = f"Vouched for in {market.name}"
        blocks.append(Text(f"These values now count. To take that back: epf undo {vouched_as}"))
    return table, Report(title, blocks, {"market": market.name, "number": vouched_as, "doubts": table})


def _last_rows(table: pd.DataFrame, shown: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = [Table("", shown.dropna(how="all", axis="columns"))]
    if len(shown) < len(table):
        blocks.append(
            Text(f"{counted(len(table) - len(shown), 'earlier row')} not shown; -o FILE writes them all.")
        )
    return blocks
