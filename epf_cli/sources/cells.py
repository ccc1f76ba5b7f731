"""From a file to its cells, however it was saved: the one place that opens users' tables."""

import csv
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from epf_cli.errors import BadInputError

MOST_FILE_BYTES = 500 * 2**20
MOST_UNPACKED_BYTES = 2**30
MOST_ROWS = 5_000_000
MOST_COLUMNS = 2_000
MOST_CELLS = 100_000_000
FORMULA_START = r"'*[=+\-@\t\r]"
"""A spreadsheet would run a CSV cell that starts so, unless an apostrophe comes first."""

_TITLE_ROWS = 50
_SEPARATORS = ",;\t|"
# What Arrow, openpyxl and the standard library raise for a file that is cut short or garbled.
_DAMAGE = (
    *(pa.ArrowException, zipfile.BadZipFile, zlib.error, csv.Error),
    *(OSError, EOFError, LookupError, ValueError, TypeError, SyntaxError, RecursionError),
)
_LIKE_A_VALUE = re.compile(r"^[\W_]*\d|\d[-./:]\d|\d{4}")

HeaderTest = Callable[[list[str]], bool]
"""Says whether a row of cells is the header."""


@dataclass(frozen=True)
class Sheet:
    """A table as it was saved."""

    path: Path
    cells: pd.DataFrame
    """Labelled by the header's text and by line number. Text is trimmed; an empty cell is missing."""
    warnings: list[str] = field(default_factory=list)
    """What whoever read the sheet had to assume or to drop."""
    separator: str | None = None

    def error(self, message: str, line: int | None = None) -> BadInputError:
        return BadInputError(self._placed(message, line))

    def warn(self, message: str, line: int | None = None) -> None:
        self.warnings.append(self._placed(message, line))

    def column(self, header: str) -> pd.Series:
        if list(self.cells.columns).count(header) > 1:
            raise self.error(f"the header has {header!r} twice.")
        return self.cells[header]

    def _placed(self, message: str, line: int | None) -> str:
        return f"{self.path}{'' if line is None else f', line {line}'}: {message}"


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
    except _DAMAGE as error:
        raise BadInputError(f"{path} is damaged, or is not a table: {error}") from None
    if sheet is None:
        raise BadInputError(
            f"{path} is not a table that epf can read. "
            f"It takes CSV, Parquet, xlsx or JSON, with a header row that has {wanted}."
        )
    return sheet


def _check_limit(path: Path, found: int, limit: int, what: str) -> None:
    if found > limit:
        raise BadInputError(f"{path} has more than {limit:,} {what}, which is the limit. Split the file.")


def _check_shape(path: Path, rows: int, columns: int) -> None:
    _check_limit(path, rows, MOST_ROWS, "rows")
    _check_limit(path, columns, MOST_COLUMNS, "columns")
    _check_limit(path, rows * columns, MOST_CELLS, "cells")


def _read_parquet(path: Path, is_header: HeaderTest) -> Sheet | None:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        about = file.metadata
        _check_shape(path, about.num_rows, about.num_columns)
        unpacked = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        _check_limit(path, unpacked, MOST_UNPACKED_BYTES, "bytes when unpacked")
        table = file.read()
    header = [re.sub(r"^__index_level_\d+__$", "", name).strip() for name in table.column_names]
    return _sheet(path, header, table.to_pandas(ignore_metadata=True), 1) if is_header(header) else None


def _read_json(path: Path, is_header: HeaderTest) -> Sheet | None:
    records = json.loads(path.read_bytes(), parse_int=float)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise ValueError("JSON must be a list of objects, one for each row.")
    _check_shape(path, len(records), len(set().union(*records)))
    body = pd.DataFrame(records, dtype=object)
    header = [name.strip() for name in body.columns]
    return _sheet(path, header, body, 1) if is_header(header) else None


def _read_workbook(path: Path, is_header: HeaderTest) -> Sheet | None:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise ValueError("it is an archive, and no xlsx workbook. Unpack it, or save it as xlsx.")
        unpacked = sum(member.file_size for member in archive.infolist())
    _check_limit(path, unpacked, MOST_UNPACKED_BYTES, "bytes when unpacked")
    # openpyxl warns of every style and extension that it does not keep.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        tabs = load_workbook(file, read_only=True, data_only=True).worksheets
        found = {tab.title: sheet for tab in tabs if (sheet := _from_rows(path, _rows(path, tab), is_header))}
    if len(found) > 1:
        raise BadInputError(
            f"{path} has tables on several sheets ({', '.join(found)}). Save each on its own."
        )
    return next(iter(found.values()), None)


def _rows(path: Path, tab: Any) -> list[list[Any]]:
    tab.reset_dimensions()  # Some programs state them wrongly, which would cut the table short.
    rows, width = [], 0
    for row in map(list, tab.iter_rows(values_only=True)):
        while row and row[-1] is None:
            row.pop()
        rows.append(row)
        width = max(width, len(row))
        _check_shape(path, len(rows), width)
    return rows


def _from_rows(path: Path, rows: list[list[Any]], is_header: HeaderTest) -> Sheet | None:
    for line, row in enumerate(rows[:_TITLE_ROWS], 1):
        header = ["" if cell is None else str(cell).strip() for cell in row]
        if is_header(header):
            return _sheet(path, header, pd.DataFrame(rows[line:], dtype=object), line + 1)
    return _from_split_lines(path, rows, is_header)


