"""Whether a sample's pixel sizes can be right. A print resolution or a slipped decimal point may pass for one."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_gametes.vision.arrays import Floats

_MAX_RATIO = 9  # between the pixel sizes of one sample: tenfold, less a margin for rounding
_SAME_WITHIN = 0.02  # set by hand: two calibrations of one objective differ by about this share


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


def is_same_size(first: float, second: float) -> bool:
    """Tell whether two pixel sizes may be those of one objective."""
    return math.isclose(first, second, rel_tol=_SAME_WITHIN)


def passed_over_in_words(pixel_size: float, own_sizes: Collection[float | None]) -> str:
    """Say that files were measured by their own pixel sizes, in µm, and not by this one. Empty if they agree."""
    others = sorted(size for size in own_sizes if size and not is_same_size(size, pixel_size))
    if not others:
        return ""
    return f"Files that state their own pixel size keep it: {others[0]:.4g} µm, and not {pixel_size:.4g} µm."


def doubt_in_words(objection: str) -> str:
    """Make an objection into the sentences of a note."""
    return f"No figures in µm: {objection}. Check the calibration, or set the pixel size." if objection else ""
