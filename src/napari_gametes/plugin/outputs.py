"""Put results in the viewer, in place of those of an earlier run."""

from typing import Any
from weakref import ref

from napari.layers import Labels, Layer

from napari_gametes.layers.common import ROLE, LayerData
from napari_gametes.plugin.images import IMAGES

MADE_FROM, RECORDING = "gametes_made_from", "gametes_recording"
_PLACEMENT = ("scale", "translate", "units", "rotate", "shear", "affine")


def named(layers: list[LayerData], name: str, placement: dict[str, Any], metadata: dict[str, Any]) -> list[LayerData]:
    return [
        (
            data,
            options | placement | {"name": f"{name} {options['name']}", "metadata": options["metadata"] | metadata},
            kind,
        )
        for data, options, kind in layers
    ]


def made_from(image: Any) -> dict[str, Any]:
    return {MADE_FROM: ref(unwrapped(image))}


def unwrapped(thing: Any) -> Any:
    """napari hands a widget proxies, which are new objects on each access and so cannot be told apart."""
    return getattr(thing, "__wrapped__", thing)


def outputs_of(viewer: Any, image: Any) -> dict[str, Any]:
    """The result layers of an image layer, by role."""
    image, found = unwrapped(image), dict[str, Any]()
    for layer in viewer.layers:
        source = layer.metadata.get(MADE_FROM)
        opened_with = not source and IMAGES in layer.metadata and layer.metadata[IMAGES] is image.metadata.get(IMAGES)
        if ROLE in layer.metadata and (opened_with or (source and source() is image)):
            found.setdefault(layer.metadata[ROLE], layer)
    return found


def show(viewer: Any, existing: dict[str, Any], layers: list[LayerData]) -> dict[str, Any]:
    """Update the `existing` layers and add the others. Returns them all by role."""
    shown = {}
    for data, options, kind in layers:
        role = options["metadata"][ROLE]
        if role in existing and existing[role].ndim == options.get("ndim", existing[role].ndim):
            shown[role] = existing[role]
            update(existing[role], data, options)
            for name in set(_PLACEMENT) & set(options):
                setattr(existing[role], name, options[name])
            existing[role].metadata = options["metadata"]
        else:
            shown[role] = viewer.add_layer(Layer.create(data, options, kind))
    return shown


def update(layer: Any, data: Any, options: dict[str, Any]) -> None:
    """Replace what a layer holds, and leave what the user has set on it."""
    if "shape_type" in options:
        layer.selected_data = set()
        layer.data = []
        style = {name: options[name] for name in ("shape_type", "edge_color", "face_color", "edge_width")}
        if data:
            layer.add(data, **style)
    elif data is not None:
        layer.data = data
    if "features" in options:
        layer.features = options["features"]
    if isinstance(layer, Labels) and options.get("colormap") is not None:
        layer.colormap = options["colormap"]
