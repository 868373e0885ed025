"""Convert the user's own layers into a mask or points for each analysed plane, or into a region to analyse."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Labels, Shapes

from napari_gametes.core.errors import InputError
from napari_gametes.core.lazy_stack import make_lazy_stack
from napari_gametes.core.region import format_region
from napari_gametes.plugin.layers.images import full_data
from napari_gametes.plugin.layers.planes import PlaneAxes
from napari_gametes.study.corrections.edits import ellipse_to_polygon
from napari_gametes.vision.arrays import Array, Floats

_SHAPES_WITHOUT_AREA = ("line", "path")


def masks_from_layer(viewer: Any, layer: Any, image: Any, axes: PlaneAxes) -> tuple[Any, list[str]]:
    """Convert a labels or shapes layer into masks for the planes of an image layer.

    The layer may cover all planes or only one. A 2D layer belongs to the plane that the viewer displays.

    Returns
    -------
    masks : ([planes,] height, width) array_like
        The masks, which are empty in planes that the layer does not cover.
    notes : list of str
        Sentences for the user.
    """
    shape = tuple(full_data(image).shape[image.ndim - 2 : image.ndim])
    count = int(np.prod(axes.sizes))
    if isinstance(layer, Labels):
        data = full_data(layer)
        if tuple(data.shape[-2:]) != shape:
            raise _shape_error(data)
        if _long_axes(data.shape[:-2]):
            return make_lazy_stack(count, shape, data.dtype, _plane_reader(data, axes)), []
        plane = _plane_of(viewer, layer, np.zeros(layer.ndim), image, axes)
        by_plane = {plane: np.asarray(data).reshape(shape)}
        dtype = data.dtype
    else:
        by_plane = _drawn_masks(viewer, layer, image, axes, shape)
        dtype = np.int32
    notes = []
    if len(by_plane) == 1 and count > 1:
        notes.append(f"'{layer.name}' covers only plane {min(by_plane)}, so the other planes have no cells.")
    return make_lazy_stack(count, shape, dtype, lambda plane: by_plane.get(plane, np.zeros(shape, dtype))), notes


def region_from_layer(viewer: Any, layer: Any, image: Any) -> str:
    """Convert a shapes layer to the setting `region`, in the image's pixels. The region applies to every plane."""
    polygons = []
    for points, kind in zip(layer.data, layer.shape_type, strict=True):
        if kind not in _SHAPES_WITHOUT_AREA:
            corners = np.array([to_image_coordinates(viewer, layer, point, image)[-2:] for point in points])
            polygons.append(ellipse_to_polygon(corners) if kind == "ellipse" else corners)
    if not polygons:
        raise InputError(f"'{layer.name}' has no rectangle, ellipse or polygon. Draw one around the part to analyse.")
    return format_region(polygons)


def points_from_layer(viewer: Any, layer: Any, image: Any, axes: PlaneAxes) -> dict[int, Floats]:
    """Return the (points, 2) y and x, in the image's pixels, that a points layer has in each plane of an image."""
    by_plane: dict[int, list[Floats]] = {plane: [] for plane in range(int(np.prod(axes.sizes)))}
    if layer.ndim == 2 and len(by_plane) > 1:
        raise InputError(
            f"The points of '{layer.name}' belong to no single image. Add a new Points layer, and use that."
        )
    for point in layer.data:
        plane = _plane_of(viewer, layer, point, image, axes)
        by_plane[plane].append(to_image_coordinates(viewer, layer, point, image)[-2:])
    return {plane: np.reshape(points, (-1, 2)) for plane, points in by_plane.items()}


def is_region_layer(layer: Any) -> bool:
    """Return whether a layer that was chosen as masks holds only rectangles, which cannot be cell outlines."""
    return isinstance(layer, Shapes) and set(layer.shape_type) == {"rectangle"}


def to_image_coordinates(viewer: Any, layer: Any, point: Floats, image: Any) -> Floats:
    """Convert a layer's point to the image's coordinates. The sliders supply any axes that the layer lacks."""
    world = np.array(viewer.dims.point, float)
    world[-layer.ndim :] = layer.data_to_world(point)
    return np.asarray(image.world_to_data(world))


def _plane_reader(data: Any, axes: PlaneAxes) -> Callable[[int], Array]:
    """Return a function that reads one plane of masks, which may lack the image's channel and length-1 axes."""
    outer_shape = tuple(data.shape[:-2])
    lengths = next((each for each in (axes.shape, axes.sizes) if _long_axes(each) == _long_axes(outer_shape)), None)
    if lengths is None:
        raise _shape_error(data)

    def read(plane: int) -> Array:
        (steps,) = axes.steps(np.array([plane]))
        along_long_axes = iter(steps[np.array(lengths) > 1].tolist())
        return np.asarray(data[tuple(next(along_long_axes) if size > 1 else 0 for size in outer_shape)])

    return read


def _drawn_masks(viewer: Any, layer: Any, image: Any, axes: PlaneAxes, shape: tuple[int, ...]) -> dict[int, Array]:
    """Return the filled shapes of each plane that has any. Their layer may have a different scale from the image."""
    outlines: dict[int, list[tuple[Floats, str]]] = {}
    for points, kind in zip(layer.data, layer.shape_type, strict=True):
        corners = np.array([to_image_coordinates(viewer, layer, point, image)[-2:] for point in points])
        outlines.setdefault(_plane_of(viewer, layer, points[0], image, axes), []).append((corners, kind))
    return {plane: Shapes(own, ndim=2).to_labels(shape) for plane, own in outlines.items()}


def _plane_of(viewer: Any, layer: Any, point: Floats, image: Any, axes: PlaneAxes) -> int:
    """Return the image plane that contains a point of another layer."""
    steps = to_image_coordinates(viewer, layer, point, image)[:-2]
    plane = axes.plane_at(np.where(np.array(axes.sizes) > 1, steps, 0).tolist())
    if plane is None:
        raise InputError(f"'{layer.name}' lies outside the planes of '{image.name}'. Choose a layer of this image.")
    return plane


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    """Return the axis lengths that are greater than 1."""
    return [size for size in shape if size > 1]


def _shape_error(data: Any) -> InputError:
    return InputError(
        f"The mask layer has shape {tuple(data.shape)}, which is not the image's. Choose a mask of this image."
    )
