"""The heads of one frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_gametes.core.cells import Cells, per_cell
from napari_gametes.sperm.paper import PIXELS
from napari_gametes.sperm.segment.pose import Poses
from napari_gametes.vision.arrays import Booleans, Bytes, Floats

# Stored results and models depend on all of these.
VERTICES = 64  # of an outline
VIEW_SHAPE = (40, 64)
VIEW_HEAD = 34  # a head's length in its view, in pixels
VIEW_COLUMN = 39  # of its centre: right of the middle, so that the view shows the midpiece
VIEW_SD = 26  # grey levels, so that 8 bits hold about five SDs each way
TRAITS = ("contrast", "halo", "intruder", "blur", "head", "tail")


@dataclass(frozen=True, eq=False)
class Heads(Cells):
    """Sperm heads, with all that scoring them needs.

    Attributes
    ----------
    directions : (heads,) float array
        From the neck to the tip, in radians clockwise from 3 o'clock.
    patterns : (heads, PIXELS) float32 array
        The paper's normalised heads.
    matrices : (heads, 2, 3) float array
        Each takes the (x, y, 1) of a pattern's 35 x 19 frame to the image's (x, y).
    views : (heads, 40, 64) uint8 array
        Upright pictures, with the tip to the right.
    head_probability : (heads,) float array
        That the object is a head, by the finder. NaN where it was not asked.
    is_grazed : (heads,) bool array
        Whether a strong tail or dirt touches it, and so lies in the rim of its pattern.
    traits : (heads, 6) float array
        The columns are `TRAITS`. The first three come from `segment.edge.surroundings`. The last three come from the
        outline network, as in `segment.outline.Traces`, and are NaN where none ran.
    """

    directions: Floats = per_cell(dtype=np.float64)
    patterns: Floats = per_cell(PIXELS)
    matrices: Floats = per_cell(2, 3, dtype=np.float64)
    views: Bytes = per_cell(*VIEW_SHAPE, dtype=np.uint8, unknown=0)
    head_probability: Floats = per_cell(dtype=np.float64)
    is_grazed: Booleans = per_cell(dtype=bool, unknown=False)
    traits: Floats = per_cell(len(TRAITS), dtype=np.float64)

    @cached_property
    def poses(self) -> Poses:
        """Each head's ellipse and direction."""
        return Poses.from_outlines(self.outlines, toward=self.directions)

    def trait(self, name: str) -> Floats:
        """Give one of the `TRAITS`, as a (heads,) float array."""
        return self.traits[:, TRAITS.index(name)]
