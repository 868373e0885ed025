"""Open any supported file as frames. The viewer and batch runs both use this module, so they see the same pixels."""

import os
import re
import stat
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR, MAX_PIXELS, Picture, to_grey
from napari_gametes.io.axes import COLUMNS, ROWS, SAMPLES, UPRIGHT, Axes
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.discovery import OTHER_FORMATS, VENDOR_FORMATS, VIDEOS, image_files
from napari_gametes.io.frames import Frames
from napari_gametes.io.read_errors import reading
from napari_gametes.io.scenes import Scene, frames_from_scenes
from napari_gametes.io.tiff import open_tiff
from napari_gametes.io.vendor import open_vendor_file
from napari_gametes.vision.arrays import Array, Floats

_NUMBER = re.compile(r"(\d+(?:[.,]\d+)?)")
_SECONDS_PER_UNIT = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6}
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the first bytes of TIFF and BigTIFF, in either byte order


def open_frames(path: str | Path, stack: str = "auto", channel: int | None = None, grey: bool = False) -> Frames:
    """Open an image file, a video file, or a folder with one frame per file.

    Parameters
    ----------
    path : str or Path
        The file or folder. A folder's files are read in the order of their numbers, as the frames of a video.
    stack : {"auto", "frames", "channels"}
        How to interpret the file's planes. "auto" follows the metadata, and rejects a short unnamed axis.
    channel : int, optional
        The channel in which cells are detected, from 0. Required if the file has several channels.
        In a colour image, 0, 1 and 2 select red, green and blue.
    grey : bool
        Whether a video may be decoded without colour, which is faster.

    Returns
    -------
    Frames
        The open file. Use it in a ``with`` block.

    Raises
    ------
    InputError
        If the file cannot be read, or needs `stack` or `channel`.

    Examples
    --------
    >>> import numpy as np
    >>> import tifffile
    >>> from napari_gametes import open_frames
    >>> stack = np.zeros((10, 48, 64), np.uint8)
    >>> metadata = {"axes": "TYX", "unit": "um", "finterval": 0.5}
    >>> _ = tifffile.imwrite("video.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata)
    >>> with open_frames("video.tif") as frames:
    ...     print(len(frames), frames.read(0).shape, frames.pixel_size, frames.frame_rate)
    10 (48, 64) 0.25 2.0
    """
    path = Path(path)
    if os.path.isdir(path):  # noqa: PTH112 (unlike Path's, it never raises)
        return _open_folder(path, stack, channel)
    with reading(path):
        if not stat.S_ISREG(path.stat().st_mode):  # reading a pipe would wait for ever
            raise InputError(f"{path.name} is not a regular file.")
        with path.open("rb") as file:
            magic = file.read(len(_TIFF_MAGIC[0]))
        if not magic:
            raise InputError(f"{path.name} is empty.")
        if path.suffix.lower() in VIDEOS:
            from napari_gametes.io.video import open_video  # only videos need FFmpeg loaded

            return open_video(path, channel, grey)
        if path.suffix.lower() in VENDOR_FORMATS:
            return open_vendor_file(path, stack, channel)
        if path.suffix.lower() in OTHER_FORMATS:
            raise InputError(
                f"{path.name} is in a format that is not read. Export it as TIFF, or as MP4 if it is a video."
            )
        if magic in _TIFF_MAGIC:
            return open_tiff(path, stack, channel)
        return _open_bitmap(path, channel)


def read_grey(path: str | Path) -> Floats:
    """Read a single-image file as (height, width) float32 luminance."""
    with open_frames(path) as frames:
        if len(frames) > 1:
            raise InputError(f"{Path(path).name} holds {len(frames)} frames, but a single image is needed.")
        return to_grey(frames.read(0))


def _open_folder(folder: Path, stack: str, channel: int | None) -> Frames:
    """Open a folder's files as one sequence. Each is opened when its frame is read."""
    paths = image_files(folder)
    if not paths:
        raise InputError(f"No images in {folder}.")
    if len({path.parent for path in paths}) > 1:
        raise InputError(f"{folder} has images in several folders. Choose the folder that holds the sequence.")

    paths, numbers, seconds_per_unit = _number_frames(paths)

    @contextmanager
    def open_file(frame: int) -> Iterator[Frames]:
        with open_frames(paths[frame], stack, channel) as file:
            if len(file) > 1:
                raise InputError(
                    f"{paths[frame].name} is a sequence itself. Open that file, or a folder of single frames."
                )
            yield file

    def read(frame: int) -> Array:
        with open_file(frame) as file:
            return file.read(0)

    def read_picture(frames: Sequence[int]) -> Picture:
        with open_file(frames[0]) as file:
            # A file's time is relative to its own start, so it is meaningless in the sequence.
            return replace(file.picture(0), time_s=None, frames=tuple(frames), video=0)

    with open_frames(paths[0], stack, channel) as first:
        return Frames(
            len(paths),
            first.shape,
            read,
            pixel_size=first.pixel_size,
            is_video=True,
            read_picture=read_picture,
            pixel_aspect=first.pixel_aspect,
            numbers=numbers,
            times=[(number - numbers[0]) * seconds_per_unit for number in numbers] if seconds_per_unit else (),
        )


