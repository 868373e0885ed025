"""Train networks on simulated images, with a graphics card if there is one: python training/train_networks.py [JOB...].

Each is added to the package's models folder under its job's next number, and becomes the default. No file is replaced.
"""

import argparse
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import oocyte_kinds
import oocyte_networks as oocyte
import oocyte_pipettes
import oocyte_removals
import sperm_checks
import sperm_live
import sperm_networks as sperm
import sperm_parts
import sperm_rescorer
import torch
from bundle import add_weights
from detection import detection_loss
from joblib import Parallel, delayed
from networks import (
    FINE_TUNING_RATE,
    LEARNING_RATE,
    Batch,
    Classifier,
    Loss,
    Regressor,
    UNet,
    class_loss,
    fit,
    load_onnx_weights,
    quantise,
)
from oocyte_scenes import Scene, simulate_scene
from sperm_fields import Field, simulate_field
from threadpoolctl import threadpool_limits

from napari_gametes.io.atomic import atomic
from napari_gametes.learning.weights import BUNDLED, manifest
from napari_gametes.oocyte.segment.locate import KINDS
from napari_gametes.oocyte.tracking.removal import GRANULE_FEATURES, REMOVAL_OUTCOMES, SITE_CROPS
from napari_gametes.sperm.parts import defects
from napari_gametes.sperm.segment.outline import OUTPUTS, RAYS
from napari_gametes.sperm.segment.search import DETECTOR_JOB, QUICK_DETECTOR_JOB
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.randomness import Rng

SEED = 0
FIRST_SEED = 1_000_000  # tests and benchmarks use smaller seeds
SPERM_FIELDS = 25_000  # for the detector and the outline network
CHECKED_FIELDS = 12_000  # for the networks that check the others' results
SHARD = 500  # simulations in one file
WORK = Path("build/training")  # checkpoints and simulated fields; delete it to start afresh
RETIRED_WEIGHTS = Path(__file__).parent / "weights"
MAX_SPERM_DECOYS = 1_000  # fields of sperm that the oocyte networks learn to reject

Simulated = TypeVar("Simulated")


@dataclass(frozen=True)
class Recipe:
    """How one job's network is trained. The sizes and the steps were set by hand.

    Attributes
    ----------
    layers : callable
        Creates the untrained network.
    batches : callable
        Yields endless batches, given a random generator and a number of images to simulate.
    steps, images : int
        The numbers of batches to train on, and of images to simulate.
    earlier : str
        The bundled weights to fine-tune, if any.
    is_quantised : bool
        Whether it is bundled in 8 bits.
    """

    layers: Callable[[], torch.nn.Module]
    batches: Callable[[Rng, int], Iterator[Batch]]
    loss: Loss
    steps: int
    images: int = 14_000
    earlier: str = ""
    is_quantised: bool = False


def simulate_cached(simulate: Callable[[int], Simulated], count: int) -> list[Simulated]:
    """Simulate `count` images, or read them from the cache of an earlier run."""
    shards = [range(FIRST_SEED + first, FIRST_SEED + min(first + SHARD, count)) for first in range(0, count, SHARD)]
    paths = Parallel(n_jobs=-1)(delayed(_simulate_shard)(simulate, seeds) for seeds in shards)
    return [simulated for path in paths for simulated in pickle.loads(path.read_bytes())]


def _simulate_shard(simulate: Callable[[int], Simulated], seeds: range) -> Path:
    path = WORK / f"{simulate.__name__}-{seeds.start}-{seeds.stop}.pickle"
    if not path.exists():
        cv2.setNumThreads(1)
        shard = pickle.dumps([simulate(seed) for seed in seeds])
        with atomic(path) as temporary:
            temporary.write_bytes(shard)
    return path


def sperm_fields(count: int) -> list[Field]:
    """Return simulated fields of sperm."""
    return simulate_cached(simulate_field, count)


def oocyte_scenes(count: int) -> list[Scene]:
    """Return simulated images of oocytes."""
    return simulate_cached(simulate_scene, count)


