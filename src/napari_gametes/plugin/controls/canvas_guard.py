"""Keep napari from crashing some time after a layer was removed.

On each removal, napari 0.10 sends its waiting OpenGL commands to whichever context is current. After Qt has painted
a button, that is the window's and not the canvas's, and a later drawing can then end the process.
"""

from typing import Any

from qtpy.QtCore import QObject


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
