"""Write label images as TIFF files, one page per frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

import imagecodecs
import tifffile

from napari_gametes.io.atomic import atomic
from napari_gametes.io.calibration import resize_labels
from napari_gametes.vision.arrays import Integers

MASK_SOFTWARE = "napari-gametes mask"  # Software tag of our masks: pages are frames, and pixel sizes are trusted

_MICROMETRES_PER_CENTIMETRE = 1e4
_ZLIB_LEVEL = 2  # hardly slower than level 1, whose masks are six times as large


class WriteMask(Protocol):
    """The function that `mask_writer` yields."""

    def __call__(self, mask: Integers, pixel_size: float | None = None, pixel_aspect: float = 1.0) -> None:
        """Append a (height, width) mask. `pixel_size` is in µm.

        If `pixel_aspect` is not 1, the mask is resampled to the source file's pixels, so that it overlays that file.
        """


@contextmanager
def mask_writer(path: Path) -> Iterator[WriteMask]:
    """Yield a function that appends masks to a file, which appears when the ``with`` block ends."""
    with atomic(path) as temporary, tifffile.TiffWriter(temporary) as file:
        yield partial(_write_page, file)


def _write_page(
    file: tifffile.TiffWriter, mask: Integers, pixel_size: float | None = None, pixel_aspect: float = 1.0
) -> None:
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
    # zlib-ng writes the same format as tifffile's own encoder, in a tenth of the time.
    compressed = imagecodecs.zlibng_encode(mask.tobytes(), level=_ZLIB_LEVEL)
    file.write(
        iter([bytes(compressed)]),
        shape=mask.shape,
        dtype=mask.dtype,
        rowsperstrip=len(mask),
        compression="zlib",
        metadata=None,
        photometric="minisblack",
        resolution=(pixels_per_unit * mask.shape[1] / width, pixels_per_unit * mask.shape[0] / height),
        resolutionunit=unit,
        software=MASK_SOFTWARE,
    )
