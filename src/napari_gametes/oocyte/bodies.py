"""Each oocyte's polar bodies, after a person's corrections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_gametes.core.cells import POINT_DECIMALS, REJECTED
from napari_gametes.core.corrections import Correction
from napari_gametes.core.frame import Place, ScoredFrame
from napari_gametes.oocyte.oocytes import POLAR_BODY, Oocytes
from napari_gametes.oocyte.paper import BODY_VERTICES
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, area_and_centre, clock_hour, length_of, ray_angles, unit

NO_POLAR_BODY = "no polar body visible"
"""The label that rejects all of a cell's polar bodies."""

_SAME_BODY = 0.2  # cell radii between two marks of one polar body, which is about that large itself
_UNMOVED = 0.5  # pixels by which a box's sides may differ from the machine's


@dataclass(frozen=True, eq=False)
class Body:
    """A polar body, or a candidate that a person rejected.

    Attributes
    ----------
    outline : (vertices, 2) float array
        As (y, x).
    score : float
        The machine's probability; NaN for one that only a person saw.
    reviewed : str
        `confirmed`, `rejected`, or empty.
    """

    outline: Floats
    score: float
    reviewed: str = ""

    @cached_property
    def centre(self) -> Floats:
        """(2,) float array: its centroid, as (y, x)."""
        return area_and_centre(self.outline)[1]

    @property
    def box(self) -> tuple[float, ...]:
        """Its top, left, bottom and right."""
        return (*self.outline.min(axis=0).tolist(), *self.outline.max(axis=0).tolist())

    def clock(self, cell_centre: Floats) -> float:
        """Give its hour on a clock face around the (y, x) of its cell."""
        return clock_hour(float(angle_of(self.centre - cell_centre)))


def marked_bodies(frame: ScoredFrame[Oocytes]) -> list[list[Body]]:
    """List each cell's accepted candidates and a person's marks: confirmed ones first, and rejected ones last."""
    cells = frame.cells
    least_score = frame.analysis.settings.min_score
    bodies = [
        [Body(part.points, part.score) for part in cells.parts_named(row, POLAR_BODY) if part.score >= least_score]
        for row in range(len(cells))
    ]
    for correction in frame.corrections:
        row = cells.row_with_part_at(correction.y, correction.x)
        if row is None:
            continue
        if correction.kind == "label" and correction.value == NO_POLAR_BODY:
            bodies[row] = [replace(body, reviewed=REJECTED) for body in bodies[row]]
        elif correction.kind == "body":
            bodies[row] = _with_box(bodies[row], correction, float(cells.radii[row]))
    return [sorted(own, key=lambda body: (body.reviewed == REJECTED, not body.reviewed)) for own in bodies]


def polar_bodies(frame: ScoredFrame[Oocytes]) -> list[list[Body]]:
    """List each cell's polar bodies that nobody has rejected, best first."""
    return [[body for body in own if body.reviewed != REJECTED] for own in marked_bodies(frame)]


def _with_box(bodies: Sequence[Body], correction: Correction, cell_radius: float) -> list[Body]:
    """Put a person's box first, in place of the bodies that it marks."""
    middle = np.array([correction.y, correction.x])
    top, left, bottom, right = correction.box
    ellipse = middle + unit(ray_angles(BODY_VERTICES)) * ((bottom - top) / 2, (right - left) / 2)
    marked = [body for body in bodies if length_of(body.centre - middle) < _SAME_BODY * cell_radius]
    if not marked:
        body = Body(ellipse, np.nan, correction.value)
    elif np.allclose(marked[0].box, correction.box, atol=_UNMOVED):
        body = replace(marked[0], reviewed=correction.value)
    else:
        body = Body(ellipse, marked[0].score, correction.value)
    return [body, *(other for other in bodies if other not in marked)]


def box_correction(place: Place, box: Sequence[float], value: str) -> Correction:
    """Make the correction that a box (top, left, bottom, right) is a `confirmed` or a `rejected` polar body."""
    middle = np.reshape(box, (2, 2)).mean(axis=0)
    sides = tuple(round(float(side), POINT_DECIMALS) for side in box)
    return place.correction("body", middle, part=POLAR_BODY, value=value, box=sides)
