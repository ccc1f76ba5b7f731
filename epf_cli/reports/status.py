"""The report of `epf status`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from epf_cli.evaluation.live import Record
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.reports.inputs import inputs_table
from epf_cli.reports.record import record_blocks, record_summary
from epf_cli.reports.report import Block, Report, Table, Text
from epf_cli.reports.settlement import earnings_blocks, earnings_summary

if TYPE_CHECKING:
    from epf_cli.dispatch.earnings import Earnings

_ENDINGS = {0: "went well", 3: "wrote its page, with warnings"}


@dataclass(frozen=True)
class Status:
    market: Market
    cache: Path
    inputs: pd.DataFrame
    forecasts: int
    """How many are archived."""
    last_run: dict[str, Any] | None
    record: Record | None
    earnings: "Earnings | None"
    probes: list[dict[str, Any]]
    warnings: list[str]


def status_report(status: Status) -> Report:
    """The caller prints the warnings. Only a source that does not answer counts as stale."""
    market = status.market
    blocks: list[Block] = [Text(f"The cache is {status.cache}. Archived forecasts: {status.forecasts:,}.")]
    if status.inputs.empty:
        blocks.append(Text(f"It has no data for {market.name}. Begin with epf fetch or epf import."))
    else:
        blocks.append(inputs_table("", status.inputs, "%Y-%m-%d %H:%M"))
    blocks.append(Text(f"\n{_last_run(status.last_run, market)}\n"))
    blocks += record_blocks(status.record, market.price_unit)
    if status.earnings:
        blocks += [Text(""), *earnings_blocks(status.earnings, market.currency)]
    if status.probes:
        rows = [(one["source"], one["host"], "fails" if one["fault"] else "answers") for one in status.probes]
        blocks.append(Table("Sources", pd.DataFrame(rows, columns=["source", "host", "state"])))
    if status.warnings:
        blocks.append(Table("", pd.DataFrame({"Warnings": status.warnings}), page_only=True))
    summary = vars(status) | {"market": market.name, "record": record_summary(status.record)}
    summary["earnings"] = earnings_summary(status.earnings)
    faults = tuple(f"{one['source']}: {one['fault']}" for one in status.probes if one["fault"])
    return Report(f"Status of {market.name}", blocks, summary, faults)


def _last_run(run: dict[str, Any] | None, market: Market) -> str:
    if run is None:
        return "No run has been made yet."
    ending = f"{_ENDINGS.get(run['exit_code'], 'failed')} (exit code {run['exit_code']})"
    return "\n".join(
        [
            f"The last run, {clock.describe(run['ended'], market.timezone)}, {ending}.",
            *(f"  {problem}" for problem in run["problems"]),
            *[f"Page: {run['page']}"] * bool(run["page"]),
            f"Log: {run['log']}",
        ]
    )
