"""Centre-weighted histograms of oriented gradients (HOG; Chen, Sun and Zhao 2016), for a stack of patches.

A window is covered by overlapping blocks, and a block is divided into cells. Each pixel votes with its gradient's
magnitude in its cell's histogram of directions. Because the blocks overlap, a pixel is in many cells. To count it
only once, the window is split into tiles along the edges of all cells: votes are summed by tile, and tiles by cell.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Floats, Integers

MAX_LENGTH = 20_000  # values per patch; set by hand, at about ten times the paper's 2,025

_L2_HYS_CLIP = 0.2  # the limit on a normalised block's values, from Dalal and Triggs (2005)
_TINY = np.float32(1e-12)  # keeps a flat block at 0
_JUST_UNDER_ONE = 1 - 1e-6  # keeps an angle of a full turn from rounding to a bin past the last


@dataclass(frozen=True)
class Hog:
    """The descriptor's geometry. The defaults are the paper's: 5 x 5 blocks of 3 x 3 cells of 9 bins.

    Attributes
    ----------
    window, block, cell : int
        The side of each, in pixels.
    step : int
        The distance between blocks, in pixels.
    bins : int
        The number of directions in 180 degrees. Opposite gradients fall in the same bin.
    centre_weight : float
        The weight of the blocks that are not at the window's edge.
    """

    window: int = 64
    block: int = 24
    cell: int = 8
    step: int = 10
    bins: int = 9
    centre_weight: float = 3.0

    def check(self) -> None:
        """Raise ValueError if the geometry is impossible, or the descriptor is too long."""
        if self.block % self.cell != 0 or self.block > self.window:
            raise ValueError("The HOG block must be a multiple of the cell, and fit in the window")
        if self.length > MAX_LENGTH:
            raise ValueError(
                f"These HOG settings give {self.length} values; the limit is {MAX_LENGTH}. Use a larger step or cell"
            )

    @property
    def blocks(self) -> int:
        """The number of blocks along a side of the window."""
        return (self.window - self.block) // self.step + 1

    @property
    def length(self) -> int:
        """The number of values in a patch's descriptor."""
        cells_along_side = self.blocks * self.block // self.cell
        return cells_along_side**2 * self.bins

    @cached_property
    def weights(self) -> Floats:
        """Each block's weight, as a (blocks, blocks) float32 array."""
        weights = np.ones((self.blocks, self.blocks), np.float32)
        weights[1:-1, 1:-1] = self.centre_weight
        return weights

    def __call__(self, patches: Array) -> Floats:
        """Return the (patches, length) float32 descriptors of (patches, height, width) grey patches.

        Patches are resized to the window if necessary. The values are ordered by block row, block column, cell row,
        cell column and bin.
        """
        window_shape = (self.window, self.window)
        if patches.shape[1:] != window_shape:
            patches = np.array([cv2.resize(patch, window_shape, interpolation=cv2.INTER_AREA) for patch in patches])
        count = len(patches)
        cells = self.block // self.cell
        histograms = np.empty((count, self.blocks, self.blocks, cells, cells, self.bins), np.float32)
        for index, patch in enumerate(patches):
            by_cell = self._cell_histograms(patch).reshape(self.blocks, cells, self.bins, self.blocks, cells)
            histograms[index] = by_cell.transpose(0, 3, 1, 4, 2)  # into the order of the result

        blocks = histograms.reshape(count, self.blocks**2, cells**2 * self.bins)
        blocks /= _norms(blocks)
        np.minimum(blocks, _L2_HYS_CLIP, out=blocks)
        # The weights come after the normalisation, which would cancel them.
        blocks *= self.weights.reshape(-1, 1) / _norms(blocks)
        return blocks.reshape(count, self.length)

    def _cell_histograms(self, patch: Array) -> Floats:
        """Return one patch's histograms, as (cell rows x bins, cell columns) through all the blocks."""
        magnitudes, positions = self._gradients(patch)
        # A vote is split between the two nearest bins. Both parts are first summed under the lower bin.
        lower_bins = np.floor(positions)
        upper_fractions = (positions - lower_bins) * magnitudes

        cell_rows, tiles = self._tiles_in_cells.shape
        slots = (self._first_slots + lower_bins * tiles).astype(np.intp)
        by_tile = _paired_sums(slots, magnitudes, upper_fractions, tiles * self.bins * tiles)
        by_cell_row = self._tiles_in_cells @ by_tile.reshape(tiles, -1)
        by_cell_row = by_cell_row.reshape(cell_rows, self.bins, tiles, 2)
        whole_votes = by_cell_row[..., 0]
        upper_votes = by_cell_row[..., 1]

        # Move the upper parts to the next bin. The last bin wraps around to the first.
        votes = whole_votes - upper_votes
        votes[:, 1:] += upper_votes[:, :-1]
        votes[:, 0] += upper_votes[:, -1]
        return votes.reshape(-1, tiles) @ self._tiles_in_cells.T

    def _gradients(self, patch: Array) -> tuple[Array, Floats]:
        """Return each pixel's magnitude, and its direction in bins. Bin n is centred on n * 180 / bins degrees."""
        patch = patch.astype(np.float32)
        rightward = cv2.Sobel(patch, cv2.CV_32F, dx=1, dy=0, ksize=1)
        downward = cv2.Sobel(patch, cv2.CV_32F, dx=0, dy=1, ksize=1)
        magnitudes, angles = cv2.cartToPolar(rightward, downward)
        positions = angles.ravel() * np.float32(self.bins / np.pi * _JUST_UNDER_ONE)
        return magnitudes.ravel(), _fold_directions(positions, self.bins)

    @cached_property
    def _cell_starts(self) -> Integers:
        """The first pixel of each cell along a side, block after block."""
        block_starts = np.arange(self.blocks) * self.step
        within_block = np.arange(0, self.block, self.cell)
        return np.add.outer(block_starts, within_block).ravel()

    @cached_property
    def _tile_starts(self) -> Integers:
        """The first pixel of each tile along a side. The last tile takes whatever lies beyond the blocks."""
        return np.union1d(self._cell_starts, self._cell_starts + self.cell)

    @cached_property
    def _tiles_in_cells(self) -> Floats:
        """A (cells, tiles) matrix along a side, which is 1 where a cell holds a tile."""
        offsets = self._tile_starts - self._cell_starts[:, None]
        return ((offsets >= 0) & (offsets < self.cell)).astype(np.float32)

    @cached_property
    def _first_slots(self) -> Floats:
        """For each pixel, the flat index of its tile's bin 0 in a table of (tile rows, bins, tile columns)."""
        tiles = len(self._tile_starts)
        tile = self._tile_starts.searchsorted(np.arange(self.window), side="right") - 1
        slots = tile[:, None] * self.bins * tiles + tile
        return slots.ravel().astype(np.float32)  # as the bins are, to save a conversion for each patch


def _fold_directions(positions: Floats, bins: int) -> Floats:
    """Return ``positions % bins`` for (pixels,) positions under twice `bins`. NumPy's remainder is far slower."""
    half_turns = (positions >= bins).astype(np.float32)
    return positions - half_turns * bins


def _paired_sums(slots: Integers, first: Floats, second: Floats, slot_count: int) -> Floats:
    """Sum two (pixels,) arrays by slot, into a (slot_count, 2) float32 array.

    Scattering the votes is the slowest step of the HOG. Packed as complex numbers, both arrays take one pass,
    which is faster than two calls of `np.bincount`.
    """
    pairs = np.empty(len(slots), np.complex64)
    pairs.real = first
    pairs.imag = second
    sums = np.zeros(slot_count, np.complex64)
    np.add.at(sums, slots, pairs)
    return sums.view(np.float32).reshape(slot_count, 2)


def _norms(blocks: Floats) -> Floats:
    """Return the (..., 1) Euclidean norms of (..., values) blocks."""
    return np.sqrt(np.vecdot(blocks, blocks) + _TINY)[..., None]
