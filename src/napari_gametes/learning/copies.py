"""Find the training pictures that show the same thing again: saved anew, flipped, turned, or with other noise."""

from collections.abc import Iterator

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Floats, Integers

_BLOCK = 1000  # set by hand: pictures that are compared with all others at once, which bounds the memory


def thumbnail(picture: Array, shape: tuple[int, int]) -> Floats:
    """Reduce a picture, which averages its noise and its compression away.

    Parameters
    ----------
    picture : (height, width) array
    shape : (int, int)
        The thumbnail's height and width.

    Returns
    -------
    float32 array of that shape
    """
    height, width = shape
    return np.asarray(cv2.resize(picture.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA), np.float32)


def alike_pairs(thumbnails: Floats, reach: float) -> tuple[Integers, Floats]:
    """List the pairs of thumbnails that are nearly the same, whatever their brightness and contrast.

    Each is tried flipped both ways, and a square one turned by right angles too.

    Parameters
    ----------
    thumbnails : (pictures, height, width) float array
    reach : float
        The largest distance of a pair: the RMS of their difference, once each has an SD of 1.

    Returns
    -------
    pairs : (pairs, 2) int array
        Rows of `thumbnails`, the earlier one first. A pair that fits in several ways is listed for each.
    distances : (pairs,) float array
    """
    upright = _unit_vectors(thumbnails)
    least_correlation = 1 - reach**2 / 2
    pairs = [np.zeros((0, 2), dtype=int)]
    correlations = [np.zeros(0)]
    for turned in map(_unit_vectors, _orientations(thumbnails)):
        for start in range(0, len(thumbnails), _BLOCK):
            block = upright[start : start + _BLOCK] @ turned[start:].T
            found = np.argwhere(block >= least_correlation)
            found = found[found[:, 0] < found[:, 1]]
            pairs.append(found + start)
            correlations.append(block[found[:, 0], found[:, 1]])
    squared_distances = 2 - 2 * np.concatenate(correlations)
    return np.concatenate(pairs), np.sqrt(squared_distances.clip(min=0))


def _orientations(thumbnails: Floats) -> Iterator[Floats]:
    """Give the (pictures, height, width) thumbnails in each way that keeps their shape."""
    _, height, width = thumbnails.shape
    bases = [thumbnails]
    if height == width:
        bases.append(thumbnails.swapaxes(1, 2))
    for base in bases:
        for axes in ((), (1,), (2,), (1, 2)):
            yield np.flip(base, axis=axes)


def _unit_vectors(thumbnails: Floats) -> Floats:
    """Lay each thumbnail out as a row, such that the product of two rows is their correlation. A blank one is 0."""
    count, height, width = thumbnails.shape
    rows = thumbnails.reshape(count, height * width)
    centred = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    is_blank = np.ptp(rows, axis=1, keepdims=True) == 0
    return np.divide(centred, lengths, out=np.zeros_like(centred), where=~is_blank)
