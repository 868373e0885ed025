"""Take each head of a focal stack from its sharpest plane."""

from itertools import pairwise

import numpy as np

from napari_gametes.core.cells import SCORED
from napari_gametes.core.picture import Picture
from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.pyramid import Pyramid

_SAME_FIELD = 0.5  # set by hand: the correlation of two neighbouring planes


def sharpest_heads(picture: Picture, planes: list[Heads]) -> list[Heads] | None:
    """Give for each plane the heads that are sharpest in it, or None if the planes are no focal stack."""
    small = (Pyramid(picture.grey(plane)).level(2).ravel() for plane in range(len(planes)))
    if any(np.corrcoef(before, after)[0, 1] < _SAME_FIELD for before, after in pairwise(small)):
        return None
    best = np.argmax([np.count_nonzero(heads.status == SCORED) for heads in planes])
    return [heads if plane == best else heads[:0] for plane, heads in enumerate(planes)]
