"""Histograms of oriented gradients with a heavier centre (Chen, Sun and Zhao 2016), for a stack of patches at once."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array

MAX_LENGTH = 20_000


@dataclass(frozen=True)
class Hog:
    """Sizes are in pixels. The defaults are the paper's: 5 x 5 blocks of 3 x 3 cells of 9 bins."""

    window: int = 64
    block: int = 24
    cell: int = 8
    step: int = 10
    bins: int = 9
    centre_weight: float = 3.0

    def check(self) -> None:
        if self.block % self.cell or self.block > self.window:
            raise ValueError("The HOG block must be a multiple of the cell, and fit in the window")
        if self.length > MAX_LENGTH:
            raise ValueError(
                f"These HOG settings give {self.length} values; the limit is {MAX_LENGTH}. Use a larger step or cell"
            )

    @property
    def blocks(self) -> int:
        return (self.window - self.block) // self.step + 1

    @property
    def length(self) -> int:
        return (self.blocks * self.block // self.cell) ** 2 * self.bins

    @cached_property
    def weights(self) -> Array:
        weights = np.ones((self.blocks, self.blocks), np.float32)
        weights[1:-1, 1:-1] = self.centre_weight
        return weights

    @cached_property
    def _plan(self) -> tuple[Array, Array]:
        """Cells overlap, so votes are first summed in the tiles that all the cells' edges cut the window into.

        Returns each pixel's place in the table of tiles by bins, and which tiles, along one axis, each cell holds.
        """
        starts = np.add.outer(np.arange(self.blocks) * self.step, np.arange(0, self.block, self.cell)).ravel()
        edges = np.unique(np.r_[starts, starts + self.cell])
        tile = edges.searchsorted(np.arange(self.window), "right") - 1
        places = (tile[:, None] * len(edges) * self.bins + tile).ravel()
        offsets = edges - starts[:, None]
        return places.astype(np.float32), ((offsets >= 0) & (offsets < self.cell)).astype(np.float32)

    def __call__(self, patches: Array) -> Array:
        """One row a patch, ordered by block row, block column, cell row, cell column and bin."""
        if patches.shape[1:] != (self.window, self.window):
            patches = np.array(
                [cv2.resize(patch, (self.window,) * 2, interpolation=cv2.INTER_AREA) for patch in patches]
            )
        count, cells = len(patches), self.block // self.cell
        histograms = np.empty((count, self.blocks, self.blocks, cells, cells, self.bins), np.float32)
        for patch, histogram in zip(patches, histograms.transpose(0, 1, 3, 5, 2, 4), strict=True):
            histogram[:] = self._histograms(patch).reshape(histogram.shape)
        blocks = histograms.reshape(count, self.blocks**2, cells**2 * self.bins)
        blocks /= _lengths(blocks)
        np.minimum(blocks, 0.2, out=blocks)
        # The weights come after the normalisation, which would cancel them.
        blocks *= self.weights.reshape(-1, 1) / _lengths(blocks)
        return blocks.reshape(count, self.length)

    def _histograms(self, patch: Array) -> Array:
        """Indexed by cell row, bin and cell column."""
        places, pooling = self._plan
        tiles, patch = pooling.shape[1], patch.astype(np.float32)
        magnitude, angle = cv2.cartToPolar(cv2.Sobel(patch, -1, 1, 0, ksize=1), cv2.Sobel(patch, -1, 0, 1, ksize=1))
        # Bin n is centred on n * 180 / bins degrees. Each pixel votes for the two nearest bins.
        position = angle.ravel() * np.float32(self.bins / np.pi * (1 - 1e-6))
        position -= (position >= self.bins) * np.float32(self.bins)
        lower = np.floor(position)
        votes = np.empty((len(lower), 2), np.float32)
        votes[:, 0] = magnitude.ravel()
        np.multiply(position - lower, magnitude.ravel(), out=votes[:, 1])
        # As one complex number, the whole vote and the upper bin's part of it are summed in a single pass.
        sums = np.zeros((tiles, self.bins, tiles), np.complex64)
        np.add.at(sums.ravel(), (lower * tiles + places).astype(np.intp), votes.view(np.complex64).ravel())
        rows = (pooling @ sums.view(np.float32).reshape(tiles, -1)).reshape(len(pooling), -1, tiles, 2)
        shared = rows[..., 0] - rows[..., 1]
        shared[:, 1:] += rows[:, :-1, :, 1]
        shared[:, 0] += rows[:, -1, :, 1]
        return shared.reshape(-1, tiles) @ pooling.T


def _lengths(blocks: Array) -> Array:
    return np.sqrt(np.vecdot(blocks, blocks) + np.float32(1e-12))[..., None]
