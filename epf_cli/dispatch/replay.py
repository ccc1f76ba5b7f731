"""What assets would have earned on past forecasts, against what they could have earned.

Each morning a schedule, or a set of bids, is made on the newest forecast. Only its first day is kept, and is
paid the real prices. The next morning starts from the state in which that day left the asset.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd

from epf_cli.cache.settings import Exchange
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, published_at
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.bidding import within_groups
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.orders import accepted, orders_table
from epf_cli.dispatch.prices import Prices, require_bids
from epf_cli.dispatch.schedule import Horizon, Schedule
from epf_cli.errors import BadInputError
from epf_cli.market import clock
from epf_cli.market.auction import gate_closure, issue_moment
from epf_cli.market.zones import Market
from epf_cli.progress import Progress, no_progress

PERFECT = "perfect foresight"
WITH_BIDS = " with bids"


@dataclass(frozen=True)
class Replayed:
    assets: Sequence[Asset]
    table: pd.DataFrame
    """`model`, `time`, `output_mw`, `on`, `start`, `price`, `marginal_cost`, `margin` and `asset`."""
    bids: pd.DataFrame | None
    minutes: int
    costs: dict[str, dict[date, Cost]]
    """By asset, for each day that was replayed."""
    left_out: dict[date, str]
    """The other days, and why."""
    older_forecasts: dict[str, int]
    """By model, on how many days its newest forecast had been made for an earlier auction."""
    notes: tuple[str, ...]

    def earnings(self, asset: str | None = None) -> pd.DataFrame:
        """A row a model, best first. There is no `share` where perfect foresight earns nothing."""
        rows = self.table if asset is None else self.table[self.table["asset"] == asset]
        rows, step = rows.assign(sold=rows["output_mw"].clip(lower=0)), self.minutes / 60
        sums = rows.groupby("model", sort=False)[["margin", "start", "on", "sold"]].sum()
        best = sums["margin"][PERFECT]
        table = pd.DataFrame(
            {
                "margin": sums["margin"],
                "share": sums["margin"] / (best if best > 0 else np.nan),
                "forgone": best - sums["margin"],
                "starts": sums["start"],
                "hours": sums["on"] * step,
                "energy_mwh": sums["sold"] * step,
            }
        )
        if "curtailed_mw" in rows and rows["curtailed_mw"].notna().all():
            park = rows.assign(income=rows["sold"] * rows["price"]).groupby("model", sort=False)
            table["curtailed_mwh"] = park["curtailed_mw"].sum() * step
            table["capture_price"] = park["income"].sum() / sums["sold"]
            table["base_price"] = park["price"].mean()
            table = table.drop(columns="starts")
        return table.sort_values("margin", ascending=False, kind="stable").reset_index()


def check_replay(assets: Sequence[Asset], first: View, minutes: int, exchange: Exchange | None) -> None:
    """Refuses what would otherwise fail only after the long wait for a backtest. Bids need an `exchange`."""
    for asset in assets:
        asset.cost(first)
    if exchange:
        require_bids(first.market, first.first_day, minutes, exchange)


def replay(
    assets: Sequence[Asset],
    forecasts: pd.DataFrame,
    data: MarketData,
    span: tuple[date, date],
    minutes: int,
    days_ahead: int = 7,
    bidder: str | None = None,
    progress: Progress = no_progress,
    exchange: Exchange | None = None,
) -> Replayed:
    """`forecasts` has `model`, `issued`, `time`, `lead_day` and `forecast`, in rows of `minutes`.

    The model `bidder` is replayed a second time, with bids that keep to the limits of `exchange`.
    """
    market = data.market
    grid = clock.intervals(*span, market.timezone, minutes)
    prices = pd.Series(data.prices_at(grid, minutes), grid)
    paid = {day.date(): rows for day, rows in prices.groupby(clock.market_days(grid, market.timezone))}
    offers = {
        model: _newest_each_day(rows, paid, minutes, market, exchange or Exchange())
        for model, rows in forecasts.groupby("model", sort=False)
    }
    left_out = {}
    for day, rows in paid.items():
        if rows.isna().any():
            left_out[day] = "its prices are missing"
        elif absent := [model for model in offers if day not in offers[model]]:
            left_out[day] = (
                f"{absent[0]} has no forecast of all of it by {market.gate_closure:%H:%M} the day before"
            )
    if not (paid := {day: rows for day, rows in paid.items() if day not in left_out}):
        raise BadInputError(
            f"No day from {span[0]} to {span[1]} can be replayed. On the first, {left_out[span[0]]}."
        )
    # The days on either side of a gap are replayed apart, since nobody knows what the asset did in it.
    ends = _stretch_ends(list(paid))
    for newest in offers.values():
        for day in paid:
            # Like perfect foresight, a model gives up nothing for days that are not counted.
            last = min(day + (days_ahead - 1) * clock.DAY, ends[day])
            newest[day] = newest[day].head(
                grid.get_loc(paid[last].index[-1]) - grid.get_loc(paid[day].index[0]) + 1
            )
    costs = {
        asset.name: {
            day: asset.cost(published_at(data, issue_moment(market, day)) if asset.needs_quotes else None)
            for day in paid
        }
        for asset in assets
    }
    tables: list[pd.DataFrame] = []
    bids, notes = [], []
    for _, days in groupby(paid, ends.get):
        own = {day: paid[day] for day in days}
        stretches = [_Stretch(asset, own, costs[asset.name], minutes) for asset in assets]
        for stretch in stretches:
            tables.append(stretch.with_perfect_foresight())
            tables += [stretch.on_schedules(model, newest, progress) for model, newest in offers.items()]
            notes += stretch.notes
        if bidder:
            delivered, placed = _on_bids(stretches, offers[bidder], progress)
            tables += [one.settled(bidder + WITH_BIDS, delivered[one.asset.name]) for one in stretches]
            bids += placed
    older = {
        model: sum(int(newest[day].table["lead_day"].iloc[0] > 1) for day in paid)
        for model, newest in offers.items()
    }
    table, orders = pd.concat(tables, ignore_index=True), pd.concat(bids, ignore_index=True) if bids else None
    return Replayed(assets, table, orders, minutes, costs, left_out, older, tuple(dict.fromkeys(notes)))


class _Stretch:
    """One asset on consecutive days."""

    def __init__(
        self, asset: Asset, paid: dict[date, pd.Series], costs: dict[date, Cost], minutes: int
    ) -> None:
        self.asset, self.paid, self.costs = asset, paid, costs
        prices = pd.concat(paid.values())
        by_day = [(costs[day].per_mwh, costs[day].per_mwh_heat) for day in paid]
        power, heat = np.repeat(by_day, [len(rows) for rows in paid.values()], axis=0).T
        self.real = Horizon(prices.index, minutes, prices.to_numpy(), power.astype(float), heat.astype(float))
        self.alternative = asset.alternative(self.real)
        self.notes = [f"{asset.name}: {note}" for note in self.alternative.notes]

    def with_perfect_foresight(self) -> pd.DataFrame:
        perfect = self.asset.schedule(self.real, self.asset.description.state)
        self.notes += [f"{self.asset.name}, with perfect foresight: {note}" for note in perfect.notes]
        return self.settled(PERFECT, [perfect])

    def on_schedules(self, model: str, newest: dict[date, Prices], progress: Progress) -> pd.DataFrame:
        asset, state, parts = self.asset, self.asset.description.state, []
        for day in progress(list(self.paid), f"{asset.name} on {model}"):
            parts.append(asset.first_rows(self.horizon(newest[day]), state, len(self.paid[day])))
            state = asset.state_after(parts[-1], state)
        return self.settled(model, parts)

    def horizon(self, prices: Prices) -> Horizon:
        goes_on = prices.expected.index[-1] < self.real.times[-1]
        horizon = Horizon.of(prices.expected, prices.minutes, self.costs[prices.day], goes_on)
        return self.asset.reach(horizon, prices.day_rows)

    def settled(self, model: str, parts: list[Schedule]) -> pd.DataFrame:
        schedule = Schedule.joined(parts)
        price = self.real.price
        columns = {
            "model": model,
            "time": self.real.times,
            "output_mw": schedule.output_mw,
            "on": schedule.on,
            "start": schedule.starts,
            "price": price,
            "marginal_cost": self.real.power_cost,
            "margin": schedule.margins(price) - self.alternative.margins(price),
            "asset": self.asset.name,
        }
        return pd.DataFrame(columns | schedule.details)


def _on_bids(
    stretches: list[_Stretch], newest: dict[date, Prices], progress: Progress
) -> tuple[dict[str, list[Schedule]], list[pd.DataFrame]]:
    """Each asset's days, and the tables of bids. The assets bid together, since they share the groups."""
    assets, paid = [one.asset for one in stretches], stretches[0].paid
    states = [asset.description.state for asset in assets]
    delivered: dict[str, list[Schedule]] = {asset.name: [] for asset in assets}
    bids = []
    for day in progress(list(paid), "Bidding"):
        auction, horizons = newest[day].auction, [one.horizon(newest[day]) for one in stretches]
        bidders = [
            partial(asset.orders, auction, horizon, state)
            for asset, horizon, state in zip(assets, horizons, states, strict=True)
        ]
        placed = within_groups([bidder() for bidder in bidders], bidders, auction, auction.exchange.groups)
        prices = np.clip(paid[day].to_numpy(), auction.floor, auction.cap)
        for number, (asset, orders) in enumerate(zip(assets, placed, strict=True)):
            bids.append(orders_table(asset.name, day, paid[day].index, orders))
            schedule = asset.deliver(accepted(orders, prices), horizons[number], states[number])
            delivered[asset.name].append(schedule)
            states[number] = asset.state_after(schedule, states[number])
    return delivered, bids


def _newest_each_day(
    table: pd.DataFrame, days: dict[date, pd.Series], minutes: int, market: Market, exchange: Exchange
) -> dict[date, Prices]:
    """For each day, the last forecast of all of it that came in time: from that day on, up to any gap."""
    newest = {}
    for issued, rows in reversed(list(table.sort_values("time").groupby("issued"))):
        times = pd.DatetimeIndex(rows["time"])
        for day in set(clock.market_days(times, market.timezone).date):
            if day in days and day not in newest and issued <= gate_closure(market, day):
                first = times.searchsorted(start := days[day].index[0])
                offsets = (times[first:] - start) / pd.Timedelta(minutes=minutes)
                unbroken = int((offsets == np.arange(len(offsets))).sum())
                if unbroken >= len(days[day]):
                    newest[day] = Prices(rows.iloc[first : first + unbroken], minutes, market, exchange)
    return newest


def _stretch_ends(days: list[date]) -> dict[date, date]:
    """For each day, the last of the consecutive days to which it belongs."""
    ends: dict[date, date] = {}
    for day in reversed(days):
        ends[day] = ends.get(day + clock.DAY, day)
    return ends
