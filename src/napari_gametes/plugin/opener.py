"""Open files from a widget, as a batch reads them."""

from pathlib import Path
from typing import Any

from napari_gametes.core.settings import Settings
from napari_gametes.plugin.controls.task import TaskBar
from napari_gametes.plugin.images import image_layer
from napari_gametes.plugin.replacing import clear_opened
from napari_gametes.study.images import ImageSet


def open_as_layer(viewer: Any, task: TaskBar, paths: list[Path], settings: Settings) -> None:
    """Show some images as one layer, once a task has looked at them. A folder replaces those opened before."""

    def add_layer(images: ImageSet) -> None:
        if paths[0].is_dir():
            clear_opened(viewer)
        for data, options, _ in image_layer(images):
            viewer.add_image(data, **options)
        if paths[0].is_dir() and len(images.planes) > 1:
            viewer.dims.set_current_step(viewer.dims.ndim - 3, 0)  # napari begins in the middle

    task.start(lambda progress: ImageSet.from_paths(paths, settings), add_layer)
