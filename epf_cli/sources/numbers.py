"""Numbers as people and spreadsheets spell them."""

import numpy as np
import pandas as pd

from epf_cli.sources.cells import Sheet

_MISSING = {"-", "--", "\u2013", "\u2014", "n/a", "n/e", "na", "nan", "none", "null", "#n/a", "#nv", "n.a."}
# Spaces and apostrophes only ever group digits. A currency's sign comes with a spreadsheet's format.
_DECORATION = "[\\s\u00a0\u202f'\u2019\u20ac$\u00a3]"
_NUMBER = {
    ".": r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?",
    ",": r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?",
}
_OTHER_MARK = {".": ",", ",": "."}


def parse_numbers(sheet: Sheet, cells: pd.DataFrame, decimal: str | None = None) -> pd.DataFrame:
    """These columns of a sheet as floats.

    Unless `decimal` gives the decimal mark, each column's own cells decide it. Where they fit both marks
    (1.234), the rest of the file decides, and failing that the file is refused.
    """
    texts = {name: _text_of(column) for name, column in cells.items() if column.dtype.kind not in "iuf"}
    fitting = {name: _fitting_marks(sheet, name, text, decimal) for name, text in texts.items()}
    in_file = {marks[0] for marks in fitting.values() if len(marks) == 1}
    numbers = {}
    for name, column in cells.items():
        if name not in texts:
            numbers[name] = column.astype(float)
            continue
        text, marks = texts[name], fitting[name]
        mark = marks[0] if len(marks) == 1 else _settle_mark(sheet, name, text, in_file)
        parsed = text.str.replace(_OTHER_MARK[mark], "").str.replace(mark, ".").astype("double[pyarrow]")
        numbers[name] = parsed.astype(float).combine_first(column[_is_number(column)].astype(float))
    table = pd.DataFrame(numbers, index=cells.index)
    for row, place in np.argwhere(np.isinf(table.to_numpy()))[:1]:
        raise sheet.error(f"{table.columns[place]} is infinite.", table.index[row])
    return table


def _is_number(column: pd.Series) -> pd.Series:
    """A workbook's column may mix numbers and text."""
    if column.dtype != object:
        return pd.Series(False, column.index)
    return column.map(lambda cell: type(cell) in (int, float))


def _text_of(column: pd.Series) -> pd.Series:
    text = column[~_is_number(column)].dropna().astype("str")
    text = text[~text.str.lower().isin(_MISSING)]
    text = text.str.replace(_DECORATION, "", regex=True).str.replace("\u2212", "-")
    return text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)


def _fitting_marks(sheet: Sheet, name: str, text: pd.Series, decimal: str | None) -> list[str]:
    fits = {mark: text.str.fullmatch(_NUMBER[mark]) for mark in decimal or _NUMBER}
    if marks := [mark for mark, fit in fits.items() if fit.all()]:
        return marks
    line = max(fits.values(), key=lambda fit: fit.sum()).idxmin()
    raise sheet.error(f"{text[line]!r} in {name} is not a number, or not spelt like the others.", line)


def _settle_mark(sheet: Sheet, name: str, text: pd.Series, in_file: set[str]) -> str:
    marked = text[text.str.contains("[.,]")]
    if marked.empty:
        return "."
    if len(in_file) == 1:
        return next(iter(in_file))
    # Where commas part the cells, an unquoted 1.234 is how programs write a decimal.
    if sheet.separator == "," and not marked.str.contains(",").any():
        return "."
    raise sheet.error(
        f"{marked.iloc[0]!r} in {name} is ambiguous: its mark may start the decimals or group thousands. "
        "Say which mark starts the decimals, with --decimal . or --decimal ,",
        marked.index[0],
    )
