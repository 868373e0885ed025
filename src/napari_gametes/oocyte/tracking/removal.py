"""Decide whether a polar body that is no longer detected was removed. A network compares its site before and after.

Aspiration drags the cytoplasm along, but the same granules stay in view. A turn out of the focal plane shows others.
So the network is also given how well the granules match between the frames, and whether they are as sharp.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from scipy.special import softmax

from napari_gametes.learning.network import run_network
from napari_gametes.learning.weights import current_weights_name
from napari_gametes.oocyte.segment.ring import COLUMNS, ROWS, Ring, columns_between
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pixels import blur

REMOVAL_JOB = "oocyte-removal"

REMOVED = "removed"
TURNED_AWAY = "turned away"
OUT_OF_FOCUS = "out of focus"
COVERED = "covered"
UNCLEAR = "unclear"
REMOVAL_OUTCOMES = (REMOVED, TURNED_AWAY, OUT_OF_FOCUS, COVERED, UNCLEAR)
"""The outcomes, in the order of the network's outputs. `UNCLEAR` is a body that still seems present, or never was."""

# The network was trained on views that were made with these numbers.
SITE_COLUMNS = 80  # of the ring: 50° to each side
SITE_CROPS = 3  # crops of the body's site in a `Change`
GRANULE_FEATURES = 4  # granule features in a `Change`
_CORE_SIDE = 88  # pixels
_CORE_RADII = 1.6  # the same side in radii of the cell
_GRANULE_BLUR = 0.9  # pixels; the granules are the difference between this blur and the next
_SHADING_BLUR = 2.5
_MAX_GRANULE = 2.0  # times the median contrast
_BLOCK = 20  # the side in pixels of a piece of the core that is matched between frames
_MARGIN = 8  # pixels by which a block may have moved
_BLOCK_CORNERS = ((18, 18), (18, 50), (50, 18), (50, 50), (34, 34), (10, 34), (58, 34), (34, 10), (34, 58))
_MAX_DEVIATION = 5.0  # standard deviations of the site before
_TINY = 1e-12

# For `RemovalDetector`. All are set by hand, and checked by benchmarks/simulated_tracking.py.
_STEADY_S = 1 / 3  # in which the body must have shown, of twice that time: one that flickers may be a false detection
_MIN_FRAMES_STEADY = 3  # also enough if the needle is at the body
_FADING_S = 0.1  # the last time with a body, in which it may already be leaving
_FRAMES_BEFORE = 3
_SHORTEST_STEP_S = 1 / 100  # limits the frames that are kept
_MIN_FOR_DEBRIS = 0.5  # the probability of a removal from which a new detection at the same place is debris
_MAX_WANDER = 5  # ring columns; a body that lay further from its last place was still being turned
_MIN_PROBABILITY = 0.6  # of that outcome, in each frame that must agree on it
_ODDS_WITH_NEEDLE_AWAY = 1 / 8  # not 0, since the tip may be misplaced


