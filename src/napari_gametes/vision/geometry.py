"""Geometry of closed outlines and open paths, both as arrays of (y, x) points.

Angles are in radians, clockwise on screen from 3 o'clock.
Cached functions return the same array to every caller, so it must not be modified.
"""

from functools import cache

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers

FRACTION_BITS = 4  # OpenCV draws with fixed-point coordinates: here, sixteenths of a pixel

_TINY = 1e-12  # avoids a division by a length or an area of 0
_MAX_SQUARED_SIGMAS = 50  # a Gaussian is held at its value from 7 sigmas on, so no weight underflows

# OpenCV also paints the pixels that a polygon's edge passes through, so it is drawn smaller by this many pixels.
_FILL_INSET = 0.45  # set by hand, at about half a pixel

# How much a traced outline is smoothed. All three are set by hand.
_STAIRCASE_STEPS = 2.2  # the Gaussian's sigma, in steps of the traced contour
_MAX_STAIRCASE_SIGMA = 2.0  # in vertices, so that a small object keeps its shape
_SIGMA_OFFSET = 0.05  # in vertices; keeps the sigma above 0 when it is rounded


@cache
def ray_angles(count: int) -> Floats:
    """Return (count,) evenly spaced angles around the circle, starting at 0."""
    return np.arange(count) * (2 * np.pi / count)


def as_points(y: Floats | float, x: Floats | float) -> Floats:
    """Stack coordinates of one shape into (..., 2) float64 points. This is `np.stack` without its overhead."""
    points = np.empty((*np.shape(y), 2))
    points[..., 0] = y
    points[..., 1] = x
    return points


def unit_vector(angle: Floats | float) -> Floats:
    """Return the (..., 2) unit vectors, as (y, x), that point in the direction of angles."""
    return np.stack([np.sin(angle), np.cos(angle)], axis=-1)


def angle_of(offset: Array) -> Floats:
    """Return the angles, between -pi and pi, of (..., 2) vectors given as (y, x)."""
    return np.arctan2(offset[..., 0], offset[..., 1])


def length_of(offset: Array) -> Floats:
    """Return the lengths of (..., 2) vectors."""
    return np.hypot(offset[..., 0], offset[..., 1])


def wrap_angle(angle: Floats | float) -> Floats:
    """Wrap angles to between -pi and pi."""
    return np.asarray((angle + np.pi) % (2 * np.pi) - np.pi)


def clock_hour(angle: float) -> float:
    """Convert an angle to the hour on a clock face, above 0 and at most 12."""
    hours_after_three = angle * 6 / np.pi
    hour = round((hours_after_three + 3) % 12, 2)
    return 12.0 if hour == 0 else hour


def star_polygon(centre: Floats, radii: Floats) -> Floats:
    """Return the (vertices, 2) polygon that has (vertices,) radii at the `ray_angles` around a (y, x) centre."""
    return centre + radii[:, None] * _ray_directions(len(radii))


def radii_of(outline: Floats, centre: Floats, count: int) -> Floats:
    """Return the (count,) distances of a (vertices, 2) outline from an inner point, at the `ray_angles`.

    This is the inverse of `star_polygon`.
    """
    offset = outline - centre
    return np.interp(ray_angles(count), angle_of(offset), length_of(offset), period=2 * np.pi)


def next_vertices(vertices: Array) -> Array:
    """Return the next vertex's value in a (..., vertices) array. This is `np.roll` by -1 without its overhead."""
    return np.concatenate([vertices[..., 1:], vertices[..., :1]], axis=-1)


