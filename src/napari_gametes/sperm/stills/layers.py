"""The napari layers of sperm results: class masks, deviations, parts, and flagella that the user can edit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
import pandas as pd

from napari_gametes.core.cells import DEBRIS, MISSING, POINT_DECIMALS, SCORED
from napari_gametes.core.classes import class_colours
from napari_gametes.core.columns import Rows
from napari_gametes.core.corrections import Correction
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import ANY_RESULT, ResultLayer, ShapeEdit, line_width, masks_layer, shapes_layer
from napari_gametes.core.lazy_stack import make_lazy_stack
from napari_gametes.core.stack import ResultStack
from napari_gametes.sperm.classify.scoring import effective_threshold
from napari_gametes.sperm.findings import NON_HEAD_STATUSES
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.normalize import patterns_to_images
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.parts.masks import draw_part_masks
from napari_gametes.study.corrections.edits import changed_shapes
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import distances_along, length_of
from napari_gametes.vision.palette import EXCLUDED, rgb

# Limits on a drawn flagellum, in head lengths and set by hand.
_MAX_PATH_GAP = 0.75  # between one end of the path and its head's outline
_MIN_PATH_LENGTH = 0.2  # a shorter path is a stray click

TAILS = "tails"
"""The role of the layer in which the user redraws a flagellum."""

PART_COLOURS = {
    names.ACROSOME: palette.CYAN,
    names.NUCLEUS: palette.VIOLET,
    names.VACUOLE: palette.BROWN,
    names.MIDPIECE: palette.MAGENTA,
    names.TAIL: palette.LIME,
    names.DROPLET: palette.RED,
}
"""The parts' colours, in the order of their codes."""

MAP_RANGE = 1.5  # thresholds; the deviation that gets the brightest colour
_PATTERN_RADIUS = 0.6  # head lengths from the centre, within which the 35 x 19 pattern lies
_TEXT_OFFSET = 0.45  # head lengths, up and to the right: clear of the head


@dataclass(frozen=True, eq=False)
class TailPath:
    """One flagellum in the layer: its head's `plane` and `row`, and its (vertices, 2) `points`."""

    plane: int
    row: int
    points: Floats


def tail_paths(stack: ResultStack[Heads]) -> list[TailPath]:
    """List the flagella. Automatic traces keep every other point, which leaves few enough to edit by hand."""
    return [
        TailPath(plane, row, part.points if part.is_drawn else np.vstack([part.points[:-1:2], part.points[-1]]))
        for plane, frame in enumerate(stack.frames)
        for row, parts in enumerate(frame.cells.parts)
        for part in parts
        if part.name == names.FLAGELLUM
    ]


def read_tail_edits(stack: ResultStack[Heads], edit: ShapeEdit) -> list[Correction]:
    """Convert edited, deleted and new paths to corrections. A new path belongs to the head at either of its ends."""
    removed, added = changed_shapes(stack, edit)
    corrections = []
    for path in tail_paths(stack) if removed else []:
        if any(plane == path.plane and np.array_equal(points, path.points) for plane, points in removed):
            corrections.append(_flagellum_correction(stack.frames[path.plane], path.row, "erase"))
    for plane, points in added:
        corrections += _correct_from_path(stack.frames[plane], points)
    return corrections


def _correct_from_path(frame: ScoredFrame[Heads], points: Floats) -> list[Correction]:
    """Record a (vertices, 2) path, starting at its head. A path without a head is kept, and the review reports it."""
    heads = frame.cells
    rows = np.flatnonzero(~np.isin(frame.rows["status"], NON_HEAD_STATUSES))
    gaps = length_of(heads.outlines[rows, :, None] - points[[0, -1]]).min(axis=1) / heads.poses.lengths[rows, None]
    if not len(rows) or gaps.min() > _MAX_PATH_GAP:
        return [frame.place.correction("outline", points[0], part=names.FLAGELLUM, outline=_round_points(points))]
    nearest, end = np.unravel_index(gaps.argmin(), gaps.shape)
    row = int(rows[nearest])
    if distances_along(points)[-1] < _MIN_PATH_LENGTH * heads.poses.lengths[row]:
        return []
    return [_flagellum_correction(frame, row, "outline", outline=_round_points(points[::-1] if end else points))]


def _flagellum_correction(frame: ScoredFrame[Heads], row: int, kind: Any, **details: Any) -> Correction:
    return frame.place.correction(kind, frame.cells.inner_point(row), part=names.FLAGELLUM, **details)


def _round_points(points: Floats) -> tuple[tuple[float, float], ...]:
    return tuple(map(tuple, points.astype(float).round(POINT_DECIMALS).tolist()))


def head_colours(rows: Rows, classes: Sequence[str]) -> list[str]:
    """Return the colour of each head's class, or grey for an excluded head."""
    colours = class_colours(classes, rows["class"])
    return [
        colours[name] if status == SCORED else EXCLUDED
        for name, status in zip(rows["class"], rows["status"], strict=True)
    ]


