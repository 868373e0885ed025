"""The line that a person draws along a stage micrometer or a scale bar."""

from typing import Any

import numpy as np
from napari.layers import Image

from napari_gametes.core.errors import InputError
from napari_gametes.plugin.images import calibration_of, placement_of
from napari_gametes.plugin.masks import in_image
from napari_gametes.vision.palette import ORANGE

NAME = "calibration line"

_WIDTHS_A_PICTURE = 300  # set by hand: the line is then about two screen pixels wide


def picture_on_top(viewer: Any) -> Any:
    """Give the image layer that the user sees."""
    shown = [layer for layer in viewer.layers if isinstance(layer, Image) and layer.visible]
    if not shown:
        raise InputError("Open a picture of a stage micrometer, or one with a scale bar, and press Calibrate again.")
    return shown[-1]


def shape_of(image: Any) -> tuple[int, ...]:
    """Give the height and width of an image layer's pictures."""
    return tuple(int(size) for size in image.level_shapes[0][image.ndim - 2 : image.ndim])


def add_line_layer(viewer: Any, image: Any) -> Any:
    """Lay an empty shapes layer over an image, ready for a line to be drawn."""
    width = max(1, max(shape_of(image)) / _WIDTHS_A_PICTURE)
    layer = viewer.add_shapes(name=NAME, ndim=2, edge_color=ORANGE, edge_width=width, **placement_of(image, 2))
    layer.mode = "add_line"
    return layer


def length_in_pixels(viewer: Any, layer: Any, image: Any) -> float | None:
    """Measure the newest line in an image's own pixels, whatever either layer's scale and units.

    A pixel that is not square counts by its shorter side, as everywhere.
    """
    lines = [points for points, kind in zip(layer.data, layer.shape_type, strict=True) if kind == "line"]
    if not lines:
        return None
    start, end = (in_image(viewer, layer, point, image)[-2:] for point in lines[-1])
    aspect = calibration_of(image).aspect
    sides = np.array([1, aspect]) / min(1, aspect)
    return float(np.linalg.norm((end - start) * sides))
