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
from typing import Any, TypeVar

import cv2
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from napari_gametes.core.errors import InputError, WriteError

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None
    count: int = 1

    def map(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """Results in the order of the calls. Only a few are under way at once, so memory stays flat."""
        if not self.executor:
            yield from (function(*arguments) for arguments in calls)
            return
        under_way: deque[Future[T]] = deque()
        try:
            for arguments in calls:
                under_way.append(self.executor.submit(_in_worker, function, *arguments))
                if len(under_way) > 3 * self.count:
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

    def chunks(self, items: Sequence[T], most: int) -> list[Sequence[T]]:
        """Large enough to be worth sending, small enough to keep every worker busy."""
        size = max(1, min(most, len(items) // (8 * self.count)))
        return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def one_thread() -> Iterator[None]:
    """Each process has one core, and sums that are not split over threads come out the same everywhere."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with ThreadpoolController().limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(before)


_limited = threading.Event()


def _in_worker(function: Callable[..., T], *arguments: Any) -> T:
    if not _limited.is_set():  # by now the task's libraries are loaded
        cv2.setNumThreads(1)
        ThreadpoolController().limit(limits=1)
        _limited.set()
    return function(*arguments)


def _start_worker() -> None:
    """A worker leaves Ctrl+C to its parent, and ends with it, even when that is killed."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def start_workers(jobs: int | None, scheduler: str | None, files: int) -> Iterator[Workers]:
    if jobs is not None and jobs < 1:
        raise InputError("The number of jobs must be at least 1.")
    # Starting a process takes as long as some twenty files. Windows allows 61 processes.
    count = min(jobs or min(cpu_count(), files // 20 + 1), files, 61)
    with one_thread():
        if scheduler:
            with _client(scheduler) as client:
                yield Workers(client.get_executor(pure=False), max(4, sum(client.nthreads().values())))
        elif count > 1:
            with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker) as pool:
                yield Workers(pool, count)
        else:
            yield Workers()


def _client(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError(
            '--scheduler needs the extra "cluster". In the napari-gametes folder, run: pip install ".[cluster]"'
        ) from None
    try:
        return Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No dask scheduler answers at {scheduler}: {error}") from error
