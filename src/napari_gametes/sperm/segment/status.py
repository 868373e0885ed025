"""Decide which objects in a field are heads that can be scored.

The networks judge each object alone; the rest of its field says a good deal more.
"""

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.core.cells import BLURRED, BORDER, DEBRIS, OVERLAP, SCORED, SMALL
from napari_gametes.sperm.paper import too_small
from napari_gametes.sperm.segment.outline import Traces
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Booleans, Floats, Texts
from napari_gametes.vision.geometry import length_of

NO_OBJECT = ""
"""The status of a second sighting of a head, or of a patch of bare slide. Such objects are not listed."""

# The numbers below were set by hand, for the present weights.
_MAX_BLUR = 0.115  # head lengths; beyond it the cap and the acrosome have run together
_MAX_OVERLAP = 0.5  # the outline network's logit
_MAX_COVERED = 0.12  # of an outline, inside another head
_MAX_INTRUDER = 0.22  # of the head's own contrast, where heads have no halo or blur
_INTRUDER_SLACK = 3  # times what is usual in the field, which is added to that
_MAX_USUAL_INTRUDER = 0.3
_SECOND_SIGHTING = 0.4  # of the outline of debris, inside a head
_BARE_SLIDE = 0.15  # of the heads' mean contrast

_NEIGHBOURHOOD = 1.2  # lengths of the longest head, between centres
_INSIDE = 0.95  # radii of a head's ellipse
_RIGHT_BESIDE = 1.4  # radii of a head's ellipse

_PLAIN = 2.5  # the logit from which an object helps to say what this field's heads are like
_MOST_PLAINNESS = 5.0  # logits over that
_DOUBTFUL = -1.0  # the logit from which an object counts as doubtful
_NO_PLAIN_HEAD = 1.0  # logits lost by every object of a field without a plain head
_ONE_SD_BELOW = 0.16  # the quantile, in a normal distribution
_LEAST_CONTRAST_SD = 0.3  # of the usual contrast
_SIZE_SD = 0.15  # of the logarithm of a head's size
_MAX_FAINT_PENALTY = 8.0  # logits
_MAX_SIZE_PENALTY = 3.0  # logits
_TAIL_WEIGHT = 1.5
_TAIL_RANGE = (-3.0, 1.5)  # logits, before that weight
_PRIOR_OBJECTS = 2  # added to both the plain and the doubtful ones, so that a sparse field says little
_CLEANLINESS_RANGE = (-1.0, 1.5)  # logits


