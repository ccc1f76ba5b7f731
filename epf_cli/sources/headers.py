"""Finding a table's header among the rows of titles above it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

Row = list[str]
HeaderTest = Callable[[Row], bool]
"""Says whether a row of cells is the header."""
HeaderMaker = Callable[[Row], Row | None]
"""The header that a row is, or stands for, in a table whose rows hold no date. None if it is neither."""

LIKE_A_DAY = re.compile(
    r"\[?(?:[^\W\d_]{2,9}\.?,?\s+)?"
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d{2,4}"
    r"|\d\d?\W+[^\W\d_]{3,9}\W+\d{2,4}|[^\W\d_]{3,9}\W+\d\d?(?:st|nd|rd|th)?\W+\d{4}"
    r"|(?:19|20)\d\d[01]\d[0-3]\d(?:\d\d){0,3}|1\d{9}(?:\d{3})?(?:\.0)?)(?:[T\s,\]][^;\t|]*)?"
)
"""A date, with or without a time of day."""
NO_HEADER = 3
"""The `doubt` of a table that starts with its values. Its columns are called @1, @2 and so on."""
_NUMBER = re.compile(r"[-+\u2212(€$£ ]*[\d.,' ]*\d[ €$£)*-]*")
_LIKE_A_VALUE = re.compile(r"^[\W_]*\d|\d[-./:]\d|\d{4}")


@dataclass(frozen=True)
class Header:
    place: int
    """How many rows stand above it."""
    names: Row
    doubt: int
    """0 if a name gave it away, 1 if the dates under it did, 2 if only its shape did, or `NO_HEADER`."""

    @property
    def body_place(self) -> int:
        """How many rows stand above the first values."""
        return self.place if self.doubt == NO_HEADER else self.place + 1


def find_header(rows: Sequence[Row], is_header: HeaderTest, undated: HeaderMaker | None) -> Header | None:
    for place, row in enumerate(rows):
        if is_header(row):
            return Header(place, row, 0)
    filled = [place for place, row in enumerate(rows) if any(row)]
    for number, place in enumerate(filled):
        below = takewhile(_has_a_day, (rows[later] for later in filled[number + 1 :]))
        if len(rows[place]) > 1 and not _has_a_day(rows[place]) and any(map(_has_a_number, below)):
            while place and _goes_on(rows[place], rows[place - 1]):
                place -= 1
            return Header(place, rows[place], 1)
    for place in filled if undated else ():
        if names := undated and undated(rows[place]):
            return Header(place, names, 2)
    for place in filled:
        if _has_a_day(rows[place]) and _has_a_number(rows[place]):
            return Header(place, [f"@{number + 1}" for number in range(len(rows[place]))], NO_HEADER)
    return None


def holds_values(row: Row) -> bool:
    """Whether a row has a number or a time beside another cell, as a title or a header hardly has."""
    return sum(map(bool, row)) > 1 and (_has_a_day(row) or _has_a_number(row))


def continues_header(row: Row) -> bool:
    """A row under the header that has no number or date in it holds units, or the rest of each name."""
    worded = [cell for cell in row if re.search(r"[^\W\d_]|[%°€$£]", cell)]
    is_remark = worded == row[:1] and "/" not in row[0]
    return bool(worded) and not is_remark and not any(map(_LIKE_A_VALUE.search, row))


def joined(upper: Row, lower: Row) -> Row:
    """Two header rows as one. A merged cell of the upper row holds for the empty ones to its right."""
    names, group = [], ""
    for name, detail in zip(upper, lower, strict=True):
        group = name or group
        if not detail.strip("-"):
            names.append(name)
        else:
            names.append(f"{group} [{detail}]" if group else detail)
    return names


def _goes_on(row: Row, above: Row) -> bool:
    """Whether two rows both belong to the header. pandas gives its index's name a row of its own."""
    names_only_the_index = bool(row[0]) and not any(row[1:])
    as_wide = len(above) == len(row) and any(above[1:]) and not _has_a_day(above)
    return as_wide and (names_only_the_index or (not row[0] and bool(above[-1]) and continues_header(row)))


def _has_a_day(row: Row) -> bool:
    return len(row) > 1 and any(map(LIKE_A_DAY.fullmatch, row))


def _has_a_number(row: Row) -> bool:
    return any(_NUMBER.fullmatch(cell) and not LIKE_A_DAY.fullmatch(cell) for cell in row)
