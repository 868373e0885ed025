"""Examples for the network that finds sperm in videos. The ranges and frequencies were set by hand."""

from collections.abc import Iterator

import numpy as np
import torch
from detection import EXTRAS, OFFSET, TargetCells, detection_example
from networks import DEVICE, Batch
from simulate.sperm_clips import sperm_clip

from napari_gametes.sperm.tracking.live_finder import ACTIVE, SHOWN_HEAD_LENGTH, network_channels
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import unit_vector
from napari_gametes.vision.randomness import Rng, log_normal

WINDOW = 128  # pixels: room for a head's whole tail
BATCH = 16
LENGTH_SD = 0.17  # of the logarithm of the error in a video's estimated head length
INVERTED_FRACTION = 0.12
VECTORS = (OFFSET.start, EXTRAS.start)  # the maps at which a (y, x) pair begins


def simulate_live_example(seed: int) -> tuple[Array, ...]:
    """Simulate a clip, and return one window of it with its targets, as float16 to save memory."""
    clip = sperm_clip(seed)
    rng = np.random.default_rng(seed)
    extras = np.column_stack([unit_vector(clip.directions), np.where(clip.is_active, ACTIVE, -ACTIVE)])
    sperm = TargetCells(clip.centres, np.full(len(extras), clip.head_length), extras)
    step = clip.head_length / SHOWN_HEAD_LENGTH * log_normal(rng, LENGTH_SD)
    channels = network_channels(clip.frames[0], clip.frames[1:])
    example = detection_example(rng, channels, sperm, step, (0, np.inf), WINDOW)
    return tuple(each.astype(np.float16) for each in example)


def batches(rng: Rng, examples: list[tuple[Array, ...]]) -> Iterator[Batch]:
    """Yield endless batches, each mirrored and transposed at random. They stay on the device that trains."""
    stored = [torch.from_numpy(np.array(same_kind)).to(DEVICE) for same_kind in zip(*examples, strict=True)]
    while True:
        rows = torch.from_numpy(rng.integers(len(examples), size=BATCH)).to(DEVICE)
        windows, maps, counted = (each[rows] for each in stored)
        windows[: int(INVERTED_FRACTION * BATCH)] *= -1
        for axis in np.flatnonzero(rng.random(2) < 0.5).tolist():
            windows, maps, counted = (each.flip(axis - 2) for each in (windows, maps, counted))
            for first in VECTORS:
                maps[:, first + axis] *= -1
        if rng.random() < 0.5:
            windows, maps, counted = (each.mT for each in (windows, maps, counted))
            for first in VECTORS:
                maps[:, first : first + 2] = maps[:, first : first + 2].flip(1)
        yield windows, maps, counted
