"""Estimate the cytoplasm's volume, and how much of it an aspiration has removed."""

from collections import deque
from statistics import median

import numpy as np

from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import unit_vector

# Set by hand, so that one poor outline changes nothing.
_FRAMES_BEFORE = 9
_FRAMES_NOW = 3


def volume_about_axis(outlines: Floats, centres: Floats, angle: float) -> Floats:
    """Return the (...) volumes of solids of revolution, for (..., vertices, 2) outlines around (..., 2) centres.

    The axis is the needle's, at an `angle` in radians. A dent on that axis takes much area but little volume.
    """
    offsets = outlines - centres[..., None, :]
    following = np.roll(offsets, -1, axis=-2)
    areas = np.abs(offsets[..., 0] * following[..., 1] - offsets[..., 1] * following[..., 0]) / 2
    from_axis = np.abs((offsets + following) @ unit_vector(angle + np.pi / 2)) / 3  # of each triangle's centroid
    return np.pi * (areas * from_axis).sum(axis=-1)


class VolumeGauge:
    """Compares one cell's volume with what it was when the controller first aspirated."""

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=_FRAMES_BEFORE)
        self._before: float | None = None

    def update(self, volume: float, is_aspirating: bool) -> float | None:
        """Return the fraction that has been removed, or None before any aspiration."""
        self._recent.append(volume)
        if is_aspirating and self._before is None:
            self._before = median(self._recent)
        if self._before is None:
            return None
        return round(max(1 - median(list(self._recent)[-_FRAMES_NOW:]) / self._before, 0.0), 4)
