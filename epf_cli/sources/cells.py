"""From a file to its cells, however it was saved: the one place that opens users' tables."""

import codecs
import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from epf_cli.errors import BadInputError
from epf_cli.sources import workbooks
from epf_cli.sources.headers import (
    NO_HEADER,
    Header,
    HeaderMaker,
    HeaderTest,
    Row,
    continues_header,
    find_header,
    holds_values,
    joined,
)
from epf_cli.sources.options import MissingOptionError, ReadOptions, quoted
from epf_cli.sources.sheet import Sheet, another_table

MOST_FILE_BYTES = 500 * 2**20
MOST_UNPACKED_BYTES = 2**30
MOST_ROWS = 5_000_000
MOST_COLUMNS = 2_000
MOST_CELLS = 100_000_000
FORMULA_START = r"'*[=+\-@\t\r]"
"""A spreadsheet would run a CSV cell that starts so, unless an apostrophe comes first."""

_TITLE_ROWS = 50
_OWN_TAB = "intervals"
"""The sheet on which the morning run's workbook has its forecast."""
_SEPARATORS = ",;\t|"
# What Arrow and the standard library raise for a file that is cut short or garbled.
_DAMAGE = (
    *(pa.ArrowException, zipfile.BadZipFile, zlib.error, csv.Error),
    *(OSError, EOFError, LookupError, ValueError, TypeError, SyntaxError, RecursionError),
)


@dataclass(frozen=True)
class _Search:
    """Which table is looked for."""

    path: Path
    is_header: HeaderTest
    undated: HeaderMaker | None
    tab: str | None
    lines: tuple[int, int] | None

    @property
    def depth(self) -> int:
        """How many rows are searched for the header."""
        return _TITLE_ROWS + (self.lines[0] - 1 if self.lines else 0)

    def cut(self, rows: Any) -> Any:
        """A list or table of rows, up to the last line that is asked for."""
        return rows[: self.lines[1]] if self.lines else rows

    def header(self, rows: Iterable[Iterable[Any]]) -> tuple[Header | None, list[Row]]:
        """The header, and the titles above it."""
        texts = [["" if cell is None else str(_plain(cell)).strip() for cell in row] for row in rows]
        skipped = self.lines[0] - 1 if self.lines else 0
        header = find_header(texts[skipped:], self.is_header, self.undated)
        if header is None:
            return None, []
        above, header = texts[:skipped], replace(header, place=header.place + skipped)
        # The lines that are skipped may still state a unit or a clock, unless they are another table's.
        if (other := find_header(above, self.is_header, self.undated)) and other.doubt < NO_HEADER:
            values = [place for place, row in enumerate(above) if holds_values(row)]
            above = above[max([other.place, *values]) + 1 :]
        return header, [*above, *texts[skipped : header.place]]


def read_sheet(
    path: Path,
    is_header: HeaderTest,
    wanted: str,
    undated: HeaderMaker | None = None,
    options: ReadOptions | None = None,
) -> Sheet:
    """Reads CSV, Parquet, a workbook or JSON.

    `wanted` describes the header, for the message if there is none.
    """
    options = options or ReadOptions()
    if not path.is_file():
        raise BadInputError(f"{path}: there is no such file.")
    _check_limit(path, path.stat().st_size, MOST_FILE_BYTES, "bytes")
    with path.open("rb") as file:
        magic = file.read(4)
    readers = {b"PAR1": _read_parquet, b"PK\x03\x04": _read_workbook, b"\xd0\xcf\x11\xe0": _read_workbook}
    reader = readers.get(magic, _read_json if path.suffix.lower() == ".json" else _read_text)
    try:
        sheet = reader(_Search(path, is_header, undated, options.sheet, options.rows))
    except _DAMAGE as error:
        raise BadInputError(f"{path} is damaged, or is not a table: {error}") from None
    if sheet is None:
        raise BadInputError(
            f"{path} is not a table that epf can read{' in the lines given' if options.rows else ''}. "
            f"It takes CSV, Parquet, xlsx or JSON, with a header row that has {wanted}."
        )
    return sheet


