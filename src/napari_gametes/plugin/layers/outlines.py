"""The cells' outlines as lines. A labels layer draws whole image pixels, which hide a small cell when zoomed in."""

from typing import Any

import numpy as np

from napari_gametes.core.layers import HIDDEN, cell_features, line_width
from napari_gametes.core.stack import ResultStack
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.palette import rgb

OUTLINES = "outlines"

_MAX_CELLS = 200  # with more in view, the cells are small on screen, and recolouring their lines would slow each key
_VERTICES = 24  # at least


def cells_to_outline(stack: ResultStack[Any], plane: int, middle: Floats, reach: float) -> list[int] | None:
    """List the rows of a plane's cells, or those within `reach` of the view's (y, x) `middle`. None if too many."""
    frame = stack.frames[plane]
    is_shown = np.isfinite(frame.rows["y"])
    if is_shown.sum() > _MAX_CELLS:
        is_shown &= (np.abs(frame.cells.centres - middle) < reach).all(axis=1)
    return np.flatnonzero(is_shown).tolist() if is_shown.sum() <= _MAX_CELLS else None


def outline_vectors(
    stack: ResultStack[Any], plane: int, rows: list[int], highlighted: dict[int, str]
) -> tuple[Floats, dict[str, Any]]:
    """Draw some of a plane's cells in their colours, or in those that are `highlighted` by id."""
    first = sum(map(len, stack.ids[:plane]))
    colours = {row: highlighted.get(stack.ids[plane][row], stack.colours[first + row]) for row in rows}
    rows = [row for row in rows if colours[row] != HIDDEN]
    outlines = stack.frames[plane].cells.outlines[rows]
    outlines = outlines[:, :: max(outlines.shape[1] // _VERTICES, 1)]
    outlines = outlines.clip(0, np.subtract(stack.shape, 1))  # at each new extent, napari would slice every layer again
    starts = stack.to_layer_coordinates(outlines.reshape(-1, 2), plane)
    steps = stack.to_layer_coordinates((np.roll(outlines, -1, axis=1) - outlines).reshape(-1, 2), 0)
    features = cell_features(stack, [(plane, row) for row in rows])
    options = {
        "features": features.loc[features.index.repeat(outlines.shape[1])].reset_index(drop=True),
        "edge_width": line_width(stack.shape),
        "vector_style": "line",
        "opacity": 1.0,
        "ndim": starts.shape[1],
    }
    if rows:
        rgba = np.array([(*rgb(colours[row]), 255) for row in rows], np.float32) / 255
        options["edge_color"] = rgba.repeat(outlines.shape[1], axis=0)
    return np.stack([starts, steps], axis=1), options
