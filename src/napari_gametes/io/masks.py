"""Label images as TIFF files, one page a frame."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import tifffile

from napari_gametes.io.atomic import atomic
from napari_gametes.vision.arrays import Array


@contextmanager
def mask_writer(path: Path) -> Iterator[Callable[[Array], None]]:
    """Yields a function that appends a page. Each is compressed while the caller makes the next."""
    with atomic(path) as temporary, tifffile.TiffWriter(temporary) as file, ThreadPoolExecutor(1) as thread:
        under_way: list[Future[object]] = []

        def write(mask: Array) -> None:
            if under_way:
                under_way.pop().result()
            under_way.append(
                thread.submit(
                    file.write,
                    mask,
                    compression="zlib",
                    compressionargs={"level": 1},
                    metadata=None,
                    photometric="minisblack",
                    maxworkers=1,
                )
            )

        yield write
        for page in under_way:
            page.result()
