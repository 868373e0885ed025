"""A tracked sequence as layers that follow the time slider."""

import numpy as np

from napari_gametes.core.layers import LayerData, layer_data, line_width
from napari_gametes.core.stack import with_plane
from napari_gametes.oocyte.track.annotate import box_corners, turn_arrow
from napari_gametes.oocyte.track.recording import Recording
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats

CONTOURS = "tracked contours"
BOXES = "tracked polar bodies"
TURN = "turn"
TRACKS = "polar body tracks"
_COLOURS = {CONTOURS: palette.MEMBRANE, BOXES: palette.POLAR_BODY, TURN: palette.CANDIDATE}
_TAIL_FRAMES = 30


def frame_layers(recording: Recording, frame: int) -> list[LayerData]:
    """Make the layers of one frame, for a live picture."""
    return [_line_layer(role, lines, recording.shape, ndim=2) for role, lines in _lines(recording, frame).items()]


def track_layers(recording: Recording) -> list[LayerData]:
    """Make the layers of all frames, and the polar bodies' tracks if any was seen."""
    lines: dict[str, list[Floats]] = {role: [] for role in _COLOURS}
    for frame in recording.outlines:
        for role, own in _lines(recording, frame).items():
            lines[role] += [with_plane(line, frame) for line in own]
    layers = [_line_layer(role, own, recording.shape, ndim=3) for role, own in lines.items()]

    seen = recording.table().dropna(subset="clock").sort_values(["label", "frame"])
    if len(seen):
        points = seen[["label", "frame", "polar_body_y", "polar_body_x"]].to_numpy(float)
        features = seen[["score", "clock", "turn_deg"]].astype(float).reset_index(drop=True)
        options = {"features": features, "tail_length": _TAIL_FRAMES, "colormap": "viridis"}
        layers.append(layer_data(TRACKS, "tracks", points, options))
    return layers


def _lines(recording: Recording, frame: int) -> dict[str, list[Floats]]:
    return {
        CONTOURS: [_closed(outline) for outline in recording.outlines[frame]],
        BOXES: [_closed(box_corners(body)) for body in recording.bodies[frame]],
        TURN: [turn_arrow(cell) for cell in recording.cells[frame] if cell["polar_body"]],
    }


def _closed(polygon: Floats) -> Floats:
    return np.vstack([polygon, polygon[:1]])


def _line_layer(role: str, lines: list[Floats], shape: tuple[int, int], ndim: int) -> LayerData:
    """Draw lines as vectors, since shapes would be slow to add by the thousand."""
    starts_and_steps = [np.stack([line[:-1], np.diff(line, axis=0)], axis=1) for line in lines]
    vectors = np.concatenate([np.zeros((0, 2, ndim)), *starts_and_steps])
    options = {"edge_color": _COLOURS[role], "edge_width": line_width(shape), "vector_style": "line", "opacity": 1.0}
    return layer_data(role, "vectors", vectors, options | {"ndim": ndim})
