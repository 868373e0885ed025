"""What a run asks of its workers, wherever they are."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol


class WorkerDiedError(Exception):
    """A call was lost with its worker. It need not be the call that killed it."""


class Pool(Protocol):
    """Workers that take calls: this machine's processes, or a cluster."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Queue a call, and return the future of its result."""

    def result(self, future: Any) -> Any:
        """Wait for a call's result. Raises `WorkerDiedError` if it was lost."""

    def drop(self, futures: Iterable[Any]) -> None:
        """Give up calls that are under way."""

    def recover(self) -> None:
        """Be ready for calls again after a worker's death."""
