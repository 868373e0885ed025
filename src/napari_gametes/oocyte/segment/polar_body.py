"""The default search for polar bodies: the paper's steps, with more candidates and the ring network's help."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from skimage.measure import points_in_poly

from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.segment.ring import COLUMNS, PATCH_COLUMNS, ROWS, Ring
from napari_gametes.oocyte.segment.ring_maps import STRIDE, WEAK_BODY_DROP, RingMaps
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import resample

_STEP_WITHOUT_NETWORK = 4  # columns, which is 5°, between the candidates of a ring search without the network


def search_ring(ring: Ring, maps: RingMaps, model: PolarBodyModel, settings: OocyteSettings) -> paper.SearchResult:
    """Propose candidates around a cell, classify their patches, and outline the best.

    A model that does not use the network ignores the `maps`.
    """
    silhouette = paper.trace_silhouette(ring)
    if model.use_network:
        columns = candidate_columns(ring, silhouette, maps, settings)
        outline_at = partial(_outline_in_map, ring, maps)
    else:
        columns = candidate_columns(ring, silhouette, None, settings)
        outline_at = partial(paper.outline_in_patch, ring)
    scores = model.scores(ring.patches(columns))
    candidates = paper.select_candidates(columns, scores, settings.least_kept_score, outline_at)
    if model.use_network and candidates:
        centre_columns, heights = maps.body_centres()
        centres = ring.points(centre_columns, heights)
        # The second of two touching bodies may lie beyond the first one's patch, and too near it to be proposed.
        is_enclosed = np.any([points_in_poly(centres, each.outline) for each in candidates], axis=0)
        if len(centres) > 1 and not is_enclosed.all():
            others = centre_columns[~is_enclosed]
            candidates += paper.select_candidates(
                others, model.scores(ring.patches(others)), settings.min_score, outline_at
            )
            candidates.sort(key=lambda candidate: -candidate.score)
        candidates = _split_touching_bodies(candidates, centres)
    return paper.SearchResult(silhouette, candidates)


def candidate_columns(
    ring: Ring, silhouette: paper.Silhouette, maps: RingMaps | None, settings: OocyteSettings
) -> Floats:
    """Return the (candidates,) ring columns to classify, according to the `search` setting.

    The cosine rule is applied to the `silhouette`. Without `maps`, the ring search tries every 5°.
    """
    columns: Floats
    if settings.search == "curvature":
        columns = np.zeros(0)
    elif maps is None:
        columns = np.arange(0.0, COLUMNS, _STEP_WITHOUT_NETWORK)
    else:
        columns = maps.peak_columns()
    if settings.search == "ring":
        return columns
    bumps = paper.find_bumps_at_sharp_turns(ring, silhouette, settings.neighbour_interval, settings.cosine_threshold)
    return paper.drop_duplicate_columns(bumps, after=columns)


def _split_touching_bodies(candidates: list[paper.Candidate], centres: Floats) -> list[paper.Candidate]:
    """Split each outline that contains several of the (bodies, 2) centres, largest first, and return no body twice."""
    bodies = []
    is_taken = np.zeros(len(centres), dtype=bool)
    for candidate in candidates:
        is_enclosed = points_in_poly(centres, candidate.outline)
        if not is_enclosed.any():
            bodies.append(candidate)
        outlines = [
            _clip_between_centres(candidate.outline, centre, centres) for centre in centres[is_enclosed & ~is_taken]
        ]
        outlines.sort(key=lambda outline: -cv2.contourArea(outline))
        bodies += [replace(candidate, outline=outline) for outline in outlines]
        is_taken |= is_enclosed
    return bodies


def _clip_between_centres(outline: Floats, centre: Floats, all_centres: Floats) -> Floats:
    """Clip a (vertices, 2) outline halfway between one centre and each of the other (centres, 2)."""
    for step in all_centres - centre:
        if step.any():
            beyond_halfway = np.maximum((outline - centre) @ step / (step @ step) - 0.5, 0)
            outline = resample(outline - beyond_halfway[:, None] * step, len(outline))
    return outline.astype(np.float32)


def _outline_in_map(ring: Ring, maps: RingMaps, column: float) -> Floats:
    """Binarise the network's map of a patch, where the paper binarises the patch itself."""
    window = paper.patch_window(column)
    map_columns = (window[::STRIDE] % COLUMNS) // STRIDE
    logits = cv2.resize(maps.body[:, map_columns], (PATCH_COLUMNS, ROWS))
    level = min(0, paper.patch_middle(logits).max() - WEAK_BODY_DROP)
    return paper.outline_middle_region(ring, window, logits > level, logits)
