"""Pixel operations that both analyses and the simulators share."""

import math

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Bytes, Floats

_TINY = 1e-30  # keeps a division by a spread of 0 finite, and is itself still a float32

# Blurring, in pixels. All are set by hand. The networks learned from images that were blurred this way.
_LEAST_SIGMA = 0.3  # a narrower Gaussian is all but one pixel
_MAX_DIRECT_SIGMA = 6  # a wider one is applied to a reduced image
_REDUCED_SIGMA = 2  # about what is left of it there
_KERNEL_SIGMAS = 2.5  # how far the kernel reaches

# Filling unknown pixels. Both are set by hand.
_FILL_SIGMAS = (64, 16, 4)  # pixels, from coarse to fine
_COARSER_WEIGHT = 0.05  # of the coarser fill, where a neighbourhood of known pixels weighs 1

_MID_GREY = 128
_DISPLAY_PERCENTILES = (0.05, 99.95)  # set by hand: a few hot or dead pixels must not set the range


def luminance(pixels: Array) -> Floats:
    """Reduce a picture to grey, with no NaN or infinite pixel.

    Parameters
    ----------
    pixels : (height, width) or (height, width, samples) array
        Grey or RGB, with or without transparency, which is ignored.

    Returns
    -------
    (height, width) float32 array
        In the picture's own units.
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
    return _with_gaps_filled(grey) if is_float else grey


def blur(image: Array, sigma: float) -> Array:
    """Blur by a Gaussian. A wide one is computed on a reduced image, so it costs no more than a narrow one.

    Parameters
    ----------
    image : (height, width) array
    sigma : float
        In pixels.

    Returns
    -------
    (height, width) array
        Of the image's type. It is the image itself, not a copy, if `sigma` is too small to matter.
    """
    if sigma < _LEAST_SIGMA:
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
    """Shift and scale values to mean 0 and SD 1. Constant values become 0.

    Parameters
    ----------
    values : (items, ...) array
    each : bool
        Whether each item is treated by itself, or all as one.
    overwrite : bool
        Whether `values`, which must then be floats, may be overwritten, to spare a copy.

    Returns
    -------
    (items, ...) float array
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


def probabilities_of(logits: Array) -> Floats:
    """Turn a map of logits into probabilities. This is SciPy's `expit`, several times as fast.

    Parameters
    ----------
    logits : (height, width) float32 array

    Returns
    -------
    (height, width) float32 array
    """
    inverses: Array = cv2.exp(-logits)
    inverses += 1
    return np.divide(1, inverses, out=inverses)


def as_bytes(standardized: Floats, sd: float) -> Bytes:
    """Store standardised values in 8 bits, around mid-grey.

    Parameters
    ----------
    standardized : (...) float array
        With mean 0 and SD 1.
    sd : float
        How many grey levels one SD takes.

    Returns
    -------
    (...) uint8 array
    """
    if standardized.size == 0:
        return np.zeros(standardized.shape, np.uint8)
    row = standardized.reshape(1, -1)
    # This scales, shifts, rounds and clips in one pass, with no copy in floats.
    levels: Array = cv2.addWeighted(row, sd, row, 0, _MID_GREY, dtype=cv2.CV_8U)
    return levels.reshape(standardized.shape)


def to_display(image: Array) -> Bytes:
    """Stretch an image from black to white.

    Parameters
    ----------
    image : (...) array

    Returns
    -------
    (...) uint8 array
    """
    low, high = np.percentile(image, _DISPLAY_PERCENTILES)
    gain = 255 / max(high - low, _TINY)
    return np.clip((image - low) * gain, 0, 255).astype(np.uint8)


def _with_gaps_filled(grey: Floats) -> Floats:
    """Fill NaN and infinite pixels smoothly from around them. A flat or a streaky fill would draw cell-like shapes."""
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
