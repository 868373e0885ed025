"""The measures of each oocyte and of each polar body.

Each function takes cells and returns a (cells,) float array, in pixels.
"""

import numpy as np

from napari_gametes.core.cells import Cells
from napari_gametes.core.measures import AREA, LENGTH, RATIO, Measures
from napari_gametes.oocyte.oocytes import ZONA_INNER, ZONA_OUTER, Oocytes
from napari_gametes.oocyte.zona import edge_distances
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of, unit_vector

MEASURES: Measures[Oocytes] = Measures()
BODY_MEASURES: Measures[Cells] = Measures()

_MIN_VISIBLE = 0.4  # fraction of an edge that must be visible for a measure that uses it; set by hand


@MEASURES.add(AREA)
@BODY_MEASURES.add(AREA)
def area(cells: Cells) -> Floats:
    """The area inside the outline, which for an oocyte is the membrane."""
    return cells.areas


@MEASURES.add(LENGTH, charted=True)
@BODY_MEASURES.add(LENGTH)
def diameter(cells: Cells) -> Floats:
    """The diameter of the circle with the same area."""
    return 2 * np.sqrt(cells.areas / np.pi)


@MEASURES.add(LENGTH, charted=True)
def zona_thickness(oocytes: Oocytes) -> Floats:
    """The mean distance between the zona's edges. Empty unless both are visible around 40% of the cell."""
    rows = range(len(oocytes))
    return np.array([_mean_gap(_edge(oocytes, row, ZONA_INNER), _edge(oocytes, row, ZONA_OUTER)) for row in rows])


@MEASURES.add(LENGTH)
def perivitelline_width(oocytes: Oocytes) -> Floats:
    """The mean distance from the membrane to the zona's inner edge. Empty unless 40% of that edge is visible."""
    rows = range(len(oocytes))
    return np.array([_mean_gap(oocytes.outlines[row], _edge(oocytes, row, ZONA_INNER)) for row in rows])


@MEASURES.add(RATIO)
def roundness(oocytes: Oocytes) -> Floats:
    """`4πA / P²` of the membrane, which is 1 for a circle."""
    return 4 * np.pi * oocytes.areas / oocytes.perimeters**2


def _edge(oocytes: Oocytes, row: int, name: str) -> Floats:
    """Return a zona edge as one point opposite each vertex of the membrane, with NaN where it is not visible."""
    membrane = oocytes.outlines[row]
    parts = oocytes.parts_named(row, name)
    if not parts:
        return np.full(membrane.shape, np.nan)
    if not parts[0].is_drawn:
        return parts[0].points
    centre = oocytes.centres[row]
    angles = angle_of(membrane - centre)
    return centre + edge_distances([parts[0].points], centre, angles)[:, None] * unit_vector(angles)


def _mean_gap(inner: Floats, outer: Floats) -> float:
    gaps = length_of(outer - inner)
    visible = gaps[np.isfinite(gaps)]
    return float(visible.mean()) if len(visible) >= _MIN_VISIBLE * len(gaps) else np.nan
