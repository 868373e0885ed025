"""What a file says about the size of its pixels, and how much of that is believed."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_gametes.vision.arrays import Array

_UNCALIBRATED = 1.0  # µm; what programs write when they do not know a size
_SQUARE_TOLERANCE = 0.01  # set by hand: the share by which a square pixel's sides may differ
_MAX_STRETCH = 10.0  # set by hand: sides that differ more are a slip, or those of a line scan


@dataclass(frozen=True)
class Calibration:
    """The size of a stored pixel, and how to make it square.

    Attributes
    ----------
    pixel_size : float or None
        Its shorter side in µm, where known. That is the side of a pixel once it is square.
    aspect : float
        Its width over its height.
    plane_spacing : float or None
        The µm between focal planes, where known.
    remark : str
        What a user should know of the stretch, or of sides that were not believed.
    """

    pixel_size: float | None = None
    aspect: float = 1.0
    plane_spacing: float | None = None
    remark: str = ""

    @classmethod
    def from_sides(cls, width: float | None, height: float | None, spacing: float | None = None) -> "Calibration":
        """Take a file's sizes in µm. One that is missing, 0 or a placeholder is unknown; a lone side holds for both."""
        sides = [side for side in (_length(width), _length(height)) if side is not None]
        calibration = cls()
        if not all(math.isclose(side, _UNCALIBRATED) for side in sides):
            calibration = cls.from_proportions(sides[0], sides[-1])
            if calibration.aspect != 1:
                calibration = replace(calibration, pixel_size=min(sides))
            elif not calibration.remark:
                calibration = replace(calibration, pixel_size=sides[0])
        return calibration.with_spacing(spacing)

    @classmethod
    def from_proportions(cls, width: float | None, height: float | None) -> "Calibration":
        """Take a pixel's sides in no known unit, which give only its shape."""
        width = _length(width)
        height = _length(height)
        if width is None or height is None or abs(width - height) <= _SQUARE_TOLERANCE * width:
            return cls()
        stretch = max(width, height) / min(width, height)
        if stretch > _MAX_STRETCH:
            return cls(
                remark=f"Pixels were taken as square, though the file says their sides differ {stretch:.3g}-fold."
            )
        return cls(
            aspect=width / height,
            remark=f"The file's pixels are not square, so the picture was stretched {stretch:.3g}-fold along one side. "
            "Places and sizes in pixels are those of the stretched picture.",
        )

    def with_spacing(self, spacing: float | None) -> "Calibration":
        """Add the µm between focal planes. Steps of exactly 1 µm are believed only beside a known pixel size."""
        spacing = _length(spacing)
        if spacing is not None and math.isclose(spacing, _UNCALIBRATED) and self.pixel_size is None:
            spacing = None
        return replace(self, plane_spacing=spacing)

    def square_shape(self, height: int, width: int) -> tuple[int, int]:
        """Give the height and width that a stored picture has once its pixels are square."""
        if self.aspect > 1:
            return height, round(width * self.aspect)
        return round(height / self.aspect), width

    def with_square_pixels(self, pixels: Array, are_labels: bool = False) -> Array:
        """Stretch a stored picture along its pixels' longer side, so that no detail is lost.

        Parameters
        ----------
        pixels : (rows, columns) or (rows, columns, samples) array
            As stored.
        are_labels : bool
            Whether the values name cells, and so must not be blended.

        Returns
        -------
        (height, width) or (height, width, samples) array
            Of the same type, and within the same range.
        """
        if self.aspect == 1:
            return pixels
        height, width = self.square_shape(*pixels.shape[:2])
        if are_labels:
            return resized_labels(pixels, height, width)
        values = np.ascontiguousarray(pixels, dtype=np.result_type(pixels.dtype, np.float32))
        stretched = cv2.resize(values, (width, height), interpolation=cv2.INTER_CUBIC)
        if pixels.dtype.kind != "f":
            stretched = np.clip(np.rint(stretched), values.min(), values.max())  # a cubic overshoots at edges
        return stretched.astype(pixels.dtype).reshape(height, width, *pixels.shape[2:])


def resized_labels(labels: Array, height: int, width: int) -> Array:
    """Resize a label image, giving each new pixel the label under its centre.

    Parameters
    ----------
    labels : (rows, columns) array
        Of any type.
    height, width : int
        The new size.

    Returns
    -------
    (height, width) array
    """
    rows = (np.arange(height) + 0.5) * labels.shape[0] / height
    columns = (np.arange(width) + 0.5) * labels.shape[1] / width
    return labels[np.ix_(rows.astype(int), columns.astype(int))]


def _length(stored: float | None) -> float | None:
    """Give a stored length, which is negative where the stage moved backwards, or None if it is none."""
    if not stored or not math.isfinite(stored):
        return None
    return abs(float(stored))
