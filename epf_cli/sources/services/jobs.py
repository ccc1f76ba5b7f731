"""A job is one service's share of a fetch. It is done in tasks, and reports an outcome.

The scheduler downloads from all services side by side, each one's most urgent task first.
"""

import heapq
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from epf_cli.cache.batch import Change
from epf_cli.cache.parquet import DamagedFileError
from epf_cli.sources.services.link import (
    Channel,
    Link,
    OutOfTimeError,
    OverloadError,
    ServiceError,
    UnavailableError,
)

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


_Answered = tuple[Job, Task, Any]


class _ServiceQueue:
    """One service's waiting tasks, of all markets, and a thread for each of its connections."""

    def __init__(self, channel: Channel) -> None:
        self.pool = ThreadPoolExecutor(channel.access.connections)
        self._channel, self._lock, self._order = channel, threading.Lock(), count()
        self._heaps_by_path: dict[str, list[tuple[tuple[float, ...], int, Job, Task]]] = defaultdict(list)

    def put(self, job: Job, task: Task) -> None:
        entry = (job.is_for_neighbour, *task.priority), next(self._order), job, task
        with self._lock:
            heapq.heappush(self._heaps_by_path[task.path], entry)

    def download_next(self) -> _Answered:
        """Takes the path that is free soonest, so that one path's rate limit does not hold up the others."""
        with self._lock:
            heaps = self._heaps_by_path.items()
            *_, heap = min((self._channel.delay(path), heap[0], heap) for path, heap in heaps if heap)
            *_, job, task = heapq.heappop(heap)
        return job, task, job.download(task.subject)


class Scheduler:
    """For the main thread alone. Close it after use."""

    def __init__(self) -> None:
        self.open_tasks = 0
        self._queues: dict[str, _ServiceQueue] = {}
        self._answers: SimpleQueue[Future[_Answered]] = SimpleQueue()

    def add(self, work: Mapping[Job, list[Task]]) -> None:
        """All the tasks are queued before any is begun, so that the most urgent one really is first."""
        for job, tasks in work.items():
            if job.source not in self._queues:
                self._queues[job.source] = _ServiceQueue(job.link.channel)
            for task in tasks:
                self._queues[job.source].put(job, task)
            job.open_tasks += len(tasks)
            self.open_tasks += len(tasks)
        for job, tasks in work.items():
            queue = self._queues[job.source]
            for _ in tasks:
                queue.pool.submit(queue.download_next).add_done_callback(self._answers.put)

    def hand_over_answer(self, seconds: float) -> Job | None:
        """Waits up to `seconds` for a task to end, and gives its answer to its job, which is returned."""
        try:
            job, task, answer = self._answers.get(timeout=seconds).result()
        except Empty:
            return None
        self.add({job: job.receive(task.subject, answer)})
        job.open_tasks -= 1
        self.open_tasks -= 1
        return job

    def close(self) -> None:
        for queue in self._queues.values():
            queue.pool.shutdown(wait=False, cancel_futures=True)
