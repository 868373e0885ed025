"""Reduce a colour image to the two channels that hold nearly all of its detail, for any lamp and stain."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.lit_field import LitField
from napari_gametes.vision.pixels import luminance
from napari_gametes.vision.pyramid import Pyramid

_LUMINANCE = np.array([0.299, 0.587, 0.114])  # of red, green and blue, as in ITU-R BT.601
_COLOURS = len(_LUMINANCE)
_TINY = 1e-30  # avoids a division by zero in a black image
_BAND_ROWS = 16  # set by hand: this many rows of a large image fit in the CPU cache as floats

# Set by hand. The networks were trained on channels that were made this way.
_MAX_THUMBNAIL_SIDE = 200  # pixels; the colour weights are fitted on a thumbnail of this size or less
_DETAIL_SIGMA = 3  # thumbnail pixels; anything smoother is illumination
_MIN_HUE_STRENGTH = 0.15  # relative to the luminance's detail; less is noise and colour fringes


@dataclass(frozen=True)
class Channels:
    """An image in the form that the detection networks take.

    Attributes
    ----------
    grey : Pyramid
        The luminance, in which cells are measured.
    strongest_first : tuple of Pyramid
        The luminance and, if there is a second dye, the hue that shows it best. The one with more detail is first.
    pixels : (height, width) or (height, width, 3) array, optional
        The image that they were computed from.
    """

    grey: Pyramid
    strongest_first: tuple[Pyramid, ...]
    pixels: Array | None = None

    @classmethod
    def from_pixels(cls, pixels: Array) -> Self:
        """Compute the channels of a (height, width) grey or (height, width, 3) RGB image, of any bit depth."""
        grey = Pyramid(luminance(pixels))
        is_colour = pixels.ndim == 3 and pixels.shape[2] == _COLOURS
        if not is_colour or (pixels.dtype.kind == "f" and not np.isfinite(pixels).all()):
            return cls(grey, (grey,))
        if pixels.dtype not in (np.uint8, np.uint16):
            pixels = pixels.astype(np.float32)
        weights, strength = _strongest_hue(pixels)
        if strength < _MIN_HUE_STRENGTH:
            return cls(grey, (grey,), pixels)
        hue = Pyramid(_mix_colours(pixels, weights))
        return cls(grey, (hue, grey) if strength > 1 else (grey, hue), pixels)

    @cached_property
    def lit_field(self) -> LitField:
        """The part of the image that shows the sample."""
        return LitField.find(self.grey.level(0))

    @property
    def shape(self) -> tuple[int, int]:
        """The image's height and width."""
        return self.grey.shape

    def filled(self) -> "Channels":
        """Return a copy in which the background goes on beyond the `lit_field`."""
        return self if self.lit_field.is_whole else self._filled

    @cached_property
    def _filled(self) -> "Channels":
        filled = {each: Pyramid(self.lit_field.fill(each.level(0))) for each in {self.grey, *self.strongest_first}}
        return Channels(filled[self.grey], tuple(filled[each] for each in self.strongest_first), self.pixels)

    def with_gamma(self, gamma: float) -> "Channels":
        """Return the `filled` channels of the image with each of its colours raised to a power."""
        pixels = np.maximum(self.grey.level(0) if self.pixels is None else self.pixels, 0, dtype=np.float32)
        return Channels.from_pixels(cv2.pow(pixels / max(pixels.max(), _TINY), gamma)).filled()

    def negative(self) -> "Channels":
        """Return a copy with the networks' input inverted. Cells are still measured in the original image."""
        return Channels(self.grey, tuple(Pyramid(-pyramid.level(0)) for pyramid in self.strongest_first))

    def middle(self, side: int) -> "Channels":
        """Return the middle of the image, at most `side` pixels each way."""
        window = tuple(slice(max(0, (size - side) // 2), (size + side) // 2) for size in self.shape)
        cropped = {each: Pyramid(each.level(0)[window]) for each in {self.grey, *self.strongest_first}}
        return Channels(cropped[self.grey], tuple(cropped[each] for each in self.strongest_first))

    def for_inputs(self, count: int) -> tuple[Pyramid, ...]:
        """Return the input for a network with `count` channels. The network treats any missing channel as blank."""
        return (self.grey,) if count == 1 else self.strongest_first


def _mix_colours(pixels: Array, weights: Floats) -> Floats:
    """Return the weighted sum of each pixel's colours. Bands of rows are faster than a float copy of the image."""
    mixed = np.empty(pixels.shape[:2], np.float32)
    for top in range(0, len(pixels), _BAND_ROWS):
        band = slice(top, top + _BAND_ROWS)
        cv2.transform(pixels[band].astype(np.float32, order="C"), weights[None], dst=mixed[band])
    return mixed


def _strongest_hue(pixels: Array) -> tuple[Floats, float]:
    """Find the mix of colours with the most detail that the luminance lacks.

    With a single dye, under any lamp, all colours follow the luminance, so there is no such mix.

    Returns
    -------
    weights : (3,) float array
        The weights of red, green and blue.
    strength : float
        The mix's detail relative to the luminance's. It uses fourth powers, so that a few cells of another hue count.
    """
    while max(pixels.shape[:2]) > _MAX_THUMBNAIL_SIDE and min(pixels.shape[:2]) > 1:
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

    # Subtract the part of each colour that the luminance predicts, and find the residual's principal axis.
    slopes = covariance @ _LUMINANCE / grey_variance
    to_residual = np.eye(_COLOURS) - np.outer(slopes, _LUMINANCE)
    _, axes = np.linalg.eigh(to_residual @ covariance @ to_residual.T)
    axis = axes[:, -1] * np.sign(axes[np.abs(axes[:, -1]).argmax(), -1])  # an eigenvector's sign is arbitrary
    # Dividing by the root of 3 makes a step in one colour direction as long as the same step in grey.
    weights = axis @ to_residual / np.sqrt(_COLOURS)
    squares = np.square(np.array([weights, _LUMINANCE], np.float32) @ detail, dtype=float)
    hue_moment, grey_moment = np.vecdot(squares, squares)
    return weights, float(hue_moment / grey_moment) ** 0.25
