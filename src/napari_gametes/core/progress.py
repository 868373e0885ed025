"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int, str], None]
"""Called with the steps done, the steps in all (0 if unknown) and what is being done.

Raising `Cancelled` stops the work.
"""


class Cancelled(Exception):  # noqa: N818 - not an error
    """The user stopped the work."""


def ignore(done: int, total: int, task: str) -> None:
    """Report nothing, for callers that show no progress."""
