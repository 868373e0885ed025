"""Each oocyte's polar bodies with the user's corrections applied, and the corrections made by editing their boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_gametes.core.cells import POINT_DECIMALS, REJECTED
from napari_gametes.core.corrections import CONFIRMED, Correction
from napari_gametes.core.frame import Place, ScoredFrame
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.core.picture import to_grey
from napari_gametes.core.stack import ResultStack
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.oocytes import NOT_WHOLE, POLAR_BODY, SAME_BODY_DISTANCE, Oocytes
from napari_gametes.oocyte.paper import BODY_VERTICES
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import COLUMNS, ROWS, Ring
from napari_gametes.oocyte.segment.ring_maps import WEAK_BODY_DROP, RingMaps
from napari_gametes.study.corrections.edits import changed_shapes
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, area_and_centre, clock_hour, length_of, ray_angles, unit_vector
from napari_gametes.vision.pyramid import Pyramid

NO_POLAR_BODY = "no polar body visible"
"""The label that rejects all of a cell's polar bodies."""

_BOX_TOLERANCE = 0.5  # pixels by which a box's sides may differ from the detected box and still count as unchanged
_MIN_SHOWN_SCORE = 0.005
_MIN_BOX_SIDE = 1  # pixels; a smaller box is a stray click

# Set by hand.
_MIN_LOGIT = -4.0  # below this, the network detects no trace of a body in the box
_MIN_BOX_IOU = 0.4  # intersection over union of a traced outline's box and the drawn one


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
    found_by : str
        The search that proposed it. Empty for a body that only the user marked.
    """

    outline: Floats
    score: float
    frame: int
    reviewed: str = ""
    found_by: str = ""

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
    return [
        Body(part.points, part.score, frame.place.frame if part.frame is None else part.frame, found_by=part.found_by)
        for part in parts
    ]


def near_miss(frame: ScoredFrame[Oocytes], row: int) -> Body | None:
    """Return the best candidate of a cell that shows no polar body, unless its score rounds to 0."""
    is_none_seen = frame.rows["polar_body"][row] is not None and not frame.rows["polar_body"][row]
    best = list_candidates(frame, row)[:1] if is_none_seen else []
    return next((body for body in best if body.score >= _MIN_SHOWN_SCORE), None)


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
    score, found_by = (marked[0].score, marked[0].found_by) if marked else (np.nan, "")
    body = Body(outline, score, correction.frame, correction.value, found_by)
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


def list_bodies_with_planes(stack: ResultStack[Oocytes]) -> list[tuple[int, Body]]:
    """List every polar body, with the plane that shows it."""
    return [
        (stack.plane_of(plane, body.frame), body)
        for plane, frame in enumerate(stack.frames)
        for cell_bodies in polar_bodies(frame)
        for body in cell_bodies
    ]


def box_edits_to_corrections(stack: ResultStack[Oocytes], edit: ShapeEdit) -> list[Correction]:
    """Reject each deleted box and confirm each drawn one. A moved box counts as both, and keeps its outline."""
    changes = changed_shapes(stack, edit)
    deleted, added = ([(plane, _bounding_box(shape)) for plane, shape in shapes] for shapes in changes)
    corrections = [make_box_correction(stack.frames[plane].place, box, REJECTED) for plane, box in deleted]
    deleted_bodies = [
        body
        for plane, body in (list_bodies_with_planes(stack) if deleted else [])
        if any(plane == box_plane and np.allclose(body.box, box) for box_plane, box in deleted)
    ]
    moved = deleted_bodies if len(deleted_bodies) == len(added) else []
    for plane, box in added:
        if (box[2:] - box[:2]).min() < _MIN_BOX_SIDE:
            continue
        outline = None
        if found := stack.find_with_part_at(plane, _box_centre(box)):
            cell_plane, row = found
            frame = stack.frames[cell_plane]
            outline = _outline_for_box(stack, edit, plane, box, found, moved)
            if frame.reviewed[row] in NOT_WHOLE:
                corrections.append(frame.label_correction(row, ""))
        corrections.append(make_box_correction(stack.frames[plane].place, box.tolist(), CONFIRMED, outline))
    return corrections


def _outline_for_box(
    stack: ResultStack[Oocytes], edit: ShapeEdit, plane: int, box: Floats, cell: tuple[int, int], moved: Sequence[Body]
) -> Floats | None:
    """Return the outline for a box in a `plane`, next to the `cell` given as (plane, row).

    If the box belongs to one of the `moved` bodies, that body's outline may be reused.
    """
    cell_plane, row = cell
    cells = stack.frames[cell_plane].cells
    earlier = min(moved, key=lambda body: float(length_of(body.centre - _box_centre(box))), default=None)
    reused = fit_into_box(earlier.outline, box) if earlier else None
    if earlier and length_of(earlier.centre - _box_centre(box)) < SAME_BODY_DISTANCE * cells.radii[row]:
        return reused
    pixels = edit.read_plane(plane)
    if pixels is None:
        return reused
    membrane = Membrane.from_outline(cells.outlines[row] + cells.drift_to(row, stack.frames[plane].place.frame))
    traced = _trace_in_box(Ring(Pyramid(to_grey(pixels)), membrane), box, stack.analysis.settings.as_published)
    return reused if traced is None else traced


def _trace_in_box(ring: Ring, box: Floats, as_published: bool) -> Floats | None:
    """Trace the polar body in a box (top, left, bottom, right) that the user drew.

    Return its (BODY_VERTICES, 2) outline as (y, x), or None unless it roughly fills the box. With `as_published`, the
    patch itself is binarised instead of the network's map of it.
    """
    column, _ = ring.position_of(_box_centre(box))
    outline = paper.outline_in_patch(ring, column) if as_published else _outline_in_map(ring, column, box)
    if outline is None:
        return None
    traced = _bounding_box(outline)
    intersection = np.prod(np.maximum(np.minimum(traced[2:], box[2:]) - np.maximum(traced[:2], box[:2]), 0))
    union = np.prod(traced[2:] - traced[:2]) + np.prod(box[2:] - box[:2]) - intersection
    return outline if intersection >= _MIN_BOX_IOU * union else None


def _outline_in_map(ring: Ring, column: int, box: Floats) -> Floats | None:
    """Binarise the network's map of polar bodies within a box."""
    window = paper.patch_window(column)
    grid = np.stack(ring.grid, axis=-1)
    is_in_box = ((box[:2] <= grid) & (grid <= box[2:])).all(axis=-1)
    logits = np.where(is_in_box, cv2.resize(RingMaps.from_strip(ring.strip).body, (COLUMNS, ROWS)), -np.inf)
    logits = logits[:, window % COLUMNS]
    peak = paper.patch_middle(logits).max()
    if peak < _MIN_LOGIT:
        return None
    return paper.outline_middle_region(ring, window, logits > min(0, peak - WEAK_BODY_DROP), logits)


def _bounding_box(points: Floats) -> Floats:
    """Return the top, left, bottom and right of (points, 2) coordinates."""
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def _box_centre(box: Floats) -> Floats:
    return (box[:2] + box[2:]) / 2


def polar_body_outlines(frame: ScoredFrame[Oocytes]) -> list[tuple[int, str, Floats]]:
    """List the cell row, the name and the (vertices, 2) outline of each polar body in polar_bodies.csv."""
    outlines = []
    for row, bodies in enumerate(polar_bodies(frame)):
        if frame.rows["polar_body"][row]:
            outlines += [(row, f"{POLAR_BODY} {number}", body.outline) for number, body in enumerate(bodies, start=1)]
    return outlines
