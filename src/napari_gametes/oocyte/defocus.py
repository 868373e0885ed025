"""Look at one oocyte in the planes of a stack: where it is, whether it is the same cell, and how sharp."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from napari_gametes.oocyte.segment.membrane import POLAR_RADII, Membrane, polar_view
from napari_gametes.oocyte.segment.ring import MEMBRANE_ROW, Ring
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.pixels import blur, standardize
from napari_gametes.vision.pyramid import Pyramid

# All are set by hand, on real and simulated cells with simulated defocus.
_PIXELS_A_RADIUS = 20  # of the pattern by which a cell is followed
_PATTERN_REACH = 26  # of those pixels, from its centre
_MOST_DRIFT = 10  # likewise
_PATTERN_BLUR = 1.0
_SLIDE_BLUR = 5.0  # what this leaves is uneven light
_DRIFT_STEPS = 5  # into which a pixel is divided; odd, so that one lies on its centre

_MARKINGS = POLAR_RADII < 1.35  # rows of the polar view: the cell and its zona, but little of a pipette or a well
_LEAST_WAVES = 3  # around a circle; fewer are the shading that the optics give every cell
_MOST_WAVES = 14  # more are lost to a slight defocus
_MARKING_BLURS = (1.0, 2.0, 4.0)  # rows; one view of a pair is blurred more, until it is as soft as the other
_TINY = 1e-12

_NOISE_BLUR = 1.2  # pixels of the ring
_MEMBRANE_ROWS = slice(MEMBRANE_ROW - 6, MEMBRANE_ROW + 2)  # little outside it, where the zona has its own focus


@dataclass(frozen=True, eq=False)
class Looks:
    """A cell in one plane, with enough of its looks to find it in the others.

    Attributes
    ----------
    membrane : Membrane
    pattern : (side, side) float32 array
        A coarse picture of it.
    """

    membrane: Membrane
    pattern: Floats

    @classmethod
    def in_plane(cls, pyramid: Pyramid, membrane: Membrane) -> Self:
        """Remember what lies at a membrane."""
        pattern = _coarse_view(pyramid, membrane)[_MOST_DRIFT:-_MOST_DRIFT, _MOST_DRIFT:-_MOST_DRIFT]
        return cls(membrane, pattern.copy())

    def ring_in(self, pyramid: Pyramid) -> Ring:
        """Lay the membrane over the cell in another plane, in which it may have drifted."""
        scores = cv2.matchTemplate(_coarse_view(pyramid, self.membrane), self.pattern, cv2.TM_CCORR)
        if not np.ptp(scores):
            return Ring(pyramid, self.membrane)
        finer = cv2.resize(scores, None, fx=_DRIFT_STEPS, fy=_DRIFT_STEPS, interpolation=cv2.INTER_LANCZOS4)
        peak = np.array(np.unravel_index(finer.argmax(), finer.shape))
        steps = (peak - (np.array(finer.shape) - 1) / 2) / _DRIFT_STEPS
        drift = steps * self.membrane.radius / _PIXELS_A_RADIUS
        return Ring(pyramid, replace(self.membrane, centre=self.membrane.centre + drift))


def _coarse_view(pyramid: Pyramid, membrane: Membrane) -> Floats:
    """Cut a square around a cell, without its fine detail and its uneven light."""
    step = membrane.radius / _PIXELS_A_RADIUS
    reach = _PATTERN_REACH + _MOST_DRIFT
    y, x = membrane.centre[:, None, None] + step * np.mgrid[-reach : reach + 1, -reach : reach + 1]
    view = standardize(pyramid.sample(y, x, step))
    return blur(view, _PATTERN_BLUR) - blur(view, _SLIDE_BLUR)


def likeness(first: Ring, second: Ring) -> float:
    """Correlate a cell's markings in two planes, whichever is the sharper.

    Different oocytes are often centred alike and of one size, so all that is the same right round is left out.

    Parameters
    ----------
    first, second : Ring
        With the same membrane, but for its drift.

    Returns
    -------
    float
        Up to 1. About 0 for two different cells.
    """
    here = _markings(first)
    there = _markings(second)
    return float(max((here @ there[0]).max(), (there @ here[0]).max()))


def _markings(ring: Ring) -> Floats:
    """Give a cell's markings under ever more blur, as a (blurs, values) array whose rows have a length of 1."""
    view = standardize(polar_view(ring.pyramid, ring.membrane.centre, ring.membrane.radius))
    markings = []
    for sigma in _MARKING_BLURS:
        waves = np.fft.rfft(blur(view, sigma)[_MARKINGS])[:, _LEAST_WAVES:_MOST_WAVES]
        # Every circle counts alike, or the membrane's would drown the rest.
        waves /= np.linalg.norm(waves, axis=1, keepdims=True) + _TINY
        markings.append(np.concatenate([waves.real, waves.imag]).ravel() / np.sqrt(len(waves)))
    return np.array(markings)


def fine_detail(ring: Ring) -> Floats:
    """Give the squared Laplacian of a ring, as a (ROWS, COLUMNS) float array. It can be compared between planes."""
    return np.square(cv2.Laplacian(blur(ring.strip, _NOISE_BLUR), cv2.CV_32F))


def membrane_sharpness(ring: Ring) -> float:
    """Measure the fine detail along a membrane."""
    return float(fine_detail(ring)[_MEMBRANE_ROWS].mean())
