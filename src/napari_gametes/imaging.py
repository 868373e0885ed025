"""Pixel operations that both analyses and the simulator share."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_gametes.errors import InputError

Array = NDArray[Any]

MAX_PIXELS = 120_000_000
MAX_SIDE = 32_000  # OpenCV's resampling addresses pixels with 16 bits
MIN_SIDE = 8


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise InputError(
            f"The image is {width} x {height} pixels; the limit is {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} pixels a side. Cut it into tiles."
        )
    if min(height, width) < MIN_SIDE:
        raise InputError(f"The image is {width} x {height} pixels, too small to hold a cell.")


def to_grey(image: ArrayLike) -> Array:
    """One grey, RGB or RGBA picture as float32 luminance. Nothing later depends on its gain or offset."""
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise InputError(f"Expected an array of pixel values, not {pixels.dtype}.")
    if pixels.ndim == 3 and pixels.shape[2] in (1, 2):
        pixels = pixels[..., 0]
    if pixels.ndim != 2 and not (pixels.ndim == 3 and pixels.shape[2] in (3, 4)):
        raise InputError(f"Expected one grey or RGB image, not shape {pixels.shape}. Pass a stack frame by frame.")
    check_size(*pixels.shape[:2])
    is_float = pixels.dtype.kind == "f"
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY)
    grey = np.ascontiguousarray(pixels, dtype=np.float32)
    return _finite(grey) if is_float else grey


def _finite(grey: Array) -> Array:
    """Fill NaN and infinite pixels smoothly from around them. A flat or a streaky fill would draw cell-like shapes."""
    known = np.isfinite(grey)
    if known.all() or not known.any():
        return np.nan_to_num(grey, posinf=0, neginf=0)
    values, weights, filled = np.where(known, grey, 0), known.astype(np.float32), grey[known].mean()
    for sigma in (64, 16, 4):  # the nearest pixels win wherever there are enough of them
        filled = (blur(values, sigma) + 0.05 * filled) / (blur(weights, sigma) + 0.05)
    return np.where(known, grey, filled)


def blur(image: Array, sigma: float) -> Array:
    """Gaussian blur. A wide one is computed on a reduced image."""
    if sigma < 0.3:
        return image
    if sigma <= 6:
        return cv2.GaussianBlur(image, (int(2.5 * sigma) * 2 + 3,) * 2, sigma)
    height, width = image.shape
    factor = int(sigma / 2)
    small = cv2.resize(image, (max(1, width // factor), max(1, height // factor)), interpolation=cv2.INTER_AREA)
    return cv2.resize(blur(small, sigma / factor), (width, height), interpolation=cv2.INTER_LINEAR)


def standardize(values: Array, each: bool = False) -> Array:
    """Mean 0 and SD 1, over all values or for `each` item of the first axis. All 0 where the values are constant."""
    rows = values.reshape(len(values) if each else 1, math.prod(values.shape[each:]))
    centred = rows - rows.mean(1, keepdims=True)
    centred *= (rows.shape[1] ** 0.5 / np.maximum(np.sqrt(np.vecdot(centred, centred)), 1e-30))[:, None]
    return centred.reshape(values.shape)


def as_bytes(standardized: Array, sd: float) -> Array:
    """Standardised values as 8 bits, with mean 128 and the given SD."""
    scaled = standardized * sd
    scaled += 128.5
    return scaled.clip(0, 255, out=scaled).astype(np.uint8)


def to_display(image: Array) -> Array:
    """Stretch an image to 8 bits."""
    low, high = np.percentile(image, [0.05, 99.95])
    return np.clip((image - low) * (255 / max(high - low, 1e-30)), 0, 255).astype(np.uint8)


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
