"""Images for checking results by eye: each field, and contact sheets of the most doubtful cells."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.io.atomic import atomic, delete
from napari_gametes.io.discovery import QC_SUFFIX
from napari_gametes.study.results.folder import named_after
from napari_gametes.vision.arrays import Array, Bytes
from napari_gametes.vision.drawing import Overlay

FIELD_SIDE = 1400
TILE_SIDE = 200
"""The longer side of a field's image and of a cell's, in pixels."""

_SHEET = (4, 7)  # rows and columns
_SHEETS = 3
_GAP = 4  # pixels between tiles
_MISSING = "the image is missing"


@dataclass(frozen=True)
class QcCell:
    """A cell that may go on a contact sheet.

    Attributes
    ----------
    doubt : float
        Highest for the least certain verdict, on any scale that its workflow keeps to. NaN, which comes last, if
        it has no verdict.
    lines : sequence of str
        Its label, verdict and score.
    draw : callable
        Returns its `TILE_SIDE` overlay.
    """

    doubt: float
    lines: Sequence[str]
    draw: Callable[[], Overlay]


@dataclass(frozen=True)
class QcField:
    """A field or a video: its `file` name, the (height, width, 3) `pixels` with its results, and its `cells`."""

    file: str
    pixels: Bytes
    cells: Sequence[QcCell]


def or_black(image: Array | None, shape: tuple[int, ...]) -> tuple[Array, str]:
    """Return an image and no remark, or else a black one of this shape and a remark that it is missing."""
    return (np.zeros(shape, np.uint8), f": {_MISSING}") if image is None else (image, "")


def write_qc(fields: Iterable[QcField], out: Path, progress: Progress = no_progress) -> list[Path]:
    """Write each field under `out`/fields, and the contact sheets in `out`. Return the files."""
    written = []
    most_doubtful: list[tuple[float, int, Bytes]] = []  # a heap, so that memory does not grow with the study
    capacity = _SHEETS * _SHEET[0] * _SHEET[1]
    order = count(0, -1)
    for field, path in _write_fields(fields, out / "fields"):
        progress(0, 0, f"Drawing {field.file}")
        written.append(path)
        doubts = np.nan_to_num([cell.doubt for cell in field.cells], nan=-np.inf)
        for index in np.argsort(-doubts, kind="stable"):
            if len(most_doubtful) == capacity and doubts[index] <= most_doubtful[0][0]:
                break
            add = heapq.heappushpop if len(most_doubtful) == capacity else heapq.heappush
            add(most_doubtful, (doubts[index], next(order), _tile(field.cells[index], field.file)))
    tiles = [tile for *_, tile in sorted(most_doubtful, reverse=True)]
    for number in range(_SHEETS):
        path = out / f"doubtful-{number + 1}{QC_SUFFIX}"
        if own := tiles[number * capacity // _SHEETS :][: capacity // _SHEETS]:
            written.append(_write(path, mosaic(own, _SHEET[1])))
        elif path.exists():  # from an earlier run
            delete(path)
    return written


def mosaic(tiles: Sequence[Bytes], columns: int) -> Bytes:
    """Lay (height, width, 3) images out in rows."""
    height, width, _ = np.max([tile.shape for tile in tiles], axis=0) + _GAP
    rows = -(-len(tiles) // columns)
    sheet = np.zeros((rows * height, min(columns, len(tiles)) * width, 3), np.uint8)
    for number, tile in enumerate(tiles):
        row, column = divmod(number, columns)
        sheet[row * height :, column * width :][: len(tile), : tile.shape[1]] = tile
    return sheet


def _write_fields(fields: Iterable[QcField], folder: Path) -> Iterator[tuple[QcField, Path]]:
    """Yield each field with its file, which a thread compresses while the next field is drawn."""
    with ThreadPoolExecutor(1) as thread:
        pending = thread.submit(Path)
        for field in fields:
            path = folder / named_after(field.file, QC_SUFFIX)
            pending.result()
            pending = thread.submit(_write, path, field.pixels)
            yield field, path
        pending.result()


def _tile(cell: QcCell, file: str) -> Bytes:
    overlay = cell.draw()
    for line in (*cell.lines, file):
        overlay.footer(line)
    return overlay.pixels


def _write(path: Path, pixels: Bytes) -> Path:
    with atomic(path) as temporary:
        temporary.write_bytes(cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes())
    return path
