"""Label images as TIFF files, one page a frame."""

import zlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import tifffile

from napari_gametes.io.atomic import atomic
from napari_gametes.io.calibration import resized_labels
from napari_gametes.vision.arrays import Integers

MASK_SOFTWARE = "napari-gametes mask"  # in the Software tag; such a file's pages are frames, and its sizes are true

_MICROMETRES_PER_CENTIMETRE = 1e4
_ZLIB_LEVEL = 1  # the quickest; a mask is mostly background, so it shrinks well at any level
_STRIP_BYTES = 2**16  # small enough that most strips of a video's mask are empty


class WriteMask(Protocol):
    """The function that `mask_writer` gives."""

    def __call__(self, mask: Integers, pixel_size: float | None = None, pixel_aspect: float = 1.0) -> None:
        """Append a page.

        Parameters
        ----------
        mask : (height, width) int array
            Of any size. The caller must not change it afterwards.
        pixel_size : float, optional
            In µm.
        pixel_aspect : float
            That of the picture. The page gets the file's own size and pixels, so that it fits the original image.
        """


@contextmanager
def mask_writer(path: Path) -> Iterator[WriteMask]:
    """Write masks page by page. Each is compressed in a thread while the caller makes the next.

    Parameters
    ----------
    path : Path
        The file, which appears when the ``with`` block ends.

    Yields
    ------
    WriteMask
        Appends a mask, with its pixel size.
    """
    with atomic(path) as temporary, tifffile.TiffWriter(temporary) as file, ThreadPoolExecutor(1) as thread:
        under_way: Future[None] | None = None

        def finish_page() -> None:
            if under_way is not None:
                under_way.result()  # raises what the thread raised

        def write(mask: Integers, pixel_size: float | None = None, pixel_aspect: float = 1.0) -> None:
            nonlocal under_way
            finish_page()
            under_way = thread.submit(_write_page, file, mask, pixel_size, pixel_aspect)

        yield write
        finish_page()


def _write_page(file: tifffile.TiffWriter, mask: Integers, pixel_size: float | None, pixel_aspect: float) -> None:
    """Append one compressed page. TIFF's own tags hold the size, since ImageJ's and OME's suit only equal pages."""
    height, width = mask.shape
    if pixel_aspect > 1:
        mask = resized_labels(mask, height, round(width / pixel_aspect))
    elif pixel_aspect < 1:
        mask = resized_labels(mask, round(height * pixel_aspect), width)
    pixels_per_unit = 1.0
    unit = tifffile.RESUNIT.NONE
    if pixel_size:
        pixels_per_unit = _MICROMETRES_PER_CENTIMETRE / pixel_size
        unit = tifffile.RESUNIT.CENTIMETER
    rows = max(1, _STRIP_BYTES // mask[0].nbytes)
    file.write(
        (_compressed(mask[top : top + rows]) for top in range(0, len(mask), rows)),
        shape=mask.shape,
        dtype=mask.dtype,
        rowsperstrip=rows,
        compression="zlib",
        metadata=None,
        photometric="minisblack",
        resolution=(pixels_per_unit * mask.shape[1] / width, pixels_per_unit * mask.shape[0] / height),
        resolutionunit=unit,
        software=MASK_SOFTWARE,
    )


def _compressed(strip: Integers) -> bytes:
    """Compress some rows. Doing that to empty ones again and again would take longer than tracking a frame."""
    return zlib.compress(strip.tobytes(), _ZLIB_LEVEL) if strip.max() > 0 else _compressed_zeros(strip.nbytes)


@lru_cache(maxsize=8)
def _compressed_zeros(length: int) -> bytes:
    return zlib.compress(bytes(length))
