"""Downloading from all services side by side, each one's most urgent task first."""

import heapq
import threading
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

from epf_cli.sources.services.jobs import Job, Task
from epf_cli.sources.services.link import Channel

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