def frame_cells(label: str, frame: pd.DataFrame) -> pd.DataFrame:
    """A pandas table as the cells of a sheet, labelled by position."""
    _check_shape(Path(label), *frame.shape)
    if frame.columns.nlevels == 2:
        header = joined(*([str(name) for name in frame.columns.get_level_values(n)] for n in (0, 1)))
    else:
        header = [str(name).strip() for name in frame.columns]
    return _sheet(Path(label), header, frame, 0).cells


def _check_limit(path: Path, found: int, limit: int, what: str) -> None:
    if found > limit:
        raise BadInputError(f"{path} has more than {limit:,} {what}, which is the limit. Split the file.")


def _check_shape(path: Path, rows: int, columns: int) -> None:
    _check_limit(path, rows, MOST_ROWS, "rows")
    _check_limit(path, columns, MOST_COLUMNS, "columns")
    _check_limit(path, rows * columns, MOST_CELLS, "cells")


def _read_parquet(search: _Search) -> Sheet | None:
    with pq.ParquetFile(search.path, page_checksum_verification=True) as file:
        about = file.metadata
        _check_shape(search.path, about.num_rows, about.num_columns)
        unpacked = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        _check_limit(search.path, unpacked, MOST_UNPACKED_BYTES, "bytes when unpacked")
        table = file.read()
    header = [re.sub(r"^__index_level_\d+__$", "", name).strip() for name in table.column_names]
    return _from_named_columns(search, header, table.to_pandas(ignore_metadata=True))


def _read_json(search: _Search) -> Sheet | None:
    records, titles = json.loads(search.path.read_bytes(), parse_int=float), []
    # Services wrap the list in an object that says how many rows there are, and the like.
    if isinstance(records, dict):
        titles = [[name, value] for name, value in records.items() if isinstance(value, str)]
        lists = [value for value in records.values() if isinstance(value, list) and value]
        records = lists[0] if len(lists) == 1 else None
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise ValueError("JSON must be a list of objects, one for each row.")
    _check_shape(search.path, len(records), len(set().union(*records)))
    body = pd.DataFrame(records, dtype=object)
    return _from_named_columns(search, [name.strip() for name in body.columns], body, titles)


def _from_named_columns(
    search: _Search, header: Row, body: pd.DataFrame, titles: Sequence[Row] = ()
) -> Sheet | None:
    found = search.is_header(header) or search.header([header, *body.head().to_numpy(object)])[0]
    if not found:
        return None
    skipped = search.lines[0] - 1 if search.lines else 0
    return _sheet(search.path, header, search.cut(body)[skipped:], skipped + 1, titles=titles)


def _read_workbook(search: _Search) -> Sheet | None:
    path = search.path
    source: Path | io.BytesIO = path
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    if is_archive:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _check_limit(path, unpacked, MOST_UNPACKED_BYTES, "bytes when unpacked")
        source = workbooks.checked_archive(path, partial(_check_shape, path))
    tabs = workbooks.workbook_tabs(source)
    chosen = [name for name in tabs if name.strip().lower() == (search.tab or "").strip().lower()]
    chosen = chosen or [name for name in tabs if name == _OWN_TAB]
    found = {name: table for name in chosen or tabs if (table := _from_rows(search, tabs[name], name))}
    # A sheet of notes may hold dates and numbers too, so those with a known time column come first.
    least = min((doubt for _, doubt in found.values()), default=0)
    sheets = {name: sheet for name, (sheet, doubt) in found.items() if doubt == least}
    if len(sheets) > 1:
        first = next(iter(sheets))
        raise MissingOptionError(
            f"{path} has tables on several sheets ({', '.join(sheets)}). "
            f"Say which to read, such as --sheet {quoted(first)}",
            {"sheet": first},
        )
    return next(iter(sheets.values()), None)


