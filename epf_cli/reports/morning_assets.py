"""The assets on the morning page: a few lines each for the first screen, and a section each below."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.dispatch.orders import Order
from epf_cli.dispatch.planning import AssetPlan
from epf_cli.dispatch.schedule import Horizon
from epf_cli.dispatch.state import SettledDay
from epf_cli.market.zones import Market
from epf_cli.reports.day_times import clock_times, edges
from epf_cli.reports.dispatch import asset_blocks, stored_for_later
from epf_cli.reports.report import Block, Chart, Report, Table, Text, percent, short_day
from epf_cli.reports.settlement import account, nomination_table

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_BUYING, _SELLING = -1, 1
_MOST_SPELLS = 3
"""Of one side. More of them are told as windows, which is how one thinks of a battery's day."""
_BIDS_AND_SCHEDULE = (
    "Bids let the auction choose the hours, so they can earn more than a fixed schedule. "
    "The margins below are those of the schedule."
)


@dataclass(frozen=True)
class Card:
    """What the first screen says of an asset."""

    name: str
    margin: str
    """Empty if the asset's state is unknown."""
    lines: list[tuple[str, str]]
    """Each has a few words to stress, and the rest."""


@dataclass(frozen=True)
class _Window:
    """Rows in which an asset only buys or only sells. It need not do so in all of them."""

    first: int
    end: int
    mw: Floats
    """[choice, interval], without a sign. The auction takes one choice at most."""


class _Day:
    """Words for the quantities of one delivery day."""

    def __init__(self, horizon: Horizon, market: Market) -> None:
        self.horizon, self.market = horizon, market
        self.clocks = clock_times(horizon.times, market.timezone)

    def trades(self, mw: Floats, verbs: tuple[str, str]) -> list[tuple[str, str]]:
        """A line for buying and one for selling, such as "Sold", "400 MW: 06:00 to 09:00 (1,200 MWh)"."""
        return [
            (verb, f"{_size(side * mw[side * mw > 0])}: {self._listed(_windows(mw, side))}.")
            for side, verb in zip((_BUYING, _SELLING), verbs, strict=True)
            if (side * mw > 0).any()
        ]

    def offers(self, orders: Sequence[Order], floor: float, cap: float) -> list[tuple[str, str]]:
        """A line for each side. An exclusive group is one window, in which the auction picks a block."""
        limit_orders, lines = [one for one in orders if one.group is None], []
        for side, verb in ((_BUYING, "Bids to buy"), (_SELLING, "Offers")):
            own = [one for one in orders if one.sells == (side == _SELLING)]
            if not own:
                continue
            offered = sum(np.maximum(side * one.quantity_mw, 0) for one in limit_orders)
            opposite = sum(np.maximum(-side * one.quantity_mw, 0) for one in limit_orders)
            windows = _windows(side * np.where(offered, offered, -opposite), side) if limit_orders else []
            for group in {one.group for one in own} - {None}:
                blocks = np.abs([one.quantity_mw for one in own if one.group == group])
                rows = np.flatnonzero(blocks.any(axis=0))
                windows.append(_Window(rows[0], rows[-1] + 1, blocks))
            most = sum(window.mw.max(axis=0) for window in windows)
            prices = [one.limit_price for one in own if not one.takes_any_price(floor, cap)]
            price = f"at {_range(prices, 'z.2f')} {self.market.price_unit}" if prices else "at any price"
            if 0 < len(prices) < len(own):
                price = f"partly at any price, partly {price}"
            lines.append((verb, f"up to {np.max(most):,g} MW {price}: {self._listed(windows)}."))
        return lines

    def table(self, title: str, mw: Floats) -> list[Block]:
        """A row for each spell of buying or selling, in the order of the day."""
        rows = [
            {
                "side": name,
                "from": self.clocks[first],
                "until": self.clocks[end],
                "MW": _range(side * mw[first:end], ",.1f"),
                "MWh": side * mw[first:end].sum() * self.horizon.step,
                "price": np.average(self.horizon.price[first:end], weights=mw[first:end]),
                "row": first,
            }
            for side, name in ((_BUYING, "buy"), (_SELLING, "sell"))
            for first, end in edges(side * mw > 0)
        ]
        if not rows:
            return []
        table = pd.DataFrame(rows).sort_values("row").drop(columns="row")
        return [Table(title, table, {"MWh": ",.1f", "price": "z.1f"})]

    def _listed(self, windows: Sequence[_Window]) -> str:
        """Only a window that is filled from end to end goes without the word "within"."""
        return ", ".join(
            f"{'' if one.mw[:, one.first : one.end].all() else 'within '}"
            f"{self.clocks[one.first]} to {self.clocks[one.end]} "
            f"({_range(one.mw.sum(axis=1) * self.horizon.step, ',.0f')} MWh)"
            for one in sorted(windows, key=lambda one: one.first)
        )


def _windows(mw: Floats, side: int) -> list[_Window]:
    """The spells of one side. If there are many, those with no opposite trade between them are joined."""
    spells, spans = edges(side * mw > 0), list[list[int]]()
    for first, end in spells:
        if spans and len(spells) > _MOST_SPELLS and not mw[spans[-1][1] : first].any():
            spans[-1][1] = end
        else:
            spans.append([first, end])
    rows = np.arange(len(mw))
    return [_Window(first, end, side * mw[None] * (first <= rows) * (rows < end)) for first, end in spans]


