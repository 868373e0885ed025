"""Add result layers to the viewer, or update those of an earlier run."""

from contextlib import nullcontext
from typing import Any
from weakref import ref

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer, Points, Shapes, Tracks, Vectors

from napari_gametes.core.columns import Rows
from napari_gametes.core.layers import ROLE, LayerData, as_features, as_series
from napari_gametes.core.lazy_stack import LazyStack
from napari_gametes.plugin.layers.images import IMAGES, share_units
from napari_gametes.plugin.layers.planes import unspread

SYNC = "gametes_sync"
"""The key, in a result layer's metadata, of its `LayerSync`."""

SOURCE_LAYER = "gametes_made_from"
"""The key, in a result layer's metadata, of a weak reference to its image layer."""

_THIN_OUTLINE_AREA = 1000  # square pixels; set by hand. Two pixels of outline would hide much of a smaller cell
_CANVAS_FRACTION = 0.95  # as in napari's own reset_view
_PLACEMENT = ("scale", "translate", "units", "rotate", "shear", "affine")
_PER_ITEM_STYLE = ("size", "border_color", "edge_color")
_SHAPE_STYLE = ("shape_type", "edge_color", "face_color")


def label_and_place(
    layers: list[LayerData], name: str, placement: dict[str, Any], metadata: dict[str, Any]
) -> list[LayerData]:
    """Name layers after their image, align them with it, and extend their metadata."""
    renamed = []
    for data, options, kind in layers:
        own = {"name": f"{name} {options['name']}", "metadata": options["metadata"] | metadata}
        renamed.append((data, options | placement | own, kind))
    return renamed


def source_metadata(image: Any) -> dict[str, Any]:
    """Return the metadata that links a result layer to its image layer."""
    return {SOURCE_LAYER: ref(unwrap_proxy(image))}


def unwrap_proxy(value: Any) -> Any:
    """Return the object behind a napari proxy. Proxies are created on each access, so their identity is useless."""
    return getattr(value, "__wrapped__", value)


def outputs_of(viewer: Any, image: Any) -> dict[str, Any]:
    """Return the result layers of an image layer, by role."""
    found: dict[str, Any] = {}
    for layer in viewer.layers:
        if ROLE in layer.metadata and _is_result_of(layer, unwrap_proxy(image)):
            found.setdefault(layer.metadata[ROLE], layer)
    return found


def remove_outputs(viewer: Any, image: Any) -> None:
    """Remove an image layer's results from the viewer."""
    for layer in outputs_of(viewer, image).values():
        viewer.layers.remove(layer)


def _is_result_of(layer: Any, image: Any) -> bool:
    if SOURCE_LAYER in layer.metadata:
        return layer.metadata[SOURCE_LAYER]() is image
    # Opened from a results folder, together with its image.
    return IMAGES in layer.metadata and layer.metadata[IMAGES] is image.metadata.get(IMAGES)


def show_layers(viewer: Any, existing: dict[str, Any], layers: list[LayerData]) -> None:
    """Update the `existing` layers, which are given by role, and add the others."""
    for data, options, kind in layers:
        layer = existing.get(options["metadata"][ROLE])
        # The same image, with its axes interpreted differently.
        if layer is not None and layer.ndim != len(options["scale"]):
            viewer.layers.remove(layer)
            layer = None
        if layer is None:
            added = Layer.create(data, options, kind)
            if kind == "labels":
                show_as_outlines(added)
            viewer.add_layer(added)
            continue
        update_layer(layer, data, options)
        place_layer(layer, options)
        layer.metadata = options["metadata"]
    share_units(viewer.layers)


def fit_view(viewer: Any, layers: list[Any]) -> None:
    """Fit the view to the given layers, or to all layers if the list is empty."""
    if not layers or max(layer.ndim for layer in layers) == viewer.dims.ndim:
        viewer.reset_view(layers=layers or None)
        return
    # napari fails to fit layers that have fewer axes than the viewer.
    corners = np.vstack([layer.extent.world[:, -2:] for layer in layers])
    if viewer.dims.displayed[-2] > viewer.dims.displayed[-1]:
        corners = corners[:, ::-1]
    first, last = np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)
    viewer.scene.camera.center = tuple((first + last) / 2)
    viewer.scene.camera.zoom = _CANVAS_FRACTION * float(np.min(viewer.canvas.size / (last - first)))


