"""The size and shape of a head, as CASA systems define them.

Each function takes `Heads` and gives a (heads,) float array, in pixels.
"""

from functools import lru_cache

import numpy as np

from napari_gametes.core.measures import AREA, LENGTH, RATIO, Measures
from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import unit

MEASURES: Measures[Heads] = Measures()

# Every 3 degrees, at which a Feret diameter is off by at most 0.1%.
_CALIPERS = unit(np.linspace(0, np.pi, 60, endpoint=False)).astype(np.float32)


@MEASURES.add(AREA, charted=True)
def area(heads: Heads) -> Floats:
    """`A`, inside the sub-pixel outline."""
    return heads.areas


@MEASURES.add(LENGTH, charted=True)
def length(heads: Heads) -> Floats:
    """`L`, the largest Feret diameter."""
    return _feret_diameters(heads).max(axis=0)


@MEASURES.add(LENGTH)
def width(heads: Heads) -> Floats:
    """`W`, the smallest Feret diameter."""
    return _feret_diameters(heads).min(axis=0)


@MEASURES.add(LENGTH)
def perimeter(heads: Heads) -> Floats:
    """`P`, the length of the outline."""
    return heads.perimeters


@MEASURES.add(RATIO)
def ellipticity(heads: Heads) -> Floats:
    """`L / W`."""
    return length(heads) / width(heads)


@MEASURES.add(RATIO)
def elongation(heads: Heads) -> Floats:
    """`(L - W) / (L + W)`."""
    return (length(heads) - width(heads)) / (length(heads) + width(heads))


@MEASURES.add(RATIO)
def rugosity(heads: Heads) -> Floats:
    """`4πA / P²`, which is 1 for a circle."""
    return 4 * np.pi * area(heads) / perimeter(heads) ** 2


@MEASURES.add(RATIO)
def regularity(heads: Heads) -> Floats:
    """`πLW / 4A`, which is 1 for an ellipse."""
    return np.pi * length(heads) * width(heads) / (4 * area(heads))


@lru_cache(maxsize=1)  # most measures of the same heads ask for it in turn
def _feret_diameters(heads: Heads) -> Floats:
    """Give the (calipers, heads) extent of each outline in each direction."""
    by_vertex = heads.outlines.astype(np.float32).transpose(1, 2, 0)  # (vertices, 2, heads)
    shadows = _CALIPERS @ by_vertex  # (vertices, calipers, heads)
    return np.ptp(shadows, axis=0).astype(np.float64)
