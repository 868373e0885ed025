"""Results as napari's layer data, without importing napari."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from napari_gametes.core.columns import Rows
from napari_gametes.core.corrections import Correction
from napari_gametes.core.stack import MAX_NARROW_ID, ResultStack
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.palette import UNSCORED, rgb

LayerData = tuple[Any, dict[str, Any], str]
"""napari's (data, options, kind)."""

Change = Literal["shapes", "scores", "verdicts", "dragging", "plane", "file", "selection"]
"""A reason to redraw a layer.

In a review, `shapes` means that cells were added, removed or redrawn, `scores` that the same cells have new scores
or measurements, `verdicts` that only their verdicts changed, and `dragging` that a threshold is being dragged.
In the viewer, the slider moved to another `plane` or `file`, or the `selection` changed.
"""

ANY_RESULT: tuple[Change, ...] = ("shapes", "scores", "verdicts")
"""The changes after which a layer that shows verdicts is redrawn."""

HIDDEN = "hidden"
"""Used in place of a colour for a cell that is not shown."""

ROLE = "gametes_role"
"""The key, in a layer's metadata, by which a later run finds the layer again."""

_MAX_DENSE_ID = 1_000_000  # up to this, the features table has a row for every id, used or not
_BLANKS: dict[str, tuple[Any, type]] = {
    "whole": (0, int),
    "number": (np.nan, float),
    "text": ("", object),
    "flag": ("", object),
}
_SPARE_COLOURS = 256  # for labels that the user paints
_LINES_ACROSS = 400  # the image's longer side, in line widths


@dataclass(frozen=True)
class ShapeEdit:
    """The user's edit to a shapes layer.

    Attributes
    ----------
    before, now : sequence of (vertices, 2) or (vertices, 3) float arrays
        The layer's data before and after the edit.
    kinds : sequence of str
        napari's type of each shape `now`.
    read_plane : callable
        Returns a plane's (height, width) or (height, width, 3) pixels, or None if the image is missing.
    """

    before: Sequence[Floats]
    now: Sequence[Floats]
    kinds: Sequence[str]
    read_plane: Callable[[int], Array | None] = lambda plane: None


@dataclass(frozen=True)
class ResultLayer:
    """One layer of a workflow's results. It is drawn from a view of them, which for stills is the `ResultStack`.

    Attributes
    ----------
    role : str
        The layer's name, which follows the image's name.
    kind : str
        napari's type of layer. A `labels` layer holds the masks of stills, and painting in it corrects them.
    make : callable
        Takes the view and returns the layer's data and options, or None if napari has no empty layer of this kind.
    follows : tuple of Change
        The changes after which it is redrawn.
    read_edit : callable, optional
        For an editable shapes layer. Takes the view and an edit, and returns the corrections.
    """

    role: str
    kind: str
    make: Callable[[Any], tuple[Any, dict[str, Any]] | None]
    follows: tuple[Change, ...] = ("shapes",)
    read_edit: Callable[[Any, ShapeEdit], list[Correction]] | None = None

    def draw(self, view: Any) -> LayerData | None:
        """Return the layer's data for a view of the results."""
        made = self.make(view)
        return None if made is None else layer_data(self.role, self.kind, *made)


def layer_data(role: str, kind: str, data: Any, options: dict[str, Any]) -> LayerData:
    """Return layer data whose name and metadata hold its role."""
    return data, {"name": role, "metadata": {ROLE: role}, **options}, kind


def masks_layer(stack: ResultStack[Any], opacity: float) -> tuple[Any, dict[str, Any]]:
    """Return the data and options of the labels layer, with every column in its features table."""
    options = {"features": as_features(mask_columns(stack)), "colormap": mask_colours(stack), "opacity": opacity}
    return stack.masks(), options


def as_features(columns: Rows) -> pd.DataFrame:
    """Return columns as a layer's features table."""
    return pd.DataFrame({name: as_series(values) for name, values in columns.items()})


def as_series(values: Array) -> pd.Series:
    """Wrap a column. With its dtype given, pandas neither inspects nor converts a column of text."""
    return pd.Series(values, dtype=values.dtype, copy=False)


def mask_columns(stack: ResultStack[Any]) -> Rows:
    """Return a table whose row n describes id n, since napari's hover text uses `index` but its table the position."""
    own_ids = stack.rows["id"]
    highest = int(own_ids.max(initial=0))
    is_dense = highest < _MAX_DENSE_ID
    ids = np.arange(highest + 1) if is_dense else np.append(0, own_ids)
    places = own_ids if is_dense else np.s_[1:]
    features: Rows = {"index": ids}
    for column in stack.analysis.cell_table.columns:
        values = features[column.name] = np.full(len(ids), *_BLANKS[column.kind])
        values[places] = stack.rows[column.name]
        if values.dtype == object:
            values[pd.isna(values)] = ""
    return features


def mask_colours(stack: ResultStack[Any], marked: dict[int, str] | None = None) -> Floats | dict[int | None, Floats]:
    """Return the labels layer's RGBA colour map, in which newly painted labels are white.

    `marked` gives some ids another colour, or `HIDDEN`. The map is an (ids, 4) array, which napari applies on the
    graphics card. For very high ids it is a dictionary, which is many times slower.
    """
    colours = dict(zip(stack.rows["id"].tolist(), stack.colours, strict=True)) | (marked or {})
    shown = {*colours.values(), UNSCORED} - {HIDDEN}
    transparent = np.zeros(4, np.float32)
    rgba: dict[str, Floats] = {colour: np.array([*rgb(colour), 255], np.float32) / 255 for colour in shown}
    rgba[HIDDEN] = transparent
    highest = max(colours, default=0)
    if highest > MAX_NARROW_ID:
        return {None: rgba[UNSCORED], **{cell: rgba[colour] for cell, colour in colours.items()}, 0: transparent}
    colour_map = np.tile(rgba[UNSCORED], (highest + _SPARE_COLOURS, 1))
    colour_map[list(colours)] = np.reshape([rgba[colour] for colour in colours.values()], (-1, 4))
    colour_map[0] = transparent
    return colour_map


def cell_features(stack: ResultStack[Any], cells: Sequence[tuple[int, int]]) -> pd.DataFrame:
    """Name the cell of each item of a layer, given as (plane, row), as the tables do."""
    places = [stack.frames[plane].place for plane, _ in cells]
    return pd.DataFrame(
        {
            "file": np.array([place.file for place in places], object),
            "frame": np.array([place.frame for place in places], int),
            "label": np.array([stack.frames[plane].cells.labels[row] for plane, row in cells], int),
        }
    )


def shapes_layer(
    stack: ResultStack[Any], shapes: Sequence[tuple[int, int, Floats]], shape_type: str, colour: str
) -> tuple[list[Floats], dict[str, Any]]:
    """Return the data and options of a layer of lines, each given as its cell's plane and row, and its points."""
    return [stack.to_layer_coordinates(points, plane) for plane, _, points in shapes], {
        "features": cell_features(stack, [(plane, row) for plane, row, _ in shapes]),
        "feature_defaults": {"file": "", "frame": 0, "label": 0},
        "shape_type": shape_type,
        "ndim": 3 if stack.has_planes else 2,
        "edge_color": colour,
        "face_color": "transparent",
        "edge_width": line_width(stack.shape),
        "opacity": 1.0,
    }


def line_width(shape: tuple[int, int]) -> float:
    """Return a line width in pixels that is visible when the whole image is in view."""
    return max(1.0, max(shape) / _LINES_ACROSS)
