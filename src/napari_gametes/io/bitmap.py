"""PNG, JPEG and BMP files, through Pillow."""

import warnings
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR, MAX_PIXELS
from napari_gametes.io.axes import COLUMNS, ROWS, SAMPLES, Axes
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.frames import Frames
from napari_gametes.io.orientation import UPRIGHT
from napari_gametes.io.read_errors import reading
from napari_gametes.io.scenes import Scene, frames_from_scenes
from napari_gametes.vision.arrays import Array


def open_bitmap(path: Path, channel: int | None) -> Frames:
    """Open a file of one picture. Only its header is read here. The parameters are those of `open_frames`."""
    with _open(path) as image:
        if _is_grey(image):
            axes = Axes(ROWS + COLUMNS, (image.height, image.width), "auto", channel)
        else:
            axes = Axes(ROWS + COLUMNS + SAMPLES, (image.height, image.width, len(COLOUR)), "auto", channel)
        # A resolution here is a screen's or a printer's, and gives only a pixel's shape.
        columns_per_inch, rows_per_inch = image.info.get("dpi", (None, None))
        calibration = Calibration.from_proportions(rows_per_inch, columns_per_inch)
        scene = Scene(axes, lambda _index: _read(path), calibration, _orientation(image), remark=_remark(image))
    return frames_from_scenes([scene])


def _read(path: Path) -> Array:
    """Decode a picture as grey or RGB."""
    with reading(path), _open(path) as image:
        if _is_deep_colour_png(image):
            return _read_deep_colour_png(path)
        if _is_grey(image) or image.mode == "RGB":
            return np.asarray(image)
        # Pillow warns if a palette with transparency goes straight to RGB.
        return np.asarray(image.convert("RGBA").convert("RGB"))


def _remark(image: Image.Image) -> str:
    """Say what a file states that is not followed."""
    sentences = []
    if image.format == "PNG" and getattr(image, "n_frames", 1) > 1:
        sentences.append("Only the first frame of an animated PNG was read.")
    # The standards take these two numbers for densities, and FFmpeg writes sides there.
    across, down = image.info.get("aspect") or image.info.get("jfif_density") or (None, None)
    if "dpi" not in image.info and Calibration.from_proportions(across, down).aspect != 1:
        sentences.append(
            f"The file says that its pixels are not square ({across}:{down}), but programs disagree on which side is "
            "the longer. It was not stretched, so shapes may be distorted."
        )
    return " ".join(sentences)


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
