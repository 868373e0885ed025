"""Take each head of a focal stack from its sharpest plane.

A file's axes do not show whether it is a focal stack: ImageJ also calls separate fields and video frames "slices". So
the planes are compared. In a focal stack the heads stay in place while their sharpness changes.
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
_MIN_CORRELATION = 0.7  # between a head's surroundings in two planes
_MAX_HEADS_IN_CROP = 2  # per plane; a stack with no more may hold crops of different heads, all centred alike
_MIN_CROP_CORRELATION = 0.9  # replaces `_MIN_CORRELATION` in such a stack
_MIN_CROP_PAIR_CORRELATION = 0.98  # replaces it where a single pair of planes has to decide
_MAX_EXTRA_RISE = 0.25  # of a crop's range of sharpness, which through focus rises and falls only once
_MAX_STEP = 0.6  # between a head's centres in two planes, for them to be linked
_MAX_DISPLACEMENT = 0.3  # of a still head, over all planes
_MAX_MOVING_FRACTION = 0.25  # of the heads; with more, the stack is a video
_MAX_SHARPNESS_RATIO = 0.75  # the median head's lowest over its highest; above this, the focus never changes
_MIN_RELATIVE_SHARPNESS = 0.3  # of the highest at its position; a blurrier object is a ghost of something else


def select_sharpest_heads(picture: Picture, planes: list[Heads]) -> list[Heads] | None:
    """Keep each head of a focal stack once, in the plane where it is sharpest.

    `planes` holds the heads that were found in each plane of `picture`. The result holds a subset of each, with labels
    and statuses unchanged. It is None if the planes are not a focal series of one field: separate fields, a video, or
    images at one focus. Each plane is read at most twice, and none is kept in memory.
    """
    heads = Heads.joined(planes)
    counts = [len(found) for found in planes]
    objects = _Objects(heads, np.repeat(np.arange(len(planes)), counts))
    if len(planes) < 2 or not objects.is_reference.any():
        return None
    registration = _register(picture, objects)
    if registration is None:
        return None

    drifts, is_unmatched = registration
    positions = heads.centres - drifts[objects.planes]
    is_moving = is_unmatched | _find_moving(objects, positions)
    if is_moving[objects.is_reference].mean() > _MAX_MOVING_FRACTION:
        return None
    sharpness = _Sharpness.from_planes(picture, objects, positions, drifts)
    is_still = objects.is_reference & ~is_moving
    if np.median(sharpness.lowest[is_still] / sharpness.highest[is_still]) > _MAX_SHARPNESS_RATIO:
        return None
    span = sharpness.highest - sharpness.lowest
    if objects.may_be_crops and np.all(sharpness.extra_rise[is_still] > _MAX_EXTRA_RISE * span[is_still]):
        return None

    # A moving head is somewhere else in every plane, so all moving heads are taken from the sharpest plane.
    main_plane = np.bincount(objects.planes[is_still], weights=sharpness.in_own_plane[is_still]).argmax()
    relative_sharpness = sharpness.in_own_plane / sharpness.highest
    is_candidate = np.where(is_moving, objects.planes == main_plane, relative_sharpness >= _MIN_RELATIVE_SHARPNESS)
    is_candidate &= heads.status != MISSING
    sharpest_first = np.lexsort((-sharpness.in_own_plane, -relative_sharpness))
    is_kept = _suppress_duplicates(objects, positions, sharpest_first[is_candidate[sharpest_first]])
    return [found[keep] for found, keep in zip(planes, np.split(is_kept, np.cumsum(counts)[:-1]), strict=True)]


@dataclass(frozen=True, eq=False)
class _Objects:
    """The objects of all planes, and the (objects,) plane of each."""

    heads: Heads
    planes: Integers

    @cached_property
    def is_reference(self) -> Booleans:
        """(objects,) bool array: those used to recognise a focal stack. Ghosts and dirt on the camera are left out."""
        is_scored = self.heads.status == SCORED
        if is_scored.any():
            return is_scored
        return (self.heads.status != DEBRIS) & (self.heads.status != MISSING)

    @cached_property
    def head_length(self) -> float:
        """The median length of the reference objects, in pixels."""
        return float(np.median(self.heads.poses.lengths[self.is_reference]))

    @cached_property
    def references(self) -> dict[int, Integers]:
        """The rows of the reference objects, for each plane that has any."""
        rows = np.flatnonzero(self.is_reference)
        planes, starts = np.unique(self.planes[rows], return_index=True)
        return dict(zip(planes.tolist(), np.split(rows, starts[1:]), strict=True))

    @property
    def may_be_crops(self) -> bool:
        """Whether the planes have so few heads that they could be crops, each centred on a different head."""
        return bool(np.count_nonzero(self.is_reference) <= _MAX_HEADS_IN_CROP * len(self.references))


def _register(picture: Picture, objects: _Objects) -> tuple[Floats, Booleans] | None:
    """Register each plane that has heads with the next such plane. Return None if most heads of a pair differ.

    Returns
    -------
    drifts : (planes, 2) float array
        How far the field has moved in each plane, as (y, x).
    is_unmatched : (objects,) bool array
        The reference objects at whose position a neighbouring plane shows something else.
    """
    centres = objects.heads.centres
    is_unmatched = np.zeros(len(centres), dtype=bool)
    drifts = [np.zeros(2)]
    min_correlation = _MIN_CORRELATION
    if objects.may_be_crops:
        min_correlation = _MIN_CROP_PAIR_CORRELATION if len(picture.planes) == 2 else _MIN_CROP_CORRELATION
    coarse_planes = (CoarsePlane.from_grey(picture.grey(plane), objects.head_length) for plane in objects.references)
    pairs = zip(pairwise(coarse_planes), pairwise(objects.references.values()), strict=True)
    for (before, after), (rows_before, rows_after) in pairs:
        drift = before.drift_to(after)
        rows = np.concatenate([rows_before, rows_after])
        correlations = before.similarity_to(
            after, np.vstack([centres[rows_before], centres[rows_after] - drift]), drift
        )
        if np.median(correlations) < min_correlation:
            return None
        is_unmatched[rows[correlations < _MIN_CORRELATION]] = True
        drifts.append(drifts[-1] + drift)
    every_plane = np.arange(len(picture.planes))
    in_every_plane = [np.interp(every_plane, list(objects.references), along) for along in np.transpose(drifts)]
    return np.column_stack(in_every_plane), is_unmatched


def _find_moving(objects: _Objects, positions: Floats) -> Booleans:
    """Link the references' (objects, 2) positions from plane to plane, and mark those of heads that move."""
    tracks = np.arange(len(positions))
    for before, after in pairwise(objects.references.values()):
        steps, nearest = KDTree(positions[before]).query(positions[after])
        _, nearest_back = KDTree(positions[after]).query(positions[before])
        is_linked = (steps < _MAX_STEP * objects.head_length) & (nearest_back[nearest] == np.arange(len(after)))
        tracks[after[is_linked]] = tracks[before[nearest[is_linked]]]
    # Each track is numbered by its first row.
    farthest = np.zeros(len(positions))
    np.maximum.at(farthest, tracks, length_of(positions - positions[tracks]))
    return farthest[tracks] > _MAX_DISPLACEMENT * objects.head_length


