"""What a user may say about a file. Loads no numeric library, so that help stays quick."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, TypeVar

from epf_cli.errors import BadInputError
from epf_cli.market.choices import DateOrder

T = TypeVar("T")

PLACE = re.compile(r"@(\d{1,9})")
"""A column by its place, counted from 1, where a header would stand."""


class Contents(StrEnum):
    """What a download may hold without saying so."""

    ACTUAL = "actual"
    FORECAST = "forecast"
    INTRADAY = "intraday"
    SOLAR = "solar"
    ONSHORE = "onshore"
    OFFSHORE = "offshore"
    EXAA = "exaa"


class Stamps(StrEnum):
    """Which end of its interval a time marks."""

    START = "start"
    END = "end"


def unheeded(warning: str) -> None:
    """For a caller that does not show warnings."""


@dataclass(frozen=True)
class ReadOptions:
    """What the user, or a publisher's format, says about a file that does not say it itself."""

    timezone: str | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """epf's names by header or by place. If any is of values, and not of times, only those are imported."""
    holds: Contents | None = None
    sheet: str | None = None
    """Which of a workbook's sheets to read."""
    stamps: Stamps | None = None
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A row counts if it has one of the values under each of these headers."""
    rows: tuple[int, int] | None = None
    """The first and the last line of the table, its header included, counted from 1."""
    two_decimals: bool = False
    """No number has more, so that 1.234 is a whole one."""
    allow_24_hour_days: bool = False
    """The zone is beyond doubt, so that a row for the skipped hour is dropped, whatever its day holds."""
    declared: Collection[str] = ()
    """The user's own inputs, which the models know as well as any."""
    only_if_needed: Collection[str] = ()
    """Those of `stamps`, `where` and `rows` that may be meant for another table of the same command."""
    warn: Callable[[str], None] = unheeded
    """Is told what was left out or assumed, and may be told the same thing twice."""

    def __post_init__(self) -> None:
        if self.stamps not in (None, *Stamps):
            raise BadInputError(f"stamps is {self.stamps!r}. Give start or end.")

    def beside_other_tables(self) -> "ReadOptions":
        return replace(self, only_if_needed=("stamps", "where", "rows"))


def parsed_options(
    *,
    time_column: str | None = None,
    column: Sequence[str] | None = None,
    where: Sequence[str] | None = None,
    rows: str | None = None,
    timezone: str | None = None,
    decimal: str | None = None,
    **others: Any,
) -> ReadOptions:
    """The options as they are typed, on the command line or in an asset's file."""
    if decimal not in (None, ".", ","):
        raise BadInputError(f"--decimal {decimal!r}: give --decimal . or --decimal ,")
    if timezone:
        from epf_cli.market.clock import find_timezone

        timezone = find_timezone(timezone)
    columns = dict(map(_header_and_name, column or [])) | ({time_column: "time"} if time_column else {})
    values: dict[str, list[str]] = {}
    for header, value in map(_header_and_value, where or []):
        spelt_before = next((known for known in values if known.lower() == header.lower()), header)
        values.setdefault(spelt_before, []).append(value)
    lines = None if rows is None else _first_and_last(rows)
    return ReadOptions(timezone or None, decimal, columns=columns, where=values, rows=lines, **others)


def _header_and_name(text: str) -> tuple[str, str]:
    header, _, name = (part.strip() for part in text.rpartition("="))
    if not header or not name:
        raise BadInputError(f'--column {text!r}: give the header and what it is, like --column "Spot=price".')
    return header, name


def _header_and_value(text: str) -> tuple[str, str]:
    header, equals, value = (part.strip() for part in text.partition("="))
    if not header or not equals:
        raise BadInputError(f'--where {text!r}: give a header and a value, like --where "Status=Active".')
    return header, value


def _first_and_last(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,9})\s*-\s*(\d{1,9})?\s*", text)
    first, last = (int(found[1]), int(found[2] or 10**9)) if found else (0, 0)
    if not 1 <= first <= last:
        raise BadInputError(f"--rows {text!r}: give the table's first and last line, like --rows 5-28.")
    return first, last


class MissingOptionError(BadInputError):
    """The file leaves open what an option settles."""

    def __init__(self, message: str, proposal: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.proposal = proposal or {}
        """The options that the message proposes, as fields of `ReadOptions`."""


def merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Two sets of fields of `ReadOptions` as one. The later wins, but `columns` and `where` add up."""
    adding_up = [name for name in ("columns", "where") if name in earlier and name in later]
    both = {name: {**earlier[name], **later[name]} for name in adding_up}
    return {**earlier, **later, **both}


def with_all_proposals(read: Callable[[ReadOptions], T], options: ReadOptions) -> T:
    """Calls `read`. If it asks for an option, the error also asks for those that it would need next."""
    if options.rows and "rows" in options.only_if_needed:
        with suppress(BadInputError):
            return read(replace(options, rows=None))
    try:
        return read(options)
    except MissingOptionError as first:
        proposed = ReadOptions(**merged(vars(options), first.proposal))
        try:
            if proposed != options:
                with_all_proposals(read, replace(proposed, warn=unheeded))
        except MissingOptionError as second:
            message = str(first) if str(second).startswith(str(first)) else f"{first}\n{second}"
            raise MissingOptionError(message, merged(first.proposal, second.proposal)) from None
        except BadInputError:
            pass
        raise


def quoted(text: str) -> str:
    """A file's text as one argument that is safe to paste into a shell."""
    return shlex.quote(text) if re.search(r'["`!\\]|\$(?![/ )\]])', text) else f'"{text}"'


def column_options(names: Mapping[str, str]) -> str:
    return " ".join(f"--column {quoted(f'{header}={name}')}" for header, name in names.items())


def where_options(header: str, values: Sequence[str]) -> str:
    return " ".join(f"--where {quoted(f'{header}={value}')}" for value in values)
