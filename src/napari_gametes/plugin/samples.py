"""File > Open Sample."""

import numpy as np

from napari_gametes import samples
from napari_gametes.layers.common import LayerData
from napari_gametes.plugin.images import calibration


def boar_field() -> list[LayerData]:
    return [
        (
            samples.boar_fields()[0],
            {"name": "boar sperm (simulated)", **calibration(samples.SPERM_PIXEL_SIZE, 2)},
            "image",
        )
    ]


def boar_sample() -> list[LayerData]:
    return [
        (
            samples.boar_fields(6),
            {"name": "boar sample (simulated)", **calibration(samples.SPERM_PIXEL_SIZE, 3)},
            "image",
        )
    ]


def oocytes() -> list[LayerData]:
    return [(np.array(list(samples.oocytes().values())), {"name": "oocytes (simulated)"}, "image")]


def enucleation() -> list[LayerData]:
    return [(samples.enucleation_video(), {"name": "enucleation (simulated)"}, "image")]
