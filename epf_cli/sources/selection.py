"""The rows and columns that a user picks with `--where` and `--column`, and how to propose those options."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from epf_cli.errors import BadInputError, unknown_name
from epf_cli.sources.keys import has_clocks, has_days, has_whole_days, plain_words
from epf_cli.sources.numbers import holds_numbers
from epf_cli.sources.options import PLACE, ReadOptions, column_options, where_options
from epf_cli.sources.sheet import Sheet, tidy_name
from epf_cli.sources.times import as_text
from epf_cli.sources.units import without_any_unit, without_unit

VOID = re.compile(
    r"cancell?ed|cancell?ation|withdrawn|dismissed|revoked|rejected|deleted|superseded|obsolete|outdated"
    r"|void|inactive|not active|invalid|postponed|storniert|storno|abgesagt|zuruckgezogen|verworfen|geloscht"
    r"|inaktiv|ungultig|annulee?|annulliert|annullato|anulad[ao]|cancelad[ao]|geannuleerd|anulowan[aey]|anulat"
)
"""The `plain_words` for a row that is no longer in force."""

_MOST_LISTED = 8


def spelling(name: str) -> str:
    """What is left of a name without case, spaces and punctuation, so that `Mine-G2` is `Mine G2`."""
    if not re.search(r"[^\W\d_]", name):
        return name.strip()  # In a number or a date, punctuation counts.
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def listed(cells: pd.Series) -> str:
    """The different values of a column, for a message."""
    values = [repr(value) for value in cells.unique()]
    return ", ".join(values[:_MOST_LISTED]) + (" and others" if values[_MOST_LISTED:] else "")


def is_called(header: str, typed: str) -> bool:
    """Whether a user who types this means the header. Letter case and the unit are up to them."""
    short = header.partition("[")[0]
    return tidy_name(typed) in map(tidy_name, (header, without_unit(short), without_any_unit(short)))


def headers_called(sheet: Sheet, typed: str) -> list[str]:
    """The headers that a user may mean, by what they have typed or by the place that they give."""
    if place := PLACE.fullmatch(typed):
        return [
            header
            for header in sheet.places[int(place[1]) - 1 :][: int(place[1]) > 0]
            if header in sheet.cells
        ]
    headers = [header for header in sheet.cells if is_called(header, typed)]
    return [header for header in headers if tidy_name(header) == tidy_name(typed)] or headers


def chosen_columns(sheet: Sheet, choices: Mapping[str, str]) -> dict[str, str]:
    """The user's names for columns, by the header as it stands in the sheet."""
    # A place settles what a header of the same name leaves open.
    placed = {name for typed, name in choices.items() if PLACE.fullmatch(typed)}
    return {
        _one_header(sheet, typed, name): tidy_name(name)
        for typed, name in choices.items()
        if PLACE.fullmatch(typed) or name not in placed
    }


def _one_header(sheet: Sheet, typed: str, name: str | None = None) -> str:
    headers = headers_called(sheet, typed)
    if not headers and PLACE.fullmatch(typed):
        raise sheet.error(
            f"there are no values in a column {typed}. Its {len(sheet.places)} columns count from @1."
        )
    if not headers:
        raise sheet.error(str(unknown_name("column", typed, sheet.cells.columns)))
    if len(headers) > 1 and name and len(set(headers)) == 1:
        raise sheet.twice(headers[0], name)
    if len(headers) > 1:
        places = (f"{header!r} (@{n})" for n, header in enumerate(sheet.places, 1) if header in headers)
        raise sheet.error(f"{typed!r} may be {' or '.join(places)}. Type it in full, or give its place.")
    return headers[0]


