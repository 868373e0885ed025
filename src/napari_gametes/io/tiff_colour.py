"""Turn the values of a TIFF page, in any of its colour spaces, into grey or RGB in which more is brighter."""

import mmap
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import COLOUR
from napari_gametes.io.axes import COLUMNS, ROWS, SAMPLES
from napari_gametes.io.orientation import UPRIGHT, upright
from napari_gametes.vision.arrays import Array

_INKS = 4  # cyan, magenta, yellow and black
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_LABS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_UNREAD = (PHOTOMETRIC.ITULAB, PHOTOMETRIC.LOGLUV)
_LAB_LIGHTNESS = 100  # of white, by the CIE's definition
_LAB_CHROMA_SPAN = 256  # a and b run from -128 to 128, by the TIFF 6.0 specification
_MIRRORINGS = 4  # the orientations 5 to 8 mirror the stored rows and columns as 1 to 4 do


def seen_layout(page: Any, letters: str, shape: tuple[int, ...]) -> tuple[str, tuple[int, ...]]:
    """Give the letters and the shape that a page has once it is converted, from those that its series gives it."""
    if page.photometric in _UNREAD:
        raise InputError(f"TIFF files in the colour space {page.photometric.name} are not read. Save it as RGB.")
    if not _becomes_rgb(page):
        return letters, shape
    if SAMPLES in page.axes or SAMPLES in letters:
        return ROWS + COLUMNS + SAMPLES, (page.imagelength, page.imagewidth, len(COLOUR))
    return letters + SAMPLES, (*shape, len(COLOUR))


def needs_libtiff(page: Any) -> bool:
    """Tell whether a page is in YCbCr that tifffile would leave as it is, or could not unpack."""
    is_converted_by_jpeg = page.compression in _JPEGS and page.planarconfig == PLANARCONFIG.CONTIG
    return page.photometric == PHOTOMETRIC.YCBCR and page.samplesperpixel >= len(COLOUR) and not is_converted_by_jpeg


def read_ycbcr(page: Any) -> Array:
    """Read a page through libtiff, which knows YCbCr's subsampling, coefficients and ranges.

    Parameters
    ----------
    page : tifffile.TiffPage or tifffile.TiffFrame
        Of 8 bits.

    Returns
    -------
    (rows, columns, 3) uint8 array
        RGB, as it is stored and not yet upright.
    """
    path = Path(page.parent.filehandle.path)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        mirrored = imagecodecs.tiff_decode(contents, index=page.index, asrgb=True)
    orientation = page.keyframe.tags.valueof("Orientation", UPRIGHT)
    mirroring = (orientation - UPRIGHT) % _MIRRORINGS + UPRIGHT  # libtiff applies this part, and it undoes itself
    return upright(mirrored[..., : len(COLOUR)], mirroring)


def as_seen(stored: Array, page: Any) -> Array:
    """Convert a page's values.

    Parameters
    ----------
    stored : array
        Of the page's shape.
    page : tifffile.TiffPage
        Its tags say what the values mean.

    Returns
    -------
    array
        With the axes that `seen_layout` gives.
    """
    if not _becomes_rgb(page):
        is_ink = page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED)
        return _inverted(stored, page) if is_ink else stored
    samples = np.moveaxis(stored, page.axes.index(SAMPLES), -1) if SAMPLES in page.axes else stored[..., None]
    if _has_palette(page):
        entries = samples[..., 0]
        return page.colormap.T[entries.astype(np.uint8) if entries.dtype == bool else entries]
    if page.photometric in _LABS:
        return _lab_to_rgb(samples, page)
    return _cmyk_to_rgb(samples, page)


def _becomes_rgb(page: Any) -> bool:
    """Tell whether a page has colour in another form than RGB."""
    if page.photometric in _LABS:
        return page.samplesperpixel >= len(COLOUR)  # or else it holds only the lightness
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return page.samplesperpixel >= _INKS
    return _has_palette(page) or needs_libtiff(page)


def _has_palette(page: Any) -> bool:
    """Tell whether a page's values stand for colours. In ImageJ's and Zeiss's files the palette is for display."""
    is_for_display = page.parent.is_imagej or (page.parent.is_lsm and page.samplesperpixel > 1)
    return page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not is_for_display


def _full_scale(page: Any) -> int:
    """Give the value that stands for all of a colour."""
    return 1 if page.dtype.kind == "f" else 2**page.bitspersample - 1


def _inverted(stored: Array, page: Any) -> Array:
    """Turn amounts of ink into amounts of light."""
    if stored.dtype.kind == "f":
        return np.nanmax(stored) - stored
    if stored.dtype.kind == "u":
        return _full_scale(page) - stored
    return ~stored


def _cmyk_to_rgb(inks: Array, page: Any) -> Array:
    """Give the light that each colour's ink and the black ink both let through."""
    full = _full_scale(page)
    through_colour = full - inks[..., : len(COLOUR)].astype(np.float32)
    through_black = 1 - inks[..., len(COLOUR) : _INKS].astype(np.float32) / full
    return _as_type(through_colour * through_black, inks.dtype)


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
    return _as_type(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB) * (levels - 1), np.min_scalar_type(levels - 1))


def _as_type(values: Array, dtype: np.dtype[Any]) -> Array:
    """Cast values, rounding them if the type is whole."""
    return values.astype(dtype) if dtype.kind == "f" else np.rint(values).astype(dtype)
