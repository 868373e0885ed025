"""Find the heads in a field or a crop with the two networks, at whatever magnification."""

import numpy as np

from napari_gametes.learning.detector import Detections, detect
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, Traces, trace, trace_closely
from napari_gametes.sperm.segment.pose import Poses, pointing
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

DETECTOR_JOB = "sperm-detector"

# The numbers below were set by hand, for the present weights. A step is the factor by which the image is reduced.
_COARSE_TO_FINE = (8.0, 4.0, 2.0, 1.0)
_SMALL_PICTURE = 800  # pixels, on the longer side
_SMALL_PICTURE_STEPS = (4.0, 8.0, 2.0, 1.0)  # there step 4 is as cheap as step 8, and nearly always settles it
_LEAST_SIDE = 12  # pixels; a reduced image smaller than this is not searched
_BEST_LENGTH = 13.0  # a head's pixels in the reduced image: the least at which the detector does well
_TINY_HEAD_LENGTH = 17.0  # the same, for heads that have to be enlarged
_SUITABLE_STEPS = (0.67, 1.1)  # over the best step: a search within these is not repeated
_EVIDENCE_FROM = 0.5  # the logit from which a detection tells of the heads' size
_MOST_EVIDENCE = 5.0  # from one detection
_CONVINCING = 14.0  # summed evidence: three or four plain heads

_LEAST_SCORE = 0.12  # the probability from which a detection is traced
_SAME_SPOT = 0.33  # the overlap from which two detections are one head
_SAME_HEAD = 0.5  # the same, after tracing
_OUTLINE_SAY = 0.3  # the outline network's share in an object's logit; the detector sees further
_LEAST_LOGIT = -2.0  # under this, an object is not even reported as debris

_MAX_SHIFT = 0.2  # head lengths, between a head's first view and its outline
_LEAST_COSINE = 0.85  # of the turn between them
_WORTH_RETRACING = 0.5  # the logit that it is a head

_CROP_SIDES = (32, 56, 96)  # pixels; a crop is searched at each of these sizes
_CROP_LEAST_SCORE = 0.03
_CROP_SAME_SPOT = 0.6
_CROP_CANDIDATES = 3
_CROP_GUESS_LENGTH = 1 / 3  # of the crop's side
_CROP_GUESS_LOGIT = -4.0
_CROP_CENTRING = 0.11  # of the side: lying this far from the middle costs one logit

_GRAIN_BLUR = 1 / 40  # of a crop's side; removes the noise and leaves a head
_SHADING_BLUR = 1 / 12  # of a crop's side; removes a head too
_LEAST_BLOB = 1e-3  # of the brightest value, for a crop without any noise


def find_in_field(weights: Weights, pyramid: Pyramid, head_length: float | None) -> tuple[Traces, Floats]:
    """Find every object that may be a head.

    Parameters
    ----------
    weights : dict of str to str
        Those of the detector and of the outline network, by job.
    pyramid : Pyramid
        The image.
    head_length : float or None
        In pixels. None to work it out from the image.

    Returns
    -------
    traces : Traces
    logits : (objects,) float array
        That each is a head, by both networks.
    """
    detector = weights[DETECTOR_JOB]
    found = _detect(detector, pyramid, _step_for(head_length)) if head_length else _at_best_scale(detector, pyramid)
    traces = _settled(weights[OUTLINE_JOB], pyramid, poses_of(found))
    logits = _OUTLINE_SAY * traces.head + (1 - _OUTLINE_SAY) * found.logits

    # Two detections may settle on the same head.
    traced = Detections(traces.poses.centres, traces.poses.lengths, logits, extras=np.arange(len(traces)))
    rows = traced.distinct(_SAME_HEAD).extras
    centres = traces.poses.centres[rows]
    in_view = ((centres > -0.5) & (centres < np.array(pyramid.shape) - 0.5)).all(axis=1)
    rows = rows[in_view & (logits[rows] > _LEAST_LOGIT)]
    return traces[rows], logits[rows]


