"""Put a new widget in a tab beside the others. napari's menu would stack them, and leave each half a screen."""

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget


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
