"""The soft edges, lines and dots from which the simulators build their objects."""

import cv2
import numpy as np

from napari_gametes.vision.arrays import Bytes, Floats

THINNEST_LINE = 1.4  # pixels; about how wide OpenCV's antialiased line of thickness 1 looks

_ANTIALIAS_FRINGE = 0.7  # pixels that antialiasing is taken to add to a line; set by eye
_SUBPIXEL_BITS = 4  # OpenCV takes coordinates as integers with this many bits after the point
_SUBPIXELS = 2**_SUBPIXEL_BITS
_LARGEST_SQUARE = 50  # a bell is held level beyond 7 widths, since denormal floats are slow


def bell(distance: Floats, width: float) -> Floats:
    """Give a Gaussian bump that is 1 at distance 0.

    Parameters
    ----------
    distance : float array of any shape
    width : float
        Its standard deviation, in the unit of `distance`.

    Returns
    -------
    float array of the same shape
    """
    return np.exp(-0.5 * np.minimum(np.square(distance / width), _LARGEST_SQUARE))


def inside(distance: Floats, softness: float = 1.0) -> Floats:
    """Give a shape's coverage: 1 within it, 0 outside, and a straight ramp across its edge.

    Parameters
    ----------
    distance : float array of any shape
        To the edge, negative within the shape.
    softness : float
        The ramp's width, in the unit of `distance`.

    Returns
    -------
    float array of the same shape
    """
    return np.clip(0.5 - distance / softness, 0, 1)


def at_angle(radii: Floats, angle: Floats) -> Floats:
    """Look up a periodic curve at its nearest point.

    Parameters
    ----------
    radii : (rays,) float array
        The curve, at even angles from 0.
    angle : float array of any shape
        In radians.

    Returns
    -------
    float32 array of the shape of `angle`
    """
    rays_per_radian = len(radii) / (2 * np.pi)
    ray = np.rint(angle * rays_per_radian).astype(np.intp) % len(radii)
    return radii.astype(np.float32)[ray]


def stroke(layer: Bytes, points: Floats, width: float, value: float) -> None:
    """Draw a line. One that is thinner than can be drawn is drawn fainter.

    Parameters
    ----------
    layer : (height, width) uint8 array
        Changed in place.
    points : (points, 2) float array
        As (y, x).
    width : float
        In pixels.
    value : float
        From 0 to 255.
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


def dots(shape: tuple[int, ...], centres: Floats, radii: Floats, values: Floats) -> Floats:
    """Draw discs on an empty layer.

    Parameters
    ----------
    shape : tuple of int
        Height and width.
    centres : (discs, 2) float array
        As (y, x).
    radii : (discs,) float array
        In pixels.
    values : (discs,) float array
        From 0 to 1.

    Returns
    -------
    (height, width) float32 array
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
