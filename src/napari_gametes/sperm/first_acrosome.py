"""The `acrosome_share` of results from release 0.1.0, which stored no figure but read it from each head's view."""

import numpy as np

from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Bytes, Floats
from napari_gametes.vision.geometry import following

# As that release had them, in pixels and grey levels of the upright view.
_HEAD = 34  # a head's length
_CENTRE = (20, 39)
_REACH = 12  # from the centre; further out, the head's blurred ends would pass for steps
_HALF_BAND = 3  # rows on each side of the axis
_LEAST_EXPLAINED = 0.55  # of the profile's variance
_LEAST_STEP = 3.0  # root mean square; a view's own SD is 26


def shares_ahead_of_a_step(outlines: Floats, poses: Poses, views: Bytes) -> Floats:
    """Give the (heads,) share of the area ahead of the sharpest step along the axis; NaN where none stands out."""
    boundaries, is_clear = _sharpest_steps(poses, views)
    upright = poses.to_head(outlines)
    across, along = upright[..., 0], upright[..., 1]
    ahead = np.maximum(along, boundaries[:, None])  # what lies behind the boundary is flattened onto it
    return np.where(is_clear, _signed_area(across, ahead) / _signed_area(across, along), np.nan)


def _sharpest_steps(poses: Poses, views: Bytes) -> tuple[Floats, Booleans]:
    """Give each step's distance ahead of its head's centre, in pixels, and whether it stands out."""
    axis, column = _CENTRE
    band = views[:, axis - _HALF_BAND : axis + _HALF_BAND, column - _REACH : column + _REACH + 1]
    profiles = band.mean(axis=1)  # (heads, places)
    profiles -= profiles.mean(axis=1, keepdims=True)
    place_count = profiles.shape[1]

    # The sum of squares that two levels explain, for a step after each place.
    places_behind = np.arange(1, place_count)
    places_ahead = place_count - places_behind
    sums_behind = profiles.cumsum(axis=1)[:, :-1]
    explained = np.square(sums_behind) * (1 / places_behind + 1 / places_ahead)

    best = explained.max(axis=1)
    is_clear = (best > _LEAST_EXPLAINED * np.square(profiles).sum(axis=1)) & (best > place_count * _LEAST_STEP**2)
    in_view_pixels = explained.argmax(axis=1) + 0.5 - _REACH
    return in_view_pixels * poses.lengths / _HEAD, is_clear


def _signed_area(across: Floats, along: Floats) -> Floats:
    """Sum the trapezoids under the edges of (heads, vertices) polygons."""
    heights = (across + following(across)) / 2
    return np.vecdot(heights, following(along) - along)
