"""Open any supported file as frames. The viewer and batch runs both read through here, so they see the same pixels."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import Picture, to_grey
from napari_gametes.io.bitmap import open_bitmap
from napari_gametes.io.discovery import OTHER_FORMATS, VENDOR_FORMATS, VIDEOS, image_files
from napari_gametes.io.frames import Frames
from napari_gametes.io.read_errors import reading
from napari_gametes.io.tiff import open_tiff
from napari_gametes.io.vendor import open_vendor_file
from napari_gametes.vision.arrays import Array, Floats

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # how TIFF and BigTIFF begin, in either byte order


def open_frames(path: str | Path, stack: str = "auto", channel: int | None = None, grey: bool = False) -> Frames:
    """Open an image or video file, or a folder that holds one frame a file.

    Parameters
    ----------
    path : str or Path
        The file or folder. A folder's files are taken in natural order, as the frames of a video.
    stack : {"auto", "frames", "channels"}
        What a file's planes are. With "auto" the file decides, and a short axis without a name is refused.
    channel : int, optional
        The channel in which cells are found, from 0. A file with several needs it.
        In a colour picture, 0, 1 and 2 are red, green and blue.
    grey : bool
        Whether a video's decoder may skip the colour, which is quicker.

    Returns
    -------
    Frames
        To be used in a ``with`` block.

    Raises
    ------
    InputError
        If the file cannot be read, or needs `stack` or `channel`.
    """
    path = Path(path)
    if os.path.isdir(path):  # noqa: PTH112 (unlike Path's, it never raises)
        return _open_folder(path, stack, channel)
    with reading(path):
        if not stat.S_ISREG(path.stat().st_mode):  # reading a pipe would wait for ever
            raise InputError(f"{path.name} is no ordinary file.")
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
        return open_bitmap(path, channel)


def read_grey(path: str | Path) -> Floats:
    """Read a file of one picture as luminance.

    Parameters
    ----------
    path : str or Path
        The file.

    Returns
    -------
    (height, width) float32 array
    """
    with open_frames(path) as frames:
        if len(frames) > 1:
            raise InputError(f"{Path(path).name} holds {len(frames)} frames, where one picture is needed.")
        return to_grey(frames.read(0))


def _open_folder(folder: Path, stack: str, channel: int | None) -> Frames:
    """Open a folder's files as one sequence. Each is opened when its frame is read."""
    paths = image_files(folder)
    if not paths:
        raise InputError(f"No images in {folder}.")
    if len({path.parent for path in paths}) > 1:
        raise InputError(f"{folder} has images in several folders. Give the one folder that holds the sequence.")

    @contextmanager
    def open_file(frame: int) -> Iterator[Frames]:
        with open_frames(paths[frame], stack, channel) as file:
            if len(file) > 1:
                raise InputError(
                    f"{paths[frame].name} is a sequence itself. Give that file, or a folder of single frames."
                )
            yield file

    def read(frame: int) -> Array:
        with open_file(frame) as file:
            return file.read(0)

    def read_picture(frames: Sequence[int]) -> Picture:
        with open_file(frames[0]) as file:
            # A file's own time counts from itself, so it says nothing of the sequence.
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
        )
