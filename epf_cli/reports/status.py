"""How fresh the inputs are and how good the forecasts have been, for `epf status` and the morning page."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.data.view import View, hours_overdue, last_outlook_issued, outlook_columns
from epf_cli.evaluation.live import RECORD_DAYS, Record
from epf_cli.features.selection import driver_of
from epf_cli.forecasting.doubts import doubts_leant_on
from epf_cli.forecasting.freshness import DROPPED, LATE, days_overdue
from epf_cli.market import clock
from epf_cli.market.clock import DAY, HOUR
from epf_cli.market.zones import Market
from epf_cli.reports.report import Block, Report, Table, Text
from epf_cli.reports.settlement import earnings_blocks, earnings_summary

if TYPE_CHECKING:
    from epf_cli.dispatch.earnings import Earnings

_ENDINGS = {0: "went well", 3: "wrote its page, with warnings"}
# Fuels have no close on weekends and holidays.
_ALLOWED = {Kind.PRICE.value: 0 * DAY, Kind.FUEL.value: 7 * DAY}
_OUTLOOKS = "outlooks issued"


@dataclass(frozen=True)
class Status:
    known: View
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
    market, known = status.known.market, status.known
    blocks: list[Block] = [Text(f"The cache is {status.cache}. Archived forecasts: {status.forecasts:,}.")]
    if status.inputs.empty:
        blocks.append(Text(f"It has no data for {market.name}. Begin with epf fetch or epf import."))
    else:
        blocks.append(inputs_table(status.inputs, known, "%Y-%m-%d %H:%M"))
    blocks.append(Text(f"\n{_last_run(status.last_run, market)}\n"))
    blocks += record_blocks(status.record, market.price_unit)
    if status.earnings:
        blocks += [Text(""), *earnings_blocks(status.earnings, market.currency)]
    if status.probes:
        rows = [(one["source"], one["host"], "fails" if one["fault"] else "answers") for one in status.probes]
        blocks.append(Table("Sources", pd.DataFrame(rows, columns=["source", "host", "state"])))
    if status.warnings:
        blocks.append(Table("", pd.DataFrame({"Warnings": status.warnings}), page_only=True))
    summary = {"market": market.name} | vars(status) | {"record": record_summary(status.record)}
    del summary["known"]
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
            *([f"Page: {run['page']}"] if run["page"] else []),
            f"Log: {run['log']}",
        ]
    )


def inputs_table(held: pd.DataFrame, known: View, time_format: str) -> Table:
    """A row stands for several columns. It is not called up to date if one of them is late or doubted."""
    states = held["hours_behind"].map(_state)
    faults = held["input"].map(_faults_by_input(known))
    rows = held.drop(columns="hours_behind").assign(
        state=states.mask(faults.notna() & ~is_late(held), faults)
    )
    return Table("", rows.rename(columns={"first": "from"}), {"from": "%Y-%m-%d", "until": time_format})


def _faults_by_input(known: View) -> dict[str, str]:
    faults: dict[str, list[str]] = {}
    for column in known.columns:
        kind, hours = kind_of(column).value, hours_overdue(known, column) or 0
        allowed = 0 * DAY if column in known.declared else _ALLOWED.get(kind, LATE)
        if allowed < hours * HOUR < DROPPED:
            faults.setdefault(kind, []).append(f"{column} is {_state(hours)}")
    if days_overdue(known):
        faults.setdefault(Kind.PRICE.value, ["incomplete"])
    for driver in sorted(set(map(driver_of, outlook_columns(known))), key=str):
        columns = [column for column in outlook_columns(known) if driver_of(column) == driver]
        if (issued := last_outlook_issued(known, columns, DROPPED)) and known.issued - issued > LATE:
            faults.setdefault(_OUTLOOKS, []).append(f"{driver or columns[0]} is stale")
    for doubt in doubts_leant_on(known):
        kind = _OUTLOOKS if doubt.issued else kind_of(doubt.column).value
        faults.setdefault(kind, []).append("partly set aside")
    return {
        kind: lines[0] + (", among others" if len(set(lines)) > 1 else "") for kind, lines in faults.items()
    }


def is_late(held: pd.DataFrame) -> pd.Series:
    """For each row of a coverage table, whether it lags by more than is everyday."""
    return held["hours_behind"].astype(float) > held["input"].map(
        lambda name: _ALLOWED.get(name, LATE) / HOUR
    )


def late_inputs(held: pd.DataFrame, however_old: bool = False) -> list[str]:
    """A sentence for each input that is late in all its sources. One that is very old counts as dropped."""
    lags = held.groupby("input", sort=False, as_index=False)["hours_behind"].min()
    return [
        f"Stale input: {name}, {_state(hours)}."
        for name, hours in lags[is_late(lags)].itertuples(index=False)
        if however_old or name == Kind.PRICE.value or hours * HOUR < DROPPED
    ]


def _state(hours_behind: int) -> str:
    if not hours_behind:
        return "up to date"
    return f"{hours_behind} h behind" if hours_behind < 48 else f"{hours_behind // 24:,} days behind"


def record_blocks(record: Record | None, unit: str) -> list[Block]:
    if record is None:
        return [Text(f"No forecast was issued for the last {RECORD_DAYS} days that have prices.")]
    overall, by_lead = record.overall, record.by_lead_day
    rows = by_lead[["lead_day", "mae", "naive_mae", "coverage_80"]].set_axis(
        ["lead day", "mean error", "naive's", "in 80% band"], axis="columns"
    )
    return [
        Text(
            f"On {record.days} of the last {RECORD_DAYS} days, as issued, {record.model} was off by "
            f"{overall['mae']:.1f} {unit} on average: {overall['rmae']:.2f} times the error of naive, the "
            f"same hour last week. The 80% band held {overall['coverage_80']:.0%} of prices."
        ),
        Table("", rows, {"mean error": ".1f", "naive's": ".1f", "in 80% band": ".0%"}),
    ]


def record_summary(record: Record | None) -> dict[str, Any] | None:
    if record is None:
        return None
    return {"days": record.days, **record.overall, "by_lead_day": record.by_lead_day, "drift": record.drift}
