"""Sample an image at any scale."""

import math

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Floats

MAX_SIDE = 32_000  # OpenCV's resampling addresses pixels with 16 bits

_ROUNDING = 1e-6  # a step this close to a power of two is that power
_MIN_STEP = 1e-6  # keeps the logarithm of a step of 0 finite
_LEVEL_BIAS = 0.4  # set by hand: a level's pixels may be this many octaves larger than the step between samples


class Pyramid:
    """A (height, width) float32 image and its halved copies, made on demand, for sampling without aliasing.

    Coordinates are those of the full image, with pixel centres at whole numbers. Outside it, the edge is repeated.
    """

    def __init__(self, grey: Floats) -> None:
        self.shape: tuple[int, int] = grey.shape
        self._levels = {0: grey}

    def level(self, index: int) -> Floats:
        """Return the image halved `index` times, with its sides rounded up."""
        if index not in self._levels:  # threads may do this twice, but with the same result
            self._levels[index] = _halve(self.level(index - 1))
        return self._levels[index]

    def reduced(self, step: float) -> Floats:
        """Return the (height / step, width / step) image whose pixels are `step` times as large."""
        index = max(0, int(math.log2(step) + _ROUNDING))
        level = self.level(index)
        factor = 2**index / step
        if abs(factor - 1) < _ROUNDING:
            return level
        reduced: Array = cv2.resize(level, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)
        return reduced

    def sample(self, y: Floats, x: Floats, step: float) -> Floats:
        """Interpolate the image at (..., points) coordinates, and return float32 values of the same shape.

        `step` is the approximate distance in pixels between neighbouring points, which selects the level.
        """
        if y.size == 0:
            return np.zeros(y.shape, np.float32)
        index = max(0, int(math.log2(max(step, _MIN_STEP)) + _LEVEL_BIAS))
        level = self.level(index)
        rows = _remap_table(y, index)
        columns = _remap_table(x, index)
        chunks: list[Array] = []
        for start in range(0, len(rows), MAX_SIDE):
            chunk = slice(start, start + MAX_SIDE)
            chunks.append(
                cv2.remap(level, columns[chunk], rows[chunk], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            )
        samples = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
        return samples.reshape(y.shape)

    def warp(self, matrices: Floats, shape: tuple[int, int]) -> Floats:
        """Extract rotated, scaled or sheared patches, each from the level that suits its scale.

        Parameters
        ----------
        matrices : (patches, 2, 3) float array
            Each maps a patch's (x, y, 1) to the image's (x, y).
        shape : tuple of int
            A patch's (rows, columns).

        Returns
        -------
        (patches, rows, columns) float32 array
        """
        determinants = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
        steps = np.maximum(np.sqrt(np.abs(determinants)), _MIN_STEP)
        indices = np.maximum(0, np.log2(steps) + _LEVEL_BIAS).astype(int)
        scales = 0.5**indices
        to_level = matrices * scales[:, None, None]
        to_level[:, :, 2] += (scales / 2 - 0.5)[:, None]  # as in `_remap_table`

        rows, columns = shape
        patches = np.empty((len(matrices), rows, columns), np.float32)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for patch, matrix, index in zip(patches, to_level, indices.tolist(), strict=True):
            cv2.warpAffine(
                self.level(index), matrix, (columns, rows), dst=patch, flags=flags, borderMode=cv2.BORDER_REPLICATE
            )
        return patches


def _halve(image: Array) -> Array:
    """Average squares of 2 x 2 pixels. An odd side first repeats its last pixel, so that the scale is exactly half."""
    extra_row = image.shape[0] % 2
    extra_column = image.shape[1] % 2
    if extra_row or extra_column:
        image = cv2.copyMakeBorder(image, 0, extra_row, 0, extra_column, cv2.BORDER_REPLICATE)
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _remap_table(coordinates: Floats, index: int) -> Floats:
    """Convert (..., points) coordinates to a level's pixels, as the two-dimensional table that OpenCV takes."""
    table = coordinates.reshape(-1, coordinates.shape[-1]).astype(np.float32, copy=False)
    if index == 0:
        return table
    # The image's corner stays in place, and that lies half a pixel before the first centre.
    scale = 0.5**index
    return table * scale + (scale / 2 - 0.5)
