"""Sorting a table's values into the resolutions that the store keeps apart."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.market import auction, clock
from epf_cli.market.zones import Market
from epf_cli.sources.cells import MOST_CELLS
from epf_cli.sources.guesses import fuel_in, surroundings
from epf_cli.sources.keys import KEYS
from epf_cli.sources.options import quoted
from epf_cli.sources.selection import repeated_time
from epf_cli.sources.sheet import Sheet

_MAY_BE_DAILY = (Kind.FUEL, Kind.OTHER)
_OUTLOOK_KINDS = (Kind.WEATHER, Kind.ACTUAL, Kind.OTHER)
_QUARTER = pd.Timedelta(minutes=15)
_ENOUGH_ROWS = 3
"""To tell a pattern from a few corrected values."""


def table_batches(
    sheet: Sheet, table: pd.DataFrame, source: str, market: Market, headers: Mapping[str, str]
) -> list[Batch]:
    """Checks a `typed` table of market data, outlooks or versions, and splits it by resolution.

    `headers` has each column's header, for messages.
    """
    table = table.dropna(how="all", axis="columns")
    keys = [key for key in KEYS if key in table]
    columns = list(table.columns.drop(keys))
    for name in table[columns].select_dtypes(exclude="number"):
        raise sheet.error(f"{name} holds no numbers.", table[name].first_valid_index())
    if "date" in keys and "hour" in columns:
        raise sheet.error(
            "hour may count from 0 or from 1. Give each interval's start instead, like 13:00, in a column "
            "named time."
        )
    if "issued" in keys and "available_at" in keys:
        raise sheet.error("issued and available_at both say when a row was known. Keep one of them.")
    _check_span(sheet, table[keys[-1]], len(columns))
    _refuse_daily_series(sheet, table, columns, headers)
    if "issued" not in keys:
        return _batches(sheet, table, source, market.timezone)
    _refuse_price_forecasts(sheet, table, market)
    # What no outlook holds is a version of the value itself.
    versions = [name for name in columns if kind_of(name) not in _OUTLOOK_KINDS]
    outlook = table.drop(columns=versions)
    if "date" in outlook:
        outlook = _by_the_hour(outlook, market.timezone)
    parts = (outlook, table[[*keys, *versions]].rename(columns={"issued": "available_at"}))
    filled = (part.dropna(thresh=len(keys) + 1) for part in parts)
    return [batch for part in filled if len(part) for batch in _batches(sheet, part, source, market.timezone)]


def _batches(sheet: Sheet, table: pd.DataFrame, source: str, timezone: str) -> list[Batch]:
    keys = [key for key in KEYS if key in table]
    if "date" in keys:
        _refuse_monthly_series(sheet, table["date"])
        return [Batch(source, Resolution.DAY, unique_rows(sheet, table, keys))]
    batches = []
    if fuels := [name for name in table if kind_of(name) is Kind.FUEL]:
        by_time = table.sort_values("time")
        days = by_time.assign(date=clock.market_days(by_time["time"], timezone))
        batches.append(Batch(source, Resolution.DAY, days.groupby([*keys[:-1], "date"])[fuels].last()))
    table = table.drop(columns=fuels).dropna(thresh=len(keys) + 1)
    if (off_grid := table["time"] != table["time"].dt.floor(_QUARTER)).any():
        line = off_grid.idxmax()
        time = table["time"][off_grid].iloc[0]
        raise sheet.error(f"{time} is not the start of an hour or of a quarter hour.", line)
    minutes = table["time"].dt.minute
    if table["time"].nunique() >= _ENOUGH_ROWS and minutes.iloc[0] and minutes.nunique() == 1:
        raise sheet.error(
            f"every time is {minutes.iloc[0]} minutes past an hour in UTC, and an hour's time is its start. "
            "Check the zone."
        )
    return batches + by_resolution(unique_rows(sheet, table, keys), source, timezone)


def _check_span(sheet: Sheet, times: pd.Series, columns: int) -> None:
    """Models get a value for every hour of every column, however few rows the file has."""
    hours = int((times.max() - times.min()) / clock.HOUR)
    if hours * columns > MOST_CELLS:
        raise sheet.error(
            f"{columns:,} columns over {hours:,} hours are more than {MOST_CELLS:,} cells, the limit. "
            "Read fewer columns, or a shorter span."
        )


def _refuse_price_forecasts(sheet: Sheet, table: pd.DataFrame, market: Market) -> None:
    """A price that was issued before its auction is somebody's forecast of it."""
    for name in table.columns.intersection(["price", "price_exaa"]):
        rows = table.dropna(subset=name)
        first = rows["issued"].groupby(clock.market_days(rows["time"], market.timezone).date).min()
        lead = clock.HOUR * 2 * (name == "price_exaa")
        if any(issued + lead <= auction.gate_closure(market, day) for day, issued in first.items()):
            raise sheet.error(
                f"{name} is issued before its auction closed, and an outlook holds no prices. "
                "To keep it as a vendor's forecast, give --vendor NAME. "
                f"To score it as a forecast: epf evaluate --compare {sheet.path}"
            )


