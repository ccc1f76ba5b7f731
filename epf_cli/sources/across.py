"""Tables that have a column for each hour or for each day, turned into one with a row for each value."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from epf_cli.sources.headers import LIKE_A_DAY
from epf_cli.sources.keys import VERSION_KEYS, day_headers, has_whole_days, key_name, label_of
from epf_cli.sources.numbers import holds_numbers
from epf_cli.sources.periods import PERIOD
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.times import CLOCK_ONLY

VALUE = "value"
"""The header that the values of such a table get."""
DAY_PARTS = {"year": "year|ano|jahr|annee", "month": "month|mes|monat|mois", "day": "day|dia|tag|jour"}

_LEAST_PERIODS = 23
_CLOCK = re.compile(CLOCK_ONLY)


def period_places(header: list[str]) -> list[int]:
    """The places of the headers that count a whole day's periods, if there are such."""
    clocks = [place for place, name in enumerate(header) if _CLOCK.fullmatch(name)]
    if len(clocks) >= _LEAST_PERIODS:
        return clocks
    found = {
        place: int(one["number"]) for place, name in enumerate(header) if (one := PERIOD.fullmatch(name))
    }
    numbers = sorted(set(found.values()))
    counts_up = (
        len(numbers) >= _LEAST_PERIODS and numbers[0] <= 1 and numbers[-1] <= min(100, len(numbers) + 1)
    )
    return list(found) if counts_up else []


def day_places(header: list[str]) -> list[int]:
    """The places of the headers that are days, if the first column is left for their hours."""
    places = [place for place, name in enumerate(header) if LIKE_A_DAY.fullmatch(name)]
    return places if len(places) > 1 and places[0] > 0 and has_whole_days(pd.Series(header)[places]) else []


def lengthwise(sheet: Sheet) -> Sheet:
    """The sheet with a row for each day and period. One that has that already stays as it is."""
    header = list(sheet.cells.columns)
    if places := day_places(header):
        return _stacked(sheet, places, "date", _labels(sheet, places, header[:1]))
    if not (places := period_places(header)):
        return sheet
    rest = replace(sheet, cells=sheet.cells.iloc[:, _others(sheet, places)])
    days = [name for name in day_headers(rest) if key_name(name) not in VERSION_KEYS]
    if any(not has_whole_days(rest.column(name)) for name in days if key_name(name) or not name):
        return sheet  # The rows are times, and the numbers are those of paths or the like.
    if days or any(map(_is_day_part, rest.cells)):
        return _stacked(sheet, places, "period", _labels(sheet, places, days))
    return _transposed(sheet, places, _labels(sheet, places, header[:1]))


def _others(sheet: Sheet, places: list[int]) -> list[int]:
    return sorted(set(range(sheet.cells.shape[1])) - set(places))


def _is_day_part(header: str) -> bool:
    return any(re.fullmatch(names, label_of(header)) for names in DAY_PARTS.values())


def _labels(sheet: Sheet, places: list[int], needed: list[str]) -> pd.DataFrame:
    """The columns that say what a row is of. Other columns of numbers sum it up, as a day's mean does."""
    rest = sheet.cells.iloc[:, _others(sheet, places)]
    kept = [
        name in needed or bool(key_name(name)) or _is_day_part(name) or not holds_numbers(column)
        for name, column in rest.items()
    ]
    return rest.loc[:, kept]


def _stacked(sheet: Sheet, places: list[int], name: str, labels: pd.DataFrame) -> Sheet:
    block = sheet.cells.iloc[:, places]
    cells = labels.drop(columns=[name, VALUE], errors="ignore").loc[labels.index.repeat(len(places))]
    lines = pd.Series(cells.index)
    values = pd.Series(block.to_numpy(object).ravel()).infer_objects()
    cells = cells.reset_index(drop=True).assign(**{name: np.tile(block.columns, len(block)), VALUE: values})
    if name == "date":
        # The repeated hour is told apart by the order of each day's rows.
        cells = cells.iloc[np.argsort(cells.index % len(places), kind="stable")]
        cells = cells.set_axis(["period", *cells.columns[1:]], axis="columns")
    return replace(sheet, cells=cells, lines=lines)


def _transposed(sheet: Sheet, places: list[int], labels: pd.DataFrame) -> Sheet:
    """One day's table, with a row for each series."""
    block = sheet.cells.iloc[:, places].dropna(how="all")
    if block.empty:
        raise sheet.error("there are no values under the header.")
    names = labels.iloc[:, 0][block.index].astype("str").fillna(VALUE) if labels.shape[1] else None
    cells = pd.DataFrame(block.to_numpy(object).T, columns=[VALUE] * len(block) if names is None else names)
    cells = cells.infer_objects().rename_axis(columns=None)
    cells.insert(0, "period", list(block.columns), allow_duplicates=True)
    return replace(sheet, cells=cells, lines=pd.Series(block.index[0], cells.index))
