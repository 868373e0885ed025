"""A picture as its file knew it: colour or channels, focal planes, time and calibration."""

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
    """One place on the slide at one time.

    Attributes
    ----------
    planes : sequence of (height, width) or (height, width, channels) arrays
        The focal planes, with the file's own values. A file's planes are read when they are asked for.
    channels : tuple of str
        What the last axis holds: `GREY`, `COLOUR`, or the name of each channel.
    finding_channel : int or None
        The channel in which cells are found. None for the luminance of a grey or colour picture.
    pixel_size, plane_spacing : float or None
        In µm, where known.
    time_s : float or None
        Seconds since the first picture of its time series, where known.
    frames : sequence of int
        Each plane's number in the file, which is the tables' `frame`.
    video : int or None
        A number that the pictures of one time series share, at one place of one file. None without a time axis.
    remark : str
        What was done to read it that a user should know, or what was left out, as a sentence.
    pixel_aspect : float
        The width over the height of the file's pixels. The planes are stretched already, so theirs are square.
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
        """Make a picture of one plane.

        Parameters
        ----------
        image : (height, width), (height, width, 3) or (height, width, 4) array_like
            Grey, RGB or RGBA, of any bit depth. Transparency is dropped.
        pixel_size : float, optional
            In µm.

        Returns
        -------
        Picture
        """
        pixels = _checked(image)
        if pixels.ndim == 3 and pixels.shape[2] >= len(COLOUR):
            return cls([pixels[..., : len(COLOUR)]], COLOUR, pixel_size=pixel_size)
        return cls([pixels if pixels.ndim == 2 else pixels[..., 0]], GREY, pixel_size=pixel_size)

    def grey(self, plane: int = 0) -> Floats:
        """Give what cells are found in: the chosen channel, or the luminance.

        Parameters
        ----------
        plane : int
            The focal plane.

        Returns
        -------
        (height, width) float32 array
        """
        return luminance(self.for_finding(plane))

    def for_finding(self, plane: int = 0) -> Array:
        """Give a plane's chosen channel, or else all its colours, as a (height, width[, 3]) array."""
        pixels = self.planes[plane]
        return _checked(pixels if self.finding_channel is None else pixels[..., self.finding_channel])


def to_grey(image: ArrayLike) -> Floats:
    """Check a user's image, and reduce it to luminance.

    Parameters
    ----------
    image : (height, width), (height, width, 3) or (height, width, 4) array_like
        Grey, RGB or RGBA.

    Returns
    -------
    (height, width) float32 array
        In the image's own units. Nothing later depends on its gain or offset.
    """
    return luminance(_checked(image))


def check_size(height: int, width: int) -> None:
    """Refuse a picture that is past the limits, before any memory is spent on it."""
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise InputError(
            f"The image is {width} x {height} pixels; the limit is {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} pixels a side. Cut it into tiles."
        )
    if min(height, width) < MIN_SIDE:
        raise InputError(f"The image is {width} x {height} pixels, too small to hold a cell.")


def _checked(image: ArrayLike) -> Array:
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise InputError(f"Expected an array of pixel values, not {pixels.dtype}.")
    is_one_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 2, 3, 4))
    if not is_one_picture:
        raise InputError(f"Expected one grey or RGB image, not shape {pixels.shape}. Pass a stack frame by frame.")
    check_size(*pixels.shape[:2])
    return pixels
