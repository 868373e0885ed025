"""The search for polar bodies. The default is the paper's steps, with the ring network's candidates and scores."""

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


def _search_with_network(
    ring: Ring, maps: RingMaps, model: PolarBodyModel, settings: OocyteSettings
) -> paper.SearchResult:
    """Propose candidates around a cell, classify their patches, and outline the best."""
    silhouette = paper.trace_silhouette(ring)
    columns, found_by = propose_candidates(ring, silhouette, maps, settings)
    outline_at = partial(_outline_in_map, ring, maps)
    scores = model.scores(ring.patches(columns))
    candidates = paper.select_candidates(columns, scores, found_by, settings.least_kept_score, outline_at)
    if candidates:
        centre_columns, heights = maps.body_centres()
        centres = ring.points(centre_columns, heights)
        # The second of two touching bodies may lie beyond the first one's patch, and too near it to be proposed.
        is_enclosed = np.any([points_in_poly(centres, each.outline) for each in candidates], axis=0)
        if len(centres) > 1 and not is_enclosed.all():
            others = centre_columns[~is_enclosed]
            scores = model.scores(ring.patches(others))
            found_by = [paper.RING] * len(others)
            candidates += paper.select_candidates(others, scores, found_by, settings.min_score, outline_at)
            candidates.sort(key=lambda candidate: -candidate.score)
        candidates = _split_touching_bodies(candidates, centres)
    return paper.SearchResult(silhouette, candidates)


def search_cell(
    ring: Ring, model: PolarBodyModel, settings: OocyteSettings, maps: RingMaps | None = None
) -> paper.SearchResult:
    """Search around a cell in the way that suits the model. Pass the ring network's `maps` if they are at hand."""
    if not model.use_network:
        return paper.find_polar_bodies(ring, model.classifier, settings)
    return _search_with_network(ring, maps or RingMaps.from_strip(ring.strip), model, settings)


def propose_candidates(
    ring: Ring, silhouette: paper.Silhouette, maps: RingMaps, settings: OocyteSettings
) -> tuple[Floats, list[str]]:
    """Return the (candidates,) ring columns that the `search` setting selects, and the search that proposed each."""
    peaks = np.zeros(0) if settings.search == paper.CURVATURE else maps.peak_columns()
    columns = peaks
    if settings.search != paper.RING:
        interval = settings.neighbour_interval
        bumps = paper.find_bumps_at_sharp_turns(ring, silhouette, interval, settings.cosine_threshold)
        columns = paper.drop_duplicate_columns(bumps, after=peaks)
    return columns, [paper.RING] * len(peaks) + [paper.CURVATURE] * (len(columns) - len(peaks))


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
