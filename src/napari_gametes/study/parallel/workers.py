"""Spread work over this process, this machine's cores, or a dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import cv2
from threadpoolctl import ThreadpoolController

from napari_gametes.core.errors import InputError, WriteError
from napari_gametes.core.threads import limit_threads
from napari_gametes.study.parallel.cluster import connect
from napari_gametes.study.parallel.pool import Pool, Processes, WorkerDiedError

Item = TypeVar("Item")
Result = TypeVar("Result")
Shared = TypeVar("Shared")

_PENDING_PER_WORKER = 3  # enough that none waits, few enough that memory stays flat
_CHUNKS_PER_WORKER = 8  # so that the last chunks keep every worker busy
_FILES_PER_PROCESS = 20  # starting a process takes as long as analysing about this many stills
_MAX_PROCESSES = 61  # Windows' limit
_MIN_CLUSTER_SIZE = 4  # workers may still be starting

WORKER_CRASHED = (
    "The worker process stopped on this file. Either the memory ran out, or it is an internal error in a library."
)
_STOPPED = (
    "A worker process stopped, perhaps for lack of memory. "
    "Run the same command again to resume, with fewer --jobs. "
    'A script must start the run under `if __name__ == "__main__":`.'
)


@dataclass(frozen=True)
class Workers:
    """`count` workers in a `pool`, or this process if there is no pool. `limit` caps the number of pending calls."""

    pool: Pool | None = None
    count: int = 1
    limit: int | None = None

    @property
    def max_pending(self) -> int:
        """The number of calls that are submitted before the first result is awaited."""
        return self.limit or _PENDING_PER_WORKER * self.count + 1

    def map(self, function: Callable[..., Item], calls: Iterable[tuple[Any, ...]]) -> Iterator[Item]:
        """Call a function with each tuple of arguments, and yield the results in the order of the calls."""
        pool = self.pool
        if pool is None:
            yield from (function(*arguments) for arguments in calls)
            return
        pending: deque[Any] = deque()
        try:
            for arguments in calls:
                pending.append(pool.submit(_in_worker, function, *arguments))
                if len(pending) >= self.max_pending:
                    yield pool.result(pending.popleft())
            while pending:
                yield pool.result(pending.popleft())
        except WorkerDiedError as error:
            raise WriteError(_STOPPED) from error
        finally:
            if pending:
                pool.drop(pending)

    def map_items(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        max_chunk_size: int,
        if_fatal: Callable[[Item], Result],
    ) -> Iterator[Result]:
        """Yield ``function(shared, item)`` for each item in order, surviving an item that kills its worker.

        Items that are lost with a worker are run again, so running one twice must be harmless.

        Parameters
        ----------
        function : callable
            A module-level function, which a worker can import.
        shared : object
            The data that all calls need. It is sent once per chunk.
        if_fatal : callable
            Called in this process to make the result of an item that kills even a fresh worker with no other work.
        """
        pool = self.pool
        if pool is None:
            yield from (function(shared, item) for item in items)
            return
        waiting = iter(self.chunks(items, max_chunk_size))
        pending: deque[tuple[Sequence[Item], Any]] = deque()
        try:
            while True:
                room = self.max_pending - len(pending)
                for chunk in islice(waiting, room):
                    pending.append((chunk, pool.submit(_in_worker, _call_each, function, shared, chunk)))
                if not pending:
                    return
                _, oldest = pending[0]
                try:
                    results = pool.result(oldest)
                except WorkerDiedError:
                    yield from _retry_lost_items(pool, function, shared, pending, if_fatal)
                    pending.clear()
                else:
                    pending.popleft()
                    yield from results
        finally:
            if pending:
                pool.drop(future for _, future in pending)

    def chunks(self, items: Sequence[Item], max_chunk_size: int) -> list[Sequence[Item]]:
        """Split items into chunks that are large enough to be worth sending, yet keep every worker busy."""
        size = max(1, min(max_chunk_size, len(items) // (_CHUNKS_PER_WORKER * self.count)))
        return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def start_workers(
    jobs: int | None, scheduler: str | None, files: int, files_a_process: int = _FILES_PER_PROCESS
) -> Iterator[Workers]:
    """Start the workers for a run, and stop them afterwards.

    Parameters
    ----------
    jobs : int or None
        The number of processes; by default one per core, or fewer for few files.
        On a cluster, the maximum number of workers to use at once.
    scheduler : str or None
        The address of a dask scheduler, whose cluster is used instead.
    files : int
        The number of files in the run.
    files_a_process : int
        The number of files that makes another process worth starting.
    """
    if jobs is not None and jobs < 1:
        raise InputError("The number of jobs must be at least 1.")
    count = min(jobs or files // files_a_process + 1, files, _MAX_PROCESSES)
    if count > 1 and not jobs:
        from joblib import cpu_count  # here, since it is slow to import

        count = min(count, cpu_count())
    with one_thread(), limit_threads(jobs):
        if scheduler:
            with connect(scheduler) as cluster:
                yield Workers(cluster, jobs or max(_MIN_CLUSTER_SIZE, cluster.threads()), limit=jobs)
        elif count > 1:
            with closing(Processes(count)) as processes:
                yield Workers(processes, count)
        else:
            yield Workers()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit the libraries to one thread. Each process has one core, and unsplit sums are the same on any machine."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with ThreadpoolController().limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(before)


def _retry_lost_items(
    pool: Pool,
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    pending: Iterable[tuple[Sequence[Item], Any]],
    if_fatal: Callable[[Item], Result],
) -> Iterator[Result]:
    """Yield the results of all chunks that were pending when a worker died, rerunning lost items one at a time."""
    settled = [(chunk, _results_unless_lost(pool, future)) for chunk, future in pending]
    _recover(pool, function, shared)
    is_fresh = True
    for chunk, results in settled:
        if results is not None:
            yield from results
            continue
        for item in chunk:
            alone = _call_alone(pool, function, shared, item)
            if alone is None and not is_fresh:  # the items before it may have used up the memory
                alone = _call_alone(pool, function, shared, item)
            is_fresh = alone is None
            yield if_fatal(item) if alone is None else alone[0]


def _call_alone(
    pool: Pool, function: Callable[[Shared, Item], Result], shared: Shared, item: Item
) -> list[Result] | None:
    """Run a chunk of one item. If its worker dies, restart the pool and return None."""
    results = _results_unless_lost(pool, pool.submit(_in_worker, _call_each, function, shared, [item]))
    if results is None:
        _recover(pool, function, shared)
    return results


def _recover(pool: Pool, function: Callable[[Shared, Item], Result], shared: Shared) -> None:
    """Restart the pool. If a worker dies even on an empty chunk, no item is at fault, and the run ends."""
    pool.recover()
    if _results_unless_lost(pool, pool.submit(_in_worker, _call_each, function, shared, [])) is None:
        raise WriteError(_STOPPED)


def _results_unless_lost(pool: Pool, future: Any) -> list[Any] | None:
    """Wait for a chunk's results, or return None if its worker died."""
    try:
        return list(pool.result(future))
    except WorkerDiedError:
        return None


def _call_each(function: Callable[[Shared, Item], Result], shared: Shared, chunk: Sequence[Item]) -> list[Result]:
    return [function(shared, item) for item in chunk]


def _in_worker(function: Callable[..., Item], *arguments: Any) -> Item:
    _limit_worker_threads()  # not at the worker's start, when the task's libraries are not loaded yet
    with limit_threads(1):
        return function(*arguments)


@cache
def _limit_worker_threads() -> None:
    cv2.setNumThreads(1)
    ThreadpoolController().limit(limits=1)
