"""What a person said about a picture. A correction is tied to a place, so that it outlives any segmentation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from napari_gametes.core.cells import NOT_DRAWN, Cells, CellsType
from napari_gametes.core.parts import Part
from napari_gametes.vision.arrays import Floats, Texts

CONFIRMED = "confirmed"
WHOLE_CELL = ""
_RESHAPING = ("outline", "erase")
Kind = Literal["label", "class", "tag", "untag", "body", "outline", "erase", "cut", "join"]


@dataclass(frozen=True)
class Correction:
    """One thing that a person said about the cell at a place, or about one of its parts.

    Attributes
    ----------
    kind : {"label", "class", "tag", "untag", "body", "outline", "erase", "cut", "join"}
        - `label`: it is of the class `value`, or `rejected`. An empty value gives it back to the machine.
        - `class`: it is of the class `value`, where its `label` says something else, as an oocyte's does.
        - `tag`, `untag`: it has the defect `value`, or has it no longer.
        - `body`: the part in `box` is `confirmed` or `rejected`. It may have an `outline` too.
        - `outline`: it has this `outline`.
        - `erase`: it is gone.
        - `cut`: its track is another object's from this frame on.
        - `join`: its track goes on as the one at `other`.
    file : str
        As in the tables.
    frame : int
        In that file.
    y, x : float
        A point in the cell, or in the part.
    part : str
        The name of the part that is meant, or `WHOLE_CELL`.
    value : str
        See `kind`.
    box : tuple of float
        Top, left, bottom and right.
    outline : tuple of (y, x)
        The vertices.
    other : tuple of float
        A frame, and the y and x of a point in it.
    label : int
        The label that a drawn cell gets, where it is free.
    number : int
        Given by the journal: later corrections have higher numbers.
    """

    kind: Kind
    file: str
    frame: int
    y: float
    x: float
    part: str = WHOLE_CELL
    value: str = ""
    box: tuple[float, ...] = ()
    outline: tuple[tuple[float, float], ...] = ()
    label: int = 0
    number: int = 0
    other: tuple[float, ...] = ()

    @property
    def reshapes(self) -> bool:
        """Whether it draws or erases something, so that its cell must be measured again."""
        return self.kind in _RESHAPING

    @property
    def draws_a_cell(self) -> bool:
        """Whether it adds a cell, which has to be measured in the picture."""
        return self.kind == "outline" and self.part == WHOLE_CELL

    def row_in(self, cells: Cells) -> int | None:
        """Find the cell that it is about."""
        if self.part == WHOLE_CELL:
            return cells.row_at(self.y, self.x)
        return cells.row_with_part_at(self.y, self.x)


FileCorrections = Mapping[int, Sequence[Correction]]
"""The corrections to each frame of one file, oldest first."""


def reshaping_numbers(corrections: FileCorrections) -> tuple[int, ...]:
    """Return the sorted numbers of the corrections that draw or erase."""
    return tuple(sorted(each.number for own in corrections.values() for each in own if each.kind in _RESHAPING))


def last_labels(cells: Cells, corrections: Sequence[Correction], part: str = WHOLE_CELL, kind: Kind = "label") -> Texts:
    """Give a person's last word on each cell, or on one of its parts.

    Parameters
    ----------
    cells : Cells
        Of one frame.
    corrections : sequence of Correction
        To that frame, oldest first.
    part : str
        The part's name.
    kind : {"label", "class"}
        The corrections that count.

    Returns
    -------
    (cells,) text array
        Empty where nobody has said anything.
    """
    labels = np.full(len(cells), "", dtype=object)
    for correction in corrections:
        if correction.kind == kind and correction.part == part:
            row = correction.row_in(cells)
            if row is not None:
                labels[row] = correction.value
    return labels


def tags_of(cells: Cells, corrections: Sequence[Correction]) -> list[tuple[str, ...]]:
    """Give each cell's defect tags, in alphabetical order, from its frame's corrections, oldest first."""
    tags: dict[int, set[str]] = {}
    for correction in corrections:
        if correction.kind in ("tag", "untag") and (row := correction.row_in(cells)) is not None:
            own = tags.setdefault(row, set())
            if correction.kind == "tag":
                own.add(correction.value)
            else:
                own.discard(correction.value)
    return [tuple(sorted(tags[row])) if row in tags else () for row in range(len(cells))]


def with_drawn_cells(
    stored: CellsType, corrections: Sequence[Correction], measure: Callable[[Floats], CellsType]
) -> CellsType:
    """Add a measured cell for each drawn outline that the stored cells do not hold yet.

    Parameters
    ----------
    stored : Cells
        The machine's cells of one frame, and those drawn earlier.
    corrections : sequence of Correction
        To that frame.
    measure : callable
        From (cells, vertices, 2) outlines to cells.

    Returns
    -------
    Cells
    """
    groups = [stored]
    measured = set(stored.drawn_by.tolist())
    for correction in corrections:
        if correction.draws_a_cell and correction.number not in measured:
            drawn = measure(np.array([correction.outline]))
            labels = np.array([correction.label], np.int32)
            groups.append(replace(drawn, drawn_by=np.array([correction.number]), labels=labels))
    return type(stored).joined(groups) if len(groups) > 1 else stored


def replay(stored: CellsType, corrections: Sequence[Correction]) -> CellsType:
    """Apply a person's drawing and erasing. The stored cells stay, so that an undone correction brings one back.

    Parameters
    ----------
    stored : Cells
        The machine's cells of one frame, and every cell that was ever drawn in it.
    corrections : sequence of Correction
        To that frame, oldest first.

    Returns
    -------
    Cells
        Those that are there now, with their parts as corrected.
    """
    reshaping = [correction for correction in corrections if correction.reshapes]
    if not reshaping and (stored.drawn_by == NOT_DRAWN).all():
        return stored
    cells = _replay_whole_cells(stored, [correction for correction in reshaping if correction.part == WHOLE_CELL])
    # All rows are found first, since each replaced part makes new cells, which have looked up no point yet.
    for row, correction in [(each.row_in(cells), each) for each in reshaping if each.part != WHOLE_CELL]:
        if row is not None:
            outlines = [np.array(correction.outline, np.float32)] if correction.outline else []
            cells = cells.with_parts(
                row, correction.part, [Part(correction.part, each, is_drawn=True) for each in outlines]
            )
    return cells


def _replay_whole_cells(stored: CellsType, corrections: Sequence[Correction]) -> CellsType:
    is_there = stored.drawn_by == NOT_DRAWN
    labels = stored.labels.copy()
    drawn_rows = {int(stored.drawn_by[row]): row for row in np.flatnonzero(~is_there).tolist()}
    for correction in corrections:
        if correction.kind == "erase":
            erased = next((row for row in stored.rows_at(correction.y, correction.x) if is_there[row]), None)
            if erased is not None:
                is_there[erased] = False
        elif (row := drawn_rows.get(correction.number)) is not None:
            # A later segmentation may find the cell that the user had to draw.
            outline = stored.outlines[row]
            is_near = ((outline.min(axis=0) <= stored.centres) & (stored.centres <= outline.max(axis=0))).all(axis=1)
            for other in np.flatnonzero(is_near & is_there):
                is_there[other] = row not in stored.rows_at(*stored.centres[other])
            if not labels[row] or labels[row] in labels[is_there]:
                labels[row] = labels.max() + 1
            is_there[row] = True

    rows_there = np.flatnonzero(is_there)
    return replace(stored, labels=labels)[rows_there[np.argsort(labels[rows_there])]]


def unplaced(frames: Sequence[Cells], corrections: FileCorrections) -> list[Correction]:
    """List the corrections whose cell is not there now. They are kept, and apply again if it comes back.

    Parameters
    ----------
    frames : sequence of Cells
        Each frame of one file, after `replay`.
    corrections : FileCorrections
        To that file.

    Returns
    -------
    list of Correction
    """
    lost = []
    for frame, own in corrections.items():
        for correction in own:
            needs_a_cell = correction.value or correction.part != WHOLE_CELL
            if needs_a_cell and (frame >= len(frames) or correction.row_in(frames[frame]) is None):
                lost.append(correction)
    return lost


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
