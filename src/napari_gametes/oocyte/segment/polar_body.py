"""Search a cell's ring for polar bodies: propose candidates, classify their patches, and outline the best."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.segment.curvature import (
    curvature_columns,
    silhouette_heights,
    silhouette_of,
    stretches,
    turn_cosines,
)
from napari_gametes.oocyte.segment.ring import COLUMNS, INNERMOST, PATCH_COLUMNS, ROWS, Ring, height_of
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import outline_of
from napari_gametes.vision.pixels import blur, to_display

MAX_CANDIDATES = 4
BODY_VERTICES = 32
_SAME_BODY = 14  # columns
_FIRST_ROW = round(-INNERMOST * ROWS)


@dataclass(frozen=True)
class Search:
    """The accepted candidates, best first, or else the best rejected one.

    Also the silhouette that the cosine rule looked at.
    """

    scores: Array
    outlines: Array
    silhouette: Array


def candidate_columns(ring: Ring, maps: RingMaps | None, settings: OocyteSettings) -> tuple[Array, Array]:
    """The ring columns to classify, and the silhouette. Without `maps`, the ring search tries every 5 degrees."""
    heights = silhouette_heights(ring.strip)
    silhouette = silhouette_of(ring, heights)
    columns = np.zeros(0)
    if settings.search != "curvature":
        columns = maps.peak_columns() if maps else np.arange(0.0, COLUMNS, 4)
    if settings.search != "ring":
        sharp = stretches(turn_cosines(silhouette, settings.neighbour_interval), settings.cosine_threshold)
        for column in curvature_columns(ring, heights, silhouette, sharp):
            if _apart(columns, column).min(initial=COLUMNS) > 3:
                columns = np.append(columns, column)
    return columns, silhouette


def search_ring(ring: Ring, maps: RingMaps, model: PolarBodyModel, settings: OocyteSettings) -> Search:
    guide = maps if model.use_network else None
    columns, silhouette = candidate_columns(ring, guide, settings)
    scores = model.scores(ring.patches(columns))
    kept: list[int] = []
    outlines: list[Array] = []
    for index in np.argsort(-scores, kind="stable"):
        if kept and scores[index] < settings.min_score:
            break
        if len(kept) < MAX_CANDIDATES and _apart(columns[kept], columns[index]).min(initial=COLUMNS) >= _SAME_BODY:
            outline = _outline(ring, guide, columns[index])
            if all(cv2.pointPolygonTest(other, outline.mean(0).tolist(), False) < 0 for other in outlines):
                kept.append(index)
                outlines.append(outline)
    return Search(scores[kept], np.array(outlines).reshape(-1, BODY_VERTICES, 2), silhouette)


def _apart(columns: Array, column: float) -> Array:
    return np.abs((columns - column + COLUMNS / 2) % COLUMNS - COLUMNS / 2)


def _outline(ring: Ring, maps: RingMaps | None, column: float) -> Array:
    """Binarise the patch, or the network's map of it, and outline the piece in its middle."""
    first = round(column / 2) * 2 - PATCH_COLUMNS // 2
    window = first + np.arange(PATCH_COLUMNS)
    middle = slice(PATCH_COLUMNS // 2 - 8, PATCH_COLUMNS // 2 + 8)
    if maps:
        evidence = cv2.resize(maps.body[:, window[::2] // 2 % (COLUMNS // 2)], (PATCH_COLUMNS, ROWS))
        mask = evidence > min(0, evidence[:, middle].max() - 1.5)
    else:
        evidence = to_display(
            blur(np.abs(ring.strip[:, window % COLUMNS] - np.median(ring.strip, 1, keepdims=True)), 1.5)
        )
        evidence[:_FIRST_ROW] = evidence[ROWS * 3 // 4 :] = 0
        mask = evidence >= min(cv2.threshold(evidence, 0, 1, cv2.THRESH_OTSU)[0] + 1, evidence[:, middle].max())
    pieces = cv2.connectedComponents(mask.astype(np.uint8))[1]
    piece = pieces == pieces[:, middle].ravel()[evidence[:, middle].argmax()]
    rows, columns = outline_of(piece, BODY_VERTICES).T
    return ring.points(first + columns, height_of(rows)).astype(np.float32)
