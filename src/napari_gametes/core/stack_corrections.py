"""A focal stack holds each cell in one plane, and a person may correct it in any."""

from collections.abc import Sequence

import numpy as np

from napari_gametes.core.cells import Cells
from napari_gametes.core.corrections import WHOLE_CELL, Correction, replay


def corrections_by_cell(stored: dict[int, Cells], corrections: Sequence[Correction]) -> dict[int, list[Correction]]:
    """Hand each correction of a focal stack to the plane that holds its cell.

    The journal keeps it with the plane in which it was made, so it outlives another choice of the sharpest plane.

    Parameters
    ----------
    stored : dict of int to Cells
        For each frame of the stack, the machine's cells and every cell that was ever drawn in it.
    corrections : sequence of Correction
        To all of these frames.

    Returns
    -------
    dict of int to list of Correction
        For each frame, oldest first. Their own `frame` still says where they were made.
    """
    handed: dict[int, list[Correction]] = {frame: [] for frame in stored}
    cells = {frame: replay(own, ()) for frame, own in stored.items()}

    def reshape(frame: int, correction: Correction) -> None:
        handed[frame].append(correction)
        cells[frame] = replay(stored[frame], handed[frame])

    # What is drawn or erased depends on the cells of its time, and all else on those that are left in the end.
    others = []
    for correction in sorted(corrections, key=lambda each: each.number):
        if correction.draws_a_cell:
            for frame, erasure in _erasures_under(correction, cells):
                reshape(frame, erasure)
            reshape(correction.frame, correction)
        elif correction.reshapes and correction.part == WHOLE_CELL:
            reshape(_frame_of_cell(correction, cells), correction)
        else:
            others.append(correction)
    for correction in others:
        handed[_frame_of_cell(correction, cells)].append(correction)
    return {frame: sorted(own, key=lambda each: each.number) for frame, own in handed.items() if own}


def _frame_of_cell(correction: Correction, cells: dict[int, Cells]) -> int:
    """Find the frame of the cell that a correction is about, or else give that in which it was made."""
    own = cells[correction.frame]
    if correction.part == WHOLE_CELL and correction.row_in(own) is not None:
        return correction.frame
    frames = np.repeat(list(cells), [len(each) for each in cells.values()])
    row = correction.row_in(type(own).joined(list(cells.values())))
    return correction.frame if row is None else int(frames[row])


def _erasures_under(drawing: Correction, cells: dict[int, Cells]) -> list[tuple[int, Correction]]:
    """Take away the cells that a drawn one covers in other planes, or it would count twice."""
    drawn = Cells.from_outlines(np.array([drawing.outline]))
    erasures = []
    for frame, own in cells.items():
        for row, centre in enumerate(own.centres):
            if frame != drawing.frame and drawn.row_at(*centre) is not None:
                y, x = own.inner_point(row).tolist()
                erasures.append((frame, Correction("erase", drawing.file, drawing.frame, y, x, number=drawing.number)))
    return erasures
