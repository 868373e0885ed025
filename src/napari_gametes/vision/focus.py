"""Compare the planes of a stack on a grid that suits the size of its objects: their drift, likeness and sharpness."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.pixels import blur, standardize
from napari_gametes.vision.pyramid import Pyramid

# All are set by hand, on real and simulated sperm with simulated defocus. Lengths are in pixels of the reduced planes.
_COARSE_OBJECT = 12  # an object's length where planes are compared, so that a change of focus matters little
_COARSE_BLURS = (0.7, 1.4, 2.4, 4.0)  # one plane of a pair is blurred more, until it is as soft as the other
_SLIDE_BLUR = 6.0  # what this leaves is uneven light
_MOST_DRIFT = 6  # between two neighbouring planes
_DRIFT_STEPS = 9  # into which a pixel is divided for the drift; odd, so that one lies on its centre
_WINDOW = np.arange(-9, 10)  # around an object

_FINE_OBJECT = 32  # the most that an object is long where sharpness is measured
_NOISE_BLUR = 1.0
_SHARPNESS_REACH = 0.25  # object lengths, as the standard deviation of a Gaussian window
_SLIDE_SHARE = 0.25  # of a plane is taken to show nothing but noise
_SLIDE_STRIDE = 4  # between the pixels that are asked for it
_TINY = 1e-30  # keeps a ratio of two sharpnesses finite


@dataclass(frozen=True, eq=False)
class CoarsePlane:
    """A plane without its fine detail and its uneven light.

    Attributes
    ----------
    step : float
        The side of its pixels, in the plane's own.
    softer : list of (height, width) float32 arrays
        The plane under ever more blur.
    """

    step: float
    softer: list[Floats]

    @classmethod
    def from_grey(cls, grey: Floats, object_length: float) -> "CoarsePlane":
        """Reduce a (height, width) plane whose objects are so many pixels long."""
        step = _step_for(grey, object_length / _COARSE_OBJECT)
        reduced = Pyramid(grey).reduced(step)
        relief = reduced - blur(reduced, _SLIDE_BLUR)
        return cls(step, [blur(relief, sigma) for sigma in _COARSE_BLURS])

    def drift_to(self, other: "CoarsePlane") -> Floats:
        """Find the (y, x) by which the field has moved in another plane, in the planes' own pixels."""
        margin = _MOST_DRIFT
        padded = cv2.copyMakeBorder(other.softer[1], margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=(0,))
        scores = cv2.matchTemplate(padded, self.softer[1], cv2.TM_CCORR)
        if not np.ptp(scores):
            return np.zeros(2)
        finer = cv2.resize(scores, None, fx=_DRIFT_STEPS, fy=_DRIFT_STEPS, interpolation=cv2.INTER_LANCZOS4)
        peak = np.array(np.unravel_index(finer.argmax(), finer.shape))
        middle = (np.array(finer.shape) - 1) / 2
        return (peak - middle) / _DRIFT_STEPS * self.step

    def likeness_to(self, other: "CoarsePlane", points: Floats, drift: Floats) -> Floats:
        """Correlate what lies around some points with what lies there in another plane, whichever is the sharper.

        Parameters
        ----------
        other : CoarsePlane
            Of the same size.
        points : (points, 2) float array
            As (y, x), in this plane's own pixels.
        drift : (2,) float array
            From `drift_to`.

        Returns
        -------
        (points,) float array
            From 0 to 1. The sign is dropped, since an unstained object's contrast turns over as the focus passes it.
        """
        here = self._windows(points)
        there = other._windows(points + drift)
        products = np.concatenate([np.vecdot(here, there[0]), np.vecdot(there, here[0])])
        return np.abs(products).max(axis=0) / len(_WINDOW) ** 2

    def _windows(self, points: Floats) -> Floats:
        """Give the standardised (blurs, points, pixels) surroundings of (points, 2) places."""
        y, x = _reduced_places(points, self.step).T
        rows = y[:, None] + np.repeat(_WINDOW, len(_WINDOW))
        columns = x[:, None] + np.tile(_WINDOW, len(_WINDOW))
        return np.array([standardize(Pyramid(image).sample(rows, columns, step=1), each=True) for image in self.softer])


def sharpness_at(grey: Floats, points: Floats, object_length: float) -> Floats:
    """Measure the fine detail around some points, as the mean squared Laplacian less that of the noise.

    Parameters
    ----------
    grey : (height, width) float32 array
        One plane.
    points : (points, 2) float array
        As (y, x).
    object_length : float
        In pixels.

    Returns
    -------
    (points,) float array
        Above 0. It can be compared between the planes of one stack.
    """
    step = _step_for(grey, object_length / _FINE_OBJECT)
    detail: Array = cv2.Laplacian(blur(Pyramid(grey).reduced(step), _NOISE_BLUR), cv2.CV_32F)
    energy = blur(np.square(detail), _SHARPNESS_REACH * object_length / step)
    y, x = _reduced_places(points, step).T
    at_points = Pyramid(energy).sample(y[:, None], x[:, None], step=1)[:, 0].astype(float)
    bare_slide = np.quantile(energy[::_SLIDE_STRIDE, ::_SLIDE_STRIDE], _SLIDE_SHARE)
    return np.maximum(at_points - bare_slide, _TINY)


def _step_for(grey: Floats, wanted: float) -> float:
    """Keep a reduction from enlarging a plane, and from leaving nothing of it."""
    return float(np.clip(wanted, 1, min(grey.shape)))


def _reduced_places(points: Floats, step: float) -> Floats:
    """Give (points, 2) places in a reduced plane. The half pixels convert between pixels' centres and corners."""
    return (points + 0.5) / step - 0.5
