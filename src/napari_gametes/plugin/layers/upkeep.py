"""Keep a viewer calm: thin lines at any zoom, units that agree, a slider that names the file, and no stale sample."""

from typing import Any
from weakref import ref

import numpy as np
from napari.layers import Image, Points, Shapes, Vectors
from napari.utils.events import EventEmitter
from qtpy.QtCore import QObject, QTimer

from napari_gametes.core.layers import ROLE
from napari_gametes.plugin.layers.cleanup import remove_samples
from napari_gametes.plugin.layers.images import IMAGES, share_units

LINE_WIDTH = 1.5
"""The width of every line in the result layers, in screen pixels."""

_WIDTH_TOLERANCE = 1.25  # a factor; redrawing thousands of shapes is not worth a smaller change
_SETTLE_MS = 40  # after the last step of a zoom
_MAX_RING_WIDTH = 0.2  # of its diameter


def look_after(viewer: Any) -> None:
    """Start the upkeep of a viewer, once. It lasts as long as the canvas, since layers outlive the widgets."""
    try:
        canvas = viewer.window._qt_viewer.canvas.native  # napari has no public API for this
    except AttributeError:  # a viewer without a window, or a later version of napari
        return
    if canvas.findChild(_Upkeep) is None:
        _Upkeep(canvas, viewer)


class _Upkeep(QObject):
    def __init__(self, canvas: Any, viewer: Any) -> None:
        super().__init__(canvas)
        self._viewer = ref(viewer)
        self._slider_name = ""
        self._timer = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._timer.timeout.connect(self._thin_lines)
        layers = viewer.layers.events
        # napari calls its own listeners first, and one of them draws. Only another of its emitters can precede them.
        self._before_drawing = EventEmitter(type_name="inserted")
        layers.inserted.connect(self._before_drawing, position="first")
        callbacks = [
            (self._before_drawing, lambda event: share_units(event.sources[0])),
            (layers.removing, lambda: canvas.makeCurrent()),  # napari can crash in another OpenGL context
            (layers.inserted, lambda event: self._on_inserted(event.value)),
            (layers.removed, lambda: self._on_layers_changed()),
            (layers, lambda event: self._timer.start() if event.type == "visible" else None),
            (viewer.scene.camera.events.zoom, lambda: self._timer.start()),
            (viewer.dims.events.current_step, lambda: self._name_slider()),
        ]
        for event, callback in callbacks:
            event.connect(callback)
        self.destroyed.connect(lambda: [event.disconnect(callback) for event, callback in callbacks])
        self._on_layers_changed()

    def _on_inserted(self, layer: Any) -> None:
        if isinstance(layer, Image) and ROLE not in layer.metadata and (layer.source.path or _shows_files(layer)):
            QTimer.singleShot(0, lambda: remove_samples(viewer, layer) if (viewer := self._viewer()) else None)
        self._on_layers_changed()

    def _on_layers_changed(self) -> None:
        if viewer := self._viewer():
            share_units(viewer.layers)
            self._name_slider()
            self._timer.start()

    def _name_slider(self) -> None:
        """Replace the number that napari shows beside the slider with the name of the file in view."""
        viewer = self._viewer()
        if viewer is None or viewer.dims.ndim < 3 or viewer.dims.axis_labels[-3] not in ("-3", self._slider_name):
            return
        stacks = [layer for layer in viewer.layers if isinstance(layer, Image) and ROLE not in layer.metadata]
        layer = next((each for each in reversed(stacks) if each.visible and each.ndim > 2), None)
        images = layer.metadata.get(IMAGES) if layer else None
        self._slider_name = "frame"
        if layer and images and not images.array_frames:
            plane = round(layer.world_to_data(viewer.dims.point)[0])
            index, _ = images.planes[int(np.clip(plane, 0, len(images.planes) - 1))]
            self._slider_name = images.sources[index].path.name
        viewer.dims.set_axis_label(viewer.dims.ndim - 3, self._slider_name)

    def _thin_lines(self) -> None:
        if (viewer := self._viewer()) is None:
            return
        for layer in viewer.layers:
            if ROLE in layer.metadata and layer.visible:
                _set_line_width(layer, LINE_WIDTH / abs(viewer.scene.camera.zoom * layer.scale[-1]))


def _shows_files(layer: Any) -> bool:
    return IMAGES in layer.metadata and not layer.metadata[IMAGES].array_frames


def _set_line_width(layer: Any, width: float) -> None:
    """Set the width of a layer's lines or rings, in its own pixels."""

    def differs(now: float, wanted: float) -> bool:
        return not wanted / _WIDTH_TOLERANCE < now < wanted * _WIDTH_TOLERANCE

    if isinstance(layer, Shapes) and differs(layer.edge_width[0] if layer.nshapes else layer.current_edge_width, width):
        layer.edge_width = width
        layer.current_edge_width = width
    elif isinstance(layer, Vectors) and differs(layer.edge_width, width):
        layer.edge_width = width
    elif isinstance(layer, Points) and len(layer.data) and layer.border_width[0]:
        fraction = min(width / layer.size[0], _MAX_RING_WIDTH)
        if differs(layer.border_width[0], fraction):
            layer.border_width = layer.current_border_width = fraction