def _from_split_lines(path: Path, rows: Iterable[list[Any]], is_header: HeaderTest) -> Sheet | None:
    """A spreadsheet that expects semicolons puts each whole line of a comma-separated file in one cell."""
    lines = (";".join(str(cell) for cell in row if cell not in (None, "")) for row in rows)
    return _from_text(path, "\n".join(lines), is_header)


def _read_text(path: Path, is_header: HeaderTest) -> Sheet | None:
    from charset_normalizer import from_path

    # With so small a sample to judge by, the first encoding that decodes the whole file is taken.
    text = str(
        from_path(path, steps=1, chunk_size=4, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or ""
    )
    text = io.StringIO(text.replace("\ufeff", ""), newline=None).getvalue()
    if sheet := _from_text(path, text, is_header):
        return sheet
    quoted_whole = text.startswith('"')
    return _from_split_lines(path, _split(text, ";"), is_header) if quoted_whole else None


def _split(text: str, separator: str) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _from_text(path: Path, text: str, is_header: HeaderTest) -> Sheet | None:
    lines = io.StringIO(text)
    for number in range(1, _TITLE_ROWS + 1):
        line = lines.readline()
        headers = {mark: [cell.strip() for row in _split(line, mark) for cell in row] for mark in _SEPARATORS}
        if fitting := [mark for mark, header in headers.items() if is_header(header)]:
            mark = max(fitting, key=lambda mark: len(headers[mark]))
            _check_shape(path, text.count("\n"), len(headers[mark]))
            rest = lines.read()
            if f"{mark} " in line:
                rest = rest.replace(f'{mark} "', f'{mark}"')
            body = _body(path, rest, mark, len(headers[mark]), number + 1)
            header = [re.sub(f"^'(?={FORMULA_START})", "", cell) for cell in headers[mark]]
            return _sheet(path, header, body, number + 1, mark)
    return None


def _body(path: Path, text: str, separator: str, width: int, first_line: int) -> pd.DataFrame:
    """Arrow splits the rows that are as wide as the header, which is quick, and hands over the others."""
    ragged: dict[int, str] = {}

    def put_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(place) for place in range(width)]
    body = arrow_csv.read_csv(
        pa.py_buffer((text or "\n").encode()),
        arrow_csv.ReadOptions(column_names=names, use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=put_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).to_pandas()
    count = len(body) + len(ragged)
    last_line = f"{path}, line {first_line + count - 1}"
    if text.count('"') % 2 and count < text.count("\n"):
        raise BadInputError(f"{last_line}: a quote is opened and never closed.")
    if not ragged:
        return body
    rows = [next(iter(_split(line, separator)), []) for line in ragged.values()]
    for place, row in zip(ragged, rows, strict=True):
        if any(cell.strip() for cell in row[width:]):
            raise BadInputError(
                f"{path}, line {first_line + place}: there are {len(row)} cells under a header of {width}. "
                f"If numbers hold {separator!r}, they need quotes or another separator."
            )
    if list(ragged) == [count - 1] and count > 1 and 1 < len(rows[0]) < width and not text.endswith("\n"):
        raise BadInputError(f"{last_line}: the file stops in the middle of a row. Download or save it again.")
    others = pd.DataFrame([(row + [""] * width)[:width] for row in rows], list(ragged), names, dtype="str")
    return pd.concat([body.set_axis(pd.RangeIndex(count).difference(others.index)), others]).sort_index()


def _sheet(
    path: Path, header: list[str], body: pd.DataFrame, first_line: int, separator: str | None = None
) -> Sheet:
    header = header + [""] * (body.shape[1] - len(header))
    cells = body.set_axis(range(body.shape[1]), axis="columns").reindex(columns=range(len(header)))
    cells = cells.set_axis(range(first_line, first_line + len(cells)))
    cells = pd.DataFrame({place: _trimmed(column) for place, column in cells.items()}).dropna(how="all")
    header_rows = [header]
    if len(cells) and _are_units(units := cells.iloc[0].astype("str").fillna("").tolist()):
        header_rows.append(units)
        pairs = zip(header, units, strict=True)
        header = [f"{name} [{unit}]" if unit.strip("-") else name for name, unit in pairs]
    # Files that were joined end to end repeat their header.
    for row in header_rows:
        same = cells
        for place, text in enumerate(row):
            if text:
                same = same[same[place].astype(object).eq(text)]
        cells = cells.drop(same.index)
    cells = pd.DataFrame({place: column.infer_objects() for place, column in cells.items()})
    cells = cells.set_axis(header, axis="columns")
    return Sheet(path, cells.loc[:, (cells.columns != "") | cells.notna().any().to_numpy()], [], separator)


def _are_units(row: list[str]) -> bool:
    """A row under the header that has no number or date in it goes on with the header."""
    worded = [cell for cell in row if re.search(r"[^\W\d_]|[%°€$£]", cell)]
    is_remark = worded == row[:1] and "/" not in row[0]
    return bool(worded) and not is_remark and not any(map(_LIKE_A_VALUE.search, row))


def _trimmed(column: pd.Series) -> pd.Series:
    def trim(cell: Any) -> Any:
        return (cell.strip() or None) if isinstance(cell, str) else cell

    if column.dtype == "str":
        text = column.str.strip()
        return text.where(text != "")
    return column.astype(object).map(trim) if column.dtype.kind == "O" else column
