"""Between label images and outlines."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_gametes.core.errors import InputError
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.geometry import outline_of

LABEL_LIMIT = 2**24  # a mask may be float32, which holds whole numbers exactly up to this
TOUCHING_BY_CORNERS = np.ones((3, 3))
_BORDER_MARGIN = 0.5  # pixels; an outline is never traced right up to the edge


def as_labels(mask: ArrayLike, shape: tuple[int, ...]) -> Integers:
    """Check a user's mask, and make it a label image. A mask with a single value is split into its pieces.

    Parameters
    ----------
    mask : (height, width) array_like
        Whole numbers, with 0 for the background.
    shape : tuple of int
        The picture's height and width.

    Returns
    -------
    (height, width) int32 array
    """
    mask = np.asarray(mask)
    if mask.shape != shape:
        raise InputError(f"The mask has shape {mask.shape} but the image {shape}. They must be the same size.")
    if mask.dtype.kind not in "buif" or not ((mask >= 0) & (mask < LABEL_LIMIT) & (mask == np.floor(mask))).all():
        raise InputError(f"A mask must hold whole numbers under {LABEL_LIMIT}, with 0 for the background.")
    labels = mask.astype(np.int32)
    if len(np.unique(labels[labels > 0])) == 1:
        pieces, count = ndimage.label(labels, TOUCHING_BY_CORNERS)
        if count > 1:
            return pieces
    return labels


def outlines_in(labels: Integers, vertices: int) -> tuple[Integers, Floats]:
    """Outline each object of a label image.

    Parameters
    ----------
    labels : (height, width) int array
        0 for the background.
    vertices : int
        How many each outline gets.

    Returns
    -------
    values : (objects,) int32 array
        Each object's label.
    outlines : (objects, vertices, 2) float array
        As (y, x).
    """
    values = []
    outlines = []
    for value, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is not None:
            rows, columns = box
            values.append(value)
            outlines.append(outline_of(labels[box] == value, vertices) + (rows.start, columns.start))
    return np.array(values, np.int32), np.reshape(outlines, (-1, vertices, 2))


def at_border(outlines: Floats, shape: tuple[int, ...]) -> Booleans:
    """Tell which outlines are cut by the picture's edge.

    Parameters
    ----------
    outlines : (..., vertices, 2) float array
        As (y, x).
    shape : tuple of int
        The picture's height and width.

    Returns
    -------
    (...) bool array
    """
    y, x = outlines[..., 0], outlines[..., 1]
    bottom = shape[0] - 1 - _BORDER_MARGIN
    right = shape[1] - 1 - _BORDER_MARGIN
    outside = (np.minimum(y, x) < _BORDER_MARGIN) | (y > bottom) | (x > right)
    return np.asarray(outside.any(axis=-1))


def in_reading_order(centres: Floats) -> Integers:
    """Give the rows that sort (cells, 2) centres from top to bottom, and then from left to right."""
    return np.lexsort((centres[:, 1], centres[:, 0]))
