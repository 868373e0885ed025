"""What is known of a frame apart from its cells, above all its identity: the name of its content."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from napari_gametes.core.picture import Picture
from napari_gametes.vision.arrays import Array

_IDENTITY_LENGTH = 24  # hexadecimal digits
_GLANCE_STEP = 16  # every so many rows tell at once that most colour pictures are not grey


@dataclass(frozen=True)
class FrameMetadata:
    """One frame of a file, as it was read.

    Attributes
    ----------
    content_hash : str
        From `content_hash_of`. Corrections belong to it. A frame whose pixels are not known has a `provisional_hash`.
    shape : tuple of int
        Its height and width.
    view : int
        The frames of a file that share this number are one focal stack, and hold each of its cells once.
    pixel_size : float or None
        In µm, as its file states it.
    video : int or None
        The frames of a file that share this number are one time series.
    remark : str
        What was done to read it that a user should know.
    pixel_aspect : float
        The width over the height of its file's pixels. It was stretched to square ones, and its mask is not.
    own_size : float or None
        The usual size of its cells, in pixels, where it has enough of them to tell.
    is_sparse : bool
        Whether it was searched for cells and had too few, and so may borrow their size.
    hinted_sizes : tuple of float
        At which it was then searched again.
    former_hashes : tuple of str
        Under which these results knew the same picture before.
    """

    content_hash: str
    shape: tuple[int, int]
    view: int
    pixel_size: float | None = None
    video: int | None = None
    remark: str = ""
    pixel_aspect: float = 1.0
    own_size: float | None = None
    is_sparse: bool = False
    hinted_sizes: tuple[float, ...] = ()
    former_hashes: tuple[str, ...] = ()

    @classmethod
    def from_picture(cls, picture: Picture, plane: int, with_hash: bool = True) -> "FrameMetadata":
        """Describe one plane of a picture, as a view of its own."""
        pixels = picture.planes[plane]
        height, width = pixels.shape[:2]
        return cls(
            content_hash=content_hash_of(pixels) if with_hash else "",
            shape=(height, width),
            view=picture.frames[plane],
            pixel_size=picture.pixel_size,
            video=picture.video,
            remark=picture.remark,
            pixel_aspect=picture.pixel_aspect,
        )


def content_hash_of(pixels: Array) -> str:
    """Name a picture by its content, whatever its file is called and however it is compressed without loss.

    Parameters
    ----------
    pixels : (height, width) or (height, width, channels) array
        With the file's own values.

    Returns
    -------
    str
        Hexadecimal digits.
    """
    if pixels.ndim == 3 and _is_grey(pixels[::_GLANCE_STEP]) and _is_grey(pixels):
        pixels = pixels[..., 0]  # readers differ on whether they give a grey file as RGB
    values = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<"))
    digest = sha256(f"{values.shape} {values.dtype.name}".encode())
    digest.update(values.data)
    return digest.hexdigest()[:_IDENTITY_LENGTH]


def _is_grey(pixels: Array) -> bool:
    return bool((pixels == pixels[..., :1]).all())


def provisional_hash(file: str, frame: int) -> str:
    """Name a frame by its file, as release 0.1.0 did. The name means something only within one results folder."""
    return f"{file}#{frame}"


def is_provisional(identity: str) -> bool:
    """Tell whether an identity names a file rather than a content."""
    return "#" in identity
