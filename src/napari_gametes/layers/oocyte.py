"""Oocyte results as layers: cytoplasm, contour, zona, candidate stretches and polar body boxes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.corrections import REJECTED
from napari_gametes.layers.common import LayerData, label_colours, label_features, layer, line_width, placed, shapes
from napari_gametes.oocyte.oocytes import SILHOUETTE, ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.segment.curvature import stretches, turn_cosines
from napari_gametes.oocyte.tables import Body
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.drawing import corners

CYTOPLASM, CONTOUR, ZONA, CANDIDATES, BODIES = "cytoplasm", "contour", "zona", "candidates", "polar bodies"
_THINNING = 6  # few enough vertices to edit by hand


def candidate_stretches(planes: Sequence[Oocytes], interval: float, threshold: float) -> list[Array]:
    lines = []
    for plane, cells in enumerate(planes):
        for silhouette in [part.points for own in cells.parts for part in own if part.name == SILHOUETTE]:
            for run in stretches(turn_cosines(silhouette, interval), threshold):
                lines.append(
                    placed(silhouette[np.r_[run[0] - 1, run, run[-1] + 1] % len(silhouette)], plane, len(planes) > 1)
                )
    return lines


def oocyte_layers(
    table: pd.DataFrame,
    masks: Any,
    planes: Sequence[Oocytes],
    bodies: Mapping[int, list[list[Body]]],
    interval: float,
    threshold: float,
) -> list[LayerData]:
    """`table` has the columns of oocytes.csv, with each cell's `id` and `plane`."""
    stacked, width = len(planes) > 1, line_width(masks.shape)
    contours = [
        placed(outline[::_THINNING], plane, stacked) for plane, cells in enumerate(planes) for outline in cells.outlines
    ]
    zona = [
        placed(edge[run], plane, stacked)
        for plane, cells in enumerate(planes)
        for edge in [
            part.points[::_THINNING] for own in cells.parts for part in own if part.name in (ZONA_INNER, ZONA_OUTER)
        ]
        for run in stretches(np.isnan(edge[:, 0]), 0.5)
        if len(run) > 2
    ]
    found = [
        (plane, body) for plane, cells in bodies.items() for cell in cells for body in cell if body.reviewed != REJECTED
    ]
    features = pd.DataFrame(
        {
            "score": np.array([body.score for _, body in found], float),
            "shown": np.array([body.reviewed or f"{body.score:.2f}" for _, body in found], object),
        }
    )
    colours = {
        cell: palette.MEMBRANE if status == "scored" else palette.EXCLUDED
        for cell, status in zip(table["id"].tolist(), table.status, strict=True)
    }
    text = {"string": "{shown}", "color": palette.POLAR_BODY, "size": 10, "anchor": "upper_left"}
    return [
        layer(
            CYTOPLASM, "labels", masks, features=label_features(table), colormap=label_colours(colours), opacity=0.15
        ),
        shapes(ZONA, zona, "path", palette.ZONA, stacked, width),
        shapes(CONTOUR, contours, "polygon", palette.MEMBRANE, stacked, width),
        shapes(
            CANDIDATES, candidate_stretches(planes, interval, threshold), "path", palette.CANDIDATE, stacked, 2 * width
        ),
        shapes(
            BODIES,
            [placed(corners(*body.box), plane, stacked) for plane, body in found],
            "rectangle",
            palette.POLAR_BODY,
            stacked,
            width,
            features=features,
            text=text,
        ),
    ]
