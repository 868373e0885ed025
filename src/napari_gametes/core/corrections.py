"""What a person said about a picture. A correction is tied to a place, so that it outlives any segmentation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from napari_gametes.core.cells import Cells
from napari_gametes.vision.arrays import Array

REJECTED = "rejected"
CONFIRMED = "confirmed"
NO_POLAR_BODY = "no polar body visible"
C = TypeVar("C", bound=Cells)


@dataclass(frozen=True)
class Correction:
    """One of:

    - `label`: the cell at (y, x) is of the class `value`, or `rejected`; an empty value gives it back to the machine
    - `body`: the polar body in `box` (top, left, bottom, right) is `confirmed` or `rejected`
    - `outline`: there is a cell with this `outline`, and with the label `label` where that is free
    - `erase`: the cell at (y, x) is gone
    """

    kind: Literal["label", "body", "outline", "erase"]
    file: str
    frame: int
    y: float
    x: float
    value: str = ""
    box: tuple[float, ...] = ()
    outline: tuple[tuple[float, float], ...] = ()
    label: int = 0
    number: int = 0


def labels_for(cells: Cells, corrections: Sequence[Correction]) -> list[str]:
    """A person's last word on each cell, or an empty string."""
    labels = [""] * len(cells)
    for correction in corrections:
        if correction.kind == "label" and (row := cells.row_at(correction.y, correction.x)) is not None:
            labels[row] = correction.value
    return labels


def with_drawn(stored: C, corrections: Sequence[Correction], measure: Callable[[Array], C]) -> C:
    """`stored`, plus a measured cell for each drawn outline that it does not hold yet."""
    parts = [stored]
    for correction in corrections:
        if correction.kind == "outline" and correction.number not in stored.drawn_by:
            drawn = measure(np.array(correction.outline)[None])
            parts.append(
                replace(drawn, drawn_by=np.array([correction.number]), labels=np.array([correction.label], np.int32))
            )
    return type(stored).joined(parts) if len(parts) > 1 else stored


def standing(stored: C, corrections: Sequence[Correction]) -> C:
    """The cells that stand once the drawing and erasing is replayed.

    Undoing a correction brings the earlier cell back.
    """
    stands, labels = stored.drawn_by == 0, stored.labels.copy()
    if stands.all() and not corrections:
        return stored
    for correction in corrections:
        rows = np.flatnonzero(stands)
        drawn = np.flatnonzero(stored.drawn_by == correction.number)[:1]
        if correction.kind == "erase" and (row := stored[rows].row_at(correction.y, correction.x)) is not None:
            stands[rows[row]] = False
        elif correction.kind == "outline" and len(drawn):
            # A later segmentation may find the cell that a person had to draw.
            stands[[row for row in rows if stored[drawn].row_at(*stored.centres[row]) is not None]] = False
            if not labels[drawn[0]] or labels[drawn[0]] in labels[stands]:
                labels[drawn] = labels.max() + 1
            stands[drawn] = True
    rows = np.flatnonzero(stands)
    return replace(stored, labels=labels)[rows[np.argsort(labels[rows])]]
