"""Pixel operations that both analyses and the simulator share."""

import math

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array


def luminance(pixels: Array) -> Array:
    """A grey, RGB or RGBA picture as float32 luminance, with no NaN."""
    if pixels.ndim == 3 and pixels.shape[2] in (1, 2):
        pixels = pixels[..., 0]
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
