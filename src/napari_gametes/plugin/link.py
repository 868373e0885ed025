"""Keeps a review and its layers in step, both ways. It lives in the layers, so it outlasts any widget."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any
from weakref import WeakValueDictionary

import napari
import numpy as np
from qtpy.QtCore import QCoreApplication, Qt, QTimer
from qtpy.QtWidgets import QApplication

from napari_gametes.core.corrections import Correction
from napari_gametes.core.layers import ROLE, Change, LayerData, ResultLayer, ShapeEdit, mask_colours
from napari_gametes.core.lazy_stack import LazyStack
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.images import IMAGES
from napari_gametes.plugin.outputs import named, show_as_outlines, unwrapped, update
from napari_gametes.plugin.planes import PlaneAxes, gathered
from napari_gametes.study import edits
from napari_gametes.study.review import Review
from napari_gametes.vision.arrays import Floats

LINK = "gametes_link"
"""The key of a result layer's `Link` in its metadata."""
TRACK_LINK = "gametes_track_link"
"""Likewise, of the link of an oocyte's tracks."""
MOTILITY_LINK = "gametes_motility_link"
"""And of that of sperm's."""

_VERTICES_PLACED = 16  # of an outline; napari places one point at a time
_RECOLOUR_AFTER_MS = 100  # without a graphics card, redrawing the canvas at every step would make a drag stutter
_LOOK_EVERY_MS = 400  # typing in the features table emits no event, so the layers are also looked at now and then


