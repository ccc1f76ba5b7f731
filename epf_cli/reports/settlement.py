"""What the auction accepted, what to nominate, and what the last days have earned."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epf_cli.reports.day_times import clock_times, spells
from epf_cli.reports.report import Block, Report, Table, Text, counted, short_day

if TYPE_CHECKING:
    from epf_cli.dispatch.earnings import Earnings
    from epf_cli.dispatch.state import SettledDay

STATE_SOURCES = {
    "dated": "That is its file's [state].",
    "undated": "That state has no date: it is the file's [state] or the default, since the book gives none.",
    "carried over": "That follows from the day before in the book.",
    "unknown": "That is a guess, since its state is unknown.",
}


def settlement_report(days: Sequence["SettledDay"], stale: Sequence[str] = ()) -> Report:
    """The first block is the verdict."""
    market, day, own = days[0].asset.market, days[0].entry.day, [_summary(one) for one in days]
    rows = pd.DataFrame(own)[["unit", "sold_mwh", "bought_mwh", "open_mwh", "margin"]]
    total = rows.drop(columns="unit").sum(skipna=False).to_dict()
    left = f" {total['open_mwh']:,.1f} MWh are left open." if total["open_mwh"] else ""
    worth = (
        ""
        if np.isnan(total["margin"])
        else f", for a margin of {total['margin']:z,.0f} {market.currency} on that day"
    )
    volumes = f"{total['sold_mwh']:,.0f} MWh were sold and {total['bought_mwh']:,.0f} bought"
    verdict = f"For {short_day(day)}, {volumes}{worth}.{left}"
    headings = ["asset", "sold, MWh", "bought", "open", "margin"]
    formats = dict.fromkeys(headings[1:4], "z,.1f") | {"margin": "z,.0f"}
    blocks: list[Block] = [Text(verdict), Table("", rows.set_axis(headings, axis="columns"), formats)]
    for one in days:
        blocks += [Text(" ".join(account(one))), *nomination_table(one)]
    if any(one.entry.traded_mw is None and one.entry.orders for one in days):
        blocks.append(
            Text(
                "An exchange can reject a block that is in the money. "
                "Give its own result with epf settle --traded."
            )
        )
    problems = [*(one.start.problem for one in days if not one.start.is_known), *stale]
    problems += [line for one in days for line in one.delivered.problems]
    problems += [
        f"{one.asset.name} is settled on the production that the book has. {one.asset.table_fault}"
        for one in days
        if one.asset.table_fault
    ]
    if np.isnan(total["margin"]):
        problems.append(f"The prices of {day} are missing or doubted, so there is no margin.")
    summary = {"market": market.name, "day": day, "currency": market.currency, **total, "assets": own}
    return Report(f"Settlement of {day} in {market.name}", blocks, summary, tuple(problems))


def _summary(day: "SettledDay") -> dict[str, Any]:
    step, keys = day.horizon.step, day.asset.description.state_keys if day.asset.has_state else ()
    return {
        "unit": day.asset.name,
        "source": "cleared" if day.entry.traded_mw is None else "exchange",
        "sold_mwh": np.maximum(day.traded_mw, 0).sum() * step,
        "bought_mwh": np.maximum(-day.traded_mw, 0).sum() * step,
        "open_mwh": np.abs(day.open_mw).sum() * step,
        "margin": day.margins.sum(),
        "state": {"time": day.start.time, "source": day.start.source} | day.start.state.as_dict(keys),
        "state_after": day.state_after.as_dict(keys),
        "notes": day.delivered.notes,
    }


def account(day: "SettledDay") -> list[str]:
    clocks = clock_times(day.horizon.times, day.asset.market.timezone)
    sides = {"sold": day.traded_mw > 0, "bought": day.traded_mw < 0}
    trades = "; ".join(f"{verb} {spells(rows, clocks)}" for verb, rows in sides.items() if rows.any())
    source = "our clearing of its bids" if day.entry.traded_mw is None else "the exchange's result"
    lines = [f"By {source}, {day.asset.name} {trades or 'traded nothing'}."]
    for verb, open_mw in {"Buy": day.open_mw, "Sell": -day.open_mw}.items():
        if (rows := open_mw > 0).any():
            lines.append(
                f"{verb} {open_mw[rows].sum() * day.horizon.step:,.1f} MWh intraday, {spells(rows, clocks)}."
            )
    if day.asset.has_state:
        state = day.start.state.as_dict(day.asset.description.state_keys)
        values = ", ".join(f"{key} = {value:g}" for key, value in state.items() if key != "on")
        lines.append(f"It starts the day with {values}. {STATE_SOURCES[day.start.source]}")
    return [*lines, *day.delivered.notes]


def nomination_table(day: "SettledDay") -> list[Block]:
    """A row for each stretch of the day in which the quantities stay the same, and are not all zero."""
    clocks = np.array(clock_times(day.horizon.times, day.asset.market.timezone))
    mw = pd.DataFrame({"traded, MW": day.traded_mw, "nominate": day.delivered.output_mw, "open": day.open_mw})
    firsts = np.flatnonzero((mw != mw.shift()).any(axis="columns"))
    rows = pd.DataFrame({"from": clocks[firsts], "until": clocks[[*firsts[1:], len(mw)]]}, firsts).join(mw)
    if (rows := rows[rows[list(mw)].any(axis="columns")]).empty:
        return []
    title = f"To nominate for {day.asset.name}, {short_day(day.entry.day)}, with selling positive"
    return [Table(title, rows, dict.fromkeys(mw, "z,.1f"), page_only=True)]


def earnings_blocks(earnings: "Earnings | None", currency: str) -> list[Block]:
    if earnings is None:
        return []
    rows, summary = earnings.assets, earnings_summary(earnings) or {}
    share = (
        "" if np.isnan(summary["share"]) else f": {summary['share']:.1%} of what perfect foresight would have"
    )
    days = counted(int(rows["days"].max()), "booked day")
    span = f"On {days} from {short_day(earnings.first)} to {short_day(earnings.last)}"
    formats = {"margin": "z,.0f", "perfect foresight": "z,.0f", "share": ".1%"}
    return [
        Text(f"{span}, the assets earned {summary['margin']:z,.0f} {currency}{share}."),
        Table("", rows.rename(columns={"perfect_foresight": "perfect foresight"}), formats),
    ]


def earnings_summary(earnings: "Earnings | None") -> dict[str, Any] | None:
    if earnings is None:
        return None
    margin, perfect = earnings.assets[["margin", "perfect_foresight"]].sum(skipna=False)
    figures = {
        "margin": margin,
        "perfect_foresight": perfect,
        "share": margin / perfect if perfect > 0 else np.nan,
    }
    return {"from": earnings.first, "to": earnings.last, **figures, "assets": earnings.assets}