def status_in_field(
    traces: Traces, logits: Floats, contrast: Floats, intruder: Floats, is_cut: Booleans, settings: SpermSettings
) -> Texts:
    """Give each object of a field its status.

    Parameters
    ----------
    traces : Traces
        The objects.
    logits : (objects,) float array
        That each is a head, by the networks.
    contrast, intruder : (objects,) float array
        As `edge.surroundings` gives them.
    is_cut : (objects,) bool array
        By the picture's edge.
    settings : SpermSettings
        For `polarity` and `min_area`.

    Returns
    -------
    (objects,) text array
        `SCORED`, an exclusion, or `NO_OBJECT`.
    """
    is_head = _log_odds(traces, logits, contrast, settings.polarity) > 0
    covered, is_touching = _neighbours(traces, is_head)

    # Later reasons win.
    status = np.full(len(traces), SCORED, dtype=object)
    status[traces.blur > _MAX_BLUR] = BLURRED
    status[(traces.overlap > _MAX_OVERLAP) | (covered > _MAX_COVERED)] = OVERLAP
    if is_head.any():
        # A tail across a head would pass for a flaw in it. It must stand out from the halo and blur around most heads.
        lower_quartile = np.sort(intruder[is_head])[is_head.sum() // 4]
        most_allowed = _MAX_INTRUDER + _INTRUDER_SLACK * min(lower_quartile, _MAX_USUAL_INTRUDER)
        status[(intruder > most_allowed) & ~is_touching] = OVERLAP
    # The paper's rule, but a small head with a tail is a finding, so it stays.
    is_small = too_small(traces.poses.lengths * traces.poses.widths, is_head, settings.min_area)
    status[is_small & (traces.tail < 0)] = SMALL
    status[is_cut] = BORDER
    status[~is_head] = DEBRIS
    status[~is_head & (covered > _SECOND_SIGHTING)] = NO_OBJECT
    if is_head.any():
        is_faint = np.abs(contrast) < _BARE_SLIDE * np.abs(contrast[is_head]).mean()
        status[~is_head & is_faint] = NO_OBJECT
    return status


def _neighbours(traces: Traces, is_head: Booleans) -> tuple[Floats, Booleans]:
    """Give the largest share of each outline that lies inside another head, and whether one lies right beside it."""
    poses = traces.poses
    farthest = _NEIGHBOURHOOD * poses.lengths[is_head].max(initial=0)
    pairs = KDTree(poses.centres).query_pairs(farthest, output_type="ndarray")
    pairs = np.concatenate([pairs, pairs[:, ::-1]])
    objects, heads = pairs[is_head[pairs[:, 1]]].T

    # Every other vertex of the object, in radii of the head's ellipse.
    radii = np.column_stack([poses.widths, poses.lengths])[heads, None] / 2
    reach = length_of(poses[heads].to_head(traces.outlines[objects, ::2]) / radii)
    covered = np.zeros(len(traces))
    np.maximum.at(covered, objects, (reach < _INSIDE).mean(axis=1))
    is_touching = np.zeros(len(traces), dtype=bool)
    is_touching[objects[(reach < _RIGHT_BESIDE).any(axis=1)]] = True
    return covered, is_touching


def _log_odds(traces: Traces, logits: Floats, contrast: Floats, polarity: str) -> Floats:
    """Weigh each object against the plain heads of its field, for the log odds that it is a head.

    Being fainter counts against it. So does another size, or showing less of a tail, but each to a limited extent,
    so that a small, a large or a detached head still passes.
    """
    if polarity == "dark":
        logits = np.where(contrast > 0, logits, -np.inf)
    elif polarity == "bright":
        logits = np.where(contrast > 0, -np.inf, logits)
    plainness = np.square(np.clip(logits - _PLAIN, 0, _MOST_PLAINNESS))
    if not plainness.any():
        return logits - _NO_PLAIN_HEAD

    contrast = contrast * np.sign(_quantile(contrast, plainness))
    usual_contrast = _quantile(contrast, plainness)
    contrast_sd = usual_contrast - _quantile(contrast, plainness, _ONE_SD_BELOW)
    contrast_sd = max(contrast_sd, _LEAST_CONTRAST_SD * usual_contrast, 1e-6)
    sds_fainter = np.maximum(usual_contrast - contrast, 0) / contrast_sd
    faint_penalty = np.minimum(sds_fainter**2 / 2, _MAX_FAINT_PENALTY)

    log_sizes = np.log(traces.poses.lengths * traces.poses.widths) / 2
    sds_larger = (log_sizes - _quantile(log_sizes, plainness)) / _SIZE_SD
    size_penalty = np.minimum(sds_larger**2 / 2, _MAX_SIZE_PENALTY)

    tail_shown = traces.tail - traces.head
    tail_bonus = _TAIL_WEIGHT * np.clip(tail_shown - _quantile(tail_shown, plainness), *_TAIL_RANGE)

    # In a dirty field, a doubtful object is more likely dirt.
    plain = np.count_nonzero(logits > _PLAIN)
    doubtful = np.count_nonzero(logits > _DOUBTFUL) - plain
    cleanliness = np.clip(np.log((plain + _PRIOR_OBJECTS) / (doubtful + _PRIOR_OBJECTS)), *_CLEANLINESS_RANGE)
    return logits - faint_penalty - size_penalty + tail_bonus + cleanliness


def _quantile(values: Floats, weights: Floats, share: float = 0.5) -> float:
    """Give a weighted quantile, as np.quantile's `inverted_cdf` does with many times the overhead."""
    order = values.argsort()
    place = weights[order].cumsum().searchsorted(share * weights.sum())
    return float(values[order[place]])
