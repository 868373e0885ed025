"""PNG, JPEG and BMP files, through Pillow."""

import warnings
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR, MAX_PIXELS, check_size
from napari_gametes.io.frames import Frames, reading
from napari_gametes.io.orientation import UPRIGHT, upright_shape
from napari_gametes.vision.arrays import Array


def open_bitmap(path: Path) -> Frames:
    """Open a file of one picture. Only its header is read here."""
    with _open(path) as image:
        check_size(image.height, image.width)
        shape = upright_shape((image.height, image.width), _orientation(image))
        if not _is_grey(image):
            shape = (*shape, len(COLOUR))
    return Frames(1, shape, lambda _frame: _read(path))


def _read(path: Path) -> Array:
    """Decode a picture as grey or RGB."""
    with reading(path), _open(path) as image:
        if _is_deep_colour_png(image):
            return _read_deep_colour_png(path)
        if _orientation(image) > UPRIGHT:
            ImageOps.exif_transpose(image, in_place=True)
        if _is_grey(image) or image.mode == "RGB":
            return np.asarray(image)
        # Pillow warns if a palette with transparency goes straight to RGB.
        return np.asarray(image.convert("RGBA").convert("RGB"))


def _open(path: Path) -> ImageFile.ImageFile:
    """Open a file with Pillow, whose warning about large pictures gives way to our own limit."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(path, formats=("PNG", "JPEG", "BMP"))
    except Image.DecompressionBombError:
        raise InputError(
            f"The image is past the limit of {MAX_PIXELS // 10**6} megapixels. Cut it into tiles."
        ) from None


def _orientation(image: Image.Image) -> int:
    """Give the EXIF orientation, by the base class's method: the PNG class's own decodes the whole picture."""
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, UPRIGHT)


def _is_grey(image: Image.Image) -> bool:
    """Tell whether a picture has one value a pixel, of 8 bits or more."""
    return image.mode in ("L", "I", "F") or image.mode.startswith("I;")


def _is_deep_colour_png(image: ImageFile.ImageFile) -> bool:
    """Tell whether a PNG has several values of 16 bits a pixel, of which Pillow would keep the upper 8."""
    return image.format == "PNG" and not _is_grey(image) and ";16" in str(image.tile[0].args)


def _read_deep_colour_png(path: Path) -> Array:
    """Decode such a PNG as RGB of 16 bits."""
    pixels = imagecodecs.png_decode(path.read_bytes())
    if pixels.shape[2] < len(COLOUR):  # grey and transparency
        return np.repeat(pixels[..., :1], len(COLOUR), axis=-1)
    return pixels[..., : len(COLOUR)]
