"""A cell's membrane, the polar view in which it is traced, and the texture of the cytoplasm inside it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from napari_gametes.vision.arrays import Bytes, Floats
from napari_gametes.vision.geometry import area_and_centre, length_of, radii_of, ray_angles, star_polygon, unit_vector
from napari_gametes.vision.pixels import as_bytes, standardize
from napari_gametes.vision.pyramid import Pyramid

WHOLE = "whole"
VERTICES = 288  # of a membrane's outline: one every 1.25°
_NEIGHBOUR_OFFSET = 0.3  # a neighbour's centre lies this many of the smaller cell's radii outside the larger cell

# The membrane network was trained on this view, so these change only with its weights.
POLAR_ANGLES = 128
POLAR_RADII = np.linspace(0.2, 1.8, 64)  # in radii of the cell
_ROWS_PER_RADIUS = 40  # follows from POLAR_RADII
_NEAR_ROWS = 40  # out to 1.2 radii
_MIN_CONTRAST_FRACTION = 0.2  # of the whole view's contrast, which limits how far a featureless cell is amplified

_DIRECTIONS = unit_vector(ray_angles(POLAR_ANGLES))
_POLAR_Y = np.outer(POLAR_RADII, _DIRECTIONS[:, 0]).astype(np.float32)
_POLAR_X = np.outer(POLAR_RADII, _DIRECTIONS[:, 1]).astype(np.float32)

# For the texture. All are set by hand, and stored results depend on them.
CIRCLES = 12  # the rows of a texture
ANGLES = 64  # its columns, clockwise from 3 o'clock
_INNERMOST = 0.2  # of the way from the centre to the membrane
_OUTERMOST = 0.85  # clear of the membrane's own edge
_OVERSAMPLING = 2  # samples per side that are averaged into one, so that a shift of a pixel changes little
_TEXTURE_SD = 32  # grey levels; eight bits then hold 4 standard deviations on each side

_CIRCLE_RADII = np.linspace(_INNERMOST, _OUTERMOST, _OVERSAMPLING * CIRCLES)
_OFFSETS_Y = np.outer(_CIRCLE_RADII, np.sin(ray_angles(_OVERSAMPLING * ANGLES)))
_OFFSETS_X = np.outer(_CIRCLE_RADII, np.cos(ray_angles(_OVERSAMPLING * ANGLES)))


@dataclass(frozen=True)
class Membrane:
    """A cell's outline, as distances from its centroid at even angles.

    Attributes
    ----------
    centre : (2,) float array
        The centroid, as (y, x).
    radii : (VERTICES,) float array
        In pixels, clockwise from 3 o'clock.
    confidence : float
        The probability that the outline encloses cytoplasm. It is 1 if no network was run.
    kind : str
        One of the kind network's `KINDS`. It is `WHOLE` if no network was run.
    """

    centre: Floats
    radii: Floats
    confidence: float = 1.0
    kind: str = WHOLE

    @classmethod
    def from_outline(cls, outline: Floats, confidence: float = 1.0) -> Self:
        """Make the membrane that passes through a (vertices, 2) outline of (y, x), with any number of vertices."""
        _, centre = area_and_centre(outline)
        return cls(centre, radii_of(outline, centre, VERTICES), confidence)

    @cached_property
    def outline(self) -> Floats:
        """(VERTICES, 2) float array: the polygon, as (y, x)."""
        return star_polygon(self.centre, self.radii)

    @cached_property
    def radius(self) -> float:
        """The radius of the circle with the same area."""
        return float(np.sqrt(self.radii @ self.radii / len(self.radii)))


def overlaps_any(membrane: Membrane, others: Iterable[Membrane]) -> bool:
    """Return whether a membrane overlaps any of the others by more than neighbouring cells can."""
    for other in others:
        smaller, larger = sorted([membrane.radius, other.radius])
        if length_of(membrane.centre - other.centre) < larger + _NEIGHBOUR_OFFSET * smaller:
            return True
    return False


def polar_view(pyramid: Pyramid, centre: Floats, radius: float) -> Floats:
    """Sample an image around a circle, as a (64, POLAR_ANGLES) array with one row for each of `POLAR_RADII`.

    The `centre` is (y, x), and the `radius` is in pixels.
    """
    y = _POLAR_Y * np.float32(radius) + np.float32(centre[0])
    x = _POLAR_X * np.float32(radius) + np.float32(centre[1])
    return pyramid.sample(y, x, radius / _ROWS_PER_RADIUS)


def network_view(polar: Floats) -> Floats:
    """Normalise a (64, POLAR_ANGLES) polar view for the membrane network.

    The contrast is measured in and near the cell, so that a bright well further out does not dominate it.
    """
    centred = polar - cv2.mean(polar[:_NEAR_ROWS])[0]
    _, near_sd = cv2.meanStdDev(centred[:_NEAR_ROWS])
    _, whole_sd = cv2.meanStdDev(centred)
    contrast = max(near_sd.item(), _MIN_CONTRAST_FRACTION * whole_sd.item())
    if contrast == 0:
        return standardize(polar)
    return _arcsinh(centred / contrast)


def _arcsinh(values: Floats) -> Floats:
    """Return the inverse hyperbolic sine by its formula, which is several times as fast as `np.arcsinh`."""
    sizes = np.abs(values)
    return np.copysign(np.log(sizes + np.sqrt(sizes * sizes + 1)), values)


def sample_texture(pyramid: Pyramid, membrane: Membrane) -> Bytes:
    """Sample the cytoplasm on concentric circles, as a standardised (CIRCLES, ANGLES) uint8 array, innermost first."""
    y = membrane.centre[0] + membrane.radius * _OFFSETS_Y
    x = membrane.centre[1] + membrane.radius * _OFFSETS_X
    step = membrane.radius * (_CIRCLE_RADII[1] - _CIRCLE_RADII[0])
    fine = pyramid.sample(y, x, step)
    averaged = cv2.resize(fine, (ANGLES, CIRCLES), interpolation=cv2.INTER_AREA)
    return as_bytes(standardize(averaged), _TEXTURE_SD)
