"""A tracked sequence as layers that follow the time slider."""

import numpy as np

from napari_gametes.core.layers import LayerData, layer_data, line_width
from napari_gametes.core.stack import with_plane
from napari_gametes.oocyte.track.annotate import box_corners, turn_arrow
from napari_gametes.oocyte.track.tracks import Tracks
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats

CONTOURS = "tracked contours"
BOXES = "tracked polar bodies"
TURN = "turn"
TRACKS = "polar body tracks"
_COLOURS = {CONTOURS: palette.MEMBRANE, BOXES: palette.POLAR_BODY, TURN: palette.CANDIDATE}
_SHAPE_TYPES = {CONTOURS: "polygon", BOXES: "rectangle"}
_TAIL_FRAMES = 30


def frame_layers(tracks: Tracks, plane: int) -> list[LayerData]:
    """Make the layers of one frame, for a live picture."""
    return [_line_layer(role, _lines(tracks, plane, role), tracks.shape, ndim=2) for role in _COLOURS]


def track_layers(tracks: Tracks, roles: tuple[str, ...] = (CONTOURS, BOXES, TURN)) -> list[LayerData]:
    """Make some layers of lines for all frames, and the polar bodies' tracks if any was seen."""
    layers = []
    for role in roles:
        lines = [with_plane(line, plane) for plane in range(len(tracks)) for line in _lines(tracks, plane, role)]
        layers.append(_line_layer(role, lines, tracks.shape, ndim=3))

    table = tracks.table("label", "polar_body_y", "polar_body_x", "score", "clock", "turn_deg")
    seen = table.dropna(subset="clock").sort_values(["label", "plane"])
    if len(seen):
        points = seen[["label", "plane", "polar_body_y", "polar_body_x"]].to_numpy(float)
        features = seen[["score", "clock", "turn_deg"]].astype(float).reset_index(drop=True)
        options = {"features": features, "tail_length": _TAIL_FRAMES, "colormap": "viridis"}
        layers.append(layer_data(TRACKS, "tracks", points, options))
    return layers


def editable_layer(tracks: Tracks, plane: int, role: str) -> LayerData:
    """Make one frame's `CONTOURS` or `BOXES` as shapes. Those of all frames would take napari minutes to add."""
    options = {
        "shape_type": _SHAPE_TYPES[role],
        "ndim": 3,
        "edge_color": _COLOURS[role],
        "face_color": "transparent",
        "edge_width": line_width(tracks.shape),
        "opacity": 1.0,
    }
    shapes = [with_plane(polygon, plane) for polygon in _polygons(tracks, plane, role)]
    return layer_data(role, "shapes", shapes, options)


def _polygons(tracks: Tracks, plane: int, role: str) -> list[Floats]:
    return list(tracks.outlines[plane]) if role == CONTOURS else list(map(box_corners, tracks.bodies[plane]))


def _lines(tracks: Tracks, plane: int, role: str) -> list[Floats]:
    if role == TURN:
        return [turn_arrow(cell) for cell in tracks.cells[plane] if cell["polar_body"]]
    return [np.vstack([polygon, polygon[:1]]) for polygon in _polygons(tracks, plane, role)]


def _line_layer(role: str, lines: list[Floats], shape: tuple[int, int], ndim: int) -> LayerData:
    """Draw lines as vectors, since shapes would be slow to add by the thousand."""
    starts_and_steps = [np.stack([line[:-1], np.diff(line, axis=0)], axis=1) for line in lines]
    vectors = np.concatenate([np.zeros((0, 2, ndim)), *starts_and_steps])
    options = {"edge_color": _COLOURS[role], "edge_width": line_width(shape), "vector_style": "line", "opacity": 1.0}
    return layer_data(role, "vectors", vectors, options | {"ndim": ndim})
