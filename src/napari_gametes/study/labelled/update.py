"""Bring one image's stored cells up to date with the user's corrections."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_gametes.core.cells import REJECTED, Cells
from napari_gametes.core.corrections import WHOLE_CELL, Correction, last_labels
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.picture import Picture
from napari_gametes.study.labelled.store import LabelledCell
from napari_gametes.vision.arrays import Integers


def labelled_rows(frame: ScoredFrame[Any]) -> Integers:
    """Return the rows of the cells that the user has given a class and that are suitable for training."""
    return np.flatnonzero((frame.given_classes != "") & frame.cells.usable_for_training)


def updated_cells(
    stored: Sequence[LabelledCell],
    frame: ScoredFrame[Any],
    history: Sequence[Correction],
    read_picture: Callable[[], Picture],
) -> list[LabelledCell]:
    """Return the cells that the store should have for one image, from top to bottom.

    Parameters
    ----------
    stored : sequence of LabelledCell
        The cells that it has now. Unchanged ones are returned as the same objects. A cell stays even if this analysis
        did not find it, as with another region or finder. A cell that was labelled on another computer stays until it
        is corrected on this one.
    frame : ScoredFrame
        The image's current cells.
    history : sequence of Correction
        All corrections that were ever made to the image, including undone ones.
    read_picture : callable
        Called only if a cell has to be cropped.
    """
    rows = labelled_rows(frame)
    labelled = frame.cells[rows]
    classes = frame.given_classes[rows].tolist()
    pixel_size = frame.place.pixel_size

    by_outline = {cell.outline.tobytes(): cell for cell in stored}
    cells = []
    new_rows = []
    for row, class_name in enumerate(classes):
        known = by_outline.pop(labelled.outlines[row].tobytes(), None)
        if known is None:
            new_rows.append(row)
        else:
            cells.append(_with_label(known, class_name, pixel_size))
    for other in by_outline.values():
        stored_cell = Cells.from_outlines(other.outline[None])
        if _overlaps_any(stored_cell, labelled):
            pixel_size = pixel_size or other.example.picture.pixel_size  # the same cell with a new outline
        elif class_name := _current_class(stored_cell, other.example.class_name, frame, history):
            cells.append(_with_label(other, class_name, pixel_size))
    if new_rows:
        new = labelled[np.array(new_rows)]
        picture = replace(read_picture(), pixel_size=pixel_size)
        examples = frame.analysis.crop_examples(picture, new, [classes[row] for row in new_rows])
        cells += [LabelledCell(*cell) for cell in zip(examples, new.outlines, strict=True)]
    return sorted(cells, key=lambda cell: cell.outline.min(axis=0).tolist())


def _with_label(cell: LabelledCell, class_name: str, pixel_size: float | None) -> LabelledCell:
    """Return the cell with a class and a pixel size in µm. If the pixel size is None, it keeps its own."""
    example = cell.example
    pixel_size = pixel_size or example.picture.pixel_size
    if (class_name, pixel_size) == (example.class_name, example.picture.pixel_size):
        return cell
    return replace(cell, example=replace(example.with_pixel_size(pixel_size), class_name=class_name))


def _overlaps_any(stored_cell: Cells, cells: Cells) -> bool:
    """Return whether a stored cell contains the centre of any of `cells`, or any of them contains its centre."""
    if cells.row_at(*stored_cell.inner_point(0)) is not None:
        return True
    return any(stored_cell.row_at(*centre) is not None for centre in cells.centres)


def _current_class(
    stored_cell: Cells, stored_class: str, frame: ScoredFrame[Any], history: Sequence[Correction]
) -> str:
    """Return the class of a stored cell that no labelled cell overlaps now, or "" if it must be removed."""
    kind = frame.analysis.class_kind
    is_erased = _has_correction(stored_cell, frame.corrections, "erase")
    if is_erased or last_labels(stored_cell, frame.corrections)[0] == REJECTED:
        return ""
    if not _has_correction(stored_cell, history, kind):
        return stored_class
    return str(last_labels(stored_cell, frame.corrections, kind=kind)[0])


def _has_correction(stored_cell: Cells, corrections: Sequence[Correction], kind: str) -> bool:
    """Return whether any correction of this kind applies to the stored cell as a whole."""
    of_kind = (each for each in corrections if each.kind == kind and each.part == WHOLE_CELL)
    return any(each.row_in(stored_cell) is not None for each in of_kind)
