"""Oocyte results as layers: cytoplasm, zona, contour, candidate stretches, pipettes and polar body boxes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from napari_gametes.core.layers import ANY_RESULT, ResultLayer, masks_layer, shapes_layer
from napari_gametes.core.stack import ResultStack
from napari_gametes.oocyte.bodies import Body, box_edits_to_corrections, near_miss, polar_bodies
from napari_gametes.oocyte.oocytes import CUMULUS_EDGE, SILHOUETTE, Oocytes
from napari_gametes.oocyte.paper import sharp_stretches, turn_cosines
from napari_gametes.oocyte.pipettes import pipette_edits_to_corrections, pipettes_of
from napari_gametes.oocyte.zona import edge_paths, zona_edits_to_corrections
from napari_gametes.study.corrections.edits import corrections_from_shapes
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.drawing import box_outline
from napari_gametes.vision.geometry import length_of

CANDIDATES = "candidates"
VERTEX_STEP = 6  # every sixth vertex is shown, which leaves few enough to edit by hand

_DataAndOptions = tuple[Any, dict[str, Any]]


def _parts(stack: ResultStack[Oocytes], name: str) -> Iterator[tuple[int, int, Floats]]:
    """Yield the plane, the row and the points of each part with this name."""
    for plane, frame in enumerate(stack.frames):
        for row, parts in enumerate(frame.cells.parts):
            yield from ((plane, row, part.points) for part in parts if part.name == name)


def _zona_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    return shapes_layer(
        stack, [(path.plane, path.row, path.points) for path in edge_paths(stack)], "path", palette.ZONA
    )


def _contour_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    outlines = [
        (plane, row, outline[::VERTEX_STEP])
        for plane, frame in enumerate(stack.frames)
        for row, outline in enumerate(frame.cells.outlines)
    ]
    polygons, options = shapes_layer(stack, outlines, "polygon", palette.MEMBRANE)
    if outlines:
        options["edge_color"] = [palette.MEMBRANE if each == palette.UNSCORED else each for each in stack.colours]
    return polygons, options


def _candidate_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    settings = stack.shown_settings
    stretches = []
    for plane, row, silhouette in _parts(stack, SILHOUETTE):
        in_image = silhouette.clip(0, np.subtract(stack.frames[plane].place.shape, 1))
        cosines = np.where(
            (in_image == silhouette).all(axis=1), turn_cosines(silhouette, settings.neighbour_interval), 1
        )
        stretches += [(plane, row, each) for each in sharp_stretches(in_image, cosines, settings.cosine_threshold)]
    paths, options = shapes_layer(stack, stretches, "path", palette.CANDIDATE)
    return paths, options | {"visible": False}  # the Steps view shows it


def _cumulus_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions | None:
    edges = list(_parts(stack, CUMULUS_EDGE))
    return shapes_layer(stack, edges, "polygon", palette.ZONA) if edges else None


def _pipette_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    lines = [
        (plane, int(length_of(frame.cells.centres - pipette.tip).argmin()), pipette.line_to_border(frame.place.shape))
        for plane, frame in enumerate(stack.frames)
        for pipette in pipettes_of(frame.cells)
    ]
    return shapes_layer(stack, lines, "line", palette.PIPETTE)


def _boxes(stack: ResultStack[Oocytes], bodies: list[tuple[int, int, Body]], colour: str) -> _DataAndOptions:
    """Draw each body's box in the plane that shows it, given its cell's plane and row."""
    boxes = [(plane, row, box_outline(*body.box)) for plane, row, body in bodies]
    _, options = shapes_layer(stack, boxes, "rectangle", colour)
    options["features"]["score"] = np.array([body.score for *_, body in bodies], float)
    options["features"]["shown"] = np.array([body.reviewed or f"{body.score:.2f}" for *_, body in bodies], object)
    options["feature_defaults"] |= {"score": np.nan, "shown": ""}
    options["text"] = {"string": "{shown}", "color": colour, "size": 10, "anchor": "upper_left", "visible": False}
    planes = [stack.plane_of(plane, body.frame) for plane, _, body in bodies]
    return [stack.to_layer_coordinates(box, plane) for plane, (*_, box) in zip(planes, boxes, strict=True)], options


def _polar_body_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    bodies = [
        (plane, row, body)
        for plane, frame in enumerate(stack.frames)
        for row, own in enumerate(polar_bodies(frame))
        for body in own
    ]
    return _boxes(stack, bodies, palette.POLAR_BODY)


def _near_miss_layer(stack: ResultStack[Oocytes]) -> _DataAndOptions:
    bodies = [
        (plane, row, body)
        for plane, frame in enumerate(stack.frames)
        for row in np.flatnonzero(frame.reviewed == "").tolist()
        if (body := near_miss(frame, row))
    ]
    return _boxes(stack, bodies, palette.CANDIDATE)


LAYERS = (
    ResultLayer("cytoplasm", "labels", partial(masks_layer, opacity=0.15), follows=ANY_RESULT),
    ResultLayer("zona", "shapes", _zona_layer, read_edit=zona_edits_to_corrections),
    ResultLayer("cumulus", "shapes", _cumulus_layer),
    ResultLayer("pipettes", "shapes", _pipette_layer, read_edit=pipette_edits_to_corrections),
    ResultLayer("contour", "shapes", _contour_layer, follows=ANY_RESULT, read_edit=corrections_from_shapes),
    ResultLayer(CANDIDATES, "shapes", _candidate_layer, follows=("shapes", "dragging")),
    ResultLayer("near misses", "shapes", _near_miss_layer, follows=ANY_RESULT),
    ResultLayer("polar bodies", "shapes", _polar_body_layer, follows=ANY_RESULT, read_edit=box_edits_to_corrections),
)
