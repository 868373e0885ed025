"""Write label images as TIFF files, one page per frame."""

import zlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import tifffile

from napari_gametes.io.atomic import atomic
from napari_gametes.io.calibration import resize_labels
from napari_gametes.vision.arrays import Integers

MASK_SOFTWARE = "napari-gametes mask"  # Software tag of our masks: pages are frames, and pixel sizes are trusted

_MICROMETRES_PER_CENTIMETRE = 1e4
_ZLIB_LEVEL = 1  # the fastest; a mask is mostly background, so it compresses well at any level
_STRIP_BYTES = 2**16  # small enough that most strips of a video's mask are empty


class WriteMask(Protocol):
    """The function that `mask_writer` yields."""

    def __call__(self, mask: Integers, pixel_size: float | None = None, pixel_aspect: float = 1.0) -> None:
        """Append a (height, width) mask, which the caller must not modify afterwards. `pixel_size` is in µm.

        If `pixel_aspect` is not 1, the mask is resampled to the source file's pixels, so that it overlays that file.
        """


@contextmanager
def mask_writer(path: Path) -> Iterator[WriteMask]:
    """Yield a function that appends masks to a file, which appears when the ``with`` block ends.

    Each mask is compressed in a background thread while the caller computes the next one.
    """
    with atomic(path) as temporary, tifffile.TiffWriter(temporary) as file, ThreadPoolExecutor(1) as thread:
        pending: Future[None] | None = None

        def finish_page() -> None:
            if pending is not None:
                pending.result()  # re-raises the thread's exception

        def write(mask: Integers, pixel_size: float | None = None, pixel_aspect: float = 1.0) -> None:
            nonlocal pending
            finish_page()
            pending = thread.submit(_write_page, file, mask, pixel_size, pixel_aspect)

        yield write
        finish_page()


def _write_page(file: tifffile.TiffWriter, mask: Integers, pixel_size: float | None, pixel_aspect: float) -> None:
    """Append one compressed page. The pixel size goes in TIFF tags, as ImageJ and OME metadata need equal pages."""
    height, width = mask.shape
    if pixel_aspect > 1:
        mask = resize_labels(mask, height, round(width / pixel_aspect))
    elif pixel_aspect < 1:
        mask = resize_labels(mask, round(height * pixel_aspect), width)
    pixels_per_unit = 1.0
    unit = tifffile.RESUNIT.NONE
    if pixel_size:
        pixels_per_unit = _MICROMETRES_PER_CENTIMETRE / pixel_size
        unit = tifffile.RESUNIT.CENTIMETER
    rows = max(1, _STRIP_BYTES // mask[0].nbytes)
    file.write(
        (_compress(mask[top : top + rows]) for top in range(0, len(mask), rows)),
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


def _compress(strip: Integers) -> bytes:
    """Compress a strip. Empty strips are cached, because compressing them would take longer than tracking a frame."""
    return zlib.compress(strip.tobytes(), _ZLIB_LEVEL) if strip.max() > 0 else _compressed_zeros(strip.nbytes)


@lru_cache(maxsize=8)
def _compressed_zeros(length: int) -> bytes:
    return zlib.compress(bytes(length))
