"""Running tasks in this process, on several cores, or on a Dask cluster."""

import gc
import pickle
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

import epf_cli
from epf_cli.errors import BadInputError, EpfError
from epf_cli.forecasting.memo import Memo

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

WAIT_SECONDS = 20
# Forecasts make many small objects and hardly any cycles, so a worker seldom needs to look for garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_resident = threading.local()


@dataclass(frozen=True)
class Workers:
    """`jobs` processes here or, with the address of a scheduler, the workers of that cluster."""

    jobs: int = 1
    scheduler: str | None = None

    def count(self) -> int:
        if self.scheduler is None:
            return self.jobs
        with _connected(self.scheduler) as client:
            return sum(client.nthreads().values())

    def run(
        self,
        function: Callable[[Shared, Memo, Task], Result],
        shared: Shared,
        memo: Memo,
        tasks: Sequence[Task],
    ) -> Iterator[tuple[int, Result]]:
        """Each task's number and result, as they finish. `shared` travels to each worker once.

        A worker keeps one memo for all its tasks: here a copy of `memo`, and on a cluster an empty one, since
        its disk is not ours.
        """
        if not tasks or (self.scheduler is None and min(self.jobs, len(tasks)) == 1):
            return ((number, function(shared, memo, task)) for number, task in enumerate(tasks))
        # As an array, the parcel is mapped into joblib's workers rather than copied.
        parcel = np.frombuffer(pickle.dumps((function, shared, Memo() if self.scheduler else memo)), np.uint8)
        name = uuid.uuid4().hex
        if self.scheduler is None:
            return _on_cores(min(self.jobs, len(tasks)), name, parcel, tasks)
        return _on_cluster(self.scheduler, name, parcel, tasks)


IN_THIS_PROCESS = Workers()


def _work(name: str, parcel: np.ndarray, number: int, task: Any) -> tuple[int, Any]:
    if getattr(_resident, "name", None) != name:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        try:
            _resident.contents, _resident.name = pickle.loads(parcel.data), name
        except (ImportError, AttributeError) as error:
            raise EpfError(
                f"A worker could not load the model ({error}). Put it into a module that workers have."
            ) from None
    function, shared, memo = _resident.contents
    return number, function(shared, memo, task)


def _on_cores(jobs: int, name: str, parcel: np.ndarray, tasks: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    from joblib import Parallel, delayed, parallel_config

    # joblib replaces a worker that has idled, or has grown by loading TensorFlow. No task is lost by that.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given", UserWarning)
    # Workers outlive a parent that is killed, until they have been idle for so long.
    with parallel_config("loky", inner_max_num_threads=1, idle_worker_timeout=WAIT_SECONDS):
        parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1)
    try:
        yield from parallel(delayed(_work)(name, parcel, *numbered) for numbered in enumerate(tasks))
    except BrokenExecutor:
        raise EpfError("A worker died, perhaps for lack of memory. Run again with fewer --jobs.") from None


def _on_cluster(
    address: str, name: str, parcel: np.ndarray, tasks: Sequence[Any]
) -> Iterator[tuple[int, Any]]:
    with _connected(address) as client:
        from distributed import KilledWorker, as_completed

        sent = client.scatter(parcel, broadcast=True, hash=False)
        futures = [client.submit(_work, name, sent, *numbered, pure=False) for numbered in enumerate(tasks)]
        try:
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
        except (KilledWorker, CancelledError) as error:
            raise EpfError(f"The cluster at {address} lost its work ({error}). Run again.") from None


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise BadInputError(
            '--scheduler needs Dask. In a clone of epf, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=WAIT_SECONDS, set_as_default=False)
    except OSError:
        raise EpfError(f"No Dask scheduler answers at {address}. Start one with: dask scheduler") from None
    with client:
        try:
            client.wait_for_workers(1, WAIT_SECONDS)
        except TimeoutError:
            raise EpfError(f"{address} has no workers. Start one with: dask worker {address}") from None
        for worker, version in client.run(_version, on_error="return").items():
            if version != _version():
                raise EpfError(f"The worker {worker} lacks epf-cli {_version()}. Install that version on it.")
        yield client


def _version() -> str:
    return epf_cli.__version__
