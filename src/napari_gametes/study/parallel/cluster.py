"""A worker pool on a dask cluster, which may lose workers or its scheduler, or gain workers of any release."""

import logging
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import napari_gametes
from napari_gametes.core.errors import ClusterError, InputError
from napari_gametes.study.parallel.pool import WorkerDiedError

_CONNECT_SECONDS = 15
_POLL_SECONDS = 2  # how often to check that the cluster is still there while waiting for a result
_NO_WORKERS_SECONDS = 30  # set by hand: ample for dask to restart a worker that died
_RESUME = "The files that are done are kept. Run the same command again to resume"


class Cluster:
    """A `Pool` of the workers behind a dask `client`."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address

    def threads(self) -> int:
        """Return the number of calls that the workers can run at once."""
        with self._handle_lost_scheduler():
            return sum(self._client.nthreads().values())

    def check_releases(self) -> None:
        """Reject current workers that have another release. Each call also checks its own worker."""
        with self._handle_lost_scheduler():
            answers = self._client.run(_version_checked_call(), None, b"", on_error="ignore")
        for release, _ in answers.values():
            _check_release(release)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Queue a call, and return the future of its result."""
        call = pickle.dumps((function, arguments))
        with self._handle_lost_scheduler():
            return self._client.submit(_version_checked_call(), napari_gametes.__version__, call, pure=False)

    def result(self, future: Any) -> Any:
        """Wait for a call's result. Raises `WorkerDiedError` once dask has lost several workers to it."""
        from distributed import KilledWorker

        self._wait_for(future)
        with self._handle_lost_scheduler():
            error = future.exception()
            if error is None:
                release, result = future.result()
        if isinstance(error, KilledWorker):
            raise WorkerDiedError from error
        if error is not None:
            raise error
        _check_release(release)
        return result

    def drop(self, futures: Iterable[Any]) -> None:
        """Cancel pending calls."""
        for future in futures:
            future.release()

    def recover(self) -> None:
        """Do nothing, since dask restarts its own workers."""

    def _wait_for(self, future: Any) -> None:
        """Wait until a call has ended, but not forever if the cluster has no workers."""
        last_seen = time.monotonic()
        while not future.done():
            with self._handle_lost_scheduler(), suppress(TimeoutError):
                future.exception(timeout=_POLL_SECONDS)
                return
            if self.threads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _NO_WORKERS_SECONDS:
                raise ClusterError(
                    f"The cluster at {self._address} has had no workers for {_NO_WORKERS_SECONDS} seconds. "
                    f"{_RESUME}, once it has some."
                )

    @contextmanager
    def _handle_lost_scheduler(self) -> Iterator[None]:
        """Convert dask's various errors for a lost scheduler into a `ClusterError`."""
        gone = ClusterError(
            f"The cluster at {self._address} has gone away. {_RESUME}, on a new cluster or without --scheduler."
        )
        if self._client.status != "running":
            raise gone
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise gone from error
            raise


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connect to the dask scheduler at an address, for the duration of a run."""
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError(
            '--scheduler needs the extra "cluster". In the napari-gametes folder, run: pip install ".[cluster]"'
        ) from None
    with _quiet_client():
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No dask scheduler answers at {address}: {error}") from error
        try:
            cluster = Cluster(client, address)
            cluster.check_releases()
            yield cluster
        finally:
            with suppress(OSError, CancelledError):  # the scheduler may be gone
                client.close()


@contextmanager
def _quiet_client() -> Iterator[None]:
    """Keep dask from logging tracebacks for a lost scheduler, which the run reports itself."""
    loggers = [logging.getLogger(name) for name in ("distributed.client", "distributed.batched")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def _version_checked_call() -> Callable[[str | None, bytes], tuple[str, Any]]:
    """Return the function that a worker runs. It returns the worker's release, and the result if that matches.

    A nested function is pickled by value, so it also runs on a worker that lacks this module.
    """

    def gametes(wanted_release: str | None, call: bytes) -> tuple[str, Any]:
        try:
            from napari_gametes import __version__ as release
        except ImportError:
            return "", None
        if release != wanted_release:
            return release, None
        function, arguments = pickle.loads(call)
        return release, function(*arguments)

    return gametes


def _check_release(release: str) -> None:
    """Reject a worker with another release. `release` is empty if the package is not installed."""
    ours = napari_gametes.__version__
    if release == ours:
        return
    found = f"has napari-gametes {release}" if release else "does not have napari-gametes"
    raise InputError(
        f"A worker of the cluster {found}, but this run needs release {ours}. "
        f"Install that on every worker, and restart them. {_RESUME}."
    )
