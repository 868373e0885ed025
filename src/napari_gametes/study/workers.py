"""Spread work over this process, this machine's cores, or a dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import cv2
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from napari_gametes.core.errors import InputError, WriteError
from napari_gametes.study.cluster import connect
from napari_gametes.study.pool import Pool, WorkerDiedError
from napari_gametes.study.processes import Processes

Item = TypeVar("Item")
Result = TypeVar("Result")
Shared = TypeVar("Shared")

_CALLS_AHEAD = 3  # for each worker: enough that none waits, few enough that memory stays flat
_CHUNKS_A_WORKER = 8  # so that the last chunks keep every worker busy
_FILES_A_PROCESS = 20  # starting a process takes as long as analysing about this many stills
_MAX_PROCESSES = 61  # Windows' limit
_LEAST_CLUSTER_SIZE = 4  # workers may still be starting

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
    """Some `count` workers in a `pool`; without one, this process. A `limit` bounds the calls under way."""

    pool: Pool | None = None
    count: int = 1
    limit: int | None = None

    @property
    def most_under_way(self) -> int:
        """How many calls the pool is given before the first result is awaited."""
        return self.limit or _CALLS_AHEAD * self.count + 1

    def map(self, function: Callable[..., Item], calls: Iterable[tuple[Any, ...]]) -> Iterator[Item]:
        """Call a function with each tuple of arguments, and give the results in the order of the calls."""
        pool = self.pool
        if pool is None:
            yield from (function(*arguments) for arguments in calls)
            return
        under_way: deque[Any] = deque()
        try:
            for arguments in calls:
                under_way.append(pool.submit(_in_worker, function, *arguments))
                if len(under_way) >= self.most_under_way:
                    yield pool.result(under_way.popleft())
            while under_way:
                yield pool.result(under_way.popleft())
        except WorkerDiedError as error:
            raise WriteError(_STOPPED) from error
        finally:
            if under_way:
                pool.drop(under_way)

    def map_items(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        most: int,
        if_fatal: Callable[[Item], Result],
    ) -> Iterator[Result]:
        """Call ``function(shared, item)`` for each item, and outlive an item that kills its worker.

        The items that are lost with a worker are done again, so doing one twice must be harmless.

        Parameters
        ----------
        function : callable
            A module's own function, which a worker can import.
        shared : object
            What all calls need. It is sent once a chunk.
        items : sequence
            What to work on.
        most : int
            How many items a worker is sent at once, at most.
        if_fatal : callable
            Called in this process, for the result of an item that kills even a fresh worker with no other work.

        Yields
        ------
        object
            One result an item, in their order.
        """
        pool = self.pool
        if pool is None:
            yield from (function(shared, item) for item in items)
            return
        waiting = iter(self.chunks(items, most))
        under_way: deque[tuple[Sequence[Item], Any]] = deque()
        try:
            while True:
                room = self.most_under_way - len(under_way)
                for chunk in islice(waiting, room):
                    under_way.append((chunk, pool.submit(_in_worker, _call_each, function, shared, chunk)))
                if not under_way:
                    return
                _, oldest = under_way[0]
                try:
                    results = pool.result(oldest)
                except WorkerDiedError:
                    yield from _salvage(pool, function, shared, under_way, if_fatal)
                    under_way.clear()
                else:
                    under_way.popleft()
                    yield from results
        finally:
            if under_way:
                pool.drop(future for _, future in under_way)

    def chunks(self, items: Sequence[Item], most: int) -> list[Sequence[Item]]:
        """Cut items into chunks of at most so many: worth sending, yet small enough to keep every worker busy."""
        size = max(1, min(most, len(items) // (_CHUNKS_A_WORKER * self.count)))
        return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def start_workers(
    jobs: int | None, scheduler: str | None, files: int, files_a_process: int = _FILES_A_PROCESS
) -> Iterator[Workers]:
    """Start the workers for a run, and end them after it.

    Parameters
    ----------
    jobs : int or None
        How many processes. By default one a core, or fewer for few files.
        On a cluster, the most workers to use at once.
    scheduler : str or None
        The address of a dask scheduler, whose cluster is used instead.
    files : int
        How many the run has.
    files_a_process : int
        How many of them make another process worth starting.

    Yields
    ------
    Workers
    """
    if jobs is not None and jobs < 1:
        raise InputError("The number of jobs must be at least 1.")
    usual_jobs = min(cpu_count(), files // files_a_process + 1)
    count = min(jobs or usual_jobs, files, _MAX_PROCESSES)
    with one_thread():
        if scheduler:
            with connect(scheduler) as cluster:
                yield Workers(cluster, jobs or max(_LEAST_CLUSTER_SIZE, cluster.threads()), limit=jobs)
        elif count > 1:
            with closing(Processes(count)) as processes:
                yield Workers(processes, count)
        else:
            yield Workers()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the libraries to one thread: each process has one core, and unsplit sums come out the same everywhere."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with ThreadpoolController().limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(before)


def _salvage(
    pool: Pool,
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    under_way: Iterable[tuple[Sequence[Item], Any]],
    if_fatal: Callable[[Item], Result],
) -> Iterator[Result]:
    """Give the results of all chunks that were under way when a worker died, redoing lost items one at a time."""
    settled = [(chunk, _results_unless_lost(pool, future)) for chunk, future in under_way]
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
    """Do a chunk of one item. If its worker dies, give None and leave the pool fresh."""
    results = _results_unless_lost(pool, pool.submit(_in_worker, _call_each, function, shared, [item]))
    if results is None:
        _recover(pool, function, shared)
    return results


def _recover(pool: Pool, function: Callable[[Shared, Item], Result], shared: Shared) -> None:
    """Make the pool fresh. If a worker dies even of an empty chunk, no item is to blame, and the run ends."""
    pool.recover()
    if _results_unless_lost(pool, pool.submit(_in_worker, _call_each, function, shared, [])) is None:
        raise WriteError(_STOPPED)


def _results_unless_lost(pool: Pool, future: Any) -> list[Any] | None:
    """Wait for a chunk's results, or give None if its worker died."""
    try:
        return list(pool.result(future))
    except WorkerDiedError:
        return None


def _call_each(function: Callable[[Shared, Item], Result], shared: Shared, chunk: Sequence[Item]) -> list[Result]:
    return [function(shared, item) for item in chunk]


def _in_worker(function: Callable[..., Item], *arguments: Any) -> Item:
    _keep_to_one_thread()  # not at the worker's start, when the task's libraries are not loaded yet
    return function(*arguments)


@cache
def _keep_to_one_thread() -> None:
    cv2.setNumThreads(1)
    ThreadpoolController().limit(limits=1)
