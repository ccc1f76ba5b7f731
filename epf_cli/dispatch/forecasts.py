"""Forecasts from files, in the rows that a schedule needs."""

from collections.abc import Sequence
from datetime import date, datetime

import numpy as np
import pandas as pd

from epf_cli.cache.settings import Exchange
from epf_cli.errors import BadInputError, unknown_name
from epf_cli.evaluation.vendors import Vendors, whole_hours
from epf_cli.forecasting.bands import QUANTILES
from epf_cli.market import clock
from epf_cli.market.auction import price_limits
from epf_cli.market.zones import Market

_OUTER_QUANTILES_REACH = 2
"""A forecaster's outer quantiles may ignore the auction's limits, by up to this factor."""
_MOST_TIMES_USUAL = 200
"""Where the limits are not known, no price is this many times the usual one."""


def vendor_rows(vendors: Vendors, minutes: int, models: Sequence[str] = ()) -> pd.DataFrame:
    """The forecasts of these models, or of all, in rows of `minutes`. Quantiles that cross are sorted."""
    table = vendors.quarters
    names = {name.lower(): name for name in table["model"].unique()}
    if unknown := [name for name in models if name not in names]:
        raise unknown_name("model", unknown[0], names.values())
    wanted = [names[name] for name in models or names]
    table = table[table["model"].isin(wanted)]
    table = table if minutes == 15 else whole_hours(table)
    if absent := set(wanted) - set(table["model"].unique()):
        raise BadInputError(f"{min(absent)} has no forecast of a whole hour. Add --resolution 15.")
    bands = table.reindex(columns=list(QUANTILES))
    ordered = bands.to_numpy(float, copy=True)
    ordered.sort()
    return table.assign(**bands.mask(bands.notna().all(axis="columns"), ordered, axis="index"))


def require_possible_prices(table: pd.DataFrame, market: Market, exchange: Exchange) -> None:
    """Refuses a price that no auction can give, such as the 99999 with which a vendor marks a gap."""
    reach = _MOST_TIMES_USUAL * max(table["forecast"].abs().median(), 10)
    floor, ceiling = (
        limit if np.isfinite(limit) else np.sign(limit) * reach for limit in price_limits(market, date.max)
    )
    floor, ceiling = (
        min(floor, exchange.price_floor or floor),
        max(ceiling, exchange.price_ceiling or ceiling),
    )
    for name in table.columns.intersection(["forecast", "mean", *QUANTILES]):
        slack = (_OUTER_QUANTILES_REACH - 1) * (name not in ("forecast", "mean", "q50"))
        wrong = table[
            (table[name] < floor - slack * max(abs(floor), 500))
            | (table[name] > ceiling + slack * abs(ceiling))
        ]
        if len(wrong):
            model, time, value = wrong[["model", "time", name]].iloc[0]
            raise BadInputError(
                f"{model} has {value:g} as its {name} for {clock.describe(time, market.timezone)}, and "
                f"prices in {market.name} lie from {floor:g} to {ceiling:g}. Correct the file."
            )


def newest_forecast(
    table: pd.DataFrame, issued_by: datetime | None, days: int, timezone: str
) -> pd.DataFrame:
    """The first `days` of the last forecast in a table that may hold many."""
    if len(names := table["model"].unique()) > 1:
        raise BadInputError(f"--forecast has the models {', '.join(names)}. Choose one with --model.")
    if issued_by is not None:
        if table["issued"].min() > issued_by:
            first = clock.describe(table["issued"].min(), timezone)
            raise BadInputError(
                f"The first forecast of --forecast was issued {first}. Give a later --issued."
            )
        table = table[table["issued"] <= issued_by]
    table = table[table["issued"] == table["issued"].max()]
    return table[table["lead_day"] < table["lead_day"].min() + days].sort_values("time", ignore_index=True)


def stale_forecast(table: pd.DataFrame, as_of: datetime | None, timezone: str) -> tuple[str, ...]:
    """What keeps one forecast from a file from being that of the next auction, `as_of` a moment."""
    issued, first = table["issued"].iloc[0], clock.market_day(table["time"].iloc[0], timezone)
    auction = first - int(table["lead_day"].iloc[0] - 1) * clock.DAY
    tomorrow = clock.market_day(as_of, timezone) + clock.DAY if as_of else auction
    if auction < tomorrow:
        return (
            f"The forecast is stale: it was issued {clock.describe(issued, timezone)}, for {auction}, and "
            f"tomorrow is {tomorrow}. To schedule a past day on purpose, give --issued.",
        )
    if first > auction:
        return (f"The forecast has no prices for {auction}, so the schedule starts on {first}.",)
    return ()