def _from_rows(search: _Search, rows: workbooks.Rows, tab: str = "") -> tuple[Sheet, int] | None:
    _check_shape(search.path, len(rows), max(map(len, rows), default=0))
    rows = search.cut(rows)
    header, titles = search.header(rows[: search.depth])
    if header is None:
        sheet = _from_split_lines(search, rows)
        return (sheet, 2) if sheet else None
    columns = zip_longest(*rows[header.body_place :], fillvalue="")
    body = pd.DataFrame(dict(enumerate(map(_column_of, columns))))
    sheet = _sheet(search.path, header.names, body, header.body_place + 1, titles=[[tab], *titles])
    return sheet, header.doubt


def _column_of(cells: Sequence[Any]) -> pd.Series:
    """A workbook's column, in a type of its own where its cells are all of one."""
    kinds = set(map(type, cells))
    given = [None if cell == "" else cell for cell in cells] if str in kinds else cells
    kinds = set(map(type, given)) - {type(None)} if str in kinds else kinds
    if kinds <= {int, float}:
        return pd.Series(given, dtype=float)
    if kinds <= {date, datetime}:
        return pd.Series(given, dtype="datetime64[us]")
    return pd.Series(given, dtype="str") if kinds == {str} else pd.Series(map(_plain, given), dtype=object)


def _plain(cell: Any) -> Any:
    """A workbook has only floats, but its 1 is shown as 1. It gives a midnight as a day."""
    if type(cell) is date:
        return datetime(cell.year, cell.month, cell.day)
    if type(cell) is timedelta:  # Only as a duration can a time of day be 24:00.
        return "{:02}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell


def _from_split_lines(search: _Search, rows: Iterable[list[Any]]) -> Sheet | None:
    """A spreadsheet that expects semicolons puts each whole line of a comma-separated file in one cell."""
    lines = (";".join(str(_plain(cell)) for cell in row if cell != "") for row in rows)
    return _from_text(search, "\n".join(lines))


def _read_text(search: _Search) -> Sheet | None:
    text = _decoded(search.path.read_bytes())
    text = io.StringIO(text.replace("\ufeff", ""), newline=None).getvalue()
    if re.match(r"(?i)\s*<(!doctype|html|table|meta|\?xml)", text):
        table = _from_rows(search, workbooks.page_rows(text))
        return table[0] if table else None
    if sheet := _from_text(search, text):
        return sheet
    quoted_whole = text.startswith('"')
    return _from_split_lines(search, _split(text, ";")) if quoted_whole else None


def _decoded(raw: bytes) -> str:
    """The three encodings in which spreadsheets save text."""
    try:
        return raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")


def _split(text: str, separator: str) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _from_text(search: _Search, text: str) -> Sheet | None:
    if search.lines:
        text = "\n".join([*search.cut(text.split("\n")), ""])
    lines = text.split("\n", search.depth)
    found = []
    for mark in (mark for mark in _SEPARATORS if any(mark in line for line in lines[: search.depth])):
        header, titles = search.header(next(iter(_split(line, mark)), []) for line in lines[: search.depth])
        if header:
            found.append((header, titles, mark))
    if not found:
        return None
    header, titles, mark = min(found, key=lambda one: (one[0].doubt, one[0].place, -len(one[0].names)))
    _check_shape(search.path, text.count("\n"), len(header.names))
    rest = "\n".join(lines[header.body_place :])
    if f"{mark} " in lines[header.place]:
        rest = rest.replace(f'{mark} "', f'{mark}"')
    body = _body(search.path, rest, mark, header)
    names = [re.sub(f"^'(?={FORMULA_START})", "", cell) for cell in header.names]
    return _sheet(search.path, names, body, header.body_place + 1, mark, titles)


