"""The straightened ring around the membrane, and the patches cropped from it.

Columns follow the membrane clockwise and rows its outward normal, both in units of the cell's radius,
so that magnification and rotation do not matter.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.oocyte.segment.membrane import VERTICES, Membrane
from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.geometry import as_points, length_of, normals, smooth_periodic, star_polygon
from napari_gametes.vision.pixels import as_bytes, blur, standardize
from napari_gametes.vision.pyramid import Pyramid

# The ring network and users' sample libraries depend on this grid, so it cannot change.
ROWS = 48  # the ring is one radius deep
COLUMNS = VERTICES  # 1.25° each
INNERMOST = -0.26  # the ring's inner edge, in radii outside the membrane
MEMBRANE_ROW = round(-INNERMOST * ROWS)
PATCH = 64  # a patch's side in pixels, as in the paper
PATCH_COLUMNS = 48  # 60°, which is about one radius, so that a patch is square in the image too
PATCH_SD = 32  # grey levels; eight bits then hold 4 standard deviations on each side

_NORMAL_SMOOTHING = 14.0  # columns; set by hand
_NORMAL_START = -0.5  # radii; a point is matched with the normals from here, so never with those across the cell
_NORMAL_END = 2.0  # radii
_MIN_VARIANCE = 1e-3  # of a column, in a strip of variance 1
_MAX_DEVIATION = 4  # standard deviations, which is the range of a patch's eight bits


def row_to_height(row: Array | float, rows: int = ROWS) -> Floats:
    """Convert row numbers, counted from the inner edge of a ring with `rows` rows, to radii outside the membrane."""
    return np.asarray(INNERMOST + (row + 0.5) / rows)


def columns_between(start: Array | float, end: Array | float) -> Floats:
    """Return the number of columns from `start` to `end` the shorter way round, positive clockwise. They broadcast."""
    return np.asarray((end - start + COLUMNS / 2) % COLUMNS - COLUMNS / 2)


_STRIP_HEIGHTS = row_to_height(np.arange(ROWS))[:, None].astype(np.float32)
_PATCH_HEIGHTS = row_to_height(np.arange(PATCH)[::-1], PATCH)[:, None]
_PATCH_OFFSETS = (np.arange(PATCH) - (PATCH - 1) / 2) * (PATCH_COLUMNS / PATCH)  # columns from the patch's middle

# The background is a running median over 90°, which is taken every 15° and interpolated. All set by hand.
_BACKGROUND_CENTRES = np.arange(0, COLUMNS, 12)[:, None]
_BACKGROUND_COLUMNS = (_BACKGROUND_CENTRES + np.arange(-36, 37, 3)) % COLUMNS
_BACKGROUND_WEIGHTS = np.maximum(
    1 - np.abs(columns_between(_BACKGROUND_CENTRES, np.arange(COLUMNS))) / _BACKGROUND_CENTRES[1], 0, dtype=np.float32
)
_CONTRAST_BLUR = 1.2
_BLUR_WRAP = 8  # columns


@dataclass(frozen=True)
class Ring:
    """The surroundings of one cell's `membrane` in the image of a `pyramid`.

    A ring position is a column along the membrane and a height outside it, in radii.
    """

    pyramid: Pyramid
    membrane: Membrane

    @cached_property
    def _basis(self) -> Floats:
        """(4, COLUMNS) float array: the membrane's y and x, and those of its normal, one radius long."""
        # The normals of a smoother outline do not cross each other at a dent.
        smooth = star_polygon(self.membrane.centre, smooth_periodic(self.membrane.radii, _NORMAL_SMOOTHING))
        outward = normals(smooth) * self.membrane.radius
        return np.concatenate([self.membrane.outline.T, outward.T]).astype(np.float32, order="C")

    def coordinates(self, columns: Array, heights: Floats) -> tuple[Floats, Floats]:
        """Convert ring positions to float32 arrays of y and x in the image.

        The `columns` may be fractional, wrap round, and broadcast with the `heights`.
        """
        whole = np.floor(columns).astype(np.intp)
        fraction = (columns - whole).astype(np.float32)
        here = self._basis.take(whole, axis=1, mode="wrap")
        ahead = self._basis.take(whole + 1, axis=1, mode="wrap")
        y, x, normal_y, normal_x = here + (ahead - here) * fraction
        heights = heights.astype(np.float32)
        return y + heights * normal_y, x + heights * normal_x

    def points(self, columns: Array, heights: Floats) -> Floats:
        """Convert ring positions, as for `coordinates`, to (..., 2) points of (y, x)."""
        return as_points(*self.coordinates(columns, heights))

    def position_of(self, point: Floats) -> tuple[int, float]:
        """Return the column whose normal passes closest to a (y, x) point, and the height along it in radii."""
        offsets = point - self._basis[:2].T
        outward = self._basis[2:].T
        heights = (offsets * outward).sum(axis=1) / self.membrane.radius**2
        nearest_on_normals = np.clip(heights, _NORMAL_START, _NORMAL_END)[:, None] * outward
        column = int(length_of(offsets - nearest_on_normals).argmin())
        return column, float(heights[column])

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Two (ROWS, COLUMNS) float arrays: the y and x of each pixel of the strip."""
        y, x, normal_y, normal_x = self._basis
        return y + _STRIP_HEIGHTS * normal_y, x + _STRIP_HEIGHTS * normal_x

    @cached_property
    def strip(self) -> Floats:
        """(ROWS, COLUMNS) float array: the whole ring, with the cytoplasm in the first rows."""
        y, x = self.grid
        return self.pyramid.sample(y, x, self.membrane.radius / ROWS)

    @cached_property
    def contrast(self) -> Floats:
        """(ROWS, COLUMNS) float array: how much the strip differs from the same row nearby.

        This removes the membrane, the zona and the shading of relief contrast, and leaves the bodies among them.
        """
        medians = np.sort(self.strip[:, _BACKGROUND_COLUMNS], axis=-1)[..., _BACKGROUND_COLUMNS.shape[1] // 2]
        difference = np.abs(self.strip - medians @ _BACKGROUND_WEIGHTS)
        wrapped = cv2.copyMakeBorder(difference, 0, 0, _BLUR_WRAP, _BLUR_WRAP, cv2.BORDER_WRAP)
        return blur(wrapped, _CONTRAST_BLUR)[:, _BLUR_WRAP:-_BLUR_WRAP]

    def patches(self, columns: Floats) -> Bytes:
        """Crop a (patches, PATCH, PATCH) uint8 array around (patches,) columns.

        Each patch is standardised on its own, and has the cytoplasm at the bottom.
        """
        y, x = self.coordinates(columns[:, None, None] + _PATCH_OFFSETS, _PATCH_HEIGHTS)
        patches = self.pyramid.sample(y, x, self.membrane.radius / PATCH)
        return as_bytes(standardize(patches, each=True), PATCH_SD)


def standardise_strip(strip: Floats) -> Floats:
    """Standardise each column of a (ROWS, COLUMNS) strip as the patch around it would be.

    One network can then read both strips and patches.
    """
    strip = standardize(strip)
    moments = np.array([strip.sum(axis=0), np.square(strip).sum(axis=0)]) / len(strip)
    mean, mean_square = smooth_periodic(moments, PATCH_COLUMNS / 3)
    spread = np.sqrt(np.maximum(mean_square - mean**2, _MIN_VARIANCE))
    deviations = (strip - mean.astype(np.float32)) / spread.astype(np.float32)
    return deviations.clip(-_MAX_DEVIATION, _MAX_DEVIATION)


def patches_to_strips(patches: Bytes) -> Floats:
    """Convert (patches, PATCH, PATCH) uint8 patches to standardised (patches, ROWS, PATCH_COLUMNS) strips."""
    cytoplasm_first = patches[:, ::-1].astype(np.float32)
    pieces = [cv2.resize(patch, (PATCH_COLUMNS, ROWS)) for patch in cytoplasm_first]
    return standardize(np.array(pieces), each=True)
