"""Convert the user's painting, drawing and typing in the layers to corrections."""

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


def corrections_from_labels(stack: ResultStack[Any], data: Any) -> list[Correction]:
    """Return the corrections for the changes in a labels layer's ([planes,] height, width) `data`.

    Each connected piece of a changed label becomes one cell.
    """
    if isinstance(data, LazyStack):
        planes = data.edited
    else:
        planes = dict(enumerate(data if stack.has_planes else [data]))
    return [each for plane, mask in planes.items() for each in _corrections_in_plane(stack, plane, np.asarray(mask))]


def _corrections_in_plane(stack: ResultStack[Any], plane: int, now: Integers) -> list[Correction]:
    frame = stack.frames[plane]
    before = stack.mask(plane)
    changed = before != now
    changed_ids = sorted({*np.unique(before[changed]).tolist(), *np.unique(now[changed]).tolist()} - {0})
    rows = {cell_id: row for row, cell_id in enumerate(stack.ids[plane].tolist())}
    corrections = [make_erase_correction(frame, rows[cell_id]) for cell_id in changed_ids if cell_id in rows]
    for cell_id in changed_ids:
        if cell_id in rows:
            label = int(frame.cells.labels[rows[cell_id]])
        else:
            label = _ANY_LABEL if stack.has_planes else cell_id
        corrections += [
            make_outline_correction(frame, outline, label)
            for outline in _outline_pieces(now == cell_id, before == cell_id)
        ]
    return corrections


def _outline_pieces(now: Booleans, before: Booleans) -> list[Floats]:
    """Outline each piece of a mask. The piece that overlaps the old cell most comes first, and keeps its label."""
    numbered, _ = ndimage.label(now, EIGHT_CONNECTED)
    found = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(numbered), start=1):
        piece = numbered[rows, columns] == number
        if piece.sum() >= _MIN_PIXELS:
            kept_pixels = np.count_nonzero(piece & before[rows, columns])
            found.append((kept_pixels, trace_outline(piece, _PAINTED_VERTICES) + (rows.start, columns.start)))
    return [outline for _, outline in sorted(found, key=lambda item: -item[0])]


def corrections_from_features(stack: ResultStack[Any], features: pd.DataFrame, shown: pd.DataFrame) -> list[Correction]:
    """Return the corrections for the classes in a labels layer's `features` that differ from those `shown`."""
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
    """Return the shapes that were removed and those that were added. A moved or edited shape is in both lists."""
    return _shapes_not_in(stack, edit.before, edit.now), _shapes_not_in(stack, edit.now, edit.before)


def _shapes_not_in(stack: ResultStack[Any], shapes: Sequence[Floats], others: Sequence[Floats]) -> list[PlacedShape]:
    """Return the shapes that are not among the `others`. They are compared in 32 bits, as napari stores them."""
    other_bytes = {np.asarray(shape, np.float32).tobytes() for shape in others}
    absent = []
    for shape in shapes:
        plane = round(float(shape[0][0])) if stack.has_planes else 0
        if np.asarray(shape, np.float32).tobytes() not in other_bytes and 0 <= plane < len(stack.frames):
            absent.append((plane, np.asarray(shape, float)[:, -2:]))
    return absent


def corrections_from_shapes(stack: ResultStack[Any], edit: ShapeEdit) -> list[Correction]:
    """Return the corrections for the cell outlines that were edited, deleted or drawn in a shapes layer."""
    removed, added = changed_shapes(stack, ellipses_as_polygons(edit))
    corrections = []
    freed_labels = {}
    for plane, outline in removed:
        frame = stack.frames[plane]
        _, centre = area_and_centre(outline)
        row = frame.cells.row_at(*centre)
        if row is not None:
            corrections.append(make_erase_correction(frame, row))
            freed_labels[plane] = int(frame.cells.labels[row])
    for plane, outline in added:
        area, _ = area_and_centre(outline)
        if area >= _MIN_PIXELS:
            label = freed_labels.get(plane, _ANY_LABEL)
            corrections.append(make_outline_correction(stack.frames[plane], resample(outline, _DRAWN_VERTICES), label))
    return corrections


def ellipses_as_polygons(edit: ShapeEdit) -> ShapeEdit:
    """Return a copy of an edit in which every ellipse is a polygon."""
    shapes = zip(edit.now, edit.kinds, strict=True)
    return replace(edit, now=[ellipse_to_polygon(shape) if kind == "ellipse" else shape for shape, kind in shapes])


def ellipse_to_polygon(corners: Floats) -> Floats:
    """Convert the four corners with which napari stores an ellipse to a (vertices, 2) polygon."""
    angles = np.linspace(0, 2 * np.pi, _PAINTED_VERTICES, endpoint=False)[:, None]
    first_axis = (corners[1] - corners[0]) / 2
    second_axis = (corners[3] - corners[0]) / 2
    return corners.mean(axis=0) + np.cos(angles) * first_axis + np.sin(angles) * second_axis


def make_erase_correction(frame: ScoredFrame[Any], row: int) -> Correction:
    """Return the correction that erases one cell."""
    return frame.place.correction("erase", frame.cells.inner_point(row))


def make_outline_correction(frame: ScoredFrame[Any], outline: Floats, label: int = _ANY_LABEL) -> Correction:
    """Return the correction that adds a cell with a (vertices, 2) outline."""
    _, centre = area_and_centre(outline)
    vertices = tuple(map(tuple, outline.astype(float).round(POINT_DECIMALS).tolist()))
    return frame.place.correction("outline", centre, outline=vertices, label=label)
