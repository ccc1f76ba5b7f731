"""A job is one service's share of a fetch. It is done in tasks, and reports an outcome."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, TypeVar

from epf_cli.cache.batch import Change
from epf_cli.cache.parquet import DamagedFileError
from epf_cli.sources.services.link import Link, OutOfTimeError, OverloadError, ServiceError, UnavailableError

T = TypeVar("T")

# A service is given up after this many failed tasks in a row. One that has sent nothing yet is given up
# sooner, once each of its connections has failed `_FIRST_FAILURES` times.
_FAILURES_IN_A_ROW, _FIRST_FAILURES = 16, 3
# A timeout may have cost minutes, so it counts as this many failures.
_FAILURES_FOR_A_TIMEOUT = 3


@dataclass
class Outcome:
    """How one service fared for one market."""

    source: str
    market: str
    host: str
    licences: list[str]
    """The service's terms and credit, then whatever its replies stated."""
    is_neighbour: bool = False
    """The market was fetched only for the sake of another. Its faults are not the fetch's."""
    requests: int = 0
    change: Change = field(default_factory=Change)
    delivered: bool = False
    """Whether anything usable came, new or not."""
    newest: datetime | None = None
    """The last interval that came."""
    days: set[date] = field(default_factory=set)
    """The market days for which values came."""
    faults: list[str] = field(default_factory=list)
    """Why something that should have come did not. The next fetch asks for it again."""
    notes: list[str] = field(default_factory=list)
    unfinished: bool = False
    """The time ran out before all was asked for. The next fetch goes on."""

    @property
    def status(self) -> str:
        if not self.faults and not self.unfinished:
            return "ok"
        return "partial" if self.delivered else "failed" if self.faults else "postponed"

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        """A damaged file in the cache is this outcome's fault, and does not keep the others from theirs."""
        try:
            yield
        except DamagedFileError as error:
            self.faults = list(dict.fromkeys([str(error), *self.faults]))
            self.delivered = False


@dataclass(frozen=True)
class Task:
    """A few requests whose result can be stored by itself."""

    priority: tuple[float, ...]
    """The lowest goes first."""
    subject: Any
    """What is to be downloaded, in the job's own terms."""
    path: str = ""
    """The path of its requests, if the service has a rate limit for each path."""


class Job(ABC):
    """Only `download` runs in other threads than the main one."""

    def __init__(self, source: str, link: Link, outcomes: Sequence[Outcome]) -> None:
        self.source, self.link, self.outcomes = source, link, outcomes
        self.open_tasks = 0
        self._failures_left = _FIRST_FAILURES * max(link.access.connections, 2)

    @property
    def is_for_neighbour(self) -> bool:
        return all(outcome.is_neighbour for outcome in self.outcomes)

    @abstractmethod
    def first_tasks(self) -> list[Task]:
        """Sends no request."""

    @abstractmethod
    def download(self, subject: Any) -> Any:
        """Sends a task's requests and reads the replies. A failure is returned, not raised."""

    @abstractmethod
    def receive(self, subject: Any, answer: Any) -> list[Task]:
        """Keeps what `download` returned, and says which further tasks follow from it."""

    @abstractmethod
    def save(self) -> None:
        """Stores what has come since the last call."""

    @abstractmethod
    def finish(self) -> None:
        """Completes the outcomes, after the last `save`."""

    def attempt(self, read: Callable[[], T]) -> T | ServiceError | None:
        """What `read` returns or raises, or None if the service has been given up."""
        if self.link.stopped:
            return None
        try:
            with self.link.reading():
                return read()
        except ServiceError as error:
            return None if self.link.stopped else error

    def count_success(self) -> None:
        self._failures_left = _FAILURES_IN_A_ROW

    def count_failure(self, error: ServiceError) -> None:
        """Gives the service up if further requests would be in vain."""
        if isinstance(error, OutOfTimeError):
            return
        self._failures_left -= _FAILURES_FOR_A_TIMEOUT if isinstance(error, OverloadError) else 1
        if isinstance(error, UnavailableError) or self._failures_left <= 0:
            self.link.stop()


def add_new(lines: list[str], *more: str) -> None:
    lines.extend(line for line in more if line not in lines)
