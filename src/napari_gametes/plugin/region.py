"""A user's shapes, as the region to which an analysis is limited."""

from typing import Any

import numpy as np
from napari.layers import Shapes

from napari_gametes.core.errors import InputError
from napari_gametes.core.region import format_region
from napari_gametes.plugin.masks import in_image
from napari_gametes.study.edits import around_ellipse

_WITHOUT_AREA = ("line", "path")


def region_of(viewer: Any, layer: Any, image: Any) -> str:
    """Write a shapes layer as the setting `region`, in the image's pixels. It holds for every plane."""
    polygons = []
    for points, kind in zip(layer.data, layer.shape_type, strict=True):
        if kind not in _WITHOUT_AREA:
            corners = np.array([in_image(viewer, layer, point, image)[-2:] for point in points])
            polygons.append(around_ellipse(corners) if kind == "ellipse" else corners)
    if not polygons:
        raise InputError(f"'{layer.name}' has no rectangle, ellipse or polygon. Draw one around the part to analyse.")
    return format_region(polygons)


def marks_a_region(layer: Any) -> bool:
    """Tell whether a layer that was chosen as masks holds only rectangles, which are no cell's outline."""
    return isinstance(layer, Shapes) and set(layer.shape_type) == {"rectangle"}
