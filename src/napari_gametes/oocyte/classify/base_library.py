"""The simulated patches that the bundled classifiers were trained on, and that a user's training starts from.

Each method has its own library. training/polar_body_libraries.py simulates them.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from napari_gametes.io.archive import read_archive, write_archive
from napari_gametes.learning.weights import BUNDLED
from napari_gametes.oocyte.classify.library import SIMULATOR, Patch
from napari_gametes.oocyte.segment.ring import PATCH

_PATCHES_PER_ROW = 64  # of the mosaic in which they are stored
_JPEG_QUALITY = 92  # the files take a third of the space of lossless ones


def base_library(*, as_published: bool = False) -> list[Patch]:
    """Return the 1,200 positive and 2,000 negative patches of the default method, or of the published one."""
    return list(_read(_path(as_published)))


def write_base_library(patches: list[Patch], *, as_published: bool) -> None:
    """Replace a bundled library. The number of patches must be a multiple of 64."""
    grid = np.array([patch.pixels for patch in patches]).reshape(-1, _PATCHES_PER_ROW, PATCH, PATCH)
    mosaic = grid.swapaxes(1, 2).reshape(-1, _PATCHES_PER_ROW * PATCH)
    _, jpeg = cv2.imencode(".jpg", mosaic, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1])
    header = {"positive": [patch.positive for patch in patches], "sources": [patch.source for patch in patches]}
    write_archive(_path(as_published), header, {"jpeg": jpeg}, compress=True)
    _read.cache_clear()


def _path(as_published: bool) -> Path:
    return BUNDLED / "libraries" / ("polar-body-paper.npz" if as_published else "polar-body.npz")


@cache
def _read(path: Path) -> tuple[Patch, ...]:
    header, arrays = read_archive(path)
    mosaic = np.asarray(cv2.imdecode(arrays["jpeg"], cv2.IMREAD_GRAYSCALE))
    pixels = mosaic.reshape(-1, PATCH, _PATCHES_PER_ROW, PATCH).swapaxes(1, 2).reshape(-1, PATCH, PATCH)
    rows = zip(pixels, header["positive"], header["sources"], strict=True)
    return tuple(Patch(each, positive, source, labelled_by=SIMULATOR) for each, positive, source in rows)