def _body(path: Path, text: str, separator: str, header: Header) -> pd.DataFrame:
    """Arrow splits the rows that are as wide as the header, which is quick, and hands over the others."""
    width, first_line = len(header.names), header.body_place + 1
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
            fault = (
                f"{path}, line {first_line + place}: there are {len(row)} cells under a header of {width}."
            )
            above = text.split("\n", place)[:place]
            if gaps := [at for at, line in enumerate(above) if at and not line.strip(f" {separator}")]:
                raise another_table(fault, (max(first_line - 1, 1), first_line + gaps[0] - 1))
            fault += f" If numbers hold {separator!r}, they need quotes or another separator."
            if body.empty and header.doubt:
                lines = (first_line, first_line + count - 1)
                advice = "If the table starts here and has no header, give --rows {}-{}".format(*lines)
                raise MissingOptionError(f"{fault} {advice}", {"rows": lines})
            raise BadInputError(fault)
    if list(ragged) == [count - 1] and count > 1 and 1 < len(rows[0]) < width and not text.endswith("\n"):
        raise BadInputError(f"{last_line}: the file stops in the middle of a row. Download or save it again.")
    others = pd.DataFrame([(row + [""] * width)[:width] for row in rows], list(ragged), names, dtype="str")
    return pd.concat([body.set_axis(pd.RangeIndex(count).difference(others.index)), others]).sort_index()


def _sheet(
    path: Path,
    header: Row,
    body: pd.DataFrame,
    first_line: int,
    separator: str | None = None,
    titles: Sequence[Row] = (),
) -> Sheet:
    header = header + [""] * (body.shape[1] - len(header))
    cells = body.set_axis(range(body.shape[1]), axis="columns").reindex(columns=range(len(header)))
    cells = cells.set_axis(range(first_line, first_line + len(cells)))
    cells = pd.DataFrame({place: _trimmed(column) for place, column in cells.items()}).dropna(how="all")
    header_rows = [header]
    if len(cells) and continues_header(lower := cells.iloc[0].astype("str").fillna("").tolist()):
        header_rows.append(lower)
        header = joined(header, lower)
    repeats: list[int] = []
    for row in header_rows:
        repeats += list(lines := _repeats(cells, row))
        cells = cells.drop(lines)
    last_line = _end_of_first_table(cells, header_rows[0], repeats)
    first_table = None if last_line is None else (max(first_line - 1, 1), last_line)
    cells = cells.infer_objects().set_axis(header, axis="columns")
    kept = (cells.columns != "") | cells.notna().any().to_numpy()
    numbers = (np.flatnonzero(kept) + 1).tolist()
    return Sheet(path, cells.loc[:, kept], [], separator, titles, None, header, numbers, first_table)


def _end_of_first_table(cells: pd.DataFrame, header: Row, repeats: list[int]) -> int | None:
    """The last line before a header that comes again, or before an empty line that a title follows."""
    after_gaps = cells.index[1:][np.diff(cells.index) > 1][:_TITLE_ROWS]
    titles = [
        line for line in after_gaps if not holds_values(cells.loc[line].astype("str").fillna("").tolist())
    ]
    same_start = _repeats(cells, header[:1]) if any(header[:1]) else []
    starts = [line for line in (*repeats, *titles, *same_start) if len(cells) and line > cells.index[0]]
    return int(cells.index[cells.index < min(starts)][-1]) if starts else None


def _repeats(cells: pd.DataFrame, header: Row) -> pd.Index:
    """Files that were joined end to end repeat their header."""
    lines = cells.index
    for place, text in enumerate(header):
        if text and len(lines):
            column = cells[place].loc[lines]
            lines = lines[column.astype(object).eq(text)] if column.dtype.kind == "O" else lines[:0]
    return lines


def _trimmed(column: pd.Series) -> pd.Series:
    def trim(cell: Any) -> Any:
        return (cell.strip() or None) if isinstance(cell, str) else cell

    if column.dtype == "str":
        text = pc.utf8_trim_whitespace(pa.array(column.array))
        return pd.Series(pc.if_else(pc.equal(text, ""), None, text), column.index, "str")
    return column.astype(object).map(trim) if column.dtype.kind == "O" else column
