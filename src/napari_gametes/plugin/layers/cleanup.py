"""Remove the previous folder's layers when another folder is opened, or hide them if they have unsaved results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qtpy.QtCore import QTimer

from napari_gametes.plugin.layers.images import IMAGES, SAMPLE
from napari_gametes.plugin.layers.outputs import SOURCE_LAYER, SYNC, fit_view, outputs_of

_WAS_VISIBLE = "gametes_set_aside"  # the metadata key under which a hidden layer's previous visibility is stored


def clear_opened(viewer: Any, keeping: Any = None) -> None:
    """Remove the images that this plugin opened, with their results. Those with unsaved results are only hidden.

    Layers that the user created or opened in another way are kept, as are those of the `ImageSet` in `keeping`.
    """
    of_others = [layer for layer in viewer.layers if layer.metadata.get(IMAGES, keeping) is not keeping]
    opened = [layer for layer in of_others if SOURCE_LAYER not in layer.metadata]
    groups = [with_results(viewer, layer) for layer in opened]
    unsaved = [layer for group in groups if any(map(_has_unsaved_results, group)) for layer in group]
    remove_layers(viewer, [layer for group in groups for layer in group if layer not in unsaved])
    hide_layers(unsaved)


def replace_previous_folder(viewer: Any, layer: Any) -> None:
    """If a new layer comes from a folder that napari is opening, clear the previous folder's layers afterwards."""
    path = layer.source.path
    if IMAGES not in layer.metadata or not path or not Path(path).is_dir():
        return

    def replace() -> None:
        before = [each for each in viewer.layers if each.visible]
        if layer in viewer.layers:
            clear_opened(viewer, keeping=layer.metadata[IMAGES])
        if before != (visible := [each for each in viewer.layers if each.visible]):
            fit_view(viewer, [each for each in visible if IMAGES in each.metadata])

    QTimer.singleShot(0, replace)


def remove_samples(viewer: Any, opened: Any) -> None:
    """Remove the simulated samples and their results, now that the user has `opened` images of their own."""
    samples = [layer for layer in viewer.layers if SAMPLE in layer.metadata]
    if samples and opened in viewer.layers and opened not in samples:
        remove_layers(viewer, [layer for sample in samples for layer in with_results(viewer, sample)])
        fit_view(viewer, [opened])


def with_results(viewer: Any, image: Any) -> list[Any]:
    """Return an image layer and all its result layers."""
    return [image, *outputs_of(viewer, image).values()]


def remove_layers(viewer: Any, layers: list[Any]) -> None:
    """Remove layers from the top down, so that results are removed before their image."""
    for layer in reversed(list(viewer.layers)):
        if layer in layers and layer in viewer.layers:
            viewer.layers.remove(layer)


def hide_layers(layers: Iterable[Any]) -> None:
    """Hide layers, and remember their visibility for `restore_layers`."""
    for layer in layers:
        layer.metadata.setdefault(_WAS_VISIBLE, layer.visible)
        layer.visible = False


def restore_layers(layers: Iterable[Any]) -> None:
    """Restore the visibility that layers had before `hide_layers`."""
    for layer in layers:
        if layer.metadata.pop(_WAS_VISIBLE, False):
            layer.visible = True


def was_hidden(layer: Any) -> bool:
    """Return whether a layer was hidden by `hide_layers`."""
    return _WAS_VISIBLE in layer.metadata


def _has_unsaved_results(layer: Any) -> bool:
    sync = layer.metadata.get(SYNC)
    return sync is not None and not sync.review.is_saved