def both_gametes(count: int) -> tuple[list[Scene], list[Array]]:
    """Return images of oocytes, and some of sperm in which no oocyte must be found."""
    return oocyte_scenes(count), [field.channels[0] for field in sperm_fields(min(count, MAX_SPERM_DECOYS))]


def rescorer_batches(rng: Rng, images: int) -> Iterator[Batch]:
    """Return the rescorer's batches, from fields that the other networks were not trained on."""
    seeds = range(FIRST_SEED + SPERM_FIELDS, FIRST_SEED + SPERM_FIELDS + images)
    return sperm_rescorer.batches(rng, map(simulate_field, seeds))


# In the order of training: the rescorer ("sperm-judge") learns from the proposals of the two networks before it.
RECIPES = {
    "sperm-detector": Recipe(
        layers=lambda: UNet(widths=(16, 32, 48, 64), depths=(0, 1, 1, 2), output_level=1, outputs=8, inputs=2),
        batches=lambda rng, images: sperm.detector_batches(rng, sperm_fields(images)),
        loss=detection_loss,
        steps=45_000,
        images=SPERM_FIELDS,
    ),
    "sperm-outline": Recipe(
        layers=lambda: Regressor(shape=(2, 32, 64), widths=(32, 48), outputs=RAYS + len(OUTPUTS)),
        batches=lambda rng, images: sperm.outline_batches(rng, sperm_fields(images)),
        loss=sperm.outline_loss,
        steps=27_500,
        images=SPERM_FIELDS,
    ),
    "sperm-judge": Recipe(
        layers=sperm_rescorer.layers,
        batches=rescorer_batches,
        loss=sperm_rescorer.loss,
        steps=8_000,
        images=4_000,
    ),
    "sperm-live": Recipe(
        layers=lambda: UNet(widths=(16, 32, 48, 64), depths=(0, 1, 1, 2), output_level=1, outputs=7, inputs=5),
        batches=lambda rng, images: sperm_live.batches(rng, simulate_cached(sperm_live.simulate_live_example, images)),
        loss=detection_loss,
        steps=36_000,
        images=14_500,
        earlier="sperm-detector-2",
        is_quantised=True,
    ),
    "sperm-tail": Recipe(
        layers=lambda: UNet(widths=(16, 40, 64), depths=(1, 1, 3), output_level=0, outputs=12, inputs=4),
        batches=lambda rng, images: sperm_parts.step_batches(
            rng, simulate_cached(sperm_parts.simulate_whole_field, images)
        ),
        loss=sperm_parts.step_loss,
        steps=20_000,
        images=6_000,
        is_quantised=True,
    ),
    "sperm-parts": Recipe(
        layers=lambda: UNet(widths=(16, 32, 48), depths=(1, 1, 4), output_level=0, outputs=5, inputs=2),
        batches=lambda rng, images: sperm_parts.cell_batches(
            rng, simulate_cached(sperm_parts.simulate_whole_field, images)
        ),
        loss=sperm_parts.cell_loss,
        steps=19_000,
        images=6_000,
    ),
    "sperm-cover": Recipe(
        layers=lambda: UNet(widths=(16, 24, 32), depths=(0, 1, 2), output_level=0, outputs=2),
        batches=lambda rng, images: sperm_checks.cover_batches(rng, simulate_cached(sperm_checks.examine, images)),
        loss=sperm_checks.cover_loss,
        steps=20_000,
        images=CHECKED_FIELDS,
    ),
    "sperm-defects": Recipe(
        layers=lambda: Regressor(shape=defects.VIEW_SHAPE, widths=(32, 48, 64, 64), outputs=defects.OUTPUTS),
        batches=lambda rng, images: sperm_checks.defect_batches(rng, simulate_cached(sperm_checks.examine, images)),
        loss=sperm_checks.defect_loss,
        steps=32_000,
        images=CHECKED_FIELDS,
    ),
    "oocyte-locator": Recipe(
        layers=lambda: UNet(widths=(16, 32, 48), depths=(0, 1, 3), output_level=1, outputs=4),
        batches=lambda rng, images: oocyte.locator_batches(rng, *both_gametes(images)),
        loss=detection_loss,
        steps=6_000,
        earlier="oocyte-locator-2",
    ),
    "oocyte-membrane": Recipe(
        layers=lambda: UNet(widths=(16, 32, 48), depths=(1, 1, 3), output_level=0, outputs=2),
        batches=lambda rng, images: oocyte.membrane_batches(rng, *both_gametes(images)),
        loss=oocyte.membrane_loss,
        steps=9_000,
        images=24_000,
        earlier="oocyte-membrane-2",
    ),
    "oocyte-kind": Recipe(
        layers=lambda: Classifier(inputs=1, outputs=len(KINDS)),
        batches=lambda rng, images: oocyte_kinds.batches(
            rng, oocyte_scenes(images), sperm_fields(min(images, MAX_SPERM_DECOYS))
        ),
        loss=class_loss,
        steps=18_000,
    ),
    "oocyte-ring": Recipe(
        layers=lambda: UNet(widths=(16, 48, 64), depths=(1, 1, 3), output_level=0, outputs=4),
        batches=lambda rng, images: oocyte.ring_batches(rng, oocyte_scenes(images)),
        loss=oocyte.ring_loss,
        steps=24_000,
        images=24_000,
        earlier="oocyte-ring-2",
    ),
    "oocyte-pipette": Recipe(
        layers=lambda: UNet(widths=(16, 32, 48, 64), depths=(0, 1, 1, 2), output_level=1, outputs=10, inputs=2),
        batches=lambda rng, images: oocyte_pipettes.batches(rng, oocyte_scenes(images)),
        loss=oocyte_pipettes.loss,
        steps=24_000,
        images=24_000,
    ),
    "oocyte-removal": Recipe(
        layers=lambda: Classifier(inputs=SITE_CROPS + GRANULE_FEATURES, outputs=len(REMOVAL_OUTCOMES)),
        batches=lambda rng, images: oocyte_removals.batches(
            rng, simulate_cached(oocyte_removals.simulate_changes, images)
        ),
        loss=class_loss,
        steps=12_000,
        images=3_000,
    ),
}


