"""Spread the parts of one large image over the cores, unless other processes have those."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 4  # Python's own lock leaves more of them waiting
_thread_limit = ContextVar("thread_limit", default=_MAX_THREADS)


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Let `map_in_threads` use at most this many cores within the block. None leaves the limit as it is."""
    token = _thread_limit.set(min(count or _MAX_THREADS, _thread_limit.get()))
    try:
        yield
    finally:
        _thread_limit.reset(token)


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Call a function on each item. That is faster than a loop if it spends its time in networks or OpenCV."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(len(items), cores, _thread_limit.get())
    if count < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(count, initializer=_thread_limit.set, initargs=(1,)) as threads:
        return list(threads.map(function, items))
