"""Targets and loss for the two networks that find cell centres.

Lengths are in pixels of the network's input. The ranges and the loss's weights were set by hand.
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

WINDOW = 96  # pixels a side, of one example
GRID_SIDE = WINDOW // STRIDE
GRID_POINTS = (np.stack(np.mgrid[:GRID_SIDE, :GRID_SIDE], axis=-1) + 0.5) * STRIDE - 0.5  # (24, 24, 2), as (y, x)

# A network's maps, in the order in which `learning.detector` reads them.
IS_CELL = 0
OFFSET = slice(1, 3)
LOG_SIZE = 3
EXTRAS = slice(4, None)

CORE_SHARE = 0.2  # of a cell's size: grid points this near to its centre are to find it
SMALLEST_CORE = 2.9  # pixels; over half the grid's diagonal, so that every core holds a grid point
BACKGROUND_FROM = 1.5  # core radii; points between the core and here count neither way
FEWEST_CORE_POINTS = 20  # the loss is divided by at least this, so that a nearly empty batch does not dominate


@dataclass(frozen=True)
class Cells:
    """What a detector is to say of an image.

    Attributes
    ----------
    centres : (cells, 2) float array
        As (y, x), in the image's own pixels.
    sizes : (cells,) float array
        Likewise.
    extras : (cells, outputs) float array
        Any further outputs.
    """

    centres: Floats
    sizes: Floats
    extras: Floats


def detection_example(
    rng: Rng, channels: Sequence[Array], cells: Cells, step: float, wanted_sizes: tuple[float, float]
) -> tuple[Floats, Floats, Floats]:
    """Cut a window from an image, and say what a detector should find there.

    Parameters
    ----------
    rng : numpy.random.Generator
    channels : sequence of (height, width) arrays
        The image.
    cells : Cells
    step : float
        How many times the image is reduced first.
    wanted_sizes : tuple of float
        The least and the greatest, after the reduction. Cells far outside this range are background, and those just
        outside it count neither way.

    Returns
    -------
    window : (channels, 96, 96) float32 array
    maps : (4 + outputs, 24, 24) float32 array
        What the network should give.
    counted : (24, 24) float32 array
        1 where a grid point is plainly cell or plainly background, and otherwise 0.
    """
    reduced = [Pyramid(image.astype(np.float32)).reduced(step) for image in channels]
    corner = rng.integers(0, np.maximum(np.array(reduced[0].shape) - WINDOW, 0) + 1)
    is_small_picture = rng.random() < 0.1
    height, width = rng.integers(36, WINDOW, 2) if is_small_picture else (WINDOW, WINDOW)
    gain = rng.uniform(0.75, 1.4)
    top, left = corner
    piece = local_contrast([image[top : top + height, left : left + width] for image in reduced]) * gain
    piece_shape = np.array(piece.shape[1:])
    room = WINDOW - piece_shape
    padding_before = rng.integers(0, room + 1)
    window = np.pad(piece, [(0, 0), *np.column_stack([padding_before, room - padding_before])])

    least, greatest = wanted_sizes
    sizes = cells.sizes / step
    centres = (cells.centres + 0.5) / step - 0.5 - corner
    in_piece = ((centres > -0.5) & (centres < piece_shape - 0.5)).all(axis=1)
    is_wanted = in_piece & (sizes > least) & (sizes < greatest)
    matters = (sizes > least * 0.75) & (sizes < greatest * 1.35)
    in_window = Cells(centres[matters] + padding_before, sizes[matters], cells.extras[matters])
    maps, counted = _targets(in_window, is_wanted[matters])
    return window, maps, counted


def detection_loss(outputs: Tensor, maps: Tensor, counted: Tensor) -> Tensor:
    """Score a detector on where cells are, and within their cores on all else.

    Parameters
    ----------
    outputs, maps : (examples, maps, 24, 24) tensor
        What the network gives, and what it should.
    counted : (examples, 24, 24) tensor

    Returns
    -------
    scalar tensor
    """
    is_cell = maps[:, IS_CELL]
    finding_errors = cross_entropy(outputs[:, IS_CELL], is_cell) * counted
    finding_loss = finding_errors.sum() / is_cell.sum().clamp(min=FEWEST_CORE_POINTS)

    errors = outputs - maps
    offset_errors = errors[:, OFFSET].abs().sum(dim=1)
    size_errors = errors[:, LOG_SIZE].abs()
    extra_errors = errors[:, EXTRAS].square().sum(dim=1)
    return finding_loss + weighted_mean(0.6 * offset_errors + 3 * size_errors + 0.4 * extra_errors, is_cell)


def _targets(cells: Cells, is_wanted: Booleans) -> tuple[Floats, Floats]:
    """Describe the nearest cell at every grid point of a window, and say which points count."""
    maps = np.zeros((GRID_SIDE, GRID_SIDE, EXTRAS.start + cells.extras.shape[1]), np.float32)
    counted = np.ones((GRID_SIDE, GRID_SIDE), np.float32)
    if len(cells.sizes):
        core_radii = np.maximum(SMALLEST_CORE, CORE_SHARE * cells.sizes)
        in_core_radii = length_of(cells.centres - GRID_POINTS[:, :, None]) / core_radii
        nearest = in_core_radii.argmin(axis=-1)
        to_nearest = in_core_radii.min(axis=-1)
        is_cell = (to_nearest <= 1) & is_wanted[nearest]
        maps[..., IS_CELL] = is_cell
        maps[..., OFFSET] = (cells.centres[nearest] - GRID_POINTS) / STRIDE
        maps[..., LOG_SIZE] = np.log(cells.sizes / UNIT_SIZE)[nearest]
        maps[..., EXTRAS] = cells.extras[nearest]
        counted[:] = is_cell | (to_nearest > BACKGROUND_FROM)
    return np.moveaxis(maps, -1, 0), counted
