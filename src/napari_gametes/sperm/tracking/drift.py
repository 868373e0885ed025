"""Estimate the drift of the stage and the fluid from the objects that do not swim. Lengths are in head lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
from scipy.spatial.distance import cdist

from napari_gametes.sperm.tracking.track import Track
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import length_of

# All are set by hand.
MAX_JITTER = 0.12  # a still object stays this near to its position in most frames
_INTERVAL_S = 0.5  # the paths are compared over intervals of this length
_SAME_PATH = 0.08  # two paths with a smaller RMS distance count as the same
_MIN_OBJECTS = 3  # that must share a path
_MIN_SHAKEN_FRACTION = 0.3  # of all objects must share a jerky path, since a few may beat in step by chance
_MIN_COSINE = 0.97  # of the angle between the directions of two objects in the same current
_MAX_CURRENT_FACTOR = 2.0  # an object may drift this much faster than the current, which is fastest at mid-depth


@dataclass(frozen=True, eq=False)
class Drift:
    """The displacement since the first frame of the objects that do not swim, in pixels.

    Attributes
    ----------
    glass, fluid : (frames, 2) float array
        For objects that stick to the glass, and for those that float. If there is only one kind, `glass` is zero.
    is_known : (frames,) bool array
        Whether enough still objects were in view. In the other frames, no drift is assumed.
    """

    glass: Floats
    fluid: Floats
    is_known: Booleans

    @classmethod
    def from_tracks(cls, tracks: Sequence[Track], frame_count: int, frame_rate: float, head_length: float) -> "Drift":
        """Estimate the drift from all tracks of a video, sperm or not. `head_length` is in pixels."""
        steps = np.zeros((2, frame_count, 2))
        is_known = np.zeros(frame_count, bool)
        starts = np.array([track.start for track in tracks], int)
        stops = np.array([track.stop for track in tracks], int)
        intervals = max(round(frame_count / frame_rate / _INTERVAL_S), 1)
        for first, last in pairwise(np.linspace(0, frame_count - 1, intervals + 1).round().astype(int).tolist()):
            parts = (track.between(first, last + 1) for track in compress(tracks, (starts <= first) & (stops > last)))
            paths = [part.centres / head_length for part in parts if part.is_seen.mean() > 0.5]
            has_enough = len(paths) >= _MIN_OBJECTS and last > first
            shared = _find_shared_paths(np.array(paths, float)) if has_enough else None
            if shared is not None:
                steps[:, first + 1 : last + 1] = np.diff(shared, axis=1) * head_length
                is_known[first : last + 1] = True
        glass, fluid = steps.cumsum(axis=1)
        return cls(glass, fluid, is_known)

    def subtract_drift(self, track: Track) -> Floats:
        """Return a track's (frames, 2) drift-corrected centres."""
        return track.centres - self.fluid[track.start : track.stop]

    def residual_distance(self, track: Track) -> float:
        """Return the median distance in pixels from a track to the best-fitting path of an object that only drifts."""
        frames = track.frames[track.is_seen]
        if not len(frames):
            return 0.0
        path = track.centres[track.is_seen] - self.glass[frames]
        current = self.fluid[frames] - self.glass[frames]
        current -= current.mean(axis=0)
        squared_norm = np.square(current).sum()
        factor = np.clip((path * current).sum() / squared_norm, 0, _MAX_CURRENT_FACTOR) if squared_norm else 0
        path = path - factor * current
        return float(np.median(length_of(path - np.median(path, axis=0))))


def _find_shared_paths(paths: Floats) -> Floats | None:
    """Return the (2, frames, 2) paths of the glass and the fluid that (objects, frames, 2) paths share, or None."""
    paths = paths - paths.mean(axis=1, keepdims=True)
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
        current = _find_current(paths)
        return None if current is None else np.array([0 * current, current])

    current = _find_current(paths[~members] - shared)
    if current is None:
        return np.array([0 * shared, shared])
    return np.array(sorted([shared, shared + current], key=lambda path: np.square(path).sum()))


def _find_current(paths: Floats) -> Floats | None:
    """Return the straight (frames, 2) path of the current, or None.

    It is the median path of the objects that move without a swing, if most of them go in one direction.
    """
    lines = _fit_lines(paths[_line_residuals(paths) < _SAME_PATH])
    displacements = lines[:, -1] - lines[:, 0]
    is_moving = length_of(displacements) > 2 * MAX_JITTER
    lines, displacements = lines[is_moving], displacements[is_moving]
    if len(lines) < _MIN_OBJECTS:
        return None
    directions = displacements / length_of(displacements)[:, None]
    agree = directions @ directions.T > _MIN_COSINE
    members = agree[agree.sum(axis=1).argmax()]
    return np.median(lines[members], axis=0) if members.sum() >= max(_MIN_OBJECTS, len(lines) / 2) else None


def _fit_lines(paths: Floats) -> Floats:
    """Fit a straight line at constant speed to each of the (objects, frames, 2) paths, whose means must be 0."""
    times = np.linspace(-1, 1, paths.shape[1])[:, None]
    return times * (paths * times).sum(axis=1, keepdims=True) / np.square(times).sum()


def _line_residuals(paths: Floats) -> Floats:
    """Return the (objects,) median distances of the paths from their fitted lines."""
    return np.median(length_of(paths - _fit_lines(paths)), axis=1)
