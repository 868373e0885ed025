"""Two-way synchronisation between a review and its napari layers, for any workflow."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import napari
import numpy as np
from qtpy.QtCore import QCoreApplication, Qt, QTimer
from qtpy.QtWidgets import QApplication

from napari_gametes.core.corrections import Correction
from napari_gametes.core.layers import ROLE, Change, LayerData, ResultLayer, ShapeEdit, mask_colours, mask_columns
from napari_gametes.core.stack import with_plane
from napari_gametes.plugin.controls.errors import show_errors
from napari_gametes.plugin.layers.images import IMAGES, placement_of
from napari_gametes.plugin.layers.outlines import OUTLINES, cells_to_outline, outline_vectors
from napari_gametes.plugin.layers.outputs import (
    SYNC,
    label_and_place,
    repaint_labels,
    set_label_colours,
    show_as_outlines,
    show_layers,
    unwrap_proxy,
    update_label_features,
    update_layer,
)
from napari_gametes.plugin.layers.planes import PlaneAxes, unspread
from napari_gametes.plugin.layers.upkeep import look_after
from napari_gametes.study.corrections import edits
from napari_gametes.study.review import Review
from napari_gametes.vision.arrays import Floats

_RECOLOUR_AFTER_MS = 100  # without a graphics card, redrawing the canvas at every step would make a drag stutter
_OUTLINED_REACH = 0.6  # of the canvas's longer side, from its middle
_POLL_MS = 400  # typing in the features table emits no event, so the layers are also polled


class LayerSync:
    """Redraws a review's layers after each change, and turns the user's edits of those layers into corrections.

    It is stored in the layers' metadata, so it outlives any widget. The workflow's `layers` declare what is
    drawn, and when. `axes` locates the planes in the image layer, and `name`, `placement` and `metadata` are
    passed to `label_and_place`.

    Attributes
    ----------
    layers : mapping of str to layer
        The attached layers, by role.
    plane : int
        The plane that the sliders were last at.
    selected : int
        The selected cell or track, or 0.
    control_values : dict or None
        The widget's control values that produced the results, by title. None for results opened from a folder.
    listeners : list of callable
        Each is called with the `Change` once it is drawn, whether it came from the review or from the viewer.
    """

    def __init__(
        self, review: Review[Any], axes: PlaneAxes, name: str, placement: dict[str, Any], metadata: dict[str, Any]
    ) -> None:
        self.review = review
        self.axes = axes
        self.name = name
        self.layers: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self.plane = 0
        self.selected = 0
        self.control_values: dict[str, Any] | None = None
        self.listeners: list[Callable[[Change], object]] = []
        self._placement = placement
        self._metadata = {SYNC: self, IMAGES: review.images, **metadata}
        self._declared = {layer.role: layer for layer in review.workflow.layers}
        self._masks_role = next((role for role, layer in self._declared.items() if layer.kind == "labels"), "")
        if self._masks_role and "contour" not in self._declared:
            masks = self._declared.pop(self._masks_role)  # it stays on top, as the active layer
            self._declared |= {
                OUTLINES: ResultLayer(OUTLINES, "vectors", self._outlines, follows=()),
                masks.role: masks,
            }
        self._outlined: list[int] | None = []  # the rows in that layer, or None if the labels layer shows the cells
        self._drawn_state: dict[str, Any] = {}  # each editable layer's shapes or features, for detecting edits
        self._empty: set[str] = set()  # roles that have nothing to show, and therefore no layer
        self._outdated: set[str] = set()  # roles whose hidden layers are redrawn when they are shown
        self._expected: set[str] = set()  # roles whose layers were created but are not in a viewer yet
        self._highlighted: dict[int, str] = {}
        self._masks_opacity: float | None = None
        self._was_edited = False
        self._is_drawing = False
        self._is_recolour_scheduled = False
        self._viewer: Any = None
        self._timer: Any = None
        review.listeners.append(self._redraw)

    def __deepcopy__(self, memo: object) -> None:
        """Return None, so that a layer that the user duplicates is not linked to the review."""

    @property
    def view(self) -> Any:
        """The view of the results from which the layers are currently drawn."""
        return self.review.results.view(self.plane, self.selected)

    @property
    def masks(self) -> Any:
        """The labels layer, or None if there is none."""
        return self.layers.get(self._masks_role)

    def layer_data(self) -> list[LayerData]:
        """Return the data of all result layers, named after their image and aligned with it."""
        drawn = {role: self._draw(layer) for role, layer in self._declared.items()}
        self._empty = {role for role, data in drawn.items() if data is None}
        self._expected = drawn.keys() - self._empty
        return label_and_place(list(filter(None, drawn.values())), self.name, self._placement, self._metadata)

    def attach_when_shown(self) -> None:
        """Attach to the layers once napari has added them. This is for the reader, which returns before that."""

        def attach() -> None:
            if viewer := napari.current_viewer():
                self.attach(viewer)
                if self.masks is not None:
                    show_as_outlines(self.masks)
                self.go_to_start()

        if QCoreApplication.instance():
            QTimer.singleShot(0, attach)

    def attach(self, viewer: Any) -> None:
        """Connect to the viewer's sliders, and to those of its layers that `layer_data` created."""
        for layer in unwrap_proxy(viewer).layers:
            role = layer.metadata.get(ROLE)
            if layer.metadata.get(SYNC) is self and role not in self.layers:
                self.layers[role] = layer
                self._expected.discard(role)
                self._lock_unless_editable(role)
                events = ("data", "paint", "set_data") if role == self._masks_role else ("data",)
                for event in events if self._is_editable(role) else ():
                    getattr(layer.events, event).connect(self._on_layer_edited)
                layer.events.visible.connect(self._redraw_outdated)
                if role == self._masks_role:
                    layer.events.mode.connect(self._fade_masks)
        if self.layers and not self._timer:
            self._viewer = unwrap_proxy(viewer)
            self._viewer.layers.events.removing.connect(self._on_layer_removing)
            self._viewer.dims.events.current_step.connect(self._on_sliders_moved)
            self._timer = QTimer(interval=_POLL_MS)
            self._timer.timeout.connect(self._poll)
            self._timer.start()
            look_after(self._viewer)
            self._viewer.scene.camera.events.connect(self._follow_view)
        self._on_sliders_moved()
        self._follow_view()
        self._fade_masks()

    def detach(self) -> None:
        """Collect the last edits, and disconnect from the layers."""
        with show_errors():
            self.collect_edits()
        self.layers.clear()
        if self._timer:
            self._timer.stop()
            self._timer = None
            self._viewer.layers.events.removing.disconnect(self._on_layer_removing)
            self._viewer.dims.events.current_step.disconnect(self._on_sliders_moved)
            self._viewer.scene.camera.events.disconnect(self._follow_view)

    def collect_noticed_edits(self) -> None:
        """Like `collect_edits`, but compare the pixels and shapes only if a layer has signalled a change."""
        if self._was_edited:
            self.collect_edits()
        elif self.masks is not None and not self.review.read_only_reason:
            shown = self._drawn_state[self._masks_role]
            self.review.correct(edits.corrections_from_features(self.view, self.masks.features, shown))

    def collect_edits(self, also: Sequence[LayerData] = ()) -> None:
        """Record the user's edits as corrections, from the attached layers and from the layer data in `also`."""
        if self._is_drawing or self.review.read_only_reason:
            return
        contents = {}
        for data, options, _ in also:
            if options.get("metadata", {}).get(SYNC) is self:
                contents[options["metadata"][ROLE]] = data, options.get("features"), options.get("shape_type")
        for role, layer in self.layers.items():
            if self._is_editable(role):
                contents[role] = layer.data, layer.features, getattr(layer, "shape_type", None)
        self._was_edited = False
        self.review.correct(
            [each for role, content in contents.items() for each in self._corrections_in(role, *content)]
        )

    def select(self, selected: int) -> None:
        """Select a cell or a track, or clear the selection with 0. The brush then paints the selected cell."""
        self.selected = selected
        if self.masks is not None:
            self.masks.selected_label = selected
        self._redraw("selection")

    def highlight(self, colours: dict[int, str]) -> None:
        """Override the colours of some cells in the labels layer, by cell id, until the next call."""
        self._highlighted = colours
        self._recolour()

    def current_plane(self) -> int | None:
        """Return the plane at the viewer's sliders. None if they are outside the images."""
        if not self.layers:
            return None
        return self.axes.plane_at(self._any_layer.world_to_data(self._viewer.dims.point)[:-2].tolist())

    def go_to(self, plane: int) -> None:
        """Move the sliders to a plane."""
        if self.layers:
            (place,) = self._to_world(np.zeros((1, 2)), plane)
            for axis in range(-len(place), -2):
                self._viewer.dims.set_point(self._viewer.dims.ndim + axis, place[axis])

    def go_to_start(self) -> None:
        """Move the sliders to the plane that the results suggest showing first, if there is one."""
        if (plane := self.review.results.start_plane) is not None:
            self.go_to(plane)

    def zoom_to(self, plane: int, centre: Floats, span: float) -> None:
        """Go to a plane, and zoom so that `span` pixels around the (y, x) `centre` are in view."""
        if self.layers:
            self.go_to(plane)
            camera = self._viewer.scene.camera
            camera.center = tuple(self.to_canvas_axes(centre[None], plane)[0])
            camera.zoom = min(self._viewer.canvas.size) / (span * abs(self._any_layer.scale[-1]))

    def to_canvas_axes(self, points: Floats, plane: int) -> Floats:
        """Convert (points, 2) positions in a plane to world coordinates, swapped if the view is transposed."""
        in_world = self._to_world(points, plane)
        *_, down, across = self._viewer.dims.displayed
        return in_world[:, [-2, -1]] if down < across else in_world[:, [-1, -2]]

    def place_at(self, position: Any) -> tuple[int, Floats] | None:
        """Return the plane and the (y, x) of a position in world coordinates, or None outside the image."""
        if not self.layers:
            return None
        *steps, y, x = self._any_layer.world_to_data(position).tolist()
        plane = self.axes.plane_at(steps)
        if plane is None or self.review.images.planes[plane][0] not in self.review.records:
            return None
        height, width = self.review.metadata_of(plane).shape
        return (plane, np.array([y, x])) if 0 <= round(y) < height and 0 <= round(x) < width else None

    @property
    def _any_layer(self) -> Any:
        return next(iter(self.layers.values()))

    def _to_world(self, points: Floats, plane: int) -> Floats:
        """Convert (points, 2) positions in a plane to (points, axes) world coordinates."""
        layer = self._any_layer
        in_layer = self.axes.spread_points(with_plane(points, plane)) if layer.ndim > 2 else points
        return np.array([layer.data_to_world(point) for point in in_layer])

    def _is_editable(self, role: str) -> bool:
        has_edit_reader = role == self._masks_role or self._declared[role].read_edit is not None
        return has_edit_reader and not self.review.read_only_reason

    def _lock_unless_editable(self, role: str) -> None:
        """Prevent edits that would be lost. napari unlocks a layer whenever its data is replaced."""
        if self._declared[role].kind in ("points", "shapes"):
            self.layers[role].editable = self._is_editable(role)

    def _corrections_in(self, role: str, data: Any, features: Any, shape_types: Any) -> list[Correction]:
        view = self.view
        if role == self._masks_role:
            return edits.corrections_from_features(
                view, features, self._drawn_state[role]
            ) + edits.corrections_from_labels(view, unspread(data))
        read_edit = self._declared[role].read_edit
        if read_edit is None:
            return []
        shapes = [self.axes.unspread_shape(shape) for shape in data]
        return read_edit(view, ShapeEdit(self._drawn_state[role], shapes, shape_types, self.review.images.try_read))

    def _on_layer_edited(self, event: Any) -> None:
        if self._is_drawing or not self._timer:
            return
        self._was_edited = True
        if event.type == "paint" or getattr(event, "action", "") in ("added", "changed", "removed"):
            QTimer.singleShot(0, self._poll)

    def _poll(self) -> None:
        """Collect the user's edits, but not in the middle of a stroke, a drag, a shape or a save."""
        if not self._timer or self.review.is_saving:
            return
        is_mid_shape = any(str(layer.mode).startswith(("add_poly", "add_path")) for layer in self.layers.values())
        if is_mid_shape or QApplication.mouseButtons() != Qt.MouseButton.NoButton:
            return
        with show_errors():
            self.collect_noticed_edits()

    def _on_layer_removing(self, event: Any) -> None:
        layer = self._viewer.layers[event.index]
        role = layer.metadata.get(ROLE)
        if self.layers.get(role) is layer:
            with show_errors():
                self.collect_edits()
            self.layers.pop(role, None)
            self._fade_masks()
            if not self.layers:
                self.detach()

    def _on_sliders_moved(self, *_: Any) -> None:
        # A layer that napari has yet to add would miss the redraw.
        plane = None if self._expected or self._is_drawing else self.current_plane()
        if plane is None or plane == self.plane:
            return
        if any(layer.read_edit and "plane" in layer.follows for layer in self._declared.values()):
            with show_errors():
                self.collect_edits()
        planes = self.review.images.planes
        is_other_file = planes[plane][0] != planes[self.plane][0]
        self.plane = plane
        if is_other_file:
            self.selected = 0
            self._redraw("file")
        self._redraw("plane")
        self._follow_view(force=True)

    def _redraw(self, change: Change) -> None:
        """Redraw only the layers that the change affects, since this runs on every key press and every drag step."""
        was_drawing, self._is_drawing = self._is_drawing, True
        try:
            for role, declared in self._declared.items():
                # A layer that the user has removed is not added again.
                if change in declared.follows and self.layers and (role in self.layers or role in self._empty):
                    self._redraw_layer(declared, change)
        finally:
            self._is_drawing = was_drawing
        if change in ("shapes", "scores", "verdicts"):
            self._recolour()
        elif change == "dragging" and self._timer and not self._is_recolour_scheduled:
            self._is_recolour_scheduled = True
            QTimer.singleShot(_RECOLOUR_AFTER_MS, self._recolour)
        for listener in list(self.listeners):
            listener(change)

    def _redraw_layer(self, declared: ResultLayer, change: Change) -> None:
        layer = self.layers.get(declared.role)
        is_hidden_image = layer is not None and declared.kind == "image" and layer.ndim == 2 and not layer.visible
        if is_hidden_image and change == "scores":
            self._outdated.add(declared.role)  # a large one would slow each key
            return
        if layer is not None and declared.kind == "labels" and change != "shapes":
            update_label_features(layer, mask_columns(self.view))
            self._drawn_state[declared.role] = layer.features.copy()
            return
        drawn = self._draw(declared)
        if drawn is None:
            self._empty.add(declared.role)
            if layer is not None:
                self._viewer.layers.remove(layer)
            return
        data, options, kind = drawn
        if layer is None:
            self._add_layer(drawn)
        elif kind == "labels":
            repaint_labels(layer, data)
            layer.features = options["features"]
        else:
            update_layer(layer, data, options)
            self._lock_unless_editable(declared.role)

    def _redraw_outdated(self, *_: Any) -> None:
        outdated, self._outdated = self._outdated, set()
        for role in outdated & set(self.layers):
            self._redraw_layer(self._declared[role], "shapes")

    def _add_layer(self, drawn: LayerData) -> None:
        """Add a layer that has something to show for the first time, and keep the active layer as it is."""
        self._empty.discard(drawn[1]["metadata"][ROLE])
        active = self._viewer.layers.selection.active
        placement = placement_of(self._any_layer, self._any_layer.ndim)
        show_layers(self._viewer, {}, label_and_place([drawn], self.name, placement, self._metadata))
        self.attach(self._viewer)
        if active is not None:
            self._viewer.layers.selection.active = active

    def _recolour(self) -> None:
        self._is_recolour_scheduled = False
        if self.masks is not None:
            was_edited = self._was_edited  # setting the colour map emits the same event as an edit
            set_label_colours(self.masks, mask_colours(self.view, self._highlighted))
            self._was_edited = was_edited
        self._follow_view(force=True)

    def _outlines(self, stack: Any) -> tuple[Floats, dict[str, Any]]:
        return outline_vectors(stack, self.plane, self._outlined or [], self._highlighted)

    def _follow_view(self, *_: Any, force: bool = False) -> None:
        """Outline the cells in view, if they have changed."""
        if not self._timer or OUTLINES not in self.layers:
            return
        layer, camera = self.layers[OUTLINES], self._viewer.scene.camera
        point = np.array(self._viewer.dims.point)
        point[list(self._viewer.dims.displayed[-2:])] = camera.center[-2:]
        reach = max(self._viewer.canvas.size) / abs(camera.zoom * layer.scale[-1]) * _OUTLINED_REACH
        rows = cells_to_outline(self.view, self.plane, layer.world_to_data(point)[-2:], reach)
        if rows != self._outlined or (force and rows is not None):
            self._outlined = rows
            self._redraw_layer(self._declared[OUTLINES], "plane")
            self._fade_masks()

    def _fade_masks(self, *_: Any) -> None:
        """Show the labels layer only while the user paints in it, or if no lines outline the cells."""
        if self.masks is not None:
            has_lines = "contour" in self.layers or (OUTLINES in self.layers and self._outlined is not None)
            opacity = 0.0 if has_lines and self.masks.mode == "pan_zoom" else 1.0
            if opacity != self._masks_opacity:  # the user's own choice stays until then
                self.masks.opacity = self._masks_opacity = opacity

    def _draw(self, declared: ResultLayer) -> LayerData | None:
        drawn = declared.draw(self.view)
        if drawn is None:
            return None
        data, options, kind = drawn
        if kind == "labels":
            self._drawn_state[declared.role] = options["features"].copy()
        elif declared.read_edit:
            self._drawn_state[declared.role] = [shape.copy() for shape in data]
        return self.axes.spread(drawn)
