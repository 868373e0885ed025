"""A tracked frame's results, drawn on the frame."""

import numpy as np

from napari_gametes.oocyte.tables import Row
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.drawing import Overlay, corners
from napari_gametes.vision.geometry import angle_of, length_of, unit
from napari_gametes.vision.palette import CANDIDATE, MEMBRANE, POLAR_BODY

ARROW_POINTS = 12


def turn_arrow(cell: Row) -> Array:
    """An arc outside the polar body, from it to its target, as one line that ends in an arrowhead."""
    centre = np.array([cell["y"], cell["x"]])
    offset = np.array([cell["polar_body_y"], cell["polar_body_x"]]) - centre
    angles = angle_of(offset) + np.radians(cell["turn_deg"]) * np.linspace(0, 1, ARROW_POINTS)
    reach = 1.35 * float(length_of(offset))
    arc = centre + reach * unit(angles)
    back = angles[-1] - np.copysign(np.pi / 2, cell["turn_deg"])
    barbs = arc[-1] + reach * min(0.1, abs(np.radians(cell["turn_deg"]))) * unit(back + np.array([-0.5, 0.5]))
    return np.vstack([arc, barbs[0], arc[-1], barbs[1]])


def box_of(body: Row) -> Array:
    return corners(body["top"], body["left"], body["bottom"], body["right"])


def annotated(image: Array, outlines: Array, cells: list[Row], bodies: list[Row], caption: str, side: int) -> Array:
    overlay = Overlay(image, side)
    for outline in outlines:
        overlay.line(outline, MEMBRANE)
    for body in bodies:
        overlay.line(box_of(body), POLAR_BODY)
    for row, cell in enumerate(cell for cell in cells if cell["polar_body"]):
        overlay.line(turn_arrow(cell), CANDIDATE, closed=False)
        overlay.caption(
            f"cell {cell['label']}: {cell['clock']:.1f} o'clock, turn {cell['turn_deg']:+.0f} deg", CANDIDATE, row + 1
        )
    overlay.caption(caption, "#ffffff")
    return overlay.pixels
