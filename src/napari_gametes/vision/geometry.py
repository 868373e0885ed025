"""Outlines as (y, x) polygons. Angles are radians, clockwise on screen from 3 o'clock.

Functions that are cached return the same array to every caller, which must not change it.
"""

from functools import cache

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers

FRACTION_BITS = 4  # OpenCV draws between pixels from integers with a binary point: here, sixteenths of a pixel

_TINY = 1e-12  # keeps a division by a length or an area of 0 finite
_MAX_SQUARED_SIGMAS = 50  # a Gaussian is held at its value from 7 sigmas on, so no weight underflows

# OpenCV also paints the pixels that a polygon's edge passes through, so it is drawn smaller by this many pixels.
_FILL_INSET = 0.45  # set by hand, at about half a pixel

# How much a traced outline is smoothed. All three are set by hand.
_STAIRCASE_STEPS = 2.2  # the Gaussian's sigma, in steps of the traced contour
_MAX_STAIRCASE_SIGMA = 2.0  # in vertices, so that a small piece keeps its shape
_SIGMA_OFFSET = 0.05  # in vertices; keeps the sigma above 0 when it is rounded


@cache
def ray_angles(count: int) -> Floats:
    """Divide the circle evenly.

    Parameters
    ----------
    count : int
        How many angles.

    Returns
    -------
    (count,) float array
        From 0 upward.
    """
    return np.arange(count) * (2 * np.pi / count)


def as_points(y: Floats | float, x: Floats | float) -> Floats:
    """Pair coordinates. This is `np.stack` along a last axis, without its overhead.

    Parameters
    ----------
    y, x : float or (...) float arrays
        Of one shape.

    Returns
    -------
    (..., 2) float64 array
    """
    points = np.empty((*np.shape(y), 2))
    points[..., 0] = y
    points[..., 1] = x
    return points


def unit(angle: Floats | float) -> Floats:
    """Give the direction of an angle.

    Parameters
    ----------
    angle : float or (...) float array

    Returns
    -------
    (..., 2) float array
        Unit vectors, as (y, x).
    """
    return np.stack([np.sin(angle), np.cos(angle)], axis=-1)


def angle_of(offset: Array) -> Floats:
    """Give the angle of a direction.

    Parameters
    ----------
    offset : (..., 2) array
        As (y, x).

    Returns
    -------
    (...) float array
        Between -pi and pi.
    """
    return np.arctan2(offset[..., 0], offset[..., 1])


def length_of(offset: Array) -> Floats:
    """Give the length of a vector.

    Parameters
    ----------
    offset : (..., 2) array
        As (y, x).

    Returns
    -------
    (...) float array
    """
    return np.hypot(offset[..., 0], offset[..., 1])


def wrap(angle: Floats | float) -> Floats:
    """Give the same angle between -pi and pi.

    Parameters
    ----------
    angle : float or (...) float array

    Returns
    -------
    (...) float array
    """
    return np.asarray((angle + np.pi) % (2 * np.pi) - np.pi)


def clock_hour(angle: float) -> float:
    """Give an angle as the hour on a clock face, above 0 and at most 12."""
    hours_after_three = angle * 6 / np.pi
    hour = round((hours_after_three + 3) % 12, 2)
    return 12.0 if hour == 0 else hour


def star(centre: Floats, radii: Floats) -> Floats:
    """Make the polygon that has given radii at even angles.

    Parameters
    ----------
    centre : (2,) float array
        As (y, x).
    radii : (vertices,) float array
        At the `ray_angles`.

    Returns
    -------
    (vertices, 2) float array
    """
    return centre + radii[:, None] * _ray_directions(len(radii))


