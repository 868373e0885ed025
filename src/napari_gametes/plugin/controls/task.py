"""Run work in a thread, with progress, time left and Cancel."""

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
from napari_gametes.plugin.controls.layout import button, fill_page, row, text
from napari_gametes.plugin.controls.notices import show_errors

_LOOK_EVERY_MS = 30

_running: dict[Thread, Event] = {}  # each thread that is at work, and what stops it


@atexit.register
def _end_all_work() -> None:
    """Wait for every thread to stop. One that Python's exit catches inside a network aborts the process."""
    running = _running.copy()
    for stop in running.values():
        stop.set()
    for thread in running:
        thread.join()


@dataclass(frozen=True)
class _Stage:
    """How far the work is with what it is doing now."""

    task: str
    done: int = 0
    total: int = 0
    began: float = field(default_factory=time.monotonic)

    def in_words(self) -> str:
        if not self.done or not self.total:
            return self.task
        seconds_left = int((time.monotonic() - self.began) * (self.total - self.done) / self.done)
        minutes, seconds = divmod(seconds_left, 60)
        return f"{self.task}, {minutes}:{seconds:02} left" if seconds_left else self.task


class TaskBar(QWidget):
    """The thread never touches Qt: this bar looks at it on a timer, so closing the widget mid-run is safe.

    Attributes
    ----------
    stop : threading.Event
        Set when the present work is cancelled.
    message : QLabel
        Says what is going on, or how it ended.
    ticked : Signal
        Emitted at each look, for widgets that show results as they come.
    ended : Signal
        Emitted when the work has ended, in whichever way.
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
        self._timer = QTimer(self, interval=_LOOK_EVERY_MS)
        self._timer.timeout.connect(self._look)
        self._outcome: Future[Any] | None = None
        self._stage = _Stage("")
        self._then: Callable[[Any], object] = lambda result: None
        self._otherwise: Callable[[], object] | None = None

    @property
    def busy(self) -> bool:
        """Whether work is under way."""
        return self._outcome is not None

    def check_idle(self) -> None:
        """Refuse to begin anything while work is under way."""
        if self.busy:
            raise InputError("Wait for the work that is running, or cancel it.")

    def start(
        self,
        work: Callable[[Progress], Any],
        then: Callable[[Any], object],
        otherwise: Callable[[], object] | None = None,
        can_cancel: bool = True,
    ) -> None:
        """Run some work in a thread.

        Parameters
        ----------
        work : callable
            Takes the function to which it reports its progress.
        then : callable
            Gets its result in the main thread, unless it fails or is cancelled.
        otherwise : callable, optional
            Called there if it fails, to take down the figures that it was to replace.
        can_cancel : bool
            False for work that must end whole, such as a save. Closing the viewer then waits for it.
        """
        self.check_idle()
        outcome: Future[Any] = Future()
        stop = self.stop
        stop.clear()

        def progress(done: int, total: int, task: str) -> None:
            if can_cancel and stop.is_set():
                raise Cancelled
            began = self._stage.began if task == self._stage.task else time.monotonic()
            self._stage = _Stage(task, done, total, began)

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
        """Cancel the work, and never look at it again."""
        self.cancel()
        self._timer.stop()
        self._outcome = None

    def _look(self) -> None:
        outcome = self._outcome
        is_finished = outcome is not None and outcome.done()  # before the tick, so that it sees the last results
        self.ticked.emit()
        if outcome is not None and is_finished:
            self._finish(outcome)
            return
        self._bar.setRange(0, self._stage.total)
        self._bar.setValue(self._stage.done)
        self.message.setText("Cancelling" if self.stop.is_set() else self._stage.in_words())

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
