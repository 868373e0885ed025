"""Draw a tracked frame's results on its image."""

from functools import partial

import numpy as np

from napari_gametes.core.columns import Row
from napari_gametes.core.steps import window_around
from napari_gametes.oocyte.tracking.tracks import Tracks
from napari_gametes.study.images import ImageSet
from napari_gametes.study.qc import FIELD_SIDE, TILE_SIDE, QcCell, QcField, mosaic, or_black
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.drawing import Overlay, box_outline
from napari_gametes.vision.geometry import angle_of, length_of, unit_vector

_QC_COLUMNS = 3
_TILE_REACH = 0.85  # diameters from a cell's centre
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


def qc_field(tracks: Tracks, images: ImageSet, min_score: float) -> QcField:
    """Draw a sequence's first frame and those of its first events. The doubtful cells score near `min_score`."""

    def draw(plane: int, side: int, box: Floats | None = None) -> Overlay:
        image, remark = or_black(images.try_read(plane), tracks.shape)
        overlay = Overlay(image, side, box, in_colour=True)
        if box is None:
            events = (event["event"] for event in tracks.confirmed[plane])
            annotate(overlay, tracks, plane, " ".join([f"frame {tracks.frames[plane]}", *events]) + remark)
        else:
            _draw_outlines(overlay, tracks, plane)
        return overlay

    cells = []
    for plane, rows in enumerate(tracks.cells):
        for cell, outline in zip(rows, tracks.outlines[plane], strict=True):
            if cell["score"] is not None:
                box = window_around(outline.mean(axis=0), _TILE_REACH * np.ptp(outline, axis=0).max())
                verdict = f"{'polar body' if cell['polar_body'] else 'none seen'}, score {cell['score']:.2f}"
                lines = [verdict, f"cell {cell['label']}, frame {tracks.frames[plane]}"]
                cells.append(QcCell(-abs(cell["score"] - min_score), lines, partial(draw, plane, TILE_SIDE, box)))
    shown = [plane for plane, events in enumerate(tracks.confirmed) if events or plane == 0][: _QC_COLUMNS**2]
    frames = [draw(plane, FIELD_SIDE // min(len(shown), _QC_COLUMNS)).pixels for plane in shown]
    return QcField(images.sources[0].name, mosaic(frames, _QC_COLUMNS), cells)


def annotate(overlay: Overlay, tracks: Tracks, plane: int, caption: str) -> None:
    """Draw one plane's results on the overlay of its frame, with a caption in the top left corner."""
    _draw_outlines(overlay, tracks, plane)
    with_a_body = [cell for cell in tracks.cells[plane] if cell["polar_body"]]
    for line, cell in enumerate(with_a_body, start=1):
        overlay.line(turn_arrow(cell), palette.CANDIDATE, closed=False)
        words = f"cell {cell['label']}: {cell['clock']:.1f} o'clock, turn {cell['turn_deg']:+z.0f} deg"
        overlay.caption(words, palette.CANDIDATE, line)
    overlay.caption(caption, "#ffffff")


def _draw_outlines(overlay: Overlay, tracks: Tracks, plane: int) -> None:
    for outline in tracks.outlines[plane]:
        overlay.line(outline, palette.MEMBRANE)
    for body in tracks.bodies[plane]:
        overlay.line(box_corners(body), palette.POLAR_BODY)
    for pipette in tracks.pipettes[plane]:
        overlay.line(pipette.line_to_border(tracks.shape), palette.PIPETTE, closed=False)
