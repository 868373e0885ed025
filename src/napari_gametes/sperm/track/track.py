"""One object's way through a video."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Booleans, Floats, Integers


@dataclass(frozen=True, eq=False)
class Track:
    """An object in every frame from its first to its last. Where it was hidden, it is taken to have gone straight.

    Attributes
    ----------
    start : int
        Its first frame.
    centres : (frames, 2) float array
        As (y, x), in the picture.
    spot_logits, finder_logits : (frames,) float array
        As in `Sightings`. Both are NaN where it was hidden.
    """

    start: int
    centres: Floats
    spot_logits: Floats
    finder_logits: Floats

    @classmethod
    def joined(cls, pieces: Sequence["Track"]) -> "Track":
        """Put tracks that follow each other in time together, across the gaps between them."""
        if len(pieces) == 1:
            return pieces[0]
        start = pieces[0].start
        known = np.concatenate([piece.frames for piece in pieces]) - start
        every = np.arange(known[-1] + 1)
        centres = np.concatenate([piece.centres for piece in pieces])
        logits = np.full((2, len(every)), np.nan)
        logits[0, known] = np.concatenate([piece.spot_logits for piece in pieces])
        logits[1, known] = np.concatenate([piece.finder_logits for piece in pieces])
        return cls(start, np.column_stack([np.interp(every, known, axis) for axis in centres.T]), *logits)

    def __len__(self) -> int:
        """Count its frames."""
        return len(self.centres)

    @property
    def stop(self) -> int:
        """The frame after its last."""
        return self.start + len(self)

    @property
    def frames(self) -> Integers:
        """(frames,) int array: their numbers in the video."""
        return np.arange(self.start, self.stop)

    @property
    def is_seen(self) -> Booleans:
        """(frames,) bool array: whether it was not hidden."""
        return np.isfinite(self.spot_logits)

    def in_single_precision(self) -> "Track":
        """Round it as it is stored, so that its figures come out the same before and after."""
        arrays = (self.centres, self.spot_logits, self.finder_logits)
        return Track(self.start, *(each.astype(np.float32) for each in arrays))

    def centre_in(self, frame: int) -> Floats:
        """Give its (y, x) in a frame, or in the nearest of its own."""
        return self.centres[min(max(frame - self.start, 0), len(self) - 1)]

    def between(self, start: int, stop: int) -> "Track":
        """Take the frames from `start` to before `stop`."""
        start = max(start, self.start)
        part = slice(start - self.start, max(stop - self.start, 0))
        return Track(start, self.centres[part], self.spot_logits[part], self.finder_logits[part])
