"""Image layers, and their calibration."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_gametes.core.layers import LayerData
from napari_gametes.io.calibration import Calibration
from napari_gametes.study.images import ImageSet

IMAGES = "gametes_images"
"""The key of a layer's `ImageSet` in its metadata."""
FRAME_RATE = "frame_rate"
"""The metadata key of the frame rate, for a layer that does not come from a file."""

SAMPLE = "gametes_sample"
"""The metadata key that marks a simulated sample."""

_OWN_UNITS = "gametes_own_units"  # the metadata key of a layer's units and scale before `share_units`
_SIZE_TOLERANCE = 0.001  # relative; set by hand to allow for the rounding of a typed pixel size


def scale_options(pixel_size: float | None, ndim: int) -> dict[str, Any]:
    """Return the layer options for a pixel size in µm. napari requires compatible units on all axes of a layer."""
    if not pixel_size:
        return {}
    scale = np.ones(ndim)
    scale[-2:] = pixel_size
    return {"scale": tuple(scale), "units": ("um",) * ndim}


def image_layer(images: ImageSet) -> list[LayerData]:
    """Return a list with one lazy layer for the images, or an empty list if their files are missing."""
    own = {"metadata": {IMAGES: images}} | scale_options(images.pixel_size, len(images.layer_shape))
    return [(data, options | own, kind) for data, options, kind in images.layer_data()]


def full_data(layer: Any) -> Any:
    """Return a layer's data, at the finest level if it is multiscale."""
    return layer.data[0] if layer.multiscale else layer.data


def calibration_of(layer: Any) -> Calibration:
    """Return the pixel calibration of a layer's scale. It has a size only with a unit of length, and if not 1 µm."""
    if not _has_length_units(layer):
        height, width = layer.scale[-2:]
        return Calibration.from_proportions(width, height)
    height, width = _pixel_sides(layer)
    return Calibration.from_sides(width, height)


def frame_rate_of(layer: Any) -> float | None:
    """Return the frames a second that a layer's scale gives, if an axis has a unit of time, or else its metadata."""
    for scale, unit in zip(layer.scale, _own_units(layer), strict=True):
        if unit.is_compatible_with("s") and scale > 0:
            return 1 / float((scale * unit).to("s").magnitude)
    return layer.metadata.get(FRAME_RATE)


def share_units(layers: Sequence[Any]) -> None:
    """Lend the units of calibrated layers to those that count pixels or planes, for as long as both are open.

    napari otherwise warns at every change of its layers. The analysis ignores units that are only lent.
    """
    for layer in layers:
        if _OWN_UNITS in layer.metadata and layer.metadata[_OWN_UNITS][1] != (layer.units, tuple(layer.scale)):
            del layer.metadata[_OWN_UNITS]  # the user has calibrated it since
    own = [_own_units(layer) for layer in layers]
    needed = {}  # by axis, from the last
    for counts_too in (True, False):
        for layer, units in zip(layers, own, strict=True):
            for axis in range(-layer.ndim, 0):
                if _is_physical(units[axis]) and (counts_too or not _counts_steps(layer, units, axis)):
                    needed[axis] = units[axis]
    for layer, units in zip(layers, own, strict=True):
        shared = tuple(
            needed.get(axis, units[axis]) if _counts_steps(layer, units, axis) else units[axis]
            for axis in range(-layer.ndim, 0)
        )
        layer.metadata.pop(_OWN_UNITS, None)
        if shared != units:
            layer.metadata[_OWN_UNITS] = units, (shared, tuple(layer.scale))
        if shared != layer.units:
            layer.units = shared


def has_lent_units(layer: Any) -> bool:
    """Return whether a layer shows units from `share_units`."""
    return _own_units(layer) != layer.units


def _own_units(layer: Any) -> tuple[Any, ...]:
    own, lent = layer.metadata.get(_OWN_UNITS, (None, None))
    return tuple(own if lent == (layer.units, tuple(layer.scale)) else layer.units)


def _is_physical(unit: Any) -> bool:
    return bool(unit.is_compatible_with("um") or unit.is_compatible_with("s"))


def _counts_steps(layer: Any, units: tuple[Any, ...], axis: int) -> bool:
    """Test whether an axis only counts pixels, or the planes of one of this plugin's stacks."""
    is_of_planes = axis < -2 and (IMAGES in layer.metadata or SAMPLE in layer.metadata)
    return bool(not _is_physical(units[axis]) or (is_of_planes and layer.scale[axis] == 1))


def choose_pixel_size(layer: Any, images: ImageSet, typed: float | None) -> tuple[float | None, list[str]]:
    """Choose the pixel size: the `typed` value, else the layer's scale, else each file's own.

    Returns
    -------
    pixel_size : float or None
        The size in µm, or None to use each file's own.
    notes : list of str
        A sentence if the layer has a scale that is not used.
    """
    from_scale = calibration_of(layer).pixel_size
    if from_scale is None and images.pixel_size and IMAGES in layer.metadata and _has_length_units(layer):
        from_scale = min(
            _pixel_sides(layer)
        )  # the layer started with the file's size, so even 1 µm was set by the user
    if from_scale and images.pixel_size and not images.array_frames and math.isclose(from_scale, images.pixel_size):
        from_scale = None
    if typed:
        if from_scale and not math.isclose(from_scale, typed, rel_tol=_SIZE_TOLERANCE):
            return typed, [f"The typed pixel size, {typed:g} µm, is used, not the layer's {from_scale:g} µm."]
        return typed, []
    if not _has_length_units(layer) and layer.scale[-1] != 1:
        return None, [f"The layer's scale, {layer.scale[-1]:g}, has no unit of length, so it is not used."]
    return from_scale, []


def placement_of(layer: Any, ndim: int) -> dict[str, Any]:
    """Return the options that align a result layer of `ndim` axes exactly with its image layer."""
    options = {"scale": layer.scale[-ndim:], "translate": layer.translate[-ndim:], "units": _own_units(layer)[-ndim:]}
    options["rotate"] = layer.rotate[-ndim:, -ndim:]
    options["affine"] = layer.affine.affine_matrix[-ndim - 1 :, -ndim - 1 :]
    if ndim == layer.ndim:
        options["shear"] = layer.shear
    return options


def _has_length_units(layer: Any) -> bool:
    """Return whether a layer's y and x axes have a unit of length."""
    return all(unit.is_compatible_with("um") for unit in _own_units(layer)[-2:])


def _pixel_sides(layer: Any) -> list[float]:
    """Return a pixel's height and width in µm."""
    pairs = zip(layer.scale[-2:], layer.units[-2:], strict=True)
    return [abs(float((scale * unit).to("um").magnitude)) for scale, unit in pairs]
