"""Take each head of a focal stack from its sharpest plane.

A file's axes do not say what a stack is: ImageJ calls separate fields and a video's frames slices too. So the planes
are compared. In a focal stack the heads stay in their places, and grow sharper and softer.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from napari_gametes.core.cells import DEBRIS, MISSING, SCORED
from napari_gametes.core.picture import Picture
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.focus import CoarsePlane, sharpness_at
from napari_gametes.vision.geometry import length_of

# All are set by hand, on real and simulated heads with simulated defocus. Lengths are in head lengths.
_SAME_PLACE = 0.7  # the least correlation of a head's surroundings in two planes
_FEW_HEADS = 2  # a plane; a stack with no more may hold crops of different heads, which are centred alike
_SAME_CROP = 0.9  # the least correlation then
_SAME_CROP_ONCE = 0.98  # and where a single pair of planes has to decide
_MOST_RELAPSE = 0.25  # of a crop's range of sharpness; through focus it rises and falls only once
_MOST_STEP = 0.6  # between a head's centres in two planes, for it to be followed
_MOST_WANDER = 0.3  # of a head that lies still, over all planes
_MOST_SWIMMERS = 0.25  # as a share of the heads; with more, the stack is a video
_MOST_SOFTEST = 0.75  # of the usual head's best sharpness; a stack that never falls to that keeps one focus
_LEAST_SHARPNESS = 0.3  # of the best at its place; an object that was only seen softer is a ghost of something else


def sharpest_heads(picture: Picture, planes: list[Heads]) -> list[Heads] | None:
    """Give each head of a focal stack once, from the plane in which it is sharpest.

    Parameters
    ----------
    picture : Picture
        The stack. A plane is read at most twice, and none is kept.
    planes : list of Heads
        What was found in each plane.

    Returns
    -------
    list of Heads or None
        For each plane, some of its heads, with their labels and status. None if the planes are no focal series of one
        field: separate fields, a video, or pictures at one focus.
    """
    heads = Heads.joined(planes)
    counts = [len(own) for own in planes]
    objects = _Objects(heads, np.repeat(np.arange(len(planes)), counts))
    if len(planes) < 2 or not objects.is_probe.any():
        return None
    registration = _register(picture, objects)
    if registration is None:
        return None

    drifts, is_lost = registration
    places = heads.centres - drifts[objects.planes]
    is_swimmer = is_lost | _wanders(objects, places)
    if is_swimmer[objects.is_probe].mean() > _MOST_SWIMMERS:
        return None
    sharpness = _Sharpness.from_planes(picture, objects, places, drifts)
    is_still = objects.is_probe & ~is_swimmer
    if np.median(sharpness.least[is_still] / sharpness.best[is_still]) > _MOST_SOFTEST:
        return None
    span = sharpness.best - sharpness.least
    if objects.may_be_crops and np.all(sharpness.relapse[is_still] > _MOST_RELAPSE * span[is_still]):
        return None

    # A swimmer lies elsewhere in every plane, so all swimmers are taken from one: the sharpest.
    main_plane = np.bincount(objects.planes[is_still], weights=sharpness.own[is_still]).argmax()
    share_of_best = sharpness.own / sharpness.best
    is_candidate = np.where(is_swimmer, objects.planes == main_plane, share_of_best >= _LEAST_SHARPNESS)
    is_candidate &= heads.status != MISSING
    sharpest_first = np.lexsort((-sharpness.own, -share_of_best))
    is_kept = _one_at_each_place(objects, places, sharpest_first[is_candidate[sharpest_first]])
    return [found[keep] for found, keep in zip(planes, np.split(is_kept, np.cumsum(counts)[:-1]), strict=True)]


@dataclass(frozen=True, eq=False)
class _Objects:
    """What was found in all planes, and the (objects,) plane of each."""

    heads: Heads
    planes: Integers

    @cached_property
    def is_probe(self) -> Booleans:
        """(objects,) bool array: those that tell what the stack is. Ghosts and dirt on the camera must not."""
        is_scored = self.heads.status == SCORED
        if is_scored.any():
            return is_scored
        return (self.heads.status != DEBRIS) & (self.heads.status != MISSING)

    @cached_property
    def head_length(self) -> float:
        """In pixels."""
        return float(np.median(self.heads.poses.lengths[self.is_probe]))

    @cached_property
    def probes(self) -> dict[int, Integers]:
        """The rows of the probes, for each plane that has any."""
        rows = np.flatnonzero(self.is_probe)
        planes, starts = np.unique(self.planes[rows], return_index=True)
        return dict(zip(planes.tolist(), np.split(rows, starts[1:]), strict=True))

    @property
    def may_be_crops(self) -> bool:
        """Whether the heads are so few that they could share a place by design."""
        return bool(np.count_nonzero(self.is_probe) <= _FEW_HEADS * len(self.probes))


def _register(picture: Picture, objects: _Objects) -> tuple[Floats, Booleans] | None:
    """Compare each plane that shows heads with the next such plane. Give None if most heads of two differ.

    Returns
    -------
    drifts : (planes, 2) float array
        How far the field has moved in each plane, as (y, x).
    is_lost : (objects,) bool array
        The probes at whose place a neighbouring plane shows something else.
    """
    centres = objects.heads.centres
    is_lost = np.zeros(len(centres), dtype=bool)
    drifts = [np.zeros(2)]
    least_likeness = _SAME_PLACE
    if objects.may_be_crops:
        least_likeness = _SAME_CROP_ONCE if len(picture.planes) == 2 else _SAME_CROP
    coarse_planes = (CoarsePlane.from_grey(picture.grey(plane), objects.head_length) for plane in objects.probes)
    pairs = zip(pairwise(coarse_planes), pairwise(objects.probes.values()), strict=True)
    for (before, after), (rows_before, rows_after) in pairs:
        drift = before.drift_to(after)
        rows = np.concatenate([rows_before, rows_after])
        likeness = before.likeness_to(after, np.vstack([centres[rows_before], centres[rows_after] - drift]), drift)
        if np.median(likeness) < least_likeness:
            return None
        is_lost[rows[likeness < _SAME_PLACE]] = True
        drifts.append(drifts[-1] + drift)
    every_plane = np.arange(len(picture.planes))
    in_every_plane = [np.interp(every_plane, list(objects.probes), along) for along in np.transpose(drifts)]
    return np.column_stack(in_every_plane), is_lost


def _wanders(objects: _Objects, places: Floats) -> Booleans:
    """Follow the probes' (objects, 2) places from plane to plane, and tell which belong to a head that moves on."""
    tracks = np.arange(len(places))
    for before, after in pairwise(objects.probes.values()):
        steps, nearest = KDTree(places[before]).query(places[after])
        _, nearest_back = KDTree(places[after]).query(places[before])
        is_followed = (steps < _MOST_STEP * objects.head_length) & (nearest_back[nearest] == np.arange(len(after)))
        tracks[after[is_followed]] = tracks[before[nearest[is_followed]]]
    # A track has the number of its first row.
    farthest = np.zeros(len(places))
    np.maximum.at(farthest, tracks, length_of(places - places[tracks]))
    return farthest[tracks] > _MOST_WANDER * objects.head_length


