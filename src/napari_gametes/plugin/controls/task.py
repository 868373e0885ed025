"""Run work in a thread, with progress, time left and Cancel."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Event, Thread
from typing import Any

from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Cancelled, Progress
from napari_gametes.plugin.controls.layout import button, row, text
from napari_gametes.plugin.controls.notices import notices


class TaskBar(QWidget):
    """The thread never touches Qt: this bar looks at it on a timer, so closing the widget mid-run is safe."""

    ticked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.stop = Event()
        self.message, self._bar = text(), QProgressBar()
        self.cancel_button = button("Cancel", self.cancel)
        self._running = row(self._bar, self.cancel_button)
        self._running.hide()
        self.setLayout(QVBoxLayout())
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.layout().addWidget(self._running)
        self.layout().addWidget(self.message)
        self._timer = QTimer(self, interval=30)
        self._timer.timeout.connect(self._look)
        self._outcome: Future[Any] | None = None
        self._state = 0, 0, "", 0.0

    @property
    def busy(self) -> bool:
        return self._outcome is not None

    def start(self, work: Callable[[Progress], Any], done: Callable[[Any], object]) -> None:
        """`done` gets the result in the main thread, unless the work fails or is cancelled."""
        if self.busy:
            raise InputError("Wait for the work that is running, or cancel it.")
        outcome: Future[Any] = Future()
        self._outcome, self._done, self.stop, self._state = outcome, done, Event(), (0, 0, "Starting", time.monotonic())
        stop = self.stop

        def progress(steps: int, total: int, task: str) -> None:
            if stop.is_set():
                raise Cancelled
            self._state = steps, total, task, self._state[3] if task == self._state[2] else time.monotonic()

        def run() -> None:
            try:
                outcome.set_result(work(progress))
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=run, daemon=True).start()
        self._running.show()
        self._timer.start()

    def cancel(self) -> None:
        self.stop.set()

    def abandon(self) -> None:
        self.cancel()
        self._timer.stop()
        self._outcome = None

    def _look(self) -> None:
        outcome, (steps, total, task, since) = self._outcome, self._state
        finished = outcome is not None and outcome.done()
        self.ticked.emit()
        if not outcome or not finished:
            left = (time.monotonic() - since) * (total - steps) / steps if steps and total else 0
            self._bar.setRange(0, total)
            self._bar.setValue(steps)
            self.message.setText(
                "Cancelling"
                if self.stop.is_set()
                else task + (f", {int(left) // 60}:{int(left) % 60:02} left" if left >= 1 else "")
            )
            return
        self._timer.stop()
        self._running.hide()
        self._outcome = None
        self.message.setText("Cancelled." if self.stop.is_set() else "")
        if not self.stop.is_set():
            with notices():
                self._done(outcome.result())
