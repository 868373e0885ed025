"""From a picture to its oocytes, each with its zona and its polar body candidates."""

from dataclasses import dataclass, replace

import numpy as np

from napari_gametes.cells import SCORED, STATUS, Cells, as_labels, at_border, in_reading_order, outlines_in
from napari_gametes.imaging import Array, Pyramid
from napari_gametes.oocyte.curvature import SILHOUETTE_POINTS
from napari_gametes.oocyte.locate import find_membranes
from napari_gametes.oocyte.membrane import VERTICES, Membrane
from napari_gametes.oocyte.model import PolarBodyModel
from napari_gametes.oocyte.polar_body import BODY_VERTICES, MAX_CANDIDATES, search_ring
from napari_gametes.oocyte.ring import COLUMNS, Ring
from napari_gametes.oocyte.ring_maps import RingMaps
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.oocyte.snake import published_membranes

_LEAST_SEEN = 0.4  # of an edge's length, for a measure that rests on it
_LEAST_RADIUS = 8


@dataclass(frozen=True)
class Oocytes(Cells):
    """`outlines` are the membranes. Whatever was not seen, and each unused place for a candidate, is NaN."""

    silhouettes: Array
    zona_inner: Array
    zona_outer: Array
    zona_thickness: Array
    perivitelline_width: Array
    body_scores: Array
    body_outlines: Array


def extract_oocytes(grey: Array, settings: OocyteSettings, model: PolarBodyModel, mask: Array | None = None) -> Oocytes:
    pyramid = Pyramid(grey)
    if mask is not None:
        labels, outlines = outlines_in(as_labels(mask, grey.shape), VERTICES)
        return replace(drawn_oocytes(pyramid, outlines, settings, model), labels=labels)
    membranes = (
        published_membranes(pyramid) if settings.segmentation == "paper" else find_membranes(pyramid, settings.diameter)
    )
    order = in_reading_order(np.array([membrane.centre for membrane in membranes]).reshape(-1, 2))
    return examine([Ring(pyramid, membranes[index]) for index in order], settings, model)


def drawn_oocytes(pyramid: Pyramid, outlines: Array, settings: OocyteSettings, model: PolarBodyModel) -> Oocytes:
    """Oocytes whose membranes are given."""
    return examine([Ring(pyramid, Membrane.through(outline)) for outline in outlines], settings, model)


def is_cut(membrane: Membrane, shape: tuple[int, int]) -> bool:
    return bool(at_border(membrane.outline, shape))


def examine(rings: list[Ring], settings: OocyteSettings, model: PolarBodyModel) -> Oocytes:
    count = len(rings)

    def unknown(*shape: int) -> Array:
        return np.full((count, *shape), np.nan, np.float32)

    cells = Oocytes(
        labels=np.arange(1, count + 1, dtype=np.int32),
        status=np.full(count, SCORED, STATUS),
        outlines=np.array([ring.membrane.outline for ring in rings], np.float32).reshape(-1, VERTICES, 2),
        drawn_by=np.zeros(count, np.int64),
        silhouettes=unknown(SILHOUETTE_POINTS, 2),
        zona_inner=unknown(COLUMNS, 2),
        zona_outer=unknown(COLUMNS, 2),
        zona_thickness=unknown(),
        perivitelline_width=unknown(),
        body_scores=unknown(MAX_CANDIDATES),
        body_outlines=unknown(MAX_CANDIDATES, BODY_VERTICES, 2),
    )
    for row, ring in enumerate(rings):
        membrane, shape = ring.membrane, ring.pyramid.shape
        if membrane.radius < _LEAST_RADIUS or is_cut(membrane, shape):
            cells.status[row] = "small" if membrane.radius < _LEAST_RADIUS else "border"
            continue
        maps = RingMaps.of(ring.strip)
        heights = np.array(maps.zona_heights())
        edges = ring.points(np.arange(COLUMNS), heights)
        outside = ((edges < 0) | (edges > np.array(shape) - 1)).any(-1)
        heights[outside] = edges[outside] = np.nan
        cells.zona_inner[row], cells.zona_outer[row] = edges
        cells.perivitelline_width[row] = _mean_seen(heights[0]) * membrane.radius
        cells.zona_thickness[row] = _mean_seen(heights[1] - heights[0]) * membrane.radius
        search = search_ring(ring, maps, model, settings)
        cells.silhouettes[row] = search.silhouette
        cells.body_scores[row, : len(search.scores)] = search.scores
        cells.body_outlines[row, : len(search.scores)] = search.outlines
    return cells


def _mean_seen(values: Array) -> float:
    seen = values[np.isfinite(values)]
    return float(seen.mean()) if len(seen) >= _LEAST_SEEN * len(values) else np.nan
