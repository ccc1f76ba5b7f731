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

ROOT = Path(__file__).parent.parent
SCRIPTS = {"bash": "epf.bash", "zsh": "epf.zsh", "fish": "epf.fish", "powershell": "epf.ps1"}

_FLAG = re.compile(r"--[\w-]+")
_INTRODUCTION = """\
# Commands

This page is made from `epf COMMAND --help` by `make generated`."""
_COMPLETION = """\
## Completion

Tab completes commands, options, markets, models and sources. `epf --install-completion` sets that up for
the shell that you are in. To do it by hand, load a file from `completions/` when the shell starts:

| Shell | In | Add |
|---|---|---|
| bash | `~/.bashrc` | `source completions/epf.bash` |
| zsh | `~/.zshrc`, after `compinit` | `source completions/epf.zsh` |
| fish | `~/.config/fish/config.fish` | `source completions/epf.fish` |
| PowerShell | `$PROFILE` | `. completions\\epf.ps1` |

Give the file's full path. The scripts ask the installed `epf`, so they stay right after an upgrade."""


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
    own = {name: _rows(command, common=False) for name, command in commands.items()}
    shared = [row for row, count in Counter(chain(*own.values())).items() if count > 1]
    parts = [_INTRODUCTION, "## Common options", "Every command but `demo` takes these, after its name."]
    parts += [
        _table(common),
        "## Shared options",
        "Each command below names those that it takes.",
        _table(shared),
    ]
    for name, command in commands.items():
        parts += [f"## `epf {name}`", command.help]
        if rows := [row for row in own[name] if row not in shared]:
            parts.append(_table(rows))
        if flags := [_FLAG.search(usage)[0] for usage, meaning in own[name] if (usage, meaning) in shared]:
            parts.append(f"Shared: {', '.join(f'`{flag}`' for flag in flags)}.")
        parts.append(f"```sh\n{command.epilog.removeprefix('Example: ')}\n```")
    return "\n\n".join([*parts, _COMPLETION])


def _rows(command: Any, common: bool) -> list[tuple[str, str]]:
    """The usage and the meaning of each of its common options, or of each other one."""
    options = (option for option in command.params if (option.rich_help_panel == "Common options") == common)
    records = filter(None, (option.get_help_record(typer.Context(command)) for option in options))
    return [(usage, " ".join(meaning.split())) for usage, meaning in records]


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
