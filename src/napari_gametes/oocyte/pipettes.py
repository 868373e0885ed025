"""The pipettes at an oocyte, and the corrections that are made by editing their lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from napari_gametes.core.cells import POINT_DECIMALS, Cells
from napari_gametes.core.corrections import Correction
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.core.parts import Part
from napari_gametes.core.stack import ResultStack
from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.study.corrections.edits import changed_shapes
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of, unit_vector

HOLDING = "holding"
INJECTION = "injection"
PIPETTE_KINDS = (HOLDING, INJECTION)
PIPETTE_PARTS = {f"{kind} pipette": kind for kind in PIPETTE_KINDS}
"""The kind of pipette for each name of a part. Such a part runs from the tip to a point on the shaft."""

# Set by hand, in cell radii: from how far up the shaft, and how far to each side, a pipette hides a polar body.
# An enucleation brings the needle's tip to the body, and a little into it.
_HIDDEN = {HOLDING: (-0.2, 0.4), INJECTION: (0.35, 0.25)}
_IN_A_DENT = 0.9  # from the cell's centre
_MIN_LINE = 1  # pixels; a shorter line is a stray click


@dataclass(frozen=True, eq=False)
class Pipette:
    """A pipette in an image.

    Attributes
    ----------
    kind : str
        One of `PIPETTE_KINDS`.
    tip : (2,) float array
        As (y, x). That of a holding pipette is the middle of its mouth.
    angle : float
        The direction in which its shaft runs from the tip, in radians clockwise from 3 o'clock.
    score : float
        The probability that it is there. NaN if no network found it.
    """

    kind: str
    tip: Floats
    angle: float
    score: float = np.nan

    @classmethod
    def from_part(cls, part: Part) -> Self:
        """Read a pipette from one of the `PIPETTE_PARTS`."""
        tip, shaft = part.points[[0, -1]].astype(float)
        return cls(PIPETTE_PARTS[part.name], tip, float(angle_of(shaft - tip)), part.score)

    def as_part(self, length: float) -> Part:
        """Return a part that shows `length` pixels of the shaft."""
        points = np.array([self.tip, self.tip + unit_vector(self.angle) * length], np.float32)
        return Part(f"{self.kind} pipette", points, self.score)

    def along_and_across(self, points: Floats) -> tuple[Floats, Floats]:
        """Return how far (..., 2) points lie up the shaft from the tip, and how far from its axis, in pixels."""
        axis = unit_vector(self.angle)
        along = (points - self.tip) @ axis
        return along, length_of(points - self.tip - along[..., None] * axis)

    def hides(self, point: Floats, cell: Membrane) -> bool:
        """Test whether something at a (y, x) point is this pipette's own doing, and so no polar body.

        That is the holder's mouth and what it has drawn in, or the needle's shaft and the place where it enters.
        """
        along, across = self.along_and_across(point)
        from_tip, half_width = _HIDDEN[self.kind]
        if length_of(point - cell.centre) < _IN_A_DENT * cell.radius:  # where the membrane folds around the tip
            from_tip, half_width = min(from_tip, 0), _HIDDEN[HOLDING][1]
        return bool(along > from_tip * cell.radius and across < half_width * cell.radius)

    def line_to_border(self, shape: tuple[int, int]) -> Floats:
        """Return the (2, 2) ends of its axis in an image of this height and width, the tip first."""
        axis = unit_vector(self.angle)
        room = np.where(axis > 0, np.array(shape) - 1 - self.tip, self.tip) / np.maximum(np.abs(axis), 1e-9)
        return np.array([self.tip, self.tip + axis * max(room.min(), 1)]).round(POINT_DECIMALS)


def pipettes_of(cells: Cells) -> list[Pipette]:
    """List a frame's pipettes, at most one of each kind. Each is stored as a part of the cell nearest to it."""
    found = []
    for name in PIPETTE_PARTS:
        parts = [part for own in cells.parts for part in own if part.name == name]
        if parts:
            found.append(Pipette.from_part(max(parts, key=lambda part: np.inf if part.is_drawn else part.score)))
    return found


def needle_of(cells: Cells) -> Pipette | None:
    """Return a frame's injection pipette, if it has one."""
    return next((pipette for pipette in pipettes_of(cells) if pipette.kind == INJECTION), None)


def pipette_edits_to_corrections(stack: ResultStack[Any], edit: ShapeEdit) -> list[Correction]:
    """Turn moved, deleted and drawn lines into corrections.

    A new line is the kind that its frame lacks, and the holding pipette first. Its tip is the end nearer to a cell.
    """
    deleted, added = changed_shapes(stack, edit)
    corrections = []
    for plane in sorted({plane for plane, _ in [*deleted, *added]}):
        frame = stack.frames[plane]
        shown = pipettes_of(frame.cells)
        freed = [_nearest(shown, line[0]) for own, line in deleted if own == plane and shown]
        missing = [kind for kind in PIPETTE_KINDS if all(each.kind != kind for each in shown)]
        drawn: dict[str, Floats | None] = dict.fromkeys(each.kind for each in freed)
        for line in (line[[0, -1]] for own, line in added if own == plane and len(frame.cells)):
            if length_of(line[1] - line[0]) < _MIN_LINE:
                continue
            if freed:
                freed.remove(moved := _nearest(freed, line[0]))
                drawn[moved.kind] = line
                continue
            line = line[length_of(line[:, None] - frame.cells.centres).min(axis=1).argsort()]
            drawn[missing.pop(0) if missing else _nearest(shown, line[0]).kind if shown else INJECTION] = line
        corrections += [each for kind, line in drawn.items() for each in _replace_pipette(frame, kind, line)]
    return corrections


def _nearest(pipettes: Sequence[Pipette], point: Floats) -> Pipette:
    return min(pipettes, key=lambda pipette: float(length_of(pipette.tip - point)))


def _replace_pipette(frame: ScoredFrame[Any], kind: str, line: Floats | None) -> list[Correction]:
    """Erase a kind of pipette from every cell that has it, and give any new (2, 2) line to the nearest cell."""
    cells, name = frame.cells, f"{kind} pipette"
    owners = [row for row in range(len(cells)) if cells.parts_named(row, name)]
    corrections = [frame.place.correction("erase", cells.inner_point(row), part=name) for row in owners]
    if line is not None:
        at = cells.inner_point(int(length_of(cells.centres - line[0]).argmin()))
        ends = tuple(map(tuple, line.round(POINT_DECIMALS).tolist()))
        corrections.append(frame.place.correction("outline", at, part=name, outline=ends))
    return corrections
