"""Crops of single cells in the image's own colours, for the gallery and the card."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_gametes.core.cells import SCORED, Cells
from napari_gametes.study.stills.labelling import StillsReview
from napari_gametes.vision.arrays import Array, Bytes, Floats

Size = tuple[int, int]
"""A width and a height, in screen pixels."""

_CACHED_IMAGES = 2
_CACHED_TILES = 5000  # about 60 MB
_GREY_PERCENTILES = (0.01, 99.99)  # wide, since fluorescent heads are a small part of their field
_SAMPLING_STEP = 3  # pixels
_CROP_MARGIN = 1.15  # the factor by which a crop is larger than the points that it must include
_BLUR_ABOVE = 1.5  # image pixels per screen pixel, above which interpolation would alias without a blur


@dataclass(frozen=True)
class Framing:
    """How a gamete's cells are cropped from their image.

    Attributes
    ----------
    tile_size : Size
        The size of the gallery's images.
    tile_span, large_span, canvas_span : float
        The shorter side of a tile, of the card's image and of the canvas, in cell lengths.
    centre_at : float
        The fraction of a crop's width that lies left of the cell's centre.
    directions : callable
        Given cells, returns the (cells,) directions to point right, in radians clockwise from 3 o'clock.
    required_points : callable, optional
        Given cells and a row, returns (points, 2) positions that the crop must include. The spans are then minima.
    """

    tile_size: Size
    tile_span: float
    large_span: float
    canvas_span: float
    centre_at: float = 0.5
    directions: Callable[[Any], Floats] = lambda cells: np.zeros(len(cells))
    required_points: Callable[[Any, int], Floats] | None = None


def shown_length(cells: Cells, row: int) -> float:
    """Return the cell length in pixels that a view allows for. It is at least the median, so small cells look small."""
    lengths, typical = _lengths_and_median(cells)
    return float(np.nanmax([lengths[row], typical]))


@lru_cache(maxsize=1)  # each key press asks several times
def _lengths_and_median(cells: Cells) -> tuple[Floats, float]:
    lengths = 2 * np.linalg.norm(cells.outlines - cells.centres[:, None], axis=2).max(axis=1)
    scored_lengths = lengths[cells.status == SCORED]
    return lengths, float(np.median(scored_lengths)) if len(scored_lengths) else 1.0


class Thumbnails(QObject):
    """Crops the cells of one review.

    Tiles are cropped one plane at a time between Qt events, so that scrolling stays responsive. The signal
    `arrived` is emitted when requested tiles are ready.
    """

    arrived = Signal()

    def __init__(self, parent: QObject, framing: Framing) -> None:
        super().__init__(parent)
        self._framing = framing
        self._review: StillsReview | None = None
        self._read_cached = lru_cache(_CACHED_IMAGES)(self._read)
        self._tiles: dict[tuple[int, bytes], Bytes | None] = {}
        self._requested: dict[int, set[int]] = {}  # rows, by plane
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self._crop_requested)

    def set_review(self, review: StillsReview | None) -> None:
        """Clear the caches, and crop the cells of another review from now on."""
        self._review = review
        self._read_cached.cache_clear()
        self._tiles.clear()
        self._requested.clear()

    def set_framing(self, framing: Framing) -> None:
        """Change how cells are cropped, and discard the cached tiles."""
        self._framing = framing
        self._tiles.clear()

    def tile(self, plane: int, row: int) -> Bytes | None:
        """Return a cell's (height, width, 3) tile, or None if it has not `arrived` yet or its image is missing."""
        key = self._key(plane, row)
        if key not in self._tiles:
            self._requested.setdefault(plane, set()).add(row)
            self._timer.start()
        return self._tiles.get(key)

    def large(self, plane: int, row: int, size: Size) -> Bytes | None:
        """Return a cell's (height, width, 3) image for the card immediately, or None if its image is missing."""
        return self._crop(plane, row, size, self._framing.large_span)

    def to_crop_coordinates(self, points: Floats, plane: int, row: int, size: Size, span: float) -> Floats:
        """Convert (points, 2) positions, as (y, x), from the image to a cell's crop."""
        to_crop = cv2.invertAffineTransform(self._to_image(plane, row, size, span))
        return (points[:, ::-1] @ to_crop[:, :2].T + to_crop[:, 2])[:, ::-1]

    def _cells(self, plane: int) -> Cells:
        assert self._review is not None
        cells: Cells = self._review.results.stack.frames[plane].cells
        return cells

    def _plane_to_show(self, plane: int, row: int) -> int:
        assert self._review is not None
        return self._review.results.stack.plane_to_show(plane, row)

    def _key(self, plane: int, row: int) -> tuple[int, bytes]:
        """Return a tile's cache key. It includes the outline, so that a redrawn cell gets a new tile."""
        cells = self._cells(plane)
        points = self._framing.required_points(cells, row) if self._framing.required_points else cells.outlines[row]
        return self._plane_to_show(plane, row), points.tobytes()

    def _crop_requested(self) -> None:
        if not self._requested:
            return
        if len(self._tiles) > _CACHED_TILES:
            self._tiles.clear()
        plane = next(iter(self._requested))
        for row in self._requested[plane]:
            if row < len(self._cells(plane)):
                tile = self._crop(plane, row, self._framing.tile_size, self._framing.tile_span)
                self._tiles[self._key(plane, row)] = tile
        self._requested.clear()  # tiles that are still visible will be requested again
        self.arrived.emit()

    def _read(self, plane: int) -> tuple[Array, float, float] | None:
        """Return a plane and its display limits. An 8-bit colour image keeps its full range."""
        assert self._review is not None
        pixels = self._review.images.try_read(plane)
        if pixels is None:
            return None
        if pixels.ndim == 3 and pixels.dtype == np.uint8:
            return pixels, 0, 255
        sample = np.nan_to_num(pixels[::_SAMPLING_STEP, ::_SAMPLING_STEP].astype(np.float32))
        black, white = np.percentile(sample, _GREY_PERCENTILES)
        return pixels, black, white

    def _to_image(self, plane: int, row: int, size: Size, span: float) -> Floats:
        """Return the (2, 3) matrix that maps a crop's (x, y, 1) to the image's (x, y)."""
        cells = self._cells(plane)
        width, height = size
        width_around_centre = 2 * (1 - self._framing.centre_at) * width
        step = span * shown_length(cells, row) / min(height, width_around_centre)
        angle = np.nan_to_num(self._framing.directions(cells)[row])
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        centre = cells.centres[row, ::-1]
        if self._framing.required_points:
            upright = self._framing.required_points(cells, row)[:, ::-1] @ rotation
            centre = rotation @ (upright.min(axis=0) + upright.max(axis=0)) / 2
            step = max(step, _CROP_MARGIN * (np.ptp(upright, axis=0) / size).max())
        centre_in_crop = (self._framing.centre_at * (width - 1), (height - 1) / 2)
        return np.column_stack([step * rotation, centre - step * rotation @ centre_in_crop])

    def _crop(self, plane: int, row: int, size: Size, span: float) -> Bytes | None:
        image = self._read_cached(self._plane_to_show(plane, row))
        to_image = self._to_image(plane, row, size, span)
        if image is None or not np.isfinite(to_image).all():
            return None
        pixels, black, white = image
        crop = np.interp(_warp(pixels, to_image, size), (black, white), (0, 255)).astype(np.uint8)
        return crop if crop.ndim == 3 else np.dstack([crop] * 3)


def _warp(pixels: Array, to_image: Floats, size: Size) -> Array:
    """Resample an image through a (2, 3) matrix. Only the needed window is converted, since the image may be huge."""
    width, height = size
    corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ to_image.T
    left, top = np.maximum(corners.min(axis=0) - 2, 0).astype(int)
    right, bottom = np.maximum(corners.max(axis=0) + 3, 1).astype(int)
    window: Array = np.nan_to_num(pixels[top:bottom, left:right].astype(np.float32))
    if not window.size:
        return np.zeros((height, width), np.float32)
    step = np.hypot(*to_image[:, 0])
    if step > _BLUR_ABOVE:
        window = cv2.blur(window, (round(step), round(step)))
    to_window = to_image - [[0, 0, left], [0, 0, top]]
    return cv2.warpAffine(window, to_window, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
