"""Work out when a video's images were really taken.

A file's *stored frames* may repeat an image, hold the two fields of an interlaced camera, or be black or overexposed,
and the camera may have dropped some. The *frames* of a `Timeline` are the camera's own, and are evenly spaced.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy.ndimage import find_objects, label, median_filter

from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers
from napari_gametes.vision.pixels import quantile

NONE = -1
WHOLE = -1  # in place of a field's first row

# All are set by hand.
_REDUCTION = 4  # of the images that are compared; it averages out noise and compression
_MIN_CONTRAST = 0.4  # of a well-lit frame's
_MAX_CLIPPED = 0.25  # the fraction of a frame that may be saturated, beyond that of a well-lit frame
_MAX_REPEAT_PEAK = 0.25  # of the largest change in a frame where cells move
_MAX_REPEAT_CHANGE = 0.5  # of the mean change in such a frame
_MAX_FROZEN_NOISE = 0.2  # the mean change in a frozen stretch, relative to the difference between neighbouring pixels
_MIN_MOTION = 0.1  # of the strongest object's contrast; under this, only the compression changes
_MAX_DROPPED = 8  # frames in a row; cells are not followed across a longer break
_MIN_STRETCH = 4  # images between two breaks
_MOVING_FRACTION = 0.002  # of the pixels: those that change most, where combing shows
_MIN_COMBING = 1.5


class FrameSummary(NamedTuple):
    """How a stored frame looks, and how it differs from the one before, in grey levels of the reduced image.

    Attributes
    ----------
    contrast, strongest, noise : float
        The RMS, the largest and the median difference between neighbouring pixels.
    clipped : float
        The fraction of pixels at the brightest level.
    peak_change, mean_change : float
        They are NaN for the first frame.
    """

    contrast: float
    strongest: float
    noise: float
    clipped: float
    peak_change: float
    mean_change: float


class FrameSummariser:
    """Call it with each (height, width) stored frame in turn, to get its `FrameSummary`."""

    def __init__(self) -> None:
        self._previous: Floats | None = None

    def __call__(self, grey: Array) -> FrameSummary:
        """Summarise the next frame."""
        height, width = np.maximum(np.array(grey.shape) // _REDUCTION, 1).tolist()
        whole_blocks = grey[: height * _REDUCTION, : width * _REDUCTION].astype(np.float32, copy=False)
        small: Array = cv2.resize(whole_blocks, (max(width, 2), height), interpolation=cv2.INTER_AREA)
        steps = cv2.absdiff(small[:, 1:], small[:, :-1])
        sampled = steps[::2, ::2]
        change = np.full(1, np.nan) if self._previous is None else cv2.absdiff(small, self._previous)
        self._previous = small
        return FrameSummary(
            contrast=cv2.norm(steps) / math.sqrt(steps.size),
            strongest=float(steps.max()),
            noise=float(quantile(sampled[sampled > 0])) if sampled.any() else 0.0,
            clipped=np.count_nonzero(small == small.max()) / small.size,
            peak_change=float(change.max()),
            mean_change=float(change.mean()),
        )


@dataclass(frozen=True, eq=False)
class Timeline:
    """The camera's frames, and where each is stored.

    Attributes
    ----------
    sources : (frames,) int array
        The first stored frame that holds each, or `NONE` if it was dropped or is unusable.
    first_rows : (frames,) int array
        For a field of an interlaced image, its first row: 0 or 1. Otherwise `WHOLE`.
    positions : (frames,) float array
        The time of each, in intervals between two stored frames.
    shown : (stored frames,) int array
        The frame that each shows, or `NONE` if it is unusable or was not analysed.
    unlit : int
        The number of stored frames that are too dark or too bright.
    """

    sources: Integers
    first_rows: Integers
    positions: Floats
    shown: Integers
    unlit: int = 0

    @classmethod
    def as_stored(cls, positions: Floats) -> Self:
        """Return the timeline of a video in which each stored frame is one of the camera's, at (frames,) positions."""
        frames = np.arange(len(positions))
        return cls(frames, np.full(len(frames), WHOLE), positions, frames)

    @classmethod
    def from_summaries(
        cls, summaries: Sequence[FrameSummary], positions: Floats, wanted: range, read: Callable[[int], Array]
    ) -> Self:
        """Work out the timeline of the `wanted` stored frames, which have these `summaries`.

        The (stored frames,) `positions` are those of the whole file, and `read` returns a (height, width) stored frame.
        """
        measured = FrameSummary(*np.array(summaries, float).T)
        is_lit = _are_lit(measured)
        is_repeat = _are_repeats(measured, is_lit)
        images = wanted.start + np.flatnonzero(is_lit & ~is_repeat)
        steps = _count_steps(positions, images, wanted.start + np.flatnonzero(is_repeat))
        stretches = np.append(0, steps > _MAX_DROPPED + 1).cumsum()[: len(images)]
        frames = np.append(0, np.minimum(steps, _MAX_DROPPED + 2)).cumsum()[: len(images)]
        is_kept = np.bincount(stretches)[stretches] >= _MIN_STRETCH

        shown = np.full(len(positions), NONE)
        unlit = int(np.count_nonzero(~is_lit))
        if not is_kept.any():
            return cls(np.zeros(0, int), np.zeros(0, int), np.zeros(0), shown, unlit)
        frames -= frames[is_kept][0]
        last_image = (is_lit & ~is_repeat).cumsum() - 1
        shown[wanted.start : wanted.stop] = np.where(is_lit & is_kept[last_image], frames[last_image], NONE)
        images, frames = images[is_kept], frames[is_kept]
        sources = np.full(frames[-1] + 1, NONE)
        sources[frames] = images
        timeline = cls(
            sources,
            np.full(len(sources), WHOLE),
            np.interp(range(len(sources)), frames, positions[images]),
            shown,
            unlit,
        )
        first_row = _first_field(read, sources)
        return timeline if first_row == WHOLE else timeline._split_into_fields(first_row)

    def __len__(self) -> int:
        """Return the number of frames."""
        return len(self.sources)

    @cached_property
    def is_observed(self) -> Booleans:
        """(frames,) bool array: whether each has an image."""
        return self.sources != NONE

    @cached_property
    def observed_count(self) -> int:
        """The number of frames that have an image."""
        return int(self.is_observed.sum())

    @property
    def is_interlaced(self) -> bool:
        """Whether each stored image holds two frames."""
        return bool((self.first_rows != WHOLE).any())

    @cached_property
    def stretches(self) -> list[Integers]:
        """The (images,) observed frames of each part of the video between two breaks."""
        observed = np.flatnonzero(self.is_observed)
        longest_step = (_MAX_DROPPED + 1) * (2 if self.is_interlaced else 1)
        return np.split(observed, np.flatnonzero(np.diff(observed) > longest_step) + 1)

    @cached_property
    def spacing(self) -> float:
        """The time between two frames, in intervals between two stored frames."""
        first, last = np.array([stretch[[0, -1]] for stretch in self.stretches]).T
        return float((self.positions[last] - self.positions[first]).sum() / max((last - first).sum(), 1))

    @property
    def repeats(self) -> int:
        """The number of stored frames that only repeat the one before."""
        return int(np.count_nonzero((self.shown[1:] == self.shown[:-1]) & (self.shown[1:] != NONE)))

    @property
    def dropped(self) -> int:
        """The number of frames without an image, apart from those in breaks."""
        return sum(int(np.ptp(stretch)) + 1 - len(stretch) for stretch in self.stretches)

    def stored_frames(self, start: int, stop: int) -> Integers:
        """Return the stored frames that show any of the frames from `start` up to, but not including, `stop`."""
        usable, frames = self._usable
        return usable[slice(*np.searchsorted(frames, [start, stop]))]

    def stored_span(self, start: int, stop: int) -> tuple[int, int]:
        """Return the first and the last of the `stored_frames`, or the nearest one twice if there is none."""
        stored = self.stored_frames(start, stop).tolist() or [self.stored_near(start)]
        return stored[0], stored[-1]

    def frame_near(self, stored_frame: int) -> int:
        """Return the frame that a stored frame shows or, if it is unusable, that the next usable one does."""
        usable, frames = self._usable
        return int(frames[min(int(np.searchsorted(usable, stored_frame)), len(usable) - 1)])

    def stored_near(self, frame: int) -> int:
        """Return the first stored frame that shows a frame or, if there is none, a later one."""
        usable, frames = self._usable
        return int(usable[min(int(np.searchsorted(frames, frame)), len(usable) - 1)])

    @cached_property
    def _usable(self) -> tuple[Integers, Integers]:
        """The stored frames that show a frame, and those frames, both ascending."""
        usable = np.flatnonzero(self.shown != NONE)
        return usable, self.shown[usable]

    def _split_into_fields(self, first_row: int) -> Self:
        positions = np.column_stack([self.positions, self.positions + self.spacing / 2]).ravel()
        first_rows = np.tile([first_row, 1 - first_row], len(self))
        shown = np.where(self.shown == NONE, NONE, 2 * self.shown)
        return type(self)(self.sources.repeat(2), first_rows, positions, shown, self.unlit)


