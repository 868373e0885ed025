"""A simulated microscope slide, and the primitives with which the simulators paint on it.

An object contributes two maps. Its *shade* is the logarithm of its transmission, so 0 is the background and dark is
negative. Its *phase* is its optical thickness in pixels, which is visible only where the optics convert it to shade.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.pixels import blur

_MIN_WINDOW_SIDE = 2  # pixels

THINNEST_LINE = 1.4  # pixels; the apparent width of OpenCV's antialiased line of thickness 1

_ANTIALIAS_FRINGE = 0.7  # pixels that antialiasing adds to a line's width; set by eye
_SUBPIXEL_BITS = 4  # OpenCV takes fixed-point coordinates with this many fractional bits
_SUBPIXELS = 2**_SUBPIXEL_BITS
_MAX_SQUARED_SIGMAS = 50  # a Gaussian is held constant beyond 7 sigmas, because denormal floats are slow


@dataclass(frozen=True, eq=False)
class Window:
    """The pixels of a canvas around a point.

    Attributes
    ----------
    rows, columns : slice
        The window's position on the canvas.
    dy, dx : (height, width) float32 array
        Each pixel's offset from the point.
    """

    rows: slice
    columns: slice
    dy: Floats
    dx: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        """The window's height and width."""
        return self.dy.shape

    @property
    def point(self) -> Floats:
        """The point as a (2,) float32 array of (y, x), relative to the window's corner."""
        return -np.array([self.dy[0, 0], self.dx[0, 0]])

    def distances(self) -> Floats:
        """Return each pixel's distance from the point, as a (height, width) float32 array."""
        return np.hypot(self.dy, self.dx)

    def angles(self) -> Floats:
        """Return each pixel's direction from the point in radians, as a (height, width) float32 array."""
        return np.arctan2(self.dy, self.dx)

    def along_and_across(self, direction: float) -> tuple[Floats, Floats]:
        """Return each pixel's offset along and across a direction in radians, as two (height, width) arrays."""
        sine = float(np.sin(direction))
        cosine = float(np.cos(direction))
        along = self.dy * sine + self.dx * cosine
        across = self.dy * cosine - self.dx * sine
        return along, across


@dataclass
class Canvas:
    """A slide, and the optics through which it is seen.

    Attributes
    ----------
    shape : tuple of int
        Height and width.
    relief : tuple of float
        The shade per unit slope of the phase along y and x, as in DIC and Hoffman contrast.
    lens : float
        The shade per unit curvature of the phase, which produces the fringes of a slight defocus.
    resolution : float
        The sigma of the blur of the phase, in pixels.
    shade : (height, width) float32 array
        Everything that has been painted so far.
    """

    shape: tuple[int, int]
    relief: tuple[float, float] = (0.0, 0.0)
    lens: float = 0.0
    resolution: float = 0.7
    shade: Floats = field(init=False)

    def __post_init__(self) -> None:
        """Start with an empty slide."""
        self.shade = np.zeros(self.shape, np.float32)

    def window(self, point: Floats, reach: float = np.inf) -> Window:
        """Return the window that extends `reach` pixels to each side of a (y, x) point; by default the whole canvas.

        The window is never empty, even for a point outside the canvas.
        """
        size = np.array(self.shape)
        start = np.clip(point - reach, 0, size - _MIN_WINDOW_SIDE).astype(int)
        end = np.clip(point + reach + 1, start + _MIN_WINDOW_SIDE, size).astype(int)
        row_offsets = np.arange(start[0], end[0], dtype=np.float32) - float(point[0])
        column_offsets = np.arange(start[1], end[1], dtype=np.float32) - float(point[1])
        dy, dx = np.meshgrid(row_offsets, column_offsets, indexing="ij")
        return Window(slice(start[0], end[0]), slice(start[1], end[1]), dy, dx)

    def add(
        self, shade: Floats, phase: Floats | None = None, *, defocus: float = 0.0, window: Window | None = None
    ) -> None:
        """Paint an object in a window, by default on the whole canvas, blurred by `defocus` pixels.

        `shade` and `phase` have the window's (height, width).
        """
        shade = shade.astype(np.float32)
        shows_phase = self.lens != 0 or any(self.relief)
        if phase is not None and shows_phase:
            shade += self._phase_to_shade(phase)
        shade = blur(shade, defocus)
        if window is None:
            self.shade += shade
        else:
            self.shade[window.rows, window.columns] += shade

    def _phase_to_shade(self, phase: Floats) -> Floats:
        """Convert a phase map to shade, using its slope and its curvature."""
        slope_along_x = np.array([[0, 0, 0], [-0.5, 0, 0.5], [0, 0, 0]])
        slope_along_y = slope_along_x.T
        curvature = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
        kernel = self.lens * curvature + self.relief[0] * slope_along_y + self.relief[1] * slope_along_x
        resolved = blur(phase.astype(np.float32), self.resolution)
        return np.asarray(cv2.filter2D(resolved, ddepth=-1, kernel=kernel), np.float32)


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
