"""A report in the terminal, and as JSON."""

import json
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import rich.box
import rich.table
import rich.text
from rich.console import Console

from epf_cli.errors import printable
from epf_cli.reports.report import Block, Chart, Report, Sections, Table, Text, counted

# A table that fits a screen is shown whole, so that a few rows are never worth another command.
_LONGEST_TABLE, _TOP_SECTIONS = 40, 5
_SKETCH_ROWS, _AXIS_WIDTH = 6, 7
_BARS, _ASCII_BARS = " ▁▂▃▄▅▆▇█", " ___...##"


def show(report: Report, console: Console, timezone: str) -> None:
    """Of a long table or list it shows the top, and says how to get the rest."""
    console.print(_text(report.title, style="bold"), soft_wrap=True)
    _show_blocks(report.blocks, console, timezone)


def as_json(report: Report) -> str:
    return json_text(report.summary | {"stale": report.stale})


def json_text(summary: dict[str, Any]) -> str:
    return json.dumps(_plain(summary), indent=2, allow_nan=False)


def _show_blocks(blocks: list[Block], console: Console, timezone: str) -> None:
    def say(text: str) -> None:
        console.print(_text(text), soft_wrap=not console.is_terminal)

    def start(title: str) -> None:
        console.print()
        if title:
            console.print(_text(title, style="bold"), soft_wrap=True)

    for block in blocks:
        match block:
            case Text(page_only=False):
                say(block.text)
            case Table(page_only=False):
                start(block.title)
                top, rest = block.split(_LONGEST_TABLE)
                _print_whole(console, _table(top, timezone))
                if len(rest.rows):
                    say(f"... and {counted(len(rest.rows), 'more row')}. {block.rest}")
            case Sections(page_only=False):
                for section in block.items[:_TOP_SECTIONS]:
                    start(section.title)
                    _show_blocks(section.blocks, console, timezone)
                if hidden := len(block.items[_TOP_SECTIONS:]) + block.untold:
                    say(f"\n... and {counted(hidden, f'more {block.noun}')}. {block.rest}")
            case Chart() if block.sketch is not None:
                console.print()
                console.print(_text(_sketch(block.sketch, console, timezone)), soft_wrap=True)


def _text(text: str, style: str = "") -> rich.text.Text:
    return rich.text.Text(printable(text), style)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if pd.isna(value) or value in (np.inf, -np.inf):
        return None
    if isinstance(value, datetime | date):
        return value.isoformat()
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | int | float) else str(value)


def _table(block: Table, timezone: str) -> rich.table.Table:
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in block.rows:
        table.add_column(_text(str(name)), justify="right" if block.is_numeric(name) else "left")
    for row in block.as_text(timezone):
        table.add_row(*map(_text, row))
    return table


def _print_whole(console: Console, table: rich.table.Table) -> None:
    """A narrow window may wrap a table's lines, but must not cut digits off its numbers."""
    table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(table, crop=False)


def _sketch(values: pd.Series, console: Console, timezone: str) -> str:
    bars = _ASCII_BARS if console.options.ascii_only else _BARS
    per_column = -(-len(values) // max(console.width - _AXIS_WIDTH - 1, 20))
    means = values.groupby(np.arange(len(values)) // per_column).mean().to_numpy()
    low, high = means.min(), means.max()
    eighths = 1 + np.round((means - low) / (high - low or 1) * (8 * _SKETCH_ROWS - 1)).astype(int)
    labels = {_SKETCH_ROWS - 1: f"{high:.0f}", 0: f"{low:.0f}"}
    lines = [
        f"{labels.get(row, ''):>{_AXIS_WIDTH - 1}} "
        + "".join(bars[n] for n in np.clip(eighths - 8 * row, 0, 8))
        for row in reversed(range(_SKETCH_ROWS))
    ]
    weekdays = pd.Series(values.index[::per_column].tz_convert(timezone).strftime("%a"))
    days = weekdays.groupby((weekdays != weekdays.shift()).cumsum())
    axis = "".join(f"|{day.iloc[0]}"[: len(day)].ljust(len(day)) for _, day in days)
    return "\n".join([*lines, " " * _AXIS_WIDTH + axis])