def deviation_map(frame: ScoredFrame[Heads]) -> Floats:
    """Draw each scored head's absolute difference from the template at the head's position.

    The result is a (height, width) float32 array in SDs, and all 0 if there is no template.
    """
    canvas = np.zeros(frame.place.shape, np.float32)
    template = frame.scorer.template
    if template is None:
        return canvas
    heads = frame.cells[frame.cells.status == SCORED]
    differences = patterns_to_images(np.abs(template.z_scores(frame.scorer.compared_patterns(heads))), outside=0)
    for row, centre in enumerate(heads.poses.centres):
        radius = _PATTERN_RADIUS * heads.poses.lengths[row]
        top, left = np.maximum(centre - radius, 0).astype(int)
        bottom, right = (centre + radius).astype(int) + 1
        window = canvas[top:bottom, left:right]
        into_window = heads.matrices[row] - [[0, 0, left], [0, 0, top]]
        np.maximum(window, cv2.warpAffine(differences[row], into_window, window.shape[::-1]), out=window)
    return canvas


def _map_layer(stack: ResultStack[Heads]) -> tuple[Any, dict[str, Any]]:
    model: Any = stack.analysis.model
    threshold = effective_threshold(stack.analysis.settings, model)
    maps = make_lazy_stack(len(stack.frames), stack.shape, np.float32, lambda plane: deviation_map(stack.frames[plane]))
    options = {"colormap": "inferno", "blending": "additive", "contrast_limits": [0, MAP_RANGE * threshold]}
    return maps, options | {"visible": False}


def _parts_layer(stack: ResultStack[Heads]) -> tuple[Any, dict[str, Any]]:
    """Show the parts' codes as an image layer, since painting in a labels layer would correct nothing."""

    def codes(plane: int) -> Any:
        frame = stack.frames[plane]
        canvas = np.zeros(frame.place.shape, np.uint8)
        canvas[:] = draw_part_masks(frame.cells, frame.place.shape, np.int32)[1]
        return canvas

    colours = np.array([(0, 0, 0, 0), *((*rgb(colour), 255) for colour in PART_COLOURS.values())]) / 255
    steps = np.linspace(0, 1, len(colours) + 1)
    return make_lazy_stack(len(stack.frames), stack.shape, np.uint8, codes), {
        "colormap": {"name": "sperm parts", "colors": colours, "controls": steps, "interpolation": "zero"},
        "contrast_limits": [0, len(PART_COLOURS)],
        "opacity": 0.25,  # the head's own pattern must show through
        "visible": False,
    }


def _tails_layer(stack: ResultStack[Heads]) -> tuple[Any, dict[str, Any]]:
    paths = [(path.plane, path.row, path.points) for path in tail_paths(stack)]
    return shapes_layer(stack, paths, "path", PART_COLOURS[names.TAIL])


def _scores_layer(stack: ResultStack[Heads]) -> tuple[Any, dict[str, Any]]:
    is_shown = ~np.isin(stack.rows["status"], (MISSING, DEBRIS))  # debris can outnumber the heads and hide them
    rows = {name: values[is_shown] for name, values in stack.rows.items()}
    captions = [caption(status, deviation) for status, deviation in zip(rows["status"], rows["deviation"], strict=True)]
    offset = _TEXT_OFFSET * np.median(rows["length_px"]) if captions else 0.0
    points = stack.to_layer_coordinates(np.column_stack([rows["y"], rows["x"]]), rows["plane"])
    return points, {
        "ndim": points.shape[1],
        "features": pd.DataFrame(
            {"head": rows["id"], "deviation": rows["deviation"], "shown": np.array(captions, object)}
            | {name: rows[name] for name in ("file", "frame", "label")}
        ),
        "size": 2 * line_width(stack.shape),
        "visible": False,  # its text would cover the image
        "face_color": "white",
        "border_width": 0,
        "text": {
            "string": "{shown}",
            "color": "white",
            "size": 9,
            "anchor": "upper_left",
            "translation": stack.to_layer_coordinates(np.array([[-offset, offset]]), plane=0)[0],
        },
    }


def caption(status: str, deviation: float) -> str:
    """Return the text beside a head: its deviation, or the reason for its exclusion."""
    if status != SCORED:
        return status
    return "" if np.isnan(deviation) else f"{deviation:.1f}"


LAYERS = (
    ResultLayer("deviation map", "image", _map_layer, follows=("shapes", "scores")),
    ResultLayer("parts", "image", _parts_layer),
    ResultLayer(TAILS, "shapes", _tails_layer, read_edit=read_tail_edits),
    ResultLayer("deviation", "points", _scores_layer, follows=ANY_RESULT),
    ResultLayer("heads", "labels", partial(masks_layer, opacity=0.55), follows=ANY_RESULT),
)