def find_in_crop(weights: Weights, pyramid: Pyramid, head_length: float | None) -> Traces:
    """Find the one object near the middle that is most like a head.

    Parameters
    ----------
    weights : dict of str to str
        Those of the detector and of the outline network, by job.
    pyramid : Pyramid
        The crop.
    head_length : float or None
        In pixels. None to try several sizes.

    Returns
    -------
    Traces
        Of exactly one object, even in an empty crop.
    """
    side = min(pyramid.shape)
    middle = (np.array(pyramid.shape) - 1) / 2

    def off_centre(centres: Floats) -> Floats:
        return np.square(length_of(centres - middle) / (_CROP_CENTRING * side))

    steps = [head_length / _BEST_LENGTH] if head_length else [side / reduced for reduced in _CROP_SIDES]
    found = Detections.joined([detect(weights[DETECTOR_JOB], pyramid, step, _CROP_LEAST_SCORE) for step in steps])
    found = found.distinct(_CROP_SAME_SPOT)
    best_first = np.argsort(off_centre(found.centres) - found.logits)
    # In case the detector sees nothing, also start from a level head in the middle.
    guess = Detections(
        centres=middle[None],
        sizes=np.array([head_length or side * _CROP_GUESS_LENGTH]),
        logits=np.array([_CROP_GUESS_LOGIT]),
        extras=np.array([[0.0, 1.0, 0.0, 1.0]]),
    )
    candidates = Detections.joined([found[best_first[:_CROP_CANDIDATES]], guess])
    traces = _settled(weights[OUTLINE_JOB], pyramid, poses_of(candidates))
    merits = (traces.head + candidates.logits) / 2 - off_centre(traces.poses.centres)
    return trace_closely(weights[OUTLINE_JOB], pyramid, traces.poses[merits.argmax(axis=0, keepdims=True)])


def is_blank(crop: Floats) -> bool:
    """Tell whether a (height, width) crop shows only noise and shading: no blob in its middle stands out."""
    side = min(crop.shape)
    smooth = blur(crop, max(1.0, side * _GRAIN_BLUR))
    blobs = smooth - blur(smooth, side * _SHADING_BLUR)
    middle = slice(side // 6, -side // 6)
    noise = (crop - smooth).std()
    return bool(np.abs(blobs[middle, middle]).max() <= noise + _LEAST_BLOB * np.abs(crop).max())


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


def _step_for(head_length: float) -> float:
    """Choose the reduction that suits a head length."""
    if head_length > _BEST_LENGTH:
        return head_length / _BEST_LENGTH
    # Tiny heads get more room: their length is overestimated, and what little detail they have is easily lost.
    return head_length / _TINY_HEAD_LENGTH


def _detect(detector: str, pyramid: Pyramid, step: float) -> Detections:
    """Detect at one scale, each head once."""
    return detect(detector, pyramid, step, _LEAST_SCORE).distinct(_SAME_SPOT)


def _at_best_scale(detector: str, pyramid: Pyramid) -> Detections:
    """Look from coarse to fine until the heads' size is plain, then detect at the scale that suits it."""
    steps = _COARSE_TO_FINE if max(pyramid.shape) > _SMALL_PICTURE else _SMALL_PICTURE_STEPS
    found_at: dict[float, Detections] = {}
    for step in steps:
        if step > 1 and min(pyramid.shape) / step < _LEAST_SIDE:
            continue
        found_at[step] = _detect(detector, pyramid, step)
        if _evidence(found_at[step]).sum() >= _CONVINCING:
            break

    best = max(found_at.values(), key=lambda found: _evidence(found).sum())
    evidence = _evidence(best)
    if not evidence.any():
        return best
    median_length = float(np.quantile(best.sizes, 0.5, weights=evidence, method="inverted_cdf"))
    best_step = _step_for(median_length)
    finest, coarsest = _SUITABLE_STEPS
    for step, found in found_at.items():
        if finest < step / best_step < coarsest:
            return found
    return _detect(detector, pyramid, best_step)


def _evidence(found: Detections) -> Floats:
    """Weigh each detection's say on the heads' size."""
    return np.clip(found.logits - _EVIDENCE_FROM, 0, _MOST_EVIDENCE)


def _settled(network: str, pyramid: Pyramid, start: Poses) -> Traces:
    """Trace each head, and again where its outline shows that the first view was poorly placed."""
    first = trace(network, pyramid, start)
    moved = length_of(first.poses.centres - start.centres) / start.lengths
    resized = np.abs(np.log(first.poses.lengths / start.lengths)) / 2
    has_turned = np.cos(first.poses.directions - start.directions) < _LEAST_COSINE
    again = ((moved + resized > _MAX_SHIFT) | has_turned) & (first.head > _WORTH_RETRACING)
    if not again.any():
        return first
    return first.updated(again, trace(network, pyramid, first.poses[again]))
