"""Read a results folder as napari layers, and write result layers back to a results folder."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.utils.notifications import show_warning

from napari_gametes.analyses import WORKFLOWS
from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import LayerData
from napari_gametes.plugin.layer_sync import LayerSync
from napari_gametes.plugin.layers.images import IMAGES, image_layer, scale_options
from napari_gametes.plugin.layers.outputs import SYNC
from napari_gametes.plugin.layers.planes import PlaneAxes
from napari_gametes.study.images import ImageSet
from napari_gametes.study.opening import open_review


def results_layers(path: Path) -> list[LayerData]:
    """Return the layers of a results folder: its images, if they still exist, and its results."""
    review = open_review(path, WORKFLOWS)
    images = review.images
    is_video = review.workflow.is_for_videos
    shape = (len(images.planes), *images.shape) if is_video else images.layer_shape
    placement = {"scale": (1,) * len(shape)} | scale_options(images.pixel_size, len(shape))
    layers = image_layer(images)
    if not layers:
        show_warning("The images of these results are missing, so only the results are shown.")
        if is_video:
            layers = [_placeholder_layer(images, shape, placement)]
    for warning in review.warnings:
        show_warning(warning)

    sync = LayerSync(review, PlaneAxes(shape[:-2]), images.name, placement, {})
    sync.attach_when_shown()
    return layers + sync.layer_data()


def _placeholder_layer(images: ImageSet, shape: tuple[int, ...], placement: dict[str, Any]) -> LayerData:
    """Return a black layer in place of missing videos, so that the slider still reaches every frame."""
    options = {"name": f"{images.name} (videos missing)", "metadata": {IMAGES: images}, "contrast_limits": (0, 255)}
    return np.broadcast_to(np.uint8(0), shape), options | placement, "image"


def write_results(path: str, layers: list[LayerData]) -> list[str]:
    """Save the review that the layers belong to, including their latest edits."""
    syncs = {options.get("metadata", {}).get(SYNC) for _, options, _ in layers} - {None}
    if len(syncs) != 1:
        raise InputError(
            "Select the result layers of exactly one image, from one of the Gametes widgets, and save again."
        )
    sync = syncs.pop()
    sync.collect_edits(layers)
    sync.review.save(path)
    return [path]
