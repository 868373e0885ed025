"""Open images, videos, folders of fields and results folders."""

from collections.abc import Callable
from pathlib import Path

from napari.utils.notifications import show_warning

from napari_gametes.io.discovery import READABLE, is_results_folder
from napari_gametes.layers.common import LayerData


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    paths = _paths(path)
    readable = all(
        (each.is_dir() and each.suffix != ".zarr") or (each.is_file() and each.suffix.lower() in READABLE)
        for each in paths
    )
    return read if readable else None


def _paths(path: str | list[str]) -> list[Path]:
    return [Path(each) for each in (path if isinstance(path, list) else [path])]


def read(path: str | list[str]) -> list[LayerData]:
    # Imported here, since napari asks every reader about every file.
    from napari_gametes.core.settings import Settings
    from napari_gametes.plugin.images import image_layer
    from napari_gametes.plugin.results import results_layers
    from napari_gametes.review.images import ImageSet

    paths = _paths(path)
    if is_results_folder(paths[0]):
        return results_layers(paths[0])
    images = ImageSet.of_paths(paths, Settings())
    for file, error in list(images.errors.items())[:3]:
        show_warning(f"{file}: {error}")
    return image_layer(images)
