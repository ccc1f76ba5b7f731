"""What is done to every service's values before they are stored."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.sources.services.base import Download

# In fewer quarters than this, traded prices may well stay the same within each hour.
_LEAST_REPEATS = 48
_MEASURED = (Kind.ACTUAL, Kind.WEATHER)


def screened(download: Download, start: datetime, end: datetime, market: Market, now: datetime) -> Download:
    """Keeps values from `start` to before `end`, measurements up to `now`, and prices as they were traded."""
    batches = []
    for batch in download.batches:
        values = batch.values.where(np.isfinite(batch.values))
        if batch.is_outlook:
            batches.append(replace(batch, values=values))
            continue
        if batch.resolution is Resolution.DAY:
            first, after = (pd.Timestamp(clock.market_day(edge, market.timezone)) for edge in (start, end))
            batches.append(replace(batch, values=values[(values.index >= first) & (values.index < after)]))
            continue
        values = values[(values.index >= start) & (values.index < end)]
        measured = [name for name in values if kind_of(name) in _MEASURED]
        values.loc[values.index + pd.Timedelta(minutes=batch.resolution.minutes) > now, measured] = np.nan
        if "price" in values and batch.resolution is not Resolution.HOUR:
            repeats = _on_hourly_day(values["price"], market)
            hourly = values[repeats].groupby(values.index[repeats].floor("h"))[["price"]].first()
            batches.append(Batch(batch.source, Resolution.HOUR, hourly))
            values["price"] = values["price"].mask(repeats)
        batches.append(replace(batch, values=values))
    return replace(download, batches=[b for b in batches if b.values.notna().any(axis=None)])


def _on_hourly_day(prices: pd.Series, market: Market) -> np.ndarray:
    """Which of these quarter-hourly prices lie on days that really have hourly ones.

    Services send an hour's price four times, or as its first quarter's, and some still do for zones that
    trade quarters. Stored as quarters, it would hide the true ones of another source.
    """
    days, by_hour = clock.market_days(prices.index, market.timezone), prices.groupby(prices.index.floor("h"))
    varies = (by_hour.transform("nunique") > 1).groupby(days).transform("any").to_numpy()
    repeats = (by_hour.transform("count") > 1).groupby(days).transform("sum").to_numpy() >= _LEAST_REPEATS
    before = days.date < (market.quarter_hours_from or date.max)
    return (before | repeats) & ~varies


def joined(batches: Iterable[Batch]) -> list[Batch]:
    """One batch of each sort in place of thousands, which the store would merge one by one."""
    groups: dict[tuple[str, Resolution, bool], dict[str, list[pd.Series]]] = {}
    for batch in batches:
        columns = groups.setdefault((batch.source, batch.resolution, batch.is_outlook), {})
        for name, column in batch.values.items():
            columns.setdefault(name, []).append(column)

    def one(parts: list[pd.Series]) -> pd.Series:
        column = pd.concat(parts).dropna()
        return column[~column.index.duplicated(keep="last")].sort_index()

    return [
        Batch(source, resolution, pd.concat({name: one(c) for name, c in columns.items()}, axis=1, sort=True))
        for (source, resolution, _), columns in groups.items()
    ]
