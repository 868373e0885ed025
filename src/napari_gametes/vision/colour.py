"""Reduce a colour picture to the two channels that hold nearly all of its detail, whatever the lamp and the stain."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.pixels import luminance
from napari_gametes.vision.pyramid import Pyramid

_LUMINANCE = np.array([0.299, 0.587, 0.114])  # of red, green and blue, as in ITU-R BT.601
_COLOURS = len(_LUMINANCE)
_TINY = 1e-30  # keeps a division by a black picture's brightness finite
_BAND_ROWS = 16  # set by hand: so many rows of a large picture fit the processor's cache as floats

# Set by hand. The networks learned from channels that were made this way.
_GLANCE_SIDE = 200  # pixels, at most, of the reduced picture in which the colours are weighed
_DETAIL_SIGMA = 3  # of its pixels; what is smoother is the lighting
_LEAST_HUE = 0.15  # of the luminance's detail; less is noise and colour fringes


@dataclass(frozen=True)
class Channels:
    """A picture as the networks that find cells see it.

    Attributes
    ----------
    grey : Pyramid
        The luminance, in which cells are measured.
    strongest_first : tuple of Pyramid
        The luminance, and if the picture has a second dye, the hue in which that stands out.
    """

    grey: Pyramid
    strongest_first: tuple[Pyramid, ...]

    @classmethod
    def from_pixels(cls, pixels: Array) -> Self:
        """Take a (height, width) grey or (height, width, 3) RGB picture, of any bit depth."""
        grey = Pyramid(luminance(pixels))
        is_colour = pixels.ndim == 3 and pixels.shape[2] == _COLOURS
        if not is_colour or (pixels.dtype.kind == "f" and not np.isfinite(pixels).all()):
            return cls(grey, (grey,))
        if pixels.dtype not in (np.uint8, np.uint16):
            pixels = pixels.astype(np.float32)
        weights, strength = _strongest_hue(pixels)
        if strength < _LEAST_HUE:
            return cls(grey, (grey,))
        hue = Pyramid(_mixed(pixels, weights))
        return cls(grey, (hue, grey) if strength > 1 else (grey, hue))

    @property
    def shape(self) -> tuple[int, int]:
        """The picture's height and width."""
        return self.grey.shape

    def negative(self) -> "Channels":
        """Turn what the networks see into its negative. Cells are still measured in the picture as it is."""
        return Channels(self.grey, tuple(Pyramid(-pyramid.level(0)) for pyramid in self.strongest_first))

    def for_inputs(self, count: int) -> tuple[Pyramid, ...]:
        """Give what a network with so many input channels learned from. Any that are lacking count as blank."""
        return (self.grey,) if count == 1 else self.strongest_first


def _mixed(pixels: Array, weights: Floats) -> Floats:
    """Weigh the colours of each pixel, band by band: a whole picture in floats is slow to write and read."""
    mixed = np.empty(pixels.shape[:2], np.float32)
    for top in range(0, len(pixels), _BAND_ROWS):
        band = slice(top, top + _BAND_ROWS)
        cv2.transform(pixels[band].astype(np.float32, order="C"), weights[None], dst=mixed[band])
    return mixed


def _strongest_hue(pixels: Array) -> tuple[Floats, float]:
    """Find the mix of colours that shows most of what the luminance does not.

    A single dye under any lamp gives colours that all follow the luminance, and so has no such mix.

    Returns
    -------
    weights : (3,) float array
        Of red, green and blue.
    strength : float
        Its detail over that of the luminance, by their fourth powers, so that a few cells of another hue count.
    """
    while max(pixels.shape[:2]) > _GLANCE_SIDE and min(pixels.shape[:2]) > 1:
        even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
        pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    small = pixels.astype(np.float32)
    small /= max(cv2.norm(small, cv2.NORM_INF), _TINY)
    small -= cv2.GaussianBlur(small, (0, 0), _DETAIL_SIGMA)
    detail = np.ascontiguousarray(small.reshape(-1, _COLOURS).T)  # (colours, pixels): long rows are quick to sum
    covariance = np.vecdot(detail[:, None], detail).astype(float)
    grey_variance = _LUMINANCE @ covariance @ _LUMINANCE
    if grey_variance <= 0:
        return _LUMINANCE, 0.0

    # Take from each colour what the luminance predicts of it, and find the principal axis of the rest.
    slopes = covariance @ _LUMINANCE / grey_variance
    to_residual = np.eye(_COLOURS) - np.outer(slopes, _LUMINANCE)
    _, axes = np.linalg.eigh(to_residual @ covariance @ to_residual.T)
    axis = axes[:, -1] * np.sign(axes[np.abs(axes[:, -1]).argmax(), -1])  # an eigenvector's sign is arbitrary
    # Over the root of 3, a step in one direction of colour is as long as the same step in grey.
    weights = axis @ to_residual / np.sqrt(_COLOURS)
    squares = np.square(np.array([weights, _LUMINANCE], np.float32) @ detail, dtype=float)
    of_hue, of_grey = np.vecdot(squares, squares)
    return weights, float(of_hue / of_grey) ** 0.25
