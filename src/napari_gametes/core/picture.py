"""An image with its metadata: colours or channels, focal planes, time and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_gametes.core.errors import InputError
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.pixels import luminance
from napari_gametes.vision.pyramid import MAX_SIDE

MAX_PIXELS = 120_000_000  # takes about 2 GB to analyse
MIN_SIDE = 8  # pixels; the networks' coarsest stride

GREY = ("grey",)
COLOUR = ("red", "green", "blue")


@dataclass(frozen=True, eq=False)
class Picture:
    """The image of one position at one time point, with its focal planes and metadata.

    Attributes
    ----------
    planes : sequence of (height, width) or (height, width, channels) arrays
        The focal planes, with the file's original values. The planes of a stack are read on demand.
    channels : tuple of str
        The names along the last axis: `GREY`, `COLOUR`, or one name per channel.
    finding_channel : int or None
        The channel in which cells are detected. None means the luminance of a grey or colour image.
    pixel_size, plane_spacing : float or None
        The side of a pixel and the distance between focal planes in µm, if known.
    time_s : float or None
        Seconds since the start of its time series, if known.
    frames : sequence of int
        Each plane's frame number in the file, as in the tables' `frame` column.
    video : int or None
        The number of its time series within the file (one per position). None if there is no time axis.
    remark : str
        A note for the user on how the image was read, or on what was left out.
    pixel_aspect : float
        Width divided by height of the file's pixels. The planes are already resampled to square pixels.
    """

    planes: Sequence[Array]
    channels: tuple[str, ...] = GREY
    finding_channel: int | None = None
    pixel_size: float | None = None
    plane_spacing: float | None = None
    time_s: float | None = None
    frames: Sequence[int] = (0,)
    video: int | None = None
    remark: str = ""
    pixel_aspect: float = 1.0

    @classmethod
    def from_array(cls, image: ArrayLike, pixel_size: float | None = None) -> "Picture":
        """Wrap an array as a single-plane `Picture`.

        Parameters
        ----------
        image : (height, width), (height, width, 3) or (height, width, 4) array_like
            Grey, RGB or RGBA, of any bit depth. Transparency is dropped.
        pixel_size : float, optional
            The side of a pixel in µm.
        """
        pixels = _check_image(image)
        if pixels.ndim == 3 and pixels.shape[2] >= len(COLOUR):
            return cls([pixels[..., : len(COLOUR)]], COLOUR, pixel_size=pixel_size)
        return cls([pixels if pixels.ndim == 2 else pixels[..., 0]], GREY, pixel_size=pixel_size)

    def grey(self, plane: int = 0) -> Floats:
        """Return the (height, width) float32 image in which cells are detected: the chosen channel or the luminance."""
        return luminance(self.for_finding(plane))

    def for_finding(self, plane: int = 0) -> Array:
        """Return a plane's chosen channel, or else all its colours, as a (height, width[, 3]) array."""
        pixels = self.planes[plane]
        return _check_image(pixels if self.finding_channel is None else pixels[..., self.finding_channel])


def to_grey(image: ArrayLike) -> Floats:
    """Validate a grey, RGB or RGBA image, and return its (height, width) float32 luminance.

    The values keep the image's own units, because no later step depends on gain or offset.
    """
    return luminance(_check_image(image))


def check_size(height: int, width: int) -> None:
    """Reject an image that is outside the size limits, before any memory is allocated for it."""
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise InputError(
            f"The image is {width} x {height} pixels; the limit is {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} pixels a side. Split it into tiles."
        )
    if min(height, width) < MIN_SIDE:
        raise InputError(f"The image is {width} x {height} pixels, too small to hold a cell.")


def _check_image(image: ArrayLike) -> Array:
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise InputError(f"Expected an array of pixel values, not {pixels.dtype}.")
    is_single_image = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 2, 3, 4))
    if not is_single_image:
        raise InputError(f"Expected one grey or RGB image, not shape {pixels.shape}. Pass a stack frame by frame.")
    check_size(*pixels.shape[:2])
    return pixels
