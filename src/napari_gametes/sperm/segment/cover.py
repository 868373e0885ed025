"""Find what lies on a head, so that the rest of it can be read. A network marks the covered pixels of its view."""

from dataclasses import replace

import cv2
import numpy as np

from napari_gametes.core.cells import BLURRED, OVERLAP, SCORED
from napari_gametes.learning.network import run_network
from napari_gametes.sperm import paper
from napari_gametes.sperm.heads import VIEW_SD, VIEW_SHAPE, Heads
from napari_gametes.sperm.normalize import sample_views
from napari_gametes.sperm.segment.find import MAX_BLUR
from napari_gametes.vision.arrays import Booleans, Floats

COVER_JOB = "sperm-cover"
MISFIT_GAIN = 4.0  # the logit that an outline is not that of one head is the second map's mean, times this

# All are set by hand.
_MIN_COVER_LOGIT = -0.3
_MARGIN = np.ones((3, 3), np.uint8)  # around a cover, for its blurred edge
_HEAD_RADIUS = 0.85  # of the pattern's ellipse; the background shows further out
_MAX_COVERED = 0.5  # of the head
_MIDPIECE = np.s_[15:25, :20]  # of a view; a learned model must still see the head's own
_INPAINT_RADIUS = 2
_MID_GREY = 128


def mark_covered(heads: Heads, network: str) -> Heads:
    """Mark the covered pixels of the heads that are overlapped or grazed, and score those that are still readable."""
    is_overlapped = heads.status == OVERLAP
    rows = np.flatnonzero(is_overlapped | (heads.is_grazed & (heads.status == SCORED)))
    if not len(rows):
        return heads
    maps = run_network(network, (heads.views[rows].astype(np.float32) - _MID_GREY) / VIEW_SD)
    in_views = [cv2.dilate(cv2.resize(logits, VIEW_SHAPE[::-1]), _MARGIN) for logits in maps[:, 0]]
    covered = heads.covered.copy()
    covered[rows] = sample_views(in_views, heads[rows]) > _MIN_COVER_LOGIT
    on_head = covered[rows][:, paper.ELLIPSE_RADII[paper.ELLIPSE] < _HEAD_RADIUS]
    is_readable = (on_head.mean(axis=1) < _MAX_COVERED) & (maps[:, 1].mean(axis=(1, 2)) < 0)

    status, views = heads.status.copy(), heads.views.copy()
    for row, logits, can_be_read in zip(rows, in_views, is_readable, strict=True):
        if not can_be_read:
            covered[row] = False
        elif is_overlapped[row]:
            status[row] = BLURRED if heads.trait("blur")[row] > MAX_BLUR else SCORED
            is_hidden = (logits > _MIN_COVER_LOGIT).astype(np.uint8)
            is_hidden[_MIDPIECE] = 0
            views[row] = cv2.inpaint(views[row], is_hidden, _INPAINT_RADIUS, cv2.INPAINT_TELEA)
    is_grazed = heads.is_grazed.copy()
    is_grazed[rows[is_readable]] = False
    return replace(heads, status=status, views=views, covered=covered, is_grazed=is_grazed)


def fill_covered(patterns: Floats, covered: Booleans, mean: Floats) -> Floats:
    """Replace the covered pixels of (heads, PIXELS) patterns by a template's (PIXELS,) `mean`, so that they pass.

    The cover has shifted the pattern's own mean and SD, so its other pixels are normalised again, as a typical head's
    would be.
    """
    rows = np.flatnonzero(covered.any(axis=1))
    if not len(rows):
        return patterns
    is_shown = ~covered[rows]
    own, typical = patterns[rows], np.broadcast_to(paper.normalize_levels(mean[None]), is_shown.shape)
    own_mean, typical_mean = (each.mean(axis=1, where=is_shown, keepdims=True) for each in (own, typical))
    own_sd, typical_sd = (each.std(axis=1, where=is_shown, keepdims=True) for each in (own, typical))
    filled = patterns.copy()
    filled[rows] = np.where(is_shown, typical_mean + (own - own_mean) * typical_sd / own_sd.clip(1e-6), mean)
    return filled
