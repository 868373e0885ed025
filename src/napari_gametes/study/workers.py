"""Spread work over this process, this machine's cores, or a dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import cv2
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from napari_gametes.core.errors import InputError, WriteError

Item = TypeVar("Item")

_CALLS_AHEAD = 3  # for each worker: enough that none waits, few enough that memory stays flat
_CHUNKS_A_WORKER = 8  # so that the last chunks keep every worker busy
_FILES_A_PROCESS = 20  # starting a process takes as long as analysing about this many
_MAX_PROCESSES = 61  # Windows' limit
_LEAST_CLUSTER_SIZE = 4  # workers may still be starting
_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class Workers:
    """Some `count` workers behind an `executor`; without one, this process."""

    executor: Executor | None = None
    count: int = 1

    def map(self, function: Callable[..., Item], calls: Iterable[tuple[Any, ...]]) -> Iterator[Item]:
        """Call a function with each tuple of arguments, and give the results in the order of the calls."""
        if not self.executor:
            yield from (function(*arguments) for arguments in calls)
            return
        under_way: deque[Future[Item]] = deque()
        try:
            for arguments in calls:
                under_way.append(self.executor.submit(_in_worker, function, *arguments))
                if len(under_way) > _CALLS_AHEAD * self.count:
                    yield under_way.popleft().result()
            while under_way:
                yield under_way.popleft().result()
        except BrokenExecutor as error:
            raise WriteError(
                "A worker process stopped, perhaps for lack of memory. "
                "Run the same command again to resume, with fewer --jobs. "
                'A script must start the run under `if __name__ == "__main__":`.'
            ) from error
        finally:
            for future in under_way:
                future.cancel()

    def chunks(self, items: Sequence[Item], most: int) -> list[Sequence[Item]]:
        """Cut items into chunks of at most so many: worth sending, yet small enough to keep every worker busy."""
        size = max(1, min(most, len(items) // (_CHUNKS_A_WORKER * self.count)))
        return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def start_workers(jobs: int | None, scheduler: str | None, files: int) -> Iterator[Workers]:
    """Start the workers for a run, and end them after it.

    Parameters
    ----------
    jobs : int or None
        How many processes. By default one a core, or fewer for few files.
    scheduler : str or None
        The address of a dask scheduler, whose cluster is used instead.
    files : int
        How many the run has.

    Yields
    ------
    Workers
    """
    if jobs is None:
        jobs = min(cpu_count(), files // _FILES_A_PROCESS + 1)
    if jobs < 1:
        raise InputError("The number of jobs must be at least 1.")
    count = min(jobs, files, _MAX_PROCESSES)
    with one_thread():
        if scheduler:
            with _connect(scheduler) as client:
                yield Workers(
                    client.get_executor(pure=False), max(_LEAST_CLUSTER_SIZE, sum(client.nthreads().values()))
                )
        elif count > 1:
            with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker) as pool:
                yield Workers(pool, count)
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


def _in_worker(function: Callable[..., Item], *arguments: Any) -> Item:
    _keep_to_one_thread()  # not at the worker's start, when the task's libraries are not loaded yet
    return function(*arguments)


@cache
def _keep_to_one_thread() -> None:
    cv2.setNumThreads(1)
    ThreadpoolController().limit(limits=1)


def _start_worker() -> None:
    """Leave Ctrl+C to the parent, and end with it, even when it is killed."""

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError(
            '--scheduler needs the extra "cluster". In the napari-gametes folder, run: pip install ".[cluster]"'
        ) from None
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No dask scheduler answers at {scheduler}: {error}") from error
