"""Tell sperm from debris in one frame of a video, from all the evidence that a technician would use.

The finder for still images judges each head's shape, and the one for videos its motion. Within one video the sperm
look alike, so the clearest of them, and those that swim, show what the others should look like. A tail speaks for a
head that the networks do not know. Lengths are in head lengths.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from napari_gametes.core.cells import DEBRIS, SMALL
from napari_gametes.sperm.heads import expected_head_lengths
from napari_gametes.sperm.segment.find import (
    NO_OBJECT,
    assign_status,
    find_in_best_polarity,
    find_once,
    quick_finding_weights,
)
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stills.extract import extract_heads
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.sperm.tracking.clumps import find_hidden_heads
from napari_gametes.sperm.tracking.live_finder import find_live_heads
from napari_gametes.sperm.tracking.pairs import are_clear_of, assign_pairs, near_pairs
from napari_gametes.sperm.tracking.tails import Tails, find_tails, measure_persistence
from napari_gametes.sperm.tracking.track import Detections, point_values
from napari_gametes.vision.arrays import Floats, Integers, Texts
from napari_gametes.vision.colour import Channels
from napari_gametes.vision.pixels import blur
from napari_gametes.vision.pyramid import Pyramid

MAX_LOGIT = 4.6  # from one frame. An object that a finder does not find gets minus this

# The logit for each unit of evidence. These were rounded from a logistic fit to the real videos of docs/accuracy.md.
_PER_STILL_LOGIT = 0.75
_PER_LIVE_LOGIT = 0.4
_PER_LOG_FAINTNESS = 1.3
_PER_LOG_RARITY = 0.85
_PER_ACTIVITY = 1.2

# The others are set by hand.
_TAIL_STRENGTHS = (3.0, 9.0)  # from none to a clear one
_TAIL_LOGIT = 5.5
_BARE_STRENGTHS = (1.5, 3.0)  # from certainly no tail to perhaps one
_TAILED_FRACTIONS = (0.3, 0.6)  # of the heads, from optics that hide tails to those that show them
_BARE_LOGIT = 1.2  # is taken off a limp object without a tail
_BEATING_PERSISTENCE = (0.6, 0.9)  # from a tail that certainly beats to a limp one
_MIN_LASTING = 0.8  # of a tail's strength; a line that keeps as much through a clip does not beat
_HIDDEN_LOGIT = 2.0  # of a head that only its clump's shade shows
_SCRATCH_STRENGTHS = (0.4, 0.55)  # of a line through an object, from a neighbour's tail to a scratch
_CLEAR_LIVE_LOGIT = 1.5
_TAIL_CLEARANCE = 2.0  # nearer to a likelier head, a tail may be that one's
_MATCH_DISTANCE = 0.6  # between two centres of the same object
_MIN_HEADS_FOR_LENGTH = 4  # fewer are a poor guide to the head length
_ENOUGH_HEADS_FOR_LENGTH = 30
_DEFAULT_HEAD_LENGTH_PX = 12.0  # used if no head was found
_PROFILE_BLURS = (0.15, 0.3, 0.6, 1.5)
_PROFILE_HEAD_PX = 8.0
_CONFIDENCE_POWER = 4
_CONFIDENT_ACTIVITY = 2.0  # logits
_FAINT_QUANTILE = 0.15  # of the confident heads; an object with less contrast is faint
_CONTRAST_RANGE = (0.15, 0.85)  # relative to the mean head; the limits of that level
_COMMON_RANGE = (0.03, 0.3)  # the fraction of the confident heads that are dark, or bright, from rare to common
_TINY = 1e-12

Clip = Sequence[Floats]
"""A (height, width) frame, followed by the frames at the `FRAME_OFFSETS` from it."""


def uses_live_finder(settings: SpermSettings) -> bool:
    """Return whether the network for videos runs under some settings."""
    return settings.effective().segmentation != "paper"


def _estimate_head_length(greys: Sequence[Floats], settings: SpermSettings, finder: Finder | None) -> float:
    """Return the median length, in pixels, of the heads in some (height, width) frames."""
    likely = expected_head_lengths([], settings.pixel_size)
    lengths: list[float] = []
    for grey in greys:
        _, own = _find_in_still(grey, settings, finder)
        if likely and len(own) < _MIN_HEADS_FOR_LENGTH:
            _, own = _find_in_still(grey, settings, finder, likely)
        lengths += own.tolist()
        if len(lengths) >= _ENOUGH_HEADS_FOR_LENGTH:
            break
    return float(np.median(lengths)) if lengths else settings.head_length or _DEFAULT_HEAD_LENGTH_PX


def match_objects(centres: Floats, found: Detections, head_length: float) -> tuple[Integers, Integers]:
    """Pair (objects, 2) centres with a finder's objects, and return the (pairs,) indices of each."""
    rows, columns, distances = near_pairs(centres, found.centres, _MATCH_DISTANCE * head_length)
    # If the finder has two objects on one head, the more probable one is matched.
    return assign_pairs(rows, columns, 2 - distances / head_length + found.finder_logits[columns] / MAX_LOGIT / 2)