@dataclass(frozen=True)
class Snapshot:
    """The parts of one frame that are kept of a cell for a later comparison.

    Attributes
    ----------
    strip : (ROWS, COLUMNS) float array
        Its straightened ring.
    core : (88, 88) float array
        The middle of its cytoplasm.
    """

    strip: Floats
    core: Floats

    @classmethod
    def from_ring(cls, ring: Ring) -> Self:
        """Crop a cell's ring and core from its frame."""
        step = ring.membrane.radius * _CORE_RADII / _CORE_SIDE
        top, left = ring.membrane.centre - step * _CORE_SIDE / 2
        to_image = np.array([[step, 0, left], [0, step, top]])
        (core,) = ring.pyramid.warp(to_image[None], (_CORE_SIDE, _CORE_SIDE))
        return cls(ring.strip, core)

    def crop_site(self, column: int) -> Floats:
        """Crop the (ROWS, SITE_COLUMNS) piece of the ring around a column, less the ring's mean to cancel flicker."""
        columns = (column + np.arange(SITE_COLUMNS) - SITE_COLUMNS // 2) % COLUMNS
        return self.strip[:, columns] - self.strip.mean()

    @cached_property
    def granules(self) -> Floats:
        """(88, 88) float array: the core's fine detail."""
        return blur(self.core, _GRANULE_BLUR) - blur(self.core, _SHADING_BLUR)


@dataclass(frozen=True)
class Change:
    """The network's input: how a polar body's site and the cytoplasm have changed.

    Attributes
    ----------
    sites : (SITE_CROPS, ROWS, SITE_COLUMNS) float array
        The site before, when the body was last seen, and after; in standard deviations of the first.
    features : (GRANULE_FEATURES,) float array
        The granules' median and second-best correlation between before and after; their median correlation between
        the frames before, where only noise differs; and the logarithm of the change in their contrast.
    """

    sites: Floats
    features: Floats

    @classmethod
    def between(
        cls, before: Sequence[tuple[Snapshot, int]], last: tuple[Snapshot, int], after: Sequence[Snapshot]
    ) -> Self:
        """Compare some frames that showed a body with some that do not.

        `before` has at least two snapshots, each with the body's ring column. `last` is the same for the last frame in
        which the body was detected, which may show which way it went.
        """
        last_snapshot, column = last
        old_site = np.mean([snapshot.crop_site(body_column) for snapshot, body_column in before], axis=0)
        new_site = np.mean([snapshot.crop_site(column) for snapshot in after], axis=0)
        sites = np.array([old_site, last_snapshot.crop_site(column), new_site])
        sites = (sites - old_site.mean()) / (old_site.std() + _TINY)

        old_frames = [snapshot.granules for snapshot, _ in before]
        old = np.mean(old_frames, axis=0)
        new = np.mean([snapshot.granules for snapshot in after], axis=0)
        correlations = np.sort(_block_correlations(old, new))
        baseline = np.median(_block_correlations(old_frames[0], old_frames[-1]))
        sharpening = np.log((_contrast(new) + _TINY) / (_contrast(old) + _TINY))
        features = np.array([np.median(correlations), correlations[-2], baseline, np.clip(sharpening, -2, 2)])
        return cls(sites.clip(-_MAX_DEVIATION, _MAX_DEVIATION), features)

    def as_channels(self) -> Floats:
        """Return the (SITE_CROPS + GRANULE_FEATURES, ROWS, SITE_COLUMNS) input of the network."""
        planes = np.broadcast_to(2 * self.features[:, None, None], (GRANULE_FEATURES, ROWS, SITE_COLUMNS))
        return np.concatenate([self.sites, planes], dtype=np.float32)

    def predict(self, removal_odds: float = 1.0) -> dict[str, float]:
        """Return the probability of each of the `REMOVAL_OUTCOMES`, given a factor on the odds of a removal."""
        channels = self.as_channels()
        logits = run_network(current_weights_name(REMOVAL_JOB), np.array([channels, channels[..., ::-1]])).mean(axis=0)
        weights = softmax(logits) * [removal_odds if outcome == REMOVED else 1 for outcome in REMOVAL_OUTCOMES]
        return dict(zip(REMOVAL_OUTCOMES, (weights / weights.sum()).tolist(), strict=True))


def _contrast(granules: Floats) -> float:
    return float(np.median(np.abs(granules[::2, ::2])))


def _block_correlations(old: Floats, new: Floats) -> Floats:
    """Return, for each block of the old granules, its best correlation with the new ones nearby."""
    # Clipped, so that one strong feature, such as a pronucleus on the axis of a turn, cannot dominate the match.
    old, new = (np.clip(each / (_contrast(each) + _TINY), -_MAX_GRANULE, _MAX_GRANULE) for each in (old, new))
    correlations = []
    for top, left in _BLOCK_CORNERS:
        block = old[top : top + _BLOCK, left : left + _BLOCK]
        surroundings = new[top - _MARGIN : top + _BLOCK + _MARGIN, left - _MARGIN : left + _BLOCK + _MARGIN]
        correlations.append(cv2.matchTemplate(surroundings, block, cv2.TM_CCORR_NORMED).max())
    return np.array(correlations)


_BodySnapshot = tuple[Snapshot, int]
"""A snapshot that shows the body, and the body's column in its ring."""


@dataclass(frozen=True)
class Circumstances:
    """What is known of a frame besides the cell's image.

    Attributes
    ----------
    step_s, removal_s : float
        The time since the last frame, and for how long the evidence of a removal must last.
    is_aspirating : bool or None
        None if no controller has said.
    tip_is_at_body : bool or None
        None if no needle is in view.
    target_angle : float
        Where the needle is expected to come from, in radians.
    """

    step_s: float
    removal_s: float
    is_aspirating: bool | None
    tip_is_at_body: bool | None
    target_angle: float

    def frames_in(self, seconds: float, least: int) -> int:
        """Convert a time to a number of frames, at the present pace."""
        return max(round(seconds / max(self.step_s, _SHORTEST_STEP_S)), least)


def _removal_odds(is_aspirating: bool | None, tip_is_at_body: bool | None) -> float:
    """Return by what factor the suction and the needle's place change the odds that a vanished body was removed."""
    if is_aspirating or tip_is_at_body:
        return 1.0
    if is_aspirating is None:
        return 1.0 if tip_is_at_body is None else _ODDS_WITH_NEEDLE_AWAY
    return 0.0


class RemovalDetector:
    """Compares the frames since one cell's polar body was last seen with those before it began to fade.

    Attributes
    ----------
    outcome : str
        `REMOVED` in the one frame that confirms a removal, and otherwise the likeliest of the other `REMOVAL_OUTCOMES`.
    """

    def __init__(self) -> None:
        self.outcome = UNCLEAR
        self._history: list[_BodySnapshot | None] = []
        self._before: list[_BodySnapshot] = []  # those that are compared, and then the last with the body
        self._after: list[Snapshot] = []
        self._predictions: list[dict[str, float]] = []
        self._tip_was_at_body: bool | None = None
        self._removal_odds = 1.0

    @property
    def may_be_removed(self) -> bool:
        """Whether a removal may still be confirmed.

        A cover or a blur may pass, but a turn or a lost cell leaves no evidence.
        """
        return bool(self._before)

    def is_leftover(self, ring: Ring, outline: Floats) -> bool:
        """Test whether a detection is only debris at the place of a body that has just gone, and looks removed."""
        if not self.may_be_removed:
            return False
        *before, last = self._before
        if abs(columns_between(ring.position_of(outline.mean(axis=0))[0], last[1])) > SITE_COLUMNS / 4:
            return False
        return (
            Change.between(before, last, [Snapshot.from_ring(ring)]).predict(self._removal_odds)[REMOVED]
            > _MIN_FOR_DEBRIS
        )

    def update(self, ring: Ring | None, outline: Floats | None, now: Circumstances) -> None:
        """Process a frame, given the cell's ring and the body's (vertices, 2) outline, each None if not detected."""
        if self.outcome == REMOVED:
            self.outcome = UNCLEAR
        del self._history[: -2 * now.frames_in(_STEADY_S, _MIN_FRAMES_STEADY)]
        if ring is not None and outline is not None:
            self._history.append((Snapshot.from_ring(ring), ring.position_of(outline.mean(axis=0))[0]))
            self._before = []
            self._tip_was_at_body = now.tip_is_at_body
            return
        if self._history and self._history[-1] is not None:
            self._start_comparing(now)
        self._history.append(None)
        if ring is None:
            self._stop_comparing()
        elif self.may_be_removed:
            self._compare(Snapshot.from_ring(ring), now)

    def _start_comparing(self, now: Circumstances) -> None:
        """Start comparing frames for a body that has just vanished, if it was detected steadily."""
        self._before, self._after, self._predictions = [], [], []
        self.outcome = UNCLEAR
        *seen, last = (entry for entry in self._history if entry is not None)
        is_expected = now.is_aspirating or self._tip_was_at_body
        self._removal_odds = _removal_odds(now.is_aspirating, self._tip_was_at_body)
        if len(seen) + 1 >= now.frames_in(0 if is_expected else _STEADY_S, _MIN_FRAMES_STEADY):
            at_rest = [entry for entry in seen if abs(columns_between(entry[1], last[1])) <= _MAX_WANDER]
            usable = at_rest if len(at_rest) > 1 else seen
            unfaded = usable[: max(len(usable) + 1 - now.frames_in(_FADING_S, 1), 2)]
            self._before = [*unfaded[-_FRAMES_BEFORE:], last]

    def _compare(self, snapshot: Snapshot, now: Circumstances) -> None:
        to_average, to_agree = now.frames_in(_FADING_S, 1), now.frames_in(now.removal_s, 2)
        self._after = [*self._after, snapshot][-to_average:]
        if len(self._after) < to_average:
            return
        probabilities = Change.between(self._before[:-1], self._before[-1], self._after).predict(self._removal_odds)
        self._predictions = [*self._predictions, probabilities][-to_agree:]
        likeliest = max(REMOVAL_OUTCOMES, key=probabilities.__getitem__)
        is_confirmed = sum(each[likeliest] > _MIN_PROBABILITY for each in self._predictions) == to_agree
        self.outcome = UNCLEAR if likeliest == REMOVED and not is_confirmed else likeliest
        if is_confirmed and likeliest in (REMOVED, TURNED_AWAY):
            self._stop_comparing()

    def _stop_comparing(self) -> None:
        self._before = []
        self._history.clear()
