"""Which columns of a table say when."""

import re
import unicodedata
from collections.abc import Mapping
from itertools import filterfalse, islice

import pandas as pd

from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.sources.headers import LIKE_A_DAY
from epf_cli.sources.options import quoted
from epf_cli.sources.sheet import Sheet, tidy_name
from epf_cli.sources.times import CLOCK_ONLY, as_text, zone_named_in

VERSION_KEYS = ("issued", "available_at")
KEYS = (*VERSION_KEYS, "date", "time")
_KEY_HEADER = re.compile(
    r"(?:(?P<issued>issued(_at)?|issue_time)|(?P<available_at>available_at)"
    r"|(?P<date>date|datum|delivery_da(te|y))"
    r"|(?P<time>time(_?stamp|_of_day)?|date[_/]?time|(uhr)?zeit(stempel)?|mtu|datum_von|anfang"
    r"|(hour|time|minutes5)utc|(delivery_|interval_)?start(_date|_time)?))"
    r"(_(utc|gmt|cet|local))?(_?[(\[](?![^)\]]*(end|bis))[^()\[\]]*[)\]])*"
)
# These may also head other things, so they count only where a table has no other time and they hold dates.
_MAY_SAY_WHEN = re.compile(
    r"|unnamed 0|index|ds|utc|data|dato|day|dia|fecha( hora)?|giorno|tag|liefer(tag|datum)|obchodny den|den"
    r"|date( et)? heure|mess datum|(utc |start )timestamp|timestamp start|valid (time|from)|from|von"
    r"|hour|(hour|time) ?dk|(delivery|settlement) ?(date|day|time|period|hour)|period( start)?"
    r"|data (de )?livrare|ziua de livrare"
)
_MARKS_AN_END = re.compile(
    r"\b((\w*(zeit|intervall|perioden|liefer|mess|raum)s?)?ende|end(ing|(date)?time|date|zeit\w*|datum)?"
    r"|bis|until|stop|finish)\b"
)
# In brackets these are other words, as in `Time (converted to UTC)` and `Time (FIN)`.
_ENDS_OUTSIDE_BRACKETS = re.compile(r"\bto\b|(^|\b(de|date|heure|fecha|hora) )fin\b")
_MARKS_A_START = re.compile(r"\b(\w*(start|begin)\w*|anfang|from|von|ab|debut)\b")
_MIDNIGHT = re.compile(r"[T ]00:00(:00(\.0+)?)?(Z|[+-]\d\d:\d\d)?$")
_WITH_A_CLOCK = re.compile(r"\W?(\w+\W+){2,3}\d+[T\s,]+\d\d?([:.h]|$)|\d{8}[T ]?\d\d")
_GLANCE = 200


def plain_words(text: str) -> str:
    """In lower case, without accents and parted by single spaces: `DeliveryDay` is `delivery day`."""
    text = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", text).lower()))


def label_of(header: str) -> str:
    """The `plain_words` of a header before its brackets."""
    return plain_words(re.split(r"(?<=.)[(\[]", header)[0])


def key_name(header: str) -> str | None:
    """Which of `KEYS` a header stands for."""
    found = _KEY_HEADER.fullmatch(tidy_name(header))
    return found and next(key for key in KEYS if found[key])


def marks_an_end(header: str) -> bool:
    """Whether a header, such as `Ende` or `Interval ending`, says that its times are ends."""
    says_so = _MARKS_AN_END.search(plain_words(header)) or _ENDS_OUTSIDE_BRACKETS.search(label_of(header))
    return bool(says_so) and not marks_a_start(header)


def marks_a_start(header: str) -> bool:
    return bool(_MARKS_A_START.search(plain_words(header)))


def offset_column(name: str) -> str:
    """The name of the column that holds a time column's UTC offset, in a workbook."""
    return "utc_offset" if name == "time" else f"{name}_utc_offset"


def has_time_column(header: list[str]) -> bool:
    # Details of the export, such as `Date: 2024-10-22`, may stand above the header.
    if len(header) < 2 or any(re.match(r"\d+([-./]\d+[-./]|:)\d", cell) for cell in header):
        return False
    if {"time", "date"} & set(map(key_name, header)):
        return sum(map(bool, header)) > 1
    # pandas leaves its index of times without a name.
    return "" in (header[0], header[-1]) and any(kind_of(cell) is not Kind.OTHER for cell in header)


