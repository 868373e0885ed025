"""File > Open Sample."""

import numpy as np

from napari_gametes import samples
from napari_gametes.core.layers import LayerData
from napari_gametes.plugin.layers.images import FRAME_RATE, SAMPLE, scale_options
from napari_gametes.sperm.simulate.video import LIVE_PIXEL_SIZE
from napari_gametes.vision.arrays import Array


def boar_field() -> list[LayerData]:
    """Make one field of boar sperm."""
    return _image(samples.boar_fields()[0], "boar sperm", samples.SPERM_PIXEL_SIZE)


def boar_sample() -> list[LayerData]:
    """Make six fields of boar sperm."""
    return _image(samples.boar_fields(6), "boar sample", samples.SPERM_PIXEL_SIZE)


def swimming_sperm() -> list[LayerData]:
    """Make a video of live boar sperm."""
    ((pixels, options, kind),) = _image(samples.swimming_sperm(), "swimming sperm", LIVE_PIXEL_SIZE)
    return [(pixels, options | {"metadata": {SAMPLE: True, FRAME_RATE: samples.SWIMMING_RATE}}, kind)]


def oocytes() -> list[LayerData]:
    """Make a porcine, a mouse and a human oocyte."""
    return _image(np.array(list(samples.oocytes().values())), "oocytes")


def enucleation() -> list[LayerData]:
    """Make a video of an enucleation."""
    return _image(samples.enucleation_video(), "enucleation")


def _image(pixels: Array, name: str, pixel_size: float | None = None) -> list[LayerData]:
    return [
        (
            pixels,
            {"name": f"{name} (simulated)", "metadata": {SAMPLE: True}, **scale_options(pixel_size, pixels.ndim)},
            "image",
        )
    ]
