"""The drift of the stage and of the fluid, told from the objects that do not swim. Lengths are in head lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
from scipy.spatial.distance import cdist

from napari_gametes.sperm.track.track import Track
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import length_of

# All are set by hand.
JITTER = 0.12  # a still object stays this near its place in most frames
_STRETCH_S = 0.5  # over which objects are compared
_ALIKE = 0.08  # the RMS distance between two paths that are taken for one
_LEAST_STILL = 3  # objects
_LEAST_SHAKEN = 0.3  # of all objects, where their shared path is not smooth: a few swimmers may keep time by chance
_LEAST_COSINE = 0.97  # between the ways that two objects take in one current
_MOST_CARRIED = 2.0  # times the current, which is fastest half way up the chamber


@dataclass(frozen=True, eq=False)
class Drift:
    """How far things that do not swim have come since the first frame, in pixels.

    Attributes
    ----------
    glass, fluid : (frames, 2) float array
        What clings to the glass, and what floats. With one kind alone, the glass is taken to stand still.
    is_known : (frames,) bool array
        Whether enough still objects were in view. Elsewhere there is taken to be no drift.
    """

    glass: Floats
    fluid: Floats
    is_known: Booleans

    @classmethod
    def from_tracks(cls, tracks: Sequence[Track], frame_count: int, frame_rate: float, head_length: float) -> "Drift":
        """Estimate it from all objects of a video, sperm or not. `head_length` is in pixels."""
        steps = np.zeros((2, frame_count, 2))
        is_known = np.zeros(frame_count, bool)
        starts = np.array([track.start for track in tracks], int)
        stops = np.array([track.stop for track in tracks], int)
        stretches = max(round(frame_count / frame_rate / _STRETCH_S), 1)
        for first, last in pairwise(np.linspace(0, frame_count - 1, stretches + 1).round().astype(int).tolist()):
            whole = (track.between(first, last + 1) for track in compress(tracks, (starts <= first) & (stops > last)))
            paths = [part.centres / head_length for part in whole if part.is_seen.mean() > 0.5]
            shared = _shared_paths(np.array(paths, float)) if len(paths) >= _LEAST_STILL and last > first else None
            if shared is not None:
                steps[:, first + 1 : last + 1] = np.diff(shared, axis=1) * head_length
                is_known[first : last + 1] = True
        glass, fluid = steps.cumsum(axis=1)
        return cls(glass, fluid, is_known)

    def swum(self, track: Track) -> Floats:
        """Give a track's (frames, 2) centres without what the fluid added."""
        return track.centres - self.fluid[track.start : track.stop]

    def stray(self, track: Track) -> float:
        """Give the pixels by which a track usually lies off the best path that it could take without swimming."""
        frames = track.frames[track.is_seen]
        if not len(frames):
            return 0.0
        path = track.centres[track.is_seen] - self.glass[frames]
        current = self.fluid[frames] - self.glass[frames]
        current -= current.mean(axis=0)
        reach = np.square(current).sum()
        carried = np.clip((path * current).sum() / reach, 0, _MOST_CARRIED) if reach else 0
        path = path - carried * current
        return float(np.median(length_of(path - np.median(path, axis=0))))


def _shared_paths(paths: Floats) -> Floats | None:
    """Find the (2, frames, 2) paths of the glass and the fluid among (objects, frames, 2), or None."""
    paths = paths - paths.mean(axis=1, keepdims=True)
    flat = paths.reshape(len(paths), -1)
    is_alike = cdist(flat, flat) < _ALIKE * np.sqrt(paths.shape[1])
    members = is_alike[is_alike.sum(axis=1).argmax()]
    shared = np.median(paths[members], axis=0)
    if _wobbles(shared[None])[0] < _ALIKE / 2:
        shared = _straightened(shared[None])[0]  # or its noise would be added to every swimmer
        is_found = members.sum() >= _LEAST_STILL
    else:
        is_found = members.sum() >= max(_LEAST_STILL, _LEAST_SHAKEN * len(paths))
    if not is_found:
        current = _current(paths)
        return None if current is None else np.array([0 * current, current])

    current = _current(paths[~members] - shared)
    if current is None:
        return np.array([0 * shared, shared])
    return np.array(sorted([shared, shared + current], key=lambda path: np.square(path).sum()))


def _current(paths: Floats) -> Floats | None:
    """Find the straight (frames, 2) way that most of those go which move without a swing, at whatever speed."""
    lines = _straightened(paths[_wobbles(paths) < _ALIKE])
    ways = lines[:, -1] - lines[:, 0]
    lines, ways = lines[length_of(ways) > 2 * JITTER], ways[length_of(ways) > 2 * JITTER]
    if len(lines) < _LEAST_STILL:
        return None
    directions = ways / length_of(ways)[:, None]
    agree = directions @ directions.T > _LEAST_COSINE
    members = agree[agree.sum(axis=1).argmax()]
    return np.median(lines[members], axis=0) if members.sum() >= max(_LEAST_STILL, len(lines) / 2) else None


def _straightened(paths: Floats) -> Floats:
    """Fit a straight line at an even speed to each of (objects, frames, 2) paths, whose means are 0."""
    times = np.linspace(-1, 1, paths.shape[1])[:, None]
    return times * (paths * times).sum(axis=1, keepdims=True) / np.square(times).sum()


def _wobbles(paths: Floats) -> Floats:
    """Give the (objects,) median distances of paths from their straight lines."""
    return np.median(length_of(paths - _straightened(paths)), axis=1)
