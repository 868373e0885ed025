"""Pixel sizes from file metadata: unit conversion, plausibility checks, and resampling to square pixels."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array

_UNCALIBRATED = 1.0  # µm; the placeholder that programs write when the size is unknown
_SQUARE_TOLERANCE = 0.01  # set by hand: the fraction by which a square pixel's sides may differ
_MAX_STRETCH = 10.0  # set by hand: a larger ratio of sides is a mistake, or comes from a line scan


_PREFIXES = {"p": 1e-6, "n": 1e-3, "u": 1.0, "m": 1e3, "c": 1e4, "d": 1e5, "": 1e6}  # in millionths of the unit
_PREFIX_NAMES = {"pico": "p", "nano": "n", "micro": "u", "milli": "m", "centi": "c", "deci": "d", "": ""}
_MICRO_SIGNS = ("µ", "μ", "\\u00b5", "\\u03bc", "\\xb5")  # the micro sign, the Greek letter, and their escaped forms
_MICROMETRES_PER_INCH = 25_400.0

_MICROMETRES = {
    **{f"{prefix}m": size for prefix, size in _PREFIXES.items()},
    **{f"{name}{word}": _PREFIXES[prefix] for name, prefix in _PREFIX_NAMES.items() for word in ("meter", "metre")},
    **dict.fromkeys(("micron", "u"), 1.0),
    **dict.fromkeys(("å", "\\u00c5", "\\u212b", "angstrom", "ångström"), 1e-4),
    **dict.fromkeys(("in", "inch", "inches"), _MICROMETRES_PER_INCH),
    "thou": _MICROMETRES_PER_INCH / 1000,
}
_SECONDS = {
    **{f"{prefix}{word}": size / 1e6 for prefix, size in _PREFIXES.items() for word in ("s", "sec")},
    **{f"{name}second": _PREFIXES[prefix] / 1e6 for name, prefix in _PREFIX_NAMES.items()},
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86_400.0),
}


@dataclass(frozen=True)
class Calibration:
    """The size and shape of a stored pixel.

    Attributes
    ----------
    pixel_size : float or None
        The shorter side in µm, if known. This is the pixel size after resampling to square pixels.
    aspect : float
        Width divided by height.
    plane_spacing : float or None
        The distance between focal planes in µm, if known.
    note : str
        A note for the user if the image is stretched, or the stated sides were ignored.
    """

    pixel_size: float | None = None
    aspect: float = 1.0
    plane_spacing: float | None = None
    note: str = ""

    @classmethod
    def from_sides(cls, width: float | None, height: float | None, spacing: float | None = None) -> "Calibration":
        """Create a calibration from sizes in µm.

        A missing, zero or placeholder size is unknown. If only one side is known, the pixel is square.
        """
        sides = [side for side in (_valid_length(width), _valid_length(height)) if side is not None]
        calibration = cls()
        if not all(math.isclose(side, _UNCALIBRATED) for side in sides):
            calibration = cls.from_proportions(sides[0], sides[-1])
            if calibration.aspect != 1:
                calibration = replace(calibration, pixel_size=min(sides))
            elif not calibration.note:
                calibration = replace(calibration, pixel_size=sides[0])
        return calibration.with_spacing(spacing)

    @classmethod
    def from_proportions(cls, width: float | None, height: float | None) -> "Calibration":
        """Create a calibration from sides in an unknown unit, which determine only the aspect ratio."""
        width = _valid_length(width)
        height = _valid_length(height)
        if width is None or height is None or abs(width - height) <= _SQUARE_TOLERANCE * width:
            return cls()
        stretch = max(width, height) / min(width, height)
        if stretch > _MAX_STRETCH:
            return cls(note=f"Pixels were taken as square, though the file says their sides differ {stretch:.3g}-fold.")
        return cls(
            aspect=width / height,
            note=f"The file's pixels are not square, so the image was stretched {stretch:.3g}-fold along one side. "
            "Coordinates and sizes in pixels refer to the stretched image.",
        )

    def with_spacing(self, spacing: float | None) -> "Calibration":
        """Return a copy with a plane spacing in µm. Exactly 1 µm is a placeholder unless the pixel size is known."""
        spacing = _valid_length(spacing)
        if spacing is not None and math.isclose(spacing, _UNCALIBRATED) and self.pixel_size is None:
            spacing = None
        return replace(self, plane_spacing=spacing)

    def square_shape(self, height: int, width: int) -> tuple[int, int]:
        """Return the height and width of a stored image after resampling to square pixels."""
        if self.aspect > 1:
            return height, round(width * self.aspect)
        return round(height / self.aspect), width

    def make_pixels_square(self, pixels: Array, are_labels: bool = False) -> Array:
        """Stretch a (rows, columns[, samples]) image along its pixels' longer side, so that no detail is lost.

        The dtype and the value range are kept. With `are_labels`, values are not interpolated.
        """
        if self.aspect == 1:
            return pixels
        height, width = self.square_shape(*pixels.shape[:2])
        if are_labels:
            return resize_labels(pixels, height, width)
        values = np.ascontiguousarray(pixels, dtype=np.result_type(pixels.dtype, np.float32))
        stretched = cv2.resize(values, (width, height), interpolation=cv2.INTER_CUBIC)
        if pixels.dtype.kind != "f":
            stretched = np.clip(np.rint(stretched), values.min(), values.max())  # a cubic overshoots at edges
        return stretched.astype(pixels.dtype).reshape(height, width, *pixels.shape[2:])


def resize_labels(labels: Array, height: int, width: int) -> Array:
    """Resize a (rows, columns) label image of any dtype, giving each new pixel the label under its centre."""
    rows = (np.arange(height) + 0.5) * labels.shape[0] / height
    columns = (np.arange(width) + 0.5) * labels.shape[1] / width
    return labels[np.ix_(rows.astype(int), columns.astype(int))]


def _valid_length(stored: float | None) -> float | None:
    """Return the absolute value of a length (negative if the stage moved backwards), or None if it is invalid."""
    if not stored or not math.isfinite(stored):
        return None
    return abs(float(stored))


def to_micrometres(value: object, unit: object) -> float | None:
    """Convert a stored length to µm. Return None if it is not a number, or has a unit such as "pixel"."""
    return _convert(value, unit, _MICROMETRES)


def to_seconds(value: object, unit: object) -> float | None:
    """Convert a stored time to seconds. Return None if it is not a number, or its unit is not a time unit."""
    return _convert(value, unit, _SECONDS)


def _convert(value: object, unit: object, factors: dict[str, float]) -> float | None:
    """Multiply a value by its unit's factor. The unit is case-insensitive and may be plural."""
    name = str(unit).strip().lower()
    for sign in _MICRO_SIGNS:
        name = name.replace(sign, "u")
    factor = factors.get(name) or factors.get(name.removesuffix("s"))
    try:
        number = float(str(value))
    except ValueError:  # the image is still usable without it
        return None
    if factor is None or not math.isfinite(number):
        return None
    return number * factor