def named_keys(sheet: Sheet, chosen: Mapping[str, str] | None = None) -> dict[str, str]:
    """The headers of the columns that say when, each with its name in `KEYS`. Some may be `chosen`."""
    keys = dict(chosen or {})
    for key in (key for key in KEYS if key not in keys.values()):
        headers = [header for header in sheet.cells if key_name(header) == key and header not in keys]
        keys |= dict.fromkeys(headers if len(headers) < 2 else [_best(sheet, headers, key)], key)
    if not any(key == "date" or (key == "time" and has_days(sheet.column(h))) for h, key in keys.items()):
        headers = [h for h in day_headers(sheet) if h not in keys and _MAY_SAY_WHEN.fullmatch(label_of(h))]
        if headers:
            keys[_best(sheet, headers, "time")] = "date" if "time" in keys.values() else "time"
    return keys


def key_headers(sheet: Sheet, chosen: Mapping[str, str] | None = None) -> dict[str, str]:
    """`named_keys`, among which there must be a time or a date."""
    keys = named_keys(sheet, chosen)
    if {"time", "date"} & set(keys.values()):
        return keys
    if "" in sheet.cells.columns[[0, -1]] and isinstance(sheet.cells[""], pd.Series):
        return keys | {"": "time"}
    candidates = [header for header in day_headers(sheet) if header not in keys]
    if not candidates:
        raise sheet.error("no column is named time. Say which has the times, with --time-column.")
    header = min(candidates, key=marks_an_end)
    edge = "end" if marks_an_end(header) else "start"
    raise sheet.needs(
        f"no column is named time. If this has each interval's {edge}, give --time-column {quoted(header)}",
        columns={header: "time"},
    )


def day_headers(sheet: Sheet) -> list[str]:
    """The headers of the columns that hold dates, with or without a time of day."""
    single = ~sheet.cells.columns.duplicated(keep=False)
    return [header for header, column in sheet.cells.loc[:, single].items() if has_days(column)]


def has_days(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or mostly(column, LIKE_A_DAY)


def has_clocks(column: pd.Series) -> bool:
    """Whether a column holds times of day without a date."""
    return mostly(column, re.compile(CLOCK_ONLY))


def has_whole_days(column: pd.Series) -> bool:
    """Whether a column of dates has no time of day but midnight."""
    # The first cells settle it for most tables, which saves a pass over the rest.
    if any(map(_has_time_of_day, _first_cells(column))):
        return False
    return not any(map(_has_time_of_day, as_text(column.dropna().drop_duplicates())))


def mostly(column: pd.Series, pattern: re.Pattern[str]) -> bool:
    cells = _first_cells(column)
    return 2 * sum(pattern.fullmatch(cell) is not None for cell in cells) > len(cells)


def _first_cells(column: pd.Series) -> list[str]:
    cells = islice(filterfalse(pd.isna, column.array[:_GLANCE]), 25)
    return [str(cell).removesuffix(".0") for cell in cells]


def _has_time_of_day(cell: str) -> bool:
    return _WITH_A_CLOCK.match(_MIDNIGHT.sub("", cell)) is not None


def _best(sheet: Sheet, headers: list[str], key: str) -> str:
    """Of several columns that may be the time, one that is whole and names its clock, or the publisher's."""

    for header in (header for header in headers if headers.count(header) > 1):
        raise sheet.twice(header, key)

    def merit(header: str) -> tuple[bool, ...]:
        column = sheet.column(header)
        cell = str(next(iter(column.dropna()), ""))
        has_zone = zone_named_in(header) or zone_named_in(cell) or re.search(r":\d\d(Z|[+-]\d\d:\d\d)$", cell)
        whole = has_days(column)
        return whole and not has_whole_days(column), bool(has_zone), whole, label_of(header) == "mtu"

    first, *others = sorted(headers, key=merit, reverse=True)
    if others and merit(first) == merit(others[0]) and not merit(first)[1]:
        raise sheet.needs(
            f"both {first!r} and {others[0]!r} may be the {key}. Say which, such as "
            f"--column {quoted(f'{first}={key}')}",
            columns={first: key},
        )
    return first
