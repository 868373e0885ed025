"""The figure of one step of a paper, as a small image for the Steps view or as layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from napari_gametes.core.layers import LayerData, line_width
from napari_gametes.vision.arrays import Array, Bytes, Floats
from napari_gametes.vision.geometry import FRACTION_BITS, to_opencv_points
from napari_gametes.vision.palette import rgb

_BLOCKY_FROM = 3  # times enlarged; the pixels of a smaller image are what the figure is about
_LAYER_ROWS = 4  # of figures beside the image
_LAYER_GAP = 1.1  # the distance between those figures, in their own sides


@dataclass(frozen=True, eq=False)
class Mark:
    """A line through (vertices, 2) `points`, which are (y, x) in the pixels of its step's image."""

    points: Floats
    colour: str
    is_closed: bool = True


@dataclass(frozen=True, eq=False)
class Step:
    """An intermediate image of a paper's method.

    Attributes
    ----------
    title, caption : str
    image : (height, width) array, or (height, width, 3) uint8 array, or None
        None if the step cannot be taken. The caption then says why.
    marks : sequence of Mark
    limits : (float, float), optional
        The values that are shown darkest and brightest. By default they are the image's own.
    is_heat_map : bool
    scale : float, optional
        If the image covers the whole field, the side of its pixels in those of the field.
    window : (4,) float array, optional
        The top, left, bottom and right of the part around the chosen cell.
    across : int
        The number of such figures that the view shows side by side.
    """

    title: str
    image: Array | None
    caption: str = ""
    marks: Sequence[Mark] = ()
    limits: tuple[float, float] | None = None
    is_heat_map: bool = False
    scale: float | None = None
    window: Floats | None = None
    across: int = 3

    def draw(self, side: int) -> Bytes:
        """Draw the window and the marks as (height, width, 3) pixels, whose longer side is `side`."""
        assert self.image is not None
        top, left, bottom, right = (0, 0, *self.image.shape[:2]) if self.window is None else self._whole_window()
        shown = self.image[top:bottom, left:right]
        zoom = side / max(shown.shape[:2])
        if shown.ndim == 2:
            shown = np.interp(shown, self._limits_of(shown), (0, 255)).astype(np.uint8)
            shown = cv2.applyColorMap(shown, cv2.COLORMAP_INFERNO)[..., ::-1] if self.is_heat_map else shown
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_NEAREST if zoom > _BLOCKY_FROM else cv2.INTER_LINEAR
        size = [max(round(length * zoom), 1) for length in shown.shape[1::-1]]
        pixels: Array = cv2.resize(shown, size, interpolation=method)
        pixels = pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
        for mark in self.marks:
            points = to_opencv_points((mark.points - (top, left) + 0.5) * zoom - 0.5)
            cv2.polylines(pixels, [points], mark.is_closed, rgb(mark.colour), 1, cv2.LINE_AA, shift=FRACTION_BITS)
        return np.asarray(pixels, np.uint8)

    def layer_data(self, placement: dict[str, Any]) -> list[LayerData]:
        """Return the image as a layer, followed by a layer of its marks if it has any."""
        assert self.image is not None
        options = {"name": self.title, "metadata": {"caption": self.caption}, "rgb": self.image.ndim == 3}
        if self.image.ndim == 2:
            options["contrast_limits"] = self._limits_of(self.image)
            options["colormap"] = "inferno" if self.is_heat_map else "gray"
        layers: list[LayerData] = [(self.image, options | placement, "image")]
        if self.marks:
            paths = [np.vstack([mark.points, mark.points[: int(mark.is_closed)]]) for mark in self.marks]
            style = {
                "name": f"{self.title}, marks",
                "shape_type": "path",
                "edge_color": [mark.colour for mark in self.marks],
                "edge_width": line_width(self.image.shape[:2]) / 2,
            }
            layers.append((paths, style | placement, "shapes"))
        return layers

    def _whole_window(self) -> list[int]:
        """Round the window, and keep at least one pixel of the image in it."""
        assert self.image is not None
        first, last = np.reshape(np.asarray(self.window), (2, 2)).round().astype(int)
        first = first.clip(0, np.array(self.image.shape[:2]) - 1)
        return [*first, *np.maximum(last, first + 1)]

    def _limits_of(self, values: Array) -> tuple[float, float]:
        low, high = self.limits or (float(values.min()), float(values.max()))
        return low, high if high > low else low + 1


def window_around(centre: Floats, reach: float) -> Floats:
    """Return the (4,) top, left, bottom and right of a square around a (y, x) point."""
    return np.concatenate([centre - reach, centre + reach])


def steps_as_layers(steps: Sequence[Step], shape: tuple[int, ...]) -> list[LayerData]:
    """Lay the steps that cover a field of this `shape` over it, and the others in columns to its right."""
    layers = []
    side = shape[0] / _LAYER_ROWS
    beside = 0
    for step in steps:
        if step.image is None:
            continue
        if step.scale:
            scale, corner = step.scale, np.zeros(2)
        else:
            column, row = divmod(beside, _LAYER_ROWS)
            scale, corner = side / _LAYER_GAP / max(step.image.shape[:2]), np.array([row, column]) * side
            corner[1] += shape[1] + side * (_LAYER_GAP - 1)
            beside += 1
        layers += step.layer_data({"scale": (scale, scale), "translate": tuple(corner + (scale - 1) / 2)})
    return layers
