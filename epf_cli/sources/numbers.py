"""Numbers and truth values as people and spreadsheets spell them."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from epf_cli.data.catalogue import variable
from epf_cli.sources.sheet import Sheet

_MISSING = (
    *("-", "--", "---", "\u2013", "\u2014", "nan", "none", "null", "#n/a", "#n/d", "#nv"),
    *("na", "n/a", "n.a.", "nd", "n/d", "n.d.", "n/e", "n.e.", "k.a."),
)
_TRUTH = {"true": True, "wahr": True, "false": False, "falsch": False}
_TIDYING = (
    ("[\u00a0\u202f\u2009]", " "),
    ("\u2212", "-"),
    (r" *[€$£] *", ""),
    # A star points to a footnote, such as Transelectrica's for an estimate.
    (r"(\d) ?\*$", r"\1"),
    (r"^\((.+)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
    (r"^([+-]) ", r"\1"),
    # Spaces and apostrophes only ever group thousands.
    ("[ '\u2019](\\d{3})\\b", r"\1"),
)
_NUMBER = {
    ".": r"[+-]?(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?",
    ",": r"[+-]?(?:(?:[1-9][0-9]{0,2}(?:\.[0-9]{3})+|[0-9]+)(?:,[0-9]*)?|,[0-9]+)(?:[eE][+-]?[0-9]+)?",
}
_WITHOUT_WORDS = re.compile(r"[\W_]*\d[\W\d_]*([eE][+-]?\d+)?")
_LIKE_A_DATE = re.compile(r"\d[:/]\d|\d\s*-\s*\d|\.\d\d?\.")
_OTHER_MARK = {".": ",", ",": "."}
_GLANCE = 50
_SAMPLE = 1000


def parse_numbers(
    sheet: Sheet, cells: pd.DataFrame, decimal: str | None = None, two_decimals: bool = False
) -> pd.DataFrame:
    """These columns of a sheet as floats.

    Unless `decimal` gives the decimal mark, each column's own cells decide it. Where they fit both marks
    (1.234), the rest of the file decides, and failing that the file is refused, unless its publisher is
    known to give no more than `two_decimals`.
    """
    spelt = {
        name: _text_and_marks(sheet, column, decimal)
        for name, column in cells.items()
        if column.dtype.kind not in "iuf"
    }
    in_file = {marks[0] for _, marks in spelt.values() if len(marks) == 1}
    table = pd.DataFrame(
        {name: column.astype(float) for name, column in cells.items() if name not in spelt}, cells.index
    )
    parsed = {}
    for name, (text, marks) in spelt.items():
        mark = marks[0] if len(marks) == 1 else _settle_mark(sheet, text, in_file, two_decimals)
        plain = pc.replace_substring(pa.array(text.array), _OTHER_MARK[mark], "")
        plain = plain if mark == "." else pc.replace_substring(plain, mark, ".")
        parsed[name] = pd.Series(np.asarray(plain.cast(pa.float64())), text.index)
        if cells[name].dtype == object:
            parsed[name] = parsed[name].combine_first(cells[name][_is_number(cells[name])].astype(float))
    table = table.join(pd.DataFrame(parsed, cells.index))[cells.columns]
    for row, place in np.argwhere(np.isinf(table.to_numpy(float)))[:1]:
        raise sheet.error(f"{table.columns[place]} is infinite.", table.index[row])
    return table


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is meant to hold numbers, rather than names, remarks or times."""
    if column.dtype.kind != "O":
        return column.dtype.kind in "iuf"
    cells = [str(cell) for cell in column.dropna().iloc[:: len(column) // _SAMPLE + 1].tolist()]
    cells = [cell for cell in cells if cell.lower() not in _MISSING]
    like_numbers = [_WITHOUT_WORDS.fullmatch(cell) and not _LIKE_A_DATE.search(cell) for cell in cells]
    return 2 * sum(map(bool, like_numbers)) >= len(cells)


def is_empty(column: pd.Series) -> bool:
    cells = column.dropna()
    return cells.empty or (cells.dtype.kind == "O" and _given(cells.astype("str")).empty)


def is_missing(column: pd.Series) -> pd.Series:
    """Which cells hold a word or sign for a missing value."""
    if column.dtype.kind != "O":
        return pd.Series(False, column.index)
    return column.astype("str").str.lower().isin(_MISSING)


def parse_truth(column: pd.Series) -> pd.Series | None:
    """A column of true and false, in English or German; None if it is any other."""
    filled = column.dropna()
    if filled.empty or str(filled.iloc[0]).lower() not in _TRUTH:
        return None
    truth = filled.astype("str").str.lower().map(_TRUTH)
    if truth.isna().any():
        return None
    return truth.astype(bool if len(filled) == len(column) else "boolean").reindex(column.index)


def _given(text: pd.Series) -> pd.Series:
    return text[~is_missing(text)]


def _is_number(column: pd.Series) -> pd.Series:
    """A workbook's column may mix numbers and text."""
    return column.map(lambda cell: type(cell) in (int, float, Decimal)).astype(bool)


def _text_and_marks(sheet: Sheet, column: pd.Series, decimal: str | None) -> tuple[pd.Series, list[str]]:
    """A column's cells that are text, and the decimal marks that fit them all."""
    text = (column[~_is_number(column)] if column.dtype == object else column).dropna().astype("str")
    candidates = list(decimal or _NUMBER)
    if marks := _fitting(text, candidates):
        return text, marks
    text = _given(text)
    if marks := _fitting(text, candidates):
        return text, marks
    for pattern, replacement in _TIDYING:
        text = text.str.replace(pattern, replacement, regex=True)
    if marks := _fitting(text, candidates):
        return text, marks
    line = max((text.str.fullmatch(_NUMBER[mark]) for mark in candidates), key=pd.Series.sum).idxmin()
    raise sheet.error(
        f"{str(column[line])!r} in {column.name} is not a number, or not spelt like the others.", line
    )


def _fitting(text: pd.Series, marks: list[str]) -> list[str]:
    # The first cells rule most marks out, which saves a pass over the rest.
    glance = text.array[:_GLANCE].tolist()
    marks = [mark for mark in marks if all(re.fullmatch(_NUMBER[mark], cell) for cell in glance)]
    return [mark for mark in marks if len(text) <= _GLANCE or text.str.fullmatch(_NUMBER[mark]).all()]


def _settle_mark(sheet: Sheet, text: pd.Series, in_file: set[str], two_decimals: bool) -> str:
    marked = text[text.str.contains("[.,]")]
    if marked.empty:
        return "."
    seen = {mark for mark in _NUMBER if marked.str.contains(mark, regex=False).any()}
    if len(in_file) == 1:
        return next(iter(in_file))
    if two_decimals and len(seen) == 1:
        return _OTHER_MARK[seen.pop()]
    # Where commas part the cells, an unquoted 1.234 is how programs write a decimal.
    if sheet.separator == "," and seen == {"."}:
        return "."
    # Power runs into thousands, and prices and weather do not.
    shown = "," if "," in marked.iloc[0] else "."
    likelier = _OTHER_MARK[shown] if variable(str(text.name)).unit == "MW" else shown
    raise sheet.error(
        f"{marked.iloc[0]!r} in {text.name} is ambiguous: its mark may start decimals or group thousands. "
        f"Say which mark starts the decimals, with --decimal {likelier} or --decimal {_OTHER_MARK[likelier]}",
        marked.index[0],
    )
