"""Outlines as (y, x) polygons. Angles are radians, clockwise on screen from 3 o'clock."""

from functools import cache

import cv2
import numpy as np

from napari_gametes.imaging import Array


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


def star(centre: Array, radii: Array) -> Array:
    """The polygon with the given radii at even angles."""
    return centre + radii[:, None] * unit(ray_angles(len(radii)))


def radii_of(outline: Array, centre: Array, count: int) -> Array:
    """An outline's distance from a point inside it, at even angles."""
    offset = outline - centre
    return np.interp(ray_angles(count), angle_of(offset), length_of(offset), period=2 * np.pi)


def following(outlines: Array) -> Array:
    """Each vertex's successor."""
    return np.concatenate([outlines[..., 1:, :], outlines[..., :1, :]], -2)


def area_and_centre(outlines: Array) -> tuple[Array, Array]:
    origin = outlines.mean(-2, keepdims=True)
    this = outlines - origin
    after = following(this)
    cross = this[..., 1] * after[..., 0] - this[..., 0] * after[..., 1]
    twice_area = cross.sum(-1)
    moment = ((this + after) * cross[..., None]).sum(-2)
    centre = origin[..., 0, :] + moment / (3 * np.where(twice_area == 0, 1, twice_area))[..., None]
    return np.abs(twice_area) / 2, centre


def perimeter(outlines: Array) -> Array:
    return length_of(following(outlines) - outlines).sum(-1)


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


def outline_of(mask: Array, count: int) -> Array:
    """The edge of a mask's largest piece, without the pixel staircase and with the piece's area."""
    doubled = cv2.resize(np.pad(mask, 1).astype(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contour = max(cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
    pixels = np.count_nonzero(cv2.drawContours(np.zeros_like(doubled), [contour], 0, (1,), -1)) / 4
    outline = resample(contour[:, 0, ::-1] / 2 - 1.25, count)
    outline = circular_smoother(count, round(min(2.0, 2.2 * count / len(contour)) + 0.05, 1)) @ outline
    area, centre = area_and_centre(outline)
    return centre + (outline - centre) * np.sqrt(pixels / max(area, 1e-9))


def fill(labels: Array, outlines: Array, values: Array) -> None:
    """Paint polygons on a label image, each covering the pixels whose centres it holds."""
    # OpenCV also paints the pixels that the edge passes through, so draw the polygon half a pixel smaller.
    offsets = outlines - outlines.mean(-2, keepdims=True)
    shrunk = outlines - 0.45 * offsets / np.maximum(length_of(offsets), 1e-9)[..., None]
    fixed = np.ascontiguousarray(np.rint(shrunk[..., ::-1] * 16), dtype=np.int32)
    for polygon, value in zip(fixed, values.tolist(), strict=True):
        cv2.fillPoly(labels, [polygon], (value,), shift=4)


def clock_hour(angle: float) -> float:
    """The hour on a clock face, above 0 and at most 12."""
    return round((angle * 6 / np.pi + 3) % 12, 2) or 12.0
