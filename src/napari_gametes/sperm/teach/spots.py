"""A filter that is fitted to the marked heads alone. It owes nothing to the networks, so it sees what they miss."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from napari_gametes.learning.detector import local_contrast
from napari_gametes.vision.arrays import Floats, Integers
from napari_gametes.vision.colour import Channels

# Stored finders were fitted with these numbers. All are set by hand, and lengths are in pixels of the reduced picture.
HEAD_PIXELS = 8
_SIGMAS = (0.8, 1.3, 2.0, 3.2, 5.0)
_TEXTURE_SIGMA = 2.0
_MAP_SIGMA = 0.7
_PEAK_WINDOW = 5
_LEAST_LOGIT = -4.5  # of a peak that is worth tracing
_MOST_PEAKS = 3000
FEATURES = 6 * len(_SIGMAS)


@dataclass(frozen=True)
class Reduced:
    """A picture at the scale that the filter works at.

    Attributes
    ----------
    image : (height, width) float32 array
        Its local contrast.
    step : float
        Its pixels' side, in those of the full picture.
    """

    image: Floats
    step: float

    @classmethod
    def from_channels(cls, channels: Channels, head_length: float) -> "Reduced":
        """Reduce a picture whose heads are so many pixels long."""
        step = head_length / HEAD_PIXELS
        return cls(local_contrast([channels.strongest_first[0].reduced(step)])[0], step)

    def from_full(self, points: Floats) -> Floats:
        """Take (points, 2) places in the full picture to this one."""
        return (points + 0.5) / self.step - 0.5

    def to_full(self, points: Floats) -> Floats:
        """Take (points, 2) places in this picture to the full one."""
        return (points + 0.5) * self.step - 0.5

    def nearest_pixels(self, points: Floats) -> Integers:
        """Give the (points, 2) row and column here of some places in the full picture."""
        return np.clip(np.rint(self.from_full(points)).astype(int), 0, np.array(self.image.shape) - 1)

    def features(self) -> Iterator[Floats]:
        """Give `FEATURES` (height, width) maps, one at a time. None depends on which way a head points."""
        sharper = self.image
        for sigma in _SIGMAS:
            smooth = np.asarray(cv2.GaussianBlur(self.image, (0, 0), sigma), np.float32)
            slope_y, slope_x = _slopes(smooth, sigma)
            bend_yy, bend_yx = _slopes(slope_y, sigma)
            _, bend_xx = _slopes(slope_x, sigma)
            yield smooth
            yield np.abs(smooth)
            yield bend_yy + bend_xx  # a blob
            yield np.hypot((bend_yy - bend_xx) / 2, bend_yx)  # a ridge
            yield np.hypot(slope_y, slope_x)  # an edge
            yield np.asarray(cv2.GaussianBlur(np.abs(sharper - smooth), (0, 0), _TEXTURE_SIGMA), np.float32)
            sharper = smooth

    def features_at(self, pixels: Integers) -> Floats:
        """Give the (pixels, FEATURES) values at some (pixels, 2) rows and columns."""
        return np.column_stack([each[*pixels.T] for each in self.features()])


@dataclass(frozen=True)
class SpotMap:
    """The filter's answer to a `reduced` picture: the (height, width) `logits` that a pixel is a head's middle."""

    reduced: Reduced
    logits: Floats

    @classmethod
    def from_filter(cls, reduced: Reduced, coefficients: Floats) -> "SpotMap":
        """Apply a filter's (FEATURES + 1,) coefficients, of which the last is the intercept."""
        *slopes, intercept = coefficients.astype(np.float32)
        logits = np.full(reduced.image.shape, intercept)
        for slope, feature in zip(slopes, reduced.features(), strict=True):
            logits += slope * feature
        return cls(reduced, np.asarray(cv2.GaussianBlur(logits, (0, 0), _MAP_SIGMA), np.float32))

    def peaks(self) -> Floats:
        """Give the (peaks, 2) places in the full picture that may be heads, the likeliest first."""
        is_highest = self.logits == cv2.dilate(self.logits, np.ones((_PEAK_WINDOW, _PEAK_WINDOW), np.uint8))
        pixels = np.argwhere(is_highest & (self.logits > _LEAST_LOGIT))
        best_first = np.argsort(-self.logits[*pixels.T], kind="stable")
        return self.reduced.to_full(pixels[best_first[:_MOST_PEAKS]].astype(float))

    def near(self, points: Floats) -> Floats:
        """Give the (points,) highest logit within a pixel of some (points, 2) places in the full picture."""
        widened = np.asarray(cv2.dilate(self.logits, np.ones((3, 3), np.uint8)), float)
        return widened[*self.reduced.nearest_pixels(points).T]


def _slopes(image: Floats, sigma: float) -> tuple[Floats, Floats]:
    """Give an image's rise over `sigma` pixels, along y and along x."""
    along_y = cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=1, scale=sigma / 2)
    along_x = cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=1, scale=sigma / 2)
    return np.asarray(along_y, np.float32), np.asarray(along_x, np.float32)