class Link:
    """Edits in the layers become corrections, and each change of the review is drawn.

    Parameters
    ----------
    review : Review
        Of either gamete.
    axes : PlaneAxes, optional
        Where the planes lie in the image layer, if that may have more than one axis of them.

    Attributes
    ----------
    asked : dict or None
        What a widget's controls said when the results were made, by their titles.
    layers : mapping of str to layer
        The attached layers, by role.
    """

    def __init__(self, review: Review, axes: PlaneAxes | None = None) -> None:
        self.review = review
        self.axes = axes or PlaneAxes(review.images.layer_shape[:-2])
        self.asked: dict[str, Any] | None = None
        self.layers: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._declared = {layer.role: layer for layer in review.analysis.layers}
        self._masks_role = next(layer.role for layer in review.analysis.layers if layer.kind == "labels")
        self._as_drawn: dict[str, Any] = {}  # each editable layer's shapes or features, to see what a person changed
        self._marked: dict[int, str] = {}
        self._was_edited = False
        self._is_drawing = False
        self._recolouring_is_due = False
        self._viewer: Any = None
        self._timer: Any = None
        review.listeners.append(self._follow_review)

    def __deepcopy__(self, memo: object) -> None:
        """Leave a duplicated layer without a link: it is the user's own."""

    @property
    def masks(self) -> Any:
        """The labels layer, or None if it was removed."""
        return self.layers.get(self._masks_role)

    def layer_data(
        self, name: str, placement: dict[str, Any], metadata: dict[str, Any] | None = None
    ) -> list[LayerData]:
        """Make all the layers, named after their image and laid over it."""
        layers = [self._draw(layer) for layer in self._declared.values()]
        return named(layers, name, placement, {LINK: self, IMAGES: self.review.images, **(metadata or {})})

    def attach_when_shown(self) -> None:
        """Attach to layers that a reader is about to hand to napari."""

        def attach() -> None:
            viewer = napari.current_viewer()
            if viewer:
                self.attach(viewer)
                if self.masks is not None:
                    show_as_outlines(self.masks)

        if QCoreApplication.instance():
            QTimer.singleShot(0, attach)

    def attach(self, viewer: Any) -> None:
        """Begin to follow those of a viewer's layers that were made by `layer_data`."""
        for layer in unwrapped(viewer).layers:
            role = layer.metadata.get(ROLE)
            if layer.metadata.get(LINK) is self and role not in self.layers:
                self.layers[role] = layer
                for event in ("data", "paint", "set_data") if role == self._masks_role else ("data",):
                    getattr(layer.events, event).connect(self._note_edit)
        if self.layers and not self._timer:
            self._viewer = unwrapped(viewer)
            self._viewer.layers.events.removing.connect(self._release)
            self._timer = QTimer(interval=_LOOK_EVERY_MS)
            self._timer.timeout.connect(self._look)
            self._timer.start()

    def detach(self) -> None:
        """Take in the last edits, and let the layers go."""
        with notices():
            self.absorb()
        self.layers.clear()
        if self._timer:
            self._timer.stop()
            self._timer = None
            self._viewer.layers.events.removing.disconnect(self._release)

    def absorb(self, also: Sequence[LayerData] = ()) -> None:
        """Record as corrections whatever a person has changed in the attached layers, or in those being saved."""
        contents = {}
        for data, options, _ in also:
            if options.get("metadata", {}).get(LINK) is self:
                contents[options["metadata"][ROLE]] = data, options.get("features"), options.get("shape_type")
        for role, layer in self.layers.items():
            contents[role] = layer.data, getattr(layer, "features", None), getattr(layer, "shape_type", None)
        self._was_edited = False
        self.review.correct([each for role, held in contents.items() for each in self._corrections_in(role, *held)])

    def select(self, cell_id: int, span: float | None = None) -> None:
        """Make a cell the one that the brush paints. With a `span`, zoom until so many pixels around it are in view."""
        found = self.review.stack.find(cell_id)
        if self.masks is None or not found:
            return
        plane, row = found
        centre = self._in_world(self.review.stack.frames[plane].cells.centres[[row]], plane)
        self.masks.selected_label = cell_id
        if span is None or not np.isfinite(centre).all():
            return
        dims = self._viewer.dims
        for axis in range(-centre.shape[1], -2):
            dims.set_point(dims.ndim + axis, centre[0, axis])
        camera = self._viewer.scene.camera
        camera.center = tuple(self._along_displayed_axes(centre)[0])
        camera.zoom = min(self._viewer.canvas.size) / (span * abs(self.masks.scale[-1]))

    def outline_on_show(self, cell_id: int) -> Floats | None:
        """Give a cell's (vertices, 2) outline in the world, along the canvas's axes. None if another plane is shown."""
        found = self.review.stack.find(cell_id)
        if not found or found[0] != self.plane_on_show():
            return None
        plane, row = found
        outline = self.review.stack.frames[plane].cells.outlines[row]
        if not np.isfinite(outline).all():
            return None
        few = outline[:: max(1, len(outline) // _VERTICES_PLACED)]
        return self._along_displayed_axes(self._in_world(few, plane))

    def _in_world(self, points: Floats, plane: int) -> Floats:
        """Turn (points, 2) places in a plane into (points, axes) places in the world, with the axes of the masks."""
        in_layer = self.axes.spread_points(self.review.stack.in_layer(points, plane))
        return np.array([self.masks.data_to_world(point) for point in in_layer])

    def _along_displayed_axes(self, points: Floats) -> Floats:
        """Take the y and x of (points, axes) places, swapped if the user has transposed the view."""
        *_, down, across = self._viewer.dims.displayed
        return points[:, [-2, -1]] if down < across else points[:, [-1, -2]]

    def highlight(self, colours: dict[int, str]) -> None:
        """Show some cells, by their ids, in other colours than their own, until the next call."""
        self._marked = colours
        self._recolour()

    def plane_on_show(self) -> int | None:
        """Find the plane at the viewer's sliders."""
        if self.masks is None:
            return None
        return self.axes.plane_at(self.masks.world_to_data(self._viewer.dims.point)[:-2].tolist())

    def place_at(self, position: Any) -> tuple[int, Floats] | None:
        """Give the plane, and the (y, x) in it, of a place on the canvas. None outside the picture."""
        if self.masks is None:
            return None
        *steps, y, x = self.masks.world_to_data(position).tolist()
        plane = self.axes.plane_at(steps)
        if plane is None:
            return None
        height, width = self.review.stack.frames[plane].place.shape
        return (plane, np.array([y, x])) if 0 <= round(y) < height and 0 <= round(x) < width else None

    def _corrections_in(self, role: str, data: Any, features: Any, shape_types: Any) -> list[Correction]:
        stack = self.review.stack
        if role == self._masks_role:
            return edits.typed(stack, features, self._as_drawn[role]) + edits.painted(stack, gathered(data))
        read_edit = self._declared[role].read_edit
        if read_edit is None:
            return []
        shapes = [self.axes.gather_shape(shape) for shape in data]
        return read_edit(stack, ShapeEdit(self._as_drawn[role], shapes, shape_types, self.review.images.read_if_there))

    def _note_edit(self, event: Any) -> None:
        if self._is_drawing:
            return
        self._was_edited = True
        if event.type == "paint" or getattr(event, "action", "") in ("added", "changed", "removed"):
            QTimer.singleShot(0, self._look)

    def _look(self) -> None:
        """Take in a person's edits, but not in the middle of a stroke or a drag."""
        if not self._timer or is_mid_edit(self.layers.values()):
            return
        with notices():
            if self._was_edited:
                self.absorb()
            elif self.masks is not None:
                as_drawn = self._as_drawn[self._masks_role]
                self.review.correct(edits.typed(self.review.stack, self.masks.features, as_drawn))

    def _release(self, event: Any) -> None:
        layer = self._viewer.layers[event.index]
        role = layer.metadata.get(ROLE)
        if self.layers.get(role) is layer:
            with notices():
                self.absorb()
            del self.layers[role]
            if not self.layers:
                self.detach()

    def _follow_review(self, change: Change) -> None:
        """Redraw no more than the change calls for, since this runs on every key press and every step of a drag."""
        self._is_drawing = True
        try:
            for role, layer in self.layers.items():
                if change in self._declared[role].follows:
                    self._redraw(layer, self._declared[role], change)
        finally:
            self._is_drawing = False
        if change != "dragging":
            self._recolour()
        elif self._timer and not self._recolouring_is_due:
            self._recolouring_is_due = True
            QTimer.singleShot(_RECOLOUR_AFTER_MS, self._recolour)

    def _redraw(self, layer: Any, declared: ResultLayer, change: Change) -> None:
        data, options, kind = self._draw(declared)
        if kind == "labels":
            if change == "shapes":
                _repaint(layer, data)
            layer.features = options["features"]
        elif kind == "image" or not _are_the_same(data, layer.data):
            update(layer, data, options)
        elif len(data):  # a verdict seldom adds or removes a point or a shape, and drawing them anew is slow
            for name in ("features", "edge_color"):
                if name in options:
                    setattr(layer, name, options[name])

    def _recolour(self) -> None:
        self._recolouring_is_due = False
        if self.masks is not None:
            was_edited = self._was_edited  # a new colour map emits the event of an edit
            _set_colours(self.masks, mask_colours(self.review.stack, self._marked))
            self._was_edited = was_edited

    def _draw(self, declared: ResultLayer) -> LayerData:
        data, options, kind = declared.draw(self.review.stack)
        if kind == "labels":
            self._as_drawn[declared.role] = options["features"].copy()
        elif declared.read_edit:
            self._as_drawn[declared.role] = [shape.copy() for shape in data]
        return self.axes.spread((data, options, kind))


def is_mid_edit(layers: Iterable[Any]) -> bool:
    """Tell whether a person may be in the middle of a stroke, a drag or a shape in any of some layers."""
    is_mid_shape = any(getattr(layer, "mode", "").startswith(("add_poly", "add_path")) for layer in layers)
    return is_mid_shape or QApplication.mouseButtons() != Qt.MouseButton.NoButton


def _set_colours(masks: Any, colours: Any) -> None:
    """Give a labels layer another colour map.

    napari then traces all outlines again, which takes 30 ms a megapixel at each key. Labels of 16 bits are coloured
    on the graphics card and do not need that, but there is no public way to say so.
    """
    can_skip = masks.data.dtype.itemsize <= 2 and hasattr(masks, "_block_refresh")
    with masks._block_refresh() if can_skip else nullcontext():
        masks.colormap = colours


def _are_the_same(data: Any, drawn: Any) -> bool:
    """Compare two lists of shapes, or two arrays of points."""
    if isinstance(data, list):
        return len(data) == len(drawn) and all(map(np.array_equal, map(np.float32, data), map(np.float32, drawn)))
    return np.array_equal(data, drawn)


def _repaint(layer: Any, masks: Any) -> None:
    """Change a labels layer's data in place, so that napari's own undo keeps working."""
    if isinstance(gathered(layer.data), LazyStack):
        gathered(layer.data).follow(gathered(masks))
    else:
        layer.data[...] = masks
    layer.refresh()
