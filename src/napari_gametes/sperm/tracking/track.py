"""The detections of one frame, and the track of one object. Frames are the camera's, as a `Timeline` numbers them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers

POINT_VALUES = 7


@dataclass(frozen=True, eq=False)
class Points:
    """Positions of objects, and what was seen there, as a (points, `POINT_VALUES`) float array of `values`.

    A finder runs on the key frames only, so its values are NaN in the others. Only the one for videos gives
    `activity` and `directions`.
    """

    values: Floats

    def __len__(self) -> int:
        """Return the number of points."""
        return len(self.values)

    @property
    def centres(self) -> Floats:
        """The (points, 2) positions as (y, x), in pixels, without drift correction."""
        return self.values[:, :2]

    @property
    def spot_logits(self) -> Floats:
        """The pixel classifier's (points,) logits that there is a head."""
        return self.values[:, 2]

    @property
    def is_seen(self) -> Booleans:
        """The (points,) flags that the object was detected, rather than interpolated."""
        return np.isfinite(self.spot_logits)

    @property
    def finder_logits(self) -> Floats:
        """The finder's (points,) logits that there is a sperm."""
        return self.values[:, 3]

    @property
    def activity(self) -> Floats:
        """(points,) float array: from -1 if the cell is certainly limp, to 1 if it certainly beats."""
        return self.values[:, 4]

    @property
    def directions(self) -> Floats:
        """The (points, 2) vectors from the tail to the tip of the head. They are shorter than 1 if uncertain."""
        return self.values[:, 5:]


def point_values(centres: Floats, *others: Array | float) -> Floats:
    """Put (points, 2) centres and any further columns of `Points` together. Those that are not given are NaN."""
    values = np.full((len(centres), POINT_VALUES), np.nan)
    values[:, :2] = centres
    for column, other in enumerate(others, start=2):
        values[:, column] = other
    return values


@dataclass(frozen=True, eq=False)
class Detections(Points):
    """The objects that were detected in one frame."""

    def __getitem__(self, rows: Array) -> "Detections":
        """Select objects by their indices, or by an (objects,) boolean array."""
        return Detections(self.values[rows])


@dataclass(frozen=True, eq=False)
class Track(Points):
    """An object in every frame from its first, `start`, to its last. In a gap it has only an interpolated centre."""

    start: int

    @classmethod
    def through(cls, frames: Integers, values: Floats) -> "Track":
        """Make the track through (points, `POINT_VALUES`) values in some ascending (points,) frames."""
        start, length = int(frames[0]), frames[-1] - frames[0] + 1
        if length == len(frames):
            return cls(values, start)
        centres = np.column_stack([np.interp(range(length), frames - start, axis) for axis in values[:, :2].T])
        filled = point_values(centres)
        filled[frames - start] = values
        return cls(filled, start)

    @classmethod
    def concatenate(cls, segments: Sequence["Track"]) -> "Track":
        """Join consecutive tracks into one."""
        if len(segments) == 1:
            return segments[0]
        frames = np.concatenate([segment.frames for segment in segments])
        return cls.through(frames, np.concatenate([segment.values for segment in segments]))

    @property
    def stop(self) -> int:
        """The frame after the last one."""
        return self.start + len(self)

    @property
    def frames(self) -> Integers:
        """The (frames,) frame numbers."""
        return np.arange(self.start, self.stop)

    def as_float32(self) -> "Track":
        """Round the track to the stored precision, so that it gives the same results before and after saving."""
        return Track(self.values.astype(np.float32), self.start)

    def centre_in(self, frame: int) -> Floats:
        """Return the (y, x) in a frame. Before or after the track, return its nearest end."""
        return self.centres[min(max(frame - self.start, 0), len(self) - 1)]

    def between(self, start: int, stop: int) -> "Track":
        """Return the part of the track from frame `start` up to, but not including, `stop`."""
        start = max(start, self.start)
        return Track(self.values[start - self.start : max(stop - self.start, 0)], start)

    def mean_activity(self) -> float:
        """Return the mean `activity`, or NaN if it is unknown."""
        known = self.activity[np.isfinite(self.activity)]
        return float(known.mean()) if len(known) else np.nan

    def mean_direction(self) -> Floats:
        """Return the mean of the known `directions`, as (y, x), or zeros if there is none."""
        known = self.directions[np.isfinite(self.directions[:, 0])]
        return known.sum(axis=0) / max(len(known), 1)
