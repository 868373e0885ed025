"""Find the training patches that come from one cell, although their sources have different names."""

from collections.abc import Sequence

import numpy as np

from napari_gametes.learning.copies import alike_pairs, thumbnail
from napari_gametes.learning.folds import joined_groups
from napari_gametes.oocyte.classify.library import Patch
from napari_gametes.vision.arrays import Integers
from napari_gametes.vision.geometry import length_of

# All set by hand, on simulated cells. The distances are those of `alike_pairs`.
_THUMBNAIL = (16, 16)
_SAME_PATCH = 0.04  # saved anew, flipped or turned
_SAME_DETAIL = 0.2  # nearly all patches of different cells are further apart
_SAME_DETAIL_IN_PLACE = 0.45  # allows for a new frame's noise and trace
_SAME_PLACE = 3.0  # pixels of the cell's picture


def cells_of(patches: Sequence[Patch]) -> Integers:
    """Group patches by cell: those of one source, and of any source that holds a copy or another frame of one.

    Parameters
    ----------
    patches : sequence of Patch

    Returns
    -------
    (patches,) int array
        Equal for the patches of one cell.
    """
    if not patches:
        return np.zeros(0, dtype=int)
    thumbnails = np.array([thumbnail(patch.pixels, _THUMBNAIL) for patch in patches])
    copies, _ = alike_pairs(thumbnails, _SAME_PATCH)

    # Every patch shows the same bands of cytoplasm and zona. What varies along them tells cells apart.
    details = thumbnails - thumbnails.mean(axis=2, keepdims=True)
    details -= details.mean(axis=1, keepdims=True)  # the bands of a turned copy
    pairs, distances = alike_pairs(details, _SAME_DETAIL_IN_PLACE)
    places = np.array([(patch.y, patch.x) for patch in patches])
    gaps = length_of(places[pairs[:, 0]] - places[pairs[:, 1]])
    is_in_place = (gaps > 0) & (gaps < _SAME_PLACE)  # the very same place is a filler in a typed manifest
    frames = pairs[(distances < _SAME_DETAIL) | is_in_place]
    return joined_groups(np.array([patch.source for patch in patches]), np.concatenate([copies, frames]))
