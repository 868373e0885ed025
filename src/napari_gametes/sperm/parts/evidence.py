"""Check that a trace lies on a line in the picture.

The network that follows a flagellum must guess where it passes under something. On a bare slide it may go on guessing.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_gametes.sperm.parts.views import POINT_SPACING
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, unit
from napari_gametes.vision.pyramid import Pyramid

# Set by hand, on simulated fields and on real stained ones. Lengths are in head lengths.
_STEP = 0.04  # between the samples across a path
_ACROSS = _STEP * np.arange(-12, 13)
_FLANK = 3  # samples from a line's middle to the slide beside it
_MIDDLE = slice(8, 11)  # of the responses: where a line that is followed may lie
_ALONG = np.arange(4) / 4  # shares of the way from one point to the next
_STRETCH = round(1.6 / POINT_SPACING)  # points; longer than a head, under which a flagellum may pass unseen
_LAST_STRETCH = round(1.0 / POINT_SPACING)  # points; a tip that does not show was guessed
_BARE = 0.7  # the share of a stretch that is without a line
_LEAST_CONTRAST = 2.0  # times that of the slide beside the paths


def points_on_lines(pyramids: Sequence[Pyramid], paths: Sequence[Floats], head_length: float) -> list[int]:
    """Count the points of each (points, 2) path that come before a long stretch, or an end, without a line."""
    counts = [len(path) for path in paths]
    long_ones = [index for index, count in enumerate(counts) if count > _STRETCH]
    if not long_ones:
        return counts
    starts = np.vstack([paths[index][:-1] for index in long_ones])
    strides = np.vstack([np.diff(paths[index], axis=0) for index in long_ones])
    contrasts = np.max([_line_contrasts(pyramid, starts, strides, head_length) for pyramid in pyramids], axis=0)
    by_path = np.split(contrasts, np.cumsum([counts[index] - 1 for index in long_ones])[:-1])
    for index, own in zip(long_ones, by_path, strict=True):
        is_faint = own < _LEAST_CONTRAST
        is_bare = sliding_window_view(is_faint, _STRETCH).mean(axis=1) > _BARE
        if is_bare.any():
            first = int(is_bare.argmax())
            counts[index] = first + int(is_faint[first:].argmax()) + 1
        elif is_faint[-_LAST_STRETCH:].mean() > _BARE:
            counts[index] -= _LAST_STRETCH - int(is_faint[-_LAST_STRETCH:].argmax())
    return counts


def _line_contrasts(pyramid: Pyramid, starts: Floats, strides: Floats, head_length: float) -> Floats:
    """Give how plainly a line, dark or bright, runs along each of some (pieces, 2) strides."""
    along = starts[:, None] + _ALONG[:, None] * strides[:, None]
    across = unit(angle_of(strides) + np.pi / 2)[:, None] * (head_length * _ACROSS)[:, None]
    y, x = np.moveaxis(along[:, :, None] + across[:, None], -1, 0)
    profiles = pyramid.sample(y, x, _STEP * head_length).mean(axis=1)
    responses = np.abs(profiles[:, _FLANK:-_FLANK] - (profiles[:, : -2 * _FLANK] + profiles[:, 2 * _FLANK :]) / 2)
    beside = np.median([responses[:, :3].max(axis=1), responses[:, -3:].max(axis=1)])
    return responses[:, _MIDDLE].max(axis=1) / (beside + np.finfo(np.float32).eps)
