"""Read a person's painting, drawing and typing in the layers as corrections."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_gametes.core.cells import POINT_DECIMALS, REJECTED
from napari_gametes.core.corrections import Correction
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.labels import EIGHT_CONNECTED
from napari_gametes.core.layers import ShapeEdit
from napari_gametes.core.lazy_stack import LazyStack
from napari_gametes.core.stack import ResultStack
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.geometry import area_and_centre, resample, trace_outline

_MIN_PIXELS = 12  # a smaller piece is a slip of the brush
_PAINTED_VERTICES = 96
_DRAWN_VERTICES = 288  # enough to keep the corners of a polygon
_ANY_LABEL = 0

PlacedShape = tuple[int, Floats]
"""A plane, and a shape's (vertices, 2) points in it."""


def painted(stack: ResultStack[Any], data: Any) -> list[Correction]:
    """Compare the labels layer with the results. Each separate piece of a changed label is a cell.

    Parameters
    ----------
    stack : ResultStack
        The results.
    data : ([planes,] height, width) int array or LazyStack
        The layer's data.

    Returns
    -------
    list of Correction
    """
    if isinstance(data, LazyStack):
        planes = data.edited
    else:
        planes = dict(enumerate(data if stack.has_planes else [data]))
    return [each for plane, mask in planes.items() for each in _painted_in(stack, plane, np.asarray(mask))]


def _painted_in(stack: ResultStack[Any], plane: int, now: Integers) -> list[Correction]:
    frame = stack.frames[plane]
    before = stack.mask(plane)
    changed = before != now
    changed_ids = sorted({*np.unique(before[changed]).tolist(), *np.unique(now[changed]).tolist()} - {0})
    rows = {cell_id: row for row, cell_id in enumerate(stack.ids[plane].tolist())}
    corrections = [erasing(frame, rows[cell_id]) for cell_id in changed_ids if cell_id in rows]
    for cell_id in changed_ids:
        if cell_id in rows:
            label = int(frame.cells.labels[rows[cell_id]])
        else:
            label = _ANY_LABEL if stack.has_planes else cell_id
        corrections += [drawing(frame, outline, label) for outline in _pieces(now == cell_id, before == cell_id)]
    return corrections


def _pieces(now: Booleans, before: Booleans) -> list[Floats]:
    """Outline each piece of a mask. That which is most of the old cell comes first, and so keeps its label."""
    numbered, _ = ndimage.label(now, EIGHT_CONNECTED)
    found = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(numbered), start=1):
        piece = numbered[rows, columns] == number
        if piece.sum() >= _MIN_PIXELS:
            kept_pixels = np.count_nonzero(piece & before[rows, columns])
            found.append((kept_pixels, trace_outline(piece, _PAINTED_VERTICES) + (rows.start, columns.start)))
    return [outline for _, outline in sorted(found, key=lambda item: -item[0])]


def typed(stack: ResultStack[Any], features: pd.DataFrame, shown: pd.DataFrame) -> list[Correction]:
    """Read the classes that were typed into the labels layer's `features`, over those that it was `shown` with."""
    corrections = []
    for column in stack.analysis.cell_table.columns:
        name = column.name
        is_comparable = column.takes_classes and name in features and len(features) == len(shown)
        if not is_comparable or features[name].equals(shown[name]):
            continue
        now = _as_classes(features[name])
        for index in np.flatnonzero(now != _as_classes(shown[name])):
            found = stack.find(int(shown["index"].iloc[index]))
            if found:
                plane, row = found
                frame = stack.frames[plane]
                is_rejected = now[index] == REJECTED
                corrections += (
                    [frame.label_correction(row, REJECTED)] if is_rejected else frame.class_corrections(row, now[index])
                )
    return corrections


def _as_classes(column: pd.Series) -> Any:
    return column.astype(object).fillna("").astype(str).str.strip().str.lower().to_numpy()


def changed_shapes(stack: ResultStack[Any], edit: ShapeEdit) -> tuple[list[PlacedShape], list[PlacedShape]]:
    """Give the shapes that went, and those that came. A shape that was moved or edited is both."""
    return _absent(stack, edit.before, edit.now), _absent(stack, edit.now, edit.before)


def _absent(stack: ResultStack[Any], shapes: Sequence[Floats], others: Sequence[Floats]) -> list[PlacedShape]:
    """List the shapes that are not among the others, as napari holds them: in 32 bits."""
    there = {np.asarray(shape, np.float32).tobytes() for shape in others}
    absent = []
    for shape in shapes:
        plane = round(float(shape[0][0])) if stack.has_planes else 0
        if np.asarray(shape, np.float32).tobytes() not in there and 0 <= plane < len(stack.frames):
            absent.append((plane, np.asarray(shape, float)[:, -2:]))
    return absent


def reshaped(stack: ResultStack[Any], edit: ShapeEdit) -> list[Correction]:
    """Read the cells' outlines that were edited, deleted or drawn in a shapes layer."""
    gone, new = changed_shapes(stack, with_round_ellipses(edit))
    corrections = []
    freed_labels = {}
    for plane, outline in gone:
        frame = stack.frames[plane]
        _, centre = area_and_centre(outline)
        row = frame.cells.row_at(*centre)
        if row is not None:
            corrections.append(erasing(frame, row))
            freed_labels[plane] = int(frame.cells.labels[row])
    for plane, outline in new:
        area, _ = area_and_centre(outline)
        if area >= _MIN_PIXELS:
            label = freed_labels.get(plane, _ANY_LABEL)
            corrections.append(drawing(stack.frames[plane], resample(outline, _DRAWN_VERTICES), label))
    return corrections


def with_round_ellipses(edit: ShapeEdit) -> ShapeEdit:
    """Make a copy in which every ellipse is a polygon."""
    shapes = zip(edit.now, edit.kinds, strict=True)
    return replace(edit, now=[around_ellipse(shape) if kind == "ellipse" else shape for shape, kind in shapes])


def around_ellipse(corners: Floats) -> Floats:
    """Turn the four corners by which napari holds an ellipse into a polygon."""
    angles = np.linspace(0, 2 * np.pi, _PAINTED_VERTICES, endpoint=False)[:, None]
    first_axis = (corners[1] - corners[0]) / 2
    second_axis = (corners[3] - corners[0]) / 2
    return corners.mean(axis=0) + np.cos(angles) * first_axis + np.sin(angles) * second_axis


def erasing(frame: ScoredFrame[Any], row: int) -> Correction:
    """Make the correction that takes one cell away."""
    return frame.place.correction("erase", frame.cells.inner_point(row))


def drawing(frame: ScoredFrame[Any], outline: Floats, label: int = _ANY_LABEL) -> Correction:
    """Make the correction that adds a cell with a (vertices, 2) outline."""
    _, centre = area_and_centre(outline)
    vertices = tuple(map(tuple, outline.astype(float).round(POINT_DECIMALS).tolist()))
    return frame.place.correction("outline", centre, outline=vertices, label=label)