def area_and_centre(outlines: Floats) -> tuple[Floats, Floats]:
    """Return the (...) areas and (..., 2) centroids of (..., vertices, 2) polygons of either orientation.

    Each polygon is summed as a fan of triangles from its first vertex, which is also the centroid if the area is 0.
    """
    outlines = np.asarray(outlines, dtype=np.float64)
    y = outlines[..., 0] - outlines[..., :1, 0]
    x = outlines[..., 1] - outlines[..., :1, 1]
    twice_triangle_areas = y[..., :-1] * x[..., 1:] - x[..., :-1] * y[..., 1:]  # signed
    twice_area = twice_triangle_areas.sum(axis=-1)

    # A triangle's centre is the mean of its three corners, of which the first is at 0.
    moments = np.empty((*twice_area.shape, 2))
    moments[..., 0] = np.vecdot(y[..., :-1] + y[..., 1:], twice_triangle_areas)
    moments[..., 1] = np.vecdot(x[..., :-1] + x[..., 1:], twice_triangle_areas)
    divisor = np.where(twice_area == 0, np.inf, 3 * twice_area)
    return np.abs(twice_area) / 2, outlines[..., 0, :] + moments / divisor[..., None]


def perimeter(outlines: Floats) -> Floats:
    """Return the (...) perimeters of (..., vertices, 2) polygons."""
    outlines = np.asarray(outlines, dtype=np.float64)
    closed = np.concatenate([outlines, outlines[..., :1, :]], axis=-2)
    squared_edges = np.square(closed[..., 1:, :] - closed[..., :-1, :])
    return np.sqrt(squared_edges[..., 0] + squared_edges[..., 1]).sum(axis=-1)


def normals(outlines: Floats) -> Floats:
    """Return the (..., vertices, 2) outward unit normals of (..., vertices, 2) polygons of either orientation.

    Each normal is perpendicular to the line between the vertex's two neighbours.
    """
    outlines = np.asarray(outlines, dtype=np.float64)
    closed = np.concatenate([outlines[..., -1:, :], outlines, outlines[..., :1, :]], axis=-2)
    tangents = closed[..., 2:, :] - closed[..., :-2, :]
    tangent_y = tangents[..., 0]
    tangent_x = tangents[..., 1]

    # The sign of the shoelace area gives the polygon's orientation, and so which side is outside.
    signed_area = np.vecdot(outlines[..., 0], tangent_x)
    scale = np.sign(signed_area)[..., None] / (np.sqrt(tangent_y**2 + tangent_x**2) + _TINY)
    outward = np.empty_like(tangents)
    outward[..., 0] = tangent_x * scale
    outward[..., 1] = -tangent_y * scale
    return outward


def resample(outline: Floats, count: int) -> Floats:
    """Resample a closed (vertices, 2) outline to (count, 2) evenly spaced vertices, keeping the first vertex."""
    closed = np.concatenate([outline, outline[:1]])
    distances = np.zeros(len(closed))
    distances[1:] = length_of(closed[1:] - closed[:-1]).cumsum()
    wanted = np.arange(count) * (distances[-1] / count)
    y = np.interp(wanted, distances, closed[:, 0])
    x = np.interp(wanted, distances, closed[:, 1])
    return as_points(y, x)


@cache
def circular_smoother(count: int, sigma: float) -> Floats:
    """Return the (count, count) matrix that smooths a periodic curve with a Gaussian of `sigma` points.

    The matrix is symmetric, so it may multiply the curve from either side.
    """
    gap = np.abs(np.arange(count) - np.arange(count)[:, None])
    circular_gap = np.minimum(gap, count - gap)
    weights = np.exp(-0.5 * np.minimum(np.square(circular_gap / sigma), _MAX_SQUARED_SIGMAS))
    return weights / weights.sum(axis=0)


def smooth_periodic(curves: Floats, sigma: float) -> Floats:
    """Smooth (..., points) periodic curves as `circular_smoother` does. This is faster for long curves."""
    count = curves.shape[-1]
    kernel = circular_smoother(count, sigma)[0]
    repeated = np.concatenate([curves, curves[..., :-1]], axis=-1).reshape(-1, 2 * count - 1)
    return np.array([np.correlate(curve, kernel) for curve in repeated]).reshape(curves.shape)


