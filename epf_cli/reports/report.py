"""What a command has to say, in a form that the terminal, a page and JSON can each render."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

import pandas as pd

from epf_cli.market import clock

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

ON_THE_PAGE = "--report FILE.html shows them all."
_TOP_ROWS = 20


@dataclass(frozen=True)
class Text:
    """Plain text, never markup."""

    text: str
    page_only: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    rows: pd.DataFrame
    formats: Mapping[str, str] = field(default_factory=dict)
    """A format specification by column. Other floats get two decimals."""
    page_only: bool = False
    anchor: str = ""
    """The name by which a page links to this table."""
    links: Sequence[str] = ()
    """On a page, where each row's first cell leads: an anchor after a #, or a file."""
    rest: str = ON_THE_PAGE
    """The terminal shows only the top of a long table. This sentence says how to get the other rows."""

    def split(self, longest: int) -> tuple["Table", "Table"]:
        """The top and the rest. A table of at most `longest` rows has no rest."""
        top = _TOP_ROWS if len(self.rows) > longest else len(self.rows)
        return (
            replace(self, rows=self.rows.iloc[:top], links=self.links[:top]),
            replace(self, rows=self.rows.iloc[top:], links=self.links[top:]),
        )

    def is_numeric(self, column: str) -> bool:
        return self.rows[column].dtype.kind in "iuf"

    def as_text(self, timezone: str) -> list[list[str]]:
        def cell(column: str, value: Any) -> str:
            if pd.isna(value):
                return ""
            if isinstance(value, datetime) and value.tzinfo:
                return format(clock.local(value, timezone), self.formats.get(column, "%Y-%m-%d %H:%M"))
            usual = ".2f" if isinstance(value, float) else "," if type(value) is int else ""
            return format(value, self.formats.get(column, usual))

        return [[cell(*pair) for pair in row.items()] for row in self.rows.to_dict("records")]


@dataclass(frozen=True)
class Chart:
    title: str
    draw: Callable[[], "Figure"]
    """Called only for a page, since Plotly is slow to load."""
    sketch: pd.Series | None = None
    """Values by time, for a small chart in the terminal."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: "list[Block]"
    anchor: str = ""


@dataclass(frozen=True)
class Sections:
    """A list of accounts, the most important first. The terminal shows its top, and a page folds the rest."""

    items: list[Section]
    noun: str
    """What one of them is about, such as "event"."""
    index: str = ""
    """The anchor of a table that lists them. On a page, each one links back to it."""
    untold: int = 0
    """How many more there are, which have no account here."""
    rest: str = ON_THE_PAGE
    page_only: bool = False


Block = Text | Table | Chart | Sections


@dataclass(frozen=True)
class Report:
    title: str
    blocks: list[Block]
    summary: dict[str, Any]
    """For `--json`. May hold tables and times."""
    stale: tuple[str, ...] = ()
    """What was stale or partial. Anything here makes the exit code 3."""
    warnings: tuple[str, ...] = field(default=(), kw_only=True)
    """For standard error too, but no reason for an exit code."""

    def without_figures(self) -> "Report":
        """All that the terminal shows, free of the data that the figures of a page are drawn from."""
        blocks = [replace(one, draw=_no_figure) if isinstance(one, Chart) else one for one in self.blocks]
        return Report(self.title, blocks, self.summary, self.stale, warnings=self.warnings)


def _no_figure() -> "Figure":
    raise LookupError("this report is only for the terminal")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(chance: float) -> str:
    """No sample of paths shows that something is certain."""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def short_day(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b}"
