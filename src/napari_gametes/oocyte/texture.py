"""A small polar image of the cytoplasm, whose granules distinguish one oocyte from another."""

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
_OVERSAMPLING = 2  # samples per side that are averaged into one, so that a shift of a pixel changes little
_TEXTURE_SD = 32  # grey levels; eight bits then hold 4 standard deviations on each side

_CIRCLE_RADII = np.linspace(_INNERMOST, _OUTERMOST, _OVERSAMPLING * CIRCLES)
_OFFSETS_Y = np.outer(_CIRCLE_RADII, np.sin(ray_angles(_OVERSAMPLING * ANGLES)))
_OFFSETS_X = np.outer(_CIRCLE_RADII, np.cos(ray_angles(_OVERSAMPLING * ANGLES)))


def sample_texture(pyramid: Pyramid, membrane: Membrane) -> Bytes:
    """Sample the cytoplasm on concentric circles, as a standardised (CIRCLES, ANGLES) uint8 array, innermost first."""
    y = membrane.centre[0] + membrane.radius * _OFFSETS_Y
    x = membrane.centre[1] + membrane.radius * _OFFSETS_X
    step = membrane.radius * (_CIRCLE_RADII[1] - _CIRCLE_RADII[0])
    fine = pyramid.sample(y, x, step)
    averaged = cv2.resize(fine, (ANGLES, CIRCLES), interpolation=cv2.INTER_AREA)
    return as_bytes(standardize(averaged), _TEXTURE_SD)
