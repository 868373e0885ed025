"""The user's corrections, and their replay over the detected cells.

A correction refers to a position in an image and not to a label, so it still applies after a new segmentation.
"""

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
    """One correction to the cell at a position, or to one of that cell's parts.

    Attributes
    ----------
    kind : {"label", "class", "tag", "untag", "body", "outline", "erase", "cut", "join"}
        - `label`: the cell has the class `value`, or is `rejected`. An empty value restores the automatic result.
        - `class`: the cell has the class `value`. Oocytes use this, because their `label` has another meaning.
        - `tag`, `untag`: add or remove the defect tag `value`.
        - `body`: the part in `box` is `confirmed` or `rejected`. It may also have an `outline`.
        - `outline`: the cell or part has this `outline`.
        - `erase`: remove the cell or part.
        - `cut`: from this frame on, the track belongs to another object.
        - `join`: the track continues as the track at `other`.
    file : str
        The file's name in the tables.
    frame : int
        The frame's number in that file.
    y, x : float
        A point inside the cell or part.
    part : str
        The name of the part, or `WHOLE_CELL`.
    value : str
        See `kind`.
    box : tuple of float
        Top, left, bottom and right.
    outline : tuple of (y, x)
        The vertices.
    other : tuple of float
        A frame, and the y and x of a point in it.
    label : int
        The label for a drawn cell, which is used unless another cell has it.
    number : int
        The sequence number from the journal. Later corrections have higher numbers.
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
        """Whether it adds a cell, which has to be measured in the image."""
        return self.kind == "outline" and self.part == WHOLE_CELL

    def row_in(self, cells: Cells) -> int | None:
        """Return the row of the cell that it refers to, or None."""
        if self.part == WHOLE_CELL:
            return cells.row_at(self.y, self.x)
        return cells.row_with_part_at(self.y, self.x)


FileCorrections = Mapping[int, Sequence[Correction]]
"""The corrections to each frame of one file, oldest first."""


def reshaping_numbers(corrections: FileCorrections) -> tuple[int, ...]:
    """Return the sorted numbers of the corrections that draw or erase."""
    return tuple(sorted(each.number for own in corrections.values() for each in own if each.kind in _RESHAPING))


def last_labels(cells: Cells, corrections: Sequence[Correction], part: str = WHOLE_CELL, kind: Kind = "label") -> Texts:
    """Return the (cells,) latest label that the user gave each cell or its named part, or "" if there is none.

    The `corrections` are those of one frame, oldest first. Only those of the given `kind` are used.
    """
    labels = np.full(len(cells), "", dtype=object)
    for correction in corrections:
        if correction.kind == kind and correction.part == part:
            row = correction.row_in(cells)
            if row is not None:
                labels[row] = correction.value
    return labels


def tags_of(cells: Cells, corrections: Sequence[Correction]) -> list[tuple[str, ...]]:
    """Return each cell's sorted defect tags, given its frame's corrections, oldest first."""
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
    """Return one frame's stored cells, with a new cell for each drawn outline that is not yet among them.

    `measure` turns (cells, vertices, 2) outlines into cells.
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
    """Apply one frame's drawing and erasing, oldest first, and return the remaining cells with their corrected parts.

    `stored` holds the detected cells and every cell that was ever drawn in the frame. It is not changed, so undoing
    a correction restores a cell.
    """
    reshaping = [correction for correction in corrections if correction.reshapes]
    if not reshaping and (stored.drawn_by == NOT_DRAWN).all():
        return stored
    cells = _replay_whole_cells(stored, [correction for correction in reshaping if correction.part == WHOLE_CELL])
    # Find all rows first, because replacing a part creates new cells, whose cache of point lookups is empty.
    for row, correction in [(each.row_in(cells), each) for each in reshaping if each.part != WHOLE_CELL]:
        if row is not None:
            outlines = [np.array(correction.outline, np.float32)] if correction.outline else []
            cells = cells.with_parts(
                row, correction.part, [Part(correction.part, each, is_drawn=True) for each in outlines]
            )
    return cells


