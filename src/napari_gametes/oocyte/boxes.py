"""Read a person's edits of the polar bodies' boxes. A box is only a handle: what is measured is the outline in it."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.corrections import CONFIRMED, Correction
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.core.picture import to_grey
from napari_gametes.core.stack import ResultStack
from napari_gametes.oocyte import paper
from napari_gametes.oocyte.bodies import Body, box_correction, fitted_into, polar_bodies
from napari_gametes.oocyte.oocytes import NOT_WHOLE, SAME_BODY, Oocytes
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.oocyte.segment.ring import COLUMNS, ROWS, Ring
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.study.edits import changed_shapes
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

_LEAST_BOX = 1  # pixels a side; a smaller one is a stray click

# Set by hand.
_LEAST_LOGIT = -4.0  # under this, the network sees nothing of a body in a box
_WEAK_BODY_DROP = 1.5  # logits; a body that it doubts is outlined this far below its peak
_LEAST_FIT = 0.4  # the overlap of a traced outline's box with the drawn one, as a share of their union


def placed_bodies(stack: ResultStack[Oocytes]) -> list[tuple[int, Body]]:
    """List every polar body, with the plane that shows it."""
    return [
        (stack.plane_of(plane, body.frame), body)
        for plane, frame in enumerate(stack.frames)
        for own in polar_bodies(frame)
        for body in own
    ]


def read_boxes(stack: ResultStack[Oocytes], edit: ShapeEdit) -> list[Correction]:
    """Reject a deleted box and confirm a drawn one. A moved one is both, and takes its outline along."""
    gone, new = ([(plane, _sides(shape)) for plane, shape in shapes] for shapes in changed_shapes(stack, edit))
    corrections = [box_correction(stack.frames[plane].place, box, REJECTED) for plane, box in gone]
    taken = [
        body
        for plane, body in (placed_bodies(stack) if gone else [])
        if any(plane == own and np.allclose(body.box, box) for own, box in gone)
    ]
    for plane, box in new:
        if (box[2:] - box[:2]).min() < _LEAST_BOX:
            continue
        outline = None
        if found := stack.find_with_part_at(plane, _middle(box)):
            own_plane, row = found
            frame = stack.frames[own_plane]
            outline = _outline_in(stack, edit, plane, box, found, taken if len(taken) == len(new) else [])
            if frame.reviewed[row] in NOT_WHOLE:
                corrections.append(frame.label_correction(row, ""))
        corrections.append(box_correction(stack.frames[plane].place, box.tolist(), CONFIRMED, outline))
    return corrections


def _outline_in(
    stack: ResultStack[Oocytes], edit: ShapeEdit, plane: int, box: Floats, cell: tuple[int, int], moved: Sequence[Body]
) -> Floats | None:
    """Outline a box in a `plane`, beside the `cell` of some plane and row. It may be a `moved` body's."""
    own_plane, row = cell
    cells = stack.frames[own_plane].cells
    earlier = min(moved, key=lambda body: float(length_of(body.centre - _middle(box))), default=None)
    carried = fitted_into(earlier.outline, box) if earlier else None
    if earlier and length_of(earlier.centre - _middle(box)) < SAME_BODY * cells.radii[row]:
        return carried
    pixels = edit.read_plane(plane)
    if pixels is None:
        return carried
    membrane = Membrane.through(cells.outlines[row] + cells.drift_to(row, stack.frames[plane].place.frame))
    traced = traced_in(Ring(Pyramid(to_grey(pixels)), membrane), box, stack.analysis.settings.as_published)
    return carried if traced is None else traced


def traced_in(ring: Ring, box: Floats, as_published: bool) -> Floats | None:
    """Trace the polar body that a person says is in a box.

    Parameters
    ----------
    ring : Ring
        The cell's surroundings.
    box : (4,) float array
        Top, left, bottom and right.
    as_published : bool
        Whether the patch itself is binarised, and not the network's map of it.

    Returns
    -------
    (BODY_VERTICES, 2) float array or None
        As (y, x). None unless something is found that about fills the box.
    """
    column, _ = ring.position_of(_middle(box))
    outline = paper.outline_in_patch(ring, column) if as_published else _outline_in_map(ring, column, box)
    if outline is None:
        return None
    own = _sides(outline)
    shared = np.prod(np.maximum(np.minimum(own[2:], box[2:]) - np.maximum(own[:2], box[:2]), 0))
    union = np.prod(own[2:] - own[:2]) + np.prod(box[2:] - box[:2]) - shared
    return outline if shared >= _LEAST_FIT * union else None


def _outline_in_map(ring: Ring, column: int, box: Floats) -> Floats | None:
    """Binarise the network's map of polar bodies within a box."""
    window = paper.patch_window(column)
    grid = np.stack(ring.grid, axis=-1)
    is_in_box = ((box[:2] <= grid) & (grid <= box[2:])).all(axis=-1)
    logits = np.where(is_in_box, cv2.resize(RingMaps.from_strip(ring.strip).body, (COLUMNS, ROWS)), -np.inf)
    logits = logits[:, window % COLUMNS]
    peak = paper.middle_of(logits).max()
    if peak < _LEAST_LOGIT:
        return None
    return paper.outline_of_middle_piece(ring, window, logits > min(0, peak - _WEAK_BODY_DROP), logits)


def _sides(points: Floats) -> Floats:
    """Give the top, left, bottom and right of (points, 2) places."""
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def _middle(box: Floats) -> Floats:
    return (box[:2] + box[2:]) / 2
