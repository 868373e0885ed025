"""Sample a picture at any scale."""

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array

MAX_SIDE = 32_000  # OpenCV's resampling addresses pixels with 16 bits


class Pyramid:
    """An image and its halvings, made on demand, so that any scale is sampled without aliasing."""

    def __init__(self, grey: Array) -> None:
        self.shape: tuple[int, int] = grey.shape
        self._levels = [grey]

    def level(self, index: int) -> Array:
        while len(self._levels) <= index:
            last = self._levels[-1]
            if last.shape[0] % 2 or last.shape[1] % 2:
                last = cv2.copyMakeBorder(last, 0, last.shape[0] % 2, 0, last.shape[1] % 2, cv2.BORDER_REPLICATE)
            self._levels.append(cv2.resize(last, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        return self._levels[index]

    def reduced(self, step: float) -> Array:
        """The whole image with pixels `step` times as large."""
        index = max(0, int(np.log2(step) + 1e-6))
        factor = 2**index / step
        level = self.level(index)
        if abs(factor - 1) < 1e-6:
            return level
        return cv2.resize(level, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)

    def sample(self, y: Array, x: Array, step: float) -> Array:
        """Values at full-size coordinates that lie about `step` pixels apart."""
        index = max(0, int(np.log2(max(step, 1e-6)) + 0.4))
        columns = y.shape[-1]
        maps = [c.reshape(-1, columns).astype(np.float32, copy=False) for c in (x, y)]
        if index:
            maps = [c * 0.5**index + (0.5 ** (index + 1) - 0.5) for c in maps]
        parts = [
            cv2.remap(
                self.level(index), maps[0][rows], maps[1][rows], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
            for rows in (slice(start, start + MAX_SIDE) for start in range(0, len(maps[0]), MAX_SIDE))
        ]
        return np.concatenate(parts).reshape(y.shape) if parts else np.zeros(y.shape, np.float32)

    def warp(self, matrices: Array, shape: tuple[int, int]) -> Array:
        """One patch for each 2 x 3 matrix, which maps a patch's (x, y, 1) to the image's (x, y)."""
        steps = np.sqrt(np.abs(matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]))
        indices = np.maximum(0, np.log2(np.maximum(steps, 1e-6)) + 0.4).astype(int)
        scaled = matrices * (0.5**indices)[:, None, None]
        scaled[:, :, 2] += (0.5 ** (indices + 1) - 0.5)[:, None]
        patches = np.empty((len(matrices), *shape), np.float32)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for patch, matrix, index in zip(patches, scaled, indices.tolist(), strict=True):
            cv2.warpAffine(self.level(index), matrix, shape[::-1], patch, flags, cv2.BORDER_REPLICATE)
        return patches
