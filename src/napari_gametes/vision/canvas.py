"""A slide under the microscope, on which the simulators paint.

An object adds two things. Its *shade* is the logarithm of the light that it lets through, so 0 is the bare slide
and dark is negative. Its *phase* is its optical thickness, in pixels, which shows only as far as the optics turn it
into shade.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pixels import blur

_SMALLEST_WINDOW = 2  # pixels a side


@dataclass(frozen=True, eq=False)
class Window:
    """The pixels of a canvas around a point.

    Attributes
    ----------
    rows, columns : slice
        Where it lies on the canvas.
    dy, dx : (height, width) float32 array
        Each pixel's offset from the point.
    """

    rows: slice
    columns: slice
    dy: Floats
    dx: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        """Its height and width."""
        return self.dy.shape

    @property
    def point(self) -> Floats:
        """The point as a (2,) float32 array of (y, x), counted from the window's own corner."""
        return -np.array([self.dy[0, 0], self.dx[0, 0]])

    def distances(self) -> Floats:
        """Give each pixel's distance from the point, as a (height, width) float32 array."""
        return np.hypot(self.dy, self.dx)

    def angles(self) -> Floats:
        """Give each pixel's direction from the point in radians, as a (height, width) float32 array."""
        return np.arctan2(self.dy, self.dx)

    def along_and_across(self, direction: float) -> tuple[Floats, Floats]:
        """Give each pixel's offset from the point along turned axes.

        Parameters
        ----------
        direction : float
            Of the first axis, in radians.

        Returns
        -------
        along, across : (height, width) float32 array
        """
        sine = float(np.sin(direction))
        cosine = float(np.cos(direction))
        along = self.dy * sine + self.dx * cosine
        across = self.dy * cosine - self.dx * sine
        return along, across


@dataclass
class Canvas:
    """The slide, and the optics through which it is seen.

    Attributes
    ----------
    shape : tuple of int
        Height and width.
    relief : tuple of float
        The shade for a unit slope of the phase along y and x, as in DIC and Hoffman contrast.
    lens : float
        The shade for a unit curvature of the phase, which draws the fringes of a slight defocus.
    resolution : float
        The blur of the phase, in pixels.
    shade : (height, width) float32 array
        All that has been painted so far.
    """

    shape: tuple[int, int]
    relief: tuple[float, float] = (0.0, 0.0)
    lens: float = 0.0
    resolution: float = 0.7
    shade: Floats = field(init=False)

    def __post_init__(self) -> None:
        """Start with a bare slide."""
        self.shade = np.zeros(self.shape, np.float32)

    def window(self, point: Floats, reach: float = np.inf) -> Window:
        """Take the pixels near a point.

        Parameters
        ----------
        point : (2,) float array
            As (y, x).
        reach : float
            In pixels, to each side. By default the window is the whole canvas.

        Returns
        -------
        Window
            Never empty, even for a point off the canvas.
        """
        size = np.array(self.shape)
        start = np.clip(point - reach, 0, size - _SMALLEST_WINDOW).astype(int)
        end = np.clip(point + reach + 1, start + _SMALLEST_WINDOW, size).astype(int)
        row_offsets = np.arange(start[0], end[0], dtype=np.float32) - float(point[0])
        column_offsets = np.arange(start[1], end[1], dtype=np.float32) - float(point[1])
        dy, dx = np.meshgrid(row_offsets, column_offsets, indexing="ij")
        return Window(slice(start[0], end[0]), slice(start[1], end[1]), dy, dx)

    def add(
        self, shade: Floats, phase: Floats | None = None, *, defocus: float = 0.0, window: Window | None = None
    ) -> None:
        """Paint an object.

        Parameters
        ----------
        shade : (height, width) float array
            Of the window's shape.
        phase : (height, width) float array, optional
            Likewise.
        defocus : float
            The object's blur, in pixels.
        window : Window, optional
            Where to paint. By default, on the whole canvas.
        """
        shade = shade.astype(np.float32)
        shows_phase = self.lens != 0 or any(self.relief)
        if phase is not None and shows_phase:
            shade += self._shade_from(phase)
        shade = blur(shade, defocus)
        if window is None:
            self.shade += shade
        else:
            self.shade[window.rows, window.columns] += shade

    def _shade_from(self, phase: Floats) -> Floats:
        """Turn a phase into shade, by its slope and its curvature."""
        slope_along_x = np.array([[0, 0, 0], [-0.5, 0, 0.5], [0, 0, 0]])
        slope_along_y = slope_along_x.T
        curvature = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
        kernel = self.lens * curvature + self.relief[0] * slope_along_y + self.relief[1] * slope_along_x
        resolved = blur(phase.astype(np.float32), self.resolution)
        return np.asarray(cv2.filter2D(resolved, ddepth=-1, kernel=kernel), np.float32)
