"""Tell which tracks are of sperm, by all that was seen of each and by whether it swims. Lengths are in head lengths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_gametes.sperm.track.drift import JITTER, Drift
from napari_gametes.sperm.track.track import Track
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.geometry import length_of

# All are set by hand.
_SWIM = 0.5  # the stray from which an object plainly swims
_SWIM_LOGITS = 4.0  # what that adds to its odds
_SPOTTER_LOOKS = 0.5  # all the spotter's sightings together count as so many of the finder's looks
_PLAIN_FRAMES = 15  # with fewer sightings, an object has not shown that it swims
_LEAST_SEEN = 0.3  # of its frames
_ON_TOP = 0.2  # a track that stays this near a surer one is of the same cell
_BESIDE = 1.0  # and so is a doubtful one that stays this near
_BEHIND = 8.0  # or that trails a swimmer by up to this: its tail
_KEEPING_PACE = 0.35  # of the swimmer's own stray, by which the two may differ


class Signs(NamedTuple):
    """What speaks for an object being a sperm.

    Attributes
    ----------
    by_looks : float
        The logit that it is a head, were it still.
    swimming : float
        From 0 for a still object to 1 for one that plainly swims.
    """

    by_looks: float
    swimming: float


def signs_of(track: Track, drift: Drift, head_length: float) -> Signs:
    """Judge one object's looks and its motion."""
    motion = np.interp(drift.stray(track) / head_length, (JITTER, _SWIM), (0, 1))
    return Signs(_by_its_looks(track), float(motion * min(track.is_seen.sum() / _PLAIN_FRAMES, 1)))


def sperm_logits(tracks: Sequence[Track], signs: Sequence[Signs], head_length: float) -> Floats:
    """Give the (tracks,) logits that each is of a sperm, and of no part of one that has another track."""
    by_looks, swimming = np.array(signs).T
    sightings = np.array([track.is_seen.sum() for track in tracks])
    logits = by_looks + _SWIM_LOGITS * swimming
    logits[sightings < _LEAST_SEEN * np.array(list(map(len, tracks)))] = -_SWIM_LOGITS

    kept: Integers = np.flatnonzero(logits > 0)
    spans = np.array([(tracks[row].start, tracks[row].stop) for row in kept]).reshape(-1, 2)
    reach = np.array([(tracks[row].centres.min(axis=0), tracks[row].centres.max(axis=0)) for row in kept])
    for place, row in enumerate(kept):
        track = tracks[row]
        margin = head_length * (_BEHIND if by_looks[row] < 0 else _BESIDE)
        shared = np.minimum(spans[:, 1], track.stop) - np.maximum(spans[:, 0], track.start)
        is_near = ((reach[:, 0] < reach[place, 1] + margin) & (reach[:, 1] > reach[place, 0] - margin)).all(axis=1)
        is_surer = (by_looks[kept] > by_looks[row]) & (sightings[kept] > sightings[row] / 2)
        for other in kept[is_near & is_surer & (shared > len(track) / 2)]:
            if _is_part_of(track, tracks[other], by_looks[row] < 0, head_length):
                logits[row] = -_SWIM_LOGITS
                break
    return logits


def _by_its_looks(track: Track) -> float:
    """Average the finder's logits over all its looks at an object, and the spotter's over all frames."""
    looks = track.finder_logits[np.isfinite(track.finder_logits)]
    spotted = track.spot_logits[track.is_seen].mean()
    return float(looks.sum() + _SPOTTER_LOOKS * spotted) / (len(looks) + _SPOTTER_LOOKS)


def _is_part_of(track: Track, other: Track, is_doubtful: bool, head_length: float) -> bool:
    own = track.between(other.start, other.stop).centres / head_length
    others = other.between(track.start, track.stop).centres / head_length
    distance = np.median(length_of(own - others))
    if not is_doubtful:
        return bool(distance < _ON_TOP)
    if distance < _BESIDE:
        return True
    own_way, others_way = own[-1] - own[0], others[-1] - others[0]
    keeps_pace = length_of(own_way - others_way) < _KEEPING_PACE * length_of(others_way)
    return bool(distance < _BEHIND and keeps_pace and (others - own).mean(axis=0) @ others_way > 0)
