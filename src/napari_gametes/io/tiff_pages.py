"""Decode the pages of a TIFF file on demand, as grey or RGB.

An incomplete page raises an error, because the decoders would fill the missing part with black or grey.
"""

import logging
import math
import mmap
import operator
from contextvars import ContextVar
from itertools import repeat
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR, check_size
from napari_gametes.io.axes import (
    CHANNELS,
    COLUMNS,
    ROWS,
    SAMPLES,
    UPRIGHT,
    Index,
    apply_orientation,
    check_frame_count,
)
from napari_gametes.io.read_errors import damaged_file_error
from napari_gametes.io.scenes import MAX_VALUES
from napari_gametes.vision.arrays import Array

_file_being_decoded: ContextVar[Path | None] = ContextVar("file being decoded", default=None)


_INKS = 4  # cyan, magenta, yellow and black
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_LABS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_UNSUPPORTED = (PHOTOMETRIC.ITULAB, PHOTOMETRIC.LOGLUV)
_LAB_LIGHTNESS = 100  # of white, by the CIE's definition
_LAB_CHROMA_SPAN = 256  # a and b run from -128 to 128, by the TIFF 6.0 specification
_MIRRORINGS = 4  # the orientations 5 to 8 mirror the stored rows and columns as 1 to 4 do


class TiffArray:
    """A `tifffile.TiffPageSeries` as an array whose pages are read on demand.

    Time points and planes that the metadata lists but the file lacks are left out.

    Attributes
    ----------
    key_page : tifffile.TiffPage
        The page whose tags apply to every page.
    codes : str
        One letter per axis.
    shape : tuple of int
        The length of each axis, after colours are converted to RGB.
    """

    def __init__(self, series: Any) -> None:
        self.series = series
        self.key_page = series.keyframe
        if self.key_page.size > MAX_VALUES:
            check_size(self.key_page.imagelength, self.key_page.imagewidth)  # the likelier cause
            raise InputError(f"One page holds {self.key_page.size} values; the limit is {MAX_VALUES}.")
        self._outer_ndim = _count_outer_axes(series)  # the axes that enumerate pages
        outer_codes = series.axes[: self._outer_ndim]
        outer_shape = tuple(series.shape[: self._outer_ndim])
        self._page_count = math.prod(outer_shape)
        check_frame_count(self._page_count)
        self._is_present = self._find_present_pages().reshape(outer_shape)
        self._steps = _present_steps(self._is_present, outer_codes)

        page_shape = tuple(series.shape[self._outer_ndim :])
        page_codes, self._page_shape = _converted_layout(self.key_page, series.axes[self._outer_ndim :], page_shape)
        self.codes: str = outer_codes + page_codes
        self.shape: tuple[int, ...] = (*map(len, self._steps), *self._page_shape)
        if self.codes.count(SAMPLES) > 1:
            raise InputError("The file's metadata does not match its colours.")

    @property
    def problem(self) -> str:
        """A message if planes are missing. Micro-Manager planes in other files are read from there instead."""
        if self._is_present.all() or (self.series.kind == "mmstack" and self.series.is_multifile):
            return ""
        return (
            f"Only {self._is_present.sum()} of an image's {self._page_count} planes were found: "
            "the file is truncated, the recording was stopped, or a linked file is missing or renamed."
        )

    def steps(self, code: str) -> tuple[list[int], int]:
        """Return the indices along an axis that are present, and the length that the metadata states."""
        if code not in self.codes[: self._outer_ndim]:
            return [0], 1
        axis = self.codes.index(code)
        return self._steps[axis], self._is_present.shape[axis]

    def __getitem__(self, index: Index) -> Array:
        """Read a part of the array, given an integer or a full slice for each axis."""
        pages = self._read_pages(index[: self._outer_ndim])
        return pages[(..., *index[self._outer_ndim :])]

    def _find_present_pages(self) -> Array:
        """Return a (pages,) bool array of which pages in the metadata exist in the file."""
        if self.series.kind not in ("ome", "mmstack"):
            stored = self._page_count if _has_one_header(self.series) else len(self.series)
            return np.arange(self._page_count) < stored
        if self.series.kind == "mmstack":
            return np.array([page is not None and page.parent is self.series.parent for page in self.series])
        return np.array([page is not None for page in self.series])

    def _read_pages(self, coordinates: tuple[Any, ...]) -> Array:
        """Read the page at the given outer coordinates, or every page along an axis whose coordinate is a slice."""
        if slice(None) in coordinates:
            axis = coordinates.index(slice(None))
            pages = [(*coordinates[:axis], step, *coordinates[axis + 1 :]) for step in range(self.shape[axis])]
            return np.array([self._read_pages(each) for each in pages])
        stored_coordinates = tuple(steps[step] for steps, step in zip(self._steps, coordinates, strict=True))
        if not self._is_present[stored_coordinates]:
            raise InputError(self.problem or "A plane of this image is in another file.")
        number = int(np.ravel_multi_index(stored_coordinates, self._is_present.shape)) if coordinates else 0
        pixels = _read_page(self.series, number)
        if pixels.size != math.prod(self._page_shape):
            raise InputError("The file's metadata does not match its pages.")
        return pixels.reshape(self._page_shape)


