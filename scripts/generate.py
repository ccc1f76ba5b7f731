"""Writes completions/ and docs/commands.md from the commands themselves: `make generated`."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import typer
from typer.completion import get_completion_script

from epf_cli.cli.app import app
from epf_cli.cli.model_options import OWN_MODEL
from epf_cli.models.table import MODELS

ROOT = Path(__file__).parent.parent
SCRIPTS = {"bash": "epf.bash", "zsh": "epf.zsh", "fish": "epf.fish", "powershell": "epf.ps1"}

_FLAG = re.compile(r"--[\w-]+")
# What Typer adds for its parser's sake tells a reader nothing.
_TYPE = re.compile(r" <(str|int|path|int range|list\[Path\])>")
_TABLE_OPTION = "--time-column"
_INTRODUCTION = """\
# Commands

`epf COMMAND --help` gives the same, with an example. `make generated` writes this page from it."""
_COMPLETION = """\
## Completion

`epf --install-completion` makes Tab complete commands, options, markets, models and sources. To set that
up by hand, have bash, zsh (after `compinit`), fish or PowerShell load its file in `completions/` at start."""


def generated() -> dict[Path, str]:
    files = {
        ROOT / "completions" / name: get_completion_script(
            prog_name="epf", complete_var="_EPF_COMPLETE", shell=shell
        )
        for shell, name in SCRIPTS.items()
    }
    files[ROOT / "docs" / "commands.md"] = _page()
    return {path: f"{text}\n" for path, text in files.items()}


def _page() -> str:
    """An option that several commands have is explained once."""
    commands = typer.main.get_command(app).commands
    common = _rows(commands["prepare"], common=True)
    for_tables = _table_options(commands)
    own = {name: _rows(command, common=False) for name, command in commands.items()}
    read_tables = {name for name, rows in own.items() if for_tables <= set(rows)}
    own = {name: [row for row in rows if row not in for_tables] for name, rows in own.items()}
    shared = [row for row, count in Counter(chain(*own.values())).items() if count > 1]
    parts = [_INTRODUCTION, "## Common options", "Every command but `demo` takes these, after its name."]
    parts += [
        _table(common),
        "## Shared options",
        "Several commands take these.",
        _table(shared),
    ]
    for name, command in commands.items():
        parts += [f"## `epf {name}`", command.help]
        if rows := [row for row in own[name] if row not in shared]:
            parts.append(_table(rows) if len(rows) > 1 else "`{}`: {}".format(*rows[0]))
        flags = [f"`{_FLAG.search(row[0])[0]}`" for row in own[name] if row in shared]
        if name in read_tables:
            flags.append("[table options](import.md#options)")
        if flags:
            parts.append(f"Shared: {', '.join(flags)}.")
    return "\n\n".join([*parts, _COMPLETION])


def _table_options(commands: dict[str, Any]) -> set[tuple[str, str]]:
    """The options that all commands which read tables have. docs/import.md explains them."""
    options = (set(_rows(command, common=False)) for command in commands.values())
    return set.intersection(*(rows for rows in options if any(_TABLE_OPTION in usage for usage, _ in rows)))


def _rows(command: Any, common: bool) -> list[tuple[str, str]]:
    """The usage and the meaning of each of its common options, or of each other one."""
    options = (option for option in command.params if (option.rich_help_panel == "Common options") == common)
    records = filter(None, (option.get_help_record(typer.Context(command)) for option in options))
    return [(_TYPE.sub("", usage), _with_link(" ".join(meaning.split()))) for usage, meaning in records]


def _with_link(meaning: str) -> str:
    """A link to the page on models takes the place of their list."""
    return meaning.replace(", ".join(MODELS), "[the models](models.md)").replace(f" {OWN_MODEL}", "")


def _table(rows: Iterable[tuple[str, str]]) -> str:
    lines = [
        " | ".join(cell.replace("|", r"\|") for cell in (f"`{usage}`", meaning)) for usage, meaning in rows
    ]
    return "\n".join(["| Option | Meaning |", "|---|---|", *(f"| {line} |" for line in lines)])


def main() -> None:
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")


if __name__ == "__main__":
    main()
