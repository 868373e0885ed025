"""The simulated samples of File > Open Sample and `gametes demo`."""

import numpy as np

from napari_gametes.oocyte.simulate.cell import Species
from napari_gametes.oocyte.simulate.enucleation import enucleation
from napari_gametes.oocyte.simulate.still import oocyte_image
from napari_gametes.sperm.simulate.field import sperm_field
from napari_gametes.sperm.simulate.video import sperm_video
from napari_gametes.vision.arrays import Bytes

SPERM_PIXEL_SIZE = 0.2  # µm, which makes the simulated heads 8.8 µm long
SWIMMING_RATE = 60  # frames per second

# The manual's screenshots show the images from these seeds.
_OOCYTE_SEEDS: dict[Species, int] = {"porcine": 3, "mouse": 2, "human": 1}
_ENUCLEATION_SEED = 2
_SWIMMING_SEED = 3


def boar_fields(count: int = 1) -> Bytes:
    """Simulate fields of boar sperm in phase contrast, as a (count, 900, 1200) uint8 array."""
    return np.array([sperm_field(seed, shape=(900, 1200), heads=56).image for seed in range(count)])


def swimming_sperm() -> Bytes:
    """Simulate 1.5 s of live boar sperm with debris and a slight drift, as a (90, 360, 480) uint8 array."""
    video = sperm_video(_SWIMMING_SEED, (360, 480), cells=40, debris=8, drift=0.5, frames=90, frame_rate=SWIMMING_RATE)
    return np.array(list(video))


def oocytes() -> dict[Species, Bytes]:
    """Simulate one oocyte of each species with its polar body, as (400, 480) uint8 arrays by species."""
    return {species: oocyte_image(seed, species).image for species, seed in _OOCYTE_SEEDS.items()}


def enucleation_video() -> Bytes:
    """Simulate the rotation and polar body removal of a porcine oocyte, as a (100, 300, 420) uint8 array."""
    return np.array([frame.image for frame in enucleation(_ENUCLEATION_SEED)])
