"""Histograms of oriented gradients with a heavier centre (Chen, Sun and Zhao 2016), for a stack of patches at once."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_gametes.imaging import Array

MAX_LENGTH = 20_000
_CHUNK = 4  # patches whose orientation planes fit in the processor's cache together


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
    def _pooling(self) -> Array:
        """Which pixels, along one axis, each cell of each block sums."""
        starts = np.add.outer(np.arange(self.blocks) * self.step, np.arange(0, self.block, self.cell)).ravel()
        offsets = np.arange(self.window) - starts[:, None]
        return ((offsets >= 0) & (offsets < self.cell)).astype(np.float32)

    def __call__(self, patches: Array) -> Array:
        """One row a patch, ordered by block row, block column, cell row, cell column and bin."""
        if patches.shape[1:] != (self.window, self.window):
            patches = np.array(
                [cv2.resize(patch, (self.window,) * 2, interpolation=cv2.INTER_AREA) for patch in patches]
            )
        count, cells = len(patches), self.block // self.cell
        histograms = np.empty((count, self.bins, len(self._pooling), len(self._pooling)), np.float32)
        for start in range(0, count, _CHUNK):
            histograms[start : start + _CHUNK] = self._histograms(patches[start : start + _CHUNK].astype(np.float32))
        blocks = histograms.reshape(count, self.bins, self.blocks, cells, self.blocks, cells).transpose(
            0, 2, 4, 3, 5, 1
        )
        blocks = _unit_length(
            np.minimum(_unit_length(blocks.reshape(count, self.blocks**2, cells**2 * self.bins)), 0.2)
        )
        # After the normalisation, which would cancel the weights.
        return (blocks * self.weights.reshape(-1, 1)).reshape(count, self.length)

    def _histograms(self, patches: Array) -> Array:
        count, side, area = len(patches), self.window, self.window**2
        rows = patches.reshape(-1, side)
        dx, dy = cv2.Sobel(rows, -1, 1, 0, ksize=1), cv2.Sobel(rows, -1, 0, 1, ksize=1)
        dy[::side] = dy[side - 1 :: side] = 0
        magnitude, angle = cv2.cartToPolar(dx, dy)
        # Bin n is centred on n * 180 / bins degrees. Each pixel votes for the two nearest bins.
        position = angle.ravel() * np.float32(self.bins / np.pi)
        lower = np.floor(position)
        upper_vote = (position - lower) * magnitude.ravel()
        lower -= self.bins * np.floor(lower / self.bins)
        index = lower.astype(np.intp) * (count * area) + np.arange(count * area)
        planes = np.zeros((self.bins + 1) * count * area, np.float32)
        planes[index] = magnitude.ravel() - upper_vote
        planes[count * area :][index] = upper_vote
        pooled = self._pooling @ planes.reshape(-1, side, side)
        pooled = (pooled.reshape(-1, side) @ self._pooling.T).reshape(self.bins + 1, count, -1, len(self._pooling))
        pooled[0] += pooled[-1]
        return pooled[:-1].swapaxes(0, 1)


def _unit_length(blocks: Array) -> Array:
    return blocks / np.sqrt(np.einsum("...i,...i", blocks, blocks) + np.float32(1e-12))[..., None]