class _Candidates(NamedTuple):
    """What either finder `found` in a clip, with the (objects,) logits of each, and (objects, 3) `profiles`."""

    clip: Clip
    found: Detections
    still: Floats
    live: Floats
    profiles: Floats

    @property
    def activity(self) -> Floats:
        return np.nan_to_num(self.found.activity).clip(0)

    @property
    def confidence(self) -> Floats:
        return expit((self.still + self.live) / 2 + _CONFIDENT_ACTIVITY * self.activity) ** _CONFIDENCE_POWER


@dataclass(frozen=True)
class _HeadLook:
    """How a video's sperm look. Each array has a row for the dark heads, and one for the bright ones.

    Attributes
    ----------
    profiles : (2, 3) float array
        Their mean profile.
    fractions : (2,) float array
        How many of the heads they are.
    faint_level : float
        The contrast of the fainter heads, relative to the mean.
    tail_sign : int
        1 if tails are dark, and -1 if they are bright.
    tailed : float
        The fraction of the heads whose tails show.
    """

    profiles: Floats
    fractions: Floats
    faint_level: float
    tail_sign: int
    tailed: float

    @classmethod
    def learn(cls, frames: Sequence[_Candidates], head_length: float) -> Self:
        profiles = np.concatenate([frame.profiles for frame in frames])
        confidence = np.concatenate([frame.confidence for frame in frames])
        weights = confidence * (np.arange(2)[:, None] == (profiles.sum(axis=1) > 0))
        means = weights @ profiles / (weights.sum(axis=1, keepdims=True) + _TINY)
        faint_level = _CONTRAST_RANGE[1]
        if confidence.any():
            contrasts = _contrasts(profiles, means)
            faint_level = float(np.quantile(contrasts, _FAINT_QUANTILE, weights=confidence, method="inverted_cdf"))
        richest = max(frames, key=lambda frame: frame.confidence.sum())
        tails = {sign: find_tails(sign * richest.clip[0], richest.found, head_length).strengths for sign in (1, -1)}
        tail_sign = max(tails, key=lambda sign: richest.confidence @ tails[sign])
        tailed = richest.confidence @ (tails[tail_sign] > _TAIL_STRENGTHS[0]) / (richest.confidence.sum() + 1)
        fractions = weights.sum(axis=1) / (weights.sum() + _TINY)
        return cls(means, fractions, float(np.clip(faint_level, *_CONTRAST_RANGE)), tail_sign, tailed)

    def compare(self, profiles: Floats) -> tuple[Floats, Floats]:
        """Return the logarithms of how faint, and of how rare in polarity, (objects, 3) profiles are. 0 is typical."""
        contrasts = _contrasts(profiles, self.profiles).clip(_CONTRAST_RANGE[0], self.faint_level)
        fractions = self.fractions[(profiles.sum(axis=1) > 0).astype(int)].clip(*_COMMON_RANGE)
        return np.log(contrasts / self.faint_level), np.log(fractions / _COMMON_RANGE[1])


