"""One forecast's schedules, with what they should earn and may lose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.bidding import Bids, outcomes, within_groups
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import Unit
from epf_cli.dispatch.orders import Order, accepted
from epf_cli.dispatch.prices import Prices, order_limits, require_bids
from epf_cli.dispatch.schedule import Horizon, Schedule
from epf_cli.dispatch.state import Start, state_in_file
from epf_cli.market import clock
from epf_cli.sources.batches import in_quarters

RISK = ["expected_margin", "margin_q10", "loss_chance"]
_A_CENT = 0.01


@dataclass(frozen=True)
class FirstDay:
    usual_mw: Floats
    """The net quantities if the expected prices come."""
    possible_mw: Floats
    """[path, interval]"""
    margins: Floats
    """[path]"""
    expected_margin: float


@dataclass(frozen=True)
class AssetPlan:
    asset: Asset
    prices: Prices
    cost: Cost
    start: Start
    horizon: Horizon
    schedule: Schedule
    alternative: Schedule
    """What margins are counted against."""
    orders: list[Order] | None = None
    """For the first day, if bids were asked for."""

    def with_bids(self) -> "AssetPlan":
        """With the bids that it would place if exclusive groups were plenty."""
        prices = self.prices
        require_bids(self.asset.market, prices.day, prices.minutes, prices.exchange)
        return replace(self, orders=self.asset.orders(prices.auction, self.horizon, self.start.state))

    @cached_property
    def first_day(self) -> FirstDay:
        """What the next auction brings: to its bids if it has any, and otherwise to its schedule."""
        rows, paths = self.prices.day_rows, self.prices.paths
        day = self.horizon[:rows]
        paths = day.price[None] if paths is None else paths[:, :rows]
        if self.orders is None:
            kept, alternative = self.schedule.head(rows), self.alternative.head(rows)
            margins = (kept.margins(paths) - alternative.margins(paths)).sum(axis=1)
            expected = self.margins(self.horizon.price)[:rows].sum()
            return FirstDay(kept.output_mw, kept.output_mw[None], margins, expected)
        auction = self.prices.auction
        positions, margins = outcomes(self.asset, self.orders, auction, paths, day, self.start.state)
        usual = accepted(self.orders, np.clip(day.price, auction.floor, auction.cap))
        return FirstDay(usual, positions, margins, margins.mean())

    def margins(self, prices: Floats) -> Floats:
        """What each interval earns, from prices on the last axis."""
        return self.schedule.margins(prices) - self.alternative.margins(prices)

    @cached_property
    def possible(self) -> Floats | None:
        """`margins` as [path, interval]."""
        return None if self.prices.paths is None else self.margins(self.prices.paths[:, : len(self.horizon)])

    @cached_property
    def total(self) -> dict[str, float]:
        return self._figures(slice(None))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """`start`, `end`, and the figures of `total`, for each spell of being on, buying or selling."""
        schedule = self.schedule
        firsts = np.flatnonzero(schedule.starts | (schedule.on & (np.arange(len(schedule.on)) == 0)))
        breaks = np.append(np.flatnonzero(schedule.starts | ~schedule.on), len(schedule.on))
        edges = schedule.times.append(pd.DatetimeIndex([self.horizon.end]))
        runs = [
            {"start": edges[first], "end": edges[end]} | self._figures(slice(first, end))
            for first, end in zip(firsts, breaks[breaks.searchsorted(firsts, "right")], strict=True)
        ]
        table = pd.DataFrame(runs, columns=["start", "end", *self.total])
        # With a store, what one run earns cannot be told from what the others do.
        return table if self.is_thermal else table.drop(columns=RISK)

    @cached_property
    def days(self) -> pd.DataFrame:
        days = clock.market_days(self.schedule.times, self.asset.market.timezone)
        rows = [{"day": day.date()} | self._figures(days.slice_indexer(day, day)) for day in days.unique()]
        # A day that fills a store loses money by design, so its own risk would mislead.
        return pd.DataFrame(rows).drop(columns=[] if self.is_thermal else RISK[1:])

    @property
    def is_thermal(self) -> bool:
        return self.asset.description.kind == "thermal"

    @property
    def table(self) -> pd.DataFrame:
        schedule = self.schedule
        columns = {"time": schedule.times, "output_mw": schedule.output_mw, "asset": self.asset.name}
        return pd.DataFrame(columns | schedule.details)

    def _figures(self, rows: slice) -> dict[str, float]:
        schedule, unit = self.schedule, self.asset.description
        energy, starts = schedule.energy_mwh[rows], int(schedule.starts[rows].sum())
        sold = np.maximum(energy, 0)
        figures = {"hours": schedule.on[rows].sum() * self.horizon.step, "energy_mwh": sold.sum()}
        if not self.is_thermal:
            figures["bought_mwh"] = (sold - energy).sum()
        figures |= {
            "starts": starts,
            "expected_price": self.horizon.price[rows] @ sold / (sold.sum() or np.nan),
        }
        if "curtailed_mw" in schedule.details:
            figures |= {
                "curtailed_mwh": schedule.details["curtailed_mw"][rows].sum() * self.horizon.step,
                "capture_price": figures["expected_price"],
                "base_price": self.horizon.price[rows].mean(),
            }
        if self.is_thermal and isinstance(unit, Unit):
            figures["break_even_price"] = self.cost.per_mwh + starts * unit.start_cost / (
                sold.sum() or np.nan
            )
        return figures | risk([self], rows)


def risk(plans: Sequence[AssetPlan], rows: slice = slice(None)) -> dict[str, float]:
    """Of these assets together, on the same paths, if their schedules are kept."""
    expected = sum(one.margins(one.horizon.price)[rows].sum() for one in plans)
    possible = [one.possible[:, rows].sum(axis=1) for one in plans if one.possible is not None]
    return _risk_figures(expected, possible)


def first_day_risk(plans: Sequence[AssetPlan]) -> dict[str, float]:
    """Of these assets together in the next auction."""
    possible = [one.first_day.margins for one in plans if one.prices.has_bands]
    return _risk_figures(sum(one.first_day.expected_margin for one in plans), possible)


def _risk_figures(expected: float, possible: list[Floats]) -> dict[str, float]:
    """`possible` has each asset's margin on each path, unless the forecast has no bands."""
    if not possible:
        return dict(zip(RISK, (expected, np.nan, np.nan), strict=True))
    totals = np.sum(possible, axis=0)
    return dict(zip(RISK, (expected, np.quantile(totals, 0.1), (totals < -_A_CENT).mean()), strict=True))


