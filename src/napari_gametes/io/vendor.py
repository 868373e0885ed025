"""ND2, CZI and LIF files, through bioio."""

from importlib import import_module
from pathlib import Path

import numpy as np

from napari_gametes.core.errors import InputError
from napari_gametes.io.frames import Frames, reading
from napari_gametes.io.stacks import Axes
from napari_gametes.vision.arrays import Array


def open_vendor_file(path: Path, stack: str, channel: int | None) -> Frames:
    """The frames of every scene, one scene after the other."""
    suffix = path.suffix.lower()[1:]
    try:
        image = import_module("bioio").BioImage(path, reader=import_module(f"bioio_{suffix}").Reader)
    except ModuleNotFoundError:
        raise InputError(
            f'{suffix.upper()} files need the extra "formats". In the napari-gametes folder, run: '
            'pip install ".[formats]"'
        ) from None
    scenes, sizes = [], set()
    for scene in image.scenes:
        image.set_scene(scene)
        scenes.append((Axes(image.dims.order, image.shape, stack, channel), image.dask_data))
        sizes.add(image.physical_pixel_sizes.X)
    places = [(axes, data, frame) for axes, data in scenes for frame in range(axes.count)]
    if len({axes.frame_shape for axes, _ in scenes}) > 1:
        raise InputError(f"The scenes of {path.name} differ in size. Export them as separate files.")

    def read(index: int) -> Array:
        axes, data, frame = places[index]
        with reading(path):
            plane = axes.colour_last(np.asarray(data[axes.index(frame)]))
        return plane[..., 2::-1] if plane.ndim == 3 and suffix == "czi" else plane  # CZI stores blue first

    size = sizes.pop() if len(sizes) == 1 else None
    is_video = any(axes.is_video for axes, _ in scenes)
    return Frames(len(places), scenes[0][0].frame_shape, read, size if size and size != 1 else None, is_video=is_video)
