"""TIFF files, with their axes and pixel size."""

from pathlib import Path
from threading import Lock
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_gametes.io.frames import Frames, reading
from napari_gametes.io.stacks import Axes
from napari_gametes.vision.arrays import Array

_MICROMETRES = {
    "nm": 1e-3,
    "um": 1.0,
    "µm": 1.0,
    "μm": 1.0,
    "\\u00b5m": 1.0,
    "micron": 1.0,
    "microns": 1.0,
    "mm": 1e3,
    "cm": 1e4,
    "m": 1e6,
}
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "min": 60.0, "h": 3600.0}
_LARGEST_PIXEL = 10.0  # µm; a resolution tag that gives more is a screen's or a printer's


def open_tiff(path: Path, stack: str, channel: int | None) -> Frames:
    file = tifffile.TiffFile(path)
    try:
        return _frames_of(file, path, stack, channel)
    except BaseException:
        file.close()
        raise


def _frames_of(file: Any, path: Path, stack: str, channel: int | None) -> Frames:
    series, lock = file.series[0], Lock()
    letters, shape, first = series.axes, tuple(series.shape), series.keyframe
    alike = [other for other in file.series if tuple(other.shape) == shape]
    if len(alike) > 1:  # stage positions, or pages written one by one
        letters, shape = ("P" if file.is_ome else "I") + letters, (len(alike), *shape)
    as_colour = _is_split_colour(file, letters, shape) and channel is None
    axes = Axes(letters.replace("C", "S") if as_colour else letters, shape, stack, channel)
    paged = len(shape) - len(first.shape)
    orientation = int(first.tags.valueof("Orientation", 1))

    def page(place: tuple[Any, ...]) -> Array:
        if slice(None) in place:
            axis = place.index(slice(None))
            return np.array([page((*place[:axis], index, *place[axis + 1 :])) for index in range(shape[axis])])
        owner, number = divmod(
            int(np.ravel_multi_index(place, shape[:paged])) if place else 0, series.size // first.size
        )
        if len(alike[owner]) * first.size < series.size:  # one header for a whole stack, as ImageJ writes large ones
            return alike[owner].asarray(out="memmap").reshape(-1, *first.shape)[number]
        return alike[owner].asarray(key=number).reshape(first.shape)

    def read(frame: int) -> Array:
        index = axes.index(frame)
        with reading(path), lock:
            plane = page(index[:paged])[(..., *index[paged:])]
        return _upright(_as_seen(axes.colour_last(plane), first), orientation)

    frame_shape = axes.frame_shape + (3,) * (first.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej)
    if orientation > 4:
        frame_shape = (frame_shape[1], frame_shape[0], *frame_shape[2:])
    return Frames(
        axes.count,
        frame_shape,
        read,
        _pixel_size(file),
        _frame_rate(file),
        axes.is_video,
        _problem(file),
        close=file.close,
    )


def _problem(file: Any) -> str:
    """tifffile reads the pages that are there. In a whole file, the last page points to no further one."""
    file.filehandle.seek(file.pages.next_page_offset)
    is_cut = any(file.filehandle.read(file.tiff.offsetsize))
    return "The file is truncated: some of its frames could not be read." * is_cut


def _is_split_colour(file: Any, letters: str, shape: tuple[int, ...]) -> bool:
    """ImageJ's RGB stack: three channels labelled red, green and blue."""
    labels = [str(label).lower() for label in (file.imagej_metadata or {}).get("Labels", [])[:3]]
    return "C" in letters and shape[letters.index("C")] == 3 and labels == ["red", "green", "blue"]


def _as_seen(plane: Array, page: Any) -> Array:
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        return (
            plane.max() - plane if plane.dtype.kind == "f" else (2**page.bitspersample - 1 - plane).astype(plane.dtype)
        )
    # In ImageJ's files the palette is only a display colour.
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not page.parent.is_imagej:
        return page.colormap.T[plane]
    return plane


def _upright(plane: Array, orientation: int) -> Array:
    """Apply the EXIF orientation."""
    if orientation > 4:
        plane = plane.swapaxes(0, 1)
    return plane[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _ome_pixels(file: Any) -> dict[str, str]:
    pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels") if file.is_ome else None
    return {} if pixels is None else pixels.attrib


def _pixel_size(file: Any) -> float | None:
    """In µm. A size of exactly 1 is what programs write when they do not know."""
    page, ome = file.pages.first, _ome_pixels(file)
    if "PhysicalSizeX" in ome:
        unit = _MICROMETRES.get(ome.get("PhysicalSizeXUnit", "µm"), 0)
        across, down = float(ome["PhysicalSizeX"]) * unit, float(ome.get("PhysicalSizeY", ome["PhysicalSizeX"])) * unit
    else:
        named = str((file.imagej_metadata or {}).get("unit", "")).lower()
        unit = _MICROMETRES.get(named) or {2: 25_400.0, 3: 1e4, 4: 1e3, 5: 1.0}.get(int(page.resolutionunit), 0)
        across, down = (unit / pixels if pixels else 0 for pixels in page.resolution)
    square = abs(across - down) <= 0.01 * across
    return across if square and 0 < across < _LARGEST_PIXEL and across != 1 else None


def _frame_rate(file: Any) -> float | None:
    ome, imagej = _ome_pixels(file), file.imagej_metadata or {}
    interval = float(ome.get("TimeIncrement", 0)) * _SECONDS.get(ome.get("TimeIncrementUnit", "s"), 0)
    interval = interval or float(imagej.get("finterval", 0)) * _SECONDS.get(imagej.get("tunit", "s"), 0)
    return 1 / interval if interval > 0 else None
