"""Open any supported file as frames. The viewer and batch runs both read through here, so they see the same pixels."""

import warnings
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import MAX_PIXELS, check_size, to_grey
from napari_gametes.io.discovery import VENDOR_FORMATS, VIDEOS, image_files
from napari_gametes.io.frames import Frames, reading
from napari_gametes.io.tiff import open_tiff
from napari_gametes.io.vendor import open_vendor_file
from napari_gametes.vision.arrays import Array

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def open_frames(path: str | Path, stack: str = "auto", channel: int | None = None, grey: bool = False) -> Frames:
    """The frames of a file, or of a folder in natural order. With `grey`, a decoder may skip the colour."""
    path = Path(path)
    if path.is_dir():
        return _open_folder(path, stack, channel)
    with reading(path):
        with path.open("rb") as file:
            magic = file.read(4)
        if not magic:
            raise InputError(f"{path.name} is empty.")
        if path.suffix.lower() in VIDEOS:
            from napari_gametes.io.video import open_video

            return open_video(path, grey)
        if path.suffix.lower() in VENDOR_FORMATS:
            return open_vendor_file(path, stack, channel)
        return open_tiff(path, stack, channel) if magic in _TIFF_MAGIC else _open_picture(path)


def read_grey(path: str | Path) -> Array:
    """A file of one picture, as luminance."""
    with open_frames(path) as frames:
        if len(frames) > 1:
            raise InputError(f"{Path(path).name} holds {len(frames)} frames, where one picture is needed.")
        return to_grey(frames.read(0))


def _picture(path: Path) -> ImageFile.ImageFile:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(path, formats=("PNG", "JPEG", "BMP"))
    except Image.DecompressionBombError:
        raise InputError(
            f"The image is past the limit of {MAX_PIXELS // 10**6} megapixels. Cut it into tiles."
        ) from None


def _is_grey(picture: Image.Image) -> bool:
    return picture.mode in ("L", "I", "F") or picture.mode.startswith("I;")


def _open_picture(path: Path) -> Frames:
    with _picture(path) as picture:
        width, height = picture.size
        check_size(height, width)
        # Pillow's own PNG method decodes the whole picture to look for EXIF data.
        turned = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1) > 4
        shape = ((width, height) if turned else (height, width)) + (() if _is_grey(picture) else (3,))

    def read(_: int) -> Array:
        with reading(path), _picture(path) as picture:
            if not _is_grey(picture) and ";16" in str(picture.tile[0].args) and picture.format == "PNG":
                deep = imagecodecs.png_decode(path.read_bytes())  # Pillow would keep only the upper 8 bits
                return deep[..., :3] if deep.shape[2] > 2 else deep[..., [0, 0, 0]]
            if Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1) > 1:
                ImageOps.exif_transpose(picture, in_place=True)
            return np.asarray(
                picture if _is_grey(picture) or picture.mode == "RGB" else picture.convert("RGBA").convert("RGB")
            )

    return Frames(1, shape, read)


def _open_folder(folder: Path, stack: str, channel: int | None) -> Frames:
    paths = image_files(folder)
    if not paths:
        raise InputError(f"No images in {folder}.")
    if len({path.parent for path in paths}) > 1:
        raise InputError(f"{folder} has images in several folders. Give the one folder that holds the sequence.")

    def read(index: int) -> Array:
        with open_frames(paths[index], stack, channel) as frames:
            if len(frames) > 1:
                raise InputError(
                    f"{paths[index].name} is a sequence itself. Give that file, or a folder of single frames."
                )
            return frames.read(0)

    with open_frames(paths[0], stack, channel) as first:
        return Frames(len(paths), first.shape, read, first.pixel_size, is_video=True)
