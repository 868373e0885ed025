"""How long work reports its progress, and how it is cancelled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from napari_gametes.core.errors import GametesError, InputError, InternalError

Progress = Callable[[int, int, str], None]
"""Called with the steps done, the steps in all (0 if unknown) and what is being done.

Raising `Cancelled` stops the work.
"""


class Cancelled(Exception):  # noqa: N818 - not an error
    """The user stopped the work."""


def ignore(done: int, total: int, task: str) -> None:
    """Report nothing, for callers that show no progress."""


@contextmanager
def working_on_file(progress: Progress = ignore) -> Iterator[Progress]:
    """Turn any failure of the work on one file into a `GametesError`, so that a batch can list it and go on.

    The work reports to the function that this yields. Whatever `progress` raises is passed on, and ends the batch.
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
