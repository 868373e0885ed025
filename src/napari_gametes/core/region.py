"""A part of the picture to which an analysis is limited. It is kept as text, so that it fits any settings file."""

from collections.abc import Iterable

import numpy as np
from skimage.measure import points_in_poly

from napari_gametes.core.cells import CellsType
from napari_gametes.core.errors import InputError
from napari_gametes.core.region_text import polygons_in
from napari_gametes.vision.arrays import Booleans, Floats


def region_text(polygons: Iterable[Floats]) -> str:
    """Write (vertices, 2) polygons, as (y, x), as the setting `region`."""
    return "; ".join(" ".join(f"{y:.1f},{x:.1f}" for y, x in polygon) for polygon in polygons)


def is_in_region(points: Floats, region: str) -> Booleans:
    """Tell which of some (points, 2) places, as (y, x), lie in any polygon of a region."""
    return np.any([points_in_poly(points, polygon) for polygon in polygons_in(region)], axis=0)


def within_region(cells: CellsType, region: str, shape: tuple[int, ...]) -> CellsType:
    """Keep the cells whose centres lie in a region. By the centre, large cells are as likely to count as small ones.

    Parameters
    ----------
    cells : Cells
        Of one frame.
    region : str
        The setting. Empty for the whole picture.
    shape : tuple of int
        The frame's, which begins with its height and width.

    Returns
    -------
    Cells
    """
    if not region:
        return cells
    check_region_fits(region, shape)
    return cells[is_in_region(cells.centres, region)]


def check_region_fits(region: str, shape: tuple[int, ...]) -> None:
    """Refuse a region that lies wholly outside a picture."""
    height, width = shape[:2]
    boxes = [(np.min(polygon, axis=0), np.max(polygon, axis=0)) for polygon in polygons_in(region)]
    if boxes and not any((first < (height, width)).all() and (last > 0).all() for first, last in boxes):
        raise InputError(f"The region lies outside this picture of {width} x {height} pixels.")
