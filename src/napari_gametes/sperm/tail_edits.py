"""The flagella as paths that a person can edit, and those edits as corrections."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_gametes.core.cells import POINT_DECIMALS
from napari_gametes.core.corrections import Correction
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.core.stack import ResultStack
from napari_gametes.sperm.findings import NO_HEAD
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts.names import FLAGELLUM
from napari_gametes.sperm.parts.paths import distances_along
from napari_gametes.study.edits import changed_shapes
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import length_of

# In head lengths; set by hand.
_NEAR_A_HEAD = 0.75  # from its outline, within which one end of a path must lie
_SHORTEST = 0.2  # a shorter path is a stray click


@dataclass(frozen=True, eq=False)
class TailPath:
    """One flagellum as it is shown: its head's `plane` and `row`, and its (vertices, 2) `points`."""

    plane: int
    row: int
    points: Floats


def tail_paths(stack: ResultStack[Heads]) -> list[TailPath]:
    """List the flagella. The machine's have every other point, which is few enough to edit by hand."""
    return [
        TailPath(plane, row, part.points if part.is_drawn else np.vstack([part.points[:-1:2], part.points[-1]]))
        for plane, frame in enumerate(stack.frames)
        for row, parts in enumerate(frame.cells.parts)
        for part in parts
        if part.name == FLAGELLUM
    ]


def read_tails(stack: ResultStack[Heads], edit: ShapeEdit) -> list[Correction]:
    """Read the paths that were edited, deleted or drawn. A new one is that of the head at either of its ends."""
    gone, new = changed_shapes(stack, edit)
    corrections = []
    for path in tail_paths(stack) if gone else []:
        if any(plane == path.plane and np.array_equal(points, path.points) for plane, points in gone):
            corrections.append(_about_its_flagellum(stack.frames[path.plane], path.row, "erase"))
    for plane, points in new:
        corrections += _drawing(stack.frames[plane], points)
    return corrections


def _drawing(frame: ScoredFrame[Heads], points: Floats) -> list[Correction]:
    """Record a (vertices, 2) path from its head on. One without a head is kept, and the review says so."""
    heads = frame.cells
    rows = np.flatnonzero(~np.isin(frame.rows["status"], NO_HEAD))
    gaps = length_of(heads.outlines[rows, :, None] - points[[0, -1]]).min(axis=1) / heads.poses.lengths[rows, None]
    if not len(rows) or gaps.min() > _NEAR_A_HEAD:
        return [frame.place.correction("outline", points[0], part=FLAGELLUM, outline=_as_stored(points))]
    nearest, end = np.unravel_index(gaps.argmin(), gaps.shape)
    row = int(rows[nearest])
    if distances_along(points)[-1] < _SHORTEST * heads.poses.lengths[row]:
        return []
    return [_about_its_flagellum(frame, row, "outline", outline=_as_stored(points[::-1] if end else points))]


def _about_its_flagellum(frame: ScoredFrame[Heads], row: int, kind: Any, **details: Any) -> Correction:
    return frame.place.correction(kind, frame.cells.inner_point(row), part=FLAGELLUM, **details)


def _as_stored(points: Floats) -> tuple[tuple[float, float], ...]:
    return tuple(map(tuple, points.astype(float).round(POINT_DECIMALS).tolist()))