def _range(values: Sequence[float] | Floats, digits: str) -> str:
    return " to ".join(dict.fromkeys(format(value, digits) for value in (min(values), max(values))))


def _size(mw: Floats) -> str:
    return f"{'up to ' if mw.min() < mw.max() else ''}{round(mw.max(), 1):,g} MW"


def offer_card(plan: AssetPlan) -> Card:
    """Before the results: the bids, or the schedule of an asset that has none."""
    market, usual = plan.asset.market, plan.first_day.usual_mw
    day = _Day(plan.horizon[: len(usual)], market)
    if not plan.start.is_known:
        return Card(plan.asset.name, "", [("No bids", "until its state is given.")])
    if plan.orders is None:
        lines = [("No bids", "are written."), *day.trades(usual, ("Would buy", "Would sell"))]
    else:
        floor, cap = plan.prices.auction.floor, plan.prices.auction.cap
        lines = day.offers(plan.orders, floor, cap) or [("Stays off.", "There is nothing to bid.")]
        # An asset that buys too fills its card already. Its section has a table of the likely day.
        if len(lines) == 1 and any(one.sells and one.limit_price > floor for one in plan.orders):
            lines.append(("", _likely_sale(plan, day)))
    if reason := stored_for_later(plan):
        lines.append(("", reason))
    margin = f"{plan.first_day.expected_margin:z,.0f} {market.currency} on {plan.prices.day:%a}"
    return Card(plan.asset.name, margin, lines)


def _likely_sale(plan: AssetPlan, day: _Day) -> str:
    sold = [rest for _, rest in day.trades(plan.first_day.usual_mw, ("buys", "sells"))]
    words = f"At the expected prices it sells {sold[0] if sold else 'nothing.'}"
    if not plan.prices.has_bands:
        return words
    return f"{words} Chance of selling: {percent((plan.first_day.possible_mw > 0).any(axis=1).mean())}."


def result_card(settled: SettledDay) -> Card:
    """After the results: what was accepted, what to nominate, and what that leaves to trade intraday."""
    market = settled.asset.market
    day = _Day(settled.horizon, market)
    lines = day.trades(settled.traded_mw, ("Bought", "Sold")) or [("Nothing was accepted.", "")]
    if settled.open_mw.any():
        output = day.trades(settled.delivered.output_mw, ("Nominate a draw of", "Nominate"))
        lines += output or [("Nominate", "nothing.")]
        lines += day.trades(-settled.open_mw, ("Buy intraday", "Sell intraday"))
    else:
        lines.append(("Nominate", "just that." if settled.traded_mw.any() else "nothing."))
    margin = f"{settled.margins.sum():z,.0f} {market.currency} on {settled.entry.day:%a}"
    return Card(settled.asset.name, margin, lines)


def asset_section(plan: AssetPlan | None, settled: SettledDay | None, has_results: bool) -> list[Block]:
    """The day that the first screen tells of comes first. Before the results, `settled` is today."""
    coming: list[Block] = []
    traded: list[Block] = []
    if plan:
        usual = plan.first_day.usual_mw
        title = f"{short_day(plan.prices.day)} at the expected prices"
        coming = _Day(plan.horizon[: len(usual)], plan.asset.market).table(title, usual)
        if plan.orders:
            coming.append(Text(_BIDS_AND_SCHEDULE))
        # The table has taken the place of the first block, which tells the same spells in a sentence.
        coming += [block for block in asset_blocks(plan)[1:] if not isinstance(block, Chart)]
    if settled:
        told = Text(f"{short_day(settled.entry.day)}: {' '.join(account(settled))}")
        traded = [*nomination_table(settled), told]
    if has_results:
        return [Chart("", partial(_chart, plan, settled)), *traded, *coming]
    return [*([Chart("", partial(_chart, plan, None))] if plan else []), *coming, *traded]


def together(schedule: Report | None, plans: Mapping[str, AssetPlan]) -> list[Block]:
    """The blocks of the schedules' report that are not about one asset."""
    if schedule is None:
        return []
    start_of_assets = schedule.blocks.index(asset_blocks(next(iter(plans.values())))[0])
    return [*schedule.blocks[1:start_of_assets], schedule.blocks[-1]]


def _chart(plan: AssetPlan | None, settled: SettledDay | None) -> "Figure":
    """It opens on its first day, and zooms out to the week. A day with bids shows what they would trade."""
    from epf_cli.reports import plots

    prices, outputs = {}, []
    if settled:
        market, first_day = settled.asset.market, settled.horizon
        prices["auction's price"] = pd.Series(first_day.price, first_day.times)
        outputs.append(pd.Series(settled.delivered.output_mw, first_day.times))
    if plan:
        market, usual, week = plan.asset.market, plan.first_day.usual_mw, plan.horizon
        first_day = settled.horizon if settled else week[: len(usual)]
        prices["expected price"] = pd.Series(week.price, week.times)
        outputs.append(pd.Series([*usual, *plan.schedule.output_mw[len(usual) :]], week.times))
    plot = plots.output_under_price(prices, outputs, market.price_unit, market.timezone)
    return plot.update_layout(xaxis_range=list(plots.position([first_day.times[0], first_day.end])))
