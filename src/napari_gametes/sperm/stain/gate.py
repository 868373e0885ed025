"""A gate: a polygon on a scatter plot of two intensities, which the user draws around the heads of one kind."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_gametes.vision.arrays import Booleans, Floats

MAX_CHANNELS = 6
INTENSITY_COLUMNS = tuple(
    f"{prefix}intensity_{channel}" for prefix in ("", "acrosome_") for channel in range(MAX_CHANNELS)
)

_MIN_CORNERS = 3
_EXAMPLE = "intensity_0 acrosome_intensity_1: 0,40 255,40 255,255 0,255"


@dataclass(frozen=True, eq=False)
class Gate:
    """The names of the columns on the `x` and `y` axes, and the polygon's (corners, 2) `corners` as (x, y)."""

    x: str
    y: str
    corners: Floats

    @classmethod
    def from_text(cls, text: str) -> Self | None:
        """Parse the `gate` setting. Return None if it is blank, and raise a `ValueError` if it is malformed."""
        if not text.strip():
            return None
        axes, _, points = text.lower().partition(":")
        columns = axes.replace(",", " ").split()
        if len(columns) != 2 or not set(columns) <= set(INTENSITY_COLUMNS):
            raise ValueError(f"begin with two columns of intensities, as in {_EXAMPLE}")
        try:
            corners = np.array([point.split(",") for point in re.sub(r"\s*,\s*", ",", points).split()], float)
        except ValueError:
            corners = np.zeros(0)
        if corners.shape[1:] != (2,) or len(corners) < _MIN_CORNERS or not np.isfinite(corners).all():
            raise ValueError(f"give three corners or more as x,y with a decimal point, as in {_EXAMPLE}")
        return cls(columns[0], columns[1], corners)

    def __str__(self) -> str:
        """Format the gate as the text of the setting."""
        return f"{self.x} {self.y}: " + " ".join(f"{x:.5g},{y:.5g}" for x, y in self.corners)

    def contains(self, x: Floats, y: Floats) -> Booleans:
        """Test which of the points with these (heads,) coordinates lie inside the polygon."""
        from skimage.measure import points_in_poly

        return np.asarray(points_in_poly(np.column_stack([x, y]), self.corners), bool)
