"""A small polar picture of the cytoplasm, whose grain tells one oocyte from another."""

import cv2
import numpy as np

from napari_gametes.oocyte.segment.membrane import Membrane
from napari_gametes.vision.arrays import Bytes
from napari_gametes.vision.geometry import ray_angles
from napari_gametes.vision.pixels import as_bytes, standardize
from napari_gametes.vision.pyramid import Pyramid

# All set by hand. Stored results depend on them.
CIRCLES = 12  # the rows of a texture
ANGLES = 64  # its columns, clockwise from 3 o'clock
_INNERMOST = 0.2  # of the way from the centre to the membrane
_OUTERMOST = 0.85  # clear of the membrane's own edge
_FINER = 2  # samples a side that are averaged into one, so that a shift of a pixel changes little
_TEXTURE_SD = 32  # grey levels; eight bits then hold 4 standard deviations on each side

_SHARES = np.linspace(_INNERMOST, _OUTERMOST, _FINER * CIRCLES)
_OFFSETS_Y = np.outer(_SHARES, np.sin(ray_angles(_FINER * ANGLES)))
_OFFSETS_X = np.outer(_SHARES, np.cos(ray_angles(_FINER * ANGLES)))


def texture_of(pyramid: Pyramid, membrane: Membrane) -> Bytes:
    """Read the cytoplasm along circles around a cell's centre.

    Parameters
    ----------
    pyramid : Pyramid
        The picture.
    membrane : Membrane
        The cell.

    Returns
    -------
    (CIRCLES, ANGLES) uint8 array
        Standardised, with the innermost circle first.
    """
    y = membrane.centre[0] + membrane.radius * _OFFSETS_Y
    x = membrane.centre[1] + membrane.radius * _OFFSETS_X
    step = membrane.radius * (_SHARES[1] - _SHARES[0])
    fine = pyramid.sample(y, x, step)
    averaged = cv2.resize(fine, (ANGLES, CIRCLES), interpolation=cv2.INTER_AREA)
    return as_bytes(standardize(averaged), _TEXTURE_SD)
