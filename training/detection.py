"""Targets and loss for the networks that detect cell centres.

Lengths are in pixels of the network's input. The ranges and the weights in the loss were set by hand.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from networks import cross_entropy, weighted_mean
from torch import Tensor

from napari_gametes.learning.detector import STRIDE, UNIT_SIZE, local_contrast
from napari_gametes.vision.arrays import Array, Booleans, Floats
from napari_gametes.vision.geometry import length_of
from napari_gametes.vision.pyramid import Pyramid
from napari_gametes.vision.randomness import Rng

WINDOW = 96  # the usual side of one example, in pixels

# A network's maps, in the order in which `learning.detector` reads them.
IS_CELL = 0
OFFSET = slice(1, 3)
LOG_SIZE = 3
EXTRAS = slice(4, None)

CORE_FRACTION = 0.2  # of a cell's size: the grid points this near to its centre must detect it
MIN_CORE = 2.9  # pixels; over half the grid's diagonal, so that every core holds a grid point
BACKGROUND_FROM = 1.5  # core radii; points between the core and here are ignored
MIN_CORE_POINTS = 20  # the loss is divided by at least this, so that a nearly empty batch does not dominate


@dataclass(frozen=True)
class TargetCells:
    """The cells that a detector should find in an image.

    Attributes
    ----------
    centres : (cells, 2) float array
        As (y, x), in the image's own pixels.
    sizes : (cells,) float array
        In the same pixels.
    extras : (cells, outputs) float array
        Any further outputs.
    """

    centres: Floats
    sizes: Floats
    extras: Floats


def detection_example(
    rng: Rng,
    channels: Sequence[Array],
    cells: TargetCells,
    step: float,
    wanted_sizes: tuple[float, float],
    side: int = WINDOW,
) -> tuple[Floats, Floats, Floats]:
    """Crop a random window from an image, and return it with the detector's targets.

    Parameters
    ----------
    rng : numpy.random.Generator
    channels : sequence of (height, width) arrays
    cells : TargetCells
    step : float
        The factor by which the image is reduced first.
    wanted_sizes : tuple of float
        The smallest and the largest, after the reduction. Cells far outside this range are background, and those just
        outside it are ignored.
    side : int
        The window's, in pixels.

    Returns
    -------
    window : (channels, side, side) float32 array
    maps : (4 + outputs, side / 4, side / 4) float32 array
        The targets.
    counted : (side / 4, side / 4) float32 array
        1 where a grid point is clearly cell or clearly background, and otherwise 0.
    """
    reduced = [Pyramid(image.astype(np.float32)).reduced(step) for image in channels]
    corner = rng.integers(0, np.maximum(np.array(reduced[0].shape) - side, 0) + 1)
    is_small_image = rng.random() < 0.1
    height, width = rng.integers(36, side, 2) if is_small_image else (side, side)
    gain = rng.uniform(0.75, 1.4)
    top, left = corner
    crop = local_contrast([image[top : top + height, left : left + width] for image in reduced]) * gain
    crop_shape = np.array(crop.shape[1:])
    room = side - crop_shape
    padding_before = rng.integers(0, room + 1)
    window = np.pad(crop, [(0, 0), *np.column_stack([padding_before, room - padding_before])])

    smallest, largest = wanted_sizes
    sizes = cells.sizes / step
    centres = (cells.centres + 0.5) / step - 0.5 - corner
    in_crop = ((centres > -0.5) & (centres < crop_shape - 0.5)).all(axis=1)
    is_wanted = in_crop & (sizes > smallest) & (sizes < largest)
    matters = (sizes > smallest * 0.75) & (sizes < largest * 1.35)
    in_window = TargetCells(centres[matters] + padding_before, sizes[matters], cells.extras[matters])
    maps, counted = _make_targets(in_window, is_wanted[matters], side // STRIDE)
    return window, maps, counted


def detection_loss(outputs: Tensor, maps: Tensor, counted: Tensor) -> Tensor:
    """Return a detector's loss on the presence of cells and, within their cores, on all other outputs.

    `outputs` and the target `maps` are (examples, maps, rows, columns), and `counted` is (examples, rows, columns).
    """
    is_cell = maps[:, IS_CELL]
    presence_errors = cross_entropy(outputs[:, IS_CELL], is_cell) * counted
    presence_loss = presence_errors.sum() / is_cell.sum().clamp(min=MIN_CORE_POINTS)

    errors = outputs - maps
    offset_errors = errors[:, OFFSET].abs().sum(dim=1)
    size_errors = errors[:, LOG_SIZE].abs()
    extra_errors = errors[:, EXTRAS].square().sum(dim=1)
    return presence_loss + weighted_mean(0.6 * offset_errors + 3 * size_errors + 0.4 * extra_errors, is_cell)


def _make_targets(cells: TargetCells, is_wanted: Booleans, grid_side: int) -> tuple[Floats, Floats]:
    """Describe the nearest cell at every grid point of a window, and mark the points that enter the loss."""
    grid_points = (np.stack(np.mgrid[:grid_side, :grid_side], axis=-1) + 0.5) * STRIDE - 0.5
    maps = np.zeros((grid_side, grid_side, EXTRAS.start + cells.extras.shape[1]), np.float32)
    counted = np.ones((grid_side, grid_side), np.float32)
    if len(cells.sizes):
        core_radii = np.maximum(MIN_CORE, CORE_FRACTION * cells.sizes)
        in_core_radii = length_of(cells.centres - grid_points[:, :, None]) / core_radii
        nearest = in_core_radii.argmin(axis=-1)
        to_nearest = in_core_radii.min(axis=-1)
        is_cell = (to_nearest <= 1) & is_wanted[nearest]
        maps[..., IS_CELL] = is_cell
        maps[..., OFFSET] = (cells.centres[nearest] - grid_points) / STRIDE
        maps[..., LOG_SIZE] = np.log(cells.sizes / UNIT_SIZE)[nearest]
        maps[..., EXTRAS] = cells.extras[nearest]
        counted[:] = is_cell | (to_nearest > BACKGROUND_FROM)
    return np.moveaxis(maps, -1, 0), counted
