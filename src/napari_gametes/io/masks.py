"""Label images as TIFF files, one page a frame."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import tifffile

from napari_gametes.io.atomic import atomic
from napari_gametes.vision.arrays import Integers

MASK_SOFTWARE = "napari-gametes mask"  # in the Software tag; such a file's pages are frames, and its sizes are true

_MICROMETRES_PER_CENTIMETRE = 1e4
_ZLIB_LEVEL = 1  # the quickest; a mask is mostly background, so it shrinks well at any level


class WriteMask(Protocol):
    """The function that `mask_writer` gives."""

    def __call__(self, mask: Integers, pixel_size: float | None = None) -> None:
        """Append a page.

        Parameters
        ----------
        mask : (height, width) int array
            Of any size. The caller must not change it afterwards.
        pixel_size : float, optional
            In µm.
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

        def write(mask: Integers, pixel_size: float | None = None) -> None:
            nonlocal under_way
            finish_page()
            under_way = thread.submit(_write_page, file, mask, pixel_size)

        yield write
        finish_page()


def _write_page(file: tifffile.TiffWriter, mask: Integers, pixel_size: float | None) -> None:
    """Append one compressed page. TIFF's own tags hold the size, since ImageJ's and OME's suit only equal pages."""
    resolution = None
    unit = tifffile.RESUNIT.NONE
    if pixel_size:
        pixels_per_centimetre = _MICROMETRES_PER_CENTIMETRE / pixel_size
        resolution = (pixels_per_centimetre, pixels_per_centimetre)
        unit = tifffile.RESUNIT.CENTIMETER
    file.write(
        mask,
        compression="zlib",
        compressionargs={"level": _ZLIB_LEVEL},
        metadata=None,
        photometric="minisblack",
        resolution=resolution,
        resolutionunit=unit,
        software=MASK_SOFTWARE,
        maxworkers=1,
    )
