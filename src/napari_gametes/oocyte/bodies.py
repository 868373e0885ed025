"""Each oocyte's polar bodies, with the user's corrections applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from napari_gametes.core.cells import POINT_DECIMALS, REJECTED
from napari_gametes.core.corrections import Correction
from napari_gametes.core.frame import Place, ScoredFrame
from napari_gametes.oocyte.oocytes import NOT_WHOLE, POLAR_BODY, SAME_BODY_DISTANCE, Oocytes
from napari_gametes.oocyte.paper import BODY_VERTICES
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, area_and_centre, clock_hour, length_of, ray_angles, unit_vector

NO_POLAR_BODY = "no polar body visible"
"""The label that rejects all of a cell's polar bodies."""

_BOX_TOLERANCE = 0.5  # pixels by which a box's sides may differ from the detected box and still count as unchanged


@dataclass(frozen=True, eq=False)
class Body:
    """A polar body, or a candidate that the user rejected.

    Attributes
    ----------
    outline : (vertices, 2) float array
        As (y, x).
    score : float
        The classifier's probability; NaN for a body that only the user marked.
    frame : int
        The frame that shows it: its cell's, or another plane of a focal stack.
    reviewed : str
        `confirmed`, `rejected`, or empty.
    """

    outline: Floats
    score: float
    frame: int
    reviewed: str = ""

    @cached_property
    def centre(self) -> Floats:
        """(2,) float array: its centroid, as (y, x)."""
        return area_and_centre(self.outline)[1]

    @property
    def box(self) -> tuple[float, ...]:
        """Its top, left, bottom and right."""
        return (*self.outline.min(axis=0).tolist(), *self.outline.max(axis=0).tolist())

    def clock(self, cells: Oocytes, row: int) -> float:
        """Return its position around its cell as an hour on a clock face."""
        cell_centre = cells.centres[row] + cells.drift_to(row, self.frame)
        return clock_hour(float(angle_of(self.centre - cell_centre)))


def list_candidates(frame: ScoredFrame[Oocytes], row: int) -> list[Body]:
    """List the detected candidates around one cell, best first. Some may score under `min_score`."""
    parts = frame.cells.parts_named(row, POLAR_BODY)
    return [Body(part.points, part.score, frame.place.frame if part.frame is None else part.frame) for part in parts]


def list_marked_bodies(frame: ScoredFrame[Oocytes]) -> list[list[Body]]:
    """List each cell's accepted candidates and user-marked bodies, confirmed ones first and rejected ones last."""
    cells = frame.cells
    min_score = frame.analysis.settings.min_score
    bodies = [[body for body in list_candidates(frame, row) if body.score >= min_score] for row in range(len(cells))]
    for correction in frame.corrections:
        row = cells.row_with_part_at(correction.y, correction.x)
        if row is None:
            continue
        if correction.kind == "label" and correction.value == NO_POLAR_BODY:
            bodies[row] = [replace(body, reviewed=REJECTED) for body in bodies[row]]
        elif correction.kind == "body":
            bodies[row] = _apply_box(bodies[row], correction, float(cells.radii[row]))
    return [
        sorted(cell_bodies, key=lambda body: (body.reviewed == REJECTED, not body.reviewed)) for cell_bodies in bodies
    ]


def polar_bodies(frame: ScoredFrame[Oocytes]) -> list[list[Body]]:
    """List each cell's polar bodies that the user has not rejected, best first. Only a whole cell has any."""
    return [
        [] if label in NOT_WHOLE else [body for body in cell_bodies if body.reviewed != REJECTED]
        for cell_bodies, label in zip(list_marked_bodies(frame), frame.reviewed, strict=True)
    ]


def _apply_box(bodies: Sequence[Body], correction: Correction, cell_radius: float) -> list[Body]:
    """Return the bodies with the user's box first, replacing those that it marks."""
    middle = np.array([correction.y, correction.x])
    marked = [body for body in bodies if length_of(body.centre - middle) < SAME_BODY_DISTANCE * cell_radius]
    # Of two bodies that touch, a box marks only the nearer.
    marked.sort(key=lambda body: float(length_of(body.centre - middle)))
    marked[1:] = [body for body in marked[1:] if _box_contains(correction.box, body.centre)]
    if marked and np.allclose(marked[0].box, correction.box, atol=_BOX_TOLERANCE):
        outline = marked[0].outline
    elif correction.outline:
        outline = np.array(correction.outline)
    else:
        outline = fit_into_box(marked[0].outline if marked else unit_vector(ray_angles(BODY_VERTICES)), correction.box)
    body = Body(outline, marked[0].score if marked else np.nan, correction.frame, correction.value)
    return [body, *(other for other in bodies if other not in marked)]


def _box_contains(box: Sequence[float], point: Floats) -> bool:
    top, left, bottom, right = box
    return bool(top <= point[0] <= bottom and left <= point[1] <= right)


def fit_into_box(outline: Floats, box: ArrayLike) -> Floats:
    """Move and stretch a (vertices, 2) outline so that it exactly fills a box (top, left, bottom, right)."""
    first, last = np.reshape(box, (2, 2))
    extent = np.maximum(np.ptp(outline, axis=0), _BOX_TOLERANCE)
    return first + (outline - outline.min(axis=0)) / extent * (last - first)


def make_box_correction(place: Place, box: ArrayLike, value: str, outline: Floats | None = None) -> Correction:
    """Make the correction that marks a box (top, left, bottom, right) as a `CONFIRMED` or `REJECTED` polar body.

    `place` is the frame that shows it. Without a (BODY_VERTICES, 2) `outline` of (y, x), the box gets the outline of
    the body that it marks, stretched to fit, or else an ellipse.
    """
    corners = np.reshape(box, (2, 2)).astype(float)
    sides = tuple(corners.round(POINT_DECIMALS).ravel().tolist())
    vertices = () if outline is None else tuple(map(tuple, outline.astype(float).round(POINT_DECIMALS).tolist()))
    return place.correction("body", corners.mean(axis=0), part=POLAR_BODY, value=value, box=sides, outline=vertices)
