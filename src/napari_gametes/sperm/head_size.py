"""Estimate the typical head length of a field, and the lengths to expect in a sparse field."""

from collections.abc import Sequence

import numpy as np

from napari_gametes.sperm.heads import Heads
from napari_gametes.vision.arrays import Floats

# These limits on head lengths are set by hand.
_MIN_CLEAR_PROBABILITY = 0.9  # that an object is a head
_MIN_CLEAR_HEADS = 4
_MAGNIFICATION_GAP = 0.4  # octaves between two fields' lengths that mark another magnification
_MAX_SAME_MAGNIFICATION = 0.55  # octaves between two samples; 40x and 60x lie 0.58 apart
_MAX_MAGNIFICATIONS = 3
_STEPS_PER_OCTAVE = 4  # lengths are rounded to these, so that one more field seldom changes them
_LENGTHS_UM = (9.0, 5.0)  # about boar and bull, and human; a search at one finds heads of half to twice that
_PLAUSIBLE_LENGTHS_PX = (4, 500)  # a pixel size that gives a length outside these is wrong


def median_head_length(heads: Heads) -> float | None:
    """Return the median length of a field's clear heads, in pixels, or None if it has too few."""
    return median_clear_length(heads.poses.lengths, heads.head_probability)


def median_clear_length(lengths: Floats, probabilities: Floats) -> float | None:
    """Return the median of the (objects,) lengths whose head probability is high, or None if too few are."""
    clear = lengths[probabilities > _MIN_CLEAR_PROBABILITY]
    return float(np.median(clear)) if len(clear) >= _MIN_CLEAR_HEADS else None


def is_same_magnification(length: float, other_length: float) -> bool:
    """Test whether two fields' head lengths differ by no more than sample and focus can explain."""
    return bool(abs(np.log2(length / other_length)) < _MAX_SAME_MAGNIFICATION)


def expected_head_lengths(field_lengths: Sequence[float], pixel_size: float | None) -> tuple[float, ...]:
    """Return the head lengths, in pixels, that a sparse field may have.

    `field_lengths` are the median lengths in the sample's well-filled fields of the same shape and pixel size. The
    result has one length for each magnification among them, the commonest first. Only without such a field is the pixel
    size, in µm, used.
    """
    if field_lengths:
        octaves = np.sort(np.log2(field_lengths))
        magnifications = np.split(octaves, np.flatnonzero(np.diff(octaves) > _MAGNIFICATION_GAP) + 1)
        commonest = sorted(magnifications, key=len, reverse=True)[:_MAX_MAGNIFICATIONS]
        return tuple(2 ** (round(np.median(group) * _STEPS_PER_OCTAVE) / _STEPS_PER_OCTAVE) for group in commonest)
    if pixel_size is None:
        return ()
    shortest, longest = _PLAUSIBLE_LENGTHS_PX
    return tuple(length / pixel_size for length in _LENGTHS_UM if shortest < length / pixel_size < longest)