def trace_outline(mask: Booleans, count: int) -> Floats:
    """Trace the largest component of a non-empty (height, width) mask as a (count, 2) outline of (y, x) vertices.

    The pixel staircase is smoothed, and the outline is scaled to the component's area. Holes count as part of it.
    """
    staircase, pixel_count = _trace_largest_component(mask)
    sigma = min(_MAX_STAIRCASE_SIGMA, _STAIRCASE_STEPS * count / len(staircase))
    sigma = round(sigma + _SIGMA_OFFSET, 1)  # few values, since each one's matrix is cached
    outline = circular_smoother(count, sigma) @ resample(staircase, count)

    # Tracing and smoothing both shrink it.
    area, centre = area_and_centre(outline)
    return centre + (outline - centre) * np.sqrt(pixel_count / max(float(area), _TINY))


def fill_polygons(labels: Array, outlines: Floats, values: Array) -> None:
    """Paint (polygons, vertices, 2) outlines with their (polygons,) values on a (height, width) image, in place.

    A polygon covers the pixels whose centres it contains, and overwrites earlier polygons.
    """
    polygons = to_opencv_points(outlines - _FILL_INSET * normals(outlines))
    for polygon, value in zip(polygons, values.tolist(), strict=True):
        cv2.fillPoly(labels, [polygon], (value,), shift=FRACTION_BITS)


def to_opencv_points(points: Floats) -> Integers:
    """Convert (..., 2) points from (y, x) to the int32 (x, y) that OpenCV draws with ``shift=FRACTION_BITS``."""
    fixed_point = np.empty(points.shape, dtype=np.int32)
    fixed_point[..., 0] = np.rint(points[..., 1] * 2**FRACTION_BITS)
    fixed_point[..., 1] = np.rint(points[..., 0] * 2**FRACTION_BITS)
    return fixed_point


def distances_along(path: Floats) -> Floats:
    """Return the (points,) distance along a path from its first point to each point."""
    return np.concatenate([[0], length_of(path[1:] - path[:-1]).cumsum()])


def points_at(path: Floats, distances: Floats) -> Floats:
    """Return the (..., 2) points at these distances along a path of two points or more, extended at both ends."""
    along = distances_along(path)
    directions = (path[1:] - path[:-1]) / np.maximum(along[1:] - along[:-1], 1e-9)[:, None]
    segments = along[1:-1].searchsorted(distances)
    return path[segments] + (distances - along[segments])[..., None] * directions[segments]


def turns_along(path: Floats, chord: float) -> Floats:
    """Return a path's turn at each inner point, in radians, between the chords of `chord` pixels before and after."""
    distances = distances_along(path)
    distances = distances[(distances >= chord) & (distances <= distances[-1] - chord)]
    before, here, after = points_at(path, np.add.outer((-chord, 0, chord), distances))
    return wrap_angle(angle_of(after - here) - angle_of(here - before))


def resample_path(path: Floats, spacing: float) -> Floats:
    """Return evenly spaced points along a path from end to end, about `spacing` pixels apart."""
    length = distances_along(path)[-1]
    return points_at(path, np.linspace(0, length, max(round(length / spacing), 1) + 1))


@cache
def _ray_directions(count: int) -> Floats:
    """Return the (count, 2) directions of the `ray_angles`."""
    return unit_vector(ray_angles(count))


def _trace_largest_component(mask: Booleans) -> tuple[Floats, float]:
    """Return the (steps, 2) staircase just inside a mask's largest component, and the component's pixel count."""
    padded = cv2.copyMakeBorder(mask.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    # A contour joins pixels' centres. At double size, even a line one pixel wide has an inside.
    doubled = cv2.resize(padded, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea)
    filled = cv2.drawContours(np.zeros_like(doubled), [contour], 0, (1,), thickness=cv2.FILLED)

    doubled_points = contour[:, 0, ::-1]
    padded_points = (doubled_points + 0.5) / 2 - 0.5
    return padded_points - 1, np.count_nonzero(filled) / 4
