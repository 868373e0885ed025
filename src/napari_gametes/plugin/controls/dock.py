"""`Dock`, the base class of every widget in the Plugins menu, and helpers for a widget's placement and lifetime."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QCoreApplication, QEvent, QObject, QSize, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QVBoxLayout, QWidget

from napari_gametes.plugin.controls.errors import ErrorLine
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.layers.cleanup import replace_previous_folder
from napari_gametes.plugin.layers.outputs import unwrap_proxy

_SIZE = QSize(440, 600)  # five gallery tiles wide; leaves 580 pixels for the canvas on a 1366 x 768 screen


class Dock(QWidget):
    """A dock widget that disconnects from the viewer and stops its work when napari closes it.

    Attributes
    ----------
    viewer : napari.Viewer
        The viewer itself, not napari's proxy of it.
    on_close : list of callable
        Called in reverse order when the widget closes.
    error : ErrorLine
        Shows the errors from `show_errors` at the bottom of the widget.
    """

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = unwrap_proxy(viewer)
        self.on_close: list[Callable[[], object]] = []
        tabify_when_docked(self, Dock)
        guard_canvas(self.viewer)
        self.setMinimumWidth(_SIZE.width())  # napari otherwise squeezes a dock that opens beside many layers
        QVBoxLayout(self).setContentsMargins(4, 4, 4, 4)
        self.error = ErrorLine()
        self.error.shown.connect(self._clear_task_messages)
        self.layout().addWidget(self.error)
        self.listen(self.viewer.layers.events.inserted, self._on_layer_inserted)

    def add(self, *parts: QWidget) -> None:
        """Add widgets, one below the other, above the error line."""
        for part in parts:
            self.layout().insertWidget(self.layout().indexOf(self.error), part)

    def listen(self, event: Any, callback: Callable[..., object]) -> None:
        """Connect to one of napari's events, until the widget closes."""
        event.connect(callback)
        self.on_close.append(lambda: event.disconnect(callback))

    def shut_down(self) -> None:
        """Run the `on_close` callbacks, which disconnect the widget and stop its work."""
        while self.on_close:
            self.on_close.pop()()

    def event(self, event: Any) -> bool:
        """Shut down when closed. napari removes a widget from its dock instead of closing it."""
        is_removed = event.type() == QEvent.Type.ParentChange and self.parent() is None
        if is_removed or event.type() == QEvent.Type.Close:
            self.shut_down()
        return bool(super().event(event))

    def sizeHint(self) -> QSize:
        """Return a size that fits a small screen."""
        return _SIZE

    def _on_layer_inserted(self, event: Any) -> None:
        replace_previous_folder(self.viewer, event.value)

    def _clear_task_messages(self) -> None:
        """Clear earlier status messages, so that "Saved" is not shown beside an error."""
        for task in self.findChildren(TaskBar):
            task.message.clear()


class Finalizer(QObject):
    """Calls `finish` when a widget is deleted, or when the application quits before that.

    The widget keeps this object alive. `finish` may be called twice, and must not use the widget.
    """

    def __init__(self, widget: QObject, finish: Callable[[], object]) -> None:
        super().__init__(widget)
        self._finish = finish
        widget.destroyed.connect(lambda: finish())
        QCoreApplication.instance().aboutToQuit.connect(self._quit)

    def _quit(self) -> None:
        self._finish()


def find_ancestor(widget: QWidget | None, kind: type) -> Any:
    """Return the widget or its nearest ancestor of the given `kind`, or None if there is none."""
    while widget is not None and not isinstance(widget, kind):
        widget = widget.parentWidget()
    return widget


def is_in_view(widget: QWidget) -> bool:
    """Return whether any part of a widget is on screen. Qt counts a dock behind another tab as visible."""
    return bool(widget.isVisible() and not widget.visibleRegion().isEmpty())


def tabify_when_docked(widget: QWidget, kind: type[QWidget]) -> None:
    """Once napari has docked a widget, make it a tab beside an earlier widget of the given `kind`."""

    def join() -> None:
        own_dock = widget.parentWidget()
        window = widget.window()
        if (
            not isinstance(own_dock, QDockWidget)
            or not isinstance(window, QMainWindow)
            or window.tabifiedDockWidgets(own_dock)
        ):
            return
        for other in window.findChildren(QDockWidget):
            is_beside = window.dockWidgetArea(other) == window.dockWidgetArea(own_dock) and not other.isFloating()
            if other is not own_dock and is_beside and other.isVisible() and isinstance(other.widget(), kind):
                window.tabifyDockWidget(other, own_dock)
                timer.timeout.disconnect(join)
                timer.timeout.connect(own_dock.raise_)  # Qt ignores this until it has laid the tabs out
                timer.start()
                return

    timer = QTimer(widget, singleShot=True, interval=0)
    timer.timeout.connect(join)
    timer.start()


def guard_canvas(viewer: Any) -> None:
    """Make the canvas's OpenGL context current before any layer is removed. napari can crash in another context."""
    try:
        canvas = viewer.window._qt_viewer.canvas.native  # napari has no public API for this
    except AttributeError:  # a viewer without a window, or a later version of napari
        return
    if canvas.findChild(_CanvasGuard) is None:
        _CanvasGuard(canvas, viewer.layers.events.removing)


class _CanvasGuard(QObject):
    """A connection that lives as long as its canvas, so that it also covers layers that outlive a widget."""

    def __init__(self, canvas: Any, removing: Any) -> None:
        super().__init__(canvas)

        def make_current() -> None:
            canvas.makeCurrent()

        removing.connect(make_current)
        self.destroyed.connect(lambda: removing.disconnect(make_current))