def show_as_outlines(masks: Any) -> None:
    """Draw a labels layer as outlines. napari accepts this option only after the layer is created."""
    areas = masks.features.get("area_px", pd.Series()).dropna()
    is_large = len(areas) > 0 and areas.median() > _THIN_OUTLINE_AREA
    masks.contour = 2 if is_large else 1


def place_layer(layer: Any, options: dict[str, Any]) -> None:
    """Apply placement options to a layer. Unchanged ones are skipped, since napari redraws at each assignment."""
    for name in _PLACEMENT:
        now = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
        if name in options and not _are_equal(now, options[name]):
            setattr(layer, name, options[name])


def _are_equal(first: Any, second: Any) -> bool:
    """Compare two arrays, or two tuples of units."""
    if isinstance(first, tuple):
        return bool(first == tuple(second))
    return np.array_equal(first, second)


def update_layer(layer: Any, data: Any, options: dict[str, Any]) -> None:
    """Replace a layer's data and features, and keep the display options that the user has set."""
    color_by = layer.color_by if isinstance(layer, Tracks) else None
    if isinstance(layer, Shapes | Points | Vectors) and _is_same_data(data, layer.data):
        # A new label seldom adds or removes a point or a shape, and recreating them is slow.
        if not len(data):
            return
        if isinstance(layer, Shapes):
            layer.edge_color = options["edge_color"]
    elif isinstance(layer, Shapes):
        width = layer.edge_width[0] if layer.nshapes else layer.current_edge_width  # it follows the zoom
        layer.selected_data = set()
        layer.data = []
        if data:
            layer.add(data, edge_width=width, **{name: options[name] for name in _SHAPE_STYLE})
    else:
        if color_by:
            layer.color_by = "track_id"  # setting the data clears the features
        layer.data = data
        if isinstance(layer, Points):
            layer.selected_data = set()

    for name in ("features", "feature_defaults"):
        if name in options:
            setattr(layer, name, options[name])
    for name in () if isinstance(layer, Shapes) else _PER_ITEM_STYLE:
        if isinstance(options.get(name), np.ndarray) and len(data):
            setattr(layer, name, options[name])
    if color_by:
        layer.color_by = color_by
    if isinstance(layer, Labels):
        layer.colormap = options["colormap"]


def _is_same_data(data: Any, drawn: Any) -> bool:
    """Compare two lists of shapes, or two arrays of points."""
    if isinstance(data, list):
        return len(data) == len(drawn) and all(map(np.array_equal, map(np.float32, data), map(np.float32, drawn)))
    return np.array_equal(data, drawn)


def set_label_colours(masks: Any, colours: Any) -> None:
    """Set the colour map of a labels layer, without a full refresh where possible.

    napari would trace all outlines again, which takes 30 ms per megapixel on each key press. Labels of up to 16
    bits are coloured on the graphics card and do not need that, but there is no public API to skip it.
    """
    can_skip = masks.data.dtype.itemsize <= 2 and hasattr(masks, "_block_refresh")
    with masks._block_refresh() if can_skip else nullcontext():
        masks.colormap = colours


def repaint_labels(layer: Any, masks: Any) -> None:
    """Change a labels layer's data in place, so that napari's own undo keeps working."""
    if isinstance(unspread(layer.data), LazyStack):
        unspread(layer.data).switch_source(unspread(masks))
    else:
        layer.data[...] = masks
    layer.refresh()


def update_label_features(layer: Any, columns: Rows) -> None:
    """Replace only the columns that have changed. A whole new table takes napari a tenth of a key press to check."""
    table = layer.features
    if list(table.columns) != list(columns) or len(table) != len(columns["index"]):
        layer.features = as_features(columns)
        return
    for (name, shown), values in zip(table.items(), columns.values(), strict=True):
        if not np.array_equal(shown.to_numpy(), values, equal_nan=values.dtype.kind == shown.dtype.kind == "f"):
            table[name] = as_series(values)
    layer.events.features()
