"""The simulated samples of File > Open Sample and `gametes demo`."""

import numpy as np

from napari_gametes.oocyte.simulate.cell import Species
from napari_gametes.oocyte.simulate.enucleation import enucleation
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.vision.arrays import Array

SPERM_PIXEL_SIZE = 0.2  # µm, which makes the simulated heads 8.8 µm long
_OOCYTE_SEEDS: dict[Species, int] = {"porcine": 3, "mouse": 2, "human": 1}


def boar_fields(count: int = 1) -> Array:
    return np.array([sperm_field(seed, (900, 1200), heads=56).image for seed in range(count)])


def oocytes() -> dict[Species, Array]:
    return {species: oocyte_image(seed, species).image for species, seed in _OOCYTE_SEEDS.items()}


def enucleation_video() -> Array:
    return np.array([frame.image for frame in enucleation(2)])