class KeyFrameFinder:
    """Learns from some `clips` of a video. Call it with any clip, to find the objects in that one's first frame.

    Attributes
    ----------
    head_length : float
        In pixels.
    examples : list of Detections
        The objects in the clips that it learned from.
    """

    def __init__(self, clips: Sequence[Clip], settings: SpermSettings, finder: Finder | None) -> None:
        self.head_length = _estimate_head_length([clip[0] for clip in clips], settings, finder)
        self._finder = finder
        self._settings = settings
        self._look: _HeadLook | None = None
        if not uses_live_finder(settings):
            self.examples = list(map(self, clips))
            return
        self._weights = quick_finding_weights()
        channels = Channels.from_pixels(clips[0][0])
        self._is_inverted = not finder and find_in_best_polarity(self._weights, channels, self.head_length)[1]
        frames = list(map(self._find_candidates, clips))
        self._look = _HeadLook.learn(frames, self.head_length)
        self.examples = [self._weigh(frame, self._look) for frame in frames]

    def __call__(self, clip: Clip) -> Detections:
        """Return the objects, with both of their logits set to the one that they are sperm."""
        if self._look is None:
            return _find_in_still(clip[0], self._settings, self._finder)[0]
        return self._weigh(self._find_candidates(clip), self._look)

    def _find_candidates(self, clip: Clip) -> _Candidates:
        still = self._find_heads(clip[0])
        live = find_live_heads(clip[0], clip[1:], self.head_length)
        live.values[:, 2:4] = live.values[:, 2:4].clip(-MAX_LOGIT, MAX_LOGIT)
        rows, columns = match_objects(live.centres, still, self.head_length)
        live_logits = np.full(len(still), -MAX_LOGIT)
        live_logits[columns] = live.finder_logits[rows]
        still.values[columns, 4:] = live.values[rows, 4:]
        is_new = are_clear_of(live.centres, still.centres, _MATCH_DISTANCE * self.head_length)
        found = Detections(np.concatenate([still.values, live.values[is_new]]))
        return _Candidates(
            clip,
            found,
            still=np.append(still.finder_logits, np.full(is_new.sum(), -MAX_LOGIT)),
            live=np.append(live_logits, live.finder_logits[is_new]),
            profiles=_measure_profiles(clip[0], found.centres, self.head_length),
        )

    def _find_heads(self, grey: Floats) -> Detections:
        """Run the finder for still images at the video's scale and polarity, without describing the heads."""
        channels = Channels.from_pixels(-grey if self._is_inverted else grey)
        if self._finder:
            found = self._finder.find(channels, self._settings.head_length)
        else:
            found = find_once(self._weights, channels, self._settings.head_length or self.head_length)
        centres = found.traces.poses.centres
        darkness = -_measure_profiles(grey, centres, self.head_length).sum(axis=1)
        status = assign_status(found, darkness, np.zeros(len(centres), bool), self._settings)
        return _as_detections(centres, found.logits, status)[status != NO_OBJECT]

    def _weigh(self, frame: _Candidates, look: _HeadLook) -> Detections:
        faintness, rarity = look.compare(frame.profiles)
        logits = frame.still + _PER_ACTIVITY * frame.activity
        if self._finder is None:  # otherwise the user has taught what the heads look like
            logits += (_PER_STILL_LOGIT - 1) * frame.still + _PER_LIVE_LOGIT * frame.live
            logits += _PER_LOG_FAINTNESS * faintness + _PER_LOG_RARITY * rarity

        # Looking for a tail takes time, so it is done only where one could tip the balance, or could beat.
        resemblance = np.exp(2 * faintness + rarity)
        rows = np.flatnonzero(logits + _TAIL_LOGIT * resemblance > 0)
        values = frame.found.values.copy()
        tails = find_tails(look.tail_sign * frame.clip[0], frame.found[rows], self.head_length)
        logits[rows] += self._tail_gains(frame.found.centres, logits, rows, resemblance[rows], tails)
        is_limp = ~(frame.found.activity[rows] > 0)
        # The heads of a clump can line up too, but the finder for videos knows those.
        is_scratch = np.interp(tails.through, _SCRATCH_STRENGTHS, (0, 1)) * (frame.live[rows] < _CLEAR_LIVE_LOGIT)
        logits[rows] -= 2 * MAX_LOGIT * is_scratch * is_limp
        if self._finder is None:
            # A faint head has a faint tail.
            contrasts = _contrasts(frame.profiles[rows], look.profiles).clip(look.faint_level, 1)
            is_bare = np.interp(tails.strengths / contrasts, _BARE_STRENGTHS, (1, 0)) * is_limp
            logits[rows] -= _BARE_LOGIT * np.interp(look.tailed, _TAILED_FRACTIONS, (0, 1)) * is_bare
        values[:, 2:4] = logits.clip(-MAX_LOGIT, MAX_LOGIT)[:, None]
        values[rows, 4] = self._activity(frame.clip, frame.found[rows], tails, look.tail_sign)

        is_sperm, is_limp = values[:, 3] > 0, values[:, 4] < 0
        limp, swimming = (values[is_sperm & which, :2] for which in (is_limp, ~is_limp))
        hidden = find_hidden_heads(frame.clip[0], limp, swimming, self.head_length, look.fractions[0] > 0.5)
        return Detections(np.concatenate([values, point_values(hidden, _HIDDEN_LOGIT, _HIDDEN_LOGIT, -1)]))

    def _tail_gains(self, centres: Floats, logits: Floats, rows: Integers, resemblance: Floats, tails: Tails) -> Floats:
        """Return the (rows,) logits that their tails add to some of the objects, as far as those resemble heads."""
        gains = _TAIL_LOGIT * resemblance * np.interp(tails.strengths, _TAIL_STRENGTHS, (0, 1))
        with_tails = logits.copy()
        with_tails[rows] += gains
        own, near, _ = near_pairs(centres[rows], centres, _TAIL_CLEARANCE * self.head_length)
        gains[own[with_tails[near] > np.maximum(with_tails[rows[own]], 0)]] = 0
        return gains

    def _activity(self, clip: Clip, found: Detections, tails: Tails, tail_sign: int) -> Floats:
        """Return the (objects,) activity. The network goes mainly by the head, so a clear tail overrules it."""
        persistence = measure_persistence(clip, found.centres, tails, self.head_length)
        is_clear = np.isfinite(persistence) & (tails.own_strengths > _TAIL_STRENGTHS[0])
        beat = np.interp(persistence, _BEATING_PERSISTENCE, (1, -1))
        # The line that moves may be a neighbour's, if the head has another tail that lies still in all frames.
        seems_to_beat = np.flatnonzero(is_clear & (beat > 0) & ~(found.activity > 0))
        if len(seems_to_beat):
            lasting = np.max([tail_sign * frame for frame in clip], axis=0)
            strengths = find_tails(lasting, found[seems_to_beat], self.head_length).strengths
            is_clear[seems_to_beat] = strengths < _MIN_LASTING * tails.own_strengths[seems_to_beat]
        return np.where(is_clear, np.fmax(beat, np.minimum(found.activity, 0)), found.activity)


