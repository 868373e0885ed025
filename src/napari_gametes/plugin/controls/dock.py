"""What every widget in the Plugins menu is built on."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_gametes.plugin.controls.canvas_guard import guard_canvas
from napari_gametes.plugin.controls.notices import ErrorLine
from napari_gametes.plugin.controls.tabbing import join_as_tab
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.outputs import unwrapped
from napari_gametes.plugin.replacing import make_way_for

_SIZE = QSize(440, 600)  # five tiles; leaves the canvas 580 pixels of a 1366 x 768 screen


class Dock(QWidget):
    """Its connections are undone, and its work stopped, when napari closes it.

    Attributes
    ----------
    viewer : napari.Viewer
        Not napari's proxy of it.
    on_close : list of callable
        Called then, the last first.
    error : ErrorLine
        At its foot. `notices` writes in it.
    """

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = unwrapped(viewer)
        self.on_close: list[Callable[[], object]] = []
        join_as_tab(self, Dock)
        guard_canvas(self.viewer)
        self.setMinimumWidth(_SIZE.width())  # napari otherwise squeezes a dock that opens beside many layers
        QVBoxLayout(self).setContentsMargins(4, 4, 4, 4)
        self.error = ErrorLine()
        self.error.shown.connect(self._forget_successes)
        self.layout().addWidget(self.error)
        self.listen(self.viewer.layers.events.inserted, self._make_way)

    def add(self, *parts: QWidget) -> None:
        """Put widgets in it, one below the other."""
        for part in parts:
            self.layout().insertWidget(self.layout().indexOf(self.error), part)

    def listen(self, event: Any, callback: Callable[..., object]) -> None:
        """Connect to one of napari's events, until the widget closes."""
        event.connect(callback)
        self.on_close.append(lambda: event.disconnect(callback))

    def shut_down(self) -> None:
        """Undo every connection, and stop all work."""
        while self.on_close:
            self.on_close.pop()()

    def event(self, event: Any) -> bool:
        """Notice being closed. napari takes a widget out of its dock rather than close it."""
        is_taken_out = event.type() == QEvent.Type.ParentChange and self.parent() is None
        if is_taken_out or event.type() == QEvent.Type.Close:
            self.shut_down()
        return bool(super().event(event))

    def sizeHint(self) -> QSize:
        """Ask for room that fits a small screen."""
        return _SIZE

    def _make_way(self, event: Any) -> None:
        make_way_for(self.viewer, event.value)

    def _forget_successes(self) -> None:
        """Leave no "Saved" from before beside an error."""
        for task in self.findChildren(TaskBar):
            task.message.clear()
