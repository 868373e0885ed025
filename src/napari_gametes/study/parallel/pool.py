"""The interface of a worker pool, and a pool of local processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

_in_a_call = threading.Event()  # each worker has its own


class WorkerDiedError(Exception):
    """A call was lost because its worker died. Another call may have caused that."""


class Pool(Protocol):
    """Workers that run calls: local processes, or a cluster."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Queue a call, and return the future of its result."""

    def result(self, future: Any) -> Any:
        """Wait for a call's result. Raises `WorkerDiedError` if it was lost."""

    def drop(self, futures: Iterable[Any]) -> None:
        """Cancel pending calls."""

    def recover(self) -> None:
        """Prepare for new calls after a worker has died."""


class Processes:
    """A `Pool` of `count` local processes, which start on the first call and can be stopped or restarted at once."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._create_executor()

    def _create_executor(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._stop_reader, self._stop_writer = context.Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(self._count, context, _start_worker, (self._stop_reader,))

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue a call, and return the future of its result."""
        try:
            return self._executor.submit(_call, function, *arguments)
        except BrokenExecutor as error:
            lost: Future[Any] = Future()
            lost.set_exception(error)
            return lost

    def result(self, future: Future[Any]) -> Any:
        """Wait for a call's result. Raises `WorkerDiedError` if it was lost."""
        try:
            return future.result()
        except BrokenExecutor as error:
            raise WorkerDiedError from error

    def drop(self, futures: Iterable[Future[Any]]) -> None:
        """Cancel all calls. A running call can be stopped only by ending its process."""
        self.recover()

    def recover(self) -> None:
        """Restart the pool, because the death of one process ends them all."""
        self.close()
        self._create_executor()

    def close(self) -> None:
        """End the processes, without waiting for their calls."""
        self._stop_writer.close()
        self._executor.shutdown(cancel_futures=True)
        self._stop_reader.close()


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run a call in a worker, marking the time during which the worker may be stopped."""
    _in_a_call.set()
    try:
        return function(*arguments)
    finally:
        _in_a_call.clear()


def _start_worker(stop: Connection) -> None:
    """Leave Ctrl+C to the parent, and end when it closes `stop`, or is killed."""

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    def end_on_request() -> None:
        wait([stop])
        _in_a_call.wait()  # the parent would wait forever for the rest of a half-sent result
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    threading.Thread(target=end_on_request, daemon=True).start()
