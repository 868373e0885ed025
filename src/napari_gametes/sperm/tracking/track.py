"""The detections of one frame, and the track of one object."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers


@dataclass(frozen=True)
class Detections:
    """The objects that were detected in one frame.

    Attributes
    ----------
    centres : (objects, 2) float array
        As (y, x), in pixels.
    spot_logits : (objects,) float array
        The pixel classifier's logit that each object is a head.
    finder_logits : (objects,) float array
        The finder's logit. It is NaN except in the key frames, on which the finder is run.
    """

    centres: Floats
    spot_logits: Floats
    finder_logits: Floats

    def __getitem__(self, rows: Array) -> "Detections":
        """Select objects by their indices, or by an (objects,) boolean array."""
        return Detections(self.centres[rows], self.spot_logits[rows], self.finder_logits[rows])


@dataclass(frozen=True, eq=False)
class Track:
    """An object's position in every frame from its first to its last. Gaps are filled by linear interpolation.

    Attributes
    ----------
    start : int
        The first frame.
    centres : (frames, 2) float array
        As (y, x), in pixels, without drift correction.
    spot_logits, finder_logits : (frames,) float array
        As in `Detections`. Both are NaN in a gap.
    """

    start: int
    centres: Floats
    spot_logits: Floats
    finder_logits: Floats

    @classmethod
    def concatenate(cls, segments: Sequence["Track"]) -> "Track":
        """Join consecutive tracks into one, and interpolate the gaps between them."""
        if len(segments) == 1:
            return segments[0]
        start = segments[0].start
        known = np.concatenate([segment.frames for segment in segments]) - start
        frames = np.arange(known[-1] + 1)
        centres = np.concatenate([segment.centres for segment in segments])
        logits = np.full((2, len(frames)), np.nan)
        logits[0, known] = np.concatenate([segment.spot_logits for segment in segments])
        logits[1, known] = np.concatenate([segment.finder_logits for segment in segments])
        return cls(start, np.column_stack([np.interp(frames, known, axis) for axis in centres.T]), *logits)

    def __len__(self) -> int:
        """Return the number of frames."""
        return len(self.centres)

    @property
    def stop(self) -> int:
        """The frame after the last one."""
        return self.start + len(self)

    @property
    def frames(self) -> Integers:
        """The (frames,) frame numbers in the video."""
        return np.arange(self.start, self.stop)

    @property
    def is_seen(self) -> Booleans:
        """The (frames,) flags that the object was detected, rather than interpolated."""
        return np.isfinite(self.spot_logits)

    def as_float32(self) -> "Track":
        """Round the track to the stored precision, so that it gives the same results before and after saving."""
        arrays = (self.centres, self.spot_logits, self.finder_logits)
        return Track(self.start, *(array.astype(np.float32) for array in arrays))

    def centre_in(self, frame: int) -> Floats:
        """Return the (y, x) in a frame. Before or after the track, return its nearest end."""
        return self.centres[min(max(frame - self.start, 0), len(self) - 1)]

    def between(self, start: int, stop: int) -> "Track":
        """Return the part of the track from frame `start` up to, but not including, `stop`."""
        start = max(start, self.start)
        part = slice(start - self.start, max(stop - self.start, 0))
        return Track(start, self.centres[part], self.spot_logits[part], self.finder_logits[part])