def _by_the_hour(table: pd.DataFrame, timezone: str) -> pd.DataFrame:
    hours = {day: clock.intervals(day.date(), day.date(), timezone) for day in table["date"].unique()}
    rows = table.assign(time=[hours[day] for day in table["date"]]).drop(columns="date").explode("time")
    return rows.astype({"time": "datetime64[us, UTC]"})


def by_resolution(values: pd.DataFrame, source: str, timezone: str) -> list[Batch]:
    """Splits values whose spacing may change, from column to column and along the way."""
    times = values.index.get_level_values("time")
    minute = times.minute.to_numpy()
    if not (minute.any() and values.size):
        return [Batch(source, Resolution.HOUR, values)] if values.size else []
    hours, days = clock.hour_numbers(times), clock.market_days(times, timezone).asi8
    if "issued" in values.index.names:
        # Each run is a series of its own, which this keeps from touching the others.
        runs = pd.factorize(values.index.get_level_values("issued"))[0]
        hours, days = hours + (runs << 32), days + runs

    # Most columns have their gaps in the same rows.
    @cache
    def spacing(present: bytes) -> np.ndarray:
        return _spacing(np.frombuffer(present, bool), hours, days, minute).astype(np.int8)

    minutes = np.column_stack([spacing(column.notna().to_numpy().tobytes()) for _, column in values.items()])
    return [
        Batch(source, resolution, values.where(chosen).dropna(how="all"))
        for resolution in (Resolution.QUARTER, Resolution.HALF, Resolution.HOUR)
        if (chosen := minutes == resolution.minutes).any()
    ]


def _spacing(present: np.ndarray, hours: np.ndarray, days: np.ndarray, minute: np.ndarray) -> np.ndarray:
    """The length in minutes of each value's interval."""
    split = np.unique(hours[present & (minute > 0)])
    whole = np.setdiff1d(hours[present], split)

    def beside(others: np.ndarray) -> np.ndarray:
        return np.isin(hours - 1, others) | np.isin(hours + 1, others)

    # One value at the top of an hour, next to split hours and no whole one, is a quarter with gaps after it.
    fine = np.isin(hours, split) | (beside(split) & ~beside(whole))
    halves = present & (minute == 30) & ~np.isin(days, days[present & (minute % 30 > 0)])
    halves &= beside(hours[halves])
    in_halves = np.isin(days, days[halves]) | (np.isin(hours - 1, hours[halves]) & ~np.isin(hours, split))
    return np.select([~present, ~fine, in_halves], [0, 60, 30], 15)


def _refuse_daily_series(
    sheet: Sheet, table: pd.DataFrame, columns: list[str], headers: Mapping[str, str]
) -> None:
    for name in columns:
        if kind_of(name) in _MAY_BE_DAILY:
            continue
        if "date" in table or is_daily(table["time"][table[name].notna()]):
            advice = ""
            if name == "price" and (fuel := fuel_in(surroundings(sheet))):
                advice = f" If it is the fuel's, give --column {quoted(f'{headers[name]}={fuel}')}"
            elif name == "price":
                advice = " If it is a fuel's, name it gas_price, coal_price or co2_price with --column."
            raise sheet.error(
                f"{name} is daily, and epf needs it by the hour or quarter hour, with each interval's start "
                f"in a column named time.{advice}"
            )


def is_daily(times: pd.Series) -> bool:
    """A few corrected hours may lie days apart too, but hardly all at one time of day."""
    if times.head(100).diff().abs().between(_QUARTER, clock.HOUR).any():
        return False
    steps = times.drop_duplicates().sort_values().diff().dropna()
    hours_off = (steps / clock.HOUR + 1) % 24 - 1  # A clock change accounts for one.
    return len(steps) + 1 >= _ENOUGH_ROWS and steps.min() >= 23 * clock.HOUR and hours_off.abs().max() <= 1


def _refuse_monthly_series(sheet: Sheet, days: pd.Series) -> None:
    if days.nunique() >= _ENOUGH_ROWS and (days.dt.day == 1).all():
        raise sheet.error(
            "the values are monthly. A model would see each month's mean on its second day, before anyone "
            "could know it. Give daily values, or date each by the last day of its month."
        )


def unique_rows(sheet: Sheet, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The values by key. Repeated rows may complete one another, but not disagree."""
    repeated = table[table.duplicated(keys, keep=False)]
    if repeated.empty:
        return table.set_index(keys).sort_index()
    clashes = repeated.groupby(keys).transform("nunique") > 1
    clashes = clashes[repeated.duplicated(keys).to_numpy()]
    for row, place in np.argwhere(clashes.to_numpy())[:1]:
        again = repeated[repeated.duplicated(keys)].iloc[row]
        first = repeated.index[(repeated[keys] == again[keys]).all(axis="columns")][0]
        fault = f"{again[keys[-1]]} comes again with another {clashes.columns[place]}."
        raise repeated_time(sheet, fault, first, clashes.index[row])
    return table.groupby(keys).first()


def in_quarters(rows: pd.DataFrame, minutes: int) -> pd.DataFrame:
    """Each row of so many minutes, once for each of its quarter hours."""
    count = minutes // 15
    quarters = rows.loc[rows.index.repeat(count)]
    return quarters.assign(time=quarters["time"] + np.tile(np.arange(count), len(rows)) * _QUARTER)
