"""Estimate the drift of the stage and the fluid from the objects that do not swim. Lengths are in head lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from napari_gametes.sperm.tracking.timeline import Timeline
from napari_gametes.sperm.tracking.track import Track
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import length_of

# All are set by hand.
MAX_JITTER = 0.12  # a still object stays this near to its position in most frames
_MAX_LIMP_ACTIVITY = 0.2
_INTERVAL_S = 0.5  # the paths are compared over intervals of this length
_SAME_PATH = 0.08  # two paths with a smaller RMS distance count as the same
_MIN_OBJECTS = 3  # that must share a path
_MIN_LIMP_FRACTION = 0.04  # of all objects, since among many swimmers a few pass for limp
_MIN_SHAKEN_FRACTION = 0.3  # of all objects must share a jerky path, since a few may beat in step by chance
_MIN_COSINE = 0.97  # of the angle between the directions of two objects in the same current
_MAX_CURRENT_FACTOR = 2.0  # an object may drift this much faster than the current, which is fastest at mid-depth
_MIN_HEAD_FIRST = 0.8  # the cosine between a head's direction and its motion
_MIN_CERTAINTY = 0.5  # a direction that is shorter counts as this long
_MIN_PARALLEL = 0.8  # the length of the mean of several unit vectors
_MIN_FLOATING = 6  # objects that show how the current differs from place to place
_NEIGHBOURS = 16  # of those, that give the current at one place
_MAX_ERROR = 2.5  # of one of them, relative to the median error
_MAX_SCATTER = 0.4  # of their velocities about the current, relative to their speed


class _Floating(NamedTuple):
    """The (objects, 2) `centres` of the objects that float between two frames, and their (objects, 2) mean `steps`."""

    first: int
    last: int
    centres: Floats
    steps: Floats

    @property
    def is_current(self) -> bool:
        """Whether there are enough objects, and they move as a fluid does."""
        if len(self.steps) < _MIN_FLOATING:
            return False
        rows = np.unique(np.linspace(0, len(self.steps) - 1, _NEIGHBOURS).astype(int))
        errors = length_of(self.steps[rows] - np.array([self.step_at(centre) for centre in self.centres[rows]]))
        return bool(np.median(errors) < _MAX_SCATTER * np.median(length_of(self.steps)))

    def step_at(self, point: Floats) -> Floats:
        """Return the current's (y, x) step at a point, from a linear fit to the nearest objects without outliers."""
        nearest = np.argsort(length_of(self.centres - point))[:_NEIGHBOURS]
        offsets, steps = self.centres[nearest] - point, self.steps[nearest]
        terms = np.column_stack([np.ones(len(offsets)), offsets])
        errors = length_of(terms @ np.linalg.lstsq(terms, steps)[0] - steps)
        fits = errors <= _MAX_ERROR * np.median(errors)
        # Objects that lie along a line say nothing about the current far to its side.
        return np.clip(np.linalg.lstsq(terms[fits], steps[fits])[0][0], steps.min(axis=0), steps.max(axis=0))