def _replay_whole_cells(stored: CellsType, corrections: Sequence[Correction]) -> CellsType:
    is_present = stored.drawn_by == NOT_DRAWN
    labels = stored.labels.copy()
    drawn_rows = {int(stored.drawn_by[row]): row for row in np.flatnonzero(~is_present).tolist()}
    for correction in corrections:
        if correction.kind == "erase":
            erased = next((row for row in stored.rows_at(correction.y, correction.x) if is_present[row]), None)
            if erased is not None:
                is_present[erased] = False
        elif (row := drawn_rows.get(correction.number)) is not None:
            # A later segmentation may find the cell that the user had to draw.
            outline = stored.outlines[row]
            is_near = ((outline.min(axis=0) <= stored.centres) & (stored.centres <= outline.max(axis=0))).all(axis=1)
            for other in np.flatnonzero(is_near & is_present):
                is_present[other] = row not in stored.rows_at(*stored.centres[other])
            if not labels[row] or labels[row] in labels[is_present]:
                labels[row] = labels.max() + 1
            is_present[row] = True

    present_rows = np.flatnonzero(is_present)
    return replace(stored, labels=labels)[present_rows[np.argsort(labels[present_rows])]]


def unmatched_corrections(frames: Sequence[Cells], corrections: FileCorrections) -> list[Correction]:
    """Return the corrections whose cell is absent from a file's `frames` after `replay`.

    Such corrections are kept, and apply again if the cell returns.
    """
    lost = []
    for frame, own in corrections.items():
        for correction in own:
            needs_a_cell = correction.value or correction.part != WHOLE_CELL
            if needs_a_cell and (frame >= len(frames) or correction.row_in(frames[frame]) is None):
                lost.append(correction)
    return lost


def group_by_cell_frame(stored: dict[int, Cells], corrections: Sequence[Correction]) -> dict[int, list[Correction]]:
    """Group the corrections of a focal stack by the frame that holds their cell, oldest first.

    `stored` holds each frame's detected cells and every cell that was ever drawn in it. A correction's own `frame`
    remains the one in which it was made, so it still applies if another plane is later chosen as the sharpest.
    """
    by_frame: dict[int, list[Correction]] = {frame: [] for frame in stored}
    cells = {frame: replay(own, ()) for frame, own in stored.items()}

    def reshape(frame: int, correction: Correction) -> None:
        by_frame[frame].append(correction)
        cells[frame] = replay(stored[frame], by_frame[frame])

    # Drawing and erasing apply to the cells that existed at the time. All other corrections apply to the final cells.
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
        by_frame[_frame_of_cell(correction, cells)].append(correction)
    return {frame: sorted(own, key=lambda each: each.number) for frame, own in by_frame.items() if own}


def _frame_of_cell(correction: Correction, cells: dict[int, Cells]) -> int:
    """Return the frame that holds a correction's cell, or the correction's own frame if there is no such cell."""
    own = cells[correction.frame]
    if correction.part == WHOLE_CELL and correction.row_in(own) is not None:
        return correction.frame
    frames = np.repeat(list(cells), [len(each) for each in cells.values()])
    row = correction.row_in(type(own).joined(list(cells.values())))
    return correction.frame if row is None else int(frames[row])


def _erasures_under(drawing: Correction, cells: dict[int, Cells]) -> list[tuple[int, Correction]]:
    """Return erasures for the cells that a drawn cell covers in other planes, which would otherwise count twice."""
    drawn = Cells.from_outlines(np.array([drawing.outline]))
    erasures = []
    for frame, own in cells.items():
        for row, centre in enumerate(own.centres):
            if frame != drawing.frame and drawn.row_at(*centre) is not None:
                y, x = own.inner_point(row).tolist()
                erasures.append((frame, Correction("erase", drawing.file, drawing.frame, y, x, number=drawing.number)))
    return erasures
