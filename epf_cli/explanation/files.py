"""Reading an anomaly table or a forecast, however a user has filtered and saved it."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from epf_cli.anomalies.detection import COLUMNS, FITTED
from epf_cli.anomalies.methods import Method
from epf_cli.sources.cells import Sheet, read_sheet
from epf_cli.sources.tables import Spelling, column_name, has_time_column, typed

_FORECAST_COLUMNS = ["market", "model", "issued", "time", "forecast"]
_ANOMALY_COLUMNS = ["market", "method", "time"]
_READ = {*COLUMNS, FITTED, *_FORECAST_COLUMNS, "lead_day", "utc_offset", "issued_utc_offset"}
_TEXT = ("market", "method", "model", "kind", "reason", "provisional", FITTED)
_TRUTH = {"true": True, "wahr": True, "1": True, "false": False, "falsch": False, "0": False}
_WANTED = "the columns that epf detect-anomalies or epf forecast wrote"


def is_forecast(table: pd.DataFrame) -> bool:
    return "forecast" in table


def read_result(path: Path, spelling: Spelling) -> pd.DataFrame:
    """The anomalies of one market and method, which may be none, or one forecast."""
    sheet = read_sheet(path, has_time_column, _WANTED)
    # A user's own columns, such as remarks, are none of our business.
    cells = sheet.cells.loc[:, [column_name(header) in _READ for header in sheet.cells]]
    names = [column_name(header) for header in cells]
    needed = _FORECAST_COLUMNS if "forecast" in names else _ANOMALY_COLUMNS
    if missing := [name for name in needed if name not in names]:
        raise sheet.error(f"there is no column {' or '.join(missing)}. Give a table with {_WANTED}.")
    if cells.empty and needed is _ANOMALY_COLUMNS:
        return pd.DataFrame(columns=COLUMNS)
    table = typed(replace(sheet, cells=cells), spelling, _TEXT)
    for name in needed:
        for line in table.index[table[name].isna()][:1]:
            raise sheet.error(f"{name} is empty.", line)
        if name not in ("time", "forecast") and (count := table[name].nunique()) > 1:
            raise sheet.error(f"{name} has {count} different values. Keep the rows of one of them.")
    return table if is_forecast(table) else _checked_anomalies(sheet, table)


def _checked_anomalies(sheet: Sheet, table: pd.DataFrame) -> pd.DataFrame:
    if (method := table["method"].iloc[0]) not in list(Method):
        raise sheet.error(f"the method {method!r} is not {' or '.join(Method)}.")
    if "provisional" in table:
        table["provisional"] = table["provisional"].str.lower().map(_TRUTH)
    return table
