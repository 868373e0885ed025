"""Validate label images, and convert them to outlines."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_gametes.core.errors import InputError
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.geometry import trace_outline

_LABEL_LIMIT = 2**24  # a mask may be float32, which holds whole numbers exactly up to this
EIGHT_CONNECTED = np.ones((3, 3))
_BORDER_MARGIN = 0.5  # pixels; an outline is never traced right up to the edge


def as_labels(mask: ArrayLike, shape: tuple[int, ...]) -> Integers:
    """Validate a user's mask for an image of `shape`, and return it as a (height, width) int32 label image.

    The background is 0. A mask with a single foreground value is split into its connected components.
    """
    mask = np.asarray(mask)
    if mask.shape != shape:
        raise InputError(f"The mask has shape {mask.shape} but the image {shape}. They must be the same size.")
    if mask.dtype.kind not in "buif" or not ((mask >= 0) & (mask < _LABEL_LIMIT) & (mask == np.floor(mask))).all():
        raise InputError(f"A mask must hold whole numbers under {_LABEL_LIMIT}, with 0 for the background.")
    labels = mask.astype(np.int32)
    if len(np.unique(labels[labels > 0])) == 1:
        components, count = ndimage.label(labels, EIGHT_CONNECTED)
        if count > 1:
            return components
    return labels


def trace_outlines(labels: Integers, vertices: int) -> tuple[Integers, Floats]:
    """Return a label image's (objects,) int32 labels and (objects, vertices, 2) outlines, as (y, x)."""
    values = []
    outlines = []
    for value, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is not None:
            rows, columns = box
            values.append(value)
            outlines.append(trace_outline(labels[box] == value, vertices) + (rows.start, columns.start))
    return np.array(values, np.int32), np.reshape(outlines, (-1, vertices, 2))


def touches_border(outlines: Floats, shape: tuple[int, ...]) -> Booleans:
    """Return which (..., vertices, 2) outlines touch the edge of an image of `shape`, as a (...) bool array."""
    y, x = outlines[..., 0], outlines[..., 1]
    bottom = shape[0] - 1 - _BORDER_MARGIN
    right = shape[1] - 1 - _BORDER_MARGIN
    outside = (np.minimum(y, x) < _BORDER_MARGIN) | (y > bottom) | (x > right)
    return np.asarray(outside.any(axis=-1))


def argsort_reading_order(centres: Floats) -> Integers:
    """Return the indices that sort (cells, 2) centres from top to bottom, and then from left to right."""
    return np.lexsort((centres[:, 1], centres[:, 0]))
