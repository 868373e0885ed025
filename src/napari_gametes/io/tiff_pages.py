"""Decode one page of a TIFF file, whole or not at all. The decoders would fill what is missing with black or grey."""

import logging
import operator
from contextvars import ContextVar
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.io.read_errors import damaged
from napari_gametes.io.tiff_colour import as_seen, needs_libtiff, read_ycbcr
from napari_gametes.vision.arrays import Array

_file_being_decoded: ContextVar[Path | None] = ContextVar("file being decoded", default=None)


def has_one_header(series: Any) -> bool:
    """Tell whether the first page's header stands for a whole stack, as ImageJ writes large ones."""
    return series.is_truncated and series.dataoffset is not None


def read_page(series: Any, number: int) -> Array:
    """Read one page of a `tifffile.TiffPageSeries` as grey or RGB, with the axes that `seen_layout` gives."""
    key_page = series.keyframe
    if has_one_header(series) and not needs_libtiff(key_page):
        return as_seen(np.array(series.asarray(out="memmap").reshape(-1, *key_page.shape)[number]), key_page)
    page = series[number]
    path = Path(page.parent.filename)
    if _is_cut_off(page):
        raise damaged(path, "it ends within a page.")
    if needs_libtiff(key_page):
        return read_ycbcr(page)
    token = _file_being_decoded.set(path)
    try:
        stored = series.asarray(key=number, maxworkers=1)  # in this thread, where `_refuse_padding` sees it
    finally:
        _file_being_decoded.reset(token)
    if stored.size != key_page.size:
        raise damaged(path, "a page has no pixels of a known type.")
    return as_seen(stored.reshape(key_page.shape), key_page)


def _is_cut_off(page: Any) -> bool:
    """Tell whether a page's strips or tiles run past the end of the file."""
    if page.is_contiguous and not needs_libtiff(page.keyframe):
        return False  # some programs overstate the length of raw data; tifffile reads and checks the true one
    has_lengths = "StripByteCounts" in page.keyframe.tags or "TileByteCounts" in page.keyframe.tags
    lengths = page.databytecounts if has_lengths else repeat(1)  # tifffile's guess is too long for compressed data
    return max(map(operator.add, page.dataoffsets, lengths), default=0) > page.parent.filehandle.size


def _refuse_padding(record: logging.LogRecord) -> bool:
    """Raise when tifffile pads a strip or tile that decodes short. Its log is the only sign of that."""
    path = _file_being_decoded.get()
    if path is not None and record.getMessage().endswith("padded"):
        raise damaged(path, "a page's pixels are incomplete.")
    return True


logging.getLogger("tifffile").addFilter(_refuse_padding)
