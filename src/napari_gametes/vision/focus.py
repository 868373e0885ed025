"""Measure the drift, similarity and sharpness of a stack's planes, at a resolution that suits the objects' size."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.pixels import blur, standardize
from napari_gametes.vision.pyramid import Pyramid

# All are set by hand, on real and simulated sperm with simulated defocus. Lengths are in pixels of the reduced planes.
_COARSE_OBJECT_LENGTH = 12  # when planes are compared; small, so that a change of focus matters little
_COARSE_SIGMAS = (0.7, 1.4, 2.4, 4.0)  # the sharper plane of a pair is blurred until it matches the other
_ILLUMINATION_SIGMA = 6.0  # anything smoother is uneven illumination
_MAX_DRIFT = 6  # between two neighbouring planes
_DRIFT_STEPS = 9  # subpixel steps of the drift; odd, so that one is at the pixel's centre
_WINDOW = np.arange(-9, 10)  # around an object

_MAX_FINE_OBJECT_LENGTH = 32  # when sharpness is measured
_NOISE_SIGMA = 1.0
_SHARPNESS_SIGMA = 0.25  # object lengths, as the standard deviation of a Gaussian window
_BACKGROUND_QUANTILE = 0.25  # this fraction of a plane is assumed to show only noise
_BACKGROUND_STRIDE = 4  # between the pixels that are sampled for that quantile
_TINY = 1e-30  # keeps a ratio of two sharpnesses finite


@dataclass(frozen=True, eq=False)
class CoarsePlane:
    """A reduced plane, without fine detail or uneven illumination.

    Attributes
    ----------
    step : float
        The side of a reduced pixel, in original pixels.
    blurred : list of (height, width) float32 arrays
        The reduced plane with increasing blur.
    """

    step: float
    blurred: list[Floats]

    @classmethod
    def from_grey(cls, grey: Floats, object_length: float) -> "CoarsePlane":
        """Reduce a (height, width) plane whose objects are `object_length` pixels long."""
        step = _clip_step(grey, object_length / _COARSE_OBJECT_LENGTH)
        reduced = Pyramid(grey).reduced(step)
        detail = reduced - blur(reduced, _ILLUMINATION_SIGMA)
        return cls(step, [blur(detail, sigma) for sigma in _COARSE_SIGMAS])

    def drift_to(self, other: "CoarsePlane") -> Floats:
        """Return the (y, x) shift from this plane to another, in original pixels."""
        margin = _MAX_DRIFT
        padded = cv2.copyMakeBorder(other.blurred[1], margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=(0,))
        scores = cv2.matchTemplate(padded, self.blurred[1], cv2.TM_CCORR)
        if not np.ptp(scores):
            return np.zeros(2)
        finer = cv2.resize(scores, None, fx=_DRIFT_STEPS, fy=_DRIFT_STEPS, interpolation=cv2.INTER_LANCZOS4)
        peak = np.array(np.unravel_index(finer.argmax(), finer.shape))
        middle = (np.array(finer.shape) - 1) / 2
        return (peak - middle) / _DRIFT_STEPS * self.step

    def similarity_to(self, other: "CoarsePlane", points: Floats, drift: Floats) -> Floats:
        """Correlate the surroundings of some points with those in another plane, allowing for a difference in blur.

        Parameters
        ----------
        other : CoarsePlane
            A plane of the same size.
        points : (points, 2) float array
            As (y, x), in original pixels of this plane.
        drift : (2,) float array
            From `drift_to`.

        Returns
        -------
        (points,) float array
            The absolute correlation, because an unstained object's contrast inverts as the focus passes through it.
        """
        own_windows = self._windows(points)
        other_windows = other._windows(points + drift)
        products = np.concatenate([np.vecdot(own_windows, other_windows[0]), np.vecdot(other_windows, own_windows[0])])
        return np.abs(products).max(axis=0) / len(_WINDOW) ** 2

    def _windows(self, points: Floats) -> Floats:
        """Return the standardised (blurs, points, pixels) windows around (points, 2) points."""
        y, x = _to_reduced_coordinates(points, self.step).T
        rows = y[:, None] + np.repeat(_WINDOW, len(_WINDOW))
        columns = x[:, None] + np.tile(_WINDOW, len(_WINDOW))
        return np.array(
            [standardize(Pyramid(image).sample(rows, columns, step=1), each=True) for image in self.blurred]
        )


def sharpness_at(grey: Floats, points: Floats, object_length: float) -> Floats:
    """Return the (points,) sharpness of a (height, width) plane around (points, 2) points, given as (y, x).

    Sharpness is the mean squared Laplacian minus that of the noise. It is positive, and comparable between the planes
    of one stack. `object_length` is in pixels.
    """
    step = _clip_step(grey, object_length / _MAX_FINE_OBJECT_LENGTH)
    detail: Array = cv2.Laplacian(blur(Pyramid(grey).reduced(step), _NOISE_SIGMA), cv2.CV_32F)
    energy = blur(np.square(detail), _SHARPNESS_SIGMA * object_length / step)
    y, x = _to_reduced_coordinates(points, step).T
    at_points = Pyramid(energy).sample(y[:, None], x[:, None], step=1)[:, 0].astype(float)
    background = np.quantile(energy[::_BACKGROUND_STRIDE, ::_BACKGROUND_STRIDE], _BACKGROUND_QUANTILE)
    return np.maximum(at_points - background, _TINY)


def _clip_step(grey: Floats, wanted: float) -> float:
    """Limit a reduction step, so that the plane is neither enlarged nor reduced to nothing."""
    return float(np.clip(wanted, 1, min(grey.shape)))


def _to_reduced_coordinates(points: Floats, step: float) -> Floats:
    """Convert (points, 2) coordinates to a reduced plane's. The half pixels convert between centres and corners."""
    return (points + 0.5) / step - 0.5
