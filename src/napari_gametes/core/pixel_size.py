"""Check that pixel sizes are plausible. A print resolution or a misplaced decimal point can pass for one."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_gametes.vision.arrays import Floats

_MAX_RATIO = 9  # between the pixel sizes of one sample: tenfold, less a margin for rounding
_SAME_SIZE_TOLERANCE = 0.02  # set by hand: two calibrations of one objective differ by about this fraction


@dataclass(frozen=True)
class PlausibleSize:
    """The plausible size range of a gamete, over all supported species.

    Attributes
    ----------
    measure : callable
        Takes cells and returns their (cells,) sizes in pixels.
    min_um, max_um : float
        The minimum and maximum size, in µm.
    wording : str
        A template that describes a size, such as ``"a head {} µm long"``.
    """

    measure: Callable[[Any], Floats]
    min_um: float
    max_um: float
    wording: str

    def pixel_size_warning(self, sizes: Floats, pixel_size: float) -> str:
        """Return why a pixel size in µm is implausible for cells with these (cells,) sizes in pixels, or ""."""
        if not len(sizes):
            return ""
        median_size = float(np.median(sizes)) * pixel_size
        if self.min_um <= median_size <= self.max_um:
            return ""
        shown = f"{median_size:.0f}" if median_size > self.max_um else f"{median_size:.2g}"
        return f"a pixel size of {pixel_size:.4g} µm would make {self.wording.format(shown)}"


def pixel_size_spread_warning(pixel_sizes: Collection[float]) -> str:
    """Return why pixel sizes in µm differ too much to belong to one sample, or ""."""
    if pixel_sizes and max(pixel_sizes) >= _MAX_RATIO * min(pixel_sizes):
        return f"the pixel size runs from {min(pixel_sizes):.4g} to {max(pixel_sizes):.4g} µm within the sample"
    return ""


def is_same_size(first: float, second: float) -> bool:
    """Return whether two pixel sizes could come from the same objective."""
    return math.isclose(first, second, rel_tol=_SAME_SIZE_TOLERANCE)


def ignored_pixel_size_note(pixel_size: float, own_sizes: Collection[float | None]) -> str:
    """Return a note that files were measured with their own pixel sizes instead of this one, or "" if they agree."""
    others = sorted(size for size in own_sizes if size and not is_same_size(size, pixel_size))
    if not others:
        return ""
    return f"Files that state their own pixel size keep it: {others[0]:.4g} µm, and not {pixel_size:.4g} µm."


def implausible_pixel_size_note(objection: str) -> str:
    """Turn the reason why a pixel size is implausible into a note for the user."""
    return f"No figures in µm: {objection}. Check the calibration, or set the pixel size." if objection else ""
