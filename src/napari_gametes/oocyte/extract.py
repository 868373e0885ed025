"""The first pass: from a picture to its oocytes, each with its zona and its polar body candidates."""

from dataclasses import replace

import numpy as np

from napari_gametes.core.cells import BORDER, SCORED, SMALL
from napari_gametes.core.labels import as_labels, at_border, in_reading_order, outlines_in
from napari_gametes.core.parts import Part
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.oocytes import POLAR_BODY, SILHOUETTE, ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.paper import published_membranes
from napari_gametes.oocyte.segment.locate import find_membranes
from napari_gametes.oocyte.segment.membrane import VERTICES, Membrane
from napari_gametes.oocyte.segment.polar_body import search_ring
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.pyramid import Pyramid

_LEAST_RADIUS = 8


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
    status = [_status(ring) for ring in rings]
    parts = [_parts(ring, settings, model) if own == SCORED else [] for ring, own in zip(rings, status, strict=True)]
    outlines = np.reshape([ring.membrane.outline for ring in rings], (-1, VERTICES, 2))
    cells = Oocytes.from_outlines(outlines, parts)
    cells.status[:] = status
    return cells


def _status(ring: Ring) -> str:
    if ring.membrane.radius < _LEAST_RADIUS:
        return SMALL
    return BORDER if is_cut(ring.membrane, ring.pyramid.shape) else SCORED


def _parts(ring: Ring, settings: OocyteSettings, model: PolarBodyModel) -> list[Part]:
    maps = RingMaps.of(ring.strip)
    edges = ring.points(np.arange(COLUMNS), np.array(maps.zona_heights())).astype(np.float32)
    edges[((edges < 0) | (edges > np.array(ring.pyramid.shape) - 1)).any(-1)] = np.nan
    search = search_ring(ring, maps, model, settings)
    return [
        Part(ZONA_INNER, edges[0]),
        Part(ZONA_OUTER, edges[1]),
        Part(SILHOUETTE, search.silhouette.astype(np.float32)),
        *(
            Part(POLAR_BODY, outline, float(score))
            for outline, score in zip(search.outlines, search.scores, strict=True)
        ),
    ]
