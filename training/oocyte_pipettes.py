"""Examples and the loss for the network that finds pipettes. The ranges and weights were set by hand."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from networks import Batch, stack_examples, weighted_mean
from oocyte_scenes import Scene
from torch import Tensor

from napari_gametes.oocyte.pipettes import HOLDING, PIPETTE_KINDS
from napari_gametes.oocyte.segment.find_pipettes import MAPS_PER_KIND, PIXELS_PER_RADIUS, STRIDE, pipette_view
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import unit_vector
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng, log_normal

BATCH = 24
WITH_PIPETTES = 16  # of those
SIDE = 128  # pixels
TIP_WIDTH = 0.7  # strides; the SD of a target
UNCLEAR_MARGIN = 2  # pixels from the crop's edge, within which a tip may or may not be found


def batches(rng: Rng, scenes: list[Scene]) -> Iterator[Batch]:
    """Yield batches endlessly: views, and (examples, kinds, 6) targets.

    A target is the tip's y and x in strides, the shaft's direction, whether it is in view, and the example's weight.
    """
    with_pipettes = [scene for scene in scenes if scene.pipettes]
    while True:
        chosen = [with_pipettes[index] for index in rng.integers(len(with_pipettes), size=WITH_PIPETTES)]
        chosen += [scenes[index] for index in rng.integers(len(scenes), size=BATCH - WITH_PIPETTES)]
        yield stack_examples(_example(rng, scene) for scene in chosen)


def _example(rng: Rng, scene: Scene) -> tuple[Floats, Floats]:
    radius = scene.diameter / 2
    step = radius / PIXELS_PER_RADIUS * log_normal(rng, spread=0.13)
    corner, end = _random_frame(rng, scene, radius)
    spare = np.maximum(end - corner - (SIDE - 1) * step, 0)
    corner = corner + spare * rng.random(2)
    height, width = np.minimum((end - corner) / step + 1, SIDE).astype(int)
    matrix = np.array([[[step, 0, corner[1]], [0, step, corner[0]]]])
    (grey,) = Pyramid(scene.image.astype(np.float32)).warp(matrix, (height, width))
    if rng.random() < 0.25:  # as a camera's automatic contrast does
        grey = grey.clip(*np.quantile(grey[::4, ::4], (rng.uniform(0, 0.1), rng.uniform(0.7, 1))))
    if rng.random() < 0.15:
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.4, 1.1))
    top, left = rng.integers(0, (SIDE - height + 1, SIDE - width + 1)) * (rng.random(2) < 0.5)
    view = np.zeros((2, SIDE, SIDE), np.float32)
    view[:, top : top + height, left : left + width] = pipette_view(grey) * rng.uniform(0.8, 1.25, (2, 1, 1))

    targets = np.zeros((len(PIPETTE_KINDS), 6))
    targets[:, 5] = 1
    for pipette in scene.pipettes:
        tip = (pipette.tip - corner) / step
        margin = min(*tip, *((height - 1, width - 1) - tip))
        in_strides = np.add(tip, (top + 0.5, left + 0.5)) / STRIDE - 0.5
        weight = abs(margin) > UNCLEAR_MARGIN
        targets[PIPETTE_KINDS.index(pipette.kind)] = (*in_strides, *unit_vector(pipette.angle), margin > 0, weight)
    for axis in np.flatnonzero(rng.random(2) < 0.5):
        view = np.flip(view, axis + 1)
        targets[:, axis] = SIDE / STRIDE - 1 - targets[:, axis]
        targets[:, axis + 2] *= -1
    return view, targets


def _random_frame(rng: Rng, scene: Scene, radius: float) -> tuple[Floats, Floats]:
    """Draw the corners of a crop. A real frame often shows no more of the holding pipette than its lips."""
    corner, end = np.zeros(2), np.full(2, len(scene.image) - 1.0)
    if len(scene.centres) and rng.random() < 0.55:
        before, after = radius * np.exp(rng.uniform(0, 1.1, (2, 2)))
        kept = [scene.centres[0] - before, scene.centres[0] + after]
        for holder in (each for each in scene.pipettes if each.kind == HOLDING and rng.random() < 0.7):
            shaft = unit_vector(holder.angle)
            axis = np.abs(shaft).argmax()
            kept[int(shaft[axis] > 0)][axis] = holder.tip[axis] + shaft[axis] * radius * np.exp(rng.uniform(-2.4, -0.4))
        if (kept[1] - kept[0]).min() > 1.5 * radius:
            return np.maximum(kept[0], corner), np.minimum(kept[1], end)
    return corner, end


def loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Return the loss of each kind's choice among all places and none, and of its offsets and directions."""
    maps = outputs.unflatten(1, (len(PIPETTE_KINDS), MAPS_PER_KIND)).flatten(3)
    side = outputs.shape[-1]
    places = torch.cartesian_prod(*[torch.arange(side, device=outputs.device)] * 2).T
    offsets = targets[..., :2, None] - places
    is_in_view, weights = targets[..., 4], targets[..., 5]
    wanted = (-offsets.square().sum(dim=2) / (2 * TIP_WIDTH**2)).softmax(dim=-1) * is_in_view[..., None]
    logits = maps[:, :, 0]
    with_none = torch.nn.functional.softplus(logits.logsumexp(dim=-1))
    choice_errors = with_none - (wanted * logits).sum(dim=-1)
    offset_errors = (maps[:, :, 1:3] - offsets).abs().sum(dim=2)
    direction_errors = (maps[:, :, 3:5] - targets[..., 2:4, None]).abs().sum(dim=2)
    return weighted_mean(choice_errors + (wanted * (offset_errors + 3 * direction_errors)).sum(dim=-1), weights)
