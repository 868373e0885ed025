"""Which pages of a TIFF file are pictures, and which are previews."""

import struct
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from napari_gametes.core.errors import InputError
from napari_gametes.io.axes import POSITIONS, SAMPLES, WITHIN_FRAME
from napari_gametes.io.masks import MASK_SOFTWARE
from napari_gametes.io.read_errors import reading
from napari_gametes.io.tiff_images import TiffImage
from napari_gametes.vision.arrays import Floats

_UNDESCRIBED = ("generic", "uniform")  # tifffile's kinds of series for pages of which the file says nothing
_SLIDE_PHOTOS = ("Label", "Macro", "Thumbnail")  # tifffile's names for what slide scanners add

# A preview that is not marked as one. All are set by hand.
_PREVIEW_SCALE = 0.6  # the most that it has of its picture's width
_PREVIEW_SLACK = 2  # pixels by which its height may differ from that of the picture's proportions
_PREVIEW_SIDE = 32  # pixels; both are compared at no more than this size, where the way of shrinking hardly shows
_PREVIEW_CORRELATION = 0.7  # the least between the two, once their shading is taken away
_SHADING_SIGMA = 2  # pixels at that size


def picture_series(file: Any) -> tuple[list[Any], str]:
    """List the series of an open `tifffile.TiffFile` that are pictures, and no previews.

    Returns
    -------
    series : list of tifffile.TiffPageSeries
        In the file's order.
    remark : str
        What was left out although the file does not mark it as a preview.
    """
    if file.pages.first.software == MASK_SOFTWARE:
        return _page_by_page(file), ""
    described = _described_series(file)
    every = described or _page_by_page(file)
    unmarked = [series for series in every if not _is_marked(series.keyframe) and series.name not in _SLIDE_PHOTOS]
    unmarked = unmarked or every
    pictures = _without_previews(unmarked)
    remarks = []
    if len(pictures) < len(unmarked):
        remarks.append("A smaller copy of a picture was taken for its preview, and left out.")
    if described and (count := _pages_not_described(file)):
        remarks.append(f"Pages that the file's own description does not list were left out: {count}.")
    return pictures, " ".join(remarks)


def joined_where_alike(run: list[Any]) -> list[Any]:
    """Join plain pages that follow each other and have the same tags, since a file may have many thousands."""
    if any(series.kind for series in run):
        return run
    joined = []
    for _, alike in groupby((series.keyframe for series in run), key=_tags_of):
        pages = list(alike)
        shape = (len(pages), *pages[0].shape)
        joined.append(tifffile.TiffPageSeries(pages, shape, pages[0].dtype, POSITIONS + pages[0].axes))
    return joined


def _tags_of(page: Any) -> tuple[object, ...]:
    """Give all that bears on how a page is read and calibrated."""
    palette = None if page.colormap is None else np.asarray(page.colormap).tobytes()
    orientation = page.tags.valueof("Orientation")
    return page.hash, page.resolution, page.resolutionunit, page.description, orientation, palette


def _described_series(file: Any) -> list[Any]:
    """Give the series that a file describes. tifffile's guesses for other files lose pages of unequal size."""
    if file.flags <= {"uniform", "metaseries"} or not file.series or file.series[0].kind in _UNDESCRIBED:
        return []
    first = file.series[0]
    if first.kind == "imagej" and len(first) > len(file.pages) and not first.keyframe.is_contiguous:
        return []  # one compressed plane that has kept its stack's description
    return file.series


def _page_by_page(file: Any) -> list[Any]:
    """Make a series of each page, up to where a damaged file breaks off."""
    series: list[Any] = []
    for number in range(len(file.pages)):
        try:
            page = file.pages.get(number, aspage=True)
        except (tifffile.TiffFileError, struct.error):
            if not series:
                raise
            break
        if page.shape:
            series.append(tifffile.TiffPageSeries([page], page.shape, page.dtype, page.axes))
        if page.is_reduced and page.pages:  # some cameras put the picture below its preview
            series += [tifffile.TiffPageSeries([below]) for below in page.pages]
    return series


def _is_marked(page: Any) -> bool:
    """Tell whether a page says that it is a preview, or the transparency of another."""
    return page.is_reduced or page.is_mask


def _pages_not_described(file: Any) -> int:
    """Count the pictures among the pages that follow all those of the file's series."""
    if any(series.is_multifile for series in file.series):
        return 0
    levels = [level for series in file.series for level in series.levels if level.keyframe.parent is file]
    described = sum(len(level) for level in levels if not level.keyframe.is_subifd)
    further = _page_by_page(file)[described:] if described < len(file.pages) else []
    width = file.series[0].keyframe.imagewidth
    return sum(not _is_marked(page.keyframe) and page.keyframe.imagewidth > _PREVIEW_SCALE * width for page in further)


def _without_previews(every: list[Any]) -> list[Any]:
    """Leave out each series that is a smaller copy of the first, or of the one before or after it."""
    kept = []
    for number, series in enumerate(every):
        neighbours = [every[0], *every[max(number - 1, 0) : number + 2]]
        if not any(_is_preview(series, other) for other in neighbours):
            kept.append(series)
    return kept


def _is_preview(small: Any, large: Any) -> bool:
    """Tell whether one series shows another's picture at a smaller size."""
    scale = small.keyframe.imagewidth / max(large.keyframe.imagewidth, 1)
    height_error = abs(small.keyframe.imagelength - scale * large.keyframe.imagelength)
    if scale > _PREVIEW_SCALE or height_error > _PREVIEW_SLACK or len(small) not in (1, len(large)):
        return False
    side = min(_PREVIEW_SIDE, small.keyframe.imagewidth, small.keyframe.imagelength)
    if side == 0:
        return False
    with suppress(InputError), reading(Path(small.parent.filename)):  # an unreadable page will say so itself
        first = _detail(small, side)
        second = _detail(large, side)
        return bool(first @ second > _PREVIEW_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second))
    return False


def _detail(series: Any, side: int) -> Floats:
    """Shrink a series' first page to (side * side) values, without the shading that all of a camera's fields share."""
    image = TiffImage(series)
    index = tuple(slice(None) if letter in WITHIN_FRAME else 0 for letter in image.letters)
    pixels = image[index].astype(np.float32)
    if SAMPLES in image.letters:
        pixels = pixels.mean(axis=[letter for letter in image.letters if letter in WITHIN_FRAME].index(SAMPLES))
    shrunk = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    return (shrunk - cv2.GaussianBlur(shrunk, (0, 0), _SHADING_SIGMA)).ravel()
