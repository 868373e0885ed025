"""Label images as TIFF files, one page a frame."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import tifffile

from napari_gametes.io.atomic import atomic
from napari_gametes.vision.arrays import Integers

_ZLIB_LEVEL = 1  # the quickest; a mask is mostly background, so it shrinks well at any level


@contextmanager
def mask_writer(path: Path) -> Iterator[Callable[[Integers], None]]:
    """Write masks page by page. Each is compressed in a thread while the caller makes the next.

    Parameters
    ----------
    path : Path
        The file, which appears when the ``with`` block ends.

    Yields
    ------
    callable
        Appends a (height, width) int array, which the caller must not change afterwards.
    """
    with atomic(path) as temporary, tifffile.TiffWriter(temporary) as file, ThreadPoolExecutor(1) as thread:
        under_way: Future[None] | None = None

        def finish_page() -> None:
            if under_way is not None:
                under_way.result()  # raises what the thread raised

        def write(mask: Integers) -> None:
            nonlocal under_way
            finish_page()
            under_way = thread.submit(_write_page, file, mask)

        yield write
        finish_page()


def _write_page(file: tifffile.TiffWriter, mask: Integers) -> None:
    """Append one plain, compressed page."""
    file.write(
        mask,
        compression="zlib",
        compressionargs={"level": _ZLIB_LEVEL},
        metadata=None,
        photometric="minisblack",
        maxworkers=1,
    )
