"""ND2, CZI and LIF files, through bioio."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.io.axes import Axes, Index
from napari_gametes.io.calibration import Calibration
from napari_gametes.io.frames import Frames, reading
from napari_gametes.io.scenes import Scene, frames_from_scenes
from napari_gametes.vision.arrays import Array


def open_vendor_file(path: Path, stack: str, channel: int | None) -> Frames:
    """Open every scene of a vendor's file, one after the other. The parameters are those of `open_frames`."""
    image = _open_with_bioio(path)
    scenes = []
    for name in image.scenes:
        image.set_scene(name)
        scenes.append(_current_scene(image, path, stack, channel))
    return frames_from_scenes(scenes)


def _open_with_bioio(path: Path) -> Any:
    """Open a file with the reader for its suffix, or say what to install."""
    file_format = path.suffix.lower().removeprefix(".")
    try:
        bioio = import_module("bioio")
        plugin = import_module(f"bioio_{file_format}")
        return bioio.BioImage(path, reader=plugin.Reader)
    except ModuleNotFoundError:
        raise InputError(
            f'{file_format.upper()} files need the extra "formats". In the napari-gametes folder, run: '
            'pip install ".[formats]"'
        ) from None


def _current_scene(image: Any, path: Path, stack: str, channel: int | None) -> Scene:
    """Describe the scene that a bioio image is set to. It can still be read once another is set."""
    axes = Axes(image.dims.order, image.shape, stack, channel)
    array = image.dask_data
    is_blue_first = path.suffix.lower() == ".czi" and len(axes.frame_shape) == 3

    def read(index: Index) -> Array:
        with reading(path):
            pixels = np.asarray(array[index])
        if is_blue_first:
            return pixels[..., 2::-1]
        return pixels

    sizes = image.physical_pixel_sizes
    calibration = Calibration.from_sides(sizes.X, sizes.Y, sizes.Z)
    return Scene(axes, read, calibration, channel_names=[str(name) for name in image.channel_names])
