"""Targets and loss for the two networks that find cell centres."""

import cv2
import numpy as np
from networks import cross_entropy, weighted_mean
from torch import Tensor

from napari_gametes.learning.detector import STRIDE, UNIT_SIZE, local_contrast
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid

WINDOW = 96
_GRID = (np.stack(np.mgrid[: WINDOW // STRIDE, : WINDOW // STRIDE], -1) + 0.5) * STRIDE - 0.5


def detection_example(
    rng: np.random.Generator,
    image: np.ndarray,
    step: float,
    centres: np.ndarray,
    sizes: np.ndarray,
    extras: np.ndarray,
    wanted: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray]:
    """A window of the image, reduced `step` times, and its maps: weight, cell, offset, size, extras.

    Cells of a `wanted` size are to be found, those far outside it are background, and those between count neither way.
    """
    reduced = Pyramid(image.astype(np.float32)).reduced(step)
    corner = rng.integers(0, np.maximum(np.array(reduced.shape) - WINDOW, 0) + 1)
    size = rng.integers(36, WINDOW, 2) if rng.random() < 0.15 else (WINDOW, WINDOW)
    piece = local_contrast(reduced[corner[0] : corner[0] + size[0], corner[1] : corner[1] + size[1]]) * rng.uniform(
        0.75, 1.4
    )
    shift = rng.integers(0, WINDOW - np.array(piece.shape) + 1)
    after = WINDOW - shift - piece.shape
    window = cv2.copyMakeBorder(piece, shift[0], after[0], shift[1], after[1], cv2.BORDER_CONSTANT, value=(0,))
    maps = np.zeros((*_GRID.shape[:2], 5 + extras.shape[1]), np.float32)
    maps[..., 0] = 1
    sizes = sizes / step
    near = (sizes > wanted[0] * 0.75) & (sizes < wanted[1] * 1.35)
    if near.any():
        centres, sizes, extras = ((centres + 0.5) / step - 0.5 - corner)[near], sizes[near], extras[near]
        offsets = centres + shift - _GRID[:, :, None]
        reach = length_of(offsets) / np.maximum(2.9, 0.2 * sizes)
        nearest, reach = reach.argmin(-1), reach.min(-1)
        clear = (
            ((centres > -0.5) & (centres < np.array(piece.shape) - 0.5)).all(1)
            & (sizes > wanted[0])
            & (sizes < wanted[1])
        )
        maps[..., 1] = (reach <= 1) & clear[nearest]
        maps[..., 0] = (reach > 1.5) + maps[..., 1]
        maps[..., 2:4] = (centres[nearest] + shift - _GRID) / STRIDE
        maps[..., 4] = np.log(sizes / UNIT_SIZE)[nearest]
        maps[..., 5:] = extras[nearest]
    return window, np.moveaxis(maps, -1, 0)


def detection_loss(said: Tensor, maps: Tensor) -> Tensor:
    weight, cell = maps[:, 0], maps[:, 1]
    errors = said[:, 1:] - maps[:, 2:]
    placement = errors[:, :2].abs().sum(1) * 0.6 + errors[:, 2].abs() * 3 + errors[:, 3:].square().sum(1) * 0.4
    return (cross_entropy(said[:, 0], cell) * weight).sum() / cell.sum().clamp(min=20) + weighted_mean(placement, cell)
