"""Values that the user has declared to be right, whatever the validation rules find."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Change
from epf_cli.cache.files import write_together
from epf_cli.cache.history import CacheHistory, Vouching
from epf_cli.cache.parquet import read_stored
from epf_cli.cache.store import Store
from epf_cli.data.column import Doubt
from epf_cli.data.credibility.case import Vouched, checksum
from epf_cli.data.dataset import MarketData
from epf_cli.data.outlook_archive import OutlookArchive
from epf_cli.data.stored import NO_END, VersionSummary
from epf_cli.errors import unknown_name
from epf_cli.market import clock

_COLUMNS = ["column", "issued", "time", "value", "entry"]


def vouched_path(store: Store) -> Path:
    return store.path / "vouched.parquet"


def vouched(store: Store) -> Vouched:
    if not vouched_path(store).exists():
        return Vouched()
    table = read_stored(vouched_path(store), _COLUMNS).drop_duplicates(_COLUMNS[:3], keep="last")
    outlooks, values = table[table["issued"].notna()], table[table["issued"].isna()]
    by_column = {
        name: rows["value"].set_axis(clock.hour_numbers(rows["time"]))
        for name, rows in values.groupby("column")
    }
    issued = pd.DatetimeIndex(outlooks["issued"]).to_pydatetime()
    return Vouched(by_column, tuple(zip(outlooks["column"], issued, outlooks["value"], strict=True)))


def doubts_between(
    data: MarketData, column: str | None, first: date | None, last: date | None
) -> list[Doubt]:
    """What is set aside on these market days, of one column, of `outlook`, or of all.

    An outlook counts for the day of its issue.
    """
    clock.check_order(first, last)
    timezone, column = data.market.timezone, column and column.strip().lower()
    if column and column not in (choices := [*data.hourly, "outlook"]):
        raise unknown_name("column", column, choices)
    start = clock.first_hour(first, timezone) if first else 0
    end = clock.first_hour(last + clock.DAY, timezone) if last else NO_END
    doubts = [
        replace(doubt, start=max(doubt.start, start), end=min(doubt.end, end))
        for name in data.hourly
        for doubt in (data.doubts(name) if column in (None, name) else ())
        if doubt.start < end and start < doubt.end
    ]
    for number, issued in enumerate(data.archive.issued if column in (None, "outlook") else ()):
        if start <= clock.hour_number(issued) < end:
            doubts += data.archive.run(number).doubts
    return doubts


def vouch(store: Store, data: MarketData, doubts: Sequence[Doubt]) -> int:
    """Accepts these values as they now stand, and returns the number of that entry in the history."""
    arrival = Vouching(", ".join(dict.fromkeys(doubt.column for doubt in doubts)))
    as_stored = data.unvalidated().archive
    with store.cache.writing():
        history, path = CacheHistory(store.cache), vouched_path(store)
        number = history.number_of(arrival)
        tables = [read_stored(path, _COLUMNS)] if path.exists() else []
        for doubt in doubts:
            times = clock.times_of(np.arange(doubt.start, doubt.start + 1 if doubt.issued else doubt.end))
            values = (
                _checksum(as_stored, doubt) if doubt.issued else data.hourly[doubt.column][times].to_numpy()
            )
            issued = pd.DatetimeIndex([doubt.issued] * len(times), dtype=times.dtype)
            tables.append(
                pd.DataFrame(dict(zip(_COLUMNS, (doubt.column, issued, times, values, number), strict=True)))
            )
        count = Change(unchanged=sum(doubt.end - doubt.start for doubt in doubts))
        entries = history.with_entry(arrival, store.market.name, count, VersionSummary())
        write_together(
            store.cache.path, {path: pd.concat(tables, ignore_index=True)} | history.files(entries)
        )
    return number


def _checksum(archive: OutlookArchive, doubt: Doubt) -> float:
    assert doubt.issued
    run = archive.run(archive.issued_by(doubt.issued) - 1)
    return checksum(run.values[:, archive.columns.index(doubt.column)])