@dataclass(frozen=True)
class _Sharpness:
    """The sharpness at each object's position through the stack.

    Attributes
    ----------
    in_own_plane, lowest, highest : (objects,) float array
        In the object's own plane, and the extremes over all planes.
    extra_rise : (objects,) float array
        The sum of all rises, less the single climb to the highest value.
    """

    in_own_plane: Floats
    lowest: Floats
    highest: Floats
    extra_rise: Floats

    @classmethod
    def from_planes(cls, picture: Picture, objects: _Objects, positions: Floats, drifts: Floats) -> "_Sharpness":
        """Measure the sharpness at (objects, 2) positions in each plane, shifted by its (planes, 2) drift."""
        in_own_plane = np.zeros(len(positions))
        highest = np.zeros(len(positions))
        total_rise = np.zeros(len(positions))
        before: Floats = np.zeros(len(positions))
        lowest = np.full(len(positions), np.inf)
        for plane, drift in enumerate(drifts):
            sharpness = sharpness_at(picture.grey(plane), positions + drift, objects.head_length)
            in_own_plane = np.where(objects.planes == plane, sharpness, in_own_plane)
            lowest = np.minimum(lowest, sharpness)
            highest = np.maximum(highest, sharpness)
            total_rise += np.maximum(sharpness - before, 0)
            before = sharpness
        return cls(in_own_plane, lowest, highest, extra_rise=total_rise - highest)


def _suppress_duplicates(objects: _Objects, positions: Floats, candidates: Integers) -> Booleans:
    """Keep each of the (candidates,) rows in turn, unless a kept object from another plane coincides with it."""
    poses = objects.heads.poses
    tree = KDTree(positions)
    radius = poses.lengths.max() / 2
    is_kept = np.zeros(len(positions), dtype=bool)
    for row in candidates.tolist():
        near = np.array(tree.query_ball_point(positions[row], radius))
        others = near[is_kept[near] & (objects.planes[near] != objects.planes[row])]
        offsets = positions[others] - positions[row]
        contains_other = _is_inside(poses[np.full(len(others), row)], offsets)
        is_in_other = _is_inside(poses[others], -offsets)
        # A speck that is sharp above or below a head is not that head.
        is_debris = objects.heads.status[others] == DEBRIS
        is_kept[row] = not np.where(is_debris, contains_other & is_in_other, contains_other | is_in_other).any()
    return is_kept


def _is_inside(poses: Poses, offsets: Floats) -> Booleans:
    """Test for each head whether the point at its (heads, 2) offset from the centre lies in its ellipse."""
    across_and_along = poses.to_head((poses.centres + offsets)[:, None])[:, 0]
    radii = np.column_stack([poses.widths, poses.lengths]) / 2
    return length_of(across_and_along / radii) < 1
