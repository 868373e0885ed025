"""The first pass: find an image's oocytes, each with its zona and its polar body candidates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_gametes.core.cells import BORDER, CUMULUS, SCORED, SMALL, UNRESOLVED
from napari_gametes.core.labels import argsort_reading_order, as_labels, touches_border, trace_outlines
from napari_gametes.core.parts import Part
from napari_gametes.oocyte.classify.features import FEATURE_COUNT
from napari_gametes.oocyte.classify.model import PolarBodyModel, check_model_fits
from napari_gametes.oocyte.oocytes import CUMULUS_EDGE, POLAR_BODY, SILHOUETTE, ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.pipettes import Pipette
from napari_gametes.oocyte.segment.contour import trace_membranes_as_published
from napari_gametes.oocyte.segment.cumulus import outline_complex
from napari_gametes.oocyte.segment.find_pipettes import find_pipettes
from napari_gametes.oocyte.segment.locate import find_membranes
from napari_gametes.oocyte.segment.membrane import ANGLES, CIRCLES, VERTICES, WHOLE, Membrane, sample_texture
from napari_gametes.oocyte.segment.polar_body import search_cell
from napari_gametes.oocyte.segment.ring import COLUMNS, Ring
from napari_gametes.oocyte.segment.ring_maps import RingMaps
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

MIN_SCORED_DIAMETER = 40
"""The diameter in pixels from which a polar body can be detected. benchmarks/oocyte_resolution.py measures it."""

_MIN_RADIUS = 8  # pixels; set by hand. A smaller outline is a slip of the brush


def extract_oocytes(
    grey: Floats, settings: OocyteSettings, model: PolarBodyModel, mask: Array | None = None
) -> Oocytes:
    """Find and examine the oocytes of a (height, width) float32 image, and return them in reading order.

    A (height, width) label `mask` of the cytoplasm replaces the segmentation, and its labels are kept.
    """
    pyramid = Pyramid(grey)
    if mask is not None:
        labels, outlines = trace_outlines(as_labels(mask, grey.shape), VERTICES)
        return replace(examine_outlines(pyramid, outlines, settings, model), labels=labels)

    return examine_rings(find_rings(pyramid, settings), settings, model)


def find_rings(pyramid: Pyramid, settings: OocyteSettings) -> list[Ring]:
    """Find an image's oocytes with the `segmentation` of the settings, and return their rings in reading order."""
    find = trace_membranes_as_published if settings.effective().segmentation == "paper" else find_membranes
    membranes = find(pyramid, settings.diameter)
    centres = np.reshape([membrane.centre for membrane in membranes], (-1, 2))
    return [Ring(pyramid, membranes[index]) for index in argsort_reading_order(centres)]


def examine_outlines(pyramid: Pyramid, outlines: Floats, settings: OocyteSettings, model: PolarBodyModel) -> Oocytes:
    """Examine oocytes whose membranes are given as (cells, vertices, 2) outlines of (y, x)."""
    rings = [Ring(pyramid, Membrane.from_outline(outline)) for outline in outlines]
    return examine_rings(rings, settings, model)


def examine_rings(
    rings: list[Ring], settings: OocyteSettings, model: PolarBodyModel, earlier_pipettes: Sequence[Pipette] | None = ()
) -> Oocytes:
    """Return one oocyte per ring, with its status and, if it is scored, its parts and its stage features.

    With `as_published` there is no zona and no pipette, which only networks find. The `earlier_pipettes` are those of
    a video's last frame, or None to seek none.
    """
    check_model_fits(settings, model)
    statuses = [cell_status(ring) for ring in rings]
    large = [ring for ring in rings if 2 * ring.membrane.radius >= MIN_SCORED_DIAMETER]
    pipettes = []
    if large and earlier_pipettes is not None and not settings.as_published:
        pipettes = find_pipettes(large[0].pyramid, [ring.membrane for ring in large], earlier_pipettes)
    parts = [_find_parts(ring, status, pipettes, settings, model) for ring, status in zip(rings, statuses, strict=True)]
    for pipette in pipettes:
        nearest = int(np.argmin([length_of(ring.membrane.centre - pipette.tip) for ring in rings]))
        parts[nearest].append(pipette.as_part(length=rings[nearest].membrane.radius))
    outlines = np.reshape([ring.membrane.outline for ring in rings], (-1, VERTICES, 2))
    textures = np.array([sample_texture(ring.pyramid, ring.membrane) for ring in rings], np.uint8)
    features = np.full((len(rings), FEATURE_COUNT), np.nan, np.float32)
    if model.stages is not None and not settings.as_published:
        for row, ring in enumerate(rings):
            if statuses[row] == SCORED:
                features[row] = model.stages.compute_features(ring)
    cells = Oocytes.from_outlines(outlines, parts, textures=textures.reshape(-1, CIRCLES, ANGLES), features=features)
    cells.status[:] = statuses
    return cells


def membrane_touches_border(membrane: Membrane, shape: tuple[int, int]) -> bool:
    """Return whether a cell touches the border of an image of this height and width."""
    return bool(touches_border(membrane.outline, shape))


def cell_status(ring: Ring) -> str:
    """Return `SCORED`, or the status that says why a cell cannot be scored."""
    if ring.membrane.radius < _MIN_RADIUS:
        return SMALL
    if membrane_touches_border(ring.membrane, ring.pyramid.shape):
        return BORDER
    if ring.membrane.kind != WHOLE:
        return ring.membrane.kind
    return SCORED if 2 * ring.membrane.radius >= MIN_SCORED_DIAMETER else UNRESOLVED


def _find_parts(
    ring: Ring, status: str, pipettes: list[Pipette], settings: OocyteSettings, model: PolarBodyModel
) -> list[Part]:
    """Find a scored cell's zona, silhouette and polar body candidates, or the outline of a cumulus complex."""
    if status != SCORED:
        edge = outline_complex(ring.pyramid, ring.membrane) if status == CUMULUS else None
        return [] if edge is None else [Part(CUMULUS_EDGE, edge.astype(np.float32))]
    maps = None if settings.as_published else RingMaps.from_strip(ring.strip)
    parts = [] if maps is None else _zona_edges(ring, maps)
    result = search_cell(ring, model, settings, maps)
    parts.append(Part(SILHOUETTE, result.silhouette.points.astype(np.float32)))
    bodies = []
    for each in result.candidates:
        is_hidden = any(pipette.hides(each.outline.mean(axis=0), ring.membrane) for pipette in pipettes)
        bodies.append(Part(POLAR_BODY, each.outline, 0.0 if is_hidden else each.score, found_by=each.found_by))
    parts += sorted(bodies, key=lambda body: -body.score)
    return parts


def _zona_edges(ring: Ring, maps: RingMaps) -> list[Part]:
    """Return the zona's two edges, with NaN where they are not visible or lie outside the image."""
    edges = ring.points(np.arange(COLUMNS), maps.zona_heights()).astype(np.float32)
    height, width = ring.pyramid.shape
    y = edges[..., 0]
    x = edges[..., 1]
    is_outside = (np.minimum(y, x) < 0) | (y > height - 1) | (x > width - 1)
    edges[is_outside] = np.nan
    inner, outer = edges
    return [Part(ZONA_INNER, inner), Part(ZONA_OUTER, outer)]
