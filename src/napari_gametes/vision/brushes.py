"""The soft edges, lines and dots from which the simulators build their objects."""

import cv2
import numpy as np

from napari_gametes.vision.arrays import Bytes, Floats

THINNEST_LINE = 1.4  # pixels; the apparent width of OpenCV's antialiased line of thickness 1

_ANTIALIAS_FRINGE = 0.7  # pixels that antialiasing adds to a line's width; set by eye
_SUBPIXEL_BITS = 4  # OpenCV takes fixed-point coordinates with this many fractional bits
_SUBPIXELS = 2**_SUBPIXEL_BITS
_MAX_SQUARED_SIGMAS = 50  # a Gaussian is held constant beyond 7 sigmas, because denormal floats are slow


def gaussian_bump(distance: Floats, width: float) -> Floats:
    """Return a Gaussian of `distance` that is 1 at 0. `width` is its standard deviation, in the same unit."""
    return np.exp(-0.5 * np.minimum(np.square(distance / width), _MAX_SQUARED_SIGMAS))


def soft_coverage(distance: Floats, softness: float = 1.0) -> Floats:
    """Return a shape's coverage from the signed distance to its edge, which is negative inside.

    The coverage is 1 inside and 0 outside, with a linear ramp of width `softness` across the edge.
    """
    return np.clip(0.5 - distance / softness, 0, 1)


def sample_at_angle(radii: Floats, angle: Floats) -> Floats:
    """Sample a periodic curve of (rays,) values, at even angles from 0, at the ray nearest each angle in radians.

    The result is float32, in the shape of `angle`.
    """
    rays_per_radian = len(radii) / (2 * np.pi)
    ray = np.rint(angle * rays_per_radian).astype(np.intp) % len(radii)
    return radii.astype(np.float32)[ray]


def draw_stroke(layer: Bytes, points: Floats, width: float, value: float) -> None:
    """Draw a line through (points, 2) points, given as (y, x), on a (height, width) uint8 layer, in place.

    `width` is in pixels and `value` is from 0 to 255. A line that is too thin to draw is drawn fainter instead.
    """
    vertices = np.rint(points[:, ::-1] * _SUBPIXELS).astype(np.int32)
    cv2.polylines(
        layer,
        [vertices],
        isClosed=False,
        color=(value * min(1.0, width / THINNEST_LINE),),
        thickness=max(1, round(width - _ANTIALIAS_FRINGE)),
        lineType=cv2.LINE_AA,
        shift=_SUBPIXEL_BITS,
    )


def draw_discs(shape: tuple[int, ...], centres: Floats, radii: Floats, values: Floats) -> Floats:
    """Return a (height, width) float32 image of discs.

    `centres` are (discs, 2) as (y, x), `radii` are (discs,) in pixels, and `values` are (discs,) from 0 to 1.
    """
    layer = np.zeros(shape, np.uint8)
    for (y, x), radius, value in zip(centres * _SUBPIXELS, radii * _SUBPIXELS, values, strict=True):
        cv2.circle(
            layer,
            center=(int(x), int(y)),
            radius=int(radius),
            color=(float(value) * 255,),
            thickness=cv2.FILLED,
            lineType=cv2.LINE_AA,
            shift=_SUBPIXEL_BITS,
        )
    return layer.astype(np.float32) / 255
