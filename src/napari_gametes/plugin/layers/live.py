"""The image layer that shows a camera."""

from typing import Any

from napari_gametes.plugin.layers.cleanup import hide_layers, restore_layers, with_results
from napari_gametes.plugin.layers.outputs import fit_view, remove_outputs
from napari_gametes.vision.arrays import Array

LIVE_LAYER = "live camera"


def show_live_image(viewer: Any, pixels: Array, is_starting: bool) -> Any:
    """Show a camera's frame, and return its layer. At the start, it fills the canvas and hides the other layers."""
    layer = next((each for each in viewer.layers if each.metadata.get(LIVE_LAYER)), None)
    if layer is not None and layer.data.ndim == pixels.ndim and layer.data.dtype == pixels.dtype:
        layer.data = pixels
    else:
        if layer is not None:  # it came from another camera
            remove_outputs(viewer, layer)
            viewer.layers.remove(layer)
        layer = viewer.add_image(pixels, name=LIVE_LAYER, metadata={LIVE_LAYER: True})
    if is_starting:
        own = with_results(viewer, layer)
        hide_layers([each for each in viewer.layers if each not in own])
        restore_layers(own)
        fit_view(viewer, [layer])
    return layer
