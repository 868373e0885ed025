"""The polar body outlines that a ROI export adds to the membranes."""

from napari_gametes.core.frame import ScoredFrame
from napari_gametes.oocyte.bodies import polar_bodies
from napari_gametes.oocyte.oocytes import POLAR_BODY, Oocytes
from napari_gametes.vision.arrays import Floats


def polar_body_outlines(frame: ScoredFrame[Oocytes]) -> list[tuple[int, str, Floats]]:
    """List the cell row, the name and the (vertices, 2) outline of each polar body in polar_bodies.csv."""
    outlines = []
    for row, bodies in enumerate(polar_bodies(frame)):
        if frame.rows["polar_body"][row]:
            outlines += [(row, f"{POLAR_BODY} {number}", body.outline) for number, body in enumerate(bodies, start=1)]
    return outlines
