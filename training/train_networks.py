"""Rebuild bundled networks from simulated images, on one core: python training/train_networks.py [NAME...]"""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import oocyte_networks as oocyte
import sperm_networks as sperm
import torch
from detection import detection_loss
from networks import Regressor, UNet, fit
from threadpoolctl import threadpool_limits

from napari_gametes.learning.weights import BUNDLED
from napari_gametes.sperm.segment.outline import OUTPUTS, RAYS

SEED = 0
FIRST_IMAGE = 1_000_000  # tests and benchmarks use smaller seeds
IMAGES = 30_000


@cache
def corpus(simulate: Callable[[int], object], count: int = IMAGES) -> list:
    return [simulate(FIRST_IMAGE + index) for index in range(count)]


# For each network: its layers, its batches, its loss and the number of steps.
RECIPES = {
    "sperm-detector": (
        lambda: UNet((16, 32, 48), (0, 1, 3), output_level=1, outputs=8),
        lambda rng: sperm.detector_batches(rng, corpus(sperm.simulate_field)),
        detection_loss,
        40_000,
    ),
    "sperm-outline": (
        lambda: Regressor(RAYS + len(OUTPUTS)),
        lambda rng: sperm.outline_batches(rng, corpus(sperm.simulate_field)),
        sperm.outline_loss,
        28_000,
    ),
    "oocyte-locator": (
        lambda: UNet((16, 32, 48), (0, 1, 3), output_level=1, outputs=4),
        lambda rng: oocyte.locator_batches(rng, corpus(oocyte.simulate_scene)),
        detection_loss,
        9_000,
    ),
    "oocyte-membrane": (
        lambda: UNet((16, 32, 48), (1, 1, 3), output_level=0, outputs=2),
        lambda rng: oocyte.membrane_batches(
            rng, corpus(oocyte.simulate_scene), [field.image for field in corpus(sperm.simulate_field, 2000)]
        ),
        oocyte.membrane_loss,
        8_000,
    ),
    "oocyte-ring": (
        lambda: UNet((16, 48, 64), (1, 1, 3), output_level=0, outputs=3),
        lambda rng: oocyte.ring_batches(rng, corpus(oocyte.simulate_scene)),
        oocyte.ring_loss,
        30_000,
    ),
}


def train(name: str, out: Path) -> None:
    layers, batches, loss, steps = RECIPES[name]
    threadpool_limits(1)
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.manual_seed(SEED)
    fit(layers(), batches(np.random.default_rng(SEED)), loss, steps, out / f"{name}.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(RECIPES))
    parser.add_argument("--out", type=Path, default=BUNDLED)
    arguments = parser.parse_args()
    for name in arguments.names or RECIPES:
        train(name, arguments.out)
