"""Oocyte results as layers: cytoplasm, zona, contour, candidate stretches, pipettes and polar body boxes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.layers import ANY_RESULT, ResultLayer, masks_layer, shape_options
from napari_gametes.core.stack import ResultStack
from napari_gametes.oocyte.bodies import box_edits_to_corrections, list_bodies_with_planes
from napari_gametes.oocyte.oocytes import CUMULUS_EDGE, SILHOUETTE, Oocytes
from napari_gametes.oocyte.paper import runs_below, turn_cosines
from napari_gametes.oocyte.pipettes import pipette_edits_to_corrections, pipettes_of
from napari_gametes.oocyte.zona import edge_paths, zona_edits_to_corrections
from napari_gametes.study.corrections.edits import corrections_from_shapes
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.drawing import box_outline

VERTEX_STEP = 6  # every sixth vertex is shown, which leaves few enough to edit by hand

_DataAndOptions = tuple[Any, dict[str, Any]]


def _parts(stack: ResultStack[Oocytes], name: str) -> Iterator[tuple[int, Floats]]:
    """Yield the plane and the points of each part with this name."""
    for plane, frame in enumerate(stack.frames):
        for parts in frame.cells.parts:
            yield from ((plane, part.points) for part in parts if part.name == name)


def _zona_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    paths = [stack.to_layer_coordinates(path.points, path.plane) for path in edge_paths(stack)]
    return paths, shape_options(stack, "path", palette.ZONA)


def _contour_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    polygons = [
        stack.to_layer_coordinates(outline[::VERTEX_STEP], plane)
        for plane, frame in enumerate(stack.frames)
        for outline in frame.cells.outlines
    ]
    options = shape_options(stack, "polygon", palette.MEMBRANE)
    if any(stack.rows["class"]):
        options["edge_color"] = stack.colours
    return polygons, options


def _candidate_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    settings = stack.shown_settings
    paths = []
    for plane, silhouette in _parts(stack, SILHOUETTE):
        for run in runs_below(turn_cosines(silhouette, settings.neighbour_interval), settings.cosine_threshold):
            with_neighbours = np.array([run[0] - 1, *run, run[-1] + 1]) % len(silhouette)  # a path needs two points
            paths.append(stack.to_layer_coordinates(silhouette[with_neighbours], plane))
    return paths, shape_options(stack, "path", palette.CANDIDATE, boldness=2)


def _cumulus_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions | None:
    polygons = [stack.to_layer_coordinates(edge, plane) for plane, edge in _parts(stack, CUMULUS_EDGE)]
    return (polygons, shape_options(stack, "polygon", palette.ZONA)) if polygons else None


def _pipette_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    lines = [
        stack.to_layer_coordinates(pipette.line_to_border(frame.place.shape), plane)
        for plane, frame in enumerate(stack.frames)
        for pipette in pipettes_of(frame.cells)
    ]
    return lines, shape_options(stack, "line", palette.PIPETTE)


def _box_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    found = list_bodies_with_planes(stack)
    features = pd.DataFrame(
        {
            "score": np.array([body.score for _, body in found], float),
            "shown": np.array([body.reviewed or f"{body.score:.2f}" for _, body in found], object),
        }
    )
    options = {
        "features": features,
        "feature_defaults": {"score": np.nan, "shown": ""},
        "text": {
            "string": "{shown}",
            "color": palette.POLAR_BODY,
            "size": 10,
            "anchor": "upper_left",
            "visible": False,
        },
    }
    boxes = [stack.to_layer_coordinates(box_outline(*body.box), plane) for plane, body in found]
    return boxes, shape_options(stack, "rectangle", palette.POLAR_BODY) | options


LAYERS = (
    ResultLayer("cytoplasm", "labels", partial(masks_layer, opacity=0.15), follows=ANY_RESULT),
    ResultLayer("zona", "shapes", _zona_layer, read_edit=zona_edits_to_corrections),
    ResultLayer("cumulus", "shapes", _cumulus_layer),
    ResultLayer("pipettes", "shapes", _pipette_layer, read_edit=pipette_edits_to_corrections),
    ResultLayer("contour", "shapes", _contour_layer, follows=ANY_RESULT, read_edit=corrections_from_shapes),
    ResultLayer("candidates", "shapes", _candidate_layer, follows=("shapes", "dragging")),
    ResultLayer("polar bodies", "shapes", _box_layer, follows=ANY_RESULT, read_edit=box_edits_to_corrections),
)
