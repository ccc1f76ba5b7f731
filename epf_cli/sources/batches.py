"""Sorting a table's values into the resolutions that the store keeps apart."""

import numpy as np
import pandas as pd

from epf_cli.cache.store import KEY_COLUMNS, Batch, Resolution
from epf_cli.market import clock
from epf_cli.market.columns import Kind, kind_of
from epf_cli.sources.cells import Sheet

_MAY_BE_DAILY = (Kind.FUEL, Kind.OTHER)
_OUTLOOK_KINDS = (Kind.WEATHER, Kind.ACTUAL)
_QUARTER = pd.Timedelta(minutes=15)


def table_batches(sheet: Sheet, table: pd.DataFrame, source: str, timezone: str) -> list[Batch]:
    """Checks a `typed` table of market data or outlooks, and splits it by resolution."""
    table = table.dropna(how="all", axis="columns")
    keys = [key for key in KEY_COLUMNS if key in table]
    columns = list(table.columns.drop(keys))
    if "issued" in keys and (others := [name for name in columns if kind_of(name) not in _OUTLOOK_KINDS]):
        raise sheet.error(
            f"with its issued column this is an outlook, which holds weather (<place>__<variable>), load "
            f"and gen_*, but not {others[0]}."
        )
    _refuse_daily_series(sheet, table, columns)
    if "date" in keys:
        return [Batch(source, Resolution.DAY, _unique(sheet, table, keys))]
    fuels = [name for name in columns if kind_of(name) is Kind.FUEL]
    batches = []
    if fuels:
        by_time = table.sort_values("time")
        closes = by_time[fuels].groupby(clock.market_days(by_time["time"], timezone).rename("date")).last()
        batches.append(Batch(source, Resolution.DAY, closes))
    table = table.drop(columns=fuels).dropna(
        how="all", subset=[name for name in columns if name not in fuels]
    )
    if (off_grid := table["time"] != table["time"].dt.floor(_QUARTER)).any():
        line = off_grid.idxmax()
        raise sheet.error(f"{table['time'][line]} is not the start of an hour or of a quarter hour.", line)
    return batches + by_resolution(_unique(sheet, table, keys), source, timezone)


def by_resolution(values: pd.DataFrame, source: str, timezone: str) -> list[Batch]:
    """Splits values whose spacing may change, from column to column and along the way."""
    times = values.index.get_level_values("time")
    minute = times.minute.to_numpy()
    if not minute.any():
        return [Batch(source, Resolution.HOUR, values)] if values.size else []
    hours, days = clock.hour_numbers(times), clock.market_days(times, timezone).asi8
    if "issued" in values.index.names:
        # Each run is a series of its own, which this keeps from touching the others.
        runs = pd.factorize(values.index.get_level_values("issued"))[0]
        hours, days = hours + (runs << 32), days + runs
    minutes = values.apply(lambda column: _spacing(column.notna().to_numpy(), hours, days, minute))
    return [
        Batch(source, resolution, values.where(minutes == resolution.minutes).dropna(how="all"))
        for resolution in Resolution
        if (minutes == resolution.minutes).any(axis=None)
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
    in_halves = np.isin(days, days[halves]) | (np.isin(hours - 1, hours[halves]) & ~np.isin(hours, split))
    return np.select([~present, ~fine, in_halves], [0, 60, 30], 15)


def _refuse_daily_series(sheet: Sheet, table: pd.DataFrame, columns: list[str]) -> None:
    for name in columns:
        if kind_of(name) in _MAY_BE_DAILY:
            continue
        if "date" in table or _is_daily(table["time"][table[name].notna()]):
            raise sheet.error(
                f"{name} is daily, and epf needs it by the hour or quarter hour, with each interval's start "
                "in a column named time."
            )


def _is_daily(times: pd.Series) -> bool:
    """A few corrected hours may lie days apart too, but hardly a week of them at one time of day."""
    steps = times.drop_duplicates().sort_values().diff().dropna()
    return len(steps) >= 6 and steps.min() >= 23 * clock.HOUR and times.dt.hour.nunique() <= 2


def _unique(sheet: Sheet, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The values by key. Repeated rows may complete one another, but not disagree."""
    repeated = table[table.duplicated(keys, keep=False)]
    if repeated.empty:
        return table.set_index(keys).sort_index()
    clashes = repeated.groupby(keys).transform("nunique") > 1
    for row, place in np.argwhere(clashes.to_numpy())[:1]:
        line = clashes.index[row]
        raise sheet.error(f"{table[keys[-1]][line]} comes again with another {clashes.columns[place]}.", line)
    return table.groupby(keys).first()
