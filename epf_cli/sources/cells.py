"""From a file to its cells, however it was saved: the one place that opens users' tables."""

import csv
import io
import re
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from epf_cli.errors import BadInputError

MOST_FILE_BYTES = 500 * 2**20
MOST_UNPACKED_BYTES = 2 * 2**30
MOST_ROWS = 5_000_000
MOST_COLUMNS = 2_000
MOST_CELLS = 200_000_000
_TITLE_ROWS = 50
_SEPARATORS = ",;\t|"

HeaderTest = Callable[[list[str]], bool]
"""Says whether a row of cells is the header."""


@dataclass(frozen=True)
class Sheet:
    """A table as it was saved."""

    path: Path
    cells: pd.DataFrame
    """Labelled by the header's text and by line number. Text is trimmed; an empty cell is missing."""
    titles: tuple[str, ...] = ()
    """The lines above the header."""
    separator: str | None = None

    def error(self, message: str, line: int | None = None) -> BadInputError:
        return BadInputError(f"{self.path}{'' if line is None else f', line {line}'}: {message}")


def tidy_name(header: str) -> str:
    """A header as a column name: `Gas Price` is `gas_price`."""
    return re.sub(r"[\s-]+", "_", header.strip().lower())


def read_sheet(path: Path, is_header: HeaderTest, wanted: str) -> Sheet:
    """Reads CSV, Parquet, xlsx or JSON. `wanted` describes the header, for the message if there is none."""
    if not path.is_file():
        raise BadInputError(f"{path}: there is no such file.")
    _check_limit(path, path.stat().st_size, MOST_FILE_BYTES, "bytes")
    with path.open("rb") as file:
        magic = file.read(4)
    readers = {b"PAR1": _read_parquet, b"PK\x03\x04": _read_workbook}
    reader = readers.get(magic, _read_json if path.suffix.lower() == ".json" else _read_text)
    try:
        sheet = reader(path, is_header)
    except (pa.ArrowException, zipfile.BadZipFile, csv.Error, KeyError, ValueError, SyntaxError) as error:
        raise BadInputError(f"{path} is damaged, or is not a table: {error}") from None
    if sheet is None:
        raise BadInputError(
            f"{path} is not a table that epf can read. "
            f"It takes CSV, Parquet or xlsx, with a header row that has {wanted}."
        )
    return sheet


def _check_limit(path: Path, found: int, limit: int, what: str) -> None:
    if found > limit:
        raise BadInputError(f"{path} has {found:,} {what}, and the limit is {limit:,}. Split the file.")


def _check_shape(path: Path, rows: int, columns: int) -> None:
    _check_limit(path, rows, MOST_ROWS, "rows")
    _check_limit(path, columns, MOST_COLUMNS, "columns")
    _check_limit(path, rows * columns, MOST_CELLS, "cells")


def _read_parquet(path: Path, is_header: HeaderTest) -> Sheet | None:
    with pq.ParquetFile(path) as file:
        _check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
        return _from_table(path, file.read().to_pandas(), is_header)


def _read_json(path: Path, is_header: HeaderTest) -> Sheet | None:
    return _from_table(path, pd.read_json(path, orient="records", convert_dates=False), is_header)


def _from_table(path: Path, table: pd.DataFrame, is_header: HeaderTest) -> Sheet | None:
    if isinstance(table.index, pd.DatetimeIndex) and table.index.name is None:
        table = table.rename_axis("time")
    table = table.reset_index(drop=not any(table.index.names))
    header = [str(name).strip() for name in table.columns]
    return _sheet(path, header, table, first_line=1) if is_header(header) else None


def _read_workbook(path: Path, is_header: HeaderTest) -> Sheet | None:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    _check_limit(path, unpacked, MOST_UNPACKED_BYTES, "bytes when unpacked")
    found = {}
    with path.open("rb") as file:
        for tab in load_workbook(file, read_only=True, data_only=True).worksheets:
            tab.reset_dimensions()  # Some programs state them wrongly, which would cut the table short.
            rows = list(tab.iter_rows(values_only=True))
            texts = [
                ["" if cell is None else str(cell).strip() for cell in row] for row in rows[:_TITLE_ROWS]
            ]
            at = next((number for number, row in enumerate(texts) if is_header(row)), None)
            if at is not None:
                _check_shape(path, len(rows), max(map(len, rows)))
                body = pd.DataFrame(rows[at + 1 :], dtype=object)
                found[tab.title] = _sheet(
                    path, texts[at], body, at + 2, [" ".join(row) for row in texts[:at]]
                )
    if len(found) > 1:
        raise BadInputError(
            f"{path} has tables on several sheets ({', '.join(found)}). Save each on its own."
        )
    return next(iter(found.values()), None)


def _read_text(path: Path, is_header: HeaderTest) -> Sheet | None:
    from charset_normalizer import from_path

    text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
    csv.field_size_limit(min(MOST_FILE_BYTES, sys.maxsize))
    lines = io.StringIO(text.removeprefix("\ufeff"), newline=None)
    titles: list[str] = []
    while len(titles) < _TITLE_ROWS and (line := lines.readline()):
        splits = {
            mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in _SEPARATORS
        }
        headers = {mark: [cell.strip() for cell in row] for mark, row in splits.items()}
        if fitting := [mark for mark, header in headers.items() if is_header(header)]:
            mark = max(fitting, key=lambda mark: len(headers[mark]))
            _check_shape(path, max(text.count("\n"), text.count("\r")), len(headers[mark]))
            body = _split(path, lines, mark, len(headers[mark]), first_line=len(titles) + 2)
            return _sheet(path, headers[mark], body, len(titles) + 2, titles, mark)
        titles.append(line.strip())
    return None


def _split(path: Path, lines: io.StringIO, separator: str, width: int, first_line: int) -> pd.DataFrame:
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    for line, row in enumerate(rows, first_line):
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            raise BadInputError(
                f"{path}, line {line}: there are {len(row)} cells under a header of {width}. "
                f"If numbers hold {separator!r}, they need quotes or another separator."
            )
        del row[width:]
    return pd.DataFrame(rows, dtype="str")


def _sheet(
    path: Path,
    header: list[str],
    body: pd.DataFrame,
    first_line: int,
    titles: list[str] | None = None,
    separator: str | None = None,
) -> Sheet:
    header = header + [""] * (body.shape[1] - len(header))
    cells = body.set_axis(range(body.shape[1]), axis="columns").reindex(columns=range(len(header)))
    cells = pd.DataFrame({place: _trimmed(column) for place, column in cells.items()})
    cells = cells.set_axis(header, axis="columns").set_axis(range(first_line, first_line + len(cells)))
    # Files that were joined end to end repeat their header.
    repeated = pd.Series(True, cells.index)
    for place, name in enumerate(header):
        if name and repeated.any():
            repeated &= cells.iloc[:, place].eq(name)
    cells = cells[~repeated].dropna(how="all")
    named_or_filled = (cells.columns != "") | cells.notna().any().to_numpy()
    return Sheet(path, cells.loc[:, named_or_filled], tuple(filter(str.strip, titles or [])), separator)


def _trimmed(column: pd.Series) -> pd.Series:
    def trim(cell: Any) -> Any:
        return (cell.strip() or None) if isinstance(cell, str) else cell

    if column.dtype == object:
        return column.map(trim).infer_objects()
    if column.dtype == "str":
        text = column.str.strip()
        return text.where(text != "")
    return column