def relative_positions(stamps: Sequence[float | None], count: int) -> tuple[Floats, float | None]:
    """Convert a file's time stamps or frame numbers to (count,) multiples of their usual interval, and return both.

    Without usable `stamps`, the frames are evenly spaced, and the interval is None.
    """
    times = np.array(stamps, float)
    intervals = np.diff(times)
    if len(times) != count or not (intervals > 0).all():
        return np.arange(count, dtype=float), None
    # The shortest interval that is common is the camera's. Stamps are often rounded, so it is then averaged.
    steps = np.maximum(np.rint(intervals / np.median(intervals[intervals < 1.7 * np.quantile(intervals, 0.25)])), 1)
    is_short = steps <= _MAX_DROPPED + 1
    interval = float(intervals[is_short].sum() / steps[is_short].sum())
    return (times - times[0]) / interval, interval


def _are_lit(measured: FrameSummary) -> Booleans:
    """Test which frames have about the contrast of the best ones, and are not much more saturated."""
    contrast, clipped = np.asarray(measured.contrast), np.asarray(measured.clipped)
    # Overexposure raises the contrast of dark cells, so the reference is the best of the least saturated frames.
    is_unclipped = clipped <= np.sort(clipped)[min(_MIN_STRETCH, len(clipped)) - 1] + _MAX_CLIPPED
    best = median_filter(np.where(is_unclipped, contrast, 0), 2 * _MIN_STRETCH - 1, mode="reflect").max()
    return is_unclipped & (contrast >= _MIN_CONTRAST * best)


