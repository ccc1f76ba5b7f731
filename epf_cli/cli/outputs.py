"""Refusing output that cannot be written, or would destroy something, before any work is done."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from epf_cli.errors import BadInputError

# The options, of any command, that name a file to be written.
_OUTPUTS = {
    "output": "-o",
    "report": "--report",
    "paths_output": "--paths-output",
    "bids": "--bids",
    "hand_in": "--hand-in",
}
_STORED = ("markets", "replaced", "weather", "history.parquet", "last_entry.parquet")


def check_suffix(path: Path, option: str, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise BadInputError(f"{option} {path}: give a file whose name ends in {' or '.join(suffixes)}.")


def check_nothing_is_overwritten(options: Mapping[str, Any], cache: Path) -> None:
    """No output may be one of the command's inputs, another output, or part of the cache's data."""
    outputs = {name: options[name] for name in _OUTPUTS if options.get(name) and str(options[name]) != "-"}
    for name, path in outputs.items():
        others = (value for other, value in options.items() if other != name)
        if any(_is_same_file(path, other) for other in _paths_in(list(others))):
            raise BadInputError(
                f"{_OUTPUTS[name]} {path} would overwrite a file that this command also reads or writes. "
                "Give it another name."
            )
        if any(path.resolve().is_relative_to((cache / part).resolve()) for part in _STORED):
            raise BadInputError(
                f"{_OUTPUTS[name]} {path} lies among the cache's own files. Write it elsewhere."
            )


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths_in(item)


def _is_same_file(one: Path, other: Path) -> bool:
    """Links, and on some systems letter case, give one file several names."""
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
