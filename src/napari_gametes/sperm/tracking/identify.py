"""Decide which tracks are sperm, from their appearance over time and their motion. Lengths are in head lengths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_gametes.sperm.tracking.drift import MAX_JITTER, Drift, spread_of
from napari_gametes.sperm.tracking.track import Track
from napari_gametes.sperm.tracking.video import TrackedVideo
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.geometry import length_of

# All are set by hand.
_SWIMMING_DISTANCE = 0.5  # an object that departs this far from the drift clearly swims
_SWIMMING_LOGIT = 4.0  # is added to the logit of such an object
_FURTHER_SWIMMING_LOGIT = 1.5  # in its place, if the finder has already allowed for motion
_REJECTED_LOGIT = -4.0
_PIXEL_CLASSIFIER_WEIGHT = 0.5  # of its mean logit over all frames, where each of the finder's logits has weight 1
_MIN_SWIMMING_DETECTIONS = 15  # with fewer, swimming counts proportionally less
_MIN_DETECTED_FRACTION = 0.3  # of a track's frames
_DUPLICATE_DISTANCE = 0.2  # a track that stays this near to a more head-like one belongs to the same cell
_ATTACHED_DISTANCE = 1.0  # so does one that does not look like a head, and stays this near
_TAIL_DISTANCE = 8.0  # or that trails a swimmer by up to this distance: its tail
_TAIL_TOLERANCE = 0.35  # the fraction by which the displacements of a tail and its head may differ


class SpermEvidence(NamedTuple):
    """The evidence that a tracked object is a sperm.

    Attributes
    ----------
    appearance : float
        The logit that it is a head, without regard to its motion.
    swimming : float
        From 0 for a still object to 1 for one that clearly swims.
    """

    appearance: float
    swimming: float


def compute_evidence(track: Track, drift: Drift, head_length: float) -> SpermEvidence:
    """Score a track's appearance and its motion. `head_length` is in pixels."""
    finder_logits = track.finder_logits[np.isfinite(track.finder_logits)]
    total = float(finder_logits.sum() + _PIXEL_CLASSIFIER_WEIGHT * track.spot_logits[track.is_seen].mean())
    appearance = total / (len(finder_logits) + _PIXEL_CLASSIFIER_WEIGHT)
    motion = np.interp(spread_of(drift.unexplained_path(track)) / head_length, (MAX_JITTER, _SWIMMING_DISTANCE), (0, 1))
    return SpermEvidence(appearance, float(motion * min(track.is_seen.sum() / _MIN_SWIMMING_DETECTIONS, 1)))


def compute_sperm_logits(video: TrackedVideo, evidence: Sequence[SpermEvidence]) -> Floats:
    """Return the (tracks,) logits that each track is a sperm. A second track on the same cell is rejected."""
    tracks, head_length = video.tracks, video.head_length
    appearance, swimming = np.array(evidence).T
    detections = np.array([track.is_seen.sum() for track in tracks])
    has_seen_motion = any(np.isfinite(track.activity).any() for track in tracks)
    logits = appearance + (_FURTHER_SWIMMING_LOGIT if has_seen_motion else _SWIMMING_LOGIT) * swimming
    logits[detections < _MIN_DETECTED_FRACTION * np.array(list(map(video.observed_in, tracks)))] = _REJECTED_LOGIT

    kept: Integers = np.flatnonzero(logits > 0)
    spans = np.array([(tracks[row].start, tracks[row].stop) for row in kept]).reshape(-1, 2)
    boxes = np.array([(tracks[row].centres.min(axis=0), tracks[row].centres.max(axis=0)) for row in kept])
    for row, (low, high) in zip(kept, boxes, strict=True):
        track = tracks[row]
        looks_like_head = appearance[row] >= 0
        margin = head_length * (_ATTACHED_DISTANCE if looks_like_head else _TAIL_DISTANCE)
        shared_frames = np.minimum(spans[:, 1], track.stop) - np.maximum(spans[:, 0], track.start)
        is_near = ((boxes[:, 0] < high + margin) & (boxes[:, 1] > low - margin)).all(axis=1)
        is_better = (appearance[kept] > appearance[row]) & (detections[kept] > detections[row] / 2)
        others = kept[is_near & is_better & (shared_frames > len(track) / 2)]
        if any(_is_part_of(track, tracks[other], looks_like_head, head_length) for other in others):
            logits[row] = _REJECTED_LOGIT
    return logits


def _is_part_of(track: Track, other: Track, looks_like_head: bool, head_length: float) -> bool:
    """Return whether `track` follows the same cell as `other`: its head again, something attached, or its tail."""
    path = track.between(other.start, other.stop).centres / head_length
    other_path = other.between(track.start, track.stop).centres / head_length
    distance = np.median(length_of(path - other_path))
    if looks_like_head:
        return bool(distance < _DUPLICATE_DISTANCE)
    if distance < _ATTACHED_DISTANCE:
        return True
    displacement, other_displacement = path[-1] - path[0], other_path[-1] - other_path[0]
    keeps_pace = length_of(displacement - other_displacement) < _TAIL_TOLERANCE * length_of(other_displacement)
    return bool(distance < _TAIL_DISTANCE and keeps_pace and (other_path - path).mean(axis=0) @ other_displacement > 0)
