"""What a TIFF file's tags, and its OME or ImageJ description, say about its pixels."""

from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT

from napari_gametes.core.picture import COLOUR

_MICROMETRES = {
    "nm": 1e-3,
    "um": 1.0,
    "µm": 1.0,  # the micro sign
    "μm": 1.0,  # the Greek letter
    "\\u00b5m": 1.0,  # as ImageJ escapes it
    "micron": 1.0,
    "microns": 1.0,
    "mm": 1e3,
    "cm": 1e4,
    "m": 1e6,
}
_MICROMETRES_BY_TAG = {
    RESUNIT.INCH: 25_400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "min": 60.0, "h": 3600.0}
_LARGEST_PIXEL = 10.0  # µm; a resolution tag that gives more is a screen's or a printer's
_SQUARE_TOLERANCE = 0.01  # set by hand: the share by which a square pixel's sides may differ


class TiffMetadata:
    """The calibration and channel names of an open `tifffile.TiffFile`. OME's word counts before ImageJ's."""

    def __init__(self, file: Any) -> None:
        self._first_page = file.pages.first
        self._imagej: dict[str, Any] = file.imagej_metadata or {}
        self._ome = _ome_pixels(file)

    def pixel_size(self) -> float | None:
        """Give a pixel's side in µm, or None if it is unknown, not square or not a microscope's."""
        width, height = self._pixel_sides()
        is_square = abs(width - height) <= _SQUARE_TOLERANCE * width
        if is_square and 0 < width < _LARGEST_PIXEL:
            return width
        return None

    def plane_spacing(self) -> float | None:
        """Give the µm between focal planes, where known."""
        if "PhysicalSizeZ" in self._ome.attrib:
            stored = self._ome.attrib["PhysicalSizeZ"]
            unit = self._ome.get("PhysicalSizeZUnit", "µm")
        else:
            stored = self._imagej.get("spacing", 0)
            unit = str(self._imagej.get("zunit", self._imagej_unit())).lower()
        try:
            spacing = float(stored) * _MICROMETRES.get(unit, 0)
        except ValueError:  # the pixels are of use without it
            return None
        return spacing

    def interval_s(self) -> float | None:
        """Give the seconds between two time steps, where known."""
        interval = float(self._ome.get("TimeIncrement", 0)) * _SECONDS.get(self._ome.get("TimeIncrementUnit", "s"), 0)
        if not interval:
            interval = float(self._imagej.get("finterval", 0)) * _SECONDS.get(self._imagej.get("tunit", "s"), 0)
        return interval if interval > 0 else None

    def channel_names(self) -> list[str]:
        """Give each channel's name, which may be empty."""
        if channels := self._ome.findall("{*}Channel"):
            return [channel.get("Name", "") for channel in channels]
        # ImageJ labels every plane, channels first. Lines after a label's first are notes.
        labels = self._imagej_labels()[: self._imagej.get("channels", 0)]
        return [label.partition("\n")[0].strip() for label in labels]

    def has_colour_labels(self) -> bool:
        """Tell whether the first planes are labelled red, green and blue, as in ImageJ's RGB stack."""
        return tuple(label.lower() for label in self._imagej_labels()[: len(COLOUR)]) == COLOUR

    def _pixel_sides(self) -> tuple[float, float]:
        """Give a pixel's width and height in µm, or 0 where the file or its unit does not tell."""
        if "PhysicalSizeX" in self._ome.attrib:
            unit = _MICROMETRES.get(self._ome.get("PhysicalSizeXUnit", "µm"), 0)
            width = self._ome.attrib["PhysicalSizeX"]
            height = self._ome.get("PhysicalSizeY", width)
            return float(width) * unit, float(height) * unit
        unit = _MICROMETRES.get(self._imagej_unit()) or _MICROMETRES_BY_TAG.get(self._first_page.resolutionunit, 0)
        columns_per_unit, rows_per_unit = self._first_page.resolution
        if not columns_per_unit or not rows_per_unit:
            return 0, 0
        return unit / columns_per_unit, unit / rows_per_unit

    def _imagej_unit(self) -> str:
        """Give ImageJ's unit of length, or nothing."""
        return str(self._imagej.get("unit", "")).lower()

    def _imagej_labels(self) -> list[str]:
        """Give ImageJ's label for each plane."""
        labels = self._imagej.get("Labels", [])
        if isinstance(labels, str):  # tifffile unwraps a list of one
            return [labels]
        return [str(label) for label in labels]


def _ome_pixels(file: Any) -> ElementTree.Element:
    """Give the OME element that describes the first image, or an empty one."""
    if file.is_ome:
        pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
        if pixels is not None:
            return pixels
    return ElementTree.Element("Pixels")
