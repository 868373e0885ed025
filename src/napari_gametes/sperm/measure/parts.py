"""The measures of a cell's parts. Each is empty where its part does not show, or where the rest would be needed."""

import numpy as np

from napari_gametes.core.measures import ANGLE, LENGTH, RATIO
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.measure.morphometry import MEASURES
from napari_gametes.sperm.parts.flagella import flagella_of
from napari_gametes.vision.arrays import Floats


@MEASURES.add(RATIO)
def acrosome_share(heads: Heads) -> Floats:
    """The acrosome's area over that of the acrosome and the nucleus. 0 where it is lost."""
    return heads.acrosome_shares


@MEASURES.add(RATIO)
def vacuole_share(heads: Heads) -> Floats:
    """The vacuoles' area over that of the head."""
    return heads.vacuole_shares


@MEASURES.add(LENGTH)
def flagellum_length(heads: Heads) -> Floats:
    """From the neck to the tip."""
    return np.array([each.length for each in flagella_of(heads)], float)


@MEASURES.add(LENGTH)
def midpiece_length(heads: Heads) -> Floats:
    """From the neck to where the flagellum narrows."""
    return np.array([each.midpiece_length for each in flagella_of(heads)], float)


@MEASURES.add(LENGTH)
def tail_length(heads: Heads) -> Floats:
    """From there to the tip."""
    return flagellum_length(heads) - midpiece_length(heads)


@MEASURES.add(LENGTH)
def midpiece_width(heads: Heads) -> Floats:
    """The median along the midpiece."""
    return np.array([each.midpiece_width for each in flagella_of(heads)], float)


@MEASURES.add(ANGLE)
def insertion_angle(heads: Heads) -> Floats:
    """Between the head's axis and the first half head length of the flagellum."""
    return np.array([each.insertion_angle for each in flagella_of(heads)], float)


@MEASURES.add(ANGLE)
def sharpest_bend(heads: Heads) -> Floats:
    """The largest turn of the flagellum, between chords of 0.3 head lengths."""
    return np.array([each.sharpest_bend for each in flagella_of(heads)], float)