def _find_in_still(
    grey: Floats, settings: SpermSettings, finder: Finder | None, likely: Sequence[float] = ()
) -> tuple[Detections, Floats]:
    """Return the objects that the finder for still images finds, and the (heads,) lengths of its heads."""
    heads = extract_heads(grey, settings, likely_lengths=likely, finder=finder)
    logits = logit(np.nan_to_num(heads.head_probability, nan=1))  # the paper's segmentation gives no probability
    found = _as_detections(heads.centres, logits, heads.status)
    return found, heads.poses.lengths[found.finder_logits > 0]


def _as_detections(centres: Floats, logits: Floats, status: Texts) -> Detections:
    """Limit some (objects,) logits, and reject the objects that look like heads but that a setting excludes."""
    is_excluded = np.isin(status, (DEBRIS, SMALL)) & (logits > 0)
    logits = np.where(is_excluded, -MAX_LOGIT, logits.clip(-MAX_LOGIT, MAX_LOGIT))
    return Detections(point_values(centres, logits, logits))


def _measure_profiles(grey: Floats, centres: Floats, head_length: float) -> Floats:
    """Return how much brighter than their surroundings (objects, 2) centres are, at (objects, 3) scales."""
    step = head_length / _PROFILE_HEAD_PX
    reduced = Pyramid(grey).reduced(step)
    y, x = ((centres + 0.5) / step - 0.5).T
    levels = [Pyramid(blur(reduced, sigma * _PROFILE_HEAD_PX)).sample(y, x, 1) for sigma in _PROFILE_BLURS]
    return -np.diff(np.array(levels, float), axis=0).T


def _contrasts(profiles: Floats, means: Floats) -> Floats:
    """Return (objects, 3) profiles as multiples of that of the (2, 3) means which has their polarity."""
    own = means[(profiles.sum(axis=1) > 0).astype(int)]
    return np.vecdot(profiles, own) / (np.vecdot(own, own) + _TINY)
