"""Brackets around the selected cell. They are a widget over the canvas, so they do not affect any layer."""

from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QMainWindow, QOpenGLWidget, QWidget

from napari_gametes.plugin.controls.dock import Dock, find_ancestor
from napari_gametes.plugin.layer_sync import LayerSync
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.palette import YELLOW

# In screen pixels
_CLEARANCE = 8
_ARM = 14
_PENS = (("black", 5), (YELLOW, 3))  # yellow on black, so that it is visible on any image

_MAX_VERTICES = 16  # per outline; napari transforms one point at a time


class Marker(QWidget):
    """The brackets, which follow the camera and the sliders of the dock's viewer."""

    def __init__(self, dock: Dock) -> None:
        super().__init__(dock)
        self.hide()
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        self._dock = dock
        self._viewer = dock.viewer
        self._sync: LayerSync | None = None
        self._cell_id = 0
        for events in (self._viewer.scene.camera.events, self._viewer.dims.events, self._viewer.canvas.events.size):
            dock.listen(events, self._update_position)
        dock.listen(self._viewer.layers.events, self._on_layers_event)
        dock.on_close.append(self.deleteLater)

    def mark(self, sync: LayerSync | None, cell_id: int = 0) -> None:
        """Mark one cell of some results, or hide the marker for None."""
        self._sync = sync
        self._cell_id = cell_id
        window = find_ancestor(self._dock, QMainWindow)
        if self.parent() is self._dock and window is not None:
            self.setParent(window.centralWidget().findChild(QOpenGLWidget))
        self._update_position()

    def paintEvent(self, event: Any) -> None:
        """Draw a bracket in each corner."""
        painter = QPainter(self)
        inset = _PENS[0][1] / 2
        for colour, width in _PENS:
            painter.setPen(QPen(QColor(colour), width))
            for x, along in ((inset, _ARM), (self.width() - inset, -_ARM)):
                for y, down in ((inset, _ARM), (self.height() - inset, -_ARM)):
                    painter.drawPolyline(QPolygonF([QPointF(x + along, y), QPointF(x, y), QPointF(x, y + down)]))

    def _on_layers_event(self, event: Any) -> None:
        if event.type == "visible":
            self._update_position()

    def _update_position(self, *_: Any) -> None:
        outline = self._outline_on_canvas()
        self.setVisible(outline is not None)
        if outline is not None:
            top, left = np.rint(outline.min(axis=0) - _CLEARANCE).astype(int).tolist()
            height, width = np.rint(np.ptp(outline, axis=0) + 2 * _CLEARANCE).astype(int).tolist()
            self.setGeometry(left, top, width, height)

    def _outline_on_canvas(self) -> Floats | None:
        """Return the cell's (vertices, 2) outline in screen pixels, or None if the canvas does not show it."""
        canvas = self.parentWidget()
        dims = self._viewer.dims
        if self._sync is None or canvas is self._dock or dims.ndisplay != 2 or self._viewer.canvas.grid.enabled:
            return None
        outline = _visible_outline(self._sync, self._cell_id)
        if outline is None:
            return None
        camera = self._viewer.scene.camera
        vertical, horizontal = camera.orientation2d
        signs = (1 if str(vertical) == "down" else -1, 1 if str(horizontal) == "right" else -1)
        middle = np.array([canvas.height(), canvas.width()]) / 2
        return middle + (outline - camera.center[-2:]) * camera.zoom * signs


def _visible_outline(sync: LayerSync, cell_id: int) -> Floats | None:
    """Return a cell's (vertices, 2) outline in the world, along the canvas's axes. None if it is not shown."""
    stack = sync.review.results.stack
    found = stack.find(cell_id)
    if not found or found[0] != sync.current_plane() or not any(layer.visible for layer in sync.layers.values()):
        return None
    plane, row = found
    outline = stack.frames[plane].cells.outlines[row]
    if not np.isfinite(outline).all():
        return None
    return sync.to_canvas_axes(outline[:: max(1, len(outline) // _MAX_VERTICES)], plane)
