"""Open lines, such as a flagellum's, as (points, 2) arrays of (y, x)."""

import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of, wrap


def distances_along(path: Floats) -> Floats:
    """Give the (points,) way from the first point to each."""
    return np.concatenate([[0], np.cumsum(length_of(np.diff(path, axis=0)))])


def points_at(path: Floats, distances: Floats) -> Floats:
    """Give the (..., 2) places so far along a path of two points or more. Beyond its ends it goes straight on."""
    along = distances_along(path)
    pieces = np.clip(np.searchsorted(along, distances) - 1, 0, len(path) - 2)
    shares = (distances - along[pieces]) / np.maximum(np.diff(along)[pieces], 1e-9)
    return path[pieces] + shares[..., None] * (path[pieces + 1] - path[pieces])


def turns_along(path: Floats, reach: float) -> Floats:
    """Give the radians by which a path turns, between the chords `reach` pixels before and after each inner point."""
    ways = distances_along(path)
    ways = ways[(ways >= reach) & (ways <= ways[-1] - reach)]
    before, here, after = (points_at(path, ways + offset) for offset in (-reach, 0, reach))
    return wrap(angle_of(after - here) - angle_of(here - before))


def evenly_spaced(path: Floats, spacing: float) -> Floats:
    """Lay points along a path from end to end, about so many pixels apart."""
    length = distances_along(path)[-1]
    return points_at(path, np.linspace(0, length, max(round(length / spacing), 1) + 1))