@dataclass(frozen=True, eq=False)
class Drift:
    """The displacement since the first frame of the objects that do not swim, in pixels.

    Attributes
    ----------
    glass, fluid : (frames, 2) float array
        For objects that stick to the glass, and for those that float. If there is only one kind, `glass` is zero.
    is_known : (frames,) bool array
        Whether enough still objects were in view. In the other frames, no drift is assumed.
    shows_glass : (frames,) bool array
        Whether some of them stick to the glass. If all move alike, it may be the stage that moves.
    floating : list
        For each interval in which enough objects float to show how the current differs from place to place.
    """

    glass: Floats
    fluid: Floats
    is_known: Booleans
    shows_glass: Booleans
    floating: list[_Floating]

    @classmethod
    def from_tracks(cls, tracks: Sequence[Track], timeline: Timeline, frame_rate: float, head_length: float) -> "Drift":
        """Estimate the drift from all tracks of a video, sperm or not. `head_length` is in pixels."""
        steps = np.zeros((2, len(timeline), 2))
        is_known, shows_glass = np.zeros((2, len(timeline)), bool)
        floating = []
        starts = np.array([track.start for track in tracks], int)
        stops = np.array([track.stop for track in tracks], int)
        for first, last in _intervals(timeline, frame_rate):
            observed = np.count_nonzero(timeline.is_observed[first : last + 1])
            parts = (track.between(first, last + 1) for track in compress(tracks, (starts <= first) & (stops > last)))
            seen = [part for part in parts if part.is_seen.sum() > observed / 2]
            limp = _without_swimmers(seen, head_length)
            if len(limp) < max(_MIN_OBJECTS, _MIN_LIMP_FRACTION * len(seen)):
                continue
            paths = np.array([part.centres for part in limp], float) / head_length
            centres = paths.mean(axis=1)
            paths -= centres[:, None]
            is_floating = _float(paths)
            mean_steps = _displacements(paths[is_floating]) / (last - first)
            found = _Floating(first, last, centres[is_floating] * head_length, mean_steps * head_length)
            if found.is_current:
                floating.append(found)
                is_known[first : last + 1] = True
            shared = _find_shared_paths(paths)
            if shared is not None:
                if found.is_current:  # among objects of all speeds, a slow group is no sign of a moving stage
                    shared[0] -= _fit_lines(shared[:1])[0]
                steps[:, first + 1 : last + 1] = np.diff(shared, axis=1) * head_length
                is_known[first : last + 1] = True
                on_glass = np.count_nonzero(length_of(_displacements(paths - shared[0])) < 2 * MAX_JITTER)
                shows_glass[first : last + 1] = on_glass >= _MIN_OBJECTS
        glass, fluid = steps.cumsum(axis=1)
        return cls(glass, fluid, is_known, shows_glass, floating)

    def fluid_along(self, track: Track) -> Floats:
        """Return the (frames, 2) displacement of the fluid that a track passes through."""
        steps = np.zeros((len(track), 2))
        for floating in self.floating:
            first, last = floating.first, floating.last
            if first < track.stop - 1 and last > track.start:
                local = floating.step_at(track.centre_in((first + last) // 2))
                common = (self.fluid[last] - self.fluid[first]) / (last - first)
                steps[max(first - track.start, 0) + 1 : last - track.start + 1] = local - common
        return self.fluid[track.start : track.stop] + steps.cumsum(axis=0)

    def has_current_at(self, track: Track) -> bool:
        """Return whether many objects float while a track lasts."""
        return any(each.first < track.stop - 1 and each.last > track.start for each in self.floating)

    def subtract_drift(self, track: Track) -> Floats:
        """Return a track's (frames, 2) drift-corrected centres."""
        return track.centres - self.fluid_along(track)

    def subtract_glass(self, track: Track) -> Floats:
        """Return a track's (frames, 2) centres relative to the glass."""
        return track.centres - self.glass[track.start : track.stop]

    def unexplained_path(self, track: Track) -> Floats:
        """Return the (seen frames, 2) centres of a track, less the best-fitting path of an object that only drifts."""
        path = self.subtract_glass(track)[track.is_seen]
        if not len(path):
            return path
        current = path - self.subtract_drift(track)[track.is_seen]
        current -= current.mean(axis=0)
        squared_norm = np.square(current).sum()
        factor = np.clip((path * current).sum() / squared_norm, 0, _MAX_CURRENT_FACTOR) if squared_norm > 1e-9 else 0
        return path - factor * current


def spread_of(path: Floats) -> float:
    """Return the median distance of a (points, 2) path from its median point."""
    return float(np.median(length_of(path - np.median(path, axis=0)))) if len(path) else 0.0


def displacement_of(path: Floats) -> Floats:
    """Return the (y, x) from end to end of the straight line that fits a (points, 2) path."""
    return _displacements(path[None] - path.mean(axis=0))[0]


def swing_of(path: Floats) -> float:
    """Return the median distance of a (points, 2) path from the straight line that fits it."""
    return float(_line_residuals(path[None] - path.mean(axis=0))[0])


def has_direction(track: Track) -> bool:
    """Test whether it is clear which way an object's head points."""
    return bool(length_of(track.mean_direction()) > _MIN_CERTAINTY)


def is_head_first(track: Track, displacement: Floats) -> bool:
    """Test whether an object's head points along a (y, x) displacement."""
    direction = track.mean_direction()
    lengths = np.maximum(length_of(direction), _MIN_CERTAINTY) * length_of(displacement)
    return bool(direction @ displacement > _MIN_HEAD_FIRST * lengths)


def _intervals(timeline: Timeline, frame_rate: float) -> list[tuple[int, int]]:
    """List the first and last frame of intervals that cover the video, and span no break."""
    intervals: list[tuple[int, int]] = []
    for stretch in timeline.stretches:
        count = max(round((np.ptp(stretch) + 1) / frame_rate / _INTERVAL_S), 1)
        intervals += pairwise(np.unique(stretch[np.linspace(0, len(stretch) - 1, count + 1).round().astype(int)]))
    return intervals


def _without_swimmers(parts: list[Track], head_length: float) -> list[Track]:
    """Leave out the objects that beat, and those that go head first, unless a current has lined them all up."""
    limp = [part for part in parts if not part.mean_activity() > _MAX_LIMP_ACTIVITY]
    displacements = np.reshape([part.centres[-1] - part.centres[0] for part in limp], (-1, 2))
    lengths = length_of(displacements)
    goes_ahead = np.array(list(map(is_head_first, limp, displacements)), bool) & (lengths > MAX_JITTER * head_length)
    headings = displacements[goes_ahead] / lengths[goes_ahead, None]
    are_lined_up = len(headings) >= _MIN_FLOATING and length_of(headings.mean(axis=0)) > _MIN_PARALLEL
    return limp if are_lined_up else list(compress(limp, ~goes_ahead))


def _find_shared_paths(paths: Floats) -> Floats | None:
    """Return the (2, frames, 2) paths of the glass and the fluid that (objects, frames, 2) paths share, or None.

    Here and below, the mean of each path must be 0.
    """
    flat = paths.reshape(len(paths), -1)
    is_same = cdist(flat, flat) < _SAME_PATH * np.sqrt(paths.shape[1])
    members = is_same[is_same.sum(axis=1).argmax()]
    shared = np.median(paths[members], axis=0)
    if _line_residuals(shared[None])[0] < _SAME_PATH / 2:
        shared = _fit_lines(shared[None])[0]  # otherwise its noise would be added to every swimmer
        is_found = members.sum() >= _MIN_OBJECTS
    else:
        is_found = members.sum() >= max(_MIN_OBJECTS, _MIN_SHAKEN_FRACTION * len(paths))
    if not is_found:
        current = _find_current(paths, _MIN_OBJECTS)
        return None if current is None else np.array([0 * current, current])

    current = _find_current(paths[~members] - shared, _MIN_OBJECTS + 1)  # a few slow swimmers can go one way
    if current is None:
        return np.array([0 * shared, shared])
    return np.array(sorted([shared, shared + current], key=lambda path: np.square(path).sum()))


def _find_current(paths: Floats, min_objects: int) -> Floats | None:
    """Return the straight (frames, 2) path of the current, or None.

    It is the median path of the objects that move without a swing, if most of them go in one direction.
    """
    lines = _fit_lines(paths[_float(paths)])
    if len(lines) < min_objects:
        return None
    displacements = lines[:, -1] - lines[:, 0]
    directions = displacements / length_of(displacements)[:, None]
    agree = directions @ directions.T > _MIN_COSINE
    members = agree[agree.sum(axis=1).argmax()]
    return np.median(lines[members], axis=0) if members.sum() >= max(min_objects, len(lines) / 2) else None


def _float(paths: Floats) -> Booleans:
    """Test which of the (objects, frames, 2) paths move without a swing."""
    return (_line_residuals(paths) < _SAME_PATH) & (length_of(_displacements(paths)) > 2 * MAX_JITTER)


def _displacements(paths: Floats) -> Floats:
    lines = _fit_lines(paths)
    return lines[:, -1] - lines[:, 0]


def _fit_lines(paths: Floats) -> Floats:
    """Fit a straight line at constant speed to each of the (objects, frames, 2) paths."""
    times = np.linspace(-1, 1, paths.shape[1])[:, None]
    return times * (paths * times).sum(axis=1, keepdims=True) / np.square(times).sum()


def _line_residuals(paths: Floats) -> Floats:
    """Return the (objects,) median distances of the paths from their fitted lines."""
    return np.median(length_of(paths - _fit_lines(paths)), axis=1)
