"""The ring around the membrane, straightened, and the patches cut from it.

Columns follow the membrane clockwise and rows its outward normal, both in units of the cell's radius,
so that magnification and rotation do not matter.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.oocyte.segment.membrane import VERTICES, Membrane
from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.geometry import as_points, length_of, normals, smoothed, star
from napari_gametes.vision.pixels import as_bytes, standardize
from napari_gametes.vision.pyramid import Pyramid

# The ring network and users' sample libraries depend on this grid, so it cannot change.
ROWS = 48  # the ring is one radius deep
COLUMNS = VERTICES  # 1.25° each
INNERMOST = -0.26  # the ring's inner edge, in radii outside the membrane
MEMBRANE_ROW = round(-INNERMOST * ROWS)
PATCH = 64  # a patch's side in pixels, as in the paper
PATCH_COLUMNS = 48  # 60°, which is about one radius, so that a patch is square in the picture too
PATCH_SD = 32  # grey levels; eight bits then hold 4 standard deviations on each side

_NORMAL_SMOOTHING = 14.0  # columns; set by hand
_NORMAL_START = -0.5  # radii; a point is matched with the normals from here, so never with those across the cell
_NORMAL_END = 2.0  # radii
_LEAST_VARIANCE = 1e-3  # of a column, in a strip of variance 1
_MAX_DEVIATION = 4  # standard deviations; what a patch's eight bits hold


def height_of(row: Array | float, rows: int = ROWS) -> Floats:
    """Convert rows to distances outside the membrane.

    Parameters
    ----------
    row : (...) array or float
        Counted from the ring's inner edge.
    rows : int
        How many rows span the ring.

    Returns
    -------
    (...) float array
        In radii.
    """
    return np.asarray(INNERMOST + (row + 0.5) / rows)


def columns_between(start: Array | float, end: Array | float) -> Floats:
    """Count the columns from one to another, the shorter way round.

    Parameters
    ----------
    start, end : (...) array or float
        Columns. They broadcast.

    Returns
    -------
    (...) float array
        Positive clockwise.
    """
    return np.asarray((end - start + COLUMNS / 2) % COLUMNS - COLUMNS / 2)


_STRIP_HEIGHTS = height_of(np.arange(ROWS))[:, None].astype(np.float32)
_PATCH_HEIGHTS = height_of(np.arange(PATCH)[::-1], PATCH)[:, None]
_PATCH_OFFSETS = (np.arange(PATCH) - (PATCH - 1) / 2) * (PATCH_COLUMNS / PATCH)  # columns from the patch's middle


@dataclass(frozen=True)
class Ring:
    """The surroundings of one cell in one picture.

    Attributes
    ----------
    pyramid : Pyramid
        The picture.
    membrane : Membrane
        The cell. A ring position is a column along it and a height outside it, in radii.
    """

    pyramid: Pyramid
    membrane: Membrane

    @cached_property
    def _frame(self) -> Floats:
        """(4, COLUMNS) float array: the membrane's y and x, and those of its normal, one radius long."""
        # The normals of a smoother outline do not cross each other at a dent.
        smooth = star(self.membrane.centre, smoothed(self.membrane.radii, _NORMAL_SMOOTHING))
        outward = normals(smooth) * self.membrane.radius
        return np.concatenate([self.membrane.outline.T, outward.T]).astype(np.float32, order="C")

    def coordinates(self, columns: Array, heights: Floats) -> tuple[Floats, Floats]:
        """Convert ring positions to the picture's coordinates.

        Parameters
        ----------
        columns : (...) array
            They may be fractional, and wrap round.
        heights : (...) float array
            In radii outside the membrane. They broadcast with `columns`.

        Returns
        -------
        y, x : (...) float32 array
        """
        whole = np.floor(columns).astype(np.intp)
        fraction = (columns - whole).astype(np.float32)
        here = self._frame.take(whole, axis=1, mode="wrap")
        ahead = self._frame.take(whole + 1, axis=1, mode="wrap")
        y, x, normal_y, normal_x = here + (ahead - here) * fraction
        heights = heights.astype(np.float32)
        return y + heights * normal_y, x + heights * normal_x

    def points(self, columns: Array, heights: Floats) -> Floats:
        """Convert ring positions to points of the picture.

        Parameters
        ----------
        columns, heights : (...) array
            As for `coordinates`.

        Returns
        -------
        (..., 2) float array
            As (y, x).
        """
        return as_points(*self.coordinates(columns, heights))

    def position_of(self, point: Floats) -> tuple[int, float]:
        """Convert a point of the picture to a ring position.

        Parameters
        ----------
        point : (2,) float array
            As (y, x).

        Returns
        -------
        column : int
            The one whose normal passes closest to the point.
        height : float
            The point's distance along that normal, in radii.
        """
        offsets = point - self._frame[:2].T
        outward = self._frame[2:].T
        heights = (offsets * outward).sum(axis=1) / self.membrane.radius**2
        nearest_on_normals = np.clip(heights, _NORMAL_START, _NORMAL_END)[:, None] * outward
        column = int(length_of(offsets - nearest_on_normals).argmin())
        return column, float(heights[column])

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Two (ROWS, COLUMNS) float arrays: the y and x of each pixel of the strip."""
        y, x, normal_y, normal_x = self._frame
        return y + _STRIP_HEIGHTS * normal_y, x + _STRIP_HEIGHTS * normal_x

    @cached_property
    def strip(self) -> Floats:
        """(ROWS, COLUMNS) float array: the whole ring, with the cytoplasm in the first rows."""
        y, x = self.grid
        return self.pyramid.sample(y, x, self.membrane.radius / ROWS)

    def patches(self, columns: Floats) -> Bytes:
        """Cut square patches, each standardised on its own.

        Parameters
        ----------
        columns : (patches,) float array
            Their middles.

        Returns
        -------
        (patches, PATCH, PATCH) uint8 array
            With the cytoplasm at the bottom.
        """
        y, x = self.coordinates(columns[:, None, None] + _PATCH_OFFSETS, _PATCH_HEIGHTS)
        patches = self.pyramid.sample(y, x, self.membrane.radius / PATCH)
        return as_bytes(standardize(patches, each=True), PATCH_SD)


def evened(strip: Floats) -> Floats:
    """Standardise each column as the patch around it would be, so that one network can read strips and patches.

    Parameters
    ----------
    strip : (ROWS, COLUMNS) float array

    Returns
    -------
    (ROWS, COLUMNS) float array
    """
    strip = standardize(strip)
    moments = np.array([strip.sum(axis=0), np.square(strip).sum(axis=0)]) / len(strip)
    mean, mean_square = smoothed(moments, PATCH_COLUMNS / 3)
    spread = np.sqrt(np.maximum(mean_square - mean**2, _LEAST_VARIANCE))
    deviations = (strip - mean.astype(np.float32)) / spread.astype(np.float32)
    return deviations.clip(-_MAX_DEVIATION, _MAX_DEVIATION)


def as_strips(patches: Bytes) -> Floats:
    """Turn patches into pieces of an evened strip.

    Parameters
    ----------
    patches : (patches, PATCH, PATCH) uint8 array

    Returns
    -------
    (patches, ROWS, PATCH_COLUMNS) float array
    """
    cytoplasm_first = patches[:, ::-1].astype(np.float32)
    pieces = [cv2.resize(patch, (PATCH_COLUMNS, ROWS)) for patch in cytoplasm_first]
    return standardize(np.array(pieces), each=True)
