"""The default search for polar bodies: the paper's steps, with more candidates and the ring network's help."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from skimage.measure import points_in_poly

from napari_gametes.oocyte import paper
from napari_gametes.oocyte.classify.model import PolarBodyModel
from napari_gametes.oocyte.segment.ring import COLUMNS, PATCH_COLUMNS, ROWS, Ring
from napari_gametes.oocyte.segment.ring_maps import STRIDE, RingMaps
from napari_gametes.oocyte.settings import OocyteSettings
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import resample

_BLIND_STEP = 4  # columns, which is 5°, between the candidates of a ring search without the network
_WEAK_BODY_DROP = 1.5  # logits; a body that the network doubts is outlined this far below its peak. Set by hand


def search_ring(ring: Ring, maps: RingMaps, model: PolarBodyModel, settings: OocyteSettings) -> paper.Findings:
    """Propose candidates around a cell, classify their patches, and outline the best.

    Parameters
    ----------
    ring : Ring
        The cell's surroundings.
    maps : RingMaps
        The network's view of them. A model without the network makes no use of it.
    model : PolarBodyModel
        The classifier.
    settings : OocyteSettings

    Returns
    -------
    Findings
    """
    silhouette = paper.silhouette_of(ring)
    if model.use_network:
        columns = candidate_columns(ring, silhouette, maps, settings)
        outline_at = partial(_outline_in_map, ring, maps)
    else:
        columns = candidate_columns(ring, silhouette, None, settings)
        outline_at = partial(paper.outline_in_patch, ring)
    scores = model.scores(ring.patches(columns))
    candidates = paper.best_candidates(columns, scores, settings.least_kept_score, outline_at)
    if model.use_network and candidates:
        centre_columns, heights = maps.body_centres()
        centres = ring.points(centre_columns, heights)
        # The second of two touching bodies may lie beyond the first one's patch, and too near it to be proposed.
        is_held = np.any([points_in_poly(centres, each.outline) for each in candidates], axis=0)
        if len(centres) > 1 and not is_held.all():
            others = centre_columns[~is_held]
            candidates += paper.best_candidates(
                others, model.scores(ring.patches(others)), settings.min_score, outline_at
            )
            candidates.sort(key=lambda candidate: -candidate.score)
        candidates = _one_body_each(candidates, centres)
    return paper.Findings(silhouette, candidates)


def candidate_columns(
    ring: Ring, silhouette: paper.Silhouette, maps: RingMaps | None, settings: OocyteSettings
) -> Floats:
    """Propose the places to classify, by the `search` setting.

    Parameters
    ----------
    ring : Ring
        The cell's surroundings.
    silhouette : Silhouette
        The contour for the cosine rule.
    maps : RingMaps or None
        Without them, the ring search tries every 5°.
    settings : OocyteSettings

    Returns
    -------
    (candidates,) float array
        Ring columns.
    """
    columns: Floats
    if settings.search == "curvature":
        columns = np.zeros(0)
    elif maps is None:
        columns = np.arange(0.0, COLUMNS, _BLIND_STEP)
    else:
        columns = maps.peak_columns()
    if settings.search == "ring":
        return columns
    bumps = paper.bumps_at_sharp_turns(ring, silhouette, settings.neighbour_interval, settings.cosine_threshold)
    return paper.without_repeats(bumps, after=columns)


def _one_body_each(candidates: list[paper.Candidate], centres: Floats) -> list[paper.Candidate]:
    """Part each outline that holds several of the (bodies, 2) centres, the largest first, and give no body twice."""
    bodies = []
    is_taken = np.zeros(len(centres), dtype=bool)
    for candidate in candidates:
        is_held = points_in_poly(centres, candidate.outline)
        if not is_held.any():
            bodies.append(candidate)
        outlines = [_nearer_to(candidate.outline, centre, centres) for centre in centres[is_held & ~is_taken]]
        outlines.sort(key=lambda outline: -cv2.contourArea(outline))
        bodies += [replace(candidate, outline=outline) for outline in outlines]
        is_taken |= is_held
    return bodies


def _nearer_to(outline: Floats, centre: Floats, all_centres: Floats) -> Floats:
    """Cut a (vertices, 2) outline off halfway between one centre and each of the other (centres, 2)."""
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
    level = min(0, paper.middle_of(logits).max() - _WEAK_BODY_DROP)
    return paper.outline_of_middle_piece(ring, window, logits > level, logits)
