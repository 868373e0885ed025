"""How much of a head is acrosome, from the step in intensity at its rear edge."""

import numpy as np

from napari_gametes.core.measures import RATIO
from napari_gametes.sperm.heads import VIEW_COLUMN, VIEW_HEAD, VIEW_SHAPE, Heads
from napari_gametes.sperm.measure.morphometry import MEASURES
from napari_gametes.vision.arrays import Booleans, Floats
from napari_gametes.vision.geometry import following

# Set by hand on simulated heads, in pixels and grey levels of the upright view.
_REACH = round(0.36 * VIEW_HEAD)  # from the centre; further out, the head's blurred ends would pass for steps
_HALF_BAND = 3  # rows on each side of the axis
_LEAST_EXPLAINED = 0.55  # of the profile's variance
_LEAST_STEP = 3.0  # root mean square; a view's own SD is 26


@MEASURES.add(RATIO)
def acrosome_share(heads: Heads) -> Floats:
    """The share of the area ahead of the sharpest step in intensity along the axis. Empty where none stands out."""
    boundaries, is_clear = _sharpest_steps(heads)
    upright = heads.poses.to_head(heads.outlines)
    across, along = upright[..., 0], upright[..., 1]
    ahead = np.maximum(along, boundaries[:, None])  # what lies behind the boundary is flattened onto it
    return np.where(is_clear, _signed_area(across, ahead) / _signed_area(across, along), np.nan)


def _sharpest_steps(heads: Heads) -> tuple[Floats, Booleans]:
    """Give each step's distance ahead of its head's centre, in pixels, and whether it stands out."""
    axis = VIEW_SHAPE[0] // 2
    band = heads.views[:, axis - _HALF_BAND : axis + _HALF_BAND, VIEW_COLUMN - _REACH : VIEW_COLUMN + _REACH + 1]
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
    return in_view_pixels * heads.poses.lengths / VIEW_HEAD, is_clear


def _signed_area(across: Floats, along: Floats) -> Floats:
    """Sum the trapezoids under the edges of (heads, vertices) polygons."""
    heights = (across + following(across)) / 2
    return np.vecdot(heights, following(along) - along)
