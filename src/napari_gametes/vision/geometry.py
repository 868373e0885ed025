"""Outlines as (y, x) polygons. Angles are radians, clockwise on screen from 3 o'clock."""

from functools import cache

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Floats


@cache
def ray_angles(count: int) -> Array:
    return np.arange(count) * (2 * np.pi / count)


def unit(angle: Array | float) -> Array:
    """The (y, x) direction of an angle."""
    return np.stack([np.sin(angle), np.cos(angle)], -1)


def angle_of(offset: Array) -> Array:
    return np.arctan2(offset[..., 0], offset[..., 1])


def length_of(offset: Array) -> Array:
    return np.hypot(offset[..., 0], offset[..., 1])


def wrap(angle: Array | float) -> Array:
    """The same angle between -pi and pi."""
    return np.asarray((angle + np.pi) % (2 * np.pi) - np.pi)


@cache
def _rays(count: int) -> Array:
    return unit(ray_angles(count))


def star(centre: Array, radii: Array) -> Array:
    """The polygon with the given radii at even angles."""
    return centre + radii[:, None] * _rays(len(radii))


def radii_of(outline: Array, centre: Array, count: int) -> Array:
    """An outline's distance from a point inside it, at even angles."""
    offset = outline - centre
    return np.interp(ray_angles(count), angle_of(offset), length_of(offset), period=2 * np.pi)


def as_complex(points: Array) -> Array:
    """y + ix. Arithmetic on polygons is shorter this way, and several times as fast as on a last axis of two."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def as_points(numbers: Array) -> Array:
    return np.ascontiguousarray(np.asarray(numbers)[..., None]).view(np.float64)


def following(vertices: Array) -> Array:
    """Each vertex's successor, along the last axis."""
    return np.concatenate([vertices[..., 1:], vertices[..., :1]], -1)


def area_and_centre(outlines: Array) -> tuple[Array, Array]:
    vertices = as_complex(outlines)
    this = vertices - vertices[..., :1]
    after = following(this)
    cross = (this.conj() * after).imag
    twice_area = cross.sum(-1)
    centre = vertices[..., 0] + ((this + after) * cross).sum(-1) / (3 * twice_area + (twice_area == 0))
    return np.abs(twice_area) / 2, as_points(centre)


def perimeter(outlines: Array) -> Array:
    vertices = as_complex(outlines)
    return np.abs(following(vertices) - vertices).sum(-1)


def outward_normals(outlines: Array) -> Array:
    """Unit vectors as y + ix, whichever way round an outline runs."""
    vertices = as_complex(outlines)
    edges = following(vertices) - vertices
    tangents = edges + np.concatenate([edges[..., -1:], edges[..., :-1]], -1)
    return (
        tangents * (-1j * np.sign((vertices.conj() * edges).imag.sum(-1, keepdims=True))) / (np.abs(tangents) + 1e-12)
    )


def normals(outlines: Floats) -> Floats:
    """Return the direction that points straight out of an outline at each vertex.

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
    along_y = tangents[..., 0]
    along_x = tangents[..., 1]
    # The sign of the shoelace area tells which way round an outline runs, and so which side is outside.
    shoelace = outlines[..., 0] * along_x - outlines[..., 1] * along_y
    side = np.sign(shoelace.sum(axis=-1, keepdims=True))
    scale = side / (np.sqrt(along_y**2 + along_x**2) + 1e-12)
    return np.stack([along_x * scale, -along_y * scale], axis=-1)


def resample(outline: Array, count: int) -> Array:
    """`count` points, evenly spaced along a closed outline."""
    closed = np.concatenate([outline, outline[:1]])
    along = np.concatenate([[0], length_of(np.diff(closed, axis=0)).cumsum()])
    wanted = np.linspace(0, along[-1], count, endpoint=False)
    return np.stack([np.interp(wanted, along, closed[:, axis]) for axis in (0, 1)], -1)


@cache
def circular_smoother(count: int, sigma: float) -> Array:
    """The matrix that blurs a periodic curve of `count` points by `sigma` points."""
    gap = np.abs(np.arange(count) - np.arange(count)[:, None])
    weights = np.exp(-0.5 * np.minimum(np.square(np.minimum(gap, count - gap) / sigma), 50))
    return weights / weights.sum(0)


@cache
def _gaussian_spectrum(count: int, sigma: float) -> Array:
    return np.fft.rfft(circular_smoother(count, sigma)[0]).real


def smoothed(curves: Array, sigma: float) -> Array:
    """Periodic curves along the last axis, blurred by `sigma` points. Quicker than the matrix for long ones."""
    return np.fft.irfft(np.fft.rfft(curves) * _gaussian_spectrum(curves.shape[-1], sigma), curves.shape[-1])


def outline_of(mask: Array, count: int) -> Array:
    """The edge of a mask's largest piece, without the pixel staircase and with the piece's area."""
    padded = cv2.copyMakeBorder(mask.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    doubled = cv2.resize(padded, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contour = max(cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
    pixels = np.count_nonzero(cv2.drawContours(np.zeros_like(doubled), [contour], 0, (1,), -1)) / 4
    outline = resample(contour[:, 0, ::-1] / 2 - 1.25, count)
    outline = circular_smoother(count, round(min(2.0, 2.2 * count / len(contour)) + 0.05, 1)) @ outline
    area, centre = area_and_centre(outline)
    return centre + (outline - centre) * np.sqrt(pixels / max(float(area), 1e-9))


def fill(labels: Array, outlines: Array, values: Array) -> None:
    """Paint polygons on a label image, each covering the pixels whose centres it holds."""
    # OpenCV also paints the pixels that the edge passes through, so draw the polygon half a pixel smaller.
    shrunk = as_points(as_complex(outlines) - 0.45 * outward_normals(outlines))
    fixed = np.ascontiguousarray(np.rint(shrunk[..., ::-1] * 16), dtype=np.int32)
    for polygon, value in zip(fixed, values.tolist(), strict=True):
        cv2.fillPoly(labels, [polygon], (value,), shift=4)


def clock_hour(angle: float) -> float:
    """The hour on a clock face, above 0 and at most 12."""
    return round((angle * 6 / np.pi + 3) % 12, 2) or 12.0
