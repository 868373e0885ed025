"""The ring around the membrane, straightened, and the patches cut from it.

Columns follow the membrane clockwise and rows its outward normal, both in units of the cell's radius,
so that magnification and rotation do not matter.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.oocyte.segment.membrane import VERTICES, Membrane
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import length_of, outward_normals, smoothed, star
from napari_gametes.vision.pixels import as_bytes, standardize
from napari_gametes.vision.pyramid import Pyramid

ROWS = 48
COLUMNS = VERTICES
PATCH, PATCH_SD = 64, 32
PATCH_COLUMNS = 48  # 60 degrees, about one radius
INNERMOST = -0.26  # radii from the membrane; the ring is one radius deep


def height_of(row: Array | float, rows: int = ROWS) -> Array:
    """A row's distance outside the membrane, in radii."""
    return np.asarray(INNERMOST + (row + 0.5) / rows)


_HEIGHTS = height_of(np.arange(ROWS))[:, None].astype(np.float32)


@dataclass(frozen=True)
class Ring:
    pyramid: Pyramid
    membrane: Membrane

    @cached_property
    def _frame(self) -> Array:
        """The membrane's y and x, and those of its normal, one radius long, for each column."""
        # Normals of a smoother outline, which do not cross each other at a dent.
        smooth = star(self.membrane.centre, smoothed(self.membrane.radii, 14.0))
        normal = outward_normals(smooth) * self.membrane.radius
        return np.array([*self.membrane.outline.T, normal.real, normal.imag], np.float32)

    def coordinates(self, columns: Array, heights: Array) -> tuple[Array, Array]:
        """Image y and x of ring positions. The two arguments broadcast."""
        left = np.floor(columns)
        here, ahead = (self._frame.take(left.astype(np.intp) + shift, 1, mode="wrap") for shift in (0, 1))
        y, x, normal_y, normal_x = here + (ahead - here) * (columns - left).astype(np.float32)
        heights = heights.astype(np.float32)
        return y + heights * normal_y, x + heights * normal_x

    def points(self, columns: Array, heights: Array) -> Array:
        return np.stack(self.coordinates(columns, heights), -1).astype(np.float64)

    def position_of(self, point: Array) -> tuple[int, float]:
        """The column whose normal passes closest to an image point, and the point's height there."""
        offsets, normals = point - self._frame[:2].T, self._frame[2:].T
        heights = (offsets * normals).sum(1) / self.membrane.radius**2
        column = int(length_of(offsets - np.clip(heights, -0.5, 2)[:, None] * normals).argmin())
        return column, float(heights[column])

    @cached_property
    def grid(self) -> tuple[Array, Array]:
        y, x, normal_y, normal_x = self._frame
        return y + _HEIGHTS * normal_y, x + _HEIGHTS * normal_x

    @cached_property
    def strip(self) -> Array:
        return self.pyramid.sample(*self.grid, self.membrane.radius / ROWS)

    def patches(self, columns: Array) -> Array:
        """8-bit square patches centred on the given columns, with the cytoplasm at the bottom."""
        across = columns[:, None, None] + (np.arange(PATCH) - (PATCH - 1) / 2) * (PATCH_COLUMNS / PATCH)
        heights = height_of(np.arange(PATCH)[::-1], PATCH)[:, None]
        patches = self.pyramid.sample(*self.coordinates(across, heights), self.membrane.radius / PATCH)
        return as_bytes(standardize(patches, each=True), PATCH_SD)


def evened(strip: Array) -> Array:
    """Standardise each column as the patch around it would be."""
    strip = standardize(strip)
    mean, squares = smoothed(np.array([strip.mean(0), np.square(strip).mean(0)]), PATCH_COLUMNS / 3)
    spread = np.sqrt(np.maximum(squares - mean**2, 1e-3))
    return np.clip((strip - mean.astype(np.float32)) / spread.astype(np.float32), -4, 4)


def as_strips(patches: Array) -> Array:
    """Patches as pieces of an evened strip."""
    pieces = [cv2.resize(patch[::-1].astype(np.float32), (PATCH_COLUMNS, ROWS)) for patch in patches]
    return standardize(np.array(pieces), each=True)
