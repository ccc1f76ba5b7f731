"""How a long job shows its progress without knowing of the terminal."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
"""Is given a job's steps and a description, and yields the steps."""


def no_progress(steps: Sequence[Any], description: str) -> Iterable[Any]:
    return steps
