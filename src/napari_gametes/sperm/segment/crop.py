"""Find the one head of a crop with the networks."""

import numpy as np

from napari_gametes.learning.detector import Detections
from napari_gametes.learning.weights import Weights
from napari_gametes.sperm.segment.outline import OUTLINE_JOB, Traces, trace_closely, trace_roughly
from napari_gametes.sperm.segment.search import BEST_LENGTH, DETECTOR_JOB, detect_at, poses_of
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pixels import blur

# All are set by hand.
_SIDES = (32, 56, 96)  # pixels; a crop is searched at each of these sizes
_LEAST_SCORE = 0.03
_SAME_SPOT = 0.6
_CANDIDATES = 3
_GUESS_LENGTH = 1 / 3  # of the crop's side
_GUESS_LOGIT = -4.0
_CENTRING = 0.11  # of the side: lying this far from the middle costs one logit

_GRAIN_BLUR = 1 / 40  # of a crop's side; removes the noise and leaves a head
_SHADING_BLUR = 1 / 12  # of a crop's side; removes a head too
_LEAST_BLOB = 1e-3  # of the brightest value, for a crop without any noise


def find_in_crop(weights: Weights, channels: Channels, head_length: float | None) -> Traces:
    """Find the one object near the middle that is most like a head.

    Parameters
    ----------
    weights : dict of str to str
        Those of the detector and of the outline network, by job.
    channels : Channels
        The crop.
    head_length : float or None
        In pixels. None to try several sizes.

    Returns
    -------
    Traces
        Of exactly one object, even in an empty crop.
    """
    side = min(channels.shape)
    middle = (np.array(channels.shape) - 1) / 2

    def off_centre(centres: Floats) -> Floats:
        return np.square(length_of(centres - middle) / (_CENTRING * side))

    steps = [head_length / BEST_LENGTH] if head_length else [side / reduced for reduced in _SIDES]
    found = Detections.joined([detect_at(weights[DETECTOR_JOB], channels, step, _LEAST_SCORE) for step in steps])
    found = found.distinct(_SAME_SPOT)
    best_first = np.argsort(off_centre(found.centres) - found.logits)
    # In case the detector sees nothing, also start from a level head in the middle.
    guess = Detections(
        centres=middle[None],
        sizes=np.array([head_length or side * _GUESS_LENGTH]),
        logits=np.array([_GUESS_LOGIT]),
        extras=np.array([[0.0, 1.0, 0.0, 1.0]]),
    )
    candidates = Detections.joined([found[best_first[:_CANDIDATES]], guess])
    traces = trace_roughly(weights[OUTLINE_JOB], channels, poses_of(candidates))
    merits = (traces.head + candidates.logits) / 2 - off_centre(traces.poses.centres)
    return trace_closely(weights[OUTLINE_JOB], channels, traces.poses[merits.argmax(axis=0, keepdims=True)])


def is_blank(crop: Floats) -> bool:
    """Tell whether a (height, width) crop shows only noise and shading: no blob in its middle stands out."""
    side = min(crop.shape)
    smooth = blur(crop, max(1.0, side * _GRAIN_BLUR))
    blobs = smooth - blur(smooth, side * _SHADING_BLUR)
    middle = slice(side // 6, -side // 6)
    noise = (crop - smooth).std()
    return bool(np.abs(blobs[middle, middle]).max() <= noise + _LEAST_BLOB * np.abs(crop).max())
