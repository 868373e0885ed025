"""Restrict an analysis to a region of the image. The region is stored as text, so that it fits any settings file."""

from collections.abc import Iterable

import numpy as np
from skimage.measure import points_in_poly

from napari_gametes.core.cells import CellsType
from napari_gametes.core.errors import InputError
from napari_gametes.core.region_parser import parse_region
from napari_gametes.vision.arrays import Booleans, Floats


def format_region(polygons: Iterable[Floats]) -> str:
    """Format (vertices, 2) polygons of (y, x) points as the `region` setting."""
    return "; ".join(" ".join(f"{y:.1f},{x:.1f}" for y, x in polygon) for polygon in polygons)


def is_in_region(points: Floats, region: str) -> Booleans:
    """Return which (points, 2) points, given as (y, x), are inside any polygon of a region."""
    return np.any([points_in_poly(points, polygon) for polygon in parse_region(region)], axis=0)


def select_in_region(cells: CellsType, region: str, shape: tuple[int, ...]) -> CellsType:
    """Keep the cells of a frame whose centres are inside a region, or all cells if the region is empty.

    Testing the centre makes large and small cells equally likely to count. `shape` is the frame's shape.
    """
    if not region:
        return cells
    check_region_fits(region, shape)
    return cells[is_in_region(cells.centres, region)]


def check_region_fits(region: str, shape: tuple[int, ...]) -> None:
    """Reject a region that is entirely outside an image."""
    height, width = shape[:2]
    boxes = [(np.min(polygon, axis=0), np.max(polygon, axis=0)) for polygon in parse_region(region)]
    if boxes and not any((first < (height, width)).all() and (last > 0).all() for first, last in boxes):
        raise InputError(f"The region lies outside this picture of {width} x {height} pixels.")
