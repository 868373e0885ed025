"""Draw a tracked frame's results on its image."""

import numpy as np

from napari_gametes.core.columns import Row
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.drawing import Overlay, box_outline
from napari_gametes.vision.geometry import angle_of, length_of, unit_vector

_ARC_POINTS = 12
_ARC_REACH = 1.35  # times the polar body's distance from the centre: outside the zona
_BARB_LENGTH = 0.1  # of the arc's radius
_BARB_ANGLES = np.array([-0.5, 0.5])  # radians


def turn_arrow(cell: Row) -> Floats:
    """Return a (points, 2) line: an arc from a cell's polar body to its target, ending in an arrowhead."""
    centre = np.array([cell["y"], cell["x"]])
    to_body = np.array([cell["polar_body_y"], cell["polar_body_x"]]) - centre
    turn = np.radians(cell["turn_deg"])
    radius = _ARC_REACH * float(length_of(to_body))
    angles = angle_of(to_body) + np.linspace(0, turn, _ARC_POINTS)
    arc = centre + radius * unit_vector(angles)
    backwards = angles[-1] - np.copysign(np.pi / 2, turn)
    barbs = arc[-1] + radius * min(_BARB_LENGTH, abs(turn)) * unit_vector(backwards + _BARB_ANGLES)
    return np.vstack([arc, barbs[0], arc[-1], barbs[1]])


def box_corners(body: Row) -> Floats:
    """Return the (4, 2) corners of a polar body's box."""
    return box_outline(body["top"], body["left"], body["bottom"], body["right"])


def annotated_frame(image: Array, tracks: Tracks, plane: int, caption: str, side: int) -> Bytes:
    """Return a grey image with one plane's results drawn on it by `annotate`, as (height, width, 3) pixels."""
    overlay = Overlay(image, side)
    annotate(overlay, tracks, plane, caption)
    return overlay.pixels


def annotate(overlay: Overlay, tracks: Tracks, plane: int, caption: str) -> None:
    """Draw one plane's results on the overlay of its frame, with a caption in the top left corner."""
    for outline in tracks.outlines[plane]:
        overlay.line(outline, palette.MEMBRANE)
    for body in tracks.bodies[plane]:
        overlay.line(box_corners(body), palette.POLAR_BODY)
    for pipette in tracks.pipettes[plane]:
        overlay.line(pipette.line_to_border(tracks.shape), palette.PIPETTE, closed=False)
    with_a_body = [cell for cell in tracks.cells[plane] if cell["polar_body"]]
    for line, cell in enumerate(with_a_body, start=1):
        overlay.line(turn_arrow(cell), palette.CANDIDATE, closed=False)
        words = f"cell {cell['label']}: {cell['clock']:.1f} o'clock, turn {cell['turn_deg']:+z.0f} deg"
        overlay.caption(words, palette.CANDIDATE, line)
    overlay.caption(caption, "#ffffff")
