"""Turn the user's edits of polar body boxes into corrections.

A box is only a handle for editing. The outline inside it is measured.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.corrections import CONFIRMED, Correction
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.core.picture import to_grey
from napari_gametes.core.stack import ResultStack
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.bodies import Body, fit_into_box, make_box_correction, polar_bodies
from napari_gametes.oocyte.oocytes import NOT_WHOLE, SAME_BODY_DISTANCE, Oocytes
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import COLUMNS, ROWS, Ring
from napari_gametes.oocyte.segment.ring_maps import WEAK_BODY_DROP, RingMaps
from napari_gametes.study.edits import changed_shapes
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

_MIN_BOX_SIDE = 1  # pixels a side; a smaller one is a stray click

# Set by hand.
_MIN_LOGIT = -4.0  # below this, the network detects no trace of a body in the box
_MIN_BOX_IOU = 0.4  # intersection over union of a traced outline's box and the drawn one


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
