"""Pixel operations that both analyses and the simulators share."""

import math

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Bytes, Floats

_TINY = 1e-30  # avoids a division by an SD of 0, and is still representable in float32

# Blurring, in pixels. All are set by hand. The networks were trained on images that were blurred this way.
_MIN_SIGMA = 0.3  # a narrower Gaussian has practically no effect
_MAX_DIRECT_SIGMA = 6  # a wider one is applied to a reduced image
_REDUCED_SIGMA = 2  # the approximate sigma in that reduced image
_KERNEL_SIGMAS = 2.5  # the kernel's radius

# Filling unknown pixels. Both are set by hand.
_FILL_SIGMAS = (64, 16, 4)  # pixels, from coarse to fine
_COARSER_WEIGHT = 0.05  # the weight of the coarser fill, relative to a neighbourhood of known pixels

_MID_GREY = 128
_ENOUGH_PIXELS = 50_000  # of which 25 lie beyond each of the percentiles below
_DISPLAY_PERCENTILES = (0.05, 99.95)  # set by hand: a few hot or dead pixels must not set the range


def luminance(pixels: Array) -> Floats:
    """Convert a (height, width[, samples]) grey or RGB image to (height, width) float32, in its own units.

    Transparency is ignored. NaN and infinite pixels are filled from their surroundings.
    """
    is_float = pixels.dtype.kind == "f"
    if pixels.ndim == 3 and pixels.shape[2] < 3:
        pixels = pixels[..., 0]
    if pixels.ndim == 3:
        if pixels.dtype not in (np.uint8, np.uint16):
            # OpenCV converts only these and float32, which it rounds differently if there is transparency.
            pixels = pixels[..., :3].astype(np.float32)
        pixels = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY)
    grey = np.ascontiguousarray(pixels, dtype=np.float32)
    return _fill_missing_pixels(grey) if is_float else grey


def blur(image: Array, sigma: float) -> Array:
    """Blur a (height, width) image with a Gaussian of `sigma` pixels, keeping its dtype.

    A wide Gaussian is applied to a reduced image, so it costs no more than a narrow one.
    If `sigma` is negligible, the image itself is returned, not a copy.
    """
    if sigma < _MIN_SIGMA:
        return image
    if sigma <= _MAX_DIRECT_SIGMA:
        radius = int(_KERNEL_SIGMAS * sigma) + 1
        side = 2 * radius + 1
        return cv2.GaussianBlur(image, (side, side), sigma)
    height, width = image.shape
    factor = int(sigma / _REDUCED_SIGMA)
    reduced_size = (max(1, width // factor), max(1, height // factor))
    reduced = cv2.resize(image, reduced_size, interpolation=cv2.INTER_AREA)
    return cv2.resize(blur(reduced, sigma / factor), (width, height), interpolation=cv2.INTER_LINEAR)


def standardize(values: Array, each: bool = False, overwrite: bool = False) -> Floats:
    """Shift and scale an (items, ...) array to mean 0 and SD 1. Constant values become 0.

    With `each`, every item is standardised separately. With `overwrite`, a float array is reused to save a copy.
    """
    if each:
        row_length = math.prod(values.shape[1:])  # -1 would fail where there are no items
        rows = values.reshape(len(values), row_length)
    else:
        rows = values.reshape(1, values.size)
    means = rows.sum(axis=1, keepdims=True) / rows.shape[1]  # `mean` takes twice as long on small arrays
    centred = np.subtract(rows, means, out=rows if overwrite else None)
    norms = np.sqrt(np.vecdot(centred, centred))
    inverse_sds = rows.shape[1] ** 0.5 / np.maximum(norms, _TINY)
    centred *= inverse_sds[:, None]
    return centred.reshape(values.shape)


def quantile(values: Array, fraction: float = 0.5) -> float:
    """Return the value below which this fraction of the values lie. `np.quantile` is much slower on a few thousand."""
    return float(np.sort(values, axis=None)[int(fraction * values.size)])


def logits_to_probabilities(logits: Array) -> Floats:
    """Convert (height, width) float32 logits to probabilities. This is several times as fast as SciPy's `expit`."""
    inverses: Array = cv2.exp(-logits)
    inverses += 1
    return np.divide(1, inverses, out=inverses)


def as_bytes(standardized: Floats, sd: float) -> Bytes:
    """Quantise standardised values to uint8 around mid-grey, with `sd` grey levels per standard deviation."""
    if standardized.size == 0:
        return np.zeros(standardized.shape, np.uint8)
    row = standardized.reshape(1, -1)
    # This scales, shifts, rounds and clips in one pass, with no copy in floats.
    levels: Array = cv2.addWeighted(row, sd, row, 0, _MID_GREY, dtype=cv2.CV_8U)
    return levels.reshape(standardized.shape)


def thin_out(image: Array) -> Array:
    """Return evenly spaced pixels of a (height, width[, samples]) image, enough to estimate its extreme values."""
    step = max(1, math.isqrt(math.prod(image.shape[:2]) // _ENOUGH_PIXELS))
    return image[::step, ::step]


def to_display(image: Array) -> Bytes:
    """Stretch an image's contrast from black to white, as uint8."""
    low, high = np.percentile(thin_out(image), _DISPLAY_PERCENTILES)
    gain = 255 / max(high - low, _TINY)
    return np.clip((image - low) * gain, 0, 255).astype(np.uint8)


def _fill_missing_pixels(grey: Floats) -> Floats:
    """Fill NaN and infinite pixels smoothly. A constant or streaky fill would create cell-like shapes."""
    known = np.isfinite(grey)
    if known.all():
        return grey.copy()
    if not known.any():
        return np.zeros_like(grey)
    values = np.where(known, grey, 0)
    weights = known.astype(np.float32)
    filled = grey[known].mean()
    for sigma in _FILL_SIGMAS:  # the nearest pixels win wherever there are enough of them
        filled = (blur(values, sigma) + _COARSER_WEIGHT * filled) / (blur(weights, sigma) + _COARSER_WEIGHT)
    return np.where(known, grey, filled)


def interlaced_field(image: Array, first_row: int) -> Array:
    """Return the field of a (height, width) image that has the rows from 0 or from 1, with the others interpolated."""
    field = cv2.filter2D(image, -1, np.array([[0.5], [0], [0.5]]), borderType=cv2.BORDER_REFLECT_101)
    field[first_row::2] = image[first_row::2]
    return field
