"""The heads of one frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_gametes.core.cells import Cells, per_cell
from napari_gametes.sperm.normalize import PIXELS
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Array

VIEW_SHAPE, VIEW_HEAD, VIEW_COLUMN = (40, 64), 34, 39
TRAITS = ("contrast", "halo", "intruder", "blur", "head", "tail")


@dataclass(frozen=True, eq=False)
class Heads(Cells):
    """`patterns` are the paper's normalised heads, and `matrices` map them into the image.

    `views` are upright 8-bit pictures, and `traits` has the columns of `TRAITS`.
    """

    directions: Array = per_cell(dtype=np.float64)
    patterns: Array = per_cell(PIXELS)
    matrices: Array = per_cell(2, 3, dtype=np.float64)
    views: Array = per_cell(*VIEW_SHAPE, dtype=np.uint8, unknown=0)
    traits: Array = per_cell(len(TRAITS), dtype=np.float64)

    @cached_property
    def poses(self) -> Poses:
        return Poses.of(self.outlines.astype(np.float64), self.directions)

    def trait(self, name: str) -> Array:
        return self.traits[:, TRAITS.index(name)]
