"""Writes completions/ and docs/commands.md from the commands themselves: `make generated`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer
from typer.completion import get_completion_script

from epf_cli.cli.app import app

ROOT = Path(__file__).parent.parent
SCRIPTS = {"bash": "epf.bash", "zsh": "epf.zsh", "fish": "epf.fish", "powershell": "epf.ps1"}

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
    commands = typer.main.get_command(app).commands
    common = [option for option in commands["prepare"].params if _is_common(option)]
    parts = [_INTRODUCTION, "## Common options", "Every command but `demo` takes these, after its name."]
    parts.append(_table(commands["prepare"], common))
    for name, command in commands.items():
        parts += [f"## `epf {name}`", command.help]
        if own := [option for option in command.params if not _is_common(option)]:
            parts.append(_table(command, own))
        parts.append(f"```sh\n{command.epilog.removeprefix('Example: ')}\n```")
    return "\n\n".join([*parts, _COMPLETION])


def _is_common(option: Any) -> bool:
    return option.rich_help_panel == "Common options"


def _table(command: Any, options: Iterable[Any]) -> str:
    records = filter(None, (option.get_help_record(typer.Context(command)) for option in options))
    rows = [[f"`{usage}`", " ".join(meaning.split())] for usage, meaning in records]
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows]
    return "\n".join(["| Option | Meaning |", "|---|---|", *(f"| {line} |" for line in lines)])


def main() -> None:
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")


if __name__ == "__main__":
    main()