@dataclass(frozen=True)
class _Sharpness:
    """How sharp each object's place is through the stack.

    Attributes
    ----------
    own, least, best : (objects,) float array
        In the object's own plane, and the extremes over all planes.
    relapse : (objects,) float array
        How much it rises besides the one climb to its best.
    """

    own: Floats
    least: Floats
    best: Floats
    relapse: Floats

    @classmethod
    def from_planes(cls, picture: Picture, objects: _Objects, places: Floats, drifts: Floats) -> "_Sharpness":
        """Measure the (objects, 2) places in each plane, after its (planes, 2) drift."""
        own = np.zeros(len(places))
        best = np.zeros(len(places))
        climbed = np.zeros(len(places))
        before: Floats = np.zeros(len(places))
        least = np.full(len(places), np.inf)
        for plane, drift in enumerate(drifts):
            sharpness = sharpness_at(picture.grey(plane), places + drift, objects.head_length)
            own = np.where(objects.planes == plane, sharpness, own)
            least = np.minimum(least, sharpness)
            best = np.maximum(best, sharpness)
            climbed += np.maximum(sharpness - before, 0)
            before = sharpness
        return cls(own, least, best, relapse=climbed - best)


def _one_at_each_place(objects: _Objects, places: Floats, candidates: Integers) -> Booleans:
    """Keep each of the (candidates,) rows in turn, unless one that is kept from another plane shows the same thing."""
    poses = objects.heads.poses
    tree = KDTree(places)
    reach = poses.lengths.max() / 2
    is_kept = np.zeros(len(places), dtype=bool)
    for row in candidates.tolist():
        near = np.array(tree.query_ball_point(places[row], reach))
        rivals = near[is_kept[near] & (objects.planes[near] != objects.planes[row])]
        offsets = places[rivals] - places[row]
        holds_rival = _is_inside(poses[np.full(len(rivals), row)], offsets)
        is_in_rival = _is_inside(poses[rivals], -offsets)
        # A speck that is sharp above or below a head is not that head.
        is_debris = objects.heads.status[rivals] == DEBRIS
        is_kept[row] = not np.where(is_debris, holds_rival & is_in_rival, holds_rival | is_in_rival).any()
    return is_kept


def _is_inside(poses: Poses, offsets: Floats) -> Booleans:
    """Tell for each head whether the point at its (heads, 2) offset from its centre lies in its ellipse."""
    across_and_along = poses.to_head((poses.centres + offsets)[:, None])[:, 0]
    radii = np.column_stack([poses.widths, poses.lengths]) / 2
    return length_of(across_and_along / radii) < 1
