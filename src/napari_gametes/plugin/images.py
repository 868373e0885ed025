"""Between image layers and the pictures that the core analyses."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import LayerData
from napari_gametes.core.lazy_stack import LazyStack
from napari_gametes.core.settings import Settings
from napari_gametes.study.images import ImageSet

IMAGES = "gametes_images"
"""The key of a layer's `ImageSet` in its metadata."""

_SQUARE_WITHIN = 0.01


def calibration(pixel_size: float | None, ndim: int) -> dict[str, Any]:
    """Give the layer options for a pixel size in µm. napari wants every axis of a layer in the same kind of unit."""
    if not pixel_size:
        return {}
    scale = np.ones(ndim)
    scale[-2:] = pixel_size
    return {"scale": tuple(scale), "units": ("um",) * ndim}


def image_layer(images: ImageSet) -> list[LayerData]:
    """Make one lazy layer of the pictures; none if they are no longer there."""
    data = images.as_stack()
    if data is None:
        return []
    ndim = len(images.layer_shape)
    options = {"name": images.name, "rgb": data.ndim > ndim, "metadata": {IMAGES: images}}
    return [(data, options | calibration(images.pixel_size, ndim), "image")]


def images_of(layer: Any, settings: Settings) -> ImageSet:
    """Give the pictures of an image layer.

    One that shows a file as this plugin reads it stays tied to the file, so that batch runs know its corrections.
    """
    data = layer.data[0] if layer.multiscale else layer.data
    in_layer = ImageSet.from_array(data, layer.name, layer.rgb, settings)
    try:
        on_disk = layer.metadata.get(IMAGES)
        if on_disk is None and layer.source.path and Path(layer.source.path).is_file():
            on_disk = ImageSet.from_paths([Path(layer.source.path)], settings)
        if on_disk is None or on_disk.layer_shape != in_layer.layer_shape:
            return in_layer
        is_unchanged = isinstance(data, LazyStack) or np.array_equal(on_disk.read(0), in_layer.read(0), equal_nan=True)
    except InputError:
        return in_layer
    return on_disk if is_unchanged else in_layer


def pixel_size_of(layer: Any) -> float | None:
    """Read the pixel size in µm from a layer whose y and x have the same scale, other than 1, in a unit of length."""
    if not all(unit.is_compatible_with("um") for unit in layer.units[-2:]):
        return None
    down, across = (
        abs(float((scale * unit).to("um").magnitude))
        for scale, unit in zip(layer.scale[-2:], layer.units[-2:], strict=True)
    )
    return across if np.isclose(down, across, rtol=_SQUARE_WITHIN) and across != 1 else None


def placement_of(layer: Any, ndim: int) -> dict[str, Any]:
    """Give the options that lay a result of `ndim` axes exactly over its image."""
    options = {"scale": layer.scale[-ndim:], "translate": layer.translate[-ndim:], "units": layer.units[-ndim:]}
    if ndim == layer.ndim:
        options |= {"rotate": layer.rotate, "shear": layer.shear, "affine": layer.affine.affine_matrix}
    return options
