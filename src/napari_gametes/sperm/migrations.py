"""Support for sperm results that earlier releases stored."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from napari_gametes.core.parts import parts_by_cell, parts_to_arrays
from napari_gametes.sperm import paper
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Array, Booleans, Bytes, Floats
from napari_gametes.vision.geometry import next_vertices
from napari_gametes.vision.pyramid import Pyramid

if TYPE_CHECKING:
    from napari_gametes.sperm.heads import Heads

# Set by hand. It allows for OpenCV's rounding of positions to 1/32 pixel, but seldom for new noise of one grey level.
_MAX_PATTERN_CHANGE = 0.01 * paper.SD  # root mean square

# The constants of release 0.1.0, in pixels and grey levels of the upright view.
_HEAD_LENGTH = 34
_CENTRE = (20, 39)
_HALF_LENGTH = 12  # of the profile; further out, the head's blurred ends would pass for steps
_HALF_BAND = 3  # rows on each side of the axis
_MIN_EXPLAINED = 0.55  # of the profile's variance
_MIN_STEP = 3.0  # root mean square; a view's own SD is 26


def shows_stored_cells(cells: "Heads", grey: Floats) -> bool:
    """Test whether one frame's stored heads were found in this (height, width) float32 image.

    This is for results that identify their file only by name, size and time. Each head's pattern is sampled from the
    image again, and all must be as stored, so the next frame of a video fails. Another gain or bit depth does not
    matter. Without heads nothing contradicts the image, and the result is True.
    """
    patterns = paper.normalize_levels(paper.sample_ellipses(Pyramid(grey), cells.matrices))
    changes = np.sqrt(np.square(patterns - cells.patterns).mean(axis=1))
    return bool((changes < _MAX_PATTERN_CHANGE).all())


def with_empty_parts(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Add the arrays of the heads' parts, of which release 0.1.0 stored none."""
    return parts_to_arrays(parts_by_cell([])) | dict(arrays)


def estimate_acrosome_shares(heads: "Heads") -> Floats:
    """Return the (heads,) `acrosome_share` as release 0.1.0 computed it from each view, since it stored none.

    It is the fraction of the area ahead of the sharpest step along the axis, and NaN where no step stands out.
    """
    boundaries, is_clear = _find_sharpest_steps(heads.poses, heads.views)
    upright = heads.poses.to_head(heads.outlines)
    across, along = upright[..., 0], upright[..., 1]
    ahead = np.maximum(along, boundaries[:, None])  # vertices behind the boundary are moved onto it
    return np.where(is_clear, _signed_area(across, ahead) / _signed_area(across, along), np.nan)


def _find_sharpest_steps(poses: Poses, views: Bytes) -> tuple[Floats, Booleans]:
    """Return each step's distance ahead of its head's centre, in pixels, and whether it stands out."""
    axis, column = _CENTRE
    band = views[:, axis - _HALF_BAND : axis + _HALF_BAND, column - _HALF_LENGTH : column + _HALF_LENGTH + 1]
    profiles = band.mean(axis=1)  # (heads, columns)
    profiles -= profiles.mean(axis=1, keepdims=True)
    column_count = profiles.shape[1]

    # The sum of squares that two levels explain, for a step after each column.
    columns_behind = np.arange(1, column_count)
    columns_ahead = column_count - columns_behind
    sums_behind = profiles.cumsum(axis=1)[:, :-1]
    explained = np.square(sums_behind) * (1 / columns_behind + 1 / columns_ahead)

    best = explained.max(axis=1)
    is_clear = (best > _MIN_EXPLAINED * np.square(profiles).sum(axis=1)) & (best > column_count * _MIN_STEP**2)
    in_view_pixels = explained.argmax(axis=1) + 0.5 - _HALF_LENGTH
    return in_view_pixels * poses.lengths / _HEAD_LENGTH, is_clear


def _signed_area(across: Floats, along: Floats) -> Floats:
    """Sum the trapezoids under the edges of (heads, vertices) polygons."""
    heights = (across + next_vertices(across)) / 2
    return np.vecdot(heights, next_vertices(along) - along)
