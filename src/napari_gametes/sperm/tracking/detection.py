"""Detect sperm heads in every frame of a video.

A finder works with any microscope, but is too slow to run on every frame. It runs on evenly spaced key frames, and
tells sperm from debris. A `PixelClassifier` learns from a few of those, and gives the positions in all frames.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import pairwise

import numpy as np

from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.teach.finder import Finder
from napari_gametes.sperm.tracking.key_frames import MAX_LOGIT, Clip, KeyFrameFinder, match_objects
from napari_gametes.sperm.tracking.live_finder import FRAME_OFFSETS
from napari_gametes.sperm.tracking.pairs import are_clear_of
from napari_gametes.sperm.tracking.pixel_classifier import KeyFrame, PixelClassifier
from napari_gametes.sperm.tracking.track import Detections, point_values
from napari_gametes.vision.arrays import Floats

# All are set by hand.
_KEY_FRAME_INTERVAL = 15
_TRAINING_FRAMES = 4
_MIN_TRAINING_HEADS = 10  # in all training frames together. With fewer, the finder runs on every frame
_SAME_PEAK = 0.3  # head lengths
_MIN_LOGIT = -3.0  # without a pixel classifier, the finder's objects are tracked from here
_REMEMBERED_FRAMES = 2 * _KEY_FRAME_INTERVAL  # so that the frames around a key frame are decoded only once


class VideoDetector:
    """Trains on a few frames of a video. Iterating over it then yields the `Detections` of each frame.

    Parameters
    ----------
    read : callable
        Returns the (height, width) float32 image of a frame number.
    frame_count : int
    settings : SpermSettings
        With the pixel size that applies to this video.
    finder : Finder or None
        A taught finder, or None for the bundled one.

    Attributes
    ----------
    head_length : float
        In pixels.
    head_counts : list of int
        The number of sperm that the finder found in each key frame. It is filled during iteration.
    """

    def __init__(
        self, read: Callable[[int], Floats], frame_count: int, settings: SpermSettings, finder: Finder | None
    ) -> None:
        self._read = lru_cache(_REMEMBERED_FRAMES)(read)
        self._frame_count = frame_count
        self.head_counts: list[int] = []

        count = max(round(frame_count / _KEY_FRAME_INTERVAL), _TRAINING_FRAMES)
        bounds = np.linspace(0, frame_count, count + 1).round().astype(int).tolist()
        self._runs = {(start + stop) // 2: range(start, stop) for start, stop in pairwise(bounds)}
        chosen = np.array(list(self._runs))[np.linspace(0, count - 1, _TRAINING_FRAMES).round().astype(int)]
        clips = {frame: self._read_clip(frame) for frame in chosen.tolist()}
        self._find = KeyFrameFinder(list(clips.values()), settings, finder)
        self.head_length = self._find.head_length
        self._training = {
            frame: KeyFrame(clips[frame][0], found) for frame, found in zip(clips, self._find.examples, strict=True)
        }

        self._classifier = None
        heads = sum(np.count_nonzero(each.found.finder_logits > 0) for each in self._training.values())
        if heads >= _MIN_TRAINING_HEADS and not settings.as_published:
            self._classifier = PixelClassifier.train(list(self._training.values()), self.head_length)

    def __iter__(self) -> Iterator[Detections]:
        """Yield each frame's detections. The finder runs in a second thread, alongside the pixel classifier."""
        if self._classifier is None:
            for frame in range(self._frame_count):
                found = self._count(self._find(self._read_clip(frame)))
                yield found[found.finder_logits > _MIN_LOGIT]
            return
        with ThreadPoolExecutor(1) as finder_thread:
            for key, run in self._runs.items():
                greys = list(map(self._read, run))
                job = None if key in self._training else finder_thread.submit(self._find, self._read_clip(key))
                peaks = [Detections(point_values(*self._classifier.detect(grey))) for grey in greys]
                found = self._count(job.result() if job else self._training[key].found)
                yield from self._combine(peaks, run.index(key), found)

    def _read_clip(self, frame: int) -> Clip:
        """Read a frame and those at the `FRAME_OFFSETS`, which are mirrored at the ends of the video."""
        frames = frame + np.array([0, *FRAME_OFFSETS])
        frames = np.where((frames < 0) | (frames >= self._frame_count), 2 * frame - frames, frames)
        frames = frames.clip(0, self._frame_count - 1)
        greys = {each: self._read(each) for each in sorted(frames.tolist())}
        return [greys[each] for each in frames]

    def _count(self, found: Detections) -> Detections:
        self.head_counts.append(int(np.count_nonzero(found.finder_logits > 0)))
        return found

    def _combine(self, peaks: list[Detections], key: int, found: Detections) -> Iterator[Detections]:
        """Add what the finder `found` in one of a run of frames to the pixel classifier's peaks in all of them.

        Heads that touch give one peak. So a limp sperm without a peak is taken to lie in its place throughout.
        """
        rows, columns = match_objects(peaks[key].centres, found, self.head_length)
        peaks[key].values[:, 3] = -MAX_LOGIT
        peaks[key].values[rows, 3:] = found.values[columns, 3:]
        missed = found[np.setdiff1d(np.flatnonzero((found.finder_logits > 0) & (found.activity < 0)), columns)]
        for frame, own in enumerate(peaks):
            added = missed.values if frame == key else point_values(missed.centres, missed.spot_logits)
            is_free = are_clear_of(missed.centres, own.centres, _SAME_PEAK * self.head_length)
            yield Detections(np.concatenate([own.values, added[is_free]]))
