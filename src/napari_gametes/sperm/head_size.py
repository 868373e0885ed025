"""The usual head length: as a full field shows it, and as a thin field may expect it."""

from collections.abc import Sequence

import numpy as np

from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Floats

# All are set by hand.
_CLEAR_HEAD = 0.9  # its probability
_ENOUGH_CLEAR_HEADS = 4
_OTHER_MAGNIFICATION = 0.4  # octaves between the lengths of two fields
_ONE_OBJECTIVE = 0.55  # octaves between two samples; 40x and 60x lie 0.58 apart
_MOST_MAGNIFICATIONS = 3
_STEPS_AN_OCTAVE = 4  # a length is rounded to these, so that one more field seldom changes it
_LENGTHS_UM = (9.0, 5.0)  # about those of boar and bull, and of man; a search at one finds heads of half to twice that
_SEARCHED_LENGTHS = (4, 500)  # pixels; a pixel size that leads outside these is wrong


def own_length(heads: Heads) -> float | None:
    """Give the median length of a field's clear heads, in pixels, or None if it has too few."""
    return clear_length(heads.poses.lengths, heads.head_probability)


def clear_length(lengths: Floats, probabilities: Floats) -> float | None:
    """Give the `own_length` from each object's length and its probability of being a head. Both are (objects,)."""
    of_clear_heads = lengths[probabilities > _CLEAR_HEAD]
    return float(np.median(of_clear_heads)) if len(of_clear_heads) >= _ENOUGH_CLEAR_HEADS else None


def is_same_magnification(length: float, other_length: float) -> bool:
    """Tell whether two fields' head lengths differ no more than samples and focus make them."""
    return bool(abs(np.log2(length / other_length)) < _ONE_OBJECTIVE)


def likely_lengths(of_like_fields: Sequence[float], pixel_size: float | None) -> tuple[float, ...]:
    """List the head lengths that a thin field may have.

    Parameters
    ----------
    of_like_fields : sequence of float
        The `own_length` of each full field of its sample that has its shape and pixel size.
    pixel_size : float or None
        In µm. It is gone by only where there is no such field.

    Returns
    -------
    tuple of float
        In pixels: one for each magnification among those fields, the commonest first.
    """
    if of_like_fields:
        octaves = np.sort(np.log2(of_like_fields))
        magnifications = np.split(octaves, np.flatnonzero(np.diff(octaves) > _OTHER_MAGNIFICATION) + 1)
        commonest = sorted(magnifications, key=len, reverse=True)[:_MOST_MAGNIFICATIONS]
        return tuple(2 ** (round(np.median(own) * _STEPS_AN_OCTAVE) / _STEPS_AN_OCTAVE) for own in commonest)
    if pixel_size is None:
        return ()
    least, most = _SEARCHED_LENGTHS
    return tuple(length / pixel_size for length in _LENGTHS_UM if least < length / pixel_size < most)
