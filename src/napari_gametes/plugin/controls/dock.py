"""What every widget in the Plugins menu is built on."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QCoreApplication, QEvent, QObject, QSize, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QVBoxLayout, QWidget

from napari_gametes.plugin.controls.notices import ErrorLine
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.layers.outputs import unwrapped
from napari_gametes.plugin.replacing import make_way_for

_SIZE = QSize(440, 600)  # five tiles; leaves the canvas 580 pixels of a 1366 x 768 screen


def join_as_tab(widget: QWidget, kind: type[QWidget]) -> None:
    """Once napari has docked a widget, let it share the place of an earlier one of some `kind`."""

    def join() -> None:
        own = widget.parentWidget()
        window = widget.window()
        if not isinstance(own, QDockWidget) or not isinstance(window, QMainWindow) or window.tabifiedDockWidgets(own):
            return
        for other in window.findChildren(QDockWidget):
            is_beside = window.dockWidgetArea(other) == window.dockWidgetArea(own) and not other.isFloating()
            if other is not own and is_beside and other.isVisible() and isinstance(other.widget(), kind):
                window.tabifyDockWidget(other, own)
                timer.timeout.disconnect(join)
                timer.timeout.connect(own.raise_)  # Qt ignores this until it has laid the tabs out
                timer.start()
                return

    timer = QTimer(widget, singleShot=True, interval=0)
    timer.timeout.connect(join)
    timer.start()


class _Guard(QObject):
    """Lives as long as its canvas, so that it also covers the layers that outlast a widget."""

    def __init__(self, canvas: Any, removing: Any) -> None:
        super().__init__(canvas)

        def make_current() -> None:
            canvas.makeCurrent()

        removing.connect(make_current)
        self.destroyed.connect(lambda: removing.disconnect(make_current))


def guard_canvas(viewer: Any) -> None:
    """From now on, make a viewer's canvas current before any layer is removed."""
    try:
        canvas = viewer.window._qt_viewer.canvas.native  # napari has no public way to it
    except AttributeError:  # a viewer without a window, or a later napari
        return
    if canvas.findChild(_Guard) is None:
        _Guard(canvas, viewer.layers.events.removing)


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


def holder_of(widget: QWidget | None, kind: type) -> Any:
    """Find the nearest widget of some kind that is or holds another; None if there is none."""
    while widget is not None and not isinstance(widget, kind):
        widget = widget.parentWidget()
    return widget


def is_in_view(widget: QWidget) -> bool:
    """Tell whether any of a widget shows. To Qt, a dock behind another's tab is still visible."""
    return bool(widget.isVisible() and not widget.visibleRegion().isEmpty())


class Ending(QObject):
    """Calls a function when a widget is deleted, and when the application quits before that.

    Parameters
    ----------
    widget : QObject
        It keeps this object alive.
    finish : callable
        It may be called twice, and must not touch the widget.
    """

    def __init__(self, widget: QObject, finish: Callable[[], object]) -> None:
        super().__init__(widget)
        self._finish = finish
        widget.destroyed.connect(lambda: finish())
        QCoreApplication.instance().aboutToQuit.connect(self._quit)

    def _quit(self) -> None:
        self._finish()