def _number_frames(paths: list[Path]) -> tuple[list[Path], list[float], float | None]:
    """Order a folder's files by the number in which their names differ, which may be a time such as 0.49.

    Also return those numbers, if there are any, and the seconds in their unit, if the names give one.
    """
    names = [_NUMBER.split(path.stem) for path in paths]  # text and numbers in turn
    if len({len(pieces) for pieces in names}) > 1:
        return paths, [], None
    differing = [place for place, pieces in enumerate(zip(*names, strict=True)) if len(set(pieces)) > 1]
    if len(differing) != 1 or differing[0] % 2 == 0:
        return paths, [], None
    numbers = [float(pieces[differing[0]].replace(",", ".")) for pieces in names]
    if len(set(numbers)) < len(numbers):  # such as 1.1 and 1.10, which are no decimals
        return paths, [], None
    unit = re.match(r"[ _]?([a-zµ]*)", names[0][differing[0] + 1].lower())
    ordered = [path for _, path in sorted(zip(numbers, paths, strict=True))]
    return ordered, sorted(numbers), _SECONDS_PER_UNIT.get(unit[1] if unit else "")


def _open_bitmap(path: Path, channel: int | None) -> Frames:
    """Open a PNG, JPEG or BMP file, reading only its header."""
    with _open_with_pillow(path) as image:
        if _is_grey(image):
            axes = Axes(ROWS + COLUMNS, (image.height, image.width), "auto", channel)
        else:
            axes = Axes(ROWS + COLUMNS + SAMPLES, (image.height, image.width, len(COLOUR)), "auto", channel)
        # These formats state a screen or print resolution, which determines only the aspect ratio.
        columns_per_inch, rows_per_inch = image.info.get("dpi", (None, None))
        calibration = Calibration.from_proportions(rows_per_inch, columns_per_inch)
        scene = Scene(
            axes, lambda _index: _read_bitmap(path), calibration, _exif_orientation(image), note=_bitmap_note(image)
        )
    return frames_from_scenes([scene])


def _read_bitmap(path: Path) -> Array:
    """Decode an image as grey or RGB."""
    with reading(path), _open_with_pillow(path) as image:
        if _is_16_bit_colour_png(image):
            return _read_16_bit_colour_png(path)
        if _is_grey(image) or image.mode == "RGB":
            return np.asarray(image)
        # Pillow warns if a palette with transparency goes straight to RGB.
        return np.asarray(image.convert("RGBA").convert("RGB"))


def _bitmap_note(image: Image.Image) -> str:
    """Describe any content or metadata that is ignored."""
    sentences = []
    if image.format == "PNG" and getattr(image, "n_frames", 1) > 1:
        sentences.append("Only the first frame of an animated PNG was read.")
    # The standards define these two numbers as densities, but FFmpeg writes side lengths there.
    across, down = image.info.get("aspect") or image.info.get("jfif_density") or (None, None)
    if "dpi" not in image.info and Calibration.from_proportions(across, down).aspect != 1:
        sentences.append(
            f"The file says that its pixels are not square ({across}:{down}), but programs disagree on which side is "
            "the longer. It was not stretched, so shapes may be distorted."
        )
    return " ".join(sentences)


def _open_with_pillow(path: Path) -> ImageFile.ImageFile:
    """Open a file with Pillow, replacing its warning about large images with our own limit."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(path, formats=("PNG", "JPEG", "BMP"))
    except Image.DecompressionBombError:
        raise InputError(
            f"The image exceeds the limit of {MAX_PIXELS // 10**6} megapixels. Split it into tiles."
        ) from None


def _exif_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation. This calls the base class, because the PNG class would decode the whole image."""
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, UPRIGHT)


def _is_grey(image: Image.Image) -> bool:
    """Return whether an image has one value per pixel, of 8 bits or more."""
    return image.mode in ("L", "I", "F") or image.mode.startswith("I;")


def _is_16_bit_colour_png(image: ImageFile.ImageFile) -> bool:
    """Return whether a PNG has several 16-bit values per pixel, of which Pillow would keep only the upper 8 bits."""
    return image.format == "PNG" and not _is_grey(image) and ";16" in str(image.tile[0].args)


def _read_16_bit_colour_png(path: Path) -> Array:
    """Decode a PNG as 16-bit RGB."""
    pixels = imagecodecs.png_decode(path.read_bytes())
    if pixels.shape[2] < len(COLOUR):  # grey and transparency
        return np.repeat(pixels[..., :1], len(COLOUR), axis=-1)
    return pixels[..., : len(COLOUR)]
