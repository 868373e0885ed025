"""Open images, videos, folders of fields and results folders."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from napari.utils.notifications import show_warning

from napari_gametes.io.discovery import READABLE, is_results_folder

if TYPE_CHECKING:
    from napari_gametes.core.layers import LayerData

_WARNINGS_SHOWN = 3


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], "list[LayerData]"] | None:
    """Return `read` if this plugin can open all the paths, and None otherwise."""
    return read if all(map(_is_readable, _as_paths(path))) else None


def read(path: str | list[str]) -> "list[LayerData]":
    """Open a results folder as its layers, or any images as one layer."""
    # Imported here, since napari asks every reader about every file.
    from napari_gametes.core.settings import Settings
    from napari_gametes.plugin.layers.images import image_layer
    from napari_gametes.plugin.results import results_layers
    from napari_gametes.study.images import ImageSet

    paths = _as_paths(path)
    if is_results_folder(paths[0]):
        return results_layers(paths[0])
    images = ImageSet.from_paths(paths, Settings())
    for file, error in list(images.errors.items())[:_WARNINGS_SHOWN]:
        show_warning(f"{file}: {error}")
    return image_layer(images)


def _is_readable(path: Path) -> bool:
    if path.is_dir():
        return path.suffix != ".zarr"
    return path.is_file() and path.suffix.lower() in READABLE


def _as_paths(path: str | list[str]) -> list[Path]:
    return [Path(each) for each in path] if isinstance(path, list) else [Path(path)]
