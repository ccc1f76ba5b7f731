"""A user's table as its readers see it: the cells, and messages that point to a line of the file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from epf_cli.errors import BadInputError
from epf_cli.market.zones import Market
from epf_cli.sources.headers import Row
from epf_cli.sources.options import MissingOptionError, Stamps, column_options


@dataclass(frozen=True)
class Sheet:
    """A table as it was saved."""

    path: Path
    cells: pd.DataFrame
    """Labelled by the header's text and by line number. Text is trimmed; an empty cell is missing."""
    warnings: list[str] = field(default_factory=list)
    """What whoever read the sheet had to assume or to drop."""
    separator: str | None = None
    titles: Sequence[Row] = ()
    """The rows above the header, which may state a unit, an area, a day or a clock."""
    lines: pd.Series | None = None
    """The line of each row, where a step has made several rows of one line."""
    places: Sequence[str] = ()
    """The header of each of the file's columns, in their order, the empty ones included."""
    numbers: Sequence[int] = ()
    """The place among those of each column that was kept, counted from 1."""
    first_table: tuple[int, int] | None = None
    """Its first and last line, where the lines after it may be another table."""
    unpicked: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The rows that `--where` has left out."""
    market: Market | None = None
    """The market that the table is read for."""
    stamps: Stamps | None = None
    """Which end of its interval a time marks, if the table says so. The user may overrule it."""
    has_starts: bool = False
    """The times are starts beyond doubt, such as those that were worked out from numbered periods."""

    def error(self, message: str, line: int | None = None) -> BadInputError:
        if self.first_table and line is not None and self.line(line) > self.first_table[1]:
            return another_table(self._placed(message, line), self.first_table)
        return BadInputError(self._placed(message, line))

    def needs(self, message: str, line: int | None = None, **proposal: Any) -> BadInputError:
        """The error for a message that proposes options. `proposal` has them as fields of `ReadOptions`."""
        return MissingOptionError(self._placed(message, line), proposal)

    def warn(self, message: str, line: int | None = None) -> None:
        self.warnings.append(self._placed(message, line))

    def column(self, header: str) -> pd.Series:
        if not isinstance(column := self.cells[header], pd.Series):
            raise self.twice(header, tidy_name(header.partition(" [")[0]) or "value")
        return column

    def twice(self, header: str, name: str) -> BadInputError:
        """The error for a header that stands over several columns, one of which is to be read as `name`."""
        places = [f"@{number}" for number, text in enumerate(self.places, 1) if text == header]
        if not places:
            return self.error(f"the header has {header!r} twice.")
        # Of tables side by side, the one comes first from which the user has picked a column already.
        originals = [re.sub(r"^@\d+ ", "", text) for text in self.places]
        for place in (place for place, text in enumerate(self.places) if text != originals[place]):
            rank = min(originals[:place].count(originals[place]), len(places) - 1)
            places = [places[rank], *places[:rank], *places[rank + 1 :]]
            break
        choices = " or ".join(column_options({place: name}) for place in places)
        message = f"the header has {header!r} twice. Say which column it is, with {choices}"
        return self.needs(message, columns={places[0]: name})

    def line(self, row: int) -> int:
        return row if self.lines is None else self.lines[row]

    @property
    def title_lines(self) -> list[str]:
        return [" ".join(filter(None, row)) for row in self.titles if any(row)]

    def _placed(self, message: str, line: int | None) -> str:
        return f"{self.path}{'' if line is None else f', line {self.line(line)}'}: {message}"


def another_table(message: str, lines: tuple[int, int]) -> BadInputError:
    """The error for a fault that may only be the start of a second table, after the first one's `lines`."""
    first, last = lines
    advice = f"If another table starts after line {last}, read the first with --rows {first}-{last}"
    return MissingOptionError(f"{message} {advice}", {"rows": lines})


def tidy_name(header: str) -> str:
    """A header as a column name: `Gas Price` is `gas_price`."""
    return re.sub(r"[\s-]+", "_", header.strip().lower())
