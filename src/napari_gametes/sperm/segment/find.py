"""Find the heads in a field or a crop, at whatever magnification."""

import numpy as np

from napari_gametes.learning.detector import Detections, detect
from napari_gametes.learning.weights import in_use
from napari_gametes.sperm.segment.outline import Traces, trace
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import angle_of, length_of
from napari_gametes.vision.pyramid import Pyramid

_STEPS = (8.0, 4.0, 2.0, 1.0)
_BEST_LENGTH = 13.0  # in the reduced image: the least at which the detector does well
_LEAST_SCORE = 0.12
_SAME_SPOT, _SAME_HEAD = 0.33, 0.5  # the overlap of two boxes, before and after tracing, from which they are one head
_LEAST_LOGIT = -2.0  # under this, an object is not even reported as debris
_MAX_SHIFT, _LEAST_COSINE = 0.2, 0.85  # between a head's first view and its outline
_CONVINCING = 14.0  # summed logits: three or four plain heads


def find_in_field(pyramid: Pyramid, head_length: float | None) -> tuple[Traces, Array]:
    """Every object that may be a head. With each goes a logit, mostly that of the detector, which sees further."""
    found = _detect(pyramid, _step_for(head_length)) if head_length else _at_best_scale(pyramid)
    traces = _settled(pyramid, poses_of(found))
    logits = 0.3 * traces.head + 0.7 * found.logits
    # Two detections may settle on the same head.
    poses = traces.poses
    kept = Detections(poses.centres, poses.lengths, logits, np.arange(len(traces))).distinct(_SAME_HEAD)
    in_view = ((kept.centres > -0.5) & (kept.centres < np.array(pyramid.shape) - 0.5)).all(1)
    kept = kept[in_view & (kept.logits > _LEAST_LOGIT)]
    return traces[kept.extras], kept.logits


def find_in_crop(pyramid: Pyramid, head_length: float | None) -> Traces:
    """The one object near the centre that is most like a head."""
    side, middle = min(pyramid.shape), (np.array(pyramid.shape) - 1) / 2
    steps = [head_length / _BEST_LENGTH] if head_length else [side / reduced for reduced in (32, 56, 96)]
    found = Detections.joined([detect(in_use("sperm-detector"), pyramid, step, 0.03) for step in steps]).distinct(0.6)
    found = found[np.argsort(_off_centre(found.centres, middle, side) - found.logits)[:3]]
    # Where the detector sees nothing, start from the middle.
    guess = Detections(middle[None], np.array([head_length or side / 3]), np.array([-4.0]), np.array([[0.0, 1, 0, 1]]))
    found = Detections.joined([found, guess])
    traces = _settled(pyramid, poses_of(found))
    best = np.argmax((traces.head + found.logits) / 2 - _off_centre(traces.poses.centres, middle, side), keepdims=True)
    traces = trace(pyramid, traces.poses[best], both_sides=True)
    return trace(pyramid, traces.poses, both_sides=True)


def _off_centre(centres: Array, middle: Array, side: int) -> Array:
    return np.square(length_of(centres - middle) / (0.11 * side))


def _step_for(head_length: float) -> float:
    """Tiny heads get more room: their length is overestimated, and what little detail they have is easily lost."""
    return head_length / (_BEST_LENGTH if head_length > _BEST_LENGTH else 17)


def _detect(pyramid: Pyramid, step: float) -> Detections:
    return detect(in_use("sperm-detector"), pyramid, step, _LEAST_SCORE).distinct(_SAME_SPOT)


def _at_best_scale(pyramid: Pyramid) -> Detections:
    """Look from coarse to fine until the heads' size is plain, then detect at the scale that suits it."""
    tried: dict[float, Detections] = {}
    # In a small picture the second scale is as cheap as the first, and nearly always settles it.
    for step in _STEPS if max(pyramid.shape) > 800 else (4.0, 8.0, 2.0, 1.0):
        if min(pyramid.shape) / step >= 12 or step == 1:
            tried[step] = _detect(pyramid, step)
            if _evidence(tried[step]).sum() >= _CONVINCING:
                break
    best = max(tried.values(), key=lambda found: _evidence(found).sum())
    if not _evidence(best).any():
        return best
    wanted = _step_for(float(np.quantile(best.sizes, 0.5, weights=_evidence(best), method="inverted_cdf")))
    suitable = [found for step, found in tried.items() if 0.67 < step / wanted < 1.1]
    return suitable[0] if suitable else _detect(pyramid, wanted)


def _evidence(found: Detections) -> Array:
    return np.clip(found.logits - 0.5, 0, 5)


def poses_of(found: Detections) -> Poses:
    """The detector gives a head's axis, and less surely which end is the tip."""
    toward, axis = angle_of(found.extras[:, :2]), angle_of(found.extras[:, 2:]) / 2
    return Poses(found.centres, axis + np.pi * (np.cos(axis - toward) < 0), found.sizes, found.sizes / 2)


def _settled(pyramid: Pyramid, poses: Poses) -> Traces:
    """Trace each head, and again where its outline shows that the first view was poorly placed."""
    first = trace(pyramid, poses)
    now = first.poses
    moved = length_of(now.centres - poses.centres) / poses.lengths + np.abs(np.log(now.lengths / poses.lengths)) / 2
    again = ((moved > _MAX_SHIFT) | (np.cos(now.directions - poses.directions) < _LEAST_COSINE)) & (first.head > 0.5)
    return first.updated(again, trace(pyramid, now[again])) if again.any() else first
