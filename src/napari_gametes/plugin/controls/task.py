"""Run work in a thread, with a progress bar, the remaining time and a Cancel button."""

import atexit
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Event, Thread
from typing import Any

from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QProgressBar, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Cancelled, Progress
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.controls.layout import button, fill_page, row, text

_POLL_MS = 30

_running: dict[Thread, Event] = {}  # each running thread, and the event that stops it


@atexit.register
def _stop_all_threads() -> None:
    """Stop all threads and wait for them. A thread that is running a network when Python exits aborts the process."""
    running = _running.copy()
    for stop in running.values():
        stop.set()
    for thread in running:
        thread.join()


@dataclass(frozen=True)
class _Stage:
    """The progress of the current step of the work."""

    task: str
    done: int = 0
    total: int = 0
    started_at: float = field(default_factory=time.monotonic)

    def describe(self) -> str:
        if not self.done or not self.total:
            return self.task
        seconds_left = int((time.monotonic() - self.started_at) * (self.total - self.done) / self.done)
        minutes, seconds = divmod(seconds_left, 60)
        return f"{self.task}, {minutes}:{seconds:02} left" if seconds_left else self.task


class TaskBar(QWidget):
    """Runs one task at a time in a thread, and shows its progress.

    The thread never touches Qt. The bar polls it on a timer, so the widget can safely be closed during a run.

    Attributes
    ----------
    stop : threading.Event
        Set when the current task is cancelled.
    message : QLabel
        The task's current step, or its outcome.
    ticked : Signal
        Emitted at each poll, for widgets that show results as they arrive.
    ended : Signal
        Emitted when the task has finished, failed or been cancelled.
    """

    ticked = Signal()
    ended = Signal()

    def __init__(self) -> None:
        super().__init__()
        stop = Event()
        self.stop = stop
        # A closing viewer sends its docks no event: it only deletes them.
        self.destroyed.connect(lambda: stop.set())
        self.message = text()
        self.cancel_button = button("Cancel", self.cancel)
        self._bar = QProgressBar()
        self._bar_and_button = row(self._bar, self.cancel_button)
        self._bar_and_button.hide()
        fill_page(self, self._bar_and_button, self.message)
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._outcome: Future[Any] | None = None
        self._stage = _Stage("")
        self._then: Callable[[Any], object] = lambda result: None
        self._otherwise: Callable[[], object] | None = None

    @property
    def busy(self) -> bool:
        """Whether a task is running."""
        return self._outcome is not None

    def check_idle(self) -> None:
        """Raise an error if a task is running."""
        if self.busy:
            raise InputError("A task is still running. Wait for it to finish, or cancel it.")

    def start(
        self,
        work: Callable[[Progress], Any],
        then: Callable[[Any], object],
        otherwise: Callable[[], object] | None = None,
        can_cancel: bool = True,
    ) -> None:
        """Run `work` in a thread.

        Parameters
        ----------
        work : callable
            Takes the function to which it reports its progress.
        then : callable
            Called in the main thread with the result, unless the work fails or is cancelled.
        otherwise : callable, optional
            Called in the main thread if the work fails, to remove the results that it would have replaced.
        can_cancel : bool
            False for work that must not be interrupted, such as saving. Closing the viewer then waits for it.
        """
        self.check_idle()
        outcome: Future[Any] = Future()
        stop = self.stop
        stop.clear()

        def progress(done: int, total: int, task: str) -> None:
            if can_cancel and stop.is_set():
                raise Cancelled
            started_at = self._stage.started_at if task == self._stage.task else time.monotonic()
            self._stage = _Stage(task, done, total, started_at)

        def run() -> None:
            try:
                outcome.set_result(work(progress))
            except BaseException as error:
                outcome.set_exception(error)
            finally:
                del _running[thread]

        self._outcome = outcome
        self._then = then
        self._otherwise = otherwise
        self._stage = _Stage("Starting")
        thread = Thread(target=run, name="gametes", daemon=True)
        _running[thread] = stop
        thread.start()
        self.cancel_button.setEnabled(can_cancel)
        self._bar_and_button.show()
        self._timer.start()

    def cancel(self) -> None:
        """Ask the work to stop at its next step."""
        self.stop.set()

    def abandon(self) -> None:
        """Cancel the work, and ignore its outcome."""
        self.cancel()
        self._timer.stop()
        self._outcome = None

    def _poll(self) -> None:
        outcome = self._outcome
        # Before the tick, so that listeners see the last results.
        is_finished = outcome is not None and outcome.done()
        self.ticked.emit()
        if outcome is not None and is_finished:
            self._finish(outcome)
            return
        self._bar.setRange(0, self._stage.total)
        self._bar.setValue(self._stage.done)
        self.message.setText("Cancelling" if self.stop.is_set() else self._stage.describe())

    def _finish(self, outcome: Future[Any]) -> None:
        self._timer.stop()
        self._bar_and_button.hide()
        self._outcome = None
        self.ended.emit()
        if self.stop.is_set():
            self.message.setText("Cancelled.")
            return
        self.message.clear()
        error = outcome.exception()
        if error is not None and self._otherwise is not None:
            self._otherwise()
        with show_errors(self):
            self._then(outcome.result())
