"""Read pixel sizes, times and channel names from TIFF tags and from OME, ImageJ, MetaMorph and Zeiss metadata."""

from contextlib import suppress
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from tifffile import RESUNIT

from napari_gametes.core.picture import COLOUR
from napari_gametes.io.calibration import Calibration, to_micrometres, to_seconds
from napari_gametes.io.masks import MASK_SOFTWARE

_UNITS_BY_TAG = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "um"}
_MAX_PIXEL_SIZE = 10.0  # µm; a larger value is a screen or print resolution
_SECONDS_PER_DAY = 86_400

_Sides = tuple[float | None, float | None]


class TiffMetadata:
    """The calibration, times and channel names of one image, given its first `page` and its OME `Pixels` element.

    A program's own metadata takes precedence over the TIFF tags. `is_mask` is true for masks that this package wrote.
    """

    def __init__(self, page: Any, ome: Element | None) -> None:
        self._page = page
        self._ome = Element("Pixels") if ome is None else ome
        self._imagej: dict[str, Any] = page.parent.imagej_metadata or {}
        self._stk: dict[str, Any] = page.parent.stk_metadata or {}
        self._lsm: dict[str, Any] = page.parent.lsm_metadata or {}
        self.is_mask: bool = page.software == MASK_SOFTWARE

    def calibration(self) -> Calibration:
        """Return the pixel size and shape and the plane spacing, ignoring sizes that cannot be a microscope's."""
        for width, height in (self._ome_sides(), self._metamorph_sides(), self._lsm_sides(), self._tag_sides()):
            if not width:
                continue
            height = height or width
            if self.is_mask:
                shape = Calibration.from_proportions(width, height)
                return Calibration(min(width, height), shape.aspect)
            if min(width, height) < _MAX_PIXEL_SIZE:
                return Calibration.from_sides(width, height, self._plane_spacing())
            return Calibration.from_proportions(width, height).with_spacing(self._plane_spacing())
        columns_per_unit, rows_per_unit = self._resolution()
        return Calibration.from_proportions(rows_per_unit, columns_per_unit).with_spacing(self._plane_spacing())

    def times(self, count: int) -> list[float]:
        """Return the times in seconds of `count` time points, or []. Recorded times override an interval."""
        for recorded in (self._ome_times(), self._stk_times(), list(self._lsm.get("TimeStamps", []))):
            if len(recorded) == count and recorded[-1] > recorded[0]:
                return recorded
        interval_s = (
            to_seconds(self._ome.get("TimeIncrement"), self._ome.get("TimeIncrementUnit", "s"))
            or to_seconds(self._imagej.get("finterval"), self._imagej.get("tunit", "s"))
            or self._lsm.get("TimeIntervall")
        )
        return [step * interval_s for step in range(count)] if interval_s else []

    def channel_names(self) -> list[str]:
        """Return each channel's name, which may be empty."""
        if channels := self._ome.findall("{*}Channel"):
            return [channel.get("Name", "") for channel in channels]
        # ImageJ labels every plane, channels first. Lines after a label's first are notes.
        labels = self._imagej_labels(self._imagej.get("channels", 0))
        return [label.partition("\n")[0].strip() for label in labels]

    def has_colour_labels(self) -> bool:
        """Return whether the first planes are labelled red, green and blue, as in ImageJ's RGB stack."""
        return tuple(label.lower() for label in self._imagej_labels(len(COLOUR))) == COLOUR

    def _ome_length(self, axis: str) -> float | None:
        """Return OME's size along one axis in µm, which is the schema's default unit."""
        return to_micrometres(self._ome.get(f"PhysicalSize{axis}"), self._ome.get(f"PhysicalSize{axis}Unit", "µm"))

    def _ome_sides(self) -> _Sides:
        """Return a pixel's width and height in µm. If the numbers are equal, a unit for X applies to Y too."""
        width = self._ome_length("X")
        is_same_number = self._ome.get("PhysicalSizeY") == self._ome.get("PhysicalSizeX")
        if is_same_number and "PhysicalSizeYUnit" not in self._ome.attrib:
            return width, width
        return width, self._ome_length("Y")

    def _metamorph_sides(self) -> _Sides:
        """Return a pixel's width and height in µm from a stack's tags, or from a MetaSeries page's description."""
        if self._stk.get("SpatialCalibration"):
            unit = self._stk.get("CalibrationUnits")
            return to_micrometres(self._stk.get("XCalibration"), unit), to_micrometres(
                self._stk.get("YCalibration"), unit
            )
        stated = {}
        if self._page.description.startswith("<MetaData>"):
            with suppress(ElementTree.ParseError):
                properties = ElementTree.fromstring(self._page.description).iter("prop")
                stated = {element.get("id"): element.get("value") for element in properties}
        if stated.get("spatial-calibration-state") == "off":
            return None, None
        unit = stated.get("spatial-calibration-units")
        width = to_micrometres(stated.get("spatial-calibration-x"), unit)
        return width, to_micrometres(stated.get("spatial-calibration-y"), unit)

    def _lsm_sides(self) -> _Sides:
        """Return a pixel's width and height in µm."""
        return to_micrometres(self._lsm.get("VoxelSizeX"), "m"), to_micrometres(self._lsm.get("VoxelSizeY"), "m")

    def _tag_sides(self) -> _Sides:
        """Return a pixel's width and height in µm from the resolution tags, in ImageJ's unit or else in their own."""
        columns_per_unit, rows_per_unit = self._resolution()
        tag_unit = to_micrometres(1, _UNITS_BY_TAG.get(self._page.resolutionunit))
        unit_across = to_micrometres(1, self._imagej.get("unit")) or tag_unit
        unit_down = to_micrometres(1, self._imagej.get("yunit")) or unit_across
        if not (unit_across and unit_down and columns_per_unit and rows_per_unit):
            return None, None
        return unit_across / columns_per_unit, unit_down / rows_per_unit

    def _resolution(self) -> tuple[float, float]:
        """Return the number of columns and rows per unit. Without a Y tag, the X tag applies to both."""
        columns_per_unit, rows_per_unit = self._page.resolution
        if "YResolution" not in self._page.tags:
            return columns_per_unit, columns_per_unit
        return columns_per_unit, rows_per_unit

    def _plane_spacing(self) -> float | None:
        """Return the distance between focal planes in µm, if known."""
        return (
            self._ome_length("Z")
            or to_micrometres(self._imagej.get("spacing"), self._imagej.get("zunit", self._imagej.get("unit")))
            or to_micrometres(self._stk.get("ZDistance", [None])[0], "um")
            or to_micrometres(self._lsm.get("VoxelSizeZ"), "m")
        )

    def _ome_times(self) -> list[float]:
        """Return the time in seconds of each time point's earliest plane."""
        by_step: dict[int, list[float]] = {}
        for plane in self._ome.iterfind("{*}Plane"):
            time_s = to_seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))
            if time_s is not None:
                by_step.setdefault(int(plane.get("TheT", 0)), []).append(time_s)
        return [min(by_step[step]) for step in sorted(by_step)]

    def _stk_times(self) -> list[float]:
        """Return the time in seconds of each plane of a MetaMorph stack, which stores milliseconds since midnight."""
        if "TimeCreated" not in self._stk:
            return []
        clock_s = self._stk["TimeCreated"] / 1000
        intervals_s = np.diff(clock_s, prepend=clock_s[0]) % _SECONDS_PER_DAY
        return np.cumsum(intervals_s).tolist()

    def _imagej_labels(self, count: int) -> list[str]:
        """Return ImageJ's labels for the first planes."""
        labels = self._imagej.get("Labels", [])
        if isinstance(labels, str):  # tifffile unwraps a list of one
            labels = [labels]
        return [str(label) for label in labels[:count]]
