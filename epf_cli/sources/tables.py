"""Any table with epf's own column names, read into proper types."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from epf_cli.market.choices import DateOrder
from epf_cli.sources.cells import Sheet, read_sheet, tidy_name
from epf_cli.sources.numbers import parse_numbers
from epf_cli.sources.times import Part, parse_wall_times, to_utc, zone_named_in

_TIME_HEADER = re.compile(r"(time|timestamp|date_?time|date|issued)(_?[(\[]?(utc|gmt)[)\]]?)?")
_CLOCK_ONLY = r"\d{1,2}:\d\d.*"


@dataclass(frozen=True)
class Spelling:
    """What the user has said about a file that does not say it itself."""

    timezone: str | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None


def column_name(header: str) -> str:
    name = tidy_name(header)
    found = _TIME_HEADER.fullmatch(name)
    if found is None:
        return name
    return found[1] if found[1] in ("date", "issued") else "time"


def has_time_column(header: list[str]) -> bool:
    return sum(map(bool, header)) > 1 and not {"time", "date"}.isdisjoint(map(column_name, header))


def read_table(
    path: Path, spelling: Spelling, text_columns: Collection[str] = ()
) -> tuple[Sheet, pd.DataFrame]:
    """A file's sheet, and the sheet `typed`."""
    sheet = read_sheet(path, has_time_column, "a column named time (or date) and at least one more")
    return sheet, typed(sheet, spelling, text_columns)


def typed(sheet: Sheet, spelling: Spelling, text_columns: Collection[str] = ()) -> pd.DataFrame:
    """A sheet's rows by line number: `issued` and `time` in UTC, text columns as text, the rest as floats.

    A table of whole days has `date`, without a zone, in place of `time`.
    """
    cells, zones = _named(sheet)
    keys = [name for name in ("issued", "date", "time") if name in cells]
    texts = [name for name in cells if name in text_columns]
    offsets = [name for name in ("utc_offset", "issued_utc_offset") if name in cells]
    table = parse_numbers(sheet, cells.drop(columns=keys + texts + offsets), spelling.decimal)
    table = table.join(cells[texts].astype("str")).dropna(how="all")
    if table.empty:
        raise sheet.error("there are no values under the header.")
    cells = cells.loc[table.index]

    def instants(name: str, column: pd.Series, series: pd.Series | None) -> pd.Series:
        offset = "utc_offset" if name == "time" else f"{name}_utc_offset"
        if offset in cells:
            column = column.astype("str") + cells[offset].astype("str").fillna("")
        times = parse_wall_times(sheet, column, spelling.date_order)
        return to_utc(sheet, times, zones.get(name) or spelling.timezone, series)

    when = _time_column(sheet, cells, spelling)
    if "time" not in cells:
        days = parse_wall_times(sheet, when, spelling.date_order)[Part.WALL]
        if (days == days.dt.normalize()).all():
            when = None
            table.insert(0, "date", days)
        zones["time"] = zones.get("date")
    issued = instants("issued", cells["issued"], None) if "issued" in cells else None
    if when is not None:
        series = None if issued is None else issued.astype("str") + table.get("model", "")
        table.insert(0, "time", instants("time", when, series))
    if issued is not None:
        table.insert(0, "issued", issued)
    return table


def _named(sheet: Sheet) -> tuple[pd.DataFrame, dict[str, str | None]]:
    """The cells under tidy names, and the zone that each header states."""
    cells = sheet.cells
    if cells.columns[0] in ("", "Unnamed: 0") and cells.iloc[:, 0].astype("str").str.isdigit().all():
        cells = cells.iloc[:, 1:]  # Row numbers, which pandas and R write by default.
    names = pd.Index([column_name(header) for header in cells.columns])
    if (names == "").any():
        raise sheet.error("a column has values but no name in the header.")
    if names.has_duplicates:
        raise sheet.error(f"the header has {names[names.duplicated()][0]} twice.")
    zones = {name: zone_named_in(header) for name, header in zip(names, cells.columns, strict=True)}
    return cells.set_axis(names, axis="columns"), zones


def _time_column(sheet: Sheet, cells: pd.DataFrame, spelling: Spelling) -> pd.Series:
    """`time` or `date`, or the two joined where one holds the day and the other the clock."""
    if "time" not in cells or "date" not in cells:
        return cells["time" if "time" in cells else "date"]
    clock = cells["time"].astype("str")
    if not clock.str.fullmatch(_CLOCK_ONLY).all():
        return cells["time"]
    days = parse_wall_times(sheet, cells["date"], spelling.date_order)[Part.WALL]
    return (days.dt.strftime("%Y-%m-%d ") + clock).rename("time")
