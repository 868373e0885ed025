"""Keeps tracks and their layers in step, both ways. It lives in the layers, so it outlasts any widget."""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from qtpy.QtCore import QTimer

from napari_gametes.core.layers import ROLE, LayerData, ShapeEdit
from napari_gametes.oocyte.track.layers import BOXES, CONTOURS, TRACKS, TURN, editable_layer, track_layers
from napari_gametes.oocyte.track.review import TrackReview
from napari_gametes.oocyte.track.tracks import Tracks
from napari_gametes.plugin.controls.notices import notices
from napari_gametes.plugin.link import TRACK_LINK, is_mid_edit
from napari_gametes.plugin.outputs import named, show, unwrapped, update
from napari_gametes.plugin.planes import PlaneAxes
from napari_gametes.vision.arrays import Floats

_EDITABLE = (CONTOURS, BOXES)
_LOOK_AGAIN_MS = 200


class TrackLink:
    """The layers of shapes hold the frame on show alone, and an edit in them becomes a correction to that frame.

    Parameters
    ----------
    tracks : Tracks
        They may still grow.
    axes : PlaneAxes
        Where the frames lie in the image layer.
    name, placement, metadata
        As `named` takes them.

    Attributes
    ----------
    review : TrackReview or None
        None while tracking goes on, and for results that hold only masks and tables.
    is_growing : bool
        Whether tracking goes on.
    asked : dict or None
        What a widget's controls said when the results were made, by their titles.
    """

    def __init__(
        self, tracks: Tracks, axes: PlaneAxes, name: str, placement: dict[str, Any], metadata: dict[str, Any]
    ) -> None:
        self.tracks = tracks
        self.review: TrackReview | None = None
        self.is_growing = False
        self.asked: dict[str, Any] | None = None
        self._axes = axes
        self._name = name
        self._placement = placement
        self._metadata = metadata | {TRACK_LINK: self}
        self._layers: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._viewer: Any = None
        self._plane = 0
        self._as_drawn: dict[str, list[Floats]] = {}
        self._is_drawing = False

    def __deepcopy__(self, memo: object) -> None:
        """Leave a duplicated layer without a link: it is the user's own."""

    def begin_review(self, review: TrackReview) -> None:
        """Let a person correct the tracks, which are complete."""
        self.review = review
        self.tracks = review.tracks
        review.listeners.append(self.redraw)
        self.redraw()

    def layer_data(self) -> list[LayerData]:
        """Make all the layers, named after their image and laid over it."""
        shapes = [editable_layer(self.tracks, self._plane, role) for role in _EDITABLE]
        return self._named([*shapes, *track_layers(self.tracks, roles=(TURN,))])

    def attach(self, viewer: Any) -> None:
        """Begin to follow the slider, and those of a viewer's layers that were made by `layer_data`."""
        for layer in unwrapped(viewer).layers:
            role = layer.metadata.get(ROLE)
            if layer.metadata.get(TRACK_LINK) is self and role not in self._layers:
                self._layers[role] = layer
                layer.events.data.connect(self._note_edit)
                if role in _EDITABLE:
                    self._fill(role)  # the slider may have moved since its data was made
        if self._layers and self._viewer is None:
            self._viewer = unwrapped(viewer)
            self._viewer.layers.events.removing.connect(self._release)
            self._viewer.dims.events.current_step.connect(self._follow_slider)
        self._follow_slider()

    def detach(self) -> None:
        """Take in the last edits, and let the layers go."""
        with notices():
            self.absorb()
        for layer in self._layers.values():
            layer.events.data.disconnect(self._note_edit)
        self._layers.clear()
        if self._viewer is not None:
            self._viewer.layers.events.removing.disconnect(self._release)
            self._viewer.dims.events.current_step.disconnect(self._follow_slider)
            self._viewer = None

    def redraw(self) -> None:
        """Show the tracks as they stand."""
        if self._viewer is None:
            return
        layers = self._named(track_layers(self.tracks, roles=(TURN,)))
        roles = [options["metadata"][ROLE] for _, options, _ in layers]
        # A layer that the user has removed stays away, but the first polar body brings that of its tracks.
        wanted = [layer for layer, role in zip(layers, roles, strict=True) if role in (*self._layers, TRACKS)]
        self._is_drawing = True
        try:
            if TRACKS in self._layers and TRACKS not in roles:  # napari has no empty layer of tracks
                self._viewer.layers.remove(self._layers[TRACKS])
            active = self._viewer.layers.selection.active
            show(self._viewer, dict(self._layers), wanted)
            if active is not None and self.review is not None:
                self._viewer.layers.selection.active = active
        finally:
            self._is_drawing = False
        self._fill(*_EDITABLE)
        self.attach(self._viewer)

    def absorb(self) -> None:
        """Record as corrections whatever a person has changed in the attached layers."""
        if self.review is not None and not self._is_drawing:
            self.review.edit_shapes(self._plane, *map(self._edit_of, _EDITABLE))

    def plane_on_show(self) -> int | None:
        """Find the plane at the viewer's sliders, if it was tracked."""
        for layer in self._layers.values():
            plane = self._axes.plane_at(layer.world_to_data(self._viewer.dims.point)[:-2].tolist())
            return plane if plane is not None and plane < len(self.tracks) else None
        return None

    def go_to(self, plane: int) -> None:
        """Move the sliders."""
        for layer in self._layers.values():
            (in_layer,) = self._axes.spread_points(np.array([[plane, 0.0, 0.0]]))
            place = layer.data_to_world(in_layer)
            for axis in range(-len(place), -2):
                self._viewer.dims.set_point(self._viewer.dims.ndim + axis, place[axis])
            return

    def _named(self, layers: list[LayerData]) -> list[LayerData]:
        return named(list(map(self._axes.spread, layers)), self._name, self._placement, self._metadata)

    def _edit_of(self, role: str) -> ShapeEdit:
        if role not in self._layers:
            return ShapeEdit([], [], [])
        layer = self._layers[role]
        return ShapeEdit(self._as_drawn[role], [shape[:, -2:] for shape in layer.data], layer.shape_type)

    def _follow_slider(self, *_: Any) -> None:
        plane = self.plane_on_show()
        if plane is not None and plane != self._plane and not self._is_drawing:
            with notices():
                self.absorb()
            self._plane = plane
            self._fill(*_EDITABLE)
        for role in _EDITABLE:
            if role in self._layers:
                self._layers[role].editable = self.review is not None and plane is not None

    def _fill(self, *roles: str) -> None:
        """Put the present plane's shapes into some layers, and remember them to see what a person changes."""
        self._is_drawing = True
        try:
            for role in set(self._layers).intersection(roles):
                shapes, options, _ = self._axes.spread(editable_layer(self.tracks, self._plane, role))
                update(self._layers[role], shapes, options)
                self._as_drawn[role] = [shape[:, -2:].copy() for shape in shapes]
        finally:
            self._is_drawing = False

    def _note_edit(self, event: Any) -> None:
        if not self._is_drawing and getattr(event, "action", "") in ("added", "changed", "removed"):
            QTimer.singleShot(0, self._look)

    def _look(self) -> None:
        if is_mid_edit(self._layers.values()):
            QTimer.singleShot(_LOOK_AGAIN_MS, self._look)
            return
        with notices():
            self.absorb()

    def _release(self, event: Any) -> None:
        layer = self._viewer.layers[event.index]
        role = layer.metadata.get(ROLE)
        if self._layers.get(role) is layer:
            with notices():
                self.absorb()
            self._layers.pop(role, None)
            if not self._layers:
                self.detach()
