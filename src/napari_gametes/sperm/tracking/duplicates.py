"""Find the videos of a sample that show the same field: one recording in another format, size or length, or two of it.

Dust on the camera is the same in every field, so the images cannot tell. The positions of the sperm can.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc

from napari_gametes.sperm.tracking.result import VideoResult
from napari_gametes.vision.arrays import Floats

# All are set by hand. Lengths are in head lengths.
_SAME_PLACE = 0.4
_MAX_WANDER = 0.5  # of a still sperm
_MIN_MATCHED = 0.6  # of the sperm
_MAX_CHANCE = 1e-6  # that as many match in two different fields
_MAX_SHAPE_DIFFERENCE = 0.02  # between the ratios of height to width


def find_duplicates(results: Sequence[VideoResult]) -> dict[VideoResult, VideoResult]:
    """Map each video that repeats another's field to the one that counts, which is the reviewed or the longer one."""
    kept: list[_Layout] = []
    duplicates = {}
    for result in sorted(results, key=lambda each: (not each.corrections, -each.timed.duration)):
        layout = _Layout(result)
        original = next((other for other in kept if layout.is_same_field(other)), None)
        if original:
            duplicates[result] = original.result
        else:
            kept.append(layout)
    return duplicates


class _Layout:
    """Where the sperm of a video are. Positions are fractions of its width, so that a resized copy matches."""

    def __init__(self, result: VideoResult) -> None:
        self.result = result
        video = result.video
        self._width = video.shape[1]
        self._height = video.shape[0] / self._width
        self._reach = _SAME_PLACE * video.head_length / self._width
        self._tracks = [each.track for each in result.timed.tracks_with_labels if each.is_sperm]

    def is_same_field(self, other: "_Layout") -> bool:
        if self.result.video.identity == other.result.video.identity:
            return True
        if abs(self._height / other._height - 1) > _MAX_SHAPE_DIFFERENCE:
            return False
        fewer, more = sorted([self._still, other._still], key=len)
        matched = self._are_near(more, fewer).sum()
        return self._is_match(matched, len(fewer), len(more)) or self._starts_in(other) or other._starts_in(self)

    @cached_property
    def _still(self) -> Floats:
        """The (sperm, 2) positions of the sperm that stay in place for most of the video."""
        video = self.result.video
        lasting = [track.centres for track in self._tracks if video.presence(track) > 0.5]
        still = [path.mean(axis=0) for path in lasting if path.std(axis=0).max() < _MAX_WANDER * video.head_length]
        return (np.reshape(still, (-1, 2)) + 0.5) / self._width

    @cached_property
    def _points(self) -> Floats:
        """The (points, 3) y, x and frame of every sperm in every frame."""
        rows = [np.column_stack([(track.centres + 0.5) / self._width, track.frames]) for track in self._tracks]
        return np.concatenate([np.zeros((0, 3)), *rows])

    def _starts_in(self, other: "_Layout") -> bool:
        """Test whether any frame of another video shows the sperm of this one's first frame."""
        first = self._points[self._points[:, 2] == 0, :2]
        frames = other._points[:, 2].astype(int)
        if not len(first) or not len(frames):
            return False
        matched = np.bincount(frames, self._are_near(other._points[:, :2], first))
        return self._is_match(matched.max(), len(first), len(frames) / len(matched), tries=len(matched))

    def _are_near(self, points: Floats, others: Floats) -> Floats:
        if not len(points) or not len(others):
            return np.zeros(len(points))
        return np.isfinite(KDTree(others).query(points, distance_upper_bound=self._reach)[0]).astype(float)

    def _is_match(self, matched: float, count: int, others: float, tries: int = 1) -> bool:
        """Test whether `matched` of `count` sperm are too many to lie on some `others` by chance."""
        coverage = min(others * np.pi * self._reach**2 / self._height, 1)
        return bool(
            count
            and matched >= _MIN_MATCHED * count
            and tries * bdtrc(min(int(matched), count) - 1, count, coverage) < _MAX_CHANCE
        )
