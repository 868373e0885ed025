"""A frame's metadata, and the content hash that identifies its image."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from napari_gametes.core.picture import Picture
from napari_gametes.vision.arrays import Array

_HASH_LENGTH = 24  # hexadecimal digits
_QUICK_CHECK_STEP = 16  # rows; checking these few first shows that most colour images are not grey


@dataclass(frozen=True)
class FrameMetadata:
    """The metadata of one frame of a file.

    Attributes
    ----------
    content_hash : str
        From `content_hash_of`, or a `provisional_hash` if the pixels are unknown. Corrections are stored under it.
    shape : tuple of int
        The height and width.
    view : int
        The frames of a file with the same number are one focal stack, in which each cell occurs once.
    pixel_size : float or None
        In µm, as the file states it.
    video : int or None
        The frames of a file with the same number are one time series.
    remark : str
        A note for the user on how the frame was read.
    pixel_aspect : float
        The width of the file's pixels over their height. The frame is stretched to square pixels, but its mask is not.
    own_size : float or None
        The typical size of the frame's cells in pixels, if it has enough cells for an estimate.
    is_sparse : bool
        Whether the search found too few cells for that estimate, so that the frame may take size hints.
    hinted_sizes : tuple of float
        The cell sizes at which it was searched again.
    former_hashes : tuple of str
        The hashes that the same image had in earlier records.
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
        """Return the metadata of one plane of an image, treating the plane as a separate view."""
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
    """Return the hexadecimal hash of a (height, width) or (height, width, channels) array of a file's own values.

    It does not depend on the file's name or on any lossless compression.
    """
    if pixels.ndim == 3 and _is_grey(pixels[::_QUICK_CHECK_STEP]) and _is_grey(pixels):
        pixels = pixels[..., 0]  # readers differ on whether they return a grey file as RGB
    values = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<"))
    digest = sha256(f"{values.shape} {values.dtype.name}".encode())
    digest.update(values.data)
    return digest.hexdigest()[:_HASH_LENGTH]


def _is_grey(pixels: Array) -> bool:
    return bool((pixels == pixels[..., :1]).all())


def provisional_hash(file: str, frame: int) -> str:
    """Return a stand-in hash made from the file's name, as in release 0.1.0. It is valid in one results folder only."""
    return f"{file}#{frame}"


def is_provisional(content_hash: str) -> bool:
    """Return whether a hash is a `provisional_hash`."""
    return "#" in content_hash
