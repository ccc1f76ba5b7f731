"""The bytes of an xlsx workbook, made in memory.

openpyxl would keep each sheet in a temporary file. On a full disk it then fails with errors of its own, or
does not notice at all and packs half a sheet. It has no option against that, so this module uses its inner
parts, and pyproject.toml limits its version.
"""

import math
from collections.abc import Mapping
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter

# A column is as wide as the longest text in its first rows. Widths are in characters.
_ROWS_MEASURED = 100
_NUMBER_WIDTH, _TIME_WIDTH, _MOST_WIDTH, _MARGIN = 10, 18, 90, 2


def as_xlsx(sheets: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet for each table. Times must have no time zone, and numbers that are not finite stay empty."""
    book, content = Workbook(write_only=True), BytesIO()
    for name, table in sheets.items():
        _fill(book.create_sheet(name), table)
    _MemoryWriter(book, ZipFile(content, "w", ZIP_DEFLATED)).save()
    return content.getvalue()


class _MemoryWriter(ExcelWriter):
    def write_worksheet(self, sheet: Any) -> None:
        sheet.close()
        self._archive.writestr(sheet.path.lstrip("/"), sheet._writer.read())
        self.manifest.append(sheet)


def _fill(sheet: Any, table: pd.DataFrame) -> None:
    sheet.freeze_panes = "A2"
    for number, (name, column) in enumerate(table.head(_ROWS_MEASURED).items(), 1):
        texts = [len(value) for value in column if isinstance(value, str)]
        width = max(len(str(name)), _TIME_WIDTH if column.dtype.kind == "M" else _NUMBER_WIDTH, *texts)
        sheet.column_dimensions[get_column_letter(number)].width = min(width, _MOST_WIDTH) + _MARGIN
    sheet._writer = WorksheetWriter(sheet, BytesIO())
    sheet._writer.write_top()
    for row in (table.columns, *table.astype(object).where(table.notna(), None).itertuples(index=False)):
        sheet.append([_cell(sheet, value) for value in row])


def _cell(sheet: Any, value: object) -> object:
    if isinstance(value, str):
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
        text.data_type = "s"  # Left alone, text that starts with = would become a formula.
        return text
    if isinstance(value, float) and math.isinf(value):
        return None
    if isinstance(value, float) and float(f"{value:.16g}") != value:
        number = WriteOnlyCell(sheet, repr(value))
        number.data_type = "n"  # Left alone, openpyxl would drop the 17th digit.
        return number
    return value