def train(job: str, images: int, steps: int) -> bytes:
    """Train one network from the fixed seed, and return it as an ONNX file."""
    recipe = RECIPES[job]
    WORK.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(SEED)
    network = recipe.layers()
    batches = recipe.batches(np.random.default_rng(SEED), images)
    if recipe.earlier:
        folder = RETIRED_WEIGHTS if recipe.earlier in manifest()["retired"] else BUNDLED
        load_onnx_weights(network, folder / f"{recipe.earlier}.onnx", images=next(batches)[0])
    learning_rate = FINE_TUNING_RATE if recipe.earlier else LEARNING_RATE
    exported = fit(network, batches, recipe.loss, steps, WORK / f"{job}.checkpoint", learning_rate)
    return quantise(WORK / f"{job}.onnx", batches) if recipe.is_quantised else exported


def main() -> None:
    """Train the networks that the command line names, or all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(RECIPES)}; all by default")
    parser.add_argument("--images", type=int, help="how many to simulate, in place of each job's own number")
    parser.add_argument("--steps", type=int, help="how many batches to learn from, in place of each job's own number")
    arguments = parser.parse_args()
    for job in arguments.jobs:
        if job not in RECIPES:
            parser.error(f"there is no job {job!r}; choose from {', '.join(RECIPES)}")

    threadpool_limits(1)
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    wanted = arguments.jobs or list(RECIPES)
    for job, recipe in RECIPES.items():
        if job in wanted:
            print(f"Training {job}.", flush=True)
            name = add_weights(job, train(job, arguments.images or recipe.images, arguments.steps or recipe.steps))
            print(f"{name} is now in use, in {BUNDLED}.", flush=True)
            if job == DETECTOR_JOB:
                batches = recipe.batches(np.random.default_rng(SEED), min(arguments.images or SHARD, SHARD))
                add_weights(QUICK_DETECTOR_JOB, quantise(BUNDLED / f"{name}.onnx", batches))


if __name__ == "__main__":
    main()
