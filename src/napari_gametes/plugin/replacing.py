"""One folder at a time: the layers of the last make way for those of the next."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import QTimer

from napari_gametes.plugin.images import IMAGES
from napari_gametes.plugin.outputs import MADE_FROM, outputs_of


def clear_opened(viewer: Any, keeping: Any = None) -> None:
    """Remove the pictures that this plugin opened, and their results. Corrections are saved already.

    Parameters
    ----------
    viewer : napari.Viewer
        Layers that the user made, or opened otherwise, stay.
    keeping : ImageSet, optional
        Pictures whose layers stay too.
    """
    of_others = [layer for layer in viewer.layers if layer.metadata.get(IMAGES, keeping) is not keeping]
    opened = [layer for layer in of_others if MADE_FROM not in layer.metadata]
    results = [result for layer in opened for result in outputs_of(viewer, layer).values()]
    for layer in reversed(list(viewer.layers)):
        if layer in opened or layer in results:
            viewer.layers.remove(layer)


def make_way_for(viewer: Any, layer: Any) -> None:
    """If a new layer is of a folder that napari is opening, clear the others once it has done so."""
    path = layer.source.path
    if IMAGES not in layer.metadata or not path or not Path(path).is_dir():
        return

    def replace() -> None:
        count = len(viewer.layers)
        if layer in viewer.layers:
            clear_opened(viewer, keeping=layer.metadata[IMAGES])
        if len(viewer.layers) < count:
            viewer.reset_view()

    QTimer.singleShot(0, replace)
