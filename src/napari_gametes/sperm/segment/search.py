"""Run the detector, at a scale that suits the heads, to propose objects at any magnification."""

import numpy as np

from napari_gametes.learning.detector import Detections, detect
from napari_gametes.learning.network import input_channels
from napari_gametes.sperm.segment.pose import Poses, orient_axes
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import angle_of

DETECTOR_JOB = "sperm-detector"
QUICK_DETECTOR_JOB = "sperm-quick-detector"
"""The detector in 8 bits. It finds the same heads in half the time, but its rounding adds noise to deviations."""

_COARSEST_STRIDE = 16

# These were set by hand, for the current weights. A step is the factor by which the image is reduced.
_COARSE_TO_FINE = (8.0, 4.0, 2.0, 1.0)
_SMALL_IMAGE = 800  # pixels, on the longer side
_SMALL_IMAGE_STEPS = (4.0, 8.0, 2.0, 1.0)  # there step 4 is as cheap as step 8, and is nearly always enough
_MIN_SIDE = 12  # pixels; a reduced image smaller than this is not searched
_PROBE_SIDE = 384  # pixels of a reduced image; this much of its middle often shows the heads' size
_MIN_PROBED_SIDE = 800  # a smaller one is searched whole
BEST_LENGTH = 13.0  # a head's length in the reduced image: the smallest at which the detector does well
_TINY_HEAD = 6.0  # pixels
_TINY_HEAD_ENLARGED = 17.0  # its length in the enlarged image
_TINY_HEAD_STEP = _TINY_HEAD / _TINY_HEAD_ENLARGED  # for a small image in which no other step shows a head
_SUITABLE_STEPS = (0.67, 1.1)  # times the best step; a search within this range is not repeated
_MAX_REPEATED_STEP = 1.15  # the upper limit for a search that was already a repetition
_MAX_REPETITIONS = 4
_MIN_EVIDENCE_LOGIT = 0.5  # from which a detection counts as evidence of the heads' size
_MAX_EVIDENCE = 5.0  # from one detection
_MIN_CLEAR_LOGIT = 4.0
_ENOUGH_EVIDENCE = 14.0  # summed: three or four clear heads

_MIN_SCORE = 0.1  # the probability from which a detection is traced
_MAX_OVERLAP = 0.33  # above this, two detections are one head


def search(detector: str, channels: Channels, head_length: float | None) -> Detections:
    """Detect each object once. Without a `head_length` in pixels, the scale is estimated from the image."""
    return (
        _detect(detector, channels, reduction_for_length(head_length))
        if head_length
        else _detect_at_best_scale(detector, channels)
    )


def largest_clear_length(detector: str, channels: Channels) -> float | None:
    """Return the length of the heads that are beyond doubt at a coarse scale, or None if there are none."""
    for step in _COARSE_TO_FINE[:2]:
        if min(channels.shape) / step >= _MIN_SIDE:
            found = _detect(detector, channels, step)
            if (found.logits > _MIN_CLEAR_LOGIT).any():
                return float(np.median(found.sizes[found.logits > _MIN_CLEAR_LOGIT]))
    return None


def detect_at(detector: str, channels: Channels, step: float, min_score: float) -> Detections:
    """Run a detector on the channels that it takes, with the image reduced by the factor `step`."""
    return detect(detector, channels.for_inputs(input_channels(detector)), step, min_score, _COARSEST_STRIDE)


def detections_to_poses(found: Detections) -> Poses:
    """Convert the sperm detector's outputs to poses, with widths of half the lengths.

    The (objects, 4) `extras` are two vectors: one toward the tip, and one at twice the angle of the axis. The second is
    the more reliable.
    """
    toward_tip = angle_of(found.extras[:, :2])
    axes = angle_of(found.extras[:, 2:]) / 2
    return Poses(found.centres, orient_axes(axes, toward_tip), found.sizes, found.sizes / 2)


def reduction_for_length(head_length: float) -> float:
    """Return the reduction that suits a head length. Tiny heads are enlarged further, or their detail is lost."""
    return head_length / float(np.interp(head_length, (_TINY_HEAD, BEST_LENGTH), (_TINY_HEAD_ENLARGED, BEST_LENGTH)))


def _detect(detector: str, channels: Channels, step: float) -> Detections:
    """Detect at one scale, each head once."""
    return detect_at(detector, channels, step, _MIN_SCORE).suppress_overlaps(_MAX_OVERLAP)


def _detect_at_best_scale(detector: str, channels: Channels) -> Detections:
    """Search from coarse to fine until the heads' size is clear, then detect at the scale that suits it."""
    steps = _COARSE_TO_FINE if max(channels.shape) > _SMALL_IMAGE else _SMALL_IMAGE_STEPS
    found_at: dict[float, Detections] = {}
    for step in steps:
        if step > 1 and min(channels.shape) / step < _MIN_SIDE:
            continue
        if max(channels.shape) / step > _MIN_PROBED_SIDE:
            in_middle = _detect(detector, channels.middle(round(_PROBE_SIDE * step)), step)
            if _evidence(in_middle).sum() >= _ENOUGH_EVIDENCE:
                return _detect_until_size_agrees(detector, channels, reduction_for_length(_median_length(in_middle)))
        found_at[step] = _detect(detector, channels, step)
        if _evidence(found_at[step]).sum() >= _ENOUGH_EVIDENCE:
            break

    best = max(found_at.values(), key=lambda found: _evidence(found).sum())
    if _evidence(best).sum() < _MAX_EVIDENCE and max(channels.shape) <= _SMALL_IMAGE:
        found_at[_TINY_HEAD_STEP] = _detect(detector, channels, _TINY_HEAD_STEP)
        if _evidence(found_at[_TINY_HEAD_STEP]).sum() >= _ENOUGH_EVIDENCE:
            best = found_at[_TINY_HEAD_STEP]
    if not _evidence(best).any():
        return best

    best_step = reduction_for_length(_median_length(best))
    finest, coarsest = _SUITABLE_STEPS
    for step, found in found_at.items():
        if finest < step / best_step < coarsest:
            return found
    return _detect_until_size_agrees(detector, channels, best_step)


def _detect_until_size_agrees(detector: str, channels: Channels, best_step: float) -> Detections:
    """Detect at ever finer scales. At too coarse a one only the largest heads show, and their size is overestimated."""
    for _ in range(_MAX_REPETITIONS):
        step, found = best_step, _detect(detector, channels, best_step)
        if not _evidence(found).any():
            break
        best_step = reduction_for_length(_median_length(found))
        if step <= _MAX_REPEATED_STEP * best_step:
            break
    return found


def _median_length(found: Detections) -> float:
    """Return the median size, weighted by evidence. `np.quantile` would take as long as tracing five heads."""
    shortest_first = found.sizes.argsort()
    evidence_so_far = _evidence(found)[shortest_first].cumsum()
    middle = evidence_so_far.searchsorted(evidence_so_far[-1] / 2)
    return float(found.sizes[shortest_first[middle]])


def _evidence(found: Detections) -> Floats:
    """Return each detection's weight in the estimate of the heads' size."""
    return (found.logits - _MIN_EVIDENCE_LOGIT).clip(0, _MAX_EVIDENCE)
