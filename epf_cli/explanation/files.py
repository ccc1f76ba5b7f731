"""Reading an anomaly table or a forecast, however a user has filtered and saved it."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from epf_cli.anomalies.detection import COLUMNS, FITTED, WITHOUT
from epf_cli.anomalies.names import Method
from epf_cli.sources.long_table import open_table
from epf_cli.sources.options import ReadOptions
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.tables import column_name, typed

_FORECAST_COLUMNS = ["market", "model", "issued", "time", "forecast"]
_ANOMALY_COLUMNS = ["market", "method", "time"]
_READ = {*COLUMNS, FITTED, WITHOUT, *_FORECAST_COLUMNS, "lead_day", "utc_offset", "issued_utc_offset"}
_TEXT = ("market", "method", "model", "kind", "reason", "provisional", FITTED, WITHOUT)
_TRUTH = {"true": True, "wahr": True, "1": True, "false": False, "falsch": False, "0": False}
_WANTED = "the columns that epf detect-anomalies or epf forecast wrote"


def is_forecast(table: pd.DataFrame) -> bool:
    return "forecast" in table


def inputs_left_out(table: pd.DataFrame) -> list[str]:
    """Those that `detect-anomalies --without` was given."""
    texts = table[WITHOUT].dropna().unique() if WITHOUT in table else []
    return [name.strip() for text in texts for name in text.split(";")]


def read_result(path: Path, reading: ReadOptions) -> pd.DataFrame:
    """The anomalies of one market and method, which may be none, or one forecast."""
    sheet = open_table(path, None, reading, _READ)
    # A user's own columns, such as remarks, are none of our business.
    cells = sheet.cells.loc[:, [column_name(header) in _READ for header in sheet.cells]]
    names = [column_name(header) for header in cells]
    needed = _FORECAST_COLUMNS if "forecast" in names else _ANOMALY_COLUMNS
    if missing := [name for name in needed if name not in names]:
        raise sheet.error(f"there is no column {' or '.join(missing)}. Give a table with {_WANTED}.")
    if cells.empty and needed is _ANOMALY_COLUMNS:
        return pd.DataFrame(columns=COLUMNS)
    table = typed(replace(sheet, cells=cells), reading, _TEXT)
    for name in table.columns.intersection(["market", "method", "kind"]):
        table[name] = table[name].str.upper() if name == "market" else table[name].str.lower()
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
