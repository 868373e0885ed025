"""TIFF files, with OME's and ImageJ's axes."""

from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import tifffile

from napari_gametes.core.picture import COLOUR
from napari_gametes.io.axes import CHANNELS, PAGES, POSITIONS, SAMPLES, Axes, Index
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.frames import Frames, reading
from napari_gametes.io.orientation import UPRIGHT
from napari_gametes.io.scenes import Scene, frames_from_scenes
from napari_gametes.io.tiff_metadata import TiffMetadata
from napari_gametes.vision.arrays import Array


def open_tiff(path: Path, stack: str, channel: int | None) -> Frames:
    """Open a TIFF file. The parameters are those of `open_frames`."""
    file = tifffile.TiffFile(path)
    try:
        frames = frames_from_scenes([_first_scene(file, path, stack, channel)])
        return replace(frames, problem=_problem(file), close=file.close)
    except BaseException:
        file.close()
        raise


class _PagedArray:
    """One or more series of one shape, as a single array whose pages are read when they are asked for."""

    def __init__(self, series: list[Any], is_ome: bool) -> None:
        self._series = series
        self.key_page = series[0].keyframe  # its tags hold for every page
        self.letters: str = series[0].axes
        self.shape: tuple[int, ...] = tuple(series[0].shape)
        if len(series) > 1:  # stage positions, or pages written one by one
            self.letters = (POSITIONS if is_ome else PAGES) + self.letters
            self.shape = (len(series), *self.shape)
        self._outer_axes = len(self.shape) - len(self.key_page.shape)  # those that run over pages
        self._pages_per_series = series[0].size // self.key_page.size

    def __getitem__(self, index: Index) -> Array:
        pages = self._read_pages(index[: self._outer_axes])
        return pages[(..., *index[self._outer_axes :])]

    def _read_pages(self, place: tuple[Any, ...]) -> Array:
        """Read the page at a place along the outer axes, or every page along an axis that has a slice."""
        if slice(None) in place:
            axis = place.index(slice(None))
            places = [(*place[:axis], step, *place[axis + 1 :]) for step in range(self.shape[axis])]
            return np.array([self._read_pages(each) for each in places])
        if not place:
            return self._read_page(0)
        return self._read_page(int(np.ravel_multi_index(place, self.shape[: self._outer_axes])))

    def _read_page(self, number: int) -> Array:
        """Read a page by its number through all the series."""
        series_number, page_number = divmod(number, self._pages_per_series)
        series = self._series[series_number]
        if len(series) < self._pages_per_series:  # one header for a whole stack, as ImageJ writes large ones
            return series.asarray(out="memmap").reshape(-1, *self.key_page.shape)[page_number]
        return series.asarray(key=page_number).reshape(self.key_page.shape)


def _first_scene(file: Any, path: Path, stack: str, channel: int | None) -> Scene:
    """Make one scene of the file's first series and all others of its shape."""
    first_shape = tuple(file.series[0].shape)
    array = _PagedArray([series for series in file.series if tuple(series.shape) == first_shape], file.is_ome)
    metadata = TiffMetadata(file)

    letters = array.letters
    has_three_channels = CHANNELS in letters and array.shape[letters.index(CHANNELS)] == len(COLOUR)
    if channel is None and has_three_channels and metadata.has_colour_labels():
        letters = letters.replace(CHANNELS, SAMPLES)
    shape = array.shape
    if _has_palette(array.key_page):
        letters += SAMPLES
        shape += (len(COLOUR),)
    axes = Axes(letters, shape, stack, channel)

    lock = Lock()  # the viewer and a worker may read through the one file handle

    def read(index: Index) -> Array:
        with reading(path), lock:
            return _as_seen(array[index[: len(array.shape)]], array.key_page)

    interval_s = metadata.interval_s()
    timed_axis = "Z" if interval_s and file.is_imagej and axes.size("T") == 1 else "T"
    return Scene(
        axes,
        read,
        Calibration.from_sides(metadata.pixel_size(), None, metadata.plane_spacing()),
        int(array.key_page.tags.valueof("Orientation", UPRIGHT)),
        channel_names=metadata.channel_names(),
        times=[step * interval_s for step in range(axes.size(timed_axis))] if interval_s else (),
        timed_axis=timed_axis,
    )


def _has_palette(page: Any) -> bool:
    """Tell whether a page's values stand for colours. In ImageJ's files the palette is only for display."""
    return page.photometric == tifffile.PHOTOMETRIC.PALETTE and not page.parent.is_imagej


def _as_seen(stored: Array, page: Any) -> Array:
    """Turn a page's stored values into grey or RGB in which more is brighter."""
    if _has_palette(page):
        return page.colormap.T[stored]
    if page.photometric != tifffile.PHOTOMETRIC.MINISWHITE:
        return stored
    if stored.dtype.kind == "f":
        return stored.max() - stored
    black = 2**page.bitspersample - 1
    return (black - stored).astype(stored.dtype)


def _problem(file: Any) -> str:
    """Say if the file is cut short, which tifffile passes over. A whole file's last page points to no further one."""
    file.filehandle.seek(file.pages.next_page_offset)
    next_page = file.filehandle.read(file.tiff.offsetsize)
    if any(next_page):
        return "The file is truncated: some of its frames could not be read."
    return ""
