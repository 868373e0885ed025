"""Geometry of open paths, such as a flagellum's, as (points, 2) arrays of (y, x)."""

import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import angle_of, length_of, wrap_angle


def distances_along(path: Floats) -> Floats:
    """Return the (points,) distance along a path from its first point to each point."""
    return np.concatenate([[0], np.cumsum(length_of(np.diff(path, axis=0)))])


def points_at(path: Floats, distances: Floats) -> Floats:
    """Return the (..., 2) points at these distances along a path of two points or more, extended at both ends."""
    along = distances_along(path)
    segments = np.clip(np.searchsorted(along, distances) - 1, 0, len(path) - 2)
    fractions = (distances - along[segments]) / np.maximum(np.diff(along)[segments], 1e-9)
    return path[segments] + fractions[..., None] * (path[segments + 1] - path[segments])


def turns_along(path: Floats, chord: float) -> Floats:
    """Return a path's turn at each inner point, in radians, between the chords of `chord` pixels before and after."""
    distances = distances_along(path)
    distances = distances[(distances >= chord) & (distances <= distances[-1] - chord)]
    before, here, after = (points_at(path, distances + offset) for offset in (-chord, 0, chord))
    return wrap_angle(angle_of(after - here) - angle_of(here - before))


def resample_path(path: Floats, spacing: float) -> Floats:
    """Return evenly spaced points along a path from end to end, about `spacing` pixels apart."""
    length = distances_along(path)[-1]
    return points_at(path, np.linspace(0, length, max(round(length / spacing), 1) + 1))
