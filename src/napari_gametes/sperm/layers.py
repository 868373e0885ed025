"""Sperm results as layers: masks coloured by class, each head's deviation and where it deviates, and the parts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
import pandas as pd

from napari_gametes.core.cells import DEBRIS, MISSING, SCORED
from napari_gametes.core.classes import class_colours
from napari_gametes.core.columns import Rows
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import ANY_RESULT, ResultLayer, line_width, masks_layer, shape_options
from napari_gametes.core.lazy_stack import stack_of
from napari_gametes.core.stack import ResultStack
from napari_gametes.sperm.classify.scoring import threshold_in_force
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.normalize import as_images
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.parts.picture import part_pictures
from napari_gametes.sperm.tail_edits import read_tails, tail_paths
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.palette import BLUE, EXCLUDED, GREEN, ORANGE, PURPLE, VERMILION, YELLOW, rgb

TAILS = "tails"
"""The role of the layer in which a person redraws a flagellum."""

PART_COLOURS = {
    names.ACROSOME: YELLOW,
    names.NUCLEUS: BLUE,
    names.VACUOLE: PURPLE,
    names.MIDPIECE: ORANGE,
    names.TAIL: GREEN,
    names.DROPLET: VERMILION,
}
"""In the order of their codes."""

MAP_RANGE = 1.5  # thresholds; the deviation that gets the brightest colour
_PATTERN_REACH = 0.6  # head lengths from its centre, within which its 35 x 19 pattern lies
_TEXT_OFFSET = 0.45  # head lengths, up and to the right: clear of the head


def head_colours(rows: Rows, classes: Sequence[str]) -> list[str]:
    """Give each head the colour of its class, or grey where it does not count."""
    colours = class_colours(classes, rows["class"])
    return [
        colours[name] if status == SCORED else EXCLUDED
        for name, status in zip(rows["class"], rows["status"], strict=True)
    ]


def deviation_map(frame: ScoredFrame[Heads]) -> Floats:
    """Draw each scored head's departure from the template where the head lies.

    Parameters
    ----------
    frame : ScoredFrame
        The heads, and how they were scored.

    Returns
    -------
    (height, width) float32 array
        In SDs. All 0 where there is no template.
    """
    canvas = np.zeros(frame.place.shape, np.float32)
    template = frame.scorer.template
    if template is None:
        return canvas
    heads = frame.cells[frame.cells.status == SCORED]
    departures = as_images(np.abs(template.departures(heads.patterns)), outside=0)
    for row, centre in enumerate(heads.poses.centres):
        reach = _PATTERN_REACH * heads.poses.lengths[row]
        top, left = np.maximum(centre - reach, 0).astype(int)
        bottom, right = (centre + reach).astype(int) + 1
        window = canvas[top:bottom, left:right]
        into_window = heads.matrices[row] - [[0, 0, left], [0, 0, top]]
        np.maximum(window, cv2.warpAffine(departures[row], into_window, window.shape[::-1]), out=window)
    return canvas


def _map_layer(stack: ResultStack[Heads]) -> tuple[Any, dict[str, Any]]:
    model: Any = stack.analysis.model
    threshold = threshold_in_force(stack.analysis.settings, model)
    maps = stack_of(len(stack.frames), stack.shape, np.float32, lambda plane: deviation_map(stack.frames[plane]))
    options = {"colormap": "inferno", "blending": "additive", "contrast_limits": [0, MAP_RANGE * threshold]}
    return maps, options | {"visible": False}


def _parts_layer(stack: ResultStack[Heads]) -> tuple[Any, dict[str, Any]]:
    """Show the parts' codes as an image, since painting in them would correct nothing."""

    def codes(plane: int) -> Any:
        frame = stack.frames[plane]
        canvas = np.zeros(frame.place.shape, np.uint8)
        canvas[:] = part_pictures(frame.cells, frame.place.shape, np.int32)[1]
        return canvas

    colours = np.array([(0, 0, 0, 0), *((*rgb(colour), 255) for colour in PART_COLOURS.values())]) / 255
    steps = np.linspace(0, 1, len(colours) + 1)
    return stack_of(len(stack.frames), stack.shape, np.uint8, codes), {
        "colormap": {"name": "sperm parts", "colors": colours, "controls": steps, "interpolation": "zero"},
        "contrast_limits": [0, len(PART_COLOURS)],
        "opacity": 0.25,  # the head's own pattern must show through
    }


def _tails_layer(stack: ResultStack[Heads]) -> tuple[Any, dict[str, Any]]:
    paths = [stack.in_layer(path.points, path.plane) for path in tail_paths(stack)]
    options = shape_options(stack, "path", PART_COLOURS[names.TAIL], boldness=0.6)
    return paths, options | {"visible": False}  # the parts show the tails too


def _scores_layer(stack: ResultStack[Heads]) -> tuple[Any, dict[str, Any]]:
    is_there = ~np.isin(stack.rows["status"], (MISSING, DEBRIS))  # dirt can outnumber the heads, and its text hide them
    rows = {name: values[is_there] for name, values in stack.rows.items()}
    captions = [caption(status, deviation) for status, deviation in zip(rows["status"], rows["deviation"], strict=True)]
    offset = _TEXT_OFFSET * np.median(rows["length_px"]) if captions else 0.0
    points = stack.in_layer(np.column_stack([rows["y"], rows["x"]]), rows["plane"])
    return points, {
        "ndim": points.shape[1],
        "features": pd.DataFrame(
            {"head": rows["id"], "deviation": rows["deviation"], "shown": np.array(captions, object)}
        ),
        "size": 2 * line_width(stack.shape),
        "visible": False,  # its text would cover the picture
        "face_color": "white",
        "border_width": 0,
        "text": {
            "string": "{shown}",
            "color": "white",
            "size": 9,
            "anchor": "upper_left",
            "translation": stack.in_layer(np.array([[-offset, offset]]), plane=0)[0],
        },
    }


def caption(status: str, deviation: float) -> str:
    """Give the text beside a head: its deviation, or why it was left out."""
    if status != SCORED:
        return status
    return "" if np.isnan(deviation) else f"{deviation:.1f}"


LAYERS = (
    ResultLayer("deviation map", "image", _map_layer, follows=("shapes", "scores")),
    ResultLayer("parts", "image", _parts_layer),
    ResultLayer(TAILS, "shapes", _tails_layer, read_edit=read_tails),
    ResultLayer("deviation", "points", _scores_layer, follows=ANY_RESULT),
    ResultLayer("heads", "labels", partial(masks_layer, opacity=0.55), follows=ANY_RESULT),
)