def selected(sheet: Sheet, options: ReadOptions) -> Sheet:
    """The rows that `where` picks. Each column that is given by its place gets a header that no other has."""
    numbers = {
        int(found[1]) for typed in (*options.columns, *options.where) if (found := PLACE.fullmatch(typed))
    }
    places, headers = list(sheet.places), list(sheet.cells.columns)
    for column, number in enumerate(sheet.numbers):
        header = headers[column]
        if number in numbers and (not header or sheet.places.count(header) > 1):
            places[number - 1] = headers[column] = f"@{number} {header}".strip()
    sheet = replace(sheet, cells=sheet.cells.set_axis(headers, axis="columns"), places=places)
    kept = pd.Series(True, sheet.cells.index)
    for typed, values in options.where.items():
        if headers_called(sheet, typed) or "where" not in options.only_if_needed:
            kept &= _matching(
                sheet, _one_header(sheet, typed), [values] if isinstance(values, str) else values
            )
        else:
            sheet.warn(f"it has no column {typed}, so that does not choose among its rows.")
    if count := (~kept).sum():
        sheet.warn(f"{rows_left_out(count)} by the choice of {' and '.join(options.where)}.")
    return replace(sheet, cells=sheet.cells[kept], unpicked=sheet.cells[~kept])


def rows_left_out(count: int) -> str:
    return "1 row was left out" if count == 1 else f"{count:,} rows were left out"


def _matching(sheet: Sheet, header: str, values: Sequence[str]) -> pd.Series:
    cells = as_text(sheet.column(header)).fillna("")
    wanted = set(map(spelling, values))
    found = [cell for cell in cells.unique() if spelling(cell) in wanted]
    # A mistyped value must not pass for an empty list, but all the outages of a list may be cancelled.
    if not found and not all(VOID.search(plain_words(cell)) for cell in cells.unique()):
        raise sheet.error(f"no row has {' or '.join(map(repr, values))} in {header}, only {listed(cells)}.")
    return cells.isin(found)


def is_tested(sheet: Sheet, header: str, options: ReadOptions) -> bool:
    """Whether `where` picks rows by this column."""
    return any(header in headers_called(sheet, typed) for typed in options.where)


def repeated_time(sheet: Sheet, fault: str, first: int, second: int) -> BadInputError:
    """The error for two rows of one time. It proposes `--where` if a column of labels tells them apart."""
    in_one_table = not sheet.first_table or not sheet.line(first) <= sheet.first_table[1] < sheet.line(second)
    for header, column in sheet.cells.items():
        cells = as_text(column).fillna("")
        if not header or first not in cells or second not in cells or cells[first] == cells[second]:
            continue
        if has_days(column) or has_clocks(column):
            continue
        # Numbers are labels, such as a meter's, if they are few and whole.
        are_codes = cells.nunique() <= min(_MOST_LISTED, len(cells) // 10) and cells.str.isdigit().all()
        if not holds_numbers(column) or (are_codes and in_one_table):
            advice = f"{header} has {listed(cells)}. Say which rows count, such as"
            proposal = where_options(header, [cells[first]])
            return sheet.needs(f"{fault} {advice} {proposal}", second, where={header: [cells[first]]})
    return sheet.error(fault, second)


def require_a_header(sheet: Sheet, chosen: Mapping[str, str], name: str, advice: str = "") -> None:
    """Refuses a table without a header. It proposes its times, and its last column of numbers as `name`."""
    if not all(map(PLACE.fullmatch, sheet.cells)):
        return
    headers = {name: header for header, name in chosen.items()}
    for header, column in sheet.cells.items():
        if header in chosen:
            continue
        if has_days(column):
            headers.setdefault("date" if has_whole_days(column) and "time" not in headers else "time", header)
        elif has_clocks(column):
            headers.setdefault("time", header)
        elif holds_numbers(column) and column.notna().any():
            headers[name] = header
    proposal = {header: name for name, header in headers.items()}
    fault = f"there is no header. {advice}".strip()
    raise sheet.needs(
        f"{fault} Name the columns by place, such as {column_options(proposal)}", columns=proposal
    )