def _are_repeats(measured: FrameSummary, is_lit: Booleans) -> Booleans:
    """Test which frames show the same image as the one before. After compression, they are not identical."""
    peaks, changes = np.asarray(measured.peak_change), np.asarray(measured.mean_change)
    is_comparable = is_lit & np.append(False, is_lit[:-1])
    if not is_comparable.any() or not peaks[is_comparable].any():
        return is_comparable
    largest_first = np.sort(peaks[is_comparable])[::-1]
    moving_peak = largest_first[min(max(2, len(largest_first) // 20), int(np.count_nonzero(largest_first)) - 1)]
    if moving_peak < _MIN_MOTION * np.median(np.asarray(measured.strongest)[is_lit]):
        return np.zeros(len(peaks), bool)
    moving_change = np.median(changes[is_comparable & (peaks > moving_peak / 2)])
    is_quiet = is_comparable & (peaks < _MAX_REPEAT_PEAK * moving_peak) & (changes < _MAX_REPEAT_CHANGE * moving_change)
    # After a knock to the stage, a dead sample is quiet too. But each of its images brings new noise.
    for (run,) in find_objects(label(is_quiet)[0]):
        has_noise = np.median(changes[run]) > _MAX_FROZEN_NOISE * np.median(np.asarray(measured.noise)[run])
        if run.stop - run.start > _MAX_DROPPED and has_noise:
            is_quiet[run] = False
    return is_quiet


def _count_steps(positions: Floats, images: Integers, repeats: Integers) -> Integers:
    """Return by how many of the camera's frames each of the (images,) stored frames follows the one before it.

    A slow camera's images are each stored once or twice, say, in turn. Only a longer gap means dropped frames.
    """
    if len(images) < 2:
        return np.zeros(0, int)
    copies = 1 + np.diff(np.searchsorted(repeats, images))
    usual_copies = copies[copies <= np.median(copies) + 1].mean()
    gaps = np.maximum(np.rint(np.diff(positions[images])), 1)
    return np.where(gaps <= np.ceil(usual_copies), 1, np.rint(gaps / usual_copies)).astype(int)


def _first_field(read: Callable[[int], Array], sources: Integers) -> int:
    """Return the first row of the earlier field if the images are interlaced, and otherwise `WHOLE`.

    A file's own flag is often missing or wrong. But where a cell moves, interlaced rows differ more from their
    neighbours than from the rows beyond those.
    """
    pairs = np.flatnonzero((sources[:-1] != NONE) & (sources[1:] != NONE))
    neighbours = beyond = earlier_first = 0.0
    for frame in np.unique(pairs[np.linspace(0, len(pairs) - 1, 3).astype(int)]) if len(pairs) else ():
        before, after = (cv2.blur(read(source).astype(np.float32), (3, 1)) for source in sources[frame : frame + 2])
        change = after - before
        strength = cv2.blur(np.abs(change), (3, 3))[1:-1]
        if not strength.any():
            continue
        is_moving = strength >= quantile(strength[::2, ::2], 1 - _MOVING_FRACTION)
        above, middle, below = (change[rows : len(change) - 2 + rows][is_moving] for rows in range(3))
        neighbours += np.square(middle - above).sum() + np.square(middle - below).sum()
        beyond += 2 * np.square(above - below).sum()
        # The later field of one image is nearer in time to the earlier field of the next.
        mismatch = np.square(before[1:-1] - (after[:-2] + after[2:]) / 2)
        earlier_first += mismatch[1::2].sum() / max(len(mismatch[1::2]), 1) - mismatch[::2].sum() / len(mismatch[::2])
    if neighbours <= _MIN_COMBING * beyond:
        return WHOLE
    return 0 if earlier_first > 0 else 1