def _count_outer_axes(series: Any) -> int:
    """Count the leading axes of a series that enumerate its pages."""
    for count in range(len(series.shape)):
        if math.prod(series.shape[count:]) == series.keyframe.size:
            return count
    raise InputError("The file's metadata does not match its pages.")


def _present_steps(is_present: Array, codes: str) -> list[list[int]]:
    """List the indices along each axis that have pages. All channels are listed, so that they keep their numbers."""
    steps = []
    for axis, code in enumerate(codes):
        by_step = np.moveaxis(is_present, axis, 0).reshape(is_present.shape[axis], -1)
        steps.append(list(range(len(by_step))) if code == CHANNELS else np.flatnonzero(by_step.any(axis=1)).tolist())
    return steps


def _has_one_header(series: Any) -> bool:
    """Return whether the first page's header covers a whole stack, as in large ImageJ files."""
    return series.is_truncated and series.dataoffset is not None


def _read_page(series: Any, number: int) -> Array:
    """Read one page of a `tifffile.TiffPageSeries` as grey or RGB, with the axes of `_converted_layout`."""
    key_page = series.keyframe
    if _has_one_header(series) and not _needs_libtiff(key_page):
        return _convert_colours(np.array(series.asarray(out="memmap").reshape(-1, *key_page.shape)[number]), key_page)
    page = series[number]
    path = Path(page.parent.filename)
    if _is_truncated(page):
        raise damaged_file_error(path, "it ends within a page.")
    if _needs_libtiff(key_page):
        return _read_ycbcr(page)
    token = _file_being_decoded.set(path)
    try:
        stored = series.asarray(key=number, maxworkers=1)  # in this thread, where `_raise_on_padding` sees it
    finally:
        _file_being_decoded.reset(token)
    if stored.size != key_page.size:
        raise damaged_file_error(path, "a page has no pixels of a known type.")
    return _convert_colours(stored.reshape(key_page.shape), key_page)


def _is_truncated(page: Any) -> bool:
    """Return whether a page's strips or tiles extend past the end of the file."""
    if page.is_contiguous and not _needs_libtiff(page.keyframe):
        return False  # some programs overstate the length of raw data; tifffile reads and checks the true one
    has_lengths = "StripByteCounts" in page.keyframe.tags or "TileByteCounts" in page.keyframe.tags
    lengths = page.databytecounts if has_lengths else repeat(1)  # tifffile's guess is too long for compressed data
    return max(map(operator.add, page.dataoffsets, lengths), default=0) > page.parent.filehandle.size


def _raise_on_padding(record: logging.LogRecord) -> bool:
    """Raise an error when tifffile pads an incomplete strip or tile, which it reports only in its log."""
    path = _file_being_decoded.get()
    if path is not None and record.getMessage().endswith("padded"):
        raise damaged_file_error(path, "a page's pixels are incomplete.")
    return True


logging.getLogger("tifffile").addFilter(_raise_on_padding)


def _converted_layout(page: Any, codes: str, shape: tuple[int, ...]) -> tuple[str, tuple[int, ...]]:
    """Return a page's axis codes and shape after `_convert_colours`, given those in its series."""
    if page.photometric in _UNSUPPORTED:
        raise InputError(
            f"TIFF files in the colour space {page.photometric.name} are not supported. Save the file as RGB."
        )
    if not _becomes_rgb(page):
        return codes, shape
    if SAMPLES in page.axes or SAMPLES in codes:
        return ROWS + COLUMNS + SAMPLES, (page.imagelength, page.imagewidth, len(COLOUR))
    return codes + SAMPLES, (*shape, len(COLOUR))


