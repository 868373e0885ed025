"""How likely it is that two views of different heads would agree as well as two given views do.

Many heads speak by where they lie and point. A few cannot, since crops are centred alike, so they speak by their looks.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import pdtrc

from napari_gametes.core.cells import DEBRIS, MISSING
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.likeness import Portraits, chance_of_likeness
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.geometry import length_of, wrap

# All are set by hand, on real and simulated fields, crops and videos. Lengths are in head lengths.
_FEW_HEADS = 8  # up to so many, their portraits are kept
_MOST_KEPT = 256  # heads of a view
_MOST_SOUGHT = 64  # of those, in another view
_NEIGHBOURHOOD = 4.0  # the most drift, and the reach in which the density of heads is measured
_LEAST_REACH_PX = 2.0  # a small head's centre is no surer
_LEAST_SHARE = 0.25  # of the heads must be found again; fewer may be dirt on the camera
_LEAST_AGREEING = 0.6  # of the heads in one place must point alike; fewer are other heads on a grid


@dataclass(frozen=True)
class Motion:
    """How far a head may move between two views, in head lengths, and how far it may turn, in radians."""

    reach: float
    turn: float


STILL = Motion(reach=0.15, turn=0.2)
SWIMMING = (Motion(reach=0.4, turn=0.45), Motion(reach=0.9, turn=0.7))
SWIMMING_FAST = Motion(reach=1.8, turn=0.9)


@dataclass(frozen=True, eq=False)
class Appearance:
    """What is remembered of a view. Its heads are listed from the middle outward, and a crowd's outer ones left out.

    Attributes
    ----------
    count : int
        All its heads.
    head_length : float
        Their median length, in pixels.
    centres : (heads, 2) float array
        As (y, x).
    directions, lengths : (heads,) float array
        In radians, and in pixels.
    portraits : Portraits or None
        Only where the heads are few.
    """

    count: int
    head_length: float
    centres: Floats
    directions: Floats
    lengths: Floats
    portraits: Portraits | None


def appearance(cells: Heads) -> Appearance:
    """Describe one frame's heads. Debris is left out, since dirt on the camera lies alike in every field."""
    rows = np.flatnonzero((cells.status != DEBRIS) & (cells.status != MISSING))
    count = len(rows)
    poses = cells.poses
    head_length = 0.0
    if count:
        head_length = float(np.sort(poses.lengths[rows])[count // 2])
        from_middle = length_of(poses.centres[rows] - poses.centres[rows].mean(axis=0))
        rows = rows[from_middle.argsort()[:_MOST_KEPT]]
    return Appearance(
        count=count,
        head_length=head_length,
        centres=poses.centres[rows].astype(np.float32),
        directions=poses.directions[rows].astype(np.float32),
        lengths=poses.lengths[rows].astype(np.float32),
        portraits=Portraits.from_heads(cells, rows) if 0 < count <= _FEW_HEADS else None,
    )


def chance_of_agreement(new: Appearance, old: Appearance, swimming: tuple[Motion, ...] = ()) -> float:
    """Estimate how often views of different heads would agree so well.

    Parameters
    ----------
    new, old : Appearance
        Each with a head or more.
    swimming : tuple of Motion
        What is tried besides heads that lie still while the whole field drifts.

    Returns
    -------
    float
        From 0 to 1. It is 1 if too few of the heads are found again.
    """
    if new.count == old.count == 1:
        return _chance_of_lone_heads(new, old)
    pairs = _Pairs.from_views(new, old)
    if pairs.share(len(np.unique(pairs.rows))) <= 1 / 2:
        return 1.0  # most heads have none anywhere near them in the other view
    return min([_chance_of_still_heads(pairs), *(_chance_of_swimmers(pairs, motion) for motion in swimming)])


@dataclass(frozen=True)
class _Pairs:
    """Each head of a new view, with each head of an old one in its neighbourhood. Arrays have one row a pair."""

    new: Appearance
    old: Appearance
    rows: Integers
    old_rows: Integers
    offsets: Floats
    turns: Floats

    @classmethod
    def from_views(cls, new: Appearance, old: Appearance) -> "_Pairs":
        """Find the pairs, with their (y, x) offsets in pixels."""
        distances = cdist(new.centres[:_MOST_SOUGHT], old.centres)
        rows, old_rows = np.nonzero(distances < _NEIGHBOURHOOD * new.head_length)
        offsets = new.centres[rows] - old.centres[old_rows]
        turns = np.abs(wrap(new.directions[rows] - old.directions[old_rows]))
        return cls(new, old, rows, old_rows, offsets, turns)

    def share(self, found: int) -> float:
        """Give the share of the two views' heads that so many of the sought ones stand for."""
        in_whole_view = found * self.new.count / min(self.new.count, _MOST_SOUGHT)
        return in_whole_view / ((self.new.count + self.old.count) / 2)

    def reach_px(self, motion: Motion) -> float:
        """Give a motion's reach in pixels."""
        return max(motion.reach * self.new.head_length, _LEAST_REACH_PX)

    def found_again(self, is_near: Booleans, motion: Motion) -> Integers:
        """Pick, of the near pairs, one for each head that points alike in both views; none if they are too few."""
        agreeing = np.flatnonzero(is_near & (self.turns < motion.turn))
        if self.share(len(agreeing)) < _LEAST_SHARE:  # the usual case, so it is settled first
            return agreeing[:0]
        _, firsts = np.unique(self.rows[agreeing], return_index=True)
        if self.share(len(firsts)) < _LEAST_SHARE or len(firsts) < _LEAST_AGREEING * len(np.unique(self.rows[is_near])):
            return agreeing[:0]
        return agreeing[firsts]

    def chance_of_finding(self, found: int, motion: Motion) -> float:
        """Give the chance of so many heads in their place. The first proves nothing, as the view may be set on it."""
        if found <= 1:
            return 1.0
        chance_of_place = (self.reach_px(motion) / (_NEIGHBOURHOOD * self.new.head_length)) ** 2
        expected = len(self.rows) * chance_of_place * motion.turn / np.pi
        return float(pdtrc(found - 2, expected))  # Poisson: of more than that number


def _chance_of_lone_heads(new: Appearance, old: Appearance) -> float:
    """Judge the only head of each view by its look. Its place says nothing, as a crop is cut around it."""
    if abs(wrap(new.directions[0] - old.directions[0])) > STILL.turn:
        return 1.0
    only_row = np.zeros(1, dtype=int)
    return _chance_of_looks(new, old, only_row, only_row)


def _chance_of_still_heads(pairs: _Pairs) -> float:
    """Take the drift on which most heads agree, and judge the heads that it brings together."""
    drifts = pairs.offsets[pairs.turns < STILL.turn]
    if not len(drifts):
        return 1.0
    reach = pairs.reach_px(STILL)
    agrees = cdist(drifts, drifts) < reach
    drift = drifts[agrees[agrees.sum(axis=1).argmax()]].mean(axis=0)
    found = pairs.found_again(length_of(pairs.offsets - drift) < reach, STILL)
    if not len(found):
        return 1.0
    of_places = pairs.chance_of_finding(len(found), STILL)
    of_looks = _chance_of_looks(pairs.new, pairs.old, pairs.rows[found], pairs.old_rows[found])
    return len(drifts) / len(found) * of_places * of_looks


def _chance_of_swimmers(pairs: _Pairs, motion: Motion) -> float:
    """Judge the heads that are near their old place, and still point much the same way."""
    found = pairs.found_again(length_of(pairs.offsets) < pairs.reach_px(motion), motion)
    if pairs.share(len(found)) <= 1 / 2:
        return 1.0
    of_first_direction = motion.turn / np.pi
    return of_first_direction * pairs.chance_of_finding(len(found), motion)


def _chance_of_looks(new: Appearance, old: Appearance, rows: Integers, old_rows: Integers) -> float:
    """Compare pairs of heads by their portraits, where both views have them."""
    if new.portraits is None or old.portraits is None:
        return 1.0
    return chance_of_likeness(new.portraits, old.portraits, rows, old_rows)
