"""Between image layers and the pictures that the core analyses."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.settings import Settings
from napari_gametes.layers.common import LayerData
from napari_gametes.layers.lazy import LazyStack
from napari_gametes.review.images import ImageSet

IMAGES = "gametes_images"


def calibration(pixel_size: float | None, ndim: int) -> dict[str, Any]:
    """Layer options for a pixel size in µm. napari wants every axis of a layer in the same kind of unit."""
    return {"scale": (1,) * (ndim - 2) + (pixel_size,) * 2, "units": ("um",) * ndim} if pixel_size else {}


def image_layer(images: ImageSet) -> list[LayerData]:
    """The pictures as one lazy layer; none if they are no longer there."""
    data = images.as_stack()
    if data is None:
        return []
    ndim = 2 + (len(images.planes) > 1)
    options = {
        "name": images.name,
        "rgb": data.ndim > ndim,
        "metadata": {IMAGES: images},
        **calibration(images.pixel_size, ndim),
    }
    return [(data, options, "image")]


def images_of(layer: Any, settings: Settings) -> ImageSet:
    """A layer that shows a file as this plugin reads it stays tied to the file, so that batch runs know its
    corrections.
    """
    data = layer.data[0] if layer.multiscale else layer.data
    held = ImageSet.of_array(data, layer.name, layer.rgb, settings)
    images = layer.metadata.get(IMAGES)
    with suppress(InputError):
        if not images and layer.source.path and Path(layer.source.path).is_file():
            images = ImageSet.of_paths([Path(layer.source.path)], settings)
        same_size = images and (len(images.planes), images.shape) == (len(held.planes), held.shape)
        if same_size and (isinstance(data, LazyStack) or np.array_equal(images.read(0), held.read(0), equal_nan=True)):
            return images
    return held


def pixel_size_of(layer: Any) -> float | None:
    """In µm, from a layer whose y and x have the same scale in a unit of length."""
    with suppress(TypeError):  # not a length
        down, across = (
            (scale * unit).to("um").magnitude for scale, unit in zip(layer.scale[-2:], layer.units[-2:], strict=True)
        )
        if np.isclose(down, across, rtol=0.01) and across != 1:
            return abs(float(across))
    return None


def placement_of(layer: Any, ndim: int) -> dict[str, Any]:
    """The options that lay a result exactly over its image."""
    kept = slice(-ndim, None)
    options = {"scale": layer.scale[kept], "translate": layer.translate[kept], "units": layer.units[kept]}
    if ndim == layer.ndim:
        options |= {"rotate": layer.rotate, "shear": layer.shear, "affine": layer.affine.affine_matrix}
    return options
