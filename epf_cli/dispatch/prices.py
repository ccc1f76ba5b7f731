"""A forecast as the prices that schedules and bids rest on."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from math import inf, isfinite

import numpy as np
import pandas as pd

from epf_cli.cache.settings import Exchange
from epf_cli.data.column import Floats
from epf_cli.dispatch.orders import Auction
from epf_cli.errors import BadInputError
from epf_cli.forecasting.bands import NORMAL_SCORES, QUANTILES
from epf_cli.forecasting.paths import price_paths
from epf_cli.market import clock
from epf_cli.market.auction import price_limits
from epf_cli.market.zones import LIMITS_UNKNOWN, ZONES, Market

PATHS = 4000
_AUCTION_PATHS = 500
# The extended Pearson-Tukey rule, for the mean of a forecast that states none.
_MEAN_WEIGHTS = {"q05": 0.185, "q50": 0.63, "q95": 0.185}
# Stand-in bands for a forecast that has none. They choose which blocks are offered, and never set a limit.
_LEAST_SPREAD, _SPREAD_SHARE = 10, 0.25


@dataclass(frozen=True)
class Prices:
    table: pd.DataFrame
    """One forecast, in consecutive rows of `minutes` from the start of a day."""
    minutes: int
    market: Market
    exchange: Exchange = field(default_factory=Exchange)

    @classmethod
    def to_come(
        cls,
        table: pd.DataFrame,
        minutes: int,
        market: Market,
        as_of: datetime | None,
        exchange: Exchange | None = None,
    ) -> "Prices":
        """Without the days that are over or under way `as_of` a moment, unless that leaves none."""
        timezone = market.timezone
        if as_of:
            tomorrow = clock.day_start(clock.market_day(as_of, timezone) + clock.DAY, timezone)
            if (later := table["time"] >= tomorrow).any():
                table = table[later]
        # The first day must be whole. The last may end early, as a forecast of so many hours does.
        times = pd.DatetimeIndex(table["time"])
        first, last = (clock.market_day(time, timezone) for time in times[[0, -1]])
        grid = clock.intervals(first, last, timezone, minutes)
        if len(missing := (grid if first == last else grid[grid <= times[-1]]).difference(times)):
            when = clock.describe(missing[0], timezone)
            raise BadInputError(f"The forecast has no price for {when}, and a schedule needs them all.")
        return cls(table, minutes, market, exchange or Exchange())

    @cached_property
    def day(self) -> date:
        return clock.market_day(self.table["time"].iloc[0], self.market.timezone)

    @cached_property
    def day_rows(self) -> int:
        start, end = (clock.day_start(day, self.market.timezone) for day in (self.day, self.day + clock.DAY))
        return (end - start) // pd.Timedelta(minutes=self.minutes)

    @cached_property
    def has_bands(self) -> bool:
        return self._has(list(QUANTILES))

    @property
    def has_mean(self) -> bool:
        return self.has_bands or self._has(["mean"])

    @cached_property
    def expected(self) -> pd.Series:
        """A margin is linear in the price, so its expectation needs the mean. `forecast` is the median."""
        if self._has(["mean"]):
            values = self.table["mean"].to_numpy()
        elif self.has_bands:
            bands = self.table[list(_MEAN_WEIGHTS)].to_numpy()
            values = np.clip(bands, *price_limits(self.market, self.day)) @ list(_MEAN_WEIGHTS.values())
        else:
            values = self.table["forecast"].to_numpy()
        return pd.Series(values, pd.DatetimeIndex(self.table["time"]))

    @cached_property
    def paths(self) -> Floats | None:
        """[path, row]"""
        return price_paths(self.table, PATHS, self.market) if self.has_bands else None

    @cached_property
    def auction(self) -> Auction:
        floor, cap = order_limits(self.market, self.day, self.exchange)
        table = self.table.iloc[: self.day_rows]
        if not self.has_bands:
            centre = self.expected.to_numpy()[: self.day_rows]
            spread = max(_SPREAD_SHARE * np.abs(centre).mean(), _LEAST_SPREAD)
            bands = dict(zip(QUANTILES, centre + spread * NORMAL_SCORES[:, None], strict=True))
            table = table.assign(**bands)
        paths = np.clip(price_paths(table, _AUCTION_PATHS, self.market), floor, cap)
        return Auction(floor, cap, paths, self.exchange)

    def head(self, rows: int) -> "Prices":
        return replace(self, table=self.table.iloc[:rows])

    def _has(self, columns: list[str]) -> bool:
        return all(
            name in self.table and not np.isnan(self.table[name].to_numpy(float)).any() for name in columns
        )


def require_bids(market: Market, day: date, minutes: int, exchange: Exchange) -> None:
    """Refuses where no valid orders can be written."""
    switch = market.quarter_hours_from
    if minutes == 15 and (day < switch if switch else market.name in ZONES):
        raise BadInputError(f"{market.name} trades whole hours on {day}. Bid with --resolution 60.")
    order_limits(market, day, exchange)


class UnknownLimitsError(BadInputError):
    """Bids need the auction's floor and ceiling."""


def order_limits(market: Market, day: date, exchange: Exchange) -> tuple[float, float]:
    """The limits of an order at any price: the user's, or else the market's.

    A market of the user's own that trades in euros has the coupled auction's, unless it states others.
    """
    floor, ceiling = (-inf, inf) if market.name in LIMITS_UNKNOWN else price_limits(market, day)
    if market.name not in ZONES and market.currency == "EUR":
        coupled = price_limits(ZONES["DE"], day)
        floor, ceiling = (
            floor if isfinite(floor) else coupled[0],
            ceiling if isfinite(ceiling) else coupled[1],
        )
    floor = floor if exchange.price_floor is None else exchange.price_floor
    ceiling = ceiling if exchange.price_ceiling is None else exchange.price_ceiling
    if not (isfinite(floor) and isfinite(ceiling)):
        raise UnknownLimitsError(
            f"Bids need the lowest and the highest price of the auction, and those of {market.name} are not "
            f"known. Give price_floor and price_ceiling under [exchange.{market.name}] in epf.toml."
        )
    if floor >= ceiling:
        raise BadInputError(
            f"[exchange] in epf.toml puts the floor of {market.name} at or above its ceiling."
        )
    return floor, ceiling
