"""Decide which objects in a field are heads that can be scored.

The networks judge each object alone; the rest of its field says a good deal more.
"""

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.core.cells import SCORED
from napari_gametes.sperm.segment.outline import Traces
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import length_of

NO_OBJECT = ""
_PLAIN = 2.5  # the logit from which an object helps to say what this field's heads are like
_CONTRAST_SPREAD, _SIZE_SPREAD = 0.3, 0.15
_MAX_BLUR = 0.115  # in head lengths: the cap and the acrosome have run together
_MAX_COVERED = 0.12  # of an outline, inside another head
_MAX_INTRUDER = 0.22  # of the head's own contrast


def status_in_field(
    traces: Traces, logit: Array, contrast: Array, intruder: Array, cut: Array, settings: SpermSettings
) -> Array:
    """Each object's status. `NO_OBJECT` for a second sighting of a head, or a patch of bare slide."""
    is_head, status = _evidence(traces, logit, contrast, settings.polarity) > 0, np.full(len(traces), SCORED, object)
    covered, touching = _neighbours(traces, is_head)
    # Later reasons win.
    status[traces.blur > _MAX_BLUR] = "blurred"
    status[(traces.overlap > 0.5) | (covered > _MAX_COVERED)] = "overlap"
    if is_head.any():
        # A tail across a head would pass for a flaw in it. It must stand out from the halo and blur around most heads.
        usual = min(np.sort(intruder[is_head])[is_head.sum() // 4], 0.3)
        status[(intruder > _MAX_INTRUDER + 3 * usual) & ~touching] = "overlap"
        # A small head with a tail is a finding, so it stays.
        areas = traces.poses.lengths * traces.poses.widths
        status[(areas < settings.min_area * areas[is_head].mean()) & (traces.tail < 0)] = "small"
    status[cut], status[~is_head] = "border", "debris"
    faint = np.abs(contrast) < 0.15 * np.abs(contrast[is_head]).mean() if is_head.any() else False
    status[~is_head & ((covered > 0.4) | faint)] = NO_OBJECT
    return status


def _neighbours(traces: Traces, is_head: Array) -> tuple[Array, Array]:
    """The largest share of each outline that lies inside another head's ellipse, and whether one lies right
    beside it.
    """
    poses, covered, touching = traces.poses, np.zeros(len(traces)), np.zeros(len(traces), bool)
    pairs = KDTree(poses.centres).query_pairs(1.2 * poses.lengths[is_head].max(initial=0), output_type="ndarray")
    pairs = np.concatenate([pairs, pairs[:, ::-1]])
    this, other = pairs[is_head[pairs[:, 1]]].T
    half_axes = np.stack([poses.widths, poses.lengths], -1)[other, None] / 2
    reach = length_of(poses[other].to_head(traces.outlines[this, ::2]) / half_axes)
    np.maximum.at(covered, this, (reach < 0.95).mean(1))
    touching[this[(reach < 1.4).any(1)]] = True
    return covered, touching


def _evidence(traces: Traces, logit: Array, contrast: Array, polarity: str) -> Array:
    """The log odds that each object is a head.

    Being fainter than the field's plain heads counts against it. So does another size, or showing less of a tail,
    but each to a limited extent, so that a small, a large or a detached head still passes.
    """
    if polarity != "auto":
        logit = np.where((contrast > 0) == (polarity == "dark"), logit, -np.inf)
    plainness = np.square(np.clip(logit - _PLAIN, 0, 5))
    if not plainness.any():
        return logit - 1

    def usual(values: Array, share: float = 0.5) -> float:
        order = values.argsort()
        return float(values[order[plainness[order].cumsum().searchsorted(share * plainness.sum())]])

    contrast = contrast * np.sign(usual(contrast))
    level, size = usual(contrast), np.log(traces.poses.lengths * traces.poses.widths) / 2
    fainter = np.maximum(level - contrast, 0) / max(level - usual(contrast, 0.16), _CONTRAST_SPREAD * level, 1e-6)
    against = np.minimum(np.square(fainter) / 2, 8) + np.minimum(np.square((size - usual(size)) / _SIZE_SPREAD) / 2, 3)
    tailed = traces.tail - traces.head
    tail = 1.5 * np.clip(tailed - usual(tailed), -3, 1.5)
    # In a dirty field, a doubtful object is more likely dirt.
    plain, doubtful = (logit > _PLAIN).sum(), ((logit > -1) & (logit <= _PLAIN)).sum()
    return logit - against + tail + np.clip(np.log((plain + 2) / (doubtful + 2)), -1, 1.5)