def plan_on(asset: Asset, prices: Prices, known: View | None, start: Start) -> AssetPlan:
    """`known` has the fuel prices that the asset lacks."""
    cost = asset.cost(known)
    horizon = asset.reach(Horizon.of(prices.expected, prices.minutes, cost, goes_on=True), prices.day_rows)
    return AssetPlan(
        asset, prices, cost, start, horizon, asset.schedule(horizon, start.state), asset.alternative(horizon)
    )


def sharing_groups(plans: Sequence[AssetPlan], taken: int = 0) -> list[AssetPlan]:
    """The plans, with bids that keep within the portfolio's exclusive groups. Some may be `taken`."""
    bidding = [plan for plan in plans if plan.orders is not None]
    if not bidding or (groups := bidding[0].prices.exchange.groups) is None:
        return list(plans)
    auction = bidding[0].prices.auction
    bidders = [partial(plan.asset.orders, auction, plan.horizon, plan.start.state) for plan in bidding]
    shared = iter(
        within_groups([plan.orders or [] for plan in bidding], bidders, auction, max(groups - taken, 0))
    )
    return [plan if plan.orders is None else replace(plan, orders=next(shared)) for plan in plans]


def bids_of(plans: Sequence[AssetPlan]) -> Bids:
    prices, orders = (
        plans[0].prices,
        {plan.asset.name: plan.orders for plan in plans if plan.orders is not None},
    )
    limits = order_limits(prices.market, prices.day, prices.exchange)
    return Bids(
        orders, prices.day, prices.market.timezone, prices.minutes, limits, prices.exchange.price_tick
    )


def by_position(table: pd.DataFrame, minutes: int, timezone: str) -> pd.DataFrame:
    """A table with `time` in rows of `minutes`, as one by `delivery_day` and quarter hour, counted from 1."""
    quarters = in_quarters(table.reset_index(drop=True), minutes).reset_index(drop=True)
    times = quarters.pop("time")
    days = clock.market_days(times, timezone)
    position = (
        times - pd.DatetimeIndex([clock.day_start(day, timezone) for day in days.date])
    ) // pd.Timedelta(minutes=15) + 1
    return pd.DataFrame({"delivery_day": days.date.astype(str), "position": position}).join(quarters)


def plan(
    asset: Asset, forecast: pd.DataFrame, minutes: int, known: View | None, as_of: datetime | None = None
) -> AssetPlan:
    """`forecast` is one forecast in rows of `minutes`. `known` has the fuel prices that the asset lacks.

    The state is the file's. Days that are over or under way `as_of` a moment, by default that of `known`, are
    left out.
    """
    as_of = as_of or (known.issued if known else None)
    prices = Prices.to_come(forecast, minutes, asset.market, as_of)
    return plan_on(asset, prices, known, state_in_file(asset, prices.day))
