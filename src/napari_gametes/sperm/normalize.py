"""The paper's normalised head: the pixels of a 35 x 19 ellipse, with mean 100 and SD 8, cap left and acrosome right."""

import numpy as np

from napari_gametes.imaging import Array, Pyramid, standardize
from napari_gametes.sperm.pose import Poses

WIDTH, HEIGHT = 35, 19
MEAN, SD = 100.0, 8.0
ORIGIN = (HEIGHT // 2, WIDTH // 2)
_ROWS, _COLUMNS = np.mgrid[:HEIGHT, :WIDTH]
ELLIPSE = np.hypot((_COLUMNS - ORIGIN[1]) / (WIDTH / 2), (_ROWS - ORIGIN[0]) / (HEIGHT / 2)) <= 1
PIXELS = int(ELLIPSE.sum())
_INDEX = np.cumsum(ELLIPSE).reshape(ELLIPSE.shape) - 1
MIRRORED = _INDEX[::-1][ELLIPSE]


def pattern_matrices(poses: Poses) -> Array:
    return poses.matrices(ORIGIN, poses.lengths / WIDTH, poses.widths / HEIGHT)


def normalized(pyramid: Pyramid, poses: Poses) -> Array:
    """One row a head: its pattern, as the ellipse's pixels in reading order."""
    return MEAN + SD * standardize(pyramid.warp(pattern_matrices(poses), ELLIPSE.shape)[:, ELLIPSE], (1,))


def as_images(patterns: Array, outside: float = np.nan) -> Array:
    images = np.full((*patterns.shape[:-1], HEIGHT, WIDTH), outside, np.float32)
    images[..., ELLIPSE] = patterns
    return images
