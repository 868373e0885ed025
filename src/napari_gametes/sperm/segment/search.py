"""Propose the objects that may be heads, at whatever magnification: the detector's part of finding."""

import numpy as np

from napari_gametes.learning.detector import Detections, detect
from napari_gametes.learning.network import input_channels
from napari_gametes.sperm.segment.pose import Poses, pointing
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import angle_of

DETECTOR_JOB = "sperm-detector"
_COARSEST_STRIDE = 16

# The numbers below were set by hand, for the present weights. A step is the factor by which the image is reduced.
_COARSE_TO_FINE = (8.0, 4.0, 2.0, 1.0)
_SMALL_PICTURE = 800  # pixels, on the longer side
_SMALL_PICTURE_STEPS = (4.0, 8.0, 2.0, 1.0)  # there step 4 is as cheap as step 8, and nearly always settles it
_LEAST_SIDE = 12  # pixels; a reduced image smaller than this is not searched
BEST_LENGTH = 13.0  # a head's pixels in the reduced image: the least at which the detector does well
_TINY_HEAD = 6.0  # pixels
_TINY_HEAD_SHOWN = 17.0  # its pixels in the enlarged image
_FOR_TINY_HEADS = _TINY_HEAD / _TINY_HEAD_SHOWN  # the step for a small picture in which no other shows a head
_SUITABLE_STEPS = (0.67, 1.1)  # over the best step: a search within these is not repeated
_CLOSE_ENOUGH = 1.25  # the same, for a search that was a repetition already
_EVIDENCE_FROM = 0.5  # the logit from which a detection tells of the heads' size
_MOST_EVIDENCE = 5.0  # from one detection
_CONVINCING = 14.0  # summed evidence: three or four plain heads

_LEAST_SCORE = 0.1  # the probability from which a detection is traced
_SAME_SPOT = 0.33  # the overlap from which two detections are one head


def search(detector: str, channels: Channels, head_length: float | None) -> Detections:
    """Detect each object once, at the scale that suits the heads.

    Parameters
    ----------
    detector : str
        The name of its weights.
    channels : Channels
        The picture.
    head_length : float or None
        In pixels. None to work it out from the picture.

    Returns
    -------
    Detections
    """
    return _detect(detector, channels, step_for(head_length)) if head_length else _at_best_scale(detector, channels)


def detect_at(detector: str, channels: Channels, step: float, least_score: float) -> Detections:
    """Run a detector on the channels that it takes. The arguments are as for `detect`."""
    return detect(detector, channels.for_inputs(input_channels(detector)), step, least_score, _COARSEST_STRIDE)


def poses_of(found: Detections) -> Poses:
    """Read the poses from the sperm detector's outputs.

    Parameters
    ----------
    found : Detections
        Its (objects, 4) `extras` are two vectors: toward the tip, and at twice the angle of the axis.
        The detector is surer of the axis.

    Returns
    -------
    Poses
        With widths of half the lengths.
    """
    toward_tip = angle_of(found.extras[:, :2])
    axes = angle_of(found.extras[:, 2:]) / 2
    return Poses(found.centres, pointing(axes, toward_tip), found.sizes, found.sizes / 2)


def step_for(head_length: float) -> float:
    """Choose the reduction that suits a head length. Tiny heads get more room, or their little detail is lost."""
    return head_length / float(np.interp(head_length, (_TINY_HEAD, BEST_LENGTH), (_TINY_HEAD_SHOWN, BEST_LENGTH)))


def _detect(detector: str, channels: Channels, step: float) -> Detections:
    """Detect at one scale, each head once."""
    return detect_at(detector, channels, step, _LEAST_SCORE).distinct(_SAME_SPOT)


def _at_best_scale(detector: str, channels: Channels) -> Detections:
    """Look from coarse to fine until the heads' size is plain, then detect at the scale that suits it."""
    steps = _COARSE_TO_FINE if max(channels.shape) > _SMALL_PICTURE else _SMALL_PICTURE_STEPS
    found_at: dict[float, Detections] = {}
    for step in steps:
        if step > 1 and min(channels.shape) / step < _LEAST_SIDE:
            continue
        found_at[step] = _detect(detector, channels, step)
        if _evidence(found_at[step]).sum() >= _CONVINCING:
            break

    best = max(found_at.values(), key=lambda found: _evidence(found).sum())
    if _evidence(best).sum() < _MOST_EVIDENCE and max(channels.shape) <= _SMALL_PICTURE:
        found_at[_FOR_TINY_HEADS] = _detect(detector, channels, _FOR_TINY_HEADS)
        if _evidence(found_at[_FOR_TINY_HEADS]).sum() >= _CONVINCING:
            best = found_at[_FOR_TINY_HEADS]
    if not _evidence(best).any():
        return best

    best_step = step_for(_usual_length(best))
    finest, coarsest = _SUITABLE_STEPS
    for step, found in found_at.items():
        if finest < step / best_step < coarsest:
            return found
    found = _detect(detector, channels, best_step)
    # From too far away, only the largest heads are seen, and they look larger still.
    if _evidence(found).any() and best_step > _CLOSE_ENOUGH * step_for(_usual_length(found)):
        return _detect(detector, channels, step_for(_usual_length(found)))
    return found


def _usual_length(found: Detections) -> float:
    """Give the median size, weighted by evidence. `np.quantile` would take as long as tracing five heads."""
    shortest_first = found.sizes.argsort()
    evidence_so_far = _evidence(found)[shortest_first].cumsum()
    middle = evidence_so_far.searchsorted(evidence_so_far[-1] / 2)
    return float(found.sizes[shortest_first[middle]])


def _evidence(found: Detections) -> Floats:
    """Weigh each detection's say on the heads' size."""
    return (found.logits - _EVIDENCE_FROM).clip(0, _MOST_EVIDENCE)
