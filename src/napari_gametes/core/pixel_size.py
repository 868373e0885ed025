"""Whether a sample's pixel sizes can be right. A print resolution or a slipped decimal point may pass for one."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_gametes.vision.arrays import Floats

_MAX_RATIO = 9  # between the pixel sizes of one sample: tenfold, less a margin for rounding


@dataclass(frozen=True)
class PossibleSize:
    """How large a gamete can be, in any species that the product is meant for.

    Attributes
    ----------
    measure : callable
        From cells to their (cells,) sizes in pixels.
    least, most : float
        In µm.
    wording : str
        Names a size, such as ``"a head {} µm long"``.
    """

    measure: Callable[[Any], Floats]
    least: float
    most: float
    wording: str

    def objection(self, sizes: Floats, pixel_size: float) -> str:
        """Say why a pixel size in µm cannot be right for cells of these (cells,) sizes in pixels. Empty if it can."""
        if not len(sizes):
            return ""
        usual = float(np.median(sizes)) * pixel_size
        if self.least <= usual <= self.most:
            return ""
        shown = f"{usual:.0f}" if usual > self.most else f"{usual:.2g}"
        return f"a pixel size of {pixel_size:.4g} µm would make {self.wording.format(shown)}"


def spread_objection(pixel_sizes: Collection[float]) -> str:
    """Say why these pixel sizes, in µm, cannot all be of one sample. Empty if they can."""
    if pixel_sizes and max(pixel_sizes) >= _MAX_RATIO * min(pixel_sizes):
        return f"the pixel size runs from {min(pixel_sizes):.4g} to {max(pixel_sizes):.4g} µm within the sample"
    return ""


def doubt_in_words(objection: str) -> str:
    """Make an objection into the sentences of a note."""
    return f"No figures in µm: {objection}. Check the calibration, or set the pixel size." if objection else ""
