"""The images in a TIFF file, each an array whose pages are read when they are asked for."""

import math
from typing import Any

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import check_size
from napari_gametes.io.axes import CHANNELS, SAMPLES, Index, check_frame_count
from napari_gametes.io.scenes import MAX_VALUES
from napari_gametes.io.tiff_colour import seen_layout
from napari_gametes.io.tiff_pages import has_one_header, read_page
from napari_gametes.vision.arrays import Array


class TiffImage:
    """One series of pages. Time points or planes that the file promises but lacks are left out.

    Parameters
    ----------
    series : tifffile.TiffPageSeries
        Of one page, where the file does not describe its pages.

    Attributes
    ----------
    series : tifffile.TiffPageSeries
    key_page : tifffile.TiffPage
        Its tags hold for every page.
    letters : str
        One letter an axis.
    shape : tuple of int
        The length of each axis, once its colours are RGB.
    """

    def __init__(self, series: Any) -> None:
        self.series = series
        self.key_page = series.keyframe
        if self.key_page.size > MAX_VALUES:
            check_size(self.key_page.imagelength, self.key_page.imagewidth)  # the likelier cause
            raise InputError(f"One page holds {self.key_page.size} values; the limit is {MAX_VALUES}.")
        self._outer_axes = _outer_axes(series)  # those that run over pages
        outer_letters = series.axes[: self._outer_axes]
        outer_shape = tuple(series.shape[: self._outer_axes])
        self._page_count = math.prod(outer_shape)
        check_frame_count(self._page_count)
        self._is_present = self._pages_present().reshape(outer_shape)
        self._steps = _steps_present(self._is_present, outer_letters)

        page_shape = tuple(series.shape[self._outer_axes :])
        page_letters, self._page_shape = seen_layout(self.key_page, series.axes[self._outer_axes :], page_shape)
        self.letters: str = outer_letters + page_letters
        self.shape: tuple[int, ...] = (*map(len, self._steps), *self._page_shape)
        if self.letters.count(SAMPLES) > 1:
            raise InputError("The file's description does not fit its colours.")

    @property
    def problem(self) -> str:
        """Which part is missing, or nothing. Micro-Manager's planes in other files are those files' to give."""
        if self._is_present.all() or (self.series.kind == "mmstack" and self.series.is_multifile):
            return ""
        return (
            f"Only {self._is_present.sum()} of an image's {self._page_count} planes are there: "
            "the file is truncated, the recording was stopped, or a linked file is missing or renamed."
        )

    def steps(self, letter: str) -> tuple[list[int], int]:
        """Give the steps along an axis that are there, and how many the file describes."""
        if letter not in self.letters[: self._outer_axes]:
            return [0], 1
        axis = self.letters.index(letter)
        return self._steps[axis], self._is_present.shape[axis]

    def __getitem__(self, index: Index) -> Array:
        """Read a part, with a number or a whole slice for each axis."""
        pages = self._read_pages(index[: self._outer_axes])
        return pages[(..., *index[self._outer_axes :])]

    def _pages_present(self) -> Array:
        """Tell for each page that the series describes whether it is there."""
        if self.series.kind not in ("ome", "mmstack"):
            stored = self._page_count if has_one_header(self.series) else len(self.series)
            return np.arange(self._page_count) < stored
        if self.series.kind == "mmstack":
            return np.array([page is not None and page.parent is self.series.parent for page in self.series])
        return np.array([page is not None for page in self.series])

    def _read_pages(self, place: tuple[Any, ...]) -> Array:
        """Read the page at a place along the outer axes, or every page along an axis that has a slice."""
        if slice(None) in place:
            axis = place.index(slice(None))
            places = [(*place[:axis], step, *place[axis + 1 :]) for step in range(self.shape[axis])]
            return np.array([self._read_pages(each) for each in places])
        stored_place = tuple(steps[step] for steps, step in zip(self._steps, place, strict=True))
        if not self._is_present[stored_place]:
            raise InputError(self.problem or "A plane of this picture lies in another file.")
        number = int(np.ravel_multi_index(stored_place, self._is_present.shape)) if place else 0
        pixels = read_page(self.series, number)
        if pixels.size != math.prod(self._page_shape):
            raise InputError("The file's description does not fit its pages.")
        return pixels.reshape(self._page_shape)


def _outer_axes(series: Any) -> int:
    """Count a series' leading axes, before those that one page holds."""
    for count in range(len(series.shape)):
        if math.prod(series.shape[count:]) == series.keyframe.size:
            return count
    raise InputError("The file's description does not fit its pages.")


def _steps_present(is_present: Array, letters: str) -> list[list[int]]:
    """List for each axis the steps that have pages. Channels keep their numbers, so none of them is left out."""
    steps = []
    for axis, letter in enumerate(letters):
        by_step = np.moveaxis(is_present, axis, 0).reshape(is_present.shape[axis], -1)
        steps.append(list(range(len(by_step))) if letter == CHANNELS else np.flatnonzero(by_step.any(axis=1)).tolist())
    return steps
