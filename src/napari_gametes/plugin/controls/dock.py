"""`Dock`, the base class of every widget in the Plugins menu, and helpers for a widget's placement and lifetime."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QCoreApplication, QEvent, QObject, QSize, Qt, QTimer, Signal
from qtpy.QtWidgets import QDockWidget, QMainWindow, QVBoxLayout, QWidget

from napari_gametes.plugin.controls.errors import ErrorLine
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.layers.cleanup import replace_previous_folder
from napari_gametes.plugin.layers.outputs import unwrap_proxy
from napari_gametes.plugin.layers.upkeep import look_after

_SIZE = QSize(440, 600)  # five gallery tiles wide; leaves 580 pixels for the canvas on a 1366 x 768 screen
_CORNERS = {  # so that a dock under the canvas takes no height from the docks at the sides
    Qt.Corner.BottomLeftCorner: Qt.DockWidgetArea.LeftDockWidgetArea,
    Qt.Corner.BottomRightCorner: Qt.DockWidgetArea.RightDockWidgetArea,
}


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
        look_after(self.viewer)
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


class ViewWatcher(QObject):
    """Emits `changed` with whether a widget is on screen, after it has been shown or hidden and on `refresh`."""

    changed = Signal(bool)

    def __init__(self, widget: QWidget) -> None:
        super().__init__(widget)
        self._dock: QDockWidget | None = None
        self._timer = QTimer(self, singleShot=True, interval=0)  # Qt knows what is visible only after layout
        self._timer.timeout.connect(self._emit)
        widget.installEventFilter(self)

    @property
    def is_in_view(self) -> bool:
        """Whether the widget is on screen, in napari's window."""
        return is_in_view(self.parent()) and find_ancestor(self.parent(), QMainWindow) is not None

    def refresh(self, *_: Any) -> None:
        """Emit `changed` once Qt has laid the window out."""
        self._timer.start()

    def stop(self) -> None:
        """Emit nothing more."""
        self._timer.blockSignals(True)

    def eventFilter(self, widget: Any, event: Any) -> bool:
        """Watch the widget's dock too, since one that is behind another tab gets no hide event."""
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            dock = find_ancestor(widget, QDockWidget) if event.type() == QEvent.Type.Show else None
            if dock is not None and dock is not self._dock:
                self._dock = dock
                dock.visibilityChanged.connect(self.refresh)
            self.refresh()
        return False

    def _emit(self) -> None:
        self.changed.emit(self.is_in_view)


class DockUnderCanvas(QDockWidget):
    """An untitled dock that belongs to a tab of a widget, which is its `owner`."""

    def __init__(self, name: str, owner: QWidget) -> None:
        super().__init__(name, owner)
        self.hide()
        self._owner = owner
        self.setObjectName(f"gametes {name.lower()}")  # Qt needs a name to save the window's layout
        self.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        self.setTitleBarWidget(QWidget(self))
        self.toggleViewAction().setVisible(False)

    def set_shown(self, is_shown: bool) -> None:
        """Show the dock under the canvas, at the height that its contents need, or hide it."""
        if not is_shown:
            self.hide()
            return
        window = find_ancestor(self._owner, QMainWindow)
        for corner, area in _CORNERS.items():
            window.setCorner(corner, area)
        if self.parent() is not window:
            window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, self)
        self.show()
        self.widget().layout().activate()
        window.resizeDocks([self], [self.widget().sizeHint().height()], Qt.Orientation.Vertical)

    def discard(self) -> None:
        """Remove the dock from the window."""
        self.hide()
        self.deleteLater()
