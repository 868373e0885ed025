"""Find the training heads that are one head: copies of a crop, and frames of a video."""

import numpy as np

from napari_gametes.learning.copies import alike_pairs, thumbnail
from napari_gametes.learning.folds import joined_groups
from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Array, Floats, Integers

# All set by hand, on simulated crops and on HuSHeM, SMIDS and MHSMA. The distances are those of `alike_pairs`.
CROP_THUMBNAIL = (16, 16)
_ROWS = slice(5, 35)  # of a view, without its rim, where the tail moves and a crop ends
_COLUMNS = slice(10, 60)
_VIEW_THUMBNAIL = (6, 10)
_SAME_CROP = 0.02  # tight, since different crops may share their shading
_SAME_VIEW = 0.035  # nearly all different heads are further apart
_SAME_VIEW_LYING_ALIKE = 0.07  # allows for a new frame's noise
_SAME_DIRECTION = np.radians(2)
_SAME_LENGTH = 0.02  # of the logarithm


def copies_of_crops(thumbnails: Floats) -> Integers:
    """Group whole crops that are the same. In a flipped copy of a crowded one, another head may have been found.

    Parameters
    ----------
    thumbnails : (crops, 16, 16) float array

    Returns
    -------
    (crops,) int array
        Equal for copies.
    """
    pairs, _ = alike_pairs(thumbnails, _SAME_CROP)
    return joined_groups(np.arange(len(thumbnails)), pairs)


def copies_of_heads(heads: Heads, groups: Array | None = None) -> Integers:
    """Group heads by their upright views, which turning or moving a picture leaves alone.

    Parameters
    ----------
    heads : Heads
    groups : (heads,) array, optional
        Equal for heads that are known to be copies.

    Returns
    -------
    (heads,) int array
        Equal for copies.
    """
    if not len(heads):
        return np.zeros(0, dtype=int)
    if groups is None:
        groups = np.arange(len(heads))
    thumbnails = np.array([thumbnail(view[_ROWS, _COLUMNS], _VIEW_THUMBNAIL) for view in heads.views])
    pairs, distances = alike_pairs(thumbnails, _SAME_VIEW_LYING_ALIKE)
    first, second = pairs.T
    has_same_direction = np.cos(heads.directions[first] - heads.directions[second]) > np.cos(_SAME_DIRECTION)
    has_same_length = np.abs(np.log(heads.poses.lengths[first] / heads.poses.lengths[second])) < _SAME_LENGTH
    return joined_groups(groups, pairs[(distances < _SAME_VIEW) | (has_same_direction & has_same_length)])
