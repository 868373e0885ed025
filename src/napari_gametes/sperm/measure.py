"""The size and shape of a sperm head, as CASA systems define them, and the measures of the cell's parts.

Each function takes `Heads` and returns a (heads,) float array, with sizes in pixels. A part's measure is NaN where the
part is not visible, or where it needs a whole flagellum and the trace is incomplete.
"""

from functools import lru_cache

import numpy as np

from napari_gametes.core.measures import ANGLE, AREA, LENGTH, RATIO, Measures
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts.flagella import describe_flagella
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import unit_vector

MEASURES: Measures[Heads] = Measures()

# Every 3 degrees, at which a Feret diameter is off by at most 0.1%.
_CALIPERS = unit_vector(np.linspace(0, np.pi, 60, endpoint=False)).astype(np.float32)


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


@lru_cache(maxsize=1)  # most measures call it in turn for the same heads
def _feret_diameters(heads: Heads) -> Floats:
    """Return the (calipers, heads) extent of each outline in each direction."""
    by_vertex = heads.outlines.astype(np.float32).transpose(1, 2, 0)  # (vertices, 2, heads)
    projections = _CALIPERS @ by_vertex  # (vertices, calipers, heads)
    return np.ptp(projections, axis=0).astype(np.float64)


@MEASURES.add(RATIO)
def acrosome_share(heads: Heads) -> Floats:
    """The acrosome's area over that of the acrosome and the nucleus. 0 where the acrosome is lost."""
    return heads.acrosome_shares


@MEASURES.add(RATIO)
def vacuole_share(heads: Heads) -> Floats:
    """The vacuoles' area over that of the head."""
    return heads.vacuole_shares


@MEASURES.add(LENGTH)
def flagellum_length(heads: Heads) -> Floats:
    """The length from the neck to the tip."""
    return np.array([each.length for each in describe_flagella(heads)], float)


@MEASURES.add(LENGTH)
def midpiece_length(heads: Heads) -> Floats:
    """The length from the neck to where the flagellum narrows."""
    return np.array([each.midpiece_length for each in describe_flagella(heads)], float)


@MEASURES.add(LENGTH)
def tail_length(heads: Heads) -> Floats:
    """The length from the end of the midpiece to the tip."""
    return flagellum_length(heads) - midpiece_length(heads)


@MEASURES.add(LENGTH)
def midpiece_width(heads: Heads) -> Floats:
    """The median width along the midpiece."""
    return np.array([each.midpiece_width for each in describe_flagella(heads)], float)


@MEASURES.add(ANGLE)
def insertion_angle(heads: Heads) -> Floats:
    """The angle between the head's axis and the first half head length of the flagellum."""
    return np.array([each.insertion_angle for each in describe_flagella(heads)], float)


@MEASURES.add(ANGLE)
def sharpest_bend(heads: Heads) -> Floats:
    """The largest turn of the flagellum, between chords of 0.3 head lengths."""
    return np.array([each.sharpest_bend for each in describe_flagella(heads)], float)