def _needs_libtiff(page: Any) -> bool:
    """Return whether a page is in a form of YCbCr that tifffile leaves unconverted or cannot unpack."""
    is_converted_by_jpeg = page.compression in _JPEGS and page.planarconfig == PLANARCONFIG.CONTIG
    return page.photometric == PHOTOMETRIC.YCBCR and page.samplesperpixel >= len(COLOUR) and not is_converted_by_jpeg


def _read_ycbcr(page: Any) -> Array:
    """Read an 8-bit page as (rows, columns, 3) RGB, in its stored orientation.

    This uses libtiff, which handles YCbCr's subsampling, coefficients and ranges.
    """
    path = Path(page.parent.filehandle.path)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        mirrored = imagecodecs.tiff_decode(contents, index=page.index, asrgb=True)
    orientation = page.keyframe.tags.valueof("Orientation", UPRIGHT)
    mirroring = (
        orientation - UPRIGHT
    ) % _MIRRORINGS + UPRIGHT  # libtiff applied this mirroring; applying it again undoes it
    return apply_orientation(mirrored[..., : len(COLOUR)], mirroring)


def _convert_colours(stored: Array, page: Any) -> Array:
    """Convert a page's values from any colour space to grey or RGB, in which higher is brighter."""
    if not _becomes_rgb(page):
        is_ink = page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED)
        return _invert(stored, page) if is_ink else stored
    samples = np.moveaxis(stored, page.axes.index(SAMPLES), -1) if SAMPLES in page.axes else stored[..., None]
    if _has_palette(page):
        entries = samples[..., 0]
        return page.colormap.T[entries.astype(np.uint8) if entries.dtype == bool else entries]
    if page.photometric in _LABS:
        return _lab_to_rgb(samples, page)
    return _cmyk_to_rgb(samples, page)


def _becomes_rgb(page: Any) -> bool:
    """Return whether a page has colour in a space other than RGB."""
    if page.photometric in _LABS:
        return page.samplesperpixel >= len(COLOUR)  # or else it holds only the lightness
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return page.samplesperpixel >= _INKS
    return _has_palette(page) or _needs_libtiff(page)


def _has_palette(page: Any) -> bool:
    """Return whether a page's values index a palette. In ImageJ and Zeiss files the palette is only for display."""
    is_for_display = page.parent.is_imagej or (page.parent.is_lsm and page.samplesperpixel > 1)
    return page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not is_for_display


def _full_scale(page: Any) -> int:
    """Return the value of a fully saturated component."""
    return 1 if page.dtype.kind == "f" else 2**page.bitspersample - 1


def _invert(stored: Array, page: Any) -> Array:
    """Convert ink amounts to brightness."""
    if stored.dtype.kind == "f":
        return np.nanmax(stored) - stored
    if stored.dtype.kind == "u":
        return _full_scale(page) - stored
    return ~stored


def _cmyk_to_rgb(inks: Array, page: Any) -> Array:
    """Convert CMYK by multiplying the transmission of each coloured ink by that of the black ink."""
    full = _full_scale(page)
    colour_transmission = full - inks[..., : len(COLOUR)].astype(np.float32)
    black_transmission = 1 - inks[..., len(COLOUR) : _INKS].astype(np.float32) / full
    return _cast(colour_transmission * black_transmission, inks.dtype)


def _lab_to_rgb(samples: Array, page: Any) -> Array:
    """Convert CIE L*a*b*, whose a and b are signed, or ICC's form, in which they are offset by half their range."""
    lab = np.array(samples[..., : len(COLOUR)], dtype=np.float32, order="C")
    if samples.dtype.kind == "f":
        return cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)
    levels = 2**page.bitspersample
    lab %= levels  # the same bits, whether the file calls them signed or not
    if page.photometric == PHOTOMETRIC.CIELAB:
        lab[..., 1:] = (lab[..., 1:] + levels / 2) % levels
    lab[..., 0] *= _LAB_LIGHTNESS / (levels - 1)
    lab[..., 1:] = (lab[..., 1:] / levels - 0.5) * _LAB_CHROMA_SPAN
    return _cast(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB) * (levels - 1), np.min_scalar_type(levels - 1))


def _cast(values: Array, dtype: np.dtype[Any]) -> Array:
    """Cast values, rounding them for an integer dtype."""
    return values.astype(dtype) if dtype.kind == "f" else np.rint(values).astype(dtype)
