"""Progress reporting and cancellation for long tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from napari_gametes.core.errors import GametesError, InputError, InternalError

Progress = Callable[[int, int, str], None]
"""A callback that takes the steps done, the total steps (0 if unknown) and a description of the task.

Raising `Cancelled` stops the work.
"""


class Cancelled(Exception):  # noqa: N818 - not an error
    """The user stopped the work."""


def no_progress(done: int, total: int, task: str) -> None:
    """Report nothing, for callers that show no progress."""


@contextmanager
def catch_file_errors(progress: Progress = no_progress) -> Iterator[Progress]:
    """Convert any failure on one file into a `GametesError`, so that a batch can record it and continue.

    Report progress through the yielded function. An exception from `progress` itself propagates, and ends the batch.
    """
    raised_by_progress = []

    def report(done: int, total: int, task: str) -> None:
        try:
            progress(done, total, task)
        except Exception as error:
            raised_by_progress.append(error)
            raise

    try:
        yield report
    except Exception as error:
        if isinstance(error, GametesError) or error in raised_by_progress:
            raise
        if isinstance(error, MemoryError):
            raise InputError("There was not enough memory for this file.") from error
        raise InternalError.from_exception(error) from error
