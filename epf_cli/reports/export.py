"""Writing a command's table as Parquet, CSV, JSON or xlsx."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from epf_cli.cache.files import replacing, write_parquet
from epf_cli.errors import BadInputError
from epf_cli.market.choices import CsvStyle
from epf_cli.sources.cells import FORMULA_START
from epf_cli.sources.keys import offset_column

SUFFIXES = (".parquet", ".csv", ".json", ".xlsx")
_MOST_SHEET_ROWS = 1_048_575


def write_table(table: pd.DataFrame, path: Path, timezone: str, style: CsvStyle = CsvStyle.PLAIN) -> None:
    """Parquet has times in UTC; the other formats have market time with its offset."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        write_parquet(table, path)
    elif suffix == ".xlsx":
        write_workbook({"epf": table}, path, timezone)
    else:
        content = as_csv(table, timezone, style) if suffix == ".csv" else _as_json(table, timezone).encode()
        with replacing(path) as scratch:
            scratch.write_bytes(content)


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path, timezone: str) -> None:
    from epf_cli.reports.xlsx import as_xlsx

    if (rows := max(map(len, sheets.values()))) > _MOST_SHEET_ROWS:
        raise BadInputError(f"A worksheet cannot hold {rows:,} rows. Write .parquet or .csv instead.")
    content = as_xlsx({name: _with_offset_columns(table, timezone) for name, table in sheets.items()})
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def as_csv(table: pd.DataFrame, timezone: str, style: CsvStyle) -> bytes:
    def inert(text: pd.Series | pd.Index) -> pd.Series | pd.Index:
        """A spreadsheet would run text that starts like a formula."""
        return text.astype("str").str.replace(f"^({FORMULA_START})", r"'\1", regex=True)

    texts = [name for name, column in table.items() if infer_dtype(column) in ("string", "categorical")]
    table = table.assign(**{name: inert(table[name]) for name in texts})
    table = _with_text_times(table, timezone).set_axis(inert(table.columns), axis="columns")
    if style is CsvStyle.PLAIN:
        return table.to_csv(index=False, lineterminator="\n").encode()
    digits = "%.4f" if _all_like_thousands(table) else None
    text = table.to_csv(index=False, sep=";", decimal=",", float_format=digits, lineterminator="\r\n")
    return text.encode("utf-8-sig")


def _all_like_thousands(table: pd.DataFrame) -> bool:
    """If every number has three decimals, nothing in the file would tell 1,234 from a thousand and more."""
    numbers = table.select_dtypes("floating").to_numpy(float)
    numbers = numbers[~np.isnan(numbers)]
    return bool(((numbers.round(3) == numbers) & (numbers.round(2) != numbers)).all())


def _as_json(table: pd.DataFrame, timezone: str) -> str:
    # pandas' own writer keeps no more than 15 digits.
    table = _with_text_times(table, timezone)
    rows = table.astype(object).where(table.notna() & ~table.isin([np.inf, -np.inf]), None).to_dict("records")
    lines = ",\n".join(json.dumps(row, ensure_ascii=False, default=str) for row in rows)
    return f"[\n{lines}\n]\n"


def _wall_and_offset(times: pd.Series, timezone: str) -> tuple[pd.Series, pd.Series]:
    wall = times.dt.tz_convert(timezone).dt.tz_localize(None)
    minutes = (wall - times.dt.tz_convert(None)).dt.total_seconds() / 60
    texts = {
        m: f"{'-' if m < 0 else '+'}{abs(m) // 60:02.0f}:{abs(m) % 60:02.0f}"
        for m in minutes.dropna().unique()
    }
    return wall, minutes.map(texts).astype("str")


def _with_text_times(table: pd.DataFrame, timezone: str) -> pd.DataFrame:
    table = table.copy()
    for name in table.select_dtypes("datetimetz"):
        wall, offset = _wall_and_offset(table[name], timezone)
        table[name] = pd.Series(wall.to_numpy("datetime64[s]").astype(str), table.index, "str") + offset
    for name in table.select_dtypes("datetime"):
        table[name] = table[name].astype("str")
    return table


def _with_offset_columns(table: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """A spreadsheet's times have no zone, so each gets its offset from UTC in a column beside it."""
    table = table.copy()
    for name in table.select_dtypes("datetimetz"):
        table[name], offset = _wall_and_offset(table[name], timezone)
        table.insert(table.columns.get_loc(name) + 1, offset_column(name), offset)
    return table
