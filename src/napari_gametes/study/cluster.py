"""A dask cluster as a pool. It may lose its workers or its scheduler at any time, and gain workers of any release."""

import logging
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import napari_gametes
from napari_gametes.core.errors import ClusterError, InputError
from napari_gametes.study.pool import WorkerDiedError

_CONNECT_SECONDS = 15
_LOOK_SECONDS = 2  # how often a wait for a result looks whether the cluster is still there
_NO_WORKERS_SECONDS = 30  # set by hand: ample for dask to restart a worker that died
_RESUME = "The files that are done are kept. Run the same command again to resume"


class Cluster:
    """A `Pool` of the workers behind a dask `client`."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address

    def threads(self) -> int:
        """Count the calls that the workers can take at once."""
        with self._reaching_scheduler():
            return sum(self._client.nthreads().values())

    def check_releases(self) -> None:
        """Refuse the workers of another release that are there now. Each call checks its own worker too."""
        with self._reaching_scheduler():
            answers = self._client.run(_guarded_call(), None, b"", on_error="ignore")
        for release, _ in answers.values():
            _check_release(release)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Queue a call, and return the future of its result."""
        call = pickle.dumps((function, arguments))
        with self._reaching_scheduler():
            return self._client.submit(_guarded_call(), napari_gametes.__version__, call, pure=False)

    def result(self, future: Any) -> Any:
        """Wait for a call's result. Raises `WorkerDiedError` once dask has lost several workers to it."""
        from distributed import KilledWorker

        self._wait_for(future)
        with self._reaching_scheduler():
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
        """Give up calls that are under way."""
        for future in futures:
            future.release()

    def recover(self) -> None:
        """Do nothing, since dask restarts its own workers."""

    def _wait_for(self, future: Any) -> None:
        """Wait until a call has ended, but not for ever on a cluster without workers."""
        last_seen = time.monotonic()
        while not future.done():
            with self._reaching_scheduler(), suppress(TimeoutError):
                future.exception(timeout=_LOOK_SECONDS)
                return
            if self.threads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _NO_WORKERS_SECONDS:
                raise ClusterError(
                    f"The cluster at {self._address} has had no workers for {_NO_WORKERS_SECONDS} seconds. "
                    f"{_RESUME}, once it has some."
                )

    @contextmanager
    def _reaching_scheduler(self) -> Iterator[None]:
        """Turn dask's many errors for a lost scheduler into one."""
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
    """Connect to the dask scheduler at an address, for the length of a run."""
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
            with suppress(OSError, CancelledError):  # there may be no scheduler to take leave of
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


def _guarded_call() -> Callable[[str | None, bytes], tuple[str, Any]]:
    """Make the function that a worker runs: it gives the worker's release, and the result if that is the one wanted.

    A nested function is sent whole rather than by name, so it runs on a worker that lacks this module too.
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
    """Refuse a worker whose release, which is empty without the package, is not this one."""
    ours = napari_gametes.__version__
    if release == ours:
        return
    found = f"has napari-gametes {release}" if release else "does not have napari-gametes"
    raise InputError(
        f"A worker of the cluster {found}, but this run needs release {ours}. "
        f"Install that on every worker, and restart them. {_RESUME}."
    )
