"""Bring one picture's labelled cells in step with what a person has said about it."""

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
    """Give the rows of the cells that a person gave a class, and that can be learned from."""
    return np.flatnonzero((frame.given_classes != "") & frame.cells.learnable)


def updated_cells(
    stored: Sequence[LabelledCell],
    frame: ScoredFrame[Any],
    history: Sequence[Correction],
    read_picture: Callable[[], Picture],
) -> list[LabelledCell]:
    """Work out what the store should hold of one picture.

    Parameters
    ----------
    stored : sequence of LabelledCell
        What it holds. One stays although this analysis has no cell there, as with another region or finder.
        So does one that was labelled on another machine, until a person here says something else of it.
    frame : ScoredFrame
        The picture's cells now.
    history : sequence of Correction
        All that were ever made to it, undone ones too.
    read_picture : callable
        Called only if a cell has to be cut.

    Returns
    -------
    list of LabelledCell
        From the top down. One that has not changed is the same object as in `stored`.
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
        place = Cells.from_outlines(other.outline[None])
        if _is_among(place, labelled):
            pixel_size = pixel_size or other.example.picture.pixel_size  # only outlined anew
        elif class_name := _class_now(place, other.example.class_name, frame, history):
            cells.append(_with_label(other, class_name, pixel_size))
    if new_rows:
        new = labelled[np.array(new_rows)]
        picture = replace(read_picture(), pixel_size=pixel_size)
        examples = frame.analysis.cut_examples(picture, new, [classes[row] for row in new_rows])
        cells += [LabelledCell(*cell) for cell in zip(examples, new.outlines, strict=True)]
    return sorted(cells, key=lambda cell: cell.outline.min(axis=0).tolist())


def _with_label(cell: LabelledCell, class_name: str, pixel_size: float | None) -> LabelledCell:
    """Give a cell a class and a pixel size in µm. Where none is known now, it keeps its own."""
    example = cell.example
    pixel_size = pixel_size or example.picture.pixel_size
    if (class_name, pixel_size) == (example.class_name, example.picture.pixel_size):
        return cell
    return replace(cell, example=replace(example.with_pixel_size(pixel_size), class_name=class_name))


def _is_among(place: Cells, cells: Cells) -> bool:
    """Tell whether one stored cell and any of some others hold either's middle."""
    if cells.row_at(*place.inner_point(0)) is not None:
        return True
    return any(place.row_at(*centre) is not None for centre in cells.centres)


def _class_now(place: Cells, stored_class: str, frame: ScoredFrame[Any], history: Sequence[Correction]) -> str:
    """Give the class of one stored cell that has no labelled cell in its place now. Empty if it has to go."""
    kind = frame.analysis.class_kind
    is_erased = _any_within(place, frame.corrections, "erase")
    if is_erased or last_labels(place, frame.corrections)[0] == REJECTED:
        return ""
    if not _any_within(place, history, kind):
        return stored_class
    return str(last_labels(place, frame.corrections, kind=kind)[0])


def _any_within(place: Cells, corrections: Sequence[Correction], kind: str) -> bool:
    """Tell whether any correction of a kind is about one whole cell."""
    of_kind = (each for each in corrections if each.kind == kind and each.part == WHOLE_CELL)
    return any(each.row_in(place) is not None for each in of_kind)