def radii_of(outline: Floats, centre: Floats, count: int) -> Floats:
    """Measure an outline's distance from a point inside it, at even angles. This undoes `star`.

    Parameters
    ----------
    outline : (vertices, 2) float array
        As (y, x).
    centre : (2,) float array
        The point.
    count : int
        How many angles.

    Returns
    -------
    (count,) float array
        At the `ray_angles`.
    """
    offset = outline - centre
    return np.interp(ray_angles(count), angle_of(offset), length_of(offset), period=2 * np.pi)


def following(vertices: Array) -> Array:
    """Give each vertex's successor round a closed outline. This is `np.roll` by -1, without its overhead.

    Parameters
    ----------
    vertices : (..., vertices) array
        One value a vertex, such as its y.

    Returns
    -------
    (..., vertices) array
    """
    return np.concatenate([vertices[..., 1:], vertices[..., :1]], axis=-1)


def area_and_centre(outlines: Floats) -> tuple[Floats, Floats]:
    """Measure polygons as fans of triangles that meet at the first vertex.

    Parameters
    ----------
    outlines : (..., vertices, 2) float array
        Closed outlines, which may run either way round.

    Returns
    -------
    area : (...) float array
    centre : (..., 2) float array
        The centre of mass as (y, x), or the first vertex where there is no area.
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
    """Measure the way round polygons.

    Parameters
    ----------
    outlines : (..., vertices, 2) float array
        Closed outlines.

    Returns
    -------
    (...) float array
    """
    outlines = np.asarray(outlines, dtype=np.float64)
    closed = np.concatenate([outlines, outlines[..., :1, :]], axis=-2)
    squared_edges = np.square(closed[..., 1:, :] - closed[..., :-1, :])
    return np.sqrt(squared_edges[..., 0] + squared_edges[..., 1]).sum(axis=-1)


def normals(outlines: Floats) -> Floats:
    """Give the direction that points straight out of an outline at each vertex.

    Parameters
    ----------
    outlines : (..., vertices, 2) float array
        Closed outlines, which may run either way round.

    Returns
    -------
    (..., vertices, 2) float array
        Unit (y, x) vectors, square to the line between each vertex's two neighbours.
    """
    outlines = np.asarray(outlines, dtype=np.float64)
    closed = np.concatenate([outlines[..., -1:, :], outlines, outlines[..., :1, :]], axis=-2)
    tangents = closed[..., 2:, :] - closed[..., :-2, :]
    tangent_y = tangents[..., 0]
    tangent_x = tangents[..., 1]

    # The sign of the shoelace area tells which way round an outline runs, and so which side is outside.
    signed_area = np.vecdot(outlines[..., 0], tangent_x)
    scale = np.sign(signed_area)[..., None] / (np.sqrt(tangent_y**2 + tangent_x**2) + _TINY)
    outward = np.empty_like(tangents)
    outward[..., 0] = tangent_x * scale
    outward[..., 1] = -tangent_y * scale
    return outward


def resample(outline: Floats, count: int) -> Floats:
    """Space vertices evenly along a closed outline.

    Parameters
    ----------
    outline : (vertices, 2) float array
    count : int
        How many vertices are wanted.

    Returns
    -------
    (count, 2) float array
        Beginning at the same first vertex.
    """
    closed = np.concatenate([outline, outline[:1]])
    distances = np.zeros(len(closed))
    distances[1:] = length_of(closed[1:] - closed[:-1]).cumsum()
    wanted = np.arange(count) * (distances[-1] / count)
    y = np.interp(wanted, distances, closed[:, 0])
    x = np.interp(wanted, distances, closed[:, 1])
    return as_points(y, x)


@cache
def circular_smoother(count: int, sigma: float) -> Floats:
    """Make the matrix that blurs a periodic curve.

    Parameters
    ----------
    count : int
        How many points the curve has.
    sigma : float
        The Gaussian's, in points.

    Returns
    -------
    (count, count) float array
        Symmetric, so it may multiply the curve from either side.
    """
    gap = np.abs(np.arange(count) - np.arange(count)[:, None])
    shorter_way_round = np.minimum(gap, count - gap)
    weights = np.exp(-0.5 * np.minimum(np.square(shorter_way_round / sigma), _MAX_SQUARED_SIGMAS))
    return weights / weights.sum(axis=0)


def smoothed(curves: Floats, sigma: float) -> Floats:
    """Blur periodic curves as `circular_smoother` does, but without its matrix, which is slow to read for long ones.

    Parameters
    ----------
    curves : (..., points) float array
    sigma : float
        The Gaussian's, in points.

    Returns
    -------
    (..., points) float array
    """
    count = curves.shape[-1]
    kernel = circular_smoother(count, sigma)[0]
    twice_round = np.concatenate([curves, curves[..., :-1]], axis=-1).reshape(-1, 2 * count - 1)
    return np.array([np.correlate(curve, kernel) for curve in twice_round]).reshape(curves.shape)


def outline_of(mask: Booleans, count: int) -> Floats:
    """Trace the edge of a mask's largest piece, without the pixel staircase and with the piece's area.

    Parameters
    ----------
    mask : (height, width) bool array
        With at least one pixel set. Holes count as part of a piece.
    count : int
        How many vertices are wanted.

    Returns
    -------
    (count, 2) float array
        As (y, x).
    """
    staircase, pixel_count = _trace_largest_piece(mask)
    sigma = min(_MAX_STAIRCASE_SIGMA, _STAIRCASE_STEPS * count / len(staircase))
    sigma = round(sigma + _SIGMA_OFFSET, 1)  # few values, since each one's matrix is cached
    outline = circular_smoother(count, sigma) @ resample(staircase, count)

    # Tracing and smoothing both shrink it.
    area, centre = area_and_centre(outline)
    return centre + (outline - centre) * np.sqrt(pixel_count / max(float(area), _TINY))


def fill(labels: Array, outlines: Floats, values: Array) -> None:
    """Paint polygons on a label image, each covering the pixels whose centres it holds.

    Parameters
    ----------
    labels : (height, width) array
        Changed in place. A later polygon covers an earlier one.
    outlines : (polygons, vertices, 2) float array
        As (y, x).
    values : (polygons,) array
        What to paint each with.
    """
    polygons = to_opencv_points(outlines - _FILL_INSET * normals(outlines))
    for polygon, value in zip(polygons, values.tolist(), strict=True):
        cv2.fillPoly(labels, [polygon], (value,), shift=FRACTION_BITS)


def to_opencv_points(points: Floats) -> Integers:
    """Give points as OpenCV's drawing functions take them, with ``shift=FRACTION_BITS``.

    Parameters
    ----------
    points : (..., 2) float array
        As (y, x), in pixels.

    Returns
    -------
    (..., 2) int32 array
        As (x, y), in fractions of a pixel.
    """
    fixed_point = np.empty(points.shape, dtype=np.int32)
    fixed_point[..., 0] = np.rint(points[..., 1] * 2**FRACTION_BITS)
    fixed_point[..., 1] = np.rint(points[..., 0] * 2**FRACTION_BITS)
    return fixed_point


@cache
def _ray_directions(count: int) -> Floats:
    """Give the (count, 2) directions of the `ray_angles`."""
    return unit(ray_angles(count))


def _trace_largest_piece(mask: Booleans) -> tuple[Floats, float]:
    """Give the (steps, 2) staircase just inside a mask's largest piece, and the number of pixels within it."""
    padded = cv2.copyMakeBorder(mask.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    # A contour joins pixels' centres. At double size, even a line one pixel wide has an inside.
    doubled = cv2.resize(padded, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea)
    filled = cv2.drawContours(np.zeros_like(doubled), [contour], 0, (1,), thickness=cv2.FILLED)

    doubled_points = contour[:, 0, ::-1]
    padded_points = (doubled_points + 0.5) / 2 - 0.5
    return padded_points - 1, np.count_nonzero(filled) / 4
