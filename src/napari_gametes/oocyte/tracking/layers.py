"""A tracked sequence as layers that follow the time slider."""

from typing import Any

import numpy as np

from napari_gametes.core.layers import LayerData, layer_data, line_width
from napari_gametes.core.stack import with_plane
from napari_gametes.oocyte.tracking.drawing import box_corners, turn_arrow
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of

CONTOURS = "tracked contours"
BOXES = "tracked polar bodies"
PIPETTE_LINES = "tracked pipettes"
TURN = "turn"
TRACKS = "polar body tracks"
_COLOURS = {
    CONTOURS: palette.MEMBRANE,
    PIPETTE_LINES: palette.PIPETTE,
    BOXES: palette.POLAR_BODY,
    TURN: palette.CANDIDATE,
}
_SHAPE_TYPES = {CONTOURS: "polygon", BOXES: "rectangle", PIPETTE_LINES: "line"}
_TAIL_FRAMES = 30

_Line = tuple[int, Floats]
"""A cell's label, and the (points, 2) vertices of a line that belongs to it."""


def frame_layers(tracks: Tracks, plane: int) -> list[LayerData]:
    """Draw the layers of one frame, for a live image."""
    lines = {role: _lines(tracks, plane, role) for role in _COLOURS}
    return [layer_data(role, "vectors", *_as_vectors(role, own, tracks.shape, ndim=2)) for role, own in lines.items()]


def track_layers(tracks: Tracks) -> list[LayerData]:
    """Draw the layers of all frames, with the polar bodies' tracks if any was seen."""
    layers = [layer_data(role, "vectors", *lines_of_all_frames(tracks, role)) for role in _COLOURS]
    made = body_tracks(tracks)
    return layers if made is None else [*layers, layer_data(TRACKS, "tracks", *made)]


def lines_of_all_frames(tracks: Tracks, role: str) -> tuple[Floats, dict[str, Any]]:
    """Draw one role's lines in every frame as vectors."""
    lines = [
        (label, with_plane(line, plane)) for plane in range(len(tracks)) for label, line in _lines(tracks, plane, role)
    ]
    return _as_vectors(role, lines, tracks.shape, ndim=3)


def body_tracks(tracks: Tracks) -> tuple[Floats, dict[str, Any]] | None:
    """Draw the polar bodies' tracks, or return None if no polar body was detected."""
    table = tracks.table("label", "polar_body_y", "polar_body_x", "score", "clock", "turn_deg")
    seen = table.dropna(subset="clock").sort_values(["label", "plane"])
    if not len(seen):
        return None
    points = seen[["label", "plane", "polar_body_y", "polar_body_x"]].to_numpy(float)
    features = seen[["label", "score", "clock", "turn_deg"]].astype(float).astype({"label": int}).reset_index(drop=True)
    return points, {"features": features, "tail_length": _TAIL_FRAMES, "colormap": "viridis"}


def editable_shapes(tracks: Tracks, plane: int, role: str) -> tuple[list[Floats], dict[str, Any]]:
    """Draw one plane's `CONTOURS`, `BOXES` or `PIPETTE_LINES` as shapes. A plane that was not tracked has none."""
    polygons = _polygons(tracks, plane, role) if plane < len(tracks) else []
    return [with_plane(polygon, plane) for _, polygon in polygons], {
        "features": {"label": np.array([label for label, _ in polygons], int)},
        "feature_defaults": {"label": 0},
        "shape_type": _SHAPE_TYPES[role],
        "ndim": 3,
        "edge_color": _COLOURS[role],
        "face_color": "transparent",
        "edge_width": line_width(tracks.shape),
        "opacity": 1.0,
    }


def _polygons(tracks: Tracks, plane: int, role: str) -> list[_Line]:
    cells = tracks.cells[plane]
    if role == BOXES:
        return [(body["label"], box_corners(body)) for body in tracks.bodies[plane]]
    if role == CONTOURS:
        return [(cell["label"], outline) for cell, outline in zip(cells, tracks.outlines[plane], strict=True)]
    centres = tracks.outlines[plane].mean(axis=1)
    return [
        (cells[length_of(centres - pipette.tip).argmin()]["label"], pipette.line_to_border(tracks.shape))
        for pipette in tracks.pipettes[plane]
    ]


def _lines(tracks: Tracks, plane: int, role: str) -> list[_Line]:
    if role == TURN:
        return [(cell["label"], turn_arrow(cell)) for cell in tracks.cells[plane] if cell["polar_body"]]
    return [(label, np.vstack([polygon, polygon[:1]])) for label, polygon in _polygons(tracks, plane, role)]


def _as_vectors(role: str, lines: list[_Line], shape: tuple[int, int], ndim: int) -> tuple[Floats, dict[str, Any]]:
    """Draw lines as vectors, since shapes would be slow to add by the thousand."""
    starts_and_steps = [np.stack([line[:-1], np.diff(line, axis=0)], axis=1) for _, line in lines]
    labels = np.repeat(np.array([label for label, _ in lines], int), [len(steps) for steps in starts_and_steps])
    vectors = np.concatenate([np.zeros((0, 2, ndim)), *starts_and_steps])
    options = {"edge_color": _COLOURS[role], "edge_width": line_width(shape), "vector_style": "line", "opacity": 1.0}
    return vectors, options | {"ndim": ndim, "features": {"label": labels}}
